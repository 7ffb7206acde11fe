//! Bounds on how often loops repeat, from the tests of their counters.
//!
//! Cost: linear; a value's range is followed through a few instructions only.

use sheaf_core::analysis::{Cfg, Dominators, Loop, Loops};
use sheaf_core::ir::{Block, Body, Flags, Inst, Module, Opcode, Predicate, Value};
use sheaf_core::store::Column;

use crate::checks::{Counter, Interval, MAX_TRIPS, split_offset};
use crate::fold;

/// For each loop, the most times that one entry into it can take a back edge.
pub(super) fn max_trips(
    module: &Module,
    body: &Body,
    cfg: &Cfg,
    dominators: &Dominators,
    loops: &Loops,
) -> Column<Loop, Option<u128>> {
    let last_common = |it| {
        let latches = cfg.predecessors(loops.header(it)).iter().copied();
        let latches = latches.filter(|&from| loops.contains(it, from));
        let common = latches.reduce(|first, second| dominators.common_dominator(first, second));
        common.expect("a loop has a latch")
    };
    let ends: Column<Loop, Block> = loops.all().map(last_common).collect();
    let mut trips = Column::<Loop, Option<u128>>::filled(ends.len(), None);
    for &block in loops.order() {
        if let Some(it) = loops.loop_of(block)
            && dominators.dominates(block, ends[it])
            && let Some(bound) = stated_bound(module, body, block)
                .into_iter()
                .chain(bound_from_exit(module, body, loops, it, block))
                .min()
        {
            trips[it] = Some(trips[it].map_or(bound, |other| other.min(bound)));
        }
    }
    trips
}

/// What `loop-predication` learned from a check that it removed.
fn stated_bound(module: &Module, body: &Body, block: Block) -> Option<u128> {
    let mut attachments = body.attachments(body.terminator(block)).iter();
    let bound = attachments.find(|it| &module.names[it.kind] == MAX_TRIPS.as_bytes())?;
    let count = (*module.metadata.members(bound.node).first()?)?;
    Some(
        module
            .as_unsigned(module.metadata.as_constant(count)?)?
            .into(),
    )
}

/// `block` runs on every trip.
fn bound_from_exit(
    module: &Module,
    body: &Body,
    loops: &Loops,
    it: Loop,
    block: Block,
) -> Option<u128> {
    let branch = body.terminator(block);
    let (Opcode::Branch, &[condition, yes, no]) = (body.opcode(branch), body.operands(branch))
    else {
        return None;
    };
    let compare = body.defined_by(condition, Opcode::ICmp)?;
    let stays = |target: Value| target.as_block().is_some_and(|to| loops.contains(it, to));
    let predicate = match (stays(yes), stays(no)) {
        (true, false) => body.predicate(compare),
        (false, true) => body.predicate(compare).inverse(),
        _ => return None,
    };
    let [left, right] = body.leading(compare);
    let test = |predicate, value, limit| Test {
        module,
        body,
        loops,
        it,
        predicate,
        value,
        limit,
    };
    (test(predicate, left, right).bound())
        .or_else(|| test(predicate.swapped(), right, left).bound())
}

/// A loop goes on only while `value` is in the relation `predicate` to `limit`.
struct Test<'a> {
    module: &'a Module,
    body: &'a Body,
    loops: &'a Loops,
    it: Loop,
    predicate: Predicate,
    value: Value,
    limit: Value,
}

