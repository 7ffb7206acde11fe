; passes: jump-threading
; Threading `first` takes the entry `1` out of %tag. That must not make %tag look like 0 in `second`.
define i32 @choose(i1 %a, i1 %b) noinline {
entry:
  br i1 %a, label %one, label %zero
one:
  br label %first
zero:
  br label %first
first:
  %tag = phi i32 [ 1, %one ], [ 0, %zero ]
  %known = phi i1 [ true, %one ], [ %b, %zero ]
  br i1 %known, label %left, label %right
left:
  br label %second
right:
  br label %second
second:
  %is_zero = icmp eq i32 %tag, 0
  br i1 %is_zero, label %wrong, label %fine
wrong:
  ret i32 1
fine:
  ret i32 0
}

define i32 @main() {
  %status = call i32 @choose(i1 true, i1 false)
  ret i32 %status
}
