//! `guard-widening`: moves conditions up into guards that dominate them.
//!
//! A condition moves if its check is as good as sure to run after the guard, or if it leaves a
//! loop. Range checks that meet in one guard are cut down to the lowest and the highest.
//!
//! Cost: linear, because each search is bounded.

use sheaf_core::Result;
use sheaf_core::analysis::{Cfg, Dominators, Loops, use_counts};
use sheaf_core::ir::{
    Block, Body, Builder, Flags, Inst, Intrinsic, Module, Opcode, Position, Value,
};
use sheaf_core::store::{Column, Handle, Scratch};

use super::{Check, Conditions, Interval, as_early_condition, is_dead_end, split_offset};
use crate::Context;

/// How many guards above a check are tried.
const MAX_HOSTS: usize = 16;
/// How many conditions one guard takes on.
const MAX_MOVED: usize = 32;
/// How deep the computation of a condition may be for it to move.
const MAX_DEPTH: u32 = 5;

/// A check that can be widened.
struct Host {
    check: Check,
    block: Block,
    own: Conditions,
    /// Each with the value that passes.
    moved: Vec<(Value, bool)>,
    /// The next one up the dominator tree.
    above: Option<usize>,
}

struct Widener<'a> {
    module: &'a Module,
    dominators: Dominators,
    post_dominators: Dominators,
    loops: Loops,
    /// The order of the instructions in each block.
    places: Column<Inst, u32>,
    hosts: Vec<Host>,
}

pub(crate) fn run(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let module = context.module;
    let can_widen = |inst| {
        let intrinsic = module.intrinsic(body, inst);
        matches!(
            intrinsic,
            Some(Intrinsic::Guard | Intrinsic::WidenableCondition)
        )
    };
    if !body.all_insts().any(can_widen) {
        return Ok(());
    }
    let cfg = Cfg::new(body);
    let mut widener = Widener::new(module, body, &cfg);
    let counts = use_counts(body, context.arena);
    // The nearest host that has passed at the end of each block.
    let mut nearest = Column::<Block, Option<usize>>::filled(cfg.bound(), None);
    for &block in cfg.order() {
        let parent = widener.dominators.parent(block);
        let mut above = parent.and_then(|it| nearest[it]);
        // A branch has passed only on its first edge.
        if let Some(host) = above.map(|it| &widener.hosts[it])
            && Some(host.block) == parent
            && !host.check.is_guard()
            && !widener.is_entered_by_passing(&cfg, host.block, block)
        {
            above = host.above;
        }
        let checks = body
            .insts(block)
            .filter_map(|it| Check::of(module, body, it));
        for check in Vec::from_iter(checks) {
            let may_host = check.is_guard()
                || context.options.widens_branches && is_widenable(module, body, check, &counts);
            let own = widener.move_conditions(body, check, block, above);
            if may_host && !own.is_empty() {
                widener.hosts.push(Host {
                    check,
                    block,
                    own,
                    moved: Vec::new(),
                    above,
                });
                above = Some(widener.hosts.len() - 1);
            }
        }
        nearest[block] = above;
    }
    for host in widener.hosts.iter_mut().filter(|it| !it.moved.is_empty()) {
        host.widen(module, body);
    }
    Ok(())
}

/// Whether the branch is the only one to see a widenable condition, once each time it is asked.
fn is_widenable(module: &Module, body: &Body, check: Check, counts: &Scratch<Inst, u32>) -> bool {
    let is_private = |&inst: &Inst| {
        counts.get(inst) == Some(&1) && body.block_of(inst) == body.block_of(check.inst)
    };
    let mut pending = vec![body.operand(check.inst, check.index)];
    while let Some(value) = pending.pop() {
        match value.as_inst().filter(is_private) {
            Some(inst) if body.opcode(inst) == Opcode::And => pending.extend(body.operands(inst)),
            Some(inst) if module.intrinsic(body, inst) == Some(Intrinsic::WidenableCondition) => {
                return check.passes_if;
            }
            _ => {}
        }
    }
    false
}

impl<'a> Widener<'a> {
    fn new(module: &'a Module, body: &Body, cfg: &Cfg) -> Self {
        let dominators = Dominators::new(cfg);
        let mut places = Column::filled(body.inst_bound(), 0);
        for (place, inst) in (1..).zip(body.all_insts()) {
            places[inst] = 2 * place;
        }
        // Paths that deoptimize or throw do not count against being sure to run.
        let returns = |&it: &Block| cfg.successors(it).is_empty() && !is_dead_end(module, body, it);
        let exits = Vec::from_iter(cfg.order().iter().copied().filter(returns));
        let end = Block::new(cfg.bound());
        let reversed = Cfg::from_successors(cfg.bound() + 1, end, |block| {
            let sources = if block == end {
                &exits
            } else {
                cfg.predecessors(block)
            };
            sources.iter().copied()
        });
        Self {
            module,
            loops: Loops::new(cfg, &dominators),
            dominators,
            post_dominators: Dominators::new(&reversed),
            places,
            hosts: Vec::new(),
        }
    }

    fn is_entered_by_passing(&self, cfg: &Cfg, host: Block, block: Block) -> bool {
        let is_only_way = |&from: &Block| from == host || self.dominators.dominates(block, from);
        cfg.successors(host)[0] == block && cfg.predecessors(block).iter().all(is_only_way)
    }

