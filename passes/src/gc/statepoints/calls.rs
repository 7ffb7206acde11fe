//! Turns one call into a `gc.statepoint`, its `gc.result` and its `gc.relocate`s.

use smallvec::SmallVec;

use sheaf_core::ir::{
    Attribute, AttributeKind, AttributeList, AttributeSet, Block, Body, Builder, BundleView, Call,
    Convention, Flags, Global, Inst, Intrinsic, Module, Name, Opcode, Position, Type, Value,
};

use crate::gc::bases::Bases;
use crate::gc::prepare::Managed;
use crate::gc::{name_after, scalarize};

/// The identifier of a statepoint whose call names none.
const DEFAULT_ID: u64 = 0xABCD_EF00;
const TRANSITION_FLAG: i64 = 1;
const LIVE_IN_FLAG: i64 = 2;
/// The identifier, the patch bytes, the callee, the argument count and the flags.
const LEADING_ARGUMENTS: usize = 5;

/// Those that decide how a value is passed. A call may leave them to its callee's declaration,
/// which a statepoint no longer consults.
const PASSING: &[AttributeKind] = &[
    AttributeKind::Align,
    AttributeKind::ByVal,
    AttributeKind::InReg,
    AttributeKind::Nest,
    AttributeKind::SignExt,
    AttributeKind::StructRet,
    AttributeKind::SwiftSelf,
    AttributeKind::ZeroExt,
];

