//! The values that records name by number: the module's, and after them those of one function.

use rustc_hash::FxHashMap;

use super::undefined;
use crate::ir::{Global, Globals, Opcode, Type, Value};
use crate::{Result, upgrade};

/// A value with its type, which most instructions take from an operand.
#[derive(Clone, Copy)]
pub struct Typed {
    pub value: Value,
    pub ty: Type,
}

/// How large a constant is when it is written out as a tree.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub depth: usize,
    pub parts: u64,
}

#[derive(Default)]
pub struct Values {
    entries: Vec<Typed>,
    /// For the constants that have parts.
    extents: FxHashMap<Value, Extent>,
    /// Whether any is a constant expression that has to become instructions.
    has_retired_expression: bool,
}

/// Values that are being added to a finished table.
pub struct ValueTable<'a> {
    outer: &'a [Typed],
    outer_extents: Option<&'a FxHashMap<Value, Extent>>,
    inner: Values,
}

impl<'a> ValueTable<'a> {
    pub fn within(outer: &'a Values) -> Self {
        Self {
            outer: &outer.entries,
            outer_extents: Some(&outer.extents),
            inner: Values {
                has_retired_expression: outer.has_retired_expression,
                ..Values::default()
            },
        }
    }

    pub fn extending(inner: Values) -> Self {
        Self {
            outer: &[],
            outer_extents: None,
            inner,
        }
    }

    pub fn into_inner(self) -> Values {
        self.inner
    }

    /// Fills the first entries, which were kept for the globals.
    pub fn set_globals(&mut self, globals: &Globals) {
        for (index, entry) in self.inner.entries[..globals.bound()].iter_mut().enumerate() {
            let global = Global::at(index);
            (entry.value, entry.ty) = (global.into(), globals[global].pointer_type);
        }
    }

    pub fn reserve(&mut self, additional: usize) {
        self.inner.entries.reserve(additional);
    }

    /// The number of the next value.
    #[inline(always)]
    pub fn next_id(&self) -> u64 {
        (self.outer.len() + self.inner.entries.len()) as u64
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value, ty: Type) {
        self.inner.entries.push(Typed { value, ty });
    }

    #[inline(always)]
    pub fn find(&self, id: u64) -> Option<Typed> {
        let own = (id as usize).wrapping_sub(self.outer.len());
        (self.inner.entries.get(own))
            .or_else(|| self.outer.get(id as usize))
            .copied()
    }

    #[inline(always)]
    pub fn get(&self, id: u64) -> Result<Typed> {
        self.find(id).ok_or_else(|| undefined("value", id))
    }

    pub fn constant(&self, id: u64) -> Result<Typed> {
        let found = self.find(id).filter(|it| it.value.is_constant());
        found.ok_or_else(|| undefined("constant", id))
    }

    pub fn global(&self, id: u64) -> Result<Global> {
        let found = self.find(id).and_then(|it| it.value.as_global());
        found.ok_or_else(|| undefined("global", id))
    }

    pub fn note_expression(&mut self, opcode: Opcode) {
        self.inner.has_retired_expression |= upgrade::is_retired_expression(opcode);
    }

    pub fn has_retired_expression(&self) -> bool {
        self.inner.has_retired_expression
    }

    pub fn extent(&self, value: Value) -> Extent {
        let outer = || self.outer_extents?.get(&value);
        let found =
            (value.as_interned()).and_then(|_| self.inner.extents.get(&value).or_else(outer));
        found.copied().unwrap_or_default()
    }

    /// Gives one of the table's own entries its value.
    pub fn define(&mut self, id: u64, value: Value, extent: Extent) {
        self.inner.entries[id as usize - self.outer.len()].value = value;
        if value.as_interned().is_some() {
            self.inner.extents.insert(value, extent);
        }
    }
}
