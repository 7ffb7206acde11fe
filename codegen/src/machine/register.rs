//! Physical registers, as far as the allocator knows them.

use std::num::NonZeroU8;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A class of interchangeable registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    General,
    Vector,
}

impl Bank {
    /// Registers in each bank.
    pub const SIZE: u8 = 16;

    #[inline]
    pub const fn registers(self) -> RegisterSet {
        RegisterSet(0xffff << (self as u8 * Self::SIZE))
    }
}

/// A physical register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register(NonZeroU8);

impl Register {
    pub const COUNT: usize = 2 * Bank::SIZE as usize;

    #[inline]
    pub const fn new(bank: Bank, number: u8) -> Self {
        Self::at((bank as u8 * Bank::SIZE + number) as usize)
    }

    #[inline]
    pub const fn at(index: usize) -> Self {
        Self(NonZeroU8::MIN.saturating_add(index as u8))
    }

    /// Its place among the registers of both banks.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0.get() - 1) as usize % Self::COUNT
    }

    /// Its number in the target's encoding.
    #[inline]
    pub const fn number(self) -> u8 {
        self.index() as u8 % Bank::SIZE
    }

    #[inline]
    pub const fn bank(self) -> Bank {
        if self.index() < Bank::SIZE as usize {
            Bank::General
        } else {
            Bank::Vector
        }
    }
}

impl std::fmt::Debug for Register {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let prefix = if self.bank() == Bank::General {
            'r'
        } else {
            'v'
        };
        write!(out, "{prefix}{}", self.number())
    }
}

/// A set of physical registers. It iterates from the lowest number up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u32);

impl RegisterSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    pub const fn of(registers: &[Register]) -> Self {
        match registers {
            [] => Self::EMPTY,
            [first, rest @ ..] => Self::of(rest).with(*first),
        }
    }

    /// The registers whose index passes `test`. All are tested at once, without a branch.
    #[inline(always)]
    pub fn by_index(test: impl Fn(usize) -> bool) -> Self {
        let bit = |index: usize| u32::from(test(index)) << index;
        Self((0..Register::COUNT).fold(0, |bits, index| bits | bit(index)))
    }

    /// The set if `is_wanted`, or else the empty one.
    #[inline]
    pub const fn only_if(self, is_wanted: bool) -> Self {
        Self(self.0 * is_wanted as u32)
    }

    #[inline]
    pub const fn with(self, register: Register) -> Self {
        Self(self.0 | 1 << register.index())
    }

    #[inline]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub const fn contains(self, register: Register) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<Register> {
        (self.0 != 0).then(|| Register::at(self.0.trailing_zeros() as usize))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let register = self.first()?;
            self.0 &= self.0 - 1;
            Some(register)
        })
    }
}

impl From<Register> for RegisterSet {
    #[inline]
    fn from(register: Register) -> Self {
        Self::EMPTY.with(register)
    }
}

impl From<Option<Register>> for RegisterSet {
    #[inline]
    fn from(register: Option<Register>) -> Self {
        let place = register.map_or(0, |it| it.0.get());
        Self((1u64 << (place % 64) >> 1) as u32)
    }
}

macro_rules! set_operator {
    ($operator:ident $method:ident $assign:ident $assign_method:ident |$a:ident, $b:ident| $bits:expr) => {
        impl<T: Into<RegisterSet>> $operator<T> for RegisterSet {
            type Output = Self;

            #[inline]
            fn $method(self, other: T) -> Self {
                let ($a, $b) = (self.0, other.into().0);
                Self($bits)
            }
        }

        impl<T: Into<RegisterSet>> $assign<T> for RegisterSet {
            #[inline]
            fn $assign_method(&mut self, other: T) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitOr bitor BitOrAssign bitor_assign |a, b| a | b);
set_operator!(BitAnd bitand BitAndAssign bitand_assign |a, b| a & b);
set_operator!(Sub sub SubAssign sub_assign |a, b| a & !b);

/// The registers that one function may use.
#[derive(Clone, Copy, Debug)]
pub struct RegisterFile {
    /// A fixed operand must be one of these too.
    pub allocatable: RegisterSet,
    /// Those that the function must save before it uses them.
    pub callee_saved: RegisterSet,
}
