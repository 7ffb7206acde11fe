//! Links one object file into memory. The JIT so shares every table and encoding with the writer.
//!
//! The image has three parts: code with all that is read-only, then variables, then the template of
//! the thread-local variables. The first part ends in a jump slot for each symbol, whose address
//! field doubles as the symbol's entry in the global offset table, and spare slots for patches.

use std::alloc::Layout;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use rustc_hash::FxHashMap;

use super::memory::{PAGE, Pages, Stock};
use super::thread_local::{self, Template};

type Header = FileHeader64<LE>;
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(super) const SLOT_SIZE: usize = 16;
/// The length of `call` or `jmp` with a 32-bit distance.
pub(super) const BRANCH_SIZE: usize = 5;

/// `jmp [rip + 2]`, padding, and the address that it reads.
pub(super) fn jump_slot(target: usize) -> [u8; SLOT_SIZE] {
    pair(0xcccc_0000_0002_25ff, target)
}

fn pair(first: usize, second: usize) -> [u8; SLOT_SIZE] {
    ((second as u128) << 64 | first as u128).to_le_bytes()
}

/// A linked object.
pub(super) struct Image {
    pub pages: Pages,
    /// The executable part, without its slots.
    pub code: Range<usize>,
    /// Enough slots for every place in `code` that could be patched.
    pub spare_slots: Range<usize>,
    pub symbols: FxHashMap<Box<str>, Symbol>,
    /// Sections of one name lie together, and are listed as one.
    pub sections: Vec<(Box<str>, Range<usize>)>,
    /// Where each section of the object went, or 0.
    addresses: Vec<usize>,
    template: Option<Arc<Template>>,
}

pub(super) struct Symbol {
    pub addresses: Range<usize>,
    pub is_function: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Frozen,
    Writable,
    ThreadLocal,
}

impl Part {
    fn of(section: &SectionHeader64<LE>) -> Option<Self> {
        let has = |flag| section.sh_flags(LE).contains(flag);
        has(elf::SHF_ALLOC).then(|| match (has(elf::SHF_TLS), has(elf::SHF_WRITE)) {
            (true, _) => Self::ThreadLocal,
            (false, true) => Self::Writable,
            (false, false) => Self::Frozen,
        })
    }
}

/// Hands out offsets within one part.
#[derive(Clone, Copy, Default)]
struct Cursor {
    size: usize,
    alignment: usize,
}

impl Cursor {
    fn place(&mut self, size: u64, alignment: u64) -> Result<usize> {
        const MAX_SIZE: u64 = 1 << 31;
        if self.size as u64 + size.min(MAX_SIZE) + alignment.min(MAX_SIZE) >= MAX_SIZE {
            return Err("the module needs more than 2 GiB".into());
        }
        let alignment = alignment.max(1) as usize;
        self.alignment = self.alignment.max(alignment);
        let offset = self.size.next_multiple_of(alignment);
        self.size = offset + size as usize;
        Ok(offset)
    }
}

struct Linker<'a> {
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
    image: Image,
    /// The address of each symbol; for a thread-local one, its offset in the template.
    values: Vec<usize>,
    slots: usize,
    template: usize,
}

/// Links `object`, taking the addresses of the symbols that it does not define from `resolve`.
pub(super) fn link(
    object: &[u8],
    stock: &Stock,
    resolve: &dyn Fn(&str) -> Option<usize>,
) -> Result<Image> {
    let mut linker = Linker::load(object, stock)?;
    let mut tables = Vec::new();
    for section in linker.sections.iter() {
        if let Some((relocations, _)) = section.rela(LE, object)? {
            tables.push((
                linker.image.addresses[section.sh_info(LE) as usize],
                relocations,
            ));
        }
    }
    tables.retain(|&(start, _)| start != 0);
    // An undefined symbol may be no more than the name of a section group.
    let mut is_used = vec![false; linker.symbols.len()];
    for relocation in tables.iter().flat_map(|table| table.1) {
        is_used[relocation.r_sym(LE, false) as usize] = true;
    }
    linker.define_symbols(&is_used, resolve)?;
    for (start, relocations) in tables {
        relocations
            .iter()
            .try_for_each(|it| linker.relocate(start, it))?;
    }
    let mut image = linker.image;
    let executable = image.code.start..image.spare_slots.end;
    image.pages.make_executable(executable)?;
    Ok(image)
}

