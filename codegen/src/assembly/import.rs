//! Moves the sections, symbols and relocations of the assembler's object into the image.

use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex};
use sheaf_core::{Error, Origin, Result};

use super::source::{Alias, MARK, MENTION, NAMES, OWN, Source};
use crate::image::{
    Class, Definition, Fixup, Function, Group, GroupInfo, Layout, Section, Symbol, SymbolInfo,
};

/// The assembler's object, whose sections are in the image already.
pub(crate) struct Assembled {
    source: Source,
    object: Vec<u8>,
    /// The image's section for each of the object's.
    sections: Vec<Option<Section>>,
}

struct Object<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, FileHeader64<LE>>,
    symbols: SymbolTable<'a, FileHeader64<LE>>,
}

fn unreadable() -> Error {
    Error::unsupported(
        Origin::UNKNOWN,
        "`as` wrote an object that Sheaf cannot read",
    )
}

/// The number after `prefix`.
fn numbered(name: &[u8], prefix: &str) -> Option<usize> {
    str::from_utf8(name.strip_prefix(prefix.as_bytes())?)
        .ok()?
        .parse()
        .ok()
}

impl<'a> Object<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let sections = FileHeader64::parse(bytes).ok()?.sections(LE, bytes).ok()?;
        Some(Self {
            bytes,
            symbols: sections.symbols(LE, bytes, elf::SHT_SYMTAB).ok()?,
            sections,
        })
    }

    fn name(&self, symbol: &Sym64<LE>) -> &'a [u8] {
        self.symbols.symbol_name(LE, symbol).unwrap_or_default()
    }

    fn section_name(&self, header: &SectionHeader64<LE>) -> &'a [u8] {
        self.sections.section_name(LE, header).unwrap_or_default()
    }

    fn section_of(&self, index: SymbolIndex) -> Option<SectionIndex> {
        let symbol = self.symbols.symbol(index).ok()?;
        self.symbols.symbol_section(LE, symbol, index).ok()?
    }

    fn data(&self, section: SectionIndex) -> Option<&'a [u8]> {
        self.sections
            .section(section)
            .ok()?
            .data(LE, self.bytes)
            .ok()
    }
}

impl Assembled {
    pub(super) fn new(
        layout: &mut Layout,
        functions: &mut [Function],
        source: Source,
        bytes: Vec<u8>,
    ) -> Result<Self> {
        let object = Object::parse(&bytes).ok_or_else(unreadable)?;
        let sections = add_sections(layout, functions, &object).ok_or_else(unreadable)?;
        let mut marks = vec![None; source.marks];
        for (index, symbol) in object.symbols.enumerate() {
            if let Some(mark) = numbered(object.name(symbol), MARK).and_then(|it| marks.get_mut(it))
            {
                *mark = object.section_of(index).zip(Some(symbol.st_value(LE)));
            }
        }
        // The bytes that belong to no function, in each section.
        let mut copied = vec![0; sections.len()];
        let copy = |layout: &mut Layout, section: SectionIndex, from: usize, to: Option<usize>| {
            let data = object.data(section)?;
            let bytes = data.get(from..to.unwrap_or(data.len()))?.to_vec();
            layout.image.sections[sections[section.0]?].fill(from as u64, bytes, Vec::new());
            Some(())
        };
        for &(index, first_mark) in &source.functions {
            let function = &mut functions[index];
            let marks = &marks[first_mark..][..=function.code.assembly.len()];
            let placed = splice(function, marks, &object).and_then(|(section, entry)| {
                function.entry = (sections[section.0]?, entry as u64);
                function.is_placed = true;
                let start = entry.checked_sub(function.prefix.bytes.len())?;
                let from =
                    std::mem::replace(&mut copied[section.0], entry + function.code.text.len());
                copy(layout, section, from, Some(start))
            });
            let why = "an assembly statement does not end in the section in which it starts";
            placed.ok_or_else(|| layout.refuse(function.global, why))?;
        }
        for (index, from) in copied.into_iter().enumerate() {
            if sections[index].is_some() {
                copy(layout, SectionIndex(index), from, None).ok_or_else(unreadable)?;
            }
        }
        Ok(Self {
            source,
            object: bytes,
            sections,
        })
    }

