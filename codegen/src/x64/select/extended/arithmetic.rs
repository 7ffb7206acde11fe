//! Lane-wise arithmetic, with SSE2 sequences where an instruction is missing.

use sheaf_core::ir::{Inst, Intrinsic, Opcode, Predicate, Type, Value};

use super::simd::{ADD, SUBTRACT, Simd, Width};
use crate::Features;
use crate::legalize::Primitive;
use crate::machine::VReg;
use crate::x64::select::float::rounding_immediate;
use crate::x64::table::Op;

impl Simd<'_, '_> {
    pub fn combine(&mut self, opcode: Opcode, operands: &[Value]) -> Option<VReg> {
        let &[left, right] = operands else {
            return None;
        };
        let width = self.width_of(left);
        let float = |single, double| {
            if width == Width::Double {
                single
            } else {
                double
            }
        };
        if opcode == Opcode::And {
            for (inverted, other) in [(left, right), (right, left)] {
                let xor = self
                    .foldable(inverted, Opcode::Xor)
                    .map(|it| self.body.leading(it));
                if let Some([source, _]) = xor.filter(|it| self.is_all_ones(it[1])) {
                    return Some(self.op_values(Op::Andnps, source, other));
                }
            }
        }
        if opcode == Opcode::Add {
            // Counting by the low bit of a mask is subtracting the mask.
            for (bit, count) in [(left, right), (right, left)] {
                if let Some([mask, amount]) = self
                    .foldable(bit, Opcode::LShr)
                    .map(|it| self.body.leading(it))
                    && self.uniform(amount) == Some((width.bits() - 1).into())
                    && self.is_mask(mask, 2)
                {
                    return Some(self.op_values(width.of(SUBTRACT), count, mask));
                }
            }
        }
        let op = match opcode {
            Opcode::Add => width.of(ADD),
            Opcode::Sub => width.of(SUBTRACT),
            Opcode::And => Op::Andps,
            Opcode::Or => Op::Orps,
            Opcode::Xor => Op::Xorps,
            Opcode::FAdd => float(Op::Addps, Op::Addpd),
            Opcode::FSub => float(Op::Subps, Op::Subpd),
            Opcode::FMul => float(Op::Mulps, Op::Mulpd),
            Opcode::FDiv => float(Op::Divps, Op::Divpd),
            _ => return None,
        };
        Some(self.op_values(op, left, right))
    }

    pub fn is_all_ones(&self, value: Value) -> bool {
        self.uniform(value) == Some(u64::MAX >> (64 - self.width_of(value).bits()))
    }

    pub fn multiply_lanes(&mut self, left: Value, right: Value) -> VReg {
        let [left, right] = self.commuted([left, right]);
        match self.width_of(left) {
            Width::Byte => {
                let (left, right) = (self.register(left), self.register(right));
                let even = self.op(Op::Pmullw, left, right);
                let even = self.op_splat(Op::Andps, even, Width::Word, 0xff);
                let (lowered, raised) = (
                    self.map(Op::PsrlwImmediate, left, 8),
                    self.op_splat(Op::Andps, right, Width::Word, 0xff00),
                );
                let odd = self.op(Op::Pmullw, lowered, raised);
                self.op(Op::Orps, even, odd)
            }
            Width::Word => self.op_values(Op::Pmullw, left, right),
            Width::Double if self.has(Features::SSE41) => self.op_values(Op::Pmulld, left, right),
            Width::Double => {
                let factor = self.register(left);
                self.multiply_doubles(factor, right)
            }
            Width::Quad => self.multiply_quads(left, right),
        }
    }

    fn multiply_doubles(&mut self, left: VReg, right: Value) -> VReg {
        let (is_uniform, right) = (self.uniform(right).is_some(), self.register(right));
        self.half_products(Op::Pmuludq, left, right, is_uniform, 0x88)
    }

