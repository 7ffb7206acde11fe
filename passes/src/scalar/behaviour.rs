//! What a finished function is seen to do, and the pass that says so at the calls of it.
//!
//! Workers share the module read-only, so the attributes go on the calls and not on the callee.
//!
//! Cost: two walks of each function, and a look-up for each call.

use rustc_hash::FxHashMap;
use sheaf_core::Result;
use sheaf_core::ir::{
    Attribute, AttributeKind, AttributeList, AttributeSet, Body, Flags, Inst, Intrinsic, Linkage,
    MemoryEffects, Module, Opcode, Type, Value,
};
use sheaf_core::store::{BitSet, Handle};

use super::known::Known;
use super::{library_function, may_optimize};
use crate::Context;
use crate::memory::{accessed, escaped_objects, object_of};

const ARGUMENTS: MemoryEffects =
    MemoryEffects::READS_ARGUMENTS.union(MemoryEffects::WRITES_ARGUMENTS);
const HIDDEN: MemoryEffects = MemoryEffects::READS_HIDDEN.union(MemoryEffects::WRITES_HIDDEN);

/// What holds of every call of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Behaviour {
    effects: u8,
    may_unwind: bool,
    /// Whether it surely returns or unwinds.
    terminates: bool,
    may_return: bool,
    /// One bit for each of the first parameters that is a pointer which does not escape.
    uncaptured: u32,
    result: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Outcome {
    Any,
    NotNull,
    /// The least and the greatest, unsigned.
    Between(u64, u64),
}

impl Default for Behaviour {
    fn default() -> Self {
        Self {
            effects: MemoryEffects::all().bits(),
            may_unwind: true,
            terminates: false,
            may_return: true,
            uncaptured: 0,
            result: Outcome::Any,
        }
    }
}

impl Behaviour {
    pub(crate) fn of(module: &Module, body: &Body) -> Self {
        let info = &module.globals[body.function()];
        // The linker may choose another copy, which an optimizer has not refined in the same way.
        // And a managed function is yet to get its polls, or may go on in an interpreter.
        let is_exact = matches!(
            info.linkage,
            Linkage::External | Linkage::Internal | Linkage::Private
        ) && !module.is_interposable(body.function());
        if !is_exact || module.function(body.function()).gc.is_some() || !may_optimize(module, body)
        {
            return Self::default();
        }
        let mut effects = MemoryEffects::empty();
        let (mut may_unwind, mut terminates, mut may_return) = (false, true, false);
        let mut results = Vec::new();
        let mut seen = BitSet::with_capacity(body.block_bound());
        for block in body.blocks() {
            seen.insert(block);
            terminates &= !body.successors(block).any(|it| seen.contains(it));
            for inst in body.insts(block) {
                let opcode = body.opcode(inst);
                if opcode.is_pure() {
                    continue;
                } else if matches!(
                    module.intrinsic(body, inst),
                    Some(Intrinsic::Guard | Intrinsic::Deoptimize)
                ) {
                    return Self::default();
                } else if opcode == Opcode::Return {
                    may_return = true;
                    results.extend_from_slice(body.operands(inst));
                }
                if !effects.is_all() {
                    effects |= outward_effects(module, body, inst);
                }
                may_unwind = may_unwind || module.may_unwind(body, inst);
                terminates = terminates && module.always_continues(body, inst);
            }
        }
        let must_progress = module.function_has(body.function(), AttributeKind::MustProgress);
        Self {
            effects: effects.bits(),
            may_unwind,
            terminates: terminates || must_progress && !effects.writes(),
            may_return,
            uncaptured: uncaptured(module, body),
            result: outcome(module, body, &results).unwrap_or(Outcome::Any),
        }
    }

    /// What the C standard promises. Allocators may set `errno`, so they are not here.
    fn of_library(name: &[u8]) -> Option<Self> {
        let (effects, uncaptured) = match name {
            b"strlen" | b"strnlen" => (MemoryEffects::READS_ARGUMENTS, 0b1),
            b"strcmp" | b"strncmp" | b"memcmp" | b"bcmp" | b"strspn" | b"strcspn" => {
                (MemoryEffects::READS_ARGUMENTS, 0b11)
            }
            b"strchr" | b"strrchr" | b"memchr" | b"strstr" | b"strpbrk" => {
                (MemoryEffects::READS_ARGUMENTS, 0)
            }
            b"strcpy" | b"strncpy" | b"strcat" => (ARGUMENTS, 0b10),
            b"free" => (ARGUMENTS | HIDDEN, 0b1),
            _ => return None,
        };
        Some(Self {
            effects: effects.bits(),
            may_unwind: false,
            terminates: true,
            uncaptured,
            ..Self::default()
        })
    }

