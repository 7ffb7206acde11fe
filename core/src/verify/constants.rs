//! Constants, and the globals that they mention.

use rustc_hash::FxHashSet;

use super::rules::{self, Rule, require};
use crate::ir::{Constant, Global, GlobalKind, Linkage, Module, Value};

/// The constants that have been checked. They share their parts, so a plain walk could explode.
#[derive(Default)]
pub struct Constants(FxHashSet<Value>);

impl Constants {
    /// Any value that is not a callee.
    #[inline(always)]
    pub fn check(&mut self, module: &Module, value: Value) -> Rule {
        if let Some(global) = value.as_global() {
            return check_address(module, global);
        }
        match module.interned(value) {
            None | Some(Constant::Zero(_) | Constant::Int { .. } | Constant::Poison(_)) => Ok(()),
            Some(constant) => self.check_interned(module, value, constant),
        }
    }

    fn check_interned(&mut self, module: &Module, value: Value, constant: &Constant) -> Rule {
        let type_of = |value| module.constant_type(value);
        let parts = match constant {
            Constant::Aggregate { members, .. } => &members[..],
            Constant::Expression(expression) => &expression.operands,
            Constant::DsoLocalEquivalent(global) => {
                let is_code = module
                    .types
                    .as_function(module.globals[*global].value_type)
                    .is_some();
                require!(is_code, "`dso_local_equivalent` needs a function");
                return check_address(module, *global);
            }
            Constant::NoCfi(global) => return check_address(module, *global),
            Constant::BlockAddress { function, .. } => {
                let is_defined = module.globals[*function]
                    .as_function()
                    .is_some_and(|it| it.has_body);
                require!(is_defined, "a `blockaddress` needs a function with a body");
                return Ok(());
            }
            Constant::Assembly(_) => return Err("inline assembly has no address".into()),
            _ => return Ok(()),
        };
        if !self.0.insert(value) {
            return Ok(());
        }
        for &part in parts {
            require!(
                part.is_constant(),
                "a constant can only be made of constants"
            );
            self.check(module, part)?;
        }
        let ty = type_of(value);
        let is_well_typed = match constant {
            Constant::Expression(it) => {
                rules::result_type(module, it.opcode, it.detail, Some(ty), parts, type_of)? == ty
            }
            _ => {
                let fits = |(&part, index)| module.types.member(ty, index) == Some(type_of(part));
                module.types.member_count(ty) == Some(parts.len() as u64)
                    && parts.iter().zip(0..).all(fits)
            }
        };
        require!(
            is_well_typed,
            "the parts of a constant do not suit its type"
        );
        Ok(())
    }
}

#[inline]
fn check_address(module: &Module, global: Global) -> Rule {
    let is_intrinsic =
        matches!(&module.globals[global].kind, GlobalKind::Function(it) if it.intrinsic.is_some());
    require!(
        !is_intrinsic,
        "{} is an intrinsic, so it has no address",
        module.display_global(global)
    );
    let is_list = module.globals[global].linkage == Linkage::Appending
        && module.symbol(global).starts_with(b"llvm.");
    require!(
        !is_list,
        "{} is for the compiler alone",
        module.display_global(global)
    );
    Ok(())
}
