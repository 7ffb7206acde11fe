; A branch funnel picks the target for each address, and hands on every argument.

@tables = global [5 x ptr] zeroinitializer

define void @funnel(ptr nest %table, ...) noinline {
  musttail call void (...) @llvm.icall.branch.funnel(ptr %table,
      ptr getelementptr (i8, ptr @tables, i64 16), ptr @third,
      ptr @tables, ptr @first,
      ptr getelementptr (i8, ptr @tables, i64 32), ptr @first,
      ptr getelementptr (i8, ptr @tables, i64 8), ptr @second, ...)
  ret void
}

define i64 @first(i64 %a, i64, i64, i64, i64, i64, i64, double) {
  ret i64 %a
}

define i64 @second(i64, i64, i64, i64, i64, i64, i64 %on.stack, double) {
  ret i64 %on.stack
}

define i64 @third(i64, i64, i64, i64, i64, i64, i64, double %x) {
  %whole = fptosi double %x to i64
  ret i64 %whole
}

define i64 @dispatch(i64 %index) noinline {
  %table = getelementptr ptr, ptr @tables, i64 %index
  %result = call i64 @funnel(ptr nest %table, i64 1, i64 0, i64 0, i64 0, i64 0, i64 0, i64 20, double 300.0)
  ret i64 %result
}

define i32 @main() {
  %a = call i64 @dispatch(i64 0)
  %b = call i64 @dispatch(i64 1)
  %c = call i64 @dispatch(i64 2)
  %d = call i64 @dispatch(i64 4)
  %ab = sub i64 %a, %b
  %cd = sub i64 %c, %d
  %all = mul i64 %ab, %cd
  %wrong = icmp ne i64 %all, -5681
  %status = zext i1 %wrong to i32
  ret i32 %status
}
