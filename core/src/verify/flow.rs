//! The shape of a body: blocks, phis, dominance and landing pads.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Verifier;
use crate::analysis::Cfg;
use crate::ir::{Block, Body, Constant, Inst, Opcode, Type, Value};
use crate::store::{Column, Handle};

/// What decides whether a definition comes before a use.
pub struct Flow {
    cfg: Arc<Cfg>,
    /// For each `invoke` asked about, whether its normal edge is the only way into its successor.
    sole_edges: RefCell<FxHashMap<Inst, bool>>,
}

impl Flow {
    pub fn new(body: &Body) -> Self {
        Self {
            cfg: Cfg::of(body),
            sole_edges: RefCell::default(),
        }
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.cfg.predecessors(block)
    }

    /// Whether `definition`, which is in `home`, has its value by the start of `block`.
    #[inline(always)]
    fn reaches(&self, body: &Body, definition: Inst, home: Block, block: Block) -> bool {
        if body.opcode(definition) != Opcode::Invoke {
            return self.cfg.dominators().dominates(home, block);
        }
        self.result_reaches(body, definition, home, block)
    }

    /// An `invoke` has a value only on its normal edge, so other ways in must come from below it.
    #[inline(never)]
    fn result_reaches(&self, body: &Body, definition: Inst, home: Block, block: Block) -> bool {
        let [normal, unwind] = body.invoke_targets(definition);
        let comes_after = |&from: &Block| {
            from == home
                || !self.cfg.is_reachable(from)
                || self.cfg.dominators().dominates(normal, from)
        };
        let is_sole = || self.cfg.predecessors(normal).iter().all(comes_after);
        normal != unwind
            && self.cfg.dominators().dominates(normal, block)
            && (self.cfg.predecessors(normal).len() == 1
                || *self
                    .sole_edges
                    .borrow_mut()
                    .entry(definition)
                    .or_insert_with(is_sole))
    }
}

