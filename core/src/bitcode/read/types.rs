//! The table of types. Typed pointers become opaque, which also breaks every valid cycle.

use std::ops::Range;

use super::{File, entry, locate, too_deep, undefined, unknown};
use crate::bitcode::codes::types as code;
use crate::bitcode::stream::{BlockRef, Fields};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{Module, Name, StructName, Type, TypeData};
use crate::{Result, limits};

#[derive(Default)]
pub struct TypeTable(Vec<Type>);

impl TypeTable {
    #[inline(always)]
    pub fn get(&self, field: u64) -> Result<Type> {
        entry(&self.0, field, "type")
    }

    pub fn read(file: &File<'_>, block: BlockRef, module: &mut Module) -> Result<Self> {
        let (mut records, mut pool) = (Vec::new(), Vec::new());
        let (mut name, mut numbered) = (None, 0);
        file.each_record(block, |code, fields, _| {
            match code {
                code::COUNT => {}
                code::NAME => name = Some(module.names.intern(fields.text())),
                _ => {
                    let name = name.take().map(StructName::Named).unwrap_or_else(|| {
                        let number = numbered;
                        numbered += u32::from(matches!(code, code::STRUCT | code::OPAQUE));
                        StructName::Numbered(number)
                    });
                    let start = pool.len();
                    pool.extend_from_slice(fields.0);
                    let fields = start..pool.len();
                    records.push(Record { code, name, fields });
                }
            }
            Ok(())
        })?;

        let mut resolver = Resolver {
            module,
            records: &records,
            pool: &pool,
            types: vec![None; records.len()],
        };
        let types: Vec<Type> = (0..records.len() as u64)
            .map(|id| resolver.resolve(id, 0))
            .collect::<Result<_>>()
            .map_err(|error| locate(error, block.byte_offset()))?;
        let identified = (records.iter().zip(&types))
            .filter(|(record, _)| matches!(record.code, code::STRUCT | code::OPAQUE));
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

struct Record {
    code: u32,
    /// For the kinds of type that have one.
    name: StructName,
    fields: Range<usize>,
}

/// Makes each type after its parts, which may come later in the table.
struct Resolver<'a> {
    module: &'a Module,
    records: &'a [Record],
    pool: &'a [u64],
    types: Vec<Option<Type>>,
}

impl Resolver<'_> {
    fn resolve(&mut self, id: u64, depth: usize) -> Result<Type> {
        let record = (self.records.get(id as usize)).ok_or_else(|| undefined("type", id))?;
        if let Some(ty) = self.types[id as usize] {
            return Ok(ty);
        }
        if depth > limits::NESTING {
            return Err(too_deep("a type"));
        }
        let ty = self.make(record, depth + 1)?;
        let types = &self.module.types;
        if types.depth(ty) as usize > limits::NESTING {
            return Err(too_deep("a type"));
        }
        if (types.layout(ty)).is_some_and(|layout| layout.size > limits::TYPE_BYTES) {
            return Err(unsupported("a type of more than 2^60 bytes"));
        }
        self.types[id as usize] = Some(ty);
        Ok(ty)
    }

    fn resolve_all(&mut self, ids: &[u64], depth: usize) -> Result<Vec<Type>> {
        ids.iter().map(|&id| self.resolve(id, depth)).collect()
    }

    fn make(&mut self, record: &Record, depth: usize) -> Result<Type> {
        let mut fields = Fields(&self.pool[record.fields.clone()]);
        let (module, types) = (self.module, &self.module.types);
        Ok(match record.code {
            code::VOID => Type::VOID,
            code::HALF => Type::HALF,
            code::BFLOAT => Type::BFLOAT,
            code::FLOAT => Type::FLOAT,
            code::DOUBLE => Type::DOUBLE,
            code::FP80 => Type::FP80,
            code::FP128 => Type::FP128,
            code::PPC_FP128 => Type::PPC_FP128,
            code::LABEL => Type::LABEL,
            code::TOKEN => Type::TOKEN,
            code::METADATA => Type::METADATA,
            code::AMX => Type::AMX,
            code::MMX => types.vector(Type::I64, 1),
            code::INT => int(module, fields.take()?)?,
            code::POINTER => pointer(module, fields.take()?)?,
            code::TYPED_POINTER => {
                let _pointee = fields.take()?;
                pointer(module, fields.or_zero())?
            }
            code::ARRAY => {
                let len = fields.take()?;
                types.array(self.resolve(fields.take()?, depth)?, len)
            }
            code::VECTOR => {
                let len = fields.take()?;
                let element = self.resolve(fields.take()?, depth)?;
                if !(1..=limits::VECTOR_LENGTH.into()).contains(&len) {
                    return Err(unsupported(format!("a vector of {len} elements")));
                }
                if !(types.is_int(element) || types.is_pointer(element) || element.is_float()) {
                    return Err(corrupt("the elements of a vector must be scalars"));
                }
                types.intern(TypeData::Vector {
                    element,
                    len: len as u32,
                    scalable: fields.or_zero() != 0,
                })
            }
            code::TUPLE | code::STRUCT => types.intern(TypeData::Struct {
                name: (record.code == code::STRUCT).then_some(record.name),
                packed: fields.take()? != 0,
                fields: self.resolve_all(fields.0, depth)?.into(),
            }),
            code::OPAQUE => types.intern(TypeData::Opaque(record.name)),
            code::FUNCTION => {
                let variadic = fields.take()? != 0;
                let result = self.resolve(fields.take()?, depth)?;
                types.function(result, &self.resolve_all(fields.0, depth)?, variadic)
            }
            code::TARGET => {
                let count = fields.take()?;
                types.intern(TypeData::Target {
                    name: match record.name {
                        StructName::Named(name) => name,
                        StructName::Numbered(_) => Name::EMPTY,
                    },
                    types: self.resolve_all(fields.take_many(count)?, depth)?.into(),
                    integers: fields.0.iter().map(|&field| field as u32).collect(),
                })
            }
            other => return Err(unknown("kind of type", other.into())),
        })
    }
}
