; The larger function is read first, and the faults still come in the order of the text.
define i32 @small() {
  ret i8 1
}

define i32 @large(i32 %x) {
  %a = add i32 %x, %b
  %b = add i32 %x, 1
  %c = add i32 %b, %d
  %d = add i32 %x, 2
  ret i32 %d
}
