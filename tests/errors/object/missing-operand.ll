; command: llc -filetype=obj
define void @short(i32 %a) {
  call void asm "add $1, $0", "r"(i32 %a)
  ret void
}
