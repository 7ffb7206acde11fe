; The floating-point types that SSE lacks, and conversions of large integers.
; only: llc
; link: show.c

@shown = external global [512 x i8]
declare void @show(ptr, i32)

@half_sum.label = constant [9 x i8] c"half_sum\00"
define void @half_sum.test(half %a, half %b) {
  %r = fadd half %a, %b
  store half %r, ptr @shown
  call void @show(ptr @half_sum.label, i32 2)
  ret void
}

@bfloat_product.label = constant [15 x i8] c"bfloat_product\00"
define void @bfloat_product.test(bfloat %a, bfloat %b) {
  %r = fmul bfloat %a, %b
  store bfloat %r, ptr @shown
  call void @show(ptr @bfloat_product.label, i32 2)
  ret void
}

@bfloat_once.label = constant [12 x i8] c"bfloat_once\00"
define void @bfloat_once.test(double %a) {
  %r = fptrunc double %a to bfloat
  store bfloat %r, ptr @shown
  call void @show(ptr @bfloat_once.label, i32 2)
  ret void
}

@extended_tree.label = constant [14 x i8] c"extended_tree\00"
define void @extended_tree.test(x86_fp80 %a, double %b, i64 %c) {
  %x = fpext double %b to x86_fp80
  %y = uitofp i64 %c to x86_fp80
  %q = fdiv x86_fp80 %a, %x
  %r = fsub x86_fp80 %q, %y
  store x86_fp80 %r, ptr @shown
  call void @show(ptr @extended_tree.label, i32 10)
  ret void
}

@extended_to_unsigned.label = constant [21 x i8] c"extended_to_unsigned\00"
define void @extended_to_unsigned.test(x86_fp80 %a) {
  %r = fptoui x86_fp80 %a to i64
  store i64 %r, ptr @shown
  call void @show(ptr @extended_to_unsigned.label, i32 8)
  ret void
}

@extended_truncates.label = constant [19 x i8] c"extended_truncates\00"
define void @extended_truncates.test(x86_fp80 %a) {
  %r = fptosi x86_fp80 %a to i32
  store i32 %r, ptr @shown
  call void @show(ptr @extended_truncates.label, i32 4)
  ret void
}

@quad_quotient.label = constant [14 x i8] c"quad_quotient\00"
define void @quad_quotient.test(i128 %a, half %b) {
  %x = sitofp i128 %a to fp128
  %y = fpext half %b to fp128
  %r = fdiv fp128 %x, %y
  store fp128 %r, ptr @shown
  call void @show(ptr @quad_quotient.label, i32 16)
  ret void
}

@quad_unordered.label = constant [15 x i8] c"quad_unordered\00"
define void @quad_unordered.test(fp128 %a) {
  %u = fcmp ueq fp128 %a, 0xL00000000000000000000000000000000
  %r = zext i1 %u to i8
  store i8 %r, ptr @shown
  call void @show(ptr @quad_unordered.label, i32 1)
  ret void
}

@remainder.label = constant [10 x i8] c"remainder\00"
define void @remainder.test(double %a, double %b) {
  %r = frem double %a, %b
  store double %r, ptr @shown
  call void @show(ptr @remainder.label, i32 8)
  ret void
}

@huge_rounds_up.label = constant [15 x i8] c"huge_rounds_up\00"
define void @huge_rounds_up.test(i256 %a) {
  %r = uitofp i256 %a to double
  store double %r, ptr @shown
  call void @show(ptr @huge_rounds_up.label, i32 8)
  ret void
}

@huge_from_float.label = constant [16 x i8] c"huge_from_float\00"
define void @huge_from_float.test(double %a) {
  %r = fptosi double %a to i256
  store i256 %r, ptr @shown
  call void @show(ptr @huge_from_float.label, i32 32)
  ret void
}

@saturating.label = constant [11 x i8] c"saturating\00"
define void @saturating.test(float %a) {
  %r = call i8 @llvm.fptosi.sat.i8.f32(float %a)
  store i8 %r, ptr @shown
  call void @show(ptr @saturating.label, i32 1)
  ret void
}

@negative_zero.label = constant [14 x i8] c"negative_zero\00"
define void @negative_zero.test(double %a, double %b) {
  %r = call double @llvm.minimum(double %a, double %b)
  store double %r, ptr @shown
  call void @show(ptr @negative_zero.label, i32 8)
  ret void
}

@exponent.label = constant [9 x i8] c"exponent\00"
define void @exponent.test(double %a) {
  %pair = call {double, i32} @llvm.frexp.f64.i32(double %a)
  %r = extractvalue {double, i32} %pair, 1
  store i32 %r, ptr @shown
  call void @show(ptr @exponent.label, i32 4)
  ret void
}

@upward.label = constant [7 x i8] c"upward\00"
define void @upward.test(double %a, double %b) {
  call void @llvm.set.rounding(i32 2)
  %mode = call i32 @llvm.get.rounding()
  %x = call double @llvm.experimental.constrained.sitofp.f64.i32(i32 %mode, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %q = call double @llvm.experimental.constrained.fdiv.f64(double %x, double %b, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.set.rounding(i32 1)
  %r = fmul double %q, %a
  store double %r, ptr @shown
  call void @show(ptr @upward.label, i32 8)
  ret void
}

define i32 @main() {
  call void @half_sum.test(half 1.5, half 0xH0401)
  call void @bfloat_product.test(bfloat 0xR3FC1, bfloat 0xR4049)
  call void @bfloat_once.test(double 0x3FF0100000000001)
  call void @extended_tree.test(x86_fp80 0xK4000C90FDAA22168C235, double 3.0, i64 -1)
  call void @extended_to_unsigned.test(x86_fp80 0xK403EFFFFFFFFFFFFFFFE)
  call void @extended_truncates.test(x86_fp80 0xKC000F000000000000000)
  call void @quad_quotient.test(i128 u0x8123456789abcdeffedcba9876543210, half 3.0)
  call void @quad_unordered.test(fp128 0xL00000000000000007FFF800000000000)
  call void @remainder.test(double 7.5, double -2.0)
  call void @huge_rounds_up.test(i256 1606938044258990453947923680586147734807949174969684883144705)
  call void @huge_from_float.test(double -1.0e70)
  call void @saturating.test(float 300.0)
  call void @negative_zero.test(double 0.0, double -0.0)
  call void @exponent.test(double 1024.0)
  call void @upward.test(double 1.0, double 3.0)
  ret i32 0
}
