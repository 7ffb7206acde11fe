; Module assembly defines symbols for the IR, uses the IR's own, and gives them other names.

module asm ".macro plus amount"
module asm "  lea \5Camount(%rdi), %eax // a comment as LLVM's assembler takes it"
module asm ".endm"
module asm ".globl from_text; .type from_text, @function"
module asm "from_text: .cfi_startproc; plus 5; add counter(%rip), %eax; ret; .cfi_endproc"
module asm ".intel_syntax"
module asm "local_text: mov eax, dword ptr [rip + .Lhidden]; ret"
module asm ".att_syntax"
module asm ".pushsection listed,\22aw\22; .quad counter; .popsection"
module asm ".globl other_name; .set other_name, counter"
module asm ".symver old_memcpy, memcpy@GLIBC_2.2.5"

@counter = internal global i32 30
@hidden = private constant i32 400
@llvm.compiler.used = appending global [2 x ptr] [ptr @counter, ptr @hidden], section "llvm.metadata"
@other_name = external global i32
@__start_listed = external global ptr

declare i32 @from_text(i32)
declare dso_local i32 @local_text()
declare ptr @old_memcpy(ptr, ptr, i64)

define i32 @main() {
  %copy = alloca i32
  %listed = load ptr, ptr @__start_listed
  call ptr @old_memcpy(ptr %copy, ptr %listed, i64 4)
  %a = call i32 @from_text(i32 1)
  %b = call i32 @local_text()
  %c = load i32, ptr @other_name
  %d = load i32, ptr %copy
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  %wrong = icmp ne i32 %sum, 496
  %status = zext i1 %wrong to i32
  ret i32 %status
}
