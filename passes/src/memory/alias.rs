//! Alias analysis: whether two accesses may touch the same byte.
//!
//! They cannot if they are at different offsets from one pointer, in different objects, or of
//! unrelated `!tbaa` types. A local object whose address never escapes is touched only by accesses
//! that name it, and by the calls that it is passed to.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    Align, AttributeKind, AttributeSet, Body, Flags, GcStrategy, Inst, Intrinsic, Linkage,
    MemoryEffects, Metadata, Module, Name, Opcode, OpcodeTraits, Ordering, Type, Value,
};
use sheaf_core::store::{BitSet, Handle};

use super::{Bulk, tbaa};
use crate::fold;

/// How many steps back from an address its object is looked for.
const MAX_STEPS: usize = 8;

/// An address as a pointer and a constant number of bytes.
pub(crate) fn split_offset(module: &Module, body: &Body, address: Value) -> (Value, i64) {
    let (mut base, mut offset) = (body.resolve(address), 0i64);
    for _ in 0..MAX_STEPS {
        let Some(step) = body.defined_by(base, Opcode::GetElementPtr) else {
            break;
        };
        let bytes = match (body.element_type(step), &body.operands(step)[1..]) {
            (Type::I8, &[index]) => module.as_int(index),
            (element, indices) => fold::offset(module, element, indices),
        };
        let Some(bytes) = bytes else { break };
        (base, offset) = (
            body.resolve(body.operand(step, 0)),
            offset.wrapping_add(bytes),
        );
    }
    match base
        .as_interned()
        .and_then(|_| fold::constant_address(module, base))
    {
        Some((Some(global), start)) => (global.into(), offset.wrapping_add(start)),
        _ => (base, offset),
    }
}

/// The pointer that an address is computed from, through offsets and loops that step it.
pub(crate) fn object_of(body: &Body, address: Value) -> Value {
    let strip = |value| {
        let mut value = body.resolve(value);
        for _ in 1..MAX_STEPS {
            let Some(step) = body.defined_by(value, Opcode::GetElementPtr) else {
                break;
            };
            value = body.resolve(body.operand(step, 0));
        }
        value
    };
    let object = strip(address);
    match body
        .defined_by(object, Opcode::Phi)
        .map(|phi| body.operands(phi))
    {
        Some(&[first, _, second, _]) => match [strip(first), strip(second)] {
            [start, next] | [next, start] if next == object => start,
            _ => object,
        },
        _ => object,
    }
}

/// Where the pointer to an object comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    /// An `alloca`, or a `noalias` parameter or result.
    Local,
    /// Nothing writes it while the function runs.
    ReadOnly,
    Variable,
    Parameter,
    /// A load, a call or an integer, which can only give an address that has escaped.
    Outside,
    /// A phi, or a `select`.
    Merged,
    Unknown,
}

/// The bytes that an access touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub base: Value,
    pub offset: i64,
    /// `None` is any part of the object.
    pub size: Option<u64>,
    pub object: Value,
    origin: Origin,
    pub tag: Option<Metadata>,
}

impl Location {
    /// How far into `self` the location `inner` starts, if all of it is there.
    #[inline]
    pub fn covers(&self, inner: &Self) -> Option<u64> {
        let start = inner.offset.wrapping_sub(self.offset) as u64;
        (self.base == inner.base && start.checked_add(inner.size?)? <= self.size?).then_some(start)
    }

    /// The same bytes, whatever their type.
    pub fn untyped(self) -> Self {
        Self { tag: None, ..self }
    }

    pub fn is_read_only(&self) -> bool {
        self.origin == Origin::ReadOnly
    }
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Footprint {
    Reads(Location),
    /// A copy also reads its source.
    Writes(Location),
    /// A call, a fence or an ordered access.
    Wide(MemoryEffects),
}

#[derive(Default)]
struct Escapes {
    escaped: BitSet<Inst>,
    /// The objects that a loop steps through.
    stepped: BitSet<Inst>,
}

/// Answers for one body. They stay right while edits let no further address escape.
pub(crate) struct Aliases<'a> {
    module: &'a Module,
    escapes: OnceCell<Escapes>,
    tags: RefCell<FxHashMap<(Metadata, Metadata), bool>>,
}

