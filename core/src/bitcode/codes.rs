//! The numbers of bitcode's blocks and records, and how small things are packed into fields.

use crate::ir::{Align, DebugRecordKind, Flags, Opcode, Predicate};

macro_rules! codes {
    ($($group:ident { $($name:ident $number:literal)+ })+) => {$(
        pub mod $group {
            $(pub const $name: u32 = $number;)+
        }
    )+};
}

codes! {
    block {
        INFO 0  MODULE 8  ATTRIBUTE_LISTS 9  ATTRIBUTE_GROUPS 10  CONSTANTS 11  FUNCTION 12
        IDENTIFICATION 13  NAMES 14  METADATA 15  ATTACHMENTS 16  TYPES 17  BUNDLE_TAGS 21
        METADATA_KINDS 22  STRINGS 23  SYNC_SCOPES 26
    }
    identification { PRODUCER 1  EPOCH 2 }
    module {
        VERSION 1  TRIPLE 2  DATA_LAYOUT 3  ASSEMBLY 4  SECTION 5  VARIABLE 7  FUNCTION 8  GC 11
        COMDAT 12  ALIAS 14  SOURCE_FILENAME 16  IFUNC 18
    }
    attribute { LIST 2  GROUP 3 }
    types {
        COUNT 1  VOID 2  FLOAT 3  DOUBLE 4  LABEL 5  OPAQUE 6  INT 7  TYPED_POINTER 8  HALF 10
        ARRAY 11  VECTOR 12  FP80 13  FP128 14  PPC_FP128 15  METADATA 16  MMX 17  TUPLE 18  NAME 19
        STRUCT 20  FUNCTION 21  TOKEN 22  BFLOAT 23  AMX 24  POINTER 25  TARGET 26
    }
    constant {
        SET_TYPE 1  ZERO 2  UNDEF 3  INT 4  WIDE_INT 5  FLOAT 6  AGGREGATE 7  STRING 8  C_STRING 9
        BINARY 10  CAST 11  OLD_GEP 12  SELECT 13  EXTRACT_ELEMENT 14  INSERT_ELEMENT 15  SHUFFLE 16
        COMPARE 17  TYPED_SHUFFLE 19  OLD_INBOUNDS_GEP 20  BLOCK_ADDRESS 21  DATA 22
        OLD_RANGED_GEP 24  UNARY 25  POISON 26  DSO_LOCAL_EQUIVALENT 27  NO_CFI 29  ASSEMBLY 30
        RANGED_GEP 31  GEP 32
    }
    metadata {
        VALUE 2  TUPLE 3  NAME 4  DISTINCT_TUPLE 5  KIND 6  NAMED 10  ATTACHMENT 11  STRINGS 35
        GLOBAL_ATTACHMENT 36  INDEX_OFFSET 38  INDEX 39  ARGUMENT_LIST 46
    }
    name { VALUE 1  BLOCK 2 }
    inst {
        BLOCK_COUNT 1  BINARY 2  CAST 3  EXTRACT_ELEMENT 6  INSERT_ELEMENT 7  SHUFFLE 8  RETURN 10
        BRANCH 11  SWITCH 12  INVOKE 13  UNREACHABLE 15  PHI 16  ALLOCA 19  LOAD 20  VA_ARG 23
        EXTRACT_VALUE 26  INSERT_VALUE 27  COMPARE 28  SELECT 29  INDIRECT_BRANCH 31
        SAME_LOCATION 33  CALL 34  LOCATION 35  FENCE 36  RESUME 39  ATOMIC_LOAD 41  GEP 43  STORE 44
        ATOMIC_STORE 45  CMPXCHG 46  LANDING_PAD 47  FIRST_FUNCLET 48  LAST_FUNCLET 52  BUNDLE 55
        UNARY 56  CALL_BRANCH 57  FREEZE 58  ATOMIC_RMW 59  BLOCK_ADDRESS_USERS 60
        DEBUG_LOCAL_VALUE 64
    }
}

