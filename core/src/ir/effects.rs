//! What an instruction may do besides giving a result.

use super::{
    AttributeKind, AttributeList, AttributeSet, Body, Constant, Detail, Flags, Inst, Intrinsic,
    IntrinsicEffect, Module, Name, Opcode, OpcodeTraits, Ordering,
};

bitflags::bitflags! {
    /// The memory that an instruction may touch.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct MemoryEffects: u8 {
        /// Through its pointer operands.
        const READS_ARGUMENTS = 1;
        const WRITES_ARGUMENTS = 1 << 1;
        /// State that the module cannot name, such as an allocator's.
        const READS_HIDDEN = 1 << 2;
        const WRITES_HIDDEN = 1 << 3;
        const READS_OTHER = 1 << 4;
        const WRITES_OTHER = 1 << 5;

        const READS = 0b01_0101;
        const WRITES = 0b10_1010;
    }
}

impl MemoryEffects {
    /// Decodes the `memory` attribute: a read and a write bit for the arguments, for inaccessible
    /// memory, and for each further kind of location.
    pub fn from_attribute(encoded: u64) -> Self {
        const READ_BITS: u64 = 0x5555_5555_5555_5550;
        let [reads, writes] = [READ_BITS, READ_BITS << 1].map(|it| u64::from(encoded & it != 0));
        let other = reads | writes << 1;
        Self::from_bits_truncate((encoded & 0xf | other << 4) as u8)
    }

    pub fn to_attribute(self) -> u64 {
        // `errno`, all other memory, and the two kinds that are a target's own.
        const EACH_OTHER_LOCATION: u64 = 0b0101_0101_0000;
        let bits = u64::from(self.bits());
        (bits & 0xf) | ((bits >> 4) * EACH_OTHER_LOCATION)
    }

    pub fn reads(self) -> bool {
        self.intersects(Self::READS)
    }

    pub fn writes(self) -> bool {
        self.intersects(Self::WRITES)
    }
}

impl Module {
    /// The attributes of a call, then those of the function that it names.
    #[inline]
    pub fn call_attributes(&self, body: &Body, call: Inst) -> [AttributeList; 2] {
        let callee = body.callee(call).as_global();
        let callee = callee.and_then(|it| self.globals[it].as_function());
        let declared = callee.map_or(AttributeList::EMPTY, |it| it.attributes);
        [body.call(call).attributes, declared]
    }

    /// Whether a call or its callee has a function attribute.
    pub fn call_has(&self, body: &Body, call: Inst, kind: AttributeKind) -> bool {
        let [site, callee] = self.call_attributes(body, call);
        self.attributes.function_has(site, kind) || self.attributes.function_has(callee, kind)
    }

    /// The value of a string attribute on a call, or else on its callee.
    pub fn call_string(&self, body: &Body, call: Inst, key: Name) -> Option<Name> {
        let lists = self.call_attributes(body, call);
        lists
            .into_iter()
            .filter(|&it| it != AttributeList::EMPTY)
            .find_map(|it| self.attributes.string(self.attributes[it].function, key))
    }

    /// The attributes of an argument at the call, then those of the callee's parameter.
    pub fn argument_attributes(&self, body: &Body, call: Inst, index: usize) -> [AttributeSet; 2] {
        self.call_attributes(body, call)
            .map(|list| self.attributes[list].parameter(index))
    }

    /// A volatile or ordered access counts as touching everything.
    pub fn memory_effects(&self, body: &Body, inst: Inst) -> MemoryEffects {
        match body.opcode(inst) {
            Opcode::Load if is_plain_access(body, inst) => MemoryEffects::READS_ARGUMENTS,
            Opcode::Store if is_plain_access(body, inst) => MemoryEffects::WRITES_ARGUMENTS,
            opcode if opcode.is_call() => self.call_memory_effects(body, inst),
            opcode if opcode.is(OpcodeTraits::READS | OpcodeTraits::WRITES) => MemoryEffects::all(),
            _ => MemoryEffects::empty(),
        }
    }

