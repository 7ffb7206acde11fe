//! Masks: the comparisons that make them and the blends that read them.

use sheaf_core::ir::{Inst, Intrinsic, Opcode, Predicate, Type, Value};

use super::simd::{Simd, Width};
use crate::Features;
use crate::legalize::Primitive;
use crate::machine::VReg;
use crate::x64::instruction::Input;
use crate::x64::table::Op;

/// A mask or, where that is cheaper to make, its opposite.
#[derive(Clone, Copy)]
pub struct Mask {
    lanes: VReg,
    is_inverted: bool,
}

impl From<VReg> for Mask {
    fn from(lanes: VReg) -> Self {
        Self {
            lanes,
            is_inverted: false,
        }
    }
}

impl std::ops::Not for Mask {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            is_inverted: !self.is_inverted,
            ..self
        }
    }
}

impl Simd<'_, '_> {
    pub fn upright(&mut self, mask: Mask) -> VReg {
        if mask.is_inverted {
            self.invert(mask.lanes)
        } else {
            mask.lanes
        }
    }

    /// The comparison that gives `value`, if this is its only use.
    fn foldable_comparison(&self, value: Value) -> Option<Inst> {
        Primitive::Compare.operands(self.body, value)?;
        self.foldable(value, Opcode::Primitive)
    }

    fn mask(&mut self, value: Value) -> Mask {
        match self.foldable_comparison(value) {
            Some(compare) => self.compare_lanes(compare),
            None => self.register(value).into(),
        }
    }

    pub fn compare_lanes(&mut self, compare: Inst) -> Mask {
        let (predicate, [left, right]) = (self.body.predicate(compare), self.body.leading(compare));
        let width = self.width_of(left);
        if predicate.is_float() {
            return self.compare_floats(predicate, width, left, right).into();
        }
        if predicate.is_equality() {
            let [left, right] = self.commuted([left, right]);
            let (left, right) = (self.register(left), self.operand(right));
            let equal = Mask::from(self.equal(width, left, right));
            return if predicate == Predicate::Eq {
                equal
            } else {
                !equal
            };
        }
        let (left, right) = (self.register(left), self.register(right));
        self.compare_integers(predicate, width, left, right)
    }

    fn compare_floats(
        &mut self,
        predicate: Predicate,
        width: Width,
        left: Value,
        right: Value,
    ) -> VReg {
        use Predicate::*;
        const IN_ORDER: [Predicate; 8] = [FOeq, FOlt, FOle, FUno, FUne, FUge, FUgt, FOrd];
        let op = if width == Width::Double {
            Op::Cmpps
        } else {
            Op::Cmppd
        };
        for (predicate, left, right) in
            [(predicate, left, right), (predicate.swapped(), right, left)]
        {
            if let Some(number) = IN_ORDER.iter().position(|&it| it == predicate) {
                let (left, right) = (self.register(left), self.operand(right));
                return self.op_with(op, left, right, number as u32);
            }
        }
        let (tests, join) = if predicate == FUeq {
            ([FOeq, FUno], Op::Orps)
        } else {
            ([FUne, FOrd], Op::Andps)
        };
        // Named first, so that neither test folds a load that the other needs.
        self.register(right);
        let [first, second] = tests.map(|it| self.compare_floats(it, width, left, right));
        self.op(join, first, second)
    }

    pub fn equal(&mut self, width: Width, left: VReg, right: impl Into<Input>) -> VReg {
        if width != Width::Quad || self.has(Features::SSE41) {
            return self.op(
                width.of([Op::Pcmpeqb, Op::Pcmpeqw, Op::Pcmpeqd, Op::Pcmpeqq]),
                left,
                right,
            );
        }
        let halves = self.op(Op::Pcmpeqd, left, right);
        let swapped = self.map(Op::Pshufd, halves, 0xb1);
        self.op(Op::Andps, halves, swapped)
    }

    /// For a predicate that is no equality.
    pub fn compare_integers(
        &mut self,
        predicate: Predicate,
        width: Width,
        left: VReg,
        right: VReg,
    ) -> Mask {
        use Predicate::*;
        match predicate {
            Slt | Ult | Sge | Uge => self.compare_integers(predicate.swapped(), width, right, left),
            Sle | Ule => !self.compare_integers(predicate.inverse(), width, left, right),
            Sgt => self.greater(width, left, right).into(),
            _ => match self.extremum_op(Intrinsic::UMin, width) {
                Some(minimum) => {
                    let least = self.op(minimum, left, right);
                    !Mask::from(self.equal(width, least, left))
                }
                None if width == Width::Word => {
                    let (excess, zero) = (self.op(Op::Psubusw, left, right), self.zero());
                    !Mask::from(self.equal(width, excess, zero))
                }
                None => {
                    let [left, right] = [left, right]
                        .map(|it| self.op_splat(Op::Xorps, it, width, width.sign_bit()));
                    self.greater(width, left, right).into()
                }
            },
        }
    }

    fn greater(&mut self, width: Width, left: VReg, right: VReg) -> VReg {
        if width != Width::Quad || self.has(Features::SSE42) {
            return self.op(
                width.of([Op::Pcmpgtb, Op::Pcmpgtw, Op::Pcmpgtd, Op::Pcmpgtq]),
                left,
                right,
            );
        }
        // Where the upper halves are equal, that of the difference is the borrow from the lower ones.
        let (borrow, equal) = (
            self.op(Op::Psubq, right, left),
            self.op(Op::Pcmpeqd, left, right),
        );
        let (by_lower, by_upper) = (
            self.op(Op::Andps, borrow, equal),
            self.op(Op::Pcmpgtd, left, right),
        );
        let either = self.op(Op::Orps, by_lower, by_upper);
        self.map(Op::Pshufd, either, 0xf5)
    }

