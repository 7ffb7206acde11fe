; Nothing here is inlined: each would drop a frame from some deopt state.
; passes: inline

declare void @work()

define void @guarded(i1 %a) alwaysinline gc "statepoint-example" {
  call void (i1, ...) @llvm.experimental.guard(i1 %a) [ "deopt"(i32 2) ]
  ret void
}

define void @stateless() gc "statepoint-example" {
  call void @work()
  ret void
}

define void @caller(i1 %a) gc "statepoint-example" {
  call void @guarded(i1 %a)
  call void @stateless() [ "deopt"(i32 1) ]
  ret void
}

declare void @llvm.experimental.guard(i1, ...)
