; Nothing here is inlined.
; passes: inline

declare i32 @setjmp(ptr) returns_twice
declare void @llvm.icall.branch.funnel(...)
declare void @work()
declare i32 @other_personality(...)

define weak void @replaceable() {
  ret void
}

define void @jumps(ptr %buffer) alwaysinline {
  call i32 @setjmp(ptr %buffer)
  ret void
}

define void @funnel(...) alwaysinline {
  musttail call void (...) @llvm.icall.branch.funnel(...)
  ret void
}

define void @wide() alwaysinline "target-features"="+avx2" {
  ret void
}

define void @other_collector() alwaysinline gc "coreclr" {
  ret void
}

define void @other_language() alwaysinline personality ptr @other_personality {
  invoke void @work() to label %done unwind label %pad
pad:
  landingpad { ptr, i32 } cleanup
  br label %done
done:
  ret void
}

define void @identified() {
  call void @work() "statepoint-id"="7"
  ret void
}

define void @caller(ptr %buffer) gc "statepoint-example" personality ptr @__gcc_personality_v0 {
  call void @replaceable()
  call void @jumps(ptr %buffer)
  call void (...) @funnel()
  call void @wide()
  call void @other_collector()
  call void @other_language()
  call void @identified()
  ret void
}

declare i32 @__gcc_personality_v0(...)
