; passes: indvars,instcombine
define void @clear(ptr %array, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = sext i32 %i to i64
  %address = getelementptr inbounds i32, ptr %array, i64 %index
  store i32 %i, ptr %address
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
