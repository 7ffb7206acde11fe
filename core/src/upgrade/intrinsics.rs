//! Old names and old parameter lists of intrinsics.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::debug_calls;
use crate::ir::Intrinsic::{self, *};
use crate::ir::{
    Attribute, AttributeKind, AttributeSet, Body, BundleView, Call, Global, GlobalInfo, Inst,
    Module, Opcode, Type, Value,
};

/// What becomes of the calls to a declaration that was removed.
#[derive(Clone, Copy)]
pub enum Change {
    Redirect { callee: Global, edit: Edit },
    ToDebugRecord(Intrinsic),
}

/// How the arguments of a call change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    None,
    /// The size before the pointer goes.
    Lifetime,
    /// The argument at `index` becomes the `align` of as many `pointers`, from `first` on.
    Alignment {
        index: usize,
        first: usize,
        pointers: usize,
    },
    /// Zeros of this type are added, so many of them.
    Append(Type, usize),
}

/// Old beginnings of names, and the new ones.
const RENAMED: [(&str, &str); 5] = [
    ("llvm.experimental.vector.reduce.v2.", "llvm.vector.reduce."),
    ("llvm.experimental.vector.reduce.", "llvm.vector.reduce."),
    (
        "llvm.invariant.group.barrier",
        "llvm.launder.invariant.group",
    ),
    ("llvm.flt.rounds", "llvm.get.rounding"),
    ("llvm.dbg.addr", "llvm.dbg.declare"),
];

fn recognize(symbol: &[u8]) -> Option<Intrinsic> {
    let renamed = RENAMED.iter().find_map(|(old, new)| {
        Some([new.as_bytes(), symbol.strip_prefix(old.as_bytes())?].concat())
    });
    Intrinsic::from_symbol(renamed.as_deref().unwrap_or(symbol))
}

fn is_debug_call(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, DbgDeclare | DbgValue | DbgAssign | DbgLabel)
}

fn edit_for(intrinsic: Intrinsic, parameters: &[Type]) -> Edit {
    let alignment = |index, first, pointers| Edit::Alignment {
        index,
        first,
        pointers,
    };
    match (intrinsic, parameters) {
        (LifetimeStart | LifetimeEnd, [Type::I64, _]) => Edit::Lifetime,
        (Memcpy | Memmove, [_, _, _, Type::I32, _]) => alignment(3, 0, 2),
        (Memset, [_, _, _, Type::I32, _]) => alignment(3, 0, 1),
        (MaskedLoad | MaskedGather, [_, Type::I32, _, _]) => alignment(1, 0, 1),
        (MaskedStore | MaskedScatter, [_, _, Type::I32, _]) => alignment(2, 1, 1),
        (Ctlz | Cttz, [_]) | (ObjectSize, [_, _, _]) => Edit::Append(Type::I1, 1),
        (ObjectSize, [_, _]) => Edit::Append(Type::I1, 2),
        (VarAnnotation | PtrAnnotation, [_, text, _, _]) => Edit::Append(*text, 1),
        _ => Edit::None,
    }
}

impl Edit {
    /// Edits a list that has one entry for each argument.
    fn apply<T: Clone>(self, list: &mut SmallVec<T, 8>, new: impl FnOnce(Type) -> T) {
        match self {
            Self::None => {}
            Self::Lifetime => drop(list.remove(0)),
            Self::Alignment { index, .. } => drop(list.remove(index)),
            Self::Append(ty, count) => list.resize(list.len() + count, new(ty)),
        }
    }
}

/// The name, type and edit that today's form of an intrinsic has. `None` if it has no such form.
fn modern_form(module: &Module, intrinsic: Intrinsic, ty: Type) -> Option<(Vec<u8>, Type, Edit)> {
    let old = module.types.as_function(ty)?;
    let edit = edit_for(intrinsic, &old.parameters);
    let mut parameters = SmallVec::from(&*old.parameters);
    edit.apply(&mut parameters, |ty| ty);
    let ty = module.types.function(old.result, &parameters, old.variadic);
    let overloads = intrinsic.signature()?.overloads(&module.types, ty)?;
    Some((module.intrinsic_symbol(intrinsic, &overloads), ty, edit))
}

/// Gives every known intrinsic its present name and type.
pub fn redeclare(module: &mut Module) -> FxHashMap<Global, Change> {
    let mut changes = FxHashMap::default();
    let mut outdated = Vec::new();
    for global in module.globals.in_order(&module.names) {
        let info = &module.globals[global];
        if !info
            .as_function()
            .is_some_and(|it| it.intrinsic.is_some() && !it.has_body)
        {
            continue;
        }
        let intrinsic = recognize(module.symbol(global)).unwrap_or(Other);
        if is_debug_call(intrinsic) {
            changes.insert(global, Change::ToDebugRecord(intrinsic));
        } else if let Some((symbol, ty, edit)) = modern_form(module, intrinsic, info.value_type)
            && (edit != Edit::None || symbol != module.symbol(global))
        {
            // Merging two declarations must not hide that they disagree.
            let convention = |it| module.globals[it].as_function().map(|it| it.convention);
            let holder = module.find_global(&symbol);
            let is_sound =
                |it: Global| modern_form(module, intrinsic, module.globals[it].value_type);
            let agrees = |it| convention(it) == convention(global) && is_sound(it).is_some();
            if holder.is_none_or(agrees) {
                outdated.push((global, module.names.intern(symbol), ty, edit));
            }
        }
    }
    if changes.is_empty() && outdated.is_empty() {
        return changes;
    }
    // All the old names are given up first, since one may be another's new name.
    let is_old: rustc_hash::FxHashSet<_> = outdated.iter().map(|it| it.0).collect();
    (module.globals).retain(&module.names, |it| {
        !is_old.contains(&it) && !changes.contains_key(&it)
    });
    for (old, name, value_type, edit) in outdated {
        let mut info = GlobalInfo {
            name: Some(name),
            value_type,
            ..module.globals[old].clone()
        };
        if let Some(function) = info.as_function_mut().filter(|_| edit != Edit::None) {
            let own = module.attributes[function.attributes].function;
            function.attributes = module.attributes.list(own, AttributeSet::EMPTY, &[]);
        }
        let (Ok(callee) | Err(callee)) = module.globals.add(&module.names, info);
        changes.insert(old, Change::Redirect { callee, edit });
    }
    changes
}

