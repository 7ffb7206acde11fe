; The null check, the length and the range check leave the loop, which then needs no poll.
; A loop that may end early keeps its range check.
; passes: loop-predication,place-polls

define void @whole(ptr addrspace(1) %array, i64 %n, i1 %stop) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %exists = icmp ne ptr addrspace(1) %array, null
  call void (i1, ...) @llvm.experimental.guard(i1 %exists) [ "deopt"(i32 1, i64 %i) ]
  %length = load i64, ptr addrspace(1) %array, !range !{i64 0, i64 2147483648}, !invariant.load !{}
  %in.range = icmp ult i64 %i, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i32 2, i64 %i) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %i
  store i64 0, ptr addrspace(1) %address
  br label %latch
latch:
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @early(ptr addrspace(1) %array, i64 %n, i1 %stop) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %exists = icmp ne ptr addrspace(1) %array, null
  call void (i1, ...) @llvm.experimental.guard(i1 %exists) [ "deopt"(i32 1, i64 %i) ]
  %length = load i64, ptr addrspace(1) %array, !range !{i64 0, i64 2147483648}, !invariant.load !{}
  %in.range = icmp ult i64 %i, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %in.range) [ "deopt"(i32 2, i64 %i) ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %i
  store i64 0, ptr addrspace(1) %address
  br i1 %stop, label %done, label %latch
latch:
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

declare void @slow_path()

define void @gc.safepoint_poll() {
  call void @slow_path()
  ret void
}

declare void @llvm.experimental.guard(i1, ...)
