//! Vectors of `i1`. Each keeps the lane width of the comparison that made it until a user wants another.

use sheaf_core::ir::{Opcode, Predicate, Type, Value};

use crate::legalize::build::Operation;
use crate::legalize::legality::Shape;
use crate::legalize::{Legalizer, Primitive, Values};

impl Legalizer<'_> {
    /// The mask as a vector of integers: of type `lane`, or else of whichever is at hand.
    pub(in crate::legalize) fn mask_lanes(&mut self, mask: Value, lane: Option<Type>) -> Value {
        let (module, ty) = (self.module, self.type_of(mask));
        let Some(held) = mask.as_inst().map(|it| self.out.body.operand(it, 0)) else {
            let mut bits = self.constant_members(mask);
            bits.iter_mut()
                .filter(|it| module.is_undefined(**it))
                .for_each(|it| *it = Value::FALSE);
            let lane = lane.unwrap_or_else(|| self.usual_mask_lane(ty));
            return self.vector_of(module.types.shaped_like(ty, lane), &bits);
        };
        match lane.map(|lane| module.types.shaped_like(ty, lane)) {
            Some(wanted) if self.width(wanted) < self.width_of(held) => {
                self.narrow(held, wanted, Primitive::PackMasks)
            }
            Some(wanted) => self.cast(Opcode::SExt, held, wanted),
            None => held,
        }
    }

    /// Masks with lanes of one width.
    pub(super) fn matching_masks<const N: usize>(&mut self, masks: [Value; N]) -> [Value; N] {
        let model = masks
            .iter()
            .find(|it| !it.is_constant())
            .unwrap_or(&masks[0]);
        let model = self.mask_lanes(*model, None);
        let lane = self.module.types.scalar_of(self.type_of(model));
        masks.map(|it| self.mask_lanes(it, Some(lane)))
    }

    pub(super) fn combine_masks(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        let lanes = self.matching_masks([left, right]);
        let combined = self.binary(opcode, lanes[0], lanes[1]);
        self.join(self.type_of(left), &[combined])
    }

    pub(super) fn compare_lanes(&mut self, operation: Operation<'_>) -> Value {
        let (predicate, mut operands) = (operation.predicate(), operation.leading::<2>());
        if matches!(predicate, Predicate::FFalse | Predicate::FTrue) {
            return self.int(operation.ty, (predicate == Predicate::FTrue).into());
        }
        if self.shape_of(operands[0]) == Shape::Mask {
            operands = self.matching_masks(operands);
        }
        let ty = self.integers_like(operation.ty, self.width_of(operands[0]));
        let lanes = self.lanewise(ty, &operands, !predicate.is_float(), |it, pair| {
            let register = it.integers_like(it.type_of(pair[0]), it.width(ty));
            it.primitive_with(Primitive::Compare, register, pair, operation.detail)
        });
        self.join(operation.ty, &[lanes])
    }

    pub(super) fn blend(&mut self, mask: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.type_of(if_true);
        let is_mask = self.target.shape(ty) == Shape::Mask;
        let operands = match is_mask {
            true => self.matching_masks([mask, if_true, if_false]),
            false => [
                self.mask_lanes(mask, Some(self.module.types.int(self.width(ty)))),
                if_true,
                if_false,
            ],
        };
        let needs_avx2 = self.width_of(operands[0]) < 32;
        let blended = self.lanewise(
            self.type_of(operands[1]),
            &operands,
            needs_avx2,
            |it, registers| it.primitive(Primitive::Blend, it.type_of(registers[1]), registers),
        );
        if is_mask {
            self.join(ty, &[blended])
        } else {
            blended
        }
    }

    /// The integer of type `ty` with one bit for each lane.
    pub(in crate::legalize) fn mask_bits(&mut self, mask: Value, ty: Type) -> Value {
        let mut lanes = self.mask_lanes(mask, None);
        let packing = self.packing(self.type_of(lanes));
        if packing.lane == Type::I16 || packing.registers() > 1 {
            lanes = self.mask_lanes(mask, Some(Type::I8));
        }
        let bytes = self.working_bytes(self.type_of(lanes), self.width_of(lanes) == 8);
        let (per_piece, mut fields) = (8 * bytes / self.width_of(lanes), Values::new());
        for (piece, first) in self
            .pieces(lanes, bytes)
            .into_iter()
            .zip((0..).step_by(per_piece as usize))
        {
            let signs = self.primitive(Primitive::Signs, Type::I32, &[piece]);
            fields.push(self.resize_to(Opcode::Trunc, signs, per_piece.min(packing.len - first)));
        }
        match fields[..] {
            [only] => only,
            _ => self.concatenate(&fields, ty),
        }
    }

    /// Copies each byte of `bits` to eight lanes, and tests one bit in each.
    pub(in crate::legalize) fn mask_from_bits(&mut self, ty: Type, bits: Value) -> Value {
        let (module, len) = (self.module, self.width_of(bits));
        let whole = self.resize_to(Opcode::ZExt, bits, len.next_multiple_of(32));
        let bytes = self.bitcast(
            whole,
            module.types.vector(Type::I8, len.next_multiple_of(32) / 8),
        );
        let spread = self.pick(bytes, (0..len).map(|lane| lane / 8));
        let weights: Values = (0..len)
            .map(|lane| module.int(Type::I8, 1 << (lane % 8)))
            .collect();
        let weights = module.aggregate(self.integers_like(ty, 8), &weights);
        let tested = self.binary(Opcode::And, spread, weights);
        self.compare(Predicate::Eq, tested, weights)
    }
}
