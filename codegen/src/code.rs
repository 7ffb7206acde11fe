//! One compiled function: what the emitter hands to the object writer and to the JIT.
//!
//! Every `offset` counts bytes from the function's entry, and every list is in order of offset unless
//! it says otherwise. A list that a function does not need stays empty and costs no allocation. The
//! tables are kept as facts, because assembly statements move the code after them when their text is
//! assembled; they are encoded in parallel as the object is written.

use std::borrow::Cow;

use sheaf_core::ir::{Global, Metadata, Name};
use sheaf_core::store::Span;

use crate::machine::{Bank, Register};

/// The most `nop`s that a call or a function's entry may ask for.
pub const MAX_PATCH_BYTES: u64 = 1 << 24;

/// A function's machine code and all that describes it.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// The instructions. Bytes under a relocation are zero.
    pub text: Vec<u8>,
    /// The alignment that the code wants, in bytes. The writer raises it to the function's `align`.
    pub alignment: u32,
    /// In any order.
    pub relocations: Vec<Relocation>,
    /// Read-only data of this function alone: constants and jump tables.
    pub pool: Pool,
    /// The names behind [`Target::Library`].
    pub libraries: Vec<Cow<'static, str>>,
    /// The blocks whose address is taken, in any order.
    pub labels: Vec<Label>,
    /// How the frame differs from its state on entry. A leaf that moves nothing has no rows.
    pub unwind: Vec<UnwindRow>,
    pub exceptions: Exceptions,
    pub stack_maps: StackMaps,
    pub faults: Vec<Fault>,
    pub debug: DebugInfo,
    /// If there is any, each branch or address that spans one must be a 32-bit field with a
    /// [`Target::Text`] relocation.
    pub assembly: Vec<AssemblyStatement>,
}

impl Code {
    /// The symbol `name` of the runtime library, such as `memcpy` or `__tls_get_addr`.
    pub fn library(&mut self, name: impl Into<Cow<'static, str>>) -> Target {
        let name = name.into();
        let known = self.libraries.iter().position(|known| *known == name);
        Target::Library(known.unwrap_or_else(|| {
            self.libraries.push(name);
            self.libraries.len() - 1
        }) as u32)
    }

    /// Replaces every offset into the text, when bytes have been inserted there.
    pub(crate) fn move_offsets(&mut self, moved: impl Fn(u32) -> u32) {
        let update = |offset: &mut u32| *offset = moved(*offset);
        let relocations = self
            .relocations
            .iter_mut()
            .chain(&mut self.pool.relocations);
        for target in relocations.map(|it| &mut it.target) {
            if let Target::Text(offset) = target {
                update(offset);
            }
        }
        let (exceptions, debug) = (&mut self.exceptions, &mut self.debug);
        let call_sites = exceptions.call_sites.iter_mut();
        let faults = self.faults.iter_mut();
        (self.relocations.iter_mut().map(|it| &mut it.offset))
            .chain(self.labels.iter_mut().map(|it| &mut it.offset))
            .chain(self.unwind.iter_mut().map(|it| &mut it.offset))
            .chain(call_sites.flat_map(|it| [&mut it.offset, &mut it.end]))
            .chain(exceptions.pads.iter_mut().map(|it| &mut it.offset))
            .chain(self.stack_maps.records.iter_mut().map(|it| &mut it.offset))
            .chain(faults.flat_map(|it| [&mut it.offset, &mut it.handler]))
            .chain(debug.lines.iter_mut().map(|it| &mut it.offset))
            .chain([&mut debug.prologue_end])
            .chain(self.assembly.iter_mut().map(|it| &mut it.offset))
            .for_each(update);
    }
}

/// What a relocation points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Global(Global),
    /// From [`Code::library`]. It means the module's global of that name, if there is one.
    Library(u32),
    /// An offset in this function's text.
    Text(u32),
    /// An offset in this function's pool.
    Pool(u32),
    /// A `blockaddress`: the [`Label`] with this id in that function, which may be this one.
    Label(Global, Name),
}

