; command: llc -filetype=obj
@a = global i32 0
@scrambled = constant i64 xor (i64 ptrtoint (ptr @a to i64), i64 5)
