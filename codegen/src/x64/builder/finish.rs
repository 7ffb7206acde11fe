//! Puts the staged runs in order, as a [`Function`].
//!
//! This is the first walk that sees definitions before their uses, so it also resolves aliases, and
//! drops zero extensions of values whose upper bits are zero already.
//!
//! Cost: one pass over the instructions. Operands, values and edges stay where they were written.

use std::ops::Range;

use sheaf_core::ir::Metadata;
use sheaf_core::store::{Column, Handle, Span, Sparse};

use super::{Builder, ObjectInfo, Staged, defined, used};
use crate::code::{Code, RelocationKind, Target};
use crate::machine::{
    Bank, Block, Constraint, Effects, Function, MachineInst, Operand, Traits, VReg,
};
use crate::x64::encoding::{Form, Properties};
use crate::x64::instruction::{Condition, FrameObject, Instruction, Symbol};
use crate::x64::table::Op;

/// A function's machine SSA with the target's payloads and tables.
pub struct MachineCode {
    pub function: Function,
    pub instructions: Column<MachineInst, Instruction>,
    pub locations: Sparse<MachineInst, Option<Metadata>>,
    pub objects: Column<FrameObject, ObjectInfo>,
    pub symbols: Column<Symbol, (Target, RelocationKind)>,
    pub has_avx: bool,
}

struct Finisher {
    function: Function,
    instructions: Column<MachineInst, Instruction>,
    /// The value that each stands for, which is mostly itself.
    names: Column<VReg, VReg>,
    /// For each value, how many low bits of its register may be set.
    widths: Column<VReg, u8>,
    block: Block,
    /// The instruction of this block whose flags still stand.
    flags: Option<MachineInst>,
}

fn is_recorded(operand: &Operand) -> bool {
    matches!(
        operand.constraint,
        Constraint::Any | Constraint::Slot | Constraint::Root
    )
}

impl Builder {
    /// Also gives the tables that are known before emission.
    #[inline(always)]
    pub fn finish(self) -> (MachineCode, Box<Code>) {
        let function = Function {
            values: self.values,
            operand_pool: self.operands,
            blocks: self.blocks,
            edges: self.edges,
            value_lists: self.value_lists,
            ..Function::default()
        };
        let mut finisher = Finisher::new(function, self.staged.len() + self.recipes.len());
        let mut locations = Sparse::default();
        let mut end = self.staged.len();
        for run in self.runs.iter().rev() {
            let first = finisher.instructions.len();
            for staged in &self.staged[run.start as usize..end] {
                finisher.place(staged);
            }
            end = run.start as usize;
            if run.location.is_some() {
                for inst in Span::new(first..finisher.instructions.len()).keys() {
                    locations.set(inst, run.location);
                }
            }
        }
        finisher.resolve_forward_references(&self.recipes);
        let machine = MachineCode {
            function: finisher.function,
            instructions: finisher.instructions,
            locations,
            objects: self.objects,
            symbols: self.symbols,
            has_avx: self.has_avx,
        };
        (machine, self.code)
    }
}

impl Finisher {
    fn new(mut function: Function, insts: usize) -> Self {
        function.operand_spans = Column::with_capacity(insts);
        function.effects = Column::with_capacity(insts);
        Self {
            names: function.values.keys().collect(),
            widths: Column::filled(function.values.len(), 64),
            function,
            instructions: Column::with_capacity(insts),
            block: Block::at(0),
            flags: None,
        }
    }

    fn alias(&mut self, name: VReg, value: VReg) {
        let (info, kept) = (self.function.values[name], &mut self.function.values[value]);
        kept.bytes = info.bytes.max(kept.bytes);
        kept.base = kept.base.or(info.base);
        self.names[name] = value;
    }

    #[inline(always)]
    fn place(&mut self, staged: &Staged) {
        let (instruction, range) = (&staged.instruction, staged.operands.range());
        let needless_below = match instruction.op {
            Op::Label => return self.enter(Block::at(instruction.immediate as usize)),
            Op::Alias => 64,
            Op::MovzxByte => 8,
            Op::MovzxWord => 16,
            Op::MovLong => 32,
            _ => 0,
        };
        for operand in &mut self.function.operand_pool[range.clone()] {
            operand.value = self.names[operand.value];
        }
        let operands = &self.function.operand_pool[range.clone()];
        if needless_below > 0
            && instruction.memory.is_none()
            && self.widths[operands[1].value] <= needless_below
        {
            return self.alias(operands[0].value, operands[1].value);
        }

        let row = instruction.op.encoding();
        if let Some(last) = self.flags
            && self.repeats_flags(last, instruction, operands)
        {
            return;
        }
        if instruction.op == Op::Call {
            self.ground(range.clone());
        }

        self.function.operand_spans.push(staged.operands);
        self.function.effects.push(staged.effects);
        let inst = self.instructions.push(*instruction);
        self.flags = (row.has(Properties::WRITES_FLAGS).then_some(inst)).or(self.flags);
        let operands = &self.function.operand_pool[range];
        if row.has(Properties::TERMINATOR) {
            let info = &mut self.function.blocks[self.block];
            info.insts.len = self.instructions.len() as u32 - info.insts.start;
            info.edges = staged.edges;
        } else if let Some(result) = operands.first().filter(|first| !first.is_use()) {
            self.widths[result.value] = self.result_width(instruction, operands);
            if let Op::Cmov | Op::SelectVector = instruction.op {
                self.instructions[inst].immediate = operands[1].value.index() as i32;
            }
        }
    }