/// How a field is computed from its own address `P`, the target `S` and the addend `A`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RelocationKind {
    /// `S + A`.
    Absolute64 = 1,
    /// `S + A - P`. For an operand relative to `rip`, `A` is minus the distance from the field to
    /// the end of the instruction; the same holds for every kind below that subtracts `P`.
    Relative32 = 2,
    /// A call or jump: `S + A - P`, through the procedure linkage table if need be.
    Call32 = 4,
    /// The address of the slot that holds `S`, `+ A - P`.
    GotSlot = 9,
    /// `S + A`, zero-extended.
    Absolute32 = 10,
    /// `S + A`, sign-extended.
    Absolute32Signed = 11,
    Absolute16 = 12,
    Relative16 = 13,
    Absolute8 = 14,
    Relative8 = 15,
    /// `x@dtpoff` in 64 bits.
    TlsModuleOffset64 = 17,
    /// `x@tlsgd`.
    TlsGeneralDynamic = 19,
    /// `x@tlsld`.
    TlsLocalDynamic = 20,
    /// `x@dtpoff`.
    TlsModuleOffset = 21,
    /// `x@gottpoff`.
    TlsInitialExec = 22,
    /// `x@tpoff`.
    TlsLocalExec = 23,
    Relative64 = 24,
    /// `x@GOTOFF`, for the large code model.
    GotOffset64 = 25,
    /// The global offset table's address `+ A - P`.
    GotBase32 = 26,
    /// `x@GOT`, for the large code model.
    GotSlotOffset64 = 27,
    /// The global offset table's address `+ A - P`.
    GotBase64 = 29,
    /// `GotSlot` in a `call`, `jmp` or `mov` without a REX prefix, which the linker may relax.
    GotSlotRelaxable = 41,
    /// `GotSlot` in a `mov` with a REX prefix, which the linker may relax.
    GotSlotRelaxableRex = 42,
}

/// A field that is filled in once addresses are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field starts.
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Target,
    pub addend: i32,
}

const _: () = assert!(size_of::<Relocation>() == 24);

/// See [`Code::pool`].
#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub bytes: Vec<u8>,
    pub alignment: u32,
    pub relocations: Vec<Relocation>,
}

impl Pool {
    /// Adds a constant and returns its offset, for [`Target::Pool`].
    pub fn constant(&mut self, bytes: &[u8], alignment: u32) -> u32 {
        self.alignment = self.alignment.max(alignment);
        let offset = self.bytes.len().next_multiple_of(alignment as usize);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        offset as u32
    }

    /// Adds room for a jump table and returns its offset. Each entry is 32 bits: the distance from
    /// the table's start to a place in the text.
    pub fn jump_table(&mut self, entries: usize) -> u32 {
        let table = self.constant(&[], 4);
        self.bytes.resize(table as usize + 4 * entries, 0);
        table
    }

    /// Fills in `table` once the offsets of its `destinations` are known.
    pub fn fill_jump_table(&mut self, table: u32, destinations: impl IntoIterator<Item = u32>) {
        let entries = (0..).step_by(4).zip(destinations);
        self.relocations
            .extend(entries.map(|(distance, destination)| Relocation {
                offset: table + distance,
                kind: RelocationKind::Relative32,
                target: Target::Text(destination),
                addend: distance as i32,
            }));
    }
}

/// A block whose address is taken.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    /// The name by which `blockaddress` constants know the block.
    pub id: Name,
    pub offset: u32,
}

/// A register as DWARF numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DwarfRegister(pub u8);

impl DwarfRegister {
    pub const FRAME_POINTER: Self = Self(6);
    pub const STACK_POINTER: Self = Self(7);
    pub const RETURN_ADDRESS: Self = Self(16);
}

