define i32 @arithmetic(i32 %a, float %x, <2 x i64> %v) {
entry:
  %0 = add nuw nsw i32 %a, -1
  %1 = udiv exact i32 %0, 2147483647
  %"with space" = or disjoint i32 %1, 4
  %2 = icmp samesign ult i32 %"with space", %a
  %3 = fadd fast float %x, 1.000000e+00
  %4 = fneg nnan nsz float %3
  %5 = fcmp ninf uno float %4, %x
  %6 = select contract i1 %5, float %3, float %4
  %7 = icmp sgt <2 x i64> %v, zeroinitializer
  %8 = trunc nuw <2 x i64> %v to <2 x i16>
  %9 = bitcast <2 x i16> %8 to i32
  %10 = zext nneg i32 %9 to i64
  %11 = inttoptr i64 %10 to ptr
  %12 = addrspacecast ptr %11 to ptr addrspace(1)
  %13 = fpext float %6 to x86_fp80
  %14 = fptosi x86_fp80 %13 to i32
  %a_name_of_more_than_sixteen_bytes = freeze i32 %14
  ret i32 %a_name_of_more_than_sixteen_bytes
}

define void @members({ i8, [2 x double] } %s, <4 x i32> %v, ptr %p) {
  %1 = extractvalue { i8, [2 x double] } %s, 1, 0
  %2 = insertvalue { i8, [2 x double] } %s, double %1, 1, 1
  %3 = extractelement <4 x i32> %v, i8 3
  %4 = insertelement <4 x i32> poison, i32 %3, i64 0
  %5 = shufflevector <4 x i32> %4, <4 x i32> %v, <2 x i32> <i32 7, i32 poison>
  %6 = getelementptr nusw { i8, [2 x double] }, ptr %p, <2 x i32> %5, i32 1, i64 1
  %7 = va_arg ptr %p, double
  unreachable
}

define void @memory(i64 %count) {
  %slot = alloca i64, align 8
  %many = alloca i8, i64 %count, align 64, addrspace(1)
  %1 = load volatile i64, ptr %slot, align 8, !range !0, !noundef !1
  store i64 %1, ptr %slot
  %2 = load atomic ptr, ptr %slot syncscope("singlethread") acquire, align 8, !nonnull !1, !align !2
  store atomic volatile i64 0, ptr %slot release, align 8
  %3 = cmpxchg weak volatile ptr %slot, i64 0, i64 1 acq_rel monotonic, align 8
  %4 = atomicrmw fmax ptr %slot, double 2.000000e+00 seq_cst, align 8
  fence syncscope("singlethread") seq_cst
  call void @llvm.lifetime.end.p0(ptr %slot)
  call void @llvm.memset.p1.i64(ptr addrspace(1) align 64 %many, i8 0, i64 %count, i1 false)
  ret void
}

define i8 @control(i8 %0, i1 %1) personality ptr @variadic {
  br i1 %1, label %3, label %done, !prof !3

3:
  %4 = phi i8 [ %0, %2 ], [ %later, %next ], [ %later, %next ]
  %result = invoke fastcc zeroext i8 @callee(i8 noundef %4) #0 [ "deopt"(i8 %4, i32 7), "tag"() ]
          to label %next unwind label %pad

next:
  %later = add i8 %result, 1
  switch i8 %later, label %3 [
    i8 0, label %3
    i8 -1, label %done
  ]

pad:
  %exception = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [1 x ptr] [ptr @callee]
  resume { ptr, i32 } %exception

done:
  %5 = tail call { i32, i32 } asm sideeffect inteldialect "cpuid", "={eax},={ebx},0,*m,~{memory}"(i32 0, ptr elementtype(i8) null)
  callbr void asm "jmp ${0:l}", "!i"()
          to label %6 [label %7]

6:
  ret i8 0

7:
  %8 = notail call i32 (i32, ...) @variadic(i32 1, double 0.000000e+00)
  ret i8 1
}

define i32 @variadic(i32 %first, ...) {
  %1 = musttail call i32 (i32, ...) @variadic(i32 %first, ...)
  ret i32 %1
}

declare fastcc i8 @callee(i8)

declare void @llvm.lifetime.end.p0(ptr)

declare void @llvm.memset.p1.i64(ptr addrspace(1), i8, i64, i1 immarg)

attributes #0 = { cold }

!0 = !{i64 0, i64 2, i64 5, i64 -9}
!1 = !{}
!2 = !{i64 16}
!3 = !{!"branch_weights", !"expected", i32 2000, i32 1}
