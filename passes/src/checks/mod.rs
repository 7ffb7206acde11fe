//! The checks of managed code, and the two ways to make fewer of them.
//!
//! A guard may fail for no reason, since the runtime then only carries on from its state. So it
//! can take on the condition of a later check, which then always passes. A plain branch to a
//! deoptimization has no such licence: its condition can be taken from it, but none can be added.

mod counter;
pub(crate) mod hoisting;
mod interval;
pub(crate) mod widening;

pub(crate) use counter::{Counter, split_offset};
pub(crate) use interval::Interval;
use smallvec::SmallVec;

use sheaf_core::ir::{
    Block, Body, Builder, Inst, Intrinsic, Module, Opcode, Predicate, Type, Value,
};

use crate::deopt;

/// The attachment on a latch's branch that bounds the trips of its loop.
pub(crate) const MAX_TRIPS: &str = "sheaf.max.trips";

/// A guard, or a branch with one edge to a deoptimization.
#[derive(Clone, Copy)]
struct Check {
    inst: Inst,
    /// Which operand is the condition.
    index: usize,
    /// The value of the condition with which the code goes on.
    passes_if: bool,
}

type Conditions = SmallVec<Value, 4>;

impl Check {
    fn of(module: &Module, body: &Body, inst: Inst) -> Option<Self> {
        let (index, passes_if) = match body.opcode(inst) {
            Opcode::Branch => {
                let [_, if_true, if_false] = body.leading(inst);
                let fails = |target: Value| {
                    (target.as_block()).is_some_and(|it| deopt::exit_of(module, body, it).is_some())
                };
                (fails(if_true) != fails(if_false)).then(|| (0, fails(if_false)))?
            }
            _ => (module.intrinsic(body, inst)? == Intrinsic::Guard).then_some((1, true))?,
        };
        Some(Self {
            inst,
            index,
            passes_if,
        })
    }

    fn is_guard(self) -> bool {
        self.index == 1
    }

    /// The values that must all be `passes_if`.
    fn conditions(self, body: &Body) -> Conditions {
        const MAX_CONDITIONS: usize = 16;
        let joint = self.joint();
        let mut pending = Conditions::from(&[body.operand(self.inst, self.index)]);
        let (mut conditions, mut splits) = (Conditions::new(), 0);
        while let Some(value) = pending.pop() {
            match body.defined_by(value, joint) {
                Some(inst) if splits < MAX_CONDITIONS => {
                    splits += 1;
                    pending.extend(body.operands(inst).iter().rev().copied());
                }
                _ if value == Value::from_bool(self.passes_if) => {}
                _ => conditions.push(value),
            }
        }
        conditions
    }

    fn joint(self) -> Opcode {
        if self.passes_if {
            Opcode::And
        } else {
            Opcode::Or
        }
    }

    /// Has the check test `conditions` alone. A guard with none goes away.
    fn set_conditions(self, module: &Module, body: &mut Body, conditions: &[Value]) {
        let mut builder = Builder::before(module, body, self.inst);
        let join = |left, right| builder.binary(self.joint(), left, right);
        match conditions.iter().copied().reduce(join) {
            None if self.is_guard() => body.remove(self.inst),
            joined => {
                let condition = joined.unwrap_or(Value::from_bool(self.passes_if));
                body.operands_mut(self.inst)[self.index] = condition;
            }
        }
    }

    /// The index and the length, if `condition` passes exactly when the one is below the other.
    fn range(self, body: &Body, condition: Value) -> Option<(Value, Value)> {
        let compare = body.defined_by(condition, Opcode::ICmp)?;
        let ([left, right], predicate) = (body.leading(compare), body.predicate(compare));
        match if self.passes_if {
            predicate
        } else {
            predicate.inverse()
        } {
            Predicate::Ult => Some((left, right)),
            Predicate::Ugt => Some((right, left)),
            _ => None,
        }
    }
}

/// A condition as an earlier guard may test it: true if it passes, and never poison.
fn as_early_condition(builder: &mut Builder<'_>, condition: Value, passes_if: bool) -> Value {
    let condition = match (passes_if, builder.body.defined_by(condition, Opcode::ICmp)) {
        (true, _) => condition,
        (false, None) => builder.binary(Opcode::Xor, condition, Value::TRUE),
        (false, Some(compare)) => {
            let [left, right] = builder.body.leading(compare);
            builder.compare(builder.body.predicate(compare).inverse(), left, right)
        }
    };
    builder.operation(Opcode::Freeze, Type::I1, &[condition])
}

/// Whether control that enters the block gives up on the function's usual work.
fn is_dead_end(module: &Module, body: &Body, block: Block) -> bool {
    deopt::exit_of(module, body, block).is_some()
        || body.opcode(body.terminator(block)) == Opcode::Unreachable
        || body.landing_pad(block).is_some()
}
