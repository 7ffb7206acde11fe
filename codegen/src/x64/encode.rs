//! Turns one instruction, with its registers and offsets known, into bytes.

use super::encoding::{Encoding, Form, Immediate, Properties};
use super::instruction::{Instruction, Segment};
use super::registers::{RAX, RBP, RSP};
use super::table::Op;
use crate::machine::Register;

/// The map and opcode of shifts by an immediate, which have a shorter form for 1.
const SHIFT: (u8, u8) = (0, 0xc1);

/// What the r/m field names.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Register(Register),
    Memory(Location),
}

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub scale: u8,
    pub displacement: i32,
    pub reach: Reach,
    pub segment: Segment,
    pub is_locked: bool,
}

/// How a displacement is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Shortest,
    /// In 32 bits, for a relocation.
    Long,
    /// In 32 bits, from the end of the instruction.
    Relative,
}

impl Location {
    #[inline]
    pub fn new(base: Option<Register>, displacement: i32) -> Self {
        Self {
            base,
            index: None,
            scale: 1,
            displacement,
            reach: Reach::Shortest,
            segment: Segment::None,
            is_locked: false,
        }
    }
}

impl Place {
    #[inline]
    pub fn at(base: Register, displacement: i32) -> Self {
        Self::Memory(Location::new(Some(base), displacement))
    }

    #[inline]
    pub fn indexed(base: Register, index: Register, scale: u8) -> Self {
        Self::Memory(Location {
            index: Some(index),
            scale,
            ..Location::new(Some(base), 0)
        })
    }
}

impl From<Register> for Place {
    #[inline]
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

/// The operands of an instruction, by the fields that hold them.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    /// The number in the register field, unless the instruction has an opcode extension.
    pub register: u8,
    /// The number in `VEX.vvvv`.
    pub extra: u8,
    pub place: Place,
}

/// Room at the end of the text for one instruction, so that no write needs a bounds check.
struct Bytes<'a> {
    bytes: &'a mut [u8; 32],
    len: usize,
}

impl Bytes<'_> {
    #[inline(always)]
    fn push(&mut self, byte: u8) {
        self.push_if(true, byte);
    }

    #[inline(always)]
    fn push_if(&mut self, wanted: bool, byte: u8) {
        self.bytes[self.len % 16] = byte;
        self.len += usize::from(wanted);
    }

    /// Appends the low `count` bytes of `value`.
    #[inline(always)]
    fn push_number(&mut self, value: i32, count: usize) {
        self.bytes[self.len % 16..][..4].copy_from_slice(&value.to_le_bytes());
        self.len += count;
    }
}

/// Appends `instruction` to `text`, and returns how many bytes of immediate end it.
pub fn encode(text: &mut Vec<u8>, instruction: &Instruction, fields: Fields, has_avx: bool) -> u32 {
    let row = instruction.op.encoding();
    let size = instruction.size;
    let start = text.len();
    text.extend_from_slice(&[0; 32]);
    let mut out = Bytes {
        bytes: text.last_chunk_mut().expect("just added"),
        len: 0,
    };
    let register = row.digit.unwrap_or(fields.register);
    let is_byte = size == 1 && row.has(Properties::SIZED);
    let is_wide = row.is_wide || size == 8 && row.has(Properties::SIZED | Properties::WIDENS);
    let mut rex = u8::from(is_wide) << 3 | register >> 3 << 2;
    // Without a REX prefix, bytes 4 to 7 are `ah` to `bh`.
    let mut needs_rex = is_byte && row.digit.is_none() && register >= 4;
    match fields.place {
        Place::Register(other) => {
            rex |= other.number() >> 3;
            needs_rex |= (is_byte || row.has(Properties::BYTE_INPUT)) && other.number() >= 4;
        }
        Place::Memory(location) => {
            let high_bit = |register: Option<Register>| register.map_or(0, |it| it.number() >> 3);
            rex |= high_bit(location.index) << 1 | high_bit(location.base);
            if location.segment != Segment::None || location.is_locked {
                out.push_if(location.segment != Segment::None, location.segment as u8);
                out.push_if(location.is_locked, 0xf0);
            }
        }
    }

    if row.is_plain && size != 2 {
        out.push_if(rex != 0 || needs_rex, 0x40 | rex);
        out.push_if(row.map != 0, 0x0f);
    } else if row.uses_vex(has_avx) {
        push_vex(&mut out, row, rex, fields.extra, size == 32);
    } else {
        out.push_if(size == 2 && row.has(Properties::SIZED), 0x66);
        out.push_if(row.prefix != 0, row.prefix);
        out.push_if(rex != 0 || needs_rex, 0x40 | rex);
        out.push_if(row.map != 0, 0x0f);
        out.push_if(row.map > 1, 0x34 + 2 * row.map);
    }

    let mut opcode = row.opcode - u8::from(is_byte);
    if row.adds_condition {
        opcode += instruction.condition as u8;
    }
    let immediate_bytes = match row.immediate {
        Immediate::None => 0,
        Immediate::Byte if instruction.immediate == 1 && (row.map, row.opcode) == SHIFT => {
            opcode += 0x10;
            0
        }
        Immediate::Byte => 1,
        Immediate::Short if !is_byte && i8::try_from(instruction.immediate).is_ok() => {
            opcode |= 2;
            1
        }
        Immediate::Short | Immediate::Full => size.min(4),
    };
    match fields.place {
        _ if row.form == Form::Bare => {
            out.push(opcode);
            out.push_if(row.suffix.is_some(), row.suffix.unwrap_or(0));
        }
        // Arithmetic on the accumulator has opcodes of its own, without a ModR/M byte.
        Place::Register(RAX) if row.immediate == Immediate::Short && opcode & 0xfe == 0x80 => {
            out.push(register << 3 | 4 | opcode & 1);
        }
        Place::Register(RAX) if instruction.op == Op::TestImmediate => out.push(0xa8 | opcode & 1),
        Place::Register(other) if row.adds_register => out.push(opcode + (other.number() & 7)),
        Place::Register(other) => {
            out.push(opcode);
            out.push(three_fields(3, register, other.number()));
        }
        Place::Memory(location) => {
            out.push(opcode);
            push_location(&mut out, register, &location);
        }
    }
    out.push_number(instruction.immediate, immediate_bytes.into());

    let end = start + out.len;
    text.truncate(end);
    immediate_bytes.into()
}

