; command: llc -filetype=obj

define void @f() "target-features"="+cx8,-sse,-sse2" {
  ret void
}
