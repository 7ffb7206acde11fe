//! Splits a coroutine into the ramp, which keeps its name and runs to the first suspension, and a
//! copy that continues from any suspension.
//!
//! The frame's state is twice the number of the suspension. To destroy is to add one and resume.

use sheaf_core::analysis::{Cfg, Dominators, Users};
use sheaf_core::ir::{
    Align, AttributeKind, AttributeList, Block, Body, Builder, Call, Convention, Flags,
    FunctionInfo, Global, Inst, Intrinsic, Module, Opcode, Position, Program, Type, Value,
};
use sheaf_core::store::{BitSet, Column, Sparse};
use sheaf_core::{Error, ErrorKind, Result};

use super::frame::Frame;
use super::{DESTROY_OFFSET, WORD, add_continuation, calls, continuation, operation};
use crate::edit::{end_with_unreachable, is_fixed_alloca, make_jump, remove_unreachable};
use crate::fold;

const STATE_ALIGN: Align = Align::of(4);

/// A place where the coroutine stops.
struct Suspension {
    /// Ends the block that stops.
    leave: Inst,
    /// Holds nothing but the choice between resuming and destroying.
    reentry: Block,
    /// The coroutine that runs next, without the stack growing.
    successor: Option<Value>,
    is_final: bool,
}

struct Splitter<'a> {
    module: &'a Module,
    frame: Frame,
    /// Computes the addresses in the frame, right after the allocation.
    setup: Block,
    state: Value,
    suspensions: Vec<Suspension>,
}

pub fn run(Program { module, bodies }: &mut Program, ramp: &mut Body) -> Result<()> {
    let [resume, destroy] = declare_parts(module, ramp.function());
    let module = &*module;
    remove_unreachable(ramp);
    // Older front ends cast the promise's address before there is a frame.
    for cast in Vec::from_iter(ramp.all_insts()) {
        if ramp.opcode(cast) == Opcode::BitCast && ramp.ty(cast) == Type::PTR {
            let source = ramp.resolve(ramp.operand(cast, 0));
            if module.type_of(ramp, source) == Type::PTR {
                ramp.replace(cast, source);
            }
        }
    }
    ramp.sweep();
    // Front ends read some slots, such as an exception's, after they have freed the frame.
    crate::memory::split::replace(module, ramp, false);
    ramp.sweep();

    let (mut splitter, state_offset) = Splitter::new(module, ramp)?;
    splitter.lower_suspensions(ramp)?;
    let mut resumed = ramp.clone();
    splitter.finish_ramp(ramp, [resume, destroy]);
    splitter.finish_resumed(&mut resumed);

    let Splitter { frame, setup, .. } = &mut splitter;
    let dominators = Dominators::new(&Cfg::new(ramp));
    if let Err(value) = frame.spill(module, [ramp, &mut resumed], *setup, &dominators) {
        return Err(refuse(
            module,
            ramp,
            value,
            "this value across a suspension",
        ));
    }
    for body in [&mut *ramp, &mut resumed] {
        for (name, number) in [("size", frame.bytes), ("align", frame.align.bytes())] {
            for width in ["i32", "i64"] {
                for call in calls(module, body, &format!("{name}.{width}")) {
                    body.replace(call, module.int(body.ty(call), number as i64));
                }
            }
        }
        body.sweep();
        body.sweep_debug_records();
    }
    bodies.insert(transplant(&resumed, resume, frame.address));
    bodies.insert(destroyer(module, [resume, destroy], state_offset));
    Ok(())
}

fn refuse(module: &Module, body: &Body, inst: Inst, what: &str) -> Error {
    let message = format_args!("a coroutine with {what} is not supported");
    Error::in_body(ErrorKind::Unsupported, module, body, Some(inst), message)
}

/// Declares the functions that resume and destroy, and makes the ramp an ordinary function.
fn declare_parts(module: &mut Module, ramp: Global) -> [Global; 2] {
    use AttributeKind::{NoUnwind, PresplitCoroutine, UwTable};
    let (attributes, own) = (&module.attributes, module.function_attributes(ramp));
    let function = module.function(ramp);
    let split = attributes.filter(own, |it| it.kind() != Some(PresplitCoroutine));
    let split = attributes.with_function(function.attributes, split);
    let shared = attributes.filter(own, |it| {
        matches!(it.kind(), None | Some(NoUnwind | UwTable))
    });
    let part = FunctionInfo {
        attributes: attributes.with_function(AttributeList::EMPTY, shared),
        personality: function.personality,
        gc: function.gc,
        ..FunctionInfo::default()
    };
    let function = module.globals[ramp].as_function_mut().expect("a function");
    function.attributes = split;
    [&b".resume"[..], b".destroy"].map(|suffix| {
        let name = [module.symbol(ramp), suffix].concat();
        add_continuation(module, &name, part.clone())
    })
}

