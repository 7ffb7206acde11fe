//! A selector for vector registers of one size.

use std::ops::{Deref, DerefMut};

use sheaf_core::ir::{Inst, Opcode, Type, Value};

use super::constant_bytes;
use crate::Features;
use crate::legalize::Primitive;
use crate::machine::VReg;
use crate::x64::instruction::{Address, Input};
use crate::x64::select::Selector;
use crate::x64::table::Op;

/// The width of a lane, as an index into a row of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Byte,
    Word,
    Double,
    Quad,
}

impl Width {
    pub const ALL: [Self; 4] = [Self::Byte, Self::Word, Self::Double, Self::Quad];

    pub fn bytes(self) -> usize {
        1 << self as usize
    }

    pub fn bits(self) -> u32 {
        8 << self as u32
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn of<T: Copy>(self, row: [T; 4]) -> T {
        row[self as usize]
    }
}

pub const ADD: [Op; 4] = [Op::Paddb, Op::Paddw, Op::Paddd, Op::Paddq];
pub const SUBTRACT: [Op; 4] = [Op::Psubb, Op::Psubw, Op::Psubd, Op::Psubq];
pub const UNPACK_LOW: [Op; 4] = [Op::Punpcklbw, Op::Punpcklwd, Op::Punpckldq, Op::Punpcklqdq];
pub const UNPACK_HIGH: [Op; 4] = [Op::Punpckhbw, Op::Punpckhwd, Op::Punpckhdq, Op::Punpckhqdq];

pub struct Simd<'s, 'a> {
    selector: &'s mut Selector<'a>,
    /// 16 or 32.
    pub size: u8,
}

impl<'a> Deref for Simd<'_, 'a> {
    type Target = Selector<'a>;

    fn deref(&self) -> &Selector<'a> {
        self.selector
    }
}

impl DerefMut for Simd<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.selector
    }
}

impl<'s, 'a> Simd<'s, 'a> {
    pub fn new(selector: &'s mut Selector<'a>, size: u8) -> Self {
        Self { selector, size }
    }

    pub fn for_type(selector: &'s mut Selector<'a>, ty: Type) -> Self {
        let size = selector.class(ty).1;
        Self { selector, size }
    }

    pub fn instruction(&mut self, inst: Inst) -> Option<VReg> {
        let (opcode, operands) = (self.body.opcode(inst), self.body.operands(inst));
        Some(match opcode {
            Opcode::Call => return self.vector_intrinsic(inst),
            Opcode::InsertElement => self.insert(operands[0], operands[1], operands[2]),
            Opcode::ShuffleVector => self.shuffle_instruction(inst),
            Opcode::Shl | Opcode::LShr | Opcode::AShr => {
                self.shift_lanes(opcode, operands[0], operands[1])
            }
            Opcode::Mul => self.multiply_lanes(operands[0], operands[1]),
            _ => return self.combine(opcode, operands),
        })
    }

    pub fn primitive(&mut self, inst: Inst, which: Primitive, operands: &[Value]) -> VReg {
        let ty = self.body.ty(inst);
        let number = |it: &Self| it.integer(operands[1]).expect("a constant") as usize;
        match which {
            Primitive::Build => self.build(self.width(ty), operands),
            Primitive::Compare => {
                let mask = self.compare_lanes(inst);
                self.upright(mask)
            }
            Primitive::Blend => self.blend_values(operands[0], operands[1], operands[2]),
            Primitive::ZeroExtend => self.extend(operands[0], number(self), self.width(ty), false),
            Primitive::SignExtend => self.extend(operands[0], number(self), self.width(ty), true),
            Primitive::Pack | Primitive::PackMasks => {
                let [low, high] = [0, 1].map(|index| self.register(operands[index]));
                self.pack(self.width(ty), low, high, which == Primitive::PackMasks)
            }
            Primitive::Convert => self.convert(operands[0], ty),
            Primitive::MulHighUnsigned => self.high_products(operands[0], operands[1], false),
            Primitive::MulHighSigned => self.high_products(operands[0], operands[1], true),
            Primitive::Half => {
                let (whole, index) = (self.register(operands[0]), number(self));
                if index == 0 {
                    whole
                } else {
                    self.unary(Op::Vextractf128.of(32).with(1), whole)
                }
            }
            Primitive::Concat if self.module.is_undefined(operands[1]) => {
                self.register(operands[0])
            }
            Primitive::Concat => {
                let (low, high) = (self.register(operands[0]), self.input(operands[1]));
                self.op_with(Op::Vinsertf128, low, high, 1)
            }
            _ => unreachable!("{which:?} gives no vector"),
        }
    }

    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    pub fn lane_type(&self, value: Value) -> Type {
        self.module.types.scalar_of(self.type_of(value))
    }

