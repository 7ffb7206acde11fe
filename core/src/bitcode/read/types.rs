//! The table of types. Typed pointers become opaque, which also breaks every valid cycle.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{File, entry, locate, too_deep, unknown};
use crate::bitcode::codes::types as code;
use crate::bitcode::stream::{BlockRef, RecordList};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{FunctionType, Module, Name, StructName, Type, TypeData};
use crate::verify::rules;
use crate::{Result, limits};

#[derive(Default)]
pub struct TypeTable(Vec<Type>);

impl TypeTable {
    #[inline(always)]
    pub fn get(&self, field: u64) -> Result<Type> {
        entry(&self.0, field, "type")
    }

    pub fn read(file: &File<'_>, block: BlockRef, module: &mut Module) -> Result<Self> {
        let (mut records, mut names) = (RecordList::default(), Vec::new());
        let (mut name, mut numbered) = (None, 0);
        file.each_record(block, |code, fields, _| {
            match code {
                code::COUNT => {}
                code::NAME => name = Some(super::identifier(module, &fields.text())?),
                _ => {
                    names.push(name.map_or(StructName::Numbered(numbered), StructName::Named));
                    numbered += u32::from(name.take().is_none() && is_identified(code));
                    records.push(code, fields);
                }
            }
            Ok(())
        })?;

        let mut taken = FxHashSet::from_iter([StructName::Named(Name::EMPTY)]);
        let mut named = records
            .iter()
            .zip(&names)
            .filter(|it| is_identified(it.0.0));
        if !named.all(|(_, &name)| taken.insert(name)) {
            return Err(corrupt("the name of a struct is empty or taken"));
        }

        let mut resolver = Resolver {
            module,
            records: &records,
            names: &names,
            types: vec![None; names.len()],
            parts: FxHashMap::default(),
        };
        let types: Vec<Type> = (0..names.len() as u64)
            .map(|id| resolver.resolve(id, 0))
            .collect::<Result<_>>()
            .map_err(|error| locate(error, block.byte_offset()))?;
        let identified = records
            .iter()
            .zip(&types)
            .filter(|((code, _), _)| is_identified(*code));
        module.named_types = identified.map(|(_, &ty)| ty).collect();
        Ok(Self(types))
    }
}

pub fn pointer(module: &Module, address_space: u64) -> Result<Type> {
    if address_space > limits::ADDRESS_SPACE.into() {
        return Err(unknown("address space", address_space));
    }
    Ok(module.types.pointer(address_space as u32))
}

pub fn int(module: &Module, bits: u64) -> Result<Type> {
    if !(1..=limits::INTEGER_BITS.into()).contains(&bits) {
        return Err(unknown("width of integer", bits));
    }
    Ok(module.types.int(bits as u32))
}

fn is_identified(code: u32) -> bool {
    matches!(code, code::STRUCT | code::OPAQUE)
}

/// Makes each type after its parts, which may come later in the table.
struct Resolver<'a> {
    module: &'a Module,
    records: &'a RecordList,
    /// One for each record, though only some kinds of type use theirs.
    names: &'a [StructName],
    types: Vec<Option<Type>>,
    /// How many types are mentioned when one is spelled out, if more than itself.
    parts: FxHashMap<Type, u64>,
}

