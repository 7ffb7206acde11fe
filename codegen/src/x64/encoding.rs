//! What a row of the instruction table says, and how its text is read at compile time.

/// Which operands an instruction has, in order. `input` is one register or spill slot, or else the
/// base and index of the instruction's memory operand. Fixed, implicit operands come after these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// No operand is encoded.
    Bare,
    /// `result`, which stands in every field, as in `xorps x, x`.
    Nullary,
    /// `input`, beside an opcode extension. `setcc` writes it.
    Single,
    /// `result, input`.
    Unary,
    /// `register, input`: a comparison, or a store of `register`.
    Pair,
    /// `result, register`, with `result` in the r/m field. With a memory operand it is a `Pair`.
    Extract,
    /// `result, register`, changed in place, beside an opcode extension. With a memory operand it is
    /// a `Single`.
    Modify,
    /// `result, left, input`. Without VEX, `result` reuses `left`.
    Binary,
    /// `result, left, register`, with `result` in the r/m field. It reuses `left`.
    Funnel,
    /// `result, left, middle, input`, where `result` always reuses `left`.
    Ternary,
    /// `result, left, input, mask`. Without VEX, `result` reuses `left` and `mask` is `xmm0`.
    Blend,
    /// The emitter knows what to do.
    Pseudo,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u16 {
        /// The size picks the operand-size prefix or `REX.W`. A byte clears the opcode's last bit.
        const SIZED = 1;
        /// A size of 8 sets `REX.W` or `VEX.W`.
        const WIDENS = 1 << 1;
        /// A vector instruction: it takes a VEX prefix under AVX, and a size of 32 sets `VEX.L`.
        const SSE = 1 << 2;
        /// Exists only with a VEX prefix.
        const VEX = 1 << 3;
        /// An `SSE` instruction whose result is in a general register.
        const TO_GENERAL = 1 << 4;
        /// The sources may be swapped, which negates the condition if there is one.
        const COMMUTES = 1 << 5;
        /// Its input cannot be a spill slot.
        const REGISTER_ONLY = 1 << 6;
        /// Its input is a byte whatever the size.
        const BYTE_INPUT = 1 << 7;
        /// A `Unary` that keeps its result's upper lanes, and so waits for their old value.
        const MERGES = 1 << 8;
        const READS_FLAGS = 1 << 9;
        /// Leaves the flags of earlier instructions unusable.
        const WRITES_FLAGS = 1 << 10;
        /// The zero and sign flags describe its result.
        const TESTS_RESULT = 1 << 11;
        /// Ends a block.
        const TERMINATOR = 1 << 12;
    }
}

/// The immediate that ends an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    /// `ib`.
    Byte,
    /// `iz`: as wide as the operands, up to four bytes.
    Full,
    /// `is`: as `Full`, but one that fits a signed byte is one, with bit 1 of the opcode set.
    Short,
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub form: Form,
    pub properties: Properties,
    /// `66`, `F2`, `F3` or zero.
    pub prefix: u8,
    /// 1 for `0F`, 2 for `0F 38` and 3 for `0F 3A`.
    pub map: u8,
    pub opcode: u8,
    /// The byte after the opcode of a `Bare` instruction.
    pub suffix: Option<u8>,
    /// `/n`: the opcode extension in the register field.
    pub digit: Option<u8>,
    pub immediate: Immediate,
    /// `W1`: `REX.W` or `VEX.W` is always set.
    pub is_wide: bool,
    /// `+cc`: the condition is added to the opcode.
    pub adds_condition: bool,
    /// `+r`: the r/m register is added to the opcode.
    pub adds_register: bool,
    /// Whether no more than REX and `0F` come before the opcode, unless the size is 2.
    pub is_plain: bool,
}

impl Encoding {
    /// Reads a description such as `66 0F 73 /2 ib`, whose words have two characters each, apart from
    /// a last `+cc`.
    pub const fn parse(form: Form, text: &str, properties: Properties) -> Self {
        let mut row = Self {
            form,
            properties,
            prefix: 0,
            map: 0,
            opcode: 0,
            suffix: None,
            digit: None,
            immediate: Immediate::None,
            is_wide: false,
            adds_condition: false,
            adds_register: false,
            is_plain: false,
        };
        let (text, mut at, mut has_opcode) = (text.as_bytes(), 0, false);
        while at + 1 < text.len() {
            match (text[at], text[at + 1]) {
                (b'/', digit) => row.digit = Some(digit - b'0'),
                (b'i', b'b') => row.immediate = Immediate::Byte,
                (b'i', b'z') => row.immediate = Immediate::Full,
                (b'i', b's') => row.immediate = Immediate::Short,
                (b'W', b'1') => row.is_wide = true,
                (b'+', b'c') => row.adds_condition = true,
                (b'+', b'r') => row.adds_register = true,
                (high, low) => match (hex_digit(high) << 4 | hex_digit(low), row.map) {
                    (byte, _) if has_opcode => row.suffix = Some(byte),
                    (byte @ (0x66 | 0xf2 | 0xf3), 0) => row.prefix = byte,
                    (0x0f, 0) => row.map = 1,
                    (0x38, 1) => row.map = 2,
                    (0x3a, 1) => row.map = 3,
                    (byte, _) => (row.opcode, has_opcode) = (byte, true),
                },
            }
            at += 3;
        }
        row.is_plain = row.prefix == 0
            && row.map < 2
            && !properties.intersects(Properties::SSE.union(Properties::VEX));
        row
    }

    #[inline]
    pub fn has(&self, properties: Properties) -> bool {
        self.properties.intersects(properties)
    }

    /// Whether it takes a VEX prefix in a function that may, or may not, use AVX.
    #[inline]
    pub fn uses_vex(&self, has_avx: bool) -> bool {
        self.has(Properties::VEX) || has_avx && self.has(Properties::SSE)
    }
}

const fn hex_digit(digit: u8) -> u8 {
    match digit {
        b'0'..=b'9' => digit - b'0',
        b'A'..=b'F' => digit - b'A' + 10,
        _ => panic!("an encoding holds a word that is not understood"),
    }
}
