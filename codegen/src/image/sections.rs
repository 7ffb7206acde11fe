//! Chooses the section of each global, and of the tables that go with a function.

use std::borrow::Cow;

use object::elf::{
    self, SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_TLS, SHF_WRITE, SectionFlags,
};
use sheaf_core::ir::{ComdatSelection, Global, Name};

use super::{Definition, Fixup, Group, GroupInfo, Layout, Section, SectionInfo, SymbolInfo};

/// The type and flags of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class {
    pub kind: elf::SectionType,
    pub flags: SectionFlags,
    pub entry_size: u64,
}

impl Class {
    /// The flag of a section that need not be within 2 GiB of the code.
    pub const LARGE: SectionFlags = SectionFlags(0x1000_0000);

    pub const CODE: Self = Self::READ_ONLY.with(SHF_EXECINSTR);
    pub const READ_ONLY: Self = Self::new(elf::SHT_PROGBITS, SHF_ALLOC);
    pub const WRITABLE: Self = Self::READ_ONLY.with(SHF_WRITE);
    pub const ZEROED: Self = Self::new(elf::SHT_NOBITS, SHF_ALLOC).with(SHF_WRITE);
    pub const UNWIND: Self = Self::new(elf::SHT_X86_64_UNWIND, SHF_ALLOC);
    pub const UNLOADED: Self = Self::new(elf::SHT_PROGBITS, SectionFlags(0));

    pub const fn new(kind: elf::SectionType, flags: SectionFlags) -> Self {
        Self {
            kind,
            flags,
            entry_size: 0,
        }
    }

    pub const fn with(self, flags: SectionFlags) -> Self {
        Self {
            flags: self.flags.with(flags),
            ..self
        }
    }

    pub const fn has(self, flag: SectionFlags) -> bool {
        self.flags.0 & flag.0 != 0
    }

    /// For entries of this size, or strings of such characters, that the linker may merge.
    pub const fn merged(self, entry_size: u64, are_strings: bool) -> Self {
        Self {
            entry_size,
            ..self.with(if are_strings {
                SHF_MERGE.with(SHF_STRINGS)
            } else {
                SHF_MERGE
            })
        }
    }

    /// What fills the gaps: a trap between functions.
    pub fn padding(self) -> u8 {
        if self.has(SHF_EXECINSTR) { 0xcc } else { 0 }
    }

    /// The class of a section that the user has named, for contents that would want `self`.
    pub fn in_section(self, name: &[u8]) -> Self {
        let is = |stem: &str| {
            let rest = name.strip_prefix(stem.as_bytes());
            rest.is_some_and(|rest| rest.first().is_none_or(|&next| next == b'.'))
        };
        let kind = match () {
            () if is(".init_array") => elf::SHT_INIT_ARRAY,
            () if is(".fini_array") => elf::SHT_FINI_ARRAY,
            () if is(".preinit_array") => elf::SHT_PREINIT_ARRAY,
            () if is(".note") => elf::SHT_NOTE,
            () if self.kind == elf::SHT_NOBITS && (is(".bss") || is(".tbss") || is(".lbss")) => {
                elf::SHT_NOBITS
            }
            () => elf::SHT_PROGBITS,
        };
        let class = Self {
            kind,
            flags: self.flags.without(SHF_MERGE | SHF_STRINGS),
            entry_size: 0,
        };
        match is(".tdata") || is(".tbss") {
            true => class.with(SHF_TLS | SHF_WRITE),
            false => class,
        }
    }
}

impl<'m> Layout<'m> {
    pub fn new_section(
        &mut self,
        name: Cow<'m, [u8]>,
        class: Class,
        group: Option<Group>,
    ) -> Section {
        let symbol = self.image.symbols.push(SymbolInfo {
            definition: Definition::At(self.image.sections.next_key(), 0),
            kind: elf::STT_SECTION,
            ..SymbolInfo::default()
        });
        self.image.sections.push(SectionInfo {
            name,
            class,
            alignment: 1,
            size: 0,
            group,
            linked: None,
            symbol,
            pieces: Vec::new(),
        })
    }

    pub fn shared_section(&mut self, name: &'static str, class: Class) -> Section {
        self.join_section(name.as_bytes().into(), class, None)
    }

    /// The one section of this name in `group`. It gains the flags of all that join it.
    pub(super) fn join_section(
        &mut self,
        name: Cow<'m, [u8]>,
        class: Class,
        group: Option<Group>,
    ) -> Section {
        let key = (name, group, class.kind);
        if let Some(&section) = self.shared.get(&key) {
            self.image.sections[section].class.flags |= class.flags;
            return section;
        }
        let section = self.new_section(key.0.clone(), class, group);
        self.shared.insert(key, section);
        section
    }

