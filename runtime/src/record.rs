//! What a stack map says of one place in the code, whichever format it came from.

use crate::{compact, llvm};

/// The DWARF number of `rbp`.
pub(crate) const FRAME_POINTER: u16 = 6;
/// The DWARF number of `rsp`.
pub(crate) const STACK_POINTER: u16 = 7;

/// Where a value is. Registers have their DWARF numbers: `rbp` is 6 and `rsp` is 7.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// In a register.
    Register {
        /// Which one.
        register: u16,
        /// The size of the value.
        bytes: u16,
    },
    /// The value is `base + offset`: the address of something in the frame.
    Address {
        /// A register.
        base: u16,
        /// In bytes.
        offset: i32,
    },
    /// In memory at `base + offset`.
    Memory {
        /// A register.
        base: u16,
        /// In bytes.
        offset: i32,
        /// The size of the value.
        bytes: u16,
    },
    /// Known when the code was compiled.
    Constant(i64),
}

/// A live reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Root {
    /// The start of the object.
    pub base: Location,
    /// The reference: the same as `base`, or a pointer that must keep its distance from it.
    pub derived: Location,
}

/// A register that holds a value after a patch point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveOut {
    /// Its DWARF number.
    pub register: u16,
    /// How much of it matters.
    pub bytes: u8,
}

/// The record of a safepoint, stack map or patch point. It decodes its lists on demand.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The id that the IR gave it.
    pub id: u64,
    /// The entry of its function.
    pub function: u64,
    /// The return address of a safepoint, or the start of a stack map or patch point.
    pub address: u64,
    /// The bytes from the stack pointer to the function's return address, unless that varies.
    pub frame_size: Option<u64>,
    pub(crate) lists: Lists<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Lists<'a> {
    Llvm(llvm::Lists<'a>),
    Compact(compact::Lists<'a>),
}

impl<'a> Record<'a> {
    /// The record as a safepoint. LLVM's format does not mark those, so there a stack map that
    /// starts with three constants which would fit a safepoint is taken for one.
    pub fn safepoint(&self) -> Option<Safepoint<'a>> {
        let (convention, flags) = match self.lists {
            Lists::Llvm(lists) => lists.safepoint()?,
            Lists::Compact(lists) => lists.safepoint?,
        };
        Some(Safepoint {
            convention,
            flags,
            lists: self.lists,
        })
    }

    /// All locations, in the order of LLVM's format: the operands of a stack map or patch point, or
    /// for a safepoint three constants, the state, the roots in pairs, and the frame objects.
    pub fn locations(&self) -> impl Iterator<Item = Location> + Clone + use<'a> {
        let (safepoint, operands) = match self.lists {
            Lists::Llvm(lists) => (None, Some(Locations(Either::Llvm(lists.all())))),
            Lists::Compact(lists) if lists.safepoint.is_none() => {
                (None, Some(Locations(Either::Compact(lists.values()))))
            }
            Lists::Compact(_) => (self.safepoint(), None),
        };
        let parts = safepoint.into_iter().flat_map(|safepoint| {
            let state = safepoint.state();
            let length = state.len() as i64;
            [safepoint.convention.into(), safepoint.flags.into(), length]
                .into_iter()
                .map(Location::Constant)
                .chain(state)
                .chain(safepoint.roots().flat_map(|root| [root.base, root.derived]))
                .chain(safepoint.objects())
        });
        operands.into_iter().flatten().chain(parts)
    }

    /// Whether any location needs a register besides `rsp`.
    pub(crate) fn needs_registers(&self) -> bool {
        match self.lists {
            Lists::Llvm(lists) => lists.all().any(|location| match location {
                Location::Register { .. } => true,
                Location::Address { base, .. } | Location::Memory { base, .. } => {
                    base != STACK_POINTER
                }
                Location::Constant(_) => false,
            }),
            Lists::Compact(lists) => lists.needs_registers(),
        }
    }

    /// The registers that a patch point must preserve.
    pub fn live_outs(&self) -> impl Iterator<Item = LiveOut> + use<'a> {
        match self.lists {
            Lists::Llvm(lists) => Either::Llvm(lists.live_outs()),
            Lists::Compact(lists) => Either::Compact(lists.live_outs()),
        }
    }
}

/// The record of a call during which the collector may run.
#[derive(Clone, Copy, Debug)]
pub struct Safepoint<'a> {
    /// The callee's calling convention, as LLVM numbers them.
    pub convention: u16,
    /// The statepoint's flags.
    pub flags: u8,
    lists: Lists<'a>,
}

impl<'a> Safepoint<'a> {
    /// The values of the `"deopt"` bundle. After inlining, the outermost caller's come first.
    pub fn state(&self) -> Locations<'a> {
        Locations(match self.lists {
            Lists::Llvm(lists) => Either::Llvm(lists.state()),
            Lists::Compact(lists) => Either::Compact(lists.values()),
        })
    }

    /// The live references, in no particular order. One may be listed more than once.
    pub fn roots(&self) -> impl Iterator<Item = Root> + Clone + use<'a> {
        match self.lists {
            Lists::Llvm(lists) => Either::Llvm(lists.roots()),
            Lists::Compact(lists) => Either::Compact(lists.roots()),
        }
    }

    /// The `alloca`s that the statepoint lists as live.
    pub fn objects(&self) -> impl Iterator<Item = Location> + Clone + use<'a> {
        match self.lists {
            Lists::Llvm(lists) => Either::Llvm(lists.objects()),
            Lists::Compact(lists) => Either::Compact(lists.objects()),
        }
    }
}

/// A list of locations.
#[derive(Clone, Debug)]
pub struct Locations<'a>(Either<llvm::Locations<'a>, compact::Values<'a>>);

impl Iterator for Locations<'_> {
    type Item = Location;

    fn next(&mut self) -> Option<Location> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let length = match &self.0 {
            Either::Llvm(locations) => locations.len(),
            Either::Compact(values) => values.len(),
        };
        (length, Some(length))
    }
}

impl ExactSizeIterator for Locations<'_> {}

/// An iterator of one format or the other.
#[derive(Clone, Debug)]
pub(crate) enum Either<L, C> {
    Llvm(L),
    Compact(C),
}

impl<L: Iterator, C: Iterator<Item = L::Item>> Iterator for Either<L, C> {
    type Item = L::Item;

    #[inline]
    fn next(&mut self) -> Option<L::Item> {
        match self {
            Self::Llvm(items) => items.next(),
            Self::Compact(items) => items.next(),
        }
    }
}
