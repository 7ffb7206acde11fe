//! Writes calls and returns, and the stack map records of calls.

use rustc_hash::FxHashSet;
use sheaf_core::store::Span;

use super::Emitter;
use crate::code::{Fault, FaultKind, LiveOut, Place, Record, RelocationKind, RootPair, Safepoint};
use crate::machine::{Bank, Location, MachineInst, Slot, Traits};
use crate::x64::encode::{self, pad};
use crate::x64::instruction::{Instruction, Symbol};
use crate::x64::plan::{Callee, RecordPlan, Recorded, SafepointPlan};
use crate::x64::registers::{R11, RBP, RSP};
use crate::x64::table::Op;

impl Emitter<'_> {
    pub(super) fn call(&mut self, inst: MachineInst) {
        let instruction = &self.instructions[inst];
        let site = self.plan.calls[instruction.immediate as usize];
        let vectors = Bank::Vector.registers();
        if self.function.effects[inst].clobbers & vectors == vectors {
            self.clear_upper_halves(inst);
        }
        let start = self.offset();
        match site.callee {
            Callee::Direct(symbol) => self.transfer(0xe8, symbol),
            Callee::Indirect => self.call_indirectly(inst),
            Callee::Nothing => {}
            Callee::Address(address) => {
                encode::load_wide_immediate(&mut self.code.text, R11, address);
                self.single(Op::CallIndirect.of(8), R11);
            }
            Callee::FarSymbol(symbol) => {
                let (target, kind) = self.symbols[symbol];
                if kind == RelocationKind::Absolute64 {
                    encode::load_wide_immediate(&mut self.code.text, R11, 0);
                    self.relocate(8, kind, target, 0);
                } else {
                    // `mov r11, [rip + slot]`
                    self.code.text.extend_from_slice(b"\x4c\x8b\x1d\0\0\0\0");
                    self.relocate(4, kind, target, -4);
                }
                self.single(Op::CallIndirect.of(8), R11);
            }
        }
        let missing = site.padded_bytes.saturating_sub(self.offset() - start);
        pad(&mut self.code.text, missing as usize);
        self.last_call = (start, self.offset());
        if let Some(record) = site.record {
            self.tails.cut();
            self.record(inst, &self.plan.records[record as usize]);
        }
        self.adjust_stack(-site.stack_shift);
    }

    pub(super) fn tail_call(&mut self, inst: MachineInst) {
        let instruction = &self.instructions[inst];
        let site = self.plan.calls[instruction.immediate as usize];
        self.clear_upper_halves(inst);
        self.epilogue(site.stack_shift);
        match site.callee {
            Callee::Direct(symbol) => self.transfer(0xe9, symbol),
            _ => self.jump_indirectly(inst),
        }
    }

    /// A return, which pops the bytes in its immediate.
    pub(super) fn leave(&mut self, inst: MachineInst) {
        self.clear_upper_halves(inst);
        self.epilogue(0);
        match self.instructions[inst].immediate.to_le_bytes() {
            [0, 0, ..] => self.bare(Op::Ret),
            [low, high, ..] => self.code.text.extend([0xc2, low, high]),
        }
    }

    fn transfer(&mut self, opcode: u8, symbol: Symbol) {
        let (target, kind) = self.symbols[symbol];
        self.code.text.extend_from_slice(&[opcode, 0, 0, 0, 0]);
        self.relocate(4, kind, target, -4);
    }

    /// Code without VEX prefixes runs slowly while the upper halves of vector registers are in use.
    fn clear_upper_halves(&mut self, inst: MachineInst) {
        let mut operands = self.function.operands(inst).iter();
        if self.uses_wide_vectors
            && self.frame.saved_vectors.is_empty()
            && !operands.any(|it| it.is_use() && self.function.values[it.value].bytes == 32)
        {
            self.bare(Op::Vzeroupper);
        }
    }

    /// The exact bytes that linkers expect, so that they can rewrite them for a cheaper model.
    pub(super) fn thread_local(&mut self, instruction: &Instruction) {
        let (target, kind, _) = self.symbol_of(instruction);
        let (load, call): (&[u8], &[u8]) = match kind {
            RelocationKind::TlsGeneralDynamic => (b"\x66\x48\x8d\x3d", b"\x66\x66\x48\xe8"),
            _ => (b"\x48\x8d\x3d", b"\xe8"),
        };
        let resolver = self.code.library("__tls_get_addr");
        for (bytes, kind, target) in [
            (load, kind, target),
            (call, RelocationKind::Call32, resolver),
        ] {
            self.code.text.extend_from_slice(bytes);
            self.code.text.extend_from_slice(&[0; 4]);
            self.relocate(4, kind, target, -4);
        }
    }

    /// A load that stands for a null check.
    pub(super) fn probe(&mut self, inst: MachineInst) {
        self.code.faults.push(Fault {
            kind: FaultKind::Load,
            offset: self.offset(),
            handler: 0,
        });
        self.encode_single(
            inst,
            &Instruction {
                op: Op::CmpImmediate,
                ..self.instructions[inst]
            },
        );
    }

    fn record(&mut self, inst: MachineInst, plan: &RecordPlan) {
        let values = self.places(inst, plan.values);
        let safepoint = plan.safepoint.map(|it| self.safepoint(inst, it));
        let mut live_outs = Span::default();
        if self.function.effects[inst]
            .traits
            .contains(Traits::REPORTS_LIVE_REGISTERS)
        {
            let vector_bytes = if self.uses_wide_vectors { 32 } else { 16 };
            // Those that the prologue has not saved still hold the caller's values.
            let unsaved =
                self.plan.frame.callee_saved - self.frame.pushed - self.frame.saved_vectors;
            let mut live = self.allocation.live_registers_after(inst) | unsaved | RSP;
            if self.frame.has_frame_pointer {
                live |= RBP;
            }
            let live = live.iter().map(|register| LiveOut {
                register: register.into(),
                bytes: if register.bank() == Bank::General {
                    8
                } else {
                    vector_bytes
                },
            });
            let pool = &mut self.code.stack_maps.live_outs;
            live_outs = Span::append(pool, live);
            pool[live_outs.range()].sort_by_key(|it| it.register.0);
        }
        let (start, end) = self.last_call;
        self.code.stack_maps.records.push(Record {
            id: plan.id,
            offset: if safepoint.is_some() { end } else { start },
            values,
            live_outs,
            safepoint,
        });
    }

    fn safepoint(&mut self, inst: MachineInst, plan: SafepointPlan) -> Safepoint {
        let (mut roots, mut seen) = (std::mem::take(&mut self.roots), FxHashSet::default());
        for pair in self.plan.recorded[plan.roots.range()].chunks(2) {
            let (base, derived) = (self.place(inst, pair[0]), self.place(inst, pair[1]));
            // A collector that adds a distance to each root must see it once.
            let pair = RootPair { base, derived };
            roots.extend(seen.insert(pair).then_some(pair));
        }
        let whole = |location| match location {
            Location::Slot(slot) => self.slot_place(slot, self.allocation.slot_bytes[slot].into()),
            Location::Register(_) => self.place_of(location, 8),
        };
        roots.extend(self.allocation.roots(inst).iter().map(|root| RootPair {
            base: whole(root.base),
            derived: whole(root.derived),
        }));
        let span = self.code.stack_maps.add_roots(roots.drain(..));
        self.roots = roots;
        Safepoint {
            convention: plan.convention,
            flags: plan.flags,
            roots: span,
            objects: self.places(inst, plan.objects),
        }
    }

    fn places(&mut self, inst: MachineInst, list: Span) -> Span {
        let start = self.code.stack_maps.places.len();
        for &recorded in &self.plan.recorded[list.range()] {
            let place = self.place(inst, recorded);
            self.code.stack_maps.places.push(place);
        }
        Span::new(start..self.code.stack_maps.places.len())
    }

    #[inline]
    fn place(&mut self, inst: MachineInst, recorded: Recorded) -> Place {
        match recorded {
            Recorded::Constant(value) => self.code.stack_maps.constant(value),
            Recorded::Address(object) => {
                let (base, offset) = self.frame.object(object);
                let base = base.into();
                Place::Address { base, offset }
            }
            Recorded::Stored(object, bytes) => {
                let (base, offset) = self.frame.object(object);
                let base = base.into();
                Place::Memory {
                    base,
                    offset,
                    bytes,
                }
            }
            Recorded::Operand { index, bytes } => {
                let operand = self.function.operands(inst)[index as usize];
                self.place_of(self.allocation.location(operand), bytes)
            }
        }
    }

    #[inline]
    fn place_of(&self, location: Location, bytes: u16) -> Place {
        match location {
            Location::Slot(slot) => self.slot_place(slot, bytes),
            Location::Register(register) => {
                let register = register.into();
                Place::Register { register, bytes }
            }
        }
    }

    #[inline]
    fn slot_place(&self, slot: Slot, bytes: u16) -> Place {
        let (base, offset) = self.frame.slot(slot);
        let base = base.into();
        Place::Memory {
            base,
            offset,
            bytes,
        }
    }
}
