; passes: rewrite-statepoints-for-gc,verify<safepoint-ir>
; Whoever is handed a reference may show it to the collector, so an undefined one is null.

declare void @take(ptr addrspace(1), { i32, ptr addrspace(1) }, i32)

define void @passed_and_stored(ptr %slot) gc "statepoint-example" {
  store ptr addrspace(1) poison, ptr %slot
  call void @take(ptr addrspace(1) undef, { i32, ptr addrspace(1) } { i32 7, ptr addrspace(1) undef }, i32 undef) [ "deopt"(ptr addrspace(1) undef) ]
  ret void
}

define { i32, ptr addrspace(1) } @returned_by_a_leaf(i32 %number) gc "statepoint-example" {
  %pair = insertvalue { i32, ptr addrspace(1) } poison, i32 %number, 0
  ret { i32, ptr addrspace(1) } %pair
}
