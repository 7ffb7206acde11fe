//! The intrinsics that Sheaf knows, one row each.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Module, StructName, Type, TypeData};

/// What a call to an intrinsic may do, whatever its declaration says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntrinsicEffect {
    /// The result depends on the arguments alone, and computing it is always harmless.
    Pure,
    /// Touches no memory and may be dropped if unused, but belongs where it stands.
    Removable,
    /// Only reads memory.
    Reads,
    /// Touches no memory that the program sees, but is kept for what it says.
    Hint,
    /// Reads and writes only through its pointer arguments.
    Arguments,
    /// Reads and writes any memory, but returns and does not unwind.
    Memory,
    /// As a call to an unknown function.
    Anything,
}

macro_rules! intrinsics {
    ($($name:ident $stem:literal $effect:ident,)+) => {
        /// A function whose name starts with `llvm.`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic {
            $($name,)+
            /// One with no row here, such as a target's. Its name tells which.
            Other,
        }

        impl Intrinsic {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            /// The name between `llvm.` and the suffixes for overloaded types.
            pub fn stem(self) -> &'static str {
                match self {
                    $(Self::$name => $stem,)+
                    Self::Other => "",
                }
            }

            #[inline]
            pub fn effect(self) -> IntrinsicEffect {
                match self {
                    $(Self::$name => IntrinsicEffect::$effect,)+
                    Self::Other => IntrinsicEffect::Anything,
                }
            }
        }
    };
}

