//! Joins two tests in a row that share a target: into one `switch` if they compare one value with
//! constants, and otherwise into one condition, which may then become a range check or a `select`.

use sheaf_core::ir::{
    Block, Body, Builder, Inst, Module, Name, Opcode, Position, Predicate, Type, Value,
};
use smallvec::SmallVec;

use super::{Flow, MAX_EDITED_EDGES};
use crate::scalar::prepare_to_speculate;

/// The most instructions, its comparison included, that the second test may bring along.
const BUDGET: usize = 2;

impl Flow<'_> {
    pub(super) fn join_tests(&mut self, head: Block) -> Option<()> {
        let first = self
            .body
            .defined_by(self.body.terminator(head).into(), Opcode::Branch)?;
        let [condition, if_true, if_false] = self.body.leading(first);
        let is_annotated = |body: &Body, inst| {
            body.attachments(inst)
                .iter()
                .any(|it| it.kind != Name::LOOP)
        };
        let (next, shared, second) = [(if_true, if_false), (if_false, if_true)]
            .into_iter()
            .find_map(|(next, shared)| {
                let next = next
                    .as_block()
                    .filter(|&it| self.edges[it] == 1 && !self.labelled.contains(it))?;
                let second = self
                    .body
                    .defined_by(self.body.terminator(next).into(), Opcode::Branch)?;
                self.body.operands(second).contains(&shared).then_some((
                    next,
                    shared.as_block()?,
                    second,
                ))
            })?;
        let insts: SmallVec<Inst, 4> = self
            .body
            .insts(next)
            .take_while(|&it| it != second)
            .take(BUDGET + 1)
            .collect();
        insts
            .iter()
            .chain([&second])
            .for_each(|&inst| self.body.resolve_operands(inst));
        let [other_condition, then, otherwise] = self.body.leading(second);
        let is_cheap = insts.len() <= BUDGET && insts.iter().all(|&it| self.is_cheap(it));
        if !is_cheap
            || then == otherwise
            || self.edges[shared] > MAX_EDITED_EDGES
            || shared == head
            || is_annotated(self.body, first)
            || is_annotated(self.body, second)
        {
            return None;
        }
        let other = (if then == shared.into() {
            otherwise
        } else {
            then
        })
        .as_block()?;
        if !self.pays(condition, other_condition, shared, other) {
            return None;
        }
        self.update_phis(shared);
        let body = &mut *self.body;
        let entry = |phi, from| body.incoming_from(phi, from).map(|it| body.resolve(it));
        if body
            .phis(shared)
            .any(|phi| entry(phi, head) != entry(phi, next))
        {
            return None;
        }

        for inst in insts {
            prepare_to_speculate(body, inst);
            body.place(inst, Position::Before(first));
        }
        let settled = Value::from_bool(then == shared.into());
        let arms = if if_true == shared.into() {
            [settled, other_condition]
        } else {
            [other_condition, settled]
        };
        let both = Builder::before(self.module, body, first).select(condition, arms[0], arms[1]);
        body.set_operands(first, &[both, then, otherwise]);
        body.remove_phi_edge(shared, next);
        body.remove_block(next);
        self.merged_into.set(next, Some(head));
        self.edges[shared] -= 1;
        Some(())
    }

    /// The back end splits a joined condition again, so it is only made where more can follow: a
    /// range check, or the end of the branch.
    fn pays(&self, first: Value, second: Value, shared: Block, other: Block) -> bool {
        let bounded = |condition| {
            let compare = self
                .body
                .defined_by(self.body.resolve(condition), Opcode::ICmp)?;
            let [value, bound] = self.body.leading(compare);
            (bound.is_constant() && !self.body.predicate(compare).is_equality()).then_some(value)
        };
        let onward = |block, edges| {
            let is_short = self.body.insts(block).nth(BUDGET + 2).is_none();
            super::jump_target(self.body, block).filter(|_| self.edges[block] == edges && is_short)
        };
        let (after_shared, after_other) = (onward(shared, 2), onward(other, 1));
        bounded(first).is_some() && bounded(first) == bounded(second)
            || after_shared == Some(other)
            || after_other == Some(shared)
            || after_shared.is_some() && after_shared == after_other
    }

    /// Takes the test at the default of `head` into one `switch` with it.
    pub(super) fn extend_switch(&mut self, head: Block) -> Option<()> {
        let (module, first) = (self.module, self.body.terminator(head));
        let mut operands = as_switch(module, self.body, first)?;
        let next = operands[1]
            .as_block()
            .filter(|&it| self.edges[it] == 1 && !self.labelled.contains(it))?;
        let (start, second) = (self.body.first_inst(next)?, self.body.terminator(next));
        let is_only_test = start == second
            || self.body.next_inst(start) == Some(second)
                && self.body.opcode(start) == Opcode::ICmp;
        let more = is_only_test.then(|| as_switch(module, self.body, second))??;
        let cases = |operands: &[Value]| {
            operands[2..]
                .iter()
                .copied()
                .step_by(2)
                .collect::<SmallVec<Value, 8>>()
        };
        if more[0] != operands[0] || cases(&more).iter().any(|it| cases(&operands).contains(it)) {
            return None;
        }
        // A block that both lead to must not be able to tell from which.
        for target in more
            .iter()
            .filter(|it| operands.contains(it))
            .filter_map(|it| it.as_block())
        {
            (self.edges[target] <= MAX_EDITED_EDGES).then_some(())?;
            self.update_phis(target);
            let entry = |phi, from| {
                self.body
                    .incoming_from(phi, from)
                    .map(|it| self.body.resolve(it))
            };
            self.body
                .phis(target)
                .all(|phi| entry(phi, head) == entry(phi, next))
                .then_some(())?;
        }
        if start != second {
            self.body.place(start, Position::Before(first));
        }
        operands[1] = more[1];
        operands.extend_from_slice_copy(&more[2..]);
        self.body
            .rewrite(first, Opcode::Switch, Type::VOID, &operands);
        self.body.remove_block(next);
        self.merged_into.set(next, Some(head));
        Some(())
    }
}

/// The operands of a small `switch` without weights that does what a terminator does.
fn as_switch(module: &Module, body: &Body, end: Inst) -> Option<SmallVec<Value, 8>> {
    let mut operands = match (body.opcode(end), body.operands(end)) {
        _ if body.attachment(end, Name::PROF).is_some() => return None,
        (Opcode::Switch, operands) if operands.len() <= MAX_EDITED_EDGES => {
            SmallVec::from(operands)
        }
        (Opcode::Branch, &[condition, if_true, if_false]) => {
            let compare = body.defined_by(body.resolve(condition), Opcode::ICmp)?;
            let [value, case] = body.leading(compare);
            module.as_int(case)?;
            match body.predicate(compare) {
                Predicate::Eq => SmallVec::from(&[value, if_false, case, if_true]),
                Predicate::Ne => SmallVec::from(&[value, if_true, case, if_false]),
                _ => return None,
            }
        }
        _ => return None,
    };
    operands[0] = body.resolve(operands[0]);
    Some(operands)
}
