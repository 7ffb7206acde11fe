//! Blocks, edges and the terminators that are not calls.

use sheaf_core::Result;
use sheaf_core::ir::{
    Block, Flags, Global, Inst, Name, Opcode, Predicate, Type, Value, is_plain_access,
};
use sheaf_core::store::Handle;

use super::{Parts, Selector};
use crate::code::Target;
use crate::machine::{Bank, EdgeInfo, Traits, VReg};
use crate::x64::builder::defined_in;
use crate::x64::instruction::Address;
use crate::x64::registers::{RAX, RDX};
use crate::x64::table::Op;

/// The weight of an edge that is taken only when something has failed.
pub const COLD_WEIGHT: f32 = 1.0 / 4096.0;
/// How many levels of `and` and `or` become branches.
const MAX_SPLITS: u32 = 3;
/// An access this close to null is sure to fault.
const GUARDED_BYTES: i32 = 4096;

impl Selector<'_> {
    /// Writes a terminator, and returns the first of the instructions that it has dealt with.
    pub(super) fn terminator(&mut self, inst: Inst) -> Result<Inst> {
        let (body, block) = (self.body, self.current);
        let opcode = body.opcode(inst);
        self.block_notes[block].is_cold |= match opcode {
            Opcode::Return => false,
            _ => body
                .successors(block)
                .all(|it| self.block_notes[it].is_cold),
        };
        if let Some(call) = self.call_in_tail_position(inst)
            && self.tail_call(call)?
        {
            return Ok(call);
        }
        self.index_arguments();
        match opcode {
            Opcode::Jump => {
                let edge = self.edge_to(body.operand(inst, 0));
                self.jump(edge);
            }
            Opcode::Branch => self.conditional_branch(inst),
            Opcode::Switch => self.switch(inst),
            Opcode::Return => self.leave_function(inst)?,
            Opcode::Invoke => self.invoke(inst)?,
            Opcode::CallBranch => self.assembly_branch(inst)?,
            Opcode::IndirectBranch => {
                let mut targets: Vec<Block> = body.successors(block).collect();
                targets.sort_unstable();
                targets.dedup();
                let edges: Vec<_> = targets
                    .into_iter()
                    .map(|it| self.weighed_edge_to(it.into()))
                    .collect();
                let address = self.input(body.operand(inst, 0));
                self.single(Op::JumpIndirect.of(4), address);
                self.leave(&edges);
            }
            Opcode::Resume => {
                let exception = self.members(body.operand(inst, 0))[0];
                let exception = self.register(exception);
                self.call_library("_Unwind_Resume", &[exception]);
                self.bare(Op::Unreachable.of(0));
            }
            Opcode::Unreachable => self.bare(Op::Unreachable.of(0)),
            _ => return Err(self.unsupported(format_args!("`{}`", opcode.keyword()))),
        }
        Ok(inst)
    }

    #[inline]
    pub(super) fn machine_block(&self, block: Block) -> Block {
        Block::new(self.cfg.rank(block) as usize)
    }

    /// Starts a block, whose parameters are its live phis and then the parts of its landing pad.
    pub(super) fn open_block(&mut self, block: Block) {
        let (body, mut parameters) = (self.body, Parts::new());
        for inst in body.insts(block) {
            match body.opcode(inst) {
                Opcode::Phi if self.notes[inst].uses == 0 => {}
                Opcode::Phi => parameters.push(self.name(inst)),
                Opcode::LandingPad => {
                    let first = self.name(inst).index();
                    parameters.extend((first..).take(self.caught_parts(inst)).map(VReg::new));
                }
                _ => break,
            }
        }
        let machine_block = self.machine_block(block);
        self.set_parameters(machine_block, &parameters);
        self.enter(machine_block);
        if block == body.entry() {
            self.arrive();
        }
    }

    /// How many of the exception and its selector a `landingpad` takes.
    fn caught_parts(&self, pad: Inst) -> usize {
        self.part_types(self.body.ty(pad)).len().min(2)
    }

    /// Notes where the arguments for each successor start among those of the current block.
    fn index_arguments(&mut self) {
        if !self.survey.arguments.is_empty() {
            for (index, &(target, _)) in
                self.survey.arguments[self.current].iter().enumerate().rev()
            {
                self.block_notes[target].first_argument = index as u32;
            }
        }
    }

    fn edge_arguments(&mut self, target: Block) -> Parts {
        let mut arguments = Parts::new();
        if !self.survey.arguments.is_empty() {
            let first = self.block_notes[target].first_argument as usize;
            while let Some(&(block, value)) =
                self.survey.arguments[self.current].get(first + arguments.len())
                && block == target
            {
                arguments.push(self.passed(value));
            }
        }
        arguments
    }

    /// The edge from the current block to `target`. It must be made before the flags are set.
    pub(super) fn edge_to(&mut self, target: Value) -> EdgeInfo {
        let target = target.as_block().expect("a block");
        let arguments = self.edge_arguments(target);
        self.builder
            .edge(self.machine_block(target), &arguments, None)
    }

    /// As `edge_to`, with a small weight if the target is cold.
    pub(super) fn weighed_edge_to(&mut self, target: Value) -> EdgeInfo {
        let is_cold = target
            .as_block()
            .is_some_and(|it| self.block_notes[it].is_cold);
        EdgeInfo {
            weight: is_cold.then_some(COLD_WEIGHT),
            ..self.edge_to(target)
        }
    }

    fn conditional_branch(&mut self, branch: Inst) {
        let [test, taken, otherwise] = self.body.leading(branch);
        if let Some(truth) = self.truth(test, MAX_SPLITS) {
            let edge = self.edge_to(if truth { taken } else { otherwise });
            return self.jump(edge);
        }
        let mut edges = [self.weighed_edge_to(taken), self.weighed_edge_to(otherwise)];
        if !self.optimizes() && !self.options.implicit_null_checks {
            let condition = self.condition(test);
            return self.branch(condition, edges[0], edges[1]);
        }
        let weights = self.module.branch_weights(self.body, branch);
        for (edge, weight) in edges.iter_mut().zip(weights.into_iter().flatten()) {
            edge.weight = Some(weight as f32 + COLD_WEIGHT);
        }
        if !self.options.implicit_null_checks || !self.check_null_implicitly(branch, edges) {
            self.branch_on(test, edges, MAX_SPLITS * u32::from(self.optimizes()));
        }
    }

    /// The value of `test`, if constants decide it. `llvm.is.constant` leaves such tests behind.
    fn truth(&self, test: Value, depth: u32) -> Option<bool> {
        if test.is_constant() {
            return self.integer(test).map(|number| number != 0);
        }
        let (first, second, is_and) = self.short_circuit(test).filter(|_| depth > 0)?;
        match [first, second].map(|operand| self.truth(operand, depth - 1)) {
            [Some(truth), _] | [_, Some(truth)] if truth != is_and => Some(truth),
            [first, second] => first.and(second),
        }
    }

    /// Takes the first edge if `test` holds. `a && b` and `a || b` become two branches.
    fn branch_on(&mut self, test: Value, mut edges: [EdgeInfo; 2], splits: u32) {
        if let Some(truth) = self.integer(test) {
            return self.jump(edges[usize::from(truth == 0)]);
        }
        let Some((first, second, is_and)) = self.short_circuit(test).filter(|_| splits > 0) else {
            if let Some(is_likely) = self.guess(test) {
                edges[usize::from(is_likely)].is_unlikely = true;
            }
            let condition = self.condition(test);
            return self.branch(condition, edges[0], edges[1]);
        };
        // The outcome that either operand can decide has half its weight on each of its two edges.
        let (early, late) = (usize::from(is_and), usize::from(!is_and));
        edges[early].weight = edges[early].weight.map(|weight| weight / 2.0);
        let middle = self.block();
        let weight = edges[late]
            .weight
            .map(|it| it + edges[early].weight.unwrap_or(EdgeInfo::PLAIN_WEIGHT));
        let mut first_edges = edges;
        first_edges[late] = self.edge(middle, &[], weight);
        self.branch_on(first, first_edges, splits - 1);
        self.enter(middle);
        self.branch_on(second, edges, splits - 1);
    }

    /// Whether `test` tends to hold. Pointers tend to differ, and numbers to be positive.
    fn guess(&self, test: Value) -> Option<bool> {
        let compare = self.body.defined_by(test, Opcode::ICmp)?;
        let [left, right] = self.body.leading(compare);
        let is_bit = || self.body.defined_by(left, Opcode::And).is_some();
        match (self.body.predicate(compare), self.module.as_int(right)) {
            (predicate, None) if predicate.is_equality() && self.type_of(left) > Type::I64 => {
                Some(predicate == Predicate::Ne)
            }
            (predicate, Some(0 | -1)) if predicate.is_equality() && !is_bit() => {
                Some(predicate == Predicate::Ne)
            }
            (Predicate::Slt, Some(0 | 1)) => Some(false),
            (Predicate::Sgt, Some(0 | -1)) => Some(true),
            _ => None,
        }
    }

    /// The operands of a logical `and` or `or` that nothing else uses, and whether it is an `and`.
    fn short_circuit(&self, test: Value) -> Option<(Value, Value, bool)> {
        let opcode = self.body.opcode(test.as_inst()?);
        match (opcode, self.body.operands(self.foldable(test, opcode)?)) {
            (Opcode::And, &[first, second]) | (Opcode::Select, &[first, second, Value::FALSE]) => {
                Some((first, second, true))
            }
            (Opcode::Or, &[first, second]) | (Opcode::Select, &[first, Value::TRUE, second]) => {
                Some((first, second, false))
            }
            _ => None,
        }
    }

    /// Replaces a null test that is marked `!make.implicit` by a load that faults, if the code that
    /// it guards would soon touch the same page anyway.
    fn check_null_implicitly(&mut self, branch: Inst, edges: [EdgeInfo; 2]) -> bool {
        let body = self.body;
        let compare = body.defined_by(body.operand(branch, 0), Opcode::ICmp);
        let Some(compare) =
            compare.filter(|_| body.attachment(branch, Name::MAKE_IMPLICIT).is_some())
        else {
            return false;
        };
        let ([pointer, null], predicate) = (body.leading(compare), body.predicate(compare));
        let guarded = usize::from(predicate == Predicate::Eq);
        let target = body
            .operand(branch, 1 + guarded)
            .as_block()
            .expect("a block");
        let access = body
            .insts(target)
            .take(8)
            .take_while(|&it| body.opcode(it) != Opcode::Call)
            .find_map(|inst| {
                let address = match body.opcode(inst) {
                    Opcode::Load | Opcode::Store if is_plain_access(body, inst) => {
                        *body.operands(inst).last()?
                    }
                    _ => return None,
                };
                self.offset_from(address, pointer)
                    .filter(|it| (0..GUARDED_BYTES).contains(it))
            });
        let is_fresh =
            !self.survey.has_statepoints || self.notes[compare].epoch == self.notes[branch].epoch;
        let Some(offset) =
            access.filter(|_| predicate.is_equality() && self.module.is_zero(null) && is_fresh)
        else {
            return false;
        };
        let address = Address::of(self.register(pointer)).offset(offset);
        self.single(Op::Probe.of(1), address);
        let fault = EdgeInfo {
            weight: Some(COLD_WEIGHT),
            ..edges[1 - guarded]
        };
        self.leave(&[
            EdgeInfo {
                weight: None,
                ..edges[guarded]
            },
            fault,
        ]);
        true
    }

    /// Ends a call that may unwind: what follows is written to the block where it returns. `on_unwind`
    /// writes code for the way to the landing pad.
    pub(super) fn split_after_call(&mut self, unwind: &Unwind, on_unwind: impl FnOnce(&mut Self)) {
        let [returned, landed] = [(); 2].map(|()| self.block());
        self.bare(Op::Invoked.of(0).with(unwind.pad as i32));
        self.last_effects().traits = Traits::UNWINDS;
        let edges = [
            self.edge(returned, &[], None),
            self.edge(landed, &[], Some(COLD_WEIGHT / 16.0)),
        ];
        self.leave(&edges);
        self.enter(landed);
        let caught = [(8, RAX), (4, RDX)]
            .map(|(bytes, it)| defined_in(self.value(Bank::General, bytes), it));
        let caught = &caught[..unwind.caught_parts];
        self.emit(Op::Arrive.of(0), caught, None, &[]);
        on_unwind(self);
        let arguments: Parts = unwind
            .arguments
            .iter()
            .copied()
            .chain(caught.iter().map(|it| it.value))
            .collect();
        let edge = self.edge(unwind.target, &arguments, None);
        self.jump(edge);
        self.enter(returned);
    }

    /// The way from the current block to the landing pad `target`.
    pub(super) fn unwind_to(&mut self, target: Block) -> Unwind {
        let (body, module) = (self.body, self.module);
        let landing_pad = body.landing_pad(target).expect("a verified unwind edge");
        let pad = match self.block_notes[target].pad.checked_sub(1) {
            Some(first) => {
                let pads = &mut self.code.exceptions.pads;
                pads.push(pads[first as usize]);
                pads.len() as u32 - 1
            }
            None => {
                let mut clauses = Vec::new();
                for &clause in body.operands(landing_pad) {
                    clauses.push(match module.types.member_count(self.type_of(clause)) {
                        None => {
                            let type_info = self.type_info(clause);
                            self.code.exceptions.catch(type_info)
                        }
                        Some(count) => {
                            let members =
                                (0..count).filter_map(|it| module.constant_member(clause, it));
                            let type_infos: Vec<_> = members.map(|it| self.type_info(it)).collect();
                            self.code.exceptions.filter(type_infos)
                        }
                    });
                }
                let is_cleanup = body.flags(landing_pad).contains(Flags::CLEANUP);
                let pad = self.code.exceptions.add_pad(&clauses, is_cleanup);
                self.block_notes[target].pad = pad + 1;
                pad
            }
        };
        Unwind {
            pad,
            target: self.machine_block(target),
            arguments: self.edge_arguments(target),
            caught_parts: self.caught_parts(landing_pad),
        }
    }

    pub(super) fn type_info(&mut self, value: Value) -> Option<Global> {
        match self.symbol_and_offset(value) {
            (Some(Target::Global(global)), 0) => return Some(global),
            (None, 0) => {}
            _ => drop(self.refuse("an exception type that is neither a global nor null")),
        }
        None
    }
}

/// Where an `invoke` goes when its callee throws.
pub struct Unwind {
    pad: u32,
    target: Block,
    arguments: Parts,
    caught_parts: usize,
}
