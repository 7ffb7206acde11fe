//! The bitstream container: nested blocks of records, each record a code and a list of numbers.

mod bits;
mod reader;
mod writer;

pub use bits::Bits;
pub use reader::{BlockInfo, BlockRef, Buffer, Entry, Fields, RecordList, Records};
pub use writer::{Abbreviated, Writer};

/// The numbers that start an entry of a block. Those of abbreviations follow them.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// How wide those numbers are outside any block.
const TOP_LEVEL_WIDTH: u32 = 2;

/// The record of a block-info block that says whose abbreviations follow.
pub const SET_BLOCK: u32 = 1;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// One step of an abbreviation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Literal(u64),
    Fixed(u32),
    /// Chunks of this width, each with a top bit that says whether another follows.
    Vbr(u32),
    Char6,
    /// A length, then that many numbers in the next and last encoding.
    Array,
    Blob,
}

#[cfg(test)]
mod tests {
    use super::Encoding::*;
    use super::*;

    #[test]
    fn records_come_back_in_every_encoding() {
        let numbers = [0, 31, 32, 1 << 40, u64::MAX];
        let mut writer = Writer::default();
        writer.block(9, 4, |writer| {
            let mixed = writer.define(&[Literal(5), Fixed(3), Literal(7), Vbr(4), Array, Vbr(8)]);
            let blob = writer.define(&[Literal(6), Blob]);
            writer.record(4, &numbers);
            writer.record_with(&mixed, 5, &[6, 7, 1000, 1, u64::MAX]);
            writer.record_with(&mixed, 5, &[8, 7, 0]);
            writer.blob(&blob, &[], b"hello");
        });
        let bytes = writer.finish();

        let mut buffer = Buffer::default();
        let Ok(Entry::Block(block)) = Records::top_level(&bytes, 0).next(&mut buffer) else {
            panic!("a block was written")
        };
        let mut records = Records::new(&bytes, block, &[]);
        let expected: [(u32, &[u64]); _] = [
            (4, &numbers),
            (5, &[6, 7, 1000, 1, u64::MAX]),
            (5, &[8, 7, 0]),
            (6, &[]),
        ];
        for (code, numbers) in expected {
            assert_eq!(records.next_record(&mut buffer), Ok(Some(code)));
            assert_eq!(buffer.fields().0, numbers);
        }
        assert_eq!(records.blob(), b"hello");
        assert_eq!(records.next_record(&mut buffer), Ok(None));
    }
}
