; Even a short loop is polled, on its back edge alone.
; passes: place-safepoints
; flags: -spp-all-backedges -spp-split-backedge -spp-no-entry

define void @short(i8 %n) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = add i8 %i, 1
  %more = icmp slt i8 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

declare void @slow_path()

define void @gc.safepoint_poll() {
  call void @slow_path()
  ret void
}
