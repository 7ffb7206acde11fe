//! The operations that legal IR has beyond LLVM's.

use sheaf_core::ir::{Body, Detail, Inst, Opcode, Type, Value, ValueKind};

use super::{Legalizer, Values};

sheaf_core::keywords! {
    /// What an [`Opcode::Primitive`] does. A *mask* is a vector of integers that are each 0 or -1.
    pub enum Primitive {
        /// `[left words..., right words...]`, lowest first. Gives a tuple of words.
        AddWords "add words",
        SubWords "subtract words",
        /// As `AddWords`, with a predicate that is no equality. Gives an `i1`.
        CompareWords "compare words",
        /// `[left, right]`. Gives the low and the high word of the product.
        MulUnsigned "multiply unsigned",
        MulSigned "multiply signed",
        /// `[float]`, rounded to an `i64` in the current mode.
        RoundToInt "round to integer",

        /// `[lanes...]`.
        Build "build",
        /// `[left, right]`, with a predicate. Gives a mask.
        Compare "compare",
        /// `[mask, if set, if clear]`, all with lanes of one width.
        Blend "blend",
        /// `[vector]`. Gives the top bit of each lane, in an `i32`.
        Signs "signs",
        /// `[16 bytes, first lane]`: as many lanes as the result has, extended.
        ZeroExtend "zero-extend",
        SignExtend "sign-extend",
        /// `[low, high]`, 16 bytes each: the lower half of every lane.
        Pack "pack",
        /// As `Pack`, of masks.
        PackMasks "pack masks",
        /// `[vector]`: the low lanes, converted between `i32`, `float` and `double`.
        Convert "convert",
        /// `[left, right]`: the upper half of each product of `i16` or `i32` lanes.
        MulHighUnsigned "high unsigned product",
        MulHighSigned "high signed product",
        /// `[32 bytes, 0 or 1]`.
        Half "half",
        /// `[low 16 bytes, high 16 bytes]`.
        Concat "concatenate",
    }
}

impl Primitive {
    /// What `inst` does and its operands, if it is a primitive.
    #[inline]
    pub fn of(body: &Body, inst: Inst) -> Option<(Self, &[Value])> {
        if body.opcode(inst) != Opcode::Primitive {
            return None;
        }
        let (which, operands) = body.operands(inst).split_last()?;
        let ValueKind::SmallInt(_, which) = which.kind() else {
            unreachable!("a primitive ends in its number")
        };
        Some((Self::ALL[which as usize], operands))
    }

    /// The operands of `value`, if this primitive gives it.
    pub fn operands(self, body: &Body, value: Value) -> Option<&[Value]> {
        let (which, operands) = Self::of(body, value.as_inst()?)?;
        (which == self).then_some(operands)
    }
}

impl Legalizer<'_> {
    pub(super) fn primitive(&mut self, which: Primitive, ty: Type, operands: &[Value]) -> Value {
        self.primitive_with(which, ty, operands, Detail::None)
    }

    pub(super) fn primitive_with(
        &mut self,
        which: Primitive,
        ty: Type,
        operands: &[Value],
        detail: Detail,
    ) -> Value {
        let mut operands = Values::from(operands);
        operands.push(self.module.int(Type::I8, which as i64));
        self.out
            .emit(Opcode::Primitive, ty, &operands, detail)
            .into()
    }
}
