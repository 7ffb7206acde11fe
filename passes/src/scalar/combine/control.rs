//! Which edges control can take, what each tells its target, and the rules for terminators.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Inst, Name, Opcode, Predicate, Value};
use sheaf_core::store::Column;
use smallvec::SmallVec;

use super::Combiner;
use crate::edit;
use crate::scalar::known::Known;

/// The default edge of a larger switch teaches nothing.
const MAX_EXCLUDED_CASES: usize = 8;

/// What is so when control arrives at a block.
#[derive(Clone, Copy)]
enum Arrival {
    Never,
    Somehow,
    /// By one edge of a branch.
    If(Value, bool),
    /// By cases of one switch, between two constants.
    Cases {
        switch: Inst,
        low: i64,
        high: i64,
    },
    Default(Inst),
}

pub(super) struct Edges {
    arrivals: Column<Block, Arrival>,
    progress: Column<Block, Progress>,
    pub(super) is_changed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Waiting,
    Dead,
    Done,
}

impl Edges {
    pub(super) fn new(cfg: &Cfg) -> Self {
        let mut arrivals = Column::filled(cfg.bound(), Arrival::Never);
        arrivals[cfg.entry()] = Arrival::Somehow;
        Self {
            arrivals,
            progress: Column::filled(cfg.bound(), Progress::Waiting),
            is_changed: false,
        }
    }

    fn arrive(&mut self, block: Block, new: Arrival) {
        self.arrivals[block] = match (self.arrivals[block], new) {
            (Arrival::Never, _) => new,
            (
                Arrival::Cases { switch, low, high },
                Arrival::Cases {
                    switch: other,
                    low: case,
                    ..
                },
            ) if switch == other => {
                let (low, high) = (low.min(case), high.max(case));
                Arrival::Cases { switch, low, high }
            }
            _ => Arrival::Somehow,
        };
    }
}

