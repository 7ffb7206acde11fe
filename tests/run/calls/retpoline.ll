; With retpolines, indirect calls, tail calls and jumps still arrive.

@targets = global [3 x ptr] [ptr @relay, ptr @last, ptr blockaddress(@main, %done)]

define i32 @last(i32 %number) {
  %result = sub i32 %number, 5
  ret i32 %result
}

define i32 @relay(i32 %number) "target-features"="+retpoline-indirect-calls" {
  %last = load volatile ptr, ptr getelementptr (ptr, ptr @targets, i64 1)
  %result = musttail call i32 %last(i32 %number)
  ret i32 %result
}

define i32 @main() "target-features"="+retpoline-indirect-calls,+retpoline-indirect-branches" {
  %relay = load volatile ptr, ptr @targets
  %status = call i32 %relay(i32 5)
  %label = load volatile ptr, ptr getelementptr (ptr, ptr @targets, i64 2)
  indirectbr ptr %label, [ label %wrong, label %done ]
wrong:
  ret i32 1
done:
  ret i32 %status
}
