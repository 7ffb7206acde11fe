; A hoisted range check fails before the first trip exactly if some trip would have failed it.
; passes: loop-predication,lower-guard-intrinsic,rewrite-statepoints-for-gc
; link: runtime.c

@length = global i64 8

define i64 @up(i64 %n) gc "statepoint-example" {
entry:
  %array = call ptr addrspace(1) @allocate(i64 0)
  %length = load i64, ptr @length
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %total, %loop ]
  %index = add i64 %i, 1
  %in.range = icmp ult i64 %index, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i64 %i, i64 %sum) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %index
  %word = load i64, ptr addrspace(1) %address
  %total = add i64 %sum, %word
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}

define i64 @down(i64 %n) gc "statepoint-example" {
entry:
  %array = call ptr addrspace(1) @allocate(i64 0)
  %length = load i64, ptr @length
  br label %loop
loop:
  %i = phi i64 [ %n, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %total, %loop ]
  %index = add i64 %i, 0
  %in.range = icmp ult i64 %index, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i64 %i, i64 %sum) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %index
  %word = load i64, ptr addrspace(1) %address
  %total = add i64 %sum, %word
  %next = add i64 %i, -1
  %more = icmp sgt i64 %next, 0
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}

define i64 @down_to(i64 %n) gc "statepoint-example" {
entry:
  %array = call ptr addrspace(1) @allocate(i64 0)
  %length = load i64, ptr @length
  br label %loop
loop:
  %i = phi i64 [ 5, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %total, %loop ]
  %index = add i64 %i, 0
  %in.range = icmp ult i64 %index, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i64 %i, i64 %sum) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %index
  %word = load i64, ptr addrspace(1) %address
  %total = add i64 %sum, %word
  %next = add i64 %i, -1
  %more = icmp sgt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}

define i64 @until(i64 %n) gc "statepoint-example" {
entry:
  %array = call ptr addrspace(1) @allocate(i64 0)
  %length = load i64, ptr @length
  br label %loop
loop:
  %i = phi i64 [ 2, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %total, %loop ]
  %index = add i64 %i, 0
  %in.range = icmp ult i64 %index, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i64 %i, i64 %sum) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %index
  %word = load i64, ptr addrspace(1) %address
  %total = add i64 %sum, %word
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i64 %total
}

define i32 @main() {
  %1 = call i64 @deoptimizes(ptr @up, i64 7, i64 28)
  call void @expect(i64 %1, i64 0)
  %2 = call i64 @deoptimizes(ptr @up, i64 8, i64 0)
  call void @expect(i64 %2, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 0, i64 0)
  %3 = call i64 @deoptimizes(ptr @up, i64 -5, i64 1)
  call void @expect(i64 %3, i64 0)
  %4 = call i64 @deoptimizes(ptr @down, i64 7, i64 28)
  call void @expect(i64 %4, i64 0)
  %5 = call i64 @deoptimizes(ptr @down, i64 8, i64 0)
  call void @expect(i64 %5, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 8, i64 0)
  %6 = call i64 @deoptimizes(ptr @down_to, i64 -1, i64 15)
  call void @expect(i64 %6, i64 0)
  %7 = call i64 @deoptimizes(ptr @down_to, i64 -2, i64 0)
  call void @expect(i64 %7, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 5, i64 0)
  %8 = call i64 @deoptimizes(ptr @until, i64 8, i64 27)
  call void @expect(i64 %8, i64 0)
  %9 = call i64 @deoptimizes(ptr @until, i64 9, i64 0)
  call void @expect(i64 %9, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 2, i64 0)
  %10 = call i64 @deoptimizes(ptr @until, i64 1, i64 0)
  call void @expect(i64 %10, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 2, i64 0)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare void @expect_state(i64, ...) nounwind "gc-leaf-function"
declare i64 @deoptimizes(ptr, i64, i64)
declare void @llvm.experimental.guard(i1, ...)
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
