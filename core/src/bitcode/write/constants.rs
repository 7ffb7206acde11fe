//! The records of constants.

use super::numbering::{Ids, Key};
use super::{Context, bytes_of, list_of};
use crate::bitcode::codes::{self, FlagBits, block, constant as code};
use crate::bitcode::stream::Encoding::{Fixed, Literal, Vbr};
use crate::bitcode::stream::{Abbreviated, Writer};
use crate::ir::{Constant, Detail, Expression, Global, Module, Opcode, Type, Value};

pub fn define_abbreviations(out: &mut Writer, type_width: u32) -> Vec<Abbreviated> {
    out.describe_block(block::CONSTANTS);
    vec![
        out.define(&[Literal(code::SET_TYPE.into()), Fixed(type_width)]),
        out.define(&[Literal(code::INT.into()), Vbr(8)]),
        out.define(&bytes_of(code::STRING)),
        out.define(&list_of(code::AGGREGATE, 8)),
    ]
}

/// The words of an integer constant, each as a signed number.
pub fn push_words(module: &Module, value: Value, fields: &mut Vec<u64>) {
    match module.interned(value) {
        Some(Constant::WideInt { words, .. }) => {
            fields.extend(words.iter().map(|&word| codes::encode_signed(word as i64)));
        }
        _ => fields.push(codes::encode_signed(
            module.as_int(value).expect("an integer"),
        )),
    }
}

