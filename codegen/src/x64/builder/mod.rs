//! Appends machine instructions, giving each operand the role and constraint that its form needs.
//!
//! Code is written in *runs*. Each reads forwards, but the runs come last first, as the selector walks
//! a function backwards; [`Builder::finish`] puts them in order. A run may open new blocks.
//!
//! General values have 4 or 8 bytes and vector values 16 or 32. Bits beyond a value's type hold anything.

use rustc_hash::{FxBuildHasher, FxHashMap};
use sheaf_core::ir::Metadata;
use sheaf_core::store::{Column, Handle, Span};
use smallvec::SmallVec;

use super::encoding::{Form, Properties};
use super::instruction::{Address, Anchor, Condition, FrameObject, Input, Instruction, Symbol};
use super::registers::xmm;
use super::table::Op;
use crate::code::{Code, RelocationKind, Target};
use crate::machine::{
    Bank, Block, BlockInfo, Constraint, Edge, EdgeInfo, Effects, MachineInst, Operand, Register,
    RegisterSet, Role, Traits, VReg, ValueInfo,
};

mod finish;

pub use finish::MachineCode;

/// The size and alignment of a [`FrameObject`]. The frame itself is aligned to 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct ObjectInfo {
    pub bytes: u32,
    pub alignment: u8,
}

/// An instruction that is not in its place yet.
#[derive(Clone, Copy)]
struct Staged {
    instruction: Instruction,
    operands: Span,
    effects: Effects,
    edges: Span,
}

/// Where a run starts among the staged instructions.
#[derive(Clone, Copy)]
struct Run {
    start: u32,
    location: Option<Metadata>,
}

/// A function's machine code while it is selected.
#[derive(Default)]
pub struct Builder {
    pub has_avx: bool,
    /// Whether spill slots may lack the alignment that SSE needs of a memory operand.
    pub has_unaligned_slots: bool,
    /// The tables that are known before emission: pool, library names, exception clauses.
    pub code: Box<Code>,
    objects: Column<FrameObject, ObjectInfo>,
    symbols: Column<Symbol, (Target, RelocationKind)>,
    staged: Vec<Staged>,
    operands: Vec<Operand>,
    runs: Vec<Run>,
    values: Column<VReg, ValueInfo>,
    recipes: Vec<(VReg, Instruction)>,
    blocks: Column<Block, BlockInfo>,
    edges: Column<Edge, EdgeInfo>,
    value_lists: Vec<VReg>,
    constants: FxHashMap<i64, VReg>,
    literals: FxHashMap<SmallVec<u8, 32>, u32>,
}

#[inline]
pub fn used(value: VReg) -> Operand {
    Operand::new(value, Role::Use, Constraint::Register)
}

#[inline]
pub fn defined(value: VReg) -> Operand {
    Operand::new(value, Role::Def, Constraint::Register)
}

#[inline]
pub fn used_in(value: VReg, register: Register) -> Operand {
    Operand::new(value, Role::Use, Constraint::Fixed(register))
}

#[inline]
pub fn defined_in(value: VReg, register: Register) -> Operand {
    Operand::new(value, Role::Def, Constraint::Fixed(register))
}

/// Values and tables.
impl Builder {
    /// A builder with room for the code of about `size` IR instructions.
    #[inline(always)]
    pub fn new(has_avx: bool, size: usize) -> Self {
        Self {
            has_avx,
            staged: Vec::with_capacity(3 * size / 2 + 16),
            operands: Vec::with_capacity(3 * size + 16),
            runs: Vec::with_capacity(size + 8),
            values: Column::with_capacity(size + 16),
            recipes: Vec::with_capacity(size / 8 + 4),
            symbols: Column::with_capacity(size / 6),
            edges: Column::with_capacity(size / 2 + 4),
            blocks: Column::with_capacity(size / 3 + 2),
            value_lists: Vec::with_capacity(size / 2),
            constants: FxHashMap::with_capacity_and_hasher(14, FxBuildHasher),
            ..Self::default()
        }
    }

    /// A value that holds at least `bytes`.
    #[inline]
    pub fn value(&mut self, bank: Bank, bytes: u8) -> VReg {
        let bytes = match bank {
            Bank::General => bytes.clamp(4, 8),
            Bank::Vector => bytes.max(16),
        };
        self.values.push(ValueInfo {
            bank,
            bytes,
            recipe: None,
            base: None,
        })
    }

    /// A new value of the same bank and size as `model`.
    #[inline]
    pub fn value_like(&mut self, model: VReg) -> VReg {
        self.value(self.bank(model), self.bytes(model))
    }