    /// Whether `instruction` only compares, and the flags of `last` already say what it would.
    #[inline]
    fn repeats_flags(
        &self,
        last: MachineInst,
        instruction: &Instruction,
        operands: &[Operand],
    ) -> bool {
        use Condition::{Equal, NoSign, NotEqual, Sign};
        let compares = matches!(instruction.op, Op::Test | Op::Cmp | Op::CmpImmediate);
        if !compares || instruction.memory.is_some() {
            return false;
        }
        let (earlier, earlier_operands) = (&self.instructions[last], self.function.operands(last));
        let names = operands.iter().map(|operand| operand.value);
        if earlier.when(instruction.condition) == *instruction {
            return names.eq(earlier_operands.iter().map(|operand| operand.value));
        }
        // Only a test of one value against itself has a condition.
        matches!(instruction.condition, Equal | NotEqual | Sign | NoSign)
            && earlier.op.encoding().has(Properties::TESTS_RESULT)
            && earlier.size == instruction.size
            && earlier_operands
                .first()
                .is_some_and(|it| !it.is_use() && it.value == operands[0].value)
    }

    /// A floating value has no slot, so a call that records one is given a copy.
    fn ground(&mut self, operands: Range<usize>) {
        for index in operands {
            let operand = self.function.operand_pool[index];
            let info = self.function.values[operand.value];
            if is_recorded(&operand) && info.recipe.is_some() {
                let copy = self.function.new_value(info.bank, info.bytes);
                let effects = Effects {
                    traits: Traits::COPY,
                    ..Effects::default()
                };
                (self.function).push(&[defined(copy), used(operand.value)], effects);
                self.instructions.push(Op::Copy.of(info.bytes));
                self.function.operand_pool[index].value = copy;
            }
        }
    }

    /// How many low bits `instruction` may leave set in the register of its first operand.
    fn result_width(&self, instruction: &Instruction, operands: &[Operand]) -> u8 {
        let form = instruction.op.encoding().form;
        if instruction.size < 4
            || matches!(form, Form::Pseudo | Form::Bare | Form::Single | Form::Pair)
            || self.function.values[operands[0].value].bank == Bank::Vector
        {
            return 64;
        }
        let full = 8 * instruction.size.min(8);
        let source = |index: usize| match instruction.memory {
            Some(_) if index > 1 => full,
            _ => self.widths[operands[index].value].min(full),
        };
        match instruction.op {
            Op::MovzxByte => 8,
            Op::MovzxWord => 16,
            Op::AndImmediate if instruction.immediate >= 0 => {
                source(1).min(32 - instruction.immediate.leading_zeros() as u8)
            }
            Op::ShrImmediate => source(1).saturating_sub(instruction.immediate as u8),
            Op::And => source(1).min(source(2)),
            Op::Or | Op::Xor | Op::Cmov => source(1).max(source(2)),
            // Their result for zero is whatever the register held.
            Op::Bsf | Op::Bsr | Op::Tzcnt => 64,
            _ => full,
        }
    }

    fn enter(&mut self, block: Block) {
        (self.block, self.flags) = (block, None);
        self.function.blocks[block].insts.start = self.instructions.len() as u32;
    }

    /// Recipes are in no block, and a base may be defined after a phi that is derived from it.
    fn resolve_forward_references(&mut self, recipes: &[(VReg, Instruction)]) {
        let function = &mut self.function;
        for value in &mut function.value_lists {
            *value = self.names[*value];
        }
        for &(value, recipe) in recipes {
            function.values[value].recipe =
                Some(function.push(&[defined(value)], Effects::default()));
            self.instructions.push(recipe);
        }
        let values = &mut function.values;
        for value in values.keys() {
            if let Some(base) = values[value].base.map(|it| self.names[it]) {
                // A reference into a constant or a frame object never moves.
                let moves = values[value].recipe.is_none() && values[base].recipe.is_none();
                values[value].base = moves.then_some(base);
            }
        }
    }
}
