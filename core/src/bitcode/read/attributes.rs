//! Attribute groups, each the set for one place of a signature, and the lists that join them.

use rustc_hash::FxHashMap;

use super::types::{self, TypeTable};
use super::{File, Source, constants, optional_entry, undefined, unknown};
use crate::bitcode::codes::{self, attribute_shape as shape};
use crate::bitcode::stream::{BlockRef, Fields};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{
    Attribute, AttributeKind, AttributeList, AttributeSet, AttributeShape, Module, Name, Type,
};
use crate::upgrade::{self, memory};
use crate::{Result, limits};

/// A list holds a set for every parameter up to the last that has any, so that one is bounded.
const MAX_PLACE: u64 = 1 << 16;

#[derive(Default)]
pub struct AttributeTable {
    groups: FxHashMap<u64, (u64, AttributeSet)>,
    lists: Vec<AttributeList>,
}

impl AttributeTable {
    #[inline(always)]
    pub fn list(&self, field: u64) -> Result<AttributeList> {
        Ok(optional_entry(&self.lists, field, "attribute list")?.unwrap_or(AttributeList::EMPTY))
    }

    pub fn read(source: &Source<'_>, module: &Module, blocks: &[BlockRef]) -> Result<Self> {
        let mut table = Self::default();
        for &block in blocks {
            match block.id {
                codes::block::ATTRIBUTE_GROUPS => {
                    table.read_groups(&source.file, block, module, &source.types)?
                }
                _ => table.read_lists(&source.file, block, module)?,
            }
        }
        Ok(table)
    }

    fn read_groups(
        &mut self,
        file: &File<'_>,
        block: BlockRef,
        module: &Module,
        types: &TypeTable,
    ) -> Result<()> {
        file.each_record(block, |_, mut fields, _| {
            let (id, place) = (fields.take()?, fields.take()?);
            let mut attributes = Vec::new();
            while !fields.is_empty() {
                attributes.extend(attribute(module, types, &mut fields)?);
            }
            if place == codes::FUNCTION_PLACE {
                upgrade::function_attributes(&module.names, &mut attributes);
            } else if place > MAX_PLACE {
                return Err(unsupported("an attribute on a parameter past the 65,536th"));
            }
            self.groups
                .insert(id, (place, module.attributes.set(attributes)));
            Ok(())
        })
    }

    fn read_lists(&mut self, file: &File<'_>, block: BlockRef, module: &Module) -> Result<()> {
        file.each_record(block, |_, fields, _| {
            // Those of the function, the result and each parameter.
            let mut sets = smallvec::from_elem::<_, 16>(AttributeSet::EMPTY, 2);
            for &id in fields.0 {
                let group = self.groups.get(&id);
                let &(place, set) = group.ok_or_else(|| undefined("attribute group", id))?;
                let index = (place as u32).wrapping_add(1) as usize;
                sets.resize(sets.len().max(index + 1), AttributeSet::EMPTY);
                sets[index] = match sets[index] {
                    AttributeSet::EMPTY => set,
                    other => {
                        let both = [other, set].map(|it| &module.attributes[it]);
                        module.attributes.set(both.concat())
                    }
                };
            }
            (self.lists).push(module.attributes.list(sets[0], sets[1], &sets[2..]));
            Ok(())
        })
    }
}

