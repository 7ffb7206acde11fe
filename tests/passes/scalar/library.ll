; passes: instcombine
@word = constant [6 x i8] c"sheaf\00"
declare i64 @strlen(ptr)
declare i32 @memcmp(ptr, ptr, i64)

define i64 @length() {
  %length = call i64 @strlen(ptr @word)
  ret i64 %length
}

define i64 @freestanding() "no-builtins" {
  %length = call i64 @strlen(ptr @word)
  ret i64 %length
}

define i1 @same_word(ptr %a, ptr %b) {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 4)
  %same = icmp eq i32 %order, 0
  ret i1 %same
}
