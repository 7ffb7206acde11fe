//! Prints an object as text for the GNU assembler.
//!
//! Unwind tables, stack maps and line tables all count bytes of code, so an instruction is written as
//! the bytes that Sheaf chose, with its disassembly in a comment. Fixups are `.reloc` directives. The
//! assembler then has nothing to decide, and its object behaves like Sheaf's own.

use std::fmt::Arguments;
use std::io::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};
use object::elf;
use rustc_hash::FxHashSet;
use sheaf_core::store::{BitSet, Groups, Handle};
use sheaf_core::{Error, Origin, Result};

use super::text::is_plain_name;
use crate::image::{Class, Content, Definition, Fixup, Image, Section, Symbol, in_parallel};

/// The kinds of fixup that want nothing of their symbol but its address.
const BY_ADDRESS: [elf::RelocationType; 5] = [
    elf::R_X86_64_64,
    elf::R_X86_64_PC32,
    elf::R_X86_64_PLT32,
    elf::R_X86_64_32,
    elf::R_X86_64_32S,
];

pub(crate) fn print(image: &Image) -> Result<Vec<u8>> {
    let listed = image.listed_symbols();
    let is_label = |&it: &Symbol| image.symbols[it].kind != elf::STT_SECTION;
    check_names(image, listed.iter().copied().filter(is_label))?;
    let mut labels: Vec<_> = (listed.iter().copied().filter(is_label))
        .filter_map(|symbol| match image.symbols[symbol].definition {
            Definition::At(section, offset) => Some((section, (offset, symbol))),
            _ => None,
        })
        .collect();
    labels.sort_by_key(|&(_, (offset, _))| offset);
    let fixups = (image.sections.values().iter())
        .flat_map(|it| &it.pieces)
        .flat_map(|it| &it.fixups);
    let mut needs_name = BitSet::with_capacity(image.symbols.len());
    for fixup in fixups.filter(|it| !BY_ADDRESS.contains(&it.kind)) {
        needs_name.insert(fixup.symbol);
    }
    let names = Names { image, needs_name };
    let labels = Groups::from_pairs(image.sections.len(), &labels);

    let mut printer = Printer::new(&names);
    for symbol in listed.into_iter().filter(is_label) {
        printer.declare(symbol);
    }
    let size = image
        .sections
        .values()
        .iter()
        .map(|it| it.pieces.len() * 256)
        .sum();
    let sections = in_parallel(image.sections.keys().collect(), size, |section| {
        let mut printer = Printer::new(&names);
        printer.section(section, &labels[section]);
        printer.text
    });
    printer.text.extend(sections.iter().flatten());
    Ok(printer.text)
}

/// The assembler takes a section's name for the address of that section.
fn check_names(image: &Image, symbols: impl Iterator<Item = Symbol>) -> Result<()> {
    let sections = image.sections.values().iter().map(|it| &it.name[..]);
    let built_in = [".text", ".data", ".bss"].map(str::as_bytes);
    let taken = FxHashSet::from_iter(sections.chain(built_in));
    let mut symbols = symbols.map(|it| &image.symbols[it]);
    let Some(clash) = symbols.find(|it| it.kind != elf::STT_FILE && taken.contains(&it.name[..]))
    else {
        return Ok(());
    };
    let name = quoted(&clash.name);
    let message =
        format!("assembly cannot tell the symbol {name} from the section; write an object");
    Err(Error::unsupported(Origin::UNKNOWN, message))
}

/// How symbols are spelled.
struct Names<'a> {
    image: &'a Image<'a>,
    /// The symbols with fixups that would mean something else against the start of their section,
    /// which is what the assembler puts in place of a name that starts with `.L`.
    needs_name: BitSet<Symbol>,
}

