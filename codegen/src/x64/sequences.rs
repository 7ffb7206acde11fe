//! The intrinsics that stand for fixed bytes on fixed registers. They are too rare to be worth the
//! allocator's freedom.

use super::registers::{R12, R13, R14, R15, RAX, RBP, RBX, RDI, RSP};
use crate::machine::{Register, RegisterSet};

/// Any argument is in `rdi`, and any result in `rax`.
pub struct Sequence {
    /// What follows `llvm.` in the intrinsic's name.
    pub name: &'static str,
    pub bytes: &'static [u8],
    pub has_argument: bool,
    pub has_result: bool,
    pub reach: Reach,
}

/// The registers that a sequence changes, or makes the function save. Unless there are none, the
/// function keeps a frame pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Nothing,
    Preserved,
    All,
}

impl Reach {
    pub fn registers(self) -> RegisterSet {
        match self {
            Self::Nothing => RegisterSet::EMPTY,
            Self::Preserved => RegisterSet::of(&[RBX, R12, R13, R14, R15]),
            Self::All => RegisterSet::ALL - RSP - RBP,
        }
    }
}

pub const ARGUMENT: Register = RDI;
pub const RESULT: Register = RAX;

macro_rules! sequences {
    ($($name:literal $arguments:literal $results:literal $reach:ident $bytes:literal;)+) => {
        pub const SEQUENCES: &[Sequence] = &[$(Sequence {
            name: $name,
            bytes: $bytes,
            has_argument: $arguments == 1,
            has_result: $results == 1,
            reach: Reach::$reach,
        }),+];
    };
}

sequences! {
    // A collector that scans the stack then finds the callers' registers there.
    "eh.unwind.init"      0 0 Preserved b"";
    // The front end has stored `rbp` and `rsp` in the first and the third word of the buffer.
    // lea rax, [again]; mov [rdi + 8], rax; xor eax, eax; jmp done; again: mov eax, 1; done:
    "eh.sjlj.setjmp"      1 1 All       b"\x48\x8d\x05\x08\0\0\0\x48\x89\x47\x08\x31\xc0\xeb\x05\xb8\x01\0\0\0";
    // mov rax, [rdi + 8]; mov rbp, [rdi]; mov rsp, [rdi + 16]; jmp rax
    "eh.sjlj.longjmp"     1 0 All       b"\x48\x8b\x47\x08\x48\x8b\x2f\x48\x8b\x67\x10\xff\xe0";
    // pushf; pop rax
    "x86.flags.read.u64"  0 1 Nothing   b"\x9c\x58";
    // push rdi; popf
    "x86.flags.write.u64" 1 0 Nothing   b"\x57\x9d";
    "x86.mmx.emms"        0 0 Nothing   b"\x0f\x77";
    "x86.clflushopt"      1 0 Nothing   b"\x66\x0f\xae\x3f";
    "x86.clwb"            1 0 Nothing   b"\x66\x0f\xae\x37";
    "x86.rdpid"           0 1 Nothing   b"\xf3\x0f\xc7\xf8";
    "x86.rdfsbase.64"     0 1 Nothing   b"\xf3\x48\x0f\xae\xc0";
    "x86.rdgsbase.64"     0 1 Nothing   b"\xf3\x48\x0f\xae\xc8";
    "x86.wrfsbase.64"     1 0 Nothing   b"\xf3\x48\x0f\xae\xd7";
    "x86.wrgsbase.64"     1 0 Nothing   b"\xf3\x48\x0f\xae\xdf";
}
