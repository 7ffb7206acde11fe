; The inner counter starts above the outer one, so both loops are short for so small a length.
; passes: place-polls

define void @pairs(i64 range(i64 0, 1000) %length) gc "statepoint-example" {
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  %i.next = add nsw i64 %i, 1
  br label %inner
inner:
  %j = phi i64 [ %i.next, %outer ], [ %j.next, %inner ]
  %j.next = add nsw i64 %j, 1
  %j.more = icmp slt i64 %j.next, %length
  br i1 %j.more, label %inner, label %latch
latch:
  %i.more = icmp slt i64 %i.next, %length
  br i1 %i.more, label %outer, label %done
done:
  ret void
}

declare void @slow_path()

define void @gc.safepoint_poll() {
  call void @slow_path()
  ret void
}
