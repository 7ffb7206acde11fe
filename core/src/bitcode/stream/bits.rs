//! Reads numbers from a string of bits, a word at a time. Bits past its end are zeros.

use super::Encoding;

/// How many bits one load is sure to give.
pub const WINDOW_BITS: u32 = 57;

/// A place in a string of bits.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    /// At least the next [`WINDOW_BITS`].
    #[inline(always)]
    pub fn window(&self) -> u64 {
        let start = self.position / 8;
        let word = match self.bytes.get(start..start + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("eight bytes")),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    pub fn fixed(&mut self, width: u32) -> u64 {
        let value = self.window() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    #[inline(always)]
    pub fn vbr(&mut self, width: u32) -> u64 {
        self.field(Field::vbr(width))
    }

    #[inline(always)]
    pub fn field(&mut self, field: Field) -> u64 {
        let window = self.window();
        if window & field.more != 0 {
            return self.chunks(window, field);
        }
        self.position += field.width as usize;
        window & field.mask | field.literal
    }

    /// Reads fields whose first chunks all lie in `window`, which is loaded again only after a
    /// number that has more.
    #[inline(always)]
    pub fn packed_fields(&mut self, mut window: u64, fields: &[Field], slots: &mut [u64]) {
        for (slot, field) in slots.iter_mut().zip(fields) {
            if window & field.more == 0 {
                *slot = window & field.mask | field.literal;
                window >>= field.width;
                self.position += field.width as usize;
            } else {
                *slot = self.chunks(self.window(), *field);
                window = self.window();
            }
        }
    }

    /// A number of two chunks or more, which `window` starts with.
    #[inline(always)]
    fn chunks(&mut self, mut window: u64, field: Field) -> u64 {
        let (mut value, mut shift, mut used) = (window & field.mask, 0, field.width);
        while used + field.width <= WINDOW_BITS {
            window >>= field.width;
            shift += field.width - 1;
            used += field.width;
            value |= (window & field.mask) << shift;
            if window & field.more == 0 {
                self.position += used as usize;
                return value;
            }
        }
        (value, self.position) = self.long_number(field.width);
        value
    }

    /// A number that one window may not hold, and the position after it.
    #[cold]
    fn long_number(mut self, width: u32) -> (u64, usize) {
        let (field, mut value) = (Field::vbr(width), 0);
        for shift in (0..u64::BITS).step_by(width as usize - 1) {
            let chunk = self.fixed(width);
            value |= (chunk & field.mask) << shift;
            if chunk & field.more == 0 {
                return (value, self.position);
            }
        }
        // The number is too long, which the record's own check reports.
        (value, 8 * self.bytes.len() + 1)
    }

    /// Fills `slots` with numbers of one fixed width, a window at a time.
    pub fn fixed_run(&mut self, Field { mask, width, .. }: Field, slots: &mut [u64]) {
        for run in slots.chunks_mut((WINDOW_BITS / width) as usize) {
            let mut window = self.window();
            self.position += width as usize * run.len();
            for slot in run {
                *slot = window & mask;
                window >>= width;
            }
        }
    }

    pub fn align(&mut self) {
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
pub struct Field {
    pub literal: u64,
    pub mask: u64,
    /// The bit that says that another chunk follows.
    pub more: u64,
    pub width: u32,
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

    pub fn of(encoding: Encoding) -> Option<Self> {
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
