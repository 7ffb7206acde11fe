//! Rules for `icmp`. A constant ends up on the right, under an equality or a strict predicate.

use sheaf_core::ir::{Detail, Flags, Inst, Intrinsic, Opcode, Predicate, Type, Value};

use super::Combiner;
use crate::fold::Int;
use crate::scalar::known::{Known, sign_extend};

impl Combiner<'_> {
    pub(super) fn comparison(&mut self, inst: Inst) -> Option<Value> {
        let (predicate, left, right) = self.compared(inst.into())?;
        if self.body.ty(inst) != Type::I1 {
            return None;
        } else if left.is_constant() && !right.is_constant() {
            self.body.operands_mut(inst).swap(0, 1);
            self.body
                .set_detail(inst, Detail::Compare(predicate.swapped()));
            return Some(inst.into());
        } else if let Some(outcome) = self.decide(predicate, left, right) {
            return Some(Value::from_bool(outcome));
        } else if self.module.types.is_pointer(self.type_of(left)) {
            return self.compare_addresses(predicate, left, right);
        }
        self.width(self.type_of(left))?;
        match self.signed(right) {
            Some(constant) => self.compare_to_constant(predicate, left, constant),
            None => self.compare_variables(predicate, left, right),
        }
    }

    /// What `decide` settles does not come here, so a bound can be moved by one without wrapping.
    fn compare_to_constant(
        &mut self,
        predicate: Predicate,
        left: Value,
        constant: i64,
    ) -> Option<Value> {
        use Predicate::*;
        let known = self.known(left)?;
        let (before, after) = (constant.wrapping_sub(1), constant.wrapping_add(1));
        let unsigned = |it| Known::exactly(known.bits, it).umin;
        let simpler = match predicate {
            Ule => Some((Ult, after)),
            Sle => Some((Slt, after)),
            Uge => Some((Ugt, before)),
            Sge => Some((Sgt, before)),
            Ult if unsigned(before) == known.umin => Some((Eq, before)),
            Slt if before == known.smin => Some((Eq, before)),
            Ugt if unsigned(after) == known.umax => Some((Eq, after)),
            Sgt if after == known.smax => Some((Eq, after)),
            Ugt if constant == 0 => Some((Ne, 0)),
            // A value that is zero or one bit is tested against zero.
            Eq | Ne if constant != 0 && known.possible().is_power_of_two() => {
                Some((predicate.inverse(), 0))
            }
            _ => None,
        };
        if let Some((predicate, constant)) = simpler {
            return Some(self.compare_with(predicate, left, constant));
        } else if known.bits == 1 && predicate.is_equality() {
            return Some(if predicate == Ne {
                left
            } else {
                self.not(left)
            });
        }
        let inner = left.as_inst()?;
        let flags = self.body.flags(inner);
        let (predicate, source, constant) =
            match (self.body.opcode(inner), self.body.operands(inner)) {
                (Opcode::ZExt, &[source]) if unsigned(constant) <= self.full_mask(source) => {
                    (as_unsigned(predicate), source, constant)
                }
                (Opcode::SExt, &[source]) => {
                    let fits = sign_extend(constant as u64, self.known(source)?.bits) == constant;
                    fits.then_some((predicate, source, constant))?
                }
                (Opcode::Trunc, &[source])
                    if !predicate.is_signed()
                        && self.known(source)?.umax <= self.full_mask(left) =>
                {
                    (predicate, source, unsigned(constant) as i64)
                }
                (Opcode::Add, &[source, added]) => {
                    let [constant, added] =
                        [constant, self.signed(added)?].map(|it| Int::new(known.bits, it as u128));
                    let (moved, wraps) =
                        constant.overflowing(Opcode::Sub, predicate.is_signed(), added);
                    let is_exact =
                        predicate.is_equality() || flags.contains(no_wrap(predicate)) && !wraps;
                    // A counter's test stays on its next value, so that the old one can die.
                    (is_exact && self.has_one_use(left)).then_some((
                        predicate,
                        source,
                        moved.signed() as i64,
                    ))?
                }
                (Opcode::Sub | Opcode::Xor, &[first, second])
                    if predicate.is_equality() && constant == 0 =>
                {
                    return self
                        .has_one_use(left)
                        .then(|| self.compare(predicate, first, second));
                }
                (Opcode::Xor, &[source, bits])
                    if predicate.is_equality() && self.has_one_use(left) =>
                {
                    (predicate, source, constant ^ self.signed(bits)?)
                }
                (
                    Opcode::Shl
                    | Opcode::Mul
                    | Opcode::LShr
                    | Opcode::AShr
                    | Opcode::UDiv
                    | Opcode::SDiv,
                    &[source, by],
                ) if predicate.is_equality() && constant == 0 && self.signed(by)? != 0 => {
                    let keeps_zero = flags.intersects(Flags::NUW | Flags::NSW | Flags::EXACT);
                    keeps_zero.then_some((predicate, source, 0))?
                }
                (Opcode::And, &[source, mask]) if predicate.is_equality() && constant == 0 => {
                    let mask = self.unsigned(mask)?;
                    let (source, amount) = self.shifted(source, Opcode::LShr)?;
                    let mask = (mask << amount) as i64;
                    let fits = self.has_one_use(left) && i32::try_from(mask).is_ok();
                    (
                        predicate,
                        fits.then(|| self.binary_with(Opcode::And, source, mask))?,
                        0,
                    )
                }
                (Opcode::PtrToInt, &[pointer])
                    if constant == 0 && known.bits == 64 && self.type_of(pointer) == Type::PTR =>
                {
                    return Some(self.compare(predicate, pointer, self.module.zero(Type::PTR)));
                }
                (Opcode::Call, _) => return self.compare_result(predicate, inner, constant),
                _ => return None,
            };
        Some(self.compare_with(predicate, source, constant))
    }

    /// A test of a three-way comparison is a test of its arguments.
    fn compare_result(&mut self, predicate: Predicate, call: Inst, constant: i64) -> Option<Value> {
        let Some(intrinsic @ (Intrinsic::SCmp | Intrinsic::UCmp)) =
            self.module.intrinsic(self.body, call)
        else {
            return self.compare_memory(predicate, call, constant);
        };
        let number = |it: i64| Int::new(self.width(self.body.ty(call)).unwrap_or(64), it as u128);
        let direct = match [-1, 0, 1].map(|it| number(it).compare(predicate, number(constant))) {
            [true, false, false] => Predicate::Slt,
            [true, true, false] => Predicate::Sle,
            [false, true, false] => Predicate::Eq,
            [true, false, true] => Predicate::Ne,
            [false, true, true] => Predicate::Sge,
            [false, false, true] => Predicate::Sgt,
            _ => return None,
        };
        let direct = if intrinsic == Intrinsic::UCmp {
            as_unsigned(direct)
        } else {
            direct
        };
        let [_, left, right] = self.body.leading(call);
        Some(self.compare(direct, left, right))
    }

    fn compare_variables(
        &mut self,
        predicate: Predicate,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        for opcode in [Opcode::ZExt, Opcode::SExt, Opcode::PtrToInt] {
            if let (Some([first]), Some([second])) =
                (self.parts(left, opcode), self.parts(right, opcode))
                && self.type_of(first) == self.type_of(second)
                && (opcode != Opcode::PtrToInt
                    || (self.type_of(first), self.type_of(left)) == (Type::PTR, Type::I64))
            {
                let predicate = if opcode == Opcode::ZExt {
                    as_unsigned(predicate)
                } else {
                    predicate
                };
                return Some(self.compare(predicate, first, second));
            }
        }
        for (predicate, sum, other) in
            [(predicate, left, right), (predicate.swapped(), right, left)]
        {
            let is_exact =
                predicate.is_equality() || self.flags_of(sum).contains(no_wrap(predicate));
            if is_exact && let Some(added) = self.partner(sum, Opcode::Add, other) {
                return Some(self.compare_with(predicate, added, 0));
            }
            // `x + 1 <= y` follows from `x < y`, which also shows that the sum does not wrap.
            let (strict, holds) = match predicate {
                Predicate::Ule | Predicate::Ugt => (Predicate::Ult, predicate == Predicate::Ule),
                Predicate::Sle | Predicate::Sgt => (Predicate::Slt, predicate == Predicate::Sle),
                _ => continue,
            };
            if let Some((source, 1)) = self.with_constant(sum, Opcode::Add)
                && self.decide(strict, source, other) == Some(true)
            {
                return Some(Value::from_bool(holds));
            }
        }
        None
    }
}

/// The flag under which a sum keeps the order that `predicate` tests.
fn no_wrap(predicate: Predicate) -> Flags {
    if predicate.is_signed() {
        Flags::NSW
    } else {
        Flags::NUW
    }
}

fn as_unsigned(predicate: Predicate) -> Predicate {
    match predicate {
        Predicate::Sgt => Predicate::Ugt,
        Predicate::Sge => Predicate::Uge,
        Predicate::Slt => Predicate::Ult,
        Predicate::Sle => Predicate::Ule,
        other => other,
    }
}
