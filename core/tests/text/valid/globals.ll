source_filename = "a \22quoted\22 name.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm "nop"
module asm "\09ret"

%0 = type { i8, %pair }
%pair = type <{ i32, [2 x <4 x float>] }>
%"odd name" = type opaque

$shared = comdat any
$grouped = comdat nodeduplicate

@0 = private unnamed_addr constant [4 x i8] c"a\0A\5C\00", align 1
@declared = external dso_local global %"odd name"
@weak = extern_weak hidden global i32
@common = common global %0 zeroinitializer, align 16
@tls = internal thread_local(initialexec) global i64 -1, section ".tdata.x"
@general = thread_local local_unnamed_addr addrspace(1) externally_initialized global ptr null
@shared = linkonce_odr protected global i1 true, comdat, !note !1 #0
@large = weak_odr global i8 1, code_model "large", no_sanitize_address, partition "p", comdat($grouped)
@ints = constant { i7, i128, i200, [3 x i16] } { i7 -64, i128 -170141183460469231731687303715884105728, i200 1267650600228229401496703205376, [3 x i16] [i16 1, i16 -2, i16 3] }
@floats = constant { float, float, float, double, double } { float 1.500000e+00, float 0x3FB99999A0000000, float 0x7FF4000000000000, double -0.000000e+00, double 0x7FF0000000000000 }
@rare_floats = constant { half, bfloat, x86_fp80, fp128 } { half 0xH3C00, bfloat 0xR3F80, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000013FFF000000000000 }
@vectors = constant { <2 x i32>, <4 x i8>, <2 x ptr> } { <2 x i32> <i32 1, i32 undef>, <4 x i8> splat (i8 7), <2 x ptr> poison }
@inside = constant ptr getelementptr inbounds nuw inrange(-4, 8) (i8, ptr @ints, i64 4)
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @resolver to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@labels = constant [3 x ptr] [ptr blockaddress(@jumps, %named), ptr blockaddress(@jumps, %2), ptr no_cfi @resolver]
@llvm.used = appending global [1 x ptr] [ptr @tls], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @grouped, ptr null }]

@other_name = weak alias i8, ptr @large
@field = internal unnamed_addr alias i8, getelementptr (i8, ptr @ints, i64 1)
@moved = alias ptr, addrspacecast (ptr @inside to ptr addrspace(1))

@chosen = ifunc void (), ptr @resolver

define internal ptr @resolver() {
  ret ptr @grouped
}

define void @grouped() unnamed_addr #1 section ".text.g" comdat align 32 gc "coreclr" prefix { i32 } { i32 1 } prologue i8 -112 personality ptr @personality !note !1 {
  ret void
}

define void @jumps(ptr %0) {
  indirectbr ptr %0, [label %named, label %2]

named:
  ret void

2:
  ret void
}

declare !note !1 extern_weak i32 @personality(...)

declare cc 40 align 8 dereferenceable_or_null(16) noalias noundef ptr @allocate(i64 allocalign, i64 range(i64 1, -1), ptr allocptr captures(address, ret: address, provenance)) #2

declare preserve_mostcc void @"takes all"(ptr dead_on_unwind sret(%pair) writable, ptr align 4 byval(%0), i8 signext, float nofpclass(nan pinf), ptr captures(none) initializes((0, 4), (8, 12)) "key"="value") #3

define ptx_device void @spelled(ptr noundef %a, ptr nonnull noundef %b) {
  ret void
}

attributes #0 = { "bss-section"=".mine" }
attributes #1 = { alignstack=16 noinline optnone uwtable(sync) vscale_range(1,4) "frame-pointer"="all" "flag" }
attributes #2 = { allockind("alloc,zeroed") allocsize(0,1) memory(read, argmem: readwrite, errnomem: none) uwtable }
attributes #3 = { memory(argmem: write) nounwind }

!llvm.module.flags = !{!0}
!odd\20name = !{}

!0 = !{i32 7, !"PIE Level", i32 2}
!1 = distinct !{!1, null, !2, ptr @tls}
!2 = !{}
