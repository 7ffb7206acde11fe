//! Rules for addresses.
//!
//! Each `getelementptr` ends up with one `i64` index, and a constant offset in bytes comes last. So
//! equal addresses are equal values, and two fields of one object differ only in that offset.

use sheaf_core::ir::{Detail, Flags, Inst, Opcode, Predicate, Type, Value};
use smallvec::SmallVec;

use super::Combiner;
use crate::fold;
use crate::memory::split_offset;

impl Combiner<'_> {
    pub(super) fn address(&mut self, inst: Inst) -> Option<Value> {
        if !matches!(self.body.ty(inst), Type::PTR | Type::PTR1) {
            return None;
        }
        let element = self.body.element_type(inst);
        let is_flat = match *self.body.operands(inst) {
            [base, index]
                if self.type_of(index) == Type::I64 && self.offset_base(base).0 == base =>
            {
                match self.signed(index) {
                    Some(steps) => steps != 0 && element == Type::I8,
                    None => {
                        self.split_index(index).is_none() && self.module.types.size(element) > 0
                    }
                }
            }
            _ => false,
        };
        if is_flat { None } else { self.flatten(inst) }
    }

    /// A constant address keeps its offset, since that costs nothing.
    fn offset_base(&self, address: Value) -> (Value, i64) {
        match address.is_constant() {
            true => (address, 0),
            false => split_offset(self.module, self.body, address),
        }
    }

    fn flatten(&mut self, inst: Inst) -> Option<Value> {
        let types = &self.module.types;
        let operands = SmallVec::<Value, 4>::from(self.body.operands(inst));
        let (mut address, mut offset) = self.offset_base(operands[0]);
        let mut flags = self.body.flags(inst);
        if address != operands[0] {
            flags &= self.flags_of(operands[0]);
        }
        let mut ty = self.body.element_type(inst);
        for (position, &index) in operands[1..].iter().enumerate() {
            let constant = fold::Int::of(self.module, index).map(|it| it.signed() as i64);
            let outer = ty;
            if position > 0 {
                ty = types.member(outer, constant.unwrap_or(0) as u64)?;
            }
            let size = types.size(ty) as i64;
            let bytes = match constant {
                Some(field) if position > 0 => types.member_offset(outer, field as u64) as i64,
                Some(steps) => steps.wrapping_mul(size),
                None if size == 0 => 0,
                None => {
                    let index = self.resize(Opcode::SExt, index, Type::I64);
                    let (index, steps) = self
                        .split_index(index)
                        .map_or((index, 0), |it| self.rest_of_index(it));
                    // The steps now come in another order, which may leave the object on the way.
                    if offset != 0 || steps != 0 {
                        flags = Flags::empty();
                    }
                    address = self.step(address, ty, index, flags);
                    steps.wrapping_mul(size)
                }
            };
            offset = offset.wrapping_add(bytes);
        }
        Some(self.offset(address, offset, flags))
    }

    /// An index that is a sum with a constant, as its extension, its other operand and the constant.
    fn split_index(&self, index: Value) -> Option<(Opcode, Value, i64)> {
        let (extension, sum, promise) = match (
            self.parts(index, Opcode::SExt),
            self.parts(index, Opcode::ZExt),
        ) {
            (Some([sum]), _) => (Opcode::SExt, sum, Flags::NSW),
            (_, Some([sum])) => (Opcode::ZExt, sum, Flags::NUW),
            _ => (Opcode::SExt, index, Flags::empty()),
        };
        let (rest, steps) = self.with_constant(sum, Opcode::Add)?;
        let is_exact =
            self.flags_of(sum).contains(promise) && (extension == Opcode::SExt || steps >= 0);
        let pays =
            self.has_one_use(index) && self.has_one_use(sum) && steps.unsigned_abs() < 1 << 16;
        (is_exact && pays).then_some((extension, rest, steps))
    }

    fn rest_of_index(&mut self, (extension, rest, steps): (Opcode, Value, i64)) -> (Value, i64) {
        (self.cast(extension, rest, Type::I64), steps)
    }

    fn step(&mut self, base: Value, element: Type, index: Value, flags: Flags) -> Value {
        let (ty, detail) = (self.type_of(base), Detail::Element(element));
        self.build(Opcode::GetElementPtr, ty, &[base, index], detail, flags)
    }

    pub(super) fn offset(&mut self, base: Value, bytes: i64, flags: Flags) -> Value {
        match bytes {
            0 => base,
            _ => self.step(base, Type::I8, self.module.int(Type::I64, bytes), flags),
        }
    }

    /// The index and element size by which `address` is past `base`.
    fn steps_from(&self, address: Value, base: Value) -> Option<(Value, i64)> {
        let [start, index] = self.parts(address, Opcode::GetElementPtr)?;
        let element = self.body.element_type(address.as_inst()?);
        let size = self.module.types.size(element) as i64;
        (start == base && self.type_of(index) == Type::I64).then_some((index, size))
    }

    /// The difference of two addresses, as integers, where one is computed from the other.
    pub(super) fn pointer_distance(&mut self, left: Value, right: Value) -> Option<Value> {
        let ([end], [start]) = (
            self.parts(left, Opcode::PtrToInt)?,
            self.parts(right, Opcode::PtrToInt)?,
        );
        if (self.type_of(left), self.type_of(end)) != (Type::I64, Type::PTR) {
            return None;
        }
        let [(end, end_offset), (start, start_offset)] =
            [end, start].map(|it| split_offset(self.module, self.body, it));
        let mut distance = self.like(left, 0);
        if end != start {
            let (index, size) = self.steps_from(end, start)?;
            let promises = self.flags_of(end);
            let mut flags = promises & Flags::NUW;
            flags.set(
                Flags::NSW,
                promises.intersects(Flags::INBOUNDS | Flags::NUSW),
            );
            distance = self.flagged(Opcode::Mul, flags, index, self.like(left, size));
        }
        Some(self.binary_with(Opcode::Add, distance, end_offset.wrapping_sub(start_offset)))
    }

    pub(super) fn compare_addresses(
        &mut self,
        predicate: Predicate,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        let [(first, first_offset), (second, second_offset)] =
            [left, right].map(|it| split_offset(self.module, self.body, it));
        let is_inside = |this: &Self, it: Value| this.flags_of(it).contains(Flags::INBOUNDS);
        if first == second {
            // Addresses in one object do not wrap, so they are ordered as their offsets are.
            let are_ordered = !predicate.is_signed()
                && [left, right]
                    .into_iter()
                    .all(|it| it == first || is_inside(self, it));
            let [left, right] =
                [first_offset, second_offset].map(|it| fold::Int::new(64, (it ^ i64::MIN) as u128));
            return (predicate.is_equality() || are_ordered)
                .then(|| Value::from_bool(left.compare(predicate, right)));
        } else if !predicate.is_equality() {
            return None;
        }
        if self.module.is_zero(right) {
            if let Some([number]) = self.parts(left, Opcode::IntToPtr) {
                return (self.type_of(number) == Type::I64)
                    .then(|| self.compare_with(predicate, number, 0));
            }
            // Only an offset of zero keeps null in bounds, and nothing in bounds of an object is null.
            let base = self
                .body
                .operand(self.body.defined_by(left, Opcode::GetElementPtr)?, 0);
            let applies =
                is_inside(self, left) && self.type_of(left) == Type::PTR && !self.null_is_valid();
            return applies.then(|| self.compare(predicate, base, right));
        }
        let steps = |(end, start)| Some((end, self.steps_from(end, start)?));
        let (end, (index, size)) = [(left, right), (right, left)].into_iter().find_map(steps)?;
        (size == 1 || size > 0 && is_inside(self, end))
            .then(|| self.compare_with(predicate, index, 0))
    }
}
