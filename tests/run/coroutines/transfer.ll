; Two coroutines pass control to each other a million times, which must not use up the stack.

@handles = global [2 x ptr] zeroinitializer
@turns = global i64 0
declare ptr @malloc(i64)

define internal ptr @choose_next(ptr %other, ptr %self) {
  %old = load i64, ptr @turns
  %turns = add i64 %old, 1
  store i64 %turns, ptr @turns
  %more = icmp ult i64 %turns, 1000000
  %partner = load ptr, ptr %other
  %nobody = call ptr @llvm.coro.noop()
  %next = select i1 %more, ptr %partner, ptr %nobody
  ret ptr %next
}

define ptr @player(ptr %other) presplitcoroutine {
entry:
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %handle = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %first = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %first, label %leave [ i8 0, label %play ]
play:
  %save = call token @llvm.coro.save(ptr null)
  call void @llvm.coro.await.suspend.handle(ptr %other, ptr %handle, ptr @choose_next)
  %why = call i8 @llvm.coro.suspend(token %save, i1 false)
  switch i8 %why, label %leave [ i8 0, label %play ]
leave:
  call void @llvm.coro.end(ptr null, i1 false, token none)
  ret ptr %handle
}

define i32 @main() {
  %second = getelementptr ptr, ptr @handles, i64 1
  %ping = call ptr @player(ptr %second)
  %pong = call ptr @player(ptr @handles)
  store ptr %ping, ptr @handles
  store ptr %pong, ptr %second
  call void @llvm.coro.resume(ptr %ping)
  %turns = load i64, ptr @turns
  %is_wrong = icmp ne i64 %turns, 1000000
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
