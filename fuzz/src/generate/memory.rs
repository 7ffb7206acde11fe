//! Addresses, and what is done through them.
//!
//! Every object that an address in scope may point into has [`DATA_BYTES`] of plain data, so most
//! accesses are in bounds, and they overlap in every way.

use super::function::Function;
use super::types::{DERIVED, I1, I8, I32, I64, OBJECT, POINTER, REFERENCE, Ty, Value};
use crate::behaviour::{DATA_BYTES, FIELDS};

const SIZE: usize = DATA_BYTES;

pub fn fits_an_object(ty: Ty) -> bool {
    ty.plain_size().is_some_and(|size| size as usize <= SIZE)
}
/// The type of a stack object, and of an argument that is passed in memory.
pub const OBJECT_TYPE: &str = "[8 x i64]";

/// An address and its alignment.
pub struct Place(pub Value, usize);

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}, align {}", self.0, self.1)
    }
}

impl Function<'_> {
    fn base(&mut self, may_be_constant: bool) -> Value {
        match self.choices.below(16) {
            15 if may_be_constant => Value::new(OBJECT, "@table"),
            13.. => self.constant(OBJECT),
            7.. => self
                .existing(Ty::is_address)
                .unwrap_or_else(|| self.constant(OBJECT)),
            _ => (self.existing(|it| matches!(it, OBJECT | REFERENCE)))
                .unwrap_or_else(|| self.constant(OBJECT)),
        }
    }

    /// A `getelementptr`, whose result its maker uses.
    pub fn offset(
        &mut self,
        element: &str,
        base: &Value,
        indices: impl std::fmt::Display,
    ) -> Value {
        let flags = self
            .choices
            .pick(&["inbounds", "", "inbounds nuw", "inbounds", "nusw"]);
        let ty = if base.ty.holds_references() {
            DERIVED
        } else {
            POINTER
        };
        self.operand(
            ty,
            format_args!("getelementptr {flags} {element}, {base}, {indices}"),
        )
    }

    /// Probably less than `count`.
    fn index(&mut self, count: usize) -> Value {
        if self.counters.is_empty() || self.choices.chance(35) {
            let ty = self.choices.pick(&[I64, I32, I64, self.plan.types[0]]);
            let index = self.small(ty, (1 << count.max(1).ilog2()) - 1);
            return self.widened(index);
        }
        let (mut index, _) = self.choices.pick(&self.counters);
        if count < 8 {
            index = self.binary("and", &index, &Value::int(index.ty, count as i128 - 1));
        } else if self.choices.chance(25) {
            index = self.binary("add", &index, &Value::int(index.ty, 1));
        }
        self.widened(index)
    }

    fn widened(&mut self, index: Value) -> Value {
        match self.choices.chance(70) {
            true => self.convert(index, I64),
            false => index,
        }
    }

    /// Somewhere for `size` bytes, from `base` on.
    fn place_in(&mut self, base: Value, size: usize) -> Place {
        let is_start = matches!(base.ty, OBJECT | REFERENCE);
        let room = if is_start { SIZE } else { 16.max(size) };
        let natural = if is_start {
            1 << size.trailing_zeros().min(4)
        } else {
            1
        };
        let element = format!("[{size} x i8]");
        match self.choices.below(8) {
            0 => Place(base, natural),
            1 | 2 if !is_start => Place(base, 1),
            1..=3 => {
                // Mostly near the start, where other accesses are.
                let count = (room / size).min(self.choices.pick(&[2, 4, SIZE]));
                let offset = Value::int(I64, (self.choices.below(count) * size) as i128);
                Place(self.offset("i8", &base, offset), natural)
            }
            4 => {
                let offset = self.choices.below((room - size).min(20) + 1) as i128;
                let offset = Value::int(I64, offset - if is_start { 0 } else { 4 });
                Place(self.offset("i8", &base, offset), 1)
            }
            5 if is_start && size <= 8 => {
                let (index, field) = (self.index(4), self.choices.below(3));
                let indices = format!("i64 0, {index}, i32 {field}");
                Place(
                    self.offset("[4 x { i32, i32, i64 }]", &base, indices),
                    natural.min(4),
                )
            }
            _ => {
                let index = self.index(room / size);
                Place(self.offset(&element, &base, index), natural)
            }
        }
    }

    pub fn place(&mut self, ty: Ty, is_only_read: bool) -> Place {
        let base = self.base(is_only_read);
        self.place_in(base, ty.plain_size().expect("a plain type") as usize)
    }

    pub fn plain_type(&mut self) -> Ty {
        let machine = Ty::int(self.choices.pick(&[32, 8, 64, 16]));
        let own = self.type_where(fits_an_object);
        own.filter(|_| !self.choices.chance(25)).unwrap_or(machine)
    }

    fn volatility(&mut self) -> &'static str {
        if self.choices.chance(4) {
            "volatile"
        } else {
            ""
        }
    }

    /// A load whose result its maker uses.
    pub fn load(&mut self, ty: Ty) -> Value {
        let place = self.place(ty, true);
        self.operand(ty, format_args!("load {ty}, {place}"))
    }

    pub fn read(&mut self) {
        let ty = self.plain_type();
        let (place, volatility) = (self.place(ty, true), self.volatility());
        let mut text = format!("load {volatility} {ty}, {place}");
        if ty.is_int() && ty.is_scalar() && self.choices.chance(self.plan.flag_rate / 4) {
            let low = self.choices.pick(&[0, 1, -128]);
            let [low, end] = [low, i128::MAX >> (128 - ty.width())].map(|it| Value::int(ty, it));
            text += &format!(", !range !{{{low}, {end}}}");
        }
        self.define(ty, text);
    }

    pub fn write(&mut self) {
        let ty = self.plain_type();
        let (value, place) = (self.value_or_constant(ty, 25), self.place(ty, false));
        let volatility = self.volatility();
        self.line(format_args!("store {volatility} {value}, {place}"));
    }

    /// Loads, changes and stores back, at times with something in between.
    pub fn update(&mut self) {
        let ty = Some(self.plain_type())
            .filter(|it| it.is_int())
            .unwrap_or(I32);
        let place = self.place(ty, false);
        let old = self.temporary(ty, format_args!("load {ty}, {place}"));
        if self.choices.chance(25) {
            self.statements();
        }
        let text = self.operation_on(&old);
        let new = self.temporary(ty, text);
        self.line(format_args!("store {new}, {place}"));
        match self.choices.below(4) {
            2 => self.offer(old),
            3 => self.offer(new),
            _ => {}
        }
    }

    /// Declares, reads or writes a stack object that holds one value, as a front end's locals do.
    pub fn variable(&mut self) {
        if self.variables.is_empty() || self.choices.chance(15) {
            let ty = self.plan.any_type(&mut self.choices);
            // The collector does not look into stack objects.
            let ty = if ty.holds_references() { I1 } else { ty };
            let (address, initial) = (self.alloca(ty, 16), self.value_or_constant(ty, 40));
            self.line(format_args!("store {initial}, {address}, align 1"));
            self.variables.push((address, ty));
            return;
        }
        let (address, ty) = self.choices.pick(&self.variables);
        if self.choices.chance(50) {
            let value = self.value_or_constant(ty, 20);
            self.line(format_args!("store {value}, {address}, align 1"));
        } else {
            self.define(ty, format_args!("load {ty}, {address}, align 1"));
        }
    }

    pub fn bulk(&mut self) {
        let size = self
            .choices
            .pick(&[8, 16, 4, 32, 64, 1, 3, 7, 12, 15, 24, 33, 48, 63]);
        let length = match self.choices.chance(20) {
            true => self.small(I64, size as i128),
            false => Value::int(I64, size as i128),
        };
        let base = self.base(false);
        let Place(target, _) = self.place_in(base, size);
        let base = self.base(true);
        let Place(source, _) = self.place_in(base, size);
        self.set_or_copy(target, source, length);
    }

    /// Copies from `source`, or else fills with one byte.
    pub fn set_or_copy(&mut self, target: Value, source: Value, length: Value) {
        let stem = self
            .choices
            .pick(&["memcpy", "memset", "memmove", "memcpy"]);
        let (overloads, source) = match stem {
            "memset" => (vec![target.ty, I64], self.value_or_constant(I8, 70)),
            _ => (vec![target.ty, source.ty, I64], source),
        };
        let arguments = [target, source, length, Value::int(I1, 0)];
        let text = self.intrinsic("void", stem, &overloads, &arguments);
        self.line(text);
    }

    /// Gives all of a new object a value.
    pub fn initialize(&mut self, object: &Value) {
        let source = self.value(OBJECT);
        self.set_or_copy(object.clone(), source, Value::int(I64, SIZE as i128));
    }

    pub fn atomic(&mut self) {
        let ty = Ty::int(self.choices.pick(&[32, 64, 8, 16]));
        let (size, base) = (ty.width() as usize / 8, self.value(OBJECT));
        let offset = Value::int(I64, (self.choices.below(4) * size) as i128);
        let (address, value) = (
            self.offset("i8", &base, offset),
            self.value_or_constant(ty, 40),
        );
        let order = self.choices.pick(&["monotonic", "seq_cst"]);
        let plain_order = self.choices.pick(&[order, "unordered"]);
        let text = match self.choices.below(5) {
            0 => format!("load atomic {ty}, {address} {plain_order}, align {size}"),
            1 => {
                return self.line(format!(
                    "store atomic {value}, {address} {plain_order}, align {size}"
                ));
            }
            2 => {
                let expected = self.value(ty);
                let text = format!("cmpxchg {address}, {expected}, {value} {order} {order}");
                let pair = self.temporary(Ty::Pair(ty.lane(), I1.lane()), text);
                self.define(I1, format_args!("extractvalue {pair}, 1"));
                format!("extractvalue {pair}, 0")
            }
            _ => {
                let all = [
                    "add", "sub", "xchg", "and", "or", "xor", "nand", "max", "min", "umax", "umin",
                ];
                format!(
                    "atomicrmw {} {address}, {value} {order}",
                    self.choices.pick(&all)
                )
            }
        };
        self.define(ty, text);
    }

    /// A stack object that lasts to the end of the function, or for a few statements.
    pub fn stack_object(&mut self) {
        let (kind, mark) = (self.choices.below(8), self.mark());
        let (object, end) = if kind == 7 {
            let text = self.intrinsic("ptr", "stacksave", &[OBJECT], &[]);
            let (saved, more) = (self.temporary(OBJECT, text), self.small(I64, 48));
            let size = self.temporary(I64, format_args!("add {more}, {SIZE}"));
            let object = self.temporary(OBJECT, format_args!("alloca i8, {size}, align 16"));
            (object, Some(("stackrestore", saved)))
        } else {
            let align = self.choices.pick(&[16, 16, 16, 64]);
            let object = self.alloca(OBJECT_TYPE, align);
            (
                object.clone(),
                (kind > 3).then_some(("lifetime.end", object)),
            )
        };
        if let Some(("lifetime.end", object)) = &end {
            let text = self.intrinsic(
                "void",
                "lifetime.start",
                &[OBJECT],
                std::slice::from_ref(object),
            );
            self.line(text);
        }
        self.initialize(&object);
        self.offer(object);
        if let Some((stem, argument)) = end {
            self.write();
            self.statements();
            self.read();
            self.forget_addresses(mark);
            let text = self.intrinsic("void", stem, &[OBJECT], &[argument]);
            self.line(text);
        }
    }

    pub fn address_operation(&mut self) {
        match self.choices.below(3) {
            0 if self.plan.addresses_escape => {
                let object = self.value(OBJECT);
                self.line(format_args!("store {object}, ptr @escaped"));
            }
            1 if self.plan.addresses_escape => _ = self.define(OBJECT, "load ptr, ptr @escaped"),
            _ => {
                let base = self.value(OBJECT);
                let places = [(); 2].map(|()| self.place_in(base.clone(), 1).0);
                self.compare(&places[0], &places[1]);
                let [left, right] =
                    places.map(|it| self.temporary(I64, format_args!("ptrtoint {it} to i64")));
                self.define(I64, format_args!("sub {left}, {}", right.name));
            }
        }
    }

    /// Many values at once, which stay live over a few statements.
    pub fn pressure(&mut self) {
        let mark = self.mark();
        for _ in 0..self.choices.pick(&[6, 10, 14, 18]) {
            match self.plan.dialect.references && self.choices.chance(40) {
                true => self.reference_operation(),
                false => self.read(),
            }
        }
        self.statements();
        self.retire(mark);
    }

    pub fn reference_operation(&mut self) {
        let (kind, object) = (self.choices.below(7), self.value(REFERENCE));
        let field = Value::int(I64, (SIZE + 8 * self.choices.below(FIELDS)) as i128);
        let field = format!("getelementptr inbounds i8, {object}, {field}");
        match kind {
            0 | 1 => {
                let field = self.temporary(DERIVED, field);
                self.define(REFERENCE, format_args!("load {REFERENCE}, {field}"));
            }
            2 => {
                let (field, value) = (self.temporary(DERIVED, field), self.value(REFERENCE));
                self.line(format_args!("store {value}, {field}"));
            }
            3 => {
                let (condition, other) = (self.condition(), self.value(DERIVED));
                let Place(inner, _) = self.place_in(object, 8);
                self.define(
                    DERIVED,
                    format_args!("select {condition}, {inner}, {other}"),
                );
            }
            6 if self.choices.chance(30) => {
                let (stem, ty, overloads) = self
                    .choices
                    .pick(&[("offset", I64, 1), ("base", REFERENCE, 2)]);
                let (stem, derived) = (
                    format!("experimental.gc.get.pointer.{stem}"),
                    self.value(DERIVED),
                );
                let text = self.intrinsic(ty, &stem, &[DERIVED; 2][..overloads], &[derived]);
                self.define(ty, text);
            }
            _ => {
                let (base, index) = (self.value(DERIVED), self.index(4));
                let element = self.choices.pick(&["i8", "i32", "i64"]);
                self.define(
                    DERIVED,
                    format_args!("getelementptr {element}, {base}, {index}"),
                );
            }
        }
    }
}
