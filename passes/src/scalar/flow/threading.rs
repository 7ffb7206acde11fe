//! Jump threading: where the way into a block decides the way out, those edges get a copy of the
//! block that jumps straight there.
//!
//! A block that an edge comes back to is left alone, so no loop gets a second entry.
//!
//! Cost: bounded work for each edge into a small block, and one repair of SSA form.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    AttributeKind, Block, Body, Flags, Inst, Intrinsic, Module, Opcode, OpcodeTraits, Type, Value,
};
use sheaf_core::store::{BitSet, Column};
use smallvec::SmallVec;

use super::is_cycle_entry;
use crate::Context;
use crate::edit::{self, Duplicator};
use crate::scalar::known::Known;

/// The most instructions that are copied to save a branch.
const MAX_COST: usize = 8;
/// Copying is linear in the edges at the block and at its successors.
const MAX_EDGES: usize = 512;
/// How far up a straight line of blocks conditions are gathered.
const MAX_ASCENT: usize = 4;
const MAX_DEPTH: u32 = 4;
/// How many phis the copies may need for each block of the function.
const SPAN_PER_BLOCK: usize = 8;

pub fn run(context: &Context<'_>, body: &mut Body) {
    if body.next_block(body.entry()).is_none() {
        return;
    }
    let cfg = edit::reachable_cfg(body);
    let mut threader = Threader {
        module: context.module,
        cfg: &cfg,
        duplicator: Duplicator::default(),
        new_sources: Column::filled(cfg.bound(), Vec::new()),
        is_bypassed: Column::filled(cfg.bound(), false),
    };
    let spans = spans(body, &cfg);
    let mut room = SPAN_PER_BLOCK * cfg.order().len();
    let labelled = edit::labelled_blocks(body);
    for &block in cfg.order() {
        room += SPAN_PER_BLOCK;
        let span = spans.get(block).copied().unwrap_or(0);
        if !labelled.contains(block) && span <= room {
            threader.thread(body, block);
            room -= if threader.duplicator.was_copied(block) {
                span
            } else {
                0
            };
        }
    }
    threader.duplicator.finish(context.module, body);
}

/// For each block of a large function, over how many blocks its values live in all. That is about
/// the most phis that a copy of it can need.
fn spans(body: &Body, cfg: &Cfg) -> Column<Block, usize> {
    const MAX_UNCOUNTED_BLOCKS: usize = 2000;
    if cfg.order().len() <= MAX_UNCOUNTED_BLOCKS {
        return Column::default();
    }
    let mut spans = Column::filled(cfg.bound(), 0);
    let mut seen = BitSet::with_capacity(body.inst_bound());
    for &block in cfg.order().iter().rev() {
        let users = body
            .insts(block)
            .filter(|&it| body.opcode(it) != Opcode::Phi);
        for used in users
            .flat_map(|it| body.operands(it))
            .filter_map(|it| it.as_inst())
        {
            if let Some(home) = body.block_of(used).filter(|_| seen.insert(used)) {
                spans[home] += (cfg.rank(block) - cfg.rank(home)) as usize;
            }
        }
    }
    spans
}

struct Threader<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    duplicator: Duplicator,
    /// The copies that lead to each block.
    new_sources: Column<Block, Vec<Block>>,
    is_bypassed: Column<Block, bool>,
}

