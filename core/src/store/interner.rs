//! Gives equal values the same handle, from any thread.
//!
//! Handles depend on which thread came first, so nothing may be ordered or printed by them.

use std::borrow::{Borrow, Cow};
use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::OnceLock;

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

/// So many values are held in place, which spares a small module the making of a table.
const FEW: usize = 4;

/// An append-only table of distinct values. Reading by handle takes no lock.
///
/// Handles count through `settled`, then `few`, which fills first, then `many`.
pub struct Interner<K: 'static, V: Clone + 'static> {
    preset_handles: &'static FxHashMap<u64, K>,
    /// The values of the preset, and any that [`Interner::settle`] has added.
    settled: Cow<'static, [V]>,
    /// Each with its hash.
    few: [OnceLock<(u64, V)>; FEW],
    many: OnceLock<Box<Many<K, V>>>,
}

struct Many<K, V> {
    /// Keyed by hash, so that a value is hashed once and stored once. If another value has taken its
    /// hash, it takes the next free number.
    handles: DashMap<u64, K, FxBuildHasher>,
    values: boxcar::Vec<V>,
}

impl<K: Handle, V: Hash + Eq + Clone> Interner<K, V> {
    pub fn new(preset: &'static Preset<K, V>) -> Self {
        Self {
            preset_handles: &preset.handles,
            settled: Cow::Borrowed(&preset.values),
            few: Default::default(),
            many: OnceLock::new(),
        }
    }

    pub fn reserve(&mut self, count: usize) {
        self.many();
        reserve_shared(
            &mut self.many.get_mut().expect("it was just made").handles,
            count,
        );
    }

    /// Moves the values so far to where they are quickest to read, if there are enough to matter.
    pub fn settle(&mut self) {
        let Some(many) = self.many.get_mut().filter(|it| !it.values.is_empty()) else {
            return;
        };
        let settled = self.settled.to_mut();
        for (hash, value) in self.few.iter_mut().filter_map(OnceLock::take) {
            let handle = K::new(settled.len());
            numbers_from(hash).find(|&it| *many.handles.entry(it).or_insert(handle) == handle);
            settled.push(value);
        }
        settled.extend(std::mem::take(&mut many.values));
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
        let in_few = || {
            let filled = self
                .few
                .iter()
                .map_while(OnceLock::get)
                .zip(self.settled.len()..);
            filled
                .filter(|(it, _)| it.0 == hash)
                .map(|(_, index)| K::new(index))
                .find(is_it)
        };
        let in_many = || {
            let handles = &self.many.get()?.handles;
            numbers_from(hash)
                .map_while(|number| handles.get(&number).map(|entry| *entry))
                .find(is_it)
        };
        let preset = self.preset_handles.get(&hash).copied().filter(is_it);
        preset.or_else(in_few).or_else(in_many)
    }

    /// For a value that was not found, though another thread may have added it since.
    fn insert(&self, hash: u64, value: V) -> K {
        for (place, index) in self.few.iter().zip(self.settled.len()..) {
            let (held_hash, held) = place.get_or_init(|| (hash, value.clone()));
            if *held_hash == hash && *held == value {
                return K::new(index);
            }
        }
        let (Many { handles, values }, first) = (self.many(), self.settled.len() + FEW);
        for number in numbers_from(hash) {
            match handles.entry(number) {
                Entry::Occupied(entry) if self[*entry.get()] == value => return *entry.get(),
                Entry::Occupied(_) => {}
                Entry::Vacant(entry) => return *entry.insert(K::new(first + values.push(value))),
            }
        }
        unreachable!("the numbers have no end")
    }

    fn many(&self) -> &Many<K, V> {
        self.many.get_or_init(|| {
            Box::new(Many {
                handles: shared_map(),
                values: boxcar::Vec::new(),
            })
        })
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
    #[inline(never)]
    fn late(&self, index: usize) -> &V {
        let index = index - self.settled.len();
        let value = match self.few.get(index) {
            Some(place) => place.get().map(|it| &it.1),
            None => self.many.get().map(|it| &it.values[index - FEW]),
        };
        value.expect("the handle is of this interner")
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
            assert!((0..40).map(|it| interner.intern(it)).eq(first));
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