impl Verifier<'_> {
    /// Checks what the other rules take for granted, and says whether it holds.
    pub(super) fn check_skeleton(&mut self) -> bool {
        let (body, before) = (self.body, self.faults.len());
        if body.blocks().next().is_none() {
            self.report(None, "a body needs a block");
        }
        for block in body.blocks() {
            let Some(last) = body
                .last_inst(block)
                .filter(|&it| body.opcode(it).is_terminator())
            else {
                self.report(body.last_inst(block), "a block must end in a terminator");
                continue;
            };
            let is_foreign = |it: Block| it.index() >= body.block_bound() || !body.has_block(it);
            if body.successors(block).any(is_foreign) {
                self.report(
                    Some(last),
                    "this goes to a block that is not in the function",
                );
            }
            if body.opcode(last) == Opcode::Invoke {
                let targets = body.operands(last).last_chunk::<2>();
                if targets.is_none_or(|it| it.iter().any(|target| target.as_block().is_none())) {
                    self.report(Some(last), "an `invoke` needs two successors");
                }
            }
        }
        self.faults.len() == before
    }

    /// Walks every instruction once.
    pub(super) fn check_blocks(&mut self, flow: &Flow) {
        let body = self.body;
        if !flow.cfg.predecessors(body.entry()).is_empty() {
            self.report(
                body.first_inst(body.entry()),
                "nothing may branch to the entry block",
            );
        }
        if body.labels.iter().any(|&(_, block)| block == body.entry()) {
            self.report(None, "the entry block has no address");
        }
        let mut seen = Column::filled(body.inst_bound(), false);
        let mut edges = Column::default();
        for block in body.blocks() {
            let is_reachable = flow.cfg.is_reachable(block);
            let (mut in_phis, mut is_first) = (true, true);
            let last = body.terminator(block);
            for inst in body.insts(block) {
                let opcode = body.opcode(inst);
                if opcode == Opcode::Phi {
                    if !in_phis {
                        self.report(Some(inst), "a `phi` must come before all else in its block");
                    }
                    if self.check_operands(inst, |_, _| true) && self.check_instruction(inst) {
                        self.check_phi(flow, block, inst, &mut edges);
                    }
                } else {
                    let comes_first = |definition, home| match home == block {
                        _ if !is_reachable => true,
                        true => seen[definition],
                        false => flow.reaches(body, definition, home, block),
                    };
                    if self.check_operands(inst, comes_first) {
                        self.check_instruction(inst);
                    }
                    if opcode.is_terminator() && inst != last {
                        self.report(Some(inst), "a terminator must end its block");
                    }
                    if matches!(opcode, Opcode::LandingPad | Opcode::Invoke | Opcode::Resume) {
                        self.check_unwinding(flow, block, inst, is_first);
                    }
                    (in_phis, is_first) = (false, false);
                }
                seen[inst] = true;
            }
        }
    }

    /// Says whether each operand at least exists, so that its type can be asked for.
    #[inline(always)]
    fn check_operands(&mut self, inst: Inst, comes_first: impl Fn(Inst, Block) -> bool) -> bool {
        let body = self.body;
        for (position, &operand) in body.operands(inst).iter().enumerate() {
            if let Some(definition) = operand.as_inst() {
                let is_row = definition.index() < body.inst_bound();
                match is_row.then(|| body.block_of(definition)).flatten() {
                    Some(home) if comes_first(definition, home) => {}
                    Some(_) => self.report_early_use(inst, definition),
                    None if definition.index() < body.parameters().len() => {}
                    None => {
                        self.report(Some(inst), "an operand is not in the function");
                        return false;
                    }
                }
            } else if operand.as_global().is_some() || operand.as_interned().is_some() {
                self.check_constant(inst, position, operand);
            }
        }
        true
    }

    #[inline(never)]
    fn check_constant(&mut self, inst: Inst, position: usize, constant: Value) {
        if position > 0 || !self.body.opcode(inst).is_call() || !self.is_direct_callee(constant) {
            let checked = self.constants.check(self.module, constant);
            self.note(inst, checked);
        }
    }

    /// Intrinsics and inline assembly can be called, though they have no address.
    #[inline]
    fn is_direct_callee(&self, callee: Value) -> bool {
        callee.as_global().is_some()
            || matches!(self.module.interned(callee), Some(Constant::Assembly(_)))
    }

    #[cold]
    fn report_early_use(&mut self, inst: Inst, definition: Inst) {
        if self.relocates_while_unwinding(inst, definition) {
            return;
        }
        if inst == definition && self.body.opcode(inst) != Opcode::Phi {
            return self.report(Some(inst), "only a `phi` may use its own value");
        }
        let name = self.value_name(definition.into());
        self.report(
            Some(inst),
            format_args!("{name} is not defined on every path to this use"),
        );
    }

    /// `edges` is scratch: for each block, its edges into this one and the value taken from it.
    #[inline(never)]
    fn check_phi(
        &mut self,
        flow: &Flow,
        block: Block,
        phi: Inst,
        edges: &mut Column<Block, (u32, Option<Value>)>,
    ) {
        let body = self.body;
        let predecessors = flow.cfg.predecessors(block);
        const MISMATCH: &str = "a `phi` needs exactly one entry for each edge into its block";
        if body.incoming(phi).len() != predecessors.len() {
            return self.report(Some(phi), MISMATCH);
        }
        edges.resize(body.block_bound(), (0, None));
        predecessors.iter().for_each(|&from| edges[from].0 += 1);
        let mut matches = true;
        for (value, from) in body.incoming(phi) {
            if edges.get(from).is_none_or(|edge| edge.0 == 0) {
                matches = false;
                continue;
            }
            edges[from].0 -= 1;
            if edges[from].1.replace(value).is_some_and(|it| it != value) {
                self.report(
                    Some(phi),
                    "a `phi` takes two different values from one block",
                );
            }
            let Some((definition, home)) = value
                .as_inst()
                .and_then(|it| Some((it, body.block_of(it)?)))
            else {
                continue;
            };
            let is_defined = match body.opcode(definition) {
                _ if !flow.cfg.is_reachable(from) => true,
                Opcode::Invoke if home == from => body.invoke_targets(definition)[1] != block,
                _ => flow.reaches(body, definition, home, from),
            };
            if !is_defined {
                self.report_early_use(phi, definition);
            }
        }
        predecessors
            .iter()
            .for_each(|&from| edges[from] = (0, None));
        if !matches {
            self.report(Some(phi), MISMATCH);
        }
    }

    #[inline(never)]
    fn check_unwinding(&mut self, flow: &Flow, block: Block, inst: Inst, is_first: bool) {
        let body = self.body;
        let opcode = body.opcode(inst);
        if opcode == Opcode::Invoke {
            if inst == body.terminator(block) && !self.is_landing_pad(body.invoke_targets(inst)[1])
            {
                self.report(Some(inst), "an `invoke` must unwind to a `landingpad`");
            }
            return;
        }
        if self.module.function(body.function()).personality.is_none() {
            let keyword = opcode.keyword();
            self.report(
                Some(inst),
                format_args!("a `{keyword}` needs a `personality`"),
            );
        }
        let exception = match opcode {
            Opcode::Resume => (body.operands(inst).first()).map(|&it| self.type_of(it)),
            _ => Some(body.ty(inst)),
        };
        if exception.is_some_and(|ty| *self.exception_type.get_or_insert(ty) != ty) {
            self.report(
                Some(inst),
                "the exceptions of one function must all have one type",
            );
        }
        if opcode == Opcode::LandingPad {
            if !is_first {
                self.report(Some(inst), "only phis may come before a `landingpad`");
            }
            let unwinds_here = |&from: &Block| {
                let last = body.terminator(from);
                body.opcode(last) == Opcode::Invoke && body.invoke_targets(last)[0] != block
            };
            if !flow.cfg.predecessors(block).iter().all(unwinds_here) {
                self.report(Some(inst), "only unwinding may lead to a `landingpad`");
            }
        }
    }

    /// Remembers the answer, since many invokes may share a pad that has many phis.
    fn is_landing_pad(&mut self, block: Block) -> bool {
        self.landing_pads.contains(block)
            || self.body.landing_pad(block).is_some() && self.landing_pads.insert(block)
    }

    /// `void` for a value that does not exist.
    pub(super) fn type_of(&self, value: Value) -> Type {
        match value.as_inst() {
            Some(inst) => {
                (self.body.type_column().get(inst.index()).copied()).unwrap_or(Type::VOID)
            }
            None => self.module.constant_type(value),
        }
    }
}
