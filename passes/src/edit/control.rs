//! Edits of the control flow graph.
//!
//! Taking one entry out of a phi is linear in the phi. So an edit that only drops edges leaves the
//! phis alone, and one call of [`remove_unreachable`] mends them all.

use std::sync::Arc;

use sheaf_core::analysis::{Cfg, Loop, Loops};
use sheaf_core::ir::{Block, Body, Inst, Metadata, Module, Name, Node, Opcode, Type, Value};
use sheaf_core::store::{BitSet, Column, Handle};
use smallvec::SmallVec;

/// Removes the blocks that control cannot reach, and the phi entries of edges that are gone.
/// Returns the graph that is left. A block whose address is taken stays, but is emptied.
pub fn remove_unreachable(body: &mut Body) -> Arc<Cfg> {
    tidy(body, true)
}

/// As [`remove_unreachable`], but quicker, for a body with no stale phis: at the start of a pass.
pub fn reachable_cfg(body: &mut Body) -> Arc<Cfg> {
    tidy(body, false)
}

fn tidy(body: &mut Body, may_be_stale: bool) -> Arc<Cfg> {
    let mut cfg = Cfg::of(body);
    let has_dead = body.blocks().any(|it| !cfg.is_reachable(it));
    if has_dead {
        let labelled = labelled_blocks(body);
        for block in Vec::from_iter(body.blocks().filter(|&it| !cfg.is_reachable(it))) {
            if labelled.contains(block) {
                end_with_unreachable(body, body.first_inst(block).expect("a finished block"));
            } else {
                body.remove_block(block);
            }
        }
        // A graph that nobody holds can be pruned in place.
        drop(cfg);
        cfg = Cfg::of(body);
    }
    if has_dead || may_be_stale {
        drop_stale_entries(body, &cfg);
    }
    cfg
}

/// The blocks that `blockaddress` constants name.
pub fn labelled_blocks(body: &Body) -> BitSet<Block> {
    let mut labelled = BitSet::default();
    for &(_, block) in &body.labels {
        labelled.insert(block);
    }
    labelled
}

fn drop_stale_entries(body: &mut Body, cfg: &Cfg) {
    let mut edges = Column::<Block, u32>::default();
    for &block in cfg.order() {
        let predecessors = cfg.predecessors(block);
        body.edit_phis(block, |body, phi| {
            if body.incoming(phi).len() == predecessors.len() {
                return;
            }
            edges.resize(cfg.bound(), 0);
            predecessors.iter().for_each(|&from| edges[from] += 1);
            body.retain_incoming(phi, |_, from| {
                let is_left = from.index() < edges.len() && edges[from] > 0;
                if is_left {
                    edges[from] -= 1;
                }
                is_left
            });
        });
    }
}

/// Turns a terminator into a jump to one of its successors. Phis are left stale.
pub fn make_jump(body: &mut Body, terminator: Inst, target: Block) {
    body.rewrite(terminator, Opcode::Jump, Type::VOID, &[target.into()]);
    body.retain_attachments(terminator, |it| it.kind == Name::LOOP);
}

/// Puts `unreachable` in place of `first` and all that follows it. Phis are left stale.
pub fn end_with_unreachable(body: &mut Body, first: Inst) {
    let block = body.block_of(first).expect("a placed instruction");
    let end = body.create(Opcode::Unreachable, Type::VOID, &[]);
    body.copy_place(end, first);
    while body.is_placed(first) {
        body.remove(body.terminator(block));
    }
    body.append(block, end);
}

/// Turns an `invoke` into a call and a jump. The landing pad's phis are left stale.
pub fn invoke_to_call(body: &mut Body, invoke: Inst) {
    let block = body.block_of(invoke).expect("a placed instruction");
    let [normal, _] = body.invoke_targets(invoke);
    body.set_opcode(invoke, Opcode::Call);
    body.truncate_operands(invoke, body.operands(invoke).len() - 2);
    body.retain_attachments(invoke, |it| it.kind != Name::PROF);
    let jump = body.append_jump(block, normal);
    body.copy_place(jump, invoke);
}

/// Sets the `!prof` weights of a terminator or `select`.
pub fn set_branch_weights(module: &Module, body: &mut Body, inst: Inst, weights: &[u64]) {
    body.attach(inst, Name::PROF, weights_node(module, weights));
}

/// A `!prof` node, which many instructions may share.
pub fn weights_node(module: &Module, weights: &[u64]) -> Metadata {
    let largest = weights.iter().copied().max().unwrap_or(0);
    let excess = 32u32.saturating_sub(largest.leading_zeros());
    let nodes = weights
        .iter()
        .map(|&weight| Node::Constant(module.int(Type::I32, (weight >> excess) as i64)));
    let members = std::iter::once(Node::String(Name::BRANCH_WEIGHTS))
        .chain(nodes)
        .map(|node| module.metadata.add(node));
    module.metadata.tuple(members)
}

