; command: llc -filetype=obj

define void @f() "split-stack" {
  ret void
}
