; Each long loop is polled, and each path to a call.
; passes: place-polls

declare void @work()

define void @short(i32 %n) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @long(i64 %n) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @endless(i32 %n) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp sle i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @calling(i64 %n) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  call void @work()
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @nest(i32 %n) gc "statepoint-example" {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %inner ]
  %j.next = add i32 %j, 1
  %j.more = icmp ult i32 %j.next, %n
  br i1 %j.more, label %inner, label %latch
latch:
  %i.next = add i32 %i, 1
  %i.more = icmp ult i32 %i.next, %n
  br i1 %i.more, label %outer, label %done
done:
  ret void
}

define void @two_entries(i1 %which) gc "statepoint-example" {
  br i1 %which, label %left, label %right
left:
  br label %right
right:
  br label %left
}

define void @seldom_calls(i1 %which) gc "statepoint-example" {
  br i1 %which, label %call, label %done
call:
  call void @work()
  br label %done
done:
  ret void
}

declare void @slow_path()

define void @gc.safepoint_poll() {
  call void @slow_path()
  ret void
}

; Only a deoptimization avoids the call, so the poll is at the entry.
define void @inevitable(i1 %holds) gc "statepoint-example" {
entry:
  br i1 %holds, label %call, label %exit
call:
  call void @work()
  ret void
exit:
  call void (...) @llvm.experimental.deoptimize.isVoid() [ "deopt"() ]
  ret void
}

declare void @llvm.experimental.deoptimize.isVoid(...)
