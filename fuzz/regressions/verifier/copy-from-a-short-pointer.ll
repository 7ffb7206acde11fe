define void @f(ptr %to, ptr addrspace(270) %from) {
  call void @llvm.memcpy(ptr %to, ptr addrspace(270) %from, i64 4000, i1 false)
  ret void
}
