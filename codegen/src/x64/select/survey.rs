//! The forward walk that comes before selection: use counts, effects, bases and phi arguments.

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    AttributeKind, Block, Flags, Inst, Intrinsic, Name, Opcode, OpcodeTraits, Value,
    is_plain_access,
};
use sheaf_core::store::Groups;

use super::Selector;
use super::lifetimes::Marker;
use crate::machine::VReg;
use crate::x64::instruction::{Address, FrameObject};

/// What is known of one instruction.
#[derive(Clone, Copy, Default)]
pub struct Note {
    /// Set once something wants the result in a register.
    pub name: Option<VReg>,
    pub uses: u32,
    /// Two instructions with one epoch are in one block, and nothing between them writes memory.
    pub epoch: u32,
    /// For a tracked reference, the one that points at the start of its object.
    pub base: Option<Inst>,
    /// For an `alloca` that has its place in the frame.
    pub object: Option<FrameObject>,
    /// Whether it must run even if nothing names it.
    pub is_required: bool,
    pub feeds_phi: bool,
    /// A bit for each part of a tuple that is named.
    pub named_parts: u8,
}

/// What is known of one block.
#[derive(Clone, Copy, Default)]
pub struct BlockNote {
    /// Whether it ends in failure, or calls something that is marked `cold`.
    pub is_cold: bool,
    /// The phi that last listed it as a predecessor.
    last_phi: Option<Inst>,
    /// Where its arguments start in the group of the block that is being selected, if they do.
    pub first_argument: u32,
    /// For the switch that is being selected, its place among the targets, if it has one.
    pub target_index: u32,
    /// The index of its first landing pad entry, plus one.
    pub pad: u32,
}

/// What is known of the function.
#[derive(Default)]
pub struct Survey {
    /// For each block, the values that it passes to live phis, each with the phi's block.
    pub arguments: Groups<Block, (Block, Value)>,
    pub returns_twice: bool,
    pub has_statepoints: bool,
    /// The `gc.relocate`s of each statepoint.
    pub relocates: FxHashMap<Inst, Vec<Inst>>,
    /// For a statepoint, the `gc.result` whose name it defines.
    pub results: FxHashMap<Inst, Inst>,
    /// The call that each `call.preallocated.setup` is for.
    pub preallocated_calls: FxHashMap<Inst, Inst>,
    /// The memory for an argument of a setup that has no call, by setup and index.
    pub orphaned_arguments: FxHashMap<(Value, Value), Address>,
    /// See [`Selector::keep_address`].
    pub kept_addresses: FxHashMap<Inst, FrameObject>,
    markers: Vec<Marker>,
    /// For an `alloca` that shares its memory, the one that this is made for.
    pub leaders: FxHashMap<Inst, Inst>,
    /// For a division, a later one of the same operands that it also gives the result of.
    pub paired_divisions: FxHashMap<Inst, Inst>,
    pub allocas: Vec<Inst>,
    pub hidden_parameter: Option<Inst>,
}

