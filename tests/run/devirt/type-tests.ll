; Every address near some variables is tested against sets of each density, and functions are tested
; and called through their jump table.
; passes: lowertypetests

@one = constant [4 x i64] [i64 1, i64 2, i64 3, i64 4], !type !0, !type !1, !type !2, !type !4
@two = internal global [300 x i32] zeroinitializer, !type !2, !type !3, !type !4, !type !5, !type !6
@three = constant i8 9, !type !1

!0 = !{i64 8, !"single"}
!1 = !{i64 0, !"dense"}
!2 = !{i64 16, !"word"}
!3 = !{i64 48, !"word"}
!4 = !{i64 4, !"sparse"}
!5 = !{i64 1196, !"sparse"}
!6 = !{i64 600, !"sparse"}
!7 = !{i64 0, !"callback"}

@places = constant [3 x ptr] [ptr @one, ptr @two, ptr @three]

define zeroext i1 @is_single(ptr %address) {
  %result = call i1 @llvm.type.test(ptr %address, metadata !"single")
  ret i1 %result
}

define zeroext i1 @is_dense(ptr %address) {
  %result = call i1 @llvm.type.test(ptr %address, metadata !"dense")
  ret i1 %result
}

define zeroext i1 @is_word(ptr %address) {
  %result = call i1 @llvm.type.test(ptr %address, metadata !"word")
  ret i1 %result
}

define zeroext i1 @is_sparse(ptr %address) {
  %result = call i1 @llvm.type.test(ptr %address, metadata !"sparse")
  ret i1 %result
}

define zeroext i1 @is_nothing(ptr %address) {
  %result = call i1 @llvm.type.test(ptr %address, metadata !"nothing")
  ret i1 %result
}

define zeroext i1 @is_callback(ptr %address) {
  %result = call i1 @llvm.type.test(ptr %address, metadata !"callback")
  ret i1 %result
}

define i32 @exported(i32 %number) !type !7 {
  %result = add i32 %number, 1
  ret i32 %result
}

define internal i32 @hidden(i32 %number) !type !7 {
  %result = mul i32 %number, 2
  ret i32 %result
}

declare !type !7 i32 @abs(i32)

@callbacks = constant [3 x ptr] [ptr @exported, ptr @hidden, ptr @abs]
