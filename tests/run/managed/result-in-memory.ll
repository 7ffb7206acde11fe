; A result that needs memory adds a first argument. The attributes of the callee's parameters must
; stay with their own arguments, in a statepoint too.

@seven = constant i64 7

define [4 x i64] @four(ptr byval(i64) %copy, ptr nest %chain, i64 %plain) noinline {
  %first = load i64, ptr %copy
  %second = load i64, ptr %chain
  %product = mul i64 %first, %second
  %sum = add i64 %product, %plain
  %result = insertvalue [4 x i64] zeroinitializer, i64 %sum, 3
  ret [4 x i64] %result
}

define i32 @main() gc "statepoint-example" {
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
      i64 0, i32 0, ptr elementtype([4 x i64] (ptr, ptr, i64)) @four, i32 3, i32 0,
      ptr byval(i64) @seven, ptr nest @seven, i64 1, i32 0, i32 0)
  %result = call [4 x i64] @llvm.experimental.gc.result.a4i64(token %token)
  %sum = extractvalue [4 x i64] %result, 3
  %is.wrong = icmp ne i64 %sum, 50
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}

declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare [4 x i64] @llvm.experimental.gc.result.a4i64(token)
