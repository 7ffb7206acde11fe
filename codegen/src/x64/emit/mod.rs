//! Writes allocated machine code as bytes, with the tables that describe it.
//!
//! The moves of an edge go at the end of its source if that has no other edge, or at the start of its
//! target if that has no other, or else in a *stub*: right after the branch, or at the next place that
//! nothing falls into. Jumps are threaded through blocks that come to nothing.
//!
//! Cost: linear in the code.

mod assembly;
mod calls;
mod instructions;
mod prologue;
mod relax;
mod retpolines;
mod shrink_wrap;
mod tails;

use sheaf_core::ir::Metadata;
use sheaf_core::store::{BitSet, Column, Handle};

use self::prologue::Described;
use self::relax::{Kind, Relaxer};
use self::shrink_wrap::Frameless;
use self::tails::Tails;
use super::builder::MachineCode;
use super::encode::pad;
use super::frame::Frame;
use super::instruction::{Condition, Instruction, Symbol};
use super::plan::Plan;
use super::table::Op;
use crate::Level;
use crate::code::{self, Code, Line, RelocationKind, Target};
use crate::machine::{Allocation, Block, Edge, Flow, Function, MachineInst};

sheaf_core::handle! {
    /// A place to jump to: first the blocks, then a stub for each edge.
    struct Label;
}

/// The most instructions in a block that is copied to where it is jumped to.
const MAX_COPIED_DISPATCH: u32 = 10;
const MAX_COPIED_RETURN: u32 = 2;
/// How often a block may run for each call, and still jump away to share its last instructions.
const MAX_SHARED_FREQUENCY: f32 = 0.5;
/// How often a loop must run for each call before it is worth aligning.
const MIN_ALIGNED_FREQUENCY: f32 = 3.0;

/// Completes `code` from `machine`, whose operands have their registers.
pub fn emit(
    machine: &MachineCode,
    code: Box<Code>,
    plan: &Plan,
    (flow, allocation): (&Flow, &Allocation),
    level: Level,
) -> Box<Code> {
    let layout = match level {
        Level::Quick => flow.order().to_vec(),
        Level::Optimize => flow.layout(&machine.function),
    };
    let mut emitter = Emitter::new(machine, code, plan, flow, allocation, level);
    emitter.survey(&layout);
    emitter.blocks(&layout);
    emitter.finish()
}

#[derive(Clone, Copy)]
struct BlockState {
    /// The block whose code this one amounts to, or one closer to that. Itself, if it has code.
    forward: Block,
    predecessors: u32,
    /// The edge whose code is at the start of this block.
    entry: Option<Edge>,
    is_aligned: bool,
    /// The last of the tails that lead here.
    last_tail: Option<u32>,
}

struct Emitter<'a> {
    function: &'a Function,
    instructions: &'a Column<MachineInst, Instruction>,
    symbols: &'a Column<Symbol, (Target, RelocationKind)>,
    machine: &'a MachineCode,
    plan: &'a Plan,
    flow: &'a Flow,
    allocation: &'a Allocation,
    frame: Frame,
    /// Whether code may grow in order to run faster.
    favors_speed: bool,
    has_avx: bool,
    /// Whether the upper halves of vector registers must be cleared before other code runs.
    uses_wide_vectors: bool,
    code: Box<Code>,
    relaxer: Relaxer,
    blocks: Column<Block, BlockState>,
    frameless: Frameless,
    tails: Tails,
    shares_tails: bool,
    /// Whether the prologue has run, where code is being written.
    is_framed: bool,
    described: Described,
    location: Option<Metadata>,
    /// The stubs that are wanted, each with its edge's source; and those not written yet.
    stubs: BitSet<Edge>,
    pending_stubs: Vec<(Block, Edge)>,
    /// Where the last call starts and ends.
    last_call: (u32, u32),
    /// Scratch for one record.
    roots: Vec<code::RootPair>,
    /// What needs a label's final offset: landing pads and faults by index, jump tables by edges.
    pad_labels: Vec<(u32, Label)>,
    fault_labels: Vec<Label>,
    table_labels: Vec<Vec<Label>>,
    indirect_labels: Column<Block, Option<Label>>,
}

