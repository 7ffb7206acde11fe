; A funnel whose tables are functions, and one whose tables are separate variables, out of order.

@early = constant i32 1
@late = constant i32 2

define i32 @add(i32 %left, i32 %right) {
  %result = add i32 %left, %right
  ret i32 %result
}

define i32 @subtract(i32 %left, i32 %right) {
  %result = sub i32 %left, %right
  ret i32 %result
}

define void @by_function(ptr nest %which, ...) {
  musttail call void (...) @llvm.icall.branch.funnel(ptr %which, ptr @subtract, ptr @subtract, ptr @add, ptr @add, ...)
  ret void
}

define void @by_variable(ptr nest %which, ...) {
  musttail call void (...) @llvm.icall.branch.funnel(ptr %which, ptr @late, ptr @subtract, ptr @early, ptr @add, ...)
  ret void
}

@format = private constant [13 x i8] c"%d %d %d %d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @main() {
  %1 = call i32 @by_function(ptr nest @add, i32 5, i32 3)
  %2 = call i32 @by_function(ptr nest @subtract, i32 5, i32 3)
  %3 = call i32 @by_variable(ptr nest @early, i32 7, i32 3)
  %4 = call i32 @by_variable(ptr nest @late, i32 7, i32 3)
  call i32 (ptr, ...) @printf(ptr @format, i32 %1, i32 %2, i32 %3, i32 %4)
  ret i32 0
}
