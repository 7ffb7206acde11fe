; The intrinsics of AVX-512 run on AVX2. The companion checks them against loops.
; needs: avx2

define internal fastcc <16 x i32> @twice(<16 x i32> %a) noinline #0 {
  %r = call <16 x i32> @llvm.x86.avx512.pslli.d.512(<16 x i32> %a, i32 1)
  ret <16 x i32> %r
}

define void @apply(ptr %in, ptr %out) #0 {
  %second = getelementptr <16 x i32>, ptr %in, i64 1
  %third = getelementptr <16 x i32>, ptr %in, i64 2
  %a = load <16 x i32>, ptr %in
  %b = load <16 x i32>, ptr %second
  %c = load <16 x i32>, ptr %third
  %b.bytes = bitcast <16 x i32> %b to <64 x i8>
  %c.bytes = bitcast <16 x i32> %c to <64 x i8>
  %a.long = bitcast <16 x i32> %a to <8 x i64>
  %is_negative = icmp slt <16 x i32> %c, zeroinitializer

  %r0 = call fastcc <16 x i32> @twice(<16 x i32> %a)
  %r1 = call <16 x i32> @llvm.x86.avx512.pternlog.d.512(<16 x i32> %a, <16 x i32> %b, <16 x i32> %c, i32 53)
  %r2 = call <16 x i32> @llvm.x86.avx512.vpdpbusd.512(<16 x i32> %a, <64 x i8> %b.bytes, <64 x i8> %c.bytes)
  %r3 = call <16 x i32> @llvm.x86.avx512.vpermi2var.d.512(<16 x i32> %a, <16 x i32> %c, <16 x i32> %b)
  %r4 = call <16 x i32> @llvm.x86.avx512.mask.compress.v16i32(<16 x i32> %a, <16 x i32> %b, <16 x i1> %is_negative)
  %r5 = call <64 x i8> @llvm.x86.avx512.pshuf.b.512(<64 x i8> %b.bytes, <64 x i8> %c.bytes)
  %r6 = call <8 x i64> @llvm.x86.avx512.psrai.q.512(<8 x i64> %a.long, i32 70)
  %r7 = call <8 x i64> @llvm.x86.avx512.psad.bw.512(<64 x i8> %b.bytes, <64 x i8> %c.bytes)

  %p0 = getelementptr <16 x i32>, ptr %out, i64 0
  store <16 x i32> %r0, ptr %p0
  %p1 = getelementptr <16 x i32>, ptr %out, i64 1
  store <16 x i32> %r1, ptr %p1
  %p2 = getelementptr <16 x i32>, ptr %out, i64 2
  store <16 x i32> %r2, ptr %p2
  %p3 = getelementptr <16 x i32>, ptr %out, i64 3
  store <16 x i32> %r3, ptr %p3
  %p4 = getelementptr <16 x i32>, ptr %out, i64 4
  store <16 x i32> %r4, ptr %p4
  %p5 = getelementptr <16 x i32>, ptr %out, i64 5
  store <64 x i8> %r5, ptr %p5
  %p6 = getelementptr <16 x i32>, ptr %out, i64 6
  store <8 x i64> %r6, ptr %p6
  %p7 = getelementptr <16 x i32>, ptr %out, i64 7
  store <8 x i64> %r7, ptr %p7
  ret void
}

attributes #0 = { "target-features"="+avx512f,+avx512bw,+avx512vnni" }
