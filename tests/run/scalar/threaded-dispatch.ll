; An interpreter whose jumps carry values into phis.

@program = constant [6 x ptr] [
  ptr blockaddress(@main, %add), ptr blockaddress(@main, %double), ptr blockaddress(@main, %swap),
  ptr blockaddress(@main, %double), ptr blockaddress(@main, %add), ptr blockaddress(@main, %stop)]

define i32 @main() {
entry:
  br label %dispatch
dispatch:
  %pc = phi ptr [ @program, %entry ], [ %next, %add ], [ %next, %double ], [ %next, %swap ]
  %a = phi i32 [ 1, %entry ], [ %sum, %add ], [ %doubled, %double ], [ %b, %swap ]
  %b = phi i32 [ 10, %entry ], [ %b, %add ], [ %b, %double ], [ %a, %swap ]
  %target = load volatile ptr, ptr %pc
  %next = getelementptr ptr, ptr %pc, i64 1
  indirectbr ptr %target, [ label %add, label %double, label %swap, label %stop ]
add:
  %sum = add i32 %a, %b
  br label %dispatch
double:
  %doubled = shl i32 %a, 1
  %huge = icmp ugt i32 %doubled, 1000
  br i1 %huge, label %stop, label %dispatch
swap:
  br label %dispatch
stop:
  %result = phi i32 [ %a, %dispatch ], [ 0, %double ]
  %status = sub i32 %result, 42
  ret i32 %status
}