impl Context<'_> {
    pub fn width_of(&self, integer: Value) -> u64 {
        let bits = self
            .module
            .types
            .int_bits(self.module.constant_type(integer));
        bits.expect("an integer").into()
    }

    pub fn constant_block(
        &self,
        out: &mut Writer,
        ids: &mut impl Ids,
        abbreviations: &[Abbreviated],
        constants: impl ExactSizeIterator<Item = Value>,
    ) {
        if constants.len() == 0 {
            return;
        }
        let (mut current, mut fields) = (None, Vec::new());
        out.block(block::CONSTANTS, 3, |out| {
            for value in constants {
                let ty = self.module.constant_type(value);
                if current.replace(ty) != Some(ty) {
                    out.record_with_any(abbreviations, code::SET_TYPE, &[ids.ty(ty)]);
                }
                let code = self.describe(Key::Constant(value), ids, &mut fields);
                out.record_with_any(abbreviations, code, &fields);
            }
        });
    }

    pub fn constant_record(&self, value: Value, ids: &mut impl Ids, fields: &mut Vec<u64>) -> u32 {
        let module = self.module;
        // The block states the type, in a record of its own.
        ids.ty(module.constant_type(value));
        let mut address = |code, global: Global| {
            let ty = ids.ty(module.globals[global].pointer_type);
            fields.extend([ty, ids.id(Key::Constant(global.into()))]);
            code
        };
        match &*module.constant(value).expect("a constant") {
            Constant::Zero(_) => code::ZERO,
            Constant::Undef(_) => code::UNDEF,
            Constant::Poison(_) => code::POISON,
            Constant::Global(_) => unreachable!("a global has a record of its own"),
            &Constant::DsoLocalEquivalent(global) => address(code::DSO_LOCAL_EQUIVALENT, global),
            &Constant::NoCfi(global) => address(code::NO_CFI, global),
            &Constant::BlockAddress { function, label } => {
                match self.labels.get(&(function, label)) {
                    Some(&block) => {
                        address(code::BLOCK_ADDRESS, function);
                        fields.push(block);
                        code::BLOCK_ADDRESS
                    }
                    // The block was unreachable and is gone. Any address but null will do.
                    None => {
                        let one = ids.id(Key::Constant(module.int(Type::I32, 1)));
                        fields.extend([
                            codes::encode_cast(Opcode::IntToPtr),
                            ids.ty(Type::I32),
                            one,
                        ]);
                        code::CAST
                    }
                }
            }
            Constant::Int { .. } => {
                push_words(module, value, fields);
                code::INT
            }
            Constant::WideInt { .. } => {
                push_words(module, value, fields);
                code::WIDE_INT
            }
            &Constant::Float { ty, bits } => {
                match ty.float_bits() {
                    Some(80) => fields.extend([(bits >> 16) as u64, (bits as u16).into()]),
                    Some(128) => fields.extend([bits as u64, (bits >> 64) as u64]),
                    _ => fields.push(bits as u64),
                }
                code::FLOAT
            }
            Constant::Aggregate { members, .. } => {
                fields.extend(members.iter().map(|&member| ids.id(Key::Constant(member))));
                code::AGGREGATE
            }
            Constant::Data { ty, bytes } => {
                let size = module.data_element_size(*ty).expect("an array of numbers");
                let word =
                    |bytes: &[u8]| bytes.iter().rfold(0, |word, &it| word << 8 | u64::from(it));
                fields.extend(bytes.chunks(size).map(word));
                if size == 1 { code::STRING } else { code::DATA }
            }
            Constant::Assembly(assembly) => {
                let flags = u64::from(assembly.has_side_effects)
                    | u64::from(assembly.aligns_stack) << 1
                    | u64::from(assembly.is_intel_dialect) << 2
                    | u64::from(assembly.may_unwind) << 3;
                fields.extend([ids.ty(assembly.function_type), flags]);
                for text in [&assembly.template, &assembly.constraints] {
                    fields.push(text.len() as u64);
                    fields.extend(text.iter().map(|&byte| u64::from(byte)));
                }
                code::ASSEMBLY
            }
            Constant::Expression(expression) => self.expression_record(expression, ids, fields),
        }
    }

    fn expression_record(
        &self,
        expression: &Expression,
        ids: &mut impl Ids,
        fields: &mut Vec<u64>,
    ) -> u32 {
        let typed = |&operand: &Value| {
            [
                ids.ty(self.module.constant_type(operand)),
                ids.id(Key::Constant(operand)),
            ]
        };
        let operands: smallvec::SmallVec<_, 4> = expression.operands.iter().map(typed).collect();
        let mut record = |code, values: &[u64]| {
            fields.extend_from_slice(values);
            code
        };
        let opcode = expression.opcode;
        match (opcode, expression.detail, &operands[..]) {
            (_, Detail::Element(element), operands) => {
                record(
                    code::GEP,
                    &[ids.ty(element), codes::encode_gep_flags(expression.flags)],
                );
                let Some((low, high)) = expression.in_range else {
                    return record(code::GEP, operands.as_flattened());
                };
                record(
                    code::GEP,
                    &[64, codes::encode_signed(low), codes::encode_signed(high)],
                );
                record(code::RANGED_GEP, operands.as_flattened())
            }
            (_, Detail::Compare(predicate), &[[ty, left], [_, right]]) => record(
                code::COMPARE,
                &[ty, left, right, codes::encode_predicate(predicate)],
            ),
            (Opcode::FNeg, _, &[[_, value]]) => record(code::UNARY, &[0, value]),
            (_, _, &[[ty, value]]) if opcode.is_cast() => {
                record(code::CAST, &[codes::encode_cast(opcode), ty, value])
            }
            (_, _, &[[_, left], [_, right]]) if opcode.is_binary() => {
                let flags = FlagBits::of(opcode).encode(expression.flags);
                record(
                    code::BINARY,
                    &[codes::encode_binary(opcode), left, right, flags],
                )
            }
            (Opcode::ExtractElement, _, both) => record(code::EXTRACT_ELEMENT, both.as_flattened()),
            (Opcode::Select, _, &[[_, condition], [_, if_true], [_, if_false]]) => {
                record(code::SELECT, &[condition, if_true, if_false])
            }
            (Opcode::InsertElement, _, &[[_, vector], [_, element], [ty, index]]) => {
                record(code::INSERT_ELEMENT, &[vector, element, ty, index])
            }
            (Opcode::ShuffleVector, _, &[[ty, first], [_, second], [_, mask]]) => {
                record(code::TYPED_SHUFFLE, &[ty, first, second, mask])
            }
            _ => unreachable!("the upgrade leaves no other constant expression"),
        }
    }
}
