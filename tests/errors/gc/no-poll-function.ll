; command: opt -passes=place-safepoints
define void @f() gc "statepoint-example" {
  ret void
}
