; command: compile
declare void @work()

define void @f(ptr %p) gc "statepoint-example" {
  %all = load [5000 x ptr addrspace(1)], ptr %p
  call void @work()
  store [5000 x ptr addrspace(1)] %all, ptr %p
  ret void
}
