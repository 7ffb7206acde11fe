; A signal handler finds the way on from an implicit null check in the fault map.
; flags: -enable-implicit-null-checks
; only: llc

@__LLVM_FaultMaps = external dso_local global i8
@fault_map = constant ptr @__LLVM_FaultMaps

define i32 @field_or_default(ptr %object) {
  %is_null = icmp eq ptr %object, null
  br i1 %is_null, label %null, label %present, !make.implicit !{}
present:
  %field = getelementptr i8, ptr %object, i64 4
  %value = load i32, ptr %field
  ret i32 %value
null:
  ret i32 -1
}
