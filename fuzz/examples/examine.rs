//! Runs a target that generates modules, without libFuzzer, and reduces what it finds.
//!
//!     examine TARGET FILE...      on these inputs
//!     examine TARGET FIRST..END   on the inputs of these seeds

use std::process::ExitCode;

use sheaf::Input;
use sheaf_fuzz::trial::{Case, Trial};
use sheaf_fuzz::{interpret, seeded_input, targets};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let case: fn(&[u8]) -> Case = match arguments.next().as_deref() {
        Some("compile") => targets::compile::case,
        Some("inliner") => targets::inliner::case,
        Some("safepoints") => targets::safepoints::case,
        _ => return Err("usage: examine compile|inliner|safepoints (FILE | FIRST..END)...".into()),
    };
    let (mut inputs, mut runs, mut findings) = (0, 0, 0);
    let mut examine = |name: &str, data: &[u8]| {
        let case = case(data);
        inputs += 1;
        runs += case.expected.runs.len();
        if let Some((trial, fault)) = case.finding() {
            findings += 1;
            println!("; {name}: {trial}\n{}", comment(&fault));
            println!("{}", report(&case.text, trial, &fault));
        }
    };
    for argument in arguments {
        match argument
            .split_once("..")
            .map(|it| (it.0.parse(), it.1.parse()))
        {
            Some((Ok(first), Ok(end))) => {
                (first..end).for_each(|it| examine(&format!("seed {it}"), &seeded_input(it)));
            }
            _ => examine(&argument, &std::fs::read(&argument)?),
        }
    }
    println!("; {inputs} inputs, {runs} runs compared, {findings} findings");
    Ok(ExitCode::from(u8::from(findings > 0)))
}

/// The reduced module, its fault, and what the passes make of it.
fn report(text: &str, trial: &Trial, fault: &str) -> String {
    // A module with undefined behaviour has no runs to compare, so only an error can remain of it.
    let judge = |text: &str| {
        let (expected, _) = interpret::source(&sheaf_core::text::parse(text).ok()?);
        trial.judge(text, &expected).err()
    };
    // A reduction may make a call through a funnel give a value of the wrong shape.
    let judge = |text: &str| std::panic::catch_unwind(|| judge(text)).ok().flatten();
    let is_alike = |candidate: &str| {
        let keeps_collectors =
            unmanaged(candidate).all(|it| unmanaged(text).any(|other| it == other));
        Ok(keeps_collectors && judge(candidate).is_some_and(|it| kind(&it) == kind(fault)))
    };
    let reduced = sheaf::reduce(Input::bytes("module", text), is_alike, |_| Ok(()));
    let reduced = reduced.unwrap_or_else(|_| text.into());
    let fault = judge(&reduced).unwrap_or_default();
    let after = trial.transform(&reduced).unwrap_or_default();
    format!(
        "{reduced}{}\n; After the passes:\n{}",
        comment(&fault),
        comment(&after)
    )
}

/// Keeps a reduction from sliding to another fault, or to a module that is rightly refused.
fn kind(fault: &str) -> String {
    match fault.starts_with("main[") {
        true => String::new(),
        false => fault
            .lines()
            .take(1)
            .flat_map(str::chars)
            .filter(|it| it.is_alphabetic())
            .collect(),
    }
}

/// The names of the functions without a collector. One that loses it rightly loses its references.
fn unmanaged(text: &str) -> impl Iterator<Item = &str> {
    let headers = text
        .lines()
        .filter(|it| it.starts_with("define") && !it.contains(" gc \""));
    headers.filter_map(|it| it.split('@').nth(1)?.split('(').next())
}

fn comment(text: &str) -> String {
    text.lines()
        .filter(|it| !it.is_empty())
        .flat_map(|it| ["; ", it, "\n"])
        .collect()
}
