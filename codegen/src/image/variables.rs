//! Places variables and the lists of constructors, and fills them in.

use std::borrow::Cow;

use object::elf;
use sheaf_core::Result;
use sheaf_core::ir::{
    Constant, Global, GlobalInfo, Linkage, Module, Name, Type, TypeData, UnnamedAddress, Value,
};

use super::layout::MAX_OBJECT_BYTES;
use super::{Class, Definition, Fixup, Layout, Section, in_parallel};
use crate::code::RelocationKind;
use crate::constants::{self, Anchor, Data, Reference};
use crate::{CodeModel, RelocationModel};

/// The priority of a constructor that names none.
const DEFAULT_PRIORITY: u64 = 65535;

/// Data that has its place, and waits for the addresses that it refers to.
pub(super) struct Placed {
    pub owner: Global,
    pub position: (Section, u64),
    pub data: Data,
}

/// What a variable's contents ask of its section.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    ThreadZeroed,
    Thread,
    Zeroed,
    Writable,
    /// Read-only once the loader has relocated it.
    Relocated,
    ReadOnly,
}

impl<'m> Layout<'m> {
    pub(super) fn place_variables(&mut self, order: &[Global]) -> Result<Vec<Placed>> {
        let module = self.module;
        let emitted = order.iter().filter_map(|&global| {
            let info = &module.globals[global];
            let initializer = info.as_variable()?.initializer?;
            let is_for_compiler = module.symbol(global).starts_with(b"llvm.")
                && info.linkage == Linkage::Appending
                || info
                    .section
                    .is_some_and(|it| module.names[it] == *b"llvm.metadata");
            (!is_for_compiler && info.linkage != Linkage::AvailableExternally)
                .then_some((global, initializer))
        });
        let emitted: Vec<_> = emitted.collect();
        let mut stored_bytes = 0u64;
        for &(global, initializer) in &emitted {
            // This comes before the encoding, which would take that much memory.
            let layout = module.types.layout(module.globals[global].value_type);
            if !is_blank(module, initializer) {
                stored_bytes = stored_bytes.saturating_add(layout.map_or(0, |it| it.size));
            }
            if stored_bytes > MAX_OBJECT_BYTES {
                return Err(self.refuse(global, "it takes the object past the limit of 4 GiB"));
            }
        }
        let estimate = 64 * emitted.len();
        let encoded = in_parallel(emitted, estimate, |(global, initializer)| {
            (global, constants::encode(module, initializer))
        });
        let mut placed = Vec::with_capacity(encoded.len());
        for (global, data) in encoded {
            let data = data.map_err(|refusal| self.refuse(global, refusal))?;
            placed.extend(self.place_variable(global, data));
        }
        Ok(placed)
    }

    fn place_variable(&mut self, global: Global, mut data: Data) -> Option<Placed> {
        let info = &self.module.globals[global];
        let layout = self.module.types.layout(info.value_type)?;
        let alignment = match info.align {
            Some(align) if info.section.is_some() => align.bytes(),
            Some(align) => align.max(layout.align).bytes(),
            None if layout.size > 16 && info.section.is_none() => layout.align.bytes().max(16),
            None => layout.align.bytes(),
        };
        if info.linkage == Linkage::Common && info.thread_local.is_none() && info.section.is_none()
        {
            let common = Definition::Common { alignment };
            self.define(global.into(), common, elf::STT_OBJECT, layout.size.max(1));
            return None;
        }
        let storage = self.storage(info, &data);
        let named = info.section.or_else(|| self.implied_section(info, storage));
        let merged = (storage == Storage::ReadOnly && named.is_none())
            .then(|| self.merged_section(global, &data, layout.size, alignment));
        let (stem, class) = merged.flatten().unwrap_or_else(|| {
            let (stem, class) = storage.section(self.is_large(info, layout.size));
            (stem.as_bytes().into(), class)
        });
        let id = self.section_for(global, named, stem, class);
        let section = &mut self.image.sections[id];
        let offset = section.reserve(layout.size, alignment);
        if section.class.padding() != 0 && layout.size <= constants::MAX_BYTES {
            data.bytes.resize(layout.size as usize, 0);
        }
        let is_stored = section.class.kind != elf::SHT_NOBITS;
        let definition = Definition::At(id, offset);
        self.define(global.into(), definition, elf::STT_OBJECT, layout.size);
        is_stored.then_some(Placed {
            owner: global,
            position: (id, offset),
            data,
        })
    }

