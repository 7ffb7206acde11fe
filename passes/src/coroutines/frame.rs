//! Moves what must outlive a suspension into the coroutine's frame.

use sheaf_core::analysis::{Cfg, Dominators};
use sheaf_core::ir::{
    Align, AttributeKind, Block, Body, Builder, Inst, Intrinsic, Module, Opcode, Position, Type,
    Value,
};
use sheaf_core::store::{BitSet, Handle, Sparse};

use super::HEADER_BYTES;
use crate::memory::object_of;

/// The layout of a frame, as it grows.
pub struct Frame {
    pub address: Value,
    pub bytes: u64,
    /// What the allocation guarantees.
    pub align: Align,
}

impl Frame {
    pub fn new(address: Value, align: Align) -> Self {
        Self {
            address,
            bytes: HEADER_BYTES,
            align,
        }
    }

    /// Gives the offset of a new field.
    pub fn claim(&mut self, bytes: u64, align: Align) -> i64 {
        let offset = align.round_up(self.bytes);
        self.bytes = offset.saturating_add(bytes);
        offset as i64
    }

    /// Gives the address of a new field, which may need more alignment than the frame has.
    pub fn claim_object(&mut self, out: &mut Builder<'_>, bytes: u64, align: Align) -> Value {
        if align.bytes() <= self.align.bytes() {
            return out.offset(self.address, self.claim(bytes, align));
        }
        let slack = align.bytes() - 1;
        let start = self.claim(bytes.saturating_add(slack), Align::ONE);
        let last = out.offset(self.address, start.wrapping_add(slack as i64));
        let mask = out.module.int(Type::I64, !slack as i64);
        let overloads = [Type::PTR, Type::I64];
        out.intrinsic(Intrinsic::PtrMask, &overloads, Type::PTR, &[last, mask])
    }

    /// Has `resumed` load each value whose definition it may not have run, and both bodies store it.
    /// The two number their instructions alike. Fails with a value that cannot be kept.
    pub fn spill(
        &mut self,
        module: &Module,
        [ramp, resumed]: [&mut Body; 2],
        setup: Block,
        ramp_dominators: &Dominators,
    ) -> Result<(), Inst> {
        let mut offsets = Sparse::<Inst, Option<i64>>::default();
        let mut spilled = Vec::new();
        let mut reads = stale_reads(resumed);
        // All the entries of a phi for one block must have one value.
        reads.sort_by_key(|read| (read.before, read.value));
        for reads in reads.chunk_by(|a, b| (a.before, a.value) == (b.before, b.value)) {
            let Read { value, before, .. } = reads[0];
            let ty = resumed.ty(value);
            module.types.layout(ty).ok_or(value)?;
            if points_into_arguments(module, resumed, value) {
                return Err(value);
            }
            let offset = offsets.get(value).unwrap_or_else(|| {
                let offset = self.claim(module.types.size(ty), super::WORD);
                spilled.push((value, offset));
                offset
            });
            offsets.set(value, Some(offset));
            let mut out = Builder::before(module, resumed, before);
            let address = out.offset(self.address, offset);
            let copy = out.load(ty, address, super::WORD);
            for read in reads {
                resumed.operands_mut(read.user)[read.index] = copy;
            }
        }
        // Storing splits edges, so every place is judged first.
        let mut early = BitSet::default();
        for &(value, _) in &spilled {
            match ramp.block_of(value) {
                None if ramp.opcode(value) != Opcode::Parameter => {}
                Some(block) if ramp_dominators.dominates(setup, block) => {}
                Some(block) if !ramp_dominators.dominates(block, setup) => return Err(value),
                _ => _ = early.insert(value),
            }
        }
        for (value, offset) in spilled {
            let store = |body: &mut Body, position| {
                let mut out = Builder::new(module, body, position);
                let address = out.offset(self.address, offset);
                out.store(value.into(), address, super::WORD);
            };
            if early.contains(value) {
                store(ramp, Position::Before(ramp.terminator(setup)));
                continue;
            }
            for body in [&mut *ramp, &mut *resumed] {
                if let Some(position) = after_definition(body, value) {
                    store(body, position);
                }
            }
        }
        Ok(())
    }
}

/// Whether `value` is an address in a `byval` parameter, which is gone once the ramp returns.
fn points_into_arguments(module: &Module, body: &Body, value: Inst) -> bool {
    let list = &module.attributes[module.function(body.function()).attributes];
    let parameter = body.defined_by(object_of(body, value.into()), Opcode::Parameter);
    parameter.is_some_and(|it| {
        module
            .attributes
            .has(list.parameter(it.index()), AttributeKind::ByVal)
    })
}

/// An operand that its definition does not dominate.
#[derive(Clone, Copy)]
struct Read {
    value: Inst,
    user: Inst,
    index: usize,
    /// Where the value is needed.
    before: Inst,
}

fn stale_reads(body: &Body) -> Vec<Read> {
    let cfg = Cfg::new(body);
    let dominators = Dominators::new(&cfg);
    let mut reads = Vec::new();
    for user in cfg.order().iter().flat_map(|&block| body.insts(block)) {
        for (index, operand) in body.operands(user).iter().enumerate() {
            let Some(value) = operand.as_inst() else {
                continue;
            };
            let before = match body.opcode(user) {
                Opcode::Phi => {
                    body.terminator(body.operand(user, index + 1).as_block().expect("a block"))
                }
                _ => user,
            };
            let reader = body.block_at(Position::Before(before));
            let home = body.block_of(value).filter(|&it| cfg.is_reachable(it));
            if !home.is_some_and(|it| dominators.dominates(it, reader)) {
                reads.push(Read {
                    value,
                    user,
                    index,
                    before,
                });
            }
        }
    }
    reads
}

fn after_definition(body: &mut Body, value: Inst) -> Option<Position> {
    let block = body.block_of(value)?;
    Some(match body.opcode(value) {
        Opcode::Phi => body.after_phis(block),
        Opcode::Invoke | Opcode::CallBranch => {
            let normal = body.successors(block).next()?;
            let middle = body.split_edge(block, normal);
            body.start_of(middle)
        }
        _ => body.after(value),
    })
}
