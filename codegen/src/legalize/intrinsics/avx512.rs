//! The common intrinsics of AVX-512, in terms of AVX2. Libraries hold such code for the processors
//! that have it, so a whole program could not be compiled without them.
//!
//! Nothing has checked their signatures.

use sheaf_core::ir::{Intrinsic, Opcode, Type, Value};

use crate::legalize::{Legalizer, Values};

/// The rounding argument that asks for nothing special.
const CURRENT_ROUNDING: i64 = 4;

/// Whether `name`, which follows `llvm.x86.`, is this module's business.
pub fn is_avx512(name: &[u8]) -> bool {
    name.starts_with(b"avx512") || name.ends_with(b".512")
}

/// The intrinsic that does to each half of a vector what `stem` does to 64 bytes.
fn for_halves(stem: &str) -> Option<String> {
    let operation = stem.split('.').next()?;
    Some(match (stem, operation) {
        ("pmaddw.d", _) => "avx2.pmadd.wd".into(),
        ("pmaddubs.w", _) => "avx2.pmadd.ub.sw".into(),
        ("psra.q" | "psrai.q" | "psrav.q" | "psllv.w" | "psrlv.w" | "psrav.w", _) => return None,
        (_, "psllv" | "psrlv" | "psrav") => format!("avx2.{stem}.256"),
        (_, "psll" | "psrl" | "psra" | "pslli" | "psrli" | "psrai")
        | (_, "packssdw" | "packsswb" | "packusdw" | "packuswb")
        | (_, "pavg" | "pmul" | "pmulh" | "pmulhu" | "psad" | "pshuf") => format!("avx2.{stem}"),
        (_, "vpermilvar") => format!("avx.{stem}.256"),
        (_, "pclmulqdq" | "aesni") => format!("{stem}.256"),
        _ => return None,
    })
}

