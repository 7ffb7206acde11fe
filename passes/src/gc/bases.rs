//! Finds the base of each derived reference: the start of the object that it points into.
//!
//! An offset has the base of its operand. A phi or select with a derived input gets a twin that
//! merges the inputs' bases, and twins that merge only one value are then removed. What is derived
//! from a constant or an `alloca` has the base null, which tells the collector to leave it alone.
//!
//! Requires: every block is reachable, and no aggregate or vector carries a derived reference.
//! Cost: linear.

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{Body, GcStrategy, Inst, Intrinsic, Module, Opcode, Position, Value};
use sheaf_core::store::{BitSet, Groups, Sparse};

/// Rounds go forwards, for branches, and backwards, for nested loops. A twin that is left after
/// these many is only wasteful.
const MAX_ROUNDS: usize = 12;

/// The bases of one function's references.
#[derive(Default)]
pub(super) struct Bases(Sparse<Inst, Option<Value>>);

impl Bases {
    /// Whether [`Bases::infer`] could find more than the back end reads off each instruction.
    pub(super) fn are_merged(
        module: &Module,
        body: &Body,
        strategy: &GcStrategy,
        inst: Inst,
    ) -> bool {
        let is_plain = |value: Value| match value.as_inst() {
            Some(inst) => {
                body.opcode(inst) != Opcode::Alloca
                    && source(module, body, strategy, inst).is_none()
            }
            None => module.is_zero(value),
        };
        match body.opcode(inst) {
            Opcode::Phi | Opcode::Select | Opcode::Freeze => !inputs(body, inst).all(is_plain),
            Opcode::Call => !is_plain(inst.into()),
            _ => false,
        }
    }

    pub(super) fn infer(
        module: &Module,
        body: &mut Body,
        strategy: &GcStrategy,
        cfg: &Cfg,
    ) -> Self {
        let insts = cfg.order().iter().flat_map(|&block| body.insts(block));
        let is_reference = |&inst: &Inst| strategy.is_reference(&module.types, body.ty(inst));
        let references = Vec::from_iter(insts.filter(is_reference));
        let derived = find_derived(module, body, strategy, &references);

        let mut bases = Self::default();
        let mut twins = Vec::new();
        for inst in references.into_iter().filter(|&it| derived.contains(it)) {
            let base = match (body.opcode(inst), source(module, body, strategy, inst)) {
                (Opcode::Phi | Opcode::Select | Opcode::AddrSpaceCast, _) => {
                    let twin = make_twin(module, body, inst);
                    twins.push(twin);
                    twin.into()
                }
                (_, Some(source)) => bases.of(module, source),
                (_, None) => module.zero(body.ty(inst)),
            };
            bases.0.set(inst, Some(base));
        }
        for &twin in &twins {
            for index in input_indices(body, twin) {
                body.operands_mut(twin)[index] = bases.of(module, body.operand(twin, index));
            }
        }
        for _ in 0..MAX_ROUNDS {
            let count = twins.len();
            twins.retain(|&twin| !remove_if_trivial(module, body, twin));
            if twins.len() == count {
                break;
            }
            twins.reverse();
        }
        bases.resolve(body);
        bases
    }

    /// Follows the replacements that are pending in `body`.
    pub(super) fn resolve(&mut self, body: &Body) {
        for (inst, base) in Vec::from_iter(self.derived()) {
            self.0.set(inst, Some(body.resolve(base)));
        }
    }

    pub(super) fn of(&self, module: &Module, reference: Value) -> Value {
        match reference.as_inst() {
            Some(inst) => self.0.get(inst).unwrap_or(reference),
            None => module.zero(module.constant_type(reference)),
        }
    }

    /// Each derived reference with its base.
    pub(super) fn derived(&self) -> impl Iterator<Item = (Inst, Value)> {
        self.0.iter().filter_map(|(inst, base)| Some((inst, base?)))
    }
}

/// The one reference that an instruction's result is computed from.
fn source(module: &Module, body: &Body, strategy: &GcStrategy, inst: Inst) -> Option<Value> {
    use Intrinsic::{LaunderInvariantGroup, PtrMask, StripInvariantGroup};
    let source = match body.opcode(inst) {
        Opcode::GetElementPtr | Opcode::BitCast | Opcode::AddrSpaceCast | Opcode::Freeze => {
            body.operand(inst, 0)
        }
        _ => match module.intrinsic(body, inst)? {
            PtrMask | LaunderInvariantGroup | StripInvariantGroup => body.arguments(inst)[0],
            _ => return None,
        },
    };
    let is_reference = strategy.is_reference(&module.types, module.type_of(body, source));
    is_reference.then_some(source)
}

/// Where a phi, select, cast or freeze has the values that it passes on.
fn input_indices(body: &Body, inst: Inst) -> impl Iterator<Item = usize> + use<> {
    let count = body.operands(inst).len();
    match body.opcode(inst) {
        Opcode::Select => (1..count).step_by(1),
        _ => (0..count).step_by(2),
    }
}

fn inputs(body: &Body, inst: Inst) -> impl Iterator<Item = Value> {
    input_indices(body, inst).map(move |index| body.operand(inst, index))
}

/// The references that may not be the start of an object in the heap, or null.
fn find_derived(
    module: &Module,
    body: &mut Body,
    strategy: &GcStrategy,
    references: &[Inst],
) -> BitSet<Inst> {
    let (mut pending, mut flows) = (Vec::new(), Vec::new());
    for &inst in references {
        let has_source = source(module, body, strategy, inst).is_some();
        match body.opcode(inst) {
            Opcode::Alloca => pending.push(inst),
            Opcode::GetElementPtr | Opcode::Call if has_source => pending.push(inst),
            opcode if has_source || matches!(opcode, Opcode::Phi | Opcode::Select) => {
                for index in input_indices(body, inst) {
                    let input = body.operand(inst, index);
                    if let Some(input) = input.as_inst() {
                        flows.push((input, inst));
                    } else if module.is_undefined(input) {
                        // The collector would follow whatever bits stood for it.
                        body.operands_mut(inst)[index] = module.zero(module.constant_type(input));
                    } else if !module.is_zero(input) {
                        pending.push(inst);
                    }
                }
            }
            _ => {}
        }
    }
    let users = Groups::from_pairs(body.inst_bound(), &flows);
    let mut derived = BitSet::with_capacity(body.inst_bound());
    while let Some(inst) = pending.pop() {
        if derived.insert(inst) {
            pending.extend(&users[inst]);
        }
    }
    derived
}

fn make_twin(module: &Module, body: &mut Body, inst: Inst) -> Inst {
    let twin = body.duplicate(inst);
    body.place(twin, Position::Before(inst));
    super::name_after(module, body, twin, inst, ".base");
    twin
}

fn remove_if_trivial(module: &Module, body: &mut Body, twin: Inst) -> bool {
    body.resolve_operands(twin);
    let mut others = inputs(body, twin).filter(|&it| it != twin.into());
    let first = others.next();
    if others.any(|it| Some(it) != first) {
        return false;
    }
    drop(others);
    match first.filter(|it| !it.is_constant()) {
        Some(_) if body.opcode(twin) == Opcode::AddrSpaceCast => return false,
        Some(only) => body.replace(twin, only),
        None => body.replace(twin, module.zero(body.ty(twin))),
    }
    true
}