    /// The low (`0x88`) or high (`0xdd`) halves of the products of 32-bit lanes.
    pub fn half_products(
        &mut self,
        op: Op,
        left: VReg,
        right: VReg,
        is_uniform: bool,
        halves: u32,
    ) -> VReg {
        let odd_left = self.map(Op::Pshufd, left, 0xf5);
        let odd_right = if is_uniform {
            right
        } else {
            self.map(Op::Pshufd, right, 0xf5)
        };
        let (even, odd) = (self.op(op, left, right), self.op(op, odd_left, odd_right));
        let mixed = self.op_with(Op::Shufps, even, odd, halves);
        self.map(Op::Pshufd, mixed, 0xd8)
    }

    fn multiply_quads(&mut self, left: Value, right: Value) -> VReg {
        let sources = [left, right].map(|it| self.register(it));
        let mut cross = None;
        for (index, value) in [left, right].into_iter().enumerate() {
            if self.has_clear_upper_halves(value) {
                continue;
            }
            let upper = match self.uniform(value) {
                Some(number) => self.constant_of(&(number >> 32).to_le_bytes()),
                None => self.map(Op::PsrlqImmediate, sources[index], 32),
            };
            let product = self.op(Op::Pmuludq, upper, sources[1 - index]);
            cross = Some(cross.map_or(product, |it| self.op(Op::Paddq, it, product)));
        }
        let low = self.op(Op::Pmuludq, sources[0], sources[1]);
        cross.map_or(low, |cross| {
            let raised = self.map(Op::PsllqImmediate, cross, 32);
            self.op(Op::Paddq, low, raised)
        })
    }

    fn has_clear_upper_halves(&self, value: Value) -> bool {
        let is_small = |value| {
            self.numbers(value)
                .is_some_and(|it| it.iter().flatten().all(|it| it >> 32 == 0))
        };
        let Some(inst) = value.as_inst() else {
            return is_small(value);
        };
        match (self.body.opcode(inst), self.body.operands(inst)) {
            (Opcode::And, &[left, right]) => is_small(left) || is_small(right),
            (Opcode::LShr, &[_, amount]) => self.uniform(amount) >= Some(32),
            _ => Primitive::ZeroExtend.operands(self.body, value).is_some(),
        }
    }

    pub fn high_products(&mut self, left: Value, right: Value, is_signed: bool) -> VReg {
        if self.width_of(left) == Width::Word {
            return self.op_values(
                if is_signed { Op::Pmulhw } else { Op::Pmulhuw },
                left,
                right,
            );
        }
        let (is_uniform, left, right) = (
            self.uniform(right).is_some(),
            self.register(left),
            self.register(right),
        );
        let op = if is_signed && self.has(Features::SSE41) {
            Op::Pmuldq
        } else {
            Op::Pmuludq
        };
        let mut high = self.half_products(op, left, right, is_uniform, 0xdd);
        if is_signed && op == Op::Pmuludq {
            // Read as unsigned, a negative factor adds the other one to the upper half.
            for (factor, other) in [(left, right), (right, left)] {
                let sign = self.map(Op::PsradImmediate, factor, 31);
                let excess = self.op(Op::Andps, sign, other);
                high = self.op(Op::Psubd, high, excess);
            }
        }
        high
    }

    /// The instruction for a minimum or maximum, if there is one.
    pub fn extremum_op(&self, intrinsic: Intrinsic, width: Width) -> Option<Op> {
        let (row, in_sse2) = match intrinsic {
            Intrinsic::SMin => ([Op::Pminsb, Op::Pminsw, Op::Pminsd], Width::Word),
            Intrinsic::SMax => ([Op::Pmaxsb, Op::Pmaxsw, Op::Pmaxsd], Width::Word),
            Intrinsic::UMin => ([Op::Pminub, Op::Pminuw, Op::Pminud], Width::Byte),
            _ => ([Op::Pmaxub, Op::Pmaxuw, Op::Pmaxud], Width::Byte),
        };
        row.get(width as usize)
            .copied()
            .filter(|_| width == in_sse2 || self.has(Features::SSE41))
    }

