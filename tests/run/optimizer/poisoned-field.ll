; A copy of a struct keeps one field though the other is poison.

@pair = global { i32, i32 } zeroinitializer

define void @fill(ptr %target) noinline {
  %local = alloca { i32, i32 }
  store { i32, i32 } { i32 7, i32 poison }, ptr %local
  call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %local, i64 8, i1 false)
  ret void
}

define i32 @main() {
  call void @fill(ptr @pair)
  %first = load i32, ptr @pair
  %status = sub i32 %first, 7
  ret i32 %status
}
