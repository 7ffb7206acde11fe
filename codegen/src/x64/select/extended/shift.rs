//! Shifts of lanes. SSE2 has them only by one amount for all, and not of bytes.

use sheaf_core::ir::{Opcode, Value};

use super::simd::{ADD, SUBTRACT, Simd, Width};
use crate::Features;
use crate::legalize::Primitive;
use crate::machine::VReg;
use crate::x64::table::Op;

/// The instructions that shift by an immediate, by the first lane of a register, and lane by lane.
fn instructions(opcode: Opcode, width: Width) -> Option<(Op, Op, Option<Op>)> {
    Some(match (opcode, width) {
        (Opcode::Shl, Width::Word) => (Op::PsllwImmediate, Op::Psllw, None),
        (Opcode::Shl, Width::Double) => (Op::PslldImmediate, Op::Pslld, Some(Op::Vpsllvd)),
        (Opcode::Shl, Width::Quad) => (Op::PsllqImmediate, Op::Psllq, Some(Op::Vpsllvq)),
        (Opcode::LShr, Width::Word) => (Op::PsrlwImmediate, Op::Psrlw, None),
        (Opcode::LShr, Width::Double) => (Op::PsrldImmediate, Op::Psrld, Some(Op::Vpsrlvd)),
        (Opcode::LShr, Width::Quad) => (Op::PsrlqImmediate, Op::Psrlq, Some(Op::Vpsrlvq)),
        (Opcode::AShr, Width::Word) => (Op::PsrawImmediate, Op::Psraw, None),
        (Opcode::AShr, Width::Double) => (Op::PsradImmediate, Op::Psrad, Some(Op::Vpsravd)),
        _ => return None,
    })
}

impl Simd<'_, '_> {
    pub fn shift_lanes(&mut self, opcode: Opcode, value: Value, amounts: Value) -> VReg {
        let (width, source) = (self.width_of(value), self.register(value));
        if let Some(amount) = self.uniform(amounts) {
            return self.shift_all(
                opcode,
                width,
                source,
                (amount % u64::from(width.bits())) as u32,
            );
        }
        if opcode == Opcode::AShr && width == Width::Quad {
            // Flipping the bits of the negative lanes before and after brings in ones.
            let sign = self.sign_masks(width, source);
            let flipped = self.op(Op::Xorps, source, sign);
            let shifted = self.shift_each(Opcode::LShr, width, flipped, amounts);
            return self.op(Op::Xorps, shifted, sign);
        }
        self.shift_each(opcode, width, source, amounts)
    }

    pub fn shift_all(&mut self, opcode: Opcode, width: Width, source: VReg, amount: u32) -> VReg {
        match (opcode, instructions(opcode, width)) {
            _ if amount == 0 => source,
            (Opcode::Shl, _) if amount == 1 => self.op(width.of(ADD), source, source),
            (_, Some((op, ..))) => self.map(op, source, amount),
            (Opcode::AShr, _) if amount == width.bits() - 1 => self.sign_masks(width, source),
            (Opcode::AShr, _) => {
                let (shifted, sign) = (
                    self.shift_all(Opcode::LShr, width, source, amount),
                    width.sign_bit() >> amount,
                );
                let flipped = self.op_splat(Op::Xorps, shifted, width, sign);
                self.op_splat(width.of(SUBTRACT), flipped, width, sign)
            }
            _ => {
                let words = self.shift_all(opcode, Width::Word, source, amount);
                self.op_splat(
                    Op::Andps,
                    words,
                    width,
                    if opcode == Opcode::Shl {
                        0xff << amount
                    } else {
                        0xff >> amount
                    },
                )
            }
        }
    }

