; Integers of odd and large widths.
; only: llc
; link: show.c

@shown = external global [512 x i8]
declare void @show(ptr, i32)

@odd_shift.label = constant [10 x i8] c"odd_shift\00"
define void @odd_shift.test(i32 %a, i24 %b) {
  %n = trunc i32 %a to i24
  %r = ashr i24 %n, %b
  store i24 %r, ptr @shown
  call void @show(ptr @odd_shift.label, i32 3)
  ret void
}

@odd_divide.label = constant [11 x i8] c"odd_divide\00"
define void @odd_divide.test(i40 %a, i40 %b) {
  %r = sdiv i40 %a, %b
  store i40 %r, ptr @shown
  call void @show(ptr @odd_divide.label, i32 5)
  ret void
}

@carry.label = constant [6 x i8] c"carry\00"
define void @carry.test(i128 %a, i128 %b) {
  %r = add i128 %a, %b
  store i128 %r, ptr @shown
  call void @show(ptr @carry.label, i32 16)
  ret void
}

@borrow.label = constant [7 x i8] c"borrow\00"
define void @borrow.test(i256 %a, i256 %b) {
  %r = sub i256 %a, %b
  store i256 %r, ptr @shown
  call void @show(ptr @borrow.label, i32 32)
  ret void
}

@product.label = constant [8 x i8] c"product\00"
define void @product.test(i128 %a, i128 %b) {
  %r = mul i128 %a, %b
  store i128 %r, ptr @shown
  call void @show(ptr @product.label, i32 16)
  ret void
}

@signed_product.label = constant [15 x i8] c"signed_product\00"
define void @signed_product.test(i64 %a, i64 %b) {
  %x = sext i64 %a to i128
  %y = sext i64 %b to i128
  %r = mul i128 %x, %y
  store i128 %r, ptr @shown
  call void @show(ptr @signed_product.label, i32 16)
  ret void
}

@long_product.label = constant [13 x i8] c"long_product\00"
define void @long_product.test(i704 %a, i704 %b) {
  %r = mul i704 %a, %b
  store i704 %r, ptr @shown
  call void @show(ptr @long_product.label, i32 88)
  ret void
}

@far_shift.label = constant [10 x i8] c"far_shift\00"
define void @far_shift.test(i128 %a, i128 %b) {
  %r = ashr i128 %a, %b
  store i128 %r, ptr @shown
  call void @show(ptr @far_shift.label, i32 16)
  ret void
}

@long_shift.label = constant [11 x i8] c"long_shift\00"
define void @long_shift.test(i320 %a, i320 %b) {
  %r = shl i320 %a, %b
  store i320 %r, ptr @shown
  call void @show(ptr @long_shift.label, i32 40)
  ret void
}

@order.label = constant [6 x i8] c"order\00"
define void @order.test(i128 %a, i128 %b) {
  %r = call i8 @llvm.scmp(i128 %a, i128 %b)
  store i8 %r, ptr @shown
  call void @show(ptr @order.label, i32 1)
  ret void
}

@quotient.label = constant [9 x i8] c"quotient\00"
define void @quotient.test(i128 %a, i128 %b) {
  %r = sdiv i128 %a, %b
  store i128 %r, ptr @shown
  call void @show(ptr @quotient.label, i32 16)
  ret void
}

@by_constant.label = constant [12 x i8] c"by_constant\00"
define void @by_constant.test(i128 %a) {
  %r = udiv i128 %a, 10000000000000000000
  store i128 %r, ptr @shown
  call void @show(ptr @by_constant.label, i32 16)
  ret void
}

@signed_by_constant.label = constant [19 x i8] c"signed_by_constant\00"
define void @signed_by_constant.test(i128 %a) {
  %r = srem i128 %a, 1000003
  store i128 %r, ptr @shown
  call void @show(ptr @signed_by_constant.label, i32 16)
  ret void
}

@long_remainder.label = constant [15 x i8] c"long_remainder\00"
define void @long_remainder.test(i256 %a, i256 %b) {
  %r = srem i256 %a, %b
  store i256 %r, ptr @shown
  call void @show(ptr @long_remainder.label, i32 32)
  ret void
}

