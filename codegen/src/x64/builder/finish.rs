//! Puts the staged runs in order, as a [`Function`].
//!
//! This is the first walk that sees definitions before their uses, so it also resolves aliases, numbers
//! the values densely, and drops zero extensions of values whose upper bits are zero already.
//!
//! Cost: one pass over the instructions and their operands.

use sheaf_core::ir::Metadata;
use sheaf_core::store::{Column, Handle, Span, Sparse};

use super::{Builder, ObjectInfo, Staged, defined, used};
use crate::code::{Code, RelocationKind, Target};
use crate::machine::{
    Bank, Block, BlockInfo, Constraint, Edge, Effects, Function, MachineInst, Operand, Traits, VReg,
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
    pub code: Code,
    pub has_avx: bool,
}

struct Finisher<'a> {
    builder: &'a Builder,
    function: Function,
    instructions: Column<MachineInst, Instruction>,
    /// The final name of each staged value.
    names: Column<VReg, Option<VReg>>,
    /// For each final value, how many low bits of its register may be set.
    widths: Column<VReg, u8>,
    /// Final values with their staged recipes, and with their staged bases.
    floating: Vec<(VReg, u32)>,
    references: Vec<(VReg, VReg)>,
    grounded: Vec<VReg>,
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
    pub fn finish(self) -> MachineCode {
        let mut finisher = Finisher::new(&self);
        let mut locations = Sparse::default();
        let mut end = self.staged.len();
        for run in self.runs.iter().rev() {
            let mut next_edge = run.first_edge;
            let first = finisher.instructions.len();
            for staged in &self.staged[run.start as usize..end] {
                finisher.place(staged, next_edge);
                next_edge += staged.edge_count;
            }
            end = run.start as usize;
            if run.location.is_some() {
                for inst in Span::new(first..finisher.instructions.len()).keys() {
                    locations.set(inst, run.location);
                }
            }
        }
        finisher.resolve_forward_references();
        MachineCode {
            function: finisher.function,
            instructions: finisher.instructions,
            locations,
            objects: self.objects,
            symbols: self.symbols,
            code: self.code,
            has_avx: self.has_avx,
        }
    }
}

impl<'a> Finisher<'a> {
    fn new(builder: &'a Builder) -> Self {
        let mut finisher = Self {
            builder,
            function: Function::default(),
            instructions: Column::default(),
            names: Column::filled(builder.values.len(), None),
            widths: Column::default(),
            floating: Vec::with_capacity(builder.recipes.len()),
            references: Vec::new(),
            block: Block::at(0),
            flags: None,
            grounded: Vec::new(),
        };
        let (insts, values) = (builder.staged.len(), builder.values.len());
        let function = &mut finisher.function;
        function.blocks = Column::filled(builder.parameters.len(), BlockInfo::default());
        function.values.reserve(values);
        function.operand_spans.reserve(insts);
        function.effects.reserve(insts);
        function.operand_pool.reserve(builder.operands.len());
        function.edges.reserve(builder.edges.len());
        function.value_lists.reserve(builder.value_lists.len());
        finisher.instructions.reserve(insts);
        finisher.widths.reserve(values);
        finisher
    }

    #[inline]
    fn name(&mut self, staged: VReg) -> VReg {
        self.names[staged].unwrap_or_else(|| self.first_name(staged))
    }

    fn first_name(&mut self, staged: VReg) -> VReg {
        let info = self.builder.values[staged];
        let value = self.function.new_value(info.bank, info.bytes);
        self.widths.push(64);
        if let Some(recipe) = info.recipe {
            // It marks the value as floating until the recipe has its place.
            self.function.values[value].recipe = Some(MachineInst::at(0));
            self.floating.push((value, recipe));
        }
        self.references.extend(info.base.map(|it| (value, it)));
        self.names[staged] = Some(value);
        value
    }

    fn alias(&mut self, staged: VReg, value: VReg) {
        debug_assert!(
            self.names[staged].is_none(),
            "a use precedes its definition"
        );
        let info = self.builder.values[staged];
        let bytes = &mut self.function.values[value].bytes;
        *bytes = info.bytes.max(*bytes);
        self.references.extend(info.base.map(|it| (value, it)));
        self.names[staged] = Some(value);
    }

