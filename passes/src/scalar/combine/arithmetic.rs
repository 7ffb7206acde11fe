//! Rules for sums, products and quotients. A constant operand of one that commutes is on the right.

use sheaf_core::ir::{Constant, Flags, Inst, Opcode, Predicate, Type, Value};

use super::Combiner;
use crate::fold::{self, Int};

const NO_WRAP: Flags = Flags::NUW.union(Flags::NSW);

impl Combiner<'_> {
    pub(super) fn int_operation(&mut self, inst: Inst) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty) = (self.body.opcode(inst), self.body.ty(inst));
        let [left, right] = self.body.leading(inst);
        for (index, operand) in [left, right].into_iter().enumerate() {
            if fold::is_poison(self.module, operand) {
                return Some(operand);
            } else if self.module.is_undefined(operand) {
                return self.set_operand(inst, index, self.module.zero(ty));
            }
        }
        match opcode {
            Add | Sub | Or | Xor | Shl | LShr | AShr if self.module.is_zero(right) => {
                return Some(left);
            }
            Mul | And if self.module.is_zero(right) => return Some(right),
            Shl | LShr | AShr | UDiv | SDiv | URem | SRem if self.module.is_zero(left) => {
                return Some(left);
            }
            And | Or if left == right => return Some(left),
            Sub | Xor if left == right => return Some(self.module.zero(ty)),
            _ => {}
        }
        self.width(ty).filter(|_| self.infers)?;
        match opcode {
            Add => self.add(inst, left, right),
            Sub => self.subtract(inst, left, right),
            Mul => self.multiply(inst, left, right),
            UDiv | URem => self.divide_unsigned(inst, left, right),
            SDiv | SRem => self.divide_signed(inst, left, right),
            And => self.and(left, right),
            Or => self.or(left, right),
            Xor => self.xor(left, right),
            _ => self.shift(inst, left, right),
        }
    }

    /// `(x op a) op b` is `x op (a op b)`. A promise not to wrap stays if the constants keep it too.
    fn merge_constants(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        let opcode = self.body.opcode(inst);
        let [source, inner] = self.parts(left, opcode)?;
        let (inner, outer) = (Int::of(self.module, inner)?, Int::of(self.module, right)?);
        let mut flags = self.body.flags(inst) & self.flags_of(left) & NO_WRAP;
        let (merged, wraps) = inner.overflowing(opcode, false, outer);
        if wraps {
            flags.remove(Flags::NUW);
        }
        if inner.overflowing(opcode, true, outer).1 {
            flags.remove(Flags::NSW);
        }
        Some(self.flagged(opcode, flags, source, merged.value(self.module)))
    }

    fn negated(&self, value: Value) -> Option<Value> {
        let [left, right] = self.parts(value, Opcode::Sub)?;
        (self.signed(left)? == 0).then_some(right)
    }

    fn add(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        if self.body.ty(inst) == Type::I1 {
            return Some(self.binary(Opcode::Xor, left, right));
        }
        if let Some(constant) = self.signed(right) {
            // `~x` is `-1 - x`.
            let difference = match self.parts(left, Opcode::Sub) {
                Some([minuend, source]) => self.signed(minuend).zip(Some(source)),
                None => self.inverted(left).map(|source| (-1, source)),
            };
            if let Some((minuend, source)) = difference {
                let minuend = self.like(left, minuend.wrapping_add(constant));
                return Some(self.binary(Opcode::Sub, minuend, source));
            }
            return self.merge_constants(inst, left, right);
        }
        for (one, other) in [(left, right), (right, left)] {
            if let Some(source) = self.negated(one) {
                return Some(self.binary(Opcode::Sub, other, source));
            } else if let Some([minuend, subtrahend]) = self.parts(one, Opcode::Sub)
                && subtrahend == other
            {
                return Some(minuend);
            }
        }
        // `(x + a) + (y + b)` is `(x + y) + (a + b)`, which brings constants together.
        let ((x, a), (y, b)) = (
            self.with_constant(left, Opcode::Add)?,
            self.with_constant(right, Opcode::Add)?,
        );
        (self.has_one_use(left) && self.has_one_use(right)).then(|| {
            let sum = self.binary(Opcode::Add, x, y);
            self.binary_with(Opcode::Add, sum, a.wrapping_add(b))
        })
    }

    fn subtract(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        if let Some(constant) = self.signed(right) {
            let negated = self.like(left, constant.wrapping_neg());
            let kept = if negated == right {
                Flags::empty()
            } else {
                Flags::NSW
            };
            return Some(self.flagged(Opcode::Add, self.body.flags(inst) & kept, left, negated));
        } else if self.signed(left) == Some(-1) {
            return Some(self.not(right));
        } else if let Some(source) = self.negated(right) {
            return Some(self.binary(Opcode::Add, left, source));
        } else if let Some(rest) = self.partner(left, Opcode::Add, right) {
            return Some(rest);
        } else if let Some(rest) = self.partner(right, Opcode::Add, left) {
            return Some(self.binary(Opcode::Sub, self.like(left, 0), rest));
        } else if let Some([minuend, rest]) = self.parts(right, Opcode::Sub)
            && minuend == left
        {
            return Some(rest);
        } else if let Some(distance) = self.pointer_distance(left, right) {
            return Some(distance);
        }
        if let (Some(minuend), Some((source, added))) =
            (self.signed(left), self.with_constant(right, Opcode::Add))
        {
            return Some(self.binary(
                Opcode::Sub,
                self.like(left, minuend.wrapping_sub(added)),
                source,
            ));
        }
        // `(x + y) - (x + z)` is `y - z`.
        let [first, second] = self.parts(left, Opcode::Add)?;
        let shared = |(shared, rest)| Some((rest, self.partner(right, Opcode::Add, shared)?));
        let (rest, other) = [(first, second), (second, first)]
            .into_iter()
            .find_map(shared)?;
        Some(self.binary(Opcode::Sub, rest, other))
    }

    fn multiply(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        let (factor, flags) = (self.unsigned(right)?, self.body.flags(inst));
        // An exact quotient times its divisor is the dividend.
        let quotient = self
            .parts(left, Opcode::UDiv)
            .or(self.parts(left, Opcode::SDiv));
        if let Some([dividend, divisor]) = quotient
            && divisor == right
            && self.flags_of(left).contains(Flags::EXACT)
        {
            return Some(dividend);
        } else if factor.is_power_of_two() {
            let kept = if self.is_non_negative(right) {
                NO_WRAP
            } else {
                Flags::NUW
            };
            let amount = self.like(left, factor.trailing_zeros().into());
            return Some(self.flagged(Opcode::Shl, flags & kept, left, amount));
        } else if self.signed(right) == Some(-1) {
            return Some(self.binary(Opcode::Sub, self.like(left, 0), left));
        } else if let Some((source, amount)) = self.shifted(left, Opcode::Shl) {
            return Some(self.binary_with(Opcode::Mul, source, (factor << amount) as i64));
        }
        self.merge_constants(inst, left, right)
    }

    /// `x` of `(x * c) / c`, where `promise` says that the product did not wrap.
    fn undo_product(&self, left: Value, right: Value, promise: Flags) -> Option<Value> {
        let source = self.partner(left, Opcode::Mul, right)?;
        self.flags_of(left).contains(promise).then_some(source)
    }

    fn divide_unsigned(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        let opcode = self.body.opcode(inst);
        let is_quotient = opcode == Opcode::UDiv;
        if let Some(divisor) = self.unsigned(right).filter(|it| it.is_power_of_two()) {
            let amount = self.like(left, divisor.trailing_zeros().into());
            return Some(match is_quotient {
                true => self.flagged(Opcode::LShr, self.body.flags(inst), left, amount),
                false => self.binary_with(Opcode::And, left, (divisor - 1) as i64),
            });
        } else if self.decide(Predicate::Ult, left, right) == Some(true) {
            return Some(if is_quotient {
                self.like(left, 0)
            } else {
                left
            });
        } else if let Some(source) = self.undo_product(left, right, Flags::NUW) {
            return Some(if is_quotient {
                source
            } else {
                self.like(left, 0)
            });
        } else if let Some([one, amount]) = self.parts(right, Opcode::Shl)
            && self.unsigned(one) == Some(1)
        {
            if is_quotient {
                return Some(self.binary(Opcode::LShr, left, amount));
            }
            let mask = self.binary_with(Opcode::Add, right, -1);
            return Some(self.binary(Opcode::And, left, mask));
        }
        // A 32-bit division takes a fraction of the time.
        let fits = self.possible(left) | self.possible(right) <= u32::MAX.into();
        (self.body.ty(inst) == Type::I64 && fits).then(|| {
            let [left, right] = [left, right].map(|it| self.cast(Opcode::Trunc, it, Type::I32));
            let narrow = self.binary(opcode, left, right);
            self.cast(Opcode::ZExt, narrow, Type::I64)
        })
    }

    fn divide_signed(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        let (is_quotient, flags) = (
            self.body.opcode(inst) == Opcode::SDiv,
            self.body.flags(inst),
        );
        if self.is_non_negative(left) && self.is_non_negative(right) {
            let opcode = if is_quotient {
                Opcode::UDiv
            } else {
                Opcode::URem
            };
            return Some(self.flagged(opcode, flags, left, right));
        }
        match (self.signed(right)?, is_quotient) {
            (1 | -1, false) => Some(self.like(left, 0)),
            (1 | -1, true) => Some(self.binary(Opcode::Mul, left, right)),
            // A shift rounds down and a division toward zero, so it takes an exact one.
            (divisor @ 2.., true) if divisor.count_ones() == 1 && flags.contains(Flags::EXACT) => {
                let amount = self.like(left, divisor.trailing_zeros().into());
                Some(self.flagged(Opcode::AShr, flags, left, amount))
            }
            (_, true) => self.undo_product(left, right, Flags::NSW),
            _ => None,
        }
    }

    /// Only identities that hold for every operand, and a division that a product does exactly.
    pub(super) fn float_operation(&mut self, inst: Inst) -> Option<Value> {
        let [left, right] = self.body.leading(inst);
        let (ty, number) = match *self.module.interned(right)? {
            Constant::Float {
                ty: ty @ Type::DOUBLE,
                bits,
            } => (ty, f64::from_bits(bits as u64)),
            Constant::Float {
                ty: ty @ Type::FLOAT,
                bits,
            } => (ty, f32::from_bits(bits as u32).into()),
            _ => return None,
        };
        const FRACTION: u64 = (1 << 52) - 1;
        match self.body.opcode(inst) {
            Opcode::FMul | Opcode::FDiv if number == 1.0 => Some(left),
            Opcode::FAdd if number == 0.0 && number.is_sign_negative() => Some(left),
            Opcode::FSub if number == 0.0 && number.is_sign_positive() => Some(left),
            Opcode::FDiv
                if number.to_bits() & FRACTION == 0 && (1e-30..1e30).contains(&number.abs()) =>
            {
                let bits = match ty {
                    Type::DOUBLE => number.recip().to_bits().into(),
                    _ => (number.recip() as f32).to_bits().into(),
                };
                let flags = self.body.flags(inst);
                Some(self.flagged(Opcode::FMul, flags, left, self.module.float(ty, bits)))
            }
            _ => None,
        }
    }
}
