//! Objects, and a heap whose objects can all be moved.
//!
//! The upper half of an address names an object, and the lower half is an offset from [`START`].
//! For a heap object the name includes the number of collections so far, so that a reference which
//! missed one is known to be stale.

use sheaf_core::ir::{Global, Type, Types};

use super::datum::{Datum, Scalar, mask};
use crate::behaviour::{self, DATA_BYTES, DATA_WORDS, OBJECT_WORDS, OBJECTS};

const START: u64 = 1 << 31;
const HEAP: u64 = 1 << 62;
/// What a collection adds to a reference.
pub const EPOCH: u64 = (OBJECTS as u64) << 32;
/// What memory holds before it is written.
pub const JUNK: u8 = 0xa5;

#[derive(Clone, Debug, Default)]
pub struct Object {
    pub bytes: Vec<u8>,
    pub is_written: Vec<bool>,
    pub align: u64,
    pub is_dead: bool,
    pub is_constant: bool,
    pub function: Option<Global>,
}

impl Object {
    pub fn forget(&mut self) {
        self.bytes.fill(JUNK);
        self.is_written.fill(false);
    }

    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.bytes
            .as_chunks()
            .0
            .iter()
            .map(|&it| u64::from_le_bytes(it))
    }
}

pub struct Memory {
    /// Null's object, which is empty, then those of the heap, then all others.
    objects: Vec<Object>,
    /// What all collections so far have added to a reference.
    pub moved: u64,
}

impl Memory {
    pub fn new() -> Self {
        let mut memory = Self {
            objects: vec![Object::default()],
            // Far from any round number.
            moved: 0x9e37 * EPOCH,
        };
        for object in 0..OBJECTS {
            let word = |word| match (behaviour::initial_word(object, word), word < DATA_WORDS) {
                (data, true) => data,
                (field, false) => memory.reference(field as usize),
            };
            let bytes = Vec::from_iter((0..OBJECT_WORDS).map(word).flat_map(u64::to_le_bytes));
            memory.objects.push(Object {
                is_written: vec![true; bytes.len()],
                bytes,
                align: 16,
                ..Object::default()
            });
        }
        memory
    }

    pub fn allocate(&mut self, size: u64, align: u64) -> u64 {
        self.objects.push(Object {
            bytes: vec![JUNK; size as usize],
            is_written: vec![false; size as usize],
            align,
            ..Object::default()
        });
        (self.objects.len() as u64 - 1) << 32 | START
    }

    pub fn reference(&self, object: usize) -> u64 {
        (HEAP | (object as u64) << 32 | START) + self.moved
    }

    fn index(&self, address: u64) -> usize {
        match is_reference(address) {
            true => 1 + (address >> 32) as usize % OBJECTS,
            false => Some((address >> 32) as usize)
                .filter(|&index| (OBJECTS + 1..self.objects.len()).contains(&index))
                .unwrap_or(0),
        }
    }

    pub fn object(&mut self, address: u64) -> &mut Object {
        let index = self.index(address);
        &mut self.objects[index]
    }

    pub fn is_stale(&self, address: u64) -> bool {
        is_reference(address) && (address - HEAP) / EPOCH != self.moved / EPOCH
    }

    /// Whether `size` bytes from `address` on lie in one object.
    pub fn holds(&self, address: u64, size: u64) -> bool {
        let length = self.objects[self.index(address)].bytes.len() as u64;
        (offset(address).checked_add(size)).is_some_and(|end| end <= length)
    }

    /// `None` unless `address` is null, or lies in or just past an object of the heap as it is now.
    pub fn portable(&self, address: u64) -> Option<u64> {
        let is_good = is_reference(address) && !self.is_stale(address) && self.holds(address, 0);
        let portable = || behaviour::portable_reference(self.index(address) - 1, offset(address));
        (address == 0).then_some(0).or(is_good.then(portable))
    }

    /// Says why an access is undefined, whether it reads or writes.
    pub fn check(&mut self, address: u64, size: u64, align: u64) -> Result<(), &'static str> {
        if self.is_stale(address) {
            Err("a reference was not relocated")
        } else if !self.holds(address, size) {
            Err("an access is out of bounds")
        } else if !(self.object(address).align | offset(address)).is_multiple_of(align) {
            Err("an access is misaligned")
        } else {
            Ok(())
        }
    }

    /// Moves every object.
    pub fn collect(&mut self) {
        self.moved += EPOCH;
        for object in &mut self.objects[1..=OBJECTS] {
            for field in object.bytes[DATA_BYTES..].as_chunks_mut().0 {
                let reference = u64::from_le_bytes(*field);
                if reference != 0 {
                    *field = reference.wrapping_add(EPOCH).to_le_bytes();
                }
            }
        }
    }

    pub fn digest(&self, variables: &[u64]) -> u64 {
        let variables = (variables.iter()).flat_map(|&it| self.objects[self.index(it)].words());
        let heap = self.objects[1..=OBJECTS].iter();
        let heap = heap.flat_map(|it| it.words().enumerate());
        let heap = heap.map(|(index, word)| match index < DATA_WORDS {
            true => word,
            false => self.portable(word).unwrap_or(word),
        });
        behaviour::digest(variables.chain(heap))
    }
}

pub fn is_reference(address: u64) -> bool {
    address & !(HEAP - 1) == HEAP
}

pub fn is_same_object(left: u64, right: u64) -> bool {
    left >> 32 == right >> 32
}

pub fn offset(address: u64) -> u64 {
    (address & u64::from(u32::MAX)).wrapping_sub(START)
}

/// The bits in a scalar, or in a lane of a vector.
pub fn lane_width(types: &Types, ty: Type) -> u32 {
    let lane = types.scalar_of(ty);
    types.int_bits(lane).or(lane.float_bits()).unwrap_or(64)
}

/// Writes `datum` at the start of `bytes`. The lanes of a vector are packed.
pub fn encode(types: &Types, ty: Type, datum: &Datum, bytes: &mut [u8]) {
    let width = lane_width(types, ty) as usize;
    for (index, member) in datum.members().iter().enumerate() {
        if types.is_aggregate(ty) {
            let (ty, start) = member_at(types, ty, index);
            encode(types, ty, member, &mut bytes[start..]);
            continue;
        }
        let (bits, start) = (member.scalar().bits, index * width);
        if width.is_multiple_of(8) {
            bytes[start / 8..][..width / 8].copy_from_slice(&bits.to_le_bytes()[..width / 8]);
            continue;
        }
        for (bit, place) in (start..start + width).enumerate() {
            bytes[place / 8] &= !(1 << (place % 8));
            bytes[place / 8] |= ((bits >> bit & 1) as u8) << (place % 8);
        }
    }
}

pub fn decode(types: &Types, ty: Type, bytes: &[u8]) -> Datum {
    let width = lane_width(types, ty);
    let member = |index: usize| {
        if types.is_aggregate(ty) {
            let (ty, start) = member_at(types, ty, index);
            return decode(types, ty, &bytes[start..]);
        }
        let start = index * width as usize;
        let (rest, mut window) = (&bytes[start / 8..], [0; 16]);
        let length = rest.len().min(16);
        window[..length].copy_from_slice(&rest[..length]);
        Scalar::new(u128::from_le_bytes(window) >> (start % 8) & mask(width)).into()
    };
    match types.member_count(ty) {
        Some(count) => (0..count as usize).map(member).collect(),
        None => member(0),
    }
}

fn member_at(types: &Types, aggregate: Type, index: usize) -> (Type, usize) {
    let ty = types.member(aggregate, index as u64).expect("a member");
    (ty, types.member_offset(aggregate, index as u64) as usize)
}
