//! What the inliner learns of a function, once, so that no call site has to walk its body.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{AttributeKind, Block, Body, Inst, Intrinsic, Module, Name, Opcode, Type};

use super::cost::{self, Cost};
use crate::Context;
use crate::edit::{is_fixed_alloca, may_loop};
use crate::gc;

bitflags::bitflags! {
    /// What a function holds that limits where it may go.
    #[derive(Clone, Copy, Debug, Default)]
    pub(super) struct Holds: u16 {
        /// A call at which the runtime may want the frames, but which has no state for them.
        const STATELESS_CALL = 1;
        const DYNAMIC_ALLOCA = 1 << 1;
        /// A call that is only right as a call: an explicit statepoint, or a preallocated one,
        /// whose memory an exception would leave behind.
        const CALL_WITHOUT_HANDLER = 1 << 2;
        /// Something that tells of its own frame or address, or must not be copied.
        const IDENTITY = 1 << 3;
        /// A call with a long vector in its signature, whose convention depends on the target features.
        const VECTOR_CALL = 1 << 4;
        const CYCLE = 1 << 5;
        const RECURSION = 1 << 6;
        /// Something that no other function can hold.
        const OBSTACLE = 1 << 7;
    }
}

/// A frozen function that may be inlined.
#[derive(Debug)]
pub(crate) struct Inlinable {
    pub(crate) body: Box<Body>,
    pub(super) facts: Facts,
    /// `None` if only `alwaysinline` gets it inlined.
    pub(super) cost: Option<Cost>,
}

#[derive(Debug, Default)]
pub(super) struct Facts {
    pub holds: Holds,
    /// Instructions, with a share for deopt values.
    pub size: u64,
    /// How many calls have deopt state.
    pub states: u64,
    pub frame_bytes: u64,
    /// The type of its landing pads and of what it resumes.
    pub exception_type: Option<Type>,
}

/// This many deopt values cost about as much to compile as one instruction.
const VALUES_PER_INSTRUCTION: u64 = 4;

/// Each link of a chain of calls copies all the links below it. So a chain is cut at these depths,
/// without and with `alwaysinline`, unless it has come to no more than a wrapper.
const MAX_DEPTH: u32 = 12;
const MAX_FORCED_DEPTH: u32 = 100;
const WRAPPER_SIZE: usize = 40;

impl Inlinable {
    /// Gives the body back if no call of it may be inlined.
    pub(crate) fn of(context: &Context<'_>, body: Box<Body>) -> Result<Self, Box<Body>> {
        let (module, function) = (context.module, body.function());
        let is_forced = module.function_has(function, AttributeKind::AlwaysInline)
            || context.callees.demand(function).is_forced
            || gc::is_poll_function(module, function);
        let is_within =
            |depth| body.inlining_depth < depth || body.all_insts().nth(WRAPPER_SIZE).is_none();
        let cost = is_within(MAX_DEPTH).then(|| cost::measure(context, &body));
        let cost = cost.flatten();
        if cost.is_none() && !(is_forced && is_within(MAX_FORCED_DEPTH)) {
            return Err(body);
        }
        match Facts::unless_it_holds(Holds::RECURSION, module, &body) {
            Some(facts) => Ok(Self { body, facts, cost }),
            None => Err(body),
        }
    }

    /// A copy of a recursive function, if it is worth making so many inside the function itself.
    pub(super) fn for_itself(context: &Context<'_>, body: &Body, copies: usize) -> Option<Self> {
        let cost = cost::measure(context, body)?;
        cost::affords_unrolling(context, body, &cost, copies).then_some(())?;
        let unwanted = Holds::DYNAMIC_ALLOCA | Holds::IDENTITY | Holds::CYCLE;
        let facts = Facts::unless_it_holds(unwanted, context.module, body)?;
        (facts.frame_bytes == 0).then(|| Self {
            body: body.clone().into(),
            facts,
            cost: Some(cost),
        })
    }

    /// Whether it asks nothing of the function that it is inlined into.
    pub(crate) fn fits_anywhere(&self) -> bool {
        self.facts.exception_type.is_none()
            && !self.facts.holds.contains(Holds::CALL_WITHOUT_HANDLER)
    }

    /// How much a caller grows, given that each deopt state gets that of `call` in front.
    pub(super) fn size_at(&self, caller: &Body, call: Inst) -> u64 {
        let outer = caller.bundle(call, Name::DEOPT).map_or(0, <[_]>::len);
        self.facts.size + self.facts.states * outer as u64 / VALUES_PER_INSTRUCTION
    }
}

