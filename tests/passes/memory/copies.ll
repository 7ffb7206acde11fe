; passes: memcpyopt
define void @through_a_temporary(ptr noalias %in, ptr %out) {
  %temporary = alloca [100 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %in, i64 100, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %temporary, i64 100, i1 false)
  ret void
}

define void @source_has_changed(ptr noalias %in, ptr %out) {
  %temporary = alloca [100 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %in, i64 100, i1 false)
  store i8 0, ptr %in
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %temporary, i64 100, i1 false)
  ret void
}