    /// `list` with these facts added, for a call of the type `signature`.
    fn added_to(&self, module: &Module, list: AttributeList, signature: Type) -> AttributeList {
        let (attributes, signature) = (&module.attributes, module.types.signature(signature));
        let add = |set: AttributeSet, new: &[Option<Attribute>]| {
            let new = new
                .iter()
                .flatten()
                .filter(|it| it.kind().is_some_and(|kind| !attributes.has(set, kind)));
            let new: Vec<Attribute> = new.cloned().collect();
            if new.is_empty() {
                set
            } else {
                attributes.set(attributes[set].iter().cloned().chain(new))
            }
        };
        let flag = |holds: bool, kind| holds.then_some(Attribute::Flag(kind));
        let effects = Some(MemoryEffects::from_bits_retain(self.effects)).filter(|it| !it.is_all());
        let function = [
            effects.map(|it| Attribute::Int(AttributeKind::Memory, it.to_attribute())),
            flag(!self.may_unwind, AttributeKind::NoUnwind),
            flag(self.terminates, AttributeKind::WillReturn),
            flag(!self.may_return, AttributeKind::NoReturn),
        ];
        let number = |it: u64| module.int(signature.result, it as i64);
        let result = match self.result {
            Outcome::Any => None,
            Outcome::NotNull => flag(true, AttributeKind::NonNull),
            Outcome::Between(low, high) => {
                Some(Attribute::Range(number(low), number(high.wrapping_add(1))))
            }
        };
        let data = &attributes[list];
        let count = data.parameters.len().max(signature.parameters.len());
        let parameter = |index: usize| {
            let is_pointer = signature.parameters.get(index) == Some(&Type::PTR);
            let is_uncaptured = is_pointer && self.uncaptured.unbounded_shr(index as u32) & 1 != 0;
            // The address may still be compared.
            const ADDRESS_ONLY: u64 = 0x33;
            add(
                data.parameter(index),
                &[is_uncaptured.then_some(Attribute::Int(AttributeKind::Captures, ADDRESS_ONLY))],
            )
        };
        attributes.list(
            add(data.function, &function),
            add(data.result, &[result]),
            &Vec::from_iter((0..count).map(parameter)),
        )
    }
}

/// The effects of an instruction as the function's callers see them.
fn outward_effects(module: &Module, body: &Body, inst: Inst) -> MemoryEffects {
    let effects = module.memory_effects(body, inst);
    let direct = effects & ARGUMENTS;
    if direct.is_empty() || effects.is_all() {
        return effects;
    }
    let through =
        |address: Value| match object_of(body, address).as_inst().map(|it| body.opcode(it)) {
            Some(Opcode::Alloca) => MemoryEffects::empty(),
            Some(Opcode::Parameter) => direct,
            _ => direct | MemoryEffects::from_bits_retain(direct.bits() << 4),
        };
    let rest = effects - ARGUMENTS;
    if !body.opcode(inst).is_call() {
        return rest | through(accessed(module, body, inst).1);
    }
    let is_pointer = |&it: &Value| {
        module
            .types
            .is_pointer(module.types.scalar_of(module.type_of(body, it)))
    };
    body.arguments(inst)
        .iter()
        .copied()
        .filter(is_pointer)
        .map(through)
        .fold(rest, MemoryEffects::union)
}

fn uncaptured(module: &Module, body: &Body) -> u32 {
    let pointers = || {
        body.parameters()
            .take(32)
            .filter(|&it| body.ty(it) == Type::PTR)
    };
    if pointers().next().is_none() {
        return 0;
    }
    let escaped = escaped_objects(module, body);
    pointers()
        .filter(|&it| !escaped.contains(it))
        .map(|it| 1 << it.index())
        .sum()
}

fn outcome(module: &Module, body: &Body, results: &[Value]) -> Option<Outcome> {
    let leaf = |value: Value| match value.as_inst() {
        Some(inst) if body.opcode(inst) == Opcode::ZExt => {
            let bits = Known::width(module, module.type_of(body, body.operand(inst, 0)))?;
            Some(Known::any(bits).cast(Opcode::ZExt, Known::width(module, body.ty(inst))?))
        }
        Some(inst) => Known::declared(module, body, inst),
        None => Known::of_constant(module, value),
    };
    let merged = |&value: &Value| match body.defined_by(value, Opcode::Phi) {
        Some(phi) => body.incoming(phi).map(|it| it.0).collect(),
        None => vec![value],
    };
    let mut all = results.iter().flat_map(merged).map(leaf);
    let first = all.next()??;
    let known = all.try_fold(first, |all, one| Some(all.union(&one?)))?;
    match module.types.is_pointer(module.type_of(body, results[0])) {
        true => (known.umin > 0).then_some(Outcome::NotNull),
        false => (known.umax - known.umin < Known::any(known.bits).umax)
            .then_some(Outcome::Between(known.umin, known.umax)),
    }
}

/// `function-attrs`.
pub fn annotate_calls(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let module = context.module;
    let mut lists = FxHashMap::default();
    for call in body.rows() {
        if !body.opcode(call).is_call()
            || !body.is_placed(call)
            || body.flags(call).contains(Flags::MUSTTAIL)
        {
            continue;
        }
        let site = *body.call(call);
        let Some(callee) = module.direct_callee(body, call) else {
            continue;
        };
        // A bundle may do more than the callee does.
        if site.has_bundles() || site.function_type != module.globals[callee].value_type {
            continue;
        }
        let behaviour = match context.callees.summary(callee) {
            Some(summary) => Some(summary.behaviour),
            None => library_function(module, body, call).and_then(Behaviour::of_library),
        };
        if let Some(behaviour) = behaviour.filter(|it| *it != Behaviour::default()) {
            let make = || behaviour.added_to(module, site.attributes, site.function_type);
            body.call_mut(call).attributes =
                *lists.entry((callee, site.attributes)).or_insert_with(make);
        }
    }
    Ok(())
}
