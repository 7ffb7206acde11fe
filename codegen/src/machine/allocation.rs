//! What the allocator adds to a function, besides the registers that it writes into operands.

use sheaf_core::store::{Column, Span, Sparse};

use super::{Edge, Location, MachineInst, Operand, RegisterSet, Slot, VReg};

/// Where a move takes its value from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Location(Location),
    /// The value is floating: run this instruction, with the destination as its definition.
    Recipe(MachineInst),
}

/// A copy, spill, reload or recomputation. Moves run in order and must preserve the flags if the
/// instruction after them reads these. Source or destination is a register, never neither.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The value that is moved. Its `bytes` give the width.
    pub value: VReg,
    pub from: Source,
    pub to: Location,
}

/// One copy of a reference that is live at a safepoint, for the stack map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    pub base: Location,
    pub derived: Location,
}

/// The result of register allocation.
#[derive(Debug, Default)]
pub struct Allocation {
    /// The size of each slot in bytes. A slot is aligned to its size, up to 16.
    pub slot_bytes: Column<Slot, u8>,
    /// The one slot of each value that is ever in memory.
    pub slots: Column<VReg, Option<Slot>>,
    /// Every register that is written, by an instruction's definitions or by a move.
    pub used: RegisterSet,
    pub(crate) moves: Vec<Move>,
    pub(crate) inst_moves: Column<MachineInst, Span>,
    pub(crate) edge_moves: Column<Edge, Span>,
    pub(crate) roots: Vec<Root>,
    pub(crate) inst_roots: Sparse<MachineInst, Span>,
    pub(crate) live_registers: Sparse<MachineInst, RegisterSet>,
}

impl Allocation {
    #[inline]
    pub fn location(&self, operand: Operand) -> Location {
        match operand.register {
            Some(register) => Location::Register(register),
            None => {
                Location::Slot(self.slots[operand.value].expect("a spilled operand has a slot"))
            }
        }
    }

    #[inline]
    pub fn moves_before(&self, inst: MachineInst) -> &[Move] {
        &self.moves[self.inst_moves[inst].range()]
    }

    /// The moves that run when `edge` is taken, after its terminator has read its operands.
    #[inline]
    pub fn moves_on(&self, edge: Edge) -> &[Move] {
        &self.moves[self.edge_moves[edge].range()]
    }

    /// The tracked references that are live across a safepoint or are in its `Slot` operands.
    pub fn roots(&self, inst: MachineInst) -> &[Root] {
        &self.roots[self.inst_roots.get(inst).range()]
    }

    /// See [`Traits::REPORTS_LIVE_REGISTERS`](super::Traits::REPORTS_LIVE_REGISTERS).
    pub fn live_registers_after(&self, inst: MachineInst) -> RegisterSet {
        self.live_registers.get(inst)
    }
}
