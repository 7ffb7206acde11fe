//! The reference: it runs what the generator writes, and what Sheaf's passes make of that.
//!
//! It tracks poison and reports undefined behaviour, so a pass that keeps a flag that it should
//! drop is caught even where the machine would compute the right bits. After a fault it goes on as
//! well as it can, so that [`crate::repair`] learns of many in one run.

mod access;
mod arithmetic;
mod calls;
mod datum;
mod instructions;
mod memory;

use std::collections::HashSet;

use sheaf_core::ir::{Block, Body, Constant, Global, Inst, Module, Opcode, Program, Value};
use sheaf_core::store::Handle;

pub use self::datum::Site;
use self::datum::{Datum, Scalar, mask};
use self::memory::{JUNK, Memory};
use crate::behaviour::{ARGUMENTS, Checkpoint, End, Event, Exit, Expected, Run, VARIABLES};

/// How many instructions all runs of a source may take.
const FUEL: usize = 20_000;
/// Polls, relocations and hoisted code make a program longer.
const FUEL_OF_RESULT: usize = 200 * FUEL;
const MAX_DEPTH: usize = 100;

/// Undefined behaviour.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub what: &'static str,
    /// The instruction at fault, or the one that made the poison that it uses.
    pub culprit: Site,
}

/// Runs a program before compilation. Whatever LLVM leaves open, such as `undef`, the order of two
/// objects or the payload of a NaN, counts as poison, so the runs have one right outcome.
pub fn source(program: &Program) -> (Expected, Vec<Fault>) {
    let mut machine = Machine::new(program, true, FUEL);
    let mut runs = machine.run_all(ARGUMENTS.len());
    let failed = runs.iter().position(|it| matches!(it.end, End::Failed(_)));
    runs.truncate(failed.unwrap_or(runs.len()));
    let checkpoints = machine.checkpoints;
    (Expected { runs, checkpoints }, machine.faults)
}

/// Makes the first `count` runs of what passes made of a program. If that has statepoints, every
/// one of them moves every object.
pub fn result(program: &Program, count: usize) -> Vec<Run> {
    Machine::new(program, false, FUEL_OF_RESULT).run_all(count)
}

/// Why a call does not return.
enum Stop {
    Throw,
    Deoptimize(Exit),
    Fail(String),
}

type Flow<T> = Result<T, Stop>;

struct Machine<'a> {
    program: &'a Program,
    module: &'a Module,
    is_source: bool,
    fuel: usize,
    memory: Memory,
    /// The address of each global.
    addresses: Vec<u64>,
    variables: Vec<u64>,
    /// The instruction that is running.
    site: Site,
    /// The deoptimization state of all suspended calls.
    state: Vec<u64>,
    depth: usize,
    run: usize,
    events: Vec<Event>,
    checkpoints: HashSet<Checkpoint>,
    faults: Vec<Fault>,
}

struct Frame<'a> {
    body: &'a Body,
    values: Vec<Datum>,
    /// The arguments past the parameters, which a funnel passes on.
    rest: Vec<Datum>,
    /// The stack objects that end with the frame, and those that `llvm.stackrestore` may end.
    fixed: Vec<u64>,
    dynamic: Vec<u64>,
    /// The token that the next landing pad gives.
    pad: Datum,
}

impl<'a> Machine<'a> {
    fn new(program: &'a Program, is_source: bool, fuel: usize) -> Self {
        let module = &program.module;
        let mut machine = Self {
            program,
            module,
            is_source,
            fuel,
            memory: Memory::new(),
            addresses: vec![0; module.globals.bound()],
            variables: Vec::new(),
            site: (Global::new(0), Inst::new(0)),
            state: Vec::new(),
            depth: 0,
            run: 0,
            events: Vec::new(),
            checkpoints: HashSet::new(),
            faults: Vec::new(),
        };
        let globals = module.globals.in_order(&module.names);
        for &global in &globals {
            let info = &module.globals[global];
            let layout = module.types.layout(info.value_type);
            let align = info.align.or(layout.map(|it| it.align));
            let (size, align) = (
                layout.map_or(1, |it| it.size),
                align.map_or(1, |it| it.bytes()),
            );
            let address = machine.memory.allocate(size, align);
            machine.memory.object(address).function = info.as_function().map(|_| global);
            machine.addresses[global.index()] = address;
        }
        for &global in &globals {
            let (info, address) = (&module.globals[global], machine.addresses[global.index()]);
            let Some(variable) = info.as_variable() else {
                continue;
            };
            if let Some(Ok(datum)) = variable.initializer.map(|it| machine.constant(it)) {
                machine.store(address, info.value_type, &datum, 1);
            }
            machine.memory.object(address).is_constant = variable.is_constant;
        }
        let variables = VARIABLES.iter().filter_map(|it| module.find_global(it));
        machine.variables = variables.map(|it| machine.addresses[it.index()]).collect();
        machine
    }

