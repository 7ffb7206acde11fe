; The polls that stay are those with an even number.
; passes: remove-redundant-polls

declare void @work()
declare void @gc.safepoint_poll()

define void @calling(i1 %again) gc "statepoint-example" {
  call void @gc.safepoint_poll() [ "deopt"(i32 0) ]
  call void @gc.safepoint_poll() [ "deopt"(i32 1) ]
  br label %loop
loop:
  call void @gc.safepoint_poll() [ "deopt"(i32 3) ]
  call void @work()
  br i1 %again, label %loop, label %done
done:
  ret void
}

; The outer loop has no poll but that of the short one.
define void @borrowing() gc "statepoint-example" {
entry:
  call void @gc.safepoint_poll() [ "deopt"(i32 2) ]
  br label %outer
outer:
  br label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %next, %inner ]
  call void @gc.safepoint_poll() [ "deopt"(i32 4) ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %inner, label %outer
}

; Nothing else would stop the recursion.
define void @recursive(i1 %again) gc "statepoint-example" {
  br label %loop
loop:
  call void @gc.safepoint_poll() [ "deopt"(i32 6) ]
  call void @recursive(i1 %again)
  br i1 %again, label %loop, label %done
done:
  ret void
}
