//! The records that declare globals, and the tables that only they use.

use super::attributes::AttributeTable;
use super::types::{self, TypeTable};
use super::values::ValueTable;
use super::{identifier, known, optional_entry};
use crate::bitcode::codes::{self, module as code};
use crate::bitcode::corrupt;
use crate::bitcode::stream::Fields;
use crate::ir::{
    Comdat, ComdatInfo, ComdatSelection, Convention, DllStorage, FunctionInfo, Global, GlobalInfo,
    GlobalKind, Globals, Linkage, Module, Name, TlsModel, UnnamedAddress, Value, VariableInfo,
    Visibility,
};
use crate::store::{BitSet, Column};
use crate::{Error, Result};

/// The constants that a global holds come later in the file. These fields name them, counting from 1.
pub type Operands = (Global, [u64; 3]);

/// What the records of globals add to a module.
pub struct Declared {
    pub attributes: AttributeTable,
    pub globals: Globals,
    pub comdats: Column<Comdat, ComdatInfo>,
    pub operands: Vec<Operands>,
}

pub struct GlobalReader<'a> {
    strings: &'a [u8],
    types: &'a TypeTable,
    sections: Vec<Name>,
    strategies: Vec<Name>,
    comdats: Vec<Comdat>,
    comdat_names: BitSet<Name>,
    declared: Declared,
}

pub fn declares_global(code: u32) -> bool {
    matches!(
        code,
        code::VARIABLE | code::FUNCTION | code::ALIAS | code::IFUNC
    )
}

/// Gives the globals their initializers and the like.
pub fn give_operands(
    module: &mut Module,
    values: &ValueTable<'_>,
    operands: Vec<Operands>,
) -> Result<()> {
    let constant = |field: u64| match field.checked_sub(1) {
        Some(id) => values.constant(id).map(|it| Some(it.value)),
        None => Ok(None),
    };
    for (global, [first, prefix, prologue]) in operands {
        match &mut module.globals[global].kind {
            GlobalKind::Variable(variable) => variable.initializer = constant(first)?,
            GlobalKind::Function(function) => {
                function.personality = constant(first)?;
                function.prefix = constant(prefix)?;
                function.prologue = constant(prologue)?;
            }
            GlobalKind::Alias { target: value } | GlobalKind::Ifunc { resolver: value } => {
                *value = values.constant(first - 1)?.value;
            }
        }
    }
    Ok(())
}

impl<'a> GlobalReader<'a> {
    pub fn new(
        strings: &'a [u8],
        types: &'a TypeTable,
        attributes: AttributeTable,
        count: usize,
    ) -> Self {
        let mut globals = Globals::default();
        globals.reserve(count);
        Self {
            strings,
            types,
            sections: Vec::new(),
            strategies: Vec::new(),
            comdats: Vec::new(),
            comdat_names: BitSet::default(),
            declared: Declared {
                attributes,
                globals,
                comdats: Column::default(),
                operands: Vec::with_capacity(count),
            },
        }
    }

    pub fn into_declared(self) -> Declared {
        self.declared
    }

