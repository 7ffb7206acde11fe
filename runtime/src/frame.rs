//! A suspended call of compiled code: its values, its roots and its deoptimization state.

use std::iter::Take;

use crate::record::STACK_POINTER;
use crate::walk::{_Unwind_GetGR, _Unwind_SetGR, Context};
use crate::{Location, Locations, Record, Root};

/// The DWARF numbers of `rbx`, `rbp` and `r12` to `r15`.
const CALLEE_SAVED: [u16; 6] = [3, 6, 12, 13, 14, 15];

/// A frame that a walk has reached.
#[derive(Debug)]
pub struct Frame<'a> {
    record: Record<'a>,
    stack_pointer: usize,
    context: Option<*mut Context>,
}

impl<'a> Frame<'a> {
    pub(crate) fn new(
        record: Record<'a>,
        stack_pointer: usize,
        context: Option<*mut Context>,
    ) -> Self {
        Self {
            record,
            stack_pointer,
            context,
        }
    }

    /// The record of the call that the frame waits in.
    pub fn record(&self) -> &Record<'a> {
        &self.record
    }

    /// The frame's `rsp` once that call has returned.
    pub fn stack_pointer(&self) -> usize {
        self.stack_pointer
    }

    /// What a register holds in this frame. `rsp` is always known, and the callee-saved registers
    /// are during [`StackMaps::walk`](crate::StackMaps::walk).
    pub fn register(&self, register: u16) -> Option<usize> {
        if register == STACK_POINTER {
            return Some(self.stack_pointer);
        }
        let context = self.context.filter(|_| CALLEE_SAVED.contains(&register))?;
        // SAFETY: a frame lives no longer than its context, which tracks these registers.
        Some(unsafe { _Unwind_GetGR(context, register.into()) })
    }

    fn address(&self, base: u16, offset: i32) -> Option<usize> {
        Some(self.register(base)?.wrapping_add_signed(offset as isize))
    }

    /// Reads a location, unless it needs a [`register`](Self::register) that is not known.
    ///
    /// # Safety
    /// `location` must come from this frame's record.
    pub unsafe fn read(&self, location: Location) -> Option<Value<'_>> {
        let (word, bytes) = match location {
            Location::Constant(value) => (value as u64, 8),
            Location::Address { base, offset } => (self.address(base, offset)? as u64, 8),
            Location::Register { register, bytes } => (self.register(register)? as u64, bytes),
            Location::Memory {
                base,
                offset,
                bytes,
            } => {
                let start = self.address(base, offset)? as *const u8;
                // SAFETY: the record says that the value is there.
                let memory = unsafe { std::slice::from_raw_parts(start, bytes.into()) };
                if bytes > 8 {
                    return Some(Value::Wide(memory));
                }
                let mut word = [0; 8];
                word[..memory.len()].copy_from_slice(memory);
                (u64::from_le_bytes(word), bytes)
            }
        };
        let unused = 64 - 8 * u32::from(bytes.clamp(1, 8));
        Some(Value::Word(word << unused >> unused))
    }

    /// The deoptimization state: all inlined frames' values, the outermost caller's first.
    pub fn state(&self) -> Values<'_> {
        let locations = self.record.safepoint().map(|it| it.state());
        Values {
            frame: self,
            locations,
        }
    }

    /// The state cut into the frames that were inlined into this one, the outermost first.
    ///
    /// Only the front end knows how it lays a frame out, so `length` is shown the values from the
    /// start of each frame on, and says how many of them are that frame's.
    pub fn inlined_frames<F: FnMut(Values) -> usize>(&self, length: F) -> InlinedFrames<'_, F> {
        InlinedFrames {
            rest: self.state(),
            length,
        }
    }

    /// Shows `visit` each object that the frame refers to. Null is skipped.
    pub fn visit_roots(&self, mut visit: impl FnMut(usize)) {
        self.for_each_distinct(
            |root| Some(root.base),
            |root| {
                let objects = self.cells(root.base).map(|cell| cell.get());
                objects.filter(|&object| object != 0).for_each(&mut visit);
            },
        );
    }

    /// Replaces each reference to an object by what `relocate` returns for it, and moves derived
    /// pointers along. Null is skipped. An object comes once for each place that holds it.
    ///
    /// # Safety
    /// Compiled code goes on to use what `relocate` returns as it would have used the object.
    pub unsafe fn update_roots(&self, mut relocate: impl FnMut(usize) -> usize) {
        let adjust_derived = |combine: fn(usize, usize) -> usize| {
            let is_derived = |root: Root| (root.base != root.derived).then_some(root.derived);
            self.for_each_distinct(is_derived, |root| {
                // A vector of pointers may have a single base.
                let bases = self.cells(root.base).cycle();
                for (derived, base) in self.cells(root.derived).zip(bases) {
                    derived.set(combine(derived.get(), base.get()));
                }
            });
        };
        // While the bases move, each derived pointer is kept as its distance from its base.
        adjust_derived(usize::wrapping_sub);
        self.for_each_distinct(
            |root| Some(root.base),
            |root| {
                for cell in self.cells(root.base).filter(|cell| cell.get() != 0) {
                    cell.set(relocate(cell.get()));
                }
            },
        );
        adjust_derived(usize::wrapping_add);
    }

    /// Calls `visit` for the first root with each `key`. A filter of the keys seen so far spares
    /// nearly all of them the search among earlier roots, which nothing may be allocated to avoid.
    fn for_each_distinct(
        &self,
        key: impl Fn(Root) -> Option<Location>,
        mut visit: impl FnMut(Root),
    ) {
        let Some(safepoint) = self.record.safepoint() else {
            return;
        };
        let mut seen = [0u64; 64];
        for (index, root) in safepoint.roots().enumerate() {
            let bit = match key(root) {
                Some(Location::Memory { offset, .. }) => offset as usize / 8,
                Some(Location::Register { register, .. }) => !usize::from(register),
                _ => continue,
            };
            let word = &mut seen[bit / 64 % 64];
            let is_repeat = *word >> (bit % 64) & 1 != 0
                && (safepoint.roots().take(index)).any(|earlier| key(earlier) == key(root));
            *word |= 1 << (bit % 64);
            if !is_repeat {
                visit(root);
            }
        }
    }

    /// The references in a location: several for a vector, and none for a constant.
    fn cells(&self, location: Location) -> impl Iterator<Item = Cell> + Clone {
        const UNKNOWN: &str = "a root is in a register that a call does not preserve";
        let (first, count) = match location {
            Location::Register { register, .. } => {
                let context = self.context.filter(|_| CALLEE_SAVED.contains(&register));
                (Cell::Register(context.expect(UNKNOWN), register), 1)
            }
            Location::Memory {
                base,
                offset,
                bytes,
            } => (
                Cell::Memory(self.address(base, offset).expect(UNKNOWN) as *mut usize),
                usize::from(bytes / 8),
            ),
            Location::Address { .. } | Location::Constant(_) => {
                (Cell::Memory(std::ptr::null_mut()), 0)
            }
        };
        (0..count).map(move |lane| match first {
            Cell::Memory(address) => Cell::Memory(address.wrapping_add(lane)),
            register => register,
        })
    }
}