    fn run_all(&mut self, count: usize) -> Vec<Run> {
        let run = |index| {
            self.run = index;
            let returned = match self.module.find_global("main") {
                Some(main) => self.enter(main, ARGUMENTS[index].map(Datum::of).into()),
                None => Err(Stop::Fail("there is no @main".into())),
            };
            let mut end = match returned {
                Ok(result) => End::Returned(self.defined(&result) as u64),
                Err(Stop::Throw) => End::Threw,
                Err(Stop::Deoptimize(exit)) => End::Deoptimized(exit),
                Err(Stop::Fail(why)) => End::Failed(why),
            };
            if let Some(&fault) = self.faults.first() {
                end = End::Failed(self.describe(fault));
            }
            Run {
                events: std::mem::take(&mut self.events),
                end,
                memory: self.memory.digest(&self.variables),
            }
        };
        (0..count).map(run).collect()
    }

    fn describe(&self, Fault { what, culprit }: Fault) -> String {
        let (function, inst) = culprit;
        let body = self.program.bodies.get(function).expect("it ran");
        let name = body.name(inst).map(|it| self.module.names.text(it));
        let (opcode, name) = (body.opcode(inst), name.unwrap_or_default());
        let function = self.module.display_global(function);
        format!("{what}, because of {opcode:?} %{name} in {function}")
    }

    fn fault(&mut self, what: &'static str) {
        let culprit = self.site;
        self.faults.push(Fault { what, culprit });
    }

    /// The bits of a scalar that must not be poison.
    fn defined(&mut self, datum: &Datum) -> u128 {
        if let Some(culprit) = datum.poison() {
            let what = "poison is used";
            self.faults.push(Fault { what, culprit });
        }
        datum.scalar().bits
    }

    fn run_body(&mut self, frame: &mut Frame<'a>) -> Flow<Datum> {
        let body = frame.body;
        let mut block = body.entry();
        loop {
            let mut next = block;
            for inst in body.insts(block) {
                let exhausted = || Stop::Fail("it does not end".into());
                self.fuel = self.fuel.checked_sub(1).ok_or_else(exhausted)?;
                self.site = (body.function(), inst);
                let operands = body.operands(inst);
                let target = |index: usize| operands[index].as_block().expect("a block");
                match body.opcode(inst) {
                    Opcode::Phi => {}
                    Opcode::Jump => next = target(0),
                    Opcode::Branch => {
                        let holds = self.defined_value(frame, operands[0])? != 0;
                        if holds {
                            self.pass_branch(frame, inst)?;
                        }
                        next = target(2 - usize::from(holds));
                    }
                    Opcode::Switch => {
                        let bits = self.defined_value(frame, operands[0])?;
                        next = target(1);
                        for (case, target) in body.cases(inst) {
                            if self.constant(case)?.scalar().bits == bits {
                                next = target;
                            }
                        }
                    }
                    Opcode::IndirectBranch => {
                        next = Block::new(self.defined_value(frame, operands[0])? as usize / 2);
                        if !operands.contains(&next.into()) {
                            return Err(Stop::Fail("an `indirectbr` goes astray".into()));
                        }
                    }
                    Opcode::Invoke => {
                        let [normal, unwind] = body.invoke_targets(inst);
                        (frame.values[inst.index()], next) = match self.call(frame, inst) {
                            Err(Stop::Throw) => (frame.pad.clone(), unwind),
                            result => (result?, normal),
                        };
                    }
                    Opcode::Call if calls::is_musttail(body, inst) => {
                        return self.call(frame, inst);
                    }
                    Opcode::Call => frame.values[inst.index()] = self.call(frame, inst)?,
                    Opcode::Return if operands.is_empty() => return Ok(Datum::default()),
                    Opcode::Return => return self.value(frame, operands[0]),
                    Opcode::Resume => return Err(Stop::Throw),
                    Opcode::Unreachable => {
                        self.fault("`unreachable` is reached");
                        return Err(Stop::Fail(String::new()));
                    }
                    _ => frame.values[inst.index()] = self.instruction(frame, inst)?,
                }
            }
            self.take_edge(frame, block, next)?;
            block = next;
        }
    }

