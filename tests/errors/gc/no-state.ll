; command: compile --rs4gc-allow-statepoint-with-no-deopt-info=false
declare void @work()

define void @f() gc "statepoint-example" {
  call void @work() [ "deopt"() ]
  call void @work()
  ret void
}
