; Ten million tail calls fit any stack only if each is a jump.

@text = global [32 x i8] zeroinitializer
@format = constant [8 x i8] c"%d %.1f\00"
declare i32 @snprintf(ptr, i64, ptr, ...)

; The arguments on the stack grow and shrink, so the return address moves both ways.
define tailcc i64 @few(i64 %count, i64 %sum) noinline {
  %done = icmp eq i64 %count, 0
  br i1 %done, label %stop, label %again
stop:
  ret i64 %sum
again:
  %result = tail call tailcc i64 @many(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 1, i64 %count, i64 %sum, i64 2)
  ret i64 %result
}

define tailcc i64 @many(i64, i64, i64, i64, i64, i64, i64 %one, i64 %count, i64 %sum, i64 %two) noinline {
  %fewer = sub i64 %count, %one
  %more = add i64 %sum, %two
  %result = musttail call tailcc i64 @few(i64 %fewer, i64 %more)
  ret i64 %result
}

; Arguments on the stack, copied ones too, change places.
define i64 @swap(ptr %self, i64 %count, i64, i64, i64, i64, i64 %a, i64 %b, ptr byval(i64) %c, ptr byval(i64) %d) noinline {
  %done = icmp eq i64 %count, 0
  br i1 %done, label %stop, label %again
stop:
  %copied = load i64, ptr %c
  %both = add i64 %a, %copied
  ret i64 %both
again:
  %fewer = sub i64 %count, 1
  %result = musttail call i64 %self(ptr %self, i64 %fewer, i64 0, i64 0, i64 0, i64 0, i64 %b, i64 %a, ptr byval(i64) %d, ptr byval(i64) %c)
  ret i64 %result
}

; A thunk forwards its variadic arguments, though a call comes first.
define i32 @forward(ptr %text, i64 %size, ptr %format, ...) noinline {
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr null, i64 0, ptr @format, i32 1, double 2.0)
  %length = musttail call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %size, ptr %format, ...)
  ret i32 %length
}

define i32 @main() {
  %c = alloca i64
  %d = alloca i64
  store i64 10, ptr %c
  store i64 20, ptr %d
  %sum = call tailcc i64 @few(i64 5000000, i64 0)
  %swapped = call i64 @swap(ptr @swap, i64 5000001, i64 0, i64 0, i64 0, i64 0, i64 1, i64 2, ptr byval(i64) %c, ptr byval(i64) %d)
  %length = call i32 (ptr, i64, ptr, ...) @forward(ptr @text, i64 32, ptr @format, i32 123, double 1024.5)
  %sum.wrong = icmp ne i64 %sum, 10000000
  %swapped.wrong = icmp ne i64 %swapped, 22
  %length.wrong = icmp ne i32 %length, 10
  %either = or i1 %sum.wrong, %swapped.wrong
  %any = or i1 %either, %length.wrong
  %status = zext i1 %any to i32
  ret i32 %status
}
