//! Writes the instructions inside a block, and the moves that the allocator put between them.

use sheaf_core::store::Handle;

use super::Emitter;
use crate::code::{Relocation, RelocationKind, Target};
use crate::machine::{self, Bank, MachineInst, Move, Operand, Register, Slot, Source};
use crate::x64::encode::{self, Fields, Location, Place, Reach};
use crate::x64::encoding::{Form, Properties};
use crate::x64::instruction::{Anchor, Condition, Instruction, Memory};
use crate::x64::registers::{RAX, RBP, RDX, RSP};
use crate::x64::sequences::SEQUENCES;
use crate::x64::table::Op;

/// How far to look for the next reader or writer of the flags.
const MAX_FLAGS_DISTANCE: usize = 12;

#[inline]
pub fn register(operand: Operand) -> Register {
    operand.register.expect("the operand is in a register")
}

/// The condition of a conditional move, whose immediate tells if the allocator has swapped its sources.
fn condition(instruction: &Instruction, operands: &[Operand]) -> Condition {
    match operands[1].value.index() == instruction.immediate as usize {
        true => instruction.condition,
        false => instruction.condition.negated(),
    }
}

impl Emitter<'_> {
    pub(super) fn instruction(&mut self, inst: MachineInst) {
        let (instruction, operands) = (&self.instructions[inst], self.function.operands(inst));
        let row = instruction.op.encoding();
        let at = |index: usize| register(operands[index]);
        match row.form {
            Form::Bare => self.single(*instruction, RAX),
            Form::Single => {
                match (instruction.op, instruction.size) {
                    (Op::Div, _) => self.pair(Op::XorSelf.of(4), RDX, RDX),
                    (Op::Idiv, 4) => self.bare(Op::Cdq),
                    (Op::Idiv, _) => self.bare(Op::Cqo),
                    _ => {}
                }
                self.encode_single(inst, instruction);
            }
            Form::Modify if instruction.memory.is_some() => self.encode_single(inst, instruction),
            Form::Nullary | Form::Unary => {
                self.define(instruction, at(0), &operands[1..], Some(inst));
            }
            Form::Extract if instruction.memory.is_none() => self.pair(*instruction, at(1), at(0)),
            Form::Pair | Form::Extract => self.encode(instruction, at(0), RAX, &operands[1..]),
            Form::Modify => self.modify(inst, instruction, at(0), at(1)),
            Form::Binary if row.adds_condition => {
                self.binary(
                    inst,
                    &instruction.when(condition(instruction, operands)),
                    operands,
                );
            }
            Form::Binary => self.binary(inst, instruction, operands),
            Form::Blend if self.has_avx => {
                let mask = i32::from(at(operands.len() - 1).number()) << 4;
                self.encode(&instruction.with(mask), at(0), at(1), &operands[2..]);
            }
            Form::Blend => self.binary(inst, instruction, operands),
            Form::Funnel => {
                self.copy(instruction.size, at(0), at(1));
                self.pair(*instruction, at(2), at(0));
            }
            Form::Ternary => {
                self.copy(instruction.size, at(0), at(1));
                self.encode(instruction, at(0), at(2), &operands[3..]);
            }
            Form::Pseudo => self.pseudo(inst, instruction, operands),
        }
    }

    fn pseudo(&mut self, inst: MachineInst, instruction: &Instruction, operands: &[Operand]) {
        let at = |index: usize| register(operands[index]);
        match instruction.op {
            Op::Arrive => {}
            Op::Call => self.call(inst),
            Op::Assembly => {
                self.assembly(instruction, operands);
                self.tails.cut();
            }
            Op::Sequence => {
                let bytes = SEQUENCES[instruction.immediate as usize].bytes;
                self.code.text.extend_from_slice(bytes);
            }
            Op::Copy => self.copy(instruction.size, at(0), at(1)),
            Op::SelectVector => {
                let (result, mut chosen, mut condition) =
                    (at(0), at(2), condition(instruction, operands));
                match result == chosen {
                    true => (chosen, condition) = (at(1), condition.negated()),
                    false => self.copy(instruction.size, result, at(1)),
                }
                self.code.text.extend([0x70 + condition.negated() as u8, 0]);
                let start = self.code.text.len();
                self.copy(instruction.size, result, chosen);
                self.code.text[start - 1] = (self.code.text.len() - start) as u8;
            }
            Op::AllocateStack => self.allocate_stack(at(0), at(1), instruction.immediate as u32),
            Op::SaveStack => self.copy(8, at(0), RSP),
            Op::RestoreStack => self.copy(8, RSP, at(0)),
            Op::ThreadLocal => self.thread_local(instruction),
            _ => self.define(instruction, at(0), &[], Some(inst)),
        }
    }

    /// Writes an instruction that could be a recipe, before `before` or else on an edge.
    fn define(
        &mut self,
        instruction: &Instruction,
        result: Register,
        inputs: &[Operand],
        before: Option<MachineInst>,
    ) {
        let row = instruction.op.encoding();
        match instruction.op {
            Op::Undefined => {}
            Op::Constant => match instruction.constant_value() {
                0 if before.is_none_or(|inst| self.flags_are_dead_before(inst)) => {
                    self.pair(Op::XorSelf.of(4), result, result);
                }
                value => encode::load_immediate(&mut self.code.text, result, value),
            },
            Op::SymbolValue => self.symbol_value(instruction, result),
            _ if row.form == Form::Nullary => {
                self.write(instruction, result, result, result.into());
            }
            _ if row.has(Properties::MERGES) => {
                let source = inputs.first().and_then(|input| input.register);
                let source = source.filter(|it| it.bank() == Bank::Vector);
                let merged = source.filter(|&it| self.has_avx || it == result);
                if merged.is_none() {
                    self.write(&Op::XorpsSelf.of(16), result, result, result.into());
                }
                self.encode(instruction, result, merged.unwrap_or(result), inputs);
            }
            _ => self.encode(instruction, result, RAX, inputs),
        }
    }

    fn modify(
        &mut self,
        inst: MachineInst,
        instruction: &Instruction,
        result: Register,
        source: Register,
    ) {
        if instruction.op.encoding().uses_vex(self.has_avx) {
            self.write(instruction, RAX, result, source.into());
            return;
        }
        if result != source {
            let sum = match (instruction.op, instruction.immediate) {
                (Op::AddImmediate, addend) => Some(Place::at(source, addend)),
                (Op::Inc, _) => Some(Place::at(source, 1)),
                (Op::Dec, _) => Some(Place::at(source, -1)),
                (Op::ShlImmediate, 1) => Some(Place::indexed(source, source, 1)),
                _ => None,
            };
            if let Some(sum) = sum.filter(|_| self.flags_are_dead_after(inst)) {
                return self.pair(Op::Lea.of(instruction.size), result, sum);
            }
            self.copy(instruction.size, result, source);
        }
        self.single(*instruction, result);
    }

    fn binary(&mut self, inst: MachineInst, instruction: &Instruction, operands: &[Operand]) {
        let (result, left) = (register(operands[0]), register(operands[1]));
        if result != left && !instruction.op.encoding().uses_vex(self.has_avx) {
            let right = operands.get(2).and_then(|operand| operand.register);
            match right.filter(|_| instruction.memory.is_none()) {
                Some(right) if right == result => {
                    let swapped = instruction.when(instruction.condition.negated());
                    return self.pair(swapped, result, left);
                }
                Some(right) if instruction.op == Op::Add && self.flags_are_dead_after(inst) => {
                    // `rbp` and `r13` need a displacement as a base, but not as an index.
                    let sum = match left.number() & 7 == RBP.number() {
                        true => Place::indexed(right, left, 1),
                        false => Place::indexed(left, right, 1),
                    };
                    return self.pair(Op::Lea.of(instruction.size), result, sum);
                }
                _ => self.copy(instruction.size, result, left),
            }
        }
        self.encode(instruction, result, left, &operands[2..]);
    }

    /// Runs one of the allocator's moves, before `before` or else on an edge.
    pub(super) fn perform(&mut self, step: &Move, before: Option<MachineInst>) {
        use machine::Location::{Register as In, Slot as At};
        let bytes = self.function.values[step.value].bytes;
        let access = |register: Register, [general, aligned, unaligned]: [Op; 3]| match bytes {
            _ if register.bank() == Bank::General => general.of(bytes),
            16 if !self.plan.frame.realigns => aligned.of(bytes),
            _ => unaligned.of(bytes),
        };
        match (step.from, step.to) {
            (Source::Location(In(source)), In(result)) => self.copy(bytes, result, source),
            (Source::Location(At(slot)), In(result)) => {
                let load = access(result, [Op::Mov, Op::Movaps, Op::Movups]);
                self.pair(load, result, self.slot(slot));
            }
            (Source::Location(In(source)), At(slot)) => {
                let store = access(source, [Op::MovStore, Op::MovapsStore, Op::MovupsStore]);
                self.pair(store, source, self.slot(slot));
            }
            (Source::Recipe(recipe), In(result)) => {
                self.define(&self.instructions[recipe], result, &[], before);
            }
            (_, At(_)) => unreachable!("a move has a register at one end"),
        }
    }

    fn flags_are_dead_after(&self, inst: MachineInst) -> bool {
        self.flags_are_dead_before(MachineInst::new(inst.index() + 1))
    }

    /// Flags never live from one block into another.
    fn flags_are_dead_before(&self, inst: MachineInst) -> bool {
        const DECIDES: Properties = Properties::READS_FLAGS
            .union(Properties::WRITES_FLAGS)
            .union(Properties::TERMINATOR);
        let ahead = self.instructions.values()[inst.index()..].iter();
        let mut rows = ahead.take(MAX_FLAGS_DISTANCE).map(|it| it.op.encoding());
        rows.find(|row| row.has(DECIDES))
            .is_some_and(|row| !row.has(Properties::READS_FLAGS))
    }

    #[inline]
    pub(super) fn copy(&mut self, bytes: u8, result: Register, source: Register) {
        match result.bank() {
            _ if result == source => {}
            Bank::General => self.pair(Op::Mov.of(bytes.max(4)), result, source),
            Bank::Vector => self.pair(Op::Movaps.of(bytes.max(16)), result, source),
        }
    }

    pub(super) fn bare(&mut self, op: Op) {
        self.single(op.of(4), RAX);
    }

    #[inline]
    pub(super) fn single(&mut self, instruction: Instruction, place: impl Into<Place>) {
        self.write(&instruction, RAX, RAX, place.into());
    }

    #[inline]
    pub(super) fn pair(
        &mut self,
        instruction: Instruction,
        register: Register,
        place: impl Into<Place>,
    ) {
        self.write(&instruction, register, RAX, place.into());
    }

    /// A short jump to an offset within the same pseudo-instruction.
    pub(super) fn jump_back(&mut self, condition: Option<Condition>, offset: u32) {
        let distance = offset.wrapping_sub(self.offset() + 2);
        let opcode = condition.map_or(0xeb, |condition| 0x70 + condition as u8);
        self.code.text.extend([opcode, distance as u8]);
    }

    #[inline]
    fn write(
        &mut self,
        instruction: &Instruction,
        register: Register,
        extra: Register,
        place: Place,
    ) -> u32 {
        let fields = Fields {
            register: register.number(),
            extra: extra.number(),
            place,
        };
        encode::encode(&mut self.code.text, instruction, fields, self.has_avx)
    }

    /// Writes `instruction` on the input that the operands of `inst` start with.
    pub(super) fn encode_single(&mut self, inst: MachineInst, instruction: &Instruction) {
        self.encode(instruction, RAX, RAX, self.function.operands(inst));
    }

    /// Writes `instruction` on the input that `operands` start with.
    #[inline]
    fn encode(
        &mut self,
        instruction: &Instruction,
        register: Register,
        extra: Register,
        operands: &[Operand],
    ) {
        let Some(memory) = &instruction.memory else {
            let place = match self.allocation.location(operands[0]) {
                machine::Location::Register(register) => Place::Register(register),
                machine::Location::Slot(slot) => self.slot(slot),
            };
            self.write(instruction, register, extra, place);
            return;
        };
        let (location, symbol) = self.locate(memory, operands);
        let trailing = self.write(instruction, register, extra, Place::Memory(location));
        if let Some((target, kind)) = symbol {
            let to_end = (4 + trailing) as i32 * i32::from(location.reach == Reach::Relative);
            self.relocate(4 + trailing, kind, target, memory.displacement - to_end);
        }
    }

    /// The memory operand whose registers `operands` start with, and the relocation that it needs.
    #[inline]
    pub(super) fn locate(
        &self,
        memory: &Memory,
        operands: &[Operand],
    ) -> (Location, Option<(Target, RelocationKind)>) {
        let mut location = Location {
            base: memory.has_base.then(|| register(operands[0])),
            index: (memory.scale != 0).then(|| register(operands[usize::from(memory.has_base)])),
            scale: memory.scale,
            displacement: memory.displacement,
            reach: Reach::Shortest,
            segment: memory.segment,
            is_locked: memory.is_locked,
        };
        let (base, offset) = match memory.anchor {
            Anchor::None => return (location, None),
            Anchor::Object(object) => self.frame.object(object),
            Anchor::Incoming if self.is_framed => self.frame.locate(0),
            Anchor::Incoming => (RSP, 8),
            Anchor::Outgoing => (RSP, 0),
            Anchor::FramePointer => (RBP, 0),
            Anchor::Pool(offset) => {
                (location.displacement, location.reach) = (0, Reach::Relative);
                return (
                    location,
                    Some((Target::Pool(offset), RelocationKind::Relative32)),
                );
            }
            Anchor::Symbol(symbol) => {
                let (target, kind) = self.symbols[symbol];
                location.displacement = 0;
                location.reach = match kind {
                    RelocationKind::Absolute32Signed
                    | RelocationKind::TlsLocalExec
                    | RelocationKind::TlsModuleOffset => Reach::Long,
                    _ => Reach::Relative,
                };
                return (location, Some((target, kind)));
            }
        };
        let (base, displacement) = match memory.anchor {
            Anchor::Outgoing => (base, offset + memory.displacement),
            _ if !self.is_framed => (base, offset + memory.displacement),
            _ => self.frame.shortest(base, offset + memory.displacement),
        };
        (location.base, location.displacement) = (Some(base), displacement);
        (location, None)
    }

    #[inline]
    fn slot(&self, slot: Slot) -> Place {
        let (base, offset) = self.frame.slot(slot);
        let (base, offset) = self.frame.shortest(base, offset);
        Place::at(base, offset)
    }

    /// Relocates the field that starts `from_end` bytes before the end of the text.
    #[inline]
    pub(super) fn relocate(
        &mut self,
        from_end: u32,
        kind: RelocationKind,
        target: Target,
        addend: i32,
    ) {
        self.code.relocations.push(Relocation {
            offset: self.offset() - from_end,
            kind,
            target,
            addend,
        });
    }

    /// `mov result, symbol`, in as many bits as its relocation has.
    pub(super) fn symbol_value(&mut self, instruction: &Instruction, result: Register) {
        let (target, kind, addend) = self.symbol_of(instruction);
        match kind {
            RelocationKind::Absolute32 => encode::load_immediate(&mut self.code.text, result, 0),
            _ => encode::load_wide_immediate(&mut self.code.text, result, 0),
        }
        let bytes = if kind == RelocationKind::Absolute32 {
            4
        } else {
            8
        };
        self.relocate(bytes, kind, target, addend);
    }

    pub(super) fn symbol_of(&self, instruction: &Instruction) -> (Target, RelocationKind, i32) {
        let Some(Memory {
            anchor: Anchor::Symbol(symbol),
            displacement,
            ..
        }) = instruction.memory
        else {
            unreachable!("{instruction:?} names a symbol");
        };
        (self.symbols[symbol].0, self.symbols[symbol].1, displacement)
    }
}
