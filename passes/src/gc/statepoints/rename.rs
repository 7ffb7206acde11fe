//! Has each use of a reference take its latest relocation.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Body, Inst, Module, Opcode, Value};
use sheaf_core::store::{BitSet, Groups, Sparse};

use crate::edit::SsaBuilder;

/// An operand whose value comes from another block.
#[derive(Clone, Copy)]
struct Read {
    user: Inst,
    index: usize,
    block: Block,
}

/// `relocations` pairs each `gc.relocate` with the reference that it gives a new value.
pub(super) fn use_relocations(
    module: &Module,
    body: &mut Body,
    cfg: &Cfg,
    relocations: &[(Inst, Inst)],
) {
    let (mut variable_of, mut variables) = (Sparse::default(), BitSet::default());
    for &(relocate, variable) in relocations {
        variable_of.set(relocate, Some(variable));
        variable_of.set(variable, Some(variable));
        variables.insert(variable);
    }
    let mut latest = Sparse::<Inst, Option<(Block, Value)>>::default();
    let (mut assignments, mut reads) = (Vec::new(), Vec::new());
    for parameter in body.parameters().filter(|&it| variables.contains(it)) {
        latest.set(parameter, Some((cfg.entry(), parameter.into())));
        assignments.push((parameter, (cfg.entry(), parameter.into())));
    }
    for &block in cfg.order() {
        let mut next = body.first_inst(block);
        while let Some(user) = next {
            next = body.next_inst(user);
            let is_phi = body.opcode(user) == Opcode::Phi;
            for index in 0..body.operands(user).len() {
                let used = body.operand(user, index).as_inst();
                let Some(variable) = used.filter(|&it| variables.contains(it)) else {
                    continue;
                };
                match latest.get(variable) {
                    Some((at, value)) if at == block && !is_phi => {
                        body.operands_mut(user)[index] = value;
                    }
                    _ => reads.push((variable, Read { user, index, block })),
                }
            }
            if let Some(variable) = variable_of.get(user) {
                latest.set(variable, Some((block, user.into())));
                assignments.push((variable, (block, user.into())));
            }
        }
    }

    let assignments = Groups::from_pairs(body.inst_bound(), &assignments);
    let reads = Groups::from_pairs(body.inst_bound(), &reads);
    let mut builder = SsaBuilder::new(module, cfg);
    for variable in variables.iter() {
        builder.begin(body.ty(variable), assignments[variable].iter().copied());
        for &Read { user, index, block } in &reads[variable] {
            body.operands_mut(user)[index] = match body.opcode(user) {
                Opcode::Phi => {
                    let from = body.operand(user, index + 1).as_block();
                    builder.at_end(body, from.expect("a predecessor"))
                }
                _ => builder.at_start(body, block),
            };
        }
    }
}