/// The code of every record in the blocks of strings, bundle tags and synchronization scopes.
pub const ENTRY: u32 = 1;

pub const MAGIC: &[u8; 4] = b"BC\xC0\xDE";
pub const WRAPPER_MAGIC: &[u8; 4] = b"\xDE\xC0\x17\x0B";

/// The version of the module block since LLVM 5: relative operands, and names in a string table.
pub const MODULE_VERSION: u64 = 2;

/// What precedes an attribute in a group.
pub mod attribute_shape {
    pub const FLAG: u64 = 0;
    pub const INT: u64 = 1;
    pub const KEY: u64 = 3;
    pub const KEY_AND_VALUE: u64 = 4;
    pub const TYPE: u64 = 6;
    pub const RANGE: u64 = 7;
    pub const RANGES: u64 = 8;
}

/// The place of a group of function attributes. The result is 0, and parameters count from 1.
pub const FUNCTION_PLACE: u64 = u32::MAX as u64;

/// Marks a `memory` attribute in which `errno` is a location of its own.
pub const MEMORY_VERSION: u64 = 1 << 56;

/// In an operand bundle, this precedes metadata.
pub const BUNDLE_METADATA: u64 = 1 << 31;

/// By their numbers, which count from 1.
pub const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];

/// Bits of the field that holds a call's convention.
pub mod call {
    pub const EXPLICIT_TYPE: u64 = 1 << 15;
    pub const HAS_FAST_MATH: u64 = 1 << 17;
    pub const INVOKE_EXPLICIT_TYPE: u64 = 1 << 13;
    pub const CONVENTION_MASK: u64 = 0x3ff;
}

pub const ALLOCA_EXPLICIT_TYPE: u64 = 1 << 6;

pub const DEBUG_RECORDS: [(u32, DebugRecordKind); 5] = [
    (61, DebugRecordKind::Value),
    (62, DebugRecordKind::Declare),
    (63, DebugRecordKind::Assign),
    (65, DebugRecordKind::Label),
    (66, DebugRecordKind::DeclareValue),
];

