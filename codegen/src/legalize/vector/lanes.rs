//! The registers of a vector, and its single elements.

use sheaf_core::ir::{Constant, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::Features;
use crate::legalize::legality::{Packing, Shape, lane_bytes};
use crate::legalize::{Legalizer, Primitive, Values};

/// Whole registers.
impl Legalizer<'_> {
    pub(in crate::legalize) fn packing(&self, ty: Type) -> Packing {
        self.target.packing(ty).expect("a packed vector")
    }

    pub(in crate::legalize) fn register_type(&self, lane: Type, bytes: u32) -> Type {
        self.module.types.vector(lane, bytes / lane_bytes(lane))
    }

    /// The size of the pieces in which an operation works on `ty`.
    pub(super) fn working_bytes(&self, ty: Type, needs_avx2: bool) -> u32 {
        if needs_avx2 && !self.target.has(Features::AVX2) {
            16
        } else {
            self.packing(ty).register_bytes
        }
    }

    /// A packed vector as registers of `bytes`.
    pub(super) fn pieces(&mut self, vector: Value, bytes: u32) -> Values {
        let (packing, parts) = (self.packing(self.type_of(vector)), self.parts(vector));
        match (packing.register_bytes, bytes) {
            (32, 16) => (0..packing.bytes().div_ceil(16))
                .map(|it| self.half_of(parts[it as usize / 2], it % 2))
                .collect(),
            (16, 32) => SmallVec::inline([self.concat(&parts)]),
            _ => parts,
        }
    }

    /// Undoes `pieces`.
    pub(super) fn join_pieces(&mut self, ty: Type, pieces: &[Value]) -> Value {
        if self.module.types.size(self.type_of(pieces[0])) == self.packing(ty).register_bytes.into()
        {
            return self.join(ty, pieces);
        }
        let parts: Values = pieces.chunks(2).map(|halves| self.concat(halves)).collect();
        self.join(ty, &parts)
    }

    /// One or two registers of 16 bytes, as one of 32.
    fn concat(&mut self, halves: &[Value]) -> Value {
        let half = self.type_of(halves[0]);
        let ty = self.register_type(self.module.types.scalar_of(half), 32);
        let halves = [
            halves[0],
            halves.get(1).copied().unwrap_or(self.module.poison(half)),
        ];
        if halves.iter().all(|&it| it.is_constant()) {
            return self
                .module
                .aggregate(ty, &halves.map(|it| self.constant_members(it)).concat());
        }
        self.primitive(Primitive::Concat, ty, &halves)
    }

    pub(in crate::legalize) fn half_of(&mut self, register: Value, index: u32) -> Value {
        if let Some(halves) = Primitive::Concat.operands(self.out.body, register) {
            return halves[index as usize];
        }
        let packing = self.packing(self.type_of(register));
        let (ty, len) = (
            self.register_type(packing.lane, 16),
            packing.len as usize / 2,
        );
        if register.is_constant() {
            return self.module.aggregate(
                ty,
                &self.constant_members(register)[index as usize * len..][..len],
            );
        }
        self.primitive(
            Primitive::Half,
            ty,
            &[register, self.int(Type::I32, index.into())],
        )
    }

    /// The same register with lanes of another type.
    pub(in crate::legalize) fn reinterpret(&mut self, mut register: Value, lane: Type) -> Value {
        let (module, body) = (self.module, &*self.out.body);
        let source = body
            .defined_by(register, Opcode::BitCast)
            .map(|it| body.operand(it, 0));
        register = source
            .filter(|&it| self.is_vector(self.type_of(it)))
            .unwrap_or(register);
        let packing = self.packing(self.type_of(register));
        if packing.lane == lane {
            return register;
        }
        let ty = self.register_type(lane, packing.register_bytes);
        if module.is_undefined(register) {
            return module.poison(ty);
        }
        if !register.is_constant() {
            return self.raw(Opcode::BitCast, ty, &[register]);
        }
        let mut bytes = Vec::new();
        for member in self.constant_members(register) {
            bytes.extend_from_slice(
                &self.literal_bits(member).to_le_bytes()[..lane_bytes(packing.lane) as usize],
            );
        }
        let literal = |bytes: &[u8]| {
            let bits = bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            if lane.is_float() {
                module.float(lane, bits.into())
            } else {
                module.int(lane, bits as i64)
            }
        };
        module.aggregate(
            ty,
            &bytes
                .chunks(lane_bytes(lane) as usize)
                .map(literal)
                .collect::<Values>(),
        )
    }

    fn literal_bits(&self, literal: Value) -> u64 {
        match self.module.interned(literal) {
            Some(&Constant::Float { bits, .. }) => bits as u64,
            _ => self.module.as_unsigned(literal).unwrap_or(0),
        }
    }

    /// The register whose first lanes are `lanes`.
    pub(in crate::legalize) fn build_register(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let (module, packing) = (self.module, self.packing(ty));
        let mut defined = lanes.iter().copied().filter(|&it| !module.is_undefined(it));
        let Some(first) = defined.next() else {
            return module.poison(ty);
        };
        // Filling the free lanes keeps a splat recognizable, but one lane alone is cheaper.
        let is_splat = defined.clone().all(|it| it == first)
            && (first.is_constant() || defined.next().is_some());
        let mut all = Values::from(if is_splat { &[] } else { lanes });
        all.resize(
            packing.len as usize,
            if is_splat {
                first
            } else {
                module.poison(packing.lane)
            },
        );
        if all.iter().all(|&it| self.target.is_literal(it)) {
            return module.aggregate(ty, &all);
        }
        if packing.register_bytes == 16 || is_splat && self.target.has(Features::AVX2) {
            return self.primitive(Primitive::Build, ty, &all);
        }
        let (half, (low, high)) = (
            self.register_type(packing.lane, 16),
            all.split_at(all.len() / 2),
        );
        let low_half = self.build_register(half, low);
        let halves = [
            low_half,
            if low == high {
                low_half
            } else {
                self.build_register(half, high)
            },
        ];
        self.concat(&halves)
    }

    /// The scalar that a lane was made from, if that is at hand.
    pub(super) fn known_lane(&self, register: Value, index: u32) -> Option<Value> {
        match register
            .as_inst()
            .and_then(|it| Primitive::of(self.out.body, it))
        {
            Some((Primitive::Build, lanes)) => Some(lanes[index as usize]),
            Some((Primitive::Concat, halves)) => {
                let len = self.packing(self.type_of(halves[0])).len;
                self.known_lane(halves[(index / len) as usize], index % len)
            }
            _ => self.module.constant_member(register, index.into()),
        }
    }

    pub(in crate::legalize) fn extract_lane(&mut self, register: Value, index: u32) -> Value {
        if let Some(known) = self.known_lane(register, index) {
            return known;
        }
        let packing = self.packing(self.type_of(register));
        if packing.register_bytes == 16 {
            return self.out.extract_element(register, index);
        }
        let half = self.half_of(register, index / (packing.len / 2));
        self.extract_lane(half, index % (packing.len / 2))
    }

    pub(in crate::legalize) fn insert_lane(
        &mut self,
        register: Value,
        scalar: Value,
        index: u32,
    ) -> Value {
        let (ty, packing) = (self.type_of(register), self.packing(self.type_of(register)));
        if packing.register_bytes == 32 {
            let mut halves = [0, 1].map(|it| self.half_of(register, it));
            let half = &mut halves[(index / (packing.len / 2)) as usize];
            *half = self.insert_lane(*half, scalar, index % (packing.len / 2));
            return self.concat(&halves);
        }
        // A chain of insertions into free lanes is best built at once.
        let is_near = register
            .as_inst()
            .is_none_or(|it| self.out.body.block_of(it) == Some(self.current_block()));
        let lanes: Option<Values> = (0..packing.len)
            .map(|it| self.known_lane(register, it))
            .collect();
        let is_splat =
            |lanes: &Values| !lanes[0].is_constant() && lanes.iter().all(|&it| it == lanes[0]);
        match lanes.filter(|lanes| {
            is_near && (lanes[index as usize].is_constant() || is_splat(lanes) && lanes.len() == 2)
        }) {
            Some(mut lanes) => {
                lanes[index as usize] = scalar;
                self.build_register(ty, &lanes)
            }
            None => self.out.insert_element(register, scalar, index),
        }
    }
}

