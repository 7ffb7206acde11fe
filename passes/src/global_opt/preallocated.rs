//! Turns preallocated calls into ordinary ones, whose arguments are `alloca`s.

use rustc_hash::FxHashMap;
use sheaf_core::analysis::Users;
use sheaf_core::ir::{
    Align, AttributeKind, Body, Builder, Detail, Flags, Global, Inst, Intrinsic, Module, Name,
    Opcode, Type, Value,
};

/// Each set-up saves the stack pointer and allocates the arguments. The call or a teardown frees them.
pub fn use_allocas(
    module: &Module,
    body: &mut Body,
    callee: Global,
    calls: impl Iterator<Item = Inst>,
) {
    let attributes = &module.attributes;
    let parameters = attributes[module.function(callee).attributes]
        .parameters
        .iter();
    let placed = parameters.filter(|&&set| attributes.has(set, AttributeKind::Preallocated));
    let aligns: Vec<_> = placed
        .map(|&set| attributes.int(set, AttributeKind::Align))
        .collect();

    let users = Users::new(body);
    for call in calls {
        let Some(setup) = body
            .bundle(call, Name::PREALLOCATED)
            .and_then(|it| it[0].as_inst())
        else {
            continue;
        };
        let mut builder = Builder::before(module, body, setup);
        let saved = builder.intrinsic(Intrinsic::StackSave, &[Type::PTR], Type::PTR, &[]);
        let mut slots: FxHashMap<Value, Value> = FxHashMap::default();
        for &user in users.of(setup) {
            match module.intrinsic(body, user) {
                Some(Intrinsic::PreallocatedArg) => {
                    let index = body.arguments(user)[1];
                    let asked = module
                        .as_unsigned(index)
                        .and_then(|it| *aligns.get(it as usize)?);
                    let slot = slots
                        .entry(index)
                        .or_insert_with(|| allocate(module, body, setup, user, asked));
                    body.replace(user, *slot);
                }
                Some(Intrinsic::PreallocatedTeardown) => {
                    restore(Builder::before(module, body, user), saved);
                    body.remove(user);
                }
                _ => {}
            }
        }
        body.remove(setup);
        body.remove_bundles(call, |tag| tag == Name::PREALLOCATED);
        // The arguments now lie in the caller's frame.
        body.flags_mut(call).remove(Flags::TAIL);
        restore(
            Builder::before(
                module,
                body,
                body.next_inst(call).expect("a terminator follows"),
            ),
            saved,
        );
    }
}

/// The memory that `request` asks for, made where the call is set up.
fn allocate(
    module: &Module,
    body: &mut Body,
    setup: Inst,
    request: Inst,
    align: Option<u64>,
) -> Value {
    let stated = module.attributes[body.call(request).attributes].function;
    let ty = (module.attributes.ty(stated, AttributeKind::Preallocated))
        .expect("the verifier requires it");
    let align = Some(
        module
            .types
            .align(ty)
            .max(align.map_or(Align::ONE, Align::of)),
    );
    let count = [module.int(Type::I32, 1)];
    let mut builder = Builder::before(module, body, setup);
    builder
        .emit(
            Opcode::Alloca,
            Type::PTR,
            &count,
            Detail::Alloca { ty, align },
        )
        .into()
}

fn restore(mut builder: Builder<'_>, saved: Value) {
    builder.intrinsic(Intrinsic::StackRestore, &[Type::PTR], Type::VOID, &[saved]);
}