#[inline(always)]
fn push_vex(out: &mut Bytes, row: &Encoding, rex: u8, extra: u8, is_long: bool) {
    let prefix = match row.prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    };
    let tail = (!extra & 15) << 3 | u8::from(is_long) << 2 | prefix;
    if rex & 0b1011 == 0 && row.map == 1 {
        out.push(0xc5);
        out.push((!rex & 4) << 5 | tail);
    } else {
        out.push(0xc4);
        out.push((!rex & 7) << 5 | row.map);
        out.push((rex & 8) << 4 | tail);
    }
}

/// A ModR/M or SIB byte.
#[inline(always)]
fn three_fields(high: u8, middle: u8, low: u8) -> u8 {
    high << 6 | (middle & 7) << 3 | low & 7
}

#[inline(always)]
fn push_location(out: &mut Bytes, register: u8, location: &Location) {
    // These two numbers stand for "a SIB byte follows" or "no index", and for "no base".
    const ESCAPE: u8 = RSP.number();
    const NO_BASE: u8 = RBP.number();
    let base = location.base.map_or(NO_BASE, |base| base.number() & 7);
    let (mode, count) = match (location.base, location.reach, location.displacement) {
        (None, ..) => (0, 4),
        (_, Reach::Shortest, 0) if base != NO_BASE => (0, 0),
        (_, Reach::Shortest, -128..=127) => (1, 1),
        _ => (2, 4),
    };
    let is_absolute = location.base.is_none() && location.reach != Reach::Relative;
    let has_sib = location.index.is_some() || base == ESCAPE || is_absolute;
    out.push(three_fields(
        mode,
        register,
        if has_sib { ESCAPE } else { base },
    ));
    let index = location.index.map_or(ESCAPE, Register::number);
    let scale = location.scale.trailing_zeros() as u8 & 3;
    out.push_if(has_sib, three_fields(scale, index, base));
    out.push_number(location.displacement, count);
}

/// Appends the shortest `mov` of `value` into `register`.
pub fn load_immediate(text: &mut Vec<u8>, register: Register, value: i64) {
    let (high, low) = (register.number() >> 3, register.number() & 7);
    if let Ok(value) = u32::try_from(value) {
        if high != 0 {
            text.push(0x41);
        }
        text.push(0xb8 + low);
        text.extend_from_slice(&value.to_le_bytes());
    } else if let Ok(value) = i32::try_from(value) {
        text.extend_from_slice(&[0x48 | high, 0xc7, 0xc0 + low]);
        text.extend_from_slice(&value.to_le_bytes());
    } else {
        load_wide_immediate(text, register, value);
    }
}

/// Appends a `movabs`, which ends in the eight bytes of `value`.
pub fn load_wide_immediate(text: &mut Vec<u8>, register: Register, value: i64) {
    text.extend_from_slice(&[
        0x48 | register.number() >> 3,
        0xb8 + (register.number() & 7),
    ]);
    text.extend_from_slice(&value.to_le_bytes());
}

/// Appends `count` bytes of the longest instructions that do nothing.
pub fn pad(text: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 10] = [
        b"\x90",
        b"\x66\x90",
        b"\x0f\x1f\0",
        b"\x0f\x1f\x40\0",
        b"\x0f\x1f\x44\0\0",
        b"\x66\x0f\x1f\x44\0\0",
        b"\x0f\x1f\x80\0\0\0\0",
        b"\x0f\x1f\x84\0\0\0\0\0",
        b"\x66\x0f\x1f\x84\0\0\0\0\0",
        b"\x66\x2e\x0f\x1f\x84\0\0\0\0\0",
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        text.extend_from_slice(nop);
        count -= nop.len();
    }
}
