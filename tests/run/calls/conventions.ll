; Under each convention, arguments arrive, and the caller's values outlast a callee that calls C.

@cell = global i64 3
@float = global double 1.5
@format = constant [6 x i8] c"%d %f\00"
declare i32 @snprintf(ptr, i64, ptr, ...)

define void @disturb() noinline {
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr null, i64 0, ptr @format, i32 1, double 2.0)
  ret void
}

define fastcc i64 @fastcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define coldcc i64 @coldcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define preserve_mostcc i64 @preserve_mostcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define preserve_allcc i64 @preserve_allcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define preserve_nonecc i64 @preserve_nonecc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define tailcc i64 @tailcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define swiftcc i64 @swiftcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define swifttailcc i64 @swifttailcc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define win64cc i64 @win64cc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  call void @disturb()
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define ghccc i64 @ghccc(i64 %first, i64, i64, i64, i64, i64, i64, i64 %last, double %x) noinline {
  %whole = fptosi double %x to i64
  %difference = sub i64 %last, %first
  %result = add i64 %difference, %whole
  ret i64 %result
}

define i64 @enter_ghccc(i64 %first, i64 %last, double %x) noinline "frame-pointer"="all" {
  %result = call ghccc i64 @ghccc(i64 %first, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %last, double %x)
  ret i64 %result
}

define i32 @main() {
  %v0 = load volatile i64, ptr @cell
  %v1 = load volatile i64, ptr @cell
  %v2 = load volatile i64, ptr @cell
  %v3 = load volatile i64, ptr @cell
  %v4 = load volatile i64, ptr @cell
  %v5 = load volatile i64, ptr @cell
  %v6 = load volatile i64, ptr @cell
  %v7 = load volatile i64, ptr @cell
  %x = load volatile double, ptr @float
  %r1 = call fastcc i64 @fastcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %v7, double %x)
  %r2 = call coldcc i64 @coldcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r1, double %x)
  %r3 = call preserve_mostcc i64 @preserve_mostcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r2, double %x)
  %r4 = call preserve_allcc i64 @preserve_allcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r3, double %x)
  %r5 = call preserve_nonecc i64 @preserve_nonecc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r4, double %x)
  %r6 = call tailcc i64 @tailcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r5, double %x)
  %r7 = call swiftcc i64 @swiftcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r6, double %x)
  %r8 = call swifttailcc i64 @swifttailcc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r7, double %x)
  %r9 = call win64cc i64 @win64cc(i64 %v0, i64 %v1, i64 %v2, i64 %v3, i64 %v4, i64 %v5, i64 %v6, i64 %r8, double %x)
  %r10 = call i64 @enter_ghccc(i64 %v0, i64 %r9, double %x)
  %wrong = icmp ne i64 %r10, -17
  %status = zext i1 %wrong to i32
  ret i32 %status
}
