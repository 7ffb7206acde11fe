; Preallocated calls: nested, in loops, inlined, forwarded, abandoned, and around safepoints.
; passes: always-inline,rewrite-statepoints-for-gc
; also: compile
; link: runtime.c

%Pair = type { i64, i64 }

define i64 @difference(ptr preallocated(%Pair) %pair) gc "statepoint-example" {
  %second = getelementptr %Pair, ptr %pair, i32 0, i32 1
  %x = load i64, ptr %pair
  call void @collect()
  %y = load i64, ptr %second
  %result = sub i64 %x, %y
  ret i64 %result
}

define internal i64 @subtract(i64 %x, ptr addrspace(1) %y) alwaysinline gc "statepoint-example" {
  %setup = call token @llvm.call.preallocated.setup(i32 1)
  %pair = call ptr @llvm.call.preallocated.arg(token %setup, i32 0) preallocated(%Pair)
  store i64 %x, ptr %pair
  call void @collect()
  %word = load i64, ptr addrspace(1) %y
  %second = getelementptr %Pair, ptr %pair, i32 0, i32 1
  store i64 %word, ptr %second
  %result = call i64 @difference(ptr preallocated(%Pair) %pair) [ "preallocated"(token %setup) ]
  ret i64 %result
}

define i64 @forward(ptr preallocated(%Pair) %pair) alwaysinline gc "statepoint-example" {
  %result = musttail call i64 @difference(ptr preallocated(%Pair) %pair)
  ret i64 %result
}

; Each trip sets one call up inside the set-up of another, and leaves the stack as it was.
define i64 @nested(ptr addrspace(1) %object) noinline gc "statepoint-example" {
entry:
  %top = call ptr @llvm.stacksave.p0()
  br label %loop
loop:
  %x = phi i64 [ 100, %entry ], [ %result, %loop ]
  %setup = call token @llvm.call.preallocated.setup(i32 1)
  %pair = call ptr @llvm.call.preallocated.arg(token %setup, i32 0) preallocated(%Pair)
  %second = getelementptr %Pair, ptr %pair, i32 0, i32 1
  store i64 5, ptr %second
  %inner = call i64 @subtract(i64 %x, ptr addrspace(1) %object)
  store i64 %inner, ptr %pair
  %result = call i64 @forward(ptr preallocated(%Pair) %pair) [ "preallocated"(token %setup) ]
  %more = icmp sgt i64 %result, 0
  br i1 %more, label %loop, label %done
done:
  call void @expect_top(ptr %top)
  ret i64 %result
}

define i64 @throwing(ptr preallocated(%Pair) %pair) gc "statepoint-example" {
  call void @collect_and_throw()
  unreachable
}

; The first set-up is given up, and the second call throws.
define i64 @abandoned(ptr addrspace(1) %object) noinline gc "statepoint-example" personality ptr @__gcc_personality_v0 {
entry:
  %top = call ptr @llvm.stacksave.p0()
  %setup = call token @llvm.call.preallocated.setup(i32 1)
  %pair = call ptr @llvm.call.preallocated.arg(token %setup, i32 0) preallocated(%Pair)
  invoke void @collect_and_throw() to label %built unwind label %failed
built:
  %never = call i64 @difference(ptr preallocated(%Pair) %pair) [ "preallocated"(token %setup) ]
  ret i64 %never
failed:
  %first = landingpad { ptr, i32 } cleanup
  call void @llvm.call.preallocated.teardown(token %setup)
  call void @expect_top(ptr %top)
  %again = call token @llvm.call.preallocated.setup(i32 1)
  %other = call ptr @llvm.call.preallocated.arg(token %again, i32 0) preallocated(%Pair)
  %none = invoke i64 @throwing(ptr preallocated(%Pair) %other) [ "preallocated"(token %again) ]
      to label %returned unwind label %caught
returned:
  ret i64 %none
caught:
  %second = landingpad { ptr, i32 } cleanup
  call void @expect_top(ptr %top)
  %word = load i64, ptr addrspace(1) %object
  ret i64 %word
}

define internal void @expect_top(ptr %wanted) alwaysinline {
  %top = call ptr @llvm.stacksave.p0()
  %x = ptrtoint ptr %top to i64
  %y = ptrtoint ptr %wanted to i64
  call void @expect(i64 %x, i64 %y)
  ret void
}

define i32 @main() gc "statepoint-example" {
  %object = call ptr addrspace(1) @allocate(i64 10)
  %1 = call i64 @nested(ptr addrspace(1) %object)
  call void @expect(i64 %1, i64 -5)
  %2 = call i64 @abandoned(ptr addrspace(1) %object)
  call void @expect(i64 %2, i64 10)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect() nounwind
declare void @collect_and_throw()
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare i32 @__gcc_personality_v0(...)
declare token @llvm.call.preallocated.setup(i32)
declare ptr @llvm.call.preallocated.arg(token, i32)
declare void @llvm.call.preallocated.teardown(token)
declare ptr @llvm.stacksave.p0()
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
