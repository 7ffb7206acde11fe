; command: llc -filetype=obj
define void @masks(i16 %mask) {
  call void asm "kmovw $0, %k1", "k"(i16 %mask)
  ret void
}