    fn take_edge(&mut self, frame: &mut Frame<'a>, from: Block, to: Block) -> Flow<()> {
        let (body, mut incoming) = (frame.body, Vec::new());
        for phi in body.phis(to) {
            self.site = (body.function(), phi);
            let value = body.incoming_from(phi, from).expect("it is verified");
            incoming.push((phi, self.value(frame, value)?));
        }
        for (phi, datum) in incoming {
            frame.values[phi.index()] = datum;
        }
        Ok(())
    }

    fn value(&mut self, frame: &Frame, value: Value) -> Flow<Datum> {
        match value.as_inst() {
            Some(inst) => Ok(frame.values[inst.index()].clone()),
            None => self.constant(value),
        }
    }

    fn values(&mut self, frame: &Frame, values: &[Value]) -> Flow<Vec<Datum>> {
        values.iter().map(|&it| self.value(frame, it)).collect()
    }

    fn defined_value(&mut self, frame: &Frame, value: Value) -> Flow<u128> {
        let datum = self.value(frame, value)?;
        Ok(self.defined(&datum))
    }

    fn constant(&mut self, value: Value) -> Flow<Datum> {
        let module = self.module;
        let constant = module
            .constant(value)
            .ok_or_else(|| unknown("an operand"))?;
        let ty = module.constant_type(value);
        if let Constant::Expression(it) = &*constant {
            let operands = it.operands.iter().map(|&it| self.constant(it));
            let operands = operands.collect::<Flow<Vec<_>>>()?;
            let type_of = |index: usize| module.constant_type(it.operands[index]);
            return self.compute((it.opcode, it.flags, it.detail), ty, &operands, &type_of);
        }
        if let Some(count) = module.types.member_count(ty) {
            let member = |index| module.constant_member(value, index).expect("a member");
            return (0..count).map(|it| self.constant(member(it))).collect();
        }
        let width = self.width(ty)?;
        let junk = Scalar::new(u128::from_le_bytes([JUNK; 16]));
        let scalar = match &*constant {
            Constant::Int { value, .. } => Scalar::new(*value as u128),
            Constant::WideInt { words, .. } => {
                Scalar::new(u128::from(words[1]) << 64 | u128::from(words[0]))
            }
            Constant::Float { bits, .. } => Scalar::new(*bits),
            Constant::Zero(_) => Scalar::default(),
            Constant::Undef(_) => junk.poisoned_if(self.is_source, self.site),
            Constant::Poison(_) => junk.poisoned_if(true, self.site),
            Constant::Global(global) => Scalar::new(self.addresses[global.index()]),
            Constant::BlockAddress { function, label } => {
                let labels = self.program.bodies.get(*function).map(|it| &it.labels[..]);
                let place = labels.unwrap_or_default().iter().find(|it| it.0 == *label);
                Scalar::new(place.map_or(0, |it| it.1.index() as u64) * 2 + 1)
            }
            other => return Err(unknown(other)),
        };
        Ok(Scalar::new(scalar.bits & mask(width))
            .tainted(scalar.poison)
            .into())
    }
}

fn unknown(what: impl std::fmt::Debug) -> Stop {
    Stop::Fail(format!("the interpreter does not know {what:?}"))
}
