; command: llc -filetype=obj

define void @f() {
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stack-protector-guard-reg", !"gs"}
