//! Bounds on input, all far above what front ends write. `docs/limits.md` lists them for users.

/// How deeply constants, and the brackets of text, may nest. Code may recurse this deep.
pub const NESTING: usize = 128;

/// How deeply a type may nest, through named structs too. Code may recurse this deep.
pub const TYPE_DEPTH: usize = 512;

/// The widest integer type, in bits, as in LLVM.
pub const INTEGER_BITS: u32 = 1 << 23;

/// The most digits in a decimal literal, whose conversion takes quadratic time.
pub const LITERAL_DIGITS: usize = 100_000;

/// The most elements in a vector type.
pub const VECTOR_LENGTH: u32 = 1 << 16;

/// The largest address space, as in LLVM.
pub const ADDRESS_SPACE: u32 = (1 << 24) - 1;

/// The largest alignment, in bytes, as in LLVM.
pub const ALIGNMENT: u64 = 1 << 32;

/// The largest type, in bytes, so that its size in bits and any offset into it fit 64 bits.
pub const TYPE_BYTES: u64 = 1 << 60;

/// The largest module, in bytes, so that a place in it fits 32 bits.
pub const INPUT_BYTES: usize = u32::MAX as usize - 1;

/// The most memory for a module's very wide integers and splats, each of which is short in text.
pub const EXPANDED_CONSTANT_BYTES: usize = 1 << 28;