    #[inline]
    pub fn bank(&self, value: VReg) -> Bank {
        self.values[value].bank
    }

    #[inline]
    pub fn bytes(&self, value: VReg) -> u8 {
        self.values[value].bytes
    }

    /// See [`ValueInfo::base`](crate::machine::ValueInfo::base).
    pub fn set_base(&mut self, value: VReg, base: VReg) {
        self.values[value].base = Some(base);
    }

    /// A value that is recomputed where it is wanted. `recipe` is a pseudo-instruction or `Nullary`,
    /// or with an `address` that has no registers, `Unary`.
    pub fn floating(&mut self, mut recipe: Instruction, address: Option<Address>) -> VReg {
        recipe.memory = address.map(|address| address.memory).or(recipe.memory);
        let value = self.result_of(&recipe);
        // This marks the value as floating until the recipe has its place.
        self.values[value].recipe = Some(MachineInst::at(0));
        self.recipes.push((value, recipe));
        value
    }

    /// A floating integer.
    pub fn constant(&mut self, number: i64) -> VReg {
        if let Some(&known) = self.constants.get(&number) {
            return known;
        }
        let value = self.floating(Instruction::constant(number), None);
        self.constants.insert(number, value);
        value
    }

    /// A floating value that costs nothing and holds anything.
    pub fn undefined(&mut self, bank: Bank, bytes: u8) -> VReg {
        let value = self.floating(Op::Undefined.of(bytes), None);
        let widened = if bank == Bank::Vector { 16 } else { 4 };
        (self.values[value].bank, self.values[value].bytes) = (bank, bytes.max(widened));
        value
    }

    /// The address of read-only `bytes`, aligned to their size.
    pub fn literal(&mut self, bytes: &[u8]) -> Address {
        let alignment = bytes.len().next_power_of_two().min(32) as u32;
        let offset = self.literals.entry(bytes.into());
        let offset = offset.or_insert_with(|| self.code.pool.constant(bytes, alignment));
        Address::at(Anchor::Pool(*offset))
    }

    /// The address of a new piece of the frame. `alignment` is at most 16.
    pub fn frame_object(&mut self, bytes: u32, alignment: u8) -> Address {
        Address::at(Anchor::Object(self.add_object(bytes, alignment)))
    }

    pub fn add_object(&mut self, bytes: u32, alignment: u8) -> FrameObject {
        self.objects.push(ObjectInfo { bytes, alignment })
    }

    /// The most that the frame objects can take, with their padding.
    pub fn object_bytes(&self) -> u64 {
        self.objects
            .values()
            .iter()
            .map(|it| u64::from(it.bytes) + u64::from(it.alignment))
            .sum()
    }

    /// The registers that some operand must be in.
    pub fn fixed_registers(&self) -> RegisterSet {
        self.operands
            .iter()
            .fold(RegisterSet::EMPTY, |all, operand| {
                match operand.constraint {
                    Constraint::Fixed(register) => all | register,
                    _ => all,
                }
            })
    }

    pub fn is_floating(&self, value: VReg) -> bool {
        self.values[value].recipe.is_some()
    }

    pub fn add_symbol(&mut self, target: Target, kind: RelocationKind) -> Symbol {
        self.symbols.push((target, kind))
    }

    pub fn symbol_kind(&self, symbol: Symbol) -> RelocationKind {
        self.symbols[symbol].1
    }

    pub fn symbol(&mut self, target: Target, kind: RelocationKind) -> Address {
        Address::at(Anchor::Symbol(self.add_symbol(target, kind)))
    }

    #[inline]
    fn result_of(&mut self, instruction: &Instruction) -> VReg {
        let row = instruction.op.encoding();
        let is_vector = row.has(Properties::SSE) && !row.has(Properties::TO_GENERAL);
        let bank = if is_vector {
            Bank::Vector
        } else {
            Bank::General
        };
        self.value(bank, instruction.size)
    }
}