impl<'a> Aliases<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self {
            module,
            escapes: OnceCell::new(),
            tags: RefCell::default(),
        }
    }

    pub fn location(&self, body: &Body, address: Value, size: Option<u64>) -> Location {
        let (base, offset) = split_offset(self.module, body, address);
        let mut object = object_of(body, base);
        if object.as_interned().is_some() {
            object = split_offset(self.module, body, object).0;
        }
        Location {
            base,
            offset,
            size,
            object,
            origin: self.origin(body, object),
            tag: None,
        }
    }

    /// Of a load or a store.
    pub fn accessed(&self, body: &Body, inst: Inst) -> Location {
        let (ty, address) = accessed(self.module, body, inst);
        let location = self.location(body, address, Some(self.module.types.store_size(ty)));
        Location {
            tag: body.attachment(inst, Name::TBAA),
            ..location
        }
    }

    fn origin(&self, body: &Body, object: Value) -> Origin {
        let module = self.module;
        let has = |set, kind| module.attributes.has(set, kind);
        let Some(inst) = object.as_inst() else {
            return match object
                .as_global()
                .and_then(|it| module.globals[it].as_variable())
            {
                Some(variable) if variable.is_constant => Origin::ReadOnly,
                Some(_) => Origin::Variable,
                None => Origin::Outside,
            };
        };
        match body.opcode(inst) {
            Opcode::Alloca => Origin::Local,
            Opcode::Load | Opcode::IntToPtr => Origin::Outside,
            Opcode::Phi | Opcode::Select => Origin::Merged,
            Opcode::Parameter => {
                let set = module.attributes[module.function(body.function()).attributes]
                    .parameter(inst.index());
                match (
                    has(set, AttributeKind::NoAlias),
                    has(set, AttributeKind::ReadOnly),
                ) {
                    (true, true) => Origin::ReadOnly,
                    (true, false) => Origin::Local,
                    _ if has(set, AttributeKind::ByVal) => Origin::Local,
                    _ => Origin::Parameter,
                }
            }
            Opcode::Call | Opcode::Invoke if module.intrinsic(body, inst).is_none() => {
                let lists = module.call_attributes(body, inst);
                match lists
                    .iter()
                    .any(|&it| has(module.attributes[it].result, AttributeKind::NoAlias))
                {
                    true => Origin::Local,
                    false => Origin::Outside,
                }
            }
            _ => Origin::Unknown,
        }
    }

    /// `None` if the instruction touches no memory that the function can name.
    pub fn footprint(&self, body: &Body, inst: Inst) -> Option<Footprint> {
        let (module, opcode) = (self.module, body.opcode(inst));
        let effects = match opcode {
            Opcode::Load | Opcode::Store if body.access(inst).ordering <= Ordering::Monotonic => {
                let kind = if opcode == Opcode::Load {
                    Footprint::Reads
                } else {
                    Footprint::Writes
                };
                return Some(kind(self.accessed(body, inst)));
            }
            _ if opcode.is(OpcodeTraits::READS.union(OpcodeTraits::WRITES)) => MemoryEffects::all(),
            _ if !opcode.is_call() => return None,
            _ => match (module.intrinsic(body, inst), Bulk::of(module, body, inst)) {
                (_, Some(bulk)) => {
                    return Some(Footprint::Writes(self.location(
                        body,
                        bulk.target,
                        module.as_unsigned(bulk.len),
                    )));
                }
                (Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), _) => {
                    let object = *body.arguments(inst).last()?;
                    let size = stack_object_size(module, body, object);
                    return Some(Footprint::Writes(self.location(body, object, size)));
                }
                (Some(Intrinsic::Guard), _) => MemoryEffects::READS,
                (Some(Intrinsic::WidenableCondition), _) => return None,
                // It marks a place where the collector may have moved anything.
                (None, _) if body.flags(inst).contains(Flags::SAFEPOINT) => MemoryEffects::all(),
                _ => module.memory_effects(body, inst),
            },
        };
        let visible = effects - MemoryEffects::READS_HIDDEN - MemoryEffects::WRITES_HIDDEN;
        (!visible.is_empty()).then_some(Footprint::Wide(visible))
    }

    #[inline]
    pub fn may_alias(&self, body: &Body, first: &Location, second: &Location) -> bool {
        if first.base == second.base {
            let (Some(first_size), Some(second_size)) = (first.size, second.size) else {
                return true;
            };
            let ahead = second.offset.wrapping_sub(first.offset) as u64;
            return ahead < first_size || ahead.wrapping_neg() < second_size;
        }
        let are_apart = first.object != second.object
            && (self.is_apart(body, first, second) || self.is_apart(body, second, first));
        !are_apart
            && first.tag.zip(second.tag).is_none_or(|tags| {
                let compute = || tbaa::may_alias(self.module, tags.0, tags.1);
                tags.0 == tags.1 || *self.tags.borrow_mut().entry(tags).or_insert_with(compute)
            })
    }

    fn is_apart(&self, body: &Body, one: &Location, other: &Location) -> bool {
        use Origin::*;
        match (one.origin, other.origin) {
            (Local | Variable | ReadOnly, Local | Variable) | (Local, Parameter) => true,
            (Local, Outside) => self.is_private(body, one),
            (Local, Merged) => {
                let is_stepped = |it| self.escapes(body).stepped.contains(it);
                self.is_private(body, one) && !one.object.as_inst().is_some_and(is_stepped)
            }
            _ => false,
        }
    }

    /// Whether the location is in a local object whose address never escapes.
    pub fn is_private(&self, body: &Body, location: &Location) -> bool {
        let stays = |object| !self.escapes(body).escaped.contains(object);
        location.origin == Origin::Local && location.object.as_inst().is_some_and(stays)
    }

    #[inline]
    pub fn may_write(
        &self,
        body: &Body,
        inst: Inst,
        footprint: &Footprint,
        location: &Location,
    ) -> bool {
        match footprint {
            Footprint::Reads(_) => false,
            _ if location.is_read_only() => false,
            Footprint::Writes(written) => self.may_alias(body, written, location),
            Footprint::Wide(effects) => self.reaches(
                body,
                inst,
                *effects & MemoryEffects::WRITES,
                AttributeKind::ReadOnly,
                location,
            ),
        }
    }

    pub fn may_read(
        &self,
        body: &Body,
        inst: Inst,
        footprint: &Footprint,
        location: &Location,
    ) -> bool {
        match footprint {
            Footprint::Reads(read) => self.may_alias(body, read, location),
            Footprint::Writes(written) => Bulk::of(self.module, body, inst).is_some_and(|it| {
                it.is_copy()
                    && self.may_alias(
                        body,
                        &self.location(body, it.source, written.size),
                        location,
                    )
            }),
            Footprint::Wide(effects) => self.reaches(
                body,
                inst,
                *effects & MemoryEffects::READS,
                AttributeKind::WriteOnly,
                location,
            ),
        }
    }

    /// Whether `effects` extend to the location. They do not through an argument that is `exempt`.
    fn reaches(
        &self,
        body: &Body,
        inst: Inst,
        effects: MemoryEffects,
        exempt: AttributeKind,
        location: &Location,
    ) -> bool {
        let module = self.module;
        let is_anywhere =
            effects.intersects(MemoryEffects::READS_OTHER | MemoryEffects::WRITES_OTHER);
        if is_anywhere && !self.is_private(body, location) {
            return true;
        } else if effects.is_empty() || !body.opcode(inst).is_call() {
            return false;
        }
        body.arguments(inst)
            .iter()
            .enumerate()
            .any(|(index, &argument)| {
                let is_exempt = |set| module.attributes.has(set, exempt);
                module
                    .types
                    .is_pointer(module.types.scalar_of(module.type_of(body, argument)))
                    && self.may_alias(body, &self.location(body, argument, None), location)
                    && !module
                        .argument_attributes(body, inst, index)
                        .into_iter()
                        .any(is_exempt)
            })
    }

    fn escapes(&self, body: &Body) -> &Escapes {
        self.escapes.get_or_init(|| find_escapes(self.module, body))
    }
}