    fn call_memory_effects(&self, body: &Body, call: Inst) -> MemoryEffects {
        match self.intrinsic(body, call).map(Intrinsic::effect) {
            Some(IntrinsicEffect::Pure | IntrinsicEffect::Removable) => MemoryEffects::empty(),
            Some(IntrinsicEffect::Reads) => MemoryEffects::READS,
            Some(IntrinsicEffect::Hint) => {
                MemoryEffects::READS_HIDDEN | MemoryEffects::WRITES_HIDDEN
            }
            Some(IntrinsicEffect::Arguments) => {
                MemoryEffects::READS_ARGUMENTS | MemoryEffects::WRITES_ARGUMENTS
            }
            _ => {
                let stated = |list: AttributeList| {
                    let set = self.attributes[list].function;
                    let encoded = self.attributes.int(set, AttributeKind::Memory);
                    encoded.map_or(MemoryEffects::all(), MemoryEffects::from_attribute)
                };
                let [site, callee] = self.call_attributes(body, call);
                let (site, callee) = (stated(site), stated(callee));
                if callee.is_all() {
                    return site;
                }
                // A runtime that deoptimizes reads the heap. Other bundles may mean anything.
                let bundles = body.bundles(call).map(|bundle| match bundle.tag {
                    Name::DEOPT => MemoryEffects::READS,
                    _ => MemoryEffects::all(),
                });
                site & bundles.fold(callee, MemoryEffects::union)
            }
        }
    }

    /// Whether an exception may come out of the instruction.
    pub fn may_unwind(&self, body: &Body, inst: Inst) -> bool {
        if !body.opcode(inst).is_call() {
            return body.opcode(inst) == Opcode::Resume;
        }
        if let Some(Constant::Assembly(assembly)) = self.interned(body.callee(inst)) {
            return assembly.may_unwind;
        }
        use Intrinsic::{BranchFunnel, Deoptimize, Guard, Patchpoint, Statepoint};
        let calls_out = matches!(
            self.intrinsic(body, inst),
            None | Some(Statepoint | Patchpoint | Deoptimize | Guard | BranchFunnel)
        );
        calls_out && !self.call_has(body, inst, AttributeKind::NoUnwind)
    }

    /// Whether control surely goes on to the next instruction, or to a terminator's successor.
    pub fn always_continues(&self, body: &Body, inst: Inst) -> bool {
        if !body.opcode(inst).is_call() {
            return !body.flags(inst).contains(Flags::VOLATILE);
        }
        match self.intrinsic(body, inst) {
            None | Some(Intrinsic::Other) => {
                self.call_has(body, inst, AttributeKind::WillReturn) && !self.may_unwind(body, inst)
            }
            Some(intrinsic) => intrinsic.effect() != IntrinsicEffect::Anything,
        }
    }

    /// Whether the instruction may be deleted when nothing uses its result.
    #[inline]
    pub fn is_removable(&self, body: &Body, inst: Inst) -> bool {
        // Two tests are guessed better than a jump by opcode.
        let opcode = body.opcode(inst);
        if opcode == Opcode::Call {
            return self.is_removable_call(body, inst);
        }
        let is_plain = || {
            !body.flags(inst).contains(Flags::VOLATILE)
                & !matches!(body.detail(inst), Detail::Access(it) if it.ordering > Ordering::Unordered)
        };
        opcode.is(OpcodeTraits::PURE.union(OpcodeTraits::MAY_TRAP))
            | matches!(opcode, Opcode::Phi | Opcode::Alloca)
            | (opcode == Opcode::Load) & is_plain()
    }

    fn is_removable_call(&self, body: &Body, call: Inst) -> bool {
        let is_volatile_assembly = matches!(
            self.interned(body.callee(call)),
            Some(Constant::Assembly(assembly)) if assembly.has_side_effects
        );
        !is_volatile_assembly
            && !body
                .flags(call)
                .intersects(Flags::MUSTTAIL | Flags::SAFEPOINT)
            && self.always_continues(body, call)
            && !self.call_memory_effects(body, call).writes()
    }
}

/// Whether a load or store is neither volatile nor ordered with other accesses.
#[inline]
pub fn is_plain_access(body: &Body, inst: Inst) -> bool {
    !body.flags(inst).contains(Flags::VOLATILE) && body.access(inst).ordering <= Ordering::Unordered
}
