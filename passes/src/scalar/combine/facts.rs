//! What is known of values at the instruction in hand: from how they are computed, and from the
//! conditions, guards and assumptions that control has passed.

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    AttributeKind, Block, Body, Flags, Inst, Intrinsic, Opcode, OpcodeTraits, Predicate, Type,
    Value,
};
use sheaf_core::store::{BitSet, Column, Handle};

use super::Combiner;
use crate::scalar::known::{Known, low_mask};

/// How far a fact is followed into the operands of a value.
const MAX_LEARNING_DEPTH: u32 = 4;

/// The ways in which two integers may be ordered, one bit each.
type Orders = u8;
const EQUAL: Orders = 1;
const LESS: Orders = 2;
const GREATER: Orders = 4;
/// Less if signed, and greater if unsigned.
const ONLY_SIGNED_LESS: Orders = 8;
const ONLY_SIGNED_GREATER: Orders = 16;
const ANY_ORDER: Orders = 31;

fn orders(predicate: Predicate) -> Orders {
    match predicate {
        Predicate::Eq => EQUAL,
        Predicate::Ult => LESS | ONLY_SIGNED_GREATER,
        Predicate::Ugt => GREATER | ONLY_SIGNED_LESS,
        Predicate::Slt => LESS | ONLY_SIGNED_LESS,
        Predicate::Sgt => GREATER | ONLY_SIGNED_GREATER,
        _ => ANY_ORDER & !orders(predicate.inverse()),
    }
}

/// Whether the order is one of `wanted`, if that is the same for all that are `possible`.
fn settles(possible: Orders, wanted: Orders) -> Option<bool> {
    (possible & wanted == 0 || possible & !wanted == 0).then_some(possible & wanted != 0)
}

enum Undo {
    Known(Inst, Known),
    Orders((Value, Value), Orders),
}

pub(super) struct Facts {
    /// Where each value's entry is in `known`. Most rows have none, so this keeps the table small.
    places: Column<Inst, u32>,
    known: Vec<Known>,
    /// The values that are known to be one constant, which every operand is checked against.
    constants: BitSet<Inst>,
    orders: FxHashMap<(Value, Value), Orders>,
    undo: Vec<Undo>,
    /// The blocks above the one in hand, each with the length of `undo` when it was entered.
    scopes: Vec<(Block, usize)>,
}

impl Facts {
    pub(super) fn new(body: &Body) -> Self {
        let mut known = Vec::with_capacity(body.inst_bound() / 2 + 1);
        known.push(Known::any(1));
        Self {
            places: Column::filled(body.inst_bound(), 0),
            known,
            constants: BitSet::with_capacity(body.inst_bound()),
            orders: FxHashMap::default(),
            undo: Vec::new(),
            scopes: Vec::new(),
        }
    }

    #[inline]
    fn get(&self, inst: Inst) -> Option<&Known> {
        let place = self.places.get(inst).filter(|&&it| it != 0)?;
        Some(&self.known[*place as usize])
    }

    fn set(&mut self, inst: Inst, known: Known) {
        if inst.index() >= self.places.len() {
            self.places.resize(2 * inst.index() + 1, 0);
        }
        match known.constant() {
            Some(_) => _ = self.constants.insert(inst),
            None => self.constants.remove(inst),
        }
        match self.places[inst] {
            0 => {
                self.places[inst] = self.known.len() as u32;
                self.known.push(known);
            }
            place => self.known[place as usize] = known,
        }
    }

    /// Whether more is known now than on entry to the block in hand.
    pub(super) fn has_learned_here(&self) -> bool {
        self.scopes.last().is_some_and(|it| it.1 < self.undo.len())
    }

    /// Forgets what held only in blocks that are not above `block`.
    pub(super) fn enter(&mut self, block: Block, parent: Option<Block>) {
        while let Some((_, len)) = self.scopes.pop_if(|it| Some(it.0) != parent) {
            while self.undo.len() > len {
                match self.undo.pop().expect("it is longer") {
                    Undo::Known(inst, known) => self.set(inst, known),
                    Undo::Orders(pair, ANY_ORDER) => _ = self.orders.remove(&pair),
                    Undo::Orders(pair, orders) => _ = self.orders.insert(pair, orders),
                }
            }
        }
        self.scopes.push((block, self.undo.len()));
    }
}

/// One key for both ways to write a comparison.
fn oriented(predicate: Predicate, left: Value, right: Value) -> ((Value, Value), Orders) {
    if left.as_inst() < right.as_inst() {
        ((right, left), orders(predicate.swapped()))
    } else {
        ((left, right), orders(predicate))
    }
}

