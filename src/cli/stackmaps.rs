//! `sheaf stackmaps`: prints the stack maps of an object, executable or shared library.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation,
    RelocationFlags, RelocationTarget, SymbolKind, elf,
};
use serde_json::{Value, json};
use sheaf::Error;
use sheaf_runtime::{Format, Location, Record, StackMaps};

use super::Status;

#[derive(Args)]
pub struct Arguments {
    /// An object, executable or shared library
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

type Failure = Box<dyn std::error::Error>;

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let bytes = match arguments.input.as_os_str() == "-" {
        true => std::fs::read("/dev/stdin"),
        false => std::fs::read(&arguments.input),
    };
    let text = (bytes.map_err(Failure::from))
        .and_then(|bytes| describe(&bytes, arguments.json))
        .map_err(|why| Error::about(arguments.input.display(), "cannot read stack maps", why))?;
    sheaf::write_file("-", text.as_bytes())?;
    Ok(Status::Success)
}

fn describe(bytes: &[u8], is_json: bool) -> Result<String, Failure> {
    let file = File(ElfFile64::parse(bytes).map_err(|_| "this is not a 64-bit ELF file")?);
    let names = file.function_names();
    let (mut text, mut document) = (String::new(), serde_json::Map::new());
    for (format, key) in [(Format::Llvm, "llvm"), (Format::Compact, "compact")] {
        let sections = file
            .0
            .sections()
            .filter(|it| it.name() == Ok(format.section()));
        let sections: Vec<_> = (sections.map(|it| Ok((file.start(&it), file.relocated(&it)?))))
            .collect::<Result<_, Failure>>()?;
        if sections.is_empty() {
            continue;
        }
        let mut maps = StackMaps::new();
        for (address, bytes) in &sections {
            maps.add_at(format, bytes, *address)?;
        }
        if !maps.is_sound() {
            return Err(format!("a record of {} is damaged", format.section()).into());
        }
        let size: usize = sections.iter().map(|(_, bytes)| bytes.len()).sum();
        let records: Vec<_> = maps.records(format).collect();
        let functions = records
            .chunk_by(|a, b| a.function == b.function)
            .map(|records| {
                let address = records[0].function;
                let name = names.get(&address).cloned();
                (name.unwrap_or_else(|| format!("{address:#x}")), records)
            });
        if is_json {
            let functions: Vec<_> = functions.map(function_json).collect();
            document.insert(key.into(), json!({ "bytes": size, "functions": functions }));
        } else {
            writeln!(
                text,
                "{}: {size} bytes, {} record(s)",
                format.section(),
                records.len()
            )?;
            for function in functions {
                write_function(&mut text, function)?;
            }
        }
    }
    Ok(match is_json {
        true => format!("{}\n", Value::Object(document)),
        false if text.is_empty() => "no stack maps\n".into(),
        false => text,
    })
}

struct File<'a>(ElfFile64<'a, LittleEndian>);

impl File<'_> {
    /// The address of a section. In an object, where it has none yet, its place in the file will do.
    fn start(&self, section: &ElfSection64<LittleEndian>) -> u64 {
        match self.0.kind() {
            ObjectKind::Relocatable => section.file_range().map_or(0, |(offset, _)| offset),
            _ => section.address(),
        }
    }

    fn address<'d>(&self, symbol: &impl ObjectSymbol<'d>) -> Option<u64> {
        let section = self.0.section_by_index(symbol.section_index()?).ok()?;
        Some(
            self.start(&section)
                .wrapping_add(symbol.address().wrapping_sub(section.address())),
        )
    }

    fn function_names(&self) -> HashMap<u64, String> {
        let symbols = self.0.symbols().chain(self.0.dynamic_symbols());
        let mut names = HashMap::new();
        for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text) {
            if let (Some(address), Ok(name)) = (self.address(&symbol), symbol.name_bytes()) {
                names
                    .entry(address)
                    .or_insert_with(|| String::from_utf8_lossy(name).into());
            }
        }
        names
    }

    /// A section's bytes as they would be once linked and loaded.
    fn relocated(&self, section: &ElfSection64<LittleEndian>) -> Result<Vec<u8>, Failure> {
        let (mut bytes, start) = (section.data()?.to_vec(), self.start(section));
        let (relocations, symbols): (Vec<(u64, Relocation)>, _) = match self.0.kind() {
            ObjectKind::Relocatable => (section.relocations().collect(), self.0.symbol_table()),
            _ => {
                let all = self.0.dynamic_relocations().into_iter().flatten();
                let inside = all.map(|(address, it)| (address.wrapping_sub(start), it));
                let inside = inside.filter(|&(offset, _)| offset < section.size());
                (inside.collect(), self.0.dynamic_symbol_table())
            }
        };
        for (offset, relocation) in relocations {
            let base = match (relocation.target(), &symbols) {
                (RelocationTarget::Symbol(index), Some(symbols)) => {
                    self.address(&symbols.symbol_by_index(index)?)
                }
                _ => None,
            };
            let target = base.unwrap_or(0).wrapping_add_signed(relocation.addend());
            let (value, width) = match relocation.flags() {
                RelocationFlags::Elf {
                    r_type: elf::R_X86_64_PC32,
                } => (target.wrapping_sub(start.wrapping_add(offset)), 4),
                _ => (target, 8),
            };
            let field = bytes
                .get_mut(offset as usize..)
                .and_then(|it| it.get_mut(..width));
            (field.ok_or("a relocation lies outside of its section")?)
                .copy_from_slice(&value.to_le_bytes()[..width]);
        }
        Ok(bytes)
    }
}

