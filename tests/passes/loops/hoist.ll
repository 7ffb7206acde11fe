; passes: licm
define void @invariant_and_carried(ptr noalias %total, ptr %factor, i32 %n) {
entry:
  br label %loop
loop:
  %scale = load i32, ptr %factor
  %step = mul i32 %scale, %n
  %old = load i32, ptr %total
  %new = add i32 %old, %step
  store i32 %new, ptr %total
  %more = icmp slt i32 %new, 1000
  br i1 %more, label %loop, label %done
done:
  ret void
}

define void @stays_below_its_guard(ptr addrspace(1) %object, i1 %safe, i32 %d) gc "statepoint-example" {
entry:
  br label %loop
loop:
  call void (i1, ...) @llvm.experimental.guard(i1 %safe) [ "deopt"() ]
  %field = load i32, ptr addrspace(1) %object
  %quotient = udiv i32 7, %d
  %more = icmp eq i32 %field, %quotient
  br i1 %more, label %loop, label %done
done:
  ret void
}

@bytes = global [16 x i8] zeroinitializer

; The second step is poison, which did no harm while nothing loaded from it.
define void @load_above_its_guard(i1 %goes_on, ptr %out) {
entry:
  %middle = getelementptr inbounds i8, ptr @bytes, i64 8
  br label %loop
loop:
  br i1 %goes_on, label %body, label %done
body:
  %before = getelementptr inbounds nuw i8, ptr %middle, i64 -1
  %byte = load i8, ptr %before
  call void @takes_byte(i8 %byte)
  br label %loop
done:
  ret void
}

declare void @takes_byte(i8) memory(inaccessiblemem: write)
