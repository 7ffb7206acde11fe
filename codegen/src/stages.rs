//! One function's way through the back end.

use bumpalo::Bump;
use sheaf_core::Result;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Body, Module};

use crate::code::Code;
use crate::machine::{Allocation, Flow, RegisterFile};
use crate::x64::{self, MachineCode, Plan, Settings};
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
) -> Result<Code> {
    compile_function_with(module, body, options, arena, &mut |_| {})
}

/// As [`compile_function`], but calls `finished` as each stage ends.
pub fn compile_function_with(
    module: &Module,
    mut body: Body,
    options: &Options,
    arena: &Bump,
    finished: &mut impl FnMut(Stage),
) -> Result<Code> {
    let settings = Settings::new(module, body.function(), options);
    let cfg = legalize::run(module, &mut body, settings.features)?;
    finished(Stage::Legalize);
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
    machine: MachineCode,
    plan: Plan,
    registers: RegisterFile,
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
        let (machine, plan, registers) = x64::select(module, body, cfg, options, settings, arena)?;
        Ok(Self {
            machine,
            plan,
            registers,
            level: settings.level,
            checks_allocation: options.check_allocation,
        })
    }

    /// # Panics
    /// If the checker is on and finds the allocation wrong.
    pub fn allocate(mut self, arena: &Bump) -> Allocated {
        let function = &mut self.machine.function;
        let flow = Flow::new(function, self.level);
        let allocation = regalloc::allocate(function, &flow, self.registers, self.level, arena);
        if self.checks_allocation
            && let Err(violation) = regalloc::check(function, &flow, self.registers, &allocation)
        {
            let (instruction, operands) = (
                self.machine.instructions[violation.inst],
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
    pub fn emit(self) -> Code {
        let Selected {
            machine,
            plan,
            level,
            ..
        } = self.selected;
        x64::emit(machine, &plan, &self.flow, &self.allocation, level)
    }
}
