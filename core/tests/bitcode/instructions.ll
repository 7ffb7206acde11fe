; Every instruction, with its flags, and operands that are defined later.
@targets = global [1 x ptr] [ptr blockaddress(@jumps, %first)]

declare i32 @personality(...)
declare void @take(i32, ...)
declare float @give()
declare void @llvm.experimental.noalias.scope.decl(metadata)

define ptr @before() {
  ret ptr blockaddress(@jumps, %second)
}

define void @arithmetic(i32 %a, float %x, <4 x i32> %v, ptr %p) {
  %1 = add nuw nsw i32 %a, 1
  %2 = sub nsw i32 %1, 2000000000
  %3 = mul nuw i32 %2, %a
  %4 = udiv exact i32 %3, %a
  %5 = sdiv i32 %4, %a
  %6 = urem i32 %5, %a
  %7 = srem i32 %6, %a
  %8 = shl nsw i32 %7, 3
  %9 = lshr exact i32 %8, 3
  %10 = ashr i32 %9, 3
  %11 = and i32 %10, -1
  %12 = or disjoint i32 %11, 4
  %13 = xor <4 x i32> %v, splat (i32 -1)
  %14 = fadd fast float %x, 1.0
  %15 = fsub nnan ninf float %14, %x
  %16 = fmul nsz arcp float %15, %x
  %17 = fdiv contract afn float %16, %x
  %18 = frem reassoc float %17, %x
  %19 = fneg nnan float %18
  %20 = fcmp ninf une float %19, %x
  %21 = icmp samesign slt <4 x i32> %13, %v
  %22 = select nsz i1 %20, float %x, float %19
  %23 = trunc nuw i32 %12 to i7
  %24 = zext nneg i7 %23 to i128
  %25 = sext i7 %23 to i64
  %26 = uitofp nneg i64 %25 to double
  %27 = fptrunc nnan double %26 to half
  %28 = fptosi half %27 to i8
  %29 = ptrtoaddr ptr %p to i64
  %30 = addrspacecast ptr %p to ptr addrspace(1)
  %31 = freeze <4 x i1> %21
  %32 = extractelement <4 x i32> %v, i8 %28
  %33 = insertelement <4 x i32> %v, i32 %32, i64 1
  %34 = shufflevector <4 x i32> %33, <4 x i32> poison, <2 x i32> <i32 3, i32 poison>
  %35 = getelementptr nusw i8, ptr %p, <2 x i32> %34
  %36 = insertvalue { i8, [2 x i32] } undef, i32 %a, 1, 1
  %37 = extractvalue { i8, [2 x i32] } %36, 1
  ret void
}

define void @memory(ptr %p, i64 %count) {
  %fixed = alloca { i32, ptr }, align 4294967296
  %many = alloca inalloca i8, i64 %count, align 1, addrspace(5)
  %field = getelementptr inbounds nuw { i32, ptr }, ptr %fixed, i64 0, i32 1
  %loaded = load volatile ptr, ptr %field, align 8, !nonnull !0, !mine !1
  store i64 %count, ptr %loaded, align 1, !nontemporal !2
  %seen = load atomic i32, ptr %p syncscope("agent") acquire, align 4
  store atomic volatile i32 %seen, ptr %p release, align 4
  %swapped = cmpxchg weak volatile ptr %p, i32 %seen, i32 0 acq_rel monotonic, align 8
  %old = atomicrmw fmaximum ptr %p, float 1.0 syncscope("singlethread") seq_cst, align 4
  fence acquire
  call void @llvm.experimental.noalias.scope.decl(metadata !5)
  %next = va_arg ptr %p, i16
  ret void
}

define i32 @jumps(i32 %choice, ptr %where) personality ptr @personality !prof !3 {
entry:
  br label %define
use:
  %late = getelementptr i8, ptr %base, i32 %index
  store i32 %index, ptr %late, align 4
  %ratio = tail call nnan float @give()
  notail call void (i32, ...) @take(i32 signext %index, ptr %base) cold [ "deopt"(i32 %index, i8 1), "empty"(), "tagged"(metadata !"text") ]
  switch i32 %index, label %first [ i32 1, label %second i32 -9, label %first ]
define:
  %index = phi i32 [ 0, %entry ], [ %step, %second ]
  %scale = phi nnan float [ 0.0, %entry ], [ %ratio, %second ]
  %base = inttoptr i32 %index to ptr
  br label %use
first:
  invoke coldcc void %where() [ "deopt"(float %scale) ] to label %again unwind label %pad
second:
  %step = add i32 %index, 1
  %done = icmp eq i32 %step, %choice
  br i1 %done, label %again, label %define, !prof !4
again:
  %out = callbr i32 asm sideeffect alignstack inteldialect "jmp ${1:l}", "=r,!i"() to label %indirect [label %dead]
indirect:
  indirectbr ptr %where, [label %first, label %second]
pad:
  %thrown = landingpad { ptr, i32 } cleanup catch ptr null filter [1 x ptr] [ptr @targets]
  resume { ptr, i32 } %thrown
dead:
  unreachable
}

define double @forward(double %x) strictfp {
  %sum = call double @llvm.experimental.constrained.fadd.f64(double %x, double %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %result = musttail call double @forward(double %sum) strictfp
  ret double %result
}

declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata)

!0 = !{}
!1 = !{!"mine"}
!2 = !{i32 1}
!3 = !{!"function_entry_count", i64 5}
!4 = !{!"branch_weights", i32 1, i32 9}
!5 = !{!6}
!6 = distinct !{!6, !7}
!7 = distinct !{!7}
