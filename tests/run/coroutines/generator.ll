; Values and variables outlast suspensions, the promise is found from the handle, and a coroutine is
; destroyed both at its end and on the way.

@format = constant [5 x i8] c"%ld \00"
declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @printf(ptr, ...)

define void @print(i64 %number) noinline {
  call i32 (ptr, ...) @printf(ptr @format, i64 %number)
  ret void
}

define void @add(ptr %total, i64 %number) noinline {
  %old = load i64, ptr %total
  %new = add i64 %old, %number
  store i64 %new, ptr %total
  ret void
}

; Yields the Fibonacci numbers below `%limit`, and prints their negated sum when it is destroyed.
define ptr @fibonacci(i64 %limit) presplitcoroutine {
entry:
  %promise = alloca i64
  %total = alloca i64, align 64
  %id = call token @llvm.coro.id(i32 0, ptr %promise, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %handle = call ptr @llvm.coro.begin(token %id, ptr %memory)
  store i64 0, ptr %total
  br label %loop
loop:
  %a = phi i64 [ 1, %entry ], [ %b, %next ]
  %b = phi i64 [ 2, %entry ], [ %c, %next ]
  store i64 %a, ptr %promise
  call void @add(ptr %total, i64 %a)
  %why = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %why, label %leave [ i8 0, label %next
                                 i8 1, label %destroy ]
next:
  %c = add i64 %a, %b
  %more = icmp ult i64 %b, %limit
  br i1 %more, label %loop, label %final
final:
  %last = call i8 @llvm.coro.suspend(token none, i1 true)
  %stops = icmp slt i8 %last, 0
  br i1 %stops, label %leave, label %destroy
destroy:
  %sum = load i64, ptr %total
  %negated = sub i64 0, %sum
  call void @print(i64 %negated)
  %address = ptrtoint ptr %total to i64
  %misalignment = and i64 %address, 63
  call void @print(i64 %misalignment)
  %frame = call ptr @llvm.coro.free(token %id, ptr %handle)
  call void @free(ptr %frame)
  br label %leave
leave:
  call void @llvm.coro.end(ptr null, i1 false, token none)
  ret ptr %handle
}

define i32 @main() {
entry:
  %whole = call ptr @fibonacci(i64 30)
  %part = call ptr @fibonacci(i64 30)
  %promise = call ptr @llvm.coro.promise(ptr %whole, i32 8, i1 false)
  br label %loop
loop:
  %number = load i64, ptr %promise
  call void @print(i64 %number)
  call void @llvm.coro.resume(ptr %whole)
  %is_done = call i1 @llvm.coro.done(ptr %whole)
  br i1 %is_done, label %done, label %loop
done:
  call void @llvm.coro.destroy(ptr %whole)
  call void @llvm.coro.resume(ptr %part)
  call void @llvm.coro.destroy(ptr %part)
  ret i32 0
}
