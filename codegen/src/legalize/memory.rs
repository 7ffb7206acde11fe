//! Loads and stores of illegal types, and casts that keep the bits.

use sheaf_core::ir::{Access, Align, Detail, Flags, Intrinsic, Opcode, Type, Value};

use super::build::Operation;
use super::legality::{Shape, lane_bytes};
use super::{Legalizer, Primitive, Values};

/// A longer run of zeros is stored by `memset`.
const MAX_STORED_ZEROS: u64 = 128;

/// Where an access goes, and how.
#[derive(Clone, Copy)]
struct Place {
    address: Value,
    align: Align,
    flags: Flags,
}

/// The offsets and sizes, in powers of two up to `largest`, that cover `start..end`.
fn pieces(mut start: u64, end: u64, largest: u64) -> impl Iterator<Item = (u64, u64)> {
    std::iter::from_fn(move || {
        let size = 1 << (end - start).min(largest).checked_ilog2()?;
        start += size;
        Some((start - size, size))
    })
}

/// The scalar that moves `bytes` most directly between memory and a vector register.
fn piece_type(bytes: u64) -> Type {
    [Type::I8, Type::I16, Type::FLOAT, Type::DOUBLE][bytes.ilog2() as usize]
}

impl Legalizer<'_> {
    fn place_of(&self, operation: Operation<'_>, address: Value, ty: Type) -> Place {
        let align = operation
            .access()
            .align
            .unwrap_or(self.module.types.align(ty));
        Place {
            address,
            align,
            flags: operation.flags,
        }
    }

    /// A load or store, without its opcode and type, at `offset`.
    fn access_at(&mut self, place: Place, offset: u64, ty: Type, stored: Option<Value>) -> Value {
        let address = self.out.offset(place.address, offset as i64);
        let operands: Values = stored.into_iter().chain([address]).collect();
        self.lower(Operation {
            opcode: if stored.is_some() {
                Opcode::Store
            } else {
                Opcode::Load
            },
            ty,
            operands: &operands,
            detail: Detail::Access(Access::aligned(place.align.at_offset(offset))),
            flags: place.flags,
        })
    }

    /// Where member `index` lies, unless the members are packed bit to bit.
    fn member_offset(&self, ty: Type, index: u64) -> Option<u64> {
        if !self.is_vector(ty) {
            return Some(self.module.types.member_offset(ty, index));
        }
        let bits = u64::from(self.width(ty));
        (bits % 8 == 0).then_some(index * bits / 8)
    }

    fn bits_type(&self, ty: Type) -> Type {
        self.module
            .types
            .int(self.module.types.bits(ty).expect("no aggregate") as u32)
    }

    pub(super) fn lower_load(&mut self, operation: Operation<'_>) -> Value {
        let (types, ty) = (&self.module.types, operation.ty);
        let place = self.place_of(operation, operation.operands[0], ty);
        let size = types.store_size(ty);
        let parts: Values = match self.target.shape(ty) {
            Shape::Words => {
                let (word, _) = self.word_layout(ty);
                (0..size)
                    .step_by(8)
                    .map(|start| self.load_word(place, word, start, size.min(start + 8)))
                    .collect()
            }
            Shape::Packed => {
                let packing = self.packing(ty);
                let step = u64::from(packing.register_bytes);
                let register = self.register_type(packing.lane, packing.register_bytes);
                let load =
                    |start| self.load_register(place, register, start, size.min(start + step));
                (0..size).step_by(step as usize).map(load).collect()
            }
            _ if self.is_vector(ty) && self.member_offset(ty, 0).is_none() => {
                let bits = self.access_at(place, 0, self.bits_type(ty), None);
                return self.bitcast(bits, ty);
            }
            _ => (0..types.member_count(ty).expect("members"))
                .map(|index| {
                    let offset = self.member_offset(ty, index).expect("whole bytes");
                    self.access_at(
                        place,
                        offset,
                        types.member(ty, index).expect("a member"),
                        None,
                    )
                })
                .collect(),
        };
        self.join(ty, &parts)
    }

    fn load_word(&mut self, place: Place, word: Type, start: u64, end: u64) -> Value {
        pieces(start, end, 8).fold(self.int(word, 0), |all, (offset, size)| {
            let piece = self.access_at(place, offset, self.module.types.int(8 * size as u32), None);
            let piece = self.cast(Opcode::ZExt, piece, word);
            let piece = self.binary_with(Opcode::Shl, piece, 8 * (offset - start) as i64);
            self.binary(Opcode::Or, all, piece)
        })
    }

    fn load_register(&mut self, place: Place, ty: Type, start: u64, end: u64) -> Value {
        let (types, lane) = (&self.module.types, self.module.types.scalar_of(ty));
        if end - start == types.size(ty) {
            return self.access_at(place, start, ty, None);
        }
        if types.size(ty) == 32 {
            let (half, middle) = (self.register_type(lane, 16), end.min(start + 16));
            let halves = [
                self.load_register(place, half, start, middle),
                self.load_register(place, half, middle, end),
            ];
            return self.primitive(Primitive::Concat, ty, &halves);
        }
        let register = pieces(start, end, 8).fold(self.module.poison(ty), |all, (offset, size)| {
            let piece = self.access_at(place, offset, piece_type(size), None);
            let all = self.reinterpret(all, piece_type(size));
            self.insert_lane(all, piece, ((offset - start) / size) as u32)
        });
        self.reinterpret(register, lane)
    }

    pub(super) fn lower_store(&mut self, operation: Operation<'_>) -> Value {
        let (module, [value, address]) = (self.module, operation.leading());
        let ty = self.type_of(value);
        let (place, size) = (
            self.place_of(operation, address, ty),
            module.types.store_size(ty),
        );
        match self.target.shape(ty) {
            _ if module.is_undefined(value) && place.flags.is_empty() => {}
            _ if module.is_zero(value) && size > MAX_STORED_ZEROS => {
                let is_volatile = Value::from_bool(place.flags.contains(Flags::VOLATILE));
                let arguments = [
                    address,
                    module.int(Type::I8, 0),
                    module.int(Type::I64, size as i64),
                    is_volatile,
                ];
                self.out.intrinsic(
                    Intrinsic::Memset,
                    &[self.type_of(address), Type::I64],
                    Type::VOID,
                    &arguments,
                );
            }
            Shape::Words => {
                let words = match self.width(ty) % 8 {
                    0 => self.parts(value),
                    _ => self.extended_words(value, false),
                };
                for (offset, size) in pieces(0, size, 8) {
                    let piece = self.binary_with(
                        Opcode::LShr,
                        words[offset as usize / 8],
                        (offset % 8 * 8) as i64,
                    );
                    let piece = self.resize_to(Opcode::ZExt, piece, 8 * size as u32);
                    self.access_at(place, offset, Type::VOID, Some(piece));
                }
            }
            Shape::Packed => {
                let step = u64::from(self.packing(ty).register_bytes);
                for (register, start) in self
                    .parts(value)
                    .into_iter()
                    .zip((0..).step_by(step as usize))
                {
                    self.store_register(place, register, start, size.min(start + step));
                }
            }
            _ if self.is_vector(ty) && self.member_offset(ty, 0).is_none() => {
                let bits = self.bitcast(value, self.bits_type(ty));
                self.access_at(place, 0, Type::VOID, Some(bits));
            }
            _ => {
                for (member, index) in self.parts(value).into_iter().zip(0..) {
                    let offset = self.member_offset(ty, index).expect("whole bytes");
                    self.access_at(place, offset, Type::VOID, Some(member));
                }
            }
        }
        value
    }

    fn store_register(&mut self, place: Place, register: Value, start: u64, end: u64) {
        let full = self.module.types.size(self.type_of(register));
        for (offset, size) in pieces(start, end, full) {
            let index = ((offset - start) / size) as u32;
            let piece = match size {
                _ if size == full => register,
                16 => self.half_of(register, 0),
                _ if register.is_constant() => {
                    let lanes = self.reinterpret(register, self.module.types.int(8 * size as u32));
                    self.extract_lane(lanes, index)
                }
                _ => {
                    let lanes = self.reinterpret(register, piece_type(size));
                    self.extract_lane(lanes, index)
                }
            };
            self.access_at(place, offset, Type::VOID, Some(piece));
        }
    }

    /// All but casts between packed vectors go by way of an integer.
    pub(super) fn lower_bitcast(&mut self, value: Value, ty: Type) -> Value {
        let (types, source) = (&self.module.types, self.type_of(value));
        if source == ty {
            return value;
        }
        if types.is_pointer(types.scalar_of(ty)) {
            let elements = if self.is_vector(source) {
                self.elements(value)
            } else {
                [value][..].into()
            };
            return if self.is_vector(ty) {
                self.vector_of(ty, &elements)
            } else {
                elements[0]
            };
        }
        if let (Some(_), Some(packing)) = (self.target.packing(source), self.target.packing(ty)) {
            let parts = self.parts(value);
            let parts: Values = parts
                .iter()
                .map(|&it| self.reinterpret(it, packing.lane))
                .collect();
            return self.join(ty, &parts);
        }
        let bits = self.bits_of(value);
        self.with_bits(ty, bits)
    }

    fn bits_of(&mut self, value: Value) -> Value {
        let (ty, result) = (self.type_of(value), self.bits_type(self.type_of(value)));
        if ty == result {
            return value;
        }
        if let Some(&sheaf_core::ir::Constant::Float { bits, .. }) = self.module.interned(value) {
            return self.long_int(result, bits);
        }
        let (word, count) = self.word_layout(result);
        let registers = match (self.target.shape(ty), ty) {
            (Shape::Mask, _) => return self.mask_bits(value, result),
            (Shape::Members, _) => {
                let elements = self.parts(value);
                let fields: Values = elements.iter().map(|&it| self.bits_of(it)).collect();
                return self.concatenate(&fields, result);
            }
            (_, Type::HALF | Type::BFLOAT | Type::FLOAT | Type::DOUBLE) => {
                return self.raw(Opcode::BitCast, result, &[value]);
            }
            (_, Type::FP80 | Type::FP128) => {
                [self.raw(Opcode::BitCast, self.register_type(Type::I64, 16), &[value])][..].into()
            }
            _ => self.parts(value),
        };
        let lane = if lane_bytes(word) < 4 {
            Type::I32
        } else {
            word
        };
        let mut words = Values::new();
        for register in registers {
            let register = self.reinterpret(register, lane);
            let lanes = self
                .packing(self.type_of(register))
                .len
                .min((count - words.len()) as u32);
            words.extend((0..lanes).map(|index| self.extract_lane(register, index)));
        }
        words[0] = self.resize(Opcode::ZExt, words[0], word);
        self.join(result, &words)
    }

    fn with_bits(&mut self, ty: Type, bits: Value) -> Value {
        let (lane, bytes) = match (self.target.shape(ty), ty) {
            _ if ty == self.type_of(bits) => return bits,
            (Shape::Mask, _) => return self.mask_from_bits(ty, bits),
            (Shape::Members, _) => {
                let (element, len) = self.module.types.as_vector(ty).expect("a vector");
                let (words, field) = (self.parts(bits), self.bits_type(element));
                let elements: Values = (0..len)
                    .map(|index| {
                        let bits = self.bit_field(&words, index * self.width(field), field);
                        self.with_bits(element, bits)
                    })
                    .collect();
                return self.join(ty, &elements);
            }
            (_, Type::HALF | Type::BFLOAT | Type::FLOAT | Type::DOUBLE) => {
                return self.raw(Opcode::BitCast, ty, &[bits]);
            }
            (_, Type::FP80 | Type::FP128) => (Type::I64, 16),
            _ => (self.packing(ty).lane, self.packing(ty).register_bytes),
        };
        let mut words = self.parts(bits);
        if self.width_of(words[0]) < 32 {
            words[0] = self.cast(Opcode::ZExt, words[0], Type::I32);
        }
        let word = self.type_of(words[0]);
        let registers: Values = words
            .chunks((bytes / lane_bytes(word)) as usize)
            .map(|words| {
                let register = self.build_register(self.register_type(word, bytes), words);
                self.reinterpret(register, lane)
            })
            .collect();
        match ty.is_float() {
            true => self.raw(Opcode::BitCast, ty, &registers),
            false => self.join(ty, &registers),
        }
    }
}
