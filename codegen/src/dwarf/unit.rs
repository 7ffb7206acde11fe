//! A compile unit while it is built: its tree of entries, its files and its strings.

use gimli::constants::*;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList,
    UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;
use sheaf_core::debug_info::{DebugNode, Field};
use sheaf_core::ir::{Metadata, Module, Name};
use sheaf_core::limits;

use super::address;
use crate::image::{Layout, Section};

const ENCODING: Encoding = Encoding {
    address_size: 8,
    format: Format::Dwarf32,
    version: 4,
};

/// An entry, and how deep it lies in the tree.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub id: UnitEntryId,
    depth: usize,
}

/// A run of code.
pub(super) type Extent = (Section, std::ops::Range<u64>);

pub(super) struct Unit<'a> {
    pub layout: &'a Layout<'a>,
    pub module: &'a Module,
    pub dwarf: DwarfUnit,
    pub root: Entry,
    /// The entry of each type, namespace, function and the like.
    pub entries: FxHashMap<Metadata, Entry>,
    /// The entries whose attributes and children are still to be written.
    pub pending: Vec<(Entry, &'a DebugNode)>,
    files: FxHashMap<Option<Metadata>, FileId>,
}

/// DWARF's strings end at a zero byte, and an empty one would end the list of files.
fn path(module: &Module, file: Option<&DebugNode>, field: Field, otherwise: &str) -> Vec<u8> {
    let text = file
        .and_then(|it| it.string(field))
        .map(|it| c_string(module, it));
    text.filter(|it| !it.is_empty())
        .unwrap_or(otherwise.as_bytes())
        .to_vec()
}

fn c_string(module: &Module, name: Name) -> &[u8] {
    module.names[name]
        .split(|&byte| byte == 0)
        .next()
        .unwrap_or_default()
}

impl<'a> Unit<'a> {
    pub fn new(layout: &'a Layout<'a>, node: Metadata) -> Self {
        let module = layout.module;
        let node = module.metadata.as_debug(node).expect("a compile unit");
        let file = node
            .node(Field::File)
            .and_then(|it| module.metadata.as_debug(it));
        let directory = path(module, file, Field::Directory, ".");
        let name = path(module, file, Field::Filename, "<unknown>");
        let mut dwarf = DwarfUnit::new(ENCODING);
        dwarf.unit.line_program = LineProgram::new(
            ENCODING,
            LineEncoding::default(),
            LineString::String(directory.clone()),
            None,
            LineString::String(name.clone()),
            None,
        );
        let root = Entry {
            id: dwarf.unit.root(),
            depth: 0,
        };
        let mut unit = Self {
            layout,
            module,
            dwarf,
            root,
            entries: FxHashMap::default(),
            pending: Vec::new(),
            files: FxHashMap::default(),
        };
        unit.set_string(root, DW_AT_producer, node.string(Field::Producer));
        if let Some(language) = language(node) {
            unit.set(root, DW_AT_language, AttributeValue::Language(language));
        }
        unit.set(root, DW_AT_name, AttributeValue::String(name));
        unit.set(root, DW_AT_comp_dir, AttributeValue::String(directory));
        // Lists of ranges count from here.
        unit.set(
            root,
            DW_AT_low_pc,
            AttributeValue::Address(Address::Constant(0)),
        );
        unit
    }

    pub fn finish(mut self) -> DwarfUnit {
        while let Some((entry, node)) = self.pending.pop() {
            self.describe(entry, node);
        }
        self.dwarf
    }

