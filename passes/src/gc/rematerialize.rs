//! Computes cheap derived references again where they are used, so that only their base has to
//! live across a safepoint.
//!
//! No liveness is needed: an address is copied to its user whenever a safepoint or a block
//! boundary lies between them, and there it folds into the access.

use bumpalo::Bump;
use smallvec::SmallVec;

use sheaf_core::analysis::use_counts;
use sheaf_core::ir::{Body, GcStrategy, Inst, Module, Opcode, Position};
use sheaf_core::store::Scratch;

use super::is_safepoint;

/// What one `getelementptr` costs against the threshold, without and with a variable index.
const CONSTANT_COST: u32 = 1;
const INDEXED_COST: u32 = 3;

pub(super) fn run(
    module: &Module,
    body: &mut Body,
    strategy: &GcStrategy,
    threshold: u32,
    arena: &Bump,
) {
    // Instructions with no safepoint or block boundary between them share a stretch.
    let mut stretches = Scratch::<Inst, u32>::filled_in(arena, body.inst_bound(), 0);
    let mut accesses = Vec::new();
    let mut stretch = 1;
    for inst in body.all_insts() {
        stretches[inst] = stretch;
        match body.opcode(inst) {
            Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg => accesses.push((inst, 0)),
            Opcode::Store => accesses.push((inst, 1)),
            opcode if opcode.is_terminator() || is_safepoint(module, body, inst) => stretch += 1,
            _ => {}
        }
    }

    let mut originals = Vec::new();
    for (access, index) in accesses {
        let address = body.operand(access, index);
        if !strategy.is_reference(&module.types, module.type_of(body, address)) {
            continue;
        }
        let offsets = std::iter::successors(Some(address), |&it| {
            Some(body.operand(body.defined_by(it, Opcode::GetElementPtr)?, 0))
        });
        let mut cost = 0;
        let is_affordable = |&inst: &Inst| {
            let is_constant = body.operands(inst)[1..].iter().all(|it| it.is_constant());
            cost += if is_constant {
                CONSTANT_COST
            } else {
                INDEXED_COST
            };
            cost <= threshold
        };
        let chain = offsets.map_while(|it| body.defined_by(it, Opcode::GetElementPtr));
        let chain: SmallVec<Inst, 4> = chain.take_while(is_affordable).collect();
        let is_apart = chain.iter().any(|&it| stretches[it] != stretches[access]);
        if cost > threshold || !is_apart {
            continue;
        }
        let (mut user, mut index) = (access, index);
        for &original in &chain {
            let copy = body.duplicate(original);
            body.place(copy, Position::Before(user));
            body.operands_mut(user)[index] = copy.into();
            (user, index) = (copy, 0);
        }
        originals.push(chain[0]);
    }

    if originals.is_empty() {
        return;
    }
    let mut counts = use_counts(body, arena);
    while let Some(inst) = originals.pop() {
        if counts[inst] == 0 && body.is_placed(inst) {
            body.remove(inst);
            if let Some(source) = body.defined_by(body.operand(inst, 0), Opcode::GetElementPtr) {
                counts[source] -= 1;
                originals.push(source);
            }
        }
    }
}
