//! Arithmetic, comparisons and conversions, on scalars and on vectors.

use super::function::Function;
use super::types::{I1, Lane, Ty, Value};

#[rustfmt::skip]
const OPCODES: &[&str] = &[
    "add", "sub", "and", "or", "xor", "shl", "lshr", "ashr", "mul",
    "add", "sub", "and", "or", "xor", "shl", "lshr", "add", "and",
    "udiv", "sdiv", "urem", "srem",
];
const PREDICATES: &[&str] = &[
    "ult", "slt", "eq", "ne", "sgt", "ugt", "sle", "sge", "ule", "uge", "eq", "ne",
];
const FLOAT_PREDICATES: &[&str] = &[
    "olt", "oeq", "ogt", "oge", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule",
    "une",
];

impl Function<'_> {
    /// One of `options`, or no flag.
    pub fn flags(&mut self, options: &[&'static str]) -> &'static str {
        match self.choices.chance(self.plan.flag_rate) {
            true => self.choices.pick(options),
            false => "",
        }
    }

    /// The type of a recent integer or vector of them, so that operations form chains.
    fn arithmetic_type(&mut self) -> Ty {
        let ty = self.type_where(Ty::is_int).unwrap_or(I1);
        match self.choices.chance(60) {
            true => self
                .existing(|it| it.is_int() && it != I1)
                .map_or(ty, |it| it.ty),
            false => ty,
        }
    }

    fn binary_text(&mut self, opcode: &str, left: &Value, right: &Value) -> String {
        let flags = match opcode {
            "add" | "sub" | "mul" | "shl" => self.flags(&["nsw", "nuw", "nuw nsw"]),
            "lshr" | "ashr" | "udiv" | "sdiv" => self.flags(&["exact"]),
            "or" => self.flags(&["disjoint"]),
            _ => "",
        };
        format!("{opcode} {flags} {left}, {}", right.name)
    }

    /// An operation whose result its maker uses.
    pub fn binary(&mut self, opcode: &str, left: &Value, right: &Value) -> Value {
        let text = self.binary_text(opcode, left, right);
        self.operand(left.ty, text)
    }

    fn shift_amount(&mut self, ty: Ty) -> Value {
        let width = ty.width() as usize;
        match self.choices.below(8) {
            0..=2 => Value::int(ty, self.choices.below(width) as i128),
            3 => Value::int(
                ty,
                self.choices.pick(&[width - 1, width / 2, 1 % width]) as i128,
            ),
            4 => Value::int(
                ty,
                self.constants[self.constants.len() - 1].rem_euclid(width as i128),
            ),
            5 | 6 => self.small(ty, (1 << width.ilog2()) - 1),
            _ => self.value(ty),
        }
    }

    /// Some operation on `left`.
    pub fn operation_on(&mut self, left: &Value) -> String {
        let (ty, opcode) = (left.ty, self.choices.pick(OPCODES));
        let right = match opcode {
            "shl" | "lshr" | "ashr" => self.shift_amount(ty),
            "udiv" | "sdiv" | "urem" | "srem" if self.choices.chance(25) => {
                let divisor = self.value(ty);
                self.binary("or", &divisor, &Value::int(ty, 1))
            }
            "udiv" | "sdiv" | "urem" | "srem" => self.value_or_constant(ty, 75),
            _ => self.value_or_constant(ty, 50),
        };
        self.binary_text(opcode, left, &right)
    }

    pub fn arithmetic(&mut self) {
        let ty = self.arithmetic_type();
        let left = self.value_or_constant(ty, 8);
        let text = self.operation_on(&left);
        self.define(ty, text);
    }

    /// Shapes that selection and the optimizer look for, and near misses of them.
    pub fn idiom(&mut self) {
        let ty = self.arithmetic_type();
        let (x, y) = (self.value(ty), self.value_or_constant(ty, 30));
        let [zero, one, ones] = [0, 1, -1].map(|it| Value::int(ty, it));
        let any = self.choices.pick(&["and", "or", "xor", "add", "sub"]);
        let (opcode, left, right) = match self.choices.below(10) {
            0 => {
                let amount = self.shift_amount(ty);
                let rest = self.binary("sub", &Value::int(ty, ty.width().into()), &amount);
                let other = self.choices.pick(&[&x, &y]);
                (
                    "or",
                    self.binary("shl", &x, &amount),
                    self.binary("lshr", other, &rest),
                )
            }
            1 => (any, self.binary("xor", &x, &ones), y),
            2 => (any, self.binary("add", &x, &ones), x),
            3 => (
                any,
                self.binary("sub", &zero, &x),
                self.choices.pick(&[x, y]),
            ),
            4 => {
                let amount = self.shift_amount(ty);
                let mut bit = self.binary("shl", &one, &amount);
                if self.choices.chance(50) {
                    let opcode = self.choices.pick(&["xor", "add"]);
                    bit = self.binary(opcode, &bit, &ones);
                }
                (any, x, bit)
            }
            5 => {
                let [first, second] = [(); 2].map(|()| self.choices.pick(&["shl", "lshr", "ashr"]));
                let amount = self.shift_amount(ty);
                let other = self.shift_amount(ty);
                (
                    second,
                    self.binary(first, &x, &amount),
                    self.choices.pick(&[amount, other]),
                )
            }
            6 => {
                let scale = Value::int(ty, self.choices.pick(&[2, 4, 8, 3, 5, 9]));
                let scaled = self.binary("mul", &x, &scale);
                ("add", self.binary("add", &scaled, &y), self.constant(ty))
            }
            7 => {
                let (quotient, remainder) =
                    self.choices.pick(&[("udiv", "urem"), ("sdiv", "srem")]);
                (
                    any,
                    self.binary(quotient, &x, &y),
                    self.binary(remainder, &x, &y),
                )
            }
            8 => {
                let condition = self.compare(&x, &y);
                (any, self.value(ty), self.convert(condition, ty))
            }
            _ => {
                let [first, second] = [(); 2].map(|()| self.choices.pick(&OPCODES[..5]));
                let other = self.value_or_constant(ty, 50);
                let other = self.choices.pick(&[&x, &other]);
                let right = self.binary(second, other, &y);
                (
                    any,
                    self.binary(first, &x, &y),
                    self.choices.pick(&[right, x, y]),
                )
            }
        };
        let text = self.binary_text(opcode, &left, &right);
        self.define(ty, text);
    }

    pub fn int_intrinsic(&mut self) {
        #[rustfmt::skip]
        let stem = self.choices.pick(&[
            "smax", "smin", "umax", "umin", "abs", "ctlz", "cttz", "ctpop", "bswap", "bitreverse",
            "fshl", "fshr", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "sshl.sat", "ushl.sat",
            "scmp", "ucmp",
        ]);
        let ty = self.arithmetic_type();
        let (mut arguments, mut overloads) = (vec![self.value(ty)], vec![ty]);
        match stem {
            "bswap" if !ty.width().is_multiple_of(16) => return,
            "ctpop" | "bswap" | "bitreverse" => {}
            "abs" | "ctlz" | "cttz" => arguments.push(self.constant(I1)),
            "sshl.sat" | "ushl.sat" => arguments.push(self.shift_amount(ty)),
            "fshl" | "fshr" => arguments.extend([self.value(ty), self.value_or_constant(ty, 50)]),
            _ => arguments.push(self.value_or_constant(ty, 40)),
        }
        if stem.ends_with("cmp") {
            overloads.insert(0, ty.with(Lane::Int(self.choices.pick(&[8, 32, 2]))));
        }
        let text = self.intrinsic(overloads[0], stem, &overloads, &arguments);
        self.define(overloads[0], text);
    }

    pub fn checked_arithmetic(&mut self) {
        let ty = self.int_type();
        let stem = self
            .choices
            .pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]);
        let arguments = [self.value(ty), self.value_or_constant(ty, 40)];
        let pair = Ty::Pair(ty.lane(), I1.lane());
        let text = self.intrinsic(pair, &format!("{stem}.with.overflow"), &[ty], &arguments);
        let pair = self.temporary(pair, text);
        self.define(ty, format_args!("extractvalue {pair}, 0"));
        self.define(I1, format_args!("extractvalue {pair}, 1"));
        if self.choices.chance(30) {
            self.branch();
        }
    }

    pub fn float_operation(&mut self) {
        let Some(ty) = self.type_where(Ty::is_float) else {
            return self.arithmetic();
        };
        #[rustfmt::skip]
        let name = self.choices.pick(&[
            "fadd", "fsub", "fmul", "fdiv", "fadd", "fsub", "fmul", "fneg", "frem", "fabs", "sqrt",
            "floor", "ceil", "trunc", "round", "rint", "copysign", "minnum", "maxnum", "minimum",
            "maximum", "fptosi.sat", "fptoui.sat",
        ]);
        let mut arguments = [self.value(ty), self.value_or_constant(ty, 40)];
        let text = match name {
            "fneg" => format!("fneg {}", arguments[0]),
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => {
                arguments.rotate_left(self.choices.below(2));
                let flags = self.flags(&["nnan", "ninf", "nnan ninf"]);
                format!("{name} {flags} {}, {}", arguments[0], arguments[1].name)
            }
            "fptosi.sat" | "fptoui.sat" => {
                let result = ty.with(self.int_type().lane());
                let text = self.intrinsic(result, name, &[result, ty], &arguments[..1]);
                self.define(result, text);
                return;
            }
            "copysign" | "minnum" | "maxnum" | "minimum" | "maximum" => {
                self.intrinsic(ty, name, &[ty], &arguments)
            }
            _ => self.intrinsic(ty, name, &[ty], &arguments[..1]),
        };
        self.define(ty, text);
    }

    pub fn compare(&mut self, left: &Value, right: &Value) -> Value {
        let (opcode, flags, predicates) = match left.ty {
            ty if ty.is_float() => ("fcmp", self.flags(&["nnan", "ninf"]), FLOAT_PREDICATES),
            ty if ty.is_int() => ("icmp", self.flags(&["samesign", "", ""]), PREDICATES),
            _ => ("icmp", "", &["eq", "ne", "eq", "ne", "ult"][..]),
        };
        let predicate = self.choices.pick(predicates);
        let text = format!("{opcode} {flags} {predicate} {left}, {}", right.name);
        self.operand(left.ty.with(I1.lane()), text)
    }

    pub fn comparison(&mut self) -> Value {
        let other = self.existing(|it| it.is_scalar() && it != I1);
        let left = match other.filter(|it| !it.ty.is_address() || self.choices.chance(20)) {
            Some(value) => value,
            None => self.any_int(),
        };
        if left.ty.is_int() && self.choices.chance(25) {
            // A few bits make both outcomes likely.
            let bits = Value::int(left.ty, self.choices.pick(&[1, 2, 3, 8, 128, 256]));
            let bits = self.binary("and", &left, &bits);
            return self.compare(&bits, &Value::int(left.ty, 0));
        }
        let right = self.value_or_constant(left.ty, 60);
        self.compare(&left, &right)
    }

    pub fn condition(&mut self) -> Value {
        let kind = self.choices.below(16);
        if kind < 8 {
            return self.comparison();
        }
        let first = self.value(I1);
        let text = match kind {
            8 => format!("xor {first}, true"),
            9 => format!("select {first}, {}, i1 false", self.comparison()),
            10 => format!("select {first}, i1 true, {}", self.comparison()),
            11 | 12 => {
                // Two tests of one value, as of a range.
                let value = self.any_int();
                let [left, right] = [(); 2].map(|()| {
                    let bound = self.constant(value.ty);
                    self.compare(&value, &bound)
                });
                format!(
                    "{} {left}, {}",
                    self.choices.pick(&["and", "or"]),
                    right.name
                )
            }
            13 => {
                let (opcode, second) =
                    (self.choices.pick(&["and", "or", "xor"]), self.comparison());
                format!("{opcode} {first}, {}", second.name)
            }
            14 if self.choices.chance(30) => return self.constant(I1),
            _ => return first,
        };
        self.operand(I1, text)
    }

    pub fn selection(&mut self) {
        let ty = self.plan.any_type(&mut self.choices);
        let mut arms = [
            self.value_or_constant(ty, 25),
            self.value_or_constant(ty, 35),
        ];
        let condition = match (ty.is_int() || ty.is_float()) && self.choices.chance(40) {
            true => self.compare(&arms[0], &arms[1]),
            false => self.condition(),
        };
        if ty.is_int() && self.choices.chance(25) {
            let text = self.operation_on(&arms[0]);
            arms[1] = self.operand(ty, text);
        }
        arms.rotate_left(self.choices.below(2));
        self.define(
            ty,
            format_args!("select {condition}, {}", super::list(arms)),
        );
    }

    /// A conversion between numbers of one shape, which its maker uses.
    pub fn convert(&mut self, value: Value, to: Ty) -> Value {
        match self.conversion_text(&value, to) {
            Some(text) => self.operand(to, text),
            None => value,
        }
    }

    fn conversion_text(&mut self, value: &Value, to: Ty) -> Option<String> {
        let from = value.ty;
        let (is_wider, is_signed) = (to.width() > from.width(), self.choices.chance(50));
        let (opcode, flags) = match (from.is_int(), to.is_int()) {
            _ if from == to => return None,
            _ if from.width() == to.width() && self.choices.chance(30) => ("bitcast", ""),
            (true, true) if !is_wider => ("trunc", self.flags(&["nuw", "nsw"])),
            (true, true) if is_signed => ("sext", ""),
            (true, true) => ("zext", self.flags(&["nneg"])),
            (true, false) if is_signed => ("sitofp", ""),
            (true, false) => ("uitofp", self.flags(&["nneg"])),
            (false, true) if is_signed => ("fptosi", ""),
            (false, true) => ("fptoui", ""),
            (false, false) if is_wider => ("fpext", ""),
            (false, false) => ("fptrunc", ""),
        };
        Some(format!("{opcode} {flags} {value} to {to}"))
    }

    pub fn conversion(&mut self) {
        let Some(value) = self.existing(|it| it.is_int() || it.is_float()) else {
            return;
        };
        let to = self.type_where(|it| it.is_int() || it.is_float());
        let to = value.ty.with(to.unwrap_or(I1).lane());
        match self.conversion_text(&value, to) {
            Some(text) => self.define(to, text),
            None => self.define(to, format_args!("freeze {value}")),
        };
    }

    pub fn assumption(&mut self) {
        let condition = self.condition();
        let text = self.intrinsic("void", "assume", &[], &[condition]);
        self.line(text);
    }
}