impl<'a> Splitter<'a> {
    /// Lays out the promise, the state and the variables. Also gives the state's offset.
    fn new(module: &'a Module, body: &mut Body) -> Result<(Self, i64)> {
        let ids = calls(module, body, "id");
        let (&[id], &[begin]) = (&ids[..], &calls(module, body, "begin")[..]) else {
            let what = "other than one `llvm.coro.id` and one `llvm.coro.begin`";
            return Err(Error::unsupported(
                module.globals[body.function()].origin,
                format!("{} has {what}", module.display_global(body.function())),
            ));
        };
        let (&[align, promise, _, parts], &[_, memory]) =
            (body.arguments(id), body.arguments(begin))
        else {
            return Err(refuse(module, body, id, "these arguments"));
        };
        if !module.is_zero(parts) {
            return Err(refuse(module, body, id, "parts that are split already"));
        } else if !module.is_zero(promise) && body.defined_by(promise, Opcode::Alloca).is_none() {
            return Err(refuse(module, body, id, "a promise that is no `alloca`"));
        } else if !body.labels.is_empty() || body.opcode(begin) != Opcode::Call {
            return Err(refuse(module, body, begin, "this control flow"));
        }
        let rest = body.split_before(body.next_inst(begin).expect("a terminator"));
        let before = body.block_at(Position::Before(begin));
        body.append_jump(before, rest);
        let setup = body.split_before(begin);
        body.append_jump(before, setup);
        let address =
            Builder::before(module, body, begin).operation(Opcode::Freeze, Type::PTR, &[memory]);
        for inst in Vec::from_iter(body.all_insts()) {
            match operation(module, body, inst) {
                Some("begin" | "frame" | "free") => body.replace(inst, address),
                Some("alloc") => body.replace(inst, Value::TRUE),
                Some("id") => body.replace(inst, module.zero(Type::TOKEN)),
                _ => {}
            }
        }
        body.sweep();

        let align = module.as_unsigned(align).filter(|&it| it != 0);
        let mut frame = Frame::new(address, Align::of(align.unwrap_or(16)));
        let promise = body.defined_by(promise, Opcode::Alloca);
        let objects = lasting_objects(module, body, setup, promise)?;
        let end = body.terminator(setup);
        for object in objects {
            let (ty, align) = body.allocated(object);
            let count = module.as_unsigned(body.operand(object, 0)).unwrap_or(1);
            let bytes = module.types.size(ty).saturating_mul(count);
            let align = align.unwrap_or(module.types.align(ty));
            let mut out = Builder::before(module, body, end);
            let field = match Some(object) == promise {
                true => out.offset(address, frame.claim(bytes, align)),
                false => frame.claim_object(&mut out, bytes, align),
            };
            body.replace(object, field);
        }
        body.sweep();
        let state_offset = frame.claim(4, STATE_ALIGN);
        let splitter = Self {
            module,
            frame,
            setup,
            state: Builder::before(module, body, end).offset(address, state_offset),
            suspensions: Vec::new(),
        };
        Ok((splitter, state_offset))
    }