fn register_name(number: u16) -> String {
    const FIRST: [&str; 8] = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"];
    match number {
        0..8 => FIRST[usize::from(number)].into(),
        8..16 => format!("r{number}"),
        16 => "rip".into(),
        17..33 => format!("xmm{}", number - 17),
        _ => format!("dwarf{number}"),
    }
}

fn location_text(location: Location) -> String {
    match location {
        Location::Constant(value) => value.to_string(),
        Location::Register { register, bytes } => format!("{}:{bytes}", register_name(register)),
        Location::Address { base, offset } => format!("{}{offset:+}", register_name(base)),
        Location::Memory {
            base,
            offset,
            bytes,
        } => format!("[{}{offset:+}]:{bytes}", register_name(base)),
    }
}

/// The roots in one order, whichever format they came from.
fn sorted_roots(record: &Record) -> Vec<sheaf_runtime::Root> {
    let mut roots: Vec<_> = record
        .safepoint()
        .iter()
        .flat_map(|it| it.roots())
        .collect();
    roots.sort();
    roots.dedup();
    roots
}

fn write_function(out: &mut String, (name, records): (String, &[Record])) -> std::fmt::Result {
    let name = name.escape_debug();
    match records[0].frame_size {
        Some(size) => writeln!(out, "{name}: frame of {size} bytes")?,
        None => writeln!(out, "{name}: frame of varying size")?,
    }
    for record in records {
        let (offset, id) = (record.address.wrapping_sub(record.function), record.id);
        let mut lists: Vec<(_, Vec<_>)> = Vec::new();
        if let Some(safepoint) = record.safepoint() {
            writeln!(out, "  +{offset:#x} safepoint {id:#x}")?;
            let roots = sorted_roots(record).into_iter().map(|root| {
                let [base, derived] = [root.base, root.derived].map(location_text);
                if base == derived {
                    base
                } else {
                    format!("{derived} from {base}")
                }
            });
            lists.push(("state", safepoint.state().map(location_text).collect()));
            lists.push(("roots", roots.collect()));
            lists.push(("objects", safepoint.objects().map(location_text).collect()));
        } else {
            writeln!(out, "  +{offset:#x} stack map {id:#x}")?;
            lists.push(("values", record.locations().map(location_text).collect()));
        }
        let live_outs = record
            .live_outs()
            .map(|it| format!("{}:{}", register_name(it.register), it.bytes));
        lists.push(("live out", live_outs.collect()));
        for (title, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            writeln!(out, "    {title}: {}", items.join(", "))?;
        }
    }
    Ok(())
}

fn location_json(location: Location) -> Value {
    match location {
        Location::Constant(value) => json!({ "kind": "constant", "value": value }),
        Location::Register { register, bytes } => {
            json!({ "kind": "register", "register": register_name(register), "bytes": bytes })
        }
        Location::Address { base, offset } => {
            json!({ "kind": "address", "base": register_name(base), "offset": offset })
        }
        Location::Memory {
            base,
            offset,
            bytes,
        } => {
            json!({ "kind": "memory", "base": register_name(base), "offset": offset, "bytes": bytes })
        }
    }
}

fn record_json(record: &Record) -> Value {
    let live_outs = record.live_outs();
    let live_outs =
        live_outs.map(|it| json!({ "register": register_name(it.register), "bytes": it.bytes }));
    let mut value = json!({
        "id": record.id,
        "offset": record.address.wrapping_sub(record.function),
        "live_outs": live_outs.collect::<Value>(),
    });
    if let Some(safepoint) = record.safepoint() {
        let roots = sorted_roots(record).into_iter();
        let roots = roots.map(
            |it| json!({ "base": location_json(it.base), "derived": location_json(it.derived) }),
        );
        value["convention"] = safepoint.convention.into();
        value["flags"] = safepoint.flags.into();
        value["state"] = safepoint.state().map(location_json).collect();
        value["roots"] = roots.collect();
        value["objects"] = safepoint.objects().map(location_json).collect();
    } else {
        value["values"] = record.locations().map(location_json).collect();
    }
    value
}

fn function_json((name, records): (String, &[Record])) -> Value {
    json!({
        "name": name,
        "frame_size": records[0].frame_size,
        "records": records.iter().map(record_json).collect::<Value>(),
    })
}
