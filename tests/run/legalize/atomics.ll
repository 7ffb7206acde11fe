; Atomic operations that take a loop or `cmpxchg16b`.
; only: llc
; link: show.c

@shown = external global [512 x i8]
declare void @show(ptr, i32)

@nand.label = constant [5 x i8] c"nand\00"
define void @nand.test(i16 %a, i16 %b) {
  store i16 %a, ptr @shown
  %old = atomicrmw nand ptr @shown, i16 %b seq_cst
  %new = load i16, ptr @shown
  %r = add i16 %old, %new
  store i16 %r, ptr @shown
  call void @show(ptr @nand.label, i32 2)
  ret void
}

@float_sum.label = constant [10 x i8] c"float_sum\00"
define void @float_sum.test(float %a, float %b) {
  store atomic float %a, ptr @shown release, align 4
  %old = atomicrmw fadd ptr @shown, float %b seq_cst
  %r = load atomic float, ptr @shown acquire, align 4
  store float %r, ptr @shown
  call void @show(ptr @float_sum.label, i32 4)
  ret void
}

@wraps_down.label = constant [11 x i8] c"wraps_down\00"
define void @wraps_down.test(i8 %a) {
  %old = atomicrmw udec_wrap ptr @shown, i8 %a seq_cst
  %r = load i8, ptr @shown
  store i8 %r, ptr @shown
  call void @show(ptr @wraps_down.label, i32 1)
  ret void
}

@wide.label = constant [5 x i8] c"wide\00"
define void @wide.test(i128 %a, i128 %b) {
  store atomic i128 %a, ptr @shown seq_cst, align 16
  %missed = cmpxchg ptr @shown, i128 %b, i128 0 seq_cst seq_cst
  %found = extractvalue {i128, i1} %missed, 0
  %old = atomicrmw add ptr @shown, i128 %found seq_cst
  %r = load atomic i128, ptr @shown seq_cst, align 16
  store i128 %r, ptr @shown
  call void @show(ptr @wide.label, i32 16)
  ret void
}

define i32 @main() {
  call void @nand.test(i16 255, i16 15)
  call void @float_sum.test(float 1.5, float 2.0)
  call void @wraps_down.test(i8 9)
  call void @wide.test(i128 u0x8123456789abcdeffedcba9876543210, i128 u0x0000000000000003ffffffffffffffff)
  ret i32 0
}