impl<'a> Emitter<'a> {
    #[inline(always)]
    fn new(
        machine: &'a MachineCode,
        mut code: Box<Code>,
        plan: &'a Plan,
        flow: &'a Flow,
        allocation: &'a Allocation,
        level: Level,
    ) -> Self {
        let function = &machine.function;
        let favors_speed = level == Level::Optimize && !plan.optimizes_size;
        code.text.reserve(6 * machine.instructions.len() + 64);
        code.relocations.reserve_exact(machine.symbols.len());
        code.alignment = if plan.optimizes_size {
            4
        } else {
            relax::LOOP_ALIGNMENT
        };
        let blocks = function.blocks.keys().map(|block| BlockState {
            forward: block,
            predecessors: flow.incoming(block).len() as u32,
            entry: None,
            is_aligned: false,
            last_tail: None,
        });
        let values = function.values.values();
        Self {
            function,
            instructions: &machine.instructions,
            symbols: &machine.symbols,
            machine,
            plan,
            flow,
            allocation,
            frame: Frame::new(&plan.frame, &machine.objects, allocation),
            favors_speed,
            has_avx: machine.has_avx,
            uses_wide_vectors: machine.has_avx && values.iter().any(|value| value.bytes == 32),
            code,
            relaxer: Relaxer::new(function.blocks.len() + function.edges.len()),
            blocks: blocks.collect(),
            frameless: Frameless::default(),
            tails: Tails::default(),
            shares_tails: level == Level::Optimize && !plan.keeps_calls_apart,
            is_framed: false,
            described: Described::Entry,
            location: None,
            stubs: BitSet::default(),
            pending_stubs: Vec::new(),
            last_call: (0, 0),
            roots: Vec::new(),
            pad_labels: Vec::new(),
            fault_labels: Vec::new(),
            table_labels: vec![Vec::new(); plan.jump_tables.len()],
            indirect_labels: Column::default(),
        }
    }

    /// Decides which blocks run without a frame, hold an edge's code, vanish, or are aligned.
    fn survey(&mut self, layout: &[Block]) {
        let function = self.function;
        if self.favors_speed {
            self.frameless = self.find_frameless();
        }
        for &block in layout {
            for edge in function.edges(block) {
                let target = function.edges[edge].target;
                if function.blocks[block].edges.len > 1
                    && self.blocks[target].predecessors == 1
                    && self.has_code(edge)
                {
                    self.blocks[target].entry = Some(edge);
                }
            }
        }
        for &block in &layout[1..] {
            if let Some(target) = self.only_leads_to(block)
                && self.resolve(target) != block
            {
                self.blocks[block].forward = target;
            }
        }
        if self.favors_speed && self.code.assembly.is_empty() {
            self.choose_aligned(layout);
        }
    }

    /// Aligns the targets of hot jumps backwards, unless the padding would run nearly as often.
    fn choose_aligned(&mut self, layout: &[Block]) {
        let mut passed = BitSet::with_capacity(self.blocks.len());
        let entry = self.flow.frequency(layout[0]);
        for &block in layout {
            passed.insert(block);
            for edge in self.function.edges(block) {
                let target = self.resolve(self.function.edges[edge].target);
                let frequency = self.flow.edge_frequency(block, edge);
                self.blocks[target].is_aligned |= passed.contains(target)
                    && frequency >= MIN_ALIGNED_FREQUENCY * entry
                    && frequency >= 0.6 * self.flow.frequency(target);
            }
        }
    }

    /// The successor of a block that has no code but a jump.
    fn only_leads_to(&self, block: Block) -> Option<Block> {
        let is_silent = |inst| {
            matches!(self.instructions[inst].op, Op::Jump | Op::Arrive)
                && self.allocation.moves_before(inst).is_empty()
        };
        let edge = self.function.edges(block).next()?;
        let is_empty = self.function.insts(block).all(is_silent)
            && self.blocks[block].entry.is_none()
            && !self.has_code(edge);
        is_empty.then_some(self.function.edges[edge].target)
    }

