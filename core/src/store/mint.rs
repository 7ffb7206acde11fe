//! Mints the handles of one function from a slot map.
//!
//! Only the slot is stored in the IR, so operands are four bytes and columns are plain vectors.
//! Code outside the compiler holds a [`Ticket`], which also has the slot's version.

use std::marker::PhantomData;

use slotmap::{DefaultKey, Key, SlotMap};

use super::Handle;

/// Hands out handles of type `K`, and reuses those that were released.
#[derive(Clone, Debug)]
pub struct Mint<K> {
    slots: SlotMap<DefaultKey, ()>,
    /// Until something is released or needs a ticket, the map would give 0, 1, 2 and so on. Those
    /// are only counted, and entered when the map is first needed.
    counted: Option<u32>,
    marker: PhantomData<fn() -> K>,
}

/// A handle that can tell when its row was released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket<K> {
    key: DefaultKey,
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

    /// Mints a handle together with its ticket.
    pub fn mint_ticket(&mut self) -> (K, Ticket<K>) {
        let key = self.slots().insert(());
        (
            handle_of(key),
            Ticket {
                key,
                marker: PhantomData,
            },
        )
    }

    /// The ticket's handle, unless it is stale.
    pub fn redeem(&self, ticket: Ticket<K>) -> Option<K> {
        self.slots
            .contains_key(ticket.key)
            .then(|| handle_of(ticket.key))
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
    fn a_fresh_mint_counts_from_zero() {
        let mut mint = Mint::<Block>::default();
        for index in 0..100 {
            assert_eq!(mint.mint().index(), index);
        }
    }

    #[test]
    fn a_ticket_goes_stale_when_its_slot_is_reused() {
        let mut mint = Mint::<Block>::default();
        let (block, ticket) = mint.mint_ticket();
        assert_eq!(mint.redeem(ticket), Some(block));
        mint.retain(|_| false);
        assert_eq!(mint.mint(), block);
        assert_eq!(mint.redeem(ticket), None);
    }
}
