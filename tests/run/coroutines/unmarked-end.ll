; A coroutine may return without `llvm.coro.end`. The part that resumes it then returns nothing.

@log = global i32 0
@frame = global [64 x i8] zeroinitializer, align 16

define ptr @last() noinline {
  ret ptr @frame
}

define ptr @steps() presplitcoroutine {
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %handle = call ptr @llvm.coro.begin(token %id, ptr @frame)
  %why = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %why, label %leave [ i8 0, label %next ]
next:
  store i32 7, ptr @log
  %same = musttail call ptr @last()
  ret ptr %same
leave:
  ret ptr %handle
}

define i32 @main() {
  %handle = call ptr @steps()
  %before = load i32, ptr @log
  call void @llvm.coro.resume(ptr %handle)
  %after = load i32, ptr @log
  %change = sub i32 %after, %before
  %status = xor i32 %change, 7
  ret i32 %status
}