    fn resolve(&mut self, mut block: Block) -> Block {
        loop {
            let next = self.blocks[block].forward;
            if next == block {
                return block;
            }
            self.blocks[block].forward = self.blocks[next].forward;
            block = next;
        }
    }

    #[inline]
    fn has_code(&self, edge: Edge) -> bool {
        !self.allocation.moves_on(edge).is_empty() || self.frameless.is_left_by(edge)
    }

    /// Whether `edge` has code that is not at the start of its target.
    #[inline]
    fn needs_stub(&self, edge: Edge) -> bool {
        self.has_code(edge) && self.blocks[self.function.edges[edge].target].entry != Some(edge)
    }

    fn blocks(&mut self, layout: &[Block]) {
        pad(&mut self.code.text, self.plan.entry_padding as usize);
        let placed = |block: &Block| self.blocks[*block].forward == *block;
        let placed: Vec<Block> = layout.iter().copied().filter(placed).collect();
        let mut is_fallen_into = true;
        for (index, &block) in placed.iter().enumerate() {
            let state = self.blocks[block];
            if state.is_aligned {
                self.relaxer.add(Kind::Padding, &mut self.code.text);
            }
            self.bind(
                Label::new(block.index()),
                block,
                is_fallen_into || state.is_aligned,
            );
            let is_frameless = self.frameless.contains(block);
            match state.entry {
                None if index == 0 && !is_frameless => self.prologue(),
                None => self.resume(!is_frameless),
                Some(edge) => {
                    self.resume(!is_frameless && !self.frameless.is_left_by(edge));
                    self.edge_code(edge);
                }
            }
            let next = placed.get(index + 1).copied();
            is_fallen_into = self.block(block, next) || self.write_stubs(next);
        }
    }

    /// Starts code that runs no more often than `block`.
    #[inline]
    fn bind(&mut self, label: Label, block: Block, is_fallen_into: bool) {
        self.relaxer.bind(label, &self.code.text);
        self.tails.cut();
        self.tails.is_open =
            self.shares_tails && self.flow.frequency(block) <= MAX_SHARED_FREQUENCY;
        self.tails.label = (!is_fallen_into).then_some(label);
    }

    /// Writes a block's instructions, and returns whether control falls into `next`.
    fn block(&mut self, block: Block, next: Option<Block>) -> bool {
        let mut insts = self.function.insts(block);
        let terminator = insts.next_back().expect("a block ends in a terminator");
        for inst in insts {
            self.prepare(inst);
            self.step();
            self.instruction(inst);
        }
        self.prepare(terminator);
        self.terminator(block, terminator, next)
    }

    #[inline]
    fn prepare(&mut self, inst: MachineInst) {
        let location = self.machine.locations.get(inst);
        if let Some(location) = location.filter(|_| location != self.location) {
            let offset = self.offset();
            self.code.debug.lines.pop_if(|last| last.offset == offset);
            self.code.debug.lines.push(Line { offset, location });
            self.location = Some(location);
        }
        for step in self.allocation.moves_before(inst) {
            self.step();
            self.perform(step, Some(inst));
        }
    }

    fn terminator(&mut self, block: Block, inst: MachineInst, next: Option<Block>) -> bool {
        let instruction = &self.instructions[inst];
        let first_edge = self.function.blocks[block].edges.start as usize;
        let edges = [Edge::new(first_edge), Edge::new(first_edge + 1)];
        match instruction.op {
            Op::Jump => return self.take(edges[0], next),
            Op::Branch => return self.branch(block, instruction.condition, edges, next),
            Op::Invoked => {
                let ((offset, end), pad) = (self.last_call, instruction.immediate as u32);
                let site = code::CallSite { offset, end, pad };
                self.code.exceptions.call_sites.push(site);
                let label = self.label(block, edges[1]);
                self.tails.cut();
                self.pad_labels.push((pad, label));
                return self.take(edges[0], next);
            }
            Op::Probe => {
                self.probe(inst);
                let label = self.label(block, edges[1]);
                self.tails.cut();
                self.fault_labels.push(label);
                return self.take(edges[0], next);
            }
            Op::JumpTable | Op::JumpIndirect => {
                self.jump_indirectly(inst);
                self.label_destinations(block, instruction);
            }
            Op::Return => self.leave(inst),
            Op::TailCall => self.tail_call(inst),
            _ if self.is_framed && self.end_tail(None, true) => {}
            // A return address or a label must lie inside the function, and be its own.
            _ => self.bare(Op::Int3),
        }
        false
    }

