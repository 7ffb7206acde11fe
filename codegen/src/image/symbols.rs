//! Gives globals their symbols, and says how a fixup refers to an address.

use std::borrow::Cow;

use object::elf;
use sheaf_core::ir::{Global, GlobalKind, Linkage, Metadata, Name, Visibility};
use sheaf_core::store::{BitSet, Handle};
use sheaf_core::{Error, Result};

use super::{Definition, Layout, PRIVATE_PREFIX, Section, Symbol, SymbolInfo};
use crate::constants::{self, Anchor, Symbolic};

impl From<Global> for Symbol {
    fn from(global: Global) -> Self {
        Self::new(global.index())
    }
}

impl<'m> Layout<'m> {
    pub(super) fn declare_symbols(&mut self, order: &[Global]) -> Result<()> {
        let module = self.module;
        let symbols = &mut self.image.symbols;
        // Each comdat and many functions bring a section, and so its symbol.
        symbols.reserve(2 * module.globals.bound());
        symbols.resize(module.globals.bound(), SymbolInfo::default());
        let mut unnamed = 0;
        for &global in order {
            let info = &module.globals[global];
            let is_private = info.linkage == Linkage::Private && info.as_function().is_none();
            let name: Cow<[u8]> = match module.symbol(global) {
                [] => {
                    unnamed += 1;
                    let prefix = if is_private { ".L" } else { "" };
                    format!("{prefix}__unnamed_{unnamed}").into_bytes().into()
                }
                // This byte asks for the name as it is.
                [1, name @ ..] => name.into(),
                name if is_private => [PRIVATE_PREFIX, name].concat().into(),
                name => name.into(),
            };
            let section = info.section.map_or(&[][..], |name| &module.names[name]);
            if name.contains(&0) || section.contains(&0) {
                let global = module.display_global(global);
                let message = format!("the name or section of {global} holds a zero byte");
                return Err(Error::unsupported(info.origin, message));
            }
            symbols[global.into()] = SymbolInfo {
                name,
                binding: match info.linkage {
                    Linkage::Private | Linkage::Internal => elf::STB_LOCAL,
                    Linkage::LinkOnce
                    | Linkage::LinkOnceOdr
                    | Linkage::Weak
                    | Linkage::WeakOdr
                    | Linkage::ExternWeak => elf::STB_WEAK,
                    _ => elf::STB_GLOBAL,
                },
                kind: info.thread_local.map_or(elf::STT_NOTYPE, |_| elf::STT_TLS),
                visibility: match info.visibility {
                    Visibility::Default => elf::STV_DEFAULT,
                    Visibility::Hidden => elf::STV_HIDDEN,
                    Visibility::Protected => elf::STV_PROTECTED,
                },
                ..SymbolInfo::default()
            };
        }
        if let Some(file) = module.source_filename {
            let path = &module.names[file];
            let name = path.rsplit(|&byte| matches!(byte, b'/' | 0)).next();
            let symbol = symbols.push(SymbolInfo {
                name: name.unwrap_or(path).into(),
                ..SymbolInfo::default()
            });
            self.define(symbol, Definition::Absolute(0), elf::STT_FILE, 0);
        }
        Ok(())
    }

    pub(super) fn find_retained(&mut self) {
        let module = self.module;
        let used = module.find_global("llvm.used");
        for list in used.iter().flat_map(|&it| module.globals[it].operands()) {
            module.visit_globals(list, &mut |global| {
                self.retained.insert(global);
            });
        }
    }

    pub(super) fn attachment(&self, global: Global, kind: Name) -> Option<Metadata> {
        let mut attachments = self.module.globals[global].attachments.iter();
        let wanted = attachments.find(|it| it.kind == kind);
        wanted.map(|attachment| attachment.node)
    }

    pub fn define(
        &mut self,
        symbol: Symbol,
        definition: Definition,
        kind: elf::SymbolType,
        size: u64,
    ) {
        let info = &mut self.image.symbols[symbol];
        (info.definition, info.size) = (definition, size);
        if info.kind != elf::STT_TLS {
            info.kind = kind;
        }
        // A temporary symbol is listed only if a fixup needs it.
        if !info.is_temporary() {
            self.image.defined.push(symbol);
        }
    }

    /// The symbol that the linker knows as `name`, be it a global's or not.
    pub fn symbol_named(&mut self, name: &[u8]) -> Symbol {
        if let Some(&symbol) = self.foreign.get(name) {
            return symbol;
        }
        let find = |spelling: &[u8]| {
            let symbol = Symbol::from(self.module.find_global(spelling)?);
            (*self.image.symbols[symbol].name == *name).then_some(symbol)
        };
        let known = find(name)
            .or_else(|| find(name.strip_prefix(PRIVATE_PREFIX)?))
            .or_else(|| find(&[&[1], name].concat()));
        known.unwrap_or_else(|| {
            let symbol = self.image.symbols.push(SymbolInfo {
                name: name.to_vec().into(),
                binding: elf::STB_GLOBAL,
                ..SymbolInfo::default()
            });
            self.foreign.insert(name.to_vec(), symbol);
            symbol
        })
    }