/// Instructions, one method for each [`Form`].
impl Builder {
    /// Appends `instruction` with the operands `before`, those of `input`, and those `after`.
    #[inline(always)]
    pub fn emit(
        &mut self,
        mut instruction: Instruction,
        before: &[Operand],
        input: Option<Input>,
        after: &[Operand],
    ) {
        let row = instruction.op.encoding();
        let start = self.operands.len();
        let mut effects = Effects::default();
        // These lists are short, and a loop is quicker than a call to copy them.
        before
            .iter()
            .for_each(|&operand| self.operands.push(operand));
        match input {
            Some(Input::Register(value)) => {
                let needs_alignment = self.has_unaligned_slots && instruction.size == 16;
                let constraint = match row.has(Properties::REGISTER_ONLY) || needs_alignment {
                    true => Constraint::Register,
                    false => Constraint::Any,
                };
                self.operands
                    .push(Operand::new(value, Role::Use, constraint));
                effects
                    .traits
                    .set(Traits::COMMUTES, row.has(Properties::COMMUTES));
            }
            Some(Input::Memory(address)) => {
                instruction.memory = Some(address.memory);
                self.operands.extend(address.base.map(used));
                self.operands.extend(address.index.map(used));
            }
            None => {}
        }
        after
            .iter()
            .for_each(|&operand| self.operands.push(operand));
        self.staged.push(Staged {
            instruction,
            operands: Span::new(start..self.operands.len()),
            effects,
            edges: Span::default(),
        });
    }

    /// The effects of the instruction that was appended last.
    #[inline]
    pub fn last_effects(&mut self) -> &mut Effects {
        &mut self.staged.last_mut().expect("an instruction").effects
    }

    pub fn bare(&mut self, instruction: Instruction) {
        self.emit(instruction, &[], None, &[]);
    }

    /// Also for a `Single` that writes its operand.
    pub fn nullary(&mut self, instruction: Instruction) -> VReg {
        let result = self.result_of(&instruction);
        self.emit(instruction, &[defined(result)], None, &[]);
        result
    }

    /// Also for a `Modify` of memory.
    pub fn single(&mut self, instruction: Instruction, input: impl Into<Input>) {
        self.emit(instruction, &[], Some(input.into()), &[]);
    }

    /// Also for an `Extract`.
    pub fn unary(&mut self, instruction: Instruction, input: impl Into<Input>) -> VReg {
        let result = self.result_of(&instruction);
        match (instruction.op.encoding().form, input.into()) {
            (Form::Extract, Input::Register(source)) => {
                self.emit(instruction, &[defined(result), used(source)], None, &[]);
            }
            (_, input) => self.emit(instruction, &[defined(result)], Some(input), &[]),
        }
        result
    }

    /// Also for an `Extract` to memory.
    pub fn pair(&mut self, instruction: Instruction, register: VReg, input: impl Into<Input>) {
        self.emit(instruction, &[used(register)], Some(input.into()), &[]);
    }

    pub fn modify(&mut self, instruction: Instruction, source: VReg) -> VReg {
        let result = self.overwriting(&instruction);
        self.emit(instruction, &[result, used(source)], None, &[]);
        result.value
    }

    /// Also for a `Funnel`.
    pub fn binary(
        &mut self,
        instruction: Instruction,
        left: VReg,
        right: impl Into<Input>,
    ) -> VReg {
        let result = self.overwriting(&instruction);
        self.emit(instruction, &[result, used(left)], Some(right.into()), &[]);
        result.value
    }

    pub fn ternary(
        &mut self,
        instruction: Instruction,
        left: VReg,
        middle: VReg,
        right: impl Into<Input>,
    ) -> VReg {
        let result = self.result_of(&instruction);
        let reused = Operand::new(result, Role::Def, Constraint::Reuse);
        let before = [reused, used(left), used(middle)];
        self.emit(instruction, &before, Some(right.into()), &[]);
        result
    }

    /// With VEX the instruction needs an `ib`, which the emitter sets to the mask's register.
    pub fn blend(
        &mut self,
        instruction: Instruction,
        left: VReg,
        right: impl Into<Input>,
        mask: VReg,
    ) -> VReg {
        let result = self.overwriting(&instruction);
        let mask = match result.constraint {
            Constraint::Reuse => used_in(mask, xmm(0)),
            _ => used(mask),
        };
        self.emit(
            instruction,
            &[result, used(left)],
            Some(right.into()),
            &[mask],
        );
        result.value
    }

    /// The result of an instruction that overwrites its first source unless it has a VEX prefix.
    #[inline]
    pub fn overwriting(&mut self, instruction: &Instruction) -> Operand {
        let constraint = match instruction.op.encoding().uses_vex(self.has_avx) {
            true => Constraint::Register,
            false => Constraint::Reuse,
        };
        Operand::new(self.result_of(instruction), Role::Def, constraint)
    }

    /// The same bits as a value of its own, which a collector does not take for `source`.
    pub fn copy(&mut self, source: VReg) -> VReg {
        let result = self.value_like(source);
        let copy = Op::Copy.of(self.bytes(source));
        self.emit(copy, &[defined(result), used(source)], None, &[]);
        self.last_effects().traits = Traits::COPY;
        result
    }

