declare void @gc.safepoint_poll()

define void @f(ptr %g) gc "statepoint-example" {
  call void %g()
  %p = call ptr @gc.safepoint_poll()
  store i64 0, ptr %p
  ret void
}
