//! Mints the handles of one function from a slot map.
//!
//! Only the slot is stored in the IR, so operands are four bytes and columns are plain vectors.

use std::marker::PhantomData;

use slotmap::{DefaultKey, Key, SlotMap};

use super::Handle;

/// Hands out handles of type `K`, and reuses those that were released.
#[derive(Clone, Debug)]
pub struct Mint<K> {
    slots: SlotMap<DefaultKey, ()>,
    /// Until something is released, the map would give 0, 1, 2 and so on. Those
    /// are only counted, and entered when the map is first needed.
    counted: Option<u32>,
    marker: PhantomData<fn() -> K>,
}

impl<K> Default for Mint<K> {
    fn default() -> Self {
        Self {
            slots: SlotMap::new(),
            counted: Some(0),
            marker: PhantomData,
        }
    }
}

impl<K: Handle> Mint<K> {
    #[inline]
    pub fn mint(&mut self) -> K {
        match &mut self.counted {
            Some(count) => K::new(std::mem::replace(count, *count + 1) as usize),
            None => handle_of(self.slots.insert(())),
        }
    }

    fn slots(&mut self) -> &mut SlotMap<DefaultKey, ()> {
        if let Some(count) = self.counted.take() {
            self.slots.reserve(count as usize);
            (0..count).for_each(|_| _ = self.slots.insert(()));
        }
        &mut self.slots
    }

    /// Releases every handle that `keep` rejects.
    pub fn retain(&mut self, mut keep: impl FnMut(K) -> bool) {
        self.slots().retain(|key, ()| keep(handle_of(key)));
    }
}

/// The low half of a key is its slot, and slot 0 is the map's sentinel.
#[inline(always)]
fn handle_of<K: Handle>(key: DefaultKey) -> K {
    K::new(key.data().as_ffi() as u32 as usize - 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Block;

    #[test]
    fn the_map_goes_on_where_the_count_stopped() {
        let mut mint = Mint::<Block>::default();
        for index in 0..100 {
            assert_eq!(mint.mint().index(), index);
            if index == 50 {
                mint.retain(|_| true);
            }
        }
    }

    #[test]
    fn a_released_handle_is_minted_again() {
        let mut mint = Mint::<Block>::default();
        let [_, released, _] = [(); 3].map(|()| mint.mint());
        mint.retain(|block| block != released);
        assert_eq!([mint.mint(), mint.mint()], [released, Block::at(3)]);
    }
}
