; passes: gvn
; An object may move during a call, so its address as a number is taken anew.
declare void @collect()

define i1 @address(ptr addrspace(1) %object) gc "statepoint-example" {
  %before = ptrtoint ptr addrspace(1) %object to i64
  call void @collect()
  %after = ptrtoint ptr addrspace(1) %object to i64
  %same = icmp eq i64 %before, %after
  ret i1 %same
}

define i64 @stored_reference(ptr %slot, ptr addrspace(1) %object) gc "statepoint-example" {
  store ptr addrspace(1) %object, ptr %slot
  %bits = load i64, ptr %slot
  ret i64 %bits
}