    /// Makes the labels that the indirect jump at the end of `block` goes to, once for all its copies.
    fn label_destinations(&mut self, block: Block, jump: &Instruction) {
        let edges = self.function.edges(block);
        if jump.op == Op::JumpTable {
            let table = jump.immediate as usize;
            if self.table_labels[table].is_empty() {
                self.table_labels[table] = edges.map(|edge| self.label(block, edge)).collect();
            }
        } else if self.indirect_labels.is_empty() {
            self.indirect_labels.resize(self.blocks.len(), None);
            for edge in edges {
                let label = self.label(block, edge);
                self.indirect_labels[self.function.edges[edge].target] = Some(label);
            }
        }
    }

    fn branch(
        &mut self,
        block: Block,
        condition: Condition,
        edges: [Edge; 2],
        next: Option<Block>,
    ) -> bool {
        // One edge is written in line, and the other is jumped to. Count the jumps that would be taken.
        let [first, second] = edges.map(|edge| {
            let target = self.resolve(self.function.edges[edge].target);
            let in_line = f32::from(u8::from(Some(target) != next));
            let out_of_line = 1.0 + f32::from(u8::from(self.needs_stub(edge)));
            // The constant lets a block fall into the next even if it never runs.
            (self.flow.probability(edge) + f32::EPSILON) * (out_of_line - in_line)
        });
        let is_rarer = self.flow.probability(edges[0]) < self.flow.probability(edges[1]);
        let (condition, jumped, in_line) = match first > second || first == second && is_rarer {
            true => (condition.negated(), edges[1], edges[0]),
            false => (condition, edges[0], edges[1]),
        };
        let label = self.label(block, jumped);
        match condition {
            Condition::UnorderedOrNotEqual => {
                self.jump(Some(Condition::NotEqual), label);
                self.jump(Some(Condition::Parity), label);
            }
            Condition::OrderedEqual => {
                let skip = self.stub_label(in_line);
                self.jump(Some(Condition::NotEqual), skip);
                self.jump(Some(Condition::NoParity), label);
                self.relaxer.bind(skip, &self.code.text);
            }
            _ => self.jump(Some(condition), label),
        }
        self.take(in_line, next)
    }

    /// Writes `edge` in line, and returns whether control falls into `next`.
    fn take(&mut self, edge: Edge, next: Option<Block>) -> bool {
        let target = self.function.edges[edge].target;
        if self.needs_stub(edge) {
            self.edge_code(edge);
        }
        if self.frameless.copies_return(edge) {
            return self.block(target, None);
        }
        let target = self.resolve(target);
        if Some(target) == next {
            self.end_tail(Some(target), false);
            return true;
        }
        if self.is_worth_copying(target) {
            return self.block(target, None);
        }
        if !self.end_tail(Some(target), true) {
            self.jump(None, Label::new(target.index()));
        }
        false
    }

    /// Copying an interpreter's dispatch gives each operation its own, better predicted, jump.
    fn is_worth_copying(&self, block: Block) -> bool {
        let insts = self.function.blocks[block].insts;
        let limit = match self.instructions[MachineInst::new(insts.range().end - 1)].op {
            Op::JumpTable | Op::JumpIndirect => MAX_COPIED_DISPATCH,
            Op::Return if self.frame.is_empty() || !self.is_framed => MAX_COPIED_RETURN,
            _ => return false,
        };
        let is_plain = |inst| !matches!(self.instructions[inst].op, Op::Call | Op::Assembly);
        self.favors_speed
            && insts.len <= limit
            && self.blocks[block].entry.is_none()
            && insts.keys().all(is_plain)
    }

