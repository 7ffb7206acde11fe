//! Until LLVM 15, a `callbr` passed the address of each of its labels as a last argument.

use std::sync::Arc;

use crate::ir::{Body, Call, Constant, InlineAssembly, Inst, Module, Opcode, Value};

/// Gives such labels the constraint `!i` and no argument.
pub fn rewrite_branches(module: &Module, body: &mut Body) {
    for block in Vec::from_iter(body.blocks()) {
        let branch = body.last_inst(block);
        if let Some(branch) = branch.filter(|&it| body.opcode(it) == Opcode::CallBranch) {
            rewrite(module, body, branch);
        }
    }
}

fn rewrite(module: &Module, body: &mut Body, branch: Inst) -> Option<()> {
    let Constant::Assembly(assembly) = module.interned(body.callee(branch))? else {
        return None;
    };
    let targets = body.operands(branch).iter().filter_map(|it| it.as_block());
    let labels = targets.count().checked_sub(1).filter(|&it| it > 0)?;
    let arguments = body.arguments(branch).to_vec();
    let (kept, addresses) = arguments.split_at(arguments.len().checked_sub(labels)?);
    let is_label = |&it: &Value| matches!(module.interned(it), Some(Constant::BlockAddress { .. }));
    if assembly.constraints.contains(&b'!') || !addresses.iter().all(is_label) {
        return None;
    }

    let mut constraints = Vec::from_iter(assembly.constraints.split(|&it| it == b','));
    let last = constraints.iter().rposition(|it| !it.starts_with(b"~"))?;
    constraints[(last + 1).checked_sub(labels)?..=last].fill(b"!i");
    let (old, types) = (*body.call(branch), &module.types);
    let signature = types.as_function(old.function_type)?;
    let parameters = signature.parameters.get(..kept.len())?;
    let function_type = types.function(signature.result, parameters, false);
    let callee = module.intern(Constant::Assembly(Arc::new(InlineAssembly {
        function_type,
        constraints: constraints.join(&b',').into(),
        ..(**assembly).clone()
    })));
    let call = Call::new(function_type, old.convention, old.attributes);
    body.redirect_call(branch, call, callee, kept);
    Some(())
}
