//! Reads `.llvm_stackmaps`, version 3. Its records vary in size and are in no order, so a table is
//! parsed and checked once, into a list that can be searched.

use crate::record::{self, LiveOut, Location, Record, Root};

pub(crate) const VERSION: u8 = 3;

type RawLocation = [u8; 12];

/// Appends the records of the table at the start of `bytes`, and returns the table's size.
pub(crate) fn read_table<'a>(bytes: &'a [u8], records: &mut Vec<Record<'a>>) -> Option<usize> {
    let mut input = Input { bytes, taken: 4 };
    let [functions, constants, total] = [input.take()?, input.take()?, input.take()?]
        .map(|count| u32::from_le_bytes(count) as usize);
    let functions = input.list::<24>(functions)?;
    let constants = input.list::<8>(constants)?;
    let before = records.len();
    for function in functions {
        let [entry, frame_size, count] =
            [0, 1, 2].map(|field| u64::from_le_bytes(function.as_chunks().0[field]));
        for _ in 0..count {
            let id = u64::from_le_bytes(input.take()?);
            let offset = u32::from_le_bytes(input.take()?);
            let lists = input.lists(constants)?;
            records.push(Record {
                id,
                function: entry,
                address: entry.wrapping_add(offset.into()),
                frame_size: (frame_size != u64::MAX).then_some(frame_size),
                lists: record::Lists::Llvm(lists),
            });
        }
    }
    (records.len() - before == total).then_some(input.taken)
}

struct Input<'a> {
    bytes: &'a [u8],
    taken: usize,
}

impl<'a> Input<'a> {
    fn list<const SIZE: usize>(&mut self, count: usize) -> Option<&'a [[u8; SIZE]]> {
        let bytes = self.bytes.get(self.taken..)?.get(..count * SIZE)?;
        self.taken += bytes.len();
        Some(bytes.as_chunks().0)
    }

    fn take<const SIZE: usize>(&mut self) -> Option<[u8; SIZE]> {
        Some(self.list(1)?[0])
    }

    /// Two bytes of padding, a count, that many entries, and padding to a multiple of eight.
    fn counted<const SIZE: usize>(&mut self) -> Option<&'a [[u8; SIZE]]> {
        let [_, _, low, high] = self.take()?;
        let entries = self.list(u16::from_le_bytes([low, high]).into())?;
        self.taken = self.taken.next_multiple_of(8);
        Some(entries)
    }

    fn lists(&mut self, constants: &'a [[u8; 8]]) -> Option<Lists<'a>> {
        let all = Locations {
            raw: self.counted()?,
            constants,
        };
        let live_outs = self.counted()?;
        (all.count() == all.len()).then_some(Lists { all, live_outs })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lists<'a> {
    all: Locations<'a>,
    live_outs: &'a [[u8; 4]],
}

impl<'a> Lists<'a> {
    pub fn all(self) -> Locations<'a> {
        self.all
    }

    /// The convention, the flags and the length of the state, if the record starts with them.
    fn header(self) -> Option<(u16, u8, usize)> {
        let mut rest = self.all;
        let mut constant = || match rest.next()? {
            Location::Constant(value) => u16::try_from(value).ok(),
            _ => None,
        };
        let (convention, flags, length) = (constant()?, constant()?, constant()?.into());
        (flags < 4 && length <= rest.len()).then_some((convention, flags as u8, length))
    }

    pub fn safepoint(self) -> Option<(u16, u8)> {
        self.header()
            .map(|(convention, flags, _)| (convention, flags))
    }

    /// The state, the roots and the frame objects. Nothing but their kind sets the last apart.
    fn parts(self) -> [Locations<'a>; 3] {
        let parts = self.header().map_or([&[][..]; 3], |(_, _, length)| {
            let (state, rest) = self.all.raw[3..].split_at(length);
            let objects = rest.iter().rev().take_while(|raw| raw[0] == 2).count();
            let paired = (rest.len() - objects).next_multiple_of(2).min(rest.len());
            let (roots, objects) = rest.split_at(paired);
            [state, roots, objects]
        });
        parts.map(|raw| Locations { raw, ..self.all })
    }

    pub fn state(self) -> Locations<'a> {
        self.parts()[0]
    }

    pub fn roots(self) -> impl Iterator<Item = Root> + Clone + use<'a> {
        let mut locations = self.parts()[1];
        std::iter::from_fn(move || {
            Some(Root {
                base: locations.next()?,
                derived: locations.next()?,
            })
        })
    }

    pub fn objects(self) -> Locations<'a> {
        self.parts()[2]
    }

    pub fn live_outs(self) -> impl Iterator<Item = LiveOut> + use<'a> {
        self.live_outs.iter().map(|&[low, high, _, bytes]| LiveOut {
            register: u16::from_le_bytes([low, high]),
            bytes,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Locations<'a> {
    raw: &'a [RawLocation],
    constants: &'a [[u8; 8]],
}

impl Locations<'_> {
    pub fn len(&self) -> usize {
        self.raw.len()
    }
}

impl Iterator for Locations<'_> {
    type Item = Location;

    #[inline]
    fn next(&mut self) -> Option<Location> {
        let raw = self.raw.split_off_first()?;
        let bytes = u16::from_le_bytes([raw[2], raw[3]]);
        let base = u16::from_le_bytes([raw[4], raw[5]]);
        let offset = i32::from_le_bytes(raw.as_chunks().0[2]);
        Some(match raw[0] {
            1 => Location::Register {
                register: base,
                bytes,
            },
            2 => Location::Address { base, offset },
            3 => Location::Memory {
                base,
                offset,
                bytes,
            },
            4 => Location::Constant(offset.into()),
            5 => Location::Constant(i64::from_le_bytes(*self.constants.get(offset as usize)?)),
            _ => return None,
        })
    }
}
