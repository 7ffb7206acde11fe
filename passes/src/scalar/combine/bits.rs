//! Rules for bitwise operations and shifts.

use sheaf_core::ir::{Detail, Flags, Inst, Intrinsic, Opcode, Predicate, Type, Value};

use super::Combiner;
use crate::scalar::known::low_mask;

impl Combiner<'_> {
    /// An operand of `value`, at any depth, that agrees with it in the bits of `mask`.
    pub(super) fn peel(&self, mut value: Value, mask: u64) -> Value {
        const MAX_STEPS: usize = 6;
        for _ in 0..MAX_STEPS {
            let Some(inst) = value.as_inst() else { break };
            let opcode = self.body.opcode(inst);
            let is_neutral = |operand| match opcode {
                Opcode::And => self.known(operand).is_some_and(|it| mask & !it.ones == 0),
                Opcode::Or | Opcode::Xor => self.possible(operand) & mask == 0,
                // A carry only goes upward.
                _ => self.possible(operand) & low_mask(mask.bit_width()) == 0,
            };
            if !matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Add) {
                break;
            }
            value = match self.body.leading(inst) {
                [left, right] if is_neutral(right) => left,
                [left, right] if is_neutral(left) => right,
                _ => break,
            };
        }
        value
    }

    pub(super) fn and(&mut self, left: Value, right: Value) -> Option<Value> {
        for (one, other) in [(left, right), (right, left)] {
            let covers = self.possible(one) & !self.known(other)?.ones == 0;
            if covers || self.partner(other, Opcode::Or, one).is_some() {
                return Some(one);
            } else if self.partner(other, Opcode::And, one).is_some() {
                return Some(other);
            } else if self.inverted(one) == Some(other) {
                return Some(self.like(left, 0));
            }
        }
        let Some(mask) = self.unsigned(right) else {
            return self
                .join_conditions(Opcode::And, left, right, false)
                .or_else(|| self.narrow_logic(Opcode::And, left, right));
        };
        let peeled = self.peel(left, mask);
        if peeled != left {
            return Some(self.binary(Opcode::And, peeled, right));
        } else if let Some((source, inner)) = self.with_constant(left, Opcode::And) {
            return Some(self.binary_with(Opcode::And, source, inner & mask as i64));
        } else if let Some([source]) = self.parts(left, Opcode::SExt)
            && mask <= self.full_mask(source)
        {
            let wide = self.cast(Opcode::ZExt, source, self.type_of(left));
            return Some(self.binary(Opcode::And, wide, right));
        } else if let Some((source, amount)) = self.shifted(left, Opcode::AShr)
            && mask <= self.full_mask(left) >> amount
        {
            let shifted = self.binary_with(Opcode::LShr, source, amount.into());
            return Some(self.binary(Opcode::And, shifted, right));
        }
        None
    }

    pub(super) fn or(&mut self, left: Value, right: Value) -> Option<Value> {
        for (one, other) in [(left, right), (right, left)] {
            let adds_nothing = self.possible(other) & !self.known(one)?.ones == 0;
            if adds_nothing || self.partner(other, Opcode::And, one).is_some() {
                return Some(one);
            } else if self.partner(other, Opcode::Or, one).is_some() {
                return Some(other);
            } else if self.inverted(one) == Some(other) {
                return Some(self.like(left, -1));
            } else if let Some(rotation) = self.rotation(one, other) {
                return Some(rotation);
            }
        }
        if let Some(bits) = self.signed(right) {
            let (source, inner) = self.with_constant(left, Opcode::Or)?;
            return Some(self.binary_with(Opcode::Or, source, inner | bits));
        }
        // Parts of one value that are put together again.
        if let (Some((source, first)), Some((other, second))) =
            (self.masked(left), self.masked(right))
            && source == other
        {
            return Some(self.binary_with(Opcode::And, source, (first | second) as i64));
        }
        self.join_conditions(Opcode::Or, left, right, false)
            .or_else(|| self.narrow_logic(Opcode::Or, left, right))
    }

    fn masked(&self, value: Value) -> Option<(Value, u64)> {
        let [source, mask] = self.parts(value, Opcode::And)?;
        Some((source, self.unsigned(mask)?))
    }

    /// `x << n | x >> (width - n)` is a rotation.
    fn rotation(&mut self, high: Value, low: Value) -> Option<Value> {
        let ([source, up], [other, down]) = (
            self.parts(high, Opcode::Shl)?,
            self.parts(low, Opcode::LShr)?,
        );
        let ty = self.type_of(source);
        let bits = u64::from(
            ty.machine_int_bits()
                .filter(|&it| it >= 8 && source == other)?,
        );
        let is_rest_of = |rest, amount| match self.parts(rest, Opcode::Sub) {
            Some([whole, taken]) => self.unsigned(whole) == Some(bits) && taken == amount,
            None => self
                .unsigned(rest)
                .zip(self.unsigned(amount))
                .is_some_and(|(a, b)| a.checked_add(b) == Some(bits)),
        };
        let (intrinsic, amount) = match (is_rest_of(down, up), is_rest_of(up, down)) {
            (true, _) => (Intrinsic::Fshl, up),
            (_, true) => (Intrinsic::Fshr, down),
            _ => return None,
        };
        Some(self.call_intrinsic(intrinsic, &[ty], ty, &[source, source, amount]))
    }

    pub(super) fn xor(&mut self, left: Value, right: Value) -> Option<Value> {
        let cancelled = self.partner(left, Opcode::Xor, right);
        if let Some(rest) = cancelled.or(self.partner(right, Opcode::Xor, left)) {
            return Some(rest);
        }
        let Some(bits) = self.signed(right) else {
            return self.narrow_logic(Opcode::Xor, left, right);
        };
        if let Some((source, inner)) = self.with_constant(left, Opcode::Xor) {
            return Some(self.binary_with(Opcode::Xor, source, inner ^ bits));
        } else if let (-1, Some((source, added))) = (bits, self.with_constant(left, Opcode::Add)) {
            return Some(self.binary(Opcode::Sub, self.like(left, !added), source));
        }
        let compare = left.as_inst().filter(|_| right == Value::TRUE)?;
        let Detail::Compare(predicate) = self.body.detail(compare) else {
            return None;
        };
        let (opcode, operands) = (self.body.opcode(compare), self.body.leading::<2>(compare));
        let detail = Detail::Compare(predicate.inverse());
        Some(self.build(opcode, Type::I1, &operands, detail, Flags::empty()))
    }

    /// C computes with conditions as `int`. `zext a op zext b` is `zext (a op b)`.
    fn narrow_logic(&mut self, opcode: Opcode, left: Value, right: Value) -> Option<Value> {
        let ([first], [second]) = (
            self.parts(left, Opcode::ZExt)?,
            self.parts(right, Opcode::ZExt)?,
        );
        let are_conditions = self.type_of(first) == Type::I1 && self.type_of(second) == Type::I1;
        (are_conditions && (self.has_one_use(left) || self.has_one_use(right))).then(|| {
            let narrow = self.binary(opcode, first, second);
            self.cast(Opcode::ZExt, narrow, self.type_of(left))
        })
    }

    /// One comparison for an `and` or `or` of two. If `is_lazy`, the second may be poison where the
    /// first settles the result.
    pub(super) fn join_conditions(
        &mut self,
        opcode: Opcode,
        left: Value,
        right: Value,
        is_lazy: bool,
    ) -> Option<Value> {
        // By De Morgan's law, an `or` is the inverse of an `and` of inverses.
        let orient = |it: Predicate| {
            if opcode == Opcode::And {
                it
            } else {
                it.inverse()
            }
        };
        let ((first, value, bound), (second, other, other_bound)) =
            (self.compared(left)?, self.compared(right)?);
        let (first, second) = (orient(first), orient(second));
        if value != other {
            let tests_zero = (first, second) == (Predicate::Eq, Predicate::Eq)
                && bound == other_bound
                && self.signed(bound)? == 0;
            return (tests_zero && !is_lazy && self.has_one_use(left) && self.has_one_use(right))
                .then(|| {
                    let both = self.binary(Opcode::Or, value, other);
                    self.compare(orient(Predicate::Eq), both, bound)
                });
        }
        let (bound, other_bound) = (self.unsigned(bound)?, self.unsigned(other_bound)?);
        let mask = self.full_mask(value);
        let (start, len) = intersect(
            interval(first, bound, mask)?,
            interval(second, other_bound, mask)?,
            mask,
        )?;
        let offset = self.binary_with(Opcode::Add, value, start.wrapping_neg() as i64);
        Some(self.compare_with(orient(Predicate::Ult), offset, len as i64))
    }

    pub(super) fn shift(&mut self, inst: Inst, left: Value, right: Value) -> Option<Value> {
        let (opcode, flags) = (self.body.opcode(inst), self.body.flags(inst));
        if opcode == Opcode::AShr && self.is_non_negative(left) {
            return Some(self.flagged(Opcode::LShr, flags, left, right));
        }
        let (_, amount) = self.shifted(inst.into(), opcode)?;
        let full = self.full_mask(left);
        if let Some((source, inner)) = self.shifted(left, opcode) {
            let total = (inner + amount).min(full.count_ones() - u32::from(opcode == Opcode::AShr));
            return Some(match total == full.count_ones() {
                true => self.like(left, 0),
                false => self.binary_with(opcode, source, total.into()),
            });
        }
        let kept = if opcode == Opcode::Shl {
            full >> amount
        } else {
            full << amount & full
        };
        let peeled = self.peel(left, kept);
        if peeled != left {
            return Some(self.binary(opcode, peeled, right));
        }
        // A shift one way and then the other is one shift, if the first lost no bits, and a mask.
        let (first, lossless) = match opcode {
            Opcode::Shl if self.parts::<2>(left, Opcode::AShr).is_some() => {
                (Opcode::AShr, Flags::EXACT)
            }
            Opcode::Shl => (Opcode::LShr, Flags::EXACT),
            Opcode::LShr => (Opcode::Shl, Flags::NUW),
            _ => (Opcode::Shl, Flags::NSW),
        };
        let (source, inner) = self.shifted(left, first)?;
        let is_lossless = self.flags_of(left).contains(lossless);
        if !is_lossless && (opcode == Opcode::AShr || inner != amount) {
            return None;
        }
        let net = if inner > amount { first } else { opcode };
        let shifted = self.binary_with(net, source, inner.abs_diff(amount).into());
        Some(match opcode {
            _ if is_lossless => shifted,
            Opcode::Shl => self.binary_with(Opcode::And, shifted, (full << amount) as i64),
            _ => self.binary_with(Opcode::And, shifted, (full >> amount) as i64),
        })
    }
}

