//! A variable that is never read loses its stores, and one that never changes becomes a constant.

use sheaf_core::ir::{Global, GlobalKind, Module, Opcode, Program, Type, UnnamedAddress};

use super::usage::{Access, Role};
use crate::fold;

pub fn improve(program: &mut Program, global: Global, accesses: &[Access]) {
    let Program { module, bodies } = program;
    let info = &module.globals[global];
    let Some(variable) = info.as_variable() else {
        return;
    };
    // A section can be walked from its start, without a mention of the variable.
    if variable.externally_initialized || info.section.is_some() {
        return;
    }
    let (reads, writes): (Vec<Access>, Vec<Access>) =
        accesses.iter().partition(|it| it.role == Role::Read);
    let changes_nothing = |write: &Access| {
        let body = bodies.get(write.function).expect("it holds the store");
        body.opcode(write.inst) == Opcode::Store
            && body.leading(write.inst).map(Some) == [variable.initializer, Some(global.into())]
    };
    // A leak checker takes a pointer that was stored and never read to keep its object alive.
    let is_unread = reads.is_empty() && !holds_pointer(module, info.value_type);
    let is_fixed = is_unread || writes.iter().all(changes_nothing);

    let info = &mut module.globals[global];
    info.unnamed_address = Some(UnnamedAddress::Global);
    let (true, GlobalKind::Variable(variable)) = (is_fixed, &mut info.kind) else {
        return;
    };
    variable.is_constant = true;
    for write in writes {
        bodies
            .get_mut(write.function)
            .expect("it holds the store")
            .remove(write.inst);
    }
    for Access { function, inst, .. } in reads {
        let body = bodies.get_mut(function).expect("it holds the load");
        if body.opcode(inst) == Opcode::Load
            && let Some((_, offset)) = fold::constant_address(module, body.operand(inst, 0))
            && let Some(value) = fold::load_from_global(module, global, offset, body.ty(inst))
        {
            body.replace(inst, value);
        }
    }
}

fn holds_pointer(module: &Module, ty: Type) -> bool {
    module.types.holds(ty, |part| module.types.is_pointer(part))
}
