; Forms of LLVM 23, which print as LLVM 22 spells them.
module asm(target_features: "+sse2", target_cpu: "x86-64")
    ".globl first"
    "first:"
module asm
    "ret"

@rounded = global { half, float, x86_fp80, fp128 } { half 0.1, float 0.1, x86_fp80 0.1, fp128 0.1 }
; Through a `double`, this would be rounded to the tie below it, and then to 1.
@rounded_once = global float 1.00000005960464477539062500001
@tiny = global float 1.401300e-45
@binary = global float -0x1.8p3
@bits = global { half, float, fp128 } { half f0x1234, float f0x3F800001, fp128 f0x3FFF0000000000000000000000000001 }
@infinite = global { double, x86_fp80 } { double +inf, x86_fp80 -inf }
@nans = global [3 x float] [float +qnan, float -nan(0x12), float +snan(0x1)]

define float @f(ptr dead_on_return(8) noundef %part, ptr dead_on_return %whole, float %x) memory(read, target_mem: none) prefalign(32) {
  %sum = fadd float %x, f0x4B800000
  %least = call float @llvm.minimumnum.f32(float %sum, float +inf)
  ret float %least
}
