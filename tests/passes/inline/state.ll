; Deopt state is composed, and a deoptimization leaves the caller with the caller's type.
; A guard or a deoptimization never unwinds to the caller's pad.
; passes: inline

declare void @work()

define internal i8 @callee(i1 %a, i1 %b) gc "statepoint-example" {
  call void (i1, ...) @llvm.experimental.guard(i1 %a) [ "deopt"(i32 2) ]
  call void @work() [ "deopt"(i32 3) ]
  br i1 %b, label %fast, label %slow
fast:
  ret i8 1
slow:
  %r = call zeroext i8 (...) @llvm.experimental.deoptimize.i8(i32 7) [ "deopt"(i32 4) ]
  ret i8 %r
}

define double @caller(i1 %a, i1 %b) gc "statepoint-example" personality ptr @__gcc_personality_v0 {
  %r = invoke i8 @callee(i1 %a, i1 %b) [ "deopt"(i32 1, i1 %a) ] to label %returned unwind label %caught
returned:
  %f = uitofp i8 %r to double
  ret double %f
caught:
  %pad = landingpad token cleanup
  ret double 0.0
}

declare i32 @__gcc_personality_v0(...)
declare void @llvm.experimental.guard(i1, ...)
declare i8 @llvm.experimental.deoptimize.i8(...)
