@g = global i32 0
@g = global i32 1 ; error: already defined
; ---
@1 = global i32 0
@0 = global i32 1 ; error: must rise
; ---
@g = global ptr @missing ; error: `@missing` is never defined
; ---
@g = global ptr @f
delcare void @f() ; error: found `delcare`
; ---
define void @f() {
  ret void
declare void @g() ; error: expected an instruction
; ---
define void @f() {
  %a = add i32 1 2 ; error: expected `,`
  ret void
}
@g = global i0 0
; ---
%a = type { %b } ; error: contains itself
%b = type { [2 x %a] }
; ---
@g = global [2 x i8] c"abc" ; error: is a `[3 x i8]`
; ---
@g = global { i8, i8 } { i8 1 } ; error: has 2 members, not 1
; ---
@g = global <{ i8 }> { i8 1 } ; error: brackets do not suit
; ---
@g = global float 0x3FB999999999999A ; error: a number that a `float` can hold
; ---
@g = global half 1.0e10 ; error: a number that a `half` can hold
; ---
@g = global float f0x3F80 ; error: a number that a `float` can hold
; ---
@g = global i32 1.0 ; error: expected an integer
; ---
@g = global ptr 0 ; error: a number cannot be a `ptr`
; ---
@g = global <0 x i8> zeroinitializer ; error: a vector has from 1
; ---
@g = global ptr* null ; error: takes no `*`
; ---
@g = global i8 0, align 3 ; error: power of two
; ---
@g = global i8 0, comdat($c) ; error: `$c` is never defined
; ---
@g = global i64 trunc (i32 1 to i64) ; error: cannot turn
; ---
@"a\00b" = global i8 0 ; error: zero byte
; ---
target datalayout = "e-i64:7" ; error: no part of a data layout
; ---
define i32 @f() {
  ret i32 %x ; error: `%x` is never defined
}
; ---
define void @f() {
  br label %gone ; error: `%gone` is never defined
}
; ---
define i32 @f(i64 %x) {
  ret i32 %x ; error: is a `i64`, not a `i32`
}
; ---
define void @f() {
  %x = add i32 %y, 1
  %y = add i64 1, 1 ; error: used above as a `i32`
  ret void
}
; ---
define void @f() {
  %5 = add i32 1, 1
  %4 = add i32 1, 1 ; error: numbers must rise
  ret void
}
; ---
define void @f(i32 %x) {
  %x = add i32 1, 1 ; error: already taken
  ret void
}
; ---
define void @f(ptr %p) {
  %x = store i8 0, ptr %p ; error: no value to name
  ret void
}
; ---
define void @f(...) {
  musttail call void (...) @f() ; error: must pass on `...`
  ret void
}
; ---
@g = global ptr blockaddress(@f, %gone) ; error: `%gone` is never defined
define void @f() {
  ret void
}
; ---
!0 = !{!1} ; error: `!1` is never defined
; ---
!0 = !DILocation(line: 1) ; error: needs a `scope`
; ---
!0 = !DIBasicType(name: "a", name: "b") ; error: given twice
; ---
!0 = !DILocation(column: 65536, scope: !0) ; error: only 16 bits
; ---
!0 = !DISubprogram(name: "f", spFlags: DISPFlagDefinition) ; error: must be `distinct`
; ---
define void @f() {
  %1 = call i8 @llvm.umax(i8 0, i16 1) ; error: no present form
  ret void
}
