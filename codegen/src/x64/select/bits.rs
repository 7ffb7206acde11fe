//! The intrinsics on integers: extremes, bit counts, rotations and arithmetic with overflow.

use sheaf_core::ir::{Inst, Intrinsic, Opcode, Value};

use super::Selector;
use super::integer::Arithmetic;
use crate::Features;
use crate::machine::VReg;
use crate::x64::instruction::Condition;
use crate::x64::table::Op;

/// The condition that means overflow after the code of a `with.overflow` intrinsic.
pub fn overflow_condition(intrinsic: Intrinsic) -> Option<Condition> {
    use Intrinsic::*;
    match intrinsic {
        UAddOverflow | USubOverflow => Some(Condition::Below),
        SAddOverflow | SSubOverflow | SMulOverflow | UMulOverflow => Some(Condition::Overflow),
        _ => None,
    }
}

impl Selector<'_> {
    /// `None` for an intrinsic that is not an operation on integers.
    pub(super) fn integer_intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Option<VReg> {
        let arguments = self.body.arguments(call);
        Some(match intrinsic {
            Intrinsic::SMax => self.extreme(Condition::Less, arguments),
            Intrinsic::SMin => self.extreme(Condition::Greater, arguments),
            Intrinsic::UMax => self.extreme(Condition::Below, arguments),
            Intrinsic::UMin => self.extreme(Condition::Above, arguments),
            Intrinsic::Abs => {
                let (size, value) = (self.size_of(arguments[0]), self.register(arguments[0]));
                let negated = self.modify(Op::Neg.of(size), value);
                self.choose_sized(Condition::Sign, size, value, negated)
            }
            Intrinsic::Ctpop => {
                let (size, value) = self.widened(arguments[0]);
                self.unary(Op::Popcnt.of(size), value)
            }
            Intrinsic::Ctlz => self.leading_zeros(arguments[0], arguments[1] == Value::TRUE),
            Intrinsic::Cttz => self.trailing_zeros(arguments[0], arguments[1] == Value::TRUE),
            Intrinsic::Bswap => {
                let value = self.register(arguments[0]);
                self.swap_bytes(self.size_of(arguments[0]), value)
            }
            Intrinsic::Fshl | Intrinsic::Fshr => {
                self.funnel_shift(arguments, intrinsic == Intrinsic::Fshl)
            }
            _ => return None,
        })
    }

    pub(super) fn swap_bytes(&mut self, size: u8, value: VReg) -> VReg {
        match size {
            2 => self.shift_by(Op::RolImmediate, 2, value, 8),
            _ => self.modify(Op::Bswap.of(size), value),
        }
    }

    /// An integer, zero-extended to the size that is returned with it.
    fn widened(&mut self, value: Value) -> (u8, VReg) {
        let size = self.size_of(value).max(4);
        (size, self.extended(value, false, size))
    }

    /// The second argument if the first compares to it as `condition` says, or else the first.
    fn extreme(&mut self, condition: Condition, arguments: &[Value]) -> VReg {
        let size = self.size_of(arguments[0]);
        let (first, second) = (self.register(arguments[0]), self.register(arguments[1]));
        self.pair(Op::Cmp.of(size), first, second);
        self.choose_sized(condition, size, second, first)
    }

    fn leading_zeros(&mut self, value: Value, is_nonzero: bool) -> VReg {
        let bits = 8 * i32::from(self.size_of(value));
        let (size, value) = self.widened(value);
        if self.features.contains(Features::LZCNT) {
            let count = self.unary(Op::Lzcnt.of(size), value);
            return self.add_immediate(size, count, bits - 8 * i32::from(size));
        }
        let mut highest = self.unary(Op::Bsr.of(size), value);
        if !is_nonzero {
            let for_zero = self.constant((2 * bits - 1).into());
            highest = self.choose_sized(Condition::Equal, size, for_zero, highest);
        }
        self.modify(Op::XorImmediate.of(size).with(bits - 1), highest)
    }

    fn trailing_zeros(&mut self, value: Value, is_nonzero: bool) -> VReg {
        let (bytes, mut value) = (self.size_of(value), self.register(value));
        if bytes < 4 {
            value = self.modify(Op::OrImmediate.of(4).with(1 << (8 * bytes)), value);
        }
        if is_nonzero || bytes < 4 || self.features.contains(Features::BMI1) {
            return self.unary(Op::Tzcnt.of(bytes.max(4)), value);
        }
        let (lowest, for_zero) = (
            self.unary(Op::Bsf.of(bytes), value),
            self.constant(8 * i64::from(bytes)),
        );
        self.choose_sized(Condition::Equal, bytes, for_zero, lowest)
    }

    fn funnel_shift(&mut self, arguments: &[Value], is_left: bool) -> VReg {
        let size = self.size_of(arguments[0]);
        let (high, low, bits) = (
            self.register(arguments[0]),
            self.register(arguments[1]),
            8 * u32::from(size),
        );
        if let Some(amount) = self.integer(arguments[2]) {
            let amount = amount as u32 % bits;
            let left = if is_left { amount } else { bits - amount };
            return match amount {
                0 => {
                    if is_left {
                        high
                    } else {
                        low
                    }
                }
                _ if high == low => self.shift_by(Op::RolImmediate, size, high, left),
                _ if size > 1 => {
                    self.binary(Op::ShldImmediate.of(size).with(left as i32), high, low)
                }
                _ => {
                    let high = self.shift_by(Op::ShlImmediate, 1, high, left);
                    let low = self.shift_by(Op::ShrImmediate, 1, low, bits - left);
                    self.binary(Op::Or.of(1), high, low)
                }
            };
        }
        let amount = self.shift_amount(arguments[2], size.max(4));
        if high == low {
            return self.shift_by_register(
                if is_left { Op::Rol } else { Op::Ror }.of(size),
                &[high],
                amount,
            );
        }
        if size >= 4 {
            let (op, sources) = if is_left {
                (Op::Shld, [high, low])
            } else {
                (Op::Shrd, [low, high])
            };
            return self.shift_by_register(op.of(size), &sources, amount);
        }
        // Both halves fit one register.
        let (high, low) = (
            self.shift_by(Op::ShlImmediate, 4, high, bits),
            self.zero_extend(low, size),
        );
        let both = self.binary(Op::Or.of(4), high, low);
        let amount = self.modify(Op::AndImmediate.of(4).with(bits as i32 - 1), amount);
        let shifted = self.shift_by_register(
            if is_left { Op::Shl } else { Op::Shr }.of(4),
            &[both],
            amount,
        );
        self.shift_by(Op::ShrImmediate, 4, shifted, if is_left { bits } else { 0 })
    }

    /// Leaves the overflow in the flags, where a branch that follows looks for it.
    pub(super) fn with_overflow(&mut self, call: Inst, intrinsic: Intrinsic, overflow: Condition) {
        use Intrinsic::*;
        let mut operands = [0, 1].map(|index| self.body.arguments(call)[index]);
        let subtracts = matches!(intrinsic, SSubOverflow | USubOverflow);
        if !subtracts {
            operands = self.commuted(operands);
        }
        let (size, left) = (self.size_of(operands[0]), self.register(operands[0]));
        let ops =
            Arithmetic::of(if subtracts { Opcode::Sub } else { Opcode::Add }).expect("arithmetic");
        let result = match (intrinsic, self.immediate(operands[1])) {
            (SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow, Some(immediate)) => {
                self.modify(ops.immediate.of(size).with(immediate), left)
            }
            _ => {
                let right = self.input(operands[1]);
                match intrinsic {
                    UMulOverflow => self.multiply_wide(Op::MulWide, size, left, right)[0],
                    SMulOverflow if size == 1 => {
                        self.multiply_wide(Op::ImulWide, size, left, right)[0]
                    }
                    SMulOverflow => self.binary(Op::Imul.of(size), left, right),
                    _ => self.binary(ops.register.of(size), left, right),
                }
            }
        };
        self.define_flagged(call, result, overflow);
    }

    /// Defines the tuple of `result` and whether the flags satisfy `condition`.
    pub(super) fn define_flagged(&mut self, inst: Inst, result: VReg, condition: Condition) {
        match self.is_part_wanted(inst, 1) {
            true => {
                let flag = self.set(condition);
                self.define_parts(inst, &[result, flag]);
            }
            false => self.define_parts(inst, &[result]),
        }
    }
}
