; command: llc -filetype=obj
; Another module may have more members, so the test cannot be answered from this one.

@table = constant ptr null, !type !0

define i1 @check(ptr %pointer) {
  %result = call i1 @llvm.type.test(ptr %pointer, metadata !"Shape")
  ret i1 %result
}

!0 = !{i64 0, !"Shape"}
