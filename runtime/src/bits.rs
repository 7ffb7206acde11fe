//! Reads the bit streams of the compact format: lowest bit first. Past the end, reads give `None`.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    /// How many bits one unaligned load is sure to deliver.
    const WINDOW: u32 = 56;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn skipping(mut self, bits: usize) -> Self {
        self.position = self.position.saturating_add(bits);
        self
    }

    /// Whether the position is inside the stream or at its end.
    pub fn is_in_bounds(self) -> bool {
        self.position <= self.bytes.len() * 8
    }

    #[inline]
    fn window(self) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        u64::from_le_bytes(word) >> (self.position % 8)
    }

    #[inline]
    pub fn fixed(&mut self, width: u32) -> Option<u64> {
        if width > Self::WINDOW {
            return Some(self.fixed(32)? | self.fixed(width.min(64) - 32)? << 32);
        }
        let value = self.window() & ((1 << width) - 1);
        *self = self.skipping(width as usize);
        self.is_in_bounds().then_some(value)
    }

    #[inline]
    pub fn flag(&mut self) -> Option<bool> {
        Some(self.fixed(1)? != 0)
    }

    /// Counts ones up to a zero, which is skipped, or up to `most`.
    #[inline]
    pub fn unary(&mut self, most: u32) -> Option<u32> {
        let ones = self.window().trailing_ones().min(most);
        self.fixed(most.min(ones + 1))?;
        Some(ones)
    }

    /// An exponential Golomb code of this `order`.
    #[inline]
    pub fn number(&mut self, order: u32) -> Option<u32> {
        let width = self.unary(33)? + order;
        u32::try_from((1 << width) + self.fixed(width)? - (1 << order)).ok()
    }

    /// As `number`, with the sign in the lowest bit.
    pub fn signed(&mut self, order: u32) -> Option<i32> {
        let number = self.number(order)?;
        Some((number >> 1) as i32 ^ -((number & 1) as i32))
    }

    /// Any 64 bits: a sign, then an odd factor and a power of two.
    pub fn wide(&mut self) -> Option<i64> {
        let is_negative = self.flag()?;
        let (width, shift) = (self.number(2)?, self.number(1)?);
        let magnitude = self.fixed(width)?.checked_shl(shift)? as i64;
        Some(if is_negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        })
    }
}
