//! The records of comdats and globals.

use super::Context;
use super::numbering::{Ids, Key, Table};
use crate::bitcode::codes::{self, module as code};
use crate::ir::{
    AttributeList, DllStorage, Global, GlobalKind, Name, TlsModel, UnnamedAddress, Value,
};
use crate::store::Handle;

/// The characters of all symbols, which the file ends with.
#[derive(Default)]
pub struct StringTable(pub Vec<u8>);

impl Context<'_> {
    pub fn global_records(
        &self,
        ids: &mut impl Ids,
        strings: &mut StringTable,
        mut emit: impl FnMut(u32, &[u64]),
    ) {
        for comdat in self.module.comdats.values() {
            let [offset, len] = self.string(strings, Some(comdat.name));
            emit(code::COMDAT, &[offset, len, comdat.selection.bitcode()]);
        }
        let mut fields = Vec::new();
        for &global in self.globals {
            fields.clear();
            let code = self.global_record(global, ids, strings, &mut fields);
            emit(code, &fields);
        }
    }

    fn global_record(
        &self,
        global: Global,
        ids: &mut impl Ids,
        strings: &mut StringTable,
        fields: &mut Vec<u64>,
    ) -> u32 {
        let (module, info) = (self.module, &self.module.globals[global]);
        fields.extend(self.string(strings, info.name));
        fields.push(ids.ty(info.value_type));

        let space = u64::from(module.types.address_space(info.pointer_type).unwrap_or(0));
        let (linkage, visibility) = (info.linkage.bitcode(), info.visibility.bitcode());
        let section = ids.optional(info.section.map(|name| Key::Named(Table::Sections, name)));
        let placement = [codes::encode_align(info.align), section, visibility];
        let thread_local = info.thread_local.map_or(0, TlsModel::bitcode);
        let unnamed = info.unnamed_address.map_or(0, UnnamedAddress::bitcode);
        let dll = info.dll_storage.map_or(0, DllStorage::bitcode);
        let comdat = info.comdat.map_or(0, |comdat| comdat.index() as u64 + 1);
        let dso_local = info.is_dso_local().into();
        let partition = self.string(strings, info.partition);
        let constant = |value: Option<Value>| value.map(Key::Constant);

        match &info.kind {
            GlobalKind::Variable(variable) => {
                let packed = space << 2 | 2 | u64::from(variable.is_constant);
                fields.extend([
                    packed,
                    ids.optional(constant(variable.initializer)),
                    linkage,
                ]);
                fields.extend(placement);
                let is_external = variable.externally_initialized.into();
                fields.extend([thread_local, unnamed, is_external, dll, comdat]);
                let list =
                    (module.attributes).with_function(AttributeList::EMPTY, variable.attributes);
                fields.extend([ids.attributes(list), dso_local]);
                fields.extend(partition);
                let model = &module.names[variable.code_model.unwrap_or(Name::EMPTY)];
                let model = codes::CODE_MODELS
                    .iter()
                    .position(|it| it.as_bytes() == model);
                fields.extend([
                    variable.sanitizer_marks.into(),
                    model.map_or(0, |it| it as u64 + 1),
                ]);
                code::VARIABLE
            }
            GlobalKind::Function(function) => {
                let is_declaration = self.program.bodies.get(global).is_none().into();
                let attributes = ids.attributes(function.attributes);
                fields.extend([
                    function.convention.0.into(),
                    is_declaration,
                    linkage,
                    attributes,
                ]);
                fields.extend(placement);
                let gc = ids.optional(function.gc.map(|name| Key::Named(Table::Strategies, name)));
                let [prologue, prefix, personality] =
                    [function.prologue, function.prefix, function.personality]
                        .map(|value| ids.optional(constant(value)));
                fields.extend([gc, unnamed, prologue, dll, comdat, prefix, personality]);
                fields.extend([dso_local, space]);
                fields.extend(partition);
                code::FUNCTION
            }
            &GlobalKind::Alias { target } => {
                fields.extend([space, ids.id(Key::Constant(target)), linkage, visibility]);
                fields.extend([dll, thread_local, unnamed, dso_local]);
                fields.extend(partition);
                code::ALIAS
            }
            &GlobalKind::Ifunc { resolver } => {
                let resolver = ids.id(Key::Constant(resolver));
                fields.extend([space, resolver, linkage, visibility, dso_local]);
                fields.extend(partition);
                code::IFUNC
            }
        }
    }

    /// Adds a name to the table, and returns its offset and length.
    fn string(&self, strings: &mut StringTable, name: Option<Name>) -> [u64; 2] {
        let Some(text) = name.map(|name| &self.module.names[name]) else {
            return [0, 0];
        };
        strings.0.extend_from_slice(text);
        [strings.0.len() - text.len(), text.len()].map(|number| number as u64)
    }
}