/// Whether entering the function is no more than running its first block.
fn has_plain_entry(module: &Module, body: &Body) -> bool {
    let (function, attributes) = (module.function(body.function()), &module.attributes);
    let parameters = &attributes[function.attributes].parameters;
    let is_preallocated = |&set| attributes.has(set, AttributeKind::Preallocated);
    body.labels.is_empty()
        && !body.tracks_references
        && function.prologue.is_none()
        && !attributes.function_has(function.attributes, AttributeKind::Naked)
        && !attributes.function_has(function.attributes, AttributeKind::PresplitCoroutine)
        && !parameters.iter().any(is_preallocated)
}

impl Facts {
    fn unless_it_holds(unwanted: Holds, module: &Module, body: &Body) -> Option<Self> {
        let mut facts = has_plain_entry(module, body).then(Self::default)?;
        for block in body.blocks() {
            for inst in body.insts(block) {
                facts.note(module, body, block, inst);
            }
        }
        if may_loop(body) && Cfg::of(body).has_cycle() {
            facts.holds |= Holds::CYCLE;
        }
        (!facts.holds.intersects(unwanted | Holds::OBSTACLE)).then_some(facts)
    }

    fn note(&mut self, module: &Module, body: &Body, block: Block, inst: Inst) {
        self.size += 1;
        match body.opcode(inst) {
            Opcode::Alloca if block == body.entry() && is_fixed_alloca(body, inst) => {
                let count = module.as_unsigned(body.operand(inst, 0));
                let size = module.types.size(body.allocated(inst).0);
                let bytes = size.saturating_mul(count.unwrap_or(u64::MAX));
                self.frame_bytes = self.frame_bytes.saturating_add(bytes);
            }
            Opcode::Alloca => self.holds |= Holds::DYNAMIC_ALLOCA,
            Opcode::IndirectBranch => self.holds |= Holds::OBSTACLE,
            Opcode::LandingPad | Opcode::Resume => {
                self.exception_type = exception_type(module, body, inst);
            }
            opcode if opcode.is_call() => self.note_call(module, body, inst),
            _ => {}
        }
    }

    fn note_call(&mut self, module: &Module, body: &Body, call: Inst) {
        let has = |kind| module.call_has(body, call, kind);
        if let Some(state) = body.bundle(call, Name::DEOPT) {
            self.states += 1;
            self.size += state.len() as u64 / VALUES_PER_INSTRUCTION;
        } else if gc::is_safepoint(module, body, call) && !gc::is_poll_like(module, body, call) {
            self.holds |= Holds::STATELESS_CALL;
        }
        use Intrinsic::*;
        self.holds |= match module.intrinsic(body, call) {
            Some(BranchFunnel | LocalEscape | VaStart | SetJump) => Holds::OBSTACLE,
            Some(PreallocatedSetup) => Holds::CALL_WITHOUT_HANDLER,
            Some(Statepoint) => Holds::CALL_WITHOUT_HANDLER | Holds::IDENTITY,
            Some(StackMap | Patchpoint | ReturnAddress | AddressOfReturnAddress | FrameAddress) => {
                Holds::IDENTITY
            }
            Some(_) => Holds::empty(),
            None if body.callee(call) == body.function().into() => Holds::RECURSION,
            // The callers of a function that may return twice itself are ready for that.
            None if has(AttributeKind::ReturnsTwice) => {
                match module.function_has(body.function(), AttributeKind::ReturnsTwice) {
                    true => Holds::IDENTITY,
                    false => Holds::OBSTACLE,
                }
            }
            None => {
                let is_vector =
                    |ty| module.types.as_vector(ty).is_some() && module.types.size(ty) > 16;
                let mut types = body.arguments(call).iter();
                let passes_vector = is_vector(body.ty(call))
                    || types.any(|&it| is_vector(module.type_of(body, it)));
                let is_unique = has(AttributeKind::NoDuplicate)
                    || module
                        .call_string(body, call, Name::STATEPOINT_ID)
                        .is_some();
                let mut holds = Holds::empty();
                holds.set(Holds::VECTOR_CALL, passes_vector);
                holds.set(Holds::IDENTITY, is_unique);
                holds
            }
        };
    }
}

/// The type of the exception, if `inst` receives or resumes one. A function has only one such type.
pub(super) fn exception_type(module: &Module, body: &Body, inst: Inst) -> Option<Type> {
    match body.opcode(inst) {
        Opcode::LandingPad => Some(body.ty(inst)),
        Opcode::Resume => Some(module.type_of(body, body.operand(inst, 0))),
        _ => None,
    }
}
