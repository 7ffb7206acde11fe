; Explicit statepoints, as a call and as an invoke that throws across a collection.
; link: runtime.c

define i64 @third_word(ptr addrspace(1) %object) gc "statepoint-example" personality ptr @__gcc_personality_v0 {
  %third = getelementptr i64, ptr addrspace(1) %object, i64 2
  %token = invoke token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
      i64 7, i32 0, ptr elementtype(void ()) @collect_and_throw, i32 0, i32 0, i32 0, i32 0)
      [ "deopt"(i64 42), "gc-live"(ptr addrspace(1) %object, ptr addrspace(1) %third) ]
      to label %returned unwind label %caught
returned:
  ret i64 0
caught:
  %pad = landingpad token cleanup
  %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %pad, i32 0, i32 1)
  %word = load i64, ptr addrspace(1) %moved
  ret i64 %word
}

define i32 @main() gc "statepoint-example" {
entry:
  %object = call ptr addrspace(1) @allocate(i64 10)
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
      i64 8, i32 0, ptr elementtype(i64 (ptr addrspace(1))) @third_word, i32 1, i32 0, ptr addrspace(1) %object, i32 0, i32 0)
      [ "gc-live"(ptr addrspace(1) %object) ]
  %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
  br label %later
later:
  %third = call i64 @llvm.experimental.gc.result.i64(token %token)
  call void @expect(i64 %third, i64 12)
  %first = load i64, ptr addrspace(1) %moved
  call void @expect(i64 %first, i64 10)
  call void (i64, ...) @expect_state(i64 1, i64 42)
  ret i32 0
}

declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)
declare i64 @llvm.experimental.gc.result.i64(token)

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect_and_throw()
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare void @expect_state(i64, ...) nounwind "gc-leaf-function"
declare i32 @__gcc_personality_v0(...)
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
