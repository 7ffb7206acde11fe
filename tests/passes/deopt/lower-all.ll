; Guards end as branches to calls of the runtime.
; passes: make-guards-explicit,lower-widenable-condition,lower-deoptimize

define i64 @f(i1 %a, i1 %b, i64 %x) gc "statepoint-example" {
entry:
  call void (i1, ...) @llvm.experimental.guard(i1 %a, i32 signext 1) [ "deopt"(i64 %x) ], !make.implicit !{}
  call void (i1, ...) @llvm.experimental.guard(i1 %b) [ "deopt"() ]
  br label %next
next:
  %r = phi i64 [ %x, %entry ]
  ret i64 %r
}

declare void @llvm.experimental.guard(i1, ...)
