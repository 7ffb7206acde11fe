; A tail call reads its arguments from the incoming slots before it overwrites any of them, even
; those that one instruction could load and extend.

define tailcc i64 @weigh(i64, i64, i64, i64, i64, i64, i8 zeroext %a, i8 zeroext %b) noinline {
  %tens = mul i8 %a, 10
  %sum = add i8 %tens, %b
  %wide = zext i8 %sum to i64
  ret i64 %wide
}

define tailcc i64 @swap(i64, i64, i64, i64, i64, i64, ptr byval(i64) %a, ptr byval(i64) %b) noinline {
  %first = load i8, ptr %a
  %second = load i8, ptr %b
  %sum = tail call tailcc i64 @weigh(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i8 zeroext %second, i8 zeroext %first)
  ret i64 %sum
}

@one = constant i64 1
@two = constant i64 2

define i32 @main() {
  %sum = call tailcc i64 @swap(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, ptr byval(i64) @one, ptr byval(i64) @two)
  %wrong = icmp ne i64 %sum, 21
  %status = zext i1 %wrong to i32
  ret i32 %status
}