    /// Makes each suspension record itself and leave, and sets apart the block that continues it.
    fn lower_suspensions(&mut self, body: &mut Body) -> Result<()> {
        let module = self.module;
        let mut successors = Sparse::<Inst, Option<Value>>::default();
        for call in Vec::from_iter(body.all_insts()) {
            let kind =
                operation(module, body, call).and_then(|it| it.strip_prefix("await.suspend."));
            let Some(kind) = kind else { continue };
            let &[awaiter, handle, wrapper] = body.arguments(call) else {
                continue;
            };
            if kind == "handle" {
                let suspend = next_suspend(module, body, call)
                    .ok_or_else(|| refuse(module, body, call, "code after a transfer"))?;
                body.set_type(call, Type::PTR);
                successors.set(suspend, Some(call.into()));
            }
            let ty = module.types.function(body.ty(call), &[Type::PTR; 2], false);
            let site = Call::new(ty, Convention::C, AttributeList::EMPTY);
            body.redirect_call(call, site, wrapper, &[awaiter, handle]);
        }
        for suspend in calls(module, body, "suspend") {
            let (&[save, is_final], Some(exit)) =
                (body.arguments(suspend), exit_of(module, body, suspend))
            else {
                return Err(refuse(
                    module,
                    body,
                    suspend,
                    "code before the test of this result",
                ));
            };
            let is_final = is_final == Value::TRUE;
            let mut out = Builder::before(module, body, save.as_inst().unwrap_or(suspend));
            self.record(&mut out, Some(self.suspensions.len()), is_final);

            let block = body.block_at(Position::Before(suspend));
            let reentry = body.split_before(suspend);
            let leave = body.append_jump(block, exit);
            body.edit_phis(exit, |body, phi| {
                let value = body.incoming_from(phi, reentry).expect("an entry per edge");
                body.add_incoming(phi, value, block);
            });
            let mut out = Builder::before(module, body, suspend);
            let state = out.load(Type::I8, self.state, STATE_ALIGN);
            let is_destroyed = out.binary_with(Opcode::And, state, 1);
            body.replace(suspend, is_destroyed);
            self.suspensions.push(Suspension {
                leave,
                reentry,
                successor: successors.get(suspend),
                is_final,
            });
        }
        for save in calls(module, body, "save") {
            body.replace(save, module.zero(Type::TOKEN));
        }
        body.sweep();
        Ok(())
    }

    fn record(&self, out: &mut Builder<'_>, suspension: Option<usize>, is_done: bool) {
        if let Some(number) = suspension {
            let state = self.module.int(Type::I32, 2 * number as i64);
            out.store(state, self.state, STATE_ALIGN);
        }
        if is_done {
            out.store(self.module.zero(Type::PTR), self.frame.address, WORD);
        }
    }

    fn finish_ramp(&self, body: &mut Body, [resume, destroy]: [Global; 2]) {
        let end = body.terminator(self.setup);
        let mut out = Builder::before(self.module, body, end);
        out.store(resume.into(), self.frame.address, WORD);
        let second = out.offset(self.frame.address, DESTROY_OFFSET);
        out.store(destroy.into(), second, WORD);
        for suspension in &self.suspensions {
            if let Some(handle) = suspension.successor {
                transfer(
                    &mut Builder::before(self.module, body, suspension.leave),
                    handle,
                );
            }
        }
        self.lower_ends(body, true);
    }

    fn finish_resumed(&self, body: &mut Body) {
        let module = self.module;
        // This part has a signature of its own, and gives no result.
        for inst in body.rows() {
            match body.opcode(inst) {
                Opcode::Return => body.truncate_operands(inst, 0),
                Opcode::Call => *body.flags_mut(inst) -= Flags::MUSTTAIL,
                _ => {}
            }
        }
        let (old_entry, entry) = (body.entry(), body.create_block());
        body.place_block(entry, Some(old_entry));
        let slots = body
            .insts(old_entry)
            .filter(|&it| is_fixed_alloca(body, it));
        let addresses = body.insts(self.setup);
        let addresses = addresses.filter(|&it| it != body.terminator(self.setup));
        for inst in Vec::from_iter(slots.chain(addresses)) {
            body.place(inst, Position::End(entry));
        }
        // It stands for the parameter.
        let address = self.frame.address.as_inst().expect("an instruction");
        body.operands_mut(address)[0] = module.poison(Type::PTR);

        let nowhere = body.append_block();
        Builder::at_end(module, body, nowhere).unreachable();
        let mut out = Builder::at_end(module, body, entry);
        let state = out.load(Type::I32, self.state, STATE_ALIGN);
        let mut operands = vec![out.binary_with(Opcode::LShr, state, 1), nowhere.into()];
        for (number, suspension) in (0..).zip(&self.suspensions) {
            operands.extend([module.int(Type::I32, number), suspension.reentry.into()]);
        }
        out.operation(Opcode::Switch, Type::VOID, &operands);
        for suspension in &self.suspensions {
            if let Some(handle) = suspension.successor {
                let call = transfer(&mut Builder::before(module, body, suspension.leave), handle);
                *body.flags_mut(call) = Flags::MUSTTAIL;
                return_at(body, suspension.leave);
            }
        }
        self.lower_ends(body, false);
    }