/// Writes the statepoints of one function.
pub(super) struct Writer<'a> {
    module: &'a Module,
    declared: Vec<((Intrinsic, Type), Global)>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        Self {
            module,
            declared: Vec::new(),
        }
    }

    fn declare(&mut self, intrinsic: Intrinsic, overload: Type) -> Global {
        let key = (intrinsic, overload);
        if let Some(&(_, global)) = self.declared.iter().find(|it| it.0 == key) {
            return global;
        }
        let (types, int) = (&self.module.types, Type::I32);
        let ty = match intrinsic {
            Intrinsic::GcResult => types.function(overload, &[Type::TOKEN], false),
            Intrinsic::GcRelocate => types.function(overload, &[Type::TOKEN, int, int], false),
            _ => types.function(Type::TOKEN, &[Type::I64, int, overload, int, int], true),
        };
        let global = self.module.declare_intrinsic(intrinsic, &[overload], ty);
        self.declared.push((key, global));
        global
    }

    /// Has a new instruction make the call and give a token. The old one, with all its uses,
    /// becomes the `gc.result`. Returns the new one, which is to be wrapped.
    pub(super) fn separate_result(&mut self, body: &mut Body, call: Inst) -> Inst {
        let (module, ty) = (self.module, body.ty(call));
        if ty == Type::VOID {
            body.set_type(call, Type::TOKEN);
            return call;
        }
        let statepoint = body.duplicate(call);
        body.place(statepoint, Position::Before(call));
        body.set_type(statepoint, Type::TOKEN);
        body.set_name(statepoint, None);
        if body.opcode(call) == Opcode::Invoke {
            let [normal, _] = body.invoke_targets(call);
            body.place(call, body.start_of(normal));
        }
        let result = self.declare(Intrinsic::GcResult, ty);
        let lists = module.call_attributes(body, call);
        let returned = self.passing(body, call, lists.map(|it| module.attributes[it].result));
        let mut details = Call::to(module, result);
        details.attributes = module.attributes.list(AttributeSet::EMPTY, returned, &[]);
        body.rewrite(call, Opcode::Call, ty, &[]);
        body.set_attachments(call, &[]);
        body.set_call(call, details, result.into(), &[statepoint.into()], &[], &[]);
        statepoint
    }

    /// Adds each `gc.relocate` to `relocations`, with the reference that it stands for.
    pub(super) fn wrap(
        &mut self,
        managed: &Managed<'_>,
        body: &mut Body,
        bases: &Bases,
        call: Inst,
        live: &[Inst],
        relocations: &mut Vec<(Inst, Inst)>,
    ) {
        let module = self.module;
        let index_of = |value: Value| live.binary_search(&value.as_inst()?).ok();
        let base_of = |&it: &Inst| index_of(bases.of(module, it.into())).expect("a live base");
        let mut pairs = Vec::from_iter(live.iter().map(base_of).zip(0..));
        let mut roots = Vec::from_iter(live.iter().map(|&inst| Value::from(inst)));
        for vector in vectors_in_state(managed, body, call) {
            pairs.push((roots.len(), roots.len() + 1));
            roots.extend([
                base_vector(module, body, bases, vector, call),
                vector.into(),
            ]);
        }
        self.write_statepoint(body, call, &roots);

        let mut places = SmallVec::<(Position, Inst), 2>::new();
        if body.opcode(call) == Opcode::Invoke {
            let [normal, unwind] = body.invoke_targets(call);
            let pad = body
                .landing_pad(unwind)
                .expect("an invoke unwinds to a pad");
            // A pad that gives the exception is no token, so there the invoke's own serves.
            let token = if body.ty(pad) == Type::TOKEN {
                pad
            } else {
                call
            };
            places.extend([(body.start_of(normal), call), (body.after(pad), token)]);
        } else {
            places.push((body.after(call), call));
        }
        for (position, token) in places {
            for &(base, derived) in &pairs {
                let root = roots[derived].as_inst().expect("only instructions move");
                let relocate = self.declare(Intrinsic::GcRelocate, body.ty(root));
                let [base_index, index] =
                    [base, derived].map(|it| module.int(Type::I32, it as i64));
                let mut builder = Builder::new(module, body, position);
                builder.attribute_to(call);
                let relocate = builder.call(relocate, &[token.into(), base_index, index]);
                // Tells an allocator that takes this for a call that it clobbers little.
                body.call_mut(relocate).convention = Convention::COLD;
                name_after(module, body, relocate, root, ".relocated");
                if derived < live.len() {
                    relocations.push((relocate, root));
                }
            }
        }
    }

    fn write_statepoint(&mut self, body: &mut Body, call: Inst, roots: &[Value]) {
        let module = self.module;
        let text = |key| Some(module.names.text(module.call_string(body, call, key)?));
        let id = text(Name::STATEPOINT_ID).and_then(|it| it.parse::<u64>().ok());
        let patch_bytes = text(Name::STATEPOINT_PATCH_BYTES).and_then(|it| it.parse::<u32>().ok());
        let mut flags = 0;
        if body.bundle(call, Name::GC_TRANSITION).is_some() {
            flags |= TRANSITION_FLAG;
        }
        if text(Name::DEOPT_LOWERING).is_some_and(|it| it == "live-in") {
            flags |= LIVE_IN_FLAG;
        }
        let (callee, int) = (body.callee(call), |value| module.int(Type::I32, value));
        let leading: [Value; LEADING_ARGUMENTS] = [
            module.int(Type::I64, id.unwrap_or(DEFAULT_ID) as i64),
            int(patch_bytes.unwrap_or(0).into()),
            callee,
            int(body.arguments(call).len() as i64),
            int(flags),
        ];
        let arguments = [&leading, body.arguments(call), &[int(0), int(0)]].concat();

        let statepoint = self.declare(Intrinsic::Statepoint, module.type_of(body, callee));
        let details = Call::new(
            module.globals[statepoint].value_type,
            body.call(call).convention,
            self.attributes(body, call),
        );
        let kept = body.bundles(call).filter(|it| it.tag != Name::GC_LIVE);
        let mut bundles = Vec::from_iter(kept.map(|it| (it.tag, Vec::from(it.operands))));
        bundles.extend((!roots.is_empty()).then(|| (Name::GC_LIVE, roots.into())));
        let views = bundles.iter().map(|(tag, operands)| BundleView {
            tag: *tag,
            operands,
        });
        let targets = body.operands(call).iter().filter_map(|it| it.as_block());
        let targets = SmallVec::<Block, 2>::from_iter(targets);
        let views = Vec::from_iter(views);
        body.set_call(
            call,
            details,
            statepoint.into(),
            &arguments,
            &views,
            &targets,
        );
        *body.flags_mut(call) &= Flags::NOTAIL;
        body.retain_attachments(call, |it| it.kind == Name::PROF);
    }

    fn attributes(&self, body: &Body, call: Inst) -> AttributeList {
        use AttributeKind::*;
        let (module, attributes) = (self.module, &self.module.attributes);
        let own = attributes[body.call(call).attributes].function;
        let function = attributes.filter(own, |it| {
            let is_directive = matches!(
                it.key(),
                Some(Name::STATEPOINT_ID | Name::STATEPOINT_PATCH_BYTES)
            );
            let is_false_now = matches!(
                it.kind(),
                Some(Memory | NoFree | NoSync | Speculatable | AllocKind | AllocSize)
            );
            !is_directive && !is_false_now
        });
        let mut parameters = vec![AttributeSet::EMPTY; LEADING_ARGUMENTS];
        parameters[2] =
            attributes.set([Attribute::Type(ElementType, body.call(call).function_type)]);
        for index in 0..body.arguments(call).len() {
            let set = self.passing(body, call, module.argument_attributes(body, call, index));
            parameters.push(attributes.filter(set, |it| it.kind() != Some(Returned)));
        }
        attributes.list(function, AttributeSet::EMPTY, &parameters)
    }

    /// The attributes of a site, with those of the declaration that decide how the value is passed.
    fn passing(
        &self,
        body: &Body,
        call: Inst,
        [site, declared]: [AttributeSet; 2],
    ) -> AttributeSet {
        // A declaration of another type describes other values.
        let callee = body.callee(call).as_global();
        if callee
            .is_none_or(|it| self.module.globals[it].value_type != body.call(call).function_type)
        {
            return site;
        }
        let attributes = &self.module.attributes;
        // Where the two contradict each other, the site decides.
        let is_missing = |kind| {
            PASSING.contains(&kind)
                && !attributes.has(site, kind)
                && sheaf_core::verify::admits(self.module, body.call(call).attributes, site, kind)
        };
        let added = attributes[declared].iter();
        let added = added.filter(|it| it.kind().is_some_and(is_missing));
        added.fold(site, |set, it| attributes.with(set, it.clone()))
    }
}

fn vectors_in_state(managed: &Managed<'_>, body: &Body, call: Inst) -> Vec<Inst> {
    let state = body.bundle(call, Name::DEOPT).unwrap_or_default();
    let insts = state.iter().filter_map(|it| it.as_inst());
    let is_compound = |ty| scalarize::is_compound(managed.module, managed.strategy, ty);
    insts.filter(|&it| is_compound(body.ty(it))).collect()
}

/// The bases of a vector that was built lane by lane just before `call`.
fn base_vector(module: &Module, body: &mut Body, bases: &Bases, vector: Inst, call: Inst) -> Value {
    let mut result = module.zero(body.ty(vector));
    let mut next = vector.into();
    while let Some(insert) = body.defined_by(next, Opcode::InsertElement) {
        let [rest, lane, index] = body.leading(insert);
        let (ty, operands) = (body.ty(vector), [result, bases.of(module, lane), index]);
        result =
            Builder::before(module, body, call).operation(Opcode::InsertElement, ty, &operands);
        next = rest;
    }
    result
}
