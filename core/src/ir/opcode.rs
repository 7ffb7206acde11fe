//! The opcodes, one row each. A row's comment gives the order of its operands.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OpcodeTraits: u16 {
        /// The result depends on the operands alone, and computing it is always harmless.
        const PURE = 1;
        /// Would be pure, but is undefined for some operands, so it never moves above its guard.
        const MAY_TRAP = 1 << 1;
        const COMMUTES = 1 << 2;
        /// `[left, right]`, both of the result's integer type or vector of integers.
        const INT_BINARY = 1 << 3;
        /// `[left, right]`, both of the result's floating-point type or vector of them.
        const FLOAT_BINARY = 1 << 4;
        /// `[value]`.
        const CAST = 1 << 5;
        /// Ends a block. Its successors are its operands that are blocks.
        const TERMINATOR = 1 << 6;
        /// `[callee, arguments..., bundle operands..., successors...]`.
        const CALL = 1 << 7;
        const READS = 1 << 8;
        const WRITES = 1 << 9;
    }
}

macro_rules! opcodes {
    ($($(#[$meta:meta])* $name:ident $keyword:literal [$($traits:ident)|*];)+) => {
        crate::keywords! {
            pub enum Opcode { $($(#[$meta])* $name $keyword,)+ }
        }

        const TRAITS: &[OpcodeTraits] =
            &[$(OpcodeTraits::empty()$(.union(OpcodeTraits::$traits))*),+];
    };
}

opcodes! {
    /// `[address]`.
    Load "load" [READS];
    /// `[value, address]`.
    Store "store" [WRITES];
    /// `[base, indices...]`.
    GetElementPtr "getelementptr" [PURE];
    /// `[target]`.
    Jump "br" [TERMINATOR];
    /// `[condition, if true, if false]`.
    Branch "br" [TERMINATOR];
    /// `[left, right]`.
    ICmp "icmp" [PURE];
    Call "call" [CALL];
    /// `[value, block]` for each incoming edge, so a block may be listed more than once.
    Phi "phi" [];
    /// `[]` or `[value]`.
    Return "ret" [TERMINATOR];
    /// `[condition, if true, if false]`.
    Select "select" [PURE];

    Add "add" [PURE | INT_BINARY | COMMUTES];
    Sub "sub" [PURE | INT_BINARY];
    Mul "mul" [PURE | INT_BINARY | COMMUTES];
    UDiv "udiv" [MAY_TRAP | INT_BINARY];
    SDiv "sdiv" [MAY_TRAP | INT_BINARY];
    URem "urem" [MAY_TRAP | INT_BINARY];
    SRem "srem" [MAY_TRAP | INT_BINARY];
    Shl "shl" [PURE | INT_BINARY];
    LShr "lshr" [PURE | INT_BINARY];
    AShr "ashr" [PURE | INT_BINARY];
    And "and" [PURE | INT_BINARY | COMMUTES];
    Or "or" [PURE | INT_BINARY | COMMUTES];
    Xor "xor" [PURE | INT_BINARY | COMMUTES];

    FAdd "fadd" [PURE | FLOAT_BINARY | COMMUTES];
    FSub "fsub" [PURE | FLOAT_BINARY];
    FMul "fmul" [PURE | FLOAT_BINARY | COMMUTES];
    FDiv "fdiv" [PURE | FLOAT_BINARY];
    FRem "frem" [PURE | FLOAT_BINARY];
    /// `[value]`.
    FNeg "fneg" [PURE];
    /// `[left, right]`.
    FCmp "fcmp" [PURE];

    Trunc "trunc" [PURE | CAST];
    ZExt "zext" [PURE | CAST];
    SExt "sext" [PURE | CAST];
    FPToUI "fptoui" [PURE | CAST];
    FPToSI "fptosi" [PURE | CAST];
    UIToFP "uitofp" [PURE | CAST];
    SIToFP "sitofp" [PURE | CAST];
    FPTrunc "fptrunc" [PURE | CAST];
    FPExt "fpext" [PURE | CAST];
    PtrToInt "ptrtoint" [PURE | CAST];
    IntToPtr "inttoptr" [PURE | CAST];
    BitCast "bitcast" [PURE | CAST];
    AddrSpaceCast "addrspacecast" [PURE | CAST];
    PtrToAddr "ptrtoaddr" [PURE | CAST];
    /// `[value]`.
    Freeze "freeze" [PURE];

    /// `[aggregate, indices...]`. The indices are `i32` constants, read as unsigned.
    ExtractValue "extractvalue" [PURE];
    /// `[aggregate, member, indices...]`.
    InsertValue "insertvalue" [PURE];
    /// `[vector, index]`.
    ExtractElement "extractelement" [PURE];
    /// `[vector, element, index]`.
    InsertElement "insertelement" [PURE];
    /// `[first, second, constant mask]`.
    ShuffleVector "shufflevector" [PURE];

    /// `[count]`.
    Alloca "alloca" [];
    /// `[address, expected, new]`.
    CmpXchg "cmpxchg" [READS | WRITES];
    /// `[address, value]`.
    AtomicRmw "atomicrmw" [READS | WRITES];
    /// `[]`.
    Fence "fence" [READS | WRITES];
    /// `[list]`.
    VaArg "va_arg" [READS | WRITES];

    /// `[value, default]`, then `[constant, target]` for each case.
    Switch "switch" [TERMINATOR];
    /// `[address, targets...]`.
    IndirectBranch "indirectbr" [TERMINATOR];
    /// Its successors are the normal and the unwind block.
    Invoke "invoke" [TERMINATOR | CALL];
    /// Its successors are the default block and the indirect ones.
    CallBranch "callbr" [TERMINATOR | CALL];
    /// `[clauses...]`. A clause of array type is a filter, and any other is a catch.
    LandingPad "landingpad" [];
    /// `[exception]`.
    Resume "resume" [TERMINATOR];
    /// `[]`.
    Unreachable "unreachable" [TERMINATOR];

    /// A parameter of the function. It is in no block.
    Parameter "<parameter>" [];
    /// `[operands..., which]`: an operation of the back end's own, made by legalization.
    Primitive "<primitive>" [PURE];
    /// A value that a reader has seen used but not yet defined.
    Placeholder "<placeholder>" [];
}

const _: () = assert!(size_of::<Opcode>() == 1);

impl Opcode {
    /// Whether the opcode has any of `traits`.
    #[inline(always)]
    pub fn is(self, traits: OpcodeTraits) -> bool {
        TRAITS[self as usize].intersects(traits)
    }

    #[inline(always)]
    pub fn is_terminator(self) -> bool {
        self.is(OpcodeTraits::TERMINATOR)
    }

    #[inline(always)]
    pub fn is_call(self) -> bool {
        self.is(OpcodeTraits::CALL)
    }

    #[inline(always)]
    pub fn is_cast(self) -> bool {
        self.is(OpcodeTraits::CAST)
    }

    #[inline(always)]
    pub fn is_binary(self) -> bool {
        self.is(OpcodeTraits::INT_BINARY.union(OpcodeTraits::FLOAT_BINARY))
    }

    #[inline(always)]
    pub fn is_pure(self) -> bool {
        self.is(OpcodeTraits::PURE)
    }
}
