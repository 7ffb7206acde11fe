//! An object before it is written: sections made of pieces, symbols, and the fixups between them.
//!
//! The ELF writer and the assembly printer both read this model, and it speaks in ELF's numbers.
//!
//! Ensures: everything is in source order, so nothing depends on the number of threads.
//! Cost: linear. What is serial is constant for each global; the work on bytes, relocations and tables
//! is spread over the pool.

mod functions;
mod layout;
mod maps;
mod sections;
mod symbols;
mod variables;

use std::borrow::Cow;

use object::elf;
use rayon::prelude::*;
use sheaf_core::store::{BitSet, Column};

pub(crate) use self::functions::Function;
pub(crate) use self::layout::Layout;
pub(crate) use self::sections::Class;
use crate::code::{RelocationKind, StackMaps};
use crate::stackmap;

/// Starts the name of a private global. Linkers leave such symbols out of their output.
const PRIVATE_PREFIX: &[u8] = b".L";

sheaf_core::handle! {
    pub(crate) struct Section;
    /// The first ones have the indices of the module's globals.
    pub(crate) struct Symbol;
    /// Sections that the linker keeps or drops together.
    pub(crate) struct Group;
}

#[derive(Debug, Default)]
pub(crate) struct Image<'m> {
    pub sections: Column<Section, SectionInfo<'m>>,
    pub symbols: Column<Symbol, SymbolInfo<'m>>,
    pub groups: Column<Group, GroupInfo>,
    /// The symbols that the object lists even if nothing refers to them.
    pub defined: Vec<Symbol>,
}

#[derive(Debug)]
pub(crate) struct SectionInfo<'m> {
    pub name: Cow<'m, [u8]>,
    pub class: Class,
    pub alignment: u64,
    pub size: u64,
    pub group: Option<Group>,
    /// The section that this one describes, and is dropped with.
    pub linked: Option<Section>,
    /// The symbol for its start.
    pub symbol: Symbol,
    /// By offset. Padding fills the gaps.
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GroupInfo {
    pub signature: Symbol,
    /// Whether the linker keeps just one group with this signature.
    pub is_comdat: bool,
}

/// A run of bytes in a section.
#[derive(Debug)]
pub(crate) struct Piece {
    pub offset: u64,
    pub content: Content,
    pub fixups: Vec<Fixup>,
}

#[derive(Debug)]
pub(crate) enum Content {
    Bytes(Vec<u8>),
    /// Records of `.llvm_stackmaps`. They are large, so they are encoded straight into the output.
    Records {
        maps: Box<StackMaps>,
        first_constant: u32,
    },
}

/// A field for the linker to fill in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    /// From the start of its piece.
    pub offset: u32,
    /// One of ELF's `R_X86_64_*`.
    pub kind: elf::RelocationType,
    pub symbol: Symbol,
    pub addend: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SymbolInfo<'m> {
    pub name: Cow<'m, [u8]>,
    pub definition: Definition,
    pub size: u64,
    pub binding: elf::SymbolBind,
    pub kind: elf::SymbolType,
    pub visibility: elf::SymbolVisibility,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Definition {
    #[default]
    Undefined,
    At(Section, u64),
    Absolute(u64),
    Common {
        alignment: u64,
    },
}

impl Image<'_> {
    /// The symbols that the object needs: the defined ones, then the others that it mentions.
    pub fn listed_symbols(&self) -> Vec<Symbol> {
        let mut listed = self.defined.clone();
        let mut is_listed = BitSet::with_capacity(self.symbols.len());
        for &symbol in &listed {
            is_listed.insert(symbol);
        }
        let pieces = self.sections.values().iter().flat_map(|it| &it.pieces);
        let mentioned = pieces.flat_map(|piece| &piece.fixups).map(|it| it.symbol);
        let signatures = self.groups.values().iter().map(|group| group.signature);
        signatures.chain(mentioned).for_each(|symbol| {
            if is_listed.insert(symbol) {
                listed.push(symbol);
            }
        });
        listed
    }
}

impl SectionInfo<'_> {
    pub fn has_fixups(&self) -> bool {
        self.pieces.iter().any(|piece| !piece.fixups.is_empty())
    }

    /// Makes room at the end and returns its offset.
    pub fn reserve(&mut self, size: u64, alignment: u64) -> u64 {
        self.alignment = self.alignment.max(alignment);
        let offset = self.size.saturating_add(alignment - 1) & !(alignment - 1);
        self.size = offset.saturating_add(size);
        offset
    }

    /// Fills room that was reserved.
    pub fn fill(&mut self, offset: u64, bytes: Vec<u8>, fixups: Vec<Fixup>) {
        self.pieces.push(Piece {
            offset,
            content: Content::Bytes(bytes),
            fixups,
        });
    }

    /// Adds `bytes` at the end and returns their offset.
    pub fn append(&mut self, bytes: Vec<u8>, alignment: u64, fixups: Vec<Fixup>) -> u64 {
        let offset = self.reserve(bytes.len() as u64, alignment);
        self.fill(offset, bytes, fixups);
        offset
    }
}

impl Piece {
    pub fn is_empty(&self) -> bool {
        matches!(&self.content, Content::Bytes(bytes) if bytes.is_empty())
    }

    /// Writes the piece, and `padding` after it, over the zeros in `out`.
    pub fn write(&self, out: &mut [u8], padding: u8) {
        match &self.content {
            Content::Bytes(bytes) => {
                let (start, rest) = out.split_at_mut(bytes.len());
                start.copy_from_slice(bytes);
                if padding != 0 {
                    rest.fill(padding);
                }
            }
            Content::Records {
                maps,
                first_constant,
            } => stackmap::llvm::write_records(maps, *first_constant, out),
        }
    }
}

impl Fixup {
    pub fn new(offset: u32, kind: RelocationKind, (symbol, addend): (Symbol, i64)) -> Self {
        Self {
            offset,
            kind: elf::RelocationType(kind as u32),
            symbol,
            addend,
        }
    }
}

impl SymbolInfo<'_> {
    pub fn is_local(&self) -> bool {
        self.binding == elf::STB_LOCAL
    }

    pub fn is_temporary(&self) -> bool {
        self.is_local() && self.name.starts_with(PRIVATE_PREFIX)
    }
}

/// Maps `items` in order, on the pool if the `bytes` that they stand for are worth waking it for.
pub(crate) fn in_parallel<T: Send, U: Send>(
    items: Vec<T>,
    bytes: usize,
    map: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    const WORTH_SHARING: usize = 64 << 10;
    if bytes < WORTH_SHARING {
        items.into_iter().map(map).collect()
    } else {
        items.into_par_iter().map(map).collect()
    }
}