/// The elements of any vector.
impl Legalizer<'_> {
    fn element_to_lane(&mut self, element: Value, lane: Type) -> Value {
        let ty = self.type_of(element);
        match ty {
            _ if ty == lane => element,
            _ if self.module.is_undefined(element) => self.module.poison(lane),
            _ if self.module.is_zero(element) => self.module.zero(lane),
            Type::PTR => self.cast(Opcode::PtrToInt, element, lane),
            Type::I1 => self.cast(Opcode::SExt, element, lane),
            _ => self.bitcast(element, lane),
        }
    }

    pub(in crate::legalize) fn vector_of(&mut self, ty: Type, elements: &[Value]) -> Value {
        match self.target.shape(ty) {
            Shape::Members => self.join(ty, elements),
            Shape::Mask => {
                let lanes = self.vector_of(
                    self.module.types.shaped_like(ty, self.usual_mask_lane(ty)),
                    elements,
                );
                self.join(ty, &[lanes])
            }
            _ => {
                let packing = self.packing(ty);
                let register = self.register_type(packing.lane, packing.register_bytes);
                let lanes: Values = elements
                    .iter()
                    .map(|&it| self.element_to_lane(it, packing.lane))
                    .collect();
                let chunks = lanes.chunks(packing.per_register() as usize);
                let parts: Values = chunks
                    .map(|lanes| self.build_register(register, lanes))
                    .collect();
                self.join(ty, &parts)
            }
        }
    }

    /// `value` in every lane, unless it is a vector already.
    pub(in crate::legalize) fn broadcast(&mut self, ty: Type, value: Value) -> Value {
        match self
            .module
            .types
            .as_vector(ty)
            .filter(|_| !self.is_vector(self.type_of(value)))
        {
            Some((_, len)) => self.vector_of(ty, &vec![value; len as usize]),
            None => value,
        }
    }

    /// A scalar is its own only element.
    pub(in crate::legalize) fn elements(&mut self, vector: Value) -> Values {
        match self.module.types.as_vector(self.type_of(vector)) {
            Some((_, len)) => (0..len).map(|index| self.element(vector, index)).collect(),
            None => SmallVec::inline([vector]),
        }
    }

    pub(in crate::legalize) fn element(&mut self, vector: Value, index: u32) -> Value {
        let (ty, shape) = (self.type_of(vector), self.shape_of(vector));
        if vector.is_constant() || shape == Shape::Members {
            return self.member(vector, index as usize);
        }
        let element = self.module.types.scalar_of(ty);
        if shape == Shape::Mask {
            let lanes = self.mask_lanes(vector, None);
            let lane = self.element(lanes, index);
            return self.cast(Opcode::Trunc, lane, element);
        }
        let per_register = self.packing(ty).per_register();
        let register = if shape == Shape::Legal {
            vector
        } else {
            self.member(vector, (index / per_register) as usize)
        };
        let lane = self.extract_lane(register, index % per_register);
        self.cast(
            if element == Type::PTR {
                Opcode::IntToPtr
            } else {
                Opcode::BitCast
            },
            lane,
            element,
        )
    }

    pub(super) fn with_element(&mut self, mut vector: Value, element: Value, index: u32) -> Value {
        let (ty, shape) = (self.type_of(vector), self.shape_of(vector));
        let (part, place) = match shape {
            Shape::Members => (element, index),
            Shape::Legal => return self.insert_lane(vector, element, index),
            Shape::Mask => {
                let lanes = self.mask_lanes(vector, None);
                let element = self.element_to_lane(element, self.packing(self.type_of(lanes)).lane);
                let lanes = self.with_element(lanes, element, index);
                return self.join(ty, &[lanes]);
            }
            _ => {
                if vector.is_constant() {
                    let parts = self.parts(vector);
                    vector = self.join(ty, &parts);
                }
                let (per_register, lane) = (self.packing(ty).per_register(), self.packing(ty).lane);
                let (register, lane) = (
                    self.member(vector, (index / per_register) as usize),
                    self.element_to_lane(element, lane),
                );
                (
                    self.insert_lane(register, lane, index % per_register),
                    index / per_register,
                )
            }
        };
        self.insert_member(ty, &[vector, part, self.int(Type::I32, place.into())])
    }
}