    /// Defines `name`, which was made before its contents were known, as another name of `value`.
    #[inline]
    pub fn alias(&mut self, name: VReg, value: VReg) {
        self.emit(Op::Alias.of(0), &[defined(name), used(value)], None, &[]);
    }

    /// As `alias`, for a value that the caller will not mention again. If the last instruction has just
    /// defined it, that simply defines `name` instead.
    #[inline]
    pub fn rename(&mut self, name: VReg, value: VReg) {
        let last = self.staged.last().filter(|_| !self.is_run_empty());
        let first = last.and_then(|last| self.operands[last.operands.range()].first_mut());
        match first.filter(|it| {
            it.value == value && !it.is_use() && value.index() + 1 == self.values.len()
        }) {
            Some(definition) => {
                definition.value = name;
                let bytes = self.values.pop().map_or(0, |it| it.bytes);
                self.values[name].bytes = self.values[name].bytes.max(bytes);
            }
            None => self.alias(name, value),
        }
    }

    /// The low `bytes` of `input` in a 64-bit value.
    pub fn zero_extend(&mut self, input: impl Into<Input>, bytes: u8) -> VReg {
        let (op, input) = match (bytes, input.into()) {
            (8.., Input::Register(value)) => return value,
            (1, input) => (Op::MovzxByte.of(4), input),
            (2, input) => (Op::MovzxWord.of(4), input),
            (4, input) => (Op::MovLong.of(4), input),
            (_, input) => (Op::Mov.of(8), input),
        };
        let result = self.unary(op, input);
        self.values[result].bytes = 8;
        result
    }

    /// The low `bytes` of `input`, sign-extended to at least `wanted` bytes.
    pub fn sign_extend(&mut self, input: impl Into<Input>, bytes: u8, wanted: u8) -> VReg {
        let (input, size) = (input.into(), wanted.max(4));
        let op = match (bytes, input) {
            (_, Input::Register(value)) if bytes >= wanted => return value,
            (1, _) => Op::MovsxByte,
            (2, _) => Op::MovsxWord,
            (4, _) if size == 8 => Op::Movsxd,
            _ => Op::Mov,
        };
        self.unary(op.of(size), input)
    }

    /// Reads `bytes`, a power of two. The address need not be aligned.
    pub fn load(&mut self, bank: Bank, bytes: u8, address: Address) -> VReg {
        let op = match (bank, bytes) {
            (Bank::General, 1) => Op::MovzxByte.of(4),
            (Bank::General, 2) => Op::MovzxWord.of(4),
            (Bank::General, _) => Op::Mov.of(bytes),
            (Bank::Vector, 1 | 2) => {
                let bits = self.load(Bank::General, bytes, address);
                return self.unary(Op::MovdToVector.of(4), bits);
            }
            (Bank::Vector, 4) => Op::MovssLoad.of(4),
            (Bank::Vector, 8) => Op::MovsdLoad.of(8),
            (Bank::Vector, _) => Op::Movups.of(bytes),
        };
        self.unary(op, address)
    }

    /// Writes the low `bytes` of `value`, a power of two. The address need not be aligned.
    pub fn store(&mut self, bytes: u8, address: Address, value: VReg) {
        let op = match (self.bank(value), bytes) {
            (Bank::General, _) => Op::MovStore,
            (Bank::Vector, 1 | 2) => {
                let bits = self.unary(Op::MovdFromVector.of(4), value);
                return self.store(bytes, address, bits);
            }
            (Bank::Vector, 4) => Op::MovssStore,
            (Bank::Vector, 8) => Op::MovsdStore,
            (Bank::Vector, _) => Op::MovupsStore,
        };
        self.pair(op.of(bytes), value, address);
    }

    /// A byte that is 1 if the flags satisfy `condition`, or else 0.
    pub fn set(&mut self, condition: Condition) -> VReg {
        let (first, second, join) = match condition {
            Condition::OrderedEqual => (Condition::Equal, Condition::NoParity, Op::And),
            Condition::UnorderedOrNotEqual => (Condition::NotEqual, Condition::Parity, Op::Or),
            _ => return self.nullary(Op::Set.of(1).when(condition)),
        };
        let (first, second) = (self.set(first), self.set(second));
        self.binary(join.of(1), first, second)
    }

    /// `chosen` if the flags satisfy `condition`, or else `otherwise`, in either bank.
    pub fn choose(&mut self, condition: Condition, chosen: VReg, otherwise: VReg) -> VReg {
        let size = self.bytes(chosen).max(self.bytes(otherwise));
        self.choose_sized(condition, size, chosen, otherwise)
    }