    fn edge_code(&mut self, edge: Edge) {
        if self.frameless.is_left_by(edge) && !self.frameless.copies_return(edge) {
            self.prologue();
        }
        for step in self.allocation.moves_on(edge) {
            self.step();
            self.perform(step, None);
        }
    }

    /// Where to jump in order to take `edge` from `block`.
    fn label(&mut self, block: Block, edge: Edge) -> Label {
        match self.needs_stub(edge) {
            true => self.stub(block, edge),
            false => Label::new(self.resolve(self.function.edges[edge].target).index()),
        }
    }

    fn stub(&mut self, block: Block, edge: Edge) -> Label {
        if self.stubs.insert(edge) {
            self.pending_stubs.push((block, edge));
        }
        self.stub_label(edge)
    }

    fn stub_label(&self, edge: Edge) -> Label {
        Label::new(self.blocks.len() + edge.index())
    }

    /// Returns whether the last one falls into `next`.
    fn write_stubs(&mut self, next: Option<Block>) -> bool {
        // One that leads to the next block goes last, and falls into it.
        let leads_on = |&(_, edge): &(Block, Edge)| Some(self.function.edges[edge].target) == next;
        if let Some(position) = self.pending_stubs.iter().position(leads_on) {
            self.pending_stubs.swap(0, position);
        }
        while let Some((source, edge)) = self.pending_stubs.pop() {
            self.bind(self.stub_label(edge), source, false);
            self.resume(!self.frameless.contains(source));
            if self.take(edge, next.filter(|_| self.pending_stubs.is_empty())) {
                return true;
            }
        }
        false
    }

    #[inline]
    fn jump(&mut self, condition: Option<Condition>, label: Label) {
        self.tails.cut();
        self.relaxer
            .add(Kind::Jump(condition, label), &mut self.code.text);
    }

    #[inline]
    fn offset(&self) -> u32 {
        self.code.text.len() as u32
    }

    /// What a `blockaddress` of `block` points at.
    fn address_of(&mut self, block: Block) -> Label {
        let entered = self.indirect_labels.get(block).copied().flatten();
        let label = entered.unwrap_or_else(|| Label::new(self.resolve(block).index()));
        if !self.plan.compares_blocks {
            return label;
        }
        // An empty block vanishes, and equal ones share their code, but this jump is its own.
        let own = self.relaxer.add_label();
        self.relaxer.bind(own, &self.code.text);
        self.resume(!self.frameless.contains(block));
        self.jump(None, label);
        own
    }

    fn finish(mut self) -> Box<Code> {
        let taken = self.plan.taken_blocks.iter();
        let taken = Vec::from_iter(taken.map(|&(id, block)| (id, self.address_of(block))));
        self.relaxer.finish(&mut self.code);
        for (id, label) in taken {
            let offset = self.relaxer.offset(label);
            self.code.labels.push(code::Label { id, offset });
        }
        let (code, relaxer) = (&mut self.code, &self.relaxer);
        for (pad, label) in self.pad_labels {
            code.exceptions.pads[pad as usize].offset = relaxer.offset(label);
        }
        for (fault, label) in code.faults.iter_mut().zip(self.fault_labels) {
            fault.handler = relaxer.offset(label);
        }
        let tables = self.plan.jump_tables.iter().zip(self.table_labels);
        for (table, labels) in tables.filter(|(_, labels)| !labels.is_empty()) {
            let offset = |&edge: &u32| relaxer.offset(labels[edge as usize]);
            code.pool
                .fill_jump_table(table.offset, table.entries.iter().map(offset));
        }
        code.stack_maps.frame_size = (!self.frame.is_dynamic).then_some(self.frame.depth - 8);
        for variable in &self.plan.variables {
            let (base, offset) = self.frame.object(variable.object);
            code.debug.variables.push(code::Variable {
                variable: variable.variable,
                expression: variable.expression,
                location: variable.location,
                base: base.into(),
                offset,
                is_indirect: variable.is_indirect,
            });
        }
        self.code
    }
}
