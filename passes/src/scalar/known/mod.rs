//! What is known of an integer or address of up to 64 bits: single bits, and bounds in both orders.
//!
//! It holds only where the value is not poison, so flags such as `nsw` may sharpen it.

mod sources;

use sheaf_core::ir::{Flags, Opcode, Predicate};

/// A set of values that holds all that one may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// Bits past the width are clear in both masks.
    pub zeros: u64,
    pub ones: u64,
    pub umin: u64,
    pub umax: u64,
    pub smin: i64,
    pub smax: i64,
    pub bits: u32,
}

/// The lowest `bits` bits.
#[inline]
pub fn low_mask(bits: u32) -> u64 {
    !u64::MAX.unbounded_shl(bits)
}

#[inline]
pub fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

impl Known {
    #[inline]
    pub fn any(bits: u32) -> Self {
        Self {
            zeros: 0,
            ones: 0,
            umin: 0,
            umax: low_mask(bits),
            smin: i64::MIN >> (64 - bits),
            smax: i64::MAX >> (64 - bits),
            bits,
        }
    }

    #[inline]
    pub fn exactly(bits: u32, value: i64) -> Self {
        let ones = value as u64 & low_mask(bits);
        let signed = sign_extend(ones, bits);
        Self {
            zeros: !ones & low_mask(bits),
            ones,
            umin: ones,
            umax: ones,
            smin: signed,
            smax: signed,
            bits,
        }
    }

    /// The values from `low` up to `high`, which may wrap around.
    pub fn between(bits: u32, low: u64, high: u64) -> Self {
        let mut known = Self::any(bits);
        let (low, high) = (low & known.umax, high & known.umax);
        if low <= high {
            (known.umin, known.umax) = (low, high);
        }
        if sign_extend(low, bits) <= sign_extend(high, bits) {
            (known.smin, known.smax) = (sign_extend(low, bits), sign_extend(high, bits));
        }
        known.tightened()
    }

    #[inline]
    pub fn constant(&self) -> Option<i64> {
        (self.smin == self.smax).then_some(self.smin)
    }

    #[inline]
    pub fn is_non_negative(&self) -> bool {
        self.smin >= 0
    }

    /// The bits that may be set.
    #[inline]
    pub fn possible(&self) -> u64 {
        !self.zeros & low_mask(self.bits)
    }

    pub fn admits(&self, value: i64) -> bool {
        let other = Self::exactly(self.bits, value);
        !self.is_apart_from(&other)
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        self.zeros & other.ones | self.ones & other.zeros != 0
            || self.umax < other.umin
            || other.umax < self.umin
            || self.smax < other.smin
            || other.smax < self.smin
    }

    /// Lets each view learn from the others. An empty set, which only poison and dead code have,
    /// becomes the full one.
    fn tightened(mut self) -> Self {
        let (bits, mask) = (self.bits, low_mask(self.bits));
        self.umin = self.umin.max(self.ones);
        self.umax = self.umax.min(self.possible());
        let (low, high) = (sign_extend(self.umin, bits), sign_extend(self.umax, bits));
        if low <= high {
            (self.smin, self.smax) = (self.smin.max(low), self.smax.min(high));
        } else if self.smin > high {
            self.smin = self.smin.max(low);
        } else if self.smax < low {
            self.smax = self.smax.min(high);
        }
        if (self.smin < 0) == (self.smax < 0) {
            self.umin = self.umin.max(self.smin as u64 & mask);
            self.umax = self.umax.min(self.smax as u64 & mask);
        }
        let shared = mask & !low_mask(64 - (self.umin ^ self.umax).leading_zeros());
        self.zeros |= shared & !self.umin;
        self.ones |= shared & self.umin;
        if self.umin > self.umax || self.smin > self.smax || self.zeros & self.ones != 0 {
            return Self::any(bits);
        }
        self
    }

    /// What holds of a value that is one or the other.
    pub fn union(&self, other: &Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            smin: self.smin.min(other.smin),
            smax: self.smax.max(other.smax),
            bits: self.bits,
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let both = Self {
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            smin: self.smin.max(other.smin),
            smax: self.smax.min(other.smax),
            bits: self.bits,
        };
        both.tightened()
    }

    pub fn with_bits(self, zeros: u64, ones: u64) -> Self {
        let mask = low_mask(self.bits);
        let (zeros, ones) = (self.zeros | zeros & mask, self.ones | ones & mask);
        Self {
            zeros,
            ones,
            ..self
        }
        .tightened()
    }