impl<'a> Linker<'a> {
    /// Lays the sections out and copies them into fresh pages.
    fn load(object: &'a [u8], stock: &Stock) -> Result<Self> {
        let sections = Header::parse(object)?.sections(LE, object)?;
        let symbols = sections.symbols(LE, object, elf::SHT_SYMTAB)?;
        let mut loaded = Vec::with_capacity(sections.len());
        for (index, section) in sections.enumerate() {
            if let Some(part) = Part::of(section) {
                loaded.push((part, sections.section_name(LE, section)?, index.0, section));
            }
        }
        loaded.sort_unstable_by_key(|&(part, name, index, _)| (part, name, index));

        let mut parts = [Cursor::default(); 3];
        let mut addresses = vec![0; sections.len()];
        for group in loaded.chunk_by(|a, b| a.1 == b.1) {
            for &(part, _, index, section) in group {
                let (size, alignment) = (section.sh_size(LE), section.sh_addralign(LE));
                addresses[index] = parts[part as usize].place(size, alignment)?;
            }
            if group[0].1 == b".eh_frame" {
                // The unwinder reads up to a length of zero.
                parts[group[0].0 as usize].place(4, 1)?;
            }
        }
        let mut values = vec![0; symbols.len()];
        for (value, symbol) in values.iter_mut().zip(symbols.iter()) {
            if symbol.is_common(LE) {
                let writable = &mut parts[Part::Writable as usize];
                *value = writable.place(symbol.st_size(LE), symbol.st_value(LE))?;
            }
        }
        let frozen = &mut parts[Part::Frozen as usize];
        let code_size = frozen.size;
        let mut place_slots = |count: usize| frozen.place((count * SLOT_SIZE) as u64, 16);
        let slots = place_slots(symbols.len())?;
        let spare_slots = place_slots(code_size / BRANCH_SIZE)?..frozen.size;

        let mut whole = Cursor::default();
        let mut starts = [0; 3];
        for (start, part) in starts.iter_mut().zip(parts) {
            *start = whole.place(part.size as u64, part.alignment.max(PAGE) as u64)?;
        }
        let mut pages = stock.take(whole.size + whole.alignment - PAGE)?;
        let base = pages.addresses().start.next_multiple_of(whole.alignment);
        let starts = starts.map(|start| base + start);

        let mut listed: Vec<(Box<str>, Range<usize>)> = Vec::new();
        for (part, name, index, section) in loaded {
            addresses[index] += starts[part as usize];
            let start = addresses[index];
            pages.write(start, section.data(LE, object)?);
            let (name, end) = (text(name), start + section.sh_size(LE) as usize);
            match listed.last_mut() {
                Some((last, range)) if **last == *name => range.end = end,
                _ => listed.push((name.into(), start..end)),
            }
        }
        for (value, symbol) in values.iter_mut().zip(symbols.iter()) {
            if symbol.is_common(LE) {
                *value += starts[Part::Writable as usize];
            }
        }

        let [_, _, Cursor { size, alignment }] = parts;
        let start = starts[Part::ThreadLocal as usize];
        let layout = Layout::from_size_align(size.max(1), alignment.max(1))?;
        let template = (alignment > 0).then(|| Arc::new(Template { start, layout }));
        Ok(Self {
            sections,
            symbols,
            values,
            slots: base + slots,
            template: template
                .as_ref()
                .map_or(0, |it| Arc::as_ptr(it).expose_provenance()),
            image: Image {
                pages,
                code: base..base + code_size,
                spare_slots: base + spare_slots.start..base + spare_slots.end,
                symbols: FxHashMap::default(),
                sections: listed,
                addresses,
                template,
            },
        })
    }