    /// Returns the conditions that stay.
    fn move_conditions(
        &mut self,
        body: &mut Body,
        check: Check,
        block: Block,
        nearest: Option<usize>,
    ) -> Conditions {
        let mut conditions = check.conditions(body);
        let count = conditions.len();
        conditions.retain(|&condition| {
            let wanted = (condition, check.passes_if);
            let hosts = std::iter::successors(nearest, |&it| self.hosts[it].above).take(MAX_HOSTS);
            if hosts.clone().any(|it| self.hosts[it].tests(wanted)) {
                return false;
            }
            let is_fit = |&it: &usize| {
                let host = &self.hosts[it];
                host.moved.len() < MAX_MOVED
                    && self.is_worthwhile(host.block, block)
                    && self.can_reach(body, condition, host, MAX_DEPTH)
            };
            let highest = hosts.filter(is_fit).last();
            if let Some(index) = highest.filter(|_| !condition.is_constant()) {
                self.bring(body, condition, index);
                self.hosts[index].moved.push(wanted);
            }
            highest.is_none() || condition.is_constant()
        });
        if conditions.len() < count {
            check.set_conditions(self.module, body, &conditions);
        }
        conditions
    }

    fn is_worthwhile(&self, host: Block, check: Block) -> bool {
        let follows = |block| self.post_dominators.dominates(check, block) || block == check;
        let inner = self.loops.loop_of(check);
        let leaves_loop = inner
            .is_some_and(|it| !self.loops.contains(it, host) && follows(self.loops.header(it)));
        let enters_loop =
            (self.loops.loop_of(host)).is_some_and(|it| !self.loops.contains(it, check));
        !enters_loop && (leaves_loop || follows(host))
    }

    fn is_available(&self, body: &Body, inst: Inst, host: &Host) -> bool {
        match body.block_of(inst) {
            // What was made since is a conjunction, just before its check.
            Some(block) if block == host.block => {
                (self.places.get(inst)).is_some_and(|&it| it < self.places[host.check.inst])
            }
            Some(block) => self.dominators.dominates(block, host.block),
            None => true,
        }
    }

    fn can_reach(&self, body: &Body, value: Value, host: &Host, depth: u32) -> bool {
        value.as_inst().is_none_or(|inst| {
            let reaches = |&it: &Value| self.can_reach(body, it, host, depth - 1);
            self.is_available(body, inst, host)
                || depth > 0
                    && inst.index() < self.places.len()
                    && body.opcode(inst).is_pure()
                    && body.operands(inst).len() <= 3
                    && body.operands(inst).iter().all(reaches)
        })
    }

    fn bring(&mut self, body: &mut Body, value: Value, index: usize) {
        let host = &self.hosts[index];
        let target = host.check.inst;
        if let Some(inst) = value
            .as_inst()
            .filter(|&it| !self.is_available(body, it, host))
        {
            for position in 0..body.operands(inst).len() {
                self.bring(body, body.operand(inst, position), index);
            }
            body.place(inst, Position::Before(target));
            self.places[inst] = self.places[target] - 1;
        }
    }
}

impl Host {
    fn tests(&self, (condition, passes_if): (Value, bool)) -> bool {
        self.moved.contains(&(condition, passes_if)) || passes_if && self.own.contains(&condition)
    }

    fn widen(&mut self, module: &Module, body: &mut Body) {
        self.drop_inner_ranges(module, body);
        let mut builder = Builder::before(module, body, self.check.inst);
        let early = |&(it, passes_if): &_| as_early_condition(&mut builder, it, passes_if);
        let moved = self.moved.iter().map(early);
        let conditions = Vec::from_iter(moved.chain(self.own.iter().copied()));
        self.check.set_conditions(module, body, &conditions);
    }

    /// If `x + a` and `x + b` are both below a length that is not negative, so is all between them.
    fn drop_inner_ranges(&mut self, module: &Module, body: &mut Body) {
        let describe = |&(condition, passes_if): &(Value, bool)| {
            let (index, length) = Check {
                passes_if,
                ..self.check
            }
            .range(body, condition)?;
            let (base, offset) = split_offset(module, body, index);
            let bits = module.types.int_bits(module.type_of(body, index))?;
            let is_small = offset.unsigned_abs().checked_shr(bits.saturating_sub(2)) == Some(0);
            let is_natural = Interval::of(module, body, length).low >= 0;
            (is_small && is_natural).then_some(((base, length), offset, index, condition))
        };
        let own = self.own.iter().map(|&it| (it, true));
        let all = Vec::from_iter(self.moved.iter().copied().chain(own));
        let ranges = Vec::from_iter(all.iter().filter_map(describe));
        for &(family, offset, index, condition) in &ranges {
            let others = ranges.iter().filter(|it| it.0 == family);
            if others.clone().any(|it| it.1 < offset) && others.clone().any(|it| it.1 > offset) {
                self.moved.retain(|it| it.0 != condition);
                self.own.retain(|it| *it != condition);
            } else if others.count() > 2 {
                // It speaks for others now, so it must not be poison where they were false.
                for inst in [index, condition].into_iter().filter_map(Value::as_inst) {
                    *body.flags_mut(inst) -= Flags::PROMISES;
                }
            }
        }
    }
}