impl Names<'_> {
    /// The name that a directive defines.
    fn name(&self, symbol: Symbol) -> Vec<u8> {
        let info = &self.image.symbols[symbol];
        let name = match info.definition {
            Definition::At(section, _) if info.kind == elf::STT_SECTION => {
                return format!(".Lsheaf.section.{}", section.index()).into();
            }
            Definition::At(section, offset) if info.name.is_empty() => {
                return format!(".Lsheaf.{}.{offset}", section.index()).into();
            }
            _ if info.is_temporary() && self.needs_name.contains(symbol) => {
                &[b".sheaf", &info.name[..]].concat()
            }
            _ => &info.name[..],
        };
        if is_plain_name(name) {
            return name.into();
        }
        // Unlike a string, a quoted name has no other escapes.
        let escaped = name.iter().flat_map(|&byte| {
            let backslash = matches!(byte, b'"' | b'\\').then_some(b'\\');
            backslash.into_iter().chain([byte])
        });
        std::iter::once(b'"').chain(escaped).chain(*b"\"").collect()
    }

    /// An expression takes a name that starts with `%` for a register, even in quotes.
    fn needs_alias(&self, symbol: Symbol) -> bool {
        self.image.symbols[symbol].name.starts_with(b"%")
    }

    /// The name that an expression uses.
    fn reference(&self, symbol: Symbol) -> Vec<u8> {
        if !self.needs_alias(symbol) {
            return self.name(symbol);
        }
        let name = self.image.symbols[symbol].name.iter();
        let digits: String = name.map(|byte| format!("{byte:02x}")).collect();
        format!(".Lsheaf.alias.{digits}").into()
    }
}

/// `bytes` as a string for a directive.
fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => text.extend([
                '\\',
                digit(byte >> 6),
                digit(byte >> 3 & 7),
                digit(byte & 7),
            ]),
        }
    }
    text + "\""
}

fn digit(value: u8) -> char {
    b"0123456789abcdef"[usize::from(value)].into()
}

struct Printer<'a> {
    names: &'a Names<'a>,
    image: &'a Image<'a>,
    text: Vec<u8>,
}

impl<'a> Printer<'a> {
    fn new(names: &'a Names<'a>) -> Self {
        Self {
            names,
            image: names.image,
            text: Vec::new(),
        }
    }

    fn put(&mut self, text: Arguments) {
        self.text.write_fmt(text).expect("a vector takes any write");
    }

    fn directive(&mut self, directive: &str, name: &[u8], rest: Arguments) {
        self.put(format_args!("\t{directive}\t"));
        self.text.extend(name);
        self.put(format_args!("{rest}\n"));
    }

    /// Says all about a symbol but its place in a section.
    fn declare(&mut self, symbol: Symbol) {
        let (info, name) = (&self.image.symbols[symbol], self.names.name(symbol));
        if info.kind == elf::STT_FILE {
            return self.put(format_args!("\t.file\t{}\n", quoted(&info.name)));
        }
        if self.names.needs_alias(symbol) {
            let alias = [self.names.reference(symbol), name.clone()].join(&b',');
            self.directive(".weakref", &alias, format_args!(""));
        }
        let binding = match info.binding {
            elf::STB_LOCAL => None,
            elf::STB_WEAK => Some(".weak"),
            _ => Some(".globl"),
        };
        let visibility = [None, Some(".internal"), Some(".hidden"), Some(".protected")];
        for directive in binding
            .into_iter()
            .chain(visibility[usize::from(info.visibility.0)])
        {
            self.directive(directive, &name, format_args!(""));
        }
        let kind = match info.kind {
            _ if info.binding == elf::STB_GNU_UNIQUE => "gnu_unique_object",
            elf::STT_FUNC => "function",
            elf::STT_OBJECT => "object",
            elf::STT_TLS => "tls_object",
            elf::STT_GNU_IFUNC => "gnu_indirect_function",
            _ => "",
        };
        if !kind.is_empty() {
            self.directive(".type", &name, format_args!(",@{kind}"));
        }
        let size = info.size;
        match info.definition {
            Definition::At(..) if size > 0 => {
                self.directive(".size", &name, format_args!(",{size}"))
            }
            Definition::Absolute(value) => self.directive(".set", &name, format_args!(",{value}")),
            Definition::Common { alignment } => {
                self.directive(".comm", &name, format_args!(",{size},{alignment}"));
            }
            _ => {}
        }
    }

