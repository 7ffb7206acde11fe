; Calls in both directions between Sheaf's code and the C compiler's.

declare i64 @take_many(i64, i64, i64, i64, i64, i128, i64, i8 signext, x86_fp80, float)
declare void @take_copies(ptr byval([3 x i64]) align 8, ptr byval([40 x i64]) align 64, i64)
declare void @take_variadic(i32, ...)
declare double @sum_list(i32, ptr)
declare win64cc double @take_windows(i32, double, i64, float, i64, double)

define i64 @call_c() {
  %small = alloca [3 x i64]
  %large = alloca [40 x i64], align 64
  call i64 @take_many(i64 1, i64 2, i64 3, i64 4, i64 5, i128 18446744073709551618, i64 6, i8 signext -7,
                      x86_fp80 0xK3FFFC000000000000000, float 2.5)
  %small.last = getelementptr i64, ptr %small, i64 2
  %large.last = getelementptr i64, ptr %large, i64 39
  store i64 11, ptr %small.last
  store i64 12, ptr %large.last
  call void @take_copies(ptr byval([3 x i64]) align 8 %small, ptr byval([40 x i64]) align 64 %large, i64 13)
  call void (i32, ...) @take_variadic(i32 9, i32 0, double 0.5, i32 1, double 1.5, i32 2, double 2.5,
      i32 3, double 3.5, i32 4, double 4.5, i32 5, double 5.5, i32 6, double 6.5, i32 7, double 7.5, i32 8, double 8.5)
  %sum = call win64cc double @take_windows(i32 1, double 2.0, i64 3, float 4.0, i64 5, double 6.0)
  %whole = fptosi double %sum to i64
  ret i64 %whole
}

define double @sum_twice(i32 %count, ...) {
  %list = alloca [3 x ptr]
  %copy = alloca [3 x ptr]
  call void @llvm.va_start(ptr %list)
  call void @llvm.va_copy(ptr %copy, ptr %list)
  %first = call double @sum_list(i32 %count, ptr %list)
  %second = call double @sum_list(i32 %count, ptr %copy)
  call void @llvm.va_end(ptr %list)
  %sum = fadd double %first, %second
  ret double %sum
}

define void @fill(ptr sret([3 x i64]) %result, i64, i64, i64, i64, i64, i64 %sixth, ptr byval([3 x i64]) %copy) {
  call void @llvm.memcpy(ptr %result, ptr %copy, i64 24, i1 false)
  store i64 %sixth, ptr %result
  ret void
}

define { i64, double } @split(double %number) {
  %whole = fptosi double %number to i64
  %rounded = sitofp i64 %whole to double
  %part = fsub double %number, %rounded
  %half = insertvalue { i64, double } poison, i64 %whole, 0
  %both = insertvalue { i64, double } %half, double %part, 1
  ret { i64, double } %both
}

define x86_fp80 @same(x86_fp80 %number) {
  ret x86_fp80 %number
}

define win64cc double @give_windows(i32 %a, double %b, i64 %c, float %d, i64 %e, double %f) {
  call void (i32, ...) @take_variadic(i32 1, i32 0, double 0.5)
  %sum = call win64cc double @take_windows(i32 %a, double %b, i64 %c, float %d, i64 %e, double %f)
  ret double %sum
}
