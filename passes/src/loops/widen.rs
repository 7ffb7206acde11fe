//! Widens a 32-bit counter that is extended in its loop, and cannot wrap, to 64 bits.
//!
//! The narrow counter becomes a truncation, which is free. Simplification then cancels that against
//! each extension.
//!
//! Cost: linear.

use sheaf_core::ir::{Body, Builder, Flags, Inst, Opcode, Position, Type, Value};

use super::Nest;
use crate::Context;
use crate::checks::{Counter, split_offset};
use crate::edit::ensure_preheaders;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let module = context.module;
    let Some(cfg) = ensure_preheaders(body) else {
        return;
    };
    let nest = Nest::new(&cfg);
    let is_extension = |&inst: &Inst| {
        matches!(body.opcode(inst), Opcode::SExt | Opcode::ZExt) && body.ty(inst) == Type::I64
    };
    let in_loops = nest
        .loops
        .order()
        .iter()
        .filter(|&&block| nest.loops.depth(block) > 0);
    let extensions: Vec<Inst> = in_loops
        .flat_map(|&block| body.insts(block))
        .filter(is_extension)
        .collect();
    for extension in extensions {
        let (source, _) = split_offset(module, body, body.operand(extension, 0));
        if let Some(phi) = body
            .defined_by(source, Opcode::Phi)
            .filter(|&it| body.ty(it) == Type::I32)
            && let Some(it) = body.block_of(phi).and_then(|it| nest.loops.headed_by(it))
            && let Some(preheader) = nest.preheader(body, it)
            && let Some(counter) = Counter::of(module, body, nest.loops, it, phi)
            && let Some((opcode, promise)) = kind(body, extension, &counter)
        {
            let end = body.terminator(preheader);
            let mut builder = Builder::before(module, body, end);
            let start = builder.cast(opcode, counter.start, Type::I64);
            let wide = builder.phi(nest.loops.header(it), Type::I64);
            widen(&mut builder, &counter, wide, start, promise);
            body.ask_for_cleanup();
        }
    }
}

/// How to extend the counter, and the flag that says that it keeps its value.
fn kind(body: &Body, extension: Inst, counter: &Counter) -> Option<(Opcode, Flags)> {
    let may_be_signed =
        body.opcode(extension) == Opcode::SExt || body.flags(extension).contains(Flags::NNEG);
    if may_be_signed && counter.flags.contains(Flags::NSW) {
        return Some((Opcode::SExt, Flags::NSW));
    }
    let is_unsigned = body.opcode(extension) == Opcode::ZExt
        && counter.flags.contains(Flags::NUW)
        && counter.step > 0;
    is_unsigned.then_some((Opcode::ZExt, Flags::NUW))
}

fn widen(builder: &mut Builder<'_>, counter: &Counter, wide: Inst, start: Value, promise: Flags) {
    let with_promise = |builder: &mut Builder<'_>, opcode, ty, operands: &[Value]| {
        let value = builder.operation(opcode, ty, operands);
        *builder.body.flags_mut(value.as_inst().expect("just built")) = promise;
        value
    };
    let step = builder.module.int(Type::I64, counter.step);
    for (value, from) in Vec::from_iter(builder.body.incoming(counter.phi)) {
        let value = builder.body.resolve(value);
        let next = match value.as_inst().filter(|_| value != counter.start) {
            None => start,
            // Another latch has widened this increment already.
            Some(narrowed) if builder.body.opcode(narrowed) == Opcode::Trunc => {
                builder.body.operand(narrowed, 0)
            }
            Some(increment) => {
                builder.position = Position::Before(increment);
                builder.attribute_to(increment);
                let next = with_promise(builder, Opcode::Add, Type::I64, &[wide.into(), step]);
                let narrowed = with_promise(builder, Opcode::Trunc, Type::I32, &[next]);
                builder.body.replace(increment, narrowed);
                next
            }
        };
        builder.body.add_incoming(wide, next, from);
    }
    builder.position = builder
        .body
        .after_phis(builder.body.block_of(wide).expect("a placed phi"));
    let narrowed = with_promise(builder, Opcode::Trunc, Type::I32, &[wide.into()]);
    builder.body.replace(counter.phi, narrowed);
}
