//! Integer arithmetic and casts.
//!
//! Narrow integers are computed in 32 bits, with anything in the bits above their own. An `i1` is a
//! byte that is 0 or 1.

use sheaf_core::ir::{Flags, Inst, Opcode, Type, Value};

use super::Selector;
use super::address::MAX_DISPLACEMENT;
use crate::Features;
use crate::machine::{Bank, VReg};
use crate::x64::builder::{used, used_in};
use crate::x64::instruction::{Address, Input, Instruction};
use crate::x64::registers::RCX;
use crate::x64::table::Op;

/// The forms of one operation: on registers, with an immediate, and into memory.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub register: Op,
    pub immediate: Op,
    pub memory: Op,
}

impl Arithmetic {
    #[inline]
    pub fn of(opcode: Opcode) -> Option<Self> {
        let (register, immediate, memory) = match opcode {
            Opcode::Add => (Op::Add, Op::AddImmediate, Op::AddTo),
            Opcode::Sub => (Op::Sub, Op::SubImmediate, Op::SubTo),
            Opcode::And => (Op::And, Op::AndImmediate, Op::AndTo),
            Opcode::Or => (Op::Or, Op::OrImmediate, Op::OrTo),
            Opcode::Xor => (Op::Xor, Op::XorImmediate, Op::XorTo),
            _ => return None,
        };
        Some(Self {
            register,
            immediate,
            memory,
        })
    }
}