/// Each flag that a field can hold, with its bit there.
#[derive(Clone, Copy)]
pub struct FlagBits(&'static [(Flags, u32)]);

impl FlagBits {
    pub const CALL: Self = Self(&[(Flags::TAIL, 0), (Flags::MUSTTAIL, 14), (Flags::NOTAIL, 16)]);
    pub const ALLOCA: Self = Self(&[(Flags::INALLOCA, 5), (Flags::SWIFTERROR, 7)]);
    pub const FAST_MATH: Self = Self(&[
        (Flags::NNAN, 1),
        (Flags::NINF, 2),
        (Flags::NSZ, 3),
        (Flags::ARCP, 4),
        (Flags::CONTRACT, 5),
        (Flags::AFN, 6),
        (Flags::REASSOC, 7),
    ]);

    /// Those of the optional last field of an instruction or constant expression.
    #[inline]
    pub fn of(opcode: Opcode) -> Self {
        use Opcode::*;
        Self(match opcode {
            Add | Sub | Mul | Shl | Trunc => &[(Flags::NUW, 0), (Flags::NSW, 1)],
            UDiv | SDiv | LShr | AShr => &[(Flags::EXACT, 0)],
            Or => &[(Flags::DISJOINT, 0)],
            ZExt | UIToFP => &[(Flags::NNEG, 0)],
            ICmp => &[(Flags::SAMESIGN, 0)],
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FPTrunc | FPExt | Select | Phi => {
                Self::FAST_MATH.0
            }
            _ => &[],
        })
    }

    #[inline]
    pub fn decode(self, field: u64) -> Flags {
        let set = |&(flag, bit): &(Flags, u32)| flag.bits() * (field >> bit & 1) as u32;
        Flags::from_bits_retain(self.0.iter().map(set).sum())
    }

    pub fn encode(self, flags: Flags) -> u64 {
        let set = |&(flag, bit): &(Flags, u32)| u64::from(flags.contains(flag)) << bit;
        self.0.iter().map(set).sum()
    }
}

/// `inbounds` implies `nusw`: bitcode spells that out, and the IR does not.
#[inline]
pub fn decode_gep_flags(field: u64) -> Flags {
    const SIGNED: [Flags; 4] = [
        Flags::empty(),
        Flags::INBOUNDS,
        Flags::NUSW,
        Flags::INBOUNDS,
    ];
    SIGNED[field as usize & 3] | FlagBits(&[(Flags::NUW, 2)]).decode(field)
}

pub fn encode_gep_flags(flags: Flags) -> u64 {
    let bits = [
        (Flags::INBOUNDS, 0),
        (Flags::INBOUNDS | Flags::NUSW, 1),
        (Flags::NUW, 2),
    ];
    let set = |&(any, bit): &(Flags, u32)| u64::from(flags.intersects(any)) << bit;
    bits.iter().map(set).sum()
}

/// By number: the operation on integers, and that on floating-point numbers.
#[rustfmt::skip]
const BINARY: [[Opcode; 2]; 13] = {
    use Opcode::*;
    // Where there is no floating-point operation, the verifier refuses the operands.
    [
        [Add, FAdd], [Sub, FSub], [Mul, FMul], [UDiv; 2], [SDiv, FDiv], [URem; 2], [SRem, FRem],
        [Shl; 2], [LShr; 2], [AShr; 2], [And; 2], [Or; 2], [Xor; 2],
    ]
};

#[inline]
pub fn decode_binary(field: u64, is_float: bool) -> Option<Opcode> {
    Some(BINARY.get(field as usize)?[usize::from(is_float)])
}

pub fn encode_binary(opcode: Opcode) -> u64 {
    let number = BINARY.iter().position(|row| row.contains(&opcode));
    number.expect("a binary operation") as u64
}

/// The casts are declared in the order of their numbers.
#[inline]
pub fn decode_cast(field: u64) -> Option<Opcode> {
    let casts = &Opcode::ALL[Opcode::Trunc as usize..=Opcode::PtrToAddr as usize];
    casts.get(field as usize).copied()
}

pub fn encode_cast(opcode: Opcode) -> u64 {
    opcode as u64 - Opcode::Trunc as u64
}

const FIRST_INT_PREDICATE: u64 = 32;

#[inline]
pub fn decode_predicate(field: u64) -> Option<(Opcode, Predicate)> {
    match field.checked_sub(FIRST_INT_PREDICATE) {
        Some(index) => Some((Opcode::ICmp, *Predicate::INT.get(index as usize)?)),
        None => Some((Opcode::FCmp, *Predicate::FLOAT.get(field as usize)?)),
    }
}

pub fn encode_predicate(predicate: Predicate) -> u64 {
    match (predicate as u64).checked_sub(Predicate::Eq as u64) {
        Some(index) => FIRST_INT_PREDICATE + index,
        None => predicate as u64,
    }
}

/// The outer `None` is for an alignment past the limit.
#[inline]
pub fn decode_align(field: u64) -> Option<Option<Align>> {
    (field <= u64::from(crate::limits::ALIGNMENT.ilog2()) + 1)
        .then(|| Some(Align::from_log2(field.checked_sub(1)? as u8)))
}

pub fn encode_align(align: Option<Align>) -> u64 {
    align.map_or(0, |align| u64::from(align.log2()) + 1)
}

/// The sign is the lowest bit, and minus zero stands for the least number.
#[inline]
pub fn decode_signed(field: u64) -> i64 {
    let magnitude = (field >> 1) as i64;
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -magnitude,
        _ => magnitude,
    }
}

pub fn encode_signed(value: i64) -> u64 {
    value.unsigned_abs() << 1 | u64::from(value < 0)
}
