//! Operations on vectors of any length: register by register where the lanes suit one, and
//! otherwise element by element.

mod cast;
mod lanes;
mod mask;
mod shuffle;

use sheaf_core::ir::{Intrinsic, Opcode, Predicate, Type, TypeData, Value};

use super::build::Operation;
use super::float::is_short;
use super::legality::Shape;
use super::{Legalizer, Values};

impl Legalizer<'_> {
    pub(super) fn lower_vector(&mut self, operation: Operation<'_>) -> Value {
        use Opcode::*;
        let Operation {
            opcode,
            ty,
            operands,
            ..
        } = operation;
        let source = self.type_of(operands[0]);
        let is_apart = |ty| self.is_vector(ty) && self.target.shape(ty) == Shape::Members;
        let has_short_floats = [ty, source]
            .iter()
            .any(|&it| is_short(self.module.types.scalar_of(it)));
        let lowered = match opcode {
            ExtractElement => Some(self.extract_at(operands[0], operands[1])),
            InsertElement => Some(self.insert_at(operands[0], operands[1], operands[2])),
            ShuffleVector => Some(self.lower_shuffle(operation)),
            _ if is_apart(ty) || is_apart(source) => None,
            Select => Some(self.blend(operands[0], operands[1], operands[2])),
            FNeg => Some(self.change_sign(Xor, operands[0])),
            _ if has_short_floats => None,
            ICmp | FCmp => Some(self.compare_lanes(operation)),
            GetElementPtr => Some(self.vector_address(operation)),
            _ if opcode.is_cast() => self.cast_lanes(opcode, operands[0], ty),
            _ if self.target.shape(ty) == Shape::Mask => {
                Some(self.combine_masks(opcode, operands[0], operands[1]))
            }
            UDiv | SDiv | URem | SRem => self.divide_by_constant(opcode, operands[0], operands[1]),
            FRem => None,
            _ => {
                let needs_avx2 = matches!(opcode, Add | Sub | Mul | Shl | LShr | AShr);
                Some(self.lanewise(ty, operands, needs_avx2, |it, registers| {
                    it.raw_like(opcode, registers)
                }))
            }
        };
        lowered.unwrap_or_else(|| {
            self.elementwise(ty, operands, |it, ty, operands| {
                it.lower(Operation {
                    ty,
                    operands,
                    ..operation
                })
            })
        })
    }

    /// Makes a vector, or a struct of vectors, by applying `scalar` to the corresponding elements of
    /// `operands`. An operand that is no vector goes to each.
    pub(super) fn elementwise(
        &mut self,
        ty: Type,
        operands: &[Value],
        mut scalar: impl FnMut(&mut Self, Type, &[Value]) -> Value,
    ) -> Value {
        let types = &self.module.types;
        let lists: Vec<Values> = operands.iter().map(|&it| self.elements(it)).collect();
        let len = lists.iter().map(|it| it.len()).max().expect("an operand");
        let fields = match &types[ty] {
            TypeData::Struct { fields, .. } => Some(fields),
            _ => None,
        };
        let element = fields.map_or(types.scalar_of(ty), |fields| {
            types.tuple(
                &fields
                    .iter()
                    .map(|&it| types.scalar_of(it))
                    .collect::<Vec<_>>(),
            )
        });
        let results: Values = (0..len)
            .map(|lane| {
                scalar(
                    self,
                    element,
                    &lists
                        .iter()
                        .map(|it| it[lane % it.len()])
                        .collect::<Values>(),
                )
            })
            .collect();
        let Some(fields) = fields else {
            return self.vector_of(ty, &results);
        };
        let vectors: Values = (0..fields.len())
            .map(|index| {
                let elements: Values = results.iter().map(|&it| self.member(it, index)).collect();
                self.vector_of(fields[index], &elements)
            })
            .collect();
        self.join(ty, &vectors)
    }

    /// Makes a packed vector by applying `combine` to the corresponding registers of `operands`,
    /// whose lanes all have one width.
    pub(super) fn lanewise(
        &mut self,
        ty: Type,
        operands: &[Value],
        needs_avx2: bool,
        mut combine: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let bytes = self.working_bytes(ty, needs_avx2);
        let lists: smallvec::SmallVec<Values, 3> =
            operands.iter().map(|&it| self.pieces(it, bytes)).collect();
        let results: Values = (0..lists[0].len())
            .map(|index| combine(self, &lists.iter().map(|it| it[index]).collect::<Values>()))
            .collect();
        self.join_pieces(ty, &results)
    }

    fn vector_address(&mut self, operation: Operation<'_>) -> Value {
        let (types, ty) = (&self.module.types, operation.ty);
        let integers = self.integers_like(ty, 64);
        let sheaf_core::ir::Detail::Element(mut indexed) = operation.detail else {
            unreachable!("no getelementptr")
        };
        let base = self.broadcast(ty, operation.operands[0]);
        let mut address = self.cast(Opcode::PtrToInt, base, integers);
        for (depth, &index) in operation.operands[1..].iter().enumerate() {
            let offset = if depth > 0 && matches!(types[indexed], TypeData::Struct { .. }) {
                let field = self.uniform_number(index).expect("a constant field");
                let offset = types.member_offset(indexed, field);
                indexed = types.member(indexed, field).expect("a field");
                self.int(integers, offset as i64)
            } else {
                if depth > 0 {
                    indexed = types.member(indexed, 0).expect("a sequence");
                }
                let index = self.resize_to(Opcode::SExt, index, 64);
                let offset = match types.size(indexed) {
                    1 => index,
                    size if size.is_power_of_two() => {
                        self.binary_with(Opcode::Shl, index, size.ilog2())
                    }
                    size => self.binary_with(Opcode::Mul, index, size as i64),
                };
                self.broadcast(integers, offset)
            };
            address = self.binary(Opcode::Add, address, offset);
        }
        self.cast(Opcode::IntToPtr, address, ty)
    }

    fn extract_at(&mut self, vector: Value, index: Value) -> Value {
        let (element, len) = self
            .module
            .types
            .as_vector(self.type_of(vector))
            .expect("a vector");
        match (self.uniform_number(index), self.shape_of(vector)) {
            (Some(index), _) if index >= len.into() => self.module.poison(element),
            (Some(index), _) => self.element(vector, index as u32),
            (None, Shape::Members | Shape::Mask) => {
                let (elements, index) = (
                    self.elements(vector),
                    self.resize(Opcode::ZExt, index, Type::I64),
                );
                elements
                    .iter()
                    .zip(0..)
                    .fold(elements[0], |found, (&element, lane)| {
                        let is_wanted = self.compare_with(Predicate::Eq, index, lane);
                        self.select(is_wanted, element, found)
                    })
            }
            (None, _) => {
                let (_, address) = self.spill_with_index(vector, index);
                self.load(element, address)
            }
        }
    }

    fn insert_at(&mut self, vector: Value, element: Value, index: Value) -> Value {
        let ty = self.type_of(vector);
        let (_, len) = self.module.types.as_vector(ty).expect("a vector");
        match (self.uniform_number(index), self.shape_of(vector)) {
            (Some(index), _) if index >= len.into() => self.module.poison(ty),
            (Some(index), _) => self.with_element(vector, element, index as u32),
            (None, Shape::Members | Shape::Mask) => {
                let (mut elements, index) = (
                    self.elements(vector),
                    self.resize(Opcode::ZExt, index, Type::I64),
                );
                for (old, lane) in elements.iter_mut().zip(0..) {
                    let is_wanted = self.compare_with(Predicate::Eq, index, lane);
                    *old = self.select(is_wanted, element, *old);
                }
                self.vector_of(ty, &elements)
            }
            (None, _) => {
                let (buffer, address) = self.spill_with_index(vector, index);
                self.store(element, address);
                self.load(ty, buffer)
            }
        }
    }

    /// Too large an index gives poison, but must not reach outside the buffer.
    fn spill_with_index(&mut self, vector: Value, index: Value) -> (Value, Value) {
        let (packing, buffer) = (self.packing(self.type_of(vector)), self.spill(vector));
        let (index, last) = (
            self.resize(Opcode::ZExt, index, Type::I64),
            self.int(Type::I64, (packing.len - 1).into()),
        );
        let index = match packing.len.is_power_of_two() {
            true => self.binary(Opcode::And, index, last),
            false => self.intrinsic(Intrinsic::UMin, &[index, last]),
        };
        (buffer, self.element_address(packing.lane, buffer, index))
    }
}