impl From<Register> for DwarfRegister {
    #[inline]
    fn from(register: Register) -> Self {
        const GENERAL: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
        Self(match register.bank() {
            Bank::General => GENERAL[register.number() as usize],
            Bank::Vector => 17 + register.number(),
        })
    }
}

/// A change to the frame that holds from `offset` on, in order of address and not of control flow.
#[derive(Clone, Copy, Debug)]
pub struct UnwindRow {
    /// The end of the instruction that made the change.
    pub offset: u32,
    pub change: FrameChange,
}

/// The frame address is the stack pointer before the call: `rsp + 8` on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameChange {
    /// The frame address is this far above the same register as before.
    AddressOffset(u32),
    /// The frame address is this far above this register.
    Address(DwarfRegister, u32),
    /// The caller's value of the register lies this many bytes below the frame address, a multiple of 8.
    Saved(DwarfRegister, u32),
    /// The register holds the caller's value again.
    Restored(DwarfRegister),
    /// Pushes the state, as before an epilogue that more code follows.
    Remember,
    /// Pops the state.
    Recall,
}

/// What the personality routine needs. A function with no landing pad leaves all of it empty.
#[derive(Clone, Debug, Default)]
pub struct Exceptions {
    /// The invokes. An exception from any other call leaves the function.
    pub call_sites: Vec<CallSite>,
    /// In any order.
    pub pads: Vec<LandingPad>,
    /// The pool of [`LandingPad::clauses`].
    pub clauses: Vec<Clause>,
    /// The type infos by selector, less one. `None` is the null pointer, which catches everything.
    pub types: Vec<Option<Global>>,
    /// The pool of [`Clause::Filter`], as selectors.
    pub filters: Vec<u32>,
}

impl Exceptions {
    /// The selector that a landing pad gets for `type_info`: the value of `llvm.eh.typeid.for`.
    pub fn selector(&mut self, type_info: Option<Global>) -> u32 {
        let known = self.types.iter().position(|&known| known == type_info);
        1 + known.unwrap_or_else(|| {
            self.types.push(type_info);
            self.types.len() - 1
        }) as u32
    }

    pub fn catch(&mut self, type_info: Option<Global>) -> Clause {
        Clause::Catch(self.selector(type_info))
    }

    pub fn filter(&mut self, type_infos: impl IntoIterator<Item = Option<Global>>) -> Clause {
        let start = self.filters.len();
        for type_info in type_infos {
            let selector = self.selector(type_info);
            self.filters.push(selector);
        }
        Clause::Filter(Span::new(start..self.filters.len()))
    }

    /// Adds a pad and returns its index in `pads`, where the emitter later sets its offset.
    pub fn add_pad(&mut self, clauses: &[Clause], is_cleanup: bool) -> u32 {
        self.pads.push(LandingPad {
            offset: 0,
            clauses: Span::append(&mut self.clauses, clauses.iter().copied()),
            is_cleanup,
        });
        self.pads.len() as u32 - 1
    }
}

/// A call that unwinds to a landing pad.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub offset: u32,
    /// The return address.
    pub end: u32,
    /// An index into [`Exceptions::pads`].
    pub pad: u32,
}

/// Where an exception enters the function. Several may share their `clauses`.
#[derive(Clone, Copy, Debug)]
pub struct LandingPad {
    pub offset: u32,
    pub clauses: Span,
    pub is_cleanup: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Catch(u32),
    Filter(Span),
}

/// The records of a function's safepoints, `stackmap`s and `patchpoint`s.
#[derive(Clone, Debug, Default)]
pub struct StackMaps {
    /// From the stack pointer at a call to the return address slot, unless it varies.
    pub frame_size: Option<u32>,
    pub records: Vec<Record>,
    pub places: Vec<Place>,
    pub roots: Vec<RootPair>,
    pub live_outs: Vec<LiveOut>,
    /// The values of [`Place::Wide`].
    pub constants: Vec<i64>,
}

impl StackMaps {
    /// The id of a statepoint that names none.
    pub const DEFAULT_ID: u64 = 0xabcd_ef00;