    fn storage(&self, info: &GlobalInfo, data: &Data) -> Storage {
        let is_zero = data.references.is_empty() && data.bytes.iter().all(|&byte| byte == 0);
        let is_constant = info.as_variable().is_some_and(|it| it.is_constant);
        let needs_loader =
            |reference: &Reference| match (reference.value.plus, reference.value.minus) {
                (Some(Anchor::Global(global)), Some(_)) => {
                    !self.module.globals[global].is_dso_local()
                }
                (_, minus) => minus.is_none(),
            };
        let is_pic = self.options.relocation_model == RelocationModel::Pic;
        match (info.thread_local, is_constant) {
            (Some(_), _) if is_zero => Storage::ThreadZeroed,
            (Some(_), _) => Storage::Thread,
            (None, false) if is_zero => Storage::Zeroed,
            (None, false) => Storage::Writable,
            (None, true) if is_pic && data.references.iter().any(needs_loader) => {
                Storage::Relocated
            }
            (None, true) => Storage::ReadOnly,
        }
    }

    /// Whether the variable may lie out of the reach of 32-bit distances.
    fn is_large(&self, info: &GlobalInfo, size: u64) -> bool {
        const LARGE_BYTES: u64 = 1 << 16;
        let model = self.options.code_model_of(self.module);
        size > LARGE_BYTES
            && matches!(model, CodeModel::Medium | CodeModel::Large)
            && info.as_variable().is_some_and(|it| it.code_model.is_none())
    }

    /// The section that `#pragma clang section` gives this kind of variable.
    fn implied_section(&self, info: &GlobalInfo, storage: Storage) -> Option<Name> {
        let attributes = info.as_variable()?.attributes;
        if self.module.attributes[attributes].is_empty() {
            return None;
        }
        let key = self.module.names.find(match storage {
            Storage::Zeroed => "bss-section",
            Storage::Writable => "data-section",
            Storage::Relocated => "relro-section",
            Storage::ReadOnly => "rodata-section",
            Storage::Thread | Storage::ThreadZeroed => return None,
        })?;
        self.module.attributes.string(attributes, key)
    }

    /// The section in which the linker may merge this constant with equal ones, if there is one.
    fn merged_section(
        &self,
        global: Global,
        data: &Data,
        size: u64,
        alignment: u64,
    ) -> Option<(Cow<'static, [u8]>, Class)> {
        let info = &self.module.globals[global];
        let may_merge = info.unnamed_address == Some(UnnamedAddress::Global)
            && info.linkage.is_local()
            && info.comdat.is_none()
            && data.references.is_empty()
            && !self.retained.contains(global)
            && self.attachment(global, Name::ASSOCIATED).is_none();
        if !may_merge {
            return None;
        }
        let width = match self.module.types[info.value_type] {
            TypeData::Array {
                element: element @ (Type::I8 | Type::I16 | Type::I32),
                ..
            } => self.module.types.size(element) as usize,
            _ => 0,
        };
        let is_string = width > 0 && {
            let characters = data.bytes.chunks(width);
            let length = characters
                .take_while(|it| it.iter().any(|&byte| byte != 0))
                .count();
            ((length + 1) * width) as u64 == size
        };
        let name: Cow<[u8]> = match (is_string, width, alignment) {
            (true, 1, 1) => b".rodata.str1.1".into(),
            (true, ..) => format!(".rodata.str{width}.{alignment}")
                .into_bytes()
                .into(),
            _ if matches!(size, 4 | 8 | 16 | 32) && alignment <= size => {
                format!(".rodata.cst{size}").into_bytes().into()
            }
            _ => return None,
        };
        let entry_size = if is_string { width as u64 } else { size };
        Some((name, Class::READ_ONLY.merged(entry_size, is_string)))
    }

    pub(super) fn fill_variables(&mut self, variables: Vec<Placed>) -> Result<()> {
        let references: usize = variables.iter().map(|it| it.data.references.len()).sum();
        let resolved = in_parallel(variables, 8 * references, |mut placed| {
            let fixups = self.resolve(&mut placed);
            (placed.position, placed.data.bytes, fixups)
        });
        for ((section, offset), bytes, fixups) in resolved {
            self.image.sections[section].fill(offset, bytes, fixups?);
        }
        Ok(())
    }

    /// Fills in the references whose values are known by now, and makes fixups of the others.
    pub(super) fn resolve(&self, placed: &mut Placed) -> Result<Vec<Fixup>> {
        let mut fixups = Vec::with_capacity(placed.data.references.len());
        for reference in std::mem::take(&mut placed.data.references) {
            let field = &mut placed.data.bytes[reference.offset as usize..];
            if (self.resolve_one(reference, placed.position, field, &mut fixups)).is_none() {
                let why = "no relocation can subtract an address that lies in another section";
                return Err(self.refuse(placed.owner, why));
            }
        }
        Ok(fixups)
    }

