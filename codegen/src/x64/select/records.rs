//! The calls that get a stack map record: safepoints, statepoints, `stackmap` and `patchpoint`.
//!
//! A recorded value becomes an operand of the call, and the emitter reads where the allocator put it.
//! A `gc.relocate` is the very value that it relocates, because the collector updates that in its slot.

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    AttributeKind, Convention, Flags, Inst, Intrinsic, Name, Opcode, Type, Value,
};
use sheaf_core::store::{Handle, Span};

use super::calls::{Operands, Request};
use super::control::Unwind;
use super::{Parts, Selector};
use crate::code::{MAX_PATCH_BYTES, RelocationKind, StackMaps};
use crate::machine::{Bank, Constraint, Operand, RegisterSet, Role, Traits, VReg};
use crate::x64::builder::{defined, used};
use crate::x64::instruction::{Anchor, Input};
use crate::x64::plan::{CallSite, Callee, RecordPlan, Recorded, SafepointPlan};
use crate::x64::registers::R11;
use crate::x64::table::Op;

/// The flags of a statepoint.
const TRANSITION: u8 = 1;
const LIVE_IN: u8 = 2;
/// The id of a call that has deoptimization state but was never made a safepoint.
const DEOPT_BUNDLE_ID: u64 = 0xabcd_ef0f;
/// What runtimes expect to find for `undef`.
const UNDEFINED: i64 = 0xfefe_fefe;
/// `movabs r11, target; call r11`.
const PATCHPOINT_CALL_BYTES: i64 = 13;

/// The operands of a call while recorded values are added to them.
struct Recorder<'a> {
    operands: &'a mut Operands,
    /// How many operands come before these.
    skipped: usize,
    /// The values that are in slots which the collector may rewrite.
    roots: FxHashMap<Value, Recorded>,
}

