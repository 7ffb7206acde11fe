//! The words for flags and for the bits of attributes, which the reader and the printer share.

use crate::ir::{Flags, Opcode, OpcodeTraits};

/// The flags that follow an opcode. One that implies others comes before them.
pub const FLAGS: &[(&str, Flags)] = &[
    ("inbounds", Flags::INBOUNDS),
    ("nusw", Flags::NUSW),
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
    ("fast", Flags::FAST),
    ("reassoc", Flags::REASSOC),
    ("nnan", Flags::NNAN),
    ("ninf", Flags::NINF),
    ("nsz", Flags::NSZ),
    ("arcp", Flags::ARCP),
    ("contract", Flags::CONTRACT),
    ("afn", Flags::AFN),
];

/// Those of [`FLAGS`] that may follow `opcode`.
#[inline]
pub fn flags_of(opcode: Opcode) -> Flags {
    use Opcode::*;
    match opcode {
        Add | Sub | Mul | Shl | Trunc => Flags::NUW | Flags::NSW,
        UDiv | SDiv | LShr | AShr => Flags::EXACT,
        Or => Flags::DISJOINT,
        ZExt | UIToFP => Flags::NNEG,
        ICmp => Flags::SAMESIGN,
        GetElementPtr => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
        FNeg | FCmp | FPTrunc | FPExt | Phi | Select | Call => Flags::FAST,
        _ if opcode.is(OpcodeTraits::FLOAT_BINARY) => Flags::FAST,
        _ => Flags::empty(),
    }
}

/// Names for sets of bits, each before its parts.
pub type Bits = &'static [(&'static str, u64)];

pub const FLOAT_CLASSES: Bits = &[
    ("all", 0x3ff),
    ("nan", 0x3),
    ("snan", 0x1),
    ("qnan", 0x2),
    ("inf", 0x204),
    ("ninf", 0x4),
    ("pinf", 0x200),
    ("zero", 0x60),
    ("nzero", 0x20),
    ("pzero", 0x40),
    ("sub", 0x90),
    ("nsub", 0x10),
    ("psub", 0x80),
    ("norm", 0x108),
    ("nnorm", 0x8),
    ("pnorm", 0x100),
];

pub const ALLOCATION_KINDS: Bits = &[
    ("alloc", 1),
    ("realloc", 2),
    ("free", 4),
    ("uninitialized", 8),
    ("zeroed", 16),
    ("aligned", 32),
];

/// `captures` holds these twice: for the return value, and four bits higher for all else.
pub const CAPTURES: Bits = &[
    ("address", 3),
    ("address_is_null", 1),
    ("provenance", 12),
    ("read_provenance", 4),
    ("none", 0),
];

pub fn bits_named(table: Bits, word: &[u8]) -> Option<u64> {
    let row = table.iter().find(|row| row.0.as_bytes() == word)?;
    Some(row.1)
}

pub fn names_of(table: Bits, mut bits: u64) -> impl Iterator<Item = &'static str> {
    let take = move |&&(_, part): &&(&str, u64)| {
        let is_present = part != 0 && bits & part == part;
        bits &= if is_present { !part } else { !0 };
        is_present
    };
    table.iter().filter(take).map(|row| row.0)
}
