//! The intrinsics that no pass knows, by name. Nothing has checked their signatures.

use sheaf_core::ir::{Inst, Intrinsic, Opcode, OpcodeTraits, Predicate, Type, Value};
use sheaf_core::verify::rules::is_valid_cast;

use super::avx512::is_avx512;
use crate::legalize::build::extension;
use crate::legalize::{Legalizer, Values};

impl Legalizer<'_> {
    pub(super) fn lower_by_name(&mut self, call: Inst, arguments: &[Value]) -> Value {
        let (module, ty) = (self.module, self.out.body.ty(call));
        let callee = module
            .direct_callee(self.out.body, call)
            .expect("an intrinsic");
        let symbol = String::from_utf8_lossy(module.symbol(callee));
        let name = &symbol["llvm.".len()..];
        let lowered = match name.strip_prefix("experimental.constrained.") {
            Some(rest) => self.lower_constrained(rest, ty, arguments),
            None if name.starts_with("x86.") && is_avx512(&name.as_bytes()["x86.".len()..]) => {
                self.lower_avx512(&name["x86.".len()..], ty, arguments)
            }
            None => {
                let name = name.strip_prefix("experimental.").unwrap_or(name);
                self.lower_rare_scalar(name, ty, arguments)
                    .or_else(|| self.lower_rare_vector(name, ty, arguments))
            }
        };
        match lowered.filter(|&it| ty == Type::VOID || self.type_of(it) == ty) {
            Some(value) => value,
            None => self.refuse(ty, format_args!("the intrinsic `{symbol}`")),
        }
    }

    /// Plain operations round in the current mode, and the back end neither folds them nor moves
    /// them across calls.
    fn lower_constrained(&mut self, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
        let name = name.split('.').next()?;
        let values: Values = arguments
            .iter()
            .copied()
            .take_while(|it| it.as_metadata().is_none())
            .collect();
        let (module, source) = (self.module, self.type_of(*values.first()?));
        let is_float = |ty| module.types.scalar_of(ty).is_float();
        let is_pair =
            matches!(values[..], [_, right] if is_float(source) && self.type_of(right) == source);
        if is_pair && matches!(name, "fcmp" | "fcmps") {
            let word = module
                .metadata
                .as_string(arguments.get(2)?.as_metadata()?)?;
            let predicate = Predicate::FLOAT
                .iter()
                .find(|it| it.keyword().as_bytes() == &module.names[word])?;
            return Some(self.compare(*predicate, values[0], values[1]));
        }
        match Opcode::from_keyword(name.as_bytes()).filter(|&it| it != Opcode::Trunc) {
            Some(opcode) if opcode.is_cast() => {
                is_valid_cast(module, opcode, source, ty).then(|| self.cast(opcode, values[0], ty))
            }
            Some(opcode) => (is_pair && opcode.is(OpcodeTraits::FLOAT_BINARY))
                .then(|| self.binary(opcode, values[0], values[1])),
            None => {
                let intrinsic = Intrinsic::from_symbol(format!("llvm.{name}").as_bytes())
                    .filter(|_| is_float(source))?;
                let parameters: Vec<_> = values.iter().map(|&it| self.type_of(it)).collect();
                intrinsic
                    .signature()?
                    .overloads(&module.types, module.types.function(ty, &parameters, false))?;
                Some(self.intrinsic_of(intrinsic, ty, &values))
            }
        }
    }

    fn lower_rare_scalar(&mut self, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
        let is = |stem: &str| has_stem(name, stem);
        let is_integer = self.module.types.is_int(self.module.types.scalar_of(ty));
        let is_alike = |value: Value| self.type_of(value) == ty;
        Some(match *arguments {
            _ if [
                "pseudoprobe",
                "codeview.annotation",
                "pcmarker",
                "reloc.none",
            ]
            .into_iter()
            .any(is) =>
            {
                Value::TRUE
            }
            _ if is("allow.runtime.check") || is("allow.ubsan.check") => Value::TRUE,
            [] if is_integer && (is("get.dynamic.area.offset") || is("readsteadycounter")) => {
                self.int(ty, 0)
            }
            [value] if is("ssa.copy") => value,
            [] if is("stackaddress") => {
                self.out
                    .intrinsic(Intrinsic::StackSave, &[Type::PTR], Type::PTR, &[])
            }
            [_] if is("eh.dwarf.cfa") => {
                let slot = self.out.intrinsic(
                    Intrinsic::AddressOfReturnAddress,
                    &[Type::PTR],
                    Type::PTR,
                    &[],
                );
                self.out.offset(slot, 8)
            }
            [node] if is("read_register") || is("read_volatile_register") => {
                let metadata = &self.module.metadata;
                let register =
                    metadata.as_string((*metadata.members(node.as_metadata()?).first()?)?)?;
                let (intrinsic, arguments) = match &self.module.names[register] {
                    b"rsp" | b"esp" => (Intrinsic::StackSave, None),
                    b"rbp" | b"ebp" => (Intrinsic::FrameAddress, Some(self.int(Type::I32, 0))),
                    _ => return None,
                };
                let address =
                    self.out
                        .intrinsic(intrinsic, &[Type::PTR], Type::PTR, arguments.as_slice());
                is_integer.then(|| self.cast(Opcode::PtrToInt, address, ty))?
            }
            [value] if is("convert.to.fp16") && self.type_of(value).is_float() => {
                let half = self.cast(Opcode::FPTrunc, value, Type::HALF);
                self.as_integers(half)
            }
            [bits]
                if is("convert.from.fp16") && ty.is_float() && self.type_of(bits) == Type::I16 =>
            {
                let half = self.bitcast(bits, Type::HALF);
                self.cast(Opcode::FPExt, half, ty)
            }
            // Toward zero, to nearest, up and down are 3, 0, 2 and 1 to the processor.
            [mode] if is("set.rounding") && self.type_of(mode) == Type::I32 => {
                let place = self.binary_with(Opcode::Shl, mode, 1);
                let field = self.binary(
                    Opcode::LShr,
                    self.int(Type::I32, 0b01_10_00_11 << 10),
                    place,
                );
                let field = self.binary_with(Opcode::And, field, 3 << 10);
                self.call_library("fesetround", Type::I32, &[field])
            }
            [left, right] if is("clmul") && is_integer && is_alike(left) && is_alike(right) => {
                (0..self.width(ty)).fold(self.int(ty, 0), |sum, place| {
                    let bit = self.binary(Opcode::And, right, self.ones(ty, place..place + 1));
                    let term = self.binary(Opcode::Mul, left, bit);
                    self.binary(Opcode::Xor, sum, term)
                })
            }
            [left, right, scale] if is_integer && is_alike(left) && is_alike(right) => {
                let scale = self
                    .module
                    .as_unsigned(scale)
                    .filter(|&it| it <= self.width(ty).into())?;
                let operation = ["smul.fix", "umul.fix", "sdiv.fix", "udiv.fix"]
                    .into_iter()
                    .find(|it| is(it))?;
                self.fixed_point(operation, name.contains(".sat"), left, right, scale as u32)
            }
            [address, pattern, count, _]
                if is("memset.pattern") && self.module.types.is_int(self.type_of(count)) =>
            {
                let (count, element) = (
                    self.resize(Opcode::ZExt, count, Type::I64),
                    self.type_of(pattern),
                );
                let has_any = self.compare_with(Predicate::Ne, count, 0);
                self.when(has_any, count, |it| {
                    it.repeat([count], |it, [left]| {
                        let index = it.binary_with(Opcode::Sub, left, 1);
                        let place = it.element_address(element, address, index);
                        it.store(pattern, place);
                        ([index], it.compare_with(Predicate::Ne, index, 0))
                    });
                    count
                })
            }
            _ => return None,
        })
    }

    /// Works at twice the width, and rounds down.
    fn fixed_point(
        &mut self,
        operation: &str,
        saturates: bool,
        left: Value,
        right: Value,
        scale: u32,
    ) -> Value {
        use Opcode::*;
        let (ty, is_signed) = (self.type_of(left), operation.starts_with('s'));
        let bits = self.width(ty);
        let [left, right] =
            [left, right].map(|it| self.resize_to(extension(is_signed), it, 2 * bits));
        let wide = self.type_of(left);
        let mut result = if operation.contains("mul") {
            let product = self.binary(Mul, left, right);
            self.binary_with(if is_signed { AShr } else { LShr }, product, scale)
        } else {
            let scaled = self.binary_with(Shl, left, scale);
            let quotient = self.binary(if is_signed { SDiv } else { UDiv }, scaled, right);
            let (product, signs) = (
                self.binary(Mul, quotient, right),
                self.binary(Xor, left, right),
            );
            let (is_inexact, sign) = (
                self.compare(Predicate::Ne, product, scaled),
                self.sign_of(signs),
            );
            let step = self.select(is_inexact, sign, self.int(wide, 0));
            self.binary(Add, quotient, step)
        };
        if saturates && is_signed {
            result = self.intrinsic(Intrinsic::SMin, &[result, self.ones(wide, 0..bits - 1)]);
            result = self.intrinsic(
                Intrinsic::SMax,
                &[result, self.ones(wide, bits - 1..2 * bits)],
            );
        } else if saturates {
            result = self.intrinsic(Intrinsic::UMin, &[result, self.ones(wide, 0..bits)]);
        }
        self.cast(Trunc, result, ty)
    }

    pub(super) fn lower_rare_vector(
        &mut self,
        name: &str,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let (module, types) = (self.module, &self.module.types);
        let is = |stem: &str| has_stem(name, stem);
        let len_of = |ty| types.as_vector(ty).map(|it| it.1);
        let len = arguments.first().and_then(|&it| len_of(self.type_of(it)));
        let is_mask_for = |mask, vector| {
            self.is_vector(self.type_of(vector))
                && self.type_of(mask) == self.integers_like(self.type_of(vector), 1)
        };
        let steps = |ty| {
            let lane = Some(types.scalar_of(ty)).filter(|&it| types.is_int(it))?;
            Some(
                module.aggregate(
                    ty,
                    &(0..len_of(ty)?)
                        .map(|it| module.int(lane, it.into()))
                        .collect::<Values>(),
                ),
            )
        };
        let shuffled = |it: &mut Self, sources: [Value; 2], lanes: std::ops::Range<u32>| {
            let fits = it.type_of(sources[0]) == it.type_of(sources[1]) && lanes.end <= 2 * len?;
            fits.then(|| it.shuffle(sources, &lanes.map(Some).collect::<Vec<_>>()))
        };
        let number = |value| module.as_int(value).and_then(|it| i32::try_from(it).ok());
        Some(match *arguments {
            [] if is("stepvector") => steps(ty)?,
            [vector] if is("vector.reverse") => self.pick(vector, (0..len?).rev()),
            [vector] if name.starts_with("vector.deinterleave") && types.is_aggregate(ty) => {
                let (len, count) = (len?, types.member_count(ty).filter(|&it| it > 1)? as u32);
                let parts: Values = (0..count.min(len))
                    .map(|it| self.pick(vector, (it..len).step_by(count as usize)))
                    .collect();
                self.join(
                    types.tuple(&parts.iter().map(|&it| self.type_of(it)).collect::<Vec<_>>()),
                    &parts,
                )
            }
            [first, ..]
                if name.starts_with("vector.interleave")
                    && arguments
                        .iter()
                        .all(|&it| self.type_of(it) == self.type_of(first)) =>
            {
                let lanes = (0..len?).flat_map(|lane| arguments.iter().map(move |&it| (it, lane)));
                let elements: Values = lanes
                    .map(|(vector, lane)| self.element(vector, lane))
                    .collect();
                self.vector_of(
                    types.vector(self.type_of(elements[0]), elements.len() as u32),
                    &elements,
                )
            }
            [vector, start] if is("vector.extract") => {
                let start = u32::try_from(number(start)?).ok()?;
                shuffled(self, [vector, vector], start..start + len_of(ty)?)?
            }
            [first, second, offset] if is("vector.splice") => {
                let offset = number(offset)?;
                let from_end = offset < 0 || is("vector.splice.right");
                let start = if from_end {
                    len?.checked_sub(offset.unsigned_abs())?
                } else {
                    offset as u32
                };
                shuffled(self, [first, second], start..start + len?)?
            }
            [vector, part, start]
                if is("vector.insert")
                    && len.is_some()
                    && types.scalar_of(self.type_of(vector))
                        == types.scalar_of(self.type_of(part)) =>
            {
                let (mut elements, new) = (self.elements(vector), self.elements(part));
                elements
                    .get_mut(number(start)? as usize..)?
                    .get_mut(..new.len())?
                    .copy_from_slice(&new);
                self.vector_of(self.type_of(vector), &elements)
            }
            [base, limit]
                if is("get.active.lane.mask")
                    && types.is_int(self.type_of(base))
                    && self.type_of(base) == self.type_of(limit) =>
            {
                let lanes = types.shaped_like(ty, self.type_of(base));
                let left = self.intrinsic(Intrinsic::USubSat, &[limit, base]);
                let left = self.broadcast(lanes, left);
                self.compare(Predicate::Ult, steps(lanes)?, left)
            }
            [vector, _]
                if is("cttz.elts")
                    && types.is_int(ty)
                    && types.is_int(types.scalar_of(self.type_of(vector))) =>
            {
                let is_set = self.compare_with(Predicate::Ne, vector, 0);
                let bits = self.bitcast(is_set, types.int(len?));
                let count = self.intrinsic(Intrinsic::Cttz, &[bits, Value::FALSE]);
                self.resize(Opcode::ZExt, count, ty)
            }
            [address, mask, vector] if is("masked.expandload") && is_mask_for(mask, vector) => {
                self.access_lanes(Opcode::Load, vector, address, mask, true)
            }
            [vector, address, mask] if is("masked.compressstore") && is_mask_for(mask, vector) => {
                self.access_lanes(Opcode::Store, vector, address, mask, true)
            }
            [otherwise, base, indices, signs, scale]
                if is("x86.avx2.gather") && self.type_of(signs) == ty =>
            {
                let (lanes, count) = (len_of(ty)?, len_of(self.type_of(indices))?.min(len?));
                let signs = self.as_integers(signs);
                let [otherwise, indices, signs] =
                    [otherwise, indices, signs].map(|it| self.pick(it, 0..count));
                let (indices, base) = (
                    self.resize_to(Opcode::SExt, indices, 64),
                    self.cast(Opcode::PtrToInt, base, Type::I64),
                );
                let (offsets, bases) = (
                    self.binary_with(Opcode::Mul, indices, number(scale)?),
                    self.broadcast(self.type_of(indices), base),
                );
                let addresses = self.binary(Opcode::Add, bases, offsets);
                let addresses =
                    self.cast(Opcode::IntToPtr, addresses, types.vector(Type::PTR, count));
                let mask = self.compare_with(Predicate::Slt, signs, 0);
                let loaded = self.access_lanes(Opcode::Load, otherwise, addresses, mask, false);
                let padded: Vec<_> = (0..lanes).map(|it| Some(it.min(count))).collect();
                self.shuffle([loaded, module.zero(self.type_of(loaded))], &padded)
            }
            [vector, mask, otherwise] if is("vector.compress") && is_mask_for(mask, vector) => {
                let buffer = self.spill(otherwise);
                self.access_lanes(Opcode::Store, vector, buffer, mask, true);
                self.load(ty, buffer)
            }
            _ => return None,
        })
    }
}

/// Whether `name` is `stem`, perhaps with more after a dot.
fn has_stem(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
