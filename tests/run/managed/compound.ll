; References inside aggregates and vectors are relocated, derived ones too.
; passes: rewrite-statepoints-for-gc
; also: compile
; link: runtime.c

%Pair = type { i32, [2 x ptr addrspace(1)], { i64, i64 } }

define %Pair @pair(ptr addrspace(1) %a, ptr addrspace(1) %b) noinline {
  %1 = insertvalue %Pair { i32 5, [2 x ptr addrspace(1)] poison, { i64, i64 } { i64 6, i64 7 } }, ptr addrspace(1) %a, 1, 0
  %2 = insertvalue %Pair %1, ptr addrspace(1) %b, 1, 1
  ret %Pair %2
}

define i64 @total(%Pair %pair) noinline gc "statepoint-example" {
  call void @collect()
  %references = extractvalue %Pair %pair, 1
  %a = extractvalue [2 x ptr addrspace(1)] %references, 0
  %b = extractvalue %Pair %pair, 1, 1
  %x = load i64, ptr addrspace(1) %a
  %y = load i64, ptr addrspace(1) %b
  %z = extractvalue %Pair %pair, 2, 1
  %partial = add i64 %x, %y
  %sum = add i64 %partial, %z
  ret i64 %sum
}

; The slice holds a derived pointer, and goes round a loop.
define i64 @slice(ptr addrspace(1) %object) noinline gc "statepoint-example" {
entry:
  %whole = insertvalue { ptr addrspace(1), i64 } { ptr addrspace(1) poison, i64 5 }, ptr addrspace(1) %object, 0
  br label %loop
loop:
  %slice = phi { ptr addrspace(1), i64 } [ %whole, %entry ], [ %rest, %loop ]
  %start = extractvalue { ptr addrspace(1), i64 } %slice, 0
  %count = extractvalue { ptr addrspace(1), i64 } %slice, 1
  %next = getelementptr i64, ptr addrspace(1) %start, i64 1
  %left = sub i64 %count, 1
  %moved = insertvalue { ptr addrspace(1), i64 } %slice, ptr addrspace(1) %next, 0
  %rest = insertvalue { ptr addrspace(1), i64 } %moved, i64 %left, 1
  call void @collect() [ "deopt"({ ptr addrspace(1), i64 } %rest) ]
  %more = icmp ne i64 %left, 0
  br i1 %more, label %loop, label %done
done:
  call void (i64, ...) @expect_state(i64 2, i64 15, i64 0)
  %end = extractvalue { ptr addrspace(1), i64 } %rest, 0
  %word = load i64, ptr addrspace(1) %end
  ret i64 %word
}

define i64 @lanes(ptr addrspace(1) %a, ptr addrspace(1) %b, i32 %lane) noinline gc "statepoint-example" {
  %one = insertelement <2 x ptr addrspace(1)> poison, ptr addrspace(1) %a, i32 0
  %both = insertelement <2 x ptr addrspace(1)> %one, ptr addrspace(1) %b, i32 1
  %inside = getelementptr i64, <2 x ptr addrspace(1)> %both, <2 x i64> <i64 2, i64 5>
  %turned = shufflevector <2 x ptr addrspace(1)> %inside, <2 x ptr addrspace(1)> %both, <2 x i32> <i32 1, i32 2>
  call void @collect()
  %chosen = extractelement <2 x ptr addrspace(1)> %turned, i32 %lane
  call void @collect()
  %word = load i64, ptr addrspace(1) %chosen
  ret i64 %word
}

define void @vector_in_state(ptr addrspace(1) %object) noinline gc "statepoint-example" {
  %inside = getelementptr i64, ptr addrspace(1) %object, <2 x i64> <i64 1, i64 4>
  call void @collect() [ "deopt"(<2 x ptr addrspace(1)> %inside) ]
  call void (i64, ...) @expect_state(i64 2, i64 11, i64 14)
  ret void
}

define i32 @main() gc "statepoint-example" {
  %a = call ptr addrspace(1) @allocate(i64 10)
  %b = call ptr addrspace(1) @allocate(i64 20)
  %pair = call %Pair @pair(ptr addrspace(1) %a, ptr addrspace(1) %b)
  call void @collect()
  %1 = call i64 @total(%Pair %pair)
  call void @expect(i64 %1, i64 37)
  %2 = call i64 @slice(ptr addrspace(1) %a)
  call void @expect(i64 %2, i64 15)
  %3 = call i64 @lanes(ptr addrspace(1) %a, ptr addrspace(1) %b, i32 0)
  call void @expect(i64 %3, i64 25)
  %4 = call i64 @lanes(ptr addrspace(1) %a, ptr addrspace(1) %b, i32 1)
  call void @expect(i64 %4, i64 10)
  call void @vector_in_state(ptr addrspace(1) %a)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect() nounwind
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare void @expect_state(i64, ...) nounwind "gc-leaf-function"
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
