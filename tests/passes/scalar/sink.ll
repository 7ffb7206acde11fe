; passes: sink
declare void @report(i32, i32)

define void @only_where_needed(i1 %c, i32 %x, ptr %p) {
entry:
  %square = mul i32 %x, %x
  %old = load i32, ptr %p
  store i32 0, ptr %p
  br i1 %c, label %rare, label %done
rare:
  call void @report(i32 %square, i32 %old)
  br label %done
done:
  ret void
}
