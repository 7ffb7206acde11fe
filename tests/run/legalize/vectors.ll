; Vectors that are widened, split, masks, or held as their elements.
; only: llc
; link: show.c

@shown = external global [512 x i8]
declare void @show(ptr, i32)

@short.label = constant [6 x i8] c"short\00"
define void @short.test(<3 x i16> %a, <3 x i16> %b) {
  %r = mul <3 x i16> %a, %b
  store <3 x i16> %r, ptr @shown
  call void @show(ptr @short.label, i32 6)
  ret void
}

@split.label = constant [6 x i8] c"split\00"
define void @split.test(<6 x i64> %a) {
  %r = mul <6 x i64> %a, %a
  store <6 x i64> %r, ptr @shown
  call void @show(ptr @split.label, i32 48)
  ret void
}

@byte_shift.label = constant [11 x i8] c"byte_shift\00"
define void @byte_shift.test(<8 x i8> %a, <8 x i8> %b) {
  %r = ashr <8 x i8> %a, %b
  store <8 x i8> %r, ptr @shown
  call void @show(ptr @byte_shift.label, i32 8)
  ret void
}

@by_constant.label = constant [12 x i8] c"by_constant\00"
define void @by_constant.test(<4 x i32> %a) {
  %r = sdiv <4 x i32> %a, splat (i32 7)
  store <4 x i32> %r, ptr @shown
  call void @show(ptr @by_constant.label, i32 16)
  ret void
}

@widen.label = constant [6 x i8] c"widen\00"
define void @widen.test(<8 x i8> %a) {
  %r = sext <8 x i8> %a to <8 x i64>
  store <8 x i64> %r, ptr @shown
  call void @show(ptr @widen.label, i32 64)
  ret void
}

@narrow.label = constant [7 x i8] c"narrow\00"
define void @narrow.test(<4 x i32> %a) {
  %r = trunc <4 x i32> %a to <4 x i8>
  store <4 x i8> %r, ptr @shown
  call void @show(ptr @narrow.label, i32 4)
  ret void
}

@unsigned_to_float.label = constant [18 x i8] c"unsigned_to_float\00"
define void @unsigned_to_float.test(<4 x i32> %a) {
  %r = uitofp <4 x i32> %a to <4 x float>
  store <4 x float> %r, ptr @shown
  call void @show(ptr @unsigned_to_float.label, i32 16)
  ret void
}

@mask_changes_width.label = constant [19 x i8] c"mask_changes_width\00"
define void @mask_changes_width.test(<4 x i32> %a, <4 x i32> %b) {
  %m = icmp ugt <4 x i32> %a, %b
  %r = select <4 x i1> %m, <4 x i8> splat (i8 17), <4 x i8> <i8 1, i8 2, i8 3, i8 4>
  store <4 x i8> %r, ptr @shown
  call void @show(ptr @mask_changes_width.label, i32 4)
  ret void
}

@mask_bits.label = constant [10 x i8] c"mask_bits\00"
define void @mask_bits.test(<8 x i8> %a) {
  %m = icmp slt <8 x i8> %a, zeroinitializer
  %r = bitcast <8 x i1> %m to i8
  store i8 %r, ptr @shown
  call void @show(ptr @mask_bits.label, i32 1)
  ret void
}

@odd_elements.label = constant [13 x i8] c"odd_elements\00"
define void @odd_elements.test(<4 x i12> %a) {
  %r = add <4 x i12> %a, splat (i12 1)
  store <4 x i12> %r, ptr @shown
  call void @show(ptr @odd_elements.label, i32 6)
  ret void
}

@shuffle.label = constant [8 x i8] c"shuffle\00"
define void @shuffle.test(<8 x i8> %a) {
  %r = shufflevector <8 x i8> %a, <8 x i8> splat (i8 9), <5 x i32> <i32 7, i32 0, i32 8, i32 3, i32 3>
  store <5 x i8> %r, ptr @shown
  call void @show(ptr @shuffle.label, i32 5)
  ret void
}

@insert_anywhere.label = constant [16 x i8] c"insert_anywhere\00"
define void @insert_anywhere.test(<4 x i32> %a, i32 %b) {
  %r = insertelement <4 x i32> %a, i32 77, i32 %b
  store <4 x i32> %r, ptr @shown
  call void @show(ptr @insert_anywhere.label, i32 16)
  ret void
}

@least.label = constant [6 x i8] c"least\00"
define void @least.test(<8 x i8> %a) {
  %r = call i8 @llvm.vector.reduce.smin(<8 x i8> %a)
  store i8 %r, ptr @shown
  call void @show(ptr @least.label, i32 1)
  ret void
}

@reverse.label = constant [8 x i8] c"reverse\00"
define void @reverse.test(<4 x i32> %a) {
  %r = call <4 x i32> @llvm.vector.reverse.v4i32(<4 x i32> %a)
  store <4 x i32> %r, ptr @shown
  call void @show(ptr @reverse.label, i32 16)
  ret void
}

@splice.label = constant [7 x i8] c"splice\00"
define void @splice.test(<4 x i32> %a, <4 x i32> %b) {
  %r = call <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32> %a, <4 x i32> %b, i32 1)
  store <4 x i32> %r, ptr @shown
  call void @show(ptr @splice.label, i32 16)
  ret void
}

@interleave.label = constant [11 x i8] c"interleave\00"
define void @interleave.test(<4 x i32> %a, <4 x i32> %b) {
  %r = call <8 x i32> @llvm.vector.interleave2.v8i32(<4 x i32> %a, <4 x i32> %b)
  store <8 x i32> %r, ptr @shown
  call void @show(ptr @interleave.label, i32 32)
  ret void
}

