//! The types and intrinsics beyond plain scalars.

use sheaf_core::Result;
use sheaf_core::ir::{Inst, Value};

use super::Selector;
use crate::machine::VReg;
use crate::x64::instruction::Condition;

pub fn instruction(selector: &mut Selector, inst: Inst) -> Result<Option<VReg>> {
    let (module, body) = (selector.module, selector.body);
    Err(
        match body
            .opcode(inst)
            .is_call()
            .then(|| module.direct_callee(body, inst))
            .flatten()
        {
            Some(callee) => {
                selector.unsupported(format_args!("a call to {}", module.display_global(callee)))
            }
            None => selector.unsupported(format_args!(
                "`{}` on this type",
                body.opcode(inst).keyword()
            )),
        },
    )
}

pub fn constant(selector: &mut Selector, _: Value) -> VReg {
    selector.refuse("a constant of this type")
}

pub fn condition(selector: &mut Selector, _: Inst) -> Condition {
    selector.refuse("a comparison of this type");
    Condition::Equal
}
