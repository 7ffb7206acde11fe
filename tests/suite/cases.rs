//! The three folders of cases.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Case, Outcome, Verdict, check_folder, sheaf, succeed};

#[test]
fn passes() {
    check_folder("passes", |case| {
        let outcome = succeed(optimize(case).arg("-S").args(case.words("flags")))?;
        case.expect(&(outcome.text() + &outcome.stderr))
    });
}

#[test]
fn errors() {
    check_folder("errors", |case| {
        let scratch = tempfile::tempdir().unwrap();
        let output = scratch.path().join("output");
        let arguments = case.directive("command").unwrap_or("verify");
        let mut command = case.sheaf(arguments);
        if !arguments.starts_with("verify") {
            command.arg("-o").arg(&output);
        }
        let outcome = Outcome::of(&mut command).with_status(1)?;
        if output.exists() || outcome.stderr.contains("internal error") {
            return Err(format!("not a clean refusal:\n{}", outcome.stderr));
        }
        case.expect(&outcome.stderr)
    });
}

#[test]
fn run() {
    check_folder("run", |case| {
        let scratch = tempfile::tempdir().unwrap();
        let [optimized, object, program] =
            ["optimized.ll", "case.o", "case"].map(|name| scratch.path().join(name));
        let has_passes = case.directive("passes").is_some();
        if has_passes {
            succeed(optimize(case).args(["-S", "-o"]).arg(&optimized))?;
        }
        let companion = compile_companion(case, scratch.path())?;
        for variant in variants(case)? {
            let mut compile = sheaf(variant);
            compile.args(["--verify-each", "--check-allocation"]);
            compile.args(case.words("flags"));
            match variant.starts_with("llc") {
                true => compile.arg(if has_passes { &optimized } else { &case.path }),
                false => compile.args(case.words("pass-flags")).arg(&case.path),
            };
            succeed(compile.arg("-o").arg(&object))?;

            let mut link = Command::new("cc");
            link.current_dir(case.folder()).arg("-o").arg(&program);
            link.arg(&object).args(&companion).args(case.words("link"));
            let verdict = succeed(link.arg("-lm")).and_then(|_| execute(case, &program));
            verdict.map_err(|reason| format!("after sheaf {variant}:\n{reason}"))?;
        }
        Ok(())
    });
}

fn optimize(case: &Case) -> Command {
    let mut command = case.sheaf("opt -verify-each");
    command.args(case.directive("passes").map(|it| format!("-passes={it}")));
    command.args(case.words("pass-flags"));
    command
}

fn variants(case: &Case) -> Verdict<&'static [&'static str]> {
    const ALL: [&str; 4] = [
        "compile -O0",
        "compile -O2",
        "llc -O2 -filetype=obj -relocation-model=pic",
        "llc -O0 -filetype=obj -relocation-model=pic",
    ];
    match (case.directive("only"), case.directive("passes")) {
        _ if case.directive("also") == Some("compile") => Ok(&ALL),
        (None, None) => Ok(&ALL[..3]),
        (Some("compile"), _) => Ok(&ALL[..2]),
        (Some("llc") | None, _) => Ok(&ALL[2..]),
        (Some(other), _) => Err(format!("`only: {other}` names no command")),
    }
}

/// Compiles the C file beside the case, if there is one.
pub fn compile_companion(case: &Case, scratch: &Path) -> Verdict<Option<PathBuf>> {
    let (source, object) = (case.path.with_extension("c"), scratch.join("companion.o"));
    if !source.exists() {
        return Ok(None);
    }
    let mut command = Command::new("cc");
    command.args(["-c", "-fexceptions", "-o"]).arg(&object);
    let flags = case.words("link").filter(|it| it.starts_with('-'));
    succeed(command.arg(source).args(flags).current_dir(case.folder()))?;
    Ok(Some(object))
}

pub fn execute(case: &Case, program: &Path) -> Verdict {
    if !case.words("needs").all(processor_has) {
        return Ok(());
    }
    let outcome = succeed(&mut Command::new(program))?;
    match case.path.with_extension("expected").exists() {
        true => case.expect(&outcome.text()),
        false => Ok(()),
    }
}

fn processor_has(flag: &str) -> bool {
    let description = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    description.split_whitespace().any(|word| word == flag)
}
