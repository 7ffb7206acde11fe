//! Reads the blocks and records of a bitstream.
//!
//! Bits past the end of the file read as zeros, so a field needs no check of its own: each record
//! is checked once against the end of its block. A block inside another is always stepped over, and
//! is read through a [`Records`] of its own, from any thread.

use std::ops::Range;

use smallvec::SmallVec;

use super::bits::{Bits, Field, WINDOW_BITS};
use super::{
    CHAR6, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Encoding, FIRST_ABBREVIATION, SET_BLOCK,
    TOP_LEVEL_WIDTH, UNABBREVIATED,
};
use crate::Result;
use crate::bitcode::corrupt;

/// Literals take no bits, so a longer abbreviation could make a small file take very long to read.
const MAX_ABBREVIATION_STEPS: usize = 64;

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
    /// If the code is a literal, the widths of the fields together. Otherwise more than a window.
    packed_width: u32,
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
        let mut prepared = Vec::with_capacity(fields.len());
        for &field in fields {
            prepared.push(Field::of(field)?);
        }
        let fields = prepared.into_boxed_slice();
        Some(Self {
            code: Field::of(code)?,
            packed_width: match code {
                Encoding::Literal(_) => fields.iter().map(|field| field.width).sum(),
                _ => WINDOW_BITS + 1,
            },
            fields,
            tail,
        })
    }

    /// Reads the code and the fields with a load for each. Returns the code and the position after.
    #[inline(never)]
    fn read_singly(&self, mut bits: Bits<'_>, slots: &mut [u64]) -> (u64, usize) {
        let code = bits.field(self.code);
        for (slot, &field) in slots.iter_mut().zip(&self.fields) {
            *slot = bits.field(field);
        }
        (code, bits.position)
    }
}

/// The numbers of the latest record. Its slots are written in place, and only ever grow.
pub struct Buffer {
    slots: Vec<u64>,
    len: usize,
}

impl Default for Buffer {
    fn default() -> Self {
        Self {
            slots: vec![0; MAX_ABBREVIATION_STEPS],
            len: 0,
        }
    }
}

impl Buffer {
    #[inline(always)]
    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.slots[..self.len])
    }

    /// The slots of `count` more numbers.
    #[inline(always)]
    fn extend(&mut self, count: usize) -> &mut [u64] {
        let start = self.len;
        self.len += count;
        if self.len > self.slots.len() {
            self.grow();
        }
        &mut self.slots[start..self.len]
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.resize(self.len, 0);
    }
}

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub struct BlockInfo([Vec<Abbreviation>; 32]);

