//! `verify<safepoint-ir>`: no reference may be used after a statepoint without being relocated.
//!
//! An offset or a phi of a stale reference is no fault in itself, but is stale too. Two stale
//! references may be compared with each other, and one with null, since moving changes neither answer.
//!
//! Cost: linear in the blocks that each reference spans, for each time that it turns stale.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Body, Inst, Intrinsic, Module, Name, Opcode, Program, Value};
use sheaf_core::store::{BitSet, Column, Groups};
use sheaf_core::{Error, ErrorKind, Result};

use crate::Options;

pub(crate) fn run(program: &mut Program, options: &Options) -> Result<()> {
    let module = &program.module;
    for body in program.bodies.iter() {
        for fault in Checker::new(module, body).faults() {
            if !options.verifier_only_prints {
                return Err(fault);
            }
            (options.print)(&format!("error: {fault}"));
        }
    }
    Ok(())
}

/// What a reference may be derived from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Null,
    /// Some other constant, or the stack.
    Fixed,
    Heap,
}

/// An operand that is a reference. A phi reads it at the end of a predecessor.
#[derive(Clone, Copy)]
struct Use {
    user: Inst,
    block: Block,
    /// How many statepoints of the block come before it.
    epoch: u32,
}

struct Checker<'a> {
    module: &'a Module,
    body: &'a Body,
    /// Without the edges that a constant condition rules out.
    cfg: Cfg,
    /// How many statepoints each block has, and how many of its own lie before each result.
    counts: Column<Block, u32>,
    epochs: Column<Inst, u32>,
    uses: Groups<Inst, Use>,
    sources: Column<Inst, Source>,
}

impl<'a> Checker<'a> {
    fn new(module: &'a Module, body: &'a Body) -> Self {
        let cfg = Cfg::from_successors(body.block_bound(), body.entry(), |block| {
            let branch = body.last_inst(block);
            let branch = branch.filter(|&it| body.opcode(it) == Opcode::Branch);
            let skipped = match branch.map(|it| body.operand(it, 0)) {
                Some(Value::TRUE) => Some(1),
                Some(Value::FALSE) => Some(0),
                _ => None,
            };
            let successors = body.successors(block).enumerate();
            successors.filter_map(move |(index, it)| (Some(index) != skipped).then_some(it))
        });
        let mut checker = Self {
            module,
            body,
            counts: Column::filled(cfg.bound(), 0),
            cfg,
            epochs: Column::filled(body.inst_bound(), 0),
            uses: Groups::default(),
            sources: Column::filled(body.inst_bound(), Source::Heap),
        };
        checker.find_uses();
        checker.find_sources();
        checker
    }

    fn holds_references(&self, value: Value) -> bool {
        let module = self.module;
        let strategy = module.strategy_of(self.body.function());
        let strategy = strategy.or(module.strategies.first());
        let ty = module.type_of(self.body, value);
        strategy.is_some_and(|it| it.holds_references(&module.types, ty))
    }

    fn find_uses(&mut self) {
        let body = self.body;
        let mut uses = Vec::new();
        for &block in self.cfg.order() {
            for user in body.insts(block) {
                let mut note = |value: Value, block, epoch| {
                    if let Some(used) = value.as_inst().filter(|_| self.holds_references(value)) {
                        uses.push((used, Use { user, block, epoch }));
                    }
                };
                if body.opcode(user) == Opcode::Phi {
                    let predecessors = self.cfg.predecessors(block);
                    for (value, from) in body.incoming(user) {
                        if self.cfg.is_reachable(from) && predecessors.binary_search(&from).is_ok()
                        {
                            note(value, from, u32::MAX);
                        }
                    }
                } else {
                    let operands = body.operands(user).iter();
                    operands.for_each(|&value| note(value, block, self.counts[block]));
                }
                if self.module.intrinsic(body, user) == Some(Intrinsic::Statepoint) {
                    self.counts[block] += 1;
                }
                self.epochs[user] = self.counts[block];
            }
        }
        self.uses = Groups::from_pairs(body.inst_bound(), &uses);
    }

    /// The references that an instruction passes on, if that is all it does with them.
    fn inputs(&self, inst: Inst) -> Option<Vec<Value>> {
        let (body, operands) = (self.body, self.body.operands(inst));
        let inputs = match body.opcode(inst) {
            Opcode::GetElementPtr | Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Freeze => {
                vec![operands[0]]
            }
            Opcode::Select => operands[1..].into(),
            Opcode::Phi => body.incoming(inst).map(|(value, _)| value).collect(),
            _ => vec![self.relocated(inst)?],
        };
        Some(inputs)
    }

    /// What a `gc.relocate` gives a new value to.
    fn relocated(&self, inst: Inst) -> Option<Value> {
        let (module, body) = (self.module, self.body);
        if module.intrinsic(body, inst)? != Intrinsic::GcRelocate {
            return None;
        }
        let &[token, _, index] = body.arguments(inst) else {
            return None;
        };
        let mut statepoint = token.as_inst()?;
        if body.opcode(statepoint) == Opcode::LandingPad {
            let &from = self.cfg.predecessors(body.block_of(statepoint)?).first()?;
            statepoint = body.terminator(from);
        }
        module.intrinsic(body, statepoint)?;
        let roots = body.bundle(statepoint, Name::GC_LIVE)?;
        roots.get(module.as_unsigned(index)? as usize).copied()
    }

