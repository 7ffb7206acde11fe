; A case that an extension cannot reach stays out of reach, also where no ranges are inferred.
; passes: early-cse
; also: compile

define i32 @unsigned(i8 %byte) noinline {
  %wide = zext i8 %byte to i64
  switch i64 %wide, label %other [ i64 0, label %zero  i64 257, label %never ]
zero:
  ret i32 10
never:
  ret i32 1
other:
  ret i32 0
}

define i32 @signed(i8 %byte) noinline {
  %wide = sext i8 %byte to i64
  switch i64 %wide, label %other [ i64 0, label %zero  i64 255, label %never ]
zero:
  ret i32 10
never:
  ret i32 2
other:
  ret i32 0
}

define i32 @main() {
  %first = call i32 @unsigned(i8 1)
  %second = call i32 @signed(i8 -1)
  %status = or i32 %first, %second
  ret i32 %status
}
