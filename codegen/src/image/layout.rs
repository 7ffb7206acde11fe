//! Builds the image of a module: first gives everything its place, then fills the places in.

use std::borrow::Cow;

use object::elf;
use rustc_hash::FxHashMap;
use sheaf_core::ir::{Comdat, Global, Module};
use sheaf_core::store::{BitSet, Column};
use sheaf_core::{Error, Origin, Result};

use super::{Class, Definition, Function, Group, Image, Section, Symbol};
use crate::code::{Code, Label};
use crate::{Options, RelocationModel, assembly, dwarf};

/// The largest object that is written, as its bytes are all in memory.
pub(super) const MAX_OBJECT_BYTES: u64 = 1 << 32;

/// A section's name, group and type.
type SectionKey<'m> = (Cow<'m, [u8]>, Option<Group>, elf::SectionType);

/// An image that is being built.
pub(crate) struct Layout<'m> {
    pub module: &'m Module,
    pub options: &'m Options,
    pub image: Image<'m>,
    /// The sections that any number of globals may join.
    pub(super) shared: FxHashMap<SectionKey<'m>, Section>,
    pub(super) groups: Column<Comdat, Option<Group>>,
    /// The symbols that are named by code or assembly and are no global's.
    pub(super) foreign: FxHashMap<Vec<u8>, Symbol>,
    /// The members of `llvm.used`.
    pub(super) retained: BitSet<Global>,
    /// The blocks whose address is taken, by function and sorted by name.
    pub(super) labels: FxHashMap<Global, Vec<Label>>,
    /// Whether the object may become part of a shared library.
    pub(super) is_for_library: bool,
}

impl<'m> Image<'m> {
    /// Lays out the globals of `module`, and `functions` in this order. Also gives what is left of those.
    pub fn new(
        module: &'m Module,
        functions: Vec<(Global, Box<Code>)>,
        options: &'m Options,
    ) -> Result<(Self, Vec<Function>)> {
        let order = module.globals.in_order(&module.names);
        let mut layout = Layout {
            module,
            options,
            image: Image::default(),
            shared: FxHashMap::default(),
            groups: Column::filled(module.comdats.len(), None),
            foreign: FxHashMap::default(),
            retained: BitSet::with_capacity(module.globals.bound()),
            labels: FxHashMap::default(),
            is_for_library: options.relocation_model == RelocationModel::Pic
                && module.flag("PIE Level").is_none(),
        };
        layout.declare_symbols(&order)?;
        layout.find_retained();
        let mut functions = layout.prepare_functions(functions)?;
        let assembled = assembly::assemble(&mut layout, &mut functions)?;
        layout.place_functions(&mut functions);
        let variables = layout.place_variables(&order)?;
        layout.define_aliases(&order)?;
        if let Some(assembled) = assembled {
            assembled.link(&mut layout, &functions)?;
        }
        layout.link_associated(&order);
        layout.add_constructors()?;
        layout.fill_variables(variables)?;
        dwarf::add_sections(&mut layout, &order, &functions)?;
        layout.fill_functions(&mut functions)?;
        Ok((layout.finish()?, functions))
    }
}

impl<'m> Layout<'m> {
    /// Says that `global` cannot be written, and why.
    #[cold]
    pub fn refuse(&self, global: Global, why: impl std::fmt::Display) -> Error {
        let message = format!("in {}: {why}", self.module.display_global(global));
        Error::unsupported(self.module.globals[global].origin, message)
    }

    fn finish(mut self) -> Result<Image<'m>> {
        // Without this section, the linker would make the stack executable.
        self.shared_section(".note.GNU-stack", Class::UNLOADED);
        let mut total = 0u64;
        for section in self.image.sections.values_mut() {
            section
                .pieces
                .sort_by_key(|piece| (piece.offset, !piece.is_empty()));
            if section.class.kind != elf::SHT_NOBITS {
                total = total.saturating_add(section.size);
            }
            if total > MAX_OBJECT_BYTES || section.size > i64::MAX as u64 {
                let name = String::from_utf8_lossy(&section.name);
                let message = match total > MAX_OBJECT_BYTES {
                    true => format!("section {name:?} takes the object past the limit of 4 GiB"),
                    false => format!("section {name:?} is larger than the address space"),
                };
                return Err(Error::unsupported(Origin::UNKNOWN, message));
            }
        }
        for symbol in self.image.symbols.values_mut() {
            // Such as a function that was left out, which the linker will report if it is used.
            if symbol.definition == Definition::Undefined && symbol.is_local() {
                symbol.binding = elf::STB_GLOBAL;
            }
        }
        Ok(self.image)
    }
}