    /// The mask of the negative lanes.
    pub fn sign_masks(&mut self, width: Width, source: VReg) -> VReg {
        match width {
            Width::Byte => {
                let zero = self.zero();
                self.op(Op::Pcmpgtb, zero, source)
            }
            Width::Word => self.map(Op::PsrawImmediate, source, 15),
            Width::Double => self.map(Op::PsradImmediate, source, 31),
            Width::Quad => {
                let upper = self.map(Op::Pshufd, source, 0xf5);
                self.map(Op::PsradImmediate, upper, 31)
            }
        }
    }

    pub fn signs(&mut self, value: Value) -> VReg {
        let width = self.width_of(value);
        let is_sign_test = |&compare: &Inst| {
            self.body.predicate(compare) == Predicate::Slt
                && self.module.is_zero(self.body.operand(compare, 1))
        };
        let is_clear_test = |&compare: &Inst| {
            self.body.predicate(compare) == Predicate::Sgt
                && self.is_all_ones(self.body.operand(compare, 1))
        };
        let (body, compare) = (self.body, self.foldable_comparison(value));
        let mask = match (compare.filter(is_sign_test), compare.filter(is_clear_test)) {
            (Some(compare), _) => self.register(body.operand(compare, 0)).into(),
            (_, Some(compare)) => !Mask::from(self.register(body.operand(compare, 0))),
            _ => self.mask(value),
        };
        let bits = self.map(
            width.of([Op::Pmovmskb, Op::Pmovmskb, Op::Movmskps, Op::Movmskpd]),
            mask.lanes,
            0,
        );
        let all = u32::MAX >> (32 - usize::from(self.size) / width.bytes());
        if mask.is_inverted {
            self.modify(Op::XorImmediate.of(4).with(all as i32), bits)
        } else {
            bits
        }
    }

    pub fn blend_values(&mut self, mask: Value, if_set: Value, if_clear: Value) -> VReg {
        if let Some(op) = self.float_extremum(mask, if_set, if_clear) {
            return self.op_values(op, if_set, if_clear);
        }
        let (width, mask) = (self.width_of(if_set), self.mask(mask));
        let [if_set, if_clear] = if mask.is_inverted {
            [if_clear, if_set]
        } else {
            [if_set, if_clear]
        };
        let (op, other) = match (self.module.is_zero(if_set), self.module.is_zero(if_clear)) {
            (true, _) => (Op::Andnps, if_clear),
            (_, true) => (Op::Andps, if_set),
            _ if self.is_all_ones(if_set) => (Op::Orps, if_clear),
            _ => {
                let (if_set, if_clear) = (self.register(if_set), self.register(if_clear));
                return self.blend_by(mask.lanes.into(), width, if_set, if_clear);
            }
        };
        let other = self.operand(other);
        self.op(op, mask.lanes, other)
    }

    /// `a < b ? a : b` is exactly `minps`, for zeros and NaNs too.
    fn float_extremum(&self, mask: Value, if_set: Value, if_clear: Value) -> Option<Op> {
        let (compared, compare) = (
            Primitive::Compare.operands(self.body, mask)?,
            mask.as_inst()?,
        );
        let predicate = match compared {
            _ if compared == [if_set, if_clear] => self.body.predicate(compare),
            _ if compared == [if_clear, if_set] => self.body.predicate(compare).swapped(),
            _ => return None,
        };
        match (predicate, self.lane_type(if_set)) {
            (Predicate::FOlt, Type::FLOAT) => Some(Op::Minps),
            (Predicate::FOlt, _) => Some(Op::Minpd),
            (Predicate::FOgt, Type::FLOAT) => Some(Op::Maxps),
            (Predicate::FOgt, _) => Some(Op::Maxpd),
            _ => None,
        }
    }

    pub fn blend_by(&mut self, mask: Mask, width: Width, if_set: VReg, if_clear: VReg) -> VReg {
        let [if_set, if_clear] = if mask.is_inverted {
            [if_clear, if_set]
        } else {
            [if_set, if_clear]
        };
        if self.has(Features::SSE41) {
            let op = if width < Width::Double {
                Op::Pblendvb
            } else {
                Op::Blendvps
            };
            return self.variable_blend(op, if_clear, if_set, mask.lanes);
        }
        let (kept, others) = (
            self.op(Op::Andps, if_set, mask.lanes),
            self.op(Op::Andnps, mask.lanes, if_clear),
        );
        self.op(Op::Orps, kept, others)
    }

    /// One of SSE4.1's three blends, which have other opcodes with VEX.
    pub fn variable_blend(&mut self, op: Op, if_clear: VReg, if_set: VReg, mask: VReg) -> VReg {
        let op = match op {
            _ if !self.has_avx => op,
            Op::Pblendvb => Op::Vpblendvb,
            Op::Blendvps => Op::Vblendvps,
            _ => Op::Vblendvpd,
        };
        let size = self.size;
        self.blend(op.of(size), if_clear, if_set, mask)
    }
}
