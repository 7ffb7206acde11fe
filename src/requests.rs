//! Refuses the attributes and module flags that ask for code which Sheaf does not make. To ignore
//! one would give a program that lacks its hardening or tracing, or that breaks its environment.

use rustc_hash::FxHashSet;
use sheaf_core::ir::{Attribute, AttributeKind, AttributeSet, Module};
use sheaf_core::{Error, Origin, Result};

/// Each flag with the value that asks for nothing new, if there is one.
const FLAGS: [(&str, &str); 6] = [
    ("kcfi", "0"),
    ("override-stack-alignment", "16"),
    ("stack-protector-guard", "tls"),
    ("stack-protector-guard-offset", "40"),
    ("stack-protector-guard-reg", "fs"),
    ("stack-protector-guard-symbol", ""),
];

pub(crate) fn check(module: &Module) -> Result<()> {
    let mut seen = FxHashSet::default();
    for function in module.globals.defined_functions() {
        let set = module.function_attributes(function);
        if set == AttributeSet::EMPTY || !seen.insert(set) {
            continue;
        }
        let mut attributes = module.attributes[set].iter();
        if let Some(what) = attributes.find_map(|it| objection(module, it)) {
            let name = module.display_global(function);
            let message = format!("in {name}: {what} is not supported");
            return Err(Error::unsupported(module.globals[function].origin, message));
        }
    }
    for (key, node) in module.flags() {
        let is_this = |it: &&(&str, &str)| it.0.as_bytes() == &module.names[key];
        let Some((key, usual)) = FLAGS.iter().find(is_this) else {
            continue;
        };
        let number = module.metadata.as_constant(node);
        let number = number.and_then(|it| module.as_unsigned(it));
        let value = match module.metadata.as_string(node) {
            Some(text) => module.names.text(text).into_owned(),
            None => number.map(|it| it.to_string()).unwrap_or_default(),
        };
        if value != *usual {
            let value = value.escape_debug();
            let message =
                format!("the module flag `{key}` with the value `{value}` is not supported");
            return Err(Error::unsupported(Origin::UNKNOWN, message));
        }
    }
    Ok(())
}

fn objection(module: &Module, attribute: &Attribute) -> Option<String> {
    use AttributeKind::*;
    let (key, value) = match *attribute {
        Attribute::Flag(
            kind @ (FnRetThunkExtern
            | NoImplicitFloat
            | SafeStack
            | ShadowCallStack
            | SpeculativeLoadHardening),
        ) => return Some(format!("the attribute `{}`", kind.keyword())),
        Attribute::String { key, value } => (key, &module.names[value]),
        _ => return None,
    };
    let is_refused = match &module.names[key] {
        b"target-features" => {
            let feature = value.split(|&it| it == b',').find(|it| is_refused(it))?;
            return Some(format!("the target feature `{}`", feature.escape_ascii()));
        }
        b"fentry-call" | b"use-soft-float" => value == b"true",
        b"function-instrument" => value == b"xray-always",
        b"zero-call-used-regs" => value != b"skip",
        b"implicit-section-name"
        | b"no_callee_saved_registers"
        | b"no_caller_saved_registers"
        | b"patchable-function"
        | b"split-stack"
        | b"xray-instruction-threshold" => true,
        _ => false,
    };
    is_refused.then(|| format!("the attribute `\"{}\"`", module.names.text(key)))
}

fn is_refused(feature: &[u8]) -> bool {
    matches!(
        feature,
        b"-sse"
            | b"-sse2"
            | b"+soft-float"
            | b"+seses"
            | b"+lvi-cfi"
            | b"+lvi-load-hardening"
            | b"+harden-sls-ijmp"
            | b"+harden-sls-ret"
            | b"+retpoline-external-thunk"
    ) || feature.starts_with(b"+reserve-")
}
