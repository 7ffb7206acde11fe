; Code that came clean is still simplified again once its loop is rotated: the first test folds.
; passes: default<O2>

declare void @work(i64)

define void @count() {
entry:
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  call void @work(i64 0)
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ne i64 %i, 1000
  br i1 %more, label %body, label %done
body:
  call void @work(i64 %i)
  %next = add i64 %i, 1
  br label %test
done:
  ret void
}
