; passes: mem2reg
declare void @keep(ptr)

define i32 @sum(i32 %n) {
entry:
  %total = alloca i32
  %escaped = alloca i32
  %watched = alloca i32
  store i32 0, ptr %total
  store volatile i32 0, ptr %watched
  call void @keep(ptr %escaped)
  br label %loop
loop:
  %old = load i32, ptr %total
  %new = add i32 %old, 3
  store i32 %new, ptr %total
  %more = icmp slt i32 %new, %n
  br i1 %more, label %loop, label %done
done:
  %result = load i32, ptr %total
  ret i32 %result
}