fn attribute(
    module: &Module,
    types: &TypeTable,
    fields: &mut Fields<'_>,
) -> Result<Option<Attribute>> {
    let written = fields.take()?;
    if written == shape::KEY || written == shape::KEY_AND_VALUE {
        let key = string(module, fields)?;
        let value = match written {
            shape::KEY => Name::EMPTY,
            _ => string(module, fields)?,
        };
        return Ok(Some(Attribute::String { key, value }));
    }
    let number = fields.take()?;
    if let Some(replacement) = retired_flag(number).filter(|_| written == shape::FLAG) {
        return Ok(Some(replacement));
    }
    let kind = AttributeKind::from_bitcode(number).ok_or_else(|| unknown("attribute", number))?;
    // LLVM 23 may say that only some bytes are dead. That promise is of no use here.
    if (written, kind) == (shape::INT, AttributeKind::DeadOnReturn) {
        return Ok((fields.take()? == u64::MAX).then_some(Attribute::Flag(kind)));
    }
    Ok(Some(match (written, kind.shape()) {
        (shape::FLAG, AttributeShape::Flag) => Attribute::Flag(kind),
        (shape::INT, AttributeShape::Int) => Attribute::Int(kind, int(kind, fields.take()?)?),
        (shape::TYPE, AttributeShape::Type) => match types.get(fields.take()?)? {
            Type::VOID => return Err(corrupt(&format!("`{}` cannot hold `void`", kind.keyword()))),
            ty => Attribute::Type(kind, ty),
        },
        (shape::RANGE, AttributeShape::Range) => {
            let width = fields.take()?;
            let ty = types::int(module, width)?;
            let counts = if width > 64 {
                fields.take()?
            } else {
                1 << 32 | 1
            };
            let mut bound = |count| Ok(constants::wide_int(module, ty, fields.take_many(count)?));
            Attribute::Range(bound(counts & u64::from(u32::MAX))?, bound(counts >> 32)?)
        }
        (shape::RANGES, AttributeShape::Ranges) => {
            let (count, _width) = (fields.take()?, fields.take()?);
            let bounds = fields.take_many(count.saturating_mul(2))?.as_chunks().0;
            let range = |bounds: &[u64; 2]| bounds.map(codes::decode_signed).into();
            Attribute::Ranges(bounds.iter().map(range).collect())
        }
        _ => return Err(corrupt(&format!("`{}` has the wrong form", kind.keyword()))),
    }))
}

/// What stands for a flag that LLVM 22 no longer has.
fn retired_flag(number: u64) -> Option<Attribute> {
    let only = |locations| Attribute::Int(AttributeKind::Memory, locations);
    Some(match number {
        // `nocapture`.
        11 => Attribute::Int(AttributeKind::Captures, 0),
        // `uwtable`, before it said which kind.
        33 => Attribute::Int(AttributeKind::UwTable, 2),
        45 => only(memory::ARGUMENTS),
        49 => only(memory::INACCESSIBLE),
        50 => only(memory::ARGUMENTS | memory::INACCESSIBLE),
        _ => return None,
    })
}

fn int(kind: AttributeKind, value: u64) -> Result<u64> {
    Ok(match kind {
        // Before LLVM 21 the third location was all the rest, `errno` included.
        AttributeKind::Memory if value < codes::MEMORY_VERSION => {
            (value & 0xf) | ((value >> 4 & 3) * 0b0101_0000)
        }
        AttributeKind::Memory => value & memory::ANY,
        AttributeKind::Align | AttributeKind::AlignStack
            if !value.is_power_of_two() || value > limits::ALIGNMENT =>
        {
            return Err(unknown("alignment", value));
        }
        // In each pair of bits, the higher implies the lower.
        AttributeKind::Captures if value > 0xff || value >> 1 & !value & 0x55 != 0 => {
            return Err(unknown("kind of capture", value));
        }
        AttributeKind::AllocKind if value > 0x3f => {
            return Err(unknown("kind of allocation", value));
        }
        AttributeKind::UwTable if !(1..=2).contains(&value) => {
            return Err(unknown("kind of unwind table", value));
        }
        _ => value,
    })
}

/// Reads characters up to a zero.
fn string(module: &Module, fields: &mut Fields<'_>) -> Result<Name> {
    let len = fields.0.iter().take_while(|&&field| field != 0).count();
    let text = Fields(fields.take_many(len as u64)?).text();
    fields.take()?;
    Ok(module.names.intern(text))
}
