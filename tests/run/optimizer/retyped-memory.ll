; A store is not dead if it is read before a store of another type takes its place.

@cell = global i32 0

define i32 @retype(ptr %p, ptr %q) noinline {
  store i32 7, ptr %p, !tbaa !3
  %number = load i32, ptr %q, !tbaa !3
  store float 1.0, ptr %p, !tbaa !4
  ret i32 %number
}

define i32 @main() {
  %number = call i32 @retype(ptr @cell, ptr @cell)
  %status = sub i32 %number, 7
  ret i32 %status
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
