//! Vectors indexed by a handle.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use bumpalo::Bump;

use super::Handle;

/// One value for each handle of type `K`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column<K, V, Storage = Vec<V>> {
    rows: Storage,
    marker: PhantomData<fn(K) -> V>,
}

/// A column of fixed length in a worker's arena.
pub type Scratch<'a, K, V> = Column<K, V, &'a mut [V]>;

impl<K, V> Default for Column<K, V> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<K, V, Storage: Deref<Target = [V]>> From<Storage> for Column<K, V, Storage> {
    fn from(rows: Storage) -> Self {
        Self {
            rows,
            marker: PhantomData,
        }
    }
}

impl<K, V> FromIterator<V> for Column<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(rows: I) -> Self {
        Vec::from_iter(rows).into()
    }
}

impl<K: Handle, V> Column<K, V> {
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }

    pub fn filled(len: usize, value: V) -> Self
    where
        V: Clone,
    {
        vec![value; len].into()
    }

    #[inline]
    pub fn push(&mut self, value: V) -> K {
        let key = self.next_key();
        self.rows.push(value);
        key
    }

    pub fn pop(&mut self) -> Option<V> {
        self.rows.pop()
    }

    /// Overwrites row `key`, or appends it if it is the next one.
    #[inline]
    pub fn put(&mut self, key: K, value: V) {
        match self.rows.get_mut(key.index()) {
            Some(row) => *row = value,
            None => {
                debug_assert_eq!(key.index(), self.rows.len());
                self.rows.push(value);
            }
        }
    }

    /// The handle that `push` returns next.
    #[inline]
    pub fn next_key(&self) -> K {
        K::new(self.rows.len())
    }

    pub fn reserve(&mut self, additional: usize) {
        self.rows.reserve(additional);
    }

    pub fn resize(&mut self, len: usize, value: V)
    where
        V: Clone,
    {
        self.rows.resize(len, value);
    }

    pub fn clear(&mut self) {
        self.rows.clear();
    }

    pub fn into_vec(self) -> Vec<V> {
        self.rows
    }
}

impl<'a, K, V: Copy> Scratch<'a, K, V> {
    pub fn filled_in(arena: &'a Bump, len: usize, value: V) -> Self {
        Self {
            rows: arena.alloc_slice_fill_copy(len, value),
            marker: PhantomData,
        }
    }

    pub fn collected_in(arena: &'a Bump, rows: impl ExactSizeIterator<Item = V>) -> Self {
        Self {
            rows: arena.alloc_slice_fill_iter(rows),
            marker: PhantomData,
        }
    }
}

impl<K: Handle, V, Storage: Deref<Target = [V]>> Column<K, V, Storage> {
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.rows.get(key.index())
    }

    pub fn keys(
        &self,
    ) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V, Storage> {
        (0..self.rows.len()).map(K::new)
    }

    pub fn iter<'a>(&'a self) -> impl DoubleEndedIterator<Item = (K, &'a V)>
    where
        V: 'a,
    {
        self.rows
            .iter()
            .enumerate()
            .map(|(index, value)| (K::new(index), value))
    }

    #[inline]
    pub fn values(&self) -> &[V] {
        &self.rows
    }
}

impl<K: Handle, V, Storage: DerefMut<Target = [V]>> Column<K, V, Storage> {
    #[inline]
    pub fn values_mut(&mut self) -> &mut [V] {
        &mut self.rows
    }
}

impl<K: Handle, V, Storage: Deref<Target = [V]>> Index<K> for Column<K, V, Storage> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        &self.rows[key.index()]
    }
}

impl<K: Handle, V, Storage: DerefMut<Target = [V]>> IndexMut<K> for Column<K, V, Storage> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.rows[key.index()]
    }
}

/// A column that costs nothing until it is written: rows past its end read as the default.
#[derive(Clone, Debug)]
pub struct Sparse<K, V>(Column<K, V>);

impl<K, V> Default for Sparse<K, V> {
    fn default() -> Self {
        Self(Column::default())
    }
}

impl<K: Handle, V: Copy + Default + PartialEq> Sparse<K, V> {
    #[inline]
    pub fn get(&self, key: K) -> V {
        self.0.get(key).copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, key: K, value: V) {
        if key.index() >= self.0.len() {
            if value == V::default() {
                return;
            }
            // Rows are mostly written in order, so one call makes room for the next few too.
            self.0
                .resize((key.index() + 1).next_multiple_of(32), V::default());
        }
        self.0[key] = value;
    }

    /// Whether no row was written since the last `clear`.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The rows that do not hold the default.
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> {
        self.0
            .iter()
            .map(|(key, &value)| (key, value))
            .filter(|(_, value)| *value != V::default())
    }
}
