//! Arithmetic on integers of up to 128 bits.

use sheaf_core::ir::{Constant, Intrinsic, Module, Opcode, Predicate, Value, ValueKind};

/// An integer constant with its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int {
    bits: u32,
    /// Zero-extended.
    value: u128,
}

impl Int {
    /// `value`, truncated.
    pub fn new(bits: u32, value: u128) -> Self {
        let value = value & u128::MAX >> (128 - bits);
        Self { bits, value }
    }

    /// `undef` and `poison` count as zero.
    pub fn of(module: &Module, value: Value) -> Option<Self> {
        let (ty, value) = match value.kind() {
            ValueKind::SmallInt(ty, value) => (ty, value as u128),
            _ => match module.interned(value)? {
                Constant::Int { ty, value } => (*ty, *value as u128),
                Constant::WideInt { ty, words } => {
                    (*ty, u128::from(words[0]) | u128::from(words[1]) << 64)
                }
                Constant::Undef(ty) | Constant::Poison(ty) => (*ty, 0),
                _ => return None,
            },
        };
        let bits = module.types.int_bits(ty).filter(|&bits| bits <= 128)?;
        Some(Self::new(bits, value))
    }

    pub fn value(self, module: &Module) -> Value {
        let words = [self.value as u64, (self.value >> 64) as u64];
        module.wide_int(module.types.int(self.bits), &words)
    }

    pub fn unsigned(self) -> u128 {
        self.value
    }

    pub fn signed(self) -> i128 {
        (self.value << (128 - self.bits)) as i128 >> (128 - self.bits)
    }

    /// `None` for a division by zero and a shift by too much.
    pub fn binary(self, opcode: Opcode, other: Self) -> Option<Self> {
        let (left, right) = (self.value, other.value);
        let amount = || (right < self.bits.into()).then_some(right as u32);
        let result = match opcode {
            Opcode::Add => left.wrapping_add(right),
            Opcode::Sub => left.wrapping_sub(right),
            Opcode::Mul => left.wrapping_mul(right),
            Opcode::UDiv => left.checked_div(right)?,
            Opcode::URem => left.checked_rem(right)?,
            Opcode::SDiv => self.signed().checked_div(other.signed())? as u128,
            Opcode::SRem => self.signed().checked_rem(other.signed())? as u128,
            Opcode::Shl => left << amount()?,
            Opcode::LShr => left >> amount()?,
            Opcode::AShr => (self.signed() >> amount()?) as u128,
            Opcode::And => left & right,
            Opcode::Or => left | right,
            Opcode::Xor => left ^ right,
            _ => unreachable!("no integer operation"),
        };
        Some(Self::new(self.bits, result))
    }

    /// The wrapped sum, difference or product, and whether it differs from the true one.
    pub fn overflowing(self, opcode: Opcode, is_signed: bool, other: Self) -> (Self, bool) {
        let result = self.binary(opcode, other).expect("it cannot fail");
        macro_rules! differs {
            ($view:ident) => {
                Some(result.$view())
                    != match opcode {
                        Opcode::Add => self.$view().checked_add(other.$view()),
                        Opcode::Sub => self.$view().checked_sub(other.$view()),
                        _ => self.$view().checked_mul(other.$view()),
                    }
            };
        }
        let overflows = if is_signed {
            differs!(signed)
        } else {
            differs!(unsigned)
        };
        (result, overflows)
    }

    pub fn compare(self, predicate: Predicate, other: Self) -> bool {
        let order = match predicate.is_signed() {
            true => self.signed().cmp(&other.signed()),
            false => self.value.cmp(&other.value),
        };
        match predicate {
            Predicate::Eq => order.is_eq(),
            Predicate::Ne => order.is_ne(),
            Predicate::Ugt | Predicate::Sgt => order.is_gt(),
            Predicate::Uge | Predicate::Sge => order.is_ge(),
            Predicate::Ult | Predicate::Slt => order.is_lt(),
            Predicate::Ule | Predicate::Sle => order.is_le(),
            _ => unreachable!("no integer predicate"),
        }
    }
}

/// The result, which the caller truncates.
pub(super) fn intrinsic(intrinsic: Intrinsic, arguments: &[Int]) -> Option<u128> {
    let first = *arguments.first()?;
    let (value, spare) = (first.value, 128 - first.bits);
    Some(match (intrinsic, &arguments[1..]) {
        (Intrinsic::Abs, _) => first.signed().unsigned_abs(),
        (Intrinsic::Ctpop, _) => value.count_ones().into(),
        (Intrinsic::Ctlz, _) => (value.leading_zeros() - spare).into(),
        (Intrinsic::Cttz, _) => value.trailing_zeros().min(first.bits).into(),
        (Intrinsic::Bswap, _) => value.swap_bytes() >> spare,
        (Intrinsic::BitReverse, _) => value.reverse_bits() >> spare,
        (Intrinsic::SMax, [other]) => first.signed().max(other.signed()) as u128,
        (Intrinsic::SMin, [other]) => first.signed().min(other.signed()) as u128,
        (Intrinsic::UMax, [other]) => value.max(other.value),
        (Intrinsic::UMin, [other]) => value.min(other.value),
        (Intrinsic::SCmp, [other]) => first.signed().cmp(&other.signed()) as i128 as u128,
        (Intrinsic::UCmp, [other]) => value.cmp(&other.value) as i128 as u128,
        (Intrinsic::USubSat, [other]) => value.saturating_sub(other.value),
        (Intrinsic::UAddSat, [other]) => value.saturating_add(other.value).min(u128::MAX >> spare),
        (Intrinsic::Fshl | Intrinsic::Fshr, [low, amount]) => {
            let amount = (amount.value % u128::from(first.bits)) as u32;
            let left = match intrinsic {
                Intrinsic::Fshl => amount,
                _ => first.bits - amount,
            };
            value.unbounded_shl(left) | low.value.unbounded_shr(first.bits - left)
        }
        _ => return None,
    })
}