    fn extremum(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> VReg {
        let width = self.width_of(left);
        if let Some(op) = self.extremum_op(intrinsic, width) {
            return self.op_values(op, left, right);
        }
        let (left, right) = (self.register(left), self.register(right));
        let is_maximum = matches!(intrinsic, Intrinsic::SMax | Intrinsic::UMax);
        if width == Width::Word {
            let excess = self.op(Op::Psubusw, left, right);
            return if is_maximum {
                self.op(Op::Paddw, excess, right)
            } else {
                self.op(Op::Psubw, left, excess)
            };
        }
        let is_signed = matches!(intrinsic, Intrinsic::SMax | Intrinsic::SMin);
        let greater = self.compare_integers(
            if is_signed {
                Predicate::Sgt
            } else {
                Predicate::Ugt
            },
            width,
            left,
            right,
        );
        if is_maximum {
            self.blend_by(greater, width, left, right)
        } else {
            self.blend_by(greater, width, right, left)
        }
    }

    pub fn vector_intrinsic(&mut self, call: Inst) -> Option<VReg> {
        use Intrinsic::*;
        let (intrinsic, arguments) = (
            self.module.intrinsic(self.body, call)?,
            self.body.arguments(call),
        );
        let (first, size) = (*arguments.first()?, self.size);
        let width = self.width_of(first);
        let either = |narrow, wide| {
            if matches!(width, Width::Byte | Width::Double) {
                narrow
            } else {
                wide
            }
        };
        let mut binary = |op| self.op_values(op, first, arguments[1]);
        Some(match intrinsic {
            SAddSat => binary(either(Op::Paddsb, Op::Paddsw)),
            UAddSat => binary(either(Op::Paddusb, Op::Paddusw)),
            SSubSat => binary(either(Op::Psubsb, Op::Psubsw)),
            USubSat => binary(either(Op::Psubusb, Op::Psubusw)),
            SMin | SMax | UMin | UMax => self.extremum(intrinsic, first, arguments[1]),
            Abs if width != Width::Quad && self.has(Features::SSSE3) => {
                let source = self.operand(first);
                self.unary(
                    [Op::Pabsb, Op::Pabsw, Op::Pabsd][width as usize].of(size),
                    source,
                )
            }
            Abs => {
                let source = self.register(first);
                let sign = self.sign_masks(width, source);
                let flipped = self.op(Op::Xorps, source, sign);
                self.op(width.of(SUBTRACT), flipped, sign)
            }
            Fma => {
                let (left, right, addend) = (
                    self.register(first),
                    self.register(arguments[1]),
                    self.operand(arguments[2]),
                );
                self.ternary(
                    either(Op::Vfmadd213ps, Op::Vfmadd213pd).of(size),
                    left,
                    right,
                    addend,
                )
            }
            _ => {
                let instruction = match intrinsic {
                    Sqrt => either(Op::Sqrtps, Op::Sqrtpd).of(size),
                    _ => either(Op::Roundps, Op::Roundpd)
                        .of(size)
                        .with(rounding_immediate(intrinsic)?),
                };
                let source = self.operand(first);
                self.unary(instruction, source)
            }
        })
    }

    pub fn convert(&mut self, value: Value, ty: Type) -> VReg {
        let op = match (self.lane_type(value), self.module.types.scalar_of(ty)) {
            (Type::I32, Type::FLOAT) => Op::Cvtdq2ps,
            (Type::I32, _) => Op::Cvtdq2pd,
            (Type::FLOAT, Type::I32) => Op::Cvttps2dq,
            (Type::FLOAT, _) => Op::Cvtps2pd,
            (_, Type::I32) => Op::Cvttpd2dq,
            _ => Op::Cvtpd2ps,
        };
        let (size, source) = (self.size.max(self.size_of(value)), self.operand(value));
        self.unary(op.of(size), source)
    }
}
