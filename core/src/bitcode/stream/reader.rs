//! Reads a bitstream a word at a time.
//!
//! Bits past the end of the file read as zeros, so a field needs no check of its own: each record
//! is checked once against the end of its block. A block inside another is always stepped over, and
//! is read through a [`Records`] of its own, from any thread.

use super::{
    CHAR6, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Encoding, FIRST_ABBREVIATION, SET_BLOCK,
    TOP_LEVEL_WIDTH, UNABBREVIATED,
};
use crate::Result;
use crate::bitcode::corrupt;

/// Literals take no bits, so a longer abbreviation could make a small file take very long to read.
const MAX_ABBREVIATION_STEPS: u64 = 64;

/// A place in a string of bits.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn window(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("eight bytes")),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.window() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    #[inline(always)]
    pub fn vbr(&mut self, width: u32) -> u64 {
        self.field(Field::vbr(width))
    }

    #[inline(always)]
    fn field(&mut self, field: Field) -> u64 {
        let mut window = self.window();
        let mut value = window & field.mask | field.literal;
        self.position += field.width as usize;
        let mut shift = 0;
        while window & field.more != 0 {
            shift += field.width - 1;
            if shift >= u64::BITS {
                // The number is too long, which the record's own check reports.
                self.position = 8 * self.bytes.len() + 1;
                break;
            }
            window = self.window();
            value |= (window & field.mask) << shift;
            self.position += field.width as usize;
        }
        value
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    (rest.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// A literal, fixed or variable-width number, in one form that is read without asking which.
#[derive(Clone, Copy)]
struct Field {
    literal: u64,
    mask: u64,
    /// The bit that says that another chunk follows.
    more: u64,
    width: u32,
}

impl Field {
    #[inline(always)]
    const fn vbr(width: u32) -> Self {
        let more = 1 << (width - 1);
        Self {
            literal: 0,
            mask: more - 1,
            more,
            width,
        }
    }

    fn of(encoding: Encoding) -> Option<Self> {
        let (literal, width) = match encoding {
            Encoding::Literal(literal) => (literal, 0),
            Encoding::Fixed(width) => (0, width),
            Encoding::Vbr(width) => return Some(Self::vbr(width)),
            Encoding::Char6 | Encoding::Array | Encoding::Blob => return None,
        };
        Some(Self {
            literal,
            mask: (1 << width) - 1,
            more: 0,
            width,
        })
    }
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Field),
    Char6Array,
    Blob,
}

/// The shape of some records, prepared for reading.
pub struct Abbreviation {
    code: Field,
    fields: Box<[Field]>,
    tail: Tail,
}

impl Abbreviation {
    fn new(steps: &[Encoding]) -> Option<Self> {
        let (scalars, tail) = match *steps {
            [ref scalars @ .., Encoding::Blob] => (scalars, Tail::Blob),
            [ref scalars @ .., Encoding::Array, Encoding::Char6] => (scalars, Tail::Char6Array),
            [ref scalars @ .., Encoding::Array, element] => {
                (scalars, Tail::Array(Field::of(element)?))
            }
            ref scalars => (scalars, Tail::None),
        };
        let (&code, fields) = scalars.split_first()?;
        Some(Self {
            code: Field::of(code)?,
            fields: (fields.iter().map(|&it| Field::of(it))).collect::<Option<_>>()?,
            tail,
        })
    }
}

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub struct BlockInfo([Vec<Abbreviation>; 32]);

impl BlockInfo {
    pub fn read(bytes: &[u8], block: BlockRef) -> Result<Self> {
        let mut info = Self::default();
        let mut records = Records::new(bytes, block, &[]);
        let (mut fields, mut target) = (Vec::new(), None);
        loop {
            let code = records.next_record(&mut fields)?;
            if let Some(list) = target.and_then(|id: u64| info.0.get_mut(id as usize)) {
                list.append(&mut records.defined);
            }
            records.defined.clear();
            match code {
                None => return Ok(info),
                Some(SET_BLOCK) => target = fields.first().copied(),
                Some(_) => {}
            }
        }
    }

    pub fn of(&self, block: BlockRef) -> &[Abbreviation] {
        self.0.get(block.id as usize).map_or(&[], Vec::as_slice)
    }
}

/// Where a block lies in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockRef {
    pub id: u32,
    width: u32,
    start: usize,
    end: usize,
}

