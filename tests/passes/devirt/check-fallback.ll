; passes: wholeprogramdevirt
; flags: -whole-program-visibility -wholeprogramdevirt-check=fallback -wholeprogramdevirt-skip=kept*

@table = constant [2 x ptr] [ptr @method, ptr @kept_virtual], !type !0

declare i32 @method()
declare void @kept_virtual()
declare i32 @personality(...)

define i32 @calls(ptr %table) personality ptr @personality {
entry:
  %is_member = call i1 @llvm.type.test(ptr %table, metadata !"Base")
  call void @llvm.assume(i1 %is_member)
  %slot = getelementptr ptr, ptr %table, i64 1
  %other = load ptr, ptr %slot
  call void %other()
  %method = load ptr, ptr %table
  %first = call i32 %method()
  %second = invoke i32 %method() to label %done unwind label %pad
done:
  %result = phi i32 [ %second, %entry ]
  ret i32 %result
pad:
  %partial = phi i32 [ %first, %entry ]
  %thrown = landingpad { ptr, i32 } cleanup
  ret i32 %partial
}

!0 = !{i64 0, !"Base"}
