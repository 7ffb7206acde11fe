//! Values that only some instructions may use: `swifterror` slots, and what a `naked` function is
//! passed. Few functions have any, so this is a walk of its own.

use super::Verifier;
use crate::ir::{AttributeKind, Flags, Inst, Opcode};
use crate::store::Handle;

impl Verifier<'_> {
    pub(super) fn check_restricted_values(&mut self) {
        let (module, body) = (self.module, self.body);
        let list = &module.attributes[module.function(body.function()).attributes];
        let is_marked = |set| module.attributes.has(set, AttributeKind::SwiftError);
        let is_naked = module.attributes.has(list.function, AttributeKind::Naked);
        let has_slot = self.has_swift_error_slot || list.parameters.iter().any(|&it| is_marked(it));
        if !(is_naked || has_slot) || !self.faults.is_empty() {
            return;
        }
        let is_parameter = |value: Inst| body.opcode(value) == Opcode::Parameter;
        let is_slot = |value| match is_parameter(value) {
            true => is_marked(list.parameter(value.index())),
            false => body.flags(value).contains(Flags::SWIFTERROR),
        };
        for inst in body.all_insts() {
            let operands = body
                .operands(inst)
                .iter()
                .map(|it| it.as_inst())
                .enumerate();
            for (position, value) in operands.filter_map(|(position, it)| Some((position, it?))) {
                let may_take_slot = || match body.opcode(inst) {
                    Opcode::Load => true,
                    Opcode::Store => position == 1,
                    Opcode::Call | Opcode::Invoke if position > 0 => module
                        .argument_attributes(body, inst, position - 1)
                        .into_iter()
                        .any(is_marked),
                    _ => false,
                };
                if is_naked && is_parameter(value) {
                    self.report(Some(inst), "a `naked` function cannot use its parameters");
                } else if is_slot(value) && !may_take_slot() {
                    self.report(
                        Some(inst),
                        "a `swifterror` slot can only be read, written and passed as one",
                    );
                }
            }
        }
    }
}