impl BlockRef {
    /// Everything in the block takes a bit or more, so this bounds any count of its contents.
    pub fn bits(self) -> usize {
        self.end - self.start
    }

    pub fn byte_offset(self) -> usize {
        self.start / 8
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Entry {
    /// A record with this code.
    Record(u32),
    Block(BlockRef),
    End,
}

/// The entries of one block.
pub struct Records<'a> {
    bits: Bits<'a>,
    width: u32,
    end: usize,
    inherited: &'a [Abbreviation],
    defined: Vec<Abbreviation>,
    blob: &'a [u8],
}

impl<'a> Records<'a> {
    pub fn new(bytes: &'a [u8], block: BlockRef, inherited: &'a [Abbreviation]) -> Self {
        Self {
            bits: Bits::new(bytes, block.start),
            width: block.width,
            end: block.end,
            inherited,
            defined: Vec::new(),
            blob: &[],
        }
    }

    /// The blocks of a file, which begin at byte `start`.
    pub fn top_level(bytes: &'a [u8], start: usize) -> Self {
        let file = BlockRef {
            id: 0,
            width: TOP_LEVEL_WIDTH,
            start: 8 * start,
            end: 8 * bytes.len(),
        };
        Self::new(bytes, file, &[])
    }

    pub fn byte_offset(&self) -> usize {
        self.bits.position.min(self.end) / 8
    }

    /// The bytes of the latest record that had any.
    pub fn blob(&self) -> &'a [u8] {
        self.blob
    }