impl Selector<'_> {
    /// The statepoint whose token a `gc.relocate` or `gc.result` takes, unless that is `undef`.
    pub(super) fn statepoint_of(&self, projection: Inst) -> Option<Inst> {
        let body = self.body;
        let mut token = body.arguments(projection)[0].as_inst()?;
        if body.opcode(token) == Opcode::LandingPad {
            token = body.terminator(*self.cfg.predecessors(body.block_of(token)?).first()?);
        }
        (self.module.intrinsic(body, token) == Some(Intrinsic::Statepoint)).then_some(token)
    }

    /// The base and the derived pointer that a `gc.relocate` names.
    fn relocated_pair(&self, relocate: Inst) -> Option<[Value; 2]> {
        let (body, statepoint) = (self.body, self.statepoint_of(relocate)?);
        let live = body
            .bundle(statepoint, Name::GC_LIVE)
            .unwrap_or(body.arguments(statepoint));
        let at = |index: usize| {
            live.get(self.integer(body.arguments(relocate)[index])? as usize)
                .copied()
        };
        Some([at(1)?, at(2)?])
    }

    pub(super) fn relocated(&mut self, relocate: Inst) -> VReg {
        let undefined = || self.module.undef(self.body.ty(relocate));
        let derived = self
            .relocated_pair(relocate)
            .map_or_else(undefined, |[_, derived]| derived);
        self.register(derived)
    }

    /// The statepoint defines the first of its `gc.result`s that is selected, and the others copy that.
    pub(super) fn statepoint_result(&mut self, result: Inst) {
        let types = self.part_types(self.body.ty(result));
        let parts: Parts = match self
            .statepoint_of(result)
            .map(|it| *self.survey.results.entry(it).or_insert(result))
        {
            Some(first) if first == result => return,
            Some(first) => (self.name(first).index()..)
                .take(types.len())
                .map(VReg::new)
                .collect(),
            None => types
                .into_iter()
                .map(|ty| self.register(self.module.undef(ty)))
                .collect(),
        };
        self.define_parts(result, &parts);
    }

    /// Fills in the result of the call that a statepoint wraps, and returns the callee's type.
    pub(super) fn unwrap_statepoint(&self, request: &mut Request) -> Option<Type> {
        let attributes = &self.module.attributes;
        let callee = attributes[request.attributes[0]].parameter(2);
        let function_type = attributes.ty(callee, AttributeKind::ElementType);
        let declared = function_type
            .and_then(|ty| self.module.types.as_function(ty))
            .map(|it| it.result);
        request.receiver = self.survey.results.get(&request.inst).copied();
        request.result_type = match request.receiver {
            Some(result) => self.body.ty(result),
            // Even a result that nothing wants must be taken off the x87 stack.
            None => declared.unwrap_or(Type::VOID),
        };
        function_type
    }

    fn has_record(&self, call: Inst) -> bool {
        let body = self.body;
        body.flags(call).contains(Flags::SAFEPOINT)
            || body.call(call).has_bundles() && body.bundle(call, Name::DEOPT).is_some()
    }

    fn numeric_attribute(&self, call: Inst, key: Name) -> Option<u64> {
        self.module
            .names
            .text(self.module.call_string(self.body, call, key)?)
            .parse()
            .ok()
    }

    /// How many bytes are set aside for a runtime to patch.
    pub(super) fn patch_bytes(&mut self, request: &Request) -> u32 {
        match request.intrinsic {
            Some(Intrinsic::Statepoint | Intrinsic::Patchpoint) => {
                self.stated_patch_bytes(request.inst)
            }
            _ if self.has_record(request.inst) => self.limit_patch_bytes(
                self.numeric_attribute(request.inst, Name::STATEPOINT_PATCH_BYTES),
            ),
            _ => 0,
        }
    }

    fn stated_patch_bytes(&mut self, call: Inst) -> u32 {
        self.limit_patch_bytes(self.module.as_unsigned(self.body.arguments(call)[1]))
    }

    pub(super) fn limit_patch_bytes(&mut self, bytes: Option<u64>) -> u32 {
        if bytes > Some(MAX_PATCH_BYTES) {
            self.refuse("more than 16 MiB of patchable bytes");
        }
        bytes.unwrap_or(0).min(MAX_PATCH_BYTES) as u32
    }

    /// Gives `site` its record, if it has one, and returns what the allocator must know of that.
    pub(super) fn record_call(
        &mut self,
        request: &Request,
        site: &mut CallSite,
        input: Option<Input>,
        operands: &mut Operands,
    ) -> Traits {
        let (body, call) = (self.body, request.inst);
        if request.intrinsic.is_none() && !self.has_record(call) {
            return Traits::empty();
        }
        let skipped = match input {
            Some(Input::Memory(address)) => address.base.iter().chain(&address.index).count(),
            other => other.iter().count(),
        };
        let mut recorder = Recorder {
            operands,
            skipped,
            roots: FxHashMap::default(),
        };
        if request.intrinsic == Some(Intrinsic::Patchpoint) {
            let start = self.plan.recorded.len();
            site.record = self.record_live(call, 4 + request.arguments.len(), start, &mut recorder);
            return Traits::REPORTS_LIVE_REGISTERS;
        }
        let is_tracked = body.tracks_references && body.flags(call).contains(Flags::SAFEPOINT);
        let (id, flags) = self.id_and_flags(request);
        let state = body.bundle(call, Name::DEOPT).unwrap_or_default();
        let roots = if is_tracked {
            Span::default()
        } else {
            self.record_roots(call, state, &mut recorder)
        };

        let start = self.plan.recorded.len();
        for &value in state {
            let may_stay = flags & LIVE_IN != 0 && !self.is_reference(value);
            self.record(
                value,
                if may_stay {
                    Constraint::Any
                } else {
                    Constraint::Slot
                },
                &mut recorder,
            );
        }
        let values = Span::new(start..self.plan.recorded.len());
        for &value in body.bundle(call, Name::GC_LIVE).unwrap_or_default() {
            let object = self
                .object_address(value)
                .filter(|_| !self.is_reference(value));
            self.plan.recorded.extend(object);
        }
        let objects = Span::new(values.range().end..self.plan.recorded.len());
        let convention = body.call(call).convention.0;
        site.record = self.add_record(
            id,
            values,
            Some(SafepointPlan {
                convention,
                flags,
                roots,
                objects,
            }),
        );
        if is_tracked {
            Traits::SAFEPOINT
        } else {
            Traits::empty()
        }
    }

    fn id_and_flags(&self, request: &Request) -> (u64, u8) {
        let (module, body, call) = (self.module, self.body, request.inst);
        if request.intrinsic == Some(Intrinsic::Statepoint) {
            let number = |index: usize| self.integer(body.arguments(call)[index]).unwrap_or(0);
            return (number(0) as u64, number(4) as u8);
        }
        let default_id = match body.flags(call).contains(Flags::SAFEPOINT) {
            true => StackMaps::DEFAULT_ID,
            false => DEOPT_BUNDLE_ID,
        };
        let lowering = module.call_string(body, call, Name::DEOPT_LOWERING);
        let is_live_in = lowering.is_some_and(|it| &module.names[it] == b"live-in");
        let is_transition = body.bundle(call, Name::GC_TRANSITION).is_some();
        let id = self
            .numeric_attribute(call, Name::STATEPOINT_ID)
            .unwrap_or(default_id);
        (
            id,
            LIVE_IN * u8::from(is_live_in) + TRANSITION * u8::from(is_transition),
        )
    }

    /// Records what a statepoint relocates, and the other references in its deoptimization state.
    fn record_roots(&mut self, call: Inst, state: &[Value], recorder: &mut Recorder) -> Span {
        let start = self.plan.recorded.len();
        for relocate in self.survey.relocates.remove(&call).unwrap_or_default() {
            for value in self.relocated_pair(relocate).into_iter().flatten() {
                self.record(value, Constraint::Root, recorder);
            }
        }
        for &value in state {
            if !value.is_constant()
                && self.is_reference(value)
                && !recorder.roots.contains_key(&value)
            {
                self.record(value, Constraint::Root, recorder);
                self.record(value, Constraint::Root, recorder);
            }
        }
        Span::new(start..self.plan.recorded.len())
    }

    fn object_address(&mut self, value: Value) -> Option<Recorded> {
        let alloca = value.as_inst()?;
        match self.frame_address(alloca)?.memory.anchor {
            Anchor::Object(object) if self.body.flags(alloca).contains(Flags::CONTENTS) => {
                let bytes = self.module.types.size(self.body.allocated(alloca).0);
                Some(Recorded::Stored(object, bytes as u16))
            }
            Anchor::Object(object) => Some(Recorded::Address(object)),
            _ => None,
        }
    }

    /// Adds the location of `value` to the plan's pool.
    fn record(&mut self, value: Value, constraint: Constraint, recorder: &mut Recorder) {
        let bytes = self.size_of(value);
        let known = match value.is_constant() {
            true if self.module.is_undefined(value) && bytes <= 8 => {
                Some(Recorded::Constant(UNDEFINED))
            }
            true => {
                let bits = self
                    .float_bits(value)
                    .filter(|_| bytes <= 8)
                    .map(|bits| bits as i64);
                self.module
                    .as_int(value)
                    .or(self.integer(value))
                    .or(bits)
                    .map(Recorded::Constant)
            }
            false => self.object_address(value),
        };
        let recorded = known
            .or_else(|| recorder.roots.get(&value).copied())
            .unwrap_or_else(|| {
                let index = (recorder.skipped + recorder.operands.len()) as u32;
                recorder
                    .operands
                    .push(Operand::new(self.register(value), Role::Use, constraint));
                let recorded = Recorded::Operand {
                    index,
                    bytes: bytes.into(),
                };
                if constraint == Constraint::Root {
                    recorder.roots.insert(value, recorded);
                }
                recorded
            });
        self.plan.recorded.push(recorded);
    }

    /// The record of a `stackmap` or `patchpoint`: what is in the pool from `start` on, and then the
    /// arguments from `first` on.
    fn record_live(
        &mut self,
        call: Inst,
        first: usize,
        start: usize,
        recorder: &mut Recorder,
    ) -> Option<u32> {
        let arguments = self.body.arguments(call);
        for &value in arguments.get(first..).unwrap_or_default() {
            match value {
                // A statepoint has -1 for it, as in LLVM.
                Value::TRUE => self.plan.recorded.push(Recorded::Constant(1)),
                _ => self.record(value, Constraint::Any, recorder),
            }
        }
        let id = self.integer(arguments[0]).unwrap_or(0) as u64;
        self.add_record(id, Span::new(start..self.plan.recorded.len()), None)
    }

    fn add_record(
        &mut self,
        id: u64,
        values: Span,
        safepoint: Option<SafepointPlan>,
    ) -> Option<u32> {
        self.plan.records.push(RecordPlan {
            id,
            values,
            safepoint,
        });
        Some(self.plan.records.len() as u32 - 1)
    }

    /// The shadow is all `nop`s, so that no patch can reach other code.
    pub(super) fn stack_map(&mut self, call: Inst) {
        let (mut operands, mut site) = (Operands::new(), CallSite::new(Callee::Nothing));
        site.padded_bytes = self.stated_patch_bytes(call);
        let mut recorder = Recorder {
            operands: &mut operands,
            skipped: 0,
            roots: FxHashMap::default(),
        };
        site.record = self.record_live(call, 2, self.plan.recorded.len(), &mut recorder);
        self.emit_call(Op::Call, site, None, &operands);
        self.clobber(RegisterSet::EMPTY);
    }

    /// Whom a patchpoint calls until it is patched. It may use `r11`, so no operand is there.
    pub(super) fn patchpoint_callee(&mut self, call: Inst, operands: &mut Operands) -> Callee {
        let scratch = self.value(Bank::General, 8);
        operands.push(Operand::new(
            scratch,
            Role::EarlyDef,
            Constraint::Fixed(R11),
        ));
        let arguments = self.body.arguments(call);
        let cast = self.body.defined_by(arguments[2], Opcode::IntToPtr);
        let target = cast.map_or(arguments[2], |cast| self.body.operand(cast, 0));
        let callee = match target.is_constant().then(|| self.symbol_and_offset(target)) {
            Some((None, 0)) => return Callee::Nothing,
            Some((None, address)) => Callee::Address(address),
            Some((Some(symbol), 0)) if self.is_static() => {
                Callee::FarSymbol(self.add_symbol(symbol, RelocationKind::Absolute64))
            }
            Some((Some(symbol), 0)) => {
                Callee::FarSymbol(self.add_symbol(symbol, RelocationKind::GotSlot))
            }
            _ => {
                self.refuse("a patchpoint whose target is not a constant address");
                return Callee::Nothing;
            }
        };
        if self.integer(arguments[1]) < Some(PATCHPOINT_CALL_BYTES) {
            self.refuse("a patchpoint with a target and fewer than 13 bytes");
        }
        callee
    }

    pub(super) fn is_any_register_patchpoint(&self, call: Inst) -> bool {
        self.body.call(call).convention == Convention::ANY_REGISTER
            && self.module.intrinsic(self.body, call) == Some(Intrinsic::Patchpoint)
    }

    /// Under `anyregcc` the record tells the callee which registers hold its result and arguments.
    pub(super) fn any_register_patchpoint(&mut self, call: Inst, unwind: Option<&Unwind>) {
        const MAX_ARGUMENTS: i64 = 13;
        let (arguments, types) = (
            self.body.arguments(call),
            self.part_types(self.body.ty(call)),
        );
        let count = self
            .integer(arguments[3])
            .unwrap_or(0)
            .clamp(0, arguments.len() as i64 - 4);
        if count > MAX_ARGUMENTS {
            self.refuse("an `anyregcc` patchpoint with more arguments than registers");
        }
        let results: Parts = types.iter().map(|&ty| self.value_of_type(ty)).collect();
        let (mut operands, start) = (
            results.iter().copied().map(defined).collect::<Operands>(),
            self.plan.recorded.len(),
        );
        let passed = &arguments[4..][..count as usize];
        operands.extend(passed.iter().map(|&value| used(self.register(value))));
        let argument_types = passed
            .iter()
            .map(|&value| self.module.type_of(self.body, value));
        for (index, ty) in (0..).zip(types.into_iter().chain(argument_types)) {
            self.plan.recorded.push(Recorded::Operand {
                index,
                bytes: self.class(ty).1.into(),
            });
        }
        let mut site = CallSite::new(self.patchpoint_callee(call, &mut operands));
        site.padded_bytes = self.stated_patch_bytes(call);
        let mut recorder = Recorder {
            operands: &mut operands,
            skipped: 0,
            roots: FxHashMap::default(),
        };
        site.record = self.record_live(call, 4 + count as usize, start, &mut recorder);
        self.emit_call(Op::Call, site, None, &operands);
        self.last_effects().traits = Traits::REPORTS_LIVE_REGISTERS;
        match unwind {
            None => self.clobber(RegisterSet::EMPTY),
            Some(unwind) => {
                self.clobber(RegisterSet::ALL - crate::x64::convention::SYSTEM_V.preserved);
                self.split_after_call(unwind, |_| {});
            }
        }
        self.define_parts(call, &results);
    }
}
