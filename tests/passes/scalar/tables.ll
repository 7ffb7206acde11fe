; passes: switch-to-lookup
define i32 @columns(i8 %x) {
entry:
  switch i8 %x, label %other [ i8 1, label %a  i8 2, label %b  i8 3, label %join ]
a:
  br label %join
b:
  br label %join
other:
  ret i32 0
join:
  %linear = phi i32 [ 10, %a ], [ 20, %b ], [ 30, %entry ]
  %packed = phi i8 [ 7, %a ], [ 1, %b ], [ 9, %entry ]
  %listed = phi i32 [ 500, %a ], [ -3, %b ], [ 41, %entry ]
  ret i32 %listed
}