    pub fn width(&self, ty: Type) -> Width {
        Width::ALL[self.class(self.module.types.scalar_of(ty)).1.ilog2() as usize]
    }

    pub fn width_of(&self, value: Value) -> Width {
        self.width(self.type_of(value))
    }

    pub fn op(&mut self, op: Op, left: VReg, right: impl Into<Input>) -> VReg {
        self.op_with(op, left, right, 0)
    }

    pub fn op_with(&mut self, op: Op, left: VReg, right: impl Into<Input>, immediate: u32) -> VReg {
        self.selector
            .binary(op.of(self.size).with(immediate as i32), left, right)
    }

    /// An instruction with one source and an immediate, whether or not it works in place.
    pub fn map(&mut self, op: Op, source: VReg, immediate: u32) -> VReg {
        let instruction = op.of(self.size).with(immediate as i32);
        match op.encoding().digit {
            Some(_) => self.modify(instruction, source),
            None => self.unary(instruction, source),
        }
    }

    /// `op` with `number` in every lane of its right operand.
    pub fn op_splat(&mut self, op: Op, left: VReg, width: Width, number: u64) -> VReg {
        let right = self.tiled(&number.to_le_bytes()[..width.bytes()]);
        self.op(op, left, right)
    }

    /// A constant that repeats `bytes`.
    pub fn tiled(&mut self, bytes: &[u8]) -> Address {
        let all = bytes.repeat(usize::from(self.size) / bytes.len());
        self.literal(&all)
    }

    /// As `tiled`, in a register.
    pub fn constant_of(&mut self, bytes: &[u8]) -> VReg {
        let (size, is_filled) = (self.size, |byte| bytes.iter().all(|&it| it == byte));
        if is_filled(0) {
            self.floating(Op::XorpsSelf.of(size), None)
        } else if is_filled(0xff) && (size == 16 || self.has(Features::AVX2)) {
            self.floating(Op::PcmpeqdSelf.of(size), None)
        } else {
            let address = self.tiled(bytes);
            self.floating(Op::Movups.of(size), Some(address))
        }
    }

    /// One value for the whole function, so that it may stay in a register.
    pub fn zero(&mut self) -> VReg {
        let zero = self
            .module
            .zero(self.module.types.vector(Type::I8, self.size.into()));
        self.register(zero)
    }

    pub fn invert(&mut self, value: VReg) -> VReg {
        let ones = self.constant_of(&[0xff]);
        self.op(Op::Xorps, value, ones)
    }

    /// A vector where it is cheapest to read. Without VEX, memory must be aligned.
    pub fn operand(&mut self, value: Value) -> Input {
        let is_aligned = |load| {
            self.body
                .access(load)
                .align
                .is_none_or(|it| it.bytes() >= 16)
        };
        if self
            .foldable_load(value)
            .is_some_and(|load| self.has_avx || is_aligned(load))
        {
            return self.input(value);
        }
        let is_uniform = |bytes: &[u8]| {
            [0, 0xff]
                .iter()
                .any(|byte| bytes.iter().all(|it| it == byte))
        };
        match constant_bytes(self, value).filter(|bytes| !is_uniform(bytes)) {
            Some(bytes) => self.literal(&bytes).into(),
            None => self.register(value).into(),
        }
    }

    /// `op` of two values, which it may exchange if it commutes.
    pub fn op_values(&mut self, op: Op, left: Value, right: Value) -> VReg {
        let commutes = op
            .encoding()
            .has(crate::x64::encoding::Properties::COMMUTES);
        let [left, right] = if commutes {
            self.commuted([left, right])
        } else {
            [left, right]
        };
        let (left, right) = (self.register(left), self.operand(right));
        self.op(op, left, right)
    }

    /// The lanes of a constant vector of integers. `None` is undefined.
    pub fn numbers(&self, value: Value) -> Option<Vec<Option<u64>>> {
        let count = self.module.types.member_count(self.type_of(value))?;
        (0..count)
            .map(|lane| {
                Some(
                    self.module
                        .as_unsigned(self.module.constant_member(value, lane)?),
                )
            })
            .collect()
    }

    /// The number in every lane that is defined.
    pub fn uniform(&self, value: Value) -> Option<u64> {
        let mut numbers = self.numbers(value)?.into_iter().flatten();
        let first = numbers.next()?;
        numbers.all(|it| it == first).then_some(first)
    }
}
