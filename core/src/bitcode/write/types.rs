//! The records of types and of attributes.

use super::constants::push_words;
use super::numbering::{Ids, Key, Numbering, Table};
use super::{Context, bytes_of};
use crate::bitcode::codes::{self, attribute, attribute_shape as shape, types as code};
use crate::bitcode::stream::Writer;
use crate::ir::{
    Attribute, AttributeKind, AttributeList, AttributeSet, Name, StructName, Type, TypeData,
};

impl Context<'_> {
    pub fn type_table(&self, out: &mut Writer, ids: &mut &Numbering) {
        let (keys, mut fields) = (ids.keys(Table::Types), Vec::new());
        let names = out.define(&bytes_of(code::NAME));
        out.record(code::COUNT, &[keys.len() as u64]);
        for &key in keys {
            if let Key::Type(ty) = key
                && let TypeData::Struct {
                    name: Some(StructName::Named(name)),
                    ..
                }
                | TypeData::Opaque(StructName::Named(name))
                | TypeData::Target { name, .. } = self.module.types[ty]
            {
                fields.clear();
                self.push_text(name, &mut fields);
                out.record_with(&names, code::NAME, &fields);
            }
            let code = self.describe(key, ids, &mut fields);
            out.record(code, &fields);
        }
    }

    pub fn type_record(&self, ty: Type, ids: &mut impl Ids, fields: &mut Vec<u64>) -> u32 {
        let mut record = |code, leading: &[u64], types: &[Type]| {
            fields.extend_from_slice(leading);
            fields.extend(types.iter().map(|&ty| ids.ty(ty)));
            code
        };
        match &self.module.types[ty] {
            TypeData::Void => code::VOID,
            TypeData::Half => code::HALF,
            TypeData::BFloat => code::BFLOAT,
            TypeData::Float => code::FLOAT,
            TypeData::Double => code::DOUBLE,
            TypeData::Fp80 => code::FP80,
            TypeData::Fp128 => code::FP128,
            TypeData::PpcFp128 => code::PPC_FP128,
            TypeData::Label => code::LABEL,
            TypeData::Token => code::TOKEN,
            TypeData::Metadata => code::METADATA,
            TypeData::Amx => code::AMX,
            &TypeData::Int { bits } => record(code::INT, &[bits.into()], &[]),
            &TypeData::Pointer { address_space } => {
                record(code::POINTER, &[address_space.into()], &[])
            }
            &TypeData::Array { element, len } => record(code::ARRAY, &[len], &[element]),
            &TypeData::Vector {
                element,
                len,
                scalable,
            } => {
                record(code::VECTOR, &[len.into()], &[element]);
                record(code::VECTOR, scalable.then_some(1).as_slice(), &[])
            }
            TypeData::Struct {
                name,
                packed,
                fields,
            } => record(
                name.map_or(code::TUPLE, |_| code::STRUCT),
                &[(*packed).into()],
                fields,
            ),
            TypeData::Opaque(_) => record(code::OPAQUE, &[0], &[]),
            TypeData::Function(function) => {
                record(
                    code::FUNCTION,
                    &[function.variadic.into()],
                    &[function.result],
                );
                record(code::FUNCTION, &[], &function.parameters)
            }
            TypeData::Target {
                types, integers, ..
            } => {
                record(code::TARGET, &[types.len() as u64], types);
                fields.extend(integers.iter().map(|&it| u64::from(it)));
                code::TARGET
            }
        }
    }

    pub fn list_record(
        &self,
        list: AttributeList,
        ids: &mut impl Ids,
        fields: &mut Vec<u64>,
    ) -> u32 {
        let list = &self.module.attributes[list];
        let sets = [list.function, list.result]
            .into_iter()
            .chain(list.parameters.iter().copied());
        let places = std::iter::once(codes::FUNCTION_PLACE as u32).chain(0..);
        let groups = places
            .zip(sets)
            .filter(|&(_, set)| set != AttributeSet::EMPTY);
        fields.extend(groups.map(|(place, set)| ids.optional(Some(Key::Group(place, set)))));
        attribute::LIST
    }

    pub fn group_record(
        &self,
        place: u32,
        set: AttributeSet,
        ids: &mut impl Ids,
        fields: &mut Vec<u64>,
    ) -> u32 {
        fields.extend([ids.optional(Some(Key::Group(place, set))), place.into()]);
        for attribute in &self.module.attributes[set] {
            let number = attribute.kind().map_or(0, AttributeKind::bitcode);
            match attribute {
                Attribute::Flag(_) => fields.extend([shape::FLAG, number]),
                Attribute::Int(AttributeKind::Memory, value) => {
                    fields.extend([shape::INT, number, value | codes::MEMORY_VERSION]);
                }
                Attribute::Int(_, value) => fields.extend([shape::INT, number, *value]),
                Attribute::Type(_, ty) => fields.extend([shape::TYPE, number, ids.ty(*ty)]),
                Attribute::Range(low, high) => {
                    let width = self.width_of(*low);
                    fields.extend([shape::RANGE, number, width]);
                    if width > 64 {
                        fields.push(width.div_ceil(64) * (1 << 32 | 1));
                    }
                    push_words(self.module, *low, fields);
                    push_words(self.module, *high, fields);
                }
                Attribute::Ranges(ranges) => {
                    fields.extend([shape::RANGES, number, ranges.len() as u64, 64]);
                    let bounds = ranges.iter().flat_map(|&(low, high)| [low, high]);
                    fields.extend(bounds.map(codes::encode_signed));
                }
                &Attribute::String { key, value } => {
                    let value = (value != Name::EMPTY).then_some(value);
                    fields.push(value.map_or(shape::KEY, |_| shape::KEY_AND_VALUE));
                    for text in std::iter::once(key).chain(value) {
                        self.push_text(text, fields);
                        fields.push(0);
                    }
                }
            }
        }
        attribute::GROUP
    }

    pub fn push_text(&self, text: Name, fields: &mut Vec<u64>) {
        fields.extend(self.module.names[text].iter().map(|&byte| u64::from(byte)));
    }
}
