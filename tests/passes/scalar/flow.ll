; passes: simplifycfg,dce
declare void @quiet() nounwind
declare void @loud()
declare void @stop() noreturn
declare i32 @personality(...)

define i32 @diamond(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %else
then:
  %more = add i32 %x, 1
  br label %join
else:
  br label %join
join:
  %result = phi i32 [ %more, %then ], [ %x, %else ]
  ret i32 %result
}

define i32 @division_stays_guarded(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %quotient = udiv i32 100, %x
  br label %join
join:
  %result = phi i32 [ %quotient, %then ], [ 0, %entry ]
  ret i32 %result
}

define void @needless_unwind_edges() personality ptr @personality {
entry:
  invoke void @quiet() to label %next unwind label %pad
next:
  invoke void @loud() to label %last unwind label %pad
last:
  call void @stop()
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

define void @tests_become_a_switch(i32 %x) {
entry:
  %one = icmp eq i32 %x, 1
  br i1 %one, label %hit, label %second
second:
  %five = icmp eq i32 %x, 5
  br i1 %five, label %hit, label %done
hit:
  call void @loud()
  br label %done
done:
  ret void
}
