; Of two `indirectbr`s with different targets, one compares addresses. So an empty block needs an
; address other than that of the block that it leads to.

define i32 @choose(i1 %goes.on, i1 %is.direct, i32 %by.empty) noinline {
entry:
  %first = select i1 %goes.on, ptr blockaddress(@choose, %second), ptr blockaddress(@choose, %one)
  indirectbr ptr %first, [label %second, label %one, label %two]
second:
  %target = select i1 %is.direct, ptr blockaddress(@choose, %join), ptr blockaddress(@choose, %empty)
  indirectbr ptr %target, [label %empty, label %join]
join:
  %result = phi i32 [ %by.empty, %empty ], [ 0, %second ], [ %by.empty, %one ], [ %by.empty, %two ]
  ret i32 %result
empty:
  br label %join
one:
  br label %join
two:
  br label %join
}

define i32 @main() {
  %direct = call i32 @choose(i1 true, i1 true, i32 3)
  %by.empty = call i32 @choose(i1 true, i1 false, i32 3)
  %sum = add i32 %direct, %by.empty
  %status = sub i32 %sum, 3
  ret i32 %status
}
