//! Lists that share one pool.

use std::ops::{Index, Range};

use super::{Column, Handle};

/// A run of entries in a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Self {
            start: range.start as u32,
            len: (range.end - range.start) as u32,
        }
    }

    /// Appends `items` to `pool` and returns where they went.
    #[inline]
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Self::new(start..pool.len())
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    /// The entries as handles, for a pool that is a [`Column`].
    #[inline]
    pub fn keys<K: Handle>(self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone {
        self.range().map(K::new)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// A frozen list for each handle, such as the predecessors of each block.
#[derive(Clone, Debug)]
pub struct Groups<K, V> {
    spans: Column<K, Span>,
    pool: Vec<V>,
}

impl<K, V> Default for Groups<K, V> {
    fn default() -> Self {
        Self {
            spans: Column::default(),
            pool: Vec::new(),
        }
    }
}

impl<K: Handle, V: Copy> Groups<K, V> {
    /// Sorts `pairs` into `len` groups by counting. Each group keeps the order of its pairs.
    pub fn from_pairs(len: usize, pairs: &[(K, V)]) -> Self {
        let mut spans = Column::filled(len, Span::default());
        for &(key, _) in pairs {
            spans[key].start += 1;
        }
        let mut next = 0;
        for span in spans.values_mut() {
            next += std::mem::replace(&mut span.start, next);
        }
        let mut pool: Vec<V> = pairs.iter().map(|&(_, value)| value).collect();
        for &(key, value) in pairs {
            let span = &mut spans[key];
            pool[(span.start + span.len) as usize] = value;
            span.len += 1;
        }
        Self { spans, pool }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }
}

impl<K: Handle, V> Index<K> for Groups<K, V> {
    type Output = [V];

    #[inline]
    fn index(&self, key: K) -> &[V] {
        &self.pool[self.spans[key].range()]
    }
}
