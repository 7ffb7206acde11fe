; passes: rewrite-statepoints-for-gc
; settings: text

declare token @llvm.experimental.gc.statepoint.p0(i64, float, ptr, i32, i32, ...)

define void @f(ptr %g) gc "statepoint-example" {
  call void %g()
  ret void
}
