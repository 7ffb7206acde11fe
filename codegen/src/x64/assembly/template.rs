//! Parses the template of an assembly statement, and fills its operands in.

use std::io::Write;

use super::names;
use crate::code::{AssemblyStatement, Mention, Target};
use crate::machine::Register;
use crate::x64::instruction::{Memory, Segment};

/// A statement that waits for its registers.
#[derive(Debug, Default)]
pub struct Statement {
    pieces: Vec<Piece>,
    /// The first ones are the template's operands.
    pub arguments: Vec<Argument>,
}

#[derive(Debug)]
enum Piece {
    Text(Vec<u8>),
    /// A number that no other statement has.
    Unique,
    Argument {
        index: usize,
        /// The letter that says how to write it, or zero.
        modifier: u8,
        is_intel: bool,
    },
}

/// What an operand of the template stands for. Registers are named by the instruction's operands.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Register {
        operand: usize,
        bytes: u8,
    },
    /// The base and the index, as far as there are any, are the operands from `first` on.
    Memory {
        memory: Memory,
        first: usize,
    },
    Number(i64),
    Symbol(Target, i64),
    /// The label with this number in the statement.
    Label(usize),
    /// A place on the x87 stack.
    Float(u8),
}

/// A memory operand, once the frame is laid out.
pub struct Location {
    pub base: Option<Register>,
    pub index: Option<Register>,
    /// It is reached relative to `rip`.
    pub symbol: Option<Target>,
    pub displacement: i32,
}

impl Statement {
    /// Appends a template, or says what is wrong with it.
    pub fn append(&mut self, template: &[u8], is_intel: bool) -> Result<(), String> {
        if is_intel {
            self.text(b".intel_syntax noprefix\n");
        }
        // Inside `$( a $| b $)`, which alternative is being read: the first is for AT&T syntax.
        let mut alternative = None;
        let mut rest = template;
        while !rest.is_empty() {
            let is_live = alternative.is_none_or(|it| it == usize::from(is_intel));
            let plain = rest.iter().position(|&it| it == b'$').unwrap_or(rest.len());
            let (piece, length) = match rest {
                _ if plain > 0 => (Some(Piece::Text(rest[..plain].into())), plain),
                [_, b'$', ..] => ((!is_intel).then(|| Piece::Text(b"$".into())), 2),
                [_, b'|', ..] if alternative.is_none() => (Some(Piece::Text(b"|".into())), 2),
                [_, mark @ (b'(' | b'|' | b')'), ..] => {
                    alternative = match mark {
                        b'(' => Some(0),
                        b'|' => alternative.map(|it| it + 1),
                        _ => None,
                    };
                    (None, 2)
                }
                _ => self
                    .reference(rest, is_intel)
                    .map(|(it, length)| (Some(it), length))?,
            };
            self.pieces.extend(piece.filter(|_| is_live));
            rest = &rest[length..];
        }
        self.text(if is_intel { b"\n.att_syntax\n" } else { b"\n" });
        Ok(())
    }

    /// Reads the `$0` or `${0:k}` at the start of `text`, and gives its length.
    fn reference(&self, text: &[u8], is_intel: bool) -> Result<(Piece, usize), String> {
        let (inside, length) = match text.iter().position(|&it| it == b'}') {
            Some(end) if text[1] == b'{' => (&text[2..end], end + 1),
            _ => {
                let digits = text[1..]
                    .iter()
                    .take_while(|it| it.is_ascii_digit())
                    .count();
                (&text[1..=digits], 1 + digits)
            }
        };
        let inside = String::from_utf8_lossy(inside);
        let (number, modifier) = inside.split_once(':').unwrap_or((&inside, ""));
        let piece = match (number.parse::<usize>(), modifier.as_bytes()) {
            (Err(_), b"uid") => Piece::Unique,
            (Err(_), b"comment") => Piece::Text(b"#".into()),
            (Err(_), b"private") => Piece::Text(b".L".into()),
            (Ok(index), letter @ ([] | [_])) if index < self.arguments.len() => {
                let modifier = letter.first().copied().unwrap_or(0);
                if !b"\0aAbcghHklnpPqtVwx".contains(&modifier) {
                    return Err(format!(
                        "the operand modifier in `${{{inside}}}` is not known"
                    ));
                }
                Piece::Argument {
                    index,
                    modifier,
                    is_intel,
                }
            }
            _ => {
                let reference = text[..length].escape_ascii();
                return Err(format!("`{reference}` in the template names no operand"));
            }
        };
        Ok((piece, length))
    }

    pub fn is_blank(&self) -> bool {
        self.pieces.is_empty()
    }

    fn text(&mut self, text: &[u8]) {
        self.pieces.push(Piece::Text(text.into()));
    }

    /// Whether `template` asks for the second byte of operand `index`.
    pub fn wants_high_byte(template: &[u8], index: usize) -> bool {
        crate::assembly::text::contains(template, &format!("${{{index}:h}}"))
    }