    fn name(&self, symbol: &Sym64<LE>) -> Result<Cow<'a, str>> {
        Ok(text(symbol.name(LE, self.symbols.strings())?))
    }

    fn define_symbols(
        &mut self,
        is_used: &[bool],
        resolve: &dyn Fn(&str) -> Option<usize>,
    ) -> Result<()> {
        let mut missing = Vec::new();
        for (index, symbol) in self.symbols.symbols().iter().enumerate().skip(1) {
            if symbol.is_undefined(LE) && !is_used[index] {
                continue;
            }
            let name = self.name(symbol)?;
            let offset = symbol.st_value(LE) as usize;
            let section = self
                .symbols
                .symbol_section(LE, symbol, SymbolIndex(index))?;
            self.values[index] = match (section, symbol.st_type()) {
                (_, elf::STT_GNU_IFUNC) => Err(format!("@{name} is an ifunc"))?,
                (None, elf::STT_TLS) => {
                    Err(format!("the thread-local @{name} is defined elsewhere"))?
                }
                (Some(section), _) => self.address_in(section, offset)?,
                (None, _) if symbol.is_common(LE) => self.values[index],
                (None, _) if !symbol.is_undefined(LE) => offset,
                (None, _) => match &*name {
                    "__tls_get_addr" => thread_local::address_of as *const () as usize,
                    "_GLOBAL_OFFSET_TABLE_" => self.slots,
                    "__dso_handle" => self.image.code.start,
                    _ => resolve(&name).unwrap_or_else(|| {
                        missing.extend((!symbol.is_weak()).then(|| format!("@{name}")));
                        0
                    }),
                },
            };
            let is_listed = matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_OBJECT);
            if is_listed && !symbol.is_undefined(LE) {
                let start = self.values[index];
                let entry = Symbol {
                    addresses: start..start + symbol.st_size(LE) as usize,
                    is_function: symbol.st_type() == elf::STT_FUNC,
                };
                self.image.symbols.insert(name.into(), entry);
            }
        }
        match missing.is_empty() {
            true => Ok(()),
            false => Err(format!("no address for {}", missing.join(", ")).into()),
        }
    }

    fn address_in(&self, section: SectionIndex, offset: usize) -> Result<usize> {
        let origin = match (
            Part::of(self.sections.section(section)?),
            &self.image.template,
        ) {
            (Some(Part::ThreadLocal), Some(template)) => template.start,
            _ => 0,
        };
        Ok(self.image.addresses[section.0] + offset - origin)
    }

    fn relocate(&mut self, section_start: usize, relocation: &Rela64<LE>) -> Result<()> {
        let place = section_start + relocation.r_offset.get(LE) as usize;
        let (symbol, kind) = (relocation.r_sym(LE, false), relocation.r_type(LE, false));
        let target = self.values[symbol as usize];
        let absolute = |to: usize| (to as i64).wrapping_add(relocation.r_addend.get(LE));
        let relative = |to: usize| absolute(to).wrapping_sub(place as i64);
        let (table, template) = (self.slots, self.template);
        let pages = &mut self.image.pages;
        let mut slot = |index: u32, contents: [u8; SLOT_SIZE]| {
            let address = table + index as usize * SLOT_SIZE;
            pages.write(address, &contents);
            address
        };
        let (value, size) = match kind {
            elf::R_X86_64_NONE => return Ok(()),
            elf::R_X86_64_64 | elf::R_X86_64_DTPOFF64 => (absolute(target), 8),
            elf::R_X86_64_DTPOFF32 => (absolute(target), 4),
            elf::R_X86_64_PC64 => (relative(target), 8),
            elf::R_X86_64_PLT32 if i32::try_from(relative(target)).is_err() => {
                (relative(slot(symbol, jump_slot(target))), 4)
            }
            elf::R_X86_64_PLT32 | elf::R_X86_64_PC32 => (relative(target), 4),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                (relative(slot(symbol, jump_slot(target)) + 8), 4)
            }
            elf::R_X86_64_TLSGD => (relative(slot(symbol, pair(template, target))), 4),
            elf::R_X86_64_TLSLD => (relative(slot(0, pair(template, 0))), 4),
            _ => return Err(self.unreachable(symbol, &format!("relocation type {kind}"))),
        };
        if size == 4 && i32::try_from(value).is_err() {
            return Err(self.unreachable(symbol, "a 32-bit distance"));
        }
        self.image.pages.write(place, &value.to_le_bytes()[..size]);
        Ok(())
    }

    fn unreachable(&self, symbol: u32, means: &str) -> Box<dyn std::error::Error> {
        match self.name(&self.symbols.symbols()[symbol as usize]) {
            Ok(name) => format!("@{name} cannot be reached through {means}").into(),
            Err(error) => error,
        }
    }
}

impl Image {
    pub fn section(&self, name: &str) -> Option<Range<usize>> {
        let (_, addresses) = self.sections.iter().find(|(it, _)| **it == *name)?;
        Some(addresses.clone())
    }

    /// Writes each section's load address into its header, which is how a debugger learns it.
    pub fn record_addresses(&self, object: &mut [u8]) -> Result<()> {
        let start = Header::parse(&*object)?.e_shoff(LE) as usize;
        let (headers, _) = object[start..].as_chunks_mut::<{ size_of::<SectionHeader64<LE>>() }>();
        let field = std::mem::offset_of!(SectionHeader64<LE>, sh_addr);
        for (header, address) in headers.iter_mut().zip(&self.addresses) {
            header[field..][..8].copy_from_slice(&address.to_le_bytes());
        }
        Ok(())
    }
}

fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}
