; command: llc -filetype=obj
declare i32 @llvm.x86.sse2.pmovmskb.128(i32)
define i32 @signs(i32 %x) {
  %y = call i32 @llvm.x86.sse2.pmovmskb.128(i32 %x)
  ret i32 %y
}
