//! The registers by name.

use crate::machine::{Bank, Register};

macro_rules! general_registers {
    ($($number:literal $name:ident)+) => {
        $(pub const $name: Register = Register::new(Bank::General, $number);)+
    };
}

general_registers! {
    0 RAX 1 RCX 2 RDX 3 RBX 4 RSP 5 RBP 6 RSI 7 RDI
    8 R8 9 R9 10 R10 11 R11 12 R12 13 R13 14 R14 15 R15
}

pub const fn xmm(number: u8) -> Register {
    Register::new(Bank::Vector, number)
}