impl Threader<'_> {
    fn thread(&mut self, body: &mut Body, block: Block) {
        let (cfg, end) = (self.cfg, body.terminator(block));
        let edges = cfg.predecessors(block).len() + self.new_sources[block].len();
        if !(2..=MAX_EDGES).contains(&edges)
            || !matches!(body.opcode(end), Opcode::Branch | Opcode::Switch)
        {
            return;
        }
        let Some(cost) = self.cost(body, block) else {
            return;
        };
        let old = cfg
            .predecessors(block)
            .iter()
            .filter(|&&it| !self.is_bypassed[it]);
        let mut sources: SmallVec<Block, 8> =
            old.chain(&self.new_sources[block]).copied().collect();
        sources.dedup();
        let condition = body.operand(end, 0);
        let merged = body
            .defined_by(condition, Opcode::Phi)
            .filter(|&it| body.block_of(it) == Some(block));
        let mut plans = SmallVec::<(Option<Block>, Block), 8>::new();
        for &source in sources.iter().filter(|&&it| edit::may_redirect(body, it)) {
            let known = Edge::new(self, body, source, block).known(condition, MAX_DEPTH, true);
            let target = known.and_then(|it| target(self.module, body, end, &it));
            // A comparison that is branched on where it is made needs no register.
            let is_comparison = |phi| {
                body.incoming_from(phi, source)
                    .and_then(|it| body.defined_by(it, Opcode::ICmp))
                    .is_some()
            };
            let joins_tests = cost == 0
                && body.opcode(body.terminator(source)) == Opcode::Jump
                && merged.is_some_and(is_comparison);
            if target.is_some() || joins_tests {
                plans.push((target, source));
            }
        }
        plans.sort_unstable();
        self.is_bypassed[block] = plans.len() == sources.len();
        for group in plans.chunk_by(|a, b| a.0.is_some() && a.0 == b.0) {
            let sources: SmallVec<Block, 8> = group.iter().map(|plan| plan.1).collect();
            let copy = self.duplicator.peel(body, &[block], &sources);
            if let Some(target) = group[0].0 {
                edit::make_jump(body, body.terminator(copy), target);
            }
            body.successors(copy)
                .for_each(|next| self.new_sources[next].push(copy));
        }
    }

    /// How many instructions a copy would add, if one may be made.
    fn cost(&self, body: &Body, block: Block) -> Option<usize> {
        const MAX_FREE: usize = 48;
        let (cfg, mut cost) = (self.cfg, 0);
        let condition = body.operand(body.terminator(block), 0);
        for (index, inst) in body.insts(block).enumerate() {
            let is_free = match body.opcode(inst) {
                Opcode::LandingPad => return None,
                Opcode::Phi | Opcode::Branch | Opcode::Switch | Opcode::Trunc => true,
                _ if condition == inst.into() => body.opcode(inst) == Opcode::ICmp,
                _ => matches!(
                    self.module.intrinsic(body, inst),
                    Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)
                ),
            };
            cost += if is_free {
                0
            } else if body.opcode(inst).is_call() {
                4
            } else {
                1
            };
            if cost > MAX_COST || index > MAX_FREE || !edit::may_duplicate(self.module, body, inst)
            {
                return None;
            }
        }
        let successors = cfg.successors(block);
        let is_small = successors.len() <= MAX_EDGES
            && successors
                .iter()
                .all(|&it| cfg.predecessors(it).len() <= MAX_EDGES);
        (is_small && !is_cycle_entry(cfg, block)).then_some(cost)
    }
}

/// Where a terminator goes if its operand is in `known`.
fn target(module: &Module, body: &Body, end: Inst, known: &Known) -> Option<Block> {
    if body.opcode(end) == Opcode::Branch {
        return body
            .operand(end, if known.constant()? != 0 { 1 } else { 2 })
            .as_block();
    }
    let mut possible = body
        .cases(end)
        .filter(|case| module.as_int(case.0).is_some_and(|it| known.admits(it)));
    match possible.next() {
        Some((_, target)) => known.constant().map(|_| target),
        None => body.operand(end, 1).as_block(),
    }
}

/// What is known of values when control comes along one edge.
struct Edge<'a> {
    module: &'a Module,
    body: &'a Body,
    duplicator: &'a Duplicator,
    from: Block,
    to: Block,
    facts: SmallVec<(Value, Known), 4>,
}

impl<'a> Edge<'a> {
    fn new(threader: &'a Threader<'_>, body: &'a Body, from: Block, to: Block) -> Self {
        let Threader {
            module,
            cfg,
            duplicator,
            ..
        } = threader;
        let mut edge = Self {
            module,
            body,
            duplicator,
            from,
            to,
            facts: SmallVec::new(),
        };
        let (mut above, mut below) = (from, to);
        for _ in 0..MAX_ASCENT {
            edge.learn(body.terminator(above), below);
            // A copy is not in the graph.
            let &[only] = (if above < Block::at(cfg.bound()) && cfg.is_reachable(above) {
                cfg.predecessors(above)
            } else {
                &[]
            }) else {
                break;
            };
            (above, below) = (only, above);
        }
        edge
    }