intrinsics! {
    // Deoptimization and safepoints.
    Deoptimize "experimental.deoptimize" Anything,
    Guard "experimental.guard" Anything,
    WidenableCondition "experimental.widenable.condition" Memory,
    Statepoint "experimental.gc.statepoint" Anything,
    GcResult "experimental.gc.result" Removable,
    GcRelocate "experimental.gc.relocate" Removable,
    GcPointerBase "experimental.gc.get.pointer.base" Removable,
    GcPointerOffset "experimental.gc.get.pointer.offset" Removable,
    StackMap "experimental.stackmap" Anything,
    Patchpoint "experimental.patchpoint" Anything,
    GcRoot "gcroot" Memory,
    GcRead "gcread" Memory,
    GcWrite "gcwrite" Memory,
    // Preallocated calls, funnels and type tests.
    PreallocatedSetup "call.preallocated.setup" Memory,
    PreallocatedArg "call.preallocated.arg" Memory,
    PreallocatedTeardown "call.preallocated.teardown" Memory,
    BranchFunnel "icall.branch.funnel" Anything,
    TypeTest "type.test" Pure,
    PublicTypeTest "public.type.test" Pure,
    TypeCheckedLoad "type.checked.load" Reads,
    TypeCheckedLoadRelative "type.checked.load.relative" Reads,
    LoadRelative "load.relative" Reads,
    // Memory.
    Memcpy "memcpy" Arguments,
    MemcpyInline "memcpy.inline" Arguments,
    Memmove "memmove" Arguments,
    Memset "memset" Arguments,
    MemsetInline "memset.inline" Arguments,
    AtomicMemcpy "memcpy.element.unordered.atomic" Arguments,
    AtomicMemmove "memmove.element.unordered.atomic" Arguments,
    AtomicMemset "memset.element.unordered.atomic" Arguments,
    MaskedLoad "masked.load" Reads,
    MaskedStore "masked.store" Memory,
    MaskedGather "masked.gather" Reads,
    MaskedScatter "masked.scatter" Memory,
    Prefetch "prefetch" Hint,
    ClearCache "clear_cache" Memory,
    ThreadLocalAddress "threadlocal.address" Pure,
    ThreadPointer "thread.pointer" Pure,
    PtrMask "ptrmask" Pure,
    // Hints.
    LifetimeStart "lifetime.start" Arguments,
    LifetimeEnd "lifetime.end" Arguments,
    InvariantStart "invariant.start" Hint,
    InvariantEnd "invariant.end" Hint,
    LaunderInvariantGroup "launder.invariant.group" Removable,
    StripInvariantGroup "strip.invariant.group" Pure,
    Assume "assume" Hint,
    NoAliasScopeDecl "experimental.noalias.scope.decl" Hint,
    Expect "expect" Pure,
    ExpectWithProbability "expect.with.probability" Pure,
    IsConstant "is.constant" Pure,
    ObjectSize "objectsize" Pure,
    DoNothing "donothing" Pure,
    SideEffect "sideeffect" Hint,
    FakeUse "fake.use" Hint,
    Annotation "annotation" Hint,
    VarAnnotation "var.annotation" Hint,
    PtrAnnotation "ptr.annotation" Hint,
    ArithmeticFence "arithmetic.fence" Pure,
    DbgDeclare "dbg.declare" Hint,
    DbgValue "dbg.value" Hint,
    DbgAssign "dbg.assign" Hint,
    DbgLabel "dbg.label" Hint,
    // Frames and control.
    VaStart "va_start" Memory,
    VaEnd "va_end" Memory,
    VaCopy "va_copy" Memory,
    StackSave "stacksave" Memory,
    StackRestore "stackrestore" Memory,
    ReturnAddress "returnaddress" Removable,
    AddressOfReturnAddress "addressofreturnaddress" Removable,
    FrameAddress "frameaddress" Removable,
    LocalEscape "localescape" Memory,
    LocalRecover "localrecover" Removable,
    StackProtector "stackprotector" Memory,
    StackGuard "stackguard" Memory,
    EhTypeIdFor "eh.typeid.for" Removable,
    Trap "trap" Anything,
    DebugTrap "debugtrap" Memory,
    UbsanTrap "ubsantrap" Anything,
    ReadCycleCounter "readcyclecounter" Memory,
    // Integers.
    Abs "abs" Pure,
    SMax "smax" Pure,
    SMin "smin" Pure,
    UMax "umax" Pure,
    UMin "umin" Pure,
    SCmp "scmp" Pure,
    UCmp "ucmp" Pure,
    Ctpop "ctpop" Pure,
    Ctlz "ctlz" Pure,
    Cttz "cttz" Pure,
    Bswap "bswap" Pure,
    BitReverse "bitreverse" Pure,
    Fshl "fshl" Pure,
    Fshr "fshr" Pure,
    SAddOverflow "sadd.with.overflow" Pure,
    UAddOverflow "uadd.with.overflow" Pure,
    SSubOverflow "ssub.with.overflow" Pure,
    USubOverflow "usub.with.overflow" Pure,
    SMulOverflow "smul.with.overflow" Pure,
    UMulOverflow "umul.with.overflow" Pure,
    SAddSat "sadd.sat" Pure,
    UAddSat "uadd.sat" Pure,
    SSubSat "ssub.sat" Pure,
    USubSat "usub.sat" Pure,
    SShlSat "sshl.sat" Pure,
    UShlSat "ushl.sat" Pure,
    // Floating point.
    Sqrt "sqrt" Pure,
    Fabs "fabs" Pure,
    Copysign "copysign" Pure,
    Floor "floor" Pure,
    Ceil "ceil" Pure,
    Trunc "trunc" Pure,
    Rint "rint" Pure,
    Nearbyint "nearbyint" Pure,
    Round "round" Pure,
    Roundeven "roundeven" Pure,
    Lround "lround" Pure,
    Llround "llround" Pure,
    Lrint "lrint" Pure,
    Llrint "llrint" Pure,
    Fma "fma" Pure,
    Fmuladd "fmuladd" Pure,
    Minnum "minnum" Pure,
    Maxnum "maxnum" Pure,
    Minimum "minimum" Pure,
    Maximum "maximum" Pure,
    Minimumnum "minimumnum" Pure,
    Maximumnum "maximumnum" Pure,
    Canonicalize "canonicalize" Pure,
    Pow "pow" Pure,
    Powi "powi" Pure,
    Sin "sin" Pure,
    Cos "cos" Pure,
    Tan "tan" Pure,
    Asin "asin" Pure,
    Acos "acos" Pure,
    Atan "atan" Pure,
    Atan2 "atan2" Pure,
    Sinh "sinh" Pure,
    Cosh "cosh" Pure,
    Tanh "tanh" Pure,
    Sincos "sincos" Pure,
    Exp "exp" Pure,
    Exp2 "exp2" Pure,
    Exp10 "exp10" Pure,
    Log "log" Pure,
    Log2 "log2" Pure,
    Log10 "log10" Pure,
    Ldexp "ldexp" Pure,
    Frexp "frexp" Pure,
    Modf "modf" Pure,
    IsFpClass "is.fpclass" Pure,
    FpToSiSat "fptosi.sat" Pure,
    FpToUiSat "fptoui.sat" Pure,
    GetRounding "get.rounding" Memory,
    // Vectors.
    ReduceAdd "vector.reduce.add" Pure,
    ReduceMul "vector.reduce.mul" Pure,
    ReduceAnd "vector.reduce.and" Pure,
    ReduceOr "vector.reduce.or" Pure,
    ReduceXor "vector.reduce.xor" Pure,
    ReduceSMax "vector.reduce.smax" Pure,
    ReduceSMin "vector.reduce.smin" Pure,
    ReduceUMax "vector.reduce.umax" Pure,
    ReduceUMin "vector.reduce.umin" Pure,
    ReduceFAdd "vector.reduce.fadd" Pure,
    ReduceFMul "vector.reduce.fmul" Pure,
    ReduceFMax "vector.reduce.fmax" Pure,
    ReduceFMin "vector.reduce.fmin" Pure,
    ReduceFMaximum "vector.reduce.fmaximum" Pure,
    ReduceFMinimum "vector.reduce.fminimum" Pure,
}

