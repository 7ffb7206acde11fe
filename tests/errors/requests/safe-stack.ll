; command: llc -filetype=obj

define void @f() safestack {
  ret void
}
