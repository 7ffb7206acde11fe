; passes: gvn
; A load that breaks its `!range` or `!nonnull` is poison, so it cannot stand for one that promises less.

define i1 @wider(ptr %p) {
  %first = load i16, ptr %p, !range !0
  %second = load i16, ptr %p
  %negative = icmp slt i16 %second, 0
  ret i1 %negative
}

define i1 @invariant(ptr %p) {
  %first = load ptr, ptr %p, !nonnull !1, !invariant.load !1
  %second = load ptr, ptr %p, !invariant.load !1
  %null = icmp eq ptr %second, null
  ret i1 %null
}

define i1 @defined(ptr %p) {
  %first = load i16, ptr %p, !range !0, !noundef !1
  %second = load i16, ptr %p
  %negative = icmp slt i16 %second, 0
  ret i1 %negative
}

define i16 @alike(ptr %p) {
  %first = load i16, ptr %p, !range !0
  %second = load i16, ptr %p, !range !2
  %difference = sub i16 %first, %second
  ret i16 %difference
}

!0 = !{i16 1, i16 100}
!1 = !{}
!2 = !{i16 1, i16 100}
