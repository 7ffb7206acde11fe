//! Gives equal values the same handle, from any thread.
//!
//! Handles depend on which thread came first, so nothing may be ordered or printed by them.

use std::borrow::Borrow;
use std::hash::Hash;
use std::ops::Index;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::Handle;

/// An append-only table of distinct values. Reading by handle takes no lock.
pub struct Interner<K, V> {
    handles: DashMap<V, K, FxBuildHasher>,
    values: boxcar::Vec<V>,
}

impl<K, V: Hash + Eq> Default for Interner<K, V> {
    fn default() -> Self {
        // A fixed count spares each table a system call to count the processors.
        const SHARDS: usize = 32;
        Self {
            handles: DashMap::with_hasher_and_shard_amount(FxBuildHasher, SHARDS),
            values: boxcar::Vec::new(),
        }
    }
}

impl<K: Handle, V: Hash + Eq + Clone> Interner<K, V> {
    pub fn intern(&self, value: V) -> K {
        self.find(&value).unwrap_or_else(|| self.insert(value))
    }

    /// Like `intern`, but makes an owned value only if it is new.
    pub fn intern_borrowed<Q>(&self, value: &Q) -> K
    where
        Q: Hash + Eq + ?Sized,
        V: Borrow<Q> + for<'a> From<&'a Q>,
    {
        self.find(value)
            .unwrap_or_else(|| self.insert(value.into()))
    }

    pub fn find<Q>(&self, value: &Q) -> Option<K>
    where
        Q: Hash + Eq + ?Sized,
        V: Borrow<Q>,
    {
        self.handles.get(value).map(|entry| *entry)
    }

    fn insert(&self, value: V) -> K {
        *self
            .handles
            .entry(value.clone())
            .or_insert_with(|| K::new(self.values.push(value)))
    }
}

impl<K: Handle, V> Index<K> for Interner<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.values[key.index()]
    }
}