    fn resolve_one(
        &self,
        reference: Reference,
        (section, start): (Section, u64),
        field: &mut [u8],
        fixups: &mut Vec<Fixup>,
    ) -> Option<()> {
        use RelocationKind::*;
        let Reference {
            offset,
            bytes,
            value,
        } = reference;
        let (plus, addend) = (value.plus?, value.addend as i64);
        let fixed = match plus {
            Anchor::Label(function, label) => self.label_position(function, label),
            Anchor::Global(global) | Anchor::Callable(global) => {
                let needs_no_name =
                    value.minus.is_some() || self.image.symbols[global.into()].is_temporary();
                self.fixed_position(global).filter(|_| needs_no_name)
            }
        };
        let (Anchor::Global(global) | Anchor::Callable(global) | Anchor::Label(global, _)) = plus;
        let (symbol, base) = fixed.map_or((global.into(), 0), |it| self.address(it));
        let mut addend = addend.wrapping_add(base);
        let width = bytes.ilog2() as usize;
        let mut kind = [Absolute8, Absolute16, Absolute32, Absolute64][width];
        if let Some(minus) = value.minus {
            let (minus_section, minus_offset) = self.anchor_position(minus)?;
            let is_mergeable = self.image.sections[minus_section].class.has(elf::SHF_MERGE);
            let is_sure = fixed.is_some()
                || minus_section != section
                || self.image.symbols[symbol].binding == elf::STB_GLOBAL;
            if let Some((plus_section, plus_offset)) = self.anchor_position(plus)
                && plus_section == minus_section
                && is_sure
                && !is_mergeable
            {
                let distance = plus_offset.wrapping_sub(minus_offset);
                let number = distance.wrapping_add(value.addend as u64).to_le_bytes();
                field[..bytes.into()].copy_from_slice(&number[..bytes.into()]);
                return Some(());
            }
            if minus_section != section {
                return None;
            }
            let to_field = (start + u64::from(offset)).wrapping_sub(minus_offset);
            addend = addend.wrapping_add_unsigned(to_field);
            let is_call = matches!(plus, Anchor::Callable(_));
            let word = if is_call { Call32 } else { Relative32 };
            kind = [Relative8, Relative16, word, Relative64][width];
        }
        fixups.push(Fixup::new(offset, kind, (symbol, addend)));
        Some(())
    }

    pub(super) fn add_constructors(&mut self) -> Result<()> {
        let module = self.module;
        for (list, stem) in [
            ("llvm.global_ctors", ".init_array"),
            ("llvm.global_dtors", ".fini_array"),
        ] {
            let Some(list) = module.find_global(list) else {
                continue;
            };
            let entries = module.globals[list].operands().flat_map(|array| {
                (0..).map_while(move |index| module.constant_member(array, index))
            });
            for entry in entries {
                match module.constant_member(entry, 1) {
                    Some(function) if !module.is_zero(function) => {
                        self.add_constructor(list, stem, entry, function)?;
                    }
                    _ => break,
                }
            }
        }
        Ok(())
    }

    fn add_constructor(
        &mut self,
        list: Global,
        stem: &str,
        entry: Value,
        function: Value,
    ) -> Result<()> {
        let module = self.module;
        let member = |index| module.constant_member(entry, index);
        let mut group = None;
        // The constructor runs only if the linker keeps the definition that it belongs to.
        if let Some(key) = member(2).and_then(Value::as_global) {
            if self.image.symbols[key.into()].definition == Definition::Undefined {
                return Ok(());
            }
            group = self.group_of(key);
        }
        let name = match member(0).and_then(|it| module.as_unsigned(it)) {
            Some(priority @ ..DEFAULT_PRIORITY) => format!("{stem}.{priority:05}"),
            _ => stem.into(),
        };
        let class = Class::WRITABLE.in_section(name.as_bytes());
        let section = self.join_section(name.into_bytes().into(), class, group);
        let placed = Placed {
            owner: list,
            position: (section, self.image.sections[section].reserve(8, 8)),
            data: constants::encode(module, function).map_err(|why| self.refuse(list, why))?,
        };
        self.fill_variables(vec![placed])
    }
}

impl Storage {
    fn section(self, is_large: bool) -> (&'static str, Class) {
        let (small, large, class) = match self {
            Self::ThreadZeroed => return (".tbss", Class::ZEROED.with(elf::SHF_TLS)),
            Self::Thread => return (".tdata", Class::WRITABLE.with(elf::SHF_TLS)),
            Self::Zeroed => (".bss", ".lbss", Class::ZEROED),
            Self::Writable => (".data", ".ldata", Class::WRITABLE),
            Self::Relocated => (".data.rel.ro", ".ldata.rel.ro", Class::WRITABLE),
            Self::ReadOnly => (".rodata", ".lrodata", Class::READ_ONLY),
        };
        match is_large {
            true => (large, class.with(Class::LARGE)),
            false => (small, class),
        }
    }
}

/// Whether a constant is made of nothing but zeros and undefined parts.
fn is_blank(module: &Module, value: Value) -> bool {
    match module.interned(value) {
        Some(Constant::Undef(_) | Constant::Poison(_)) => true,
        Some(Constant::Aggregate { members, .. }) => members.iter().all(|&it| is_blank(module, it)),
        _ => module.is_zero(value),
    }
}
