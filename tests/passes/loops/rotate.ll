; passes: loop-rotate,instcombine,simplifycfg
declare void @visit(i32)

define i32 @count(i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  call void @visit(i32 %i)
  %next = add nsw i32 %i, 1
  br label %test
done:
  ret i32 %i
}
