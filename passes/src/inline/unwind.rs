//! Sends the exceptions of inlined code to the landing pad of the `invoke` that it replaces.
//!
//! Cost: each pad is edited once, however many inlined invokes share it.

use sheaf_core::ir::{Block, Body, Flags, Inst, Module, Name, Opcode, Position, Type, Value};
use sheaf_core::store::{BitSet, Span, Sparse};

use super::splice::replace_result;
use crate::edit::expand;

/// The inlined invokes of one caller. Each still ends the block where its callee returns.
#[derive(Default)]
pub(super) struct Unwinding {
    invokes: Vec<Inlined>,
    /// The copied calls that may unwind, in order, and the invoke that each came through.
    calls: Vec<Inst>,
    owners: Vec<Inst>,
    resumes: Vec<Inst>,
}

#[derive(PartialEq)]
struct Inlined {
    invoke: Inst,
    result: Option<Value>,
    calls: Span,
    resumes: Span,
}

impl Unwinding {
    pub(super) fn is_empty(&self) -> bool {
        self.invokes.is_empty()
    }

    /// What is added from now on was inlined through `invoke`.
    pub(super) fn open(&mut self, invoke: Inst) {
        self.invokes.push(Inlined {
            invoke,
            result: None,
            calls: Span::new(self.calls.len()..self.calls.len()),
            resumes: Span::new(self.resumes.len()..self.resumes.len()),
        });
    }

    pub(super) fn add_call(&mut self, call: Inst) {
        let current = self.current();
        current.calls.len += 1;
        let owner = current.invoke;
        self.calls.push(call);
        self.owners.push(owner);
    }

    pub(super) fn add_resume(&mut self, resume: Inst) {
        self.current().resumes.len += 1;
        self.resumes.push(resume);
    }

    pub(super) fn close(&mut self, result: Option<Value>) {
        self.current().result = result;
    }

    fn current(&mut self) -> &mut Inlined {
        self.invokes.last_mut().expect("an invoke is open")
    }

    /// Makes the calls invokes, the resumes jumps to the handlers, and the old invokes plain jumps.
    pub(super) fn connect(&self, module: &Module, body: &mut Body) {
        expand(module, body, &self.calls, |body, index, open| {
            let (call, rest) = (self.calls[index], body.add_block_after(open));
            let [_, pad] = body.invoke_targets(self.owners[index]);
            body.set_opcode(call, Opcode::Invoke);
            *body.flags_mut(call) -= Flags::TAIL | Flags::NOTAIL;
            body.extend_operands(call, &[rest.into(), pad.into()]);
            body.retain_attachments(call, |it| it.kind != Name::PROF);
            body.append(open, call);
            rest
        });

        let mut by_pad = Vec::from_iter(&self.invokes);
        by_pad.sort_by_key(|it| body.invoke_targets(it.invoke)[1]);
        let pads = Vec::from_iter(by_pad.iter().map(|it| body.invoke_targets(it.invoke)[1]));
        let mut resumed = BitSet::default();
        let mut by_block = Sparse::default();
        for (&inlined, &pad) in by_pad.iter().zip(&pads) {
            by_block.set(block_of(body, inlined.invoke), Some(inlined));
            if !inlined.resumes.is_empty() {
                resumed.insert(pad);
            }
        }
        // Splitting a pad renames its block in other pads' phis, so all phis are settled first.
        let mut start = 0;
        let mut handlers = Vec::new();
        for group in pads.chunk_by(|first, second| first == second) {
            let (pad, invokes) = (group[0], &by_pad[start..][..group.len()]);
            start += group.len();
            let joined = self.redirect_phis(body, pad, &by_block, resumed.contains(pad));
            handlers.push((pad, invokes, joined));
        }
        for inlined in &self.invokes {
            let [normal, _] = body.invoke_targets(inlined.invoke);
            let jump = body.append_jump(block_of(body, inlined.invoke), normal);
            body.copy_place(jump, inlined.invoke);
            match inlined.result {
                Some(result) => replace_result(module, body, inlined.invoke, result),
                None => body.remove(inlined.invoke),
            }
        }
        for (pad, invokes, joined) in handlers {
            if resumed.contains(pad) {
                let resumes = invokes.iter().flat_map(|it| self.resumes_of(it));
                open_handler(module, body, pad, joined, resumes);
            }
        }
    }

    fn resumes_of(&self, inlined: &Inlined) -> impl Iterator<Item = Inst> {
        self.resumes[inlined.resumes.range()].iter().copied()
    }

    /// Has each call take over what its invoke gave the phis. If `is_resumed`, also returns each
    /// phi with what every resume gives it.
    fn redirect_phis(
        &self,
        body: &mut Body,
        pad: Block,
        by_block: &Sparse<Block, Option<&Inlined>>,
        is_resumed: bool,
    ) -> Vec<Joined> {
        let mut joined = Vec::new();
        body.edit_phis(pad, |body, phi| {
            let (mut unwound, mut resumed) = (Vec::new(), Vec::new());
            for (value, from) in body.incoming(phi) {
                let Some(inlined) = by_block.get(from) else {
                    unwound.extend([value, from.into()]);
                    continue;
                };
                for &call in &self.calls[inlined.calls.range()] {
                    unwound.extend([value, block_of(body, call).into()]);
                }
                resumed.extend(self.resumes_of(inlined).map(|resume| (value, resume)));
            }
            body.set_operands(phi, &unwound);
            if is_resumed {
                joined.push(Joined { phi, resumed });
            }
        });
        joined
    }
}

/// A phi of a pad, and its value at each resume that goes on to the pad's handler.
struct Joined {
    phi: Inst,
    resumed: Vec<(Value, Inst)>,
}

/// Only an unwind edge may enter a pad, so the resumes jump to the code after it. The pad's values
/// become phis there, and so keep their uses; copies take their place in the pad.
fn open_handler(
    module: &Module,
    body: &mut Body,
    pad: Block,
    mut joined: Vec<Joined>,
    resumes: impl Iterator<Item = Inst>,
) {
    let exception = body.landing_pad(pad).expect("an invoke unwinds to a pad");
    let handler = body.split_before(body.next_inst(exception).expect("a terminator follows"));
    let resumes = Vec::from_iter(resumes);
    let thrown = resumes.iter().map(|&it| (body.operand(it, 0), it));
    joined.push(Joined {
        phi: exception,
        resumed: thrown.collect(),
    });
    for Joined { phi, resumed } in joined {
        let (copy, ty) = (body.duplicate(phi), body.ty(phi));
        body.place(copy, Position::Before(phi));
        if ty == Type::TOKEN {
            // No phi can merge tokens, and this one carries nothing.
            body.replace(phi, module.poison(ty));
            continue;
        }
        let mut incoming = vec![copy.into(), pad.into()];
        for (value, resume) in resumed {
            incoming.extend([value, block_of(body, resume).into()]);
        }
        body.rewrite(phi, Opcode::Phi, ty, &incoming);
        body.place(phi, body.start_of(handler));
    }
    body.append_jump(pad, handler);
    for resume in resumes {
        body.rewrite(resume, Opcode::Jump, Type::VOID, &[handler.into()]);
    }
}

fn block_of(body: &Body, inst: Inst) -> Block {
    body.block_at(Position::Before(inst))
}