    fn section_header(&mut self, id: Section) {
        const FLAGS: [(elf::SectionFlags, char); 10] = [
            (elf::SHF_ALLOC, 'a'),
            (elf::SHF_WRITE, 'w'),
            (elf::SHF_EXECINSTR, 'x'),
            (elf::SHF_MERGE, 'M'),
            (elf::SHF_STRINGS, 'S'),
            (elf::SHF_TLS, 'T'),
            (elf::SHF_LINK_ORDER, 'o'),
            (elf::SHF_GNU_RETAIN, 'R'),
            (elf::SHF_EXCLUDE, 'e'),
            (Class::LARGE, 'l'),
        ];
        let section = &self.image.sections[id];
        let class = section.class;
        let flags = FLAGS
            .iter()
            .filter(|(flag, _)| class.has(*flag))
            .map(|it| it.1);
        let flags: String = flags.chain(section.group.map(|_| 'G')).collect();
        self.put(format_args!(
            "\n\t.section\t{},\"{flags}\",",
            quoted(&section.name)
        ));
        match class.kind {
            elf::SHT_PROGBITS => self.put(format_args!("@progbits")),
            elf::SHT_NOBITS => self.put(format_args!("@nobits")),
            kind => self.put(format_args!("@{kind:#x}")),
        }
        if class.has(elf::SHF_MERGE) {
            self.put(format_args!(",{}", class.entry_size));
        }
        if let Some(linked) = section.linked {
            self.text.push(b',');
            self.text
                .extend(self.names.name(self.image.sections[linked].symbol));
        }
        if let Some(group) = section.group.map(|it| self.image.groups[it]) {
            let signature = quoted(&self.image.symbols[group.signature].name);
            let comdat = if group.is_comdat { ",comdat" } else { "" };
            self.put(format_args!(",{signature}{comdat}"));
        }
        self.put(format_args!(
            ",unique,{}\n\t.balign\t{}\n",
            id.index(),
            section.alignment
        ));
        self.label(section.symbol);
    }

    fn label(&mut self, symbol: Symbol) {
        self.text.extend(self.names.name(symbol));
        self.text.extend(b":\n");
    }

    fn section(&mut self, id: Section, labels: &[(u64, Symbol)]) {
        self.section_header(id);
        let section = &self.image.sections[id];
        let mut fixups: Vec<_> = (section.pieces.iter())
            .flat_map(|piece| {
                piece
                    .fixups
                    .iter()
                    .map(|it| (piece.offset + u64::from(it.offset), it))
            })
            .collect();
        fixups.sort_by_key(|&(offset, _)| offset);
        let mut cursor = Cursor {
            offset: 0,
            labels,
            fixups: &fixups,
        };
        for piece in &section.pieces {
            self.gap(&mut cursor, piece.offset, section.class.padding());
            match &piece.content {
                Content::Bytes(bytes) if section.class.has(elf::SHF_EXECINSTR) => {
                    self.instructions(&mut cursor, bytes);
                }
                Content::Bytes(bytes) => self.data(&mut cursor, bytes),
                Content::Records { maps, .. } => {
                    let mut bytes = vec![0; crate::stackmap::llvm::size(maps)];
                    piece.write(&mut bytes, 0);
                    self.data(&mut cursor, &bytes);
                }
            }
        }
        self.gap(&mut cursor, section.size, section.class.padding());
        self.advance(&mut cursor, 0);
        // An alias may lie outside of what it names.
        for &(offset, symbol) in cursor.labels {
            let start = self.names.name(section.symbol);
            let rest = format_args!(",{}{:+}", start.escape_ascii(), offset as i64);
            self.directive(".set", &self.names.name(symbol), rest);
        }
    }