    fn find_sources(&mut self) {
        let body = self.body;
        let (mut flows, mut pending) = (Vec::new(), Vec::new());
        let insts = body.parameters().chain(body.all_insts());
        for inst in Vec::from_iter(insts.filter(|&it| self.holds_references(it.into()))) {
            self.sources[inst] = Source::Null;
            let Some(inputs) = self.inputs(inst) else {
                let is_stack = body.opcode(inst) == Opcode::Alloca;
                pending.push((
                    inst,
                    if is_stack {
                        Source::Fixed
                    } else {
                        Source::Heap
                    },
                ));
                continue;
            };
            for input in inputs {
                match input.as_inst() {
                    Some(from) if self.holds_references(input) => flows.push((from, inst)),
                    Some(_) => pending.push((inst, Source::Heap)),
                    None => pending.push((inst, self.source(input))),
                }
            }
        }
        let flows = Groups::from_pairs(body.inst_bound(), &flows);
        while let Some((inst, source)) = pending.pop() {
            if source > self.sources[inst] {
                self.sources[inst] = source;
                pending.extend(flows[inst].iter().map(|&user| (user, source)));
            }
        }
    }

    fn source(&self, value: Value) -> Source {
        match value.as_inst() {
            Some(inst) => self.sources[inst],
            None if self.module.is_zero(value) => Source::Null,
            None => Source::Fixed,
        }
    }

    /// Each user with a stale operand, paired with that operand.
    fn stale_uses(&self) -> Vec<(Inst, Inst)> {
        let body = self.body;
        let mut spread = Spread::new(self.cfg.bound());
        let (mut stale, mut born_stale) = (Vec::new(), Vec::new());
        let in_heap = |&it: &Inst| self.sources[it] == Source::Heap && !self.uses[it].is_empty();
        for inst in body.rows().filter(in_heap) {
            let home = body.block_of(inst).unwrap_or(self.cfg.entry());
            spread.run(self, inst, home);
            for it in &self.uses[inst] {
                let passed = it.epoch.min(self.counts[it.block]);
                let is_stale = match it.block == home {
                    true => passed > self.epochs[inst],
                    false => passed > 0 || spread.is_stale_at_start(inst, it.block),
                };
                if is_stale {
                    stale.push((it.user, inst));
                    born_stale.extend(Some(it.user).filter(|&it| self.only_derives(it)));
                }
            }
        }
        let mut seen = BitSet::default();
        while let Some(inst) = born_stale.pop() {
            if seen.insert(inst) {
                for it in &self.uses[inst] {
                    stale.push((it.user, inst));
                    born_stale.extend(Some(it.user).filter(|&it| self.only_derives(it)));
                }
            }
        }
        stale.sort_unstable();
        stale.dedup();
        stale
    }

    fn only_derives(&self, inst: Inst) -> bool {
        matches!(
            self.body.opcode(inst),
            Opcode::GetElementPtr | Opcode::BitCast | Opcode::Phi
        )
    }

    fn faults(&self) -> Vec<Error> {
        let (module, body) = (self.module, self.body);
        let stale = self.stale_uses();
        let is_harmless = |user| {
            let is_unmoved = |value: &Value| {
                let is_stale = |inst| stale.binary_search(&(user, inst)).is_ok();
                self.source(*value) == Source::Null || value.as_inst().is_some_and(is_stale)
            };
            self.only_derives(user)
                || body.opcode(user) == Opcode::ICmp && body.operands(user).iter().all(is_unmoved)
        };
        let fault = |&(user, used): &(Inst, Inst)| {
            let message = format!(
                "`{}` uses {} after a statepoint that did not relocate it",
                body.opcode(user).keyword(),
                super::display_value(module, body, used),
            );
            Error::in_body(ErrorKind::Malformed, module, body, Some(user), message)
        };
        let harmful = stale.iter().filter(|it| !is_harmless(it.0));
        harmful.map(fault).collect()
    }
}

/// Finds the blocks at whose start one reference is stale, among those where it is live.
struct Spread {
    live: Column<Block, Option<Inst>>,
    stale: Column<Block, Option<Inst>>,
}

impl Spread {
    fn new(bound: usize) -> Self {
        Self {
            live: Column::filled(bound, None),
            stale: Column::filled(bound, None),
        }
    }

    fn run(&mut self, checker: &Checker<'_>, inst: Inst, home: Block) {
        let cfg = &checker.cfg;
        let mut pending = Vec::from_iter(checker.uses[inst].iter().map(|it| it.block));
        let mut spoiled = Vec::new();
        while let Some(block) = pending.pop() {
            if block == home || self.live[block].replace(inst) == Some(inst) {
                continue;
            }
            for &from in cfg
                .predecessors(block)
                .iter()
                .filter(|&&it| cfg.is_reachable(it))
            {
                let before = if from == home {
                    checker.epochs[inst]
                } else {
                    0
                };
                if checker.counts[from] > before {
                    spoiled.push(block);
                }
                pending.push(from);
            }
        }
        while let Some(block) = spoiled.pop() {
            if self.live[block] == Some(inst) && self.stale[block].replace(inst) != Some(inst) {
                spoiled.extend_from_slice(cfg.successors(block));
            }
        }
    }

    fn is_stale_at_start(&self, inst: Inst, block: Block) -> bool {
        self.stale[block] == Some(inst)
    }
}
