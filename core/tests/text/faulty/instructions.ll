define i8 @types(ptr %p, float %x, i32 %n, <2 x i8> %v) {
  %1 = add float %x, %x ; error: does not take a `float`
  %2 = fcmp oeq i32 %n, %n ; error: does not take a `i32`
  %3 = zext i32 %n to i8 ; error: cannot turn
  %4 = bitcast ptr %p to i64 ; error: cannot turn
  %5 = load i8, i32 %n ; error: an address cannot be
  %6 = load atomic i24, ptr %p acquire, align 4 ; error: 1, 2, 4... bytes
  store atomic i8 0, ptr %p acquire, align 1 ; error: cannot be `acquire`
  %7 = getelementptr { i8 }, ptr %p, i32 0, i32 %n ; error: constant below 1
  %8 = getelementptr i8, ptr %p, <2 x i8> %v, <3 x i8> poison ; error: one length
  %9 = atomicrmw fadd ptr %p, i32 1 monotonic ; error: does not take a `i32`
  %10 = alloca token ; error: has no size
  %11 = select nnan i1 true, i32 %n, i32 0 ; error: fast-math
  ret i32 %n ; error: returns `i32`, not `i8`
}
; ---
define void @shuffle(<2 x i8> %v) {
  %1 = shufflevector <2 x i8> %v, <2 x i8> %v, <1 x i32> <i32 4> ; error: a mask is
  ret void
}
; ---
define void @flow(i1 %c, i8 %n) {
entry:
  %own = add i8 %own, 1 ; error: its own value
  br i1 %c, label %left, label %join
left:
  %x = add i8 %n, 1
  switch i8 %n, label %join [ i8 1, label %join  i8 1, label %last ] ; error: same case twice
join:
  %short = phi i8 [ 0, %entry ], [ 1, %left ] ; error: one entry for each edge
  %mixed = phi i8 [ 0, %entry ], [ 1, %left ], [ 2, %left ] ; error: two different values
  %early = phi i8 [ %x, %entry ], [ 1, %left ], [ 1, %left ] ; error: `%x` is not defined on every path
  %y = add i8 %x, 1 ; error: `%x` is not defined on every path
  br label %last
last:
  %z = add i8 1, 1
  %late = phi i8 [ 0, %join ], [ 0, %left ] ; error: before all else
  ret void
}
; ---
define void @entry() {
entry:
  br label %entry ; error: nothing may branch
}
; ---
declare i8 @g()
define void @unwinding(i1 %c) personality ptr @g {
  %x = invoke i8 @g() to label %next unwind label %pad
next:
  %y = invoke i8 @g() to label %other unwind label %other ; error: must unwind to a `landingpad`
other:
  br label %pad
pad:
  %e = landingpad i8 cleanup ; error: only unwinding
  %z = add i8 %x, 1 ; error: `%x` is not defined
  resume i16 0 ; error: one type
}
define void @no_personality() {
  resume i8 0 ; error: needs a `personality`
}
; ---
define void @metadata(ptr %p, i1 %c) {
  %1 = load i8, ptr %p, !range !0 ; error: cannot be equal
  %2 = load i8, ptr %p, !range !1 ; error: in order and apart
  %3 = load i8, ptr %p, !nonnull !{} ; error: `!nonnull` does not suit
  %4 = load i8, ptr %p, !tbaa !0 ; error: `!tbaa` does not suit
  %5 = load i8, ptr %p, !noalias !{!0} ; error: alias scope
  br i1 %c, label %6, label %6, !prof !2 ; error: 2 branch weights, not 1
6:
  ret void, !dbg !3 ; error: inlined into itself
}
!0 = !{i8 1, i8 1}
!1 = !{i8 0, i8 4, i8 2, i8 9}
!2 = !{!"branch_weights", i32 1}
!3 = distinct !DILocation(line: 1, scope: !4, inlinedAt: !3)
!4 = distinct !DISubprogram(name: "f")
; ---
define void @access_paths(ptr %p) {
  store i32 0, ptr %p, !tbaa !{!3, !1, i64 4}
  store i32 0, ptr %p, !tbaa !{!1, !1, i64 1} ; error: `!tbaa` does not suit
  store i32 0, ptr %p, !tbaa !{!3, !1, i64 0} ; error: `!tbaa` does not suit
  store i32 0, ptr %p, !tbaa !{!3, !1, i64 6} ; error: `!tbaa` does not suit
  store i32 0, ptr %p, !tbaa !{!3, !3, i64 0} ; error: `!tbaa` does not suit
  ret void
}
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!"pair", !2, i64 0, !1, i64 4}
