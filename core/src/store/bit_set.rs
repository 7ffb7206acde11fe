//! A set of handles, one bit each.

use std::marker::PhantomData;

use super::Handle;

/// A set that grows as needed, so it can hold handles minted after it was made.
#[derive(Clone, Debug)]
pub struct BitSet<K> {
    words: Vec<u64>,
    marker: PhantomData<fn(K)>,
}

impl<K> Default for BitSet<K> {
    fn default() -> Self {
        Self {
            words: Vec::new(),
            marker: PhantomData,
        }
    }
}

impl<K: Handle> BitSet<K> {
    pub fn with_capacity(len: usize) -> Self {
        Self {
            words: vec![0; len.div_ceil(64)],
            marker: PhantomData,
        }
    }

    #[inline]
    pub fn contains(&self, key: K) -> bool {
        self.words
            .get(key.index() / 64)
            .is_some_and(|word| word >> (key.index() % 64) & 1 != 0)
    }

    /// Returns whether `key` is new.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        let (index, bit) = (key.index() / 64, 1 << (key.index() % 64));
        if index >= self.words.len() {
            self.words.resize(index + 1, 0);
        }
        let is_new = self.words[index] & bit == 0;
        self.words[index] |= bit;
        is_new
    }

    #[inline]
    pub fn remove(&mut self, key: K) {
        if let Some(word) = self.words.get_mut(key.index() / 64) {
            *word &= !(1 << (key.index() % 64));
        }
    }

    pub fn clear(&mut self) {
        self.words.fill(0);
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = K> {
        self.words.iter().enumerate().flat_map(|(index, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
                rest &= rest - 1;
                Some(K::new(index * 64 + bit))
            })
        })
    }
}
