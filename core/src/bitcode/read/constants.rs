//! Blocks of constants. Those without parts are made at once, and the rest when the block has ended,
//! since their parts may follow them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::values::{Extent, Typed, ValueTable};
use super::{Source, known, locate, too_deep, unknown};
use crate::bitcode::codes::{self, FlagBits, constant as code};
use crate::bitcode::stream::{BlockRef, Fields, RecordList};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{
    Constant, Detail, Expression, Flags, Global, InlineAssembly, Module, Name, Opcode, Type,
    TypeData, Value,
};
use crate::verify::rules;
use crate::{Result, limits};

/// Constants share their parts, so a few records can stand for more than any walk could visit.
const MAX_PARTS: u64 = 1 << 28;

/// For each function, the numbers of the blocks whose addresses some constants take.
pub type BlockAddresses = FxHashMap<Global, Vec<u64>>;

/// The label of the block with this number.
pub fn label(module: &Module, block: u64) -> Name {
    module.names.intern(block.to_string())
}

/// Makes the constants of a block that have no parts, and keeps places for the others.
pub fn scan(
    source: &Source<'_>,
    module: &Module,
    block: BlockRef,
    values: &mut ValueTable<'_>,
) -> Result<Compounds> {
    let (mut ids, mut records) = (Vec::new(), RecordList::default());
    let mut ty = Type::I32;
    source.file.each_record(block, |code, mut fields, _| {
        if code == code::SET_TYPE {
            ty = source.types.get(fields.take()?)?;
        } else if let Some(value) = leaf(source, module, ty, code, fields)? {
            values.push(value, ty);
        } else {
            ids.push(values.next_id());
            records.push(code, fields);
            values.push(Value::FALSE, ty);
        }
        Ok(())
    })?;
    Ok(Compounds {
        block,
        ids,
        records,
    })
}

/// The constants of a block that refer to others.
pub struct Compounds {
    block: BlockRef,
    /// In ascending order, one for each record.
    ids: Vec<u64>,
    records: RecordList,
}

impl Compounds {
    pub fn make(
        &self,
        source: &Source<'_>,
        module: &Module,
        values: &mut ValueTable<'_>,
        addresses: &mut BlockAddresses,
    ) -> Result<()> {
        let mut maker = Maker {
            source,
            module,
            values,
            addresses,
            compounds: self,
            is_made: vec![false; self.ids.len()],
            depth: 0,
        };
        (0..self.ids.len())
            .try_for_each(|index| maker.make(index))
            .map_err(|error| locate(error, self.block.byte_offset()))
    }
}

/// `None` for a constant that refers to others.
#[inline(always)]
fn leaf(
    source: &Source<'_>,
    module: &Module,
    ty: Type,
    code: u32,
    mut fields: Fields<'_>,
) -> Result<Option<Value>> {
    Ok(Some(match code {
        code::INT if ty.machine_int_bits().is_some() => {
            module.int(ty, codes::decode_signed(fields.take()?))
        }
        code::ZERO | code::UNDEF | code::POISON if !has_constants(module, ty) => {
            return Err(wrong_type());
        }
        code::ZERO => module.zero(ty),
        code::UNDEF => module.undef(ty),
        code::POISON => module.poison(ty),
        code::INT | code::WIDE_INT | code::FLOAT => number(module, ty, code, fields)?,
        code::STRING | code::C_STRING | code::DATA => {
            check_lanes(module, data(module, ty, code, fields)?)?
        }
        code::ASSEMBLY => assembly(source, module, fields)?,
        _ => return Ok(None),
    }))
}

fn has_constants(module: &Module, ty: Type) -> bool {
    rules::is_first_class(module, ty) && !matches!(ty, Type::LABEL | Type::METADATA)
}

/// A scalable vector has no known length, so its lanes cannot differ.
fn check_lanes(module: &Module, value: Value) -> Result<Value> {
    let ty = module.constant_type(value);
    let is_splat = |first| module.splat(ty, first) == value;
    let fits =
        !module.types.is_scalable(ty) || module.constant_member(value, 0).is_some_and(is_splat);
    fits.then_some(value).ok_or_else(wrong_type)
}

#[cold]
fn wrong_type() -> crate::Error {
    corrupt("a constant does not fit its type")
}

/// A number, or a vector with that number in each lane.
fn number(module: &Module, ty: Type, code: u32, mut fields: Fields<'_>) -> Result<Value> {
    let scalar = module.types.scalar_of(ty);
    let value = match code {
        code::INT if module.types.is_int(scalar) => {
            module.int(scalar, codes::decode_signed(fields.take()?))
        }
        code::WIDE_INT if module.types.is_int(scalar) => wide_int(module, scalar, fields.0),
        code::FLOAT => {
            let width = scalar.float_bits().ok_or_else(wrong_type)?;
            let [first, second] = [fields.take()?, fields.or_zero()].map(u128::from);
            let bits = match scalar {
                Type::FP80 => first << 16 | second & 0xffff,
                _ => second << 64 | first,
            };
            module.float(scalar, bits & u128::MAX >> (128 - width))
        }
        _ => return Err(wrong_type()),
    };
    Ok(module.splat(ty, value))
}

