//! The frame: `alloca`, preallocated arguments, and the stack protector.
//!
//! The frame itself is never realigned for an object. One that wants more than 16 bytes gets room to
//! spare, and its address is rounded up at run time.

use sheaf_core::Result;
use sheaf_core::ir::{AttributeKind, Constant, Inst, Name, Opcode, Type, TypeData, Value};
use sheaf_core::store::Handle;

use super::Selector;
use super::arguments::Mode;
use super::control::COLD_WEIGHT;
use crate::code::DwarfRegister;
use crate::machine::{Bank, Constraint, Operand, Register, RegisterFile, RegisterSet, Role, VReg};
use crate::x64::builder::used;
use crate::x64::convention::Home;
use crate::x64::frame::MAX_FRAME_BYTES;
use crate::x64::instruction::{Address, Anchor, Condition, Segment};
use crate::x64::registers::{RBP, RSP};
use crate::x64::table::Op;
use crate::{Features, FramePointer};

/// Where the C library keeps the canary's value.
pub const GUARD: Address = Address::absolute(0x28).in_segment(Segment::Fs);
const MAX_PADDING_BYTES: u64 = 1 << 28;
const FRAME_ALIGNMENT: u64 = 16;
/// The least array of bytes that `ssp` protects.
const MIN_PROTECTED_BYTES: u64 = 8;

