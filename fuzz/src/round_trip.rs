//! What must hold of any bytes that a reader is given.

use sheaf_core::ir::Program;
use sheaf_core::read::{ReadOptions, read_all};
use sheaf_core::{Error, bitcode, text, verify};

/// A reader and the verifier: a valid program, or its first fault.
pub type Load = fn(&[u8], &ReadOptions) -> Result<Program, Error>;

pub fn load_text(bytes: &[u8], options: &ReadOptions) -> Result<Program, Error> {
    let (module, source) = text::open(bytes, options)?;
    verified(read_all(module, &source)?)
}

pub fn load_bitcode(bytes: &[u8], options: &ReadOptions) -> Result<Program, Error> {
    let (module, source) = bitcode::open(bytes, options)?;
    verified(read_all(module, &source)?)
}

fn verified(program: Program) -> Result<Program, Error> {
    let mut faults = verify::module(&program.module);
    for body in program.bodies.iter() {
        faults.extend(verify::body(&program.module, body));
    }
    faults.into_iter().next().map_or(Ok(program), Err)
}

/// The bytes give an error, or a module that comes back the same from text and from bitcode.
///
/// Each copy is compared in the form that it did not pass through, so what only one of the two
/// writers forgets is noticed too.
pub fn check(data: &[u8], load: Load) {
    const FOR_CODE: ReadOptions = ReadOptions {
        local_names: false,
        optimizer_metadata: false,
    };
    let lean = load(data, &FOR_CODE);
    let Ok(program) = load(data, &ReadOptions::EVERYTHING) else {
        return;
    };
    if let Err(fault) = lean {
        panic!("only reading for code generation fails: {fault}");
    }
    let (printed, written) = (text::print(&program), bitcode::write(&program));
    let reload = |form, load: Load, bytes| {
        let copy = load(bytes, &ReadOptions::EVERYTHING);
        copy.unwrap_or_else(|fault| panic!("the {form} is refused: {fault}\n{printed}"))
    };
    let from_text = reload("printed text", load_text, printed.as_bytes());
    let from_bitcode = reload("written bitcode", load_bitcode, &written);
    for (form, copy) in [("text", &from_text), ("bitcode", &from_bitcode)] {
        let copy = text::print(copy);
        let change = printed.lines().zip(copy.lines()).find(|(a, b)| a != b);
        assert!(copy == printed, "a trip through {form} changes {change:?}");
    }
    let is_same = bitcode::write(&from_text) == written;
    assert!(is_same, "the text lacks what the bitcode has:\n{printed}");
}
