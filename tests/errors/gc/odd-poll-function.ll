; command: compile
declare i32 @gc.safepoint_poll(i32)

define void @f() gc "statepoint-example" {
  ret void
}
