//! Values that a loop steps by a constant.

use sheaf_core::analysis::{Loop, Loops};
use sheaf_core::ir::{Body, Flags, Inst, Module, Opcode, Value};

use crate::fold;

/// A phi of a loop's header that grows by `step` on every back edge.
pub(crate) struct Counter {
    pub phi: Inst,
    pub start: Value,
    /// Never zero. In bytes, for a pointer.
    pub step: i64,
    /// What every increment promises.
    pub flags: Flags,
}

impl Counter {
    pub(crate) fn of(
        module: &Module,
        body: &Body,
        loops: &Loops,
        it: Loop,
        phi: Inst,
    ) -> Option<Self> {
        /// A header with more edges than this is an interpreter's, and is asked about too often.
        const MAX_EDGES: usize = 16;
        if body.opcode(phi) != Opcode::Phi
            || body.block_of(phi) != Some(loops.header(it))
            || body.incoming(phi).len() > MAX_EDGES
        {
            return None;
        }
        let (mut start, mut step, mut flags) = (None, None, Flags::PROMISES);
        for (value, from) in body.incoming(phi) {
            let value = body.resolve(value);
            if !loops.contains(it, from) {
                if *start.get_or_insert(value) != value {
                    return None;
                }
                continue;
            }
            let (source, added) = split_offset(module, body, value);
            if source != phi.into() || added == 0 || *step.get_or_insert(added) != added {
                return None;
            }
            let increment = value.as_inst()?;
            flags &= body.flags(increment);
            if body.opcode(increment) == Opcode::Sub {
                flags -= Flags::NUW;
            }
        }
        Some(Self {
            phi,
            start: start?,
            step: step?,
            flags,
        })
    }
}

/// A value as another one plus a constant, which may wrap. Looks at one instruction.
pub(crate) fn split_offset(module: &Module, body: &Body, value: Value) -> (Value, i64) {
    let split = |inst| match (body.opcode(inst), body.operands(inst)) {
        (Opcode::Add, &[left, right]) => Some((left, module.as_int(right)?)),
        (Opcode::Sub, &[left, right]) => {
            let amount = module.as_int(right)?;
            let negated = amount.checked_neg()?;
            // The most negative number of a type has no negation in it.
            let is_exact = module.as_int(module.int(body.ty(inst), negated)) == Some(negated);
            is_exact.then_some((left, negated))
        }
        (Opcode::GetElementPtr, &[base, ref indices @ ..]) => Some((
            base,
            fold::offset(module, body.element_type(inst), indices)?,
        )),
        _ => None,
    };
    let (source, added) = value.as_inst().and_then(split).unwrap_or((value, 0));
    (body.resolve(source), added)
}
