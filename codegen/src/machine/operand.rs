//! How an instruction uses a virtual register, and where the allocator put it.

use super::{Register, Slot, VReg};

/// When an operand is read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before anything is written.
    Use,
    /// Must survive the instruction: it is in no clobbered or defined register.
    LateUse,
    /// Written last, so it may share a register with a use.
    Def,
    /// Written early, so it shares no register with a use. A temporary is one that nothing reads.
    EarlyDef,
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// Any register of its bank.
    Register,
    Fixed(Register),
    /// A use from a register or from its spill slot, whichever costs less.
    Any,
    /// A use from its spill slot, which stays intact during the instruction: deoptimization state.
    Slot,
    /// As `Slot`, but the instruction may rewrite the slot, so copies in registers die.
    Root,
    /// The definition of a two-address instruction. It takes the register of the first use if that
    /// dies here. Otherwise it shares no register with a use, and the emitter copies the first use
    /// into it. See also [`Traits::COMMUTES`](super::Traits::COMMUTES).
    Reuse,
}

/// A place that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Register),
    Slot(Slot),
}

/// One use or definition. Operands of an instruction may come in any order.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: VReg,
    pub role: Role,
    pub constraint: Constraint,
    /// Filled in by the allocator. `None` then means the value's spill slot.
    pub register: Option<Register>,
}

const _: () = assert!(size_of::<Operand>() == 8);

impl Operand {
    #[inline]
    pub fn new(value: VReg, role: Role, constraint: Constraint) -> Self {
        Self {
            value,
            role,
            constraint,
            register: None,
        }
    }

    #[inline]
    pub fn is_use(self) -> bool {
        matches!(self.role, Role::Use | Role::LateUse)
    }

    /// Whether it is an ordinary use or definition, which any register serves.
    #[inline]
    pub fn is_plain(self) -> bool {
        use Constraint::{Any, Register, Reuse};
        matches!(self.role, Role::Use | Role::Def)
            & matches!(self.constraint, Register | Any | Reuse)
    }
}