    /// Lowers the calls that behave differently in the two parts, and drops the other's code.
    fn lower_ends(&self, body: &mut Body, is_ramp: bool) {
        let module = self.module;
        for call in calls(module, body, "is_in_ramp") {
            body.replace(call, Value::from_bool(is_ramp));
        }
        let last = self.suspensions.iter().position(|it| it.is_final);
        for end in calls(module, body, "end") {
            if !body.is_placed(end) {
                continue;
            } else if is_unwinding(body, end) {
                self.record(&mut Builder::before(module, body, end), last, true);
            } else if !is_ramp {
                return_at(body, end);
                continue;
            }
            // Before LLVM 22 its result told the parts apart.
            body.replace(end, Value::from_bool(!is_ramp));
        }
        body.sweep();
        for block in Vec::from_iter(body.blocks()) {
            let last = body.terminator(block);
            if body.opcode(last) == Opcode::Branch
                && let Some(condition) = module.as_int(body.operand(last, 0))
            {
                let target = body.operand(last, if condition == 0 { 2 } else { 1 });
                make_jump(body, last, target.as_block().expect("a block"));
            }
        }
        remove_unreachable(body);
    }
}

/// The `alloca`s that go into the frame, the promise first, without their lifetime markers.
fn lasting_objects(
    module: &Module,
    body: &mut Body,
    setup: Block,
    promise: Option<Inst>,
) -> Result<Vec<Inst>> {
    let cfg = Cfg::new(body);
    let (dominators, users) = (Dominators::new(&cfg), Users::new(body));
    let outside = module.names.find("coro.outside.frame");
    let home = |inst| body.block_at(Position::Before(inst));
    let after = |starts: Vec<Inst>, stops: &BitSet<Block>| {
        let mut pending = Vec::from_iter(starts.into_iter().map(home));
        let mut reached = BitSet::<Block>::default();
        while let Some(block) = pending.pop() {
            if !stops.contains(block) && reached.insert(block) {
                pending.extend(cfg.successors(block));
            }
        }
        reached
    };
    let (mut ends, mut end_blocks) = (calls(module, body, "end"), BitSet::default());
    ends.iter().for_each(|&it| _ = end_blocks.insert(home(it)));
    ends.retain(|&it| !is_unwinding(body, it));
    let after_suspend = after(calls(module, body, "suspend"), &end_blocks);
    let after_end = after(ends, &BitSet::default());
    let is_marker = |&inst: &Inst| {
        use Intrinsic::{LifetimeEnd, LifetimeStart};
        matches!(
            module.intrinsic(body, inst),
            Some(LifetimeStart | LifetimeEnd)
        )
    };
    let (mut objects, mut markers) = (Vec::from_iter(promise), Vec::new());
    for object in body
        .all_insts()
        .filter(|&it| body.opcode(it) == Opcode::Alloca)
    {
        if !is_fixed_alloca(body, object) || home(object) != body.entry() {
            return Err(refuse(module, body, object, "a dynamic `alloca`"));
        }
        let uses = users.of(object).iter().copied();
        let blocks = uses.clone().filter(|it| !is_marker(it)).map(home);
        let is_early = blocks.clone().any(|it| !dominators.dominates(setup, it));
        let is_late = blocks.clone().any(|it| after_suspend.contains(it));
        // The ramp reads its result when the frame may be gone.
        let is_result = !is_late && blocks.clone().any(|it| after_end.contains(it));
        let is_outside = outside.is_some_and(|it| body.attachment(object, it).is_some());
        let is_promise = Some(object) == promise;
        if !is_promise && (is_outside || is_result || is_early && !is_late) {
            continue;
        } else if is_early {
            return Err(refuse(
                module,
                body,
                object,
                "a variable older than its frame",
            ));
        } else if !is_promise {
            objects.push(object);
        }
        markers.extend(uses.filter(is_marker));
    }
    markers.into_iter().for_each(|it| body.remove(it));
    Ok(objects)
}

fn is_unwinding(body: &Body, end: Inst) -> bool {
    body.arguments(end).get(1) == Some(&Value::TRUE)
}

