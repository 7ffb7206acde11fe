; command: llc -filetype=obj
define void @copy(ptr %from, ptr %to) {
  %all = load [1000000000 x i64], ptr %from
  store [1000000000 x i64] %all, ptr %to
  ret void
}
