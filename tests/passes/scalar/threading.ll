; passes: jump-threading,instcombine,simplifycfg
declare void @first()
declare void @second()
declare void @once() noduplicate

define i32 @flag(i1 %c, i32 %x) {
entry:
  br i1 %c, label %a, label %b
a:
  call void @first()
  br label %test
b:
  call void @second()
  br label %test
test:
  %tag = phi i8 [ 0, %a ], [ 1, %b ]
  %sum = add i32 %x, 1
  %none = icmp eq i8 %tag, 0
  br i1 %none, label %done, label %some
some:
  call void @second()
  br label %done
done:
  ret i32 %sum
}

define void @never_copied(i1 %c) {
entry:
  br i1 %c, label %a, label %test
a:
  call void @first()
  br label %test
test:
  call void @once()
  br i1 %c, label %again, label %done
again:
  call void @second()
  br label %done
done:
  ret void
}