    fn learn(&mut self, end: Inst, taken: Block) -> Option<()> {
        let body = self.body;
        match (body.opcode(end), body.operands(end)) {
            (Opcode::Branch, &[condition, if_true, if_false])
                if if_true != if_false && [if_true, if_false].contains(&taken.into()) =>
            {
                let holds = if_true == taken.into();
                self.facts
                    .push((condition, Known::exactly(1, holds.into())));
                let compare = body.defined_by(condition, Opcode::ICmp)?;
                let ([left, right], predicate) = (body.leading(compare), body.predicate(compare));
                let bound = self.constant(right)?;
                let predicate = if holds {
                    predicate
                } else {
                    predicate.inverse()
                };
                self.facts
                    .push((left, Known::any(bound.bits).satisfying(predicate, &bound)));
            }
            (Opcode::Switch, operands @ &[value, default, ..])
                if default != taken.into() && operands.len() <= MAX_EDGES =>
            {
                let mut cases = body
                    .cases(end)
                    .filter(|it| it.1 == taken)
                    .map(|it| self.constant(it.0));
                let first = cases.next()??;
                let known = cases.try_fold(first, |all, case| Some(all.union(&case?)))?;
                self.facts.push((value, known));
            }
            _ => {}
        }
        Some(())
    }

    fn constant(&self, value: Value) -> Option<Known> {
        Known::of_constant(self.module, value.is_constant().then_some(value)?)
    }

    /// The phis of the target stand for their entries only in its own instructions: `is_inside`.
    fn known(&self, value: Value, depth: u32, is_inside: bool) -> Option<Known> {
        let Some(inst) = value.as_inst() else {
            return self.constant(value);
        };
        let bits = Known::width(self.module, self.body.ty(inst))?;
        let is_inside = is_inside && self.body.block_of(inst) == Some(self.to);
        let computed = (depth > 0)
            .then(|| self.compute(inst, bits, depth - 1, is_inside))
            .flatten();
        let facts = self.facts.iter().filter(|fact| fact.0 == value);
        Some(
            facts.fold(computed.unwrap_or(Known::any(bits)), |all, fact| {
                all.intersection(&fact.1)
            }),
        )
    }

    fn compute(&self, inst: Inst, bits: u32, depth: u32, is_inside: bool) -> Option<Known> {
        let (module, body, opcode) = (self.module, self.body, self.body.opcode(inst));
        let operand = |index| self.known(body.operand(inst, index), depth, is_inside);
        match opcode {
            Opcode::Phi if is_inside => {
                self.known(body.incoming_from(inst, self.from)?, depth, false)
            }
            // It has given some of its entries to its copies.
            Opcode::Phi if self.duplicator.was_copied(body.block_of(inst)?) => None,
            Opcode::Phi if body.incoming(inst).len() <= 8 => {
                let mut entries = body.incoming(inst).map(|entry| self.constant(entry.0));
                let first = entries.next()??;
                entries.try_fold(first, |all, entry| Some(all.union(&entry?)))
            }
            Opcode::ICmp => Some(Known::exactly(
                1,
                operand(0)?
                    .compare(body.predicate(inst), &operand(1)?)?
                    .into(),
            )),
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => Some(operand(0)?.cast(opcode, bits)),
            Opcode::PtrToInt | Opcode::IntToPtr => operand(0).filter(|it| it.bits == bits),
            Opcode::Select => match operand(0)?.constant() {
                Some(condition) => operand(if condition != 0 { 1 } else { 2 }),
                None => Some(operand(1)?.union(&operand(2)?)),
            },
            _ if opcode.is(OpcodeTraits::INT_BINARY) => {
                Some(operand(0)?.binary(opcode, body.flags(inst), &operand(1)?).0)
            }
            Opcode::GetElementPtr
                if body.flags(inst).contains(Flags::INBOUNDS) && body.ty(inst) == Type::PTR =>
            {
                let moves = module
                    .as_int(*body.operands(inst).get(1)?)
                    .is_some_and(|it| it > 0)
                    && body.element_type(inst) == Type::I8;
                let null_is_valid =
                    || module.function_has(body.function(), AttributeKind::NullPointerIsValid);
                ((moves || operand(0)?.umin > 0) && !null_is_valid()).then(Known::not_null)
            }
            _ => Known::declared(module, body, inst),
        }
    }
}