impl Resolver<'_> {
    fn resolve(&mut self, id: u64, depth: usize) -> Result<Type> {
        let name = entry(self.names, id, "type")?;
        if let Some(ty) = self.types[id as usize] {
            return Ok(ty);
        }
        if depth > limits::TYPE_DEPTH {
            return Err(too_deep("a type", limits::TYPE_DEPTH));
        }
        let ty = self.make(id as usize, name, depth + 1)?;
        let types = &self.module.types;
        if types.depth(ty) as usize > limits::TYPE_DEPTH {
            return Err(too_deep("a type", limits::TYPE_DEPTH));
        }
        if (types.layout(ty)).is_some_and(|layout| layout.size > limits::TYPE_BYTES) {
            return Err(unsupported("a type of more than 2^60 bytes"));
        }
        self.count_parts(ty)?;
        self.types[id as usize] = Some(ty);
        Ok(ty)
    }

    /// Records may share unnamed types, so a few of them can make one that no message could spell.
    fn count_parts(&mut self, ty: Type) -> Result<()> {
        const MAX_PARTS: u64 = 1 << 24;
        let (first, rest) = match &self.module.types[ty] {
            TypeData::Array { element, .. } => (Some(element), &[][..]),
            TypeData::Function(it) => (Some(&it.result), &it.parameters[..]),
            TypeData::Struct { fields: types, .. } | TypeData::Target { types, .. } => {
                (None, &types[..])
            }
            _ => return Ok(()),
        };
        let members = first.into_iter().chain(rest);
        let count = 1 + members
            .map(|it| self.parts.get(it).unwrap_or(&1))
            .sum::<u64>();
        if count > MAX_PARTS {
            return Err(unsupported("a type of more than 2^24 parts"));
        }
        if !matches!(
            self.module.types[ty],
            TypeData::Struct { name: Some(_), .. }
        ) {
            self.parts.insert(ty, count);
        }
        Ok(())
    }

    fn resolve_all(&mut self, ids: &[u64], depth: usize) -> Result<Arc<[Type]>> {
        ids.iter().map(|&id| self.resolve(id, depth)).collect()
    }

    fn make(&mut self, index: usize, name: StructName, depth: usize) -> Result<Type> {
        let (code, mut fields) = self.records.get(index);
        let module = self.module;
        let data = match code {
            code::VOID => TypeData::Void,
            code::HALF => TypeData::Half,
            code::BFLOAT => TypeData::BFloat,
            code::FLOAT => TypeData::Float,
            code::DOUBLE => TypeData::Double,
            code::FP80 => TypeData::Fp80,
            code::FP128 => TypeData::Fp128,
            code::PPC_FP128 => TypeData::PpcFp128,
            code::LABEL => TypeData::Label,
            code::TOKEN => TypeData::Token,
            code::METADATA => TypeData::Metadata,
            code::AMX => TypeData::Amx,
            code::MMX => return Ok(module.types.vector(Type::I64, 1)),
            code::INT => return int(module, fields.take()?),
            code::POINTER => return pointer(module, fields.take()?),
            code::TYPED_POINTER => {
                let _pointee = fields.take()?;
                return pointer(module, fields.or_zero());
            }
            code::ARRAY => TypeData::Array {
                len: fields.take()?,
                element: self.resolve(fields.take()?, depth)?,
            },
            code::VECTOR => TypeData::Vector {
                len: fields.take()?.try_into().unwrap_or(u32::MAX),
                element: self.resolve(fields.take()?, depth)?,
                scalable: fields.or_zero() != 0,
            },
            code::TUPLE | code::STRUCT => TypeData::Struct {
                name: (code == code::STRUCT).then_some(name),
                packed: fields.take()? != 0,
                fields: self.resolve_all(fields.0, depth)?,
            },
            code::OPAQUE => TypeData::Opaque(name),
            code::FUNCTION => TypeData::Function(FunctionType {
                variadic: fields.take()? != 0,
                result: self.resolve(fields.take()?, depth)?,
                parameters: self.resolve_all(fields.0, depth)?,
            }),
            code::TARGET => {
                let count = fields.take()?;
                TypeData::Target {
                    name: match name {
                        StructName::Named(name) => name,
                        StructName::Numbered(_) => Name::EMPTY,
                    },
                    types: self.resolve_all(fields.take_many(count)?, depth)?,
                    integers: fields.0.iter().map(|&field| field as u32).collect(),
                }
            }
            other => return Err(unknown("kind of type", other.into())),
        };
        rules::check_type(module, &data).map_err(|message| corrupt(&message))?;
        Ok(module.types.intern(data))
    }
}
