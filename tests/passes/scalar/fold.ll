; passes: instcombine
; Operations on constants, and loads of constants, are done at compile time.
@table = constant { i16, [2 x i32] } { i16 7, [2 x i32] [i32 258, i32 -1] }

define i32 @arithmetic() {
  %product = mul i32 65536, 65537
  %quotient = sdiv i32 %product, -3
  %bits = call i32 @llvm.ctpop.i32(i32 %quotient)
  ret i32 %bits
}

define float @rounds_once() {
  %number = uitofp i64 9007199791611905 to float
  ret float %number
}

define i8 @part_of_a_member() {
  %address = getelementptr i8, ptr @table, i64 5
  %byte = load i8, ptr %address
  ret i8 %byte
}

define double @not_a_number_is_left() {
  %quotient = fdiv double 0.0, 0.0
  ret double %quotient
}
