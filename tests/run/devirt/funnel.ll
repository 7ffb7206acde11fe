; A virtual call with three targets becomes a call to a branch funnel.
; passes: wholeprogramdevirt,lowertypetests

@square = constant [1 x ptr] [ptr @square.area], !type !0, !vcall_visibility !1
@triangle = constant [1 x ptr] [ptr @triangle.area], !type !0, !vcall_visibility !1
@line = constant [1 x ptr] [ptr @line.area], !type !0, !vcall_visibility !1

define i32 @area(ptr %shape, i32 %side) "target-features"="+retpoline" {
  %table = load ptr, ptr %shape
  %is_shape = call i1 @llvm.type.test(ptr %table, metadata !"Shape")
  call void @llvm.assume(i1 %is_shape)
  %method = load ptr, ptr %table
  %area = call i32 %method(ptr %shape, i32 %side)
  ret i32 %area
}

!0 = !{i64 0, !"Shape"}
!1 = !{i64 1}

define i32 @square.area(ptr %shape, i32 %side) {
  %area = mul i32 %side, %side
  ret i32 %area
}

define i32 @triangle.area(ptr %shape, i32 %side) {
  %square = mul i32 %side, %side
  %area = lshr i32 %square, 1
  ret i32 %area
}

define i32 @line.area(ptr %shape, i32 %side) {
  ret i32 0
}

@shapes = global [3 x ptr] [ptr @square, ptr @triangle, ptr @line]
@format = private constant [10 x i8] c"%d %d %d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @main() {
  %square = call i32 @area(ptr @shapes, i32 6)
  %triangle = call i32 @area(ptr getelementptr (ptr, ptr @shapes, i64 1), i32 6)
  %line = call i32 @area(ptr getelementptr (ptr, ptr @shapes, i64 2), i32 6)
  call i32 (ptr, ...) @printf(ptr @format, i32 %square, i32 %triangle, i32 %line)
  ret i32 0
}
