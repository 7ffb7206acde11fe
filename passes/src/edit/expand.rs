//! Replaces instructions with control flow.
//!
//! Cost: each instruction moves once and each phi is visited once, however many sites share a
//! block or a successor.

use sheaf_core::ir::{Block, Body, Flags, Inst, Intrinsic, Module, Opcode, Position, Value};
use sheaf_core::store::{BitSet, Sparse};

/// Takes each of `sites` out of its block and calls `fill` with its index and that block, which
/// is then unfinished. `fill` returns an unfinished block, where what followed the site goes. It
/// must put a site that is a terminator, or another with the same successors, at the end of that.
///
/// The sites of one block must be consecutive in the list, and in order.
pub fn expand(
    module: &Module,
    body: &mut Body,
    sites: &[Inst],
    mut fill: impl FnMut(&mut Body, usize, Block) -> Block,
) {
    let mut tails = Sparse::default();
    let mut splits = Vec::new();
    let mut rest = Vec::new();
    let mut index = 0;
    while let Some(&first) = sites.get(index) {
        let head = body.block_at(Position::Before(first));
        let is_entry = head == body.entry();
        let following = std::iter::successors(Some(first), |&inst| body.next_inst(inst));
        rest.extend(following.filter(|&inst| !(is_entry && belongs_in_entry(module, body, inst))));
        rest.iter().for_each(|&inst| body.remove(inst));
        let mut open = head;
        for inst in rest.drain(..) {
            if sites.get(index) == Some(&inst) {
                open = fill(body, index, open);
                index += 1;
            } else {
                body.append(open, inst);
            }
        }
        if open != head {
            tails.set(head, Some(open));
            splits.push(open);
        }
    }

    let mut seen = BitSet::default();
    let successors = splits.iter().flat_map(|&tail| body.successors(tail));
    for successor in Vec::from_iter(successors.filter(|&block| seen.insert(block))) {
        rename_predecessors(body, successor, &tails);
    }
}

/// Has the phis of `block` take from each new name what they took from the old.
pub fn rename_predecessors(body: &mut Body, block: Block, names: &Sparse<Block, Option<Block>>) {
    body.edit_phis(block, |body, phi| {
        for operand in body.operands_mut(phi) {
            if let Some(new) = operand.as_block().and_then(|old| names.get(old)) {
                *operand = Value::from(new);
            }
        }
    });
}

/// Whether an instruction of the entry block is an `alloca` with a fixed place in the frame.
pub fn is_fixed_alloca(body: &Body, inst: Inst) -> bool {
    body.opcode(inst) == Opcode::Alloca
        && body.operand(inst, 0).is_constant()
        && !body.flags(inst).contains(Flags::INALLOCA)
}

fn belongs_in_entry(module: &Module, body: &Body, inst: Inst) -> bool {
    is_fixed_alloca(body, inst) || module.intrinsic(body, inst) == Some(Intrinsic::LocalEscape)
}
