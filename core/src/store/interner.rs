//! Gives equal values the same handle, from any thread.
//!
//! Handles depend on which thread came first, so nothing may be ordered or printed by them.

use std::borrow::{Borrow, Cow};
use std::hash::Hash;
use std::ops::Index;
use std::sync::OnceLock;

use dashmap::DashMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Handle;

/// A map for many threads. A fixed count of shards spares it a system call to count processors, and
/// a low one keeps a small module cheap.
pub fn shared_map<K: Hash + Eq, V>() -> DashMap<K, V, FxBuildHasher> {
    DashMap::with_hasher_and_shard_amount(FxBuildHasher, 4)
}

/// Makes room for about `count` more entries, and for more threads, if they are many.
pub fn reserve_shared<K: Hash + Eq, V>(map: &mut DashMap<K, V, FxBuildHasher>, count: usize) {
    const SHARDS: usize = 32;
    if count > 2 * SHARDS {
        let capacity = map.len() + count * 9 / 8;
        let larger =
            DashMap::with_capacity_and_hasher_and_shard_amount(capacity, FxBuildHasher, SHARDS);
        let old = std::mem::replace(map, larger);
        map.extend(old);
    }
}

/// The first values of every interner of one kind, made once in a process. So a new module costs
/// next to nothing, and the commonest values are found without a lock.
pub struct Preset<K, V> {
    handles: FxHashMap<V, K>,
    values: Vec<V>,
}

impl<K: Handle, V: Hash + Eq + Clone> FromIterator<V> for Preset<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let values = Vec::from_iter(values);
        let handles = values.iter().cloned().zip((0..).map(K::new)).collect();
        Self { handles, values }
    }
}

/// An append-only table of distinct values. Reading by handle takes no lock.
pub struct Interner<K: 'static, V: Clone + 'static> {
    preset_handles: &'static FxHashMap<V, K>,
    /// The values of the preset, and any that [`Interner::settle`] has added.
    settled: Cow<'static, [V]>,
    handles: OnceLock<DashMap<V, K, FxBuildHasher>>,
    /// Their handles continue those of `settled`.
    values: boxcar::Vec<V>,
}

impl<K: Handle, V: Hash + Eq + Clone> Interner<K, V> {
    pub fn new(preset: &'static Preset<K, V>) -> Self {
        Self {
            preset_handles: &preset.handles,
            settled: Cow::Borrowed(&preset.values),
            handles: OnceLock::new(),
            values: boxcar::Vec::new(),
        }
    }

    pub fn reserve(&mut self, count: usize) {
        let mut handles = self.handles.take().unwrap_or_else(shared_map);
        reserve_shared(&mut handles, count);
        self.handles = handles.into();
    }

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
        let preset = self.preset_handles.get(value).copied();
        preset.or_else(|| Some(*self.handles.get()?.get(value)?))
    }

    /// For a value that `find` did not find.
    pub(crate) fn insert(&self, value: V) -> K {
        let entry = self.handles.get_or_init(shared_map).entry(value.clone());
        *entry.or_insert_with(|| K::new(self.settled.len() + self.values.push(value)))
    }
}

impl<K: Handle, V: Clone> Index<K> for Interner<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        let late = || self.late(key.index());
        self.settled.get(key.index()).unwrap_or_else(late)
    }
}

impl<K, V: Clone> Interner<K, V> {
    /// Moves the values so far to where they are quickest to read, if there are enough to matter.
    pub fn settle(&mut self) {
        if self.values.count() >= 32 {
            self.settled
                .to_mut()
                .extend(std::mem::take(&mut self.values));
        }
    }

    #[inline(never)]
    fn late(&self, index: usize) -> &V {
        &self.values[index - self.settled.len()]
    }
}
