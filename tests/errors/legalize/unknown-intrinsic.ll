; command: llc -filetype=obj
declare void @llvm.init.trampoline(ptr, ptr, ptr)
define void @nested(ptr %p) {
  call void @llvm.init.trampoline(ptr %p, ptr @nested, ptr %p)
  ret void
}
