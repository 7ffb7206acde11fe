; command: llc -filetype=obj

define x86_regcallcc void @f() {
  ret void
}
