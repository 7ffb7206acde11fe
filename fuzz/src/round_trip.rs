//! What must hold of any bytes that a reader is given.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use sheaf_core::ir::{Detail, Program};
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
    assert_same("text", &printed, &text::print(&from_text));
    let numbers_types = printed.lines().any(|line| is_numbered(line, '%'));
    let [old, new] =
        [&printed, &text::print(&from_bitcode)].map(|it| without_numbering(it, numbers_types));
    assert_same("bitcode", &old.rest, &new.rest);
    // Bitcode leaves out the named types that nothing uses.
    let stranger = new.types.difference(&old.types).next();
    assert!(
        stranger.is_none(),
        "a trip through bitcode makes {stranger:?}"
    );
    assert_same("text", &outline(&program), &outline(&from_text));
    assert_same("bitcode", &outline(&program), &outline(&from_bitcode));
}

fn assert_same(form: &str, old: &str, new: &str) {
    let [old, new] = [old, new].map(|it| it.lines().chain(["the end"]));
    if let Some((old, new)) = old.zip(new).find(|(old, new)| old != new) {
        panic!("a trip through {form} changes\n{old}\ninto\n{new}");
    }
}

struct Unnumbered {
    types: BTreeSet<String>,
    rest: String,
}

/// Bitcode may share or repeat equal metadata nodes, and numbers unnamed types in its own order.
/// So a node is named here by a hash of what lies near it, and such a type by nothing.
fn without_numbering(printed: &str, numbers_types: bool) -> Unnumbered {
    const DEPTH: usize = 3;
    let printed = match numbers_types {
        true => rename(printed, '%', |_| 0),
        false => printed.into(),
    };
    // A bound of an array has two spellings.
    let printed = printed.replace(": i64 ", ": ");
    // The record of an instruction's location has no field for this.
    let printed = printed.replace("distinct !DILocation", "!DILocation");
    let (nodes, others): (Vec<_>, Vec<_>) = printed.lines().partition(|it| is_numbered(it, '!'));
    let mut hashes = vec![0; nodes.len()];
    let name = |text: &str, hashes: &[u64]| rename(text, '!', |it| *hashes.get(it).unwrap_or(&0));
    let content = |line: &str, hashes: &[u64]| name(&line[line.find('=').unwrap_or(0)..], hashes);
    for _ in 0..DEPTH {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        hashes = Vec::from_iter(nodes.iter().map(|it| hasher.hash_one(content(it, &hashes))));
    }
    let nodes = BTreeSet::from_iter(nodes.iter().map(|it| content(it, &hashes)));
    let others = others.into_iter().filter(|it| !it.is_empty());
    let (types, others): (Vec<_>, Vec<_>) = others.partition(|it| it.starts_with('%'));
    let others = others.into_iter().map(|it| name(it, &hashes));
    Unnumbered {
        types: types.into_iter().map(str::to_owned).collect(),
        rest: Vec::from_iter(others.chain(nodes)).join("\n"),
    }
}

fn is_numbered(line: &str, sigil: char) -> bool {
    let rest = line.strip_prefix(sigil);
    rest.is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
}

/// Replaces each number that follows `sigil`.
fn rename(text: &str, sigil: char, new: impl Fn(usize) -> u64) -> String {
    let rename = |part: &str| {
        let rest = part.trim_start_matches(|it: char| it.is_ascii_digit());
        let number = part[..part.len() - rest.len()].parse();
        number.map_or_else(|_| part.into(), |it| format!("{}{rest}", new(it)))
    };
    Vec::from_iter(text.split(sigil).map(rename)).join(&sigil.to_string())
}

/// Each instruction as it is stored, but for its handles. What the printer forgets shows here.
fn outline(Program { module, bodies }: &Program) -> String {
    let functions = module.globals.in_order(&module.names).into_iter();
    let mut lines = String::new();
    for body in functions.filter_map(|it| bodies.get(it)) {
        for inst in body.all_insts() {
            let detail = match body.detail(inst) {
                Detail::Access(it) => format!("{:?}", (it.align, it.ordering, it.operation)),
                Detail::Compare(predicate) => format!("{predicate:?}"),
                _ => String::new(),
            };
            let counts = [body.operands(inst).len(), body.attachments(inst).len()];
            let (opcode, flags) = (body.opcode(inst), body.flags(inst));
            lines += &format!("{opcode:?} {flags:?} {counts:?} {detail}\n");
        }
    }
    lines
}
