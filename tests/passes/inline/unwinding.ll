; Calls and resumes of the callee reach the handler, with what the invoke gave its phis.
; A caller without a personality takes the callee's.
; passes: always-inline

declare void @work(i32)
@type = external global i8

define void @callee() alwaysinline personality ptr @__gcc_personality_v0 {
  call void @work(i32 1)
  invoke void @work(i32 2) to label %done unwind label %cleanup
cleanup:
  %inner = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %inner
done:
  ret void
}

define i32 @catches() personality ptr @__gcc_personality_v0 {
entry:
  invoke void @work(i32 0) to label %next unwind label %handler
next:
  invoke void @callee() to label %done unwind label %handler
handler:
  %where = phi i32 [ 1, %entry ], [ 2, %next ]
  %outer = landingpad { ptr, i32 } catch ptr @type
  %selector = extractvalue { ptr, i32 } %outer, 1
  %sum = add i32 %where, %selector
  ret i32 %sum
done:
  ret i32 0
}

define void @plain() {
  call void @callee()
  ret void
}

declare i32 @__gcc_personality_v0(...)