impl Selector<'_> {
    /// What the function's attributes say of its frame and its entry.
    pub(super) fn plan_frame(&mut self) {
        use AttributeKind::*;
        let (module, function) = (self.module, self.body.function());
        let set = module.function_attributes(function);
        let has = |kind| module.attributes.has(set, kind);
        let padding = module.function_number(function, Name::PATCHABLE_ENTRY);
        self.plan.entry_padding = self
            .limit_patch_bytes(padding.map(u64::from))
            .max(5 * u32::from(self.options.patchable_entries));
        self.plan.optimizes_size = has(OptSize) || has(MinSize);
        self.plan.uses_retpolines = self
            .features
            .intersects(Features::RETPOLINE_CALLS | Features::RETPOLINE_BRANCHES);
        let alignment = module.attributes.int(set, AlignStack);
        let realigns = alignment.is_some() || self.attribute(Name::STACK_REALIGN).is_some();
        let probes = self.attribute(Name::PROBE_STACK).is_some();
        let frame = &mut self.plan.frame;
        (frame.is_naked, frame.may_use_red_zone, frame.probes) = (
            has(Naked),
            !has(NoRedZone) && !self.plan.uses_retpolines,
            probes,
        );
        (frame.realigns, frame.is_dynamic) = (realigns, realigns);
        frame.outgoing_alignment = alignment.unwrap_or(0) as u32;
        self.has_unaligned_slots = realigns;

        let is_exposed = |&alloca: &Inst| {
            has(SspStrong)
                || self.static_bytes(alloca).is_none()
                || self.has_buffer(self.body.allocated(alloca).0)
        };
        if has(SspReq) || (has(Ssp) || has(SspStrong)) && self.survey.allocas.iter().any(is_exposed)
        {
            self.plan.frame.canary = Some(self.add_object(8, 8));
        }
    }

    fn has_buffer(&self, ty: Type) -> bool {
        let types = &self.module.types;
        types.holds(ty, |part| {
            matches!(
                types[part],
                TypeData::Array {
                    element: Type::I8,
                    len: MIN_PROTECTED_BYTES..
                }
            )
        })
    }

    /// Completes the plan, and returns the registers that are left for values.
    pub(super) fn settle_frame(&mut self) -> Result<RegisterFile> {
        let body = self.body;
        self.plan_variables();
        let is_block = |&value| {
            matches!(
                self.module.interned(value),
                Some(Constant::BlockAddress { .. })
            )
        };
        let compares_block =
            |inst| body.opcode(inst) == Opcode::ICmp && body.operands(inst).iter().any(is_block);
        self.plan.compares_blocks = !body.labels.is_empty() && body.all_insts().any(compares_block);
        for &(label, block) in &body.labels {
            let block = if self.cfg.is_reachable(block) {
                block
            } else {
                body.entry()
            };
            self.plan
                .taken_blocks
                .push((label, self.machine_block(block)));
        }
        if self.object_bytes() > MAX_FRAME_BYTES / 2 {
            return Err(self.unsupported("a frame of more than 512 MiB"));
        }
        let padding = self.plan.calls.iter().map(|it| u64::from(it.padded_bytes));
        if padding.sum::<u64>() > MAX_PADDING_BYTES {
            return Err(self.unsupported("more than 256 MiB of patchable bytes in all"));
        }
        let reserved = self.reserved_registers()?;
        self.plan.frame.callee_saved -= reserved;
        self.plan.frame.clobbered -= reserved;
        Ok(RegisterFile {
            allocatable: RegisterSet::ALL - RSP - reserved,
            callee_saved: self.plan.frame.callee_saved,
        })
    }

    /// Decides on the frame pointer, and returns it with the registers that the runtime keeps.
    fn reserved_registers(&mut self) -> Result<RegisterSet> {
        let mut reserved = RegisterSet::EMPTY;
        if let Some(strategy) = self.strategy.filter(|it| !it.reserved_registers.is_empty()) {
            let is_reserved = |&it: &Register| {
                strategy
                    .reserved_registers
                    .contains(&DwarfRegister::from(it).0.into())
            };
            reserved = RegisterSet::ALL
                .iter()
                .filter(is_reserved)
                .fold(reserved, RegisterSet::with);
        }
        let frame = &self.plan.frame;
        let is_wanted = match self.settings.frame_pointer {
            FramePointer::None => false,
            FramePointer::NonLeaf => frame.makes_calls,
            FramePointer::All => true,
        };
        let is_needed = frame.keeps_frame_pointer || frame.is_dynamic;
        if frame.is_naked {
            self.plan.frame.keeps_frame_pointer = false;
            self.plan.frame.callee_saved = RegisterSet::EMPTY;
        } else if is_wanted || is_needed || !reserved.is_empty() {
            // Some conventions and assembly statements take `rbp` for themselves.
            let taken = self.fixed_registers() | frame.clobbered & RBP;
            if is_needed || is_wanted && !taken.contains(RBP) {
                self.plan.frame.keeps_frame_pointer = true;
                reserved |= RBP;
            }
            if !(taken & reserved).is_empty() {
                return Err(self.unsupported(
                    "code that needs a register which the frame or the runtime reserves",
                ));
            }
        }
        Ok(reserved)
    }

    /// The size of an `alloca` that runs once and whose size is constant.
    fn static_bytes(&self, alloca: Inst) -> Option<u64> {
        let count = self.module.as_unsigned(self.body.operand(alloca, 0))?;
        let bytes = self
            .module
            .types
            .size(self.body.allocated(alloca).0)
            .saturating_mul(count);
        (self.body.block_of(alloca) == Some(self.body.entry())).then_some(bytes)
    }

    fn alloca_alignment(&self, alloca: Inst) -> u64 {
        let (ty, align) = self.body.allocated(alloca);
        align.unwrap_or_else(|| self.module.types.align(ty)).bytes()
    }

    /// The address of `inst`, if it is an `alloca` or a `byval` parameter with a fixed place.
    #[inline]
    pub(super) fn frame_address(&mut self, inst: Inst) -> Option<Address> {
        if self.body.opcode(inst) != Opcode::Alloca {
            return None;
        }
        if self.notes[inst].object.is_none() {
            let leader = self.survey.leaders.get(&inst).copied().unwrap_or(inst);
            let (bytes, alignment) = self.frame_shape(leader)?;
            let object = self.notes[leader]
                .object
                .unwrap_or_else(|| self.add_object(bytes, alignment));
            self.notes[leader].object = Some(object);
            self.notes[inst].object = Some(object);
        }
        self.notes[inst]
            .object
            .map(|object| Address::at(Anchor::Object(object)))
    }

    /// The size and alignment of an `alloca` that can be a frame object.
    pub(super) fn frame_shape(&self, alloca: Inst) -> Option<(u32, u8)> {
        let alignment = self.alloca_alignment(alloca);
        let bytes = self
            .static_bytes(alloca)
            .filter(|_| alignment <= FRAME_ALIGNMENT)?;
        Some((bytes.clamp(1, MAX_FRAME_BYTES) as u32, alignment as u8))
    }

    /// A new piece of the frame, with any alignment.
    pub(super) fn aligned_object(&mut self, bytes: u64, alignment: u64) -> Address {
        let spare = alignment
            .saturating_sub(FRAME_ALIGNMENT)
            .min(MAX_FRAME_BYTES);
        let bytes = bytes.saturating_add(spare).min(MAX_FRAME_BYTES);
        let object = self.frame_object(bytes as u32, alignment.min(FRAME_ALIGNMENT) as u8);
        if spare == 0 {
            return object;
        }
        let last = self.unary(Op::Lea.of(8), object.offset(spare as i32));
        Address::of(
            self.modify(
                Op::AndImmediate
                    .of(8)
                    .with((alignment as i32).wrapping_neg()),
                last,
            ),
        )
    }

    pub(super) fn alloca(&mut self, alloca: Inst) -> Result<VReg> {
        let alignment = self.alloca_alignment(alloca);
        if let Some(fixed) = self.frame_address(alloca) {
            return Ok(self.locate(fixed));
        }
        if let Some(bytes) = self.static_bytes(alloca) {
            let object = self.aligned_object(bytes, alignment);
            let address = self.locate(object);
            return Ok(self.keep_address(alloca, address));
        }
        if alignment > MAX_FRAME_BYTES {
            return Err(self.unsupported("an `alloca` that is aligned to more than 1 GiB"));
        }
        let count = self.extended(self.body.operand(alloca, 0), false, 8);
        let element = self.module.types.size(self.body.allocated(alloca).0);
        let bytes = self.multiply_by(8, count, element as i64);
        let address = self.allocate_stack(bytes, alignment as u32);
        Ok(self.keep_address(alloca, address))
    }

    fn allocate_stack(&mut self, bytes: VReg, alignment: u32) -> VReg {
        self.plan.frame.is_dynamic = true;
        let result = self.value(Bank::General, 8);
        let operands = [
            Operand::new(result, Role::EarlyDef, Constraint::Register),
            used(bytes),
        ];
        self.emit(
            Op::AllocateStack.of(8).with(alignment as i32),
            &operands,
            None,
            &[],
        );
        result
    }

    pub(super) fn save_stack(&mut self) -> VReg {
        self.nullary(Op::SaveStack.of(8))
    }

    pub(super) fn restore_stack(&mut self, saved: VReg) {
        self.plan.frame.is_dynamic = true;
        self.emit(Op::RestoreStack.of(8), &[used(saved)], None, &[]);
    }

    /// A setup claims the whole argument area of its call. Its token stands for two values: the stack
    /// pointer before it, and the start of the area.
    fn setup_values(&mut self, setup: Value) -> Option<[VReg; 2]> {
        let setup = setup.as_inst()?;
        let saved = self.notes[setup]
            .name
            .unwrap_or_else(|| [(); 2].map(|()| self.value(Bank::General, 8))[0]);
        self.notes[setup].name = Some(saved);
        Some([saved, VReg::new(saved.index() + 1)])
    }

    pub(super) fn set_up_preallocated(&mut self, setup: Inst) -> Result<()> {
        let saved = self.save_stack();
        let area = match self.survey.preallocated_calls.get(&setup) {
            None => saved,
            Some(&call) => {
                let assigner = self.request(call)?.assigner;
                let bytes = self.constant(assigner.stack_bytes.max(assigner.popped_bytes()).into());
                self.allocate_stack(bytes, assigner.stack_alignment)
            }
        };
        self.define_parts(setup, &[saved, area]);
        Ok(())
    }

    pub(super) fn preallocated_argument(&mut self, inst: Inst) -> Result<VReg> {
        let (module, arguments) = (self.module, self.body.arguments(inst));
        let call = arguments[0]
            .as_inst()
            .and_then(|it| self.survey.preallocated_calls.get(&it).copied());
        let (Some(call), Some([_, area])) = (call, self.setup_values(arguments[0])) else {
            // No call is left to take the argument, so any memory will do.
            let set = module.attributes[self.body.call(inst).attributes].function;
            let ty = module
                .attributes
                .ty(set, AttributeKind::Preallocated)
                .unwrap_or(Type::I8);
            let key = (arguments[0], arguments[1]);
            let known = self.survey.orphaned_arguments.get(&key).copied();
            let object = known.unwrap_or_else(|| {
                self.frame_object(module.types.size(ty).min(MAX_FRAME_BYTES) as u32, 16)
            });
            self.survey.orphaned_arguments.insert(key, object);
            return Ok(self.locate(object));
        };
        let passing = self.request(call)?.passing;
        let mut homes = passing
            .iter()
            .filter(|it| matches!(it.mode, Mode::Preallocated { .. }))
            .map(|it| it.home);
        match homes.nth(self.integer(arguments[1]).unwrap_or(0) as usize) {
            Some(Home::Stack(offset)) => Ok(self.locate(Address::of(area).offset(offset as i32))),
            _ => Err(self.unsupported("a preallocated argument that its call does not take")),
        }
    }

    /// Makes the area of `setup` the top of the stack, and returns where the top was before the setup.
    pub(super) fn enter_preallocated(&mut self, setup: Value) -> VReg {
        let Some([saved, area]) = self.setup_values(setup) else {
            return self.refuse("a preallocated call without a setup");
        };
        self.restore_stack(area);
        saved
    }

    pub(super) fn tear_down_preallocated(&mut self, setup: Value) {
        if let Some([saved, _]) = self.setup_values(setup) {
            self.restore_stack(saved);
        }
    }

    pub(super) fn plant_canary(&mut self) {
        if let Some(canary) = self.plan.frame.canary {
            let value = self.load(Bank::General, 8, GUARD);
            self.store(8, Address::at(Anchor::Object(canary)), value);
        }
    }

    /// Goes on in a new block if the canary is intact.
    pub(super) fn check_canary(&mut self) {
        let Some(canary) = self.plan.frame.canary else {
            return;
        };
        let expected = self.load(Bank::General, 8, GUARD);
        self.pair(Op::Cmp.of(8), expected, Address::at(Anchor::Object(canary)));
        let (known, intact) = (self.incoming.canary_failure, self.block());
        let failure = known.unwrap_or_else(|| self.block());
        let edges = [
            self.edge(intact, &[], None),
            self.edge(failure, &[], Some(COLD_WEIGHT)),
        ];
        self.branch(Condition::Equal, edges[0], edges[1]);
        if self.incoming.canary_failure.replace(failure).is_none() {
            self.enter(failure);
            self.call_library("__stack_chk_fail", &[]);
            self.bare(Op::Unreachable.of(0));
        }
        self.enter(intact);
    }
}
