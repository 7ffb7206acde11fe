; An alloca that is alive around a back edge keeps its memory from one that starts earlier in the loop.

define void @set(ptr %cell, i32 %number) noinline {
  store i32 %number, ptr %cell
  ret void
}

define i32 @main() {
entry:
  %early = alloca i32
  %late = alloca i32
  br label %loop
loop:
  %is.second = phi i1 [ false, %entry ], [ true, %again ]
  call void @llvm.lifetime.start(ptr %early)
  call void @set(ptr %early, i32 1)
  call void @llvm.lifetime.end(ptr %early)
  br i1 %is.second, label %done, label %again
again:
  call void @llvm.lifetime.start(ptr %late)
  call void @set(ptr %late, i32 0)
  br label %loop
done:
  %status = load i32, ptr %late
  call void @llvm.lifetime.end(ptr %late)
  ret i32 %status
}