/// Where the branch that follows `suspend` goes when the coroutine stops, which is told by -1.
fn exit_of(module: &Module, body: &Body, suspend: Inst) -> Option<Block> {
    let (next, stopped) = (body.next_inst(suspend)?, module.int(Type::I8, -1));
    let exit = match (body.opcode(next), body.operands(next)) {
        (Opcode::Switch, &[tested, default, ..]) if tested == suspend.into() => {
            let case = body.cases(next).find(|it| it.0 == stopped);
            case.map(|it| it.1).or(default.as_block())?
        }
        (Opcode::ICmp, &[tested, bound]) if tested == suspend.into() => {
            let branch = body.defined_by(body.next_inst(next)?.into(), Opcode::Branch)?;
            let [condition, if_true, if_false] = body.leading(branch);
            let holds = fold::compare(module, body.predicate(next), stopped, bound)?;
            (condition == next.into())
                .then_some(if holds { if_true } else { if_false })?
                .as_block()?
        }
        _ => return None,
    };
    // The way out will skip these two.
    let mut passed = body.insts(exit).flat_map(|it| body.operands(it));
    (!passed.any(|&it| it == suspend.into() || it == next.into())).then_some(exit)
}

/// The suspension that comes right after `call`.
fn next_suspend(module: &Module, body: &Body, call: Inst) -> Option<Inst> {
    let next = match body.opcode(call) {
        Opcode::Invoke => body.first_inst(body.invoke_targets(call)[0]),
        _ => body.next_inst(call),
    };
    next.filter(|&it| operation(module, body, it) == Some("suspend"))
}

fn transfer(out: &mut Builder<'_>, handle: Value) -> Inst {
    let resume = out.load(Type::PTR, handle, WORD);
    out.call_with(continuation(out.module), resume, &[handle], &[])
}

/// Returns in place of `first` and all that follows it.
fn return_at(body: &mut Body, first: Inst) {
    let block = body.block_at(Position::Before(first));
    // Phis that nothing reads any more must not cost loads from a frame that may be gone.
    if body.after_phis(block) == Position::Before(first) {
        body.edit_phis(block, |body, phi| body.remove(phi));
    }
    end_with_unreachable(body, first);
    body.set_opcode(body.terminator(block), Opcode::Return);
}

/// The code of `source` as the body of `function`, whose parameter stands for `frame`. The source
/// places are left behind, since they belong to the ramp's subprogram.
fn transplant(source: &Body, function: Global, frame: Value) -> Body {
    let mut body = Body::with_capacity(function, &[Type::PTR], source.inst_bound());
    let mut blocks = Column::<Block, Option<Block>>::filled(source.block_bound(), None);
    let mut values = Column::<Inst, Option<Inst>>::filled(source.inst_bound(), None);
    for block in source.blocks() {
        let twin = body.append_block();
        blocks[block] = Some(twin);
        for inst in source.insts(block) {
            if frame == inst.into() {
                values[inst] = body.parameters().next();
                continue;
            }
            let copy = body.import(source, inst, |it| it);
            body.set_location(copy, None);
            body.set_attachments(copy, &[]);
            body.append(twin, copy);
            values[inst] = Some(copy);
        }
    }
    for inst in Vec::from_iter(body.all_insts()) {
        for operand in body.operands_mut(inst) {
            let value = operand.as_inst().and_then(|it| values[it]).map(Value::from);
            let block = operand.as_block().and_then(|it| blocks[it]);
            *operand = value.or(block.map(Value::from)).unwrap_or(*operand);
        }
    }
    body
}

fn destroyer(module: &Module, [resume, destroy]: [Global; 2], state_offset: i64) -> Body {
    let mut body = Body::new(destroy, &[Type::PTR]);
    let frame = body.parameters().next().expect("a parameter").into();
    let entry = body.append_block();
    let mut out = Builder::at_end(module, &mut body, entry);
    let address = out.offset(frame, state_offset);
    let state = out.load(Type::I32, address, STATE_ALIGN);
    let state = out.binary_with(Opcode::Or, state, 1);
    out.store(state, address, STATE_ALIGN);
    let call = out.call(resume, &[frame]);
    out.ret(None);
    *body.flags_mut(call) = Flags::MUSTTAIL;
    body
}
