; Constructors, ifuncs, aliases, comdats, prefix and prologue data, and names that need quotes.
; flags: -function-sections -data-sections
; link: -Wl,--gc-sections -Wl,-z,text
; only: llc

$shared = comdat any

@order = internal global i32 0
@llvm.global_ctors = appending global [3 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @third, ptr @shared },
  { i32, ptr, ptr } { i32 1000, ptr @second, ptr null },
  { i32, ptr, ptr } { i32 200, ptr @first, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @finish, ptr null }]
@shared = linkonce_odr global i32 0, comdat
@farewell = private unnamed_addr constant [5 x i8] c"done\00"

@chosen = ifunc i32 (), ptr @resolve
@"%an \22odd\22\0Aname\\" = alias i32 (), ptr @seven
@"é; #x" = internal global i32 4, section "odd \22section\22\0A"

declare i32 @puts(ptr)
declare void @never_defined()

define internal void @append(i32 %digit) {
  %old = load i32, ptr @order
  %shifted = mul i32 %old, 10
  %new = add i32 %shifted, %digit
  store i32 %new, ptr @order
  ret void
}

define internal void @first() section ".text.startup" {
  call void @append(i32 1)
  ret void
}

define internal void @second() {
  call void @append(i32 2)
  ret void
}

define internal void @third() comdat($shared) {
  call void @append(i32 3)
  ret void
}

define internal void @finish() {
  call i32 @puts(ptr @farewell)
  ret void
}

define internal i32 @seven() align 128 {
  ret i32 7
}

define internal ptr @resolve() {
  ret ptr @seven
}

; The prologue jumps over a byte.
define i32 @decorated() noinline prefix i32 50 prologue [3 x i8] c"\EB\01\CC" {
  ret i32 600
}

; The link fails unless this is dropped.
define void @unused() {
  call void @never_defined()
  ret void
}

define i32 @main() {
  %order = load i32, ptr @order
  %chosen = call i32 @chosen()
  %aliased = call i32 @"%an \22odd\22\0Aname\\"()
  %odd = load i32, ptr @"é; #x"
  %prefix = load i32, ptr getelementptr (i32, ptr @decorated, i32 -1)
  %decorated = call i32 @decorated()
  %misalignment = and i32 ptrtoint (ptr @seven to i32), 127
  %a = add i32 %order, %chosen
  %b = add i32 %a, %aliased
  %c = add i32 %b, %odd
  %d = add i32 %c, %prefix
  %e = add i32 %d, %decorated
  %f = add i32 %e, %misalignment
  %wrong = icmp ne i32 %f, 791
  %status = zext i1 %wrong to i32
  ret i32 %status
}
