//! What the local names of one function stand for.
//!
//! Each name is turned into a slot of one vector: a number by arithmetic, and any other by one
//! look-up, in which a short name is a single integer.

use rustc_hash::FxHashMap;

use super::cursor::{Ident, ShortName};
use crate::ir::Value;

/// A local name, whether or not it stands for anything yet.
#[derive(Clone, Copy)]
pub struct Local {
    /// Even for a number, odd for a name that was looked up.
    slot: u32,
    /// `Local::NO_NUMBER` for a name.
    number: u32,
}

impl Local {
    const NO_NUMBER: u32 = u32::MAX;

    #[inline(always)]
    pub fn number(self) -> Option<u32> {
        (self.number != Self::NO_NUMBER).then_some(self.number)
    }
}

#[derive(Default)]
pub struct Locals<'a> {
    values: Vec<Option<Value>>,
    short: FxHashMap<ShortName, u32>,
    /// Numbers from `dense_numbers` on are here too, so the vector grows no faster than the text.
    long: FxHashMap<Ident<'a>, u32>,
    dense_numbers: u32,
}

impl<'a> Locals<'a> {
    /// Makes ready for a function of about `estimate` instructions.
    pub fn reset(&mut self, estimate: usize) {
        self.values.clear();
        self.values.resize(3 * estimate + 64, None);
        self.dense_numbers = (16 * estimate + 256) as u32;
        // Clearing takes as long as a table is large, so they must not stay large.
        let room = (4 * estimate).max(1024);
        self.short.clear();
        self.short.shrink_to(room);
        self.long.clear();
        self.long.shrink_to(room);
    }

    #[inline(always)]
    pub fn numbered(&mut self, number: u32) -> Local {
        if number < self.dense_numbers {
            let slot = 2 * number;
            return Local { slot, number };
        }
        self.of(Ident::Number(number))
    }

    #[inline]
    pub fn short(&mut self, name: ShortName) -> Local {
        let next = self.next_slot();
        Local {
            slot: *self.short.entry(name).or_insert(next),
            number: Local::NO_NUMBER,
        }
    }

    #[inline(never)]
    pub fn of(&mut self, name: Ident<'a>) -> Local {
        let number = match &name {
            &Ident::Number(number) if number < self.dense_numbers => return self.numbered(number),
            &Ident::Number(number) => number,
            Ident::Name(name) => match ShortName::new(name, name.len()) {
                Some(short) => return self.short(short),
                None => Local::NO_NUMBER,
            },
        };
        let next = self.next_slot();
        let slot = *self.long.entry(name).or_insert(next);
        Local { slot, number }
    }

    #[inline(always)]
    fn next_slot(&self) -> u32 {
        (2 * (self.short.len() + self.long.len()) + 1) as u32
    }

    #[inline(always)]
    pub fn get(&self, local: Local) -> Option<Value> {
        *self.values.get(local.slot as usize)?
    }

    #[inline(always)]
    pub fn bind(&mut self, local: Local, value: Value) {
        let slot = local.slot as usize;
        if slot >= self.values.len() {
            self.grow(slot);
        }
        self.values[slot] = Some(value);
    }

    #[cold]
    fn grow(&mut self, slot: usize) {
        self.values.resize(slot + slot / 2, None);
    }
}
