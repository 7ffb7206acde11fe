; Atomic updates, and each model of thread-local storage.
; link: -pthread

@added = global i64 0
@exchanged = global i64 0
@lock = global i8 0
@imported = external thread_local global i64
@local = internal thread_local global [2 x i64] zeroinitializer
@initial = thread_local(initialexec) global i64 0
@executable = thread_local(localexec) global i64 0

define internal i64 @step(ptr %variable) noinline {
  %old = load i64, ptr %variable
  %new = add i64 %old, 1
  store i64 %new, ptr %variable
  ret i64 %new
}

define ptr @count(ptr) {
entry:
  br label %loop
loop:
  %count = phi i64 [ 1, %entry ], [ %next, %locked ]
  atomicrmw add ptr @added, i64 3 monotonic
  %before = atomicrmw sub ptr @added, i64 2 seq_cst
  %address = call ptr @llvm.threadlocal.address(ptr @imported)
  %a = call i64 @step(ptr %address)
  %b = call i64 @step(ptr getelementptr (i64, ptr @local, i64 1))
  %c = call i64 @step(ptr @initial)
  %d = call i64 @step(ptr @executable)
  br label %spin
spin:
  %attempt = cmpxchg weak ptr @lock, i8 0, i8 1 acquire monotonic
  %won = extractvalue { i8, i1 } %attempt, 1
  br i1 %won, label %locked, label %spin
locked:
  call i64 @step(ptr @exchanged)
  fence seq_cst
  store atomic i8 0, ptr @lock seq_cst, align 1
  %next = add i64 %count, 1
  %again = icmp ult i64 %count, 100000
  br i1 %again, label %loop, label %done
done:
  %ab = add i64 %a, %b
  %cd = add i64 %c, %d
  %sum = add i64 %ab, %cd
  %result = inttoptr i64 %sum to ptr
  ret ptr %result
}
