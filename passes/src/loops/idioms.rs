//! Replaces a loop that only fills or copies memory by `memset` or `memcpy`, and removes one that
//! only counts.
//!
//! The loop is one block whose phis are all counters. Those are set to their last values and the
//! block runs once, which gives later code all that it reads of the loop.
//!
//! Cost: linear.

use sheaf_core::analysis::Loop;
use sheaf_core::ir::{
    Block, Body, Builder, Flags, Inst, Intrinsic, Module, Opcode, Position, Predicate, Type, Value,
    is_plain_access,
};
use smallvec::SmallVec;

use super::Nest;
use crate::checks::{Counter, split_offset};
use crate::memory::{Aliases, Bulk, accessed};
use crate::scalar::{combine, depends_only_on_operands, may_call_library};
use crate::{Context, edit, fold};

const MAX_INSTS: usize = 24;

pub fn run(context: &Context<'_>, body: &mut Body) {
    // A call would keep managed code from its polls, and may not copy references.
    let module = context.module;
    let is_managed = module.function(body.function()).gc.is_some();
    let Some(cfg) = (!is_managed)
        .then(|| edit::ensure_preheaders(body))
        .flatten()
    else {
        return;
    };
    let nest = Nest::new(&cfg);
    let aliases = Aliases::new(module);
    let mut is_changed = false;
    for it in nest.loops.all() {
        if let Some(counted) = Counted::of(module, body, &nest, it) {
            is_changed |= counted.replace(body, &aliases).is_some();
        }
    }
    if is_changed {
        edit::remove_unreachable(body);
        combine::values(context, body);
    }
}

/// A loop of one block that goes on while `tested predicate limit`.
struct Counted<'a> {
    module: &'a Module,
    preheader: Block,
    block: Block,
    exit: Block,
    counters: SmallVec<Counter, 4>,
    predicate: Predicate,
    tested: Value,
    step: i64,
    limit: Value,
}

impl<'a> Counted<'a> {
    fn of(module: &'a Module, body: &Body, nest: &Nest, it: Loop) -> Option<Self> {
        let &[block] = nest.loops.blocks(it) else {
            return None;
        };
        let branch = body.defined_by(body.terminator(block).into(), Opcode::Branch)?;
        let compare = body.defined_by(body.operand(branch, 0), Opcode::ICmp)?;
        body.insts(block).nth(MAX_INSTS).is_none().then_some(())?;
        let is_usual = |phi| body.ty(phi) <= Type::PTR;
        let counters = body
            .phis(block)
            .map(|phi| Counter::of(module, body, nest.loops, it, phi).filter(|_| is_usual(phi)));
        let counters: SmallVec<Counter, 4> = counters.collect::<Option<_>>()?;

        let (mut predicate, [mut tested, mut limit]) =
            (body.predicate(compare), body.leading(compare));
        if body.operand(branch, 1) != block.into() {
            predicate = predicate.inverse();
        }
        if nest.is_invariant(body, it, tested) {
            (predicate, tested, limit) = (predicate.swapped(), limit, tested);
        }
        let (phi, ahead) = split_offset(module, body, tested);
        let counter = counters.iter().find(|counter| phi == counter.phi.into())?;
        // A longer step could pass the limit, unless wrapping around is undefined.
        let no_wrap = match predicate {
            _ if body.ty(counter.phi) == Type::PTR && !predicate.is_signed() => Flags::INBOUNDS,
            Predicate::Ne => Flags::NSW | Flags::NUW,
            Predicate::Ult => Flags::NUW,
            Predicate::Slt | Predicate::Sgt => Flags::NSW,
            _ => Flags::empty(),
        };
        let is_tested_step = ahead == 0 || body.incoming_from(counter.phi, block) == Some(tested);
        let arrives =
            counter.step.unsigned_abs() == 1 || is_tested_step && counter.flags.intersects(no_wrap);
        let heads_there = match predicate {
            Predicate::Ne => true,
            Predicate::Ult | Predicate::Slt => counter.step > 0,
            Predicate::Ugt | Predicate::Sgt => counter.step < 0,
            _ => false,
        };
        (arrives && heads_there && nest.is_invariant(body, it, limit)).then_some(Self {
            module,
            preheader: nest.preheader(body, it)?,
            block,
            exit: nest.exits(it, block).next()?,
            predicate,
            tested,
            step: counter.step,
            limit,
            counters,
        })
    }

    fn replace(&self, body: &mut Body, aliases: &Aliases<'_>) -> Option<()> {
        let module = self.module;
        let has_effect = |&it: &Inst| {
            !matches!(body.opcode(it), Opcode::Phi | Opcode::Branch)
                && !depends_only_on_operands(module, body, it)
        };
        let effects: SmallVec<Inst, 2> = body.insts(self.block).filter(has_effect).collect();
        let plan = match effects[..] {
            [] => None,
            [store] => Some((store, Intrinsic::Memset, self.filler(body, store)?)),
            [load, store] => Some((
                store,
                Intrinsic::Memcpy,
                self.copied(body, aliases, load, store)?,
            )),
            _ => return None,
        };
        if plan.is_some_and(|(_, intrinsic, _)| {
            !may_call_library(module, body, intrinsic.stem().as_bytes())
        }) {
            return None;
        }
        let (start, branch) = (body.terminator(self.preheader), body.terminator(self.block));
        let mut builder = Builder::before(module, body, start);
        let repeats = self.repeats(&mut builder);
        if let Some((store, intrinsic, source)) = plan {
            let (ty, address) = accessed(module, builder.body, store);
            let [target, source] = [address, source].map(|it| self.at_first(&mut builder, it));
            let count = builder.binary_with(Opcode::Add, repeats, 1);
            let len = builder.binary_with(Opcode::Mul, count, module.types.store_size(ty) as i64);
            Bulk {
                intrinsic,
                target,
                source,
                len,
            }
            .emit(&mut builder);
            builder.body.remove(store);
        }
        for counter in &self.counters {
            let (ty, distance) = (
                builder.body.ty(counter.phi),
                builder.binary_with(Opcode::Mul, repeats, counter.step),
            );
            let last = if ty == Type::PTR {
                builder.offset_by(counter.start, distance)
            } else {
                let distance = builder.cast(Opcode::Trunc, distance, ty);
                builder.binary(Opcode::Add, counter.start, distance)
            };
            builder
                .body
                .set_operands(counter.phi, &[last, self.preheader.into()]);
        }
        edit::make_jump(body, branch, self.exit);
        Some(())
    }