/// A place in a suspended frame that its record says holds a reference.
#[derive(Clone, Copy)]
enum Cell {
    Memory(*mut usize),
    Register(*mut Context, u16),
}

impl Cell {
    fn get(self) -> usize {
        // SAFETY: cells are made from a frame's own record, and used while the frame is visited.
        unsafe {
            match self {
                Self::Memory(address) => address.read_unaligned(),
                Self::Register(context, register) => _Unwind_GetGR(context, register.into()),
            }
        }
    }

    fn set(self, value: usize) {
        // SAFETY: as in `get`. The unwinder writes to the slot in which a callee saved the register.
        unsafe {
            match self {
                Self::Memory(address) => address.write_unaligned(value),
                Self::Register(context, register) => _Unwind_SetGR(context, register.into(), value),
            }
        }
    }
}

/// A value that was read from a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'f> {
    /// Eight bytes or fewer. Only the bits of the value's own type mean anything.
    Word(u64),
    /// More than eight bytes.
    Wide(&'f [u8]),
}

impl Value<'_> {
    /// The lowest eight bytes.
    pub fn word(self) -> u64 {
        match self {
            Self::Word(word) => word,
            Self::Wide(bytes) => bytes.first_chunk().copied().map_or(0, u64::from_le_bytes),
        }
    }
}

/// Values of a deoptimization state.
///
/// # Panics
/// On a value in a register that calls do not preserve, which `"deopt-lowering"="live-in"` allows.
/// Only the callee can read those, as it is entered.
#[derive(Clone, Debug)]
pub struct Values<'f> {
    frame: &'f Frame<'f>,
    locations: Option<Locations<'f>>,
}

impl<'f> Iterator for Values<'f> {
    type Item = Value<'f>;

    fn next(&mut self) -> Option<Value<'f>> {
        let location = self.locations.as_mut()?.next()?;
        // SAFETY: the location is from the frame's record.
        let value = unsafe { self.frame.read(location) };
        Some(value.expect("a value is in a register that a call does not preserve"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let length = self.locations.as_ref().map_or(0, |rest| rest.len());
        (length, Some(length))
    }
}

impl ExactSizeIterator for Values<'_> {}

/// See [`Frame::inlined_frames`].
#[derive(Clone, Debug)]
pub struct InlinedFrames<'f, F> {
    rest: Values<'f>,
    length: F,
}

impl<'f, F: FnMut(Values) -> usize> Iterator for InlinedFrames<'f, F> {
    type Item = Take<Values<'f>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.len() == 0 {
            return None;
        }
        let start = self.rest.clone();
        let length = (self.length)(start.clone()).max(1);
        self.rest.locations.as_mut()?.nth(length - 1);
        Some(start.take(length))
    }
}
