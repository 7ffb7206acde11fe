; passes: dce
; A cycle of unused values goes. Volatile loads and deopt values stay.
declare void @run()

define void @spin(ptr %flag, i32 %x) {
entry:
  %state = add i32 %x, 1
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %count, 1
  %unused = load volatile i32, ptr %flag
  call void @run() [ "deopt"(i32 %state) ]
  br label %loop
}