impl Selector<'_> {
    /// The operands of a commutative operation, with the one that can be folded on the right.
    #[inline]
    pub(super) fn commuted(&self, [left, right]: [Value; 2]) -> [Value; 2] {
        let swaps = !right.is_constant()
            && (left.is_constant()
                || self.foldable_load(left).is_some() && self.foldable_load(right).is_none());
        if swaps { [right, left] } else { [left, right] }
    }

    pub(super) fn arithmetic(&mut self, inst: Inst, mut opcode: Opcode) -> VReg {
        let body = self.body;
        let (ty, mut operands) = (body.ty(inst), body.leading(inst));
        if opcode != Opcode::Sub {
            operands = self.commuted(operands);
        }
        let [left, right] = operands;
        let bytes = self.class(ty).1;
        let size = bytes.max(4);
        if opcode == Opcode::Add || body.flags(inst).contains(Flags::DISJOINT) && ty != Type::I1 {
            if let Some(sum) = self.three_part_sum(size, left, right) {
                return sum;
            }
            opcode = Opcode::Add;
        }
        let ops = Arithmetic::of(opcode).expect("plain arithmetic");
        match (opcode, self.integer(right)) {
            (Opcode::And, Some(mask @ (0xff | 0xffff | 0xffff_ffff))) => {
                let source = self.input(left);
                self.zero_extend(source, mask.count_ones() as u8 / 8)
            }
            (Opcode::And, Some(mask @ 0..=0xffff_ffff)) => {
                let source = self.register(left);
                let masked = self.modify(Op::AndImmediate.of(4).with(mask as i32), source);
                if size == 8 {
                    self.zero_extend(masked, 4)
                } else {
                    masked
                }
            }
            (Opcode::Xor, Some(-1)) => {
                let source = self.register(left);
                self.modify(Op::Not.of(size), source)
            }
            (Opcode::Xor, Some(1))
                if ty == Type::I1 && self.foldable(left, Opcode::ICmp).is_some() =>
            {
                let condition = self.condition(left).negated();
                self.set(condition)
            }
            (_, Some(number)) if number.unsigned_abs() < 1 << 31 => {
                let (source, number) = (self.register(left), number as i32);
                match opcode {
                    Opcode::Add => self.add_immediate(size, source, number),
                    Opcode::Sub => self.add_immediate(size, source, -number),
                    _ => self.modify(ops.immediate.of(size).with(number), source),
                }
            }
            (Opcode::Sub, _) if self.integer(left) == Some(0) => {
                let source = self.register(right);
                self.modify(Op::Neg.of(size), source)
            }
            _ => self.operate(ops.register, bytes, left, right),
        }
    }

    /// `left op right`, for an operation whose low bytes depend on no higher ones.
    fn operate(&mut self, op: Op, bytes: u8, left: Value, right: Value) -> VReg {
        let left = self.register(left);
        let right = if bytes < 4 {
            self.register(right).into()
        } else {
            self.input(right)
        };
        self.binary(op.of(bytes.max(4)), left, right)
    }

    pub(super) fn add_immediate(&mut self, size: u8, source: VReg, addend: i32) -> VReg {
        let add = match addend {
            0 => return source,
            1 => Op::Inc.of(size),
            -1 => Op::Dec.of(size),
            _ => Op::AddImmediate.of(size).with(addend),
        };
        self.modify(add, source)
    }

    /// `left + right` as one `lea`, where that saves an instruction.
    fn three_part_sum(&mut self, size: u8, left: Value, right: Value) -> Option<VReg> {
        let body = self.body;
        let small = |value| {
            self.immediate(value)
                .filter(|it| u64::from(it.unsigned_abs()) < MAX_DISPLACEMENT)
        };
        let scaled = |value| {
            let [index, amount] = body.leading(self.foldable(value, Opcode::Shl)?);
            Some((index, 1 << small(amount).filter(|it| (1..=3).contains(it))?))
        };
        let with_scale = |left, right| match (scaled(left), scaled(right)) {
            (_, Some(index)) => Some((left, index)),
            (index, None) => Some((right, index?)),
        };
        let plus_constant = |sum, other| {
            let [base, addend] = body.leading(self.foldable(sum, Opcode::Add)?);
            Some((Some(base), (other, 1), small(addend)?))
        };
        let (base, (index, scale), displacement) = if let Some(addend) = small(right) {
            match self
                .foldable(left, Opcode::Add)
                .map(|sum| body.leading(sum))
            {
                Some([first, second]) if !second.is_constant() => {
                    let (base, index) = with_scale(first, second).unwrap_or((first, (second, 1)));
                    (Some(base), index, addend)
                }
                _ => (None, scaled(left)?, addend),
            }
        } else if let Some((base, index)) = with_scale(left, right) {
            (Some(base), index, 0)
        } else {
            plus_constant(left, right).or_else(|| plus_constant(right, left))?
        };
        let mut address = Address::absolute(displacement).indexed(self.register(index), scale);
        if let Some(base) = base {
            address = address.based(self.register(base));
        }
        Some(self.unary(Op::Lea.of(size), address))
    }

    pub(super) fn multiply(&mut self, inst: Inst) -> VReg {
        let [left, right] = self.commuted(self.body.leading(inst));
        let bytes = self.size_of(left);
        match self.integer(right) {
            Some(factor) => {
                let source = self.register(left);
                self.multiply_by(bytes.max(4), source, factor)
            }
            None => self.operate(Op::Imul, bytes, left, right),
        }
    }

    pub(super) fn multiply_by(&mut self, size: u8, source: VReg, factor: i64) -> VReg {
        let shift = factor.trailing_zeros() % 64;
        let odd = match (factor >> shift, i32::try_from(factor)) {
            (1, _) => source,
            (-1, _) => self.modify(Op::Neg.of(size), source),
            (odd @ (3 | 5 | 9), _) => self.unary(
                Op::Lea.of(size),
                Address::of(source).indexed(source, odd as u8 - 1),
            ),
            (_, Ok(factor)) => return self.unary(Op::ImulImmediate.of(size).with(factor), source),
            (_, Err(_)) => {
                let factor = self.constant(factor);
                return self.binary(Op::Imul.of(size), source, factor);
            }
        };
        self.shift_by(Op::ShlImmediate, size, odd, shift)
    }

    #[inline]
    pub(super) fn shift_by(&mut self, op: Op, size: u8, source: VReg, amount: u32) -> VReg {
        match amount {
            0 => source,
            _ => self.modify(op.of(size).with(amount as i32), source),
        }
    }

    pub(super) fn shift(&mut self, inst: Inst, opcode: Opcode) -> VReg {
        let [value, amount] = self.body.leading(inst);
        let size = self.size_of(value).max(4);
        let (source, ops) = match opcode {
            Opcode::Shl => (self.register(value), [Op::ShlImmediate, Op::Shl, Op::Shlx]),
            Opcode::LShr => (
                self.extended(value, false, size),
                [Op::ShrImmediate, Op::Shr, Op::Shrx],
            ),
            _ => (
                self.extended(value, true, size),
                [Op::SarImmediate, Op::Sar, Op::Sarx],
            ),
        };
        if let Some(amount) = self.integer(amount) {
            return self.shift_by(ops[0], size, source, amount as u32 % (8 * u32::from(size)));
        }
        let amount = self.shift_amount(amount, size);
        match self.features.contains(Features::BMI2) {
            true => self.binary(ops[2].of(size), amount, source),
            false => self.shift_by_register(ops[1].of(size), &[source], amount),
        }
    }

    /// The amount of a shift of `size` bytes, without the masking and widening that the hardware does.
    pub(super) fn shift_amount(&mut self, mut amount: Value, size: u8) -> VReg {
        let (body, mask) = (self.body, 8 * i64::from(size) - 1);
        for _ in 0..3 {
            let Some(inst) = amount
                .as_inst()
                .filter(|&it| self.notes[it].name.is_none() && self.is_local(it))
            else {
                break;
            };
            amount = match (body.opcode(inst), body.operands(inst)) {
                (Opcode::And, &[source, kept])
                    if self.integer(kept).is_some_and(|it| it & mask == mask) =>
                {
                    source
                }
                (Opcode::ZExt, &[source]) => source,
                _ => break,
            };
        }
        self.register(amount)
    }

    /// A shift or rotation of `sources` by `cl`.
    pub(super) fn shift_by_register(
        &mut self,
        shift: Instruction,
        sources: &[VReg],
        amount: VReg,
    ) -> VReg {
        let result = self.overwriting(&shift);
        let second = sources.get(1).map(|&source| Input::Register(source));
        self.emit(
            shift,
            &[result, used(sources[0])],
            second,
            &[used_in(amount, RCX)],
        );
        result.value
    }

    /// An integer or pointer, extended to at least `wanted` bytes.
    pub fn extended(&mut self, value: Value, is_signed: bool, wanted: u8) -> VReg {
        let ty = self.type_of(value);
        let bytes = self.class(ty).1;
        if bytes >= wanted && ty != Type::I1 {
            return self.register(value);
        }
        let number = match is_signed {
            true => self.module.as_int(value),
            false => self.module.as_unsigned(value).map(|it| it as i64),
        };
        if let Some(number) = number {
            return self.constant(if wanted < 8 {
                i64::from(number as u32)
            } else {
                number
            });
        }
        if ty == Type::I1 {
            let bit = self.register(value);
            let bit = self.zero_extend(bit, 1);
            return if is_signed {
                self.modify(Op::Neg.of(wanted.max(4)), bit)
            } else {
                bit
            };
        }
        let source = self.input(value);
        match is_signed {
            true => self.sign_extend(source, bytes, wanted),
            false => self.zero_extend(source, bytes),
        }
    }

    /// A scalar of either bank, in a general register.
    pub(super) fn bits_of(&mut self, value: Value) -> VReg {
        match (self.class(self.type_of(value)), self.foldable_load(value)) {
            ((Bank::General, _), _) => self.register(value),
            ((_, bytes), Some(load)) => {
                let address = self.address(self.body.operand(load, 0));
                self.load(Bank::General, bytes, address)
            }
            ((_, bytes), None) => {
                let source = self.register(value);
                self.unary(Op::MovdFromVector.of(bytes), source)
            }
        }
    }

    pub(super) fn cast(&mut self, inst: Inst, opcode: Opcode) -> VReg {
        let (value, ty) = (self.body.operand(inst, 0), self.body.ty(inst));
        let (bank, bytes) = self.class(ty);
        let result = match opcode {
            Opcode::SExt => self.extended(value, true, bytes),
            Opcode::BitCast if bank == Bank::General => self.bits_of(value),
            Opcode::BitCast if ty == self.type_of(value) => self.register(value),
            Opcode::BitCast => {
                let source = self.input(value);
                self.unary(Op::MovdToVector.of(bytes), source)
            }
            _ if ty == Type::I1 => {
                let source = self.register(value);
                self.modify(Op::AndImmediate.of(4).with(1), source)
            }
            Opcode::Trunc => match self.input(value) {
                Input::Memory(address) => self.load(Bank::General, bytes, address),
                Input::Register(source) => source,
            },
            _ => self.extended(value, false, bytes),
        };
        // A collector may change a pointer, but not the number that it was or came from.
        let is_managed = self.strategy.is_some() || self.survey.has_statepoints;
        let changes_kind = matches!(
            opcode,
            Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr | Opcode::AddrSpaceCast
        );
        if is_managed && changes_kind {
            self.copy(result)
        } else {
            result
        }
    }
}