    pub fn read(&mut self, module: &Module, code: u32, mut fields: Fields<'_>) -> Result<()> {
        match code {
            code::SECTION => self.sections.push(module.names.intern(fields.text())),
            code::GC => self.strategies.push(module.names.intern(fields.text())),
            code::COMDAT => {
                let name = self.string(module, &mut fields)?.unwrap_or(Name::EMPTY);
                let selection =
                    known(fields.take()?, ComdatSelection::from_bitcode, "comdat kind")?;
                if !self.comdat_names.insert(name) {
                    return Err(corrupt("two comdats have one name"));
                }
                let comdat = self.declared.comdats.push(ComdatInfo { name, selection });
                self.comdats.push(comdat);
            }
            _ if declares_global(code) => {
                let name = self.string(module, &mut fields)?;
                let added = self.global(module, name, code, fields);
                added.map_err(|error| {
                    let name = module.names.text(name.unwrap_or(Name::EMPTY));
                    Error::new(
                        error.kind(),
                        error.origin(),
                        format!("@{}: {error}", name.escape_debug()),
                    )
                })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn global(
        &mut self,
        module: &Module,
        name: Option<Name>,
        code: u32,
        mut fields: Fields<'_>,
    ) -> Result<()> {
        let mut info = GlobalInfo::new(name, self.types.get(fields.take()?)?, UNKNOWN_KIND);
        let operands = match code {
            code::VARIABLE => self.variable(module, &mut info, fields)?,
            code::FUNCTION => self.function(module, &mut info, fields)?,
            _ => self.indirect(module, &mut info, code == code::ALIAS, fields)?,
        };
        let added = self.declared.globals.add(&module.names, info);
        let global = added.map_err(|_| corrupt("two globals have this name"))?;
        if operands != [0; 3] {
            self.declared.operands.push((global, operands));
        }
        Ok(())
    }

    fn variable(
        &self,
        module: &Module,
        info: &mut GlobalInfo,
        mut fields: Fields<'_>,
    ) -> Result<[u64; 3]> {
        let packed = fields.take()?;
        if packed & 2 == 0 {
            return Err(corrupt("a variable does not state its type"));
        }
        info.pointer_type = types::pointer(module, packed >> 2)?;
        let initializer = fields.take()?;
        info.linkage = linkage(fields.take()?)?;
        self.placement(info, &mut fields)?;
        info.thread_local = thread_local(fields.or_zero())?;
        info.unnamed_address = UnnamedAddress::from_bitcode(fields.or_zero());
        let externally_initialized = fields.or_zero() != 0;
        info.dll_storage = DllStorage::from_bitcode(fields.or_zero());
        info.comdat = optional_entry(&self.comdats, fields.or_zero(), "comdat")?;
        let attributes = self.declared.attributes.list(fields.or_zero())?;
        set_dso_local(info, fields.or_zero());
        info.partition = self.string(module, &mut fields)?;
        let sanitizer_marks = fields.or_zero() as u8 & 0xf;
        let code_model = optional_entry(&codes::CODE_MODELS, fields.or_zero(), "code model")?;
        info.kind = GlobalKind::Variable(VariableInfo {
            initializer: None,
            is_constant: packed & 1 != 0,
            externally_initialized,
            sanitizer_marks,
            attributes: module.attributes[attributes].function,
            code_model: code_model.map(|model| module.names.intern(model)),
        });
        Ok([initializer, 0, 0])
    }

    fn function(
        &self,
        module: &Module,
        info: &mut GlobalInfo,
        mut fields: Fields<'_>,
    ) -> Result<[u64; 3]> {
        if module.types.as_function(info.value_type).is_none() {
            return Err(corrupt("a function does not have a function type"));
        }
        let convention = Convention((fields.take()? & codes::call::CONVENTION_MASK) as u16);
        let has_body = fields.take()? == 0;
        info.linkage = linkage(fields.take()?)?;
        let attributes = self.declared.attributes.list(fields.take()?)?;
        self.placement(info, &mut fields)?;
        let gc = optional_entry(&self.strategies, fields.or_zero(), "collector")?;
        info.unnamed_address = UnnamedAddress::from_bitcode(fields.or_zero());
        let prologue = fields.or_zero();
        info.dll_storage = DllStorage::from_bitcode(fields.or_zero());
        info.comdat = optional_entry(&self.comdats, fields.or_zero(), "comdat")?;
        let (prefix, personality) = (fields.or_zero(), fields.or_zero());
        set_dso_local(info, fields.or_zero());
        info.pointer_type = types::pointer(module, fields.or_zero())?;
        info.partition = self.string(module, &mut fields)?;
        info.kind = GlobalKind::Function(FunctionInfo {
            has_body,
            convention,
            attributes,
            gc,
            ..FunctionInfo::default()
        });
        Ok([personality, prefix, prologue])
    }

    /// An alias or an ifunc.
    fn indirect(
        &self,
        module: &Module,
        info: &mut GlobalInfo,
        is_alias: bool,
        mut fields: Fields<'_>,
    ) -> Result<[u64; 3]> {
        info.pointer_type = types::pointer(module, fields.take()?)?;
        let target = fields.take()?;
        info.linkage = linkage(fields.take()?)?;
        info.visibility = known(fields.or_zero(), Visibility::from_bitcode, "visibility")?;
        if is_alias {
            info.dll_storage = DllStorage::from_bitcode(fields.or_zero());
            info.thread_local = thread_local(fields.or_zero())?;
            info.unnamed_address = UnnamedAddress::from_bitcode(fields.or_zero());
        } else {
            info.kind = GlobalKind::Ifunc {
                resolver: Value::FALSE,
            };
        }
        set_dso_local(info, fields.or_zero());
        info.partition = self.string(module, &mut fields)?;
        Ok([target.saturating_add(1), 0, 0])
    }

    fn placement(&self, info: &mut GlobalInfo, fields: &mut Fields<'_>) -> Result<()> {
        info.align = known(fields.take()?, codes::decode_align, "alignment")?;
        let section = optional_entry(&self.sections, fields.take()?, "section")?;
        info.section = section.filter(|&it| it != Name::EMPTY);
        info.visibility = known(fields.or_zero(), Visibility::from_bitcode, "visibility")?;
        Ok(())
    }

    /// Reads an offset and a length in the string table.
    fn string(&self, module: &Module, fields: &mut Fields<'_>) -> Result<Option<Name>> {
        let (offset, len) = (fields.or_zero() as usize, fields.or_zero() as usize);
        if len == 0 {
            return Ok(None);
        }
        let text = (self.strings.get(offset..).and_then(|rest| rest.get(..len)))
            .ok_or_else(|| corrupt("a name lies outside the string table"))?;
        identifier(module, text).map(Some)
    }
}

/// Stands in until the record says more. [`give_operands`] gives an alias its target.
const UNKNOWN_KIND: GlobalKind = GlobalKind::Alias {
    target: Value::FALSE,
};

fn linkage(field: u64) -> Result<Linkage> {
    known(field, Linkage::from_bitcode, "linkage")
}

fn thread_local(field: u64) -> Result<Option<TlsModel>> {
    let model = (field != 0).then(|| known(field, TlsModel::from_bitcode, "thread-local model"));
    model.transpose()
}

/// Bitcode states it even where the linkage or the visibility implies it.
fn set_dso_local(info: &mut GlobalInfo, field: u64) {
    info.dso_local = field != 0 && !info.is_dso_local();
}