impl BlockInfo {
    pub fn read(bytes: &[u8], block: BlockRef) -> Result<Self> {
        let mut info = Self::default();
        let mut records = Records::new(bytes, block, &[]);
        let (mut buffer, mut target) = (Buffer::default(), None);
        loop {
            let code = records.next_record(&mut buffer)?;
            if let Some(list) = target.and_then(|id: u64| info.0.get_mut(id as usize)) {
                list.append(&mut records.defined);
            }
            records.defined.clear();
            match code {
                None => return Ok(info),
                Some(SET_BLOCK) => target = buffer.fields().optional(),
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
    pub fn next_record(&mut self, buffer: &mut Buffer) -> Result<Option<u32>> {
        loop {
            match self.next(buffer)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    /// Reads an entry. The numbers of a record replace those in `buffer`.
    #[inline(always)]
    pub fn next(&mut self, buffer: &mut Buffer) -> Result<Entry> {
        loop {
            // A copy stays in registers while the buffer is written.
            let mut bits = self.bits;
            let window = bits.window();
            let id = window & ((1 << self.width) - 1);
            bits.position += self.width as usize;
            buffer.len = 0;
            let mut code;
            if let Some(index) = id.checked_sub(FIRST_ABBREVIATION) {
                let abbreviation = self.abbreviation(index as usize)?;
                let (fields, slots) = (&abbreviation.fields, &mut buffer.slots[..]);
                code = abbreviation.code.literal;
                if self.width + abbreviation.packed_width <= WINDOW_BITS {
                    bits.packed_fields(window >> self.width, fields, slots);
                } else {
                    (code, bits.position) = abbreviation.read_singly(bits, slots);
                }
                buffer.len = fields.len();
                match abbreviation.tail {
                    Tail::None => {}
                    Tail::Array(element) if element.more != 0 => {
                        for slot in self.array(&mut bits, element.width, buffer)? {
                            *slot = bits.field(element);
                        }
                    }
                    tail => bits.position = self.text(bits, tail, buffer)?,
                }
            } else if id == UNABBREVIATED {
                code = bits.vbr(6);
                for slot in self.array(&mut bits, 6, buffer)? {
                    *slot = bits.vbr(6);
                }
            } else {
                self.bits = bits;
                match self.structure(id)? {
                    Some(entry) => return Ok(entry),
                    None => continue,
                }
            }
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

    /// Reads the length of an array whose elements take `width` bits or more, and makes room for it.
    #[inline(always)]
    fn array<'b>(
        &self,
        bits: &mut Bits<'_>,
        width: u32,
        buffer: &'b mut Buffer,
    ) -> Result<&'b mut [u64]> {
        let len = bits.vbr(6);
        let room = self.end.saturating_sub(bits.position) as u64;
        if len.saturating_mul(width.into()) > room {
            return Err(corrupt("a record is longer than its block"));
        }
        Ok(buffer.extend(len as usize))
    }

    /// Reads a tail whose elements have one width, as characters do. Returns the position after it.
    #[inline(never)]
    fn text(&mut self, mut bits: Bits<'a>, tail: Tail, buffer: &mut Buffer) -> Result<usize> {
        match tail {
            Tail::Array(Field {
                width: 0, literal, ..
            }) => self.array(&mut bits, 1, buffer)?.fill(literal),
            Tail::Array(element) => {
                let slots = self.array(&mut bits, element.width, buffer)?;
                bits.fixed_run(element, slots);
            }
            Tail::Char6Array => {
                let slots = self.array(&mut bits, 6, buffer)?;
                bits.fixed_run(Field::of(Encoding::Fixed(6)).expect("a scalar"), slots);
                (slots.iter_mut()).for_each(|slot| *slot = CHAR6[*slot as usize % 64].into());
            }
            Tail::Blob => {
                let len = bits.vbr(6) as usize;
                bits.align();
                self.blob = (bits.bytes.get(bits.position / 8..))
                    .and_then(|rest| rest.get(..len))
                    .ok_or_else(|| corrupt("a record is longer than the file"))?;
                bits.position += 8 * len;
                bits.align();
            }
            Tail::None => {}
        }
        Ok(bits.position)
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
        let count = Some(bits.vbr(5)).filter(|&count| count <= MAX_ABBREVIATION_STEPS as u64)?;
        let mut steps = [Encoding::Array; MAX_ABBREVIATION_STEPS];
        let steps = &mut steps[..count as usize];
        for step in &mut *steps {
            *step = match bits.fixed(1) {
                1 => Encoding::Literal(bits.vbr(8)),
                _ => match bits.fixed(3) {
                    kind @ (1 | 2) => match bits.vbr(5) {
                        0 => Encoding::Literal(0),
                        width @ 1..=32 if kind == 1 => Encoding::Fixed(width as u32),
                        width @ 2..=32 => Encoding::Vbr(width as u32),
                        _ => return None,
                    },
                    3 => Encoding::Array,
                    4 => Encoding::Char6,
                    5 => Encoding::Blob,
                    _ => return None,
                },
            };
        }
        Abbreviation::new(steps)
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
    pub fn text(self) -> SmallVec<u8, 64> {
        let mut text = smallvec::from_elem(0, self.0.len());
        for (byte, &field) in text.iter_mut().zip(self.0) {
            *byte = field as u8;
        }
        text
    }
}

/// Records that are kept to be looked at later.
#[derive(Default)]
pub struct RecordList {
    records: Vec<(u32, Range<usize>)>,
    pool: Vec<u64>,
}

impl RecordList {
    pub fn push(&mut self, code: u32, fields: Fields<'_>) {
        let start = self.pool.len();
        self.pool.extend_from_slice(fields.0);
        self.records.push((code, start..self.pool.len()));
    }

    pub fn get(&self, index: usize) -> (u32, Fields<'_>) {
        let (code, range) = &self.records[index];
        (*code, Fields(&self.pool[range.clone()]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Fields<'_>)> {
        (0..self.records.len()).map(|index| self.get(index))
    }
}
