; A call with one target becomes direct only where its table is closed and surely a member. A pure
; virtual function is no target, and the check of a load goes with its last use.
; passes: wholeprogramdevirt

@abstract = constant [1 x ptr] [ptr @__cxa_pure_virtual], !type !0, !vcall_visibility !2
@closed = constant [1 x ptr] [ptr @method], !type !0, !vcall_visibility !2
@open = constant [1 x ptr] [ptr @method], !type !1

declare void @method(ptr)
declare void @__cxa_pure_virtual()

define void @assumed(ptr %table, i1 %knows) {
  %method = load ptr, ptr %table
  %is_closed = call i1 @llvm.type.test(ptr %table, metadata !"Closed")
  br i1 %knows, label %known, label %unknown
known:
  call void @llvm.assume(i1 %is_closed)
  call void %method(ptr null)
  ret void
unknown:
  %is_open = call i1 @llvm.type.test(ptr %table, metadata !"Open")
  call void @llvm.assume(i1 %is_open)
  call void %method(ptr null)
  ret void
}

define i1 @checked(ptr %table) {
  %pair = call { ptr, i1 } @llvm.type.checked.load(ptr %table, i32 0, metadata !"Closed")
  %method = extractvalue { ptr, i1 } %pair, 0
  %is_member = extractvalue { ptr, i1 } %pair, 1
  call void %method(ptr null)
  ret i1 %is_member
}

define i1 @passed_on(ptr %table) {
  %pair = call { ptr, i1 } @llvm.type.checked.load(ptr %table, i32 0, metadata !"Closed")
  %method = extractvalue { ptr, i1 } %pair, 0
  %is_member = extractvalue { ptr, i1 } %pair, 1
  call void %method(ptr %method)
  ret i1 %is_member
}

!0 = !{i64 0, !"Closed"}
!1 = !{i64 0, !"Open"}
!2 = !{i64 1}
