; A managed program, as a front end writes it. References are `ptr addrspace(1)`, and nothing here
; says where the collector may move them: Sheaf works that out and writes it into the stack maps.

%Cell = type { ptr addrspace(1), i64 } ; The rest of the list, and a number.

@collection_requested = external global i8

declare ptr addrspace(1) @allocate_cell()
declare void @collect()
declare void @llvm.experimental.guard(i1, ...)

; Sheaf inlines this at function entries and on back edges.
define void @gc.safepoint_poll() {
  %flag = load volatile i8, ptr @collection_requested
  %requested = icmp ne i8 %flag, 0
  br i1 %requested, label %slow, label %done
slow:
  call void @collect()
  br label %done
done:
  ret void
}

; Builds the list of the first `count` cubes. Each allocation may move the list.
define ptr addrspace(1) @cubes(i64 %count) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %n = phi i64 [ %count, %entry ], [ %below, %loop ]
  %list = phi ptr addrspace(1) [ null, %entry ], [ %cell, %loop ]
  %garbage = call ptr addrspace(1) @allocate_cell()
  %cell = call ptr addrspace(1) @allocate_cell()
  %square = mul i64 %n, %n
  %cube = mul i64 %square, %n
  %number = getelementptr %Cell, ptr addrspace(1) %cell, i32 0, i32 1
  store ptr addrspace(1) %list, ptr addrspace(1) %cell
  store i64 %cube, ptr addrspace(1) %number
  %below = sub i64 %n, 1
  %more = icmp sgt i64 %below, 0
  br i1 %more, label %loop, label %done
done:
  ret ptr addrspace(1) %cell
}

; Bets that sums fit in 32 bits. If one does not, the interpreter takes over with the operands.
define internal i32 @add(i32 %left, i64 %right) alwaysinline gc "statepoint-example" {
  %wide = zext i32 %left to i64
  %sum = add i64 %wide, %right
  %fits = icmp ult i64 %sum, 4294967296
  call void (i1, ...) @llvm.experimental.guard(i1 %fits) [ "deopt"(i64 %wide, i64 %right) ]
  %narrow = trunc i64 %sum to i32
  ret i32 %narrow
}

; Once `add` is inlined, its guard carries both frames' state: (%rest, %wide, %right).
define i32 @sum(ptr addrspace(1) %list) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %cell = phi ptr addrspace(1) [ %list, %entry ], [ %rest, %loop ]
  %total = phi i32 [ 0, %entry ], [ %added, %loop ]
  %rest = load ptr addrspace(1), ptr addrspace(1) %cell
  %field = getelementptr %Cell, ptr addrspace(1) %cell, i32 0, i32 1
  %number = load i64, ptr addrspace(1) %field
  %added = call i32 @add(i32 %total, i64 %number) [ "deopt"(ptr addrspace(1) %rest) ]
  %more = icmp ne ptr addrspace(1) %rest, null
  br i1 %more, label %loop, label %done
done:
  ret i32 %added
}

define i32 @sum_of_cubes(i64 %count) gc "statepoint-example" {
  %list = call ptr addrspace(1) @cubes(i64 %count) [ "deopt"() ]
  %total = call i32 @sum(ptr addrspace(1) %list) [ "deopt"() ]
  ret i32 %total
}
