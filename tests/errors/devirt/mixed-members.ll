; command: opt -passes=lowertypetests

@table = constant ptr null, !type !0

define i1 @check(ptr %pointer) !type !0 {
  %result = call i1 @llvm.type.test(ptr %pointer, metadata !"mixed")
  ret i1 %result
}

!0 = !{i64 0, !"mixed"}