impl Combiner<'_> {
    /// `None` unless the value is a pointer or an integer of up to 64 bits.
    #[inline]
    pub(super) fn known(&self, value: Value) -> Option<Known> {
        let Some(inst) = value.as_inst() else {
            return Known::of_constant(self.module, value);
        };
        let any = || Known::width(self.module, self.body.ty(inst)).map(Known::any);
        self.facts.get(inst).copied().or_else(any)
    }

    /// The constant that a value of type `ty` is. No address but null is one, since a pointer is
    /// more than its address.
    fn as_constant(&self, ty: Type, known: &Known) -> Option<Value> {
        match (ty, known.constant()?) {
            (Type::PTR | Type::PTR1, address) => (address == 0).then(|| self.module.zero(ty)),
            (_, number) => Some(self.module.int(ty, number)),
        }
    }

    pub(super) fn substitute_constants(&mut self, inst: Inst) {
        let is_constant = |it: &Value| self.facts.constants.contains(it.as_inst_or_past_all());
        if self.facts.undo.is_empty() || !self.body.operands(inst).iter().any(is_constant) {
            return;
        }
        for index in 0..self.body.operands(inst).len() {
            if let Some(used) = self.body.operand(inst, index).as_inst()
                && let Some(known) = self.facts.get(used)
                && let Some(constant) = self.as_constant(self.body.ty(used), known)
                && !self
                    .body
                    .flags(used)
                    .intersects(Flags::MUSTTAIL | Flags::SWIFTERROR)
                && !(self.body.opcode(inst) == Opcode::Return && self.body.opcode(used).is_call())
            {
                self.set_operand(inst, index, constant);
            }
        }
    }

    pub(super) fn learn_parameters(&mut self) {
        for parameter in self.body.parameters() {
            if let Some(known) = Known::declared(self.module, self.body, parameter) {
                self.facts.set(parameter, known);
            }
        }
    }

    pub(super) fn null_is_valid(&self) -> bool {
        let function = self.body.function();
        self.module
            .function_has(function, AttributeKind::NullPointerIsValid)
    }

    /// Notes what is known of an instruction's result, and returns it if that is one constant.
    pub(super) fn infer(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.body.ty(inst);
        let bits = Known::width(self.module, ty)?;
        let known = self.compute(inst, bits)?;
        if known.constant().is_some() && self.module.is_removable(self.body, inst) {
            return self.as_constant(ty, &known);
        }
        if known != Known::any(bits) || self.facts.get(inst).is_some() {
            self.facts.set(inst, known);
        }
        None
    }

    fn compute(&mut self, inst: Inst, bits: u32) -> Option<Known> {
        let (opcode, flags) = (self.body.opcode(inst), self.body.flags(inst));
        let operand = |index| self.known(self.body.operand(inst, index));
        match opcode {
            Opcode::Load | Opcode::Alloca => Known::declared(self.module, self.body, inst),
            Opcode::GetElementPtr => {
                let base = self.body.operand(inst, 0);
                let is_object = self.body.defined_by(base, Opcode::Alloca).is_some();
                (is_object && flags.contains(Flags::INBOUNDS)).then(Known::not_null)
            }
            Opcode::PtrToInt
                if bits == 64 && self.type_of(self.body.operand(inst, 0)) == Type::PTR =>
            {
                operand(0)
            }
            Opcode::IntToPtr => operand(0).filter(|it| it.bits == 64),
            Opcode::Trunc if flags.intersects(Flags::NSW | Flags::NUW) => {
                let (source, extension) = (
                    operand(0)?,
                    if flags.contains(Flags::NSW) {
                        Opcode::SExt
                    } else {
                        Opcode::ZExt
                    },
                );
                Some(
                    source
                        .intersection(&Known::any(bits).cast(extension, source.bits))
                        .cast(opcode, bits),
                )
            }
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => Some(operand(0)?.cast(opcode, bits)),
            Opcode::Select => {
                let [condition, if_true, if_false] = self.body.leading(inst);
                let if_true = self.known_given(if_true, condition, true)?;
                Some(if_true.union(&self.known_given(if_false, condition, false)?))
            }
            Opcode::Phi => self.merged(inst),
            Opcode::Call | Opcode::Invoke => self.returned(inst, bits),
            _ if opcode.is(OpcodeTraits::INT_BINARY) => {
                let (known, deserved) = operand(0)?.binary(opcode, flags, &operand(1)?);
                self.body.flags_mut(inst).insert(deserved);
                Some(known)
            }
            _ => None,
        }
    }

    /// What is known of `value` where `condition` has the given outcome.
    pub(super) fn known_given(&self, value: Value, condition: Value, holds: bool) -> Option<Known> {
        let known = self.known(value)?;
        let (predicate, other) = match self.compared(condition) {
            Some((predicate, left, right)) if left == value => (predicate, right),
            Some((predicate, left, right)) if right == value => (predicate.swapped(), left),
            _ if value == condition => return Some(Known::exactly(1, holds.into())),
            _ => return Some(known),
        };
        let predicate = if holds {
            predicate
        } else {
            predicate.inverse()
        };
        Some(known.satisfying(predicate, &self.known(other)?))
    }

    fn merged(&self, phi: Inst) -> Option<Known> {
        let (mut all, mut steps) = (None::<Known>, smallvec::SmallVec::<_, 2>::new());
        for (value, from) in self.body.incoming(phi) {
            if !self.is_live_edge(from, self.block) || value == phi.into() {
                continue;
            } else if !self.is_visited(from) && !value.is_constant() {
                let (start, step) = self.with_constant(value, Opcode::Add)?;
                (start == phi.into()).then_some(())?;
                steps.push((step, self.flags_of(value)));
                continue;
            }
            let known = match self.edge_condition(from, self.block) {
                Some((condition, holds)) => self.known_given(value, condition, holds)?,
                None => self.known(value)?,
            };
            all = Some(all.map_or(known, |all| all.union(&known)));
        }
        // A counter that cannot wrap stays on one side of where it starts.
        let (start, mut all) = (all?, all?);
        for (step, flags) in steps {
            let mut bound = Known::any(start.bits);
            if flags.contains(Flags::NSW) {
                let side = if step < 0 {
                    Predicate::Sle
                } else {
                    Predicate::Sge
                };
                bound = bound.satisfying(side, &start);
            }
            if flags.contains(Flags::NUW) {
                bound = bound.satisfying(Predicate::Uge, &start);
            }
            // Steps in both directions would undo each other's bound.
            all = if all == start {
                bound
            } else if all == bound {
                all
            } else {
                return None;
            };
        }
        Some(all)
    }

    fn returned(&self, call: Inst, bits: u32) -> Option<Known> {
        let argument = |index: usize| self.known(self.body.arguments(call)[index]);
        let extreme = |predicate| {
            let (left, right) = (argument(0)?, argument(1)?);
            let either = left.union(&right);
            Some(
                either
                    .satisfying(predicate, &left)
                    .satisfying(predicate, &right),
            )
        };
        match self.module.intrinsic(self.body, call) {
            Some(Intrinsic::Ctpop) => Some(Known::between(bits, 0, bits.into())),
            Some(Intrinsic::Ctlz | Intrinsic::Cttz) => {
                let skips_zero = argument(0)?.umin > 0 || argument(1)?.umin > 0;
                Some(Known::between(
                    bits,
                    0,
                    u64::from(bits) - u64::from(skips_zero),
                ))
            }
            Some(Intrinsic::SCmp | Intrinsic::UCmp) => Some(Known::between(bits, u64::MAX, 1)),
            Some(Intrinsic::UMin) => extreme(Predicate::Ule),
            Some(Intrinsic::UMax) => extreme(Predicate::Uge),
            Some(Intrinsic::SMin) => extreme(Predicate::Sle),
            Some(Intrinsic::SMax) => extreme(Predicate::Sge),
            Some(Intrinsic::USubSat) => Some(Known::between(bits, 0, argument(0)?.umax)),
            _ => Known::declared(self.module, self.body, call),
        }
    }

    /// The outcome of a comparison of scalars, if it is known here.
    pub(super) fn decide(&self, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
        let (pair, wanted) = oriented(predicate, left, right);
        let mut possible = self.facts.orders.get(&pair).copied().unwrap_or(ANY_ORDER);
        if left == right {
            possible = EQUAL;
        } else if let (Some(left), Some(right)) = (self.known(left), self.known(right)) {
            if let Some(outcome) = left.compare(predicate, &right) {
                return Some(outcome);
            } else if left.is_non_negative() && right.is_non_negative() {
                possible &= EQUAL | LESS | GREATER;
            }
        }
        settles(possible, wanted)
    }

    /// What the comparison `query` gives where `condition` has the given outcome, if that or a part
    /// of it compares the same two values. So `query` is then no more poison than `condition` is.
    pub(super) fn implied(
        &self,
        condition: Value,
        holds: bool,
        query: Value,
        depth: u32,
    ) -> Option<bool> {
        let inst = condition.as_inst()?;
        let joined = match (self.body.opcode(inst), self.body.operands(inst), holds) {
            (Opcode::And, &[left, right], true)
            | (Opcode::Or, &[left, right], false)
            | (Opcode::Select, &[left, right, Value::FALSE], true)
            | (Opcode::Select, &[left, Value::TRUE, right], false) => [left, right],
            _ => {
                let ((known, left, right), (asked, first, second)) =
                    (self.compared(condition)?, self.compared(query)?);
                let (pair, possible) =
                    oriented(if holds { known } else { known.inverse() }, left, right);
                let (other, wanted) = oriented(asked, first, second);
                return settles(possible, wanted)
                    .filter(|_| pair == other && self.flags_of(query).is_empty());
            }
        };
        joined
            .into_iter()
            .find_map(|part| self.implied(part, holds, query, depth.checked_sub(1)?))
    }

    /// Notes that from here on the `i1` `condition` has the given outcome.
    pub(super) fn learn(&mut self, condition: Value, holds: bool) {
        self.narrow(condition, Known::exactly(1, holds.into()), 0);
    }

    pub(super) fn learn_order(
        &mut self,
        predicate: Predicate,
        left: Value,
        right: Value,
        depth: u32,
    ) {
        let (pair, orders) = oriented(predicate, left, right);
        let known = self.known(left).zip(self.known(right));
        // Bounds hold all that a comparison with a constant tells, unless it leaves a hole in them.
        let is_at_end = |(first, second): (Known, Known)| {
            !left.is_constant()
                && second.constant().is_some()
                && first.umin == second.umin
                && first.umin < first.umax
        };
        if !right.is_constant() || predicate == Predicate::Ne && !known.is_some_and(is_at_end) {
            let entry = self.facts.orders.entry(pair).or_insert(ANY_ORDER);
            self.facts.undo.push(Undo::Orders(pair, *entry));
            *entry &= orders;
        }
        if let Some((first, second)) = known {
            self.narrow(left, first.satisfying(predicate, &second), depth);
            if !right.is_constant() {
                self.narrow(right, second.satisfying(predicate.swapped(), &first), depth);
            }
        }
    }

    /// Notes that from here on `value` is in `bound`, and what that says of its operands.
    pub(super) fn narrow(&mut self, value: Value, bound: Known, depth: u32) {
        let (Some(inst), Some(old)) = (value.as_inst(), self.known(value)) else {
            return;
        };
        let known = old.intersection(&bound);
        if known == old {
            return;
        }
        self.facts.undo.push(Undo::Known(inst, old));
        self.facts.set(inst, known);
        if depth < MAX_LEARNING_DEPTH {
            self.narrow_operands(inst, known, depth + 1);
        }
    }

    fn narrow_operands(&mut self, inst: Inst, known: Known, depth: u32) {
        let (opcode, holds) = (self.body.opcode(inst), known.umin != 0);
        let any = Known::any(known.bits);
        let narrow_each = |this: &mut Self, values: [Value; 2], bound| {
            values
                .into_iter()
                .for_each(|it| this.narrow(it, bound, depth));
        };
        match (opcode, self.body.operands(inst)) {
            (Opcode::ICmp, &[left, right]) if known.constant().is_some() => {
                let predicate = self.body.predicate(inst);
                let predicate = if holds {
                    predicate
                } else {
                    predicate.inverse()
                };
                self.learn_order(predicate, left, right, depth);
            }
            (Opcode::Select, &[left, right, Value::FALSE]) if holds => {
                narrow_each(self, [left, right], known)
            }
            (Opcode::Select, &[left, Value::TRUE, right]) if known.umax == 0 => {
                narrow_each(self, [left, right], known);
            }
            (Opcode::And, &[left, right]) => {
                let zeros = known.zeros & self.unsigned(right).unwrap_or(0);
                narrow_each(self, [left, right], any.with_bits(zeros, known.ones));
            }
            (Opcode::Or, &[left, right]) => {
                narrow_each(self, [left, right], any.with_bits(known.zeros, 0))
            }
            (Opcode::Xor, &[left, Value::TRUE]) if known.constant().is_some() => {
                self.narrow(left, Known::exactly(1, (!holds).into()), depth);
            }
            (Opcode::Add, &[left, right]) => {
                if let Some(added) = self.unsigned(right) {
                    let [low, high] = [known.umin, known.umax].map(|it| it.wrapping_sub(added));
                    self.narrow(left, Known::between(known.bits, low, high), depth);
                }
            }
            (Opcode::ZExt | Opcode::SExt | Opcode::Trunc, &[source]) => {
                let Some(bits) = self.width(self.type_of(source)) else {
                    return;
                };
                let bound = match opcode {
                    Opcode::Trunc if self.possible(source) <= low_mask(known.bits) => {
                        known.cast(Opcode::ZExt, bits)
                    }
                    Opcode::Trunc => Known::any(bits).with_bits(known.zeros, known.ones),
                    _ => known.cast(Opcode::Trunc, bits),
                };
                self.narrow(source, bound, depth);
            }
            _ => {}
        }
    }
}
