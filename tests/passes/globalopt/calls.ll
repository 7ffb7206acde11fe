; Local functions lose `preallocated` and `inalloca`, with set-ups nested and in a loop.
; passes: globalopt

@pointer = global ptr @taken

define internal i32 @pair(ptr preallocated(i32) %left, i32 %plain, ptr preallocated(i32) align 64 %right) {
  %first = load i32, ptr %left
  %second = load i32, ptr %right
  %address = ptrtoint ptr %right to i32
  %misaligned = and i32 %address, 63
  %partial = add i32 %first, %second
  %nearly = add i32 %partial, %plain
  %sum = add i32 %nearly, %misaligned
  ret i32 %sum
}

define internal i32 @single(ptr preallocated(i32) %only) {
  %value = load i32, ptr %only
  ret i32 %value
}

define internal i32 @packed(ptr inalloca(i32) %arguments) {
  %value = load i32, ptr %arguments
  ret i32 %value
}

define internal i32 @taken() {
  ret i32 1
}

define i32 @main() {
entry:
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %called ], [ %next, %abandoned ]
  %next = add i32 %count, 1
  %outer = call token @llvm.call.preallocated.setup(i32 2)
  %left = call ptr @llvm.call.preallocated.arg(token %outer, i32 0) preallocated(i32)
  store i32 %count, ptr %left
  %is_odd = trunc i32 %count to i1
  br i1 %is_odd, label %abandoned, label %called
abandoned:
  call void @llvm.call.preallocated.teardown(token %outer)
  br label %loop
called:
  %inner = call token @llvm.call.preallocated.setup(i32 1)
  %only = call ptr @llvm.call.preallocated.arg(token %inner, i32 0) preallocated(i32)
  store i32 5, ptr %only
  %five = call i32 @single(ptr preallocated(i32) %only) [ "preallocated"(token %inner) ]
  %right = call ptr @llvm.call.preallocated.arg(token %outer, i32 1) preallocated(i32)
  store i32 %five, ptr %right
  %one = call i32 @taken()
  %sum = call i32 @pair(ptr preallocated(i32) %left, i32 %one, ptr preallocated(i32) align 64 %right) [ "preallocated"(token %outer) ]
  %again = icmp ult i32 %count, 1000000
  br i1 %again, label %loop, label %done
done:
  %arguments = alloca inalloca i32
  store i32 1000006, ptr %arguments
  %expected = call i32 @packed(ptr inalloca(i32) %arguments)
  %is_wrong = icmp ne i32 %sum, %expected
  %status = zext i1 %is_wrong to i32
  ret i32 %status
}
