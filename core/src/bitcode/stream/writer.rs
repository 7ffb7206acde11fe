//! Writes a bitstream.

use super::{
    DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Encoding, FIRST_ABBREVIATION, TOP_LEVEL_WIDTH,
    UNABBREVIATED,
};

/// An abbreviation that has been defined. Its first step is the code of its records.
pub struct Abbreviated {
    id: u64,
    steps: Box<[Encoding]>,
}

impl Abbreviated {
    fn fits(&self, fields: &[u64]) -> bool {
        let fits = |step: Encoding, field: u64| match step {
            Encoding::Literal(literal) => field == literal,
            Encoding::Fixed(width) => field >> width == 0,
            step => matches!(step, Encoding::Vbr(_)),
        };
        let (scalars, element) = self.split();
        let Some((first, rest)) = fields.split_at_checked(scalars.len()) else {
            return false;
        };
        scalars
            .iter()
            .zip(first)
            .all(|(&it, &field)| fits(it, field))
            && (rest.iter()).all(|&field| element.is_some_and(|it| fits(it, field)))
    }

    /// The steps between the code and any array or blob, and the encoding of an array's elements.
    fn split(&self) -> (&[Encoding], Option<Encoding>) {
        match &self.steps[1..] {
            [scalars @ .., Encoding::Array, element] => (scalars, Some(*element)),
            [scalars @ .., Encoding::Blob] | scalars => (scalars, None),
        }
    }
}

/// A growing bitstream.
pub struct Writer {
    bytes: Vec<u8>,
    /// Fewer than 32 bits that are not yet in `bytes`.
    pending: u64,
    pending_bits: u32,
    width: u32,
    /// The id of the next abbreviation to be defined.
    next_id: u64,
}

impl Default for Writer {
    fn default() -> Self {
        Self::with_width(TOP_LEVEL_WIDTH)
    }
}

impl Writer {
    /// For the contents of a block that is written apart and then [embedded](Self::embed).
    pub fn with_width(width: u32) -> Self {
        Self {
            bytes: Vec::new(),
            pending: 0,
            pending_bits: 0,
            width,
            next_id: FIRST_ABBREVIATION,
        }
    }

    /// The bytes so far, padded to a whole word.
    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }

    #[inline]
    pub fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= 32 {
            self.bytes.extend((self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    #[inline]
    pub fn vbr(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, self.pending_bits.wrapping_neg() % 32);
    }

    /// Continues with what `other` holds, which must have no block or blob.
    pub fn append(&mut self, other: Self) {
        for &word in other.bytes.as_chunks().0 {
            self.fixed(u32::from_le_bytes(word).into(), 32);
        }
        self.fixed(other.pending, other.pending_bits);
    }

    /// Writes a block whose entries start with numbers of `width` bits.
    pub fn block<T>(&mut self, id: u32, width: u32, fill: impl FnOnce(&mut Self) -> T) -> T {
        let mut contents = Self::with_width(width);
        let result = fill(&mut contents);
        self.embed(id, contents);
        result
    }

    pub fn embed(&mut self, id: u32, mut contents: Self) {
        self.fixed(ENTER_BLOCK, self.width);
        self.vbr(id.into(), 8);
        self.vbr(contents.width.into(), 4);
        self.align();
        contents.fixed(END_BLOCK, contents.width);
        let bytes = contents.finish();
        self.fixed(bytes.len() as u64 / 4, 32);
        self.bytes.extend(bytes);
    }

    /// In a block-info block: the abbreviations that follow are those of blocks with this id.
    pub fn describe_block(&mut self, id: u32) {
        self.record(super::SET_BLOCK, &[id.into()]);
        self.next_id = FIRST_ABBREVIATION;
    }

    pub fn define(&mut self, steps: &[Encoding]) -> Abbreviated {
        self.fixed(DEFINE_ABBREVIATION, self.width);
        self.vbr(steps.len() as u64, 5);
        for &step in steps {
            let (kind, width) = match step {
                Encoding::Literal(literal) => {
                    self.fixed(1, 1);
                    self.vbr(literal, 8);
                    continue;
                }
                Encoding::Fixed(width) => (1, Some(width)),
                Encoding::Vbr(width) => (2, Some(width)),
                Encoding::Array => (3, None),
                Encoding::Char6 => (4, None),
                Encoding::Blob => (5, None),
            };
            self.fixed(kind << 1, 4);
            if let Some(width) = width {
                self.vbr(width.into(), 5);
            }
        }
        self.next_id += 1;
        Abbreviated {
            id: self.next_id - 1,
            steps: steps.into(),
        }
    }

    pub fn record(&mut self, code: u32, fields: &[u64]) {
        self.fixed(UNABBREVIATED, self.width);
        self.vbr(code.into(), 6);
        self.vbr(fields.len() as u64, 6);
        fields.iter().for_each(|&field| self.vbr(field, 6));
    }

    /// A record of `leading` fields and then the characters of `text`.
    pub fn text(&mut self, code: u32, leading: &[u64], text: &[u8]) {
        let characters = text.iter().map(|&byte| u64::from(byte));
        let fields: Vec<u64> = leading.iter().copied().chain(characters).collect();
        self.record(code, &fields);
    }

    /// Writes a record through the abbreviation, if it fits that.
    pub fn record_with(&mut self, abbreviation: &Abbreviated, code: u32, fields: &[u64]) {
        self.record_with_any(std::slice::from_ref(abbreviation), code, fields);
    }

    /// Writes a record through the first of the abbreviations that it fits, if any.
    pub fn record_with_any(&mut self, abbreviations: &[Abbreviated], code: u32, fields: &[u64]) {
        let fits =
            |it: &&Abbreviated| it.steps[0] == Encoding::Literal(code.into()) && it.fits(fields);
        let Some(abbreviation) = abbreviations.iter().find(fits) else {
            return self.record(code, fields);
        };
        let rest = self.scalars(abbreviation, fields);
        if let (_, Some(element)) = abbreviation.split() {
            self.vbr(rest.len() as u64, 6);
            rest.iter().for_each(|&field| self.scalar(element, field));
        }
    }

    pub fn blob(&mut self, abbreviation: &Abbreviated, fields: &[u64], blob: &[u8]) {
        self.scalars(abbreviation, fields);
        self.vbr(blob.len() as u64, 6);
        self.align();
        self.bytes.extend_from_slice(blob);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    /// Starts an abbreviated record, and returns the fields that are left for its array.
    fn scalars<'f>(&mut self, abbreviation: &Abbreviated, fields: &'f [u64]) -> &'f [u64] {
        self.fixed(abbreviation.id, self.width);
        let (scalars, _) = abbreviation.split();
        for (&step, &field) in scalars.iter().zip(fields) {
            self.scalar(step, field);
        }
        &fields[scalars.len()..]
    }

    #[inline]
    fn scalar(&mut self, step: Encoding, field: u64) {
        match step {
            Encoding::Fixed(width) => self.fixed(field, width),
            Encoding::Vbr(width) => self.vbr(field, width),
            _ => {}
        }
    }
}