    /// Adds the symbols and relocations, once all of the module's own definitions have their places.
    pub fn link(self, layout: &mut Layout, functions: &[Function]) -> Result<()> {
        let object = Object::parse(&self.object).ok_or_else(unreadable)?;
        let names = (object.sections.section_by_name(LE, NAMES.as_bytes())).map(|it| it.0);
        let mut addresses = Vec::with_capacity(object.symbols.len());
        for (index, symbol) in object.symbols.enumerate() {
            let (name, section) = (object.name(symbol), object.section_of(index));
            let mention = numbered(name, MENTION).and_then(|it| self.source.mentions.get(it));
            let position = section
                .and_then(|it| *self.sections.get(it.0)?)
                .zip(Some(symbol.st_value(LE)));
            addresses.push(match (mention, position) {
                (Some(&Alias::Target(function, target)), _) => {
                    Some(layout.locate(&functions[function], target, false))
                }
                (Some(&Alias::Address(symbol, addend)), _) => Some((symbol, addend)),
                _ if name.is_empty() || symbol.st_type() == elf::STT_FILE => {
                    position.map(|position| layout.address(position))
                }
                _ if section.is_some() && section == names => {
                    let original = self.source.renamed.get(symbol.st_value(LE) as usize / 8);
                    original.map(|&it| (add_alias(layout, name, symbol, it.into()), 0))
                }
                _ if name.starts_with(OWN.as_bytes()) => None,
                _ => Some((add_symbol(layout, name, symbol, position)?, 0)),
            });
        }

        for header in object.sections.iter() {
            let Some((relocations, _)) = header.rela(LE, object.bytes).map_err(|_| unreadable())?
            else {
                continue;
            };
            let mut fixups = Vec::with_capacity(relocations.len());
            for relocation in relocations {
                let address = match relocation.r_sym(LE, false) {
                    0 => Some((layout.absolute_zero(), 0)),
                    index => addresses.get(index as usize).copied().flatten(),
                };
                let (symbol, base) = address.ok_or_else(unreadable)?;
                fixups.push(Fixup {
                    offset: relocation.r_offset.get(LE) as u32,
                    kind: relocation.r_type(LE, false),
                    symbol,
                    addend: base.wrapping_add(relocation.r_addend.get(LE)),
                });
            }
            let patched = header.info_link(LE);
            if Some(patched) == names {
                self.adopt_versions(layout, &fixups);
            } else if let Some(&Some(section)) = self.sections.get(patched.0) {
                layout.image.sections[section].fill(0, Vec::new(), fixups);
            }
        }
        Ok(())
    }

    /// Gives a declaration the name that `.symver` has given to the uses of its stand-in.
    fn adopt_versions(&self, layout: &mut Layout, uses: &[Fixup]) {
        for fixup in uses {
            let name = layout.image.symbols[fixup.symbol].name.clone();
            let Some(&global) = self.source.renamed.get(fixup.offset as usize / 8) else {
                continue;
            };
            if name.contains(&b'@') {
                layout.image.symbols[global.into()].name = name;
            }
        }
    }
}

fn add_sections(
    layout: &mut Layout,
    functions: &[Function],
    object: &Object,
) -> Option<Vec<Option<Section>>> {
    let owner = |name| Some(functions.get(numbered(name, OWN)?)?.global);
    let mut groups: Vec<Option<Group>> = vec![None; object.sections.len()];
    for header in object.sections.iter() {
        if let Some((flags, members)) = header.group(LE, object.bytes).ok()? {
            let index = SymbolIndex(header.sh_info(LE) as usize);
            let signature = match object.name(object.symbols.symbol(index).ok()?) {
                [] => object.section_name(object.sections.section(object.section_of(index)?).ok()?),
                name => name,
            };
            let group = match owner(signature) {
                Some(function) => layout.group_of(function)?,
                None => {
                    let signature = layout.symbol_named(signature);
                    layout.image.groups.push(GroupInfo {
                        signature,
                        is_comdat: flags.contains(elf::GRP_COMDAT),
                    })
                }
            };
            for member in members {
                *groups.get_mut(member.get(LE) as usize)? = Some(group);
            }
        }
    }

    // Nothing has been placed yet, so the module's own contents can follow the assembler's in these.
    let mut unclaimed = vec![".text", ".data", ".bss", ".note.GNU-stack"];
    let mut sections = Vec::with_capacity(groups.len());
    for (header, group) in object.sections.iter().zip(groups) {
        let name = object.section_name(header);
        let class = Class {
            kind: header.sh_type(LE),
            flags: header.sh_flags(LE).without(elf::SHF_GROUP),
            entry_size: header.sh_entsize(LE),
        };
        let is_bookkeeping = matches!(
            class.kind,
            elf::SHT_NULL
                | elf::SHT_SYMTAB
                | elf::SHT_SYMTAB_SHNDX
                | elf::SHT_STRTAB
                | elf::SHT_RELA
                | elf::SHT_GROUP
        );
        if is_bookkeeping || name == NAMES.as_bytes() {
            sections.push(None);
            continue;
        }
        let shared = unclaimed.iter().position(|it| it.as_bytes() == name);
        let section = match (owner(name), shared.filter(|_| group.is_none())) {
            (Some(function), _) => layout.own_code_section(function),
            (_, Some(index)) => layout.shared_section(unclaimed.remove(index), class),
            _ => layout.new_section(name.to_vec().into(), class, group),
        };
        layout.image.sections[section].reserve(header.sh_size(LE), header.sh_addralign(LE).max(1));
        sections.push(Some(section));
    }
    for (header, &section) in object.sections.iter().zip(&sections) {
        if let Some(section) = section
            && layout.image.sections[section]
                .class
                .has(elf::SHF_LINK_ORDER)
        {
            layout.image.sections[section].linked = *sections.get(header.link(LE).0)?;
        }
    }
    Some(sections)
}

