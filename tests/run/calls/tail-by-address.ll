; `win64cc` passes vectors and `byval` objects as the address of a copy. The copies of a `musttail`
; call cannot be in the frame that it ends.

define win64cc i64 @last(<2 x i64> %a, ptr byval([2 x i64]) %b, i64, ptr byval([2 x i64]) %c, <2 x i64> %d) noinline {
  call void @spoil()
  %a1 = extractelement <2 x i64> %a, i32 1
  %b0 = load i64, ptr %b
  %c0 = load i64, ptr %c
  %d1 = extractelement <2 x i64> %d, i32 1
  %sum = call i64 @digits(i64 %a1, i64 %b0, i64 %c0, i64 %d1)
  ret i64 %sum
}

define win64cc i64 @swap(<2 x i64> %a, ptr byval([2 x i64]) %b, i64, ptr byval([2 x i64]) %c, <2 x i64> %d) noinline {
  %sum = musttail call win64cc i64 @last(
      <2 x i64> %d, ptr byval([2 x i64]) %c, i64 0, ptr byval([2 x i64]) %b, <2 x i64> %a)
  ret i64 %sum
}

define void @spoil() noinline {
  %room = alloca [512 x i8]
  call void @llvm.memset.p0.i64(ptr %room, i8 -1, i64 512, i1 true)
  ret void
}

define i64 @digits(i64 %a, i64 %b, i64 %c, i64 %d) {
  %a0 = mul i64 %a, 1000
  %b0 = mul i64 %b, 100
  %c0 = mul i64 %c, 10
  %ab = add i64 %a0, %b0
  %cd = add i64 %c0, %d
  %sum = add i64 %ab, %cd
  ret i64 %sum
}

@two = constant [2 x i64] [i64 2, i64 0]
@three = constant [2 x i64] [i64 3, i64 0]

define i32 @main() {
  %sum = call win64cc i64 @swap(<2 x i64> <i64 0, i64 1>, ptr byval([2 x i64]) @two, i64 0,
      ptr byval([2 x i64]) @three, <2 x i64> <i64 0, i64 4>)
  %is.wrong = icmp ne i64 %sum, 4321
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
