//! The payload of a machine instruction: all of it but its registers.

use super::table::Op;
use crate::machine::VReg;

sheaf_core::handle! {
    /// A piece of the frame whose address the code takes.
    pub struct FrameObject;
    /// A relocation's target and kind.
    pub struct Symbol;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub op: Op,
    /// The width of the operation in bytes: 1, 2, 4, 8, 16 or 32.
    pub size: u8,
    pub condition: Condition,
    pub immediate: i32,
    pub memory: Option<Memory>,
}

const _: () = assert!(size_of::<Instruction>() == 24);

impl Op {
    /// The instruction on operands of `size` bytes.
    #[inline]
    pub const fn of(self, size: u8) -> Instruction {
        Instruction {
            op: self,
            size,
            condition: Condition::Overflow,
            immediate: 0,
            memory: None,
        }
    }
}

impl Instruction {
    #[inline]
    pub const fn with(self, immediate: i32) -> Self {
        Self { immediate, ..self }
    }

    #[inline]
    pub const fn when(self, condition: Condition) -> Self {
        Self { condition, ..self }
    }

    /// An [`Op::Constant`], whose upper half lies where a displacement would.
    #[inline]
    pub fn constant(value: i64) -> Self {
        let upper = Address::absolute((value >> 32) as i32);
        Self {
            memory: Some(upper.memory),
            ..Op::Constant.of(8).with(value as i32)
        }
    }

    #[inline]
    pub fn constant_value(&self) -> i64 {
        let upper = self.memory.map_or(0, |memory| memory.displacement);
        i64::from(upper) << 32 | i64::from(self.immediate as u32)
    }
}

/// A test of the flags, numbered as it is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Overflow,
    NoOverflow,
    Below,
    AboveOrEqual,
    Equal,
    NotEqual,
    BelowOrEqual,
    Above,
    Sign,
    NoSign,
    Parity,
    NoParity,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
    /// `Equal` and `NoParity`. Only [`Op::Branch`] takes this and the next as they are.
    OrderedEqual,
    /// `NotEqual` or `Parity`.
    UnorderedOrNotEqual,
}

impl Condition {
    #[inline]
    pub fn negated(self) -> Self {
        use Condition::*;
        match self {
            Overflow => NoOverflow,
            NoOverflow => Overflow,
            Below => AboveOrEqual,
            AboveOrEqual => Below,
            Equal => NotEqual,
            NotEqual => Equal,
            BelowOrEqual => Above,
            Above => BelowOrEqual,
            Sign => NoSign,
            NoSign => Sign,
            Parity => NoParity,
            NoParity => Parity,
            Less => GreaterOrEqual,
            GreaterOrEqual => Less,
            LessOrEqual => Greater,
            Greater => LessOrEqual,
            OrderedEqual => UnorderedOrNotEqual,
            UnorderedOrNotEqual => OrderedEqual,
        }
    }

    /// The condition that holds after comparing the same integers the other way round.
    #[inline]
    pub fn swapped(self) -> Self {
        use Condition::*;
        match self {
            Below => Above,
            Above => Below,
            AboveOrEqual => BelowOrEqual,
            BelowOrEqual => AboveOrEqual,
            Less => Greater,
            Greater => Less,
            GreaterOrEqual => LessOrEqual,
            LessOrEqual => GreaterOrEqual,
            other => other,
        }
    }
}

/// The part of an address that is known only when the frame or the program is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    None,
    /// This and the next three take the place of the base register.
    Object(FrameObject),
    /// The first argument that the caller put on the stack.
    Incoming,
    /// The first argument that a callee finds on the stack.
    Outgoing,
    /// What `rbp` points at.
    FramePointer,
    /// Relative to `rip`, so without base or index, unless the relocation is absolute.
    Symbol(Symbol),
    /// An offset in the function's pool, relative to `rip`.
    Pool(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    None = 0,
    Fs = 0x64,
    Gs = 0x65,
}

/// A memory operand without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub anchor: Anchor,
    pub displacement: i32,
    pub has_base: bool,
    /// 1, 2, 4 or 8; zero if there is no index.
    pub scale: u8,
    pub segment: Segment,
    /// Whether the access takes the `lock` prefix.
    pub is_locked: bool,
}

/// `anchor + base + index * scale + displacement`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Option<VReg>,
    pub index: Option<VReg>,
    pub memory: Memory,
}

impl Address {
    #[inline]
    pub const fn at(anchor: Anchor) -> Self {
        Self {
            base: None,
            index: None,
            memory: Memory {
                anchor,
                displacement: 0,
                has_base: false,
                scale: 0,
                segment: Segment::None,
                is_locked: false,
            },
        }
    }

    #[inline]
    pub const fn absolute(displacement: i32) -> Self {
        Self::at(Anchor::None).offset(displacement)
    }

    #[inline]
    pub fn of(base: VReg) -> Self {
        Self::at(Anchor::None).based(base)
    }

    #[inline]
    pub fn based(mut self, base: VReg) -> Self {
        (self.base, self.memory.has_base) = (Some(base), true);
        self
    }

    #[inline]
    pub fn indexed(mut self, index: VReg, scale: u8) -> Self {
        (self.index, self.memory.scale) = (Some(index), scale);
        self
    }

    /// The selector keeps displacements within 2^30, so that small offsets cannot overflow them.
    #[inline]
    pub const fn offset(mut self, bytes: i32) -> Self {
        self.memory.displacement += bytes;
        self
    }

    #[inline]
    pub const fn in_segment(mut self, segment: Segment) -> Self {
        self.memory.segment = segment;
        self
    }

    #[inline]
    pub fn locked(mut self) -> Self {
        self.memory.is_locked = true;
        self
    }
}

/// The r/m operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    Register(VReg),
    Memory(Address),
}

impl From<VReg> for Input {
    #[inline]
    fn from(value: VReg) -> Self {
        Self::Register(value)
    }
}

impl From<Address> for Input {
    #[inline]
    fn from(address: Address) -> Self {
        Self::Memory(address)
    }
}