/// Declares an intrinsic that a call of type `ty` names though the module does not. If it has a
/// row, the signature must fit and need no upgrade.
pub fn declare_implicitly(module: &Module, symbol: &[u8], ty: Type) -> Option<Global> {
    let intrinsic = recognize(symbol).filter(|&it| !is_debug_call(it))?;
    if intrinsic == Other {
        return Some(module.declare_function(symbol, ty));
    }
    let (symbol, _, edit) = modern_form(module, intrinsic, ty)?;
    (edit == Edit::None).then(|| module.declare_function(symbol, ty))
}

pub fn rewrite_calls(module: &Module, body: &mut Body, changes: &FxHashMap<Global, Change>) {
    let change_of = |call| {
        let old = body.callee(call).as_global()?;
        let ty = module.globals[old].value_type;
        // A call of another type is left for the verifier.
        let is_sound = body.call(call).function_type == ty
            && body.arguments(call).len() >= module.types.signature(ty).parameters.len();
        Some((call, *changes.get(&old).filter(|_| is_sound)?))
    };
    let calls = body.all_insts().filter(|&it| body.opcode(it).is_call());
    let calls: Vec<_> = calls.filter_map(change_of).collect();
    // A marker on an unknown slot must go. Then all do, since the rest could end a slot too soon.
    let is_marker = |body: &Body, call, change| {
        matches!(
            change,
            Change::Redirect {
                edit: Edit::Lifetime,
                ..
            }
        ) && body.opcode(call) == Opcode::Call
    };
    let drops_lifetimes = calls.iter().any(|&(call, change)| {
        is_marker(body, call, change) && slot_of(module, body, body.arguments(call)[1]).is_none()
    });
    let first_record = body.debug_records().len();
    // Backwards, so that a record is put before an instruction that stays.
    for &(call, change) in calls.iter().rev() {
        match change {
            Change::Redirect { .. } if drops_lifetimes && is_marker(body, call, change) => {
                body.remove(call)
            }
            Change::Redirect { callee, edit } => redirect(module, body, call, callee, edit),
            Change::ToDebugRecord(intrinsic) => {
                debug_calls::to_record(module, body, call, intrinsic)
            }
        }
    }
    body.debug_records_mut()[first_record..].reverse();
    body.sweep_debug_records();
}

fn redirect(module: &Module, body: &mut Body, inst: Inst, callee: Global, edit: Edit) {
    body.operands_mut(inst)[0] = callee.into();
    if edit == Edit::None || body.opcode(inst) != Opcode::Call {
        return;
    }
    let (old, attributes) = (*body.call(inst), &module.attributes);
    let list = &attributes[old.attributes];
    let mut arguments: SmallVec<Value, 8> = body.arguments(inst).into();
    let mut sets: SmallVec<_, 8> = (0..arguments.len()).map(|it| list.parameter(it)).collect();
    if let Edit::Alignment {
        index,
        first,
        pointers,
    } = edit
        && let Some(bytes) = module.as_unsigned(arguments[index]).filter(|&it| it != 0)
    {
        for set in &mut sets[first..][..pointers] {
            *set = attributes.with(*set, Attribute::Int(AttributeKind::Align, bytes));
        }
    }
    edit.apply(&mut arguments, |ty| module.zero(ty));
    edit.apply(&mut sets, |_| AttributeSet::EMPTY);
    if edit == Edit::Lifetime
        && let Some(slot) = slot_of(module, body, arguments[0])
    {
        arguments[0] = slot.into();
    }
    let attributes = attributes.list(list.function, list.result, &sets);
    let call = Call::new(
        module.globals[callee].value_type,
        old.convention,
        attributes,
    );
    let bundles: Vec<_> = body
        .bundles(inst)
        .map(|it| (it.tag, it.operands.to_vec()))
        .collect();
    let bundles: Vec<_> = (bundles.iter())
        .map(|(tag, operands)| BundleView {
            tag: *tag,
            operands,
        })
        .collect();
    body.set_call(inst, call, callee.into(), &arguments, &bundles, &[]);
}

/// The `alloca` whose start `pointer` is.
fn slot_of(module: &Module, body: &Body, mut pointer: Value) -> Option<Inst> {
    const MAX_STEPS: usize = 16;
    for _ in 0..MAX_STEPS {
        let inst = pointer.as_inst()?;
        pointer = match (body.opcode(inst), body.operands(inst)) {
            (Opcode::Alloca, _) => return Some(inst),
            (Opcode::BitCast | Opcode::GetElementPtr, [base, indices @ ..])
                if indices.iter().all(|&index| module.is_zero(index)) =>
            {
                *base
            }
            _ => return None,
        };
    }
    None
}
