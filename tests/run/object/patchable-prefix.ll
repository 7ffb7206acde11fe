; The list points at the bytes before the entry, which follow the prefix data.

@__start___patchable_function_entries = external global ptr

define i32 @main() "patchable-function-prefix"="3" prefix i8 7 {
  %first = load ptr, ptr @__start___patchable_function_entries
  %is_listed = icmp eq ptr %first, getelementptr (i8, ptr @main, i64 -3)
  %bytes = load i32, ptr getelementptr (i8, ptr @main, i64 -4), align 1
  %is_padded = icmp eq i32 %bytes, u0x90909007
  %is_right = and i1 %is_listed, %is_padded
  %status = select i1 %is_right, i32 0, i32 1
  ret i32 %status
}
