; command: llc -filetype=obj

@first = external global ptr
@second = external global ptr
declare void @method()

define void @dispatch(ptr nest %table, ...) {
  musttail call void (...) @llvm.icall.branch.funnel(ptr %table, ptr @first, ptr @method, ptr @second, ptr @method, ...)
  ret void
}
