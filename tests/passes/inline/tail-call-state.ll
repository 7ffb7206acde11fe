; A guaranteed tail call that becomes an ordinary one gets the state of the site.
; passes: inline

declare void @work()

define internal void @forward() gc "statepoint-example" {
  musttail call void @work()
  ret void
}

define void @caller() gc "statepoint-example" {
  call void @forward() [ "deopt"(i32 1) ]
  ret void
}
