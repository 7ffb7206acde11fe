; passes: instcombine
define i32 @constants_merge(i32 %x) {
  %a = add nsw i32 %x, 3
  %b = sub nsw i32 %a, 10
  %c = mul i32 8, %b
  ret i32 %c
}

; A shift would round a negative dividend the wrong way.
define i32 @signed_division_stays(i32 %x) {
  %q = sdiv i32 %x, 4
  ret i32 %q
}

define i32 @unless_it_is_not_negative(i8 %x) {
  %wide = zext i8 %x to i32
  %q = sdiv i32 %wide, 4
  ret i32 %q
}

define i32 @packed_half(i32 %low, i32 %high) {
  %a = zext i32 %low to i64
  %b = zext i32 %high to i64
  %shifted = shl i64 %b, 32
  %pair = or i64 %a, %shifted
  %top = lshr i64 %pair, 32
  %result = trunc i64 %top to i32
  ret i32 %result
}

define i1 @range_check(i8 %c) {
  %above = icmp sge i8 %c, 48
  %below = icmp sle i8 %c, 57
  %both = select i1 %above, i1 %below, i1 false
  ret i1 %both
}

; With `and`, poison in %later would get past a false %first.
define i1 @lazy_and_stays(i1 %first, i1 %later) {
  %both = select i1 %first, i1 %later, i1 false
  ret i1 %both
}

define i32 @rotation(i32 %x) {
  %up = shl i32 %x, 5
  %down = lshr i32 %x, 27
  %both = or i32 %up, %down
  ret i32 %both
}

; The step of a binary search over ranges needs only its lower bound.
define i1 @implied_arm(i32 %low, i32 %high, i32 %key) {
  %from = icmp ule i32 %low, %key
  %until = icmp ule i32 %key, %high
  %inside = select i1 %from, i1 %until, i1 false
  %before = icmp ugt i32 %low, %key
  %left = select i1 %inside, i1 false, i1 %before
  ret i1 %left
}
