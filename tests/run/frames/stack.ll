; Dynamic and over-aligned allocas, shrink-wrapping, `setjmp`, the stack protector and stack probes.
; link: -pthread

@size = global i64 1000000
declare void @fill(ptr, i64, i64, i64, i64, i64, i64)
declare i64 @depth()
declare void @jump(ptr)
declare i32 @_setjmp(ptr) returns_twice

define i64 @grow(i64 %limit) {
entry:
  %fixed = alloca [8 x i8], align 256
  br label %loop
loop:
  %count = phi i64 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %saved = call ptr @llvm.stacksave()
  %bytes = alloca i8, i64 %count, align 64
  call void @fill(ptr %bytes, i64 %count, i64 64, i64 0, i64 0, i64 0, i64 7)
  call void @fill(ptr %fixed, i64 8, i64 256, i64 0, i64 0, i64 0, i64 7)
  %byte = load i8, ptr %bytes
  call void @llvm.stackrestore(ptr %saved)
  %wide = zext i8 %byte to i64
  %more = add i64 %sum, %wide
  %next = add i64 %count, 1
  %again = icmp ult i64 %count, %limit
  br i1 %again, label %loop, label %done
done:
  ret i64 %more
}

define i64 @quick_exit_first(i64 %number) uwtable {
entry:
  %zero = icmp eq i64 %number, 0
  br i1 %zero, label %done, label %slow
slow:
  %depth = call i64 @depth()
  %sum = add i64 %depth, %number
  br label %done
done:
  %result = phi i64 [ -1, %entry ], [ %sum, %slow ]
  ret i64 %result
}

; %kept is dead on the path that jumps, where %other could take its place.
define i64 @twice(ptr %buffer, i64 %number) {
  %kept = add i64 %number, 1
  %status = call i32 @_setjmp(ptr %buffer)
  %first = icmp eq i32 %status, 0
  br i1 %first, label %jump, label %back
jump:
  %other = call i64 @depth()
  call void @jump(ptr %buffer)
  ret i64 %other
back:
  ret i64 %kept
}

define void @overflow(i64 %count) sspstrong {
  %bytes = alloca [16 x i8]
  call void @fill(ptr %bytes, i64 %count, i64 1, i64 0, i64 0, i64 0, i64 7)
  ret void
}

define ptr @large_frame(ptr) "probe-stack"="inline-asm" {
  %bytes = alloca [1000000 x i8]
  call void @fill(ptr %bytes, i64 1, i64 1, i64 0, i64 0, i64 0, i64 7)
  ret ptr null
}

define ptr @large_alloca(ptr) "probe-stack"="inline-asm" {
  %size = load i64, ptr @size
  %bytes = alloca i8, i64 %size
  call void @fill(ptr %bytes, i64 1, i64 1, i64 0, i64 0, i64 0, i64 7)
  ret ptr null
}
