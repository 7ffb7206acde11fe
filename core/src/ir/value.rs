//! An operand, in four bytes.

use std::num::NonZeroU32;

use super::{Block, ConstantId, Global, Inst, Metadata, Type};
use crate::store::Handle;

/// Anything that an instruction can refer to. Equal constants are equal values.
///
/// Most integer constants are held in the value itself, so they are neither hashed when read nor
/// looked up when used. The top four bits are a tag, or a one and the type of such an integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(NonZeroU32);

const _: () = assert!(size_of::<Option<Value>>() == 4);

/// A [`Value`], unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// The result of an instruction, or a parameter.
    Inst(Inst),
    Block(Block),
    /// The address of a function, variable, alias or ifunc.
    Global(Global),
    /// A constant of a machine integer type, sign-extended, that fits in 28 bits.
    SmallInt(Type, i64),
    /// Any other constant.
    Constant(ConstantId),
    /// A metadata argument. One that wraps a local value is that value itself.
    Metadata(Metadata),
}

const PAYLOAD_BITS: u32 = 28;
const PAYLOAD_MASK: u32 = (1 << PAYLOAD_BITS) - 1;
const INST: u32 = 1;
const BLOCK: u32 = 2;
const GLOBAL: u32 = 3;
const CONSTANT: u32 = 4;
const METADATA: u32 = 5;
const SMALL_INT: u32 = 8;

impl Value {
    pub const FALSE: Self = Self::pack(SMALL_INT, 0);
    pub const TRUE: Self = Self::pack(SMALL_INT, PAYLOAD_MASK);

    /// How many handles of one kind a value can tell apart.
    pub const MAX_HANDLES: usize = 1 << PAYLOAD_BITS;

    #[inline(always)]
    const fn pack(tag: u32, payload: u32) -> Self {
        match NonZeroU32::new(tag << PAYLOAD_BITS | payload) {
            Some(bits) => Self(bits),
            None => unreachable!(),
        }
    }

    #[inline(always)]
    fn tag(self) -> u32 {
        self.0.get() >> PAYLOAD_BITS
    }

    #[inline(always)]
    fn handle<K: Handle>(self) -> K {
        K::new((self.0.get() & PAYLOAD_MASK) as usize)
    }

    #[inline]
    pub fn from_bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    /// `value` must be sign-extended from the type's width. Prefer [`Module::int`](super::Module::int).
    #[inline(always)]
    pub fn small_int(ty: Type, value: i64) -> Option<Self> {
        let fits =
            ty <= Type::I64 && (value << (64 - PAYLOAD_BITS)) >> (64 - PAYLOAD_BITS) == value;
        fits.then(|| Self::pack(SMALL_INT | ty.index() as u32, value as u32 & PAYLOAD_MASK))
    }

    #[inline(always)]
    pub fn kind(self) -> ValueKind {
        match self.tag() {
            INST => ValueKind::Inst(self.handle()),
            BLOCK => ValueKind::Block(self.handle()),
            GLOBAL => ValueKind::Global(self.handle()),
            CONSTANT => ValueKind::Constant(self.handle()),
            METADATA => ValueKind::Metadata(self.handle()),
            tag => {
                let value = (self.0.get() << (32 - PAYLOAD_BITS)) as i32 >> (32 - PAYLOAD_BITS);
                ValueKind::SmallInt(Type::new((tag & !SMALL_INT) as usize), value.into())
            }
        }
    }

    /// The instruction, or else a handle past the end of every column. It takes no branch.
    #[inline(always)]
    pub fn as_inst_or_past_all(self) -> Inst {
        Inst::new((self.0.get() - (INST << PAYLOAD_BITS)) as usize)
    }

    /// Whether this is a constant of any kind, the address of a global included.
    #[inline(always)]
    pub fn is_constant(self) -> bool {
        !matches!(self.tag(), INST | BLOCK | METADATA)
    }
}

macro_rules! tagged {
    ($($handle:ident $tag:ident $method:ident,)+) => {$(
        impl From<$handle> for Value {
            #[inline(always)]
            fn from(handle: $handle) -> Self {
                debug_assert!(handle.index() < Self::MAX_HANDLES);
                Self::pack($tag, handle.index() as u32)
            }
        }

        impl Value {
            #[inline(always)]
            pub fn $method(self) -> Option<$handle> {
                (self.tag() == $tag).then(|| self.handle())
            }
        }
    )+};
}

tagged! {
    Inst INST as_inst,
    Block BLOCK as_block,
    Global GLOBAL as_global,
    ConstantId CONSTANT as_interned,
    Metadata METADATA as_metadata,
}

impl std::fmt::Debug for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind().fmt(out)
    }
}