/// An integer of type `ty` from its words, each of which is written as a signed number.
pub fn wide_int(module: &Module, ty: Type, fields: &[u64]) -> Value {
    let words = fields.iter().map(|&it| codes::decode_signed(it) as u64);
    module.wide_int(ty, &words.collect::<SmallVec<u64, 2>>())
}

/// An array or vector of plain numbers.
fn data(module: &Module, ty: Type, code: u32, fields: Fields<'_>) -> Result<Value> {
    let terminator = (code == code::C_STRING).then_some(0);
    let len = fields.0.len() + terminator.iter().len();
    let elements = fields.0.iter().copied().chain(terminator);
    if module.types.member_count(ty) != Some(len as u64) {
        return Err(wrong_type());
    }
    if let Some(size) = module.data_element_size(ty) {
        let mut bytes = vec![0; len * size];
        match size {
            1 => bytes
                .iter_mut()
                .zip(fields.0)
                .for_each(|(byte, &field)| *byte = field as u8),
            _ => (bytes.chunks_mut(size).zip(fields.0))
                .for_each(|(element, field)| element.copy_from_slice(&field.to_le_bytes()[..size])),
        }
        let bytes = bytes.into();
        return Ok(module.intern(Constant::Data { ty, bytes }));
    }
    let (TypeData::Array { element, .. } | TypeData::Vector { element, .. }) = module.types[ty]
    else {
        return Err(wrong_type());
    };
    let member = |bits: u64| match element.float_bits() {
        Some(width @ ..=64) => Ok(module.float(element, (bits & u64::MAX >> (64 - width)).into())),
        _ if element.machine_int_bits().is_some() => Ok(module.int(element, bits as i64)),
        _ => Err(wrong_type()),
    };
    Ok(module.aggregate(ty, &elements.map(member).collect::<Result<Vec<_>>>()?))
}

fn assembly(source: &Source<'_>, module: &Module, mut fields: Fields<'_>) -> Result<Value> {
    let function_type = source.types.get(fields.take()?)?;
    module
        .types
        .as_function(function_type)
        .ok_or_else(wrong_type)?;
    let flags = fields.take()?;
    let mut text = || -> Result<Box<[u8]>> {
        let len = fields.take()?;
        Ok(Fields(fields.take_many(len)?).text().into_boxed_slice())
    };
    Ok(module.intern(Constant::Assembly(Arc::new(InlineAssembly {
        function_type,
        template: text()?,
        constraints: text()?,
        has_side_effects: flags & 1 != 0,
        aligns_stack: flags & 2 != 0,
        is_intel_dialect: flags & 4 != 0,
        may_unwind: flags & 8 != 0,
    }))))
}

type Parts = SmallVec<Value, 8>;

/// Makes each compound after its parts.
struct Maker<'a, 'v> {
    source: &'a Source<'a>,
    module: &'a Module,
    values: &'a mut ValueTable<'v>,
    addresses: &'a mut BlockAddresses,
    compounds: &'a Compounds,
    is_made: Vec<bool>,
    depth: usize,
}

impl Maker<'_, '_> {
    fn make(&mut self, index: usize) -> Result<()> {
        if self.is_made[index] {
            return Ok(());
        }
        if self.depth > limits::NESTING {
            return Err(too_deep("a constant", limits::NESTING));
        }
        let (id, (code, fields)) = (self.compounds.ids[index], self.compounds.records.get(index));
        let ty = self.values.get(id)?.ty;

        let mut parts = Parts::new();
        self.depth += 1;
        let value = match code {
            code::AGGREGATE => self.aggregate(ty, fields, &mut parts)?,
            code::BLOCK_ADDRESS | code::DSO_LOCAL_EQUIVALENT | code::NO_CFI => {
                self.address(code, fields)?
            }
            _ => self.expression(ty, code, fields, &mut parts)?,
        };
        self.depth -= 1;
        if self.module.constant_type(value) != ty {
            return Err(wrong_type());
        }
        self.values.define(id, value, self.extent(&parts)?);
        self.is_made[index] = true;
        Ok(())
    }

    fn extent(&self, parts: &[Value]) -> Result<Extent> {
        let mut whole = Extent::default();
        for part in parts.iter().map(|&part| self.values.extent(part)) {
            whole.depth = whole.depth.max(part.depth + 1);
            whole.parts += part.parts + 1;
        }
        if whole.depth > limits::NESTING {
            return Err(too_deep("a constant", limits::NESTING));
        }
        if whole.parts > MAX_PARTS {
            return Err(unsupported("a constant of more than 2^28 parts"));
        }
        Ok(whole)
    }

    fn part(&mut self, id: u64) -> Result<Typed> {
        // The entry of a compound holds `false` until it is made.
        if self.values.get(id)?.value == Value::FALSE
            && let Ok(index) = self.compounds.ids.binary_search(&id)
        {
            self.make(index)?;
        }
        self.values.constant(id)
    }

