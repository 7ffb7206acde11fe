; The front end polls by itself, with state. Only the polls that are needed stay.
; passes: remove-redundant-polls,place-safepoints,rewrite-statepoints-for-gc
; pass-flags: --spp-no-entry --spp-no-backedge
; link: runtime.c

@requested = global i1 true

define void @gc.safepoint_poll() {
  %stop = load volatile i1, ptr @requested
  br i1 %stop, label %slow, label %done
slow:
  call void @collect()
  br label %done
done:
  ret void
}

define i64 @sum(ptr addrspace(1) %array, i64 %rounds) noinline gc "statepoint-example" {
entry:
  call void @gc.safepoint_poll() [ "deopt"(i32 0, ptr addrspace(1) %array) ]
  call void @gc.safepoint_poll() [ "deopt"(i32 1, ptr addrspace(1) %array) ]
  br label %round
round:
  %left = phi i64 [ %rounds, %entry ], [ %fewer, %next ]
  %before = phi i64 [ 0, %entry ], [ %total, %next ]
  br label %word
word:
  %i = phi i64 [ 0, %round ], [ %i.next, %word ]
  %sum = phi i64 [ %before, %round ], [ %total, %word ]
  %address = getelementptr i64, ptr addrspace(1) %array, i64 %i
  %value = load i64, ptr addrspace(1) %address
  %total = add i64 %sum, %value
  call void @gc.safepoint_poll() [ "deopt"(i32 2, ptr addrspace(1) %array) ]
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 8
  br i1 %more, label %word, label %next
next:
  call void @gc.safepoint_poll() [ "deopt"(i32 3, ptr addrspace(1) %array) ]
  %fewer = sub i64 %left, 1
  %again = icmp ne i64 %fewer, 0
  br i1 %again, label %round, label %done
done:
  ret i64 %total
}

define i32 @main() {
  %array = call ptr addrspace(1) @allocate(i64 1)
  %sum = call i64 @sum(ptr addrspace(1) %array, i64 3)
  call void @expect(i64 %sum, i64 108)
  ; One at the entry, and one for each round.
  %polls = call i64 @collection_count()
  call void @expect(i64 %polls, i64 4)
  call void (i64, ...) @expect_state(i64 2, i64 3, i64 1)
  ret i32 0
}

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect() nounwind
declare i64 @collection_count() nounwind "gc-leaf-function"
declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare void @expect_state(i64, ...) nounwind "gc-leaf-function"
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