impl Selector<'_> {
    pub(super) fn take_survey(&mut self) {
        let (body, mut epoch) = (self.body, 0);
        let mut phis = Vec::with_capacity(self.cfg.order().len() / 2);
        // Counting other operands here is cheaper than telling them apart.
        let spare = Inst::at(body.inst_bound());
        if body.tracks_references {
            body.parameters()
                .for_each(|parameter| self.note_base(parameter));
        }
        for &block in self.cfg.order() {
            epoch += 1;
            for inst in body.insts(block) {
                let opcode = body.opcode(inst);
                for operand in body.operands(inst) {
                    self.notes[operand.as_inst().unwrap_or(spare)].uses += 1;
                }
                let is_required = match opcode {
                    Opcode::Call | Opcode::Invoke => self.note_call(block, inst),
                    Opcode::Phi => {
                        for (value, _) in body.incoming(inst) {
                            self.notes[value.as_inst().unwrap_or(spare)].feeds_phi = true;
                        }
                        phis.push((block, inst));
                        false
                    }
                    Opcode::Alloca | Opcode::Resume | Opcode::Parameter => {
                        self.note_rare(inst, opcode);
                        opcode.is(OpcodeTraits::WRITES)
                    }
                    _ => {
                        opcode.is(OpcodeTraits::WRITES)
                            | (opcode == Opcode::Load && !is_plain_access(body, inst))
                    }
                };
                let note = &mut self.notes[inst];
                (note.epoch, note.is_required) = (epoch, is_required);
                epoch += u32::from(is_required);
                if body.tracks_references {
                    self.note_base(inst);
                }
            }
        }
        self.discount_dead_phis(&phis);
        self.group_arguments(&phis);
        self.plan.keeps_calls_apart |= self.survey.returns_twice;
        let markers = std::mem::take(&mut self.survey.markers);
        if markers.len() > 2 && !self.survey.returns_twice {
            self.share_allocas(&markers);
        }
    }

    #[inline(never)]
    fn note_rare(&mut self, inst: Inst, opcode: Opcode) {
        match opcode {
            Opcode::Alloca => self.survey.allocas.push(inst),
            Opcode::Resume => self.discount_selector(inst),
            _ => self.survey.hidden_parameter = Some(inst),
        }
    }

    /// `resume` takes a selector that it does not need, often through many phis.
    fn discount_selector(&mut self, resume: Inst) {
        let insert = self
            .body
            .defined_by(self.body.operand(resume, 0), Opcode::InsertValue);
        if let Some([_, selector, index]) = insert.map(|insert| self.body.leading(insert))
            && let (Some(phi), Some(1)) = (
                self.body.defined_by(selector, Opcode::Phi),
                self.integer(index),
            )
        {
            self.notes[phi].uses -= 1;
        }
    }

    /// A phi that only dead phis use is dead too.
    fn discount_dead_phis(&mut self, phis: &[(Block, Inst)]) {
        let mut dead: Vec<Inst> = phis
            .iter()
            .map(|&(_, phi)| phi)
            .filter(|&phi| self.notes[phi].uses == 0)
            .collect();
        while let Some(phi) = dead.pop() {
            for used in self
                .body
                .operands(phi)
                .iter()
                .filter_map(|&it| self.body.defined_by(it, Opcode::Phi))
            {
                self.notes[used].uses -= 1;
                // The operands of an unreachable phi were never counted.
                let is_counted = self
                    .body
                    .block_of(used)
                    .is_some_and(|it| self.cfg.is_reachable(it));
                dead.extend((self.notes[used].uses == 0 && is_counted).then_some(used));
            }
        }
    }

    fn group_arguments(&mut self, phis: &[(Block, Inst)]) {
        if phis.is_empty() {
            return;
        }
        let mut pairs = Vec::with_capacity(3 * phis.len());
        for &(block, phi) in phis.iter().filter(|(_, phi)| self.notes[*phi].uses > 0) {
            for (value, source) in self.body.incoming(phi) {
                if self.block_notes[source].last_phi.replace(phi) != Some(phi) {
                    pairs.push((source, (block, value)));
                }
            }
        }
        self.survey.arguments = Groups::from_pairs(self.body.block_bound(), &pairs);
    }

    /// Returns whether the call has effects.
    fn note_call(&mut self, block: Block, call: Inst) -> bool {
        let (module, body) = (self.module, self.body);
        if body.call(call).has_bundles()
            && let Some(&[setup]) = body.bundle(call, Name::PREALLOCATED)
        {
            let calls = &mut self.survey.preallocated_calls;
            calls.extend(setup.as_inst().map(|setup| (setup, call)));
        }
        match module.intrinsic(body, call) {
            None => {
                use AttributeKind::{Cold, NoMerge, ReturnsTwice};
                let attributes = &module.attributes;
                for list in module.call_attributes(body, call) {
                    let set = attributes[list].function;
                    if attributes
                        .first_of(set, [Cold, NoMerge, ReturnsTwice])
                        .is_some()
                    {
                        self.survey.returns_twice |= attributes.has(set, ReturnsTwice);
                        self.plan.keeps_calls_apart |= attributes.has(set, NoMerge);
                        self.block_notes[block].is_cold |= attributes.has(set, Cold);
                    }
                }
                true
            }
            Some(intrinsic @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) => {
                let alloca = body
                    .defined_by(body.operand(call, 1), Opcode::Alloca)
                    .filter(|_| self.optimizes());
                let is_start = intrinsic == Intrinsic::LifetimeStart;
                self.survey.markers.extend(alloca.map(|alloca| Marker {
                    block,
                    alloca,
                    is_start,
                }));
                false
            }
            Some(intrinsic) if super::intrinsics::has_no_code(intrinsic) => false,
            Some(intrinsic) => {
                match intrinsic {
                    Intrinsic::Statepoint => self.survey.has_statepoints = true,
                    Intrinsic::SetJump => self.survey.returns_twice = true,
                    Intrinsic::Deoptimize => self.block_notes[block].is_cold = true,
                    Intrinsic::GcRelocate => {
                        if let Some(statepoint) = self.statepoint_of(call) {
                            self.survey
                                .relocates
                                .entry(statepoint)
                                .or_default()
                                .push(call);
                        }
                    }
                    _ => {}
                }
                body.flags(call).contains(Flags::SAFEPOINT) || !module.is_removable(body, call)
            }
        }
    }

    fn note_base(&mut self, inst: Inst) {
        let body = self.body;
        if !self.is_reference(inst.into()) {
            return;
        }
        let derived_from = match body.opcode(inst) {
            Opcode::GetElementPtr | Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Freeze => {
                Some(body.operand(inst, 0)).filter(|&source| self.is_reference(source))
            }
            _ => None,
        };
        let base = match (body.base(inst), derived_from) {
            _ if body.opcode(inst) == Opcode::Alloca => None,
            (Some(base), _) => base
                .as_inst()
                .filter(|&it| body.opcode(it) != Opcode::Alloca),
            (None, Some(source)) => source.as_inst().and_then(|it| self.notes[it].base),
            (None, None) => Some(inst),
        };
        self.notes[inst].base = base;
        if let Some(base) = base.filter(|&base| base != inst) {
            self.notes[base].uses += 1;
        }
    }

    #[inline]
    pub(super) fn is_reference(&self, value: Value) -> bool {
        let is_reference = |it: &sheaf_core::ir::GcStrategy| {
            it.is_reference(&self.module.types, self.type_of(value))
        };
        self.strategy.is_some_and(is_reference)
    }
}
