//! Random integer programs, run beside what Rust computes for them.
//!
//! Most values are used once, so that the selector folds them, and narrow values come from wider ones,
//! so that their registers hold stray bits.

use std::fmt::Write;

use sheaf::{Features, Input, Jit, Level, Options, Pipeline};

const FUNCTIONS: usize = 120;
const STEPS: usize = 40;
/// How many inputs each function is run on, and the words in each.
const RUNS: usize = 12;
const WORDS: usize = 4;
const WIDTHS: [u32; 6] = [8, 16, 32, 32, 64, 64];

/// An operand as it is written, and its bits in each run.
#[derive(Clone)]
struct Operand {
    text: String,
    bits: u32,
    values: [u64; RUNS],
}

fn signed(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

fn truncated(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> (64 - bits)
}

fn binary(name: &str, bits: u32, left: u64, right: u64) -> u64 {
    let (signed_left, signed_right) = (signed(left, bits), signed(right, bits));
    match name {
        "add" => left.wrapping_add(right),
        "sub" => left.wrapping_sub(right),
        "mul" => left.wrapping_mul(right),
        "and" => left & right,
        "or" => left | right,
        "xor" => left ^ right,
        "shl" => left << right,
        "lshr" => left >> right,
        "ashr" => (signed_left >> right) as u64,
        "udiv" => left / right,
        "urem" => left % right,
        "sdiv" => (signed_left / signed_right) as u64,
        "srem" => (signed_left % signed_right) as u64,
        "umin" => left.min(right),
        "umax" => left.max(right),
        "smin" => signed_left.min(signed_right) as u64,
        "smax" => signed_left.max(signed_right) as u64,
        "eq" => (left == right).into(),
        "ne" => (left != right).into(),
        "ult" => (left < right).into(),
        "uge" => (left >= right).into(),
        "ugt" => (left > right).into(),
        "slt" => (signed_left < signed_right).into(),
        "sle" => (signed_left <= signed_right).into(),
        "sgt" => (signed_left > signed_right).into(),
        _ => unreachable!("{name}"),
    }
}

struct Generator {
    state: u64,
    text: String,
    names: usize,
    inputs: [[u64; WORDS]; RUNS],
    operands: Vec<Operand>,
    /// What the function stores into each word of its output.
    outputs: Vec<[u64; RUNS]>,
}

impl Generator {
    fn random(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random() as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Small numbers and the neighbours of powers of two come often.
    fn number(&mut self) -> u64 {
        let (widths, anywhere) = ([7, 8, 15, 16, 31, 32, 63], self.below(64));
        let power = if self.below(2) == 0 {
            self.pick(&widths)
        } else {
            anywhere
        };
        match self.below(5) {
            0 | 1 => (self.below(14) as u64).wrapping_sub(3),
            2 => (1u64 << power).wrapping_sub(self.below(2) as u64),
            3 => self.random() >> anywhere,
            _ => self.random(),
        }
    }

    fn literal(bits: u32, value: u64) -> Operand {
        let (text, values) = (
            signed(value, bits).to_string(),
            [truncated(value, bits); RUNS],
        );
        Operand { text, bits, values }
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "  {line}").unwrap();
    }

    fn define(&mut self, bits: u32, code: String, value: impl Fn(usize) -> u64) -> Operand {
        let text = format!("%{}", self.name());
        self.line(format_args!("{text} = {code}"));
        let values = std::array::from_fn(|run| truncated(value(run), bits));
        Operand { text, bits, values }
    }

    fn operand(&mut self, bits: u32) -> Operand {
        if self.below(4) == 0 {
            return Self::literal(bits, self.number());
        }
        if self.operands.is_empty() || self.below(4) == 0 {
            return if bits == 1 {
                self.comparison()
            } else {
                self.load(bits)
            };
        }
        let index = self.below(self.operands.len());
        let source = match self.below(3) {
            0 => self.operands[index].clone(),
            _ => self.operands.swap_remove(index),
        };
        let is_signed = self.below(2) == 0;
        self.resize(source, bits, is_signed)
    }

    fn resize(&mut self, source: Operand, bits: u32, is_signed: bool) -> Operand {
        let cast = match source.bits.cmp(&bits) {
            std::cmp::Ordering::Equal => return source,
            std::cmp::Ordering::Greater => "trunc",
            _ if is_signed => "sext",
            _ => "zext",
        };
        let code = format!("{cast} i{} {} to i{bits}", source.bits, source.text);
        self.define(bits, code, |run| match is_signed {
            true => signed(source.values[run], source.bits) as u64,
            false => source.values[run],
        })
    }

    fn load(&mut self, bits: u32) -> Operand {
        let index = match self.below(3) {
            0 => self.masked(32, WORDS as u64 - 1),
            _ => Self::literal(64, self.below(WORDS) as u64),
        };
        let code = format!("getelementptr i64, ptr %in, i{} {}", index.bits, index.text);
        let (address, inputs) = (self.define(64, code, |_| 0), self.inputs);
        let code = format!("load i{bits}, ptr {}", address.text);
        self.define(bits, code, |run| inputs[run][index.values[run] as usize])
    }

    fn apply(&mut self, name: &str, left: &Operand, right: &Operand) -> Operand {
        let (bits, first, second) = (left.bits, &left.text, &right.text);
        let (result_bits, code) = match name {
            "umin" | "umax" | "smin" | "smax" => (
                bits,
                format!("call i{bits} @llvm.{name}(i{bits} {first}, i{bits} {second})"),
            ),
            "eq" | "ne" | "ult" | "uge" | "ugt" | "slt" | "sle" | "sgt" => {
                (1, format!("icmp {name} i{bits} {first}, {second}"))
            }
            _ => (bits, format!("{name} i{bits} {first}, {second}")),
        };
        self.define(result_bits, code, |run| {
            binary(name, bits, left.values[run], right.values[run])
        })
    }

    fn masked(&mut self, bits: u32, mask: u64) -> Operand {
        if self.below(2) == 0 {
            return Self::literal(bits, self.number() & mask);
        }
        let source = self.operand(bits);
        self.apply("and", &source, &Self::literal(bits, mask))
    }

    fn comparison(&mut self) -> Operand {
        let bits = self.pick(&WIDTHS);
        let (mut left, mut right) = (self.operand(bits), self.operand(bits));
        if self.below(3) == 0 {
            let name = self.pick(&["and", "and", "add", "sub", "xor"]);
            (left, right) = (self.apply(name, &left, &right), Self::literal(bits, 0));
        }
        let name = self.pick(&["eq", "ne", "ult", "uge", "ugt", "slt", "sle", "sgt"]);
        self.apply(name, &left, &right)
    }

    fn division(&mut self, bits: u32) -> Operand {
        let (left, mut right) = (self.operand(bits), self.operand(bits));
        if self.below(2) == 0 {
            right = Self::literal(bits, self.number());
        }
        if right
            .values
            .iter()
            .any(|&it| matches!(signed(it, bits), 0 | -1))
        {
            right = self.apply("smax", &right, &Self::literal(bits, 7));
        }
        let [first, second] = self.pick(&[
            ["udiv", "urem"],
            ["urem", "udiv"],
            ["sdiv", "srem"],
            ["srem", "sdiv"],
        ]);
        if self.below(3) == 0 {
            let other = self.apply(second, &left, &right);
            self.operands.push(other);
        }
        self.apply(first, &left, &right)
    }

    fn count(&mut self, bits: u32) -> Operand {
        let (source, unused) = (self.operand(bits), 64 - bits);
        let name =
            self.pick(&["ctlz", "cttz", "ctpop", "abs", "bswap"][..4 + usize::from(bits > 8)]);
        let flag = if matches!(name, "ctpop" | "bswap") {
            ""
        } else {
            ", i1 false"
        };
        let code = format!("call i{bits} @llvm.{name}(i{bits} {}{flag})", source.text);
        self.define(bits, code, |run| match (name, source.values[run]) {
            ("ctlz", value) => (value.leading_zeros() - unused).into(),
            ("cttz", value) => value.trailing_zeros().min(bits).into(),
            ("ctpop", value) => value.count_ones().into(),
            ("abs", value) => signed(value, bits).unsigned_abs(),
            (_, value) => value.swap_bytes() >> unused,
        })
    }

    fn funnel(&mut self, bits: u32) -> Operand {
        let (high, amount, name) = (
            self.operand(bits),
            self.operand(bits),
            self.pick(&["fshl", "fshr"]),
        );
        let low = if self.below(2) == 0 {
            high.clone()
        } else {
            self.operand(bits)
        };
        let arguments = [&high, &low, &amount]
            .map(|it| format!("i{bits} {}", it.text))
            .join(", ");
        self.define(
            bits,
            format!("call i{bits} @llvm.{name}({arguments})"),
            |run| {
                let both = u128::from(high.values[run]) << bits | u128::from(low.values[run]);
                let amount = amount.values[run] % u64::from(bits);
                (if name == "fshl" {
                    both << amount >> bits
                } else {
                    both >> amount
                }) as u64
            },
        )
    }

    fn overflow(&mut self, bits: u32) -> Operand {
        let (left, right) = (self.operand(bits), self.operand(bits));
        let (sign, name) = (self.pick(&["s", "u"]), self.pick(&["add", "sub", "mul"]));
        let widen = |value: u64| {
            if sign == "s" {
                i128::from(signed(value, bits))
            } else {
                value.into()
            }
        };
        let exact = |run: usize| match (name, widen(left.values[run]), widen(right.values[run])) {
            ("add", left, right) => left + right,
            ("sub", left, right) => left - right,
            (_, left, right) => left.wrapping_mul(right),
        };
        let (tuple, arguments) = (
            format!("{{ i{bits}, i1 }}"),
            format!("i{bits} {}, i{bits} {}", left.text, right.text),
        );
        let call = self.define(
            64,
            format!("call {tuple} @llvm.{sign}{name}.with.overflow({arguments})"),
            |_| 0,
        );
        let result = self.define(
            bits,
            format!("extractvalue {tuple} {}, 0", call.text),
            |run| exact(run) as u64,
        );
        let overflowed = |run| u64::from(widen(result.values[run]) != exact(run));
        let flag = self.define(
            1,
            format!("extractvalue {tuple} {}, 1", call.text),
            overflowed,
        );
        self.choice(&flag, &result, &left)
    }

    /// A `select`, or a branch and a phi.
    fn choice(&mut self, test: &Operand, chosen: &Operand, otherwise: &Operand) -> Operand {
        let (bits, first, second) = (chosen.bits, &chosen.text, &otherwise.text);
        let mut code = format!("select i1 {}, i{bits} {first}, i{bits} {second}", test.text);
        if self.below(2) == 0 {
            let [yes, no, join] = [(); 3].map(|()| self.name());
            self.line(format_args!(
                "br i1 {}, label %{yes}, label %{no}",
                test.text
            ));
            self.line(format_args!(
                "{yes}: br label %{join}\n{no}: br label %{join}\n{join}:"
            ));
            code = format!("phi i{bits} [{first}, %{yes}], [{second}, %{no}]");
        }
        self.define(bits, code, |run| if test.values[run] == 1 { chosen } else { otherwise }.values[run])
    }

    fn switch(&mut self, bits: u32) -> Operand {
        let mask = self.pick(&[7, 31, 127, u64::MAX]);
        let (key, join) = (self.masked(bits, mask), self.name());
        let targets: Vec<String> = (0..2 + self.below(6)).map(|_| self.name()).collect();
        let mut cases = std::collections::BTreeMap::new();
        for _ in 0..self.below(24) {
            let (near, spread) = (self.pick(&key.values), self.pick(&[1, 4, 40]));
            let case = near
                .wrapping_add(self.below(2 * spread) as u64)
                .wrapping_sub(spread as u64);
            cases.insert(truncated(case, bits), self.below(targets.len()));
        }
        self.line(format_args!(
            "switch i{bits} {}, label %{} [",
            key.text, targets[0]
        ));
        for (&case, &target) in &cases {
            self.line(format_args!(
                "i{bits} {}, label %{}",
                signed(case, bits),
                targets[target]
            ));
        }
        self.line(format_args!("]"));
        targets
            .iter()
            .for_each(|target| self.line(format_args!("{target}: br label %{join}")));
        self.line(format_args!("{join}:"));
        let inputs: Vec<_> = targets
            .iter()
            .enumerate()
            .map(|(index, it)| format!("[{index}, %{it}]"))
            .collect();
        let target = |run| cases.get(&key.values[run]).map_or(0, |&it| it as u64);
        self.define(bits, format!("phi i{bits} {}", inputs.join(", ")), target)
    }

    fn step(&mut self) -> Operand {
        let bits = self.pick(&WIDTHS);
        match self.below(16) {
            0..=4 => {
                let (left, right) = (self.operand(bits), self.operand(bits));
                let name = self.pick(&[
                    "add", "add", "sub", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax",
                ]);
                self.apply(name, &left, &right)
            }
            5 | 6 => {
                let (left, amount) = (self.operand(bits), self.masked(bits, u64::from(bits) - 1));
                let name = self.pick(&["shl", "shl", "lshr", "ashr"]);
                self.apply(name, &left, &amount)
            }
            7 | 8 => self.division(bits),
            9 => self.count(bits),
            10 => self.funnel(bits),
            11 => self.overflow(bits),
            12 => self.switch(bits),
            13 => self.comparison(),
            _ => {
                let (chosen, otherwise, mut test) =
                    (self.operand(bits), self.operand(bits), self.operand(1));
                while self.below(3) == 0 {
                    let (other, name) = (
                        self.operand(1),
                        self.pick(&["and", "or", "xor", "slt", "ult"]),
                    );
                    test = self.apply(name, &test, &other);
                }
                self.choice(&test, &chosen, &otherwise)
            }
        }
    }

    /// Combines `value` into a new word of the output, which starts as zero.
    fn output(&mut self, value: Operand) {
        let bits = value.bits.max(self.pick(&WIDTHS));
        let (value, name) = (
            self.resize(value, bits, false),
            self.pick(&["add", "sub", "or", "xor"]),
        );
        let address = self.define(
            64,
            format!("getelementptr i64, ptr %out, i64 {}", self.outputs.len()),
            |_| 0,
        );
        let old = self.define(bits, format!("load i{bits}, ptr {}", address.text), |_| 0);
        let new = self.apply(name, &old, &value);
        self.line(format_args!(
            "store i{bits} {}, ptr {}",
            new.text, address.text
        ));
        self.outputs.push(new.values);
    }

    /// Fills a new word of the output piece by piece, mostly with neighbouring bytes of one value.
    fn scatter(&mut self) {
        let (bits, piece_bits) =
            self.pick(&[(16, 8), (32, 8), (64, 8), (32, 16), (64, 16), (64, 32)]);
        let (whole, count) = (self.operand(bits), u64::from(bits / piece_bits));
        let (is_reversed, is_constant) = (self.below(2) == 0, self.below(3) == 0);
        let (start, mut word) = (8 * self.outputs.len() as u64, [0; RUNS]);
        for index in 0..count {
            let taken = if is_reversed {
                count - 1 - index
            } else {
                index
            };
            let piece = match is_constant || self.below(16) == 0 {
                true => Self::literal(piece_bits, self.number()),
                false => {
                    let amount = Self::literal(bits, taken * u64::from(piece_bits));
                    let shifted = self.apply("lshr", &whole, &amount);
                    self.resize(shifted, piece_bits, false)
                }
            };
            let offset = index * u64::from(piece_bits / 8);
            let address = self.define(
                64,
                format!("getelementptr i8, ptr %out, i64 {}", start + offset),
                |_| 0,
            );
            self.line(format_args!(
                "store i{piece_bits} {}, ptr {}",
                piece.text, address.text
            ));
            word = std::array::from_fn(|run| word[run] | piece.values[run] << (8 * offset));
        }
        self.outputs.push(word);
    }

    fn function(seed: u64) -> Self {
        let mut generator = Self {
            state: seed << 32,
            text: format!("define void @f{seed}(ptr %in, ptr %out) {{\n"),
            names: 0,
            inputs: [[0; WORDS]; RUNS],
            operands: Vec::new(),
            outputs: Vec::new(),
        };
        generator.inputs = [(); RUNS].map(|()| [(); WORDS].map(|()| generator.number()));
        for step in 0..STEPS {
            if step % 16 == 8 {
                generator.scatter();
            }
            let value = generator.step();
            match generator.below(4) {
                0 => generator.output(value),
                _ => generator.operands.push(value),
            }
        }
        for value in std::mem::take(&mut generator.operands) {
            generator.output(value);
        }
        generator.text += "  ret void\n}\n";
        generator
    }
}

/// `FIRST_SEED` in the environment picks other programs.
fn check(level: Level, features: Features, group: usize) {
    let first =
        std::env::var("FIRST_SEED").map_or(0, |seed| seed.parse().unwrap()) + group * FUNCTIONS;
    let functions: Vec<_> = (first..first + FUNCTIONS)
        .map(|seed| (seed, Generator::function(seed as u64)))
        .collect();
    let text: String = functions
        .iter()
        .map(|(_, function)| &function.text[..])
        .collect();
    let mut options = Options::new(level);
    options.pipeline = Pipeline::parse("verify").unwrap();
    (options.code.features, options.code.check_allocation) = (features, true);
    let loaded = Jit::new(options)
        .compile(Input::bytes("random", text))
        .unwrap();
    for (seed, function) in functions {
        // SAFETY: the function has this type, and reads and writes only the words that it is given.
        let code: extern "C" fn(&[u64; WORDS], *mut u64) =
            unsafe { loaded.function(&format!("f{seed}")) }.unwrap();
        for (run, input) in function.inputs.iter().enumerate() {
            let mut found = vec![0; function.outputs.len()];
            code(input, found.as_mut_ptr());
            for (word, (found, expected)) in found.into_iter().zip(&function.outputs).enumerate() {
                assert_eq!(
                    found, expected[run],
                    "word {word} for {input:x?} from\n{}",
                    function.text
                );
            }
        }
    }
}

#[test]
fn quick_code_computes_what_rust_does() {
    check(Level::Quick, Features::empty(), 0);
}

#[test]
fn optimized_code_computes_what_rust_does() {
    check(Level::Optimize, Features::empty(), 1);
}

#[test]
fn code_for_this_processor_computes_what_rust_does() {
    check(Level::Optimize, sheaf::features_of("native").unwrap(), 2);
}
