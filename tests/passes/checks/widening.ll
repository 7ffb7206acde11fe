; A check moves up if it is sure to run or leaves a loop. Of three neighbouring range checks, two stay.
; passes: guard-widening

define void @ranges(ptr %array, i64 %i) {
  %length = load i64, ptr %array, !range !{i64 0, i64 1000}
  %first = icmp ult i64 %i, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %first) [ "deopt"(i32 1) ]
  %i.1 = add nsw i64 %i, 1
  %second = icmp ult i64 %i.1, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %second) [ "deopt"(i32 2) ]
  %i.2 = add nsw i64 %i, 2
  %third = icmp ult i64 %i.2, %length
  call void (i1, ...) @llvm.experimental.guard(i1 %third) [ "deopt"(i32 3) ]
  ret void
}

define void @only_sometimes(i1 %a, i1 %b, i1 %c, ptr %flag) {
  call void (i1, ...) @llvm.experimental.guard(i1 %a) [ "deopt"(i32 1) ]
  br i1 %c, label %then, label %join
then:
  call void (i1, ...) @llvm.experimental.guard(i1 %b) [ "deopt"(i32 2) ]
  br label %join
join:
  %loaded = load i1, ptr %flag
  call void (i1, ...) @llvm.experimental.guard(i1 %loaded) [ "deopt"(i32 3) ]
  ret void
}

; A plain branch gives its condition to a widenable one.
define void @branches(i1 %a, ptr %p, i1 %again) {
  %widenable = call i1 @llvm.experimental.widenable.condition()
  %passes = and i1 %a, %widenable
  br i1 %passes, label %loop, label %failed
loop:
  %is.null = icmp eq ptr %p, null
  br i1 %is.null, label %failed, label %latch
latch:
  br i1 %again, label %loop, label %done
done:
  ret void
failed:
  call void (...) @llvm.experimental.deoptimize.isVoid() [ "deopt"() ]
  ret void
}

declare void @llvm.experimental.guard(i1, ...)
declare i1 @llvm.experimental.widenable.condition()
declare void @llvm.experimental.deoptimize.isVoid(...)