/// The type and the address of a load or a store.
pub(crate) fn accessed(module: &Module, body: &Body, inst: Inst) -> (Type, Value) {
    match *body.operands(inst) {
        [value, address] => (module.type_of(body, value), address),
        _ => (body.ty(inst), body.operand(inst, 0)),
    }
}

/// The bytes of an `alloca` of constant size.
pub(crate) fn stack_object_size(module: &Module, body: &Body, object: Value) -> Option<u64> {
    let inst = body.defined_by(object, Opcode::Alloca)?;
    let count = module.as_unsigned(body.operand(inst, 0))?;
    module.types.size(body.allocated(inst).0).checked_mul(count)
}

/// The parameters and instructions whose address may be kept by something that the body does.
pub(crate) fn escaped_objects(module: &Module, body: &Body) -> BitSet<Inst> {
    find_escapes(module, body).escaped
}

fn find_escapes(module: &Module, body: &Body) -> Escapes {
    let mut escapes = Escapes::default();
    for user in body.placed_insts() {
        let (opcode, operands) = (body.opcode(user), body.operands(user));
        let is_plain = || body.access(user).ordering <= Ordering::Monotonic;
        let operands = match opcode {
            Opcode::ICmp | Opcode::Branch | Opcode::Jump => continue,
            Opcode::Load if is_plain() => continue,
            Opcode::Store if is_plain() => &operands[..1],
            Opcode::GetElementPtr => &operands[..1],
            _ if opcode.is_binary() => continue,
            _ => operands,
        };
        for (index, &operand) in operands.iter().enumerate() {
            if operand
                .as_inst()
                .is_none_or(|it| !module.types.is_pointer(body.ty(it)))
            {
                continue;
            }
            let Some(object) = object_of(body, operand).as_inst() else {
                continue;
            };
            let is_followed = || {
                module.types.is_pointer(body.ty(user))
                    && object_of(body, user.into()) == object.into()
            };
            match opcode {
                Opcode::GetElementPtr if is_followed() => {}
                Opcode::Phi if is_followed() => _ = escapes.stepped.insert(object),
                _ if opcode.is_call() && index > 0 && !captures(module, body, user, index - 1) => {}
                _ => _ = escapes.escaped.insert(object),
            }
        }
    }
    escapes
}

