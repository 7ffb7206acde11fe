//! Copies callees into their caller.
//!
//! Requires: each site is legal to inline.
//! Ensures: every deopt state in a copy starts with that of its site, and a deoptimization leaves
//! the caller as well. Values are replaced but not swept.

use smallvec::SmallVec;

use sheaf_core::ir::{
    Align, Attribute, AttributeKind, AttributeSet, Block, Body, Builder, BundleView, Call, Flags,
    Global, Inst, Intrinsic, Module, Name, Opcode, Position, Type, Value,
};
use sheaf_core::store::{Column, Sparse};

use super::metadata::Provenance;
use super::unwind::Unwinding;
use crate::edit::{expand, is_fixed_alloca};
use crate::{deopt, edit, gc};

const TAIL_KINDS: Flags = Flags::TAIL.union(Flags::MUSTTAIL);

/// A call to replace with a copy of `callee`.
pub(crate) struct Site<'a> {
    pub call: Inst,
    pub callee: &'a Body,
    /// The callee is no frame of its own, so even its calls without state get the site's.
    pub lends_state: bool,
}

/// The sites of one block must be consecutive in the list, and in order.
pub(crate) fn splice(module: &Module, body: &mut Body, sites: &[Site<'_>]) {
    let calls = Vec::from_iter(sites.iter().map(|site| site.call));
    let mut shared = Shared::default();
    body.reserve(sites.iter().map(|site| site.callee.inst_bound()).sum());
    expand(module, body, &calls, |body, index, open| {
        Copier::new(module, body, &sites[index], &mut shared).run(open)
    });
    if !shared.starts.is_empty() {
        for record in body.debug_records_mut() {
            record.before = shared.starts.get(record.before).unwrap_or(record.before);
        }
    }
    let strands_code = shared.strands_code || !shared.unwinding.is_empty();
    shared.unwinding.connect(module, body);
    if strands_code {
        edit::remove_unreachable(body);
    }
}

/// What the sites of one caller have in common.
#[derive(Default)]
struct Shared {
    /// The copy of each of the callee's values and blocks.
    values: Column<Inst, Option<Value>>,
    blocks: Column<Block, Option<Block>>,
    /// Room to join two deopt states in.
    state: Vec<Value>,
    deoptimize: Option<Global>,
    unwinding: Unwinding,
    /// The first instruction of each site's copy, which takes over the site's debug records.
    starts: Sparse<Inst, Option<Inst>>,
    /// Whether some callee never returns.
    strands_code: bool,
}

/// Inlines one site.
struct Copier<'a> {
    module: &'a Module,
    body: &'a mut Body,
    site: &'a Site<'a>,
    shared: &'a mut Shared,
    provenance: Provenance<'a>,
    state: Option<SmallVec<Value, 16>>,
    /// The landing pad, if the site is an `invoke`.
    handler: Option<Inst>,
    /// The tail markers that the callee's calls may keep.
    tail_kinds: Flags,
    is_leaf: bool,
    may_unwind: bool,
    /// The blocks that come back to the caller, unfinished, with the callee's `ret`.
    returns: SmallVec<(Block, Inst), 4>,
}

impl<'a> Copier<'a> {
    fn new(
        module: &'a Module,
        body: &'a mut Body,
        site: &'a Site<'a>,
        shared: &'a mut Shared,
    ) -> Self {
        let call = site.call;
        let handler = (body.opcode(call) == Opcode::Invoke).then(|| {
            shared.unwinding.open(call);
            let [_, pad] = body.invoke_targets(call);
            body.landing_pad(pad).expect("an invoke unwinds to a pad")
        });
        let tail_kinds = match body.flags(call).contains(Flags::MUSTTAIL) {
            true => TAIL_KINDS,
            false => body.flags(call) & Flags::TAIL,
        };
        Self {
            module,
            site,
            shared,
            provenance: Provenance::new(module, body, call),
            state: body.bundle(call, Name::DEOPT).map(SmallVec::from),
            handler,
            tail_kinds,
            is_leaf: module
                .call_string(body, call, Name::GC_LEAF_FUNCTION)
                .is_some(),
            may_unwind: module.may_unwind(body, call),
            returns: SmallVec::new(),
            body,
        }
    }