    /// A new section that the linker keeps or drops along with `described`.
    pub(super) fn linked_section(
        &mut self,
        name: &'static str,
        class: Class,
        described: Section,
    ) -> Section {
        let (class, group) = (
            class.with(elf::SHF_LINK_ORDER),
            self.image.sections[described].group,
        );
        let section = self.new_section(name.as_bytes().into(), class, group);
        self.image.sections[section].linked = Some(described);
        // gold keeps only what is referred to, whatever it is linked to.
        let reference = Fixup {
            offset: 0,
            kind: elf::R_X86_64_NONE,
            symbol: self.image.sections[section].symbol,
            addend: 0,
        };
        self.image.sections[described].fill(0, Vec::new(), vec![reference]);
        section
    }

    pub fn group_of(&mut self, global: Global) -> Option<Group> {
        let comdat = self.module.globals[global].comdat?;
        if self.groups[comdat].is_none() {
            let info = self.module.comdats[comdat];
            let name = &self.module.names[info.name];
            let signature = match *self.image.symbols[global.into()].name == *name {
                true => global.into(),
                false => self.symbol_named(name),
            };
            self.groups[comdat] = Some(self.image.groups.push(GroupInfo {
                signature,
                is_comdat: info.selection != ComdatSelection::NoDeduplicate,
            }));
        }
        self.groups[comdat]
    }

    /// Whether the linker must be able to drop or keep `global` apart from its neighbours.
    pub fn stands_alone(&self, global: Global) -> bool {
        let info = &self.module.globals[global];
        let is_split = match info.as_function() {
            Some(_) => self.options.function_sections,
            None => self.options.data_sections,
        };
        is_split
            || info.comdat.is_some()
            || self.retained.contains(global)
            || self.attachment(global, Name::ASSOCIATED).is_some()
    }

    /// The section of `global`, which is `stem` or starts with it unless one is `named`.
    pub fn section_for(
        &mut self,
        global: Global,
        named: Option<Name>,
        stem: Cow<'static, [u8]>,
        mut class: Class,
    ) -> Section {
        let stands_alone = self.stands_alone(global);
        if self.retained.contains(global) {
            class = class.with(elf::SHF_GNU_RETAIN);
        }
        let group = self.group_of(global);
        let name = match named {
            Some(name) => {
                let name = &self.module.names[name];
                class = class.in_section(name);
                if self.attachment(global, Name::EXCLUDE).is_some() {
                    class = Class::UNLOADED.with(elf::SHF_EXCLUDE);
                }
                // Named sections are often tables, whose order splitting them could change.
                if self.attachment(global, Name::ASSOCIATED).is_none() {
                    return self.join_section(name.into(), class, group);
                }
                name.into()
            }
            None if stands_alone && !class.has(SHF_MERGE) => self.own_name(&stem, global),
            None => return self.join_section(stem, class, None),
        };
        self.new_section(name, class, group)
    }

    /// A new section for the code of `function` alone.
    pub fn own_code_section(&mut self, function: Global) -> Section {
        let name = match self.module.globals[function].section {
            Some(name) => self.module.names[name].into(),
            None => self.own_name(b".text", function),
        };
        let is_retained = self.retained.contains(function);
        let class = if is_retained {
            Class::CODE.with(elf::SHF_GNU_RETAIN)
        } else {
            Class::CODE
        };
        let group = self.group_of(function);
        self.new_section(name, class, group)
    }

    pub fn own_name(&self, stem: &[u8], global: Global) -> Cow<'m, [u8]> {
        let name = &self.image.symbols[global.into()].name;
        [stem, b".", name].concat().into()
    }

    /// The section for a table of `function` that other sections refer to.
    pub(super) fn companion_section(
        &mut self,
        function: Global,
        stem: &'static str,
        class: Class,
    ) -> Section {
        if !self.stands_alone(function) {
            return self.shared_section(stem, class);
        }
        let (name, group) = (
            self.own_name(stem.as_bytes(), function),
            self.group_of(function),
        );
        self.new_section(name, class, group)
    }

    /// Ties the section of each global with `!associated` to that of the global that it names.
    pub(super) fn link_associated(&mut self, order: &[Global]) {
        let metadata = &self.module.metadata;
        for &global in order {
            let sections = self.attachment(global, Name::ASSOCIATED).and_then(|node| {
                let other = metadata.as_constant((*metadata.members(node).first()?)?)?;
                let (own, _) = self.position(global.into())?;
                Some((own, self.position(other.as_global()?.into())?.0))
            });
            if let Some((own, other)) = sections {
                let section = &mut self.image.sections[own];
                section.class = section.class.with(elf::SHF_LINK_ORDER);
                section.linked = Some(other);
            }
        }
    }
}
