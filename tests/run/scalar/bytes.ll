; Short comparisons, moves and fills, whose accesses overlap.

declare i32 @bcmp(ptr, ptr, i64)

define i32 @differ1(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 1)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move1(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 1, i1 false)
  ret void
}

define void @set1(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 1, i1 false)
  ret void
}

define i32 @differ3(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 3)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move3(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 3, i1 false)
  ret void
}

define void @set3(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 3, i1 false)
  ret void
}

define i32 @differ7(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 7)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move7(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 7, i1 false)
  ret void
}

define void @set7(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 7, i1 false)
  ret void
}

define i32 @differ9(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 9)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move9(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 9, i1 false)
  ret void
}

define void @set9(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 9, i1 false)
  ret void
}

define i32 @differ12(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 12)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move12(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 12, i1 false)
  ret void
}

define void @set12(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 12, i1 false)
  ret void
}

define i32 @differ23(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 23)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move23(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 23, i1 false)
  ret void
}

define void @set23(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 23, i1 false)
  ret void
}

define i32 @differ31(ptr %a, ptr %b) {
  %order = call i32 @bcmp(ptr %a, ptr %b, i64 31)
  %differs = icmp ne i32 %order, 0
  %result = zext i1 %differs to i32
  ret i32 %result
}

define void @move31(ptr %to, ptr %from) {
  call void @llvm.memmove(ptr %to, ptr %from, i64 31, i1 false)
  ret void
}

define void @set31(ptr %to, i8 %byte) {
  call void @llvm.memset(ptr %to, i8 %byte, i64 31, i1 false)
  ret void
}
