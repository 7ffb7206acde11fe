//! One function's way through the back end.

use bumpalo::Bump;
use sheaf_core::Result;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Body, Module};

use crate::code::Code;
use crate::machine::{Allocation, Flow};
use crate::x64::{self, Selection, Settings};
use crate::{Level, Options, legalize, regalloc};

/// A step of [`compile_function_with`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Legalize,
    Select,
    Allocate,
    Emit,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Legalize => "legalize",
            Self::Select => "select",
            Self::Allocate => "allocate",
            Self::Emit => "emit",
        }
    }
}

/// Compiles a verified function. `arena` holds scratch, and may be reset afterwards.
pub fn compile_function(
    module: &Module,
    body: Body,
    options: &Options,
    arena: &Bump,
) -> Result<Box<Code>> {
    compile_function_with(module, body, options, arena, &mut |_| {})
}

/// As [`compile_function`], but calls `finished` as each stage ends.
pub fn compile_function_with(
    module: &Module,
    mut body: Body,
    options: &Options,
    arena: &Bump,
    finished: &mut impl FnMut(Stage),
) -> Result<Box<Code>> {
    let settings = Settings::new(module, body.function(), options);
    crate::demote::run(module, &mut body);
    let cfg = legalize::run(module, &mut body, settings.features)?;
    finished(Stage::Legalize);
    // One large chunk touches fewer pages than a series of growing ones. Dropping it keeps it.
    const SCRATCH_BYTES_PER_INSTRUCTION: usize = 512;
    let room = SCRATCH_BYTES_PER_INSTRUCTION * body.inst_bound();
    drop(bumpalo::collections::Vec::<u8>::with_capacity_in(
        room, arena,
    ));
    let selected = Selected::new(module, &body, &cfg, options, settings, arena)?;
    drop((body, cfg));
    finished(Stage::Select);
    let allocated = selected.allocate(arena);
    finished(Stage::Allocate);
    let code = allocated.emit();
    finished(Stage::Emit);
    Ok(code)
}

/// Selects the instructions of a body that [`legalize::run`] has seen.
pub fn select(module: &Module, body: &Body, options: &Options, arena: &Bump) -> Result<Selected> {
    let settings = Settings::new(module, body.function(), options);
    Selected::new(module, body, &Cfg::new(body), options, settings, arena)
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

impl Selected {
    fn new(
        module: &Module,
        body: &Body,
        cfg: &Cfg,
        options: &Options,
        settings: Settings,
        arena: &Bump,
    ) -> Result<Self> {
        Ok(Self {
            selection: x64::select(module, body, cfg, options, settings, arena)?,
            level: settings.level,
            checks_allocation: options.check_allocation,
        })
    }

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