    /// The values of `self` that stand in the relation `predicate` to one of `other`.
    pub fn satisfying(mut self, predicate: Predicate, other: &Self) -> Self {
        match predicate {
            Predicate::Eq => return self.intersection(other),
            Predicate::Ne if other.constant().is_some() && self.constant().is_none() => {
                if self.umin < self.umax {
                    self.umin += u64::from(self.umin == other.umin);
                    self.umax -= u64::from(self.umax == other.umin);
                }
                self.smin += i64::from(self.smin == other.smin);
                self.smax -= i64::from(self.smax == other.smin);
            }
            Predicate::Ult => self.umax = self.umax.min(other.umax.saturating_sub(1)),
            Predicate::Ule => self.umax = self.umax.min(other.umax),
            Predicate::Ugt => self.umin = self.umin.max(other.umin.saturating_add(1)),
            Predicate::Uge => self.umin = self.umin.max(other.umin),
            Predicate::Slt => self.smax = self.smax.min(other.smax.saturating_sub(1)),
            Predicate::Sle => self.smax = self.smax.min(other.smax),
            Predicate::Sgt => self.smin = self.smin.max(other.smin.saturating_add(1)),
            Predicate::Sge => self.smin = self.smin.max(other.smin),
            _ => {}
        }
        self.tightened()
    }

    /// The outcome of a comparison, if the two sets settle it.
    pub fn compare(&self, predicate: Predicate, other: &Self) -> Option<bool> {
        let holds = |predicate| match predicate {
            Predicate::Eq => self.constant().is_some() && self.constant() == other.constant(),
            Predicate::Ne => self.is_apart_from(other),
            Predicate::Ult => self.umax < other.umin,
            Predicate::Ule => self.umax <= other.umin,
            Predicate::Ugt => self.umin > other.umax,
            Predicate::Uge => self.umin >= other.umax,
            Predicate::Slt => self.smax < other.smin,
            Predicate::Sle => self.smax <= other.smin,
            Predicate::Sgt => self.smin > other.smax,
            _ => self.smin >= other.smax,
        };
        (holds(predicate) || holds(predicate.inverse())).then(|| holds(predicate))
    }

    /// A `trunc`, `zext` or `sext` to `bits`.
    pub fn cast(&self, opcode: Opcode, bits: u32) -> Self {
        let mut result = Self::any(bits);
        let (mut zeros, mut ones) = (self.zeros, self.ones);
        if opcode == Opcode::SExt {
            [zeros, ones] = [zeros, ones].map(|it| sign_extend(it, self.bits) as u64);
        } else if self.umax <= result.umax {
            (result.umin, result.umax) = (self.umin, self.umax);
        }
        if opcode != Opcode::ZExt && result.smin <= self.smin && self.smax <= result.smax {
            (result.smin, result.smax) = (self.smin, self.smax);
        }
        result.with_bits(zeros, ones)
    }

    /// The result of an integer operation, and those of `nuw` and `nsw` that it surely deserves.
    pub fn binary(&self, opcode: Opcode, flags: Flags, other: &Self) -> (Self, Flags) {
        let (bits, mut result) = (self.bits, Self::any(self.bits));
        let amount = other
            .constant()
            .and(Some(other.umin))
            .filter(|&it| it < bits.into());
        let (zeros, ones) = match (opcode, amount) {
            (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl, _) => {
                return self.arithmetic(opcode, flags, other);
            }
            (Opcode::And, _) => {
                result.umax = self.umax.min(other.umax);
                (self.zeros | other.zeros, self.ones & other.ones)
            }
            (Opcode::Or, _) => {
                result.umin = self.umin.max(other.umin);
                (self.zeros & other.zeros, self.ones | other.ones)
            }
            (Opcode::Xor, _) => (
                self.zeros & other.zeros | self.ones & other.ones,
                self.zeros & other.ones | self.ones & other.zeros,
            ),
            (Opcode::LShr, _) => {
                let shift = |value: u64, by: u64| value.unbounded_shr(by.min(64) as u32);
                result.umin = shift(self.umin, other.umax);
                result.umax = shift(self.umax, other.umin);
                amount.map_or((0, 0), |by| (self.zeros >> by, self.ones >> by))
            }
            (Opcode::AShr, Some(by)) => {
                (result.smin, result.smax) = (self.smin >> by, self.smax >> by);
                let shift = |mask| (sign_extend(mask, bits) >> by) as u64;
                (shift(self.zeros), shift(self.ones))
            }
            (Opcode::UDiv, _) => {
                result.umin = self.umin / other.umax.max(1);
                result.umax = self.umax / other.umin.max(1);
                (0, 0)
            }
            (Opcode::URem, _) => {
                result.umax = self.umax.min(other.umax.saturating_sub(1));
                (0, 0)
            }
            (Opcode::SDiv, _) if other.smin > 0 => {
                result.smin = (self.smin / other.smin).min(0);
                result.smax = (self.smax / other.smin).max(0);
                (0, 0)
            }
            (Opcode::SRem, _) if other.smin > 0 => {
                result.smin = self.smin.clamp(1 - other.smax, 0);
                result.smax = self.smax.clamp(0, other.smax - 1);
                (0, 0)
            }
            _ => return (result, Flags::empty()),
        };
        (result.with_bits(zeros, ones), Flags::empty())
    }