@deinterleave.label = constant [13 x i8] c"deinterleave\00"
define void @deinterleave.test(<8 x i8> %a) {
  %both = call {<4 x i8>, <4 x i8>} @llvm.vector.deinterleave2.v8i8(<8 x i8> %a)
  %r = extractvalue {<4 x i8>, <4 x i8>} %both, 1
  store <4 x i8> %r, ptr @shown
  call void @show(ptr @deinterleave.label, i32 4)
  ret void
}

@subvectors.label = constant [11 x i8] c"subvectors\00"
define void @subvectors.test(<4 x i32> %a, <4 x i32> %b) {
  %part = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %a, i64 2)
  %r = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %b, <2 x i32> %part, i64 0)
  store <4 x i32> %r, ptr @shown
  call void @show(ptr @subvectors.label, i32 16)
  ret void
}

@active_lanes.label = constant [13 x i8] c"active_lanes\00"
define void @active_lanes.test(i32 %a, i32 %b) {
  %r = call <8 x i1> @llvm.get.active.lane.mask.v8i1.i32(i32 %a, i32 %b)
  store <8 x i1> %r, ptr @shown
  call void @show(ptr @active_lanes.label, i32 1)
  ret void
}

@compress.label = constant [9 x i8] c"compress\00"
define void @compress.test(<4 x i32> %a, <4 x i1> %b, <4 x i32> %c) {
  %r = call <4 x i32> @llvm.experimental.vector.compress.v4i32(<4 x i32> %a, <4 x i1> %b, <4 x i32> %c)
  store <4 x i32> %r, ptr @shown
  call void @show(ptr @compress.label, i32 16)
  ret void
}

@masked_load.label = constant [12 x i8] c"masked_load\00"
define void @masked_load.test(<4 x i1> %a) {
  %r = call <4 x i8> @llvm.masked.load.v4i8.p0(ptr @masked_load.label, <4 x i1> %a, <4 x i8> splat (i8 1))
  store <4 x i8> %r, ptr @shown
  call void @show(ptr @masked_load.label, i32 4)
  ret void
}

@sum_of_differences.label = constant [19 x i8] c"sum_of_differences\00"
define void @sum_of_differences.test(<4 x i32> %a, <4 x i32> %b) {
  %x = bitcast <4 x i32> %a to <16 x i8>
  %y = bitcast <4 x i32> %b to <16 x i8>
  %r = call <2 x i64> @llvm.x86.sse2.psad.bw(<16 x i8> %x, <16 x i8> %y)
  store <2 x i64> %r, ptr @shown
  call void @show(ptr @sum_of_differences.label, i32 16)
  ret void
}

define i32 @main() {
  call void @short.test(<3 x i16> <i16 1, i16 2, i16 -3>, <3 x i16> <i16 100, i16 200, i16 300>)
  call void @split.test(<6 x i64> <i64 1, i64 -2, i64 3, i64 -4, i64 5, i64 1099511627776>)
  call void @byte_shift.test(<8 x i8> <i8 1, i8 -2, i8 3, i8 -4, i8 5, i8 -6, i8 7, i8 -128>, <8 x i8> <i8 0, i8 1, i8 2, i8 3, i8 4, i8 5, i8 6, i8 7>)
  call void @by_constant.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>)
  call void @widen.test(<8 x i8> <i8 1, i8 -2, i8 3, i8 -4, i8 5, i8 -6, i8 7, i8 -128>)
  call void @narrow.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>)
  call void @unsigned_to_float.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>)
  call void @mask_changes_width.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, <4 x i32> <i32 5, i32 -2, i32 7, i32 9>)
  call void @mask_bits.test(<8 x i8> <i8 1, i8 -2, i8 3, i8 -4, i8 5, i8 -6, i8 7, i8 -128>)
  call void @odd_elements.test(<4 x i12> <i12 1, i12 2047, i12 3, i12 -4>)
  call void @shuffle.test(<8 x i8> <i8 1, i8 -2, i8 3, i8 -4, i8 5, i8 -6, i8 7, i8 -128>)
  call void @insert_anywhere.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, i32 2)
  call void @least.test(<8 x i8> <i8 1, i8 -2, i8 3, i8 -4, i8 5, i8 -6, i8 7, i8 -128>)
  call void @reverse.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>)
  call void @splice.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, <4 x i32> <i32 5, i32 -2, i32 7, i32 9>)
  call void @interleave.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, <4 x i32> <i32 5, i32 -2, i32 7, i32 9>)
  call void @deinterleave.test(<8 x i8> <i8 1, i8 -2, i8 3, i8 -4, i8 5, i8 -6, i8 7, i8 -128>)
  call void @subvectors.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, <4 x i32> <i32 5, i32 -2, i32 7, i32 9>)
  call void @active_lanes.test(i32 10, i32 13)
  call void @compress.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, <4 x i1> <i1 1, i1 0, i1 0, i1 1>, <4 x i32> <i32 5, i32 -2, i32 7, i32 9>)
  call void @masked_load.test(<4 x i1> <i1 1, i1 0, i1 0, i1 1>)
  call void @sum_of_differences.test(<4 x i32> <i32 1, i32 -2, i32 300, i32 -70000>, <4 x i32> <i32 5, i32 -2, i32 7, i32 9>)
  ret i32 0
}