    /// How often the loop goes back, as an `i64`.
    fn repeats(&self, builder: &mut Builder<'_>) -> Value {
        let first = self.at_first(builder, self.tested);
        let goes_on = builder.compare(self.predicate, first, self.limit);
        let [first, limit] = [first, self.limit].map(|it| match builder.type_of(it) {
            Type::PTR => builder.cast(Opcode::PtrToInt, it, Type::I64),
            _ => it,
        });
        let (high, low) = if self.step > 0 {
            (limit, first)
        } else {
            (first, limit)
        };
        let distance = builder.binary(Opcode::Sub, high, low);
        let mut steps = builder.cast(Opcode::ZExt, distance, Type::I64);
        let stride = self.step.wrapping_abs();
        if self.predicate == Predicate::Ne {
            return builder.binary_with(Opcode::UDiv, steps, stride);
        }
        for (opcode, number) in [(Opcode::Sub, 1), (Opcode::UDiv, stride), (Opcode::Add, 1)] {
            steps = builder.binary_with(opcode, steps, number);
        }
        builder.select(goes_on, steps, self.module.int(Type::I64, 0))
    }

    /// Computes what a counter, or an offset or address made from one, is in the first iteration.
    fn at_first(&self, builder: &mut Builder<'_>, value: Value) -> Value {
        let Some(inst) = value
            .as_inst()
            .filter(|&it| builder.body.block_of(it) == Some(self.block))
        else {
            return value;
        };
        if let Some(counter) = self.counters.iter().find(|counter| counter.phi == inst) {
            return counter.start;
        }
        let copy = builder.body.duplicate(inst);
        for index in 0..builder.body.operands(inst).len() {
            let operand = self.at_first(builder, builder.body.operand(inst, index));
            builder.body.operands_mut(copy)[index] = operand;
        }
        builder.body.place(
            copy,
            Position::Before(builder.body.terminator(self.preheader)),
        );
        copy.into()
    }

    /// By how much a pointer or an `i64` grows in each iteration.
    fn stride(&self, body: &Body, value: Value, depth: u32) -> Option<i64> {
        let Some(inst) = value
            .as_inst()
            .filter(|&it| body.block_of(it) == Some(self.block))
        else {
            return Some(0);
        };
        let stride = |operand| self.stride(body, operand, depth.checked_sub(1)?);
        match (body.opcode(inst), body.operands(inst)) {
            _ if !matches!(body.ty(inst), Type::I64 | Type::PTR) => None,
            (Opcode::Phi, _) => Some(self.counters.iter().find(|it| it.phi == inst)?.step),
            (Opcode::Add, &[left, right]) => stride(left)?.checked_add(stride(right)?),
            (Opcode::GetElementPtr, &[base, index]) => {
                let size = self.module.types.size(body.element_type(inst)) as i64;
                stride(base)?.checked_add(stride(index)?.checked_mul(size)?)
            }
            _ => None,
        }
    }

    /// The address of an access that goes through memory without gaps.
    fn sweep(&self, body: &Body, inst: Inst, opcode: Opcode) -> Option<Value> {
        const MAX_DEPTH: u32 = 4;
        body.defined_by(inst.into(), opcode)?;
        let (types, (ty, address)) = (&self.module.types, accessed(self.module, body, inst));
        let is_plain = is_plain_access(body, inst)
            && !body.access(inst).is_atomic()
            && self.module.type_of(body, address) == Type::PTR;
        let bits = self.stride(body, address, MAX_DEPTH)?.checked_mul(8)?;
        (is_plain && types.bits(ty) == u64::try_from(bits).ok() && bits > 0).then_some(address)
    }

    /// The byte that a store fills memory with.
    fn filler(&self, body: &Body, store: Inst) -> Option<Value> {
        self.sweep(body, store, Opcode::Store)?;
        let (module, value) = (self.module, body.operand(store, 0));
        let ty = module.type_of(body, value);
        if !value.is_constant() {
            return (ty == Type::I8 && body.block_of(value.as_inst()?) != Some(self.block))
                .then_some(value);
        }
        let byte = fold::load(module, value, 0, Type::I8)?;
        (Bulk::filling(module, byte, ty)? == value).then_some(byte)
    }

    /// The address from which a store copies, if that is apart from where it writes.
    fn copied(&self, body: &Body, aliases: &Aliases<'_>, load: Inst, store: Inst) -> Option<Value> {
        let (source, target) = (
            self.sweep(body, load, Opcode::Load)?,
            self.sweep(body, store, Opcode::Store)?,
        );
        let [read, written] = [source, target].map(|it| aliases.location(body, it, None));
        let is_apart = read.is_read_only() || !aliases.may_alias(body, &read, &written);
        (is_apart && body.operand(store, 0) == load.into()).then_some(source)
    }
}
