//! Integers of odd and large widths, as lists of words.

mod arithmetic;
mod divide;
mod shift;

use sheaf_core::ir::{Detail, Flags, Opcode, Predicate, Type, Value};

use super::build::{Operation, extension};
use super::legality::Shape;
use super::{Legalizer, Primitive, Values};

/// The address space of Microsoft's `__ptr32 __sptr`.
const SIGNED_POINTERS: u32 = 270;

/// How far `significant_bits` looks.
const MAX_DEPTH: u32 = 4;

impl Legalizer<'_> {
    pub(super) fn lower_integer(&mut self, operation: Operation<'_>) -> Value {
        use Opcode::*;
        let Operation {
            opcode,
            ty,
            operands,
            ..
        } = operation;
        let words = match opcode {
            Trunc | ZExt | SExt => self.convert_words(operands[0], ty, opcode == SExt),
            And | Or | Xor => {
                let [left, right] = operation.leading().map(|it| self.parts(it));
                std::iter::zip(left, right)
                    .map(|(left, right)| self.binary(opcode, left, right))
                    .collect()
            }
            Add | Sub => {
                let [left, right] = operation.leading().map(|it| self.parts(it));
                self.add_words(opcode, &left, &right)
            }
            Mul => self.multiply(operands[0], operands[1]),
            UDiv | URem | SDiv | SRem => return self.divide(opcode, operands[0], operands[1]),
            Shl | LShr | AShr => self.shift(opcode, operands[0], operands[1]),
            ICmp => return self.compare_words(operation.predicate(), operands[0], operands[1]),
            PtrToInt | PtrToAddr | AddrSpaceCast => {
                let source = self.type_of(operands[0]);
                let address = match self.is_short_pointer(source) {
                    true => self.parts(operands[0])[0],
                    false => self.cast(PtrToInt, operands[0], Type::I64),
                };
                if opcode != AddrSpaceCast {
                    return self.resize(ZExt, address, ty);
                }
                let is_signed = self.module.types.address_space(source) == Some(SIGNED_POINTERS);
                let address = self.cast(extension(is_signed), address, Type::I64);
                return self.cast(IntToPtr, address, ty);
            }
            IntToPtr if self.is_short_pointer(ty) => self.convert_words(operands[0], ty, false),
            _ if self.is_short_pointer(ty) => return self.refuse(ty, "computing a 32-bit pointer"),
            IntToPtr | Alloca | GetElementPtr => {
                let extension = extension(opcode == GetElementPtr);
                let operands: Values = operands
                    .iter()
                    .map(|&it| match self.shape_of(it) {
                        Shape::Words => self.resize(extension, it, Type::I64),
                        _ => it,
                    })
                    .collect();
                let flags = operation.flags - Flags::PROMISES;
                return self.place(Operation {
                    operands: &operands,
                    flags,
                    ..operation
                });
            }
            _ => return self.refuse(ty, format_args!("this use of `{}`", opcode.keyword())),
        };
        self.join(ty, &words)
    }

    pub(super) fn is_short_pointer(&self, ty: Type) -> bool {
        self.module.types.is_pointer(ty) && !self.target.is_plain(ty)
    }

    /// The type and number of the words of an integer. A legal one is its own word.
    pub(super) fn word_layout(&self, ty: Type) -> (Type, usize) {
        match self.width(ty) {
            _ if ty.is_common_scalar() => (ty, 1),
            ..=32 => (Type::I32, 1),
            bits => (Type::I64, bits.div_ceil(64) as usize),
        }
    }

    /// The words of an integer, with the bits past its width zero or copies of its sign.
    pub(super) fn extended_words(&mut self, value: Value, is_signed: bool) -> Values {
        let mut words = self.parts(value);
        let used = self.width_of(value) - 64 * (words.len() as u32 - 1);
        let top = words.last_mut().expect("a word");
        let (word, spare) = (self.type_of(*top), self.width_of(*top) - used);
        if spare == 0 || self.significant_bits(*top) + u32::from(is_signed) <= used {
            return words;
        }
        *top = match (is_signed, used) {
            (_, 8 | 16 | 32) => {
                let narrow = self.resize_to(Opcode::Trunc, *top, used);
                self.cast(extension(is_signed), narrow, word)
            }
            (true, _) => {
                let raised = self.binary_with(Opcode::Shl, *top, spare);
                self.binary_with(Opcode::AShr, raised, spare)
            }
            (false, _) => self.binary(Opcode::And, *top, self.ones(word, 0..used)),
        };
        words
    }

    /// How many low bits of a word may be set.
    pub(super) fn significant_bits(&self, word: Value) -> u32 {
        self.significant_bits_within(word, MAX_DEPTH)
    }

    fn significant_bits_within(&self, word: Value, depth: u32) -> u32 {
        let (body, all) = (&*self.out.body, self.width_of(word));
        if let Some(number) = self.module.as_unsigned(word) {
            return number.bit_width();
        }
        let Some(inst) = word.as_inst().filter(|_| depth > 0) else {
            return all;
        };
        let of = |index| self.significant_bits_within(body.operand(inst, index), depth - 1);
        let amount = || {
            self.module
                .as_unsigned(body.operand(inst, 1))
                .map(|it| it.min(64) as u32)
        };
        let bits = match body.opcode(inst) {
            Opcode::ZExt | Opcode::Trunc => of(0),
            Opcode::And => of(0).min(of(1)),
            Opcode::Or | Opcode::Xor => of(0).max(of(1)),
            Opcode::LShr => of(0).saturating_sub(amount().unwrap_or(0)),
            Opcode::Shl => amount().map_or(all, |amount| of(0) + amount),
            _ => Primitive::Signs
                .operands(body, word)
                .map_or(all, |it| self.packing(self.type_of(it[0])).len),
        };
        bits.min(all)
    }

    fn convert_words(&mut self, value: Value, ty: Type, is_signed: bool) -> Values {
        let (word, count) = self.word_layout(ty);
        let mut words = match self.width(ty) > self.width_of(value) {
            true => self.extended_words(value, is_signed),
            false => self.parts(value),
        };
        words[0] = self.resize(extension(is_signed), words[0], word);
        let fill = match is_signed && count > words.len() {
            true => self.sign_of(words[words.len() - 1]),
            false => self.int(word, 0),
        };
        words.resize(count, fill);
        words
    }

    fn compare_words(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let tests_sign = match predicate {
            Predicate::Slt | Predicate::Sge => self.module.is_zero(right),
            Predicate::Sgt | Predicate::Sle => right == self.int(self.type_of(right), -1),
            _ => false,
        };
        let [mut left, mut right] =
            [left, right].map(|it| self.extended_words(it, predicate.is_signed()));
        while !predicate.is_signed() && left.len() > 1 && left.last() == right.last() {
            left.pop();
            right.pop();
        }
        let top = left.len() - 1;
        if top == 0 || tests_sign {
            return self.compare(predicate, left[top], right[top]);
        }
        if predicate.is_equality() {
            let differences =
                std::iter::zip(left, right).fold(self.int(Type::I64, 0), |all, (left, right)| {
                    let difference = self.binary(Opcode::Xor, left, right);
                    self.binary(Opcode::Or, all, difference)
                });
            return self.compare_with(predicate, differences, 0);
        }
        left.extend(right);
        self.primitive_with(
            Primitive::CompareWords,
            Type::I1,
            &left,
            Detail::Compare(predicate),
        )
    }

    /// The integer of type `ty` that holds `fields`, the first lowest.
    pub(super) fn concatenate(&mut self, fields: &[Value], ty: Type) -> Value {
        let (word, count) = self.word_layout(ty);
        let mut words: Values = smallvec::from_elem(self.int(word, 0), count);
        let mut start = 0;
        for &field in fields {
            let end = start + self.width_of(field);
            for (piece, offset) in self
                .extended_words(field, false)
                .into_iter()
                .zip((start..).step_by(64))
            {
                let (piece, index) = (self.resize(Opcode::ZExt, piece, word), offset as usize / 64);
                let low = self.binary_with(Opcode::Shl, piece, offset % 64);
                words[index] = self.binary(Opcode::Or, words[index], low);
                if offset % 64 + (end - offset).min(64) > 64 {
                    words[index + 1] = self.binary_with(Opcode::LShr, piece, 64 - offset % 64);
                }
            }
            start = end;
        }
        self.join(ty, &words)
    }

    /// The integer of type `ty` that starts at bit `start` of `words`.
    pub(super) fn bit_field(&mut self, words: &[Value], start: u32, ty: Type) -> Value {
        let (word, count) = self.word_layout(ty);
        let covering = &words[start as usize / 64..(start + self.width(ty)).div_ceil(64) as usize];
        let mut field = self.shift_by_constant(Opcode::LShr, covering, start % 64);
        field.truncate(count);
        field[0] = self.resize(Opcode::ZExt, field[0], word);
        self.join(ty, &field)
    }
}
