//! Rewrites what older versions of LLVM wrote into what LLVM 22 means by it, for both readers.
//!
//! A reader calls [`module`] after the top level, and [`Upgrades::body`] after each body.
//! Cost: nothing in the bodies of a module that declares no old intrinsic and takes no label's address.

mod attributes;
mod debug_calls;
mod expressions;
mod intrinsics;
mod labels;

use rustc_hash::FxHashMap;

pub use attributes::{element_types, function_attributes, memory};
pub use expressions::{expand_expressions, is_retired_expression};
pub use intrinsics::declare_implicitly;

use self::intrinsics::Change;
use crate::ir::{Body, Global, Module};

/// What is left to do in the bodies of a module.
#[derive(Default)]
pub struct Upgrades {
    /// For each declaration that was removed, what becomes of its calls.
    calls: FxHashMap<Global, Change>,
}

/// Upgrades the declarations of intrinsics.
pub fn module(module: &mut Module) -> Upgrades {
    Upgrades {
        calls: intrinsics::redeclare(module),
    }
}

impl Upgrades {
    pub fn body(&self, module: &Module, body: &mut Body) {
        if !body.labels.is_empty() {
            labels::rewrite_branches(module, body);
        }
        if !self.calls.is_empty() {
            intrinsics::rewrite_calls(module, body, &self.calls);
        }
    }
}
