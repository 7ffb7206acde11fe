; A failing check hands over every inlined frame, outermost first, with its references relocated.
; passes: always-inline,make-guards-explicit,guard-widening,lower-widenable-condition,rewrite-statepoints-for-gc
; also: compile
; link: runtime.c

define internal i8 @narrow(i64 %x) alwaysinline gc "statepoint-example" {
  %fits = icmp ult i64 %x, 128
  br i1 %fits, label %fast, label %slow
fast:
  %small = trunc i64 %x to i8
  ret i8 %small
slow:
  %result = call i8 (...) @llvm.experimental.deoptimize.i8() [ "deopt"(i32 3, i64 %x) ]
  ret i8 %result
}

define internal i64 @element(ptr addrspace(1) %array, i64 %index) alwaysinline gc "statepoint-example" {
  %in.range = icmp ult i64 %index, 8
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i32 2, i64 %index) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %index
  %word = load i64, ptr addrspace(1) %address
  ret i64 %word
}

define i64 @method(i64 %index) gc "statepoint-example" {
  %array = call ptr addrspace(1) @allocate(i64 125)
  %word = call i64 @element(ptr addrspace(1) %array, i64 %index) [ "deopt"(i32 1, ptr addrspace(1) %array) ]
  %small = call i8 @narrow(i64 %word) [ "deopt"(i32 1, ptr addrspace(1) %array) ]
  %result = zext i8 %small to i64
  ret i64 %result
}

define i32 @main() {
  %1 = call i64 @deoptimizes(ptr @method, i64 2, i64 127)
  call void @expect(i64 %1, i64 0)
  %2 = call i64 @deoptimizes(ptr @method, i64 9, i64 0)
  call void @expect(i64 %2, i64 1)
  call void (i64, ...) @expect_state(i64 4, i64 1, i64 125, i64 2, i64 9)
  %3 = call i64 @deoptimizes(ptr @method, i64 5, i64 0)
  call void @expect(i64 %3, i64 1)
  call void (i64, ...) @expect_state(i64 4, i64 1, i64 125, i64 3, i64 130)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare void @expect_state(i64, ...) nounwind "gc-leaf-function"
declare i64 @deoptimizes(ptr, i64, i64)
declare void @llvm.experimental.guard(i1, ...)
declare i8 @llvm.experimental.deoptimize.i8(...)
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
