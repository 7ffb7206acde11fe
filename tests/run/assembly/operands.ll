; Each kind of constraint and modifier. The C file checks the results.

$in_comdat = comdat any

@cell = dso_local global i64 11
@"odd name" = internal global [2 x i32] [i32 1, i32 2]

define i64 @tied_twice(i64 %a, i64 %b) {
  %pair = call { i64, i64 } asm "xchg $0, $1; add $0, $0", "=r,=r,0,1"(i64 %a, i64 %b)
  %x = extractvalue { i64, i64 } %pair, 0
  %y = extractvalue { i64, i64 } %pair, 1
  %difference = sub i64 %x, %y
  %kept = add i64 %difference, %b
  ret i64 %kept
}

define i32 @early(i32 %a, i32 %b) {
  %sum = call i32 asm "mov $1, $0; add $2, $0; add $3, $0", "=&r,r,r,i"(i32 %a, i32 %b, i32 -100)
  ret i32 %sum
}

define i64 @least(i64 %a, i64 %b) {
  %least = call i64 asm "cmp $1, $2\0Acmovb $2, $0", "=r,r,r,0,~{flags}"(i64 %a, i64 %b, i64 %a)
  ret i64 %least
}

define i64 @high_product(i64 %a, i64 %b) {
  %pair = call { i64, i64 } asm "mulq $3", "={ax},={dx},0,rm"(i64 %a, i64 %b)
  %high = extractvalue { i64, i64 } %pair, 1
  ret i64 %high
}

define i64 @survives_clobbers(i64 %a) {
  %copy = call i64 asm sideeffect "xor %ebx,%ebx; xor %eax,%eax; xor %ecx,%ecx; xor %edi,%edi; xor %r12d,%r12d; mov $1,$0", "=r,r,~{rbx},~{ax},~{ecx},~{rdi},~{r12}"(i64 %a)
  %twice = add i64 %copy, %a
  ret i64 %twice
}

define i32 @parts(i32 %a) {
  %swapped = call i32 asm "xchg ${0:b}, ${0:h}; not ${0:w}", "=Q,0"(i32 %a)
  ret i32 %swapped
}

define i64 @memory(ptr %array, i64 %index, i64 %value) {
  %local = alloca i64
  %element = getelementptr i64, ptr %array, i64 %index
  call void asm "add $1, $0", "=*m,r,*m"(ptr elementtype(i64) %element, i64 %value, ptr elementtype(i64) %element)
  call void asm "movq $$5, $0", "=*rm"(ptr elementtype(i64) %local)
  %sum = call i64 asm "mov $1, $0; add $2, $0; add $3, $0", "=&r,*m,*m,m"(ptr elementtype(i64) %local, ptr elementtype(i64) @cell, i64 %value)
  ret i64 %sum
}

define i32 @through_pointer(i32 %a) {
  %local = alloca i32
  call void asm "lea 1(${1:q}), $0", "=*r,r"(ptr elementtype(i32) %local, i32 %a)
  %result = load i32, ptr %local
  ret i32 %result
}

define i32 @symbols() {
  %value = call i32 asm "mov ${1:c}(%rip), $0; add ${1:a}, $0; add $$${2:n}, $0", "=r,i,n"(ptr getelementptr (i8, ptr @"odd name", i64 4), i32 -30)
  ret i32 %value
}

define i32 @flags(i32 %a, i32 %b) {
  %pair = call { i8, i32 } asm "cmp $3, $2", "={@ccl},={@ccne},r,r"(i32 %a, i32 %b)
  %less = extractvalue { i8, i32 } %pair, 0
  %differs = extractvalue { i8, i32 } %pair, 1
  %wide = zext i8 %less to i32
  %sum = add i32 %wide, %differs
  ret i32 %sum
}

define double @vectors(double %a, double %b) {
  %sum = call double asm "addsd $2, $0", "=x,0,x"(double %a, double %b)
  %negated = call double asm "btc $$63, $0", "=r,0"(double %sum)
  ret double %negated
}

define double @x87(double %a, double %b) {
  %root = call double asm "fsqrt", "={st},0"(double %a)
  %sum = call double asm "faddp", "={st},0,{st(1)},~{st(1)}"(double %root, double %b)
  %product = call double asm "fmul $2, $0", "={st},0,f"(double %sum, double %b)
  ret double %product
}

define i64 @intel(ptr %address, i64 %a) {
  %sum = call i64 asm inteldialect "mov ${0:q}, qword ptr $1\0Alea $0, [$0 + 2*$2 + $3]", "=&r,*m,r,i"(ptr elementtype(i64) %address, i64 %a, i64 7)
  %more = call i64 asm "$(addq $$1, $0$|add $0, 100$)", "=r,0"(i64 %sum)
  ret i64 %more
}

; The jumps of compiled code reach across text that is longer than a short jump.
define i32 @looping(i32 %count) {
entry:
  br label %loop
loop:
  %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  call void asm sideeffect ".p2align 6; .fill 200, 1, 0x90", ""()
  %more = call i32 asm "jmp .Lfar${:uid}; .subsection 1; .Lfar${:uid}: add $$3, $0; jmp 1f; .previous; 1:", "=r,0"(i32 %total)
  %fewer = sub i32 %left, 1
  %again = icmp ne i32 %fewer, 0
  br i1 %again, label %loop, label %done
done:
  ret i32 %more
}

define i32 @goes_to(i32 %a) {
  %doubled = callbr i32 asm "add $0, $0; js ${2:l}; jz ${3:l}", "=r,0,!i,!i"(i32 %a) to label %positive [label %negative, label %zero]
positive:
  ret i32 %doubled
negative:
  %less = sub i32 %doubled, 1000
  ret i32 %less
zero:
  ret i32 77
}

define weak_odr i32 @in_comdat(i32 %a) comdat {
  %same = call i32 asm "1: nop; .pushsection .notes,\22?\22; .quad 1b; .popsection", "=r,0"(i32 %a)
  ret i32 %same
}

define i32 @bare(i32 %a) naked noinline {
  call void asm sideeffect "lea 9(%rdi), %eax; ret", ""()
  unreachable
}

; The callback looks at the stack, so the unwind table must follow the statement.
define void @calls_back(ptr %callback) {
  call void asm sideeffect alignstack "sub $$32, %rsp; .cfi_adjust_cfa_offset 32; call *$0; add $$32, %rsp; .cfi_adjust_cfa_offset -32", "r,~{rax},~{rcx},~{rdx},~{rsi},~{rdi},~{r8},~{r9},~{r10},~{r11},~{memory}"(ptr %callback)
  ret void
}

; The first alternative wants a constant, so both operands take the second.
define i32 @alternatives(i32 %a) {
  %local = alloca i32
  store i32 40, ptr %local
  call void asm "addl $1, $0", "=*r|m,i|r,*0"(ptr elementtype(i32) %local, i32 %a, ptr elementtype(i32) %local)
  %sum = load i32, ptr %local
  ret i32 %sum
}
