//! Adds the sections that a managed runtime reads: stack maps, fault maps and patchable entries.

use object::elf;
use sheaf_core::Result;
use sheaf_core::ir::Name;

use super::functions::Function;
use super::{Class, Content, Definition, Fixup, Layout, Piece, Section, Symbol};
use crate::code::RelocationKind;
use crate::stackmap::{compact, faults, llvm};

/// One of LLVM's two kinds of table.
#[derive(Clone, Copy)]
struct Format {
    section: &'static str,
    /// The local symbol at the start of an object's table.
    symbol: &'static str,
    alignment: u64,
}

const STACK_MAPS: Format = Format {
    section: ".llvm_stackmaps",
    symbol: "__LLVM_StackMaps",
    alignment: 8,
};

const FAULT_MAPS: Format = Format {
    section: ".llvm_faultmaps",
    symbol: "__LLVM_FaultMaps",
    alignment: 4,
};

impl Layout<'_> {
    pub(super) fn check_records(&self, function: &Function) -> Result<()> {
        let records = function.code.stack_maps.records.iter();
        match records.map(llvm::location_count).max() {
            Some(count) if count > llvm::MAX_LOCATIONS && self.options.stack_maps.has_llvm() => {
                let why = format!(
                    "a stack map record has {count} locations, and LLVM's format has room for {}; \
                     the compact format has no such limit",
                    llvm::MAX_LOCATIONS
                );
                Err(self.refuse(function.global, why))
            }
            _ => Ok(()),
        }
    }

    /// One table for each section of code, which the linker keeps as long as it keeps the code.
    pub(super) fn add_compact_maps(&mut self, mut maps: Vec<((Section, u64), compact::Encoded)>) {
        maps.sort_by_key(|&(entry, _)| entry);
        for functions in maps.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let ((code, _), _) = functions[0];
            let placed: Vec<_> = (functions.iter())
                .map(|((_, entry), maps)| (*entry, maps))
                .collect();
            let start = self.address((code, 0));
            let fixup = Fixup::new(compact::CODE_FIELD, RelocationKind::Relative32, start);
            let section = self.linked_section(".sheaf_stackmaps", Class::READ_ONLY, code);
            self.image.sections[section].append(compact::table(&placed), 4, vec![fixup]);
        }
    }

    pub(super) fn add_llvm_maps(&mut self, functions: &mut [Function]) {
        if !self.options.stack_maps.has_llvm() {
            return;
        }
        let has_records = |function: &Function| !function.code.stack_maps.records.is_empty();
        for (section, members) in self.tables(STACK_MAPS, functions, has_records) {
            let maps = members.iter().map(|&it| &functions[it].code.stack_maps);
            let head = llvm::head(&maps.collect::<Vec<_>>());
            let fields = (0..).map(llvm::address_field);
            let fixups = self.addresses(fields, &members, functions);
            let section = &mut self.image.sections[section];
            section.append(head, STACK_MAPS.alignment, fixups);
            let mut first_constant = 0;
            for member in members {
                let maps = Box::new(std::mem::take(&mut functions[member].code.stack_maps));
                let constants = maps.constants.len() as u32;
                let offset = section.reserve(llvm::size(&maps) as u64, 1);
                section.pieces.push(Piece {
                    offset,
                    content: Content::Records {
                        maps,
                        first_constant,
                    },
                    fixups: Vec::new(),
                });
                first_constant += constants;
            }
        }
    }

    pub(super) fn add_fault_maps(&mut self, functions: &[Function]) {
        let has_faults = |function: &Function| !function.code.faults.is_empty();
        for (section, members) in self.tables(FAULT_MAPS, functions, has_faults) {
            let lists = members.iter().map(|&it| &functions[it].code.faults[..]);
            let (bytes, fields) = faults::table(&lists.collect::<Vec<_>>());
            let fixups = self.addresses(fields, &members, functions);
            self.image.sections[section].append(bytes, FAULT_MAPS.alignment, fixups);
        }
    }

    /// Lists the functions that have patchable bytes at or before their entry.
    pub(super) fn add_patchable_entries(&mut self, functions: &[Function]) {
        let module = self.module;
        for function in functions {
            let [before, after] = [Name::PATCHABLE_PREFIX, Name::PATCHABLE_ENTRY]
                .map(|key| module.function_number(function.global, key).unwrap_or(0));
            if before > 0 || after > 0 {
                let start = (function.entry.0, function.entry.1 - u64::from(before));
                let fixup = Fixup::new(0, RelocationKind::Absolute64, self.address(start));
                let section = self.linked_section(
                    "__patchable_function_entries",
                    Class::WRITABLE,
                    function.entry.0,
                );
                self.image.sections[section].append(vec![0; 8], 8, vec![fixup]);
            }
        }
    }

    /// Makes a section for each table, and lists the indices of the functions that go in it.
    ///
    /// A function that the linker may drop gets a table that is dropped with it. But a module that
    /// reads its own table through the format's symbol expects to find all its functions there.
    fn tables(
        &mut self,
        format: Format,
        functions: &[Function],
        is_member: impl Fn(&Function) -> bool,
    ) -> Vec<(Section, Vec<usize>)> {
        let members = (0..functions.len()).filter(|&index| is_member(&functions[index]));
        let mut members = members.peekable();
        if members.peek().is_none() {
            return Vec::new();
        }
        let is_read_here = self.module.find_global(format.symbol).is_some();
        let (apart, together): (Vec<_>, Vec<_>) =
            members.partition(|&index| !is_read_here && self.stands_alone(functions[index].global));
        // The tables hold addresses, so in a position-independent program the loader writes to them.
        let class = Class::WRITABLE;
        let mut tables = Vec::new();
        if !together.is_empty() {
            let retained = class.with(elf::SHF_GNU_RETAIN);
            let section = self.new_section(format.section.as_bytes().into(), retained, None);
            tables.push((section, together));
        }
        for index in apart {
            let section = self.linked_section(format.section, class, functions[index].entry.0);
            tables.push((section, vec![index]));
        }
        let symbol = self.symbol_named(format.symbol.as_bytes());
        if self.image.symbols[symbol].definition == Definition::Undefined {
            self.image.symbols[symbol].binding = elf::STB_LOCAL;
            self.define(symbol, Definition::At(tables[0].0, 0), elf::STT_NOTYPE, 0);
        }
        tables
    }

    /// Puts the address of each member in its field.
    fn addresses(
        &self,
        fields: impl IntoIterator<Item = u32>,
        members: &[usize],
        functions: &[Function],
    ) -> Vec<Fixup> {
        let address = |function: &Function| {
            let symbol = Symbol::from(function.global);
            let is_grouped = self.image.sections[function.entry.0].group.is_some();
            // Another object's definition may win a weak symbol, and the table is not about that one.
            match self.image.symbols[symbol].binding {
                elf::STB_WEAK if !is_grouped => self.address(function.entry),
                _ => (symbol, 0),
            }
        };
        (members.iter().zip(fields))
            .map(|(&it, field)| {
                Fixup::new(field, RelocationKind::Absolute64, address(&functions[it]))
            })
            .collect()
    }
}
