; A tracer finds the padded functions between the bounds of their section.

@__start___patchable_function_entries = external global ptr

define i32 @main() "patchable-function-entry"="5" {
  %first = load ptr, ptr @__start___patchable_function_entries
  %wrong = icmp ne ptr %first, @main
  %status = zext i1 %wrong to i32
  ret i32 %status
}