/// Whether a callee may keep the pointer that is operand `index` after the callee.
fn captures(module: &Module, body: &Body, call: Inst, index: usize) -> bool {
    /// The bits of `captures` that allow an access, for the result and for other ways.
    const PROVENANCE: u64 = 0xcc;
    let is_marker = matches!(
        module.intrinsic(body, call),
        Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)
    );
    let forbids = |set: AttributeSet| {
        let allowed = module.attributes.int(set, AttributeKind::Captures);
        allowed.is_some_and(|it| it & PROVENANCE == 0)
            || module.attributes.has(set, AttributeKind::ByVal)
    };
    index >= body.arguments(call).len()
        || !(is_marker
            || Bulk::of(module, body, call).is_some()
            || module
                .argument_attributes(body, call, index)
                .into_iter()
                .any(forbids))
}

/// Keeps an address that [`is_loadable`] from being poison, as it may have been where nothing read it.
pub(crate) fn prepare_to_load(body: &mut Body, mut address: Value) {
    for _ in 0..MAX_STEPS {
        let Some(step) = body.defined_by(body.resolve(address), Opcode::GetElementPtr) else {
            break;
        };
        *body.flags_mut(step) -= Flags::PROMISES;
        address = body.operand(step, 0);
    }
}

/// Whether `load` could read `address` anywhere in the function without a fault, after
/// [`prepare_to_load`].
pub(crate) fn is_loadable(module: &Module, body: &Body, address: Value, load: Inst) -> bool {
    let (base, offset) = split_offset(module, body, address);
    let extent = || match (base.as_inst(), base.as_global()) {
        (Some(inst), _) if body.opcode(inst) == Opcode::Parameter => {
            // A collector may move or free what a reference pointed to.
            let attributes = &module.attributes;
            let set =
                attributes[module.function(body.function()).attributes].parameter(inst.index());
            let size = attributes
                .int(set, AttributeKind::Dereferenceable)
                .filter(|_| body.ty(inst) == Type::PTR)?;
            Some((
                size,
                attributes
                    .int(set, AttributeKind::Align)
                    .map_or(Align::ONE, Align::of),
            ))
        }
        (Some(inst), _) => {
            let size = stack_object_size(module, body, base)
                .filter(|_| body.block_of(inst) == Some(body.entry()))?;
            let (ty, align) = body.allocated(inst);
            Some((size, align.unwrap_or(module.types.align(ty))))
        }
        (_, global) => {
            let info = &module.globals[global?];
            let layout = module
                .types
                .layout(info.value_type)
                .filter(|_| info.as_variable().is_some())?;
            (info.linkage != Linkage::ExternWeak)
                .then_some((layout.size, info.align.unwrap_or(layout.align)))
        }
    };
    let ty = body.ty(load);
    // A collector would follow whatever the bytes held, so they must always be a reference.
    let may_refer = |strategy: &GcStrategy| {
        module.types.is_aggregate(ty)
            || strategy.is_reference(&module.types, module.types.scalar_of(ty))
    };
    let is_root = |global| offset == 0 && module.globals[global].value_type == ty;
    if module.strategy_of(body.function()).is_some_and(may_refer)
        && !base.as_global().is_some_and(is_root)
    {
        return false;
    }
    let end = u64::try_from(offset)
        .ok()
        .and_then(|it| it.checked_add(module.types.store_size(ty)));
    extent().zip(end).is_some_and(|((size, align), end)| {
        end <= size
            && align.at_offset(offset as u64)
                >= body.access(load).align.unwrap_or(module.types.align(ty))
    })
}
