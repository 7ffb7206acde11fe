//! The names of the numbers in debug-info fields. gimli knows DWARF's, and the rest are here.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

/// A family of named numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vocabulary {
    Tag,
    Encoding,
    Language,
    LanguageName,
    CallingConvention,
    Virtuality,
    MacroInfo,
    Operation,
    Emission,
    NameTable,
    Checksum,
    FixedPoint,
    EnumKind,
    Flag,
    SubprogramFlag,
}

/// Bits of [`Vocabulary::SubprogramFlag`].
pub mod subprogram_flag {
    pub const LOCAL_TO_UNIT: u64 = 1 << 2;
    pub const DEFINITION: u64 = 1 << 3;
    pub const OPTIMIZED: u64 = 1 << 4;
}

/// Operations of `!DIExpression`. DWARF has only the first.
pub mod operation {
    pub const PUSH_SIGNED: u64 = gimli::DW_OP_consts.0 as u64;
    pub const FRAGMENT: u64 = 0x1000;
    pub const CONVERT: u64 = 0x1001;
    pub const ENTRY_VALUE: u64 = 0x1003;
    pub const ARG: u64 = 0x1005;

    /// How many numbers follow `operation` in an expression.
    pub fn argument_count(operation: u64) -> usize {
        match operation {
            // The extractions of bits, and `DW_OP_bregx`.
            FRAGMENT | CONVERT | 0x1006 | 0x1007 | 0x92 => 2,
            // `tag_offset`, `constu`, `consts`, `plus_uconst`, `breg*`, `regx` and `deref_size`.
            ENTRY_VALUE | ARG | 0x1002 | 0x10 | 0x11 | 0x23 | 0x70..=0x90 | 0x94 => 1,
            _ => 0,
        }
    }
}

type Words = &'static [(&'static str, u64)];

#[rustfmt::skip]
impl Vocabulary {
    /// The common start of its names, and the rest of each name that gimli does not have.
    /// Among flags, one that spans several bits comes before its parts.
    fn listed(self) -> (&'static str, Words) {
        match self {
            Self::Tag => ("DW_TAG_", &[("LLVM_ptrauth_type", 0x4300), ("LLVM_annotation", 0x6000)]),
            Self::Encoding => ("DW_ATE_", &[]),
            Self::Language => ("DW_LANG_", &[
                ("C_plus_plus_17", 0x2a), ("C_plus_plus_20", 0x2b), ("C17", 0x2c),
                ("Fortran18", 0x2d), ("Ada2005", 0x2e), ("Ada2012", 0x2f), ("HIP", 0x30),
                ("Assembly", 0x31), ("C_sharp", 0x32), ("Mojo", 0x33), ("GLSL", 0x34),
                ("GLSL_ES", 0x35), ("HLSL", 0x36), ("OpenCL_CPP", 0x37), ("CPP_for_OpenCL", 0x38),
                ("SYCL", 0x39), ("Metal", 0x3d), ("Ruby", 0x40), ("Move", 0x41), ("Hylo", 0x42),
            ]),
            Self::LanguageName => ("DW_LNAME_", &[
                ("Ada", 1), ("BLISS", 2), ("C", 3), ("C_plus_plus", 4), ("Cobol", 5),
                ("Crystal", 6), ("D", 7), ("Dylan", 8), ("Fortran", 9), ("Go", 10), ("Haskell", 11),
                ("Java", 12), ("Julia", 13), ("Kotlin", 14), ("Modula2", 15), ("Modula3", 16),
                ("ObjC", 17), ("ObjC_plus_plus", 18), ("OCaml", 19), ("OpenCL_C", 20),
                ("Pascal", 21), ("PLI", 22), ("Python", 23), ("RenderScript", 24), ("Rust", 25),
                ("Swift", 26), ("UPC", 27), ("Zig", 28), ("Assembly", 29), ("C_sharp", 30),
                ("Mojo", 31), ("GLSL", 32), ("GLSL_ES", 33), ("HLSL", 34), ("OpenCL_CPP", 35),
                ("CPP_for_OpenCL", 36), ("SYCL", 37), ("Ruby", 38), ("Move", 39), ("Hylo", 40),
                ("Metal", 44),
            ]),
            Self::CallingConvention => ("DW_CC_", &[
                ("BORLAND_stdcall", 0xb1), ("BORLAND_pascal", 0xb2), ("BORLAND_msfastcall", 0xb3),
                ("BORLAND_thiscall", 0xb5), ("LLVM_vectorcall", 0xc0), ("LLVM_Win64", 0xc1),
                ("LLVM_X86_64SysV", 0xc2), ("LLVM_IntelOclBicc", 0xc5), ("LLVM_Swift", 0xc8),
                ("LLVM_PreserveMost", 0xc9), ("LLVM_PreserveAll", 0xca), ("LLVM_X86RegCall", 0xcb),
                ("LLVM_PreserveNone", 0xcd), ("LLVM_SwiftTail", 0xcf),
            ]),
            Self::Virtuality => ("DW_VIRTUALITY_", &[
                ("none", 0), ("virtual", 1), ("pure_virtual", 2),
            ]),
            Self::MacroInfo => ("DW_MACINFO_", &[
                ("define", 1), ("undef", 2), ("start_file", 3), ("end_file", 4),
                ("vendor_ext", 0xff),
            ]),
            Self::Operation => ("DW_OP_", &[
                ("LLVM_fragment", operation::FRAGMENT), ("LLVM_convert", operation::CONVERT),
                ("LLVM_tag_offset", 0x1002), ("LLVM_entry_value", operation::ENTRY_VALUE),
                ("LLVM_implicit_pointer", 0x1004), ("LLVM_arg", operation::ARG),
                ("LLVM_extract_bits_sext", 0x1006), ("LLVM_extract_bits_zext", 0x1007),
            ]),
            Self::Emission => ("", &[
                ("NoDebug", 0), ("FullDebug", 1), ("LineTablesOnly", 2), ("DebugDirectivesOnly", 3),
            ]),
            Self::NameTable => ("", &[("Default", 0), ("GNU", 1), ("None", 2), ("Apple", 3)]),
            Self::Checksum => ("CSK_", &[("MD5", 1), ("SHA1", 2), ("SHA256", 3)]),
            Self::FixedPoint => ("", &[("Binary", 0), ("Decimal", 1), ("Rational", 2)]),
            Self::EnumKind => ("DW_APPLE_ENUM_KIND_", &[("Closed", 0), ("Open", 1)]),
            Self::Flag => ("DIFlag", &[
                ("Zero", 0), ("Public", 3), ("Private", 1), ("Protected", 2),
                ("VirtualInheritance", 3 << 16), ("SingleInheritance", 1 << 16),
                ("MultipleInheritance", 2 << 16), ("IndirectVirtualBase", 1 << 2 | 1 << 5),
                ("FwdDecl", 1 << 2), ("AppleBlock", 1 << 3), ("ReservedBit4", 1 << 4),
                ("Virtual", 1 << 5), ("Artificial", 1 << 6), ("Explicit", 1 << 7),
                ("Prototyped", 1 << 8), ("ObjcClassComplete", 1 << 9), ("ObjectPointer", 1 << 10),
                ("Vector", 1 << 11), ("StaticMember", 1 << 12), ("LValueReference", 1 << 13),
                ("RValueReference", 1 << 14), ("ExportSymbols", 1 << 15),
                ("IntroducedVirtual", 1 << 18), ("BitField", 1 << 19), ("NoReturn", 1 << 20),
                ("TypePassByValue", 1 << 22), ("TypePassByReference", 1 << 23),
                ("EnumClass", 1 << 24), ("Thunk", 1 << 25), ("NonTrivial", 1 << 26),
                ("BigEndian", 1 << 27), ("LittleEndian", 1 << 28), ("AllCallsDescribed", 1 << 29),
                ("NameIsSimplified", 1 << 30),
            ]),
            Self::SubprogramFlag => ("DISPFlag", &[
                ("Zero", 0), ("Virtual", 1), ("PureVirtual", 2),
                ("LocalToUnit", subprogram_flag::LOCAL_TO_UNIT),
                ("Definition", subprogram_flag::DEFINITION),
                ("Optimized", subprogram_flag::OPTIMIZED), ("Pure", 1 << 5), ("Elemental", 1 << 6),
                ("Recursive", 1 << 7), ("MainSubprogram", 1 << 8), ("Deleted", 1 << 9),
                ("ObjCDirect", 1 << 11),
            ]),
        }
    }
}

