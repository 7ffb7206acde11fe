; passes: rewrite-statepoints-for-gc
declare zeroext i1 @callee(ptr byval(i8), ptr, ptr nest)

define i1 @caller(ptr %p) gc "statepoint-example" {
  %result = call signext i1 @callee(ptr inreg %p, ptr nest %p, ptr %p)
  ret i1 %result
}
