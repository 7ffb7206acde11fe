; With `-fsemantic-interposition`, only a `dso_local` function is known to be the one that is called.
; passes: inline,function-attrs

define i32 @open() {
  ret i32 1
}

define dso_local i32 @closed() {
  ret i32 2
}

define i32 @sum() {
  %first = call i32 @open()
  %second = call i32 @closed()
  %sum = add i32 %first, %second
  ret i32 %sum
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"SemanticInterposition", i32 1}
