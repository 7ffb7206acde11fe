//! Machine code in SSA form: what the selector writes, the allocator annotates and the emitter reads.
//!
//! Nothing here knows the target. An instruction is a payload `I` that only the target reads, a list of
//! [`Operand`]s, and the [`Effects`] that the allocator must respect.
//!
//! - Each [`VReg`] has one definition, which dominates its uses. Phis are block parameters, and each
//!   [`Edge`] carries their arguments. Edges may be critical.
//! - Block 0 is the entry and has no predecessor. Its first instruction defines the incoming register
//!   arguments. Every block ends in a terminator, which defines nothing but temporaries.
//! - A *floating* value (a constant, or the address of a symbol or frame object) is defined by an
//!   instruction that is in no block. The allocator recomputes it wherever it is wanted.
//! - A call that may unwind to a landing pad is followed directly by a terminator that
//!   [unwinds](Traits::UNWINDS). The pad is reached through a block that has that one predecessor and no parameters; such an edge never
//!   gets moves.

mod allocation;
mod flow;
mod layout;
mod operand;
mod register;

pub use allocation::{Allocation, Move, Root, Source};
pub use flow::Flow;
pub use operand::{Constraint, Location, Operand, Role};
pub use register::{Bank, Register, RegisterFile, RegisterSet};
pub use sheaf_core::ir::Block;
use sheaf_core::store::{Column, Span};

sheaf_core::handle! {
    /// A virtual register.
    pub struct VReg;
    /// A machine instruction.
    pub struct MachineInst;
    /// A control flow edge.
    pub struct Edge;
    /// A spill slot.
    pub struct Slot;
}

bitflags::bitflags! {
    /// What the allocator must know of an instruction besides its operands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// Operands are `[definition, use]` of one bank, and nothing happens if they share a register.
        const COPY = 1;
        /// A [`Constraint::Reuse`] definition may take the register of either of the first two uses.
        const COMMUTES = 2;
        /// The collector may run: every live value with a [`ValueInfo::base`] becomes a [`Root`].
        const SAFEPOINT = 4;
        /// The allocation records which registers hold live values after this instruction.
        const REPORTS_LIVE_REGISTERS = 8;
        /// A terminator whose second edge leaves from inside the call before it, so that the moves
        /// between the two do not run on that edge.
        const UNWINDS = 16;
    }
}

/// How an instruction disturbs registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effects {
    /// Overwritten after the uses are read and before the definitions are written.
    pub clobbers: RegisterSet,
    pub traits: Traits,
}

/// What is known of a virtual register.
#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    pub bank: Bank,
    /// The size of its spill slot, a power of two. Every spill and reload moves this many bytes.
    pub bytes: u8,
    /// The instruction that recomputes a floating value. Its only operand is the definition.
    pub recipe: Option<MachineInst>,
    /// For a reference whose liveness the back end tracks, the start of the object that it points
    /// into, which may be the value itself. The allocator keeps the base alive as long as needed.
    pub base: Option<VReg>,
}

/// The parts of one block.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockInfo {
    /// Consecutive [`MachineInst`]s.
    pub insts: Span,
    /// In [`Function::value_lists`].
    pub parameters: Span,
    /// Consecutive [`Edge`]s. Two edges may have the same target.
    pub edges: Span,
}

/// One way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct EdgeInfo {
    pub target: Block,
    /// In [`Function::value_lists`], one for each parameter of the target.
    pub arguments: Span,
    /// How often it is taken, relative to the other edges of its block, if anything says so.
    /// Otherwise loop structure decides, and the edge competes as [`EdgeInfo::PLAIN_WEIGHT`].
    pub weight: Option<f32>,
    /// A weak hint, for when neither a weight nor a loop says more.
    pub is_unlikely: bool,
}

impl EdgeInfo {
    pub const PLAIN_WEIGHT: f32 = 1.0;
}

/// A function's machine code, without the target's payloads. These lie in a parallel column.
#[derive(Debug, Default)]
pub struct Function {
    pub values: Column<VReg, ValueInfo>,
    pub operand_spans: Column<MachineInst, Span>,
    pub effects: Column<MachineInst, Effects>,
    pub operand_pool: Vec<Operand>,
    /// Blocks that the entry does not reach are ignored.
    pub blocks: Column<Block, BlockInfo>,
    pub edges: Column<Edge, EdgeInfo>,
    pub value_lists: Vec<VReg>,
    /// Whether a call may return twice, as `setjmp` does. No two values then share a slot.
    pub returns_twice: bool,
    /// The registers in which a tracked reference may stay across a safepoint.
    pub root_registers: RegisterSet,
}

impl Function {
    #[inline]
    pub fn new_value(&mut self, bank: Bank, bytes: u8) -> VReg {
        self.values.push(ValueInfo {
            bank,
            bytes,
            recipe: None,
            base: None,
        })
    }

    #[inline]
    pub fn push(&mut self, operands: &[Operand], effects: Effects) -> MachineInst {
        self.effects.push(effects);
        self.operand_spans.push(Span::append(
            &mut self.operand_pool,
            operands.iter().copied(),
        ))
    }

    #[inline]
    pub fn operands(&self, inst: MachineInst) -> &[Operand] {
        &self.operand_pool[self.operand_spans[inst].range()]
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = MachineInst> + use<> {
        self.blocks[block].insts.keys()
    }

    #[inline]
    pub fn edges(&self, block: Block) -> impl DoubleEndedIterator<Item = Edge> + use<> {
        self.blocks[block].edges.keys()
    }

    #[inline]
    pub fn parameters(&self, block: Block) -> &[VReg] {
        &self.value_lists[self.blocks[block].parameters.range()]
    }

    #[inline]
    pub fn arguments(&self, edge: Edge) -> &[VReg] {
        &self.value_lists[self.edges[edge].arguments.range()]
    }
}
