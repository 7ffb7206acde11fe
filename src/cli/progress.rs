//! Reports on the modules of a batch, in the order of the inputs whichever finishes first.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use clap::ValueEnum;
use indicatif::ProgressBar;
use serde_json::json;
use sheaf::{Diagnostic, Error};

use super::Status;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MessageFormat {
    /// Errors and a progress bar, on standard error
    Human,
    /// One object for each module, on standard output
    Json,
}

pub struct Progress {
    format: MessageFormat,
    /// It draws only on a terminal.
    bar: Option<ProgressBar>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many modules have been reported.
    reported: usize,
    /// The messages of modules that finished ahead of their turn.
    early: BTreeMap<usize, String>,
    status: Status,
}

impl Progress {
    pub fn new(format: MessageFormat, modules: usize) -> Self {
        let has_bar = format == MessageFormat::Human && modules > 1;
        Self {
            format,
            bar: has_bar.then(|| ProgressBar::new(modules as u64)),
            state: Mutex::default(),
        }
    }

    /// `outcome` holds the file that was written, if any.
    pub fn report(&self, index: usize, input: &str, outcome: Result<Option<&Path>, Error>) {
        let message = match (self.format, &outcome) {
            (MessageFormat::Human, Ok(_)) => String::new(),
            (MessageFormat::Human, Err(error)) => format!("{error}\n"),
            (MessageFormat::Json, _) => format!("{}\n", describe(input, &outcome)),
        };
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = &outcome {
            state.status = state.status.max(Status::of(error));
        }
        state.early.insert(index, message);
        while let Some(message) = state.early.remove(&state.reported) {
            state.reported += 1;
            if !message.is_empty() && self.print(message.as_bytes()).is_err() {
                state.status = state.status.max(Status::Refused);
            }
        }
        self.bar.iter().for_each(|bar| bar.inc(1));
    }

    fn print(&self, message: &[u8]) -> io::Result<()> {
        match (self.format, &self.bar) {
            (MessageFormat::Json, _) => io::stdout().write_all(message),
            (_, Some(bar)) => bar.suspend(|| io::stderr().write_all(message)),
            (_, None) => io::stderr().write_all(message),
        }
    }

    pub fn finish(self) -> Status {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        let state = self.state.into_inner();
        state.unwrap_or_else(PoisonError::into_inner).status
    }
}

fn describe(input: &str, outcome: &Result<Option<&Path>, Error>) -> serde_json::Value {
    let describe_fault = |fault: &Diagnostic| {
        json!({
            "kind": format!("{:?}", fault.kind).to_lowercase(),
            "file": fault.file,
            "line": fault.place.as_ref().map(|place| place.line),
            "column": fault.place.as_ref().map(|place| place.column),
            "message": fault.message,
            "rendered": fault.to_string(),
        })
    };
    let (output, faults) = match outcome {
        Ok(output) => (*output, &[][..]),
        Err(error) => (None, error.diagnostics()),
    };
    json!({
        "input": input,
        "success": outcome.is_ok(),
        "output": output.map(Path::to_string_lossy),
        "errors": Vec::from_iter(faults.iter().map(describe_fault)),
    })
}
