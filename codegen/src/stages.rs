//! One function's way through the back end.

use std::sync::Arc;

use bumpalo::Bump;
use sheaf_core::Result;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Body, Module};

use crate::code::Code;
use crate::machine::{Allocation, Flow};
use crate::x64::{self, Selection, Settings};
use crate::{Level, Options, legalize, regalloc};

/// Takes a verified function through all stages. `arena` holds scratch, and may be reset afterwards,
/// as it may between stages.
pub fn compile_function(
    module: &Module,
    body: Body,
    options: &Options,
    arena: &Bump,
) -> Result<Box<Code>> {
    let legalized = Legalized::new(module, body.into(), options)?;
    Ok(legalized
        .select(module, options, arena)?
        .allocate(arena)
        .emit())
}

/// IR that the selector takes.
pub struct Legalized {
    body: Box<Body>,
    cfg: Arc<Cfg>,
    settings: Settings,
}

/// Machine code on virtual registers.
pub struct Selected {
    selection: Box<Selection>,
    level: Level,
    checks_allocation: bool,
}

/// Machine code on real registers.
pub struct Allocated {
    selected: Selected,
    flow: Flow,
    allocation: Allocation,
}

impl Legalized {
    /// Requires a verified function.
    pub fn new(module: &Module, mut body: Box<Body>, options: &Options) -> Result<Self> {
        let settings = Settings::new(module, body.function(), options);
        crate::demote::run(module, &mut body);
        let cfg = legalize::run(module, &mut body, settings.features)?;
        Ok(Self {
            body,
            cfg,
            settings,
        })
    }

    pub fn select(self, module: &Module, options: &Options, arena: &Bump) -> Result<Selected> {
        // One large chunk touches fewer pages than a series of growing ones. Dropping it keeps it.
        const SCRATCH_BYTES_PER_INSTRUCTION: usize = 400;
        let room = SCRATCH_BYTES_PER_INSTRUCTION * self.body.inst_bound();
        drop(bumpalo::collections::Vec::<u8>::with_capacity_in(
            room, arena,
        ));
        Ok(Selected {
            selection: x64::select(module, &self.body, &self.cfg, options, self.settings, arena)?,
            level: self.settings.level,
            checks_allocation: options.check_allocation,
        })
    }
}

impl Selected {
    /// # Panics
    /// If the checker is on and finds the allocation wrong.
    pub fn allocate(mut self, arena: &Bump) -> Allocated {
        let Selection {
            machine, registers, ..
        } = &mut *self.selection;
        let (function, registers) = (&mut machine.function, *registers);
        let flow = Flow::new(function, self.level);
        let allocation = regalloc::allocate(function, &flow, registers, self.level, arena);
        if self.checks_allocation
            && let Err(violation) = regalloc::check(function, &flow, registers, &allocation)
        {
            let (instruction, operands) = (
                machine.instructions[violation.inst],
                function.operands(violation.inst),
            );
            panic!(
                "wrong allocation at {violation}: {:?} {operands:?}",
                instruction.op
            );
        }
        Allocated {
            selected: self,
            flow,
            allocation,
        }
    }
}

impl Allocated {
    pub fn emit(self) -> Box<Code> {
        let Selected {
            selection, level, ..
        } = self.selected;
        let Selection {
            ref machine,
            code,
            ref plan,
            ..
        } = *selection;
        x64::emit(machine, code, plan, (&self.flow, &self.allocation), level)
    }
}
