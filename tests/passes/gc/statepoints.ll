; A call keeps its identifier, patch bytes, transition and extensions. Leaves stay calls.
; A field's address is computed again, and a merged pointer gets a merged base.
; passes: rewrite-statepoints-for-gc,verify<safepoint-ir>
; flags: -spp-print-base-pointers

declare zeroext i1 @test(i8 signext)
declare void @leaf() "gc-leaf-function"
declare double @cos(double)

define i64 @f(ptr addrspace(1) dereferenceable(32) %a, ptr addrspace(1) %b, i1 %which) gc "statepoint-example" {
  %field = getelementptr i8, ptr addrspace(1) %a, i64 8
  %either = select i1 %which, ptr addrspace(1) %field, ptr addrspace(1) %b
  %result = call i1 @test(i8 1) "statepoint-id"="7" "statepoint-num-patch-bytes"="5" "deopt-lowering"="live-in" [ "gc-transition"(i32 9) ]
  call void @leaf()
  %cosine = call double @cos(double 1.0)
  store i1 %result, ptr addrspace(1) %either
  %word = load i64, ptr addrspace(1) %field, !invariant.load !{}
  ret i64 %word
}
