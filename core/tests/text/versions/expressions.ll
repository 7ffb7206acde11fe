@weak = extern_weak global i8

define { i64, i8 } @f(i1 %c) {
entry:
  br i1 icmp ne (i8* @weak, i8* null), label %join, label %other

other:
  br i1 %c, label %join, label %join

join:
  %v = phi i64 [ 0, %entry ], [ and (i64 ptrtoint (i8* @weak to i64), i64 7), %other ], [ and (i64 ptrtoint (i8* @weak to i64), i64 7), %other ]
  ret { i64, i8 } { i64 zext (i1 icmp eq (i8* @weak, i8* null) to i64), i8 1 }
}
