; A tail call reads its arguments from the incoming slots before it overwrites any of them.

define tailcc i64 @weigh(i64 %first, i64, i64, i64, i64, i64, i64 %a, i64 %b) noinline {
  %tens = mul i64 %a, 10
  %hundreds = mul i64 %first, 100
  %part = add i64 %tens, %b
  %sum = add i64 %part, %hundreds
  ret i64 %sum
}

define tailcc i64 @pass(i64, i64, i64, i64, i64, i64, ptr byval(i64) %a, ptr byval(i64) %b) noinline {
  %first = load i64, ptr %a
  %second = load i64, ptr %b
  %sum = tail call tailcc i64 @weigh(i64 %first, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %second, i64 3)
  ret i64 %sum
}

; The callee's address is in a slot too.
define tailcc i64 @jump(i64, i64, i64, i64, i64, i64, ptr byval(ptr) %target, i64) noinline {
  %callee = load ptr, ptr %target
  %sum = tail call tailcc i64 %callee(i64 1, i64 0, i64 0, i64 0, i64 0, i64 0, i64 2, i64 3)
  ret i64 %sum
}

@one = constant i64 1
@two = constant i64 2
@address = constant ptr @weigh

define i32 @main() {
  %passed = call tailcc i64 @pass(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, ptr byval(i64) @one, ptr byval(i64) @two)
  %jumped = call tailcc i64 @jump(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, ptr byval(ptr) @address, i64 0)
  %both = add i64 %passed, %jumped
  %wrong = icmp ne i64 %both, 246
  %status = zext i1 %wrong to i32
  ret i32 %status
}
