; Values of illegal types pass to and from C where the ABI puts them.

; One register is left, so the i128 goes on the stack and the next argument takes the register.
define i128 @late_wide(i64, i64, i64, i64, i64, i128 %wide, i64 %last) {
  %extended = zext i64 %last to i128
  %sum = add i128 %wide, %extended
  ret i128 %sum
}

define x86_fp80 @extended(x86_fp80 %value, half %two, fp128 %four) {
  %a = fpext half %two to x86_fp80
  %b = fptrunc fp128 %four to x86_fp80
  %half = fdiv x86_fp80 %a, %b
  %one = fmul x86_fp80 %half, %a
  %result = fmul x86_fp80 %value, %one
  ret x86_fp80 %result
}

; Four words do not fit the result registers, so the caller's buffer is handed on.
define {i64, [3 x i64]} @big(i32 signext %first) {
  %made = musttail call {i64, [3 x i64]} @make(i32 signext %first)
  ret {i64, [3 x i64]} %made
}

define internal {i64, [3 x i64]} @make(i32 signext %first) noinline {
  %word = sext i32 %first to i64
  %made = insertvalue {i64, [3 x i64]} {i64 0, [3 x i64] [i64 2, i64 3, i64 4]}, i64 %word, 0
  ret {i64, [3 x i64]} %made
}

define double @variadic(i32, ...) {
  %list = alloca [24 x i8], align 16
  call void @llvm.va_start(ptr %list)
  %one = va_arg ptr %list, i32
  %two = va_arg ptr %list, double
  %three = va_arg ptr %list, x86_fp80
  %four = va_arg ptr %list, i128
  %five = va_arg ptr %list, i64
  %six = va_arg ptr %list, i64
  %seven = va_arg ptr %list, i64
  call void @llvm.va_end(ptr %list)
  %a = zext i32 %one to i64
  %b = fptosi x86_fp80 %three to i64
  %c = trunc i128 %four to i64
  %ab = add i64 %a, %b
  %abc = add i64 %ab, %c
  %to.five = add i64 %abc, %five
  %to.six = add i64 %to.five, %six
  %all = add i64 %to.six, %seven
  %float = sitofp i64 %all to double
  %sum = fadd double %float, %two
  ret double %sum
}

define <4 x i32> @lanes(<4 x i32> %a, <4 x i32> %b) {
  %sum = add <4 x i32> %a, %b
  ret <4 x i32> %sum
}
