//! Which references live across each safepoint. A derived reference keeps its base alive.
//!
//! Cost: linear in the blocks that each reference spans, and in the result.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Block, Body, Inst, Name, Opcode, Value};
use sheaf_core::store::{BitSet, Column, Groups, Sparse};

use crate::gc::bases::Bases;
use crate::gc::prepare::Managed;

/// For each of `safepoints`, in order of their handles, the references that are needed after it or
/// are in its deopt state. Those that point into no heap object are left out.
pub(super) fn across(
    managed: &Managed<'_>,
    body: &Body,
    cfg: &Cfg,
    bases: &Bases,
    safepoints: &[Inst],
) -> Vec<Vec<Inst>> {
    let tracked = |value: Value| {
        let inst = value.as_inst();
        let inst = inst.filter(|&inst| managed.is_reference(body.ty(inst)));
        let base = inst.and_then(|_| bases.of(managed.module, value).as_inst());
        base.into_iter().chain(base.and(inst))
    };
    let live_out = live_out(body, cfg, tracked);

    let mut numbers = Sparse::default();
    let mut blocks = BitSet::default();
    for (number, &call) in safepoints.iter().enumerate() {
        numbers.set(call, Some(number));
        blocks.insert(body.block_of(call).expect("a placed call"));
    }
    let mut result = vec![Vec::new(); safepoints.len()];
    let mut live = LiveSet::default();
    for block in blocks.iter() {
        live.clear();
        live_out[block].iter().for_each(|&inst| live.insert(inst));
        let insts = body.insts_backwards(block);
        for inst in insts.take_while(|&inst| body.opcode(inst) != Opcode::Phi) {
            live.remove(inst);
            if let Some(number) = numbers.get(inst) {
                let state = body.bundle(inst, Name::DEOPT).unwrap_or_default();
                let in_state = state.iter().flat_map(|&value| tracked(value));
                in_state.for_each(|inst| live.insert(inst));
                result[number].clone_from(&live.members);
                result[number].sort_unstable();
            }
            let used = body.operands(inst).iter().flat_map(|&value| tracked(value));
            used.for_each(|inst| live.insert(inst));
        }
    }
    result
}

/// Walks from each use back to the definition.
fn live_out<I: Iterator<Item = Inst>>(
    body: &Body,
    cfg: &Cfg,
    tracked: impl Fn(Value) -> I,
) -> Groups<Block, Inst> {
    // Each reference with the blocks at whose end it is surely needed.
    let mut ends = Vec::new();
    let mut last_user = Column::<Inst, Option<Block>>::filled(body.inst_bound(), None);
    let home = |inst| body.block_of(inst).unwrap_or(cfg.entry());
    for &block in cfg.order() {
        for inst in body.insts(block) {
            if body.opcode(inst) == Opcode::Phi {
                for (value, from) in body.incoming(inst) {
                    ends.extend(tracked(value).map(|used| (used, from)));
                }
                continue;
            }
            for used in body.operands(inst).iter().flat_map(|&value| tracked(value)) {
                if home(used) != block && last_user[used].replace(block) != Some(block) {
                    ends.extend(cfg.predecessors(block).iter().map(|&from| (used, from)));
                }
            }
        }
    }
    let ends = Groups::from_pairs(body.inst_bound(), &ends);
    let mut visitor = Column::<Block, Option<Inst>>::filled(cfg.bound(), None);
    let (mut pairs, mut pending) = (Vec::new(), Vec::new());
    for inst in body.rows() {
        pending.extend_from_slice(&ends[inst]);
        while let Some(block) = pending.pop() {
            if visitor[block].replace(inst) != Some(inst) {
                pairs.push((block, inst));
                if block != home(inst) {
                    pending.extend_from_slice(cfg.predecessors(block));
                }
            }
        }
    }
    Groups::from_pairs(cfg.bound(), &pairs)
}

/// A set whose operations cost nothing for the instructions outside it.
#[derive(Default)]
struct LiveSet {
    members: Vec<Inst>,
    places: Sparse<Inst, Option<u32>>,
}

impl LiveSet {
    fn insert(&mut self, inst: Inst) {
        if self.places.get(inst).is_none() {
            self.places.set(inst, Some(self.members.len() as u32));
            self.members.push(inst);
        }
    }

    fn remove(&mut self, inst: Inst) {
        if let Some(place) = self.places.get(inst) {
            let last = *self.members.last().expect("it has a member");
            self.members.swap_remove(place as usize);
            self.places.set(last, Some(place));
            self.places.set(inst, None);
        }
    }

    fn clear(&mut self) {
        for inst in self.members.drain(..) {
            self.places.set(inst, None);
        }
    }
}
