//! `loop-predication`: tests once, before a loop, what its checks would test on every trip.
//!
//! ```text
//!                                      guard(0 <u length), guard(n - 1 <u length)
//! do { guard(i <u length); ... }   =>  do { ... }
//! while (++i < n)                      while (++i < n)
//! ```
//!
//! The new guards need a deopt state. They borrow that of a guard which nothing but harmless
//! instructions separates from the loop's entry. Only checks that run on every trip are moved, and
//! range checks only if the loop runs to its end, so that code seldom deoptimizes without need.
//!
//! Cost: linear, because a check is looked at for its innermost loop only.

use sheaf_core::Result;
use sheaf_core::analysis::{Cfg, Dominators, Loop, Loops};
use sheaf_core::ir::{
    Block, Body, Builder, Detail, Inst, Intrinsic, Module, Name, Node, Opcode, Position, Predicate,
    Type, Value, is_plain_access,
};
use sheaf_core::store::{Groups, Sparse};

use super::{Check, Counter, Interval, MAX_TRIPS, as_early_condition, is_dead_end, split_offset};
use crate::edit::may_loop;
use crate::{Context, deopt, edit, fold};

/// How deep the computation of a value may be for it to be copied out of the loop.
const MAX_DEPTH: u32 = 6;
/// How many instructions before a loop are searched for a guard.
const MAX_DISTANCE: usize = 64;

pub(crate) fn run(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let module = context.module;
    if !deopt::has_call_of(module, body, Intrinsic::Guard) || !may_loop(body) {
        return Ok(());
    }
    let Some(cfg) = edit::ensure_preheaders(body) else {
        return Ok(());
    };
    let (dominators, loops) = (cfg.dominators(), cfg.loops());
    let owned = loops.order().iter();
    let owned = Vec::from_iter(owned.filter_map(|&block| Some((loops.loop_of(block)?, block))));
    let own_blocks = Groups::from_pairs(loops.all().len(), &owned);
    let mut copies = Sparse::default();
    let mut is_changed = false;
    for it in loops.all() {
        let latches = cfg.predecessors(loops.header(it)).iter();
        let mut latches = latches.filter(|&&from| loops.contains(it, from));
        let (Some(preheader), Some(&latch), None) = (
            edit::preheader(body, &cfg, loops, it),
            latches.next(),
            latches.next(),
        ) else {
            continue;
        };
        let mut hoister = Hoister {
            module,
            body,
            loops,
            it,
            preheader,
            copies: &mut copies,
            model: None,
            is_certain: true,
            trips: None,
        };
        is_changed |= hoister.run(&cfg, dominators, &own_blocks[it], latch);
    }
    if is_changed {
        edit::remove_unreachable(body);
    }
    Ok(())
}

/// A value as it is on a loop's first trip.
#[derive(Clone, Copy, PartialEq)]
struct First {
    of: Loop,
    value: Value,
    /// Whether it is the same on every trip.
    is_fixed: bool,
}

/// A loop that goes on while its counter, plus `offset`, is in the relation `predicate` to `limit`.
struct Trips {
    counter: Counter,
    offset: i64,
    predicate: Predicate,
    limit: Value,
    branch: Inst,
    /// How often the back edge is taken, once that is computed.
    count: Option<Value>,
}

struct Hoister<'a> {
    module: &'a Module,
    body: &'a mut Body,
    loops: &'a Loops,
    it: Loop,
    preheader: Block,
    copies: &'a mut Sparse<Inst, Option<First>>,
    /// A guard whose operands are right at the end of the preheader.
    model: Option<Inst>,
    /// Whether the first trip is sure to get as far as the walk has.
    is_certain: bool,
    trips: Option<Trips>,
}