@zeros.label = constant [6 x i8] c"zeros\00"
define void @zeros.test(i96 %a) {
  %r = call i96 @llvm.ctlz(i96 %a, i1 false)
  store i96 %r, ptr @shown
  call void @show(ptr @zeros.label, i32 12)
  ret void
}

@swap.label = constant [5 x i8] c"swap\00"
define void @swap.test(i48 %a) {
  %r = call i48 @llvm.bswap(i48 %a)
  store i48 %r, ptr @shown
  call void @show(ptr @swap.label, i32 6)
  ret void
}

@saturate.label = constant [9 x i8] c"saturate\00"
define void @saturate.test(i128 %a, i128 %b) {
  %r = call i128 @llvm.sadd.sat(i128 %a, i128 %b)
  store i128 %r, ptr @shown
  call void @show(ptr @saturate.label, i32 16)
  ret void
}

@fixed_product.label = constant [14 x i8] c"fixed_product\00"
define void @fixed_product.test(i32 %a, i32 %b) {
  %r = call i32 @llvm.smul.fix.sat.i32(i32 %a, i32 %b, i32 16)
  store i32 %r, ptr @shown
  call void @show(ptr @fixed_product.label, i32 4)
  ret void
}

@fixed_quotient.label = constant [15 x i8] c"fixed_quotient\00"
define void @fixed_quotient.test(i32 %a, i32 %b) {
  %r = call i32 @llvm.sdiv.fix.i32(i32 %a, i32 %b, i32 16)
  store i32 %r, ptr @shown
  call void @show(ptr @fixed_quotient.label, i32 4)
  ret void
}

@carryless.label = constant [10 x i8] c"carryless\00"
define void @carryless.test(i16 %a, i16 %b) {
  %r = call i16 @llvm.clmul.i16(i16 %a, i16 %b)
  store i16 %r, ptr @shown
  call void @show(ptr @carryless.label, i32 2)
  ret void
}

define i32 @main() {
  call void @odd_shift.test(i32 -1412567296, i24 4)
  call void @odd_divide.test(i40 -1000000007, i40 13)
  call void @carry.test(i128 u0x8123456789abcdeffedcba9876543210, i128 u0x0000000000000003ffffffffffffffff)
  call void @borrow.test(i256 0, i256 u0x0000000000000003ffffffffffffffff)
  call void @product.test(i128 u0x8123456789abcdeffedcba9876543210, i128 u0x0000000000000003ffffffffffffffff)
  call void @signed_product.test(i64 -5, i64 9223372036854775807)
  call void @long_product.test(i704 -2582249878086908589655919172003011874329705792829223512830659356540647622016841194629645353280137831435903171972747505721, i704 265613988875874769338781322035779626829233452653394495974574961739092490901302182994384699044001)
  call void @far_shift.test(i128 u0x8123456789abcdeffedcba9876543210, i128 68)
  call void @long_shift.test(i320 u0x8123456789abcdeffedcba9876543210, i320 132)
  call void @order.test(i128 u0x8123456789abcdeffedcba9876543210, i128 u0x0000000000000003ffffffffffffffff)
  call void @quotient.test(i128 u0x8123456789abcdeffedcba9876543210, i128 u0x0000000000000003ffffffffffffffff)
  call void @by_constant.test(i128 u0x8123456789abcdeffedcba9876543210)
  call void @signed_by_constant.test(i128 u0x8123456789abcdeffedcba9876543210)
  call void @long_remainder.test(i256 -40536215597144386832065866109016673800875222251012083746192454448001, i256 u0x0000000000000003ffffffffffffffff)
  call void @zeros.test(i96 1180591620717411303424)
  call void @swap.test(i48 u0x010203040506)
  call void @saturate.test(i128 u0x8123456789abcdeffedcba9876543210, i128 u0x8123456789abcdeffedcba9876543210)
  call void @fixed_product.test(i32 -98304, i32 163841)
  call void @fixed_quotient.test(i32 -98304, i32 163841)
  call void @carryless.test(i16 1234, i16 77)
  ret i32 0
}