    /// Goes on from the unfinished block `open`, and returns the one where the caller goes on.
    fn run(mut self, open: Block) -> Block {
        let (call, callee) = (self.site.call, self.site.callee);
        let (last_before, next_block) = (self.body.last_inst(open), self.body.next_block(open));
        self.bind_parameters(open);
        let saved_stack = self.save_stack(open);

        self.shared.blocks.clear();
        self.shared.blocks.resize(callee.block_bound(), None);
        self.shared.blocks[callee.entry()] = Some(open);
        for block in callee.blocks().skip(1) {
            let copy = self.body.create_block();
            self.body.place_block(copy, next_block);
            self.body.set_block_name(copy, callee.block_name(block));
            self.shared.blocks[block] = Some(copy);
        }
        for block in callee.blocks() {
            self.copy_block(block);
        }

        let (rest, result) = self.join_returns(next_block);
        if let Some(pointer) = saved_stack {
            let restore = Intrinsic::StackRestore;
            self.builder(rest)
                .intrinsic(restore, &[Type::PTR], Type::VOID, &[pointer]);
        }
        let first = match last_before {
            Some(inst) => self.body.next_inst(inst),
            None => self.body.first_inst(open),
        };
        if !self.body.debug_records().is_empty() {
            self.shared.starts.set(call, first);
        }
        let values = &self.shared.values;
        self.provenance
            .copy_records(self.body, callee, |inst| values[inst]);
        if self.handler.is_some() {
            // It holds its edges until the calls that unwind have theirs.
            self.body.append(rest, call);
            self.shared.unwinding.close(result);
        } else if let Some(result) = result {
            replace_result(self.module, self.body, call, result);
        }
        rest
    }