impl Combiner<'_> {
    pub(super) fn is_visited(&self, block: Block) -> bool {
        self.edges.progress[block] != Progress::Waiting
    }

    /// Whether an edge of the old graph may still be there.
    pub(super) fn is_live_edge(&self, from: Block, to: Block) -> bool {
        let terminator = self.body.terminator(from);
        self.edges.progress[from] != Progress::Dead
            && (self.body.opcode(terminator) != Opcode::Jump
                || self.body.operand(terminator, 0) == to.into())
    }

    /// The condition of the branch that takes an edge from a visited block, and its outcome.
    pub(super) fn edge_condition(&self, from: Block, to: Block) -> Option<(Value, bool)> {
        let [condition, if_true, _] =
            self.parts(self.body.terminator(from).into(), Opcode::Branch)?;
        self.is_visited(from)
            .then_some((condition, if_true == to.into()))
    }

    /// Returns whether control can reach the block in hand.
    pub(super) fn enter_block(&mut self) -> bool {
        let block = self.block;
        self.facts.enter(block, self.dominators.parent(block));
        let predecessors = self.cfg.predecessors(block);
        // A cycle with several entries may be entered from a block that comes later.
        let is_entered_later = predecessors
            .iter()
            .any(|&from| !self.is_visited(from) && !self.dominators.dominates(block, from));
        match self.edges.arrivals[block] {
            _ if is_entered_later => {}
            Arrival::Never => {
                self.edges.progress[block] = Progress::Dead;
                return false;
            }
            Arrival::Somehow => {}
            Arrival::If(condition, holds) => self.learn(condition, holds),
            Arrival::Cases { switch, low, high } => {
                let value = self.body.operand(switch, 0);
                let bits = self.width(self.type_of(value)).expect("it has cases");
                self.narrow(value, Known::between(bits, low as u64, high as u64), 0);
            }
            Arrival::Default(switch) => {
                let cases = self.body.cases(switch).map(|case| case.0);
                for case in SmallVec::<Value, MAX_EXCLUDED_CASES>::from_iter(cases) {
                    self.learn_order(Predicate::Ne, self.body.operand(switch, 0), case, 0);
                }
            }
        }
        let mut live = SmallVec::<Block, 4>::from(predecessors);
        if self.edges.is_changed {
            live.retain(|from| self.is_live_edge(*from, block));
        }
        if let Some(history) = &mut self.history {
            history.enter(block, &live);
        }
        true
    }

    pub(super) fn leave_block(&mut self) {
        let (body, edges) = (&*self.body, &mut self.edges);
        edges.progress[self.block] = Progress::Done;
        let terminator = body.terminator(self.block);
        let mut successors = body.successors(self.block);
        match body.opcode(terminator) {
            Opcode::Branch => {
                for (to, holds) in successors.zip([true, false]) {
                    edges.arrive(to, Arrival::If(body.operand(terminator, 0), holds));
                }
            }
            Opcode::Switch => {
                let default = match body.cases(terminator).len() {
                    ..=MAX_EXCLUDED_CASES => Arrival::Default(terminator),
                    _ => Arrival::Somehow,
                };
                edges.arrive(successors.next().expect("a default"), default);
                for (case, to) in body.cases(terminator) {
                    let case = self.module.as_int(case);
                    let arrival = case.map(|it| Arrival::Cases {
                        switch: terminator,
                        low: it,
                        high: it,
                    });
                    edges.arrive(to, arrival.unwrap_or(Arrival::Somehow));
                }
            }
            _ => successors.for_each(|to| edges.arrive(to, Arrival::Somehow)),
        }
        if let Some(history) = &mut self.history {
            history.leave(self.block);
        }
    }

    fn jump(&mut self, terminator: Inst, target: Value) -> Option<Value> {
        self.release_operands(terminator, 2);
        edit::make_jump(self.body, terminator, target.as_block().expect("a block"));
        self.edges.is_changed = true;
        None
    }

    pub(super) fn branch(&mut self, inst: Inst) -> Option<Value> {
        let [condition, if_true, if_false] = self.body.leading(inst);
        if condition == Value::FALSE || self.module.is_undefined(condition) {
            return self.jump(inst, if_false);
        } else if condition == Value::TRUE || if_true == if_false {
            return self.jump(inst, if_true);
        }
        // An equal comparison may stand above the edge that settles this one.
        if let Some((predicate, left, right)) = self.compared(condition)
            && let Some(holds) = self.decide(predicate, left, right)
        {
            return self.jump(inst, if holds { if_true } else { if_false });
        }
        let inner = self.inverted(condition)?;
        self.swap_outcomes(inst);
        self.set_operand(inst, 0, inner)
    }

    /// Exchanges the targets of a branch or the arms of a `select`.
    pub(super) fn swap_outcomes(&mut self, inst: Inst) {
        self.body.operands_mut(inst).swap(1, 2);
        let weights = self.module.branch_weights(self.body, inst);
        if let Some(&[first, second]) = weights.map(Vec::from_iter).as_deref() {
            edit::set_branch_weights(self.module, self.body, inst, &[second, first]);
        }
    }

    pub(super) fn switch(&mut self, inst: Inst) -> Option<Value> {
        let [value, default] = self.body.leading(inst);
        let target_of = |this: &Self, constant| {
            let case = this.body.cases(inst).find(|case| case.0 == constant);
            case.map_or(default, |case| case.1.into())
        };
        if crate::fold::Int::of(self.module, value).is_some() {
            return self.jump(inst, target_of(self, value));
        }
        let known = self.known(value)?;
        if let Some([condition, if_true, if_false]) = self.parts(value, Opcode::Select)
            && self.signed(if_true).and(self.signed(if_false)).is_some()
        {
            let operands = [
                condition,
                target_of(self, if_true),
                target_of(self, if_false),
            ];
            self.body
                .rewrite(inst, Opcode::Branch, self.body.ty(inst), &operands);
            self.body
                .retain_attachments(inst, |it| it.kind != Name::PROF);
            self.edges.is_changed = true;
            return Some(inst.into());
        }
        let is_possible =
            |this: &Self, case| this.decide(Predicate::Eq, value, case) != Some(false);
        if !self.body.cases(inst).all(|case| is_possible(self, case.0)) {
            let keep: Vec<bool> = self
                .body
                .cases(inst)
                .map(|it| is_possible(self, it.0))
                .collect();
            edit::retain_cases(self.module, self.body, inst, |index| keep[index]);
            self.edges.is_changed = true;
        }
        let count = self.body.cases(inst).len();
        if count == 0 {
            return self.jump(inst, default);
        } else if (known.umax - known.umin).min(known.smax.abs_diff(known.smin)) < count as u64
            && !edit::is_dead_end(self.body, default)
        {
            edit::make_case_default(self.module, self.body, inst, count - 1);
            self.edges.is_changed = true;
        }
        self.switch_on_source(inst, value)
    }

    /// Looks through an extension or an added constant, by changing the cases instead.
    fn switch_on_source(&mut self, inst: Inst, value: Value) -> Option<Value> {
        let extended = self
            .parts(value, Opcode::ZExt)
            .or(self.parts(value, Opcode::SExt));
        let is_signed = self.body.defined_by(value, Opcode::SExt).is_some();
        // Where ranges are not inferred, cases that the source cannot reach are still there.
        let fits = |source, case| match (is_signed, self.signed(case)) {
            (true, Some(case)) => self.signed(self.like(source, case)) == Some(case),
            _ => self
                .unsigned(case)
                .is_some_and(|it| it <= self.full_mask(source)),
        };
        let (source, added) = match extended {
            Some([source]) => {
                (self.body.cases(inst).all(|case| fits(source, case.0))).then_some((source, 0))?
            }
            None => self
                .with_constant(value, Opcode::Add)
                .filter(|_| self.has_one_use(value))?,
        };
        for index in (2..self.body.operands(inst).len()).step_by(2) {
            let case = self
                .signed(self.body.operand(inst, index))
                .expect("a narrow constant");
            self.body.operands_mut(inst)[index] = self.like(source, case.wrapping_sub(added));
        }
        self.set_operand(inst, 0, source)
    }
}
