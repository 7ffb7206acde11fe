//! Gives each edge of an `invoke` a block of its own, for the code that must follow the call.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Body, Inst, Module, Opcode, Type};
use sheaf_core::store::{BitSet, Sparse};

use crate::edit::rename_predecessors;

/// Afterwards the successors of an `invoke` have no other predecessor and no phis.
/// Returns whether anything changed.
pub(super) fn isolate_invokes(module: &Module, body: &mut Body, cfg: &Cfg) -> bool {
    let (mut normal_names, mut pad_names) = (Sparse::default(), Sparse::default());
    let mut shared = BitSet::default();
    for &block in cfg.order() {
        let invoke = body.terminator(block);
        if body.opcode(invoke) != Opcode::Invoke {
            continue;
        }
        let [normal, pad] = body.invoke_targets(invoke);
        for (target, names) in [(pad, &mut pad_names), (normal, &mut normal_names)] {
            if cfg.predecessors(target).len() > 1 || body.phis(target).next().is_some() {
                names.set(block, Some(interpose(body, invoke, block, target)));
                shared.insert(target);
            }
        }
    }
    for target in shared.iter() {
        let Some(pad) = body.landing_pad(target) else {
            rename_predecessors(body, target, &normal_names);
            continue;
        };
        rename_predecessors(body, target, &pad_names);
        if body.ty(pad) == Type::TOKEN {
            body.replace(pad, module.poison(Type::TOKEN));
            continue;
        }
        let edges = cfg.predecessors(target).iter().flat_map(|&from| {
            let block = pad_names.get(from).expect("only invokes enter a pad");
            [
                body.first_inst(block).expect("its pad").into(),
                block.into(),
            ]
        });
        let incoming = Vec::from_iter(edges);
        body.rewrite(pad, Opcode::Phi, body.ty(pad), &incoming);
    }
    body.sweep();
    shared.iter().next().is_some()
}

fn interpose(body: &mut Body, invoke: Inst, from: Block, target: Block) -> Block {
    let middle = body.add_block_after(from);
    if let Some(pad) = body.landing_pad(target) {
        let copy = body.duplicate(pad);
        body.append(middle, copy);
    }
    let jump = body.append_jump(middle, target);
    body.copy_place(jump, invoke);
    body.substitute(invoke, target.into(), middle.into());
    middle
}