    pub fn constant(&mut self, value: i64) -> Place {
        i32::try_from(value).map_or_else(
            |_| {
                self.constants.push(value);
                Place::Wide(self.constants.len() as u32 - 1)
            },
            Place::Constant,
        )
    }

    /// Adds a list for [`Record::values`] or [`Safepoint::objects`].
    pub fn add_places(&mut self, places: impl IntoIterator<Item = Place>) -> Span {
        Span::append(&mut self.places, places)
    }

    /// Adds a list for [`Safepoint::roots`]. It is shared with the last record's, if equal.
    pub fn add_roots(&mut self, roots: impl IntoIterator<Item = RootPair>) -> Span {
        let added = Span::append(&mut self.roots, roots);
        match self.records.last().and_then(|record| record.safepoint) {
            Some(last) if self.roots[last.roots.range()] == self.roots[added.range()] => {
                self.roots.truncate(added.start as usize);
                last.roots
            }
            _ => added,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub id: u64,
    /// The return address of a safepoint; the start of a `stackmap` or `patchpoint`.
    pub offset: u32,
    /// In [`StackMaps::places`]: a safepoint's deoptimization state, or else all the locations.
    pub values: Span,
    /// In [`StackMaps::live_outs`].
    pub live_outs: Span,
    pub safepoint: Option<Safepoint>,
}

/// The parts of a record that only a safepoint has.
#[derive(Clone, Copy, Debug)]
pub struct Safepoint {
    /// The callee's calling convention, as LLVM numbers them.
    pub convention: u16,
    pub flags: u8,
    /// In [`StackMaps::roots`].
    pub roots: Span,
    /// In [`StackMaps::places`]: the `alloca`s that are listed as live.
    pub objects: Span,
}

/// Where a recorded value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Register {
        register: DwarfRegister,
        bytes: u16,
    },
    /// The value is `base + offset`: the address of a frame object.
    Address {
        base: DwarfRegister,
        offset: i32,
    },
    /// The value is in memory at `base + offset`.
    Memory {
        base: DwarfRegister,
        offset: i32,
        bytes: u16,
    },
    Constant(i32),
    /// An index into [`StackMaps::constants`].
    Wide(u32),
}

const _: () = assert!(size_of::<Place>() == 8);

/// A live reference and the start of the object that it points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootPair {
    pub base: Place,
    pub derived: Place,
}

/// A register that holds a value after a `patchpoint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LiveOut {
    pub register: DwarfRegister,
    pub bytes: u8,
}

/// An access that stands for a null check.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// The start of the instruction.
    pub offset: u32,
    /// Where the signal handler resumes.
    pub handler: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Load = 1,
    LoadStore = 2,
    Store = 3,
}

/// The link to the source. All of it is empty for a function without a `!dbg` attachment.
#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    pub lines: Vec<Line>,
    /// Where the frame is set up, so where a debugger stops on entry.
    pub prologue_end: u32,
    /// In any order.
    pub variables: Vec<Variable>,
}

/// The code from `offset` to the next line's comes from this `DILocation`.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub offset: u32,
    pub location: Metadata,
}

/// A `#dbg_declare` of a frame object at `base + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub variable: Metadata,
    pub expression: Metadata,
    pub location: Metadata,
    pub base: DwarfRegister,
    pub offset: i32,
    /// Whether the object holds the variable's address instead.
    pub is_indirect: bool,
}

/// An assembly statement, which is one placeholder byte in the text until it is assembled.
#[derive(Clone, Debug)]
pub struct AssemblyStatement {
    pub offset: u32,
    /// The template with its operands filled in, in AT&T syntax.
    pub text: Vec<u8>,
    /// What only the object writer can spell, each with its position in `text`.
    pub mentions: Vec<(u32, Mention)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Mention {
    /// Never a [`Target::Text`].
    Address(Target),
    /// A number that no other statement in the module has.
    Unique,
}