    /// Prints the labels here, and the fixups in the next `wanted` bytes or up to the next label.
    /// Returns how many bytes the caller must print.
    fn advance(&mut self, cursor: &mut Cursor, wanted: u64) -> u64 {
        while let [(offset, symbol), rest @ ..] = cursor.labels
            && *offset == cursor.offset
        {
            self.label(*symbol);
            cursor.labels = rest;
        }
        let to_label = cursor
            .labels
            .first()
            .map(|(offset, _)| offset - cursor.offset);
        let length = wanted.min(to_label.unwrap_or(wanted));
        while let [(offset, fixup), rest @ ..] = cursor.fixups
            && *offset < cursor.offset + length
        {
            let kind = relocation_name(fixup.kind);
            self.put(format_args!(
                "\t.reloc\t.+{}, R_X86_64_{kind}, ",
                offset - cursor.offset
            ));
            self.text.extend(self.names.reference(fixup.symbol));
            self.put(format_args!("{:+}\n", fixup.addend));
            cursor.fixups = rest;
        }
        cursor.offset += length;
        length
    }

    fn gap(&mut self, cursor: &mut Cursor, end: u64, padding: u8) {
        while cursor.offset < end {
            let length = self.advance(cursor, end - cursor.offset);
            match padding {
                0 => self.put(format_args!("\t.zero\t{length}\n")),
                _ => self.put(format_args!("\t.skip\t{length},{padding:#x}\n")),
            }
        }
    }

    fn data(&mut self, cursor: &mut Cursor, mut bytes: &[u8]) {
        const LINE_BYTES: usize = 32;
        while !bytes.is_empty() {
            let length = self.advance(cursor, bytes.len().min(LINE_BYTES) as u64);
            let (line, rest) = bytes.split_at(length as usize);
            self.put(format_args!("\t.ascii\t{}\n", quoted(line)));
            bytes = rest;
        }
    }

    fn instructions(&mut self, cursor: &mut Cursor, mut bytes: &[u8]) {
        const COMMENT_COLUMN: usize = 52;
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_rip_relative_addresses(true);
        options.set_space_after_operand_separator(true);
        let (entry, mut comment) = (cursor.offset, String::new());
        while !bytes.is_empty() {
            let offset = cursor.offset - entry;
            let instruction = Decoder::with_ip(64, bytes, offset, DecoderOptions::NONE).decode();
            let length = self.advance(cursor, instruction.len().max(1) as u64);
            let (line, rest) = bytes.split_at(length as usize);
            let start = self.text.len();
            self.text.extend(b"\t.byte\t");
            for &byte in line {
                self.text
                    .extend(['0', 'x', digit(byte >> 4), digit(byte & 15), ','].map(|it| it as u8));
            }
            self.text.pop();
            self.text
                .resize(self.text.len().max(start + COMMENT_COLUMN), b' ');
            comment.clear();
            formatter.format(&instruction, &mut comment);
            self.put(format_args!(" # {offset:#x}: {comment}\n"));
            bytes = rest;
        }
    }
}

/// How far a section has been printed, and what is left to mention.
struct Cursor<'a> {
    offset: u64,
    labels: &'a [(u64, Symbol)],
    fixups: &'a [(u64, &'a Fixup)],
}

fn relocation_name(kind: elf::RelocationType) -> &'static str {
    const NAMES: &str = "NONE 64 PC32 GOT32 PLT32 COPY GLOB_DAT JUMP_SLOT RELATIVE GOTPCREL 32 32S 16 \
        PC16 8 PC8 DTPMOD64 DTPOFF64 TPOFF64 TLSGD TLSLD DTPOFF32 GOTTPOFF TPOFF32 PC64 GOTOFF64 \
        GOTPC32 GOT64 GOTPCREL64 GOTPC64 GOTPLT64 PLTOFF64 SIZE32 SIZE64 GOTPC32_TLSDESC \
        TLSDESC_CALL TLSDESC IRELATIVE RELATIVE64 PC32_BND PLT32_BND GOTPCRELX REX_GOTPCRELX \
        CODE_4_GOTPCRELX CODE_4_GOTTPOFF CODE_4_GOTPC32_TLSDESC";
    // The assembler refuses a name that it does not know, which is better than a guess.
    NAMES.split(' ').nth(kind.0 as usize).unwrap_or("UNKNOWN")
}
