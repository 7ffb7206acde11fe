; A result that is on the x87 stack must be taken off it, even if no `gc.result` asks for it.
; The stack has eight places, and gives NaN once they are full.

define { float, float, float } @three() noinline {
  ret { float, float, float } { float 1.0, float 2.0, float 3.0 }
}

define { x86_fp80, x86_fp80 } @two() noinline {
  ret { x86_fp80, x86_fp80 } zeroinitializer
}

define i32 @main() gc "statepoint-example" {
entry:
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
      i64 0, i32 0, ptr elementtype({ float, float, float } ()) @three, i32 0, i32 0, i32 0, i32 0)
  call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
      i64 0, i32 0, ptr elementtype({ x86_fp80, x86_fp80 } ()) @two, i32 0, i32 0, i32 0, i32 0)
  %next = add i32 %count, 1
  %more = icmp ult i32 %next, 8
  br i1 %more, label %loop, label %done
done:
  %floats = call { float, float, float } @three()
  %third = extractvalue { float, float, float } %floats, 2
  %is.wrong = fcmp une float %third, 3.0
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}

declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
