//! Gives equal values the same handle, from any thread.
//!
//! Handles depend on which thread came first, so nothing may be ordered or printed by them.

use std::borrow::{Borrow, Cow};
use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::{Mutex, OnceLock, PoisonError};

use dashmap::{DashMap, Entry};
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
    handles: FxHashMap<u64, K>,
    values: Vec<V>,
}

impl<K: Handle, V: Hash> FromIterator<V> for Preset<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let values = Vec::from_iter(values);
        let handles = FxHashMap::from_iter(values.iter().map(hash).zip((0..).map(K::new)));
        assert_eq!(handles.len(), values.len(), "two presets have one hash");
        Self { handles, values }
    }
}

fn hash<Q: Hash + ?Sized>(value: &Q) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// So many values are searched one by one, which spares a small module the making of a map.
const FEW: usize = 4;

/// An append-only table of distinct values. Reading by handle takes no lock.
///
/// The maps are keyed by hash, so a value is hashed once and stored once. If another value has taken
/// its hash, it takes the next free number.
pub struct Interner<K: 'static, V: Clone + 'static> {
    preset_handles: &'static FxHashMap<u64, K>,
    /// The values of the preset, and any that [`Interner::settle`] has added.
    settled: Cow<'static, [V]>,
    /// Made once there are more than [`FEW`] values. Until then `adding` orders the threads that add.
    handles: OnceLock<DashMap<u64, K, FxBuildHasher>>,
    adding: Mutex<()>,
    /// Their handles continue those of `settled`.
    values: boxcar::Vec<V>,
}

impl<K: Handle, V: Hash + Eq + Clone> Interner<K, V> {
    pub fn new(preset: &'static Preset<K, V>) -> Self {
        Self {
            preset_handles: &preset.handles,
            settled: Cow::Borrowed(&preset.values),
            handles: OnceLock::new(),
            adding: Mutex::new(()),
            values: boxcar::Vec::new(),
        }
    }

    pub fn reserve(&mut self, count: usize) {
        let mut handles = self.handles.take().unwrap_or_else(|| self.first_map());
        reserve_shared(&mut handles, count);
        self.handles = handles.into();
    }

    pub fn intern(&self, value: V) -> K {
        self.intern_with(value, |value| value)
    }

    /// Like `intern`, but makes the whole value only if it is new.
    pub fn intern_with<Q: Hash + Eq>(&self, key: Q, make: impl FnOnce(Q) -> V) -> K
    where
        V: Borrow<Q>,
    {
        let hash = hash(&key);
        (self.find_hashed(hash, &key)).unwrap_or_else(|| self.insert(hash, make(key)))
    }

    /// Like `intern`, but makes an owned value only if it is new.
    pub fn intern_borrowed<Q>(&self, value: &Q) -> K
    where
        Q: Hash + Eq + ?Sized,
        V: Borrow<Q> + for<'a> From<&'a Q>,
    {
        let hash = hash(value);
        (self.find_hashed(hash, value)).unwrap_or_else(|| self.insert(hash, value.into()))
    }

    pub fn find<Q>(&self, value: &Q) -> Option<K>
    where
        Q: Hash + Eq + ?Sized,
        V: Borrow<Q>,
    {
        self.find_hashed(hash(value), value)
    }

    fn find_hashed<Q>(&self, hash: u64, value: &Q) -> Option<K>
    where
        Q: Eq + ?Sized,
        V: Borrow<Q>,
    {
        let is_it = |&handle: &K| self[handle].borrow() == value;
        let preset = self.preset_handles.get(&hash).copied().filter(is_it);
        preset.or_else(|| match self.handles.get() {
            Some(handles) => numbers_from(hash)
                .map_while(|number| handles.get(&number).map(|entry| *entry))
                .find(is_it),
            None => self.late_handles().find(is_it),
        })
    }

    /// For a value that was not found, though another thread may have added it since.
    fn insert(&self, hash: u64, value: V) -> K {
        let push = |value| K::new(self.settled.len() + self.values.push(value));
        if self.handles.get().is_none() {
            let _turn = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
            if self.handles.get().is_none() && self.values.count() < FEW {
                return (self.find_hashed(hash, &value)).unwrap_or_else(|| push(value));
            }
            self.handles.get_or_init(|| self.first_map());
        }
        let handles = self.handles.get().expect("it was just made");
        for number in numbers_from(hash) {
            match handles.entry(number) {
                Entry::Occupied(entry) if self[*entry.get()] == value => return *entry.get(),
                Entry::Occupied(_) => {}
                Entry::Vacant(entry) => return *entry.insert(push(value)),
            }
        }
        unreachable!("the numbers have no end")
    }

    fn late_handles(&self) -> impl Iterator<Item = K> {
        (self.values.iter()).map(|(index, _)| K::new(self.settled.len() + index))
    }

    fn first_map(&self) -> DashMap<u64, K, FxBuildHasher> {
        let map = shared_map();
        for handle in self.late_handles() {
            let mut numbers = numbers_from(hash(&self[handle]));
            numbers.find(|&number| *map.entry(number).or_insert(handle) == handle);
        }
        map
    }
}

fn numbers_from(hash: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(hash), |number| Some(number.wrapping_add(1)))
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
        if self.values.count() > FEW {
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

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, LazyLock};

    use super::*;
    use crate::ir::Name;

    #[test]
    fn threads_agree_on_handles_before_and_after_the_map_is_made() {
        static PRESET: LazyLock<Preset<Name, u32>> = LazyLock::new(|| (0..2).collect());
        for _ in 0..200 {
            let (mut interner, start) = (Interner::new(&PRESET), Barrier::new(3));
            let intern_all = || {
                start.wait();
                Vec::from_iter((0..40).map(|value| interner.intern(value)))
            };
            let [first, second, third] = std::thread::scope(|scope| {
                [(); 3]
                    .map(|()| scope.spawn(intern_all))
                    .map(|it| it.join().unwrap())
            });
            assert!(first == second && second == third);
            interner.settle();
            assert!(first.iter().map(|&it| interner[it]).eq(0..40));
            assert_eq!(interner.intern(40).index(), 40);
        }
    }

    #[test]
    fn values_with_one_hash_stay_apart() {
        #[derive(Clone, Debug, PartialEq, Eq)]
        struct Alike(u32);
        impl Hash for Alike {
            fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
        }
        static PRESET: LazyLock<Preset<Name, Alike>> =
            LazyLock::new(|| Preset::from_iter([Alike(0)]));
        let interner = Interner::new(&PRESET);
        for _ in 0..2 {
            assert!(
                (0..20)
                    .map(|it| interner.intern(Alike(it)).index())
                    .eq(0..20)
            );
        }
        assert_eq!(interner.find(&Alike(20)), None);
    }
}
