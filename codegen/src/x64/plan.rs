//! What the selector tells the emitter that does not fit in an instruction.

use sheaf_core::ir::{Metadata, Name};
use sheaf_core::store::Span;

use super::assembly::Statement;
use super::instruction::{FrameObject, Symbol};
use crate::machine::{Block, RegisterSet};

/// The side tables of one function.
#[derive(Debug, Default)]
pub struct Plan {
    pub frame: FrameNeeds,
    pub calls: Vec<CallSite>,
    pub records: Vec<RecordPlan>,
    /// The pool of each [`RecordPlan`]'s lists.
    pub recorded: Vec<Recorded>,
    pub statements: Vec<Statement>,
    pub jump_tables: Vec<JumpTable>,
    /// The blocks whose address is taken, each with the id by which constants name it.
    pub taken_blocks: Vec<(Name, Block)>,
    /// Whether the code tells those blocks apart by their addresses, so that no two may share one.
    pub compares_blocks: bool,
    pub variables: Vec<FrameVariable>,
    /// Bytes of `nop` at the entry, for patching.
    pub entry_padding: u32,
    pub optimizes_size: bool,
    pub uses_retpolines: bool,
    /// Whether each call must stay an instruction of its own.
    pub keeps_calls_apart: bool,
}

/// What the code asks of its frame.
#[derive(Debug, Default)]
pub struct FrameNeeds {
    /// The registers that the function must restore if it changes them.
    pub callee_saved: RegisterSet,
    /// How much of each vector register among them.
    pub saved_vector_bytes: u8,
    /// The registers that its calls change.
    pub clobbered: RegisterSet,
    pub makes_calls: bool,
    pub keeps_frame_pointer: bool,
    /// Whether the stack pointer moves after the prologue, or by an amount that is not known.
    pub is_dynamic: bool,
    /// Whether the stack pointer on entry may be less aligned than the ABI promises.
    pub realigns: bool,
    pub may_use_red_zone: bool,
    /// Whether each new page is touched in order, so that no guard page is stepped over.
    pub probes: bool,
    /// A `naked` function has no prologue.
    pub is_naked: bool,
    /// The most bytes of arguments that any call puts on the stack, and their alignment.
    pub outgoing_bytes: u32,
    pub outgoing_alignment: u32,
    /// Room below the return address for tail calls that pass more on the stack than came in.
    pub tail_call_bytes: u32,
    /// The stack protector's canary, which lies above all other objects.
    pub canary: Option<FrameObject>,
}

/// What a call instruction calls.
#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Direct(Symbol),
    /// The address in its input.
    Indirect,
    /// Only the padding is written.
    Nothing,
    /// An absolute address, through `r11`, as a patchpoint promises.
    Address(i64),
    /// A symbol, likewise.
    FarSymbol(Symbol),
}

/// A call, tail call, `stackmap` or `patchpoint`.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub callee: Callee,
    /// `nop`s fill the site up to this many bytes.
    pub padded_bytes: u32,
    /// How far the callee moves the stack pointer up, besides popping the return address. For a tail
    /// call, how far the return address was moved up.
    pub stack_shift: i32,
    /// An index into [`Plan::records`].
    pub record: Option<u32>,
}

impl CallSite {
    pub fn new(callee: Callee) -> Self {
        Self {
            callee,
            padded_bytes: 0,
            stack_shift: 0,
            record: None,
        }
    }
}

/// A stack map record whose locations are not known yet.
#[derive(Clone, Copy, Debug)]
pub struct RecordPlan {
    pub id: u64,
    pub values: Span,
    pub safepoint: Option<SafepointPlan>,
}

#[derive(Clone, Copy, Debug)]
pub struct SafepointPlan {
    pub convention: u16,
    pub flags: u8,
    /// Base and derived pointer in turn. The allocator adds those that it tracks.
    pub roots: Span,
    pub objects: Span,
}

/// One location of a stack map record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recorded {
    Constant(i64),
    /// The address of a frame object.
    Address(FrameObject),
    /// The contents of a frame object, and their size.
    Stored(FrameObject, u16),
    /// The low `bytes` of one of the instruction's operands.
    Operand {
        index: u32,
        bytes: u16,
    },
}

#[derive(Debug)]
pub struct JumpTable {
    /// In the function's pool.
    pub offset: u32,
    /// For each entry, which of the jump's edges it takes.
    pub entries: Vec<u32>,
}

/// A source variable that lives in a frame object.
#[derive(Clone, Copy, Debug)]
pub struct FrameVariable {
    pub variable: Metadata,
    pub expression: Metadata,
    pub location: Metadata,
    pub object: FrameObject,
    /// Whether the object holds the variable's address instead.
    pub is_indirect: bool,
}