/// Puts the assembled statements in the function's code, and returns where its entry is.
fn splice(
    function: &mut Function,
    marks: &[Option<(SectionIndex, u64)>],
    object: &Object,
) -> Option<(SectionIndex, usize)> {
    let (section, entry) = marks[0]?;
    let assembled = object.data(section)?.get(entry as usize..)?;
    let code = &mut function.code;
    let statements = std::mem::take(&mut code.assembly);
    let mut text = Vec::with_capacity(code.text.len());
    // Where each placeholder ends, before and after.
    let mut ends = vec![(0, 0)];
    for (statement, &mark) in statements.iter().zip(&marks[1..]) {
        let (_, end) = mark.filter(|&(other, _)| other == section)?;
        let (copied, _) = *ends.last()?;
        text.extend_from_slice(&code.text[copied as usize..statement.offset as usize]);
        text.extend_from_slice(assembled.get(text.len()..end.checked_sub(entry)? as usize)?);
        ends.push((statement.offset + 1, text.len() as u32));
    }
    text.extend_from_slice(&code.text[ends.last()?.0 as usize..]);
    code.text = text;
    code.move_offsets(|offset| {
        let (before, after) = ends[ends.partition_point(|&(before, _)| before <= offset) - 1];
        after + (offset - before)
    });
    Some((section, entry as usize))
}

/// Merges what the assembler knows of a symbol with what the module does.
fn add_symbol(
    layout: &mut Layout,
    name: &[u8],
    theirs: &Sym64<LE>,
    position: Option<(Section, u64)>,
) -> Result<Symbol> {
    let mut symbol = layout.symbol_named(name);
    let definition = match (position, theirs.st_shndx(LE)) {
        (Some((section, offset)), _) => Definition::At(section, offset),
        (_, elf::SHN_ABS) => Definition::Absolute(theirs.st_value(LE)),
        (_, elf::SHN_COMMON) => Definition::Common {
            alignment: theirs.st_value(LE),
        },
        _ => Definition::Undefined,
    };
    let is_taken = layout.image.symbols[symbol].definition != Definition::Undefined;
    let is_temporary = theirs.is_local() && name.starts_with(b".L");
    if definition != Definition::Undefined && is_taken {
        if !is_temporary {
            let name = String::from_utf8_lossy(name);
            let message = format!("{name:?} is defined both in the IR and in assembly text");
            return Err(Error::malformed(Origin::UNKNOWN, message));
        }
        symbol = layout.image.symbols.push(SymbolInfo::default());
    }
    let ours = &mut layout.image.symbols[symbol];
    ours.visibility = ours.visibility.max(theirs.st_visibility());
    if definition != Definition::Undefined || theirs.is_weak() && !ours.is_local() {
        ours.binding = theirs.st_bind();
    }
    if ours.kind == elf::STT_NOTYPE {
        ours.kind = theirs.st_type();
    }
    if is_taken && is_temporary {
        ours.definition = definition;
    } else if definition != Definition::Undefined {
        layout.define(symbol, definition, theirs.st_type(), theirs.st_size(LE));
    }
    Ok(symbol)
}

/// Makes `name`, which the assembler has put on the stand-in for `original`, a name of that.
fn add_alias(layout: &mut Layout, name: &[u8], theirs: &Sym64<LE>, original: Symbol) -> Symbol {
    let symbol = layout.symbol_named(name);
    if symbol != original {
        let original = layout.image.symbols[original].clone();
        layout.define(symbol, original.definition, original.kind, original.size);
        layout.image.symbols[symbol].binding = theirs.st_bind();
    }
    let ours = &mut layout.image.symbols[symbol];
    ours.visibility = ours.visibility.max(theirs.st_visibility());
    symbol
}