impl Legalizer<'_> {
    pub(super) fn lower_avx512(
        &mut self,
        name: &str,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let name = name.strip_prefix("avx512.").unwrap_or(name);
        let (stem, width) = name.rsplit_once('.')?;
        let (types, bytes) = (&self.module.types, self.module.types.layout(ty)?.size);
        let (lane, _) = types.as_vector(ty)?;
        if let Some(narrow) = for_halves(stem).filter(|_| width == "512") {
            return self.call_on_halves(&narrow, ty, arguments);
        }
        let is_alike = |it: Value| self.type_of(it) == ty;
        let fills = |it: Value| {
            let own = self.type_of(it);
            self.target.packing(own).is_some()
                && types.is_int(types.scalar_of(own))
                && types.size(own) == bytes
        };
        let is_index = |it: Value| self.type_of(it) == self.integers_like(ty, self.width(ty));
        let is_plain = |rounding| self.module.as_int(rounding) == Some(CURRENT_ROUNDING);
        let operation = stem.split('.').next()?;
        Some(match (operation, arguments) {
            ("pternlog", &[a, b, c, table]) if [a, b, c].into_iter().all(is_alike) && fills(a) => {
                self.apply_truth_table([c, b, a], self.module.as_int(table)? as u8)
            }
            ("vpdpbusd" | "vpdpwssd", &[sum, left, right])
                if lane == Type::I32 && is_alike(sum) && fills(left) && fills(right) =>
            {
                let products = self.dot_products(ty, [left, right], operation == "vpdpbusd")?;
                self.binary(Opcode::Add, sum, products)
            }
            ("permvar", &[table, indices]) if is_alike(table) && is_index(indices) => {
                self.look_up(table, indices)?
            }
            ("vpermi2var", &[low, indices, high])
                if is_alike(low) && is_alike(high) && is_index(indices) =>
            {
                let table = self.concatenated(low, high)?;
                self.look_up(table, indices)?
            }
            ("psrai", &[value, amount])
                if is_alike(value) && fills(value) && self.type_of(amount) == Type::I32 =>
            {
                let most = self.int(Type::I32, i64::from(self.width(ty)) - 1);
                let amount = self.intrinsic(Intrinsic::UMin, &[amount, most]);
                let amount = self.resize(Opcode::ZExt, amount, lane);
                let amounts = self.broadcast(ty, amount);
                self.binary(Opcode::AShr, value, amounts)
            }
            ("min" | "max", &[left, right, rounding]) if is_plain(rounding) => {
                self.call_on_halves(&format!("avx.{stem}.256"), ty, &[left, right])?
            }
            ("mask", &[value, otherwise, mask])
                if stem == "mask.compress" && is_alike(value) && is_alike(otherwise) =>
            {
                self.lower_rare_vector("vector.compress", ty, &[value, mask, otherwise])?
            }
            _ => return None,
        })
    }

    /// Calls `llvm.x86.NAME` for each half of 64 bytes. Smaller arguments serve both.
    fn call_on_halves(&mut self, name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
        let types = &self.module.types;
        let half_of = |ty| {
            let (lane, len) = types.as_vector(ty).filter(|_| types.size(ty) == 64)?;
            Some((types.vector(lane, len / 2), len / 2))
        };
        let (result, _) = half_of(ty)?;
        let [low, high] = [0, 1].map(|index| {
            let half = |&argument: &Value| match half_of(self.type_of(argument)) {
                Some((_, len)) => self.pick(argument, index * len..(index + 1) * len),
                None => argument,
            };
            let halves: Values = arguments.iter().map(half).collect();
            self.call_library(&format!("llvm.x86.{name}"), result, &halves)
        });
        self.concatenated(low, high)
    }

    fn concatenated(&mut self, low: Value, high: Value) -> Option<Value> {
        let (_, len) = self.module.types.as_vector(self.type_of(low))?;
        Some(self.shuffle([low, high], &Vec::from_iter((0..2 * len).map(Some))))
    }

    /// Each bit of the result is the bit of `table` whose number the inputs spell, the first lowest.
    fn apply_truth_table(&mut self, inputs: [Value; 3], table: u8) -> Value {
        // Any such function is an exclusive or of products. Afterwards each bit stands for one.
        let mut terms = table;
        for (input, without) in [0x55, 0x33, 0x0f].into_iter().enumerate() {
            terms ^= (terms & without) << (1 << input);
        }
        let ty = self.type_of(inputs[0]);
        let mut sum = None;
        for term in (0..8).filter(|term| terms >> term & 1 != 0) {
            let factors = (0..3).filter(|it| term >> it & 1 != 0).map(|it| inputs[it]);
            let product = factors.reduce(|all, it| self.binary(Opcode::And, all, it));
            let product = product.unwrap_or(self.int(ty, -1));
            sum = Some(sum.map_or(product, |sum| self.binary(Opcode::Xor, sum, product)));
        }
        sum.unwrap_or(self.int(ty, 0))
    }

    /// In each lane, the sum of the products of two signed words, or else of four bytes, of which
    /// the left are unsigned.
    fn dot_products(&mut self, ty: Type, factors: [Value; 2], of_bytes: bool) -> Option<Value> {
        let bytes = self.module.types.size(ty);
        let words = self.module.types.vector(Type::I16, bytes as u32 / 2);
        let [left, right] = factors.map(|it| self.bitcast(it, words));
        let multiply = |it: &mut Self, pair: [Value; 2]| match bytes {
            16 => Some(it.call_library("llvm.x86.sse2.pmadd.wd", ty, &pair)),
            32 => Some(it.call_library("llvm.x86.avx2.pmadd.wd", ty, &pair)),
            _ => it.call_on_halves("avx2.pmadd.wd", ty, &pair),
        };
        if !of_bytes {
            return multiply(self, [left, right]);
        }
        let raised = self.binary_with(Opcode::Shl, right, 8);
        let even = [
            self.binary_with(Opcode::And, left, 0xff),
            self.binary_with(Opcode::AShr, raised, 8),
        ];
        let odd = [
            self.binary_with(Opcode::LShr, left, 8),
            self.binary_with(Opcode::AShr, right, 8),
        ];
        let (even, odd) = (multiply(self, even)?, multiply(self, odd)?);
        Some(self.binary(Opcode::Add, even, odd))
    }

    /// The elements of `table` that the low bits of `indices` name.
    fn look_up(&mut self, table: Value, indices: Value) -> Option<Value> {
        let (module, types) = (self.module, &self.module.types);
        let (lane, len) = types.as_vector(self.type_of(table))?;
        self.target
            .packing(self.type_of(table))
            .filter(|_| len.is_power_of_two())?;
        let indices = self.elements(indices);
        let known = indices
            .iter()
            .map(|&it| Some(module.as_int(it)? as u32 % len));
        if let Some(lanes) = known.collect::<Option<Vec<_>>>() {
            return Some(self.pick(table, lanes));
        }
        let buffer = self.spill(table);
        let fetch = |&index: &Value| {
            let index = self.resize(Opcode::ZExt, index, Type::I64);
            let index = self.binary_with(Opcode::And, index, len - 1);
            let address = self.element_address(lane, buffer, index);
            self.load(lane, address)
        };
        let elements: Values = indices.iter().map(fetch).collect();
        Some(self.vector_of(types.vector(lane, elements.len() as u32), &elements))
    }
}
