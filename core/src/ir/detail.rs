//! What an instruction holds besides its opcode, type and operands.

use super::{CallSite, Name, Type};

bitflags::bitflags! {
    /// The one-word modifiers of an instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const NNEG = 1 << 4;
        const SAMESIGN = 1 << 5;
        /// Implies `NUSW`, whether or not that is set.
        const INBOUNDS = 1 << 6;
        const NUSW = 1 << 7;

        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        /// All the fast-math flags.
        const FAST = 0x7f << 8;
        /// The flags that promise something about values, and can always be dropped.
        const PROMISES = 0x7fff;

        const VOLATILE = 1 << 16;
        const WEAK = 1 << 17;
        const TAIL = 1 << 18;
        const MUSTTAIL = 1 << 19;
        const NOTAIL = 1 << 20;
        /// On a `landingpad`.
        const CLEANUP = 1 << 21;
        const INALLOCA = 1 << 22;
        const SWIFTERROR = 1 << 23;
        /// The collector may run during this call. See [`Body::tracks_references`](super::Body).
        const SAFEPOINT = 1 << 24;
        /// On an `alloca` that the back end makes: a stack map records its bytes, not its address.
        const CONTENTS = 1 << 31;
    }
}

/// The part of an instruction whose shape depends on the opcode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Detail {
    #[default]
    None,
    /// `icmp` and `fcmp`.
    Compare(Predicate),
    /// `load`, `store`, `cmpxchg`, `atomicrmw` and `fence`.
    Access(Access),
    Alloca {
        ty: Type,
        align: Option<Align>,
    },
    /// The source element type of a `getelementptr`.
    Element(Type),
    /// `call`, `invoke` and `callbr`. The site belongs to one instruction of one body.
    Call(CallSite),
}

const _: () = assert!(size_of::<Detail>() == 12);

/// How memory is accessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// `None` where the source gave none, which means the type's own.
    pub align: Option<Align>,
    pub ordering: Ordering,
    /// For a `cmpxchg` that fails.
    pub failure_ordering: Ordering,
    /// For `atomicrmw`.
    pub operation: RmwOperation,
    /// `None` is the whole system.
    pub scope: Option<Name>,
}

impl Access {
    /// An access that is not atomic.
    pub fn aligned(align: Align) -> Self {
        Self {
            align: Some(align),
            ..Self::default()
        }
    }

    pub fn is_atomic(self) -> bool {
        self.ordering != Ordering::NotAtomic
    }
}

/// A power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(std::num::NonZeroU8);

impl Align {
    pub const ONE: Self = Self::from_log2(0);

    pub const fn from_log2(log2: u8) -> Self {
        Self(std::num::NonZeroU8::MIN.saturating_add(log2))
    }

    /// The largest power of two that divides `bytes`, which is not zero.
    pub const fn of(bytes: u64) -> Self {
        Self::from_log2(bytes.trailing_zeros() as u8)
    }

    pub const fn log2(self) -> u8 {
        self.0.get() - 1
    }

    pub const fn bytes(self) -> u64 {
        1 << self.log2()
    }

    /// Saturates at `u64::MAX`.
    pub fn round_up(self, offset: u64) -> u64 {
        offset
            .checked_next_multiple_of(self.bytes())
            .unwrap_or(u64::MAX)
    }

    /// The alignment of an address `offset` bytes past one with this alignment.
    pub fn at_offset(self, offset: u64) -> Self {
        Self::of(self.bytes() | offset)
    }
}

crate::keywords! {
    /// In the order of bitcode's numbers, which is by strength but for acquire and release.
    #[derive(Default)]
    pub enum Ordering {
        #[default]
        NotAtomic "notatomic",
        Unordered "unordered",
        Monotonic "monotonic",
        Acquire "acquire",
        Release "release",
        AcquireRelease "acq_rel",
        Sequential "seq_cst",
    }
}

crate::keywords! {
    /// In the order of bitcode's numbers.
    #[derive(Default)]
    pub enum RmwOperation {
        #[default]
        Exchange "xchg",
        Add "add",
        Sub "sub",
        And "and",
        Nand "nand",
        Or "or",
        Xor "xor",
        Max "max",
        Min "min",
        UMax "umax",
        UMin "umin",
        FAdd "fadd",
        FSub "fsub",
        FMax "fmax",
        FMin "fmin",
        UIncWrap "uinc_wrap",
        UDecWrap "udec_wrap",
        USubCond "usub_cond",
        USubSat "usub_sat",
        FMaximum "fmaximum",
        FMinimum "fminimum",
    }
}

macro_rules! predicates {
    ($($name:ident $keyword:literal $inverse:ident $swapped:ident,)+) => {
        /// Those of `fcmp`, then those of `icmp`, each in the order of bitcode's numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Predicate { $($name),+ }

        impl Predicate {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            pub fn keyword(self) -> &'static str {
                match self { $(Self::$name => $keyword),+ }
            }

            /// Holds exactly where this does not.
            pub fn inverse(self) -> Self {
                match self { $(Self::$name => Self::$inverse),+ }
            }

            /// The same test with its operands exchanged.
            pub fn swapped(self) -> Self {
                match self { $(Self::$name => Self::$swapped),+ }
            }
        }
    };
}

predicates! {
    FFalse "false" FTrue FFalse,
    FOeq "oeq" FUne FOeq,
    FOgt "ogt" FUle FOlt,
    FOge "oge" FUlt FOle,
    FOlt "olt" FUge FOgt,
    FOle "ole" FUgt FOge,
    FOne "one" FUeq FOne,
    FOrd "ord" FUno FOrd,
    FUno "uno" FOrd FUno,
    FUeq "ueq" FOne FUeq,
    FUgt "ugt" FOle FUlt,
    FUge "uge" FOlt FUle,
    FUlt "ult" FOge FUgt,
    FUle "ule" FOgt FUge,
    FUne "une" FOeq FUne,
    FTrue "true" FFalse FTrue,
    Eq "eq" Ne Eq,
    Ne "ne" Eq Ne,
    Ugt "ugt" Ule Ult,
    Uge "uge" Ult Ule,
    Ult "ult" Uge Ugt,
    Ule "ule" Ugt Uge,
    Sgt "sgt" Sle Slt,
    Sge "sge" Slt Sle,
    Slt "slt" Sge Sgt,
    Sle "sle" Sgt Sge,
}

impl Predicate {
    pub const FLOAT: &[Self] = Self::ALL.split_at(Self::Eq as usize).0;
    pub const INT: &[Self] = Self::ALL.split_at(Self::Eq as usize).1;

    pub fn is_float(self) -> bool {
        self < Self::Eq
    }

    pub fn is_signed(self) -> bool {
        self >= Self::Sgt
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }
}
