; only: compile
; Loops that become a fill or a copy write exactly their elements, and leave the right counters.
define i64 @fill(ptr %array, i64 %first, i64 %limit) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ %first, %entry ], [ %next, %loop ]
  %address = getelementptr inbounds i16, ptr %array, i64 %i
  store i16 -1, ptr %address
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i64 %next
}

define void @copy(ptr noalias %to, ptr noalias %from, i32 %count) noinline {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %count
  br i1 %more, label %body, label %done
body:
  %index = sext i32 %i to i64
  %source = getelementptr inbounds i16, ptr %from, i64 %index
  %target = getelementptr inbounds i16, ptr %to, i64 %index
  %element = load i16, ptr %source
  store i16 %element, ptr %target
  %next = add nsw i32 %i, 1
  br label %test
done:
  ret void
}

define i8 @count_down(i8 %start, i8 %limit) noinline {
entry:
  br label %loop
loop:
  %i = phi i8 [ %start, %entry ], [ %next, %loop ]
  %rounds = phi i8 [ 0, %entry ], [ %more_rounds, %loop ]
  %next = add nsw i8 %i, -3
  %more_rounds = add i8 %rounds, 1
  %more = icmp sgt i8 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i8 %more_rounds
}
