//! Casts between packed vectors and masks.

use sheaf_core::ir::{Opcode, Predicate, Type, Value};

use crate::Features;
use crate::legalize::build::extension;
use crate::legalize::legality::{Shape, lane_bytes};
use crate::legalize::{Legalizer, Primitive, Values};

impl Legalizer<'_> {
    /// `None` if the elements must be cast one by one.
    pub(super) fn cast_lanes(&mut self, opcode: Opcode, value: Value, ty: Type) -> Option<Value> {
        use Opcode::{
            And, FAdd, FMul, FPExt, FPToSI, FPToUI, FPTrunc, IntToPtr, LShr, PtrToAddr, PtrToInt,
            SExt, SIToFP, Trunc, UIToFP, ZExt,
        };
        let (from, to) = (self.width_of(value), self.width(ty));
        let words = self.integers_like(ty, 32);
        Some(match opcode {
            PtrToInt | PtrToAddr => {
                let parts = self.parts(value);
                let addresses = self.join(self.integers_like(ty, 64), &parts);
                self.cast(Trunc, addresses, ty)
            }
            IntToPtr => {
                let addresses = self.resize_to(ZExt, value, 64);
                let parts = self.parts(addresses);
                self.join(ty, &parts)
            }
            SExt | ZExt if self.shape_of(value) == Shape::Mask => {
                let lanes = self.mask_lanes(value, Some(self.module.types.scalar_of(ty)));
                if opcode == SExt {
                    lanes
                } else {
                    self.binary_with(LShr, lanes, to - 1)
                }
            }
            Trunc if to == 1 => {
                let bits = self.binary_with(And, value, 1);
                self.compare_with(Predicate::Eq, bits, 1)
            }
            Trunc => self.narrow(value, ty, Primitive::Pack),
            ZExt => self.widen(value, ty, Primitive::ZeroExtend),
            SExt => self.widen(value, ty, Primitive::SignExtend),
            FPExt | FPTrunc => self.convert(value, ty),
            SIToFP | UIToFP if from < 32 || from == 32 && opcode == SIToFP => {
                let signed = self.cast(extension(opcode == SIToFP), value, words);
                self.convert(signed, ty)
            }
            // Both halves and the product are exact, so only the sum rounds.
            UIToFP if from == 32 => {
                let halves = [
                    self.binary_with(LShr, value, 16),
                    self.binary_with(And, value, 0xffff),
                ];
                let [high, low] = halves.map(|it| self.convert(it, ty));
                let high = self.binary(FMul, high, self.power_of_two(ty, 16, false));
                self.binary(FAdd, high, low)
            }
            FPToSI | FPToUI if to < 32 || to == 32 && opcode == FPToSI => {
                let signed = self.convert(value, words);
                self.cast(Trunc, signed, ty)
            }
            _ => return None,
        })
    }

    fn widen(&mut self, mut value: Value, ty: Type, which: Primitive) -> Value {
        let (packing, bytes) = (self.packing(ty), self.working_bytes(ty, true));
        // SSE2 doubles the width at each step, and the registers of the result share the earlier ones.
        let is_shared = !self.target.has(Features::SSE41) && packing.registers() > 1;
        if is_shared && self.width(ty) > 2 * self.width_of(value) {
            value = self.widen(value, self.integers_like(ty, self.width(ty) / 2), which);
        }
        let (sources, per_source) = (self.pieces(value, 16), 128 / self.width_of(value));
        let register = self.register_type(packing.lane, bytes);
        let pieces: Values = (0..packing.len)
            .step_by((bytes / lane_bytes(packing.lane)) as usize)
            .map(|first| {
                let operands = [
                    sources[(first / per_source) as usize],
                    self.int(Type::I32, (first % per_source).into()),
                ];
                self.primitive(which, register, &operands)
            })
            .collect();
        self.join_pieces(ty, &pieces)
    }

    /// Halves the lanes of pairs of registers until they are narrow enough.
    pub(super) fn narrow(&mut self, value: Value, ty: Type, which: Primitive) -> Value {
        let (mut pieces, mut bits) = (self.pieces(value, 16), self.width_of(value));
        let packing = self.packing(ty);
        if let (&[only], Primitive::Pack, true) =
            (&pieces[..], which, self.target.has(Features::SSSE3))
        {
            let (source, stride) = (self.reinterpret(only, packing.lane), bits / self.width(ty));
            let picks: Vec<_> = (0..packing.len)
                .map(|lane| Some((source, lane * stride)))
                .collect();
            let picked = self.gather(self.type_of(source), &picks);
            return self.join(ty, &[picked]);
        }
        while bits > self.width(ty) {
            bits /= 2;
            let register = self.register_type(self.module.types.int(bits), 16);
            let pack =
                |pair: &[Value]| self.primitive(which, register, &[pair[0], pair[pair.len() - 1]]);
            pieces = pieces.chunks(2).map(pack).collect();
        }
        self.join_pieces(ty, &pieces)
    }

    /// Between lanes of `i32`, `float` and `double`.
    fn convert(&mut self, value: Value, ty: Type) -> Value {
        let (from, to) = (self.packing(self.type_of(value)), self.packing(ty));
        let mut pieces = Values::new();
        if lane_bytes(from.lane) < lane_bytes(to.lane) {
            let (sources, register) = (
                self.pieces(value, 16),
                self.register_type(to.lane, to.register_bytes),
            );
            for first in (0..to.len).step_by(to.per_register() as usize) {
                let source = sources[first as usize / 4];
                let picks: Vec<_> = (first % 4..4).map(|lane| Some((source, lane))).collect();
                let low = self.gather(self.type_of(source), &picks);
                pieces.push(self.primitive(Primitive::Convert, register, &[low]));
            }
            return self.join_pieces(ty, &pieces);
        }
        let narrows = lane_bytes(from.lane) > lane_bytes(to.lane);
        let register = self.register_type(to.lane, if narrows { 16 } else { to.register_bytes });
        for source in self.parts(value) {
            pieces.push(self.primitive(Primitive::Convert, register, &[source]));
        }
        if narrows && from.register_bytes == 16 {
            let low_lanes = |pair: &[Value]| {
                pair.iter()
                    .flat_map(|&it| [Some((it, 0)), Some((it, 1))])
                    .collect::<Vec<_>>()
            };
            pieces = pieces
                .chunks(2)
                .map(|pair| self.gather(register, &low_lanes(pair)))
                .collect();
        }
        self.join_pieces(ty, &pieces)
    }
}
