; Only a chain that puts one value into every lane is a broadcast.
; passes: instcombine

define <2 x i64> @same(i64 %a) {
  %first = insertelement <2 x i64> poison, i64 %a, i32 0
  %both = insertelement <2 x i64> %first, i64 %a, i32 1
  ret <2 x i64> %both
}

define <2 x i64> @different(i64 %a, i64 %b) {
  %first = insertelement <2 x i64> poison, i64 %a, i32 0
  %both = insertelement <2 x i64> %first, i64 %b, i32 1
  ret <2 x i64> %both
}
