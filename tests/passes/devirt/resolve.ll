; In part of a program, only an unnamed type id is closed. Tests that are only assumed go.
; passes: resolve-type-tests

@shared = constant [1 x ptr] [ptr @method], !type !0, !vcall_visibility !3
@local = internal constant [1 x ptr] [ptr @method], !type !1

declare void @method()

define i1 @calls(ptr %table, ptr %own, i1 %which) {
entry:
  %is_shared = call i1 @llvm.type.test(ptr %table, metadata !"Shared")
  br i1 %which, label %other, label %join
other:
  %is_public = call i1 @llvm.public.type.test(ptr %table, metadata !"Public")
  br label %join
join:
  %either = phi i1 [ %is_shared, %entry ], [ %is_public, %other ]
  call void @llvm.assume(i1 %either)
  %pair = call { ptr, i1 } @llvm.type.checked.load(ptr %table, i32 0, metadata !"Shared")
  %unknown = extractvalue { ptr, i1 } %pair, 0
  call void %unknown()
  %is_local = call i1 @llvm.type.test(ptr %own, metadata !2)
  call void @llvm.assume(i1 %is_local)
  %known = load ptr, ptr %own
  call void %known()
  ret i1 %is_local
}

!0 = !{i64 0, !"Shared"}
!1 = !{i64 0, !2}
!2 = distinct !{}
!3 = !{i64 1}
