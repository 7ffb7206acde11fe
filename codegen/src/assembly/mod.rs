//! Assembly text, in and out.
//!
//! A module's `module asm` and all its assembly statements go through the system assembler in one
//! run, and what comes back joins the object. [`print`] writes a whole object as text.

mod import;
mod print;
mod source;
pub(crate) mod text;

use std::io;
use std::process::{Command, Stdio};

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

/// The object for `text`, or what the assembler has against it.
fn run_assembler(text: &[u8]) -> io::Result<Result<Vec<u8>, String>> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (
        folder.path().join(source::FILE),
        folder.path().join("out.o"),
    );
    std::fs::write(&input, text)?;
    let run = Command::new("as")
        .args(["--64", "--keep-locals", "-o"])
        .args([&output, &input])
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .output()?;
    Ok(match run.status.success() {
        true => Ok(std::fs::read(output)?),
        false => Err(String::from_utf8_lossy(&run.stderr).into()),
    })
}