/// The values that pass a comparison with `bound`, as the first and a count. They may wrap around.
fn interval(predicate: Predicate, bound: u64, mask: u64) -> Option<(u64, u64)> {
    let least = if predicate.is_signed() {
        mask ^ mask >> 1
    } else {
        0
    };
    let next = bound.wrapping_add(1);
    let (start, end) = match predicate {
        Predicate::Eq => (bound, next),
        Predicate::Ne => (next, bound),
        Predicate::Ult | Predicate::Slt => (least, bound),
        Predicate::Ule | Predicate::Sle => (least, next),
        Predicate::Ugt | Predicate::Sgt => (next, least),
        _ => (bound, least),
    };
    let len = end.wrapping_sub(start) & mask;
    (len != 0).then_some((start & mask, len))
}

/// `None` if the intervals meet in two pieces.
fn intersect(first: (u64, u64), second: (u64, u64), mask: u64) -> Option<(u64, u64)> {
    // The piece that begins where `inner` does.
    let piece = |outer: (u64, u64), inner: (u64, u64)| {
        let room = outer.1.checked_sub(inner.0.wrapping_sub(outer.0) & mask)?;
        (room > 0).then_some((inner.0, room.min(inner.1)))
    };
    match (piece(first, second), piece(second, first)) {
        (Some(one), Some(other)) => (one == other).then_some(one),
        (one, other) => Some(one.or(other).unwrap_or((0, 0))),
    }
}