impl Vocabulary {
    /// What DWARF calls `value`, for numbers below the vendors' ranges and a few within them.
    fn standard_name(self, value: u64) -> Option<&'static str> {
        match (self, value) {
            (Self::Tag, 1..=0x4b | 0x4101..=0x410a | 0x4200) => {
                gimli::DwTag(value as u16).static_string()
            }
            (Self::Language, 1..=0x28 | 0x8001) => gimli::DwLang(value as u16).static_string(),
            (Self::Encoding, 1..=0x12) => gimli::DwAte(value as u8).static_string(),
            (Self::CallingConvention, 1..=5) => gimli::DwCc(value as u8).static_string(),
            (Self::Operation, 1..=0xa9) => gimli::DwOp(value as u8).static_string(),
            _ => None,
        }
    }

    /// The largest number that a field of this family may hold.
    pub fn largest(self) -> u64 {
        match self {
            Self::Tag | Self::Language | Self::LanguageName => 0xffff,
            Self::Emission | Self::NameTable | Self::Checksum => 3,
            Self::FixedPoint | Self::Virtuality => 2,
            Self::Encoding | Self::CallingConvention | Self::MacroInfo | Self::EnumKind => 0xff,
            Self::Operation | Self::Flag | Self::SubprogramFlag => u64::MAX,
        }
    }

    /// The name of `value`, in two parts to be joined.
    pub fn name(self, value: u64) -> Option<[&'static str; 2]> {
        let (prefix, words) = self.listed();
        let listed = || words.iter().find(|word| word.1 == value);
        (self.standard_name(value).map(|name| ["", name]))
            .or_else(|| listed().map(|word| [prefix, word.0]))
    }

    /// The named flags that make up `bits`, and the bits that have no name.
    pub fn split_flags(self, mut bits: u64) -> (Vec<[&'static str; 2]>, u64) {
        let (prefix, words) = self.listed();
        let mut names = Vec::new();
        for &(name, flag) in words {
            if flag != 0 && bits & flag == flag {
                names.push([prefix, name]);
                bits &= !flag;
            }
        }
        (names, bits)
    }

    pub fn value(self, name: &[u8]) -> Option<u64> {
        type Table = OnceLock<FxHashMap<&'static [u8], u64>>;
        static TABLES: [Table; Vocabulary::SubprogramFlag as usize + 1] =
            [const { OnceLock::new() }; _];
        let (prefix, words) = self.listed();
        let table = TABLES[self as usize].get_or_init(|| {
            let numbers = (0..=0xff).chain(0x4101..=0x4200).chain([0x8001]);
            let standard = numbers.filter_map(|value| {
                Some((self.standard_name(value)?.strip_prefix(prefix)?, value))
            });
            (standard.chain(words.iter().copied()))
                .map(|(name, value)| (name.as_bytes(), value))
                .collect()
        });
        table.get(name.strip_prefix(prefix.as_bytes())?).copied()
    }
}
