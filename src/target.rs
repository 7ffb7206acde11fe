//! Fits a module to the target. One for another target is refused, since its types would be laid
//! out wrongly.

use sheaf_core::ir::{Attribute, Module, Name};
use sheaf_core::{Error, Origin, Result};

use crate::{Features, Options};

const DATA_LAYOUT: &str =
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

/// Applies the triple of `options`, and checks the target as far as the work depends on it.
pub(crate) fn settle(module: &mut Module, options: &Options) -> Result<()> {
    if let Some(triple) = &options.triple {
        module.triple = Some(module.names.intern(triple));
        if options.emit.is_code() || module.data_layout.is_none() {
            module.data_layout = Some(module.names.intern(DATA_LAYOUT));
        }
    }
    let text = |name| module.names.text(name);
    let triple = module.triple.map(text).unwrap_or_default();
    let layout = module.data_layout.map(text).unwrap_or_default();
    let needs_linux = options.emit.is_code() || options.triple.is_some();
    let fits = match needs_linux {
        true => is_x86_64(&triple) && is_linux(&triple),
        false => is_x86_64(&triple) || options.pipeline.is_empty(),
    };
    if !fits && !triple.is_empty() {
        return Err(refusal("target", &triple));
    }
    let assumes_layout = options.emit.is_code() || options.pipeline.optimizes();
    match layout.split('-').find(|&item| is_foreign_layout(item)) {
        Some(item) if assumes_layout => Err(refusal("data layout", item)),
        _ => Ok(()),
    }
}

/// Refuses to make code for a collector that is not known: it would lack its stack maps.
pub(crate) fn add_strategies(module: &mut Module, options: &Options) -> Result<()> {
    // The first row of a name is the one that counts.
    for strategy in options.strategies.iter().rev() {
        module.strategies.to_mut().insert(0, strategy.clone());
    }
    if !options.emit.is_code() && !options.pipeline.makes_safepoints() {
        return Ok(());
    }
    for function in module.globals.defined_functions() {
        if let (Some(gc), None) = (module.function(function).gc, module.strategy_of(function)) {
            let (name, gc) = (module.display_global(function), module.names.text(gc));
            let gc = gc.escape_debug();
            let message = format!(
                "in {name}: the strategy `gc \"{gc}\"` is not known; \
                 describe it with --gc-strategy or `Options::strategies`"
            );
            return Err(Error::unsupported(module.globals[function].origin, message));
        }
    }
    Ok(())
}

/// See [`Options::function_attributes`].
pub(crate) fn add_function_attributes(module: &mut Module, added: &[(String, String)]) {
    for (key, text) in added {
        let Module {
            names,
            attributes,
            globals,
            ..
        } = module;
        let key = names.intern(key);
        for global in Vec::from_iter(globals.defined_functions()) {
            let function = globals[global].as_function_mut().expect("a function");
            let set = attributes[function.attributes].function;
            let value = match attributes.string(set, key) {
                None => names.intern(text),
                Some(old) if key == Name::TARGET_FEATURES => {
                    names.intern([&names[old], text.as_bytes()].join(&b','))
                }
                Some(_) => continue,
            };
            let set = attributes.with(set, Attribute::String { key, value });
            function.attributes = attributes.with_function(function.attributes, set);
        }
    }
}

/// The extensions of a processor, by its name in `-mcpu`. `native` is the one that this runs on.
pub fn features_of(cpu: &str) -> Result<Features, crate::Error> {
    let unknown = || crate::Error::new(format_args!("`{cpu}` is no x86-64 processor"));
    match cpu {
        "native" => Ok(host_features()),
        _ => Features::of_cpu(cpu).ok_or_else(unknown),
    }
}

pub(crate) fn host_features() -> Features {
    macro_rules! detect {
        ($($feature:ident $name:tt)+) => {
            [$((Features::$feature, is_x86_feature_detected!($name))),+]
        };
    }
    let detected = detect!(
        SSE3 "sse3" SSSE3 "ssse3" SSE41 "sse4.1" SSE42 "sse4.2" CRC32 "sse4.2" POPCNT "popcnt"
        CX16 "cmpxchg16b" AVX "avx" AVX2 "avx2" FMA "fma" F16C "f16c" BMI1 "bmi1" BMI2 "bmi2"
        LZCNT "lzcnt" MOVBE "movbe" AES "aes" PCLMUL "pclmulqdq" SHA "sha" AVX512 "avx512f"
    );
    let present = detected.into_iter().filter(|&(_, is_present)| is_present);
    present.map(|(feature, _)| feature).collect()
}

fn refusal(what: &str, text: &str) -> Error {
    let text = text.escape_debug();
    let message = format!("the {what} `{text}` is not supported; Sheaf compiles for x86-64 Linux");
    Error::unsupported(Origin::UNKNOWN, message)
}

fn is_x86_64(triple: &str) -> bool {
    let architecture = triple.split('-').next();
    matches!(architecture, Some("x86_64" | "amd64" | "x86-64")) && !triple.ends_with("x32")
}

/// A triple that names no system means ELF and System V too.
fn is_linux(triple: &str) -> bool {
    let mut parts = triple.split('-').skip(1);
    parts.clone().any(|part| part.starts_with("linux"))
        || parts.all(|part| matches!(part, "" | "unknown" | "pc" | "none" | "elf"))
}

fn is_foreign_layout(item: &str) -> bool {
    let mut fields = item.split(':');
    match fields.next() {
        Some("p" | "p0") => fields.next() != Some("64"),
        other => other == Some("E"),
    }
}