/// Sends all edges from `sources` to `block` through one new block, and returns that.
/// `sources` is sorted, and `block` is not a landing pad.
pub fn split_predecessors(body: &mut Body, block: Block, sources: &[Block]) -> Block {
    let middle = body.create_block();
    body.place_block(middle, Some(block));
    body.edit_phis(block, |body, phi| {
        let moved = take_entries(body, phi, sources);
        let mut values = moved.iter().step_by(2);
        let mut value = moved[0];
        if values.any(|&other| other != value) {
            let merged = body.create(Opcode::Phi, body.ty(phi), &moved);
            body.append(middle, merged);
            value = merged.into();
        }
        body.add_incoming(phi, value, middle);
    });
    let jump = body.append_jump(middle, block);
    body.copy_place(jump, body.terminator(sources[0]));
    redirect(body, sources, block, middle);
    middle
}

/// Removes the entries of a phi that come from the sorted `sources`, and returns them as operands.
pub(super) fn take_entries(body: &mut Body, phi: Inst, sources: &[Block]) -> SmallVec<Value, 8> {
    let mut taken = SmallVec::new();
    body.retain_incoming(phi, |value, from| {
        let stays = sources.binary_search(&from).is_err();
        if !stays {
            taken.extend([value, from.into()]);
        }
        stays
    });
    taken
}

/// Changes the terminators of the sorted `sources`, and no phi.
pub(super) fn redirect(body: &mut Body, sources: &[Block], old: Block, new: Block) {
    for same in sources.chunk_by(|a, b| a == b) {
        body.substitute(body.terminator(same[0]), old.into(), new.into());
    }
}

/// False if every branch goes down the layout, which rules a cycle out without building a graph.
pub fn may_loop(body: &Body) -> bool {
    let mut seen = BitSet::with_capacity(body.block_bound());
    body.blocks().any(|block| {
        seen.insert(block);
        body.successors(block).any(|it| seen.contains(it))
    })
}

/// The block that jumps to a loop's header, if that is the only way in.
pub fn preheader(body: &Body, cfg: &Cfg, loops: &Loops, it: Loop) -> Option<Block> {
    let predecessors = cfg.predecessors(loops.header(it));
    let mut outside = predecessors
        .iter()
        .filter(|&&from| !loops.contains(it, from));
    let first = *outside.next()?;
    (outside.next().is_none() && body.opcode(body.terminator(first)) == Opcode::Jump)
        .then_some(first)
}

/// Gives a preheader to each loop that can have one, and returns the graph of the result.
/// `None`, quickly, if there is no loop.
pub fn ensure_preheaders(body: &mut Body) -> Option<Arc<Cfg>> {
    let cfg = reachable_cfg(body);
    if !cfg.has_cycle() {
        return None;
    }
    let loops = cfg.loops();
    let mut is_changed = false;
    for it in loops.all() {
        let header = loops.header(it);
        if preheader(body, &cfg, loops, it).is_some() || body.landing_pad(header).is_some() {
            continue;
        }
        let mut sources = SmallVec::<Block, 4>::from(cfg.predecessors(header));
        sources.retain(|from| !loops.contains(it, *from));
        if sources.iter().all(|&from| super::may_redirect(body, from)) {
            split_predecessors(body, header, &sources);
            is_changed = true;
        }
    }
    Some(if is_changed { Cfg::of(body) } else { cfg })
}

/// Keeps the cases of a `switch` whose index `keep` accepts, with their weights. Phis are left stale.
pub fn retain_cases(module: &Module, body: &mut Body, switch: Inst, keep: impl Fn(usize) -> bool) {
    let is_kept = |edge: usize| edge == 0 || keep(edge - 1);
    let weights = module.branch_weights(body, switch).map(|weights| {
        let kept = weights.enumerate().filter(|it| is_kept(it.0));
        kept.map(|it| it.1).collect::<Vec<_>>()
    });
    let edges = body.operands(switch).chunks(2).enumerate();
    let kept = edges.filter(|it| is_kept(it.0)).flat_map(|it| it.1);
    body.set_operands(switch, &Vec::from_iter(kept.copied()));
    if let Some(weights) = weights {
        set_branch_weights(module, body, switch, &weights);
    }
}

/// Has one case of a `switch` take the place of a default that is never taken. Phis are left stale.
pub fn make_case_default(module: &Module, body: &mut Body, switch: Inst, case: usize) {
    body.operands_mut(switch).swap(1, 3 + 2 * case);
    if let Some(mut weights) = module.branch_weights(body, switch).map(Vec::from_iter) {
        weights.swap(0, 1 + case);
        set_branch_weights(module, body, switch, &weights);
    }
    retain_cases(module, body, switch, |index| index != case);
}

/// Whether a terminator's operand is a block that control never enters.
pub fn is_dead_end(body: &Body, block: Value) -> bool {
    let first = block.as_block().and_then(|it| body.first_inst(it));
    first.is_some_and(|it| body.opcode(it) == Opcode::Unreachable)
}
