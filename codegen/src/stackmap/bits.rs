//! Writes the bit streams of the compact format: lowest bit first.

#[derive(Clone, Debug, Default)]
pub(super) struct Bits {
    words: Vec<u64>,
    len: usize,
}

impl Bits {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    #[inline]
    pub fn fixed(&mut self, value: u64, width: u32) {
        debug_assert!(value.bit_width() <= width);
        let used = (self.len % 64) as u32;
        match self.words.last_mut() {
            Some(last) if used > 0 => {
                *last |= value << used;
                if used + width > 64 {
                    self.words.push(value >> (64 - used));
                }
            }
            _ if width > 0 => self.words.push(value),
            _ => {}
        }
        self.len += width as usize;
    }

    /// Writes `flag` and returns it.
    #[inline]
    pub fn flag(&mut self, flag: bool) -> bool {
        self.fixed(flag.into(), 1);
        flag
    }

    /// That many ones, and a zero unless there are `most` of them.
    #[inline]
    pub fn unary(&mut self, ones: u32, most: u32) {
        self.fixed((1 << ones) - 1, most.min(ones + 1));
    }

    /// An exponential Golomb code of this `order`.
    #[inline]
    pub fn number(&mut self, value: u32, order: u32) {
        let biased = u64::from(value) + (1 << order);
        let width = biased.ilog2();
        self.unary(width - order, 33);
        self.fixed(biased - (1 << width), width);
    }

    /// As `number`, with the sign in the lowest bit.
    #[inline]
    pub fn signed(&mut self, value: i32, order: u32) {
        self.number((value << 1 ^ value >> 31) as u32, order);
    }

    /// Any 64 bits: a sign, then an odd factor and a power of two.
    pub fn wide(&mut self, value: i64) {
        let shift = value.trailing_zeros() % 64;
        let factor = value.unsigned_abs() >> shift;
        self.flag(value < 0);
        self.number(factor.bit_width(), 2);
        self.number(shift, 1);
        self.fixed(factor, factor.bit_width());
    }

    pub fn append(&mut self, other: &Self) {
        for (index, &word) in other.words.iter().enumerate() {
            self.fixed(word, (other.len - index * 64).min(64) as u32);
        }
    }

    /// Appends the stream to `out`, padded to a multiple of four bytes.
    pub fn write_to(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.len.div_ceil(32) * 4;
        out.extend(self.words.iter().flat_map(|word| word.to_le_bytes()));
        out.truncate(end);
    }
}
