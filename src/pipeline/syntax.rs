//! Reads LLVM's pipeline text.
//!
//! Every Sheaf pass knows what it runs on, so a group such as `function(...)` only has to end where
//! it ends: the passes of `cgscc(inline,...)` run before callers see the function.

use super::{Pipeline, Step, find, lists, unknown_pass};
use crate::Error;

/// What a pipeline may hold besides passes, for suggestions.
pub const OTHER_NAMES: &[&str] = &[
    "verify",
    "default<O2>",
    "module",
    "function",
    "cgscc",
    "loop",
];

const GROUPS: &[&str] = &["module", "function", "cgscc", "devirt", "loop", "loop-mssa"];

/// Each stands for Sheaf's one optimization pipeline.
const PIPELINES: &[&str] = &[
    "default",
    "lto",
    "lto-pre-link",
    "thinlto",
    "thinlto-pre-link",
];

pub fn parse(text: &str) -> Result<Pipeline, Error> {
    let malformed = |fault| Error::new(format_args!("{fault} in the pipeline `{text}`"));
    let mut pipeline = Pipeline::default();
    // For each open group, whether it is or lies in one that goes bottom-up.
    let mut groups: Vec<bool> = Vec::new();
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (name, after) = rest.split_at(name_length(rest));
        let name = name.trim();
        if name.is_empty() {
            return Err(malformed("a name is missing"));
        }
        if let Some(inside) = after.strip_prefix('(') {
            let stem = split_parameters(name).0;
            if !GROUPS.contains(&stem) {
                return Err(match find(stem) {
                    Some(_) => malformed("a pass is followed by `(`"),
                    None => unknown_pass(name),
                });
            }
            groups.push(stem == "cgscc" || groups.last() == Some(&true));
            rest = inside;
            continue;
        }
        push(&mut pipeline, name)?;
        rest = after;
        while let Some(outside) = rest.strip_prefix(')') {
            groups.pop().ok_or_else(|| malformed("`)` has no `(`"))?;
            rest = outside.trim_start();
        }
        if groups.last() != Some(&true) {
            pipeline.steps.push(Step::Publish);
        }
        rest = match rest.strip_prefix(',') {
            Some("") => return Err(malformed("a name is missing")),
            Some(next) => next,
            None if rest.is_empty() => rest,
            None => return Err(malformed("`,` is missing")),
        };
    }
    match groups.is_empty() {
        true => Ok(pipeline),
        false => Err(malformed("`(` has no `)`")),
    }
}

/// The distance to the first comma or parenthesis outside `<...>`.
fn name_length(text: &str) -> usize {
    let mut depth = 0;
    let is_end = |byte| {
        depth += i32::from(byte == b'<') - i32::from(byte == b'>');
        depth <= 0 && matches!(byte, b',' | b'(' | b')')
    };
    text.bytes().position(is_end).unwrap_or(text.len())
}

fn split_parameters(name: &str) -> (&str, &str) {
    let parts = name.strip_suffix('>').and_then(|it| it.split_once('<'));
    parts.unwrap_or((name, ""))
}

fn push(pipeline: &mut Pipeline, name: &str) -> Result<(), Error> {
    let (stem, parameters) = split_parameters(name);
    // The parameters of LLVM's transformations only tune them.
    if let Some(pass) = find(name).or_else(|| find(stem)) {
        pipeline.steps.push(Step::Pass(pass));
        return Ok(());
    }
    match (stem, parameters) {
        // The input is verified as it is read.
        ("verify", "") if pipeline.is_empty() => {}
        ("verify", "") => pipeline.steps.push(Step::Verify),
        // No analysis outlives its pass.
        ("require" | "invalidate", _) => {}
        ("no-op-module" | "no-op-cgscc" | "no-op-function" | "no-op-loop", "") => {}
        (_, "O0") if PIPELINES.contains(&stem) => pipeline.push_optimization(lists::QUICK),
        (_, "O1" | "O2" | "O3" | "Os" | "Oz") if PIPELINES.contains(&stem) => {
            pipeline.push_optimization(lists::OPTIMIZE);
        }
        _ if PIPELINES.contains(&stem) || stem == "verify" => return Err(unknown_pass(name)),
        _ => return Err(unknown_pass(stem)),
    }
    Ok(())
}
