; passes: gvn
; A branch or a guard settles the tests below it.
declare void @fail()

define i1 @implied(i64 %i, i64 %n) {
entry:
  %inside = icmp ult i64 %i, %n
  br i1 %inside, label %then, label %else
then:
  %past = icmp ule i64 %n, %i
  ret i1 %past
else:
  %signed = icmp slt i64 %i, %n
  ret i1 %signed
}

define i32 @guards(ptr addrspace(1) %object) gc "statepoint-example" {
  %present = icmp ne ptr addrspace(1) %object, null
  call void (i1, ...) @llvm.experimental.guard(i1 %present) [ "deopt"(i32 1) ]
  %first = load i32, ptr addrspace(1) %object
  %again = icmp ne ptr addrspace(1) %object, null
  call void (i1, ...) @llvm.experimental.guard(i1 %again) [ "deopt"(i32 2) ]
  %second = load i32, ptr addrspace(1) %object
  %sum = add i32 %first, %second
  ret i32 %sum
}

define i32 @dead_edge(i32 %x) {
entry:
  %low = and i32 %x, 3
  %big = icmp ugt i32 %low, 3
  br i1 %big, label %never, label %join
never:
  call void @fail()
  br label %join
join:
  %result = phi i32 [ 0, %never ], [ %low, %entry ]
  ret i32 %result
}

; On the edge from its own branch, `%first` is true.
define i1 @either(i1 %first, i1 %second) {
entry:
  br i1 %first, label %join, label %other
other:
  call void @fail()
  br label %join
join:
  %any = phi i1 [ %first, %entry ], [ %second, %other ]
  ret i1 %any
}