    pub fn node(&self, node: Metadata) -> Option<&'a DebugNode> {
        self.module.metadata.as_debug(node)
    }

    /// The debug nodes in a tuple.
    pub fn members(
        &self,
        tuple: Option<Metadata>,
    ) -> impl Iterator<Item = (Metadata, &'a DebugNode)> + use<'a> {
        let module = self.module;
        let members = tuple.into_iter().flat_map(|it| module.metadata.members(it));
        members.filter_map(move |&member| Some((member?, module.metadata.as_debug(member?)?)))
    }

    /// Adds a child of `parent`, or a sibling where the tree would grow too deep for the writer,
    /// which recurses.
    pub fn add(&mut self, parent: Entry, tag: DwTag) -> Entry {
        let unit = &mut self.dwarf.unit;
        let (id, depth) = match unit.get(parent.id).parent() {
            Some(grandparent) if parent.depth >= limits::NESTING => (grandparent, parent.depth),
            _ => (parent.id, parent.depth + 1),
        };
        Entry {
            id: unit.add(id, tag),
            depth,
        }
    }

    pub fn set(&mut self, entry: Entry, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry.id).set(name, value);
    }

    pub fn has(&self, entry: Entry, name: DwAt) -> bool {
        self.dwarf.unit.get(entry.id).get(name).is_some()
    }

    pub fn set_flag(&mut self, entry: Entry, name: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, name, AttributeValue::FlagPresent);
        }
    }

    /// Zero means that nothing is said.
    pub fn set_number(&mut self, entry: Entry, name: DwAt, number: Option<u64>) {
        if let Some(number @ 1..) = number {
            self.set(entry, name, AttributeValue::Udata(number));
        }
    }

    pub fn set_string(&mut self, entry: Entry, name: DwAt, text: Option<Name>) {
        if let Some(text) = text {
            let id = self.dwarf.strings.add(c_string(self.module, text));
            self.set(entry, name, AttributeValue::StringRef(id));
        }
    }

    pub fn set_file(&mut self, entry: Entry, name: DwAt, file: Option<Metadata>) {
        if file.is_some() {
            let id = self.file(file);
            self.set(entry, name, AttributeValue::FileIndex(Some(id)));
        }
    }

    pub fn file(&mut self, file: Option<Metadata>) -> FileId {
        let (module, program) = (self.module, &mut self.dwarf.unit.line_program);
        *self.files.entry(file).or_insert_with(|| {
            let file = file.and_then(|it| module.metadata.as_debug(it));
            let directory = match path(module, file, Field::Directory, "") {
                directory if directory.is_empty() => program.default_directory(),
                directory => program.add_directory(LineString::String(directory)),
            };
            let name = path(module, file, Field::Filename, "<unknown>");
            program.add_file(LineString::String(name), directory, None)
        })
    }

    /// Says which code belongs to `entry`.
    pub fn set_extents(&mut self, entry: Entry, extents: &[Extent]) {
        let layout = self.layout;
        let start =
            |(section, range): &Extent| address(layout.address((*section, range.start)), false);
        let length = |(_, range): &Extent| range.end - range.start;
        match extents {
            [] => {}
            [only] if entry.depth > 0 => {
                self.set(entry, DW_AT_low_pc, AttributeValue::Address(start(only)));
                self.set(
                    entry,
                    DW_AT_high_pc,
                    AttributeValue::Data4(length(only) as u32),
                );
            }
            _ => {
                let ranges = extents.iter().map(|extent| Range::StartLength {
                    begin: start(extent),
                    length: length(extent),
                });
                let list = self.dwarf.unit.ranges.add(RangeList(ranges.collect()));
                self.set(entry, DW_AT_ranges, AttributeValue::RangeListRef(list));
            }
        }
    }
}

/// The unit's language, as debuggers know it that are older than the newest numbers.
fn language(unit: &DebugNode) -> Option<DwLang> {
    Some(
        match (
            unit.number(Field::Language),
            unit.number(Field::SourceLanguageName),
        ) {
            (Some(0x2c), _) | (None, Some(3)) => DW_LANG_C11,
            (Some(0x2a | 0x2b), _) | (None, Some(4)) => DW_LANG_C_plus_plus_14,
            (None, Some(25)) => DW_LANG_Rust,
            (language, _) => DwLang(language? as u16),
        },
    )
}
