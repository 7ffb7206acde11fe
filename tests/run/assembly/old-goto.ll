; `asm goto` as clang 14 writes it, with the label's address as an argument.

define i32 @is_zero(i32 %number) noinline {
  callbr void asm sideeffect "test $0, $0; jz ${1:l}", "r,i,~{cc}"(i32 %number, i8* blockaddress(@is_zero, %yes))
      to label %no [label %yes]
yes:
  ret i32 1
no:
  ret i32 0
}

define i32 @main() {
  %of_zero = call i32 @is_zero(i32 0)
  %status = call i32 @is_zero(i32 %of_zero)
  ret i32 %status
}
