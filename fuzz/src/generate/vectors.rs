//! Takes vectors and aggregates apart, and puts them together.

use super::function::Function;
use super::types::{DERIVED, I32, Lane, Ty, Value, list};

pub fn extraction(whole: &Value, index: u32) -> String {
    match whole.ty.is_aggregate() {
        true => format!("extractvalue {whole}, {index}"),
        false => format!("extractelement {whole}, i32 {index}"),
    }
}

fn insertion(whole: &Value, member: &Value, index: u32) -> String {
    match whole.ty.is_aggregate() {
        true => format!("insertvalue {whole}, {member}, {index}"),
        false => format!("insertelement {whole}, {member}, i32 {index}"),
    }
}

impl Function<'_> {
    pub fn assemble(&mut self, ty: Ty) -> Value {
        let mut whole = Value::new(ty, "poison");
        let is_splat = !ty.is_aggregate() && (ty.count() > 4 || self.choices.chance(30));
        for index in 0..if is_splat { 1 } else { ty.count() } {
            let member = self.value(Ty::One(ty.member(index)));
            whole = self.temporary(ty, insertion(&whole, &member, index));
        }
        if is_splat {
            let mask = ty.with(I32.lane());
            let text = format!("shufflevector {whole}, {ty} poison, {mask} zeroinitializer");
            whole = self.temporary(ty, text);
        }
        self.offer(whole);
        self.take(self.mark() - 1)
    }

    pub fn member_operation(&mut self) {
        let Some(ty) = self.type_where(|it| !it.is_scalar()) else {
            return self.arithmetic();
        };
        let whole = self.value(ty);
        let index = self.choices.below(ty.count() as usize) as u32;
        let member = Ty::One(ty.member(index));
        let (ty, text) = match self.choices.below(if ty.is_aggregate() { 2 } else { 9 }) {
            0 => (member, extraction(&whole, index)),
            1 => (
                ty,
                insertion(&whole, &self.value_or_constant(member, 20), index),
            ),
            2 => (
                member,
                format!("extractelement {whole}, {}", self.lane_index(ty)),
            ),
            3 => {
                let (member, index) = (self.value(member), self.lane_index(ty));
                (ty, format!("insertelement {whole}, {member}, {index}"))
            }
            4..=6 => self.shuffle(&whole),
            _ if ty.holds_references() => {
                let text = format!("getelementptr i8, {whole}, i64 {}", self.choices.below(32));
                let moved = self.temporary(ty, text);
                (DERIVED, extraction(&moved, index))
            }
            7 if ty.is_int() => {
                let stems = [
                    "add", "xor", "or", "and", "mul", "smax", "smin", "umax", "umin",
                ];
                let stem = format!("vector.reduce.{}", self.choices.pick(&stems));
                (member, self.intrinsic(member, &stem, &[ty], &[whole]))
            }
            _ => self.reinterpretation(whole),
        };
        self.define(ty, text);
    }

    fn lane_index(&mut self, vector: Ty) -> Value {
        self.small(I32, (1 << vector.count().ilog2()) - 1)
    }

    fn shuffle(&mut self, first: &Value) -> (Ty, String) {
        let (ty, count) = (first.ty, first.ty.count() as usize);
        let second = self.value_or_constant(ty, 20);
        let length = self.choices.pick(&[count, count, count, count.div_ceil(2)]);
        let (kind, start) = (self.choices.below(6), self.choices.below(count));
        let lane = |index: usize| match kind {
            0 => start + index,
            1 => index / 2 + index % 2 * count + start / count.div_ceil(2) * (count / 2),
            2 => index + count * self.choices.below(2),
            3 => index * 2 + start % 2,
            4 => self.choices.below(count),
            _ => self.choices.below(2 * count),
        };
        let mask = list(
            (0..length)
                .map(lane)
                .map(|it| format!("i32 {}", it % (2 * count))),
        );
        let text = format!("shufflevector {first}, {second}, <{length} x i32> <{mask}>");
        (Ty::Vector(ty.lane(), length as u32), text)
    }

    /// A `bitcast` of a vector, or of a comparison of it.
    fn reinterpretation(&mut self, mut vector: Value) -> (Ty, String) {
        if self.choices.chance(40) {
            let other = self.value_or_constant(vector.ty, 50);
            vector = self.compare(&vector, &other);
        }
        let bits = vector.ty.width() * vector.ty.count();
        let width = self.choices.pick(&[32, 8, 16, 64]);
        let ty = match bits.is_multiple_of(width) && bits / width <= 16 {
            true => Ty::Vector(Lane::Int(width), bits / width),
            false if bits <= 128 => Ty::int(bits),
            false => vector.ty,
        };
        (ty, format!("bitcast {vector} to {ty}"))
    }
}
