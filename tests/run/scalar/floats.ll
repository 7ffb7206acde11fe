; Unsigned conversions, and comparisons that must mind NaN.

define double @unsigned_to_double(i64 %number) {
  %result = uitofp i64 %number to double
  ret double %result
}

define float @unsigned_to_float(i64 %number) {
  %result = uitofp i64 %number to float
  ret float %result
}

define i64 @double_to_unsigned(double %number) {
  %result = fptoui double %number to i64
  ret i64 %result
}

define double @least(double %a, double %b) {
  %less = fcmp ogt double %b, %a
  %result = select i1 %less, double %a, double %b
  ret double %result
}

define i32 @compare(double %a, double %b) {
  %oeq = fcmp oeq double %a, %b
  %une = fcmp une double %a, %b
  %ole = fcmp ole double %a, %b
  %ugt = fcmp ugt double %a, %b
  %one = fcmp one double %a, %b
  %bit0 = zext i1 %oeq to i32
  %bit1 = select i1 %une, i32 2, i32 0
  %bit2 = select i1 %ole, i32 4, i32 0
  %float3 = select i1 %ugt, float 8.0, float 0.0
  %bit3 = fptosi float %float3 to i32
  %bit4 = select i1 %one, i32 16, i32 0
  %low = or i32 %bit0, %bit1
  %high = or i32 %bit2, %bit3
  %four = or i32 %low, %high
  %all = or i32 %four, %bit4
  ret i32 %all
}

define i32 @branch_if_equal(double %a, double %b) {
  %equal = fcmp oeq double %a, %b
  br i1 %equal, label %yes, label %no
yes:
  ret i32 5
no:
  ret i32 6
}
