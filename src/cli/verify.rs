//! `sheaf verify`: reads modules and reports every fault.

use std::path::PathBuf;

use clap::Args;
use sheaf::{Emit, Error, Input, Options, Pipeline};

use super::Status;
use super::progress::{MessageFormat, Progress};
use super::session::SessionFlags;

#[derive(Args)]
pub struct Arguments {
    /// Text or bitcode
    #[arg(default_value = "-")]
    inputs: Vec<PathBuf>,
    /// How to report
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    message_format: MessageFormat,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let mut options = Options::default();
    options.pipeline = Pipeline::default();
    options.emit = Emit::Nothing;
    let inputs = &arguments.inputs;
    arguments.session.run(options, inputs, |options| {
        let progress = Progress::new(arguments.message_format, inputs.len());
        sheaf::compile_batch(inputs.iter().map(Input::file), options, |module| {
            progress.report(module.index, &module.name, module.result.map(|_| None));
        });
        Ok(progress.finish())
    })
}
