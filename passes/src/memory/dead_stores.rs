//! Removes a write whose bytes are written again, or die, later in its block before anything can
//! read them.
//!
//! Cost: linear, since only the nearest few later writes are kept in mind.

use sheaf_core::ir::{Body, Opcode, is_plain_access};
use smallvec::SmallVec;

use super::{Aliases, Bulk, Footprint, Location};
use crate::Context;

const MAX_REMEMBERED: usize = 16;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let module = context.module;
    let aliases = Aliases::new(module);
    let is_managed = module.function(body.function()).gc.is_some();
    let mut overwritten = SmallVec::<Location, MAX_REMEMBERED>::new();
    for block in Vec::from_iter(body.blocks()) {
        overwritten.clear();
        let mut next = body.previous_inst(body.terminator(block));
        while let Some(inst) = next {
            next = body.previous_inst(inst);
            let opcode = body.opcode(inst);
            if opcode.is_pure() || opcode == Opcode::Load && overwritten.is_empty() {
                continue;
            } else if opcode.is_call() && is_managed {
                // A collector reads every object.
                overwritten.clear();
            } else if !overwritten.is_empty()
                && opcode.is_call()
                && !module.always_continues(body, inst)
            {
                overwritten.retain(|it| body.defined_by(it.object, Opcode::Alloca).is_some());
            }
            // Of calls, only an intrinsic writes a known place.
            if overwritten.is_empty() && opcode.is_call() && module.intrinsic(body, inst).is_none()
            {
                continue;
            }
            let Some(footprint) = aliases.footprint(body, inst) else {
                continue;
            };
            if let Footprint::Writes(location) = footprint {
                let is_plain = match opcode {
                    Opcode::Store => is_plain_access(body, inst) && !body.access(inst).is_atomic(),
                    _ => Bulk::of(module, body, inst).is_some(),
                };
                if is_plain && overwritten.iter().any(|it| it.covers(&location).is_some()) {
                    body.remove(inst);
                    continue;
                } else if overwritten.len() == MAX_REMEMBERED {
                    overwritten.remove(0);
                }
                // The bytes may have another type until then.
                overwritten.push(location.untyped());
            }
            if opcode != Opcode::Store {
                overwritten.retain(|it| !aliases.may_read(body, inst, &footprint, it));
            }
        }
    }
}
