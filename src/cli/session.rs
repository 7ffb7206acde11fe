//! What every command sets up and finishes: threads, make's job slots, and timing reports.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use sheaf::{Error, Input, Options, Profile};

use super::process::write_output;
use super::{Status, threads};

#[derive(Args, Default)]
#[command(next_help_heading = "Work")]
pub struct SessionFlags {
    /// The number of threads [default: one for each core, or as many as make can spare]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Verifies each function after each pass
    #[arg(long)]
    verify_each: bool,
    /// Prints the time that each step took
    #[arg(long)]
    time_passes: bool,
    /// Writes a timeline of the workers, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl SessionFlags {
    /// For a command that runs no passes, and so has nothing to report.
    pub fn with_jobs(jobs: Option<u16>) -> Self {
        Self {
            jobs,
            ..Self::default()
        }
    }

    /// Runs `work` on `inputs` with threads to suit them, and then writes the reports.
    pub fn run<T>(
        self,
        mut options: Options,
        inputs: &[impl AsRef<Path>],
        work: impl FnOnce(&Options) -> Result<T, Error>,
    ) -> Result<T, Error> {
        options.verify_each = self.verify_each;
        options.leaks_module = inputs.len() == 1;
        if self.time_passes || self.trace.is_some() {
            options.profile = Some(Arc::new(Profile::new(self.trace.is_some())));
        }
        let (count, _slots) = match (self.jobs, inputs) {
            (Some(count), _) => (count.into(), Vec::new()),
            (None, [only]) if is_small(only.as_ref()) => (1, Vec::new()),
            (None, _) => threads::claim(),
        };
        threads::start(count)?;
        let outcome = work(&options)?;
        if let Some(profile) = &options.profile {
            if self.time_passes {
                _ = std::io::stderr().write_all(profile.table().as_bytes());
            }
            if let Some(path) = &self.trace {
                write_output(path, profile.trace().as_bytes())?;
            }
        }
        Ok(outcome)
    }

    /// Compiles one file to another.
    pub fn translate(self, options: Options, input: &Path, output: &Path) -> Result<Status, Error> {
        self.run(options, &[input], |options| {
            let bytes = sheaf::compile(Input::file(input), options)?;
            if options.emit != sheaf::Emit::Nothing {
                write_output(output, bytes.leak())?;
            }
            Ok(Status::Success)
        })
    }
}

/// Whether the file is done before another thread has started.
fn is_small(path: &Path) -> bool {
    const SMALL_BYTES: u64 = 8 << 10;
    let metadata = path.metadata();
    metadata.is_ok_and(|it| it.is_file() && it.len() < SMALL_BYTES)
}

/// `a.ll` and `a.bc` become `a.EXTENSION`, and any other name is extended. `-` stays `-`.
pub fn output_beside(input: &Path, extension: &str) -> PathBuf {
    if input.as_os_str() == "-" {
        input.into()
    } else if has_ir_extension(input) {
        input.with_extension(extension)
    } else {
        input.with_added_extension(extension)
    }
}

pub fn has_ir_extension(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "ll" || it == "bc")
}
