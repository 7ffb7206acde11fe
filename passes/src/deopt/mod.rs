//! Deoptimization: guards, and the exits through which compiled code hands its frames to the runtime.

pub(crate) mod lower;

use sheaf_core::ir::{
    AttributeList, AttributeSet, Block, Body, Builder, Convention, FunctionInfo, Global,
    GlobalInfo, GlobalKind, Inst, Intrinsic, Module, Opcode, Position, Type,
};

/// The call of `llvm.experimental.deoptimize` that ends a block, if one does.
pub(crate) fn exit_of(module: &Module, body: &Body, block: Block) -> Option<Inst> {
    let last = body.terminator(block);
    let call = body
        .previous_inst(last)
        .filter(|_| body.opcode(last) == Opcode::Return)?;
    (module.intrinsic(body, call) == Some(Intrinsic::Deoptimize)).then_some(call)
}

/// Whether a call of `intrinsic` is placed. Most modules do not even declare it.
pub(crate) fn has_call_of(module: &Module, body: &Body, intrinsic: Intrinsic) -> bool {
    let is_call = |inst| module.intrinsic(body, inst) == Some(intrinsic);
    module.globals.declares(intrinsic) && body.placed_insts().any(is_call)
}

/// The placed calls of `intrinsic`, in layout order.
pub(crate) fn calls_of(module: &Module, body: &Body, intrinsic: Intrinsic) -> Vec<Inst> {
    if !has_call_of(module, body, intrinsic) {
        return Vec::new();
    }
    let is_call = |&inst: &Inst| module.intrinsic(body, inst) == Some(intrinsic);
    body.all_insts().filter(is_call).collect()
}

/// The overload of `llvm.experimental.deoptimize` that `function` can return through. It has
/// `convention` only if the module declares no overload, since they must all agree.
fn deoptimize_for(module: &Module, function: Global, convention: Convention) -> Global {
    let result = result_type(module, function);
    let symbol = module.intrinsic_symbol(Intrinsic::Deoptimize, &[result]);
    let describe = || {
        let globals = module.globals.in_order(&module.names).into_iter();
        let mut functions = globals.filter_map(|it| module.globals[it].as_function());
        let other = functions.find(|it| it.intrinsic == Some(Intrinsic::Deoptimize));
        let info = FunctionInfo {
            convention: other.map_or(convention, |it| it.convention),
            ..FunctionInfo::default()
        };
        let ty = module.types.function(result, &[], true);
        GlobalInfo::new(None, ty, GlobalKind::Function(info))
    };
    let name = module.names.intern(symbol);
    module.globals.declare(&module.names, name, describe)
}

fn without_result(module: &Module, list: AttributeList) -> AttributeList {
    let old = &module.attributes[list];
    match old.result {
        AttributeSet::EMPTY => list,
        _ => (module.attributes).list(old.function, AttributeSet::EMPTY, &old.parameters),
    }
}

fn result_type(module: &Module, function: Global) -> Type {
    let signature = module.types.signature(module.globals[function].value_type);
    signature.result
}

/// Ends the block of `call`, a deoptimization that came from another function, with a return of
/// its result. What the runtime computes is now the result of this function, so the call gets its type.
/// `overload` remembers the intrinsic of that type, from one call in a body to the next.
pub(crate) fn return_through(
    module: &Module,
    body: &mut Body,
    call: Inst,
    overload: &mut Option<Global>,
) {
    let result = result_type(module, body.function());
    if body.ty(call) != result {
        let old = body.callee(call).as_global().expect("an intrinsic");
        let find = || deoptimize_for(module, body.function(), module.function(old).convention);
        let new = *overload.get_or_insert_with(find);
        body.operands_mut(call)[0] = new.into();
        body.set_type(call, result);
        body.set_name(call, None);
        body.set_attachments(call, &[]);
        let details = body.call_mut(call);
        details.function_type = module.globals[new].value_type;
        details.attributes = without_result(module, details.attributes);
    }
    let block = body.block_at(Position::Before(call));
    let mut builder = Builder::at_end(module, body, block);
    builder.attribute_to(call);
    builder.ret((result != Type::VOID).then_some(call.into()));
}