impl Test<'_> {
    fn bound(&self) -> Option<u128> {
        let (module, body) = (self.module, self.body);
        let (phi, offset) = split_offset(module, body, self.value);
        let counter = Counter::of(module, body, self.loops, self.it, phi.as_inst()?)?;
        let is_fixed = (self.limit.as_inst().and_then(|inst| body.block_of(inst)))
            .is_none_or(|block| !self.loops.contains(self.it, block));
        match module.types.int_bits(body.ty(counter.phi)) {
            Some(bits @ ..=64) if self.predicate != Predicate::Ne || is_fixed => {
                self.integer_bound(&counter, offset, bits)
            }
            None if is_fixed => self.pointer_bound(&counter),
            _ => None,
        }
    }

    /// The counter must leave the interval of values that pass, unless it can jump over the rest.
    fn integer_bound(&self, counter: &Counter, offset: i64, bits: u32) -> Option<u128> {
        use Predicate::*;
        let is_signed = self.predicate.is_signed()
            || self.predicate == Ne && counter.flags.contains(Flags::NSW);
        let whole = Interval::whole(bits, is_signed);
        let range = |value| Interval::of(self.module, self.body, value).read_as(bits, is_signed);
        let (limit, step) = (range(self.limit), i128::from(counter.step));
        let promise = if is_signed { Flags::NSW } else { Flags::NUW };
        let never_wraps = counter.flags.contains(promise) && (is_signed || step > 0);
        let (mut low, mut high) = match self.predicate {
            Slt | Ult => (whole.low, limit.high - 1),
            Sle | Ule => (whole.low, limit.high),
            Sgt | Ugt => (limit.low + 1, whole.high),
            Sge | Uge => (limit.low, whole.high),
            Ne if step.abs() == 1 => {
                let first = range(counter.start).shifted(offset.into());
                let distance = match step {
                    1 if first.high <= limit.low => limit.high - first.low,
                    -1 if first.low >= limit.high => first.high - limit.low,
                    _ => whole.high - whole.low,
                };
                return Some(distance.min(whole.high - whole.low) as u128);
            }
            _ => return None,
        };
        let failing = (whole.high - whole.low) - (high - low);
        if failing < step.abs() && !never_wraps {
            return None;
        }
        let first = range(counter.start).shifted(offset.into());
        let is_exact = never_wraps && (offset == 0 || offset == counter.step);
        if let Some(first) = first.within(whole, is_exact) {
            match step > 0 {
                true => low = low.max(first.low),
                false => high = high.min(first.high),
            }
        }
        Some(((high - low + 1).max(0) as u128).div_ceil(step.unsigned_abs()))
    }

    /// A pointer that steps through one object towards an end in that object.
    fn pointer_bound(&self, counter: &Counter) -> Option<u128> {
        let (start_root, start) = self.offsets(counter.start)?;
        let (end_root, end) = self.offsets(self.limit)?;
        let distance = match (self.predicate, counter.step > 0) {
            (Predicate::Ne | Predicate::Ult, true) => end.high - start.low,
            (Predicate::Ne | Predicate::Ugt, false) => start.high - end.low,
            _ => return None,
        };
        (start_root == end_root && counter.flags.contains(Flags::INBOUNDS))
            .then(|| distance.max(0) as u128 / u128::from(counter.step.unsigned_abs()) + 1)
    }

    /// A pointer as another one plus a range of bytes.
    fn offsets(&self, mut pointer: Value) -> Option<(Value, Interval)> {
        const MAX_STEPS: usize = 4;
        let mut bytes = Interval::exactly(0);
        for _ in 0..MAX_STEPS {
            let Some(step) = self.body.defined_by(pointer, Opcode::GetElementPtr) else {
                break;
            };
            let added = self.bytes_added(step)?;
            bytes = Interval {
                low: bytes.low.saturating_add(added.low),
                high: bytes.high.saturating_add(added.high),
            };
            pointer = self.body.operand(step, 0);
        }
        Interval::whole(64, true)
            .contains(bytes)
            .then_some((pointer, bytes))
    }

    fn bytes_added(&self, step: Inst) -> Option<Interval> {
        let (module, element) = (self.module, self.body.element_type(step));
        match self.body.operands(step)[1..] {
            [index] if module.types.is_int(module.type_of(self.body, index)) => {
                let size = i128::from(module.types.size(element));
                let Interval { low, high } = Interval::of(module, self.body, index);
                Some(Interval {
                    low: low.saturating_mul(size),
                    high: high.saturating_mul(size),
                })
            }
            ref indices => {
                fold::offset(module, element, indices).map(|it| Interval::exactly(it.into()))
            }
        }
    }
}
