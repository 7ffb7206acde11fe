//! Assembly text, in and out.
//!
//! A module's `module asm` and all its assembly statements go through the system assembler in one
//! run, and what comes back joins the object. [`print`] writes a whole object as text.

mod import;
mod print;
mod source;
pub(crate) mod text;

use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::process::Command;

use sheaf_core::{Error, Origin, Result};

pub(crate) use self::import::Assembled;
pub(crate) use self::print::print;
use self::source::Source;
use crate::image::{Function, Layout};

/// Assembles the module's text, if it has any. Each function with a statement gets its final code
/// and its place: it stays where the assembler put it, so that whatever was worked out from its
/// position there, such as alignment or a jump to a subsection, remains true.
pub(crate) fn assemble(
    layout: &mut Layout,
    functions: &mut [Function],
) -> Result<Option<Assembled>> {
    let Some(source) = Source::new(layout, functions) else {
        return Ok(None);
    };
    let object = match run_assembler(&source.text) {
        Ok(Ok(object)) => object,
        Ok(Err(complaints)) => return Err(source.blame(layout, &complaints)),
        Err(error) => {
            let message =
                format!("the module holds assembly text, and `as` cannot be run: {error}");
            return Err(Error::unsupported(Origin::UNKNOWN, message));
        }
    };
    Assembled::new(layout, functions, source, object).map(Some)
}

/// The object for `text`, or what the assembler has against it. Its files have no names, so that no
/// interrupt can leave one behind.
fn run_assembler(text: &[u8]) -> io::Result<Result<Vec<u8>, String>> {
    let (input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all_at(text, 0)?;
    let run = Command::new("as")
        .args(["--64", "--keep-locals", "-o", "/proc/self/fd/1"])
        .env("LC_ALL", "C")
        .stdin(input)
        .stdout(output.try_clone()?)
        .output()?;
    let mut object = Vec::new();
    output.read_to_end(&mut object)?;
    Ok(match run.status.success() {
        true => Ok(object),
        false => Err(String::from_utf8_lossy_owned(run.stderr)),
    })
}
