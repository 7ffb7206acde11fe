//! The names of registers, at each width.

use crate::machine::{Bank, Register};

const FIRST_EIGHT: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// The name of the low `bytes` of `register`.
pub fn name(register: Register, bytes: u8) -> String {
    let number = register.number();
    match (register.bank(), FIRST_EIGHT.get(usize::from(number)), bytes) {
        (Bank::Vector, _, ..=16) => format!("xmm{number}"),
        (Bank::Vector, _, ..=32) => format!("ymm{number}"),
        (Bank::Vector, ..) => format!("zmm{number}"),
        (_, Some(stem), 1) => format!("{}l", stem.trim_end_matches('x')),
        (_, Some(stem), 2) => (*stem).into(),
        (_, Some(stem), 4) => format!("e{stem}"),
        (_, Some(stem), _) => format!("r{stem}"),
        (_, None, 1) => format!("r{number}b"),
        (_, None, 2) => format!("r{number}w"),
        (_, None, 4) => format!("r{number}d"),
        (_, None, _) => format!("r{number}"),
    }
}

/// The name of the second byte, which only the first four registers have.
pub fn high_byte(register: Register) -> Option<String> {
    let stem = FIRST_EIGHT[..4].get(register.index())?;
    Some(stem.replace('x', "h"))
}

/// The register that has `wanted` as the name of some part of it.
pub fn find(wanted: &str) -> Option<Register> {
    let number = wanted
        .trim_matches(|it: char| it.is_ascii_alphabetic())
        .parse::<u8>();
    let candidates = match number {
        Ok(number @ ..Bank::SIZE) => vec![number.into(), usize::from(number + Bank::SIZE)],
        _ => (0..FIRST_EIGHT.len()).collect(),
    };
    candidates.into_iter().map(Register::at).find(|&register| {
        let mut names = [1, 2, 4, 8, 32, 64]
            .into_iter()
            .map(|bytes| name(register, bytes));
        names.any(|name| name == wanted) || high_byte(register).is_some_and(|name| name == wanted)
    })
}
