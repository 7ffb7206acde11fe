; passes: loop-unroll,gvn,simplifycfg
declare void @visit(i32)

define void @three_times() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @visit(i32 %i)
  %next = add i32 %i, 2
  %more = icmp ult i32 %next, 5
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @invariant_guard(i1 %safe, i32 %n) gc "statepoint-example" {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @visit(i32 %i)
  call void (i1, ...) @llvm.experimental.guard(i1 %safe) [ "deopt"(i32 %i) ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
