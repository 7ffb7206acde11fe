//! Rewrites what older versions of LLVM wrote into what LLVM 22 means by it, for both readers.
//!
//! A reader calls [`module`] after the top level, and [`Upgrades::body`] after each body.
//! Cost: nothing in the bodies of a module that declares no old intrinsic.

mod attributes;
mod debug_calls;
mod expressions;
mod intrinsics;

use rustc_hash::FxHashMap;

pub use attributes::{element_types, function_attributes, memory};
pub use expressions::{expand_expressions, is_retired_expression};
pub use intrinsics::declare_implicitly;

use self::intrinsics::Change;
use crate::ir::{Body, Constant, Global, GlobalKind, Module, Type, TypeData};

/// What is left to do in the bodies of a module.
#[derive(Default)]
pub struct Upgrades {
    /// For each declaration that was removed, what becomes of its calls.
    calls: FxHashMap<Global, Change>,
}

/// Upgrades the declarations of intrinsics, and the lists of constructors and destructors.
pub fn module(module: &mut Module) -> Upgrades {
    for name in ["llvm.global_ctors", "llvm.global_dtors"] {
        add_associated_data(module, name);
    }
    Upgrades {
        calls: intrinsics::redeclare(module),
    }
}

impl Upgrades {
    pub fn body(&self, module: &Module, body: &mut Body) {
        if !self.calls.is_empty() {
            intrinsics::rewrite_calls(module, body, &self.calls);
        }
    }
}

/// Entries had only a priority and a function before LLVM 9.
fn add_associated_data(module: &mut Module, name: &str) -> Option<()> {
    let global = module.find_global(name)?;
    let old = module.globals[global].as_variable()?.initializer?;
    let Constant::Aggregate { ty, members } = module.interned(old)? else {
        return None;
    };
    let TypeData::Array { element, len } = module.types[*ty] else {
        return None;
    };
    let field = |index| module.types.member(element, index);
    if (field(0), field(1), field(2)) != (Some(Type::I32), Some(Type::PTR), None) {
        return None;
    }
    let entry_type = module.types.tuple(&[Type::I32, Type::PTR, Type::PTR]);
    let widen = |&entry| {
        let (priority, function) = (
            module.constant_member(entry, 0)?,
            module.constant_member(entry, 1)?,
        );
        Some(module.aggregate(entry_type, &[priority, function, module.zero(Type::PTR)]))
    };
    let entries = members.iter().map(widen).collect::<Option<Vec<_>>>()?;
    let ty = module.types.array(entry_type, len);
    let initializer = module.aggregate(ty, &entries);
    let info = &mut module.globals[global];
    if let GlobalKind::Variable(variable) = &mut info.kind {
        (info.value_type, variable.initializer) = (ty, Some(initializer));
    }
    Some(())
}
