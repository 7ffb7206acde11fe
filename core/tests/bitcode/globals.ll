; Every property of a global, every form of constant, and every shape of attribute.
source_filename = "globals.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl marker"
module asm "marker:"

%0 = type { i8, i64 }
%"odd name" = type <{ %0, ptr addrspace(3), [2 x <2 x half>] }>
%hidden = type opaque

$shared = comdat any
$sized = comdat samesize

@0 = private unnamed_addr constant [3 x i8] c"a\FF\00"
@plain = dso_local global i32 -2147483648, section ".mine", partition "part", code_model "large", align 4096, no_sanitize_address #0
@shared = linkonce_odr hidden local_unnamed_addr global %0 { i8 1, i64 -9223372036854775808 }, comdat
@sized = weak_odr protected global %"odd name" zeroinitializer, comdat, !note !0
@local = thread_local(initialexec) externally_initialized global i1 true
@far = internal addrspace(3) global i129 -3
@absent = extern_weak global %hidden
@imported = external dllimport global i8
@common = common global [0 x i32] zeroinitializer
@words = available_externally constant [3 x i16] [i16 1, i16 -1, i16 3]
@doubles = weak constant [2 x double] [double 1.5, double -0.0]
@halves = linkonce constant [2 x half] [half 0xH3C00, half 0xHC000]
@lanes = global <4 x i32> <i32 1, i32 undef, i32 poison, i32 -4>
@floats = global { bfloat, float, x86_fp80, fp128, ppc_fp128 } { bfloat 0xR3F80, float 2.5, x86_fp80 0xK3FFF8000000000000001, fp128 0xL00000000000000013FFF000000000000, ppc_fp128 0xM3FF00000000000000000000000000001 }
@point = global ptr getelementptr inbounds nuw inrange(-8, 16) ([4 x ptr], ptr @plain, i64 0, i64 2)
@distance = global i32 trunc (i64 sub nsw (i64 ptrtoint (ptr dso_local_equivalent @resolve to i64), i64 ptrtoint (ptr @plain to i64)) to i32)
@casts = global [3 x ptr] [ptr inttoptr (i64 8 to ptr), ptr addrspacecast (ptr addrspace(3) @far to ptr), ptr no_cfi @resolve]
@llvm.used = appending global [1 x ptr] [ptr @words], section "llvm.metadata"

@alias = hidden thread_local(initialexec) unnamed_addr alias i1, ptr @local, partition "part"
@chosen = dso_local ifunc void (), ptr @resolve

define internal fastcc noundef ptr @resolve() unnamed_addr section ".text.mine" comdat($shared) align 32 gc "statepoint-example" prefix i32 7 prologue i8 -112 personality ptr @attributes !note !1 {
  ret ptr null
}

declare !note !0 cc42 nofpclass(nan) float @attributes(i128 range(i128 5, 36893488147419103232), i32 signext range(i32 -1, 7), ptr initializes((0, 4), (8, 12)) captures(address), ptr byval(%0) align 8, target("kind", i32, 5), <vscale x 2 x i64>, ...) #1

attributes #0 = { "key"="value" }
attributes #1 = { nounwind allocsize(1) memory(read, argmem: readwrite, errnomem: none) uwtable(sync) "flag" "key"="value" }

!named = !{!0, !1}
!empty = !{}

!0 = !{!"text", !"", null, i64 1, ptr @plain, !1}
!1 = distinct !{!1, !0, !{}}