    fn builder(&mut self, block: Block) -> Builder<'_> {
        let mut builder = Builder::at_end(self.module, self.body, block);
        builder.attribute_to(self.site.call);
        builder
    }

    fn bind_parameters(&mut self, open: Block) {
        let (module, call, callee) = (self.module, self.site.call, self.site.callee);
        self.shared.values.clear();
        self.shared.values.resize(callee.inst_bound(), None);
        for (index, parameter) in callee.parameters().enumerate() {
            let mut value = self.body.arguments(call)[index];
            let sets = module.argument_attributes(self.body, call, index);
            let copied = |&set: &AttributeSet| module.attributes.ty(set, AttributeKind::ByVal);
            if let Some(ty) = sets.iter().find_map(copied) {
                let stated = sets.map(|set| module.attributes.int(set, AttributeKind::Align));
                let aligns = stated.into_iter().flatten().map(Align::of);
                let align = aligns.fold(module.types.align(ty), Align::max);
                value = self.copy_argument(open, value, ty, align);
                // A tail call must not see the caller's frame.
                self.tail_kinds -= Flags::TAIL;
            }
            self.shared.values[parameter] = Some(value);
        }
    }

    fn copy_argument(&mut self, open: Block, source: Value, ty: Type, align: Align) -> Value {
        let module = self.module;
        let mut builder = self.builder(open);
        let pointer = builder.type_of(source);
        let object = builder.stack_object(ty, align);
        let object = builder.cast(Opcode::AddrSpaceCast, object, pointer);
        let size = module.int(Type::I64, module.types.size(ty) as i64);
        let (overloads, arguments) = (
            [pointer, pointer, Type::I64],
            [object, source, size, Value::FALSE],
        );
        builder.intrinsic(Intrinsic::Memcpy, &overloads, Type::VOID, &arguments);
        object
    }

    /// The callee's return freed its dynamic allocas, so now a restore of the stack must.
    fn save_stack(&mut self, open: Block) -> Option<Value> {
        let callee = self.site.callee;
        // After a guaranteed tail call the caller returns too.
        let is_needed = (callee.insts_with(Opcode::Alloca)).any(|it| !self.is_hoisted(it))
            && !self.tail_kinds.contains(Flags::MUSTTAIL);
        is_needed.then(|| {
            self.builder(open)
                .intrinsic(Intrinsic::StackSave, &[Type::PTR], Type::PTR, &[])
        })
    }

    fn is_hoisted(&self, inst: Inst) -> bool {
        let callee = self.site.callee;
        is_fixed_alloca(callee, inst) && callee.block_of(inst) == Some(callee.entry())
    }

    fn copy_block(&mut self, block: Block) {
        let (module, callee) = (self.module, self.site.callee);
        let target = self.shared.blocks[block].expect("every block has a copy");
        let mut leaves_caller = false;
        for inst in callee.insts(block) {
            let opcode = callee.opcode(inst);
            if opcode == Opcode::Return && !leaves_caller {
                return self.returns.push((target, inst));
            }
            let copy = self.copy(inst);
            match opcode {
                Opcode::Alloca if self.is_hoisted(inst) => {
                    self.body.place(copy, self.body.start_of(self.body.entry()));
                    continue;
                }
                Opcode::LandingPad => self.inherit_clauses(copy),
                Opcode::Resume if self.handler.is_some() => self.shared.unwinding.add_resume(copy),
                _ => {}
            }
            self.body.append(target, copy);
            if opcode.is_call() {
                self.adapt_call(copy);
                leaves_caller = self.body.flags(copy).contains(Flags::MUSTTAIL);
                if module.intrinsic(callee, inst) == Some(Intrinsic::Deoptimize) {
                    let overload = &mut self.shared.deoptimize;
                    return deopt::return_through(module, self.body, copy, overload);
                }
            }
        }
    }

    fn copy(&mut self, inst: Inst) -> Inst {
        let callee = self.site.callee;
        let Shared { values, blocks, .. } = &mut *self.shared;
        for used in callee.operands(inst).iter().filter_map(|it| it.as_inst()) {
            values[used].get_or_insert_with(|| {
                let placeholder = self.body.create(Opcode::Placeholder, callee.ty(used), &[]);
                placeholder.into()
            });
        }
        let copy = self
            .body
            .import(callee, inst, |value| map(values, blocks, value));
        if let Some(placeholder) = values[inst].replace(copy.into()).and_then(Value::as_inst) {
            self.body.replace(placeholder, copy.into());
        }
        self.provenance.adapt(self.body, copy);
        copy
    }

    /// The unwinder stops at a pad only for what it lists, so it must list the caller's too.
    fn inherit_clauses(&mut self, pad: Inst) {
        let Some(outer) = self.handler else { return };
        let body = &mut *self.body;
        let inherited = body.operands(outer).iter().copied();
        let is_new = |clause: &Value| !body.operands(pad).contains(clause);
        let clauses: SmallVec<Value, 4> = inherited.filter(is_new).collect();
        body.extend_operands(pad, &clauses);
        let cleanup = body.flags(outer) & Flags::CLEANUP;
        *body.flags_mut(pad) |= cleanup;
    }

    fn adapt_call(&mut self, call: Inst) {
        let module = self.module;
        let flags = self.body.flags(call);
        if flags.contains(Flags::MUSTTAIL) {
            self.forward_variadic_arguments(call);
        }
        let mut kept = flags & self.tail_kinds;
        if flags.contains(Flags::MUSTTAIL) && kept.is_empty() {
            kept = self.tail_kinds;
        }
        *self.body.flags_mut(call) = (flags - TAIL_KINDS) | kept;

        let has_state = self.body.bundle(call, Name::DEOPT).is_some();
        // During a guaranteed tail call the callee had no frame, so the site's state was all.
        let is_frameless = self.site.lends_state || flags.contains(Flags::MUSTTAIL);
        let borrows_state = is_frameless && gc::is_safepoint(module, self.body, call);
        if let Some(outer) = self.state.as_ref().filter(|_| has_state || borrows_state) {
            let inner = self.body.bundle(call, Name::DEOPT).unwrap_or_default();
            let state = &mut self.shared.state;
            state.clear();
            state.extend_from_slice(outer);
            state.extend_from_slice(inner);
            let bundle = BundleView {
                tag: Name::DEOPT,
                operands: state,
            };
            self.body.set_bundle(call, bundle);
        }

        // A deoptimization is not unwound to the caller's handler: the runtime has both frames.
        let intrinsic = module.intrinsic(self.body, call);
        if matches!(intrinsic, Some(Intrinsic::Deoptimize | Intrinsic::Guard)) {
            return;
        }
        if self.is_leaf && gc::is_safepoint(module, self.body, call) {
            let (key, value) = (Name::GC_LEAF_FUNCTION, Name::EMPTY);
            self.add_attribute(call, Attribute::String { key, value });
        }
        if self.body.opcode(call) == Opcode::Call && module.may_unwind(self.body, call) {
            if !self.may_unwind {
                self.add_attribute(call, Attribute::Flag(AttributeKind::NoUnwind));
            } else if self.handler.is_some() {
                self.shared.unwinding.add_call(call);
            }
        }
    }

    fn add_attribute(&mut self, call: Inst, attribute: Attribute) {
        let (attributes, list) = (&self.module.attributes, self.body.call(call).attributes);
        let function = attributes.with(attributes[list].function, attribute);
        self.body.call_mut(call).attributes = attributes.with_function(list, function);
    }

    /// A guaranteed tail call in a variadic function passes on what that function was given.
    fn forward_variadic_arguments(&mut self, call: Inst) {
        let (body, attributes) = (&mut *self.body, &self.module.attributes);
        let (site, fixed) = (self.site.call, self.site.callee.parameters().len());
        let extra = &body.arguments(site)[fixed..];
        if extra.is_empty() {
            return;
        }
        let own = &attributes[body.call(call).attributes];
        let given = &attributes[body.call(site).attributes];
        let own_sets = (0..body.arguments(call).len()).map(|index| own.parameter(index));
        let sets = Vec::from_iter(own_sets.chain(given.parameters.iter().copied().skip(fixed)));
        let mut details: Call = *body.call(call);
        details.attributes = attributes.list(own.function, own.result, &sets);
        let arguments = [body.arguments(call), extra].concat();
        body.redirect_call(call, details, body.callee(call), &arguments);
    }

    /// The unfinished block that all returns reach, and the result there.
    fn join_returns(&mut self, next_block: Option<Block>) -> (Block, Option<Value>) {
        let (callee, ty) = (self.site.callee, self.body.ty(self.site.call));
        let Shared { values, blocks, .. } = &*self.shared;
        let result_of =
            |ret| (ty != Type::VOID).then(|| map(values, blocks, callee.operand(ret, 0)));
        if let [(block, ret)] = self.returns[..] {
            return (block, result_of(ret));
        }
        let rest = self.body.create_block();
        self.body.place_block(rest, next_block);
        let mut incoming = SmallVec::<Value, 8>::new();
        for &(block, ret) in &self.returns {
            let jump = self.body.append_jump(block, rest);
            self.body.copy_place(jump, self.site.call);
            if let Some(result) = result_of(ret) {
                incoming.extend([result, block.into()]);
            }
        }
        self.shared.strands_code |= self.returns.is_empty();
        let result = (ty != Type::VOID).then(|| {
            if incoming.is_empty() {
                return self.module.poison(ty);
            }
            let phi = self.body.create(Opcode::Phi, ty, &incoming);
            self.body.set_name(phi, self.body.name(self.site.call));
            self.body.place(phi, Position::End(rest));
            phi.into()
        });
        (rest, result)
    }
}

#[inline]
fn map(
    values: &Column<Inst, Option<Value>>,
    blocks: &Column<Block, Option<Block>>,
    value: Value,
) -> Value {
    match (value.as_inst(), value.as_block()) {
        (Some(inst), _) => values[inst].expect("the value was copied"),
        (_, Some(block)) => blocks[block].expect("every block has a copy").into(),
        _ => value,
    }
}

/// In unreachable code, a call may be given its own result and return it.
pub(super) fn replace_result(module: &Module, body: &mut Body, call: Inst, result: Value) {
    let is_circular = body.resolve(result) == call.into();
    let result = match is_circular {
        true => module.poison(body.ty(call)),
        false => result,
    };
    body.replace(call, result);
}
