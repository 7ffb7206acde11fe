; passes: function-attrs
; Nothing is inferred past a guard, which returns when it fails, or from a body that may be replaced.
define internal i32 @reads(ptr %p) {
  %byte = load i8, ptr %p
  %wide = zext i8 %byte to i32
  ret i32 %wide
}

define internal void @always_fails() {
  call void (i1, ...) @llvm.experimental.guard(i1 false) [ "deopt"() ]
  unreachable
}

define weak void @replaceable() {
  ret void
}

define i32 @caller(ptr %p) {
  %value = call i32 @reads(ptr %p)
  call void @always_fails()
  call void @replaceable()
  ret i32 %value
}
