; passes: gvn
declare void @anything()

define i32 @by_type(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store float 0.0, ptr %q, !tbaa !4
  %value = load i32, ptr %p, !tbaa !3
  ret i32 %value
}

define i32 @bytes_alias_all(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store i8 0, ptr %q, !tbaa !6
  %value = load i32, ptr %p, !tbaa !3
  ret i32 %value
}

define i32 @unshared(ptr noalias %p) {
  store i32 1, ptr %p
  call void @anything()
  %value = load i32, ptr %p
  ret i32 %value
}

define i32 @ordered(ptr %p, ptr %flag) {
  %before = load i32, ptr %p
  %ready = load atomic i32, ptr %flag acquire, align 4
  %after = load i32, ptr %p
  %change = sub i32 %after, %before
  ret i32 %change
}

define i32 @on_one_edge(i1 %c, ptr %p) {
entry:
  store i32 1, ptr %p
  br i1 %c, label %call, label %join
call:
  call void @anything()
  br label %join
join:
  %value = load i32, ptr %p
  ret i32 %value
}

!0 = !{!"root"}
!1 = !{!"int", !5, i64 0}
!2 = !{!"float", !5, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!"char", !0, i64 0}
!6 = !{!5, !5, i64 0}