    fn aggregate(&mut self, ty: Type, fields: Fields<'_>, parts: &mut Parts) -> Result<Value> {
        let types = &self.module.types;
        if types.member_count(ty) != Some(fields.0.len() as u64) {
            return Err(wrong_type());
        }
        for (index, &id) in (0..).zip(fields.0) {
            let member = self.part(id)?;
            if types.member(ty, index) != Some(member.ty) {
                return Err(wrong_type());
            }
            parts.push(member.value);
        }
        check_lanes(self.module, self.module.aggregate(ty, parts))
    }

    fn address(&mut self, code: u32, mut fields: Fields<'_>) -> Result<Value> {
        let _type = fields.take()?;
        let global = self.values.global(fields.take()?)?;
        Ok(self.module.intern(match code {
            code::NO_CFI => Constant::NoCfi(global),
            code::DSO_LOCAL_EQUIVALENT => Constant::DsoLocalEquivalent(global),
            _ => {
                let block = fields.take()?;
                if !(self.module.globals[global].as_function()).is_some_and(|it| it.has_body) {
                    return Err(corrupt("a block address names no defined function"));
                }
                self.addresses.entry(global).or_default().push(block);
                Constant::BlockAddress {
                    function: global,
                    label: label(self.module, block),
                }
            }
        }))
    }

    fn expression(
        &mut self,
        ty: Type,
        code: u32,
        mut fields: Fields<'_>,
        parts: &mut Parts,
    ) -> Result<Value> {
        let (mut detail, mut flags, mut in_range) = (Detail::None, Flags::empty(), None);
        let mut ids = SmallVec::<u64, 8>::new();
        let opcode = match (code, fields.0) {
            (code::CAST, &[operation, _, value, ..]) => {
                ids.push(value);
                known(operation, codes::decode_cast, "cast")?
            }
            (code::BINARY, &[operation, left, right, ref rest @ ..]) => {
                ids.extend([left, right]);
                let is_float = self.module.types.scalar_of(ty).is_float();
                let opcode = known(
                    operation,
                    |it| codes::decode_binary(it, is_float),
                    "operation",
                )?;
                flags = FlagBits::of(opcode).decode(Fields(rest).or_zero());
                opcode
            }
            (code::UNARY, &[0, value, ..]) => {
                ids.push(value);
                Opcode::FNeg
            }
            (code::COMPARE, &[_, left, right, predicate]) => {
                ids.extend([left, right]);
                let (opcode, predicate) = known(predicate, codes::decode_predicate, "predicate")?;
                detail = Detail::Compare(predicate);
                opcode
            }
            (code::SELECT, &[condition, if_true, if_false]) => {
                ids.extend([condition, if_true, if_false]);
                Opcode::Select
            }
            (code::EXTRACT_ELEMENT, &[_, vector, _, index]) => {
                ids.extend([vector, index]);
                Opcode::ExtractElement
            }
            (code::INSERT_ELEMENT, &[vector, element, _, index]) => {
                ids.extend([vector, element, index]);
                Opcode::InsertElement
            }
            (code::SHUFFLE, &[first, second, mask])
            | (code::TYPED_SHUFFLE, &[_, first, second, mask]) => {
                ids.extend([first, second, mask]);
                Opcode::ShuffleVector
            }
            (
                code::GEP
                | code::RANGED_GEP
                | code::OLD_GEP
                | code::OLD_INBOUNDS_GEP
                | code::OLD_RANGED_GEP,
                _,
            ) => {
                detail = Detail::Element(self.source.types.get(fields.take()?)?);
                flags = codes::decode_gep_flags(match code {
                    code::OLD_GEP => 0,
                    code::OLD_INBOUNDS_GEP => 1,
                    // The other bits named an index that was in range, which is only a promise.
                    code::OLD_RANGED_GEP => fields.take()? & 1,
                    _ => fields.take()?,
                });
                if code == code::RANGED_GEP {
                    let (_width, low, high) = (fields.take()?, fields.take()?, fields.take()?);
                    in_range = Some((codes::decode_signed(low), codes::decode_signed(high)));
                }
                let (_type, base) = (fields.take()?, fields.take()?);
                ids.push(base);
                ids.extend(fields.0.iter().copied().skip(1).step_by(2));
                Opcode::GetElementPtr
            }
            _ => return Err(unknown("form of constant", code.into())),
        };
        for id in ids {
            parts.push(self.part(id)?.value);
        }
        let type_of = |value| self.module.constant_type(value);
        let ty = rules::result_type(self.module, opcode, detail, Some(ty), parts, type_of)
            .map_err(|message| corrupt(&message))?;
        let expression = Expression {
            opcode,
            ty,
            detail,
            flags,
            operands: parts[..].into(),
            in_range,
        };
        if let Some(operand) = self.module.without_effect(&expression) {
            return Ok(operand);
        }
        self.values.note_expression(opcode);
        Ok(self.module.intern(Constant::Expression(expression.into())))
    }
}
