; Under `anyregcc` a patch finds its operands through the record, and other values stay in registers.

@__LLVM_StackMaps = external dso_local global i8
@map = constant ptr @__LLVM_StackMaps

define i64 @patched(i64 %a, i64 %b) {
  %sum = call anyregcc i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 77, i32 15, ptr null, i32 2, i64 %a, i64 %b)
  %product = mul i64 %sum, %a
  ret i64 %product
}
