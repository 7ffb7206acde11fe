//! What every command sets up and finishes: threads, make's job slots, and timing reports.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use sheaf::{Error, Input, Options, Profile};

use super::Status;
use super::process::write_output;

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
        let _slots = self.start_threads(inputs)?;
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

    /// Makes this thread the first of the pool. The job slots go back to make when they are dropped.
    fn start_threads(
        &self,
        inputs: &[impl AsRef<Path>],
    ) -> Result<Vec<jobserver::Acquired>, Error> {
        // Code may recurse as deep as input may nest.
        const STACK_BYTES: usize = 8 << 20;
        let mut slots = Vec::new();
        let count = match (self.jobs, inputs) {
            (Some(count), _) => count.into(),
            (None, [only]) if is_small(only.as_ref()) => 1,
            (None, _) => {
                let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
                // SAFETY: no file is open yet that could be mistaken for make's descriptors.
                let make = unsafe { jobserver::Client::from_env_ext(true) };
                make.client.map_or(cores, |make| {
                    let free = std::iter::from_fn(|| make.try_acquire().ok().flatten());
                    slots.extend(free.take(cores - 1));
                    1 + slots.len()
                })
            }
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count);
        let started = pool.stack_size(STACK_BYTES).use_current_thread().build();
        // Unlike the global pool, this one does not wait for its threads. It lasts to the end.
        std::mem::forget(
            started.map_err(|error| Error::new(format_args!("cannot start threads: {error}")))?,
        );
        Ok(slots)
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
