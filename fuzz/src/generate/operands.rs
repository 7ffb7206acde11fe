//! Finds or makes an operand of a type, and sees to it that results are observed.

use super::function::Function;
use super::types::{I1, I8, I32, I64, Lane, OBJECT, POINTER, Ty, Value, list};

const FLOATS: &[f64] = &[
    1.0,
    0.0,
    -0.0,
    -1.0,
    0.5,
    2.0,
    3.0,
    -2.5,
    0.1,
    255.0,
    4_294_967_296.0,
    9_223_372_036_854_775_808.0,
    1e-40,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

impl Function<'_> {
    pub fn int_type(&mut self) -> Ty {
        self.choices.pick(&self.plan.types[..self.plan.ints])
    }

    /// One of the module's types, if one is as wanted.
    pub fn type_where(&mut self, wanted: impl Fn(Ty) -> bool) -> Option<Ty> {
        let types = Vec::from_iter(self.plan.types.iter().copied().filter(|&it| wanted(it)));
        (!types.is_empty()).then(|| self.choices.pick(&types))
    }

    /// A value in scope, and probably a recent one: that is what makes trees for rules to match.
    pub fn existing(&mut self, wanted: impl Fn(Ty) -> bool) -> Option<Value> {
        let candidates = self.candidates(wanted);
        let reach = candidates
            .len()
            .min(self.choices.pick(&[1, 2, 4, usize::MAX]));
        let index = *candidates.get(self.choices.below(reach))?;
        Some(self.take(index))
    }

    pub fn any_int(&mut self) -> Value {
        let found = self.existing(|it| it.is_int() && it.is_scalar() && it != I1);
        found.unwrap_or_else(|| self.operand(I64, "load i64, ptr @second"))
    }

    /// A value that is no constant, unless it is the address of a variable.
    pub fn value(&mut self, ty: Ty) -> Value {
        let is_new = !ty.holds_references() && self.choices.chance(10);
        let found = (!is_new).then(|| self.existing(|it| ty.accepts(it)));
        found.flatten().unwrap_or_else(|| self.make(ty))
    }

    pub fn value_or_constant(&mut self, ty: Ty, percent: usize) -> Value {
        match self.choices.chance(if ty.is_address() {
            percent / 8
        } else {
            percent
        }) {
            true => self.constant(ty),
            false => self.value(ty),
        }
    }

    pub fn incoming(&mut self, ty: Ty) -> Value {
        match self.choices.chance(2) {
            true => Value::new(ty, self.choices.pick(&["undef", "poison"])),
            false => self.value_or_constant(ty, 30),
        }
    }

    fn make(&mut self, ty: Ty) -> Value {
        match ty {
            I1 => self.comparison(),
            _ if ty.is_address() => self.constant(ty),
            Ty::One(_) => {
                let source = self.any_int();
                self.convert(source, ty)
            }
            _ if super::memory::fits_an_object(ty) && self.choices.chance(50) => self.load(ty),
            _ => self.assemble(ty),
        }
    }

    pub fn number(&mut self, width: u32) -> i128 {
        let power = 1_i128 << self.choices.below(width as usize);
        let earlier = self.constants[self.constants.len().saturating_sub(4)..].to_vec();
        let earlier = self.choices.pick(&earlier);
        let sign = 1_i128 << (width - 1);
        let number = match self.choices.below(16) {
            0 | 1 => self.choices.pick(&[1, 0, -1, 2]),
            2..=4 => self.choices.below(24) as i128 - 6,
            5 => power,
            6 => power.wrapping_sub(1),
            7 => power.wrapping_neg(),
            8 => sign.wrapping_sub(self.choices.below(3) as i128),
            9 => self.choices.pick(&[
                255,
                127,
                128,
                0xffff,
                0xff00,
                0x7fff_ffff,
                0xffff_ffff,
                1 << 31,
            ]),
            10 | 11 => earlier,
            12 => earlier.wrapping_add(self.choices.pick(&[1, -1])),
            13 => self
                .choices
                .pick(&[!earlier, earlier.wrapping_neg(), earlier << 1]),
            14 => self.choices.below(1000) as i128,
            _ => i128::from(self.choices.word() as i64).wrapping_mul(power | 1),
        };
        self.constants.push(number);
        number
    }

    pub fn constant(&mut self, ty: Ty) -> Value {
        match ty {
            Ty::One(Lane::Int(width)) => Value::int(ty, self.number(width)),
            Ty::One(lane @ (Lane::Float | Lane::Double)) => {
                let number = self.choices.pick(FLOATS);
                let number = if lane == Lane::Float {
                    (number as f32).into()
                } else {
                    number
                };
                Value::new(ty, format_args!("0x{:016X}", number.to_bits()))
            }
            OBJECT | POINTER => Value::new(OBJECT, self.choices.pick(&["@first", "@second"])),
            Ty::One(_) => Value::new(ty, "null"),
            Ty::Vector(lane, _) if !self.choices.chance(40) => {
                Value::new(ty, format_args!("splat ({})", self.constant(Ty::One(lane))))
            }
            _ => {
                let members = list((0..ty.count()).map(|it| self.constant(Ty::One(ty.member(it)))));
                match ty {
                    Ty::Vector(..) => Value::new(ty, format_args!("<{members}>")),
                    Ty::Array(..) => Value::new(ty, format_args!("[{members}]")),
                    _ => Value::new(ty, format_args!("{{ {members} }}")),
                }
            }
        }
    }

    /// A number from 0 to `mask` that the compiler cannot know.
    pub fn small(&mut self, ty: Ty, mask: i128) -> Value {
        let value = self.value(ty);
        self.operand(
            ty,
            format_args!("and {value}, {}", Value::int(ty, mask).name),
        )
    }

    /// Observes most of the values since `mark` that nothing uses, as they go out of scope.
    pub fn retire(&mut self, mark: usize) {
        let Some(sum) = self.sum_of_unused(mark) else {
            return;
        };
        if self.choices.chance(40) {
            return self.line(format_args!("call void @emit({sum})"));
        }
        let place = "ptr getelementptr (i8, ptr @second, i64 56)";
        let old = self.temporary(I64, format_args!("load i64, {place}"));
        let new = self.mix(&old, &sum);
        self.line(format_args!("store {new}, {place}"));
    }

    fn sum_of_unused(&mut self, mark: usize) -> Option<Value> {
        let mut sum = None;
        for index in self.unused_since(mark) {
            if !self.choices.chance(15) {
                let value = self.take(index);
                let word = self.word(&value);
                sum = Some(sum.map_or(word.clone(), |sum| self.mix(&sum, &word)));
            }
        }
        sum
    }

    fn mix(&mut self, sum: &Value, word: &Value) -> Value {
        let scaled = self.temporary(I64, format_args!("mul {sum}, 33"));
        self.temporary(I64, format_args!("add {scaled}, {}", word.name))
    }

    /// An `i64` that depends on all of `value`, or on what it points at.
    pub fn word(&mut self, value: &Value) -> Value {
        let ty = value.ty;
        let part = match ty {
            I64 => return value.clone(),
            Ty::One(Lane::Int(..64)) => {
                let cast = self.choices.pick(&["zext", "sext"]);
                return self.temporary(I64, format_args!("{cast} {value} to i64"));
            }
            Ty::One(Lane::Int(_)) => {
                let high = self.temporary(ty, format_args!("lshr {value}, 64"));
                let [low, high] =
                    [value, &high].map(|it| self.temporary(I64, format_args!("trunc {it} to i64")));
                return self.mix(&high, &low);
            }
            Ty::One(Lane::Double) => self.temporary(I64, format_args!("bitcast {value} to i64")),
            Ty::One(Lane::Float) => self.temporary(I32, format_args!("bitcast {value} to i32")),
            Ty::One(_) => self.temporary(I8, format_args!("load i8, {value}")),
            _ => {
                let mut sum = Value::int(I64, 0);
                for index in 0..ty.count() {
                    let text = super::vectors::extraction(value, index);
                    let member = self.temporary(Ty::One(ty.member(index)), text);
                    let word = self.word(&member);
                    sum = self.mix(&sum, &word);
                }
                sum
            }
        };
        self.word(&part)
    }

    pub fn output(&mut self) {
        let value = self.existing(|_| true).unwrap_or(Value::int(I64, 0));
        let word = self.word(&value);
        self.line(format_args!("call void @emit({word})"));
    }
}