    /// The code of the next record, past any inner blocks.
    #[inline(always)]
    pub fn next_record(&mut self, fields: &mut Vec<u64>) -> Result<Option<u32>> {
        loop {
            match self.next(fields)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    /// Reads an entry. The numbers of a record replace those in `fields`.
    #[inline(always)]
    pub fn next(&mut self, fields: &mut Vec<u64>) -> Result<Entry> {
        fields.clear();
        loop {
            // A copy stays in registers while `fields` is written.
            let mut bits = self.bits;
            let id = bits.fixed(self.width);
            let code = if let Some(index) = id.checked_sub(FIRST_ABBREVIATION) {
                let abbreviation = self.abbreviation(index as usize)?;
                let code = bits.field(abbreviation.code);
                fields.extend(abbreviation.fields.iter().map(|&field| bits.field(field)));
                match abbreviation.tail {
                    Tail::None => {}
                    Tail::Array(element) => self.array(&mut bits, element, fields)?,
                    tail => bits = self.text(bits, tail, fields)?,
                }
                code
            } else if id == UNABBREVIATED {
                let code = bits.vbr(6);
                self.array(&mut bits, Field::vbr(6), fields)?;
                code
            } else {
                self.bits = bits;
                match self.structure(id)? {
                    Some(entry) => return Ok(entry),
                    None => continue,
                }
            };
            self.bits.position = bits.position;
            self.check_end()?;
            return Ok(Entry::Record(u32::try_from(code).unwrap_or(u32::MAX)));
        }
    }

    #[inline(always)]
    fn abbreviation(&self, index: usize) -> Result<&Abbreviation> {
        (self.inherited.get(index))
            .or_else(|| self.defined.get(index - self.inherited.len()))
            .ok_or_else(|| corrupt("a record uses an abbreviation that is not defined"))
    }

    #[inline(always)]
    fn array(&self, bits: &mut Bits<'_>, element: Field, fields: &mut Vec<u64>) -> Result<()> {
        let len = bits.vbr(6);
        let room = self.end.saturating_sub(bits.position) as u64;
        if len.saturating_mul(element.width.max(1).into()) > room {
            return Err(corrupt("a record is longer than its block"));
        }
        fields.extend((0..len as usize).map(|_| bits.field(element)));
        Ok(())
    }

    /// Reads a tail of six-bit characters or of bytes.
    #[inline(never)]
    fn text(&mut self, mut bits: Bits<'a>, tail: Tail, fields: &mut Vec<u64>) -> Result<Bits<'a>> {
        if let Tail::Blob = tail {
            let len = bits.vbr(6) as usize;
            bits.align();
            self.blob = (bits.bytes.get(bits.position / 8..))
                .and_then(|rest| rest.get(..len))
                .ok_or_else(|| corrupt("a record is longer than the file"))?;
            bits.position += 8 * len;
            bits.align();
        } else {
            let start = fields.len();
            let element = Field::of(Encoding::Fixed(6)).expect("a scalar");
            self.array(&mut bits, element, fields)?;
            for field in &mut fields[start..] {
                *field = CHAR6[*field as usize].into();
            }
        }
        Ok(bits)
    }

    /// Reads an entry that is not a record. A definition gives `None`.
    #[inline(never)]
    fn structure(&mut self, id: u64) -> Result<Option<Entry>> {
        let entry = match id {
            END_BLOCK => Some(Entry::End),
            ENTER_BLOCK => Some(Entry::Block(self.step_over_block()?)),
            DEFINE_ABBREVIATION => {
                let abbreviation = self.definition();
                (self.defined).push(abbreviation.ok_or_else(|| corrupt("invalid abbreviation"))?);
                None
            }
            _ => unreachable!("records are read by the caller"),
        };
        self.check_end()?;
        Ok(entry)
    }

    fn step_over_block(&mut self) -> Result<BlockRef> {
        let (id, width) = (self.bits.vbr(8), self.bits.vbr(4));
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let start = self.bits.position;
        self.bits.position += 32 * words;
        if !(2..=32).contains(&width) {
            return Err(corrupt("a block has an invalid header"));
        }
        Ok(BlockRef {
            id: u32::try_from(id).unwrap_or(u32::MAX),
            width: width as u32,
            start,
            end: self.bits.position,
        })
    }

    fn definition(&mut self) -> Option<Abbreviation> {
        let bits = &mut self.bits;
        let count = Some(bits.vbr(5)).filter(|&count| count <= MAX_ABBREVIATION_STEPS)?;
        let step = |_| {
            if bits.fixed(1) == 1 {
                return Some(Encoding::Literal(bits.vbr(8)));
            }
            match bits.fixed(3) {
                kind @ (1 | 2) => match bits.vbr(5) {
                    0 => Some(Encoding::Literal(0)),
                    width @ 1..=32 if kind == 1 => Some(Encoding::Fixed(width as u32)),
                    width @ 2..=32 => Some(Encoding::Vbr(width as u32)),
                    _ => None,
                },
                3 => Some(Encoding::Array),
                4 => Some(Encoding::Char6),
                5 => Some(Encoding::Blob),
                _ => None,
            }
        };
        Abbreviation::new(&(0..count).map(step).collect::<Option<Vec<_>>>()?)
    }

    #[inline(always)]
    fn check_end(&self) -> Result<()> {
        if self.bits.position > self.end {
            return Err(corrupt("the data is cut short"));
        }
        Ok(())
    }
}

/// The numbers of a record that are still to be read.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn take(&mut self) -> Result<u64> {
        self.optional()
            .ok_or_else(|| corrupt("a record has too few fields"))
    }

    #[inline(always)]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    /// A field that older versions lack, or that is left out when it is zero.
    #[inline(always)]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    pub fn take_many(&mut self, count: u64) -> Result<&'a [u64]> {
        (self.0.split_off(..count as usize)).ok_or_else(|| corrupt("a record has too few fields"))
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The remaining fields, as characters.
    pub fn text(self) -> smallvec::SmallVec<[u8; 64]> {
        self.0.iter().map(|&field| field as u8).collect()
    }
}
