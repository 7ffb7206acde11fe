; passes: dse
define void @overwritten(ptr %p) {
  store i32 1, ptr %p
  store i64 2, ptr %p
  ret void
}

define void @seen_by_a_failing_guard(ptr addrspace(1) %p, i1 %c) gc "statepoint-example" {
  store i32 1, ptr addrspace(1) %p
  call void (i1, ...) @llvm.experimental.guard(i1 %c) [ "deopt"() ]
  store i32 2, ptr addrspace(1) %p
  ret void
}
