//! Reductions and masked accesses.

use sheaf_core::ir::{Flags, Intrinsic, Opcode, Predicate, Type, Value};

use crate::legalize::Legalizer;
use crate::legalize::legality::Shape;

impl Legalizer<'_> {
    pub(super) fn reduce(&mut self, intrinsic: Intrinsic, mut vector: Value) -> Value {
        if self.shape_of(vector) == Shape::Mask {
            return self.reduce_mask(intrinsic, vector);
        }
        while let Some(len) = self
            .target
            .packing(self.type_of(vector))
            .map(|it| it.len)
            .filter(|it| it % 2 == 0)
        {
            if len == 2 {
                let swapped = self.pick(vector, [1, 0]);
                let both = self.reduction_step(intrinsic, vector, swapped);
                return self.element(both, 0);
            }
            let [low, high] = [0..len / 2, len / 2..len].map(|lanes| self.pick(vector, lanes));
            vector = self.reduction_step(intrinsic, low, high);
        }
        let elements = self.elements(vector).into_iter();
        elements
            .reduce(|all, next| self.reduction_step(intrinsic, all, next))
            .expect("an element")
    }

    /// Without `reassoc`, the order of the elements counts.
    pub(super) fn reduce_floats(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[Value],
        flags: Flags,
    ) -> Value {
        let terms = match flags.contains(Flags::REASSOC) {
            true => smallvec::from_elem(self.reduce(intrinsic, arguments[1]), 1),
            false => self.elements(arguments[1]),
        };
        terms.into_iter().fold(arguments[0], |all, next| {
            self.reduction_step(intrinsic, all, next)
        })
    }

    fn reduction_step(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> Value {
        use Intrinsic::*;
        let step = match intrinsic {
            ReduceAdd => Ok(Opcode::Add),
            ReduceMul => Ok(Opcode::Mul),
            ReduceAnd => Ok(Opcode::And),
            ReduceOr => Ok(Opcode::Or),
            ReduceXor => Ok(Opcode::Xor),
            ReduceFAdd => Ok(Opcode::FAdd),
            ReduceFMul => Ok(Opcode::FMul),
            ReduceSMax => Err(SMax),
            ReduceSMin => Err(SMin),
            ReduceUMax => Err(UMax),
            ReduceUMin => Err(UMin),
            ReduceFMax => Err(Maxnum),
            ReduceFMin => Err(Minnum),
            ReduceFMaximum => Err(Maximum),
            _ => Err(Minimum),
        };
        match step {
            Ok(opcode) => self.binary(opcode, left, right),
            Err(intrinsic) => self.intrinsic(intrinsic, &[left, right]),
        }
    }

    fn reduce_mask(&mut self, intrinsic: Intrinsic, mask: Value) -> Value {
        use Intrinsic::*;
        let (_, len) = self
            .module
            .types
            .as_vector(self.type_of(mask))
            .expect("a vector");
        let bits = self.bitcast(mask, self.module.types.int(len));
        match intrinsic {
            ReduceOr | ReduceUMax | ReduceSMin => self.compare_with(Predicate::Ne, bits, 0),
            ReduceAdd | ReduceXor => {
                let count = self.intrinsic(Ctpop, &[bits]);
                self.cast(Opcode::Trunc, count, Type::I1)
            }
            _ => self.compare_with(Predicate::Eq, bits, -1),
        }
    }

    pub(super) fn lower_masked(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> Value {
        match (intrinsic, arguments) {
            (Intrinsic::MaskedLoad | Intrinsic::MaskedGather, &[address, .., mask, otherwise]) => {
                self.access_lanes(Opcode::Load, otherwise, address, mask, false)
            }
            (_, &[value, address, .., mask]) => {
                self.access_lanes(Opcode::Store, value, address, mask, false)
            }
            _ => unreachable!("the verifier checks the arguments"),
        }
    }

    /// Loads or stores the elements of `vector` that `mask` enables. `address` is a vector, or the
    /// start of an array, in which disabled elements take no room if it `is_dense`.
    pub(super) fn access_lanes(
        &mut self,
        opcode: Opcode,
        vector: Value,
        address: Value,
        mask: Value,
        is_dense: bool,
    ) -> Value {
        let ty = self.type_of(vector);
        let (element, bits) = (self.module.types.scalar_of(ty), self.width(ty));
        let is_array = !self.is_vector(self.type_of(address));
        if is_array && u64::from(bits) != 8 * self.module.types.size(element) {
            return self.refuse(ty, "a masked access to elements of an odd size");
        }
        let (mut elements, mut index) = (self.elements(vector), self.int(Type::I64, 0));
        for (value, lane) in elements.iter_mut().zip(0..) {
            let is_enabled = self.element(mask, lane);
            let place = if is_array {
                self.element_address(element, address, index)
            } else {
                self.element(address, lane)
            };
            *value = self.when(is_enabled, *value, |it| match opcode {
                Opcode::Load => it.load(element, place),
                _ => {
                    it.store(*value, place);
                    *value
                }
            });
            let step = self.cast(
                Opcode::ZExt,
                if is_dense { is_enabled } else { Value::TRUE },
                Type::I64,
            );
            index = self.binary(Opcode::Add, index, step);
        }
        self.vector_of(ty, &elements)
    }
}
