; `__builtin_setjmp`, `__builtin_unwind_init`, the flags register, and probes that leave `r11` alone.

@buffer = global [5 x ptr] zeroinitializer

define void @jump() noinline {
  call void asm sideeffect "mov $$-1, %rbx; mov $$-1, %r12", "~{rbx},~{r12}"()
  call void @llvm.eh.sjlj.longjmp(ptr @buffer)
  unreachable
}

define i64 @come_back(i64 %number) {
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  store ptr %frame, ptr @buffer
  %stack = call ptr @llvm.stacksave.p0()
  store ptr %stack, ptr getelementptr (ptr, ptr @buffer, i64 2)
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr @buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  call void @jump()
  ret i64 0
second:
  %result = add i64 %number, 1
  ret i64 %result
}

declare i32 @is_on_stack(ptr)

define i32 @scan(ptr %top) {
  call void @llvm.eh.unwind.init()
  %found = call i32 @is_on_stack(ptr %top)
  ret i32 %found
}

define i64 @flags_with(i64 %bits) {
  %old = call i64 @llvm.x86.flags.read.u64()
  %set = or i64 %old, %bits
  call void @llvm.x86.flags.write.u64(i64 %set)
  %new = call i64 @llvm.x86.flags.read.u64()
  call void @llvm.x86.flags.write.u64(i64 %old)
  call void @llvm.x86.mmx.emms()
  ret i64 %new
}

declare void @touch(ptr)

define preserve_nonecc i64 @eleventh(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64 %in_r11) noinline "probe-stack"="inline-asm" {
  %bytes = alloca [10000 x i8]
  call void @touch(ptr %bytes)
  ret i64 %in_r11
}

define i64 @through_large_frame(i64 %number) {
  %result = call preserve_nonecc i64 @eleventh(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 %number)
  ret i64 %result
}
