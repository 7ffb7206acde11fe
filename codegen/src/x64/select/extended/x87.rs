//! `x86_fp80`. A value rests in a vector register, where the allocator can see it. An expression
//! tree is computed on the x87 stack, which is empty again at its end.

use sheaf_core::ir::{Inst, Intrinsic, Opcode, Type, Value};

use super::constant_bytes;
use crate::Features;
use crate::machine::{Bank, VReg};
use crate::x64::instruction::{Address, Condition};
use crate::x64::select::Selector;
use crate::x64::select::condition::float_condition;
use crate::x64::table::Op;

/// The stack has eight registers, and each level of a tree takes at most one more.
const MAX_DEPTH: u32 = 5;

/// The field of the control word that rounds toward zero when it is full.
const ROUNDING: i32 = 3 << 10;

impl Selector<'_> {
    pub(super) fn x87_instruction(&mut self, inst: Inst) -> Option<VReg> {
        let (ty, source) = (self.body.ty(inst), self.body.operand(inst, 0));
        if ty == Type::FP80 {
            return self.compute(inst, 0).then(|| self.pop_extended());
        }
        self.push(source, 0);
        let (bank, bytes) = self.class(ty);
        let scratch = self.scratch();
        match ty {
            Type::FLOAT => self.single(Op::FstpSingle.of(4), scratch),
            Type::DOUBLE => self.single(Op::FstpDouble.of(4), scratch),
            _ if self.features.contains(Features::SSE3) => self.single(Op::Fisttp.of(4), scratch),
            _ => {
                let (saved, changed) = (scratch.offset(8), scratch.offset(10));
                let control = self.control_word(saved);
                let truncating = self.modify(Op::OrImmediate.of(4).with(ROUNDING), control);
                self.store(2, changed, truncating);
                self.single(Op::Fldcw.of(4), changed);
                self.single(Op::Fistp.of(4), scratch);
                self.single(Op::Fldcw.of(4), saved);
            }
        }
        Some(self.load(bank, bytes, scratch))
    }

    /// Sixteen bytes that hold nothing from one IR instruction to the next.
    pub(super) fn scratch(&mut self) -> Address {
        *self
            .scratch
            .get_or_insert_with(|| self.builder.frame_object(16, 16))
    }

    fn control_word(&mut self, place: Address) -> VReg {
        self.single(Op::Fnstcw.of(4), place);
        self.load(Bank::General, 2, place)
    }

    /// Pushes the result of `inst`, if it is an operation of the x87 unit.
    fn compute(&mut self, inst: Inst, depth: u32) -> bool {
        let (opcode, operands) = (self.body.opcode(inst), self.body.operands(inst));
        let (op, operands) = match (opcode, self.module.intrinsic(self.body, inst)) {
            (Opcode::FAdd, _) => (Op::Faddp, operands),
            (Opcode::FSub, _) => (Op::Fsubp, operands),
            (Opcode::FMul, _) => (Op::Fmulp, operands),
            (Opcode::FDiv, _) => (Op::Fdivp, operands),
            (Opcode::FNeg, _) => (Op::Fchs, operands),
            (_, Some(Intrinsic::Fabs)) => (Op::Fabs, &operands[1..2]),
            (_, Some(Intrinsic::Sqrt)) => (Op::Fsqrt, &operands[1..2]),
            (_, Some(Intrinsic::Rint)) => (Op::Frndint, &operands[1..2]),
            (Opcode::FPExt | Opcode::SIToFP, _) => {
                self.push(operands[0], depth);
                return true;
            }
            _ => return false,
        };
        for &operand in operands {
            self.push(operand, depth + 1);
        }
        self.bare(op.of(4));
        true
    }

    /// Pushes a float or an `i64`.
    fn push(&mut self, value: Value, depth: u32) {
        let ty = self.type_of(value);
        // Within one epoch nothing changes the rounding mode.
        let inner = value.as_inst().filter(|&it| {
            self.notes[it].uses == 1 && self.notes[it].epoch == self.notes[self.root].epoch
        });
        if ty == Type::FP80 && depth < MAX_DEPTH && inner.is_some_and(|it| self.compute(it, depth))
        {
            return;
        }
        let address = if let Some(load) = self.foldable_load(value) {
            self.address(self.body.operand(load, 0))
        } else if let Some(bytes) = constant_bytes(self, value) {
            self.literal(&bytes)
        } else {
            let (bytes, source, scratch) =
                (self.size_of(value), self.register(value), self.scratch());
            self.store(bytes, scratch, source);
            scratch
        };
        let op = match ty {
            Type::FP80 => Op::FldExtended,
            Type::DOUBLE => Op::FldDouble,
            Type::FLOAT => Op::FldSingle,
            _ => Op::Fild,
        };
        self.single(op.of(4), address);
    }

    pub(in crate::x64::select) fn push_extended(&mut self, value: VReg) {
        let scratch = self.scratch();
        self.store(16, scratch, value);
        self.single(Op::FldExtended.of(4), scratch);
    }

    /// Takes an `x86_fp80` off the x87 stack.
    pub(in crate::x64::select) fn pop_extended(&mut self) -> VReg {
        let scratch = self.scratch();
        self.single(Op::FstpExtended.of(4), scratch);
        self.load_ten_bytes(scratch)
    }

    /// In the two pieces that `fstp` writes, so that the processor can forward them.
    pub(super) fn load_ten_bytes(&mut self, address: Address) -> VReg {
        let significand = self.load(Bank::Vector, 8, address);
        self.binary(Op::Pinsrw.of(16).with(4), significand, address.offset(8))
    }

    pub(super) fn store_ten_bytes(&mut self, value: Value, address: Address) {
        let source = self.register(value);
        let exponent = self.unary(Op::Pextrw.of(4).with(4), source);
        self.store(8, address, source);
        self.store(2, address.offset(8), exponent);
    }

    pub(super) fn compare_x87(&mut self, compare: Inst) -> Condition {
        let (condition, swaps) =
            float_condition(self.body.predicate(compare)).expect("a real test");
        let [left, right] = self.body.leading(compare);
        for operand in if swaps { [left, right] } else { [right, left] } {
            self.push(operand, 1);
        }
        self.bare(Op::Fucomip.of(4));
        self.bare(Op::FstpTop.of(4));
        condition
    }

    pub(super) fn round_to_integer(&mut self, value: Value) -> VReg {
        let op = match self.type_of(value) {
            Type::FLOAT => Op::Cvtss2si,
            Type::DOUBLE => Op::Cvtsd2si,
            _ => {
                self.push(value, 0);
                let scratch = self.scratch();
                self.single(Op::Fistp.of(4), scratch);
                return self.load(Bank::General, 8, scratch);
            }
        };
        let source = self.input(value);
        self.unary(op.of(8), source)
    }

    /// The processor's modes 0 to 3 are C's 1, 3, 2 and 0.
    pub(super) fn rounding_mode(&mut self) -> VReg {
        let scratch = self.scratch();
        let control = self.control_word(scratch);
        let field = self.modify(Op::AndImmediate.of(4).with(ROUNDING), control);
        let (place, table) = (
            self.shift_by(Op::ShrImmediate, 4, field, 9),
            self.constant(0b00_10_11_01),
        );
        let modes = self.shift_by_register(Op::Shr.of(4), &[table], place);
        self.modify(Op::AndImmediate.of(4).with(3), modes)
    }
}
