//! Takes values of illegal types apart, and puts them together.

use sheaf_core::ir::{Constant, Opcode, Type, Value};
use smallvec::SmallVec;

use super::build::Operation;
use super::float::is_short;
use super::legality::Shape;
use super::{Legalizer, Values};
use crate::Features;

pub type Types = SmallVec<Type, 4>;

/// Which list of registers stands for a value. The two differ for some vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Within a function. Assembling a value from this form takes no instruction.
    Local,
    /// Between functions, as LLVM passes it.
    Passed,
}

/// How a vector travels, where that is not as it is held.
enum Travel {
    AsHeld,
    /// As this vector of wider integers.
    Widened(Type),
    /// Element by element.
    Apart,
}

impl Legalizer<'_> {
    /// The value of type `ty` that has `parts`. See [`Shape`].
    pub(super) fn join(&mut self, ty: Type, parts: &[Value]) -> Value {
        match self.target.shape(ty) {
            Shape::Legal => parts[0],
            _ => self.out.body.create(Opcode::Placeholder, ty, parts).into(),
        }
    }

    pub(super) fn parts(&mut self, value: Value) -> Values {
        let shape = self.shape_of(value);
        match (shape, value.as_inst()) {
            (Shape::Legal, _) => SmallVec::inline([value]),
            (_, Some(inst)) if self.out.body.is_live(inst) => self.untuple(value),
            (_, Some(inst)) => {
                self.settle_insertions(value);
                let parts = Values::from(self.out.body.operands(inst));
                parts
                    .into_iter()
                    .map(|part| self.expand_constant(part))
                    .collect()
            }
            (Shape::Words, None) => self.constant_words(value),
            (Shape::Mask, None) => SmallVec::inline([self.mask_lanes(value, None)]),
            (Shape::Packed, None) => {
                let elements = self.constant_members(value);
                let vector = self.vector_of(self.type_of(value), &elements);
                self.parts(vector)
            }
            (Shape::Members, None) => self.constant_members(value),
        }
    }

    /// Part `index` of a value, or member `index` of a constant.
    pub(super) fn member(&mut self, whole: Value, index: usize) -> Value {
        if self.target.is_tuple(self.out.body, whole) {
            return self.out.extract_value(whole, index as u32);
        }
        // Looking back through insertions is cheaper than copying a long list after each one.
        let count = self
            .module
            .types
            .member_count(self.type_of(whole))
            .expect("members");
        let mut source = whole;
        for _ in 0..count.isqrt() {
            let Some(insertion) = self.out.body.defined_by(source, Opcode::InsertValue) else {
                return self.held_member(source, index);
            };
            match *self.out.body.operands(insertion) {
                [rest, _, place, ..] if self.member_index(place) != index => source = rest,
                [_, member, _] => return member,
                _ => break,
            }
        }
        self.settle_insertions(whole);
        self.held_member(whole, index)
    }

    fn held_member(&mut self, whole: Value, index: usize) -> Value {
        let member = match whole.as_inst() {
            Some(inst) => Some(self.out.body.operand(inst, index)),
            None => self.module.constant_member(whole, index as u64),
        };
        self.expand_constant(member.expect("expressions are expanded first"))
    }

    pub(super) fn extract_member(&mut self, aggregate: Value, path: &[Value]) -> Value {
        path.iter().fold(aggregate, |whole, &index| {
            self.member(whole, self.member_index(index))
        })
    }

    fn member_index(&self, index: Value) -> usize {
        self.module.as_unsigned(index).expect("a constant index") as usize
    }

    /// An `insertvalue` waits unplaced until its members are wanted, so that a chain of them copies
    /// the list once. Tuples are read now, since the result of that wait serves every later use.
    pub(super) fn insert_member(&mut self, ty: Type, operands: &[Value]) -> Value {
        let mut operands = Values::from(operands);
        for operand in &mut operands[..2] {
            if self.target.is_tuple(self.out.body, *operand) {
                let members = self.untuple(*operand);
                *operand = self.join(self.type_of(*operand), &members);
            }
        }
        self.out
            .body
            .create(Opcode::InsertValue, ty, &operands)
            .into()
    }

    fn settle_insertions(&mut self, value: Value) {
        let (mut chain, mut start) = (SmallVec::<_, 4>::new(), value);
        while let Some(insertion) = self.out.body.defined_by(start, Opcode::InsertValue) {
            chain.push(insertion);
            start = self.out.body.operand(insertion, 0);
        }
        let Some(&last) = chain.first() else { return };
        // Constant expressions stay as they are: code for them here might not dominate later uses.
        let mut members = self.unexpanded_members(start);
        for &insertion in chain.iter().rev() {
            let operands = Values::from(self.out.body.operands(insertion));
            self.replace_member(&mut members, &operands[2..], operands[1]);
        }
        self.out
            .body
            .rewrite(last, Opcode::Placeholder, self.type_of(value), &members);
    }

    fn replace_member(&mut self, members: &mut [Value], path: &[Value], new: Value) {
        let member = &mut members[self.member_index(path[0])];
        *member = match &path[1..] {
            [] => new,
            rest => {
                let operands: Values = [*member, new].iter().chain(rest).copied().collect();
                self.out
                    .body
                    .create(Opcode::InsertValue, self.type_of(*member), &operands)
                    .into()
            }
        };
    }

    pub(super) fn unexpanded_members(&self, value: Value) -> Values {
        if let Some(inst) = value.as_inst() {
            return Values::from(self.out.body.operands(inst));
        }
        let count = self
            .module
            .types
            .member_count(self.type_of(value))
            .expect("members");
        let member = |index| self.module.constant_member(value, index);
        (0..count)
            .map(|index| member(index).expect("expressions are expanded first"))
            .collect()
    }

    pub(super) fn constant_members(&mut self, value: Value) -> Values {
        let members = self.unexpanded_members(value);
        members
            .into_iter()
            .map(|member| self.expand_constant(member))
            .collect()
    }

    fn constant_words(&mut self, value: Value) -> Values {
        let (module, ty) = (self.module, self.type_of(value));
        let (word, count) = self.word_layout(ty);
        match (module.interned(value), module.as_unsigned(value)) {
            (_, Some(number)) => SmallVec::inline([module.int(word, number as i64)]),
            (Some(Constant::WideInt { words, .. }), _) => words
                .iter()
                .map(|&it| module.int(word, it as i64))
                .collect(),
            _ if !module.is_zero(value) && !module.is_undefined(value) => {
                SmallVec::inline([self.refuse(word, "a global with a 32-bit address")])
            }
            // Zero suits `undef` better than anything: most operations on it fold away.
            _ => smallvec::from_elem(module.int(word, 0), count),
        }
    }

    /// Computes a constant expression that the selector does not take.
    pub(super) fn expand_constant(&mut self, value: Value) -> Value {
        if self.target.takes_operand(value) {
            return value;
        }
        if let Some(&known) = self.expanded_constants.get(&value) {
            return known;
        }
        let module = self.module;
        let expanded = match module.interned(value) {
            Some(Constant::Expression(it)) => {
                if !it
                    .operands
                    .iter()
                    .all(|&part| self.check_type(module.constant_type(part)))
                {
                    return module.poison(it.ty);
                }
                let operands: Values = it
                    .operands
                    .iter()
                    .map(|&it| self.expand_constant(it))
                    .collect();
                self.lower(Operation {
                    detail: it.detail,
                    ..Operation::new(it.opcode, it.ty, &operands)
                })
            }
            _ => {
                let lanes = self.constant_members(value);
                self.vector_of(self.type_of(value), &lanes)
            }
        };
        self.expanded_constants.insert(value, expanded);
        expanded
    }

    fn travel(&self, ty: Type, form: Form) -> Travel {
        let Some((element, len)) = self.module.types.as_vector(ty) else {
            return Travel::AsHeld;
        };
        let widened = |least_bits: u32| {
            let bits = (128 / len.next_power_of_two())
                .max(least_bits.next_power_of_two())
                .max(8);
            Travel::Widened(self.integers_like(ty, bits))
        };
        let register_bytes = if self.target.has(Features::AVX) {
            32
        } else {
            16
        };
        let fits = |bits: u32| {
            len.is_power_of_two() && len * bits.div_ceil(8).next_power_of_two() <= register_bytes
        };
        match (self.target.shape(ty), self.module.types.int_bits(element)) {
            (Shape::Mask, _) if form == Form::Local => widened(1),
            _ if form == Form::Local || len == 1 => Travel::AsHeld,
            _ if is_short(element) && len < 8 => Travel::AsHeld,
            (Shape::Mask, _) if fits(1) => widened(1),
            (Shape::Mask, _) => Travel::Apart,
            (Shape::Members, Some(bits @ ..64)) if fits(bits) => widened(bits),
            (Shape::Members, None)
                if len.is_power_of_two() && self.module.types.is_pointer(element) =>
            {
                Travel::Widened(self.integers_like(ty, 64))
            }
            // Another length travels whole only if the next power of two fills exactly one register.
            _ => match self.target.packing(ty).filter(|_| !len.is_power_of_two()) {
                Some(it) if it.bytes().next_power_of_two() != it.register_bytes => Travel::Apart,
                _ => Travel::AsHeld,
            },
        }
    }

    /// The type of each lane of a mask between blocks.
    pub(super) fn usual_mask_lane(&self, ty: Type) -> Type {
        let Travel::Widened(wide) = self.travel(ty, Form::Local) else {
            unreachable!("no mask")
        };
        self.module.types.scalar_of(wide)
    }

    fn member_types(&self, ty: Type) -> Types {
        let types = &self.module.types;
        let indices = 0..types.member_count(ty).expect("members");
        indices
            .map(|index| types.member(ty, index).expect("a member"))
            .collect()
    }

    pub(super) fn register_types(&self, ty: Type, form: Form) -> Types {
        match (self.travel(ty, form), self.target.shape(ty)) {
            (Travel::Widened(wide), _) => self.register_types(wide, form),
            (Travel::Apart, _) | (_, Shape::Members) => self
                .member_types(ty)
                .into_iter()
                .flat_map(|it| self.register_types(it, form))
                .collect(),
            (_, Shape::Words) => {
                let (word, count) = self.word_layout(ty);
                smallvec::from_elem(word, count)
            }
            (_, Shape::Packed) => {
                let packing = self.packing(ty);
                smallvec::from_elem(
                    self.register_type(packing.lane, packing.register_bytes),
                    packing.registers() as usize,
                )
            }
            _ => SmallVec::inline([ty]),
        }
    }

    /// The legal values that make up `value`.
    pub(super) fn flatten(&mut self, value: Value, form: Form) -> Values {
        let (value, ty) = (self.expand_constant(value), self.type_of(value));
        let members = match (self.travel(ty, form), self.target.shape(ty)) {
            (Travel::Widened(wide), _) => {
                let is_pointer = self
                    .module
                    .types
                    .is_pointer(self.module.types.scalar_of(ty));
                SmallVec::inline([self.cast(
                    if is_pointer {
                        Opcode::PtrToInt
                    } else {
                        Opcode::SExt
                    },
                    value,
                    wide,
                )])
            }
            (Travel::Apart, _) => self.elements(value),
            (_, Shape::Members) => self.parts(value),
            _ => return self.parts(value),
        };
        members
            .into_iter()
            .flat_map(|member| self.flatten(member, form))
            .collect()
    }

    /// Undoes `flatten`.
    pub(super) fn assemble(
        &mut self,
        ty: Type,
        form: Form,
        registers: &mut dyn Iterator<Item = Value>,
    ) -> Value {
        match (self.travel(ty, form), self.target.shape(ty)) {
            (Travel::Widened(wide), _) => {
                let lanes = self.assemble(wide, form, registers);
                let is_pointer = self
                    .module
                    .types
                    .is_pointer(self.module.types.scalar_of(ty));
                match form {
                    Form::Local => self.join(ty, &[lanes]),
                    Form::Passed if is_pointer => self.cast(Opcode::IntToPtr, lanes, ty),
                    Form::Passed => self.cast(Opcode::Trunc, lanes, ty),
                }
            }
            (Travel::Apart, _) | (_, Shape::Members) => {
                let types = self.member_types(ty);
                let members: Values = types
                    .iter()
                    .map(|&it| self.assemble(it, form, registers))
                    .collect();
                self.whole_of(ty, &members)
            }
            _ => {
                let parts: Values = registers
                    .take(self.register_types(ty, form).len())
                    .collect();
                self.join(ty, &parts)
            }
        }
    }

    /// The struct, array or vector that has `members`.
    pub(super) fn whole_of(&mut self, ty: Type, members: &[Value]) -> Value {
        match self.target.shape(ty) {
            Shape::Members => self.join(ty, members),
            _ => self.vector_of(ty, members),
        }
    }

    /// Reads each member of a tuple that a legal instruction gives.
    pub(super) fn untuple(&mut self, tuple: Value) -> Values {
        let count = self
            .module
            .types
            .member_count(self.type_of(tuple))
            .expect("a tuple");
        (0..count as u32)
            .map(|index| self.out.extract_value(tuple, index))
            .collect()
    }
}
