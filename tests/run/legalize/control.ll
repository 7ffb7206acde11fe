; Illegal values across edges, several computed jumps, and constant expressions.

@table = constant [3 x ptr] [ptr blockaddress(@interpret, %double), ptr blockaddress(@interpret, %increment), ptr blockaddress(@interpret, %stop)]
@program = constant [5 x i8] c"\01\00\00\01\02"
@words = global [4 x i64] zeroinitializer

declare void @abort()
declare i32 @__gcc_personality_v0(...)

define void @check(i1 %holds) noinline {
  br i1 %holds, label %good, label %bad
good:
  ret void
bad:
  call void @abort()
  unreachable
}

define ptr @handler(i64 %at) noinline {
  %place = getelementptr i8, ptr @program, i64 %at
  %code = load i8, ptr %place
  %entry = getelementptr ptr, ptr @table, i8 %code
  %target = load ptr, ptr %entry
  ret ptr %target
}

; The two handlers share their targets. The entry has fewer.
define i128 @interpret(i128 %start) noinline {
entry:
  %first = call ptr @handler(i64 0)
  indirectbr ptr %first, [label %double, label %increment]
double:
  %a = phi i128 [%start, %entry], [%doubled, %double], [%incremented, %increment]
  %a.at = phi i64 [0, %entry], [%a.next, %double], [%b.next, %increment]
  %doubled = shl i128 %a, 1
  %a.next = add i64 %a.at, 1
  %a.target = call ptr @handler(i64 %a.next)
  indirectbr ptr %a.target, [label %double, label %increment, label %stop]
increment:
  %b = phi i128 [%start, %entry], [%doubled, %double], [%incremented, %increment]
  %b.at = phi i64 [0, %entry], [%a.next, %double], [%b.next, %increment]
  %incremented = add i128 %b, 1
  %b.next = add i64 %b.at, 1
  %b.target = call ptr @handler(i64 %b.next)
  indirectbr ptr %b.target, [label %stop, label %double, label %increment]
stop:
  %result = phi i128 [%doubled, %double], [%incremented, %increment], [%itself, %never]
  ret i128 %result
never:
  %itself = add i128 %itself, 1
  br label %stop
}

define {i64, i8} @pair() noinline {
  ret {i64, i8} {i64 5, i8 6}
}

; The result of an invoke feeds a phi, and a loop is put into the block before it.
define i8 @invoked(i1 %calls) noinline personality ptr @__gcc_personality_v0 {
entry:
  br i1 %calls, label %call, label %join
call:
  %old = atomicrmw umax ptr @words, i64 9 seq_cst
  %made = invoke {i64, i8} @pair() to label %join unwind label %pad
join:
  %either = phi {i64, i8} [%made, %call], [zeroinitializer, %entry]
  %second = extractvalue {i64, i8} %either, 1
  ret i8 %second
pad:
  %seen = phi i64 [%old, %call]
  %exception = landingpad {ptr, i32} cleanup
  store i64 %seen, ptr @words
  resume {ptr, i32} %exception
}

define i32 @wide_switch(i128 %value) noinline {
  switch i128 %value, label %other [i128 1, label %low  i128 18446744073709551617, label %high]
low:
  ret i32 1
high:
  ret i32 2
other:
  ret i32 3
}

define i32 @main() {
  %result = call i128 @interpret(i128 18446744073709551615)
  %ran = icmp eq i128 %result, 73786976294838206465
  call void @check(i1 %ran)
  %second = call i8 @invoked(i1 true)
  %passed = icmp eq i8 %second, 6
  call void @check(i1 %passed)
  %case = call i32 @wide_switch(i128 18446744073709551617)
  %switched = icmp eq i32 %case, 2
  call void @check(i1 %switched)
  store <2 x i64> <i64 1, i64 sub (i64 ptrtoint (ptr getelementptr (i64, ptr @words, i64 3) to i64), i64 ptrtoint (ptr @words to i64))>, ptr @words, align 8
  %distance = load volatile i64, ptr getelementptr (i64, ptr @words, i64 1)
  %computed = icmp eq i64 %distance, 24
  call void @check(i1 %computed)
  ret i32 0
}
