//! Rules for conversions.

use sheaf_core::ir::{Detail, Flags, Inst, Opcode, Predicate, Type, Value};

use super::Combiner;
use crate::fold;
use crate::scalar::known::low_mask;

impl Combiner<'_> {
    pub(super) fn conversion(&mut self, inst: Inst) -> Option<Value> {
        use Opcode::*;
        let (opcode, ty, value) = (
            self.body.opcode(inst),
            self.body.ty(inst),
            self.body.operand(inst, 0),
        );
        if self.type_of(value) == ty || self.undone(inst, value).is_some() {
            return self.undone(inst, value).or(Some(value));
        }
        let inner = value.as_inst().map(|it| self.body.opcode(it));
        let source = value
            .as_inst()
            .filter(|_| inner.is_some_and(Opcode::is_cast));
        let source = source.map(|it| self.body.operand(it, 0));
        match (opcode, inner, source) {
            (ZExt | SExt, Some(first @ ZExt), Some(source))
            | (SExt, Some(first @ SExt), Some(source))
            | (Trunc, Some(first @ Trunc), Some(source))
            | (BitCast, Some(first @ BitCast), Some(source)) => Some(self.cast(first, source, ty)),
            _ if !self.module.types.is_int(ty) => None,
            (Trunc, Some(first @ (ZExt | SExt)), Some(source)) => {
                Some(self.resize(first, source, ty))
            }
            (Trunc, ..) => self.truncation(inst, value),
            (SExt, ..) if self.is_non_negative(value) => {
                Some(self.build(ZExt, ty, &[value], Detail::None, Flags::NNEG))
            }
            (ZExt | SExt, Some(Trunc), Some(source)) => self.widen_again(inst, value, source),
            _ => None,
        }
    }

    /// What the cast `inst` gives for `value`, if that was made by the opposite cast.
    pub(super) fn undone(&self, inst: Inst, value: Value) -> Option<Value> {
        use Opcode::*;
        let first = value.as_inst()?;
        let (middle, ty) = (self.body.ty(first), self.body.ty(inst));
        let cancels = match (self.body.opcode(first), self.body.opcode(inst)) {
            (ZExt | SExt, Trunc) | (BitCast, BitCast) | (FPExt, FPTrunc) => true,
            (IntToPtr, PtrToInt) => (middle, ty) == (Type::PTR, Type::I64),
            (PtrToInt, IntToPtr) => (middle, ty) == (Type::I64, Type::PTR),
            _ => false,
        };
        let source = cancels.then(|| self.body.operand(first, 0))?;
        (self.type_of(source) == ty).then_some(source)
    }

    /// An extension of `narrow`, which is a truncation of `source`.
    fn widen_again(&mut self, inst: Inst, narrow: Value, source: Value) -> Option<Value> {
        let (opcode, ty) = (self.body.opcode(inst), self.body.ty(inst));
        let (known, mask) = (
            self.known(source)?,
            low_mask(self.width(self.type_of(narrow))?),
        );
        let half = (mask >> 1) as i64;
        let lost_nothing = match opcode {
            Opcode::ZExt => {
                known.umax <= mask
                    || self.flags_of(narrow).contains(Flags::NUW)
                    || self.flags_of(narrow).contains(Flags::NSW)
                        && self.body.flags(inst).contains(Flags::NNEG)
            }
            _ => {
                !half <= known.smin && known.smax <= half
                    || self.flags_of(narrow).contains(Flags::NSW)
            }
        };
        if lost_nothing {
            return Some(self.resize(opcode, source, ty));
        }
        let pays = opcode == Opcode::ZExt && self.type_of(source) == ty && self.has_one_use(narrow);
        pays.then(|| self.binary_with(Opcode::And, source, mask as i64))
    }

    fn truncation(&mut self, inst: Inst, value: Value) -> Option<Value> {
        use Opcode::*;
        let ty = self.body.ty(inst);
        let mask = low_mask(self.width(ty)?);
        self.width(self.type_of(value))?;
        let peeled = self.peel(value, mask);
        if peeled != value {
            return Some(self.cast(Trunc, peeled, ty));
        } else if ty == Type::I1
            && (self.body.flags(inst).contains(Flags::NUW) || self.possible(value) == 1)
        {
            return Some(self.compare_with(Predicate::Ne, value, 0));
        }
        // The low bits of these depend only on low bits, so they need no wide operands.
        let wide = value.as_inst().filter(|_| self.has_one_use(value))?;
        let opcode = self.body.opcode(wide);
        if !matches!(opcode, Add | Sub | Mul | And | Or | Xor) || ty.machine_int_bits()? < 8 {
            return None;
        }
        let is_free = |it: Value| {
            let source = self.parts(it, ZExt).or(self.parts(it, SExt));
            it.is_constant() || source.is_some_and(|[source]| self.type_of(source) == ty)
        };
        let operands = self.body.leading::<2>(wide);
        operands.into_iter().all(is_free).then(|| {
            let [left, right] = operands.map(|it| self.cast(Trunc, it, ty));
            self.binary(opcode, left, right)
        })
    }

    pub(super) fn freeze(&mut self, inst: Inst) -> Option<Value> {
        let value = self.body.operand(inst, 0);
        let is_frozen = self.body.defined_by(value, Opcode::Freeze).is_some();
        (is_frozen || value.as_global().is_some()).then_some(value)
    }

    pub(super) fn extract_value(&mut self, inst: Inst) -> Option<Value> {
        let [whole, index] = self.parts(inst.into(), Opcode::ExtractValue)?;
        self.member(whole, index)
    }

    /// A member of an aggregate that was put together in sight.
    pub(super) fn member(&self, mut whole: Value, index: Value) -> Option<Value> {
        const MAX_STEPS: usize = 32;
        for _ in 0..MAX_STEPS {
            match self.parts(whole, Opcode::InsertValue) {
                Some([_, member, at]) if at == index => return Some(member),
                Some([rest, ..]) => whole = rest,
                None => return self.module.constant_member(whole, self.unsigned(index)?),
            }
        }
        None
    }

    /// An aggregate that is made of all the members of another is that one.
    pub(super) fn insert_value(&mut self, inst: Inst) -> Option<Value> {
        let [rest, member, _] = self.parts(inst.into(), Opcode::InsertValue)?;
        if fold::is_poison(self.module, member) {
            return Some(rest);
        }
        let ty = self.body.ty(inst);
        let [source, _] = self.parts(member, Opcode::ExtractValue)?;
        let count = self.module.types.member_count(ty).filter(|&it| it <= 4)?;
        let comes_from_source = |index| {
            let index = self.module.int(Type::I32, index as i64);
            let member = self.member(inst.into(), index);
            member.and_then(|it| self.parts(it, Opcode::ExtractValue)) == Some([source, index])
        };
        (self.type_of(source) == ty && (0..count).all(comes_from_source)).then_some(source)
    }

    pub(super) fn extract_element(&mut self, inst: Inst) -> Option<Value> {
        let [vector, lane] = self.body.leading(inst);
        let [rest, element, at] = self.parts(vector, Opcode::InsertElement)?;
        match self.unsigned(lane)? == self.unsigned(at)? {
            true => Some(element),
            false => self.set_operand(inst, 0, rest),
        }
    }

    /// Putting one value into each lane in turn, as `_mm_set1_epi8` does, is a broadcast.
    pub(super) fn insert_element(&mut self, inst: Inst) -> Option<Value> {
        const MAX_LANES: u32 = 64;
        let (module, ty) = (self.module, self.body.ty(inst));
        let lanes = module.types.as_vector(ty).map(|it| it.1);
        let lanes = lanes.filter(|it| (2..=MAX_LANES).contains(it))?;
        let (mut first, element) = (Value::from(inst), self.body.operand(inst, 1));
        for lane in (0..lanes).rev() {
            let [rest, inserted, at] = self.parts(first, Opcode::InsertElement)?;
            if inserted != element || module.as_unsigned(at) != Some(lane.into()) {
                return None;
            } else if lane > 0 {
                first = rest;
            }
        }
        let mask = module.zero(module.types.vector(Type::I32, lanes));
        let operands = [first, module.poison(ty), mask];
        Some(self.build(
            Opcode::ShuffleVector,
            ty,
            &operands,
            Detail::None,
            Flags::empty(),
        ))
    }
}
