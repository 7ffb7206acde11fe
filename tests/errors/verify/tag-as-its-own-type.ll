define void @f(ptr %p) {
  store float 0.0, ptr %p, !tbaa !0
  ret void
}

!0 = !{!1, !0, i64 0}
!1 = !{!"float", !2, i64 0}
!2 = !{!"root"}
