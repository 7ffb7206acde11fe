; A virtual call with four targets tests for the two leaves, and still reaches the others. `variable`
; has only deoptimization exits, so it sets up its frame in each of them.
; only: compile
; link: runtime.c

@number.class = constant [1 x ptr] [ptr @number]
@variable.class = constant [1 x ptr] [ptr @variable]
@double.class = constant [1 x ptr] [ptr @double]
@negate.class = constant [1 x ptr] [ptr @negate]

define i64 @number(ptr %node, i64 %x) gc "statepoint-example" {
  ret i64 7
}

define i64 @variable(ptr %node, i64 %x) gc "statepoint-example" {
  %a = icmp ne i64 %x, 100
  call void (i1, ...) @llvm.experimental.guard(i1 %a) [ "deopt"(i32 1, i64 %x) ]
  %b = icmp ne i64 %x, 200
  br i1 %b, label %second, label %exit2
second:
  %c = icmp ne i64 %x, 300
  br i1 %c, label %done, label %exit3
done:
  ret i64 %x
exit2:
  %r2 = call i64 (...) @llvm.experimental.deoptimize.i64() [ "deopt"(i32 2, i64 %x) ]
  ret i64 %r2
exit3:
  %r3 = call i64 (...) @llvm.experimental.deoptimize.i64() [ "deopt"(i32 3, i64 %x) ]
  ret i64 %r3
}

define i64 @double(ptr %node, i64 %x) gc "statepoint-example" {
  %child = getelementptr ptr, ptr %node, i64 1
  %value = call i64 @evaluate(ptr %child, i64 %x) [ "deopt"(i32 4) ]
  %result = shl i64 %value, 1
  ret i64 %result
}

define i64 @negate(ptr %node, i64 %x) gc "statepoint-example" {
  %child = getelementptr ptr, ptr %node, i64 1
  %value = call i64 @evaluate(ptr %child, i64 %x) [ "deopt"(i32 5) ]
  %result = sub i64 0, %value
  ret i64 %result
}

define i64 @evaluate(ptr %node, i64 %x) noinline gc "statepoint-example" {
  %class = load ptr, ptr %node
  %method = load ptr, ptr %class, !invariant.load !{}
  %value = call i64 %method(ptr %node, i64 %x) [ "deopt"(i32 6) ]
  ret i64 %value
}

; `-(2 * x) + 7`
define i64 @method(i64 %x) gc "statepoint-example" {
  %nodes = alloca [4 x ptr]
  %second = getelementptr ptr, ptr %nodes, i64 1
  %third = getelementptr ptr, ptr %nodes, i64 2
  %fourth = getelementptr ptr, ptr %nodes, i64 3
  store ptr @negate.class, ptr %nodes
  store ptr @double.class, ptr %second
  store ptr @variable.class, ptr %third
  store ptr @number.class, ptr %fourth
  %left = call i64 @evaluate(ptr %nodes, i64 %x) [ "deopt"(i32 7) ]
  %right = call i64 @evaluate(ptr %fourth, i64 %x) [ "deopt"(i32 8) ]
  %sum = add i64 %left, %right
  ret i64 %sum
}

define i64 @leaf(i64 %x) gc "statepoint-example" {
  %value = call i64 @variable(ptr null, i64 %x) noinline [ "deopt"() ]
  ret i64 %value
}

define i32 @main() {
  %1 = call i64 @deoptimizes(ptr @method, i64 5, i64 -3)
  call void @expect(i64 %1, i64 0)
  %2 = call i64 @deoptimizes(ptr @leaf, i64 100, i64 0)
  call void @expect(i64 %2, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 1, i64 100)
  %3 = call i64 @deoptimizes(ptr @leaf, i64 300, i64 0)
  call void @expect(i64 %3, i64 1)
  call void (i64, ...) @expect_state(i64 2, i64 3, i64 300)
  ret i32 0
}

declare void @expect(i64, i64) nounwind "gc-leaf-function"
declare void @expect_state(i64, ...) nounwind "gc-leaf-function"
declare i64 @deoptimizes(ptr, i64, i64)
declare void @llvm.experimental.guard(i1, ...)
declare i64 @llvm.experimental.deoptimize.i64(...)
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
