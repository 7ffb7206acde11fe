//! Turns a branch around a few cheap instructions into `select`s.

use sheaf_core::ir::{Block, Builder, Inst, Name, Opcode, Position, Type};
use smallvec::SmallVec;

use super::{Flow, MAX_EDITED_EDGES, jump_target};
use crate::edit;
use crate::scalar::{may_speculate, prepare_to_speculate};

/// The most instructions, new `select`s included, that may replace a branch.
const BUDGET: usize = 4;

/// A branch that goes one way this many times as often is predicted well, and stays.
const PREDICTABLE_RATIO: u64 = 50;

impl Flow<'_> {
    pub(super) fn form_selects(&mut self, head: Block) -> Option<()> {
        let branch = self
            .body
            .defined_by(self.body.terminator(head).into(), Opcode::Branch)?;
        let [condition, if_true, if_false] = self.body.leading(branch);
        let (if_true, if_false) = (if_true.as_block()?, if_false.as_block()?);
        // Each side is the block from which it enters the join.
        let (join, sides) = match [if_true, if_false].map(|it| self.arm_target(it)) {
            [Some(one), Some(other)] if one == other => (one, [if_true, if_false]),
            [Some(join), _] if join == if_false => (join, [if_true, head]),
            [_, Some(join)] if join == if_true => (join, [head, if_false]),
            _ => return None,
        };
        if self.edges[join] > MAX_EDITED_EDGES || join == head {
            return None;
        }
        let arms = || sides.into_iter().filter(|&it| it != head);
        let insts = arms().flat_map(|arm| {
            self.body
                .insts(arm)
                .filter(|&it| self.body.opcode(it) != Opcode::Jump)
        });
        let insts: SmallVec<Inst, 8> = insts.take(BUDGET + 1).collect();
        insts
            .iter()
            .for_each(|&inst| self.body.resolve_operands(inst));
        if insts.len() > BUDGET || !insts.iter().all(|&it| self.is_cheap(it)) {
            return None;
        }
        self.update_phis(join);
        let (module, body) = (self.module, &mut *self.body);
        let mut choices = SmallVec::<_, 4>::new();
        for phi in body.phis(join) {
            let values = sides
                .map(|it| body.resolve(body.incoming_from(phi, it).expect("an entry per edge")));
            if values[0] == values[1] {
                continue;
            }
            // Jump threading does better with a constant that decides where the join goes.
            let may_decide = self.edges[join] > 2
                || body.ty(phi) == Type::I1
                    && body.opcode(body.terminator(join)) == Opcode::Branch
                    && body.operand(body.terminator(join), 0) == phi.into();
            let is_number = body.ty(phi) <= Type::PTR1;
            if !is_number
                || may_decide && values.iter().any(|it| it.is_constant())
                || insts.len() + choices.len() >= BUDGET
            {
                return None;
            }
            choices.push((phi, values));
        }
        let weights = module.branch_weights(body, branch).map(Vec::from_iter);
        if let Some(&[first, second]) = weights.as_deref()
            && !choices.is_empty()
            && first.max(second) / PREDICTABLE_RATIO > first.min(second)
        {
            return None;
        }

        for inst in insts {
            prepare_to_speculate(body, inst);
            body.place(inst, Position::Before(branch));
        }
        for (phi, [if_true, if_false]) in choices {
            let chosen = Builder::before(module, body, branch).select(condition, if_true, if_false);
            let index = body
                .incoming(phi)
                .position(|it| it.1 == sides[0])
                .expect("an entry per edge");
            body.operands_mut(phi)[2 * index] = chosen;
        }
        body.remove_phi_edge(join, sides[1]);
        body.rename_predecessor(join, sides[0], head);
        arms().for_each(|arm| body.remove_block(arm));
        edit::make_jump(body, branch, join);
        self.edges[join] -= 1;
        Some(())
    }

    /// Where a block goes, if it has one way in and one way out.
    fn arm_target(&self, block: Block) -> Option<Block> {
        jump_target(self.body, block)
            .filter(|_| self.edges[block] == 1 && !self.labelled.contains(block))
    }

    pub(super) fn is_cheap(&self, inst: Inst) -> bool {
        use Opcode::*;
        !matches!(self.body.opcode(inst), UDiv | SDiv | URem | SRem | Call)
            && self.body.ty(inst) <= Type::PTR1
            && self.body.attachment(inst, Name::PROF).is_none()
            && may_speculate(self.module, self.body, inst)
    }
}