    /// The text at `offset`. `register` gives that of an operand, and `locate` resolves memory.
    pub fn render(
        &self,
        offset: u32,
        register: impl Fn(usize) -> Register,
        locate: impl Fn(Memory, usize) -> Location,
    ) -> AssemblyStatement {
        let mut out = Rendered {
            statement: AssemblyStatement {
                offset,
                text: Vec::new(),
                mentions: Vec::new(),
            },
            is_intel: false,
        };
        for piece in &self.pieces {
            match *piece {
                Piece::Text(ref text) => out.statement.text.extend(text),
                Piece::Unique => out.mention(Mention::Unique),
                Piece::Argument {
                    index,
                    modifier,
                    is_intel,
                } => {
                    out.is_intel = is_intel;
                    match self.arguments[index] {
                        Argument::Register { operand, bytes } => {
                            out.register_operand(register(operand), bytes, modifier);
                        }
                        Argument::Memory { memory, first } => {
                            out.memory(memory, locate(memory, first), modifier);
                        }
                        Argument::Number(number) => out.constant(None, number, modifier),
                        Argument::Symbol(target, addend) => {
                            out.constant(Some(target), addend, modifier)
                        }
                        Argument::Label(label) => {
                            out.put(format_args!(".Lgoto.{label}."));
                            out.mention(Mention::Unique);
                        }
                        Argument::Float(place) => out.register(&format!("st({place})")),
                    }
                }
            }
        }
        out.statement
    }
}

struct Rendered {
    statement: AssemblyStatement,
    is_intel: bool,
}

impl Rendered {
    fn put(&mut self, text: impl std::fmt::Display) {
        write!(self.statement.text, "{text}").expect("a vector takes any write");
    }

    fn mention(&mut self, mention: Mention) {
        let position = self.statement.text.len() as u32;
        self.statement.mentions.push((position, mention));
    }

    /// Writes whichever suits the syntax.
    fn either(&mut self, att: &str, intel: &str) {
        self.put(if self.is_intel { intel } else { att });
    }

    fn register(&mut self, name: &str) {
        self.either("%", "");
        self.put(name);
    }

    /// Writes `symbol + number`.
    fn sum(&mut self, symbol: Option<Target>, number: i64) {
        let Some(symbol) = symbol else {
            return self.put(number);
        };
        self.mention(Mention::Address(symbol));
        if number != 0 {
            self.put(format_args!("{number:+}"));
        }
    }

    fn register_operand(&mut self, register: Register, bytes: u8, modifier: u8) {
        let bytes = match modifier {
            b'b' | b'h' => 1,
            b'w' => 2,
            b'k' => 4,
            b'q' | b'a' | b'A' => 8,
            b'x' => 16,
            b't' => 32,
            b'g' => 64,
            _ => bytes,
        };
        let high = names::high_byte(register).filter(|_| modifier == b'h');
        let name = high.unwrap_or_else(|| names::name(register, bytes));
        match modifier {
            b'V' => self.put(name),
            b'a' => self.either(&format!("(%{name})"), &format!("[{name}]")),
            b'A' => self.either(&format!("*%{name}"), &name),
            _ => self.register(&name),
        }
    }

    fn constant(&mut self, symbol: Option<Target>, number: i64, modifier: u8) {
        match (modifier, symbol) {
            (b'a', Some(_)) => {
                self.either("", "[rip+");
                self.sum(symbol, number);
                self.either("(%rip)", "]");
            }
            (b'n', None) => self.put(number.wrapping_neg()),
            (b'a' | b'c' | b'l' | b'p' | b'P', _) => self.sum(symbol, number),
            _ => {
                self.either("$", if symbol.is_some() { "offset " } else { "" });
                self.sum(symbol, number);
            }
        }
    }

    fn memory(&mut self, memory: Memory, location: Location, modifier: u8) {
        match memory.segment {
            Segment::None => {}
            Segment::Fs => self.register("fs:"),
            Segment::Gs => self.register("gs:"),
        }
        let displacement = i64::from(location.displacement) + if modifier == b'H' { 8 } else { 0 };
        if location.symbol.is_some() {
            // `P` asks for the bare name, as a call needs it.
            let modifier = if modifier == b'P' { b'c' } else { b'a' };
            return self.constant(location.symbol, displacement, modifier);
        }
        let [base, index] =
            [location.base, location.index].map(|it| it.map(|it| names::name(it, 8)));
        let scale = memory.scale;
        if self.is_intel {
            let index = index.map(|index| format!("{index}*{scale}"));
            let terms: Vec<_> = base
                .into_iter()
                .chain(index)
                .chain([displacement.to_string()])
                .collect();
            return self.put(format_args!("[{}]", terms.join("+")));
        }
        // As with other compilers, a template may put a displacement of its own in front.
        if displacement != 0 || base.is_none() {
            self.put(displacement);
        }
        let base = base.map_or_default(|base| format!("%{base}"));
        let index = index.map_or_default(|index| format!(",%{index},{scale}"));
        if !base.is_empty() || !index.is_empty() {
            self.put(format_args!("({base}{index})"));
        }
    }
}