    fn arithmetic(&self, opcode: Opcode, flags: Flags, other: &Self) -> (Self, Flags) {
        let mut result = Self::any(self.bits);
        // The commonest case: a sum that may wrap, with a term of which nothing is known.
        if matches!(opcode, Opcode::Add | Opcode::Sub)
            && !flags.intersects(Flags::NUW | Flags::NSW)
            && *self == result
            && other.umax > 0
        {
            return (result, Flags::empty());
        }
        let views = |it: &Self| {
            [
                [i128::from(it.umin), it.umax.into()],
                [it.smin.into(), it.smax.into()],
            ]
        };
        let mut right = views(other);
        let (mut zeros, mut ones) = (self.zeros.trailing_ones(), 0);
        let mut shifted_zeros = 0;
        match opcode {
            Opcode::Mul => zeros += other.zeros.trailing_ones(),
            Opcode::Shl => {
                let [least, most] = [other.umin, other.umax].map(|it| it.min(64) as u32);
                right = [[1 << least, 1 << most]; 2];
                zeros += least;
                if least == most {
                    shifted_zeros = self.zeros.unbounded_shl(least);
                    ones = self.ones.unbounded_shl(least);
                }
            }
            _ => zeros = zeros.min(other.zeros.trailing_ones()),
        }
        let mut deserved = Flags::empty();
        let mut bounds = views(&result);
        for (view, flag) in [Flags::NUW, Flags::NSW].into_iter().enumerate() {
            let ([a, b], [c, d]) = (views(self)[view], right[view]);
            let (low, high) = match opcode {
                Opcode::Add => (a + c, b + d),
                Opcode::Sub => (a - d, b - c),
                _ if flag == Flags::NUW => {
                    let product = |x, y| (x as u128 * y as u128).min(i128::MAX as u128) as i128;
                    (product(a, c), product(b, d))
                }
                _ => {
                    let (p, q, r, s) = (a * c, a * d, b * c, b * d);
                    (p.min(q).min(r.min(s)), p.max(q).max(r.max(s)))
                }
            };
            let [least, most] = bounds[view];
            deserved.set(flag, least <= low && high <= most);
            if (flags | deserved).contains(flag) && low <= most && least <= high {
                bounds[view] = [low.max(least), high.min(most)];
            }
        }
        [result.umin, result.umax] = bounds[0].map(|it| it as u64);
        [result.smin, result.smax] = bounds[1].map(|it| it as i64);
        (
            result.with_bits(low_mask(zeros) | shifted_zeros, ones),
            deserved,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fold::Int;

    const BITS: u32 = 4;

    /// Wrapping intervals of 4-bit numbers, some with a known low bit, each with its members.
    fn sets() -> Vec<(Known, Vec<Int>)> {
        let bounds = (0..16)
            .step_by(3)
            .flat_map(|low| [0, 1, 4, 9].map(|len| (low, low + len)));
        let sets = bounds.flat_map(|(low, high)| {
            let known = Known::between(BITS, low, high);
            [known, known.with_bits(1, 0)]
        });
        let members = |known: Known| {
            let members = (0..16).filter(move |&it| known.admits(it));
            members.map(|it| Int::new(BITS, it as u128)).collect()
        };
        sets.map(|known| (known, members(known))).collect()
    }

    fn for_each_pair(check: impl Fn(&Known, &Known, Int, Int)) {
        let sets = sets();
        for (left, lefts) in &sets {
            for (right, rights) in &sets {
                for &a in lefts {
                    rights.iter().for_each(|&b| check(left, right, a, b));
                }
            }
        }
    }

    #[test]
    fn results_hold_every_true_result() {
        use Opcode::*;
        for opcode in [
            Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor,
        ] {
            for_each_pair(|left, right, a, b| {
                let (known, flags) = left.binary(opcode, Flags::empty(), right);
                let result = a.binary(opcode, b);
                assert!(
                    result.is_none_or(|it| known.admits(it.signed() as i64)),
                    "{opcode:?}"
                );
                if matches!(opcode, Add | Sub | Mul) {
                    assert!(!(flags.contains(Flags::NUW) && a.overflowing(opcode, false, b).1));
                    assert!(!(flags.contains(Flags::NSW) && a.overflowing(opcode, true, b).1));
                }
            });
        }
    }

    #[test]
    fn comparisons_agree_with_every_member() {
        for &predicate in Predicate::INT {
            for_each_pair(|left, right, a, b| {
                let holds = a.compare(predicate, b);
                assert_ne!(left.compare(predicate, right), Some(!holds));
                assert!(!holds || left.satisfying(predicate, right).admits(a.signed() as i64));
            });
        }
    }
}
