//! Encodes the symbol table and its names.

use object::elf::{self, Sym64};
use object::{LittleEndian as LE, U16, U32, U64};
use sheaf_core::store::Column;

use crate::image::{Definition, Image, Section, Symbol, SymbolInfo};

pub(super) struct SymbolTable {
    pub entries: Vec<Sym64<LE>>,
    pub names: Vec<u8>,
    /// The section of each entry, if any has a number too large for the entry itself.
    pub wide_sections: Vec<[u8; 4]>,
    /// The entry of each symbol.
    pub numbers: Column<Symbol, u32>,
    pub local_count: u32,
    pub needs_gnu_abi: bool,
}

impl SymbolTable {
    pub fn new(image: &Image, section_numbers: &Column<Section, u32>) -> Self {
        let listed = image.listed_symbols();
        let name_bytes = listed.iter().map(|&it| image.symbols[it].name.len() + 1);
        let mut table = Self {
            entries: Vec::with_capacity(1 + listed.len()),
            names: Vec::with_capacity(1 + name_bytes.sum::<usize>()),
            wide_sections: Vec::new(),
            numbers: Column::filled(image.symbols.len(), 0),
            local_count: 0,
            needs_gnu_abi: false,
        };
        table.entries.push(Sym64::default());
        table.names.push(0);
        for is_local in [true, false] {
            table.local_count = table.entries.len() as u32;
            for &symbol in &listed {
                let info = &image.symbols[symbol];
                if (info.binding == elf::STB_LOCAL) == is_local {
                    table.numbers[symbol] = table.entries.len() as u32;
                    table.add(info, section_numbers);
                }
            }
        }
        if !table.wide_sections.is_empty() {
            table.wide_sections.resize(table.entries.len(), [0; 4]);
        }
        table
    }

    fn add(&mut self, symbol: &SymbolInfo, section_numbers: &Column<Section, u32>) {
        let (section, value) = match symbol.definition {
            Definition::Undefined => (elf::SHN_UNDEF, 0),
            Definition::Absolute(value) => (elf::SHN_ABS, value),
            Definition::Common { alignment } => (elf::SHN_COMMON, alignment),
            Definition::At(section, offset) => {
                let number = section_numbers[section];
                let narrow = elf::SymbolSection::new(number);
                if narrow == elf::SHN_XINDEX {
                    self.wide_sections.resize(self.entries.len(), [0; 4]);
                    self.wide_sections.push(number.to_le_bytes());
                }
                (narrow, offset)
            }
        };
        let mut name = 0;
        if !symbol.name.is_empty() {
            name = self.names.len() as u32;
            self.names.extend_from_slice(&symbol.name);
            self.names.push(0);
        }
        self.needs_gnu_abi |=
            symbol.kind == elf::STT_GNU_IFUNC || symbol.binding == elf::STB_GNU_UNIQUE;
        self.entries.push(Sym64 {
            st_name: U32::new(LE, name),
            st_info: symbol.binding | symbol.kind,
            st_other: symbol.visibility.into(),
            st_shndx: U16::new(LE, section),
            st_value: U64::new(LE, value),
            st_size: U64::new(LE, symbol.size),
        });
    }
}
