; Generic code that lacks a feature is inlined into a function that has it, and then so are its calls.
; passes: inline,globaldce

define internal i32 @intrinsic(i32 %a) "target-features"="+avx2" {
  %r = add i32 %a, 1
  ret i32 %r
}

define internal i32 @generic(i32 %a) {
  %r = call i32 @intrinsic(i32 %a)
  ret i32 %r
}

define i32 @special(i32 %a) "target-features"="+avx2" {
  %r = call i32 @generic(i32 %a)
  ret i32 %r
}
