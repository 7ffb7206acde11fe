//! Writes a relocatable ELF object for x86-64.
//!
//! The file is planned first, in time linear in sections, symbols and relocations. Its parts are then
//! written in parallel, each to its own slice of the output. The structures are those of `object`, but
//! not its writer, which is serial and hashes and sorts every name.

mod symbols;

use object::elf::{self, FileHeader64, Rela64, SectionHeader64};
use object::{I64, LittleEndian as LE, U16, U32, U64, bytes_of};
use sheaf_core::store::{Column, Handle};

use self::symbols::SymbolTable;
use crate::image::{Image, Piece, Section, in_parallel};

const RELOCATION_BYTES: usize = size_of::<Rela64<LE>>();

/// A part of the file.
enum Part<'a> {
    Bytes(&'a [u8]),
    /// A piece of a section, followed by this byte up to the next.
    Piece(&'a Piece, u8),
    Relocations(&'a Piece),
}

/// Where everything goes.
struct Plan<'a> {
    /// With their offsets, which rise, and sizes.
    parts: Vec<(usize, usize, Part<'a>)>,
    size: usize,
    headers: Vec<SectionHeader64<LE>>,
    section_names: Vec<u8>,
}

/// The fields of a section header that say what the section is.
#[derive(Default)]
struct Header {
    name: u32,
    kind: elf::SectionType,
    flags: elf::SectionFlags,
    link: u32,
    info: u32,
    alignment: u64,
    entry_size: u64,
}

pub(crate) fn write(image: &Image) -> Vec<u8> {
    // Groups must precede their members. Each section is followed by its relocations, if it has any.
    let mut next = 1 + image.groups.len() as u32;
    let numbers: Column<Section, u32> = (image.sections.values().iter())
        .map(|section| {
            let number = next;
            next += 1 + u32::from(section.has_fixups());
            number
        })
        .collect();
    let symbol_table = next;
    let symbols = SymbolTable::new(image, &numbers);

    let mut groups = vec![elf::GRP_COMDAT.0.to_le_bytes().to_vec(); image.groups.len()];
    for (id, section) in image.sections.iter() {
        if let Some(group) = section.group {
            let members = numbers[id]..=numbers[id] + u32::from(section.has_fixups());
            groups[group.index()].extend(members.flat_map(u32::to_le_bytes));
        }
    }

    let sections = image.sections.values();
    let name_bytes: usize = sections
        .iter()
        .map(|it| it.name.len() + ".rela ".len())
        .sum();
    let pieces: usize = sections.iter().map(|it| it.pieces.len()).sum();
    let mut plan = Plan {
        size: size_of::<FileHeader64<LE>>(),
        section_names: Vec::with_capacity(name_bytes + 64),
        headers: Vec::with_capacity(next as usize + 4),
        parts: Vec::with_capacity(2 * pieces + groups.len() + 4),
    };
    plan.name(b"");
    plan.add_header(Header::default(), 0, 0);
    let group_name = plan.name(b".group");
    for (group, members) in image.groups.values().iter().zip(&mut groups) {
        if !group.is_comdat {
            members[0] = 0;
        }
        let header = Header {
            name: group_name,
            kind: elf::SHT_GROUP,
            link: symbol_table,
            info: symbols.numbers[group.signature],
            alignment: 4,
            entry_size: 4,
            ..Header::default()
        };
        plan.add_table(header, members);
    }
    for id in image.sections.keys() {
        plan.add_section(image, id, &numbers, symbol_table);
    }
    plan.add_symbols(&symbols, symbol_table);
    plan.write(&symbols)
}

impl<'a> Plan<'a> {
    fn name(&mut self, name: &[u8]) -> u32 {
        let start = self.section_names.len() as u32;
        self.section_names.extend_from_slice(name);
        self.section_names.push(0);
        start
    }

    fn add_part(&mut self, size: usize, part: Part<'a>) {
        self.parts.push((self.size, size, part));
        self.size += size;
    }

    /// Pads the file and returns its size.
    fn align(&mut self, alignment: u64) -> usize {
        // The linker aligns a section in memory, so the file need only suit those who map it.
        self.size = self.size.next_multiple_of(alignment.clamp(1, 64) as usize);
        self.size
    }

    fn add_header(&mut self, header: Header, offset: usize, size: u64) {
        self.headers.push(SectionHeader64 {
            sh_name: U32::new(LE, header.name),
            sh_type: U32::new(LE, header.kind),
            sh_flags: U64::new(LE, header.flags),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, offset as u64),
            sh_size: U64::new(LE, size),
            sh_link: U32::new(LE, header.link),
            sh_info: U32::new(LE, header.info),
            sh_addralign: U64::new(LE, header.alignment),
            sh_entsize: U64::new(LE, header.entry_size),
        });
    }

    fn add_table(&mut self, header: Header, bytes: &'a [u8]) {
        let offset = self.align(header.alignment);
        self.add_part(bytes.len(), Part::Bytes(bytes));
        self.add_header(header, offset, bytes.len() as u64);
    }

    fn add_section(
        &mut self,
        image: &'a Image,
        id: Section,
        numbers: &Column<Section, u32>,
        symbol_table: u32,
    ) {
        let section = &image.sections[id];
        let group_flag = section.group.map_or_default(|_| elf::SHF_GROUP);
        let relocations_name = self.section_names.len() as u32;
        if section.has_fixups() {
            self.section_names.extend(b".rela");
        }
        let header = Header {
            name: self.name(&section.name),
            kind: section.class.kind,
            flags: section.class.flags | group_flag,
            link: section.linked.map_or(0, |linked| numbers[linked]),
            info: 0,
            alignment: section.alignment,
            entry_size: section.class.entry_size,
        };
        let offset = self.align(section.alignment);
        self.add_header(header, offset, section.size);
        if section.class.kind != elf::SHT_NOBITS {
            let ends =
                (section.pieces.iter().skip(1).map(|next| next.offset)).chain([section.size]);
            for (piece, end) in section.pieces.iter().zip(ends) {
                self.size = offset + piece.offset as usize;
                let part = Part::Piece(piece, section.class.padding());
                self.add_part((end - piece.offset) as usize, part);
            }
            self.size = offset + section.size as usize;
        }

        if section.has_fixups() {
            let offset = self.align(8);
            for piece in section.pieces.iter().filter(|it| !it.fixups.is_empty()) {
                let size = piece.fixups.len() * RELOCATION_BYTES;
                self.add_part(size, Part::Relocations(piece));
            }
            let header = Header {
                name: relocations_name,
                kind: elf::SHT_RELA,
                flags: elf::SHF_INFO_LINK | group_flag,
                link: symbol_table,
                info: numbers[id],
                alignment: 8,
                entry_size: RELOCATION_BYTES as u64,
            };
            self.add_header(header, offset, (self.size - offset) as u64);
        }
    }

    /// Adds the symbol table as section `number`, and the tables that go with it.
    fn add_symbols(&mut self, symbols: &'a SymbolTable, number: u32) {
        let header = Header {
            name: self.name(b".symtab"),
            kind: elf::SHT_SYMTAB,
            link: number + 1,
            info: symbols.local_count,
            alignment: 8,
            entry_size: size_of::<elf::Sym64<LE>>() as u64,
            ..Header::default()
        };
        self.add_table(header, object::bytes_of_slice(&symbols.entries));
        let header = self.strings(b".strtab");
        self.add_table(header, &symbols.names);
        if !symbols.wide_sections.is_empty() {
            let header = Header {
                name: self.name(b".symtab_shndx"),
                kind: elf::SHT_SYMTAB_SHNDX,
                link: number,
                alignment: 4,
                entry_size: 4,
                ..Header::default()
            };
            self.add_table(header, symbols.wide_sections.as_flattened());
        }
    }

    fn strings(&mut self, name: &[u8]) -> Header {
        Header {
            name: self.name(name),
            kind: elf::SHT_STRTAB,
            alignment: 1,
            ..Header::default()
        }
    }

    fn write(mut self, symbols: &SymbolTable) -> Vec<u8> {
        let header = self.strings(b".shstrtab");
        let (names_offset, names_size) = (self.size, self.section_names.len());
        self.add_header(header, names_offset, names_size as u64);
        let headers_offset = (names_offset + names_size).next_multiple_of(8);
        let file_header = self.file_header(headers_offset, symbols.needs_gnu_abi);
        let headers = object::bytes_of_slice(&self.headers);

        let mut file = vec![0; headers_offset + headers.len()];
        file[..size_of_val(&file_header)].copy_from_slice(bytes_of(&file_header));
        file[names_offset..][..names_size].copy_from_slice(&self.section_names);
        file[headers_offset..].copy_from_slice(headers);

        let (mut rest, mut taken) = (&mut file[..], 0);
        let jobs = self.parts.into_iter().map(|(offset, size, part)| {
            let (out, after) = std::mem::take(&mut rest)[offset - taken..].split_at_mut(size);
            (rest, taken) = (after, offset + size);
            (part, out)
        });
        in_parallel(jobs.collect(), self.size, |(part, out)| match part {
            Part::Bytes(bytes) => out.copy_from_slice(bytes),
            Part::Piece(piece, padding) => piece.write(out, padding),
            Part::Relocations(piece) => write_relocations(piece, symbols, out),
        });
        file
    }

    /// Numbers that the file header has no room for go in the first section header.
    fn file_header(&mut self, headers_offset: usize, needs_gnu_abi: bool) -> FileHeader64<LE> {
        let count = self.headers.len() as u32;
        let (mut section_count, names) = (count as u16, elf::SymbolSection::new(count - 1));
        if count >= elf::SHN_LORESERVE.into() {
            section_count = 0;
            self.headers[0].sh_size = U64::new(LE, count.into());
        }
        if names == elf::SHN_XINDEX {
            self.headers[0].sh_link = U32::new(LE, count - 1);
        }
        // The GNU linker reads the flag as something else in an object of no particular system.
        let retains = |it: &SectionHeader64<LE>| it.sh_flags.get(LE).contains(elf::SHF_GNU_RETAIN);
        let is_gnu = needs_gnu_abi || self.headers.iter().any(retains);
        FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: if is_gnu {
                    elf::ELFOSABI_GNU
                } else {
                    elf::ELFOSABI_NONE
                },
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_REL),
            e_machine: U16::new(LE, elf::EM_X86_64),
            e_version: U32::new(LE, elf::EV_CURRENT.0.into()),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, 0),
            e_shoff: U64::new(LE, headers_offset as u64),
            e_flags: U32::default(),
            e_ehsize: U16::new(LE, size_of::<FileHeader64<LE>>() as u16),
            e_phentsize: U16::new(LE, 0),
            e_phnum: U16::new(LE, 0),
            e_shentsize: U16::new(LE, size_of::<SectionHeader64<LE>>() as u16),
            e_shnum: U16::new(LE, section_count),
            e_shstrndx: U16::new(LE, names),
        }
    }
}

fn write_relocations(piece: &Piece, symbols: &SymbolTable, out: &mut [u8]) {
    let slots = out.as_chunks_mut::<RELOCATION_BYTES>().0;
    for (fixup, slot) in piece.fixups.iter().zip(slots) {
        let symbol = symbols.numbers[fixup.symbol];
        slot.copy_from_slice(bytes_of(&Rela64 {
            r_offset: U64::new(LE, piece.offset + u64::from(fixup.offset)),
            r_info: Rela64::r_info(LE, false, symbol, fixup.kind),
            r_addend: I64::new(LE, fixup.addend),
        }));
    }
}
