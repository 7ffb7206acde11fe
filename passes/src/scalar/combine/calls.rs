//! Rules for calls to intrinsics.

use sheaf_core::ir::{Builder, Detail, Flags, Inst, Intrinsic, Opcode, Predicate, Type, Value};

use super::Combiner;
use crate::fold;
use crate::memory::Bulk;

impl Combiner<'_> {
    pub(super) fn call(&mut self, call: Inst) -> Option<Value> {
        self.drop_scopes(call);
        if self.body.flags(call).contains(Flags::MUSTTAIL) {
            return None;
        }
        let Some(intrinsic) = self.module.intrinsic(self.body, call) else {
            return self.library_call(call);
        };
        let (ty, arguments) = (self.body.ty(call), self.body.arguments(call));
        if arguments.iter().all(|it| it.is_constant())
            && let Some(value) = fold::intrinsic(self.module, intrinsic, ty, arguments)
        {
            return Some(value);
        }
        match (intrinsic, arguments) {
            (Intrinsic::Guard, &[condition, ..]) if self.is_true(condition) => self.erase(call),
            (Intrinsic::Guard, &[condition, ..]) => {
                self.learn(condition, true);
                None
            }
            // Once it is learned, an assumption would only keep its condition alive. Type tests stay
            // for devirtualization.
            (Intrinsic::Assume, &[condition])
                if self.body.defined_by(condition, Opcode::Call).is_none() =>
            {
                self.learn(condition, true);
                if condition == Value::FALSE {
                    None
                } else {
                    self.erase(call)
                }
            }
            (Intrinsic::NoAliasScopeDecl | Intrinsic::DoNothing, _) => self.erase(call),
            (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, &[.., object])
                if object.is_constant() =>
            {
                self.erase(call)
            }
            (Intrinsic::Expect | Intrinsic::ExpectWithProbability, &[value, ..])
                if value.is_constant() =>
            {
                Some(value)
            }
            (Intrinsic::IsConstant, &[value]) => Some(Value::from_bool(
                fold::Int::of(self.module, value).is_some(),
            )),
            (_, &[left, right]) if self.width(self.type_of(left)).is_some() => {
                self.int_intrinsic(call, intrinsic, left, right)
            }
            _ => self.bulk(call, Bulk::of(self.module, self.body, call)?),
        }
    }

    fn is_true(&self, condition: Value) -> bool {
        let decided = |(predicate, left, right)| self.decide(predicate, left, right);
        condition == Value::TRUE || self.compared(condition).and_then(decided) == Some(true)
    }

    fn int_intrinsic(
        &mut self,
        call: Inst,
        intrinsic: Intrinsic,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        let ty = self.body.ty(call);
        if let Some((opcode, is_signed)) = fold::checked(intrinsic) {
            let (_, flags) = self
                .known(left)?
                .binary(opcode, Flags::empty(), &self.known(right)?);
            let is_ordered = intrinsic == Intrinsic::USubOverflow
                && self.decide(Predicate::Uge, left, right) == Some(true);
            return (is_ordered || flags.contains(if is_signed { Flags::NSW } else { Flags::NUW }))
                .then(|| {
                    let operands = [
                        self.module.zero(ty),
                        self.binary(opcode, left, right),
                        self.module.int(Type::I32, 0),
                    ];
                    self.build(
                        Opcode::InsertValue,
                        ty,
                        &operands,
                        Detail::None,
                        Flags::empty(),
                    )
                });
        }
        let takes_left = match intrinsic {
            Intrinsic::UMin => Predicate::Ule,
            Intrinsic::UMax => Predicate::Uge,
            Intrinsic::SMin => Predicate::Sle,
            Intrinsic::SMax => Predicate::Sge,
            Intrinsic::Abs => return self.is_non_negative(left).then_some(left),
            Intrinsic::USubSat if self.decide(Predicate::Uge, left, right) == Some(true) => {
                return Some(self.flagged(Opcode::Sub, Flags::NUW, left, right));
            }
            // The count of a value that is not zero needs no test.
            Intrinsic::Ctlz | Intrinsic::Cttz
                if right == Value::FALSE && self.known(left)?.umin > 0 =>
            {
                return self.set_operand(call, 2, Value::TRUE);
            }
            _ => return None,
        };
        let is_taken =
            |&(one, other): &(Value, Value)| self.decide(takes_left, one, other) == Some(true);
        [(left, right), (right, left)]
            .into_iter()
            .find(is_taken)
            .map(|pair| pair.0)
    }

    pub(super) fn call_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        overloads: &[Type],
        ty: Type,
        arguments: &[Value],
    ) -> Value {
        let call = Builder::before(self.module, self.body, self.current)
            .intrinsic(intrinsic, overloads, ty, arguments);
        self.insert(call.as_inst().expect("just built"))
    }
}