    fn shift_each(&mut self, opcode: Opcode, width: Width, source: VReg, amounts: Value) -> VReg {
        let (known, ops) = (self.numbers(amounts), instructions(opcode, width));
        let lanes = Primitive::Build.operands(self.body, amounts);
        match (ops, lanes.filter(|it| it.iter().all(|&lane| lane == it[0]))) {
            (Some((_, _, Some(op))), _) if self.has(Features::AVX2) => {
                let amounts = self.operand(amounts);
                self.op(op, source, amounts)
            }
            (Some((_, op, _)), Some(lanes)) => {
                let amount = self.extended(lanes[0], false, 4);
                let count = self.unary(Op::MovdToVector.of(4), amount);
                self.op(op, source, count)
            }
            (Some((_, op, _)), _) if width == Width::Quad => {
                let first = self.register(amounts);
                let second = self.map(Op::Pshufd, first, 0xee);
                let [low, high] = [first, second].map(|count| self.op(op, source, count));
                self.op_with(Op::Shufpd, low, high, 2)
            }
            _ if opcode == Opcode::Shl
                && (width == Width::Double || width == Width::Word && known.is_some()) =>
            {
                let powers = self.powers_of_two(width, amounts, known);
                match width {
                    Width::Word => self.op(Op::Pmullw, source, powers),
                    _ if self.has(Features::SSE41) => self.op(Op::Pmulld, source, powers),
                    _ => self.half_products(Op::Pmuludq, source, powers, false, 0x88),
                }
            }
            _ => match known {
                Some(known) => self.shift_by_known(opcode, width, source, &known),
                None => {
                    let amounts = self.register(amounts);
                    (0..width.bits().ilog2()).fold(source, |value, place| {
                        let bit = self.constant_of(&(1u64 << place).to_le_bytes()[..width.bytes()]);
                        let tested = self.op(Op::Andps, amounts, bit);
                        let (is_set, shifted) = (
                            self.equal(width, tested, bit),
                            self.shift_all(opcode, width, value, 1 << place),
                        );
                        self.blend_by(is_set.into(), width, shifted, value)
                    })
                }
            },
        }
    }

    /// Unknown amounts become the exponents of floats.
    fn powers_of_two(
        &mut self,
        width: Width,
        amounts: Value,
        known: Option<Vec<Option<u64>>>,
    ) -> VReg {
        if let Some(known) = known {
            let power = |it: &Option<u64>| {
                (1u64 << (it.unwrap_or(0) % 64))
                    .to_le_bytes()
                    .into_iter()
                    .take(width.bytes())
            };
            return self.constant_of(&known.iter().flat_map(power).collect::<Vec<u8>>());
        }
        let amounts = self.register(amounts);
        let exponents = self.map(Op::PslldImmediate, amounts, 23);
        let floats = self.op_splat(Op::Paddd, exponents, width, 1f32.to_bits().into());
        self.map(Op::Cvttps2dq, floats, 0)
    }

    /// One shift and one blend for each distinct amount or, if that is fewer, for each bit.
    fn shift_by_known(
        &mut self,
        opcode: Opcode,
        width: Width,
        source: VReg,
        known: &[Option<u64>],
    ) -> VReg {
        let amounts: Vec<u32> = known
            .iter()
            .map(|it| (it.unwrap_or(0) % u64::from(width.bits())) as u32)
            .collect();
        let mut distinct = amounts.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let step = |it: &mut Self, from, onto, amount, applies: &dyn Fn(u32) -> bool| {
            let shifted = it.shift_all(opcode, width, from, amount);
            it.merge(
                width,
                onto,
                shifted,
                &amounts.iter().map(|&it| applies(it)).collect::<Vec<_>>(),
            )
        };
        if distinct.len() as u32 <= width.bits().ilog2() + 1 {
            let first = self.shift_all(opcode, width, source, distinct[0]);
            return distinct[1..].iter().fold(first, |all, &amount| {
                step(self, source, all, amount, &|it| it == amount)
            });
        }
        (0..width.bits().ilog2()).fold(source, |value, place| {
            step(self, value, value, 1 << place, &|it| it >> place & 1 == 1)
        })
    }
}