    /// A symbol for a fixup whose value is its addend.
    pub fn absolute_zero(&mut self) -> Symbol {
        let symbol = self.symbol_named(b".Lsheaf.zero");
        let info = &mut self.image.symbols[symbol];
        (info.definition, info.binding) = (Definition::Absolute(0), elf::STB_LOCAL);
        symbol
    }

    pub fn position(&self, symbol: Symbol) -> Option<(Section, u64)> {
        match self.image.symbols[symbol].definition {
            Definition::At(section, offset) => Some((section, offset)),
            _ => None,
        }
    }

    /// A symbol and an addend for a place in this object, whichever definitions the linker prefers.
    pub fn address(&self, (section, offset): (Section, u64)) -> (Symbol, i64) {
        (self.image.sections[section].symbol, offset as i64)
    }

    /// Where a `blockaddress` points. A block that was removed is never jumped to, so any place will do.
    pub(super) fn label_position(&self, function: Global, label: Name) -> Option<(Section, u64)> {
        let (section, entry) = self.position(function.into())?;
        let labels = self.labels.get(&function).map_or(&[][..], |it| it);
        let found = labels.binary_search_by_key(&label, |it| it.id);
        Some((
            section,
            entry + found.map_or(0, |at| labels[at].offset.into()),
        ))
    }

    /// Where `global` is, if it is sure to be there and may be reached without its symbol.
    pub(super) fn fixed_position(&self, global: Global) -> Option<(Section, u64)> {
        let symbol = &self.image.symbols[global.into()];
        // A library's own references to an exported symbol must not go through that symbol.
        let is_bound = || {
            let info = &self.module.globals[global];
            info.dso_local
                && info.linkage == Linkage::External
                && info.visibility == Visibility::Default
                && info.comdat.is_none()
        };
        self.position(global.into()).filter(|&(section, _)| {
            (symbol.is_local() || self.is_for_library && is_bound())
                && symbol.kind != elf::STT_GNU_IFUNC
                && !self.image.sections[section].class.has(elf::SHF_MERGE)
        })
    }

    pub(super) fn anchor_position(&self, anchor: Anchor) -> Option<(Section, u64)> {
        match anchor {
            Anchor::Global(global) | Anchor::Callable(global) => self.position(global.into()),
            Anchor::Label(function, label) => self.label_position(function, label),
        }
    }

    pub(super) fn define_aliases(&mut self, order: &[Global]) -> Result<()> {
        let module = self.module;
        let target_of = |global: Global| match module.globals[global].kind {
            GlobalKind::Alias { target: value } | GlobalKind::Ifunc { resolver: value } => {
                Some(constants::evaluate(module, value))
            }
            _ => None,
        };
        let mut is_seen = BitSet::with_capacity(module.globals.bound());
        let mut chain = Vec::new();
        for &start in order {
            // An alias is defined after the one that it names.
            let mut next = Some(start);
            while let Some(alias) = next.take()
                && let Some(target) = target_of(alias)
                && is_seen.insert(alias)
            {
                chain.push((alias, target));
                if let Some(Anchor::Global(named)) = target.and_then(|it| it.plus) {
                    next = Some(named);
                }
            }
            for (alias, target) in chain.drain(..).rev() {
                if module.globals[alias].linkage != Linkage::AvailableExternally {
                    (target.and_then(|target| self.define_alias(alias, target))).ok_or_else(
                        || self.refuse(alias, "it must name a place that this module defines"),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn define_alias(&mut self, alias: Global, target: Symbolic) -> Option<()> {
        let info = &self.module.globals[alias];
        let base = match (target.plus, target.minus) {
            (Some(Anchor::Global(base)), None) => self.image.symbols[base.into()].clone(),
            (None, None) => SymbolInfo {
                definition: Definition::Absolute(0),
                ..SymbolInfo::default()
            },
            _ => return None,
        };
        let moved = |offset: u64| offset.wrapping_add(target.addend as u64);
        let definition = match base.definition {
            Definition::At(section, offset) => Definition::At(section, moved(offset)),
            Definition::Absolute(value) => Definition::Absolute(moved(value)),
            Definition::Undefined | Definition::Common { .. } => return None,
        };
        let (kind, size) = match (&info.kind, self.module.types.layout(info.value_type)) {
            (GlobalKind::Ifunc { .. }, _) => (elf::STT_GNU_IFUNC, base.size),
            (_, Some(layout)) if base.kind == elf::STT_OBJECT => (base.kind, layout.size),
            _ => (base.kind, base.size),
        };
        self.define(alias.into(), definition, kind, size);
        Some(())
    }
}