impl Hoister<'_> {
    fn run(&mut self, cfg: &Cfg, dominators: &Dominators, blocks: &[Block], latch: Block) -> bool {
        self.model = self.guard_before(cfg).or_else(|| self.first_guard());
        if self.model.is_none() {
            return false;
        }
        self.trips = self.find_trips(cfg, latch);
        let (mut is_changed, mut expected) = (false, Some(blocks[0]));
        for &block in blocks.iter().filter(|&&it| dominators.dominates(it, latch)) {
            self.is_certain &= expected == Some(block);
            let mut next = self.body.first_inst(block);
            while let Some(inst) = next {
                next = self.body.next_inst(inst);
                match Check::of(self.module, self.body, inst) {
                    Some(check) => is_changed |= self.hoist(check),
                    None => self.pass(inst),
                }
            }
            if !cfg.successors(block).iter().all(|&to| self.goes_on(to)) {
                break;
            }
            let end = self.body.terminator(block);
            let target = || self.body.operand(end, 0).as_block();
            expected = (self.body.opcode(end) == Opcode::Jump)
                .then(target)
                .flatten();
        }
        is_changed
    }

    /// Whether an instruction may run, and be run again from an earlier state, unnoticed.
    fn is_harmless(&self, inst: Inst) -> bool {
        self.module.is_removable(self.body, inst) && self.body.opcode(inst) != Opcode::Alloca
    }

    fn is_guard(&self, inst: Inst) -> bool {
        self.module.intrinsic(self.body, inst) == Some(Intrinsic::Guard)
    }

    fn guard_before(&self, cfg: &Cfg) -> Option<Inst> {
        let only_predecessor = |&block: &Block| match cfg.predecessors(block) {
            &[from] => Some(from),
            _ => None,
        };
        let blocks = std::iter::successors(Some(self.preheader), only_predecessor);
        let insts = blocks.flat_map(|block| self.body.insts_backwards(block));
        let is_branch = |it| matches!(self.body.opcode(it), Opcode::Jump | Opcode::Branch);
        let mut insts = insts.take(MAX_DISTANCE);
        let obstacle = insts.find(|&it| !self.is_harmless(it) && !is_branch(it));
        obstacle.filter(|&it| self.is_guard(it))
    }

    /// An unplaced copy of the header's first guard, with the state that it has on the first trip.
    fn first_guard(&mut self) -> Option<Inst> {
        let header = self.loops.header(self.it);
        let guard = self.body.insts(header).find(|&it| !self.is_harmless(it));
        let guard = guard.filter(|&it| self.is_guard(it))?;
        let operands = Vec::from(&self.body.operands(guard)[2..]);
        if !operands
            .iter()
            .all(|&it| self.probe(it, MAX_DEPTH).is_some())
        {
            return None;
        }
        let model = self.body.duplicate(guard);
        for (index, operand) in (2..).zip(operands) {
            self.body.operands_mut(model)[index] = self.first(operand);
        }
        Some(model)
    }

    fn find_trips(&self, cfg: &Cfg, latch: Block) -> Option<Trips> {
        let (module, body) = (self.module, &*self.body);
        let goes_on = |&to: &Block| self.goes_on(to);
        let mut others = self.loops.blocks(self.it).iter().filter(|&&it| it != latch);
        let branch = body.terminator(latch);
        // The test of every block keeps to innermost loops, to stay linear.
        if body.opcode(branch) != Opcode::Branch
            || !self.loops.is_innermost(self.it)
            || !others.all(|&block| cfg.successors(block).iter().all(goes_on))
            || cfg.successors(latch).iter().all(goes_on)
        {
            return None;
        }
        let compare = body.defined_by(body.operand(branch, 0), Opcode::ICmp)?;
        let predicate = match cfg.successors(latch)[0] == self.loops.header(self.it) {
            true => body.predicate(compare),
            false => body.predicate(compare).inverse(),
        };
        let [left, right] = body.leading(compare);
        let describe = |(predicate, value, limit): (Predicate, Value, Value)| {
            let (phi, offset) = split_offset(module, body, value);
            let counter = Counter::of(module, body, self.loops, self.it, phi.as_inst()?)?;
            use Predicate::{Ne, Sgt, Slt, Ugt, Ult};
            let is_counted = matches!(
                (counter.step, predicate),
                (1, Slt | Ult | Ne) | (-1, Sgt | Ugt | Ne)
            ) && body.ty(counter.phi).machine_int_bits().is_some();
            is_counted.then_some(Trips {
                counter,
                offset,
                predicate,
                limit,
                branch,
                count: None,
            })
        };
        let tests = [(predicate, left, right), (predicate.swapped(), right, left)];
        tests.into_iter().find_map(describe)
    }

    /// Whether an edge to `block` is anything but an ordinary way out of the loop.
    fn goes_on(&self, block: Block) -> bool {
        self.loops.contains(self.it, block) || is_dead_end(self.module, self.body, block)
    }

    fn is_inside(&self, inst: Inst) -> bool {
        let block = self.body.block_of(inst);
        block.is_some_and(|it| self.loops.contains(self.it, it))
    }

    fn copy_of(&self, inst: Inst) -> Option<First> {
        self.copies.get(inst).filter(|it| it.of == self.it)
    }

    /// `None` if the value's first trip cannot be computed before the loop, and else whether every
    /// trip has the same.
    fn probe(&self, value: Value, depth: u32) -> Option<bool> {
        let Some(inst) = self
            .body
            .resolve(value)
            .as_inst()
            .filter(|&it| self.is_inside(it))
        else {
            return Some(true);
        };
        if let Some(copy) = self.copy_of(inst) {
            return Some(copy.is_fixed);
        }
        let (opcode, operands) = (self.body.opcode(inst), self.body.operands(inst));
        if opcode == Opcode::Phi {
            let is_in_header = self.body.block_of(inst) == Some(self.loops.header(self.it));
            return is_in_header.then_some(false);
        }
        (depth > 0 && opcode.is_pure() && operands.len() <= 3).then_some(())?;
        let probe = |all, &it: &Value| Some(self.probe(it, depth - 1)? && all);
        operands.iter().try_fold(true, probe)
    }

    fn is_fixed(&self, value: Value) -> bool {
        self.probe(value, MAX_DEPTH) == Some(true)
    }

    /// The value on the first trip. It has been probed.
    fn first(&mut self, value: Value) -> Value {
        let value = self.body.resolve(value);
        let Some(inst) = value.as_inst().filter(|&it| self.is_inside(it)) else {
            return value;
        };
        if self.body.opcode(inst) == Opcode::Phi {
            let start = self.body.incoming_from(inst, self.preheader);
            return self.body.resolve(start.expect("the preheader has an edge"));
        } else if let Some(copy) = self.copy_of(inst) {
            return copy.value;
        }
        let (of, is_fixed) = (self.it, self.is_fixed(value));
        let copy = if is_fixed {
            inst
        } else {
            self.body.duplicate(inst)
        };
        for index in 0..self.body.operands(inst).len() {
            self.body.operands_mut(copy)[index] = self.first(self.body.operand(inst, index));
        }
        self.body.place(copy, self.end());
        let value = copy.into();
        self.copies.set(
            inst,
            Some(First {
                of,
                value,
                is_fixed,
            }),
        );
        value
    }

    fn end(&self) -> Position {
        Position::Before(self.body.terminator(self.preheader))
    }

    /// Takes out a length that the checks so far have made safe to load.
    fn pass(&mut self, inst: Inst) {
        let body = &*self.body;
        if self.is_certain
            && body.opcode(inst) == Opcode::Load
            && is_plain_access(body, inst)
            && body.attachment(inst, Name::INVARIANT_LOAD).is_some()
            && self.is_fixed(body.operand(inst, 0))
        {
            self.body.operands_mut(inst)[0] = self.first(self.body.operand(inst, 0));
            self.body.place(inst, self.end());
        } else {
            self.is_certain &= self.module.always_continues(body, inst);
        }
    }

    /// Returns whether any of the check's conditions moved.
    fn hoist(&mut self, check: Check) -> bool {
        let mut conditions = check.conditions(self.body);
        let count = conditions.len();
        conditions.retain(|&condition| {
            if condition.is_constant() || !self.is_fixed(condition) {
                return self.hoist_range(check, condition).is_none();
            }
            let condition = self.first(condition);
            self.require(condition, check.passes_if);
            false
        });
        self.is_certain &= conditions.is_empty();
        if conditions.is_empty() && !check.is_guard() {
            let target = self
                .body
                .operand(check.inst, 2 - usize::from(check.passes_if));
            edit::make_jump(self.body, check.inst, target.as_block().expect("a block"));
        } else if conditions.len() < count {
            check.set_conditions(self.module, self.body, &conditions);
        }
        conditions.len() < count
    }

    /// The index moves by one, so it is enough that it starts and ends in range, and does not wrap.
    fn hoist_range(&mut self, check: Check, condition: Value) -> Option<()> {
        let (index, length) = check.range(self.body, condition)?;
        let trips = self.trips.as_ref()?;
        let (counter, step) = (Value::from(trips.counter.phi), trips.counter.step);
        let follows_counter = match index.as_inst().map(|it| self.body.opcode(it)) {
            Some(opcode @ (Opcode::Add | Opcode::Sub)) => {
                let [left, right] = self.body.leading(index.as_inst()?);
                left == counter && self.is_fixed(right)
                    || opcode == Opcode::Add && right == counter && self.is_fixed(left)
            }
            _ => index == counter,
        };
        let is_known = self.is_fixed(length) && self.is_fixed(trips.limit);
        (follows_counter && is_known && self.probe(index, MAX_DEPTH).is_some()).then_some(())?;

        let (first, length, count) = (self.first(index), self.first(length), self.count_trips());
        let last = self.binary(
            if step > 0 { Opcode::Add } else { Opcode::Sub },
            first,
            count,
        );
        let [low, high] = if step > 0 {
            [first, last]
        } else {
            [last, first]
        };
        // The first trip has a test of its own, since the count may be poison when it fails.
        let tests = [
            (Predicate::Ult, first, length),
            (Predicate::Ule, low, high),
            (Predicate::Ult, high, length),
        ];
        for (predicate, left, right) in tests {
            let is_trivial = predicate == Predicate::Ule && self.module.is_zero(left);
            if !is_trivial {
                let condition = self.compare(predicate, left, right);
                self.require(condition, true);
            }
        }
        self.note_bound(length);
        Some(())
    }

    fn count_trips(&mut self) -> Value {
        let mut trips = self.trips.take().expect("the loop is counted");
        let count = *trips.count.get_or_insert_with(|| {
            let (module, ty) = (self.module, self.body.ty(trips.counter.phi));
            let limit = self.first(trips.limit);
            let tested = self.binary(
                Opcode::Add,
                trips.counter.start,
                module.int(ty, trips.offset),
            );
            let distance = match trips.counter.step > 0 {
                true => self.binary(Opcode::Sub, limit, tested),
                false => self.binary(Opcode::Sub, tested, limit),
            };
            if trips.predicate == Predicate::Ne {
                return distance;
            }
            let repeats = self.compare(trips.predicate, tested, limit);
            self.builder().select(repeats, distance, module.zero(ty))
        });
        self.trips = Some(trips);
        count
    }

    /// The check that is gone was what showed the loop to be short, and so to need no poll.
    fn note_bound(&mut self, length: Value) {
        let (module, trips) = (
            self.module,
            self.trips.as_ref().expect("the loop is counted"),
        );
        let Interval { low: 0.., high } = Interval::of(module, self.body, length) else {
            return;
        };
        let bound = Node::Constant(module.int(Type::I64, high as i64));
        let node = module.metadata.tuple([module.metadata.add(bound)]);
        self.body
            .attach(trips.branch, module.names.intern(MAX_TRIPS), node);
    }

    fn require(&mut self, condition: Value, passes_if: bool) {
        if condition == Value::from_bool(passes_if) {
            return;
        }
        let condition = as_early_condition(&mut self.builder(), condition, passes_if);
        let guard = self.body.duplicate(self.model.expect("a state was found"));
        self.body.operands_mut(guard)[1] = condition;
        self.body.set_attachments(guard, &[]);
        self.body.place(guard, self.end());
    }

    fn builder(&mut self) -> Builder<'_> {
        let end = self.end();
        Builder::new(self.module, self.body, end)
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        let (module, ty) = (self.module, self.module.type_of(self.body, left));
        if module.is_zero(right) {
            return left;
        } else if opcode == Opcode::Add && module.is_zero(left) {
            return right;
        }
        let folded = fold::operation(module, opcode, ty, Detail::None, &[left, right]);
        folded.unwrap_or_else(|| self.builder().binary(opcode, left, right))
    }

    fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let folded = fold::compare(self.module, predicate, left, right).map(Value::from_bool);
        folded.unwrap_or_else(|| self.builder().compare(predicate, left, right))
    }
}