impl Intrinsic {
    /// The row with the longest stem that the symbol has, if it is an intrinsic's at all.
    pub fn from_symbol(symbol: &[u8]) -> Option<Self> {
        static BY_STEM: LazyLock<FxHashMap<&[u8], Intrinsic>> = LazyLock::new(|| {
            Intrinsic::ALL
                .iter()
                .map(|&it| (it.stem().as_bytes(), it))
                .collect()
        });
        let rest = symbol.strip_prefix(b"llvm.")?;
        let mut ends = std::iter::once(rest.len()).chain(memchr::memrchr_iter(b'.', rest));
        Some(
            ends.find_map(|end| BY_STEM.get(&rest[..end]).copied())
                .unwrap_or(Self::Other),
        )
    }
}

impl Module {
    /// The symbol of `intrinsic` for the given overloaded types.
    pub fn intrinsic_symbol(&self, intrinsic: Intrinsic, overloads: &[Type]) -> Vec<u8> {
        let mut symbol = format!("llvm.{}", intrinsic.stem()).into_bytes();
        for &ty in overloads {
            symbol.push(b'.');
            self.mangle(ty, &mut symbol);
        }
        symbol
    }

    fn mangle(&self, ty: Type, out: &mut Vec<u8>) {
        let mut nest = |prefix: &str, types: &[Type], suffix: &str| {
            out.extend_from_slice(prefix.as_bytes());
            types.iter().for_each(|&ty| self.mangle(ty, out));
            out.extend_from_slice(suffix.as_bytes());
        };
        match &self.types[ty] {
            TypeData::Void => nest("isVoid", &[], ""),
            TypeData::Int { bits } => nest(&format!("i{bits}"), &[], ""),
            TypeData::Pointer { address_space } => nest(&format!("p{address_space}"), &[], ""),
            TypeData::Half => nest("f16", &[], ""),
            TypeData::BFloat => nest("bf16", &[], ""),
            TypeData::Float => nest("f32", &[], ""),
            TypeData::Double => nest("f64", &[], ""),
            TypeData::Fp80 => nest("f80", &[], ""),
            TypeData::Fp128 => nest("f128", &[], ""),
            TypeData::PpcFp128 => nest("ppcf128", &[], ""),
            TypeData::Label => nest("label", &[], ""),
            TypeData::Token => nest("token", &[], ""),
            TypeData::Metadata => nest("Metadata", &[], ""),
            TypeData::Amx => nest("x86amx", &[], ""),
            TypeData::Array { element, len } => nest(&format!("a{len}"), &[*element], ""),
            TypeData::Vector {
                element,
                len,
                scalable,
            } => {
                nest(
                    &format!("{}v{len}", if *scalable { "nx" } else { "" }),
                    &[*element],
                    "",
                );
            }
            TypeData::Struct {
                name: None, fields, ..
            } => nest("sl_", fields, "s"),
            TypeData::Struct {
                name: Some(name), ..
            }
            | TypeData::Opaque(name) => match name {
                StructName::Named(name) => nest("s_", &[], &(self.names.text(*name) + "s")),
                StructName::Numbered(number) => nest("s_s.", &[], &number.to_string()),
            },
            TypeData::Function(function) => {
                nest("f_", &[function.result], "");
                nest(
                    "",
                    &function.parameters,
                    if function.variadic { "varargf" } else { "f" },
                );
            }
            TypeData::Target {
                name,
                types,
                integers,
            } => {
                nest("t", &[], &self.names.text(*name));
                types.iter().for_each(|&ty| nest("_", &[ty], ""));
                integers
                    .iter()
                    .for_each(|number| nest("_", &[], &number.to_string()));
                nest("t", &[], "");
            }
        }
    }
}
