; A small function that calls itself twice takes in one level, with its state.
; passes: inline

define void @visit(i1 %deeper) gc "statepoint-example" {
  br i1 %deeper, label %both, label %done
both:
  call void @visit(i1 %deeper) [ "deopt"(i32 1) ]
  call void @visit(i1 %deeper) [ "deopt"(i32 2) ]
  br label %done
done:
  ret void
}
