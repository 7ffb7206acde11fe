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
    ($($name:ident $stem:literal $effect:ident $signature:literal,)+) => {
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

            /// The types that it takes and gives, in the notation of [`Signature`](super::Signature).
            pub(super) fn pattern(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some($signature),)+
                    Self::Other => None,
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
    Deoptimize "experimental.deoptimize" Anything "any: ...",
    Guard "experimental.guard" Anything "void: i1 ...",
    WidenableCondition "experimental.widenable.condition" Memory "i1:",
    Statepoint "experimental.gc.statepoint" Anything "token: #i64 #i32 pointer #i32 #i32 ...",
    GcResult "experimental.gc.result" Removable "any: token",
    GcRelocate "experimental.gc.relocate" Removable "any: token #i32 #i32",
    GcPointerBase "experimental.gc.get.pointer.base" Removable "pointer: pointer",
    GcPointerOffset "experimental.gc.get.pointer.offset" Removable "i64: pointer",
    StackMap "experimental.stackmap" Anything "void: #i64 #i32 ...",
    Patchpoint "experimental.patchpoint" Anything "any: #i64 #i32 ptr #i32 ...",
    GcRoot "gcroot" Memory "void: ptr ptr",
    GcRead "gcread" Memory "ptr: ptr ptr",
    GcWrite "gcwrite" Memory "void: ptr ptr ptr",
    // Preallocated calls, funnels and type tests.
    PreallocatedSetup "call.preallocated.setup" Memory "token: #i32",
    PreallocatedArg "call.preallocated.arg" Memory "ptr: token #i32",
    PreallocatedTeardown "call.preallocated.teardown" Memory "void: token",
    BranchFunnel "icall.branch.funnel" Anything "void: ...",
    TypeTest "type.test" Pure "i1: ptr metadata",
    PublicTypeTest "public.type.test" Pure "i1: ptr metadata",
    TypeCheckedLoad "type.checked.load" Reads "ptr i1: ptr i32 metadata",
    TypeCheckedLoadRelative "type.checked.load.relative" Reads "ptr i1: ptr i32 metadata",
    LoadRelative "load.relative" Reads "ptr: ptr scalar",
    // Memory.
    Memcpy "memcpy" Arguments "void: pointer pointer scalar #i1",
    MemcpyInline "memcpy.inline" Arguments "void: pointer pointer scalar #i1",
    Memmove "memmove" Arguments "void: pointer pointer scalar #i1",
    Memset "memset" Arguments "void: pointer i8 scalar #i1",
    MemsetInline "memset.inline" Arguments "void: pointer i8 scalar #i1",
    AtomicMemcpy "memcpy.element.unordered.atomic" Arguments "void: pointer pointer scalar #i32",
    AtomicMemmove "memmove.element.unordered.atomic" Arguments "void: pointer pointer scalar #i32",
    AtomicMemset "memset.element.unordered.atomic" Arguments "void: pointer i8 scalar #i32",
    MaskedLoad "masked.load" Reads "vector: pointer ?0 0",
    MaskedStore "masked.store" Memory "void: vector pointer ?0",
    MaskedGather "masked.gather" Reads "vector: pointers ?0 0",
    MaskedScatter "masked.scatter" Memory "void: vector pointers ?0",
    Prefetch "prefetch" Hint "void: pointer #i32 #i32 #i32",
    ClearCache "clear_cache" Memory "void: ptr ptr",
    ThreadLocalAddress "threadlocal.address" Pure "pointer: 0",
    ThreadPointer "thread.pointer" Pure "pointer:",
    PtrMask "ptrmask" Pure "pointers: 0 int",
    // Hints.
    LifetimeStart "lifetime.start" Arguments "void: pointer",
    LifetimeEnd "lifetime.end" Arguments "void: pointer",
    InvariantStart "invariant.start" Hint "ptr: #i64 pointer",
    InvariantEnd "invariant.end" Hint "void: ptr #i64 pointer",
    LaunderInvariantGroup "launder.invariant.group" Removable "pointer: 0",
    StripInvariantGroup "strip.invariant.group" Pure "pointer: 0",
    Assume "assume" Hint "void: i1",
    NoAliasScopeDecl "experimental.noalias.scope.decl" Hint "void: metadata",
    Expect "expect" Pure "int: 0 0",
    ExpectWithProbability "expect.with.probability" Pure "int: 0 0 #double",
    IsConstant "is.constant" Pure "i1: any",
    ObjectSize "objectsize" Pure "scalar: pointer #i1 #i1 #i1",
    DoNothing "donothing" Pure "void:",
    SideEffect "sideeffect" Hint "void:",
    FakeUse "fake.use" Hint "void: ...",
    Annotation "annotation" Hint "int: 0 pointer 1 i32",
    VarAnnotation "var.annotation" Hint "void: pointer pointer 1 i32 1",
    PtrAnnotation "ptr.annotation" Hint "pointer: 0 pointer 1 i32 1",
    ArithmeticFence "arithmetic.fence" Pure "float: 0",
    DbgDeclare "dbg.declare" Hint "void: metadata metadata metadata",
    DbgValue "dbg.value" Hint "void: metadata metadata metadata",
    DbgAssign "dbg.assign" Hint "void: metadata metadata metadata metadata metadata metadata",
    DbgLabel "dbg.label" Hint "void: metadata",
    // Frames and control.
    VaStart "va_start" Memory "void: pointer",
    VaEnd "va_end" Memory "void: pointer",
    VaCopy "va_copy" Memory "void: pointer 0",
    StackSave "stacksave" Memory "pointer:",
    StackRestore "stackrestore" Memory "void: pointer",
    ReturnAddress "returnaddress" Removable "ptr: #i32",
    AddressOfReturnAddress "addressofreturnaddress" Removable "pointer:",
    FrameAddress "frameaddress" Removable "pointer: #i32",
    LocalEscape "localescape" Memory "void: ...",
    LocalRecover "localrecover" Removable "ptr: ptr ptr #i32",
    StackProtector "stackprotector" Memory "void: ptr ptr",
    StackGuard "stackguard" Memory "ptr:",
    EhTypeIdFor "eh.typeid.for" Removable "i32: pointer",
    UnwindInit "eh.unwind.init" Memory "void:",
    SetJump "eh.sjlj.setjmp" Anything "i32: ptr",
    LongJump "eh.sjlj.longjmp" Anything "void: ptr",
    Trap "trap" Anything "void:",
    DebugTrap "debugtrap" Memory "void:",
    UbsanTrap "ubsantrap" Anything "void: #i8",
    ReadCycleCounter "readcyclecounter" Memory "i64:",
    // Integers.
    Abs "abs" Pure "int: 0 #i1",
    SMax "smax" Pure "int: 0 0",
    SMin "smin" Pure "int: 0 0",
    UMax "umax" Pure "int: 0 0",
    UMin "umin" Pure "int: 0 0",
    SCmp "scmp" Pure "int: int 1",
    UCmp "ucmp" Pure "int: int 1",
    Ctpop "ctpop" Pure "int: 0",
    Ctlz "ctlz" Pure "int: 0 #i1",
    Cttz "cttz" Pure "int: 0 #i1",
    Bswap "bswap" Pure "int: 0",
    BitReverse "bitreverse" Pure "int: 0",
    Fshl "fshl" Pure "int: 0 0 0",
    Fshr "fshr" Pure "int: 0 0 0",
    SAddOverflow "sadd.with.overflow" Pure "int ?0: 0 0",
    UAddOverflow "uadd.with.overflow" Pure "int ?0: 0 0",
    SSubOverflow "ssub.with.overflow" Pure "int ?0: 0 0",
    USubOverflow "usub.with.overflow" Pure "int ?0: 0 0",
    SMulOverflow "smul.with.overflow" Pure "int ?0: 0 0",
    UMulOverflow "umul.with.overflow" Pure "int ?0: 0 0",
    SAddSat "sadd.sat" Pure "int: 0 0",
    UAddSat "uadd.sat" Pure "int: 0 0",
    SSubSat "ssub.sat" Pure "int: 0 0",
    USubSat "usub.sat" Pure "int: 0 0",
    SShlSat "sshl.sat" Pure "int: 0 0",
    UShlSat "ushl.sat" Pure "int: 0 0",
    // Floating point.
    Sqrt "sqrt" Pure "float: 0",
    Fabs "fabs" Pure "float: 0",
    Copysign "copysign" Pure "float: 0 0",
    Floor "floor" Pure "float: 0",
    Ceil "ceil" Pure "float: 0",
    Trunc "trunc" Pure "float: 0",
    Rint "rint" Pure "float: 0",
    Nearbyint "nearbyint" Pure "float: 0",
    Round "round" Pure "float: 0",
    Roundeven "roundeven" Pure "float: 0",
    Lround "lround" Pure "int: float",
    Llround "llround" Pure "int: float",
    Lrint "lrint" Pure "int: float",
    Llrint "llrint" Pure "int: float",
    Fma "fma" Pure "float: 0 0 0",
    Fmuladd "fmuladd" Pure "float: 0 0 0",
    Minnum "minnum" Pure "float: 0 0",
    Maxnum "maxnum" Pure "float: 0 0",
    Minimum "minimum" Pure "float: 0 0",
    Maximum "maximum" Pure "float: 0 0",
    Minimumnum "minimumnum" Pure "float: 0 0",
    Maximumnum "maximumnum" Pure "float: 0 0",
    Canonicalize "canonicalize" Pure "float: 0",
    Pow "pow" Pure "float: 0 0",
    Powi "powi" Pure "float: 0 scalar",
    Sin "sin" Pure "float: 0",
    Cos "cos" Pure "float: 0",
    Tan "tan" Pure "float: 0",
    Asin "asin" Pure "float: 0",
    Acos "acos" Pure "float: 0",
    Atan "atan" Pure "float: 0",
    Atan2 "atan2" Pure "float: 0 0",
    Sinh "sinh" Pure "float: 0",
    Cosh "cosh" Pure "float: 0",
    Tanh "tanh" Pure "float: 0",
    Sincos "sincos" Pure "0 0: float",
    Exp "exp" Pure "float: 0",
    Exp2 "exp2" Pure "float: 0",
    Exp10 "exp10" Pure "float: 0",
    Log "log" Pure "float: 0",
    Log2 "log2" Pure "float: 0",
    Log10 "log10" Pure "float: 0",
    Ldexp "ldexp" Pure "float: 0 int",
    Frexp "frexp" Pure "float int: 0",
    Modf "modf" Pure "0 0: float",
    IsFpClass "is.fpclass" Pure "?0: float #i32",
    FpToSiSat "fptosi.sat" Pure "int: float",
    FpToUiSat "fptoui.sat" Pure "int: float",
    GetRounding "get.rounding" Memory "i32:",
    // Vectors.
    ReduceAdd "vector.reduce.add" Pure "@0: ints",
    ReduceMul "vector.reduce.mul" Pure "@0: ints",
    ReduceAnd "vector.reduce.and" Pure "@0: ints",
    ReduceOr "vector.reduce.or" Pure "@0: ints",
    ReduceXor "vector.reduce.xor" Pure "@0: ints",
    ReduceSMax "vector.reduce.smax" Pure "@0: ints",
    ReduceSMin "vector.reduce.smin" Pure "@0: ints",
    ReduceUMax "vector.reduce.umax" Pure "@0: ints",
    ReduceUMin "vector.reduce.umin" Pure "@0: ints",
    ReduceFAdd "vector.reduce.fadd" Pure "@0: @0 floats",
    ReduceFMul "vector.reduce.fmul" Pure "@0: @0 floats",
    ReduceFMax "vector.reduce.fmax" Pure "@0: floats",
    ReduceFMin "vector.reduce.fmin" Pure "@0: floats",
    ReduceFMaximum "vector.reduce.fmaximum" Pure "@0: floats",
    ReduceFMinimum "vector.reduce.fminimum" Pure "@0: floats",
}

impl Intrinsic {
    /// Whether a call may claim to be `speculatable`, whatever the declaration says.
    pub(crate) fn may_be_speculatable(self) -> bool {
        use IntrinsicEffect::{Anything, Arguments, Memory};
        matches!(self, Self::Other | Self::WidenableCondition)
            || !matches!(self.effect(), Arguments | Memory | Anything)
    }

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
        // Its one overload with no result has a name of its own.
        if (intrinsic, overloads) == (Intrinsic::Patchpoint, &[Type::VOID]) {
            return [&symbol[..], b".void"].concat();
        }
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