    /// As `choose`, of the low `size` bytes.
    pub fn choose_sized(
        &mut self,
        condition: Condition,
        size: u8,
        chosen: VReg,
        otherwise: VReg,
    ) -> VReg {
        match (condition, self.bank(chosen)) {
            (Condition::OrderedEqual, _) => {
                self.choose_sized(condition.negated(), size, otherwise, chosen)
            }
            (Condition::UnorderedOrNotEqual, _) => {
                let ordered = self.choose_sized(Condition::NotEqual, size, chosen, otherwise);
                self.choose_sized(Condition::Parity, size, chosen, ordered)
            }
            (_, Bank::General) => {
                self.binary(Op::Cmov.of(size.max(4)).when(condition), otherwise, chosen)
            }
            (_, Bank::Vector) => {
                let result = self.value(Bank::Vector, size);
                let reused = Operand::new(result, Role::Def, Constraint::Reuse);
                let select = Op::SelectVector.of(size.max(16)).when(condition);
                self.emit(select, &[reused, used(otherwise)], Some(chosen.into()), &[]);
                result
            }
        }
    }
}

/// Control flow.
impl Builder {
    /// Starts a run, which comes before all that was written so far.
    #[inline]
    pub fn start_run(&mut self, location: Option<Metadata>) {
        self.runs.push(Run {
            start: self.staged.len() as u32,
            location,
        });
    }

    pub fn is_run_empty(&self) -> bool {
        self.runs
            .last()
            .is_none_or(|run| run.start as usize == self.staged.len())
    }

    /// Makes the first `count` blocks.
    pub fn add_blocks(&mut self, count: usize) {
        self.blocks.resize(count, BlockInfo::default());
    }

    /// A block without parameters. Its code follows [`Builder::enter`].
    #[inline]
    pub fn block(&mut self) -> Block {
        self.blocks.push(BlockInfo::default())
    }

    pub fn set_parameters(&mut self, block: Block, parameters: &[VReg]) {
        self.blocks[block].parameters = self.list(parameters);
    }

    #[inline]
    fn list(&mut self, values: &[VReg]) -> Span {
        let start = self.value_lists.len();
        values.iter().for_each(|&it| self.value_lists.push(it));
        Span::new(start..self.value_lists.len())
    }

    /// Starts `block`, after a terminator. Blocks must come after those that dominate them.
    #[inline]
    pub fn enter(&mut self, block: Block) {
        self.bare(Op::Label.of(0).with(block.index() as i32));
    }

    /// A way to `target`, for one of the methods below.
    #[inline]
    pub fn edge(&mut self, target: Block, arguments: &[VReg], weight: Option<f32>) -> EdgeInfo {
        EdgeInfo {
            target,
            arguments: self.list(arguments),
            weight,
            is_unlikely: false,
        }
    }

    /// Gives `edges` to the terminator that was appended last.
    #[inline]
    pub fn leave(&mut self, edges: &[EdgeInfo]) {
        let start = self.edges.len();
        for &edge in edges {
            self.edges.push(edge);
        }
        self.staged.last_mut().expect("a terminator").edges = Span::new(start..self.edges.len());
    }

    pub fn jump(&mut self, edge: EdgeInfo) {
        self.bare(Op::Jump.of(0));
        self.leave(&[edge]);
    }

    /// As `jump`, but if the block in hand has no code and `source` is the way into it, then `source`
    /// goes straight on instead. No other edge may lead to its target.
    pub fn jump_or_bypass(&mut self, source: Edge, edge: EdgeInfo) {
        let last = self
            .staged
            .iter()
            .rposition(|it| it.instruction.op != Op::Alias);
        let is_label = |&index: &usize| {
            let label = |it: &EdgeInfo| Op::Label.of(0).with(it.target.index() as i32);
            self.edges.get(source).map(label) == Some(self.staged[index].instruction)
        };
        match last.filter(is_label) {
            Some(label) => {
                self.staged.remove(label);
                self.edges[source] = edge;
            }
            None => self.jump(edge),
        }
    }

    /// The edge that the next terminator will have first.
    pub fn next_edge(&self) -> Edge {
        self.edges.next_key()
    }

    pub fn branch(&mut self, condition: Condition, taken: EdgeInfo, otherwise: EdgeInfo) {
        self.bare(Op::Branch.of(0).when(condition));
        self.leave(&[taken, otherwise]);
    }
}
