; settings: text
declare void @llvm.experimental.guard(i1, ...)
declare preserve_mostcc i30 @llvm.experimental.deoptimize.i30(...)

define i30 @declared() {
  %result = call i30 (...) @llvm.experimental.deoptimize.i30() [ "deopt"() ]
  ret i30 %result
}

define i64 @guarded(i1 %holds) gc "statepoint-example" {
  call void (i1, ...) @llvm.experimental.guard(i1 %holds) [ "deopt"() ]
  ret i64 0
}
