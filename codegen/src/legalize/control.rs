//! Unreachable blocks, computed jumps, and switches on illegal integers.

use rustc_hash::FxHashMap;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    Block, Body, Builder, Constant, Inst, Module, Opcode, Position, Predicate, Type, Value,
};
use sheaf_core::store::{Column, Sparse};

use super::{Legalizer, Values};

/// Their code may use its own results, so it has no order to be lowered in. The blocks stay, since
/// their addresses may be taken. Returns whether there are any.
pub fn empty_unreachable_blocks(body: &mut Body, cfg: &Cfg) -> bool {
    if body.blocks().count() == cfg.order().len() {
        return false;
    }
    for block in Vec::from_iter(body.blocks()) {
        if cfg.is_reachable(block) {
            body.edit_phis(block, |body, phi| {
                body.retain_incoming(phi, |_, from| cfg.is_reachable(from))
            });
            continue;
        }
        while let Some(inst) = body.first_inst(block) {
            body.remove(inst);
        }
        let end = body.create(Opcode::Unreachable, Type::VOID, &[]);
        body.append(block, end);
    }
    true
}

/// Leaves one `indirectbr`, so that the moves on an edge can stand at its target.
///
/// Only those with the same targets can share a jump without making new paths, on which a
/// definition might be skipped. The largest such group does, and the others compare addresses.
pub fn merge_indirect_branches(module: &Module, body: &mut Body) {
    let opcodes = body.opcode_column();
    if opcodes
        .iter()
        .filter(|&&it| it == Opcode::IndirectBranch)
        .count()
        < 2
    {
        return;
    }
    let is_indirect =
        |&block: &Block| body.opcode(body.terminator(block)) == Opcode::IndirectBranch;
    let sources: Vec<Block> = body.blocks().filter(is_indirect).collect();

    let mut groups = Vec::<(Vec<Block>, Vec<Block>)>::new();
    let mut numbers = FxHashMap::default();
    for source in sources {
        let mut targets: Vec<Block> = body.successors(source).collect();
        targets.sort_unstable();
        targets.dedup();
        let number = *numbers.entry(targets.clone()).or_insert(groups.len());
        if number == groups.len() {
            groups.push((targets, Vec::new()));
        }
        groups[number].1.push(source);
    }
    groups.sort_by_key(|(targets, sources)| targets.len() * sources.len());
    for (number, (targets, sources)) in groups.iter().enumerate() {
        let jump = share_jump(module, body, sources, targets);
        if number + 1 < groups.len() {
            compare_addresses(module, body, jump, targets);
        }
    }
}

/// Sends `sources` to a new block with one `indirectbr`, which it returns.
fn share_jump(module: &Module, body: &mut Body, sources: &[Block], targets: &[Block]) -> Inst {
    let shared = body.append_block();
    let model = body.terminator(sources[0]);
    let mut ranks = Column::filled(body.block_bound(), None);
    let mut entries = Vec::new();
    for (rank, &source) in sources.iter().enumerate() {
        let jump = body.terminator(source);
        ranks[source] = Some(rank);
        entries.extend([body.operand(jump, 0), source.into()]);
        body.rewrite(jump, Opcode::Jump, Type::VOID, &[shared.into()]);
    }
    let address = body.create(Opcode::Phi, module.type_of(body, entries[0]), &entries);
    body.append(shared, address);
    for &target in targets {
        body.edit_phis(target, |body, phi| {
            body.retain_incoming(phi, |value, from| {
                ranks[from]
                    .inspect(|&rank| entries[2 * rank] = value)
                    .is_none()
            });
            let merged = body.create(Opcode::Phi, body.ty(phi), &entries);
            body.append(shared, merged);
            body.add_incoming(phi, merged.into(), shared);
        });
    }
    let mut operands = vec![Value::from(address)];
    operands.extend(targets.iter().map(|&it| Value::from(it)));
    let jump = body.create(Opcode::IndirectBranch, Type::VOID, &operands);
    body.copy_place(jump, model);
    body.append(shared, jump);
    jump
}

fn compare_addresses(module: &Module, body: &mut Body, jump: Inst, targets: &[Block]) {
    let mut labels = Sparse::default();
    for &(label, block) in &body.labels {
        labels.set(block, Some(label));
    }
    let (function, address) = (body.function(), body.operand(jump, 0));
    let first = body.block_at(Position::Before(jump));
    let mut out = Builder::before(module, body, jump);
    out.body.remove(jump);
    let mut block = first;
    for &target in targets {
        out.position = Position::End(block);
        let is_target = labels.get(target).map_or(Value::FALSE, |label| {
            let known = module.intern(Constant::BlockAddress { function, label });
            out.compare(Predicate::Eq, address, known)
        });
        let next = out.body.append_block();
        out.branch(is_target, target, next);
        out.body.rename_predecessor(target, first, block);
        block = next;
    }
    out.position = Position::End(block);
    out.unreachable();
}

impl Legalizer<'_> {
    pub(super) fn lower_switch(&mut self, switch: Inst) -> Value {
        let mut operands = Values::from(self.out.body.operands(switch));
        let (head, cases) = operands.split_at_mut(2);
        let (value, constants) = (head[0], cases.iter_mut().step_by(2));
        if self.width_of(value) < 64 {
            head[0] = self.extended_words(value, false)[0];
            constants.for_each(|constant| *constant = self.extended_words(*constant, false)[0]);
        } else {
            head[0] = self.int(Type::I32, 0);
            for (constant, number) in constants.zip(1..) {
                let is_case = self.compare(Predicate::Eq, value, *constant);
                *constant = self.int(Type::I32, number);
                head[0] = self.select(is_case, *constant, head[0]);
            }
        }
        self.out.body.set_operands(switch, &operands);
        self.keep(switch)
    }
}
