; settings: quick-pipeline text

declare zeroext i1 @test(i8 signext)
declare void @leaf() "gc-leaf-function"
declare double @cos(double)

define i64 @f(ptr addrspace(1) dereferenceable(32) %a, ptr addrspace(1) %b, i1 %which) gc "statepoint-example" {
  call void @cos()
  %n999.v = insertelement <3 x ptr addrspace(1)> poison, ptr addrspace(1) %a, i8 -9223372036854775808
  %n1548 = call i64 (...) @test([3 x i16] zeroinitializer, i64 64) [ "deopt"(i64 64) ]
  %n999 = extractelement <3 x ptr addrspace(1)> %n999.v, i64 %n1548
  %field = getelementptr i8, ptr addrspace(1) %n999, i64 8
  store i256 zeroinitializer, ptr addrspace(1) %field, align 1
  %n1250.s = insertvalue { bfloat, ptr addrspace(1) } undef, ptr addrspace(1) %field, 1
  call void @xcell()
  %n1250 = extractvalue { bfloat, ptr addrspace(1) } %n1250.s, 1
  %either = select i1 %which, ptr addrspace(1) %n1250, ptr addrspace(1) %b
  %result = call i1 @test(i8 1) "statepoint-id"="gc-transition" "statepoint-num-patch-bytes"="5" "deopt-lowering"="live-in" [ "gc-transition"(i32 9) ], !prof !{!"branch_weights", i32 1}
  call void @leaf()
  %cosine = call double @cos(double 1.0)
  call void asm sideeffect "", "r"(i1 %result)
  store i1 %result, ptr addrspace(1) undef
  %word = load i64, ptr addrspace(1) %field, !invariant.load !{}
  ret i64 %word
}

@xcell = global i64 3
@xfloat = global double 1.5
@xformat = constant [6 x i8] c"%d %f\00"
declare [0 x i64] @xsnprintf(ptr, i64, ptr, ...)













define void @xdisturb() noinline {
  call [0 x i64] (ptr, i64, ptr, ...) @xsnprintf(ptr null, i64 0, ptr @xformat, [0 x i64] zeroinitializer, double 2.0)
  ret void
}