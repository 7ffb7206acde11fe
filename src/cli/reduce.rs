//! `sheaf reduce`: shrinks a module for as long as a command succeeds on it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;
use sheaf::{Error, Input, Options};

use super::Status;
use super::process::{uninterrupted, write_output};
use super::session::{SessionFlags, output_beside};

#[derive(Args)]
pub struct Arguments {
    /// Text or bitcode
    input: PathBuf,
    /// A shell command that succeeds if the module in "$1" still shows the fault. Without a $1 in
    /// it, the file is its last argument
    #[arg(long, value_name = "COMMAND")]
    test: String,
    /// Where to write [default: beside the input, as .reduced.ll]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The number of tests to run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let Arguments {
        input,
        test,
        output,
        jobs,
    } = arguments;
    let output = output.unwrap_or_else(|| output_beside(&input, "reduced.ll"));
    let script = match ["$1", "${1", "$@"].iter().any(|it| test.contains(it)) {
        true => test,
        false => format!("{} \"$1\"", test.trim_end()),
    };
    // A file holds the best so far, in case of an interrupt. A stream can only be written once.
    let is_stream =
        output.as_os_str() == "-" || output.symlink_metadata().is_ok_and(|it| !it.is_file());
    let save = |text: &str| write_output(&output, text.as_bytes());
    let progress = |text: &str| if is_stream { Ok(()) } else { save(text) };
    // No input is named, since even a small one has slow tests to share out.
    SessionFlags::with_jobs(jobs).run(Options::default(), &[] as &[&Path], |_| {
        let test = |text: &str| {
            uninterrupted(|| succeeds(&script, text))
                .map_err(|error| Error::new(format_args!("cannot run the test: {error}")))
        };
        save(&sheaf::reduce(Input::file(&input), test, progress)?)?;
        Ok(Status::Success)
    })
}

/// Each candidate has a folder of its own, so a test may write beside it.
fn succeeds(script: &str, module: &str) -> std::io::Result<bool> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("candidate.ll");
    std::fs::write(&path, module)?;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).arg(path);
    shell.stdin(Stdio::null());
    shell.stdout(Stdio::null()).stderr(Stdio::null());
    Ok(shell.status()?.success())
}
