//! The stack maps of a program, searched by return address.

use std::ops::Range;

use crate::record::{Either, Lists};
use crate::{Error, Record, compact, llvm};

/// A way to encode stack maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// LLVM's, version 3.
    Llvm,
    /// Sheaf's own.
    Compact,
}

impl Format {
    /// The name of the ELF section that holds it.
    pub fn section(self) -> &'static str {
        match self {
            Self::Llvm => ".llvm_stackmaps",
            Self::Compact => ".sheaf_stackmaps",
        }
    }
}

/// The stack maps of any number of modules, in either format.
///
/// A compact section is searched where it lies: adding it reads one header for each table, of which
/// an object has one for each section of code. A section in LLVM's format is indexed record by record.
#[derive(Debug, Default)]
pub struct StackMaps<'a> {
    /// By address.
    tables: Vec<compact::Table<'a>>,
    /// By address.
    records: Vec<Record<'a>>,
}

impl<'a> StackMaps<'a> {
    /// No maps yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a section of the running program.
    pub fn add(&mut self, format: Format, section: &'a [u8]) -> Result<(), Error> {
        self.add_at(format, section, section.as_ptr() as u64)
    }

    /// Adds a copy of a section, with its relocations applied, whose original lies at `address`.
    /// After an error nothing has been added.
    pub fn add_at(&mut self, format: Format, section: &'a [u8], address: u64) -> Result<(), Error> {
        let (mut tables, mut records) = (Vec::new(), Vec::new());
        let mut offset = 0;
        while let Some(bytes @ &[version, ..]) = section.get(offset..) {
            let size = match (format, version) {
                // The linker may leave padding between the tables of two objects.
                (_, 0) => Some(1),
                (Format::Llvm, llvm::VERSION) => llvm::read_table(bytes, &mut records),
                (Format::Compact, compact::VERSION) => {
                    let table = compact::Table::new(bytes, address.wrapping_add(offset as u64));
                    tables.extend(table);
                    table.map(|table| table.size())
                }
                _ => {
                    return Err(Error::Version {
                        format,
                        offset,
                        version,
                    });
                }
            };
            offset += size.ok_or(Error::Damaged { format, offset })?;
        }
        merge(&mut self.tables, tables, |table| table.first);
        merge(&mut self.records, records, |record| record.address);
        Ok(())
    }

    /// Forgets the maps of the code in `addresses`, as before its module is freed.
    pub fn remove(&mut self, addresses: Range<u64>) {
        self.tables.retain(|it| !addresses.contains(&it.first));
        self.records.retain(|it| !addresses.contains(&it.function));
    }

    /// The record at `address`, or the first if there are several.
    pub fn find(&self, address: u64) -> Option<Record<'a>> {
        let tables = self.tables.partition_point(|table| table.first <= address);
        let compact = self.tables[..tables].last();
        compact.and_then(|table| table.find(address)).or_else(|| {
            let before = self.records.partition_point(|it| it.address < address);
            let record = self.records.get(before).copied();
            record.filter(|record| record.address == address)
        })
    }

    /// Every record that was added in `format`, by address.
    pub fn records(&self, format: Format) -> impl Iterator<Item = Record<'a>> {
        match format {
            Format::Llvm => Either::Llvm(self.records.iter().copied()),
            Format::Compact => {
                Either::Compact(self.tables.iter().flat_map(|it| it.records()).flatten())
            }
        }
    }

    /// Whether every compact record can be decoded to its end. Damage never makes a lookup panic,
    /// but it cuts lists short, so ask this of maps from a file that you do not trust.
    pub fn is_sound(&self) -> bool {
        let mut records = self.tables.iter().flat_map(|table| table.records());
        records.all(|record| match record.map(|record| record.lists) {
            Some(Lists::Compact(lists)) => lists.check().is_some(),
            _ => false,
        })
    }
}

/// Keeps `all` sorted. Only the part that overlaps `added` is sorted again.
fn merge<T>(all: &mut Vec<T>, added: Vec<T>, key: impl Fn(&T) -> u64) {
    if let Some(lowest) = added.iter().map(&key).min() {
        let settled = all.partition_point(|item| key(item) <= lowest);
        all.extend(added);
        all[settled..].sort_by_key(key);
    }
}
