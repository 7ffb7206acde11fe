//! A heap that copies all its objects at each collection, and spoils the old copies.

use crate::behaviour::{self, DATA_WORDS, OBJECT_WORDS, OBJECTS};

/// A stale reference is seen for what it is unless it missed a multiple of this many collections.
const SPACES: usize = 61;
const SPOILED: u64 = 0xdbdb_dbdb_dbdb_dbdb;

/// The padding sets an address just past one object apart from the start of the next.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Object([u64; OBJECT_WORDS]);

pub struct Heap {
    spaces: Vec<[Object; OBJECTS]>,
    current: usize,
}

impl Heap {
    pub fn new() -> Self {
        let spaces = vec![[Object([SPOILED; OBJECT_WORDS]); OBJECTS]; SPACES];
        let mut heap = Self { spaces, current: 0 };
        for object in 0..OBJECTS {
            for word in 0..OBJECT_WORDS {
                let initial = behaviour::initial_word(object, word);
                heap.spaces[0][object].0[word] = match word < DATA_WORDS {
                    true => initial,
                    false => heap.reference(initial as usize),
                };
            }
        }
        heap
    }

    pub fn reference(&self, object: usize) -> u64 {
        (&raw const self.spaces[self.current][object]).expose_provenance() as u64
    }

    /// The object that `address` points into, and its offset there.
    fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let (distance, size) = (
            address.wrapping_sub(self.reference(0)),
            size_of::<Object>() as u64,
        );
        let object = (distance / size) as usize;
        (object < OBJECTS).then_some((object, distance % size))
    }

    pub fn portable(&self, address: u64) -> u64 {
        let place = self.locate(address);
        place.map_or(address, |it| behaviour::portable_reference(it.0, it.1))
    }

    /// Where the next collection puts an object. `None` if `address` is not the start of one.
    pub fn destination(&self, address: u64) -> Option<u64> {
        let (object, _) = self.locate(address).filter(|it| it.1 == 0)?;
        let next = &self.spaces[(self.current + 1) % SPACES];
        Some((&raw const next[object]).expose_provenance() as u64)
    }

    pub fn collect(&mut self) {
        let mut objects = self.spaces[self.current];
        for field in objects.iter_mut().flat_map(|it| &mut it.0[DATA_WORDS..]) {
            *field = self.destination(*field).unwrap_or(*field);
        }
        self.spaces[self.current].fill(Object([SPOILED; OBJECT_WORDS]));
        self.current = (self.current + 1) % SPACES;
        self.spaces[self.current] = objects;
    }

    /// With portable references.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.spaces[self.current].iter().flat_map(|object| {
            let (data, fields) = object.0.split_at(DATA_WORDS);
            (data.iter().copied()).chain(fields.iter().map(|&it| self.portable(it)))
        })
    }
}
