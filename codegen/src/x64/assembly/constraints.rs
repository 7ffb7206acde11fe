//! Parses the constraints of an assembly statement.

use std::ops::RangeInclusive;

use super::names;
use crate::machine::{Bank, RegisterSet};
use crate::x64::registers::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, xmm};

/// The registers with a high byte.
pub const FIRST_FOUR: RegisterSet = RegisterSet::of(&[RAX, RCX, RDX, RBX]);

/// What a statement asks of its operands, and what else it changes.
#[derive(Debug, Default)]
pub struct Constraints {
    /// In the order in which the template numbers them.
    pub operands: Vec<OperandRule>,
    pub clobbers: RegisterSet,
    /// A bit for each place on the x87 stack that is clobbered.
    pub float_clobbers: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Input,
    Output,
    /// An output that is written before all inputs are read.
    EarlyOutput,
    /// A destination of `callbr`.
    Label,
}

#[derive(Debug)]
pub struct OperandRule {
    pub direction: Direction,
    /// Whether the call passes the operand's address.
    pub is_indirect: bool,
    /// Any of these will do.
    pub choices: Vec<Choice>,
    /// As it was written, for messages.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    /// One of these, which are all in one bank.
    Registers(RegisterSet),
    /// This place on the x87 stack, or any.
    Float(Option<u8>),
    Memory,
    /// The operand is an address, and is written as the memory there.
    Address,
    /// A constant in this range, read as signed or, if the range starts at zero, as unsigned.
    Number(RangeInclusive<i64>),
    /// The address of a global, plus a constant.
    Symbol,
    /// The same place as this output.
    Tied(usize),
    /// An output that is 1 if the condition with this suffix holds.
    Flag(String),
}

impl Constraints {
    /// Each set of constraints that `text` offers. `a|b,c|d` means `a,c` or else `b,d`.
    pub fn alternatives(text: &str) -> impl Iterator<Item = Self> {
        let count = text.split(',').map(|item| item.split('|').count()).max();
        (0..count.unwrap_or(1)).map(|alternative| Self::parse(text, alternative))
    }

    fn parse(text: &str, alternative: usize) -> Self {
        let mut constraints = Self::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            match item.strip_prefix('~') {
                Some(clobber) => constraints.clobber(clobber),
                None => constraints
                    .operands
                    .push(OperandRule::parse(item, alternative)),
            }
        }
        constraints
    }

    /// Memory and the flags are always taken to change, and other registers hold nothing of Sheaf's.
    fn clobber(&mut self, text: &str) {
        match named(text.trim_matches(['{', '}'])) {
            Some(Choice::Registers(registers)) => self.clobbers |= registers,
            Some(Choice::Float(Some(place))) => self.float_clobbers |= 1 << place,
            _ => {}
        }
    }
}

impl OperandRule {
    fn parse(text: &str, alternative: usize) -> Self {
        let mut rest = text.trim_start_matches(['=', '&', '*', '%', '!']);
        let prefix = &text[..text.len() - rest.len()];
        rest = rest.split('|').nth(alternative).unwrap_or(rest);
        let mut choices = Vec::new();
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '{' => rest.find('}').map_or(rest.len(), |end| end + 1),
                '0'..='9' => rest
                    .find(|it: char| !it.is_ascii_digit())
                    .unwrap_or(rest.len()),
                '^' => 3,
                _ => first.len_utf8(),
            };
            let code;
            (code, rest) = rest.split_at_checked(length).unwrap_or((rest, ""));
            add_choices(code, &mut choices);
        }
        Self {
            direction: match (prefix.contains('='), prefix.contains('&')) {
                (true, true) => Direction::EarlyOutput,
                (true, false) => Direction::Output,
                _ if prefix.contains('!') => Direction::Label,
                _ => Direction::Input,
            },
            is_indirect: prefix.contains('*'),
            choices,
            text: text.into(),
        }
    }

    pub fn is_output(&self) -> bool {
        matches!(self.direction, Direction::Output | Direction::EarlyOutput)
    }
}

/// A code that Sheaf does not know adds no choice, so an operand that has no other is refused.
fn add_choices(code: &str, choices: &mut Vec<Choice>) {
    let [general, vector] = [Bank::General, Bank::Vector].map(Bank::registers);
    let one = |register| Choice::Registers(RegisterSet::from(register));
    let any_number = Choice::Number(i64::MIN..=i64::MAX);
    let choice = match code {
        "r" | "q" | "l" | "^jr" | "^jR" => Choice::Registers(general),
        "R" => Choice::Registers(FIRST_FOUR | RegisterSet::of(&[RSI, RDI, RBP])),
        "Q" => Choice::Registers(FIRST_FOUR),
        "a" | "A" => one(RAX),
        "b" => one(RBX),
        "c" => one(RCX),
        "d" => one(RDX),
        "S" => one(RSI),
        "D" => one(RDI),
        "x" | "v" | "^Yi" | "^Yt" | "^Y2" => Choice::Registers(vector),
        "^Yz" | "^Y0" => one(xmm(0)),
        "t" => Choice::Float(Some(0)),
        "u" => Choice::Float(Some(1)),
        "f" => Choice::Float(None),
        "m" | "o" | "V" => Choice::Memory,
        "p" => Choice::Address,
        "n" | "E" | "F" => any_number,
        "s" | "^Ws" => Choice::Symbol,
        "I" => Choice::Number(0..=31),
        "J" => Choice::Number(0..=63),
        "K" => Choice::Number(-128..=127),
        "L" | "Z" => Choice::Number(0..=u32::MAX.into()),
        "M" => Choice::Number(0..=3),
        "N" => Choice::Number(0..=255),
        "O" => Choice::Number(0..=127),
        "e" => Choice::Number(i32::MIN.into()..=i32::MAX.into()),
        "i" => return choices.extend([any_number, Choice::Symbol]),
        "g" => {
            return ["i", "m", "r"]
                .iter()
                .for_each(|it| add_choices(it, choices));
        }
        "X" => return ["g", "x"].iter().for_each(|it| add_choices(it, choices)),
        _ => {
            let explicit = code
                .strip_prefix('{')
                .and_then(|it| named(it.strip_suffix('}')?));
            return choices.extend(explicit.or(code.parse().ok().map(Choice::Tied)));
        }
    };
    choices.push(choice);
}

/// What is written in braces.
fn named(name: &str) -> Option<Choice> {
    let name = name.to_ascii_lowercase();
    if let Some(condition) = name.strip_prefix("@cc") {
        return Some(Choice::Flag(condition.into()));
    }
    match name.as_bytes() {
        b"st" => Some(Choice::Float(Some(0))),
        [b's', b't', b'(', place @ b'0'..=b'7', b')'] => Some(Choice::Float(Some(place - b'0'))),
        _ => names::find(&name).map(|register| Choice::Registers(register.into())),
    }
}