    #[inline]
    fn place(&mut self, staged: &Staged, first_edge: u32) {
        let builder = self.builder;
        let instruction = &staged.instruction;
        let operands = &builder.operands[staged.operands.range()];
        let needless_below = match instruction.op {
            Op::Label => return self.enter(Block::at(instruction.immediate as usize)),
            Op::Alias => 64,
            Op::MovzxByte => 8,
            Op::MovzxWord => 16,
            Op::MovLong => 32,
            _ => 0,
        };
        if needless_below > 0 && instruction.memory.is_none() {
            let source = self.name(operands[1].value);
            if self.widths[source] <= needless_below {
                return self.alias(operands[0].value, source);
            }
        }

        let row = instruction.op.encoding();
        if row.has(Properties::WRITES_FLAGS) && self.repeats_flags(instruction, operands) {
            return;
        }
        if instruction.op == Op::Call {
            self.ground(operands);
        }

        let start = self.function.operand_pool.len();
        for &operand in operands {
            let value = self.name(operand.value);
            self.function
                .operand_pool
                .push(Operand { value, ..operand });
        }
        let span = Span::new(start..self.function.operand_pool.len());
        self.function.operand_spans.push(span);
        self.function.effects.push(staged.effects);
        let inst = self.instructions.push(*instruction);
        if row.has(Properties::WRITES_FLAGS) {
            self.flags = Some(inst);
        }
        match instruction.op {
            Op::Cmov | Op::SelectVector => {
                self.instructions[inst].immediate =
                    self.function.operand_pool[start + 1].value.index() as i32;
            }
            Op::Call => self.use_grounded(start),
            _ => {}
        }
        if row.has(Properties::TERMINATOR) {
            self.leave(Span {
                start: first_edge,
                len: staged.edge_count,
            });
        } else if operands.first().is_some_and(|first| !first.is_use()) {
            let operands = &self.function.operand_pool[start..];
            self.widths[operands[0].value] = self.result_width(instruction, operands);
        }
    }

    /// Whether `instruction` only compares, and the flags already say what it would.
    fn repeats_flags(&self, instruction: &Instruction, operands: &[Operand]) -> bool {
        use Condition::{Equal, NoSign, NotEqual, Sign};
        let compares = matches!(instruction.op, Op::Test | Op::Cmp | Op::CmpImmediate);
        let Some(last) = self
            .flags
            .filter(|_| compares && instruction.memory.is_none())
        else {
            return false;
        };
        let (earlier, earlier_operands) = (&self.instructions[last], self.function.operands(last));
        let names = operands.iter().map(|operand| self.names[operand.value]);
        if earlier.when(instruction.condition) == *instruction {
            return names.eq(earlier_operands.iter().map(|operand| Some(operand.value)));
        }
        // Only a test of one value against itself has a condition.
        matches!(instruction.condition, Equal | NotEqual | Sign | NoSign)
            && earlier.op.encoding().has(Properties::TESTS_RESULT)
            && earlier.size == instruction.size
            && earlier_operands
                .first()
                .is_some_and(|it| !it.is_use() && Some(it.value) == self.names[operands[0].value])
    }

    /// A floating value has no slot, so a call that records one is given a copy.
    fn ground(&mut self, operands: &[Operand]) {
        for operand in operands.iter().filter(|it| is_recorded(it)) {
            let source = self.name(operand.value);
            let info = self.function.values[source];
            if info.recipe.is_some() {
                let copy = self.function.new_value(info.bank, info.bytes);
                self.widths.push(64);
                self.function.push(
                    &[defined(copy), used(source)],
                    Effects {
                        traits: Traits::COPY,
                        ..Effects::default()
                    },
                );
                self.instructions.push(Op::Copy.of(info.bytes));
                self.grounded.push(copy);
            }
        }
    }

    /// Puts those copies among the operands from `start` on.
    fn use_grounded(&mut self, start: usize) {
        let mut copies = self.grounded.drain(..);
        for operand in self.function.operand_pool[start..]
            .iter_mut()
            .filter(|it| is_recorded(it))
        {
            if self.function.values[operand.value].recipe.is_some() {
                operand.value = copies.next().expect("one for each");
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
        let parameters = self.copy_list(self.builder.parameters[block]);
        let info = &mut self.function.blocks[block];
        info.insts.start = self.instructions.len() as u32;
        info.parameters = parameters;
    }

    fn leave(&mut self, staged_edges: Span) {
        let start = self.function.edges.len();
        for staged in staged_edges.keys::<Edge>() {
            let mut edge = self.builder.edges[staged];
            edge.arguments = self.copy_list(edge.arguments);
            self.function.edges.push(edge);
        }
        let info = &mut self.function.blocks[self.block];
        info.insts.len = self.instructions.len() as u32 - info.insts.start;
        info.edges = Span::new(start..self.function.edges.len());
    }

    fn copy_list(&mut self, list: Span) -> Span {
        let start = self.function.value_lists.len();
        for &staged in &self.builder.value_lists[list.range()] {
            let value = self.name(staged);
            self.function.value_lists.push(value);
        }
        Span::new(start..self.function.value_lists.len())
    }

    /// Recipes are in no block, and a base may be defined after a phi that is derived from it.
    fn resolve_forward_references(&mut self) {
        let mut references = std::mem::take(&mut self.references);
        for (_, base) in &mut references {
            *base = self.name(*base);
        }
        for (value, recipe) in std::mem::take(&mut self.floating) {
            let inst = self.function.push(&[defined(value)], Effects::default());
            self.instructions
                .push(self.builder.recipes[recipe as usize]);
            self.function.values[value].recipe = Some(inst);
        }
        for (value, base) in references {
            let values = &mut self.function.values;
            // A reference into a constant or a frame object never moves.
            if values[value].recipe.is_none() && values[base].recipe.is_none() {
                values[value].base.get_or_insert(base);
            }
        }
    }
}
