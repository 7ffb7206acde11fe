//! The calling conventions, one row each, and where they put arguments and results.

use sheaf_core::ir::{Convention, Type};
use smallvec::SmallVec;

use super::registers::*;
use crate::machine::{Bank, Register, RegisterSet};

/// What one calling convention prescribes.
#[derive(Debug)]
pub struct Rules {
    pub general: &'static [Register],
    pub vector: &'static [Register],
    /// What a callee keeps intact, apart from the registers of its result.
    pub preserved: RegisterSet,
    /// Windows: an argument's position picks its register, and each has a home on the stack.
    pub is_positional: bool,
    /// The callee pops its arguments, so that a tail call may have more of them than its caller.
    pub pops: bool,
    /// Where the address for an `sret` result goes, if that is not among the arguments.
    pub result_address: Option<Register>,
}

const fn vectors_from(first: u8) -> RegisterSet {
    match first {
        Bank::SIZE => RegisterSet::EMPTY,
        _ => vectors_from(first + 1).with(xmm(first)),
    }
}

pub const SYSTEM_V_PRESERVED: RegisterSet = RegisterSet::of(&[RBX, RBP, R12, R13, R14, R15]);
const MOST: RegisterSet = Bank::General
    .registers()
    .without(RegisterSet::of(&[RSP, R11]));

pub const SYSTEM_V: Rules = Rules {
    general: &[RDI, RSI, RDX, RCX, R8, R9],
    vector: &[
        xmm(0),
        xmm(1),
        xmm(2),
        xmm(3),
        xmm(4),
        xmm(5),
        xmm(6),
        xmm(7),
    ],
    preserved: SYSTEM_V_PRESERVED,
    is_positional: false,
    pops: false,
    result_address: None,
};

impl Rules {
    /// `None` for a convention that Sheaf does not know.
    pub fn of(convention: Convention) -> Option<&'static Self> {
        macro_rules! rows {
            ($($($name:ident)|+ { $($field:ident: $value:expr),* })+) => {
                match convention {
                    $($(Convention::$name)|+ => Some(&const { Self { $($field: $value,)* ..SYSTEM_V } }),)+
                    _ => None,
                }
            };
        }
        rows! {
            C | FAST | SYSTEM_V | CXX_FAST_TLS | GRAAL | X86_STDCALL | X86_FASTCALL | X86_THISCALL {}
            COLD { preserved: MOST.with(R11).union(vectors_from(0)).without(RegisterSet::of(&[RAX])) }
            PRESERVE_MOST { preserved: MOST }
            PRESERVE_ALL { preserved: MOST.union(vectors_from(0)) }
            ANY_REGISTER { preserved: MOST.with(R11).union(vectors_from(0)) }
            PRESERVE_NONE {
                general: &[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX],
                preserved: RegisterSet::of(&[RBP])
            }
            GHC {
                general: &[R13, RBP, R12, RBX, R14, RSI, RDI, R8, R9, R15],
                vector: SYSTEM_V.vector.split_at(7).0.split_at(1).1,
                preserved: RegisterSet::EMPTY
            }
            TAIL { pops: true }
            SWIFT { result_address: Some(RAX) }
            SWIFT_TAIL {
                preserved: SYSTEM_V_PRESERVED.without(RegisterSet::of(&[R13, R14])),
                pops: true,
                result_address: Some(RAX)
            }
            WIN64 {
                general: &[RCX, RDX, R8, R9],
                vector: SYSTEM_V.vector.split_at(4).0,
                preserved: SYSTEM_V_PRESERVED.with(RSI).with(RDI).union(vectors_from(6)),
                is_positional: true
            }
        }
    }
}

/// Where one argument travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Register(Register),
    /// This many bytes above the first argument on the stack.
    Stack(u32),
}

/// Hands out the homes of a call's arguments, in order.
#[derive(Clone, Copy, Debug)]
pub struct Assigner {
    pub rules: &'static Rules,
    /// How many registers of each bank are taken.
    pub general: usize,
    pub vector: usize,
    /// Saturates.
    pub stack_bytes: u32,
    pub stack_alignment: u32,
}

impl Assigner {
    #[inline]
    pub fn new(rules: &'static Rules) -> Self {
        Self {
            rules,
            general: 0,
            vector: 0,
            stack_bytes: if rules.is_positional { 32 } else { 0 },
            stack_alignment: 16,
        }
    }

    #[inline]
    pub fn scalar(&mut self, bank: Bank, bytes: u8) -> Home {
        let (registers, taken) = match bank {
            Bank::General => (self.rules.general, &mut self.general),
            Bank::Vector => (self.rules.vector, &mut self.vector),
        };
        let Some(&register) = registers.get(*taken) else {
            return self.memory(bytes.into(), bytes.into());
        };
        *taken += 1;
        if self.rules.is_positional {
            (self.general, self.vector) = (*taken, *taken);
        }
        Home::Register(register)
    }

    /// The halves of an `i128`, which are never parted.
    pub fn double_word(&mut self) -> [Home; 2] {
        if self.general + 2 <= self.rules.general.len() || self.rules.is_positional {
            return [(); 2].map(|()| self.scalar(Bank::General, 8));
        }
        [self.memory(8, 16), self.memory(8, 8)]
    }

    pub fn memory(&mut self, bytes: u32, alignment: u32) -> Home {
        let offset = self.stack_bytes.checked_next_multiple_of(alignment.max(8));
        let offset = offset.unwrap_or(u32::MAX);
        self.stack_bytes = offset.saturating_add(bytes).saturating_add(7) & !7;
        self.stack_alignment = self.stack_alignment.max(alignment);
        Home::Stack(offset)
    }

    /// The bytes that the callee pops. With the return address they keep the stack aligned.
    pub fn popped_bytes(&self) -> u32 {
        match self.rules.pops {
            true => self.stack_bytes | 8,
            false => 0,
        }
    }

    /// The argument registers that are still free.
    pub fn rest(&self) -> impl Iterator<Item = Register> + use<> {
        let (general, vector) = (self.rules.general, self.rules.vector);
        general[self.general..]
            .iter()
            .chain(&vector[self.vector..])
            .copied()
    }
}

/// The register for each part of a result. `None` is the x87 stack.
#[inline]
pub fn result_registers(
    parts: &[Type],
    bank: impl Fn(Type) -> Bank,
) -> SmallVec<Option<Register>, 4> {
    let (mut general, mut vector) = ([RAX, RDX, RCX].into_iter(), (0..4).map(xmm));
    let mut registers = SmallVec::new();
    for &ty in parts {
        registers.push(match bank(ty) {
            _ if ty == Type::FP80 => None,
            Bank::General => general.next(),
            Bank::Vector => vector.next(),
        });
    }
    registers
}

/// The registers that may hold results.
pub const RESULTS: RegisterSet = RegisterSet::of(&[RAX, RDX, RCX, xmm(0), xmm(1), xmm(2), xmm(3)]);
