//! What a function's `gc "name"` means.

use std::sync::LazyLock;

use super::{Type, Types};

/// How one runtime's collector and compiled code work together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GcStrategy {
    /// What functions write after `gc`.
    pub name: String,
    /// A pointer into one of these is a reference.
    pub address_spaces: Vec<u32>,
    /// The function whose body is a safepoint poll.
    pub poll_function: String,
    /// What a deoptimization calls.
    pub deopt_symbol: String,
    /// Registers that compiled code never touches, by their DWARF numbers.
    pub reserved_registers: Vec<u16>,
    /// Whether a reference may stay in a callee-saved register across a safepoint.
    pub references_in_registers: bool,
}

impl GcStrategy {
    /// A strategy with LLVM's conventions: references are in address space 1, and in stack slots.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            address_spaces: vec![1],
            poll_function: "gc.safepoint_poll".into(),
            deopt_symbol: "__llvm_deoptimize".into(),
            reserved_registers: Vec::new(),
            references_in_registers: false,
        }
    }

    pub fn built_in() -> &'static [Self] {
        static ROWS: LazyLock<[GcStrategy; 2]> =
            LazyLock::new(|| ["statepoint-example", "coreclr"].map(GcStrategy::new));
        &*ROWS
    }

    #[inline]
    pub fn is_reference(&self, types: &Types, ty: Type) -> bool {
        types
            .address_space(ty)
            .is_some_and(|space| self.address_spaces.contains(&space))
    }

    /// Whether `ty` is a reference, or has one among its members at any depth.
    pub fn holds_references(&self, types: &Types, ty: Type) -> bool {
        if ty.is_common_scalar() {
            return self.is_reference(types, ty);
        }
        types.holds(ty, |part| self.is_reference(types, part))
    }
}
