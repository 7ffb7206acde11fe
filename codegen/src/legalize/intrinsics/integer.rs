//! Formulas for the intrinsics on integers, and on vectors of them.

use sheaf_core::ir::{Intrinsic, Opcode, Predicate, Type, Value};

use crate::legalize::build::extension;
use crate::legalize::legality::Shape;
use crate::legalize::{Legalizer, Values};

impl Legalizer<'_> {
    pub(super) fn integer_formula(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        use Intrinsic::*;
        use Predicate::{Sgt, Slt, Ugt, Ult};
        let (&left, &right) = (
            arguments.first()?,
            arguments.get(1).unwrap_or(arguments.first()?),
        );
        let source = self.type_of(left);
        let is_odd = self.target.shape(source) == Shape::Words || source == Type::I1;
        Some(match intrinsic {
            Ctpop | Ctlz | Cttz if is_odd => self.count_in_words(intrinsic, left),
            Bswap | BitReverse if is_odd => self.reverse_words(intrinsic, left),
            Ctpop => self.count_ones(left),
            Ctlz => {
                let steps = 0..self.width(ty).ilog2();
                let smeared = steps.fold(left, |all, step| {
                    let shifted = self.binary_with(Opcode::LShr, all, 1 << step);
                    self.binary(Opcode::Or, all, shifted)
                });
                let leading = self.not(smeared);
                self.count_ones(leading)
            }
            Cttz => {
                let (inverted, below) = (self.not(left), self.binary_with(Opcode::Sub, left, 1));
                let trailing = self.binary(Opcode::And, inverted, below);
                self.count_ones(trailing)
            }
            Bswap => {
                let (size, total) = (self.width(ty) / 8, self.packing(ty).bytes());
                let bytes = self.bitcast(left, self.module.types.vector(Type::I8, total));
                let swapped = self.pick(bytes, (0..total).map(|byte| byte ^ (size - 1)));
                self.bitcast(swapped, ty)
            }
            BitReverse => {
                let swapped = if self.width(ty) > 8 {
                    self.intrinsic(Bswap, &[left])
                } else {
                    left
                };
                [(4, 0x0f), (2, 0x33), (1, 0x55)].into_iter().fold(
                    swapped,
                    |value, (distance, pattern)| {
                        let [low, high] = self.split_fields(value, distance, pattern);
                        let raised = self.binary_with(Opcode::Shl, low, distance);
                        self.binary(Opcode::Or, raised, high)
                    },
                )
            }
            Fshl | Fshr => self.funnel_shift(intrinsic == Fshl, left, right, arguments[2]),
            Abs => {
                let sign = self.sign_of(left);
                self.with_sign(left, sign)
            }
            SMax => self.choose(Sgt, left, right),
            SMin => self.choose(Slt, left, right),
            UMax => self.choose(Ugt, left, right),
            UMin => self.choose(Ult, left, right),
            SCmp | UCmp => {
                let [above, below] = (if intrinsic == SCmp {
                    [Sgt, Slt]
                } else {
                    [Ugt, Ult]
                })
                .map(|predicate| {
                    let holds = self.compare(predicate, left, right);
                    self.cast(Opcode::ZExt, holds, ty)
                });
                self.binary(Opcode::Sub, above, below)
            }
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow
            | UMulOverflow => {
                let pair = self.overflowing(intrinsic, left, right);
                self.join(ty, &pair)
            }
            UAddSat | USubSat | SAddSat | SSubSat | UShlSat | SShlSat => {
                self.saturating(intrinsic, left, right)
            }
            PtrMask => {
                let integers = self.integers_like(ty, 64);
                let (address, mask) = (
                    self.cast(Opcode::PtrToInt, left, integers),
                    self.resize(Opcode::SExt, right, integers),
                );
                let masked = self.binary(Opcode::And, address, mask);
                if self.module.types.scalar_of(ty) == Type::PTR {
                    return Some(self.cast(Opcode::IntToPtr, masked, ty));
                }
                // A reference must stay derived from its object.
                let offset = self.binary(Opcode::Sub, masked, address);
                self.element_address(Type::I8, left, offset)
            }
            _ => return None,
        })
    }

    /// `left` where the comparison holds, and `right` elsewhere.
    pub(super) fn choose(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let holds = self.compare(predicate, left, right);
        self.select(holds, left, right)
    }

    /// The fields of `distance` bits that `pattern` covers, and those between, moved down onto them.
    fn split_fields(&mut self, value: Value, distance: u32, pattern: u8) -> [Value; 2] {
        let (mask, shifted) = (
            self.bytes_of(self.type_of(value), pattern),
            self.binary_with(Opcode::LShr, value, distance),
        );
        [value, shifted].map(|it| self.binary(Opcode::And, it, mask))
    }

    fn count_ones(&mut self, value: Value) -> Value {
        use Opcode::*;
        let (ty, bits) = (self.type_of(value), self.width_of(value));
        let [_, odd] = self.split_fields(value, 1, 0x55);
        let pairs = self.binary(Sub, value, odd);
        let [low, high] = self.split_fields(pairs, 2, 0x33);
        let nibbles = self.binary(Add, low, high);
        let shifted = self.binary_with(LShr, nibbles, 4);
        let bytes = self.binary(Add, nibbles, shifted);
        let bytes = self.binary(And, bytes, self.bytes_of(ty, 0x0f));
        let total = match self.is_vector(ty) {
            false => self.binary(Mul, bytes, self.bytes_of(ty, 1)),
            true => (3..bits.ilog2()).fold(bytes, |sum, step| {
                let raised = self.binary_with(Shl, sum, 1 << step);
                self.binary(Add, sum, raised)
            }),
        };
        self.binary_with(LShr, total, bits - 8)
    }

    /// The integer, zero-extended to whole words of 32 bits or more.
    fn padded(&mut self, value: Value) -> Value {
        let bits = self.width_of(value);
        self.resize_to(
            Opcode::ZExt,
            value,
            bits.next_multiple_of(if bits < 32 { 32 } else { 64 }),
        )
    }

    fn count_in_words(&mut self, intrinsic: Intrinsic, value: Value) -> Value {
        let (ty, mut whole) = (self.type_of(value), self.padded(value));
        let (bits, all) = (self.width(ty), self.width_of(whole));
        if intrinsic == Intrinsic::Cttz {
            whole = self.binary(Opcode::Or, whole, self.ones(self.type_of(whole), bits..all));
        }
        let mut words = self.parts(whole);
        if intrinsic == Intrinsic::Ctlz {
            words.reverse();
        }
        let mut count = None;
        for (index, &word) in words.iter().enumerate().rev() {
            count = Some(if intrinsic == Intrinsic::Ctpop {
                let ones = self.intrinsic(intrinsic, &[word]);
                count.map_or(ones, |rest| self.binary(Opcode::Add, rest, ones))
            } else {
                let zeros = self.intrinsic(intrinsic, &[word, Value::from_bool(count.is_some())]);
                let padding = if intrinsic == Intrinsic::Ctlz {
                    all - bits
                } else {
                    0
                };
                let zeros =
                    self.binary_with(Opcode::Add, zeros, 64 * index as i64 - i64::from(padding));
                count.map_or(zeros, |further| {
                    let is_here = self.compare_with(Predicate::Ne, word, 0);
                    self.select(is_here, zeros, further)
                })
            });
        }
        self.resize(Opcode::ZExt, count.expect("a word"), ty)
    }

    fn reverse_words(&mut self, intrinsic: Intrinsic, value: Value) -> Value {
        let (ty, whole) = (self.type_of(value), self.padded(value));
        let words: Values = self
            .parts(whole)
            .iter()
            .rev()
            .map(|&it| self.intrinsic(intrinsic, &[it]))
            .collect();
        let reversed = self.join(self.type_of(whole), &words);
        let lowered = self.binary_with(
            Opcode::LShr,
            reversed,
            self.width_of(whole) - self.width(ty),
        );
        self.cast(Opcode::Trunc, lowered, ty)
    }

    fn funnel_shift(&mut self, is_left: bool, high: Value, low: Value, amount: Value) -> Value {
        use Opcode::*;
        let bits = self.width_of(high);
        let (kept, toward, other, away) = if is_left {
            (high, Shl, low, LShr)
        } else {
            (low, LShr, high, Shl)
        };
        let known = self.uniform_number(amount).or((bits == 1).then_some(0));
        let [kept, other] = match known.map(|it| (it % u64::from(bits)) as u32) {
            Some(0) => return kept,
            Some(amount) => [
                self.binary_with(toward, kept, amount),
                self.binary_with(away, other, bits - amount),
            ],
            None => {
                let amount = match bits.is_power_of_two() {
                    true => self.binary_with(And, amount, bits - 1),
                    false => self.binary_with(URem, amount, bits),
                };
                // Two steps, because one of the full width would give poison.
                let rest = self.binary(
                    Sub,
                    self.int(self.type_of(amount), (bits - 1).into()),
                    amount,
                );
                let other = self.binary_with(away, other, 1);
                [
                    self.binary(toward, kept, amount),
                    self.binary(away, other, rest),
                ]
            }
        };
        self.binary(Or, kept, other)
    }

    /// The wrapped result, and whether it wrapped.
    fn overflowing(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> [Value; 2] {
        use {Intrinsic::*, Opcode::*};
        let ty = self.type_of(left);
        if matches!(intrinsic, SMulOverflow | UMulOverflow) {
            let (extend, bits) = (
                extension(intrinsic == SMulOverflow),
                (2 * self.width(ty)).max(8),
            );
            let wide = [left, right].map(|it| self.resize_to(extend, it, bits));
            let product = self.binary(Mul, wide[0], wide[1]);
            let result = self.cast(Opcode::Trunc, product, ty);
            let restored = self.resize_to(extend, result, bits);
            return [result, self.compare(Predicate::Ne, restored, product)];
        }
        let result = self.binary(
            if matches!(intrinsic, SAddOverflow | UAddOverflow) {
                Add
            } else {
                Sub
            },
            left,
            right,
        );
        let wrapped = match intrinsic {
            UAddOverflow => self.compare(Predicate::Ult, result, left),
            USubOverflow => self.compare(Predicate::Ult, left, right),
            // A sum overflows when its sign differs from both its terms'.
            _ => {
                let [sum, term] = if intrinsic == SAddOverflow {
                    [result, left]
                } else {
                    [left, result]
                };
                let differences = [term, right].map(|it| self.binary(Xor, sum, it));
                let both = self.binary(And, differences[0], differences[1]);
                self.compare_with(Predicate::Slt, both, 0)
            }
        };
        [result, wrapped]
    }

    fn saturating(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> Value {
        use Intrinsic::*;
        let ty = self.type_of(left);
        let limit = match intrinsic {
            USubSat => self.int(ty, 0),
            UAddSat | UShlSat => self.int(ty, -1),
            _ => {
                let sign = self.sign_of(left);
                self.binary(Opcode::Xor, sign, self.signed_max(ty))
            }
        };
        let mut checked = |intrinsic| {
            let pair = self.module.types.tuple(&[ty, self.integers_like(ty, 1)]);
            let pair = self.intrinsic_of(intrinsic, pair, &[left, right]);
            [0, 1].map(|index| self.member(pair, index))
        };
        let [result, wrapped] = match intrinsic {
            UAddSat => checked(UAddOverflow),
            USubSat => checked(USubOverflow),
            SAddSat => checked(SAddOverflow),
            SSubSat => checked(SSubOverflow),
            _ => {
                let shifted = self.binary(Opcode::Shl, left, right);
                let restored = self.binary(
                    if intrinsic == SShlSat {
                        Opcode::AShr
                    } else {
                        Opcode::LShr
                    },
                    shifted,
                    right,
                );
                [shifted, self.compare(Predicate::Ne, restored, left)]
            }
        };
        self.select(wrapped, limit, result)
    }
}
