//! Tells a debugger where source variables are.
//!
//! Most are frame objects. The others have an address that is known only at run time, so `-O0` keeps
//! a copy of each such address in the frame. It does so with or without debug information, which must
//! not change the code.

use sheaf_core::ir::{AttributeKind, DebugRecordKind, Inst};
use sheaf_core::store::Handle;

use super::Selector;
use crate::machine::VReg;
use crate::x64::instruction::{Address, Anchor};
use crate::x64::plan::FrameVariable;

impl Selector<'_> {
    /// Whether the parameter may be the address of a variable that the caller has made room for.
    pub(super) fn keeps_parameter(&self, parameter: Inst) -> bool {
        use AttributeKind::{Align, ByVal, StructRet};
        let attributes = &self.module.attributes;
        let has = |kind| {
            attributes.has(
                attributes[self.incoming.attributes].parameter(parameter.index()),
                kind,
            )
        };
        !self.optimizes()
            && !self.plan.frame.is_naked
            && [StructRet, ByVal, Align].into_iter().any(has)
    }

    /// Stores the `address` that `inst` gives.
    pub(super) fn keep_address(&mut self, inst: Inst, address: VReg) -> VReg {
        if !self.optimizes() {
            let object = self.add_object(8, 8);
            self.store(8, Address::at(Anchor::Object(object)), address);
            self.survey.kept_addresses.insert(inst, object);
        }
        address
    }

    pub(super) fn plan_variables(&mut self) {
        for record in self.body.debug_records() {
            if let (DebugRecordKind::Declare, &[Some(address)], &[variable, expression, location]) =
                (record.kind, &record.values[..], &record.nodes[..])
                && let Some(inst) = address.as_inst()
                && let kept = self.survey.kept_addresses.get(&inst).copied()
                && let Some(object) = kept.or(self.notes[inst].object)
            {
                self.plan.variables.push(FrameVariable {
                    variable,
                    expression,
                    location,
                    object,
                    is_indirect: kept.is_some(),
                });
            }
        }
    }
}
