//! Writes DWARF 4: line tables, functions with their inlined frames, variables and types.
//!
//! Each compile unit describes all that it mentions, even what another unit has too, so units are
//! written in parallel and then joined.
//!
//! Requires: code has its final offsets. Nothing here changes it.
//! Cost: linear in the nodes that are reached, and in the lines times the depth of their scopes.

// gimli spells its constants as the standard does.
#![allow(non_upper_case_globals)]

mod entities;
mod expression;
mod functions;
mod unit;

use gimli::write::{EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use gimli::{LittleEndian, SectionId};
use rustc_hash::FxHashMap;
use sheaf_core::debug_info::{DebugKind, Field};
use sheaf_core::ir::{Global, Metadata, Module, Name};
use sheaf_core::store::Handle;
use sheaf_core::{Error, Origin, Result};

use self::unit::Unit;
use crate::code::RelocationKind;
use crate::image::{Class, Fixup, Function, Layout, Symbol, in_parallel};

/// Adds the debug sections, if the module has a compile unit.
pub(crate) fn add_sections(
    layout: &mut Layout,
    order: &[Global],
    functions: &[Function],
) -> Result<()> {
    let module = layout.module;
    let list = module.names.find("llvm.dbg.cu");
    let listed = module
        .named_metadata
        .iter()
        .find(|(name, _)| Some(*name) == list);
    let Some((_, nodes)) = listed else {
        return Ok(());
    };
    let mut units: Vec<_> = nodes.iter().map(|&node| (node, Vec::new())).collect();
    let indices: FxHashMap<_, _> = nodes.iter().copied().zip(0..).collect();
    for function in functions {
        let subprogram = attached(module, function.global).next();
        let unit = subprogram
            .and_then(|it| indices.get(&module.metadata.as_debug(it)?.node(Field::Unit)?));
        if let Some((subprogram, &unit)) = subprogram.zip(unit) {
            let (_, members): &mut (_, Vec<_>) = &mut units[unit];
            members.push((subprogram, function));
        }
    }
    units.retain(|&(node, _)| {
        let node = module
            .metadata
            .as_debug(node)
            .filter(|it| it.kind == DebugKind::CompileUnit);
        node.is_some_and(|node| node.is_true(Field::EmissionKind))
    });
    let variables: FxHashMap<_, _> = (order.iter().copied())
        .filter(|&global| module.globals[global].as_variable().is_some())
        .flat_map(|global| attached(module, global).map(move |node| (node, global)))
        .collect();

    let size = functions
        .iter()
        .map(|it| 64 * it.code.debug.lines.len())
        .sum();
    let written = in_parallel(units, size, |(node, functions)| {
        let mut unit = Unit::new(layout, node);
        unit.add_functions(&functions);
        unit.add_listed(node, &variables);
        let mut sections = Sections::new(Fragment::default());
        unit.finish().write(&mut sections).map(|()| sections)
    });
    for sections in written {
        let mut sections = sections.map_err(|error| {
            let message = format!("the module's debug information cannot be written: {error}");
            Error::unsupported(Origin::UNKNOWN, message)
        })?;
        join(layout, &mut sections);
    }
    Ok(())
}

/// The `!dbg` attachments of a global.
fn attached(module: &Module, global: Global) -> impl Iterator<Item = Metadata> {
    let attachments = module.globals[global].attachments.iter();
    attachments
        .filter(|it| it.kind == Name::DBG)
        .map(|it| it.node)
}

/// The address `symbol + addend`, or with `is_thread_local` its offset in the thread's block.
fn address((symbol, addend): (Symbol, i64), is_thread_local: bool) -> gimli::write::Address {
    gimli::write::Address::Symbol {
        symbol: 2 * symbol.index() + usize::from(is_thread_local),
        addend,
    }
}

/// One unit's part of a section.
#[derive(Clone)]
struct Fragment {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Default for Fragment {
    fn default() -> Self {
        Self {
            bytes: EndianVec::new(LittleEndian),
            relocations: Vec::new(),
        }
    }
}

impl RelocateWriter for Fragment {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// Appends a unit's fragments to the sections.
fn join(layout: &mut Layout, fragments: &mut Sections<Fragment>) {
    let parts = [
        (SectionId::DebugAbbrev, &mut fragments.debug_abbrev.0),
        (SectionId::DebugInfo, &mut fragments.debug_info.0),
        (SectionId::DebugLine, &mut fragments.debug_line.0),
        (SectionId::DebugRanges, &mut fragments.debug_ranges.0),
        (SectionId::DebugStr, &mut fragments.debug_str.0),
    ];
    let positions = parts.each_ref().map(|(id, fragment)| {
        let class = match id {
            SectionId::DebugStr => Class::UNLOADED.merged(1, true),
            _ => Class::UNLOADED,
        };
        let section = layout.shared_section(id.name(), class);
        let size = fragment.bytes.slice().len() as u64;
        (
            *id,
            (section, layout.image.sections[section].reserve(size, 1)),
        )
    });
    for ((_, fragment), (_, (section, offset))) in parts.into_iter().zip(positions) {
        let fixups = fragment.relocations.iter().map(|relocation| {
            let (kind, (symbol, base)) = match relocation.target {
                RelocationTarget::Symbol(number) => {
                    let kinds = [
                        RelocationKind::Absolute64,
                        RelocationKind::TlsModuleOffset64,
                    ];
                    (kinds[number % 2], (Symbol::new(number / 2), 0))
                }
                RelocationTarget::Section(wanted) => {
                    let found = positions.iter().find(|(id, _)| *id == wanted);
                    let (_, position) = found.expect("DWARF 4 needs no other section");
                    (RelocationKind::Absolute32, layout.address(*position))
                }
            };
            Fixup::new(
                relocation.offset as u32,
                kind,
                (symbol, base + relocation.addend),
            )
        });
        let fixups = fixups.collect();
        layout.image.sections[section].fill(offset, fragment.bytes.take(), fixups);
    }
}
