//! Every machine instruction, one row each: name, [`Form`], encoding and [`Properties`].
//!
//! The first word of a name is its mnemonic, which a test checks against a decoder.

use super::encoding::{Encoding, Form, Properties};

macro_rules! instructions {
    ($($(#[$doc:meta])* $name:ident $form:ident $text:literal [$($property:ident)*];)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub enum Op {
            $($(#[$doc])* $name,)+
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$name,)+];
        }

        static ENCODINGS: [Encoding; Op::ALL.len()] = [$(Encoding::parse(
            Form::$form,
            $text,
            Properties::empty()$(.union(Properties::$property))*,
        ),)+];
    };
}

impl Op {
    #[inline]
    pub fn encoding(self) -> &'static Encoding {
        &ENCODINGS[self as usize]
    }
}

instructions! {
    /// `result, source`: two names for one value. The builder removes it.
    Alias           Pseudo  ""  [];
    /// Starts the block in the immediate. The builder removes it.
    Label           Pseudo  ""  [];
    /// Defines the registers that hold values on entry to the function or to a landing pad.
    Arrive          Pseudo  ""  [];
    /// `result, source`.
    Copy            Pseudo  ""  [];
    /// `result`: a 64-bit integer.
    Constant        Pseudo  ""  [];
    /// `result`: any bits.
    Undefined       Pseudo  ""  [];
    /// `result`: the address of the memory operand's anchor, as an immediate.
    SymbolValue     Pseudo  ""  [];
    /// `result, otherwise, chosen`: a conditional move of vector registers, as a short branch.
    SelectVector    Pseudo  ""  [READS_FLAGS COMMUTES REGISTER_ONLY];
    /// `result, bytes`: moves the stack pointer down. The immediate is the alignment.
    AllocateStack   Pseudo  ""  [WRITES_FLAGS];
    /// `result`: the stack pointer.
    SaveStack       Pseudo  ""  [];
    /// `source`: sets the stack pointer.
    RestoreStack    Pseudo  ""  [];
    /// `result`: the address of the memory operand's thread-local symbol, from `__tls_get_addr`.
    ThreadLocal     Pseudo  ""  [WRITES_FLAGS];
    /// The immediate names its `CallSite`.
    Call            Pseudo  ""  [WRITES_FLAGS];
    /// An assembly statement.
    Assembly        Pseudo  ""  [WRITES_FLAGS];
    /// Takes its one edge.
    Jump            Pseudo  ""  [TERMINATOR];
    /// Takes its first edge if the condition holds, or else its second.
    Branch          Pseudo  ""  [TERMINATOR READS_FLAGS];
    /// `input`: an address from a table. The immediate names its `JumpTable`.
    JumpTable       Pseudo  ""  [TERMINATOR];
    /// `input`: the address of the target of one of its edges.
    JumpIndirect    Pseudo  ""  [TERMINATOR];
    /// Follows a call. Its edges lead to where that returns and to where it unwinds.
    Invoked         Pseudo  ""  [TERMINATOR];
    /// Follows an access. Its edges lead to where that succeeds and to where it faults.
    Faulted         Pseudo  ""  [TERMINATOR];
    /// The immediate names its `CallSite`.
    TailCall        Pseudo  ""  [TERMINATOR];
    Return          Pseudo  ""  [TERMINATOR];
    Unreachable     Pseudo  ""  [TERMINATOR];

    Mov             Unary   "8B"            [SIZED];
    MovStore        Pair    "89"            [SIZED];
    MovImmediate    Single  "C7 /0 iz"      [SIZED];
    /// Clears the upper half of a register. Like `movzx`, it is dropped if that changes nothing.
    MovLong         Unary   "8B"            [];
    MovzxByte       Unary   "0F B6"         [BYTE_INPUT];
    MovzxWord       Unary   "0F B7"         [];
    MovsxByte       Unary   "0F BE"         [WIDENS BYTE_INPUT];
    MovsxWord       Unary   "0F BF"         [WIDENS];
    Movsxd          Unary   "63 W1"         [];
    Lea             Unary   "8D"            [WIDENS];
    Push            Single  "50 +r"         [REGISTER_ONLY];
    Pop             Single  "58 +r"         [REGISTER_ONLY];
    Cmov            Binary  "0F 40 +cc"     [WIDENS COMMUTES READS_FLAGS];
    Set             Single  "0F 90 /0 +cc"  [BYTE_INPUT READS_FLAGS];

    Add             Binary  "03"            [SIZED COMMUTES WRITES_FLAGS TESTS_RESULT];
    Or              Binary  "0B"            [SIZED COMMUTES WRITES_FLAGS TESTS_RESULT];
    Adc             Binary  "13"            [SIZED COMMUTES READS_FLAGS WRITES_FLAGS];
    Sbb             Binary  "1B"            [SIZED READS_FLAGS WRITES_FLAGS];
    And             Binary  "23"            [SIZED COMMUTES WRITES_FLAGS TESTS_RESULT];
    Sub             Binary  "2B"            [SIZED WRITES_FLAGS TESTS_RESULT];
    Xor             Binary  "33"            [SIZED COMMUTES WRITES_FLAGS TESTS_RESULT];
    Cmp             Pair    "3B"            [SIZED WRITES_FLAGS];
    Test            Pair    "85"            [SIZED WRITES_FLAGS];
    AddImmediate    Modify  "81 /0 is"      [SIZED WRITES_FLAGS TESTS_RESULT];
    OrImmediate     Modify  "81 /1 is"      [SIZED WRITES_FLAGS TESTS_RESULT];
    AdcImmediate    Modify  "81 /2 is"      [SIZED READS_FLAGS WRITES_FLAGS];
    SbbImmediate    Modify  "81 /3 is"      [SIZED READS_FLAGS WRITES_FLAGS];
    AndImmediate    Modify  "81 /4 is"      [SIZED WRITES_FLAGS TESTS_RESULT];
    SubImmediate    Modify  "81 /5 is"      [SIZED WRITES_FLAGS TESTS_RESULT];
    XorImmediate    Modify  "81 /6 is"      [SIZED WRITES_FLAGS TESTS_RESULT];
    CmpImmediate    Single  "81 /7 is"      [SIZED WRITES_FLAGS];
    TestImmediate   Single  "F7 /0 iz"      [SIZED WRITES_FLAGS];
    AddTo           Pair    "01"            [SIZED WRITES_FLAGS];
    OrTo            Pair    "09"            [SIZED WRITES_FLAGS];
    AndTo           Pair    "21"            [SIZED WRITES_FLAGS];
    SubTo           Pair    "29"            [SIZED WRITES_FLAGS];
    XorTo           Pair    "31"            [SIZED WRITES_FLAGS];
    /// Clears its result.
    XorSelf         Nullary "31"            [WRITES_FLAGS];
    /// Fills its result with the carry flag.
    SbbSelf         Nullary "19"            [WIDENS READS_FLAGS WRITES_FLAGS];
    Inc             Modify  "FF /0"         [SIZED WRITES_FLAGS TESTS_RESULT];
    Dec             Modify  "FF /1"         [SIZED WRITES_FLAGS TESTS_RESULT];
    Not             Modify  "F7 /2"         [SIZED];
    Neg             Modify  "F7 /3"         [SIZED WRITES_FLAGS TESTS_RESULT];
    Imul            Binary  "0F AF"         [SIZED COMMUTES WRITES_FLAGS];
    ImulImmediate   Unary   "69 is"         [SIZED WRITES_FLAGS];
    MulWide         Single  "F7 /4"         [SIZED WRITES_FLAGS];
    ImulWide        Single  "F7 /5"         [SIZED WRITES_FLAGS];
    Div             Single  "F7 /6"         [SIZED WRITES_FLAGS];
    Idiv            Single  "F7 /7"         [SIZED WRITES_FLAGS];
    Cdq             Bare    "99"            [];
    Cqo             Bare    "99 W1"         [];

    Rol             Modify  "D3 /0"         [SIZED WRITES_FLAGS];
    Ror             Modify  "D3 /1"         [SIZED WRITES_FLAGS];
    Shl             Modify  "D3 /4"         [SIZED WRITES_FLAGS];
    Shr             Modify  "D3 /5"         [SIZED WRITES_FLAGS];
    Sar             Modify  "D3 /7"         [SIZED WRITES_FLAGS];
    RolImmediate    Modify  "C1 /0 ib"      [SIZED WRITES_FLAGS];
    ShlImmediate    Modify  "C1 /4 ib"      [SIZED WRITES_FLAGS];
    ShrImmediate    Modify  "C1 /5 ib"      [SIZED WRITES_FLAGS];
    SarImmediate    Modify  "C1 /7 ib"      [SIZED WRITES_FLAGS];
    Shld            Funnel  "0F A5"         [SIZED WRITES_FLAGS REGISTER_ONLY];
    Shrd            Funnel  "0F AD"         [SIZED WRITES_FLAGS REGISTER_ONLY];
    ShldImmediate   Funnel  "0F A4 ib"      [SIZED WRITES_FLAGS REGISTER_ONLY];
    /// `result, amount, input`, as are `Shrx` and `Sarx`.
    Shlx            Binary  "66 0F 38 F7"   [VEX WIDENS];
    Shrx            Binary  "F2 0F 38 F7"   [VEX WIDENS];
    Sarx            Binary  "F3 0F 38 F7"   [VEX WIDENS];
    Andn            Binary  "0F 38 F2"      [VEX WIDENS WRITES_FLAGS];
    /// `bit, input`.
    Bt              Pair    "0F A3"         [WIDENS WRITES_FLAGS REGISTER_ONLY];
    BtImmediate     Single  "0F BA /4 ib"   [WIDENS WRITES_FLAGS];
    Bsf             Unary   "0F BC"         [WIDENS WRITES_FLAGS];
    Bsr             Unary   "0F BD"         [WIDENS WRITES_FLAGS];
    /// Runs as `bsf` where there is no BMI.
    Tzcnt           Unary   "F3 0F BC"      [WIDENS WRITES_FLAGS];
    Lzcnt           Unary   "F3 0F BD"      [WIDENS WRITES_FLAGS];
    Popcnt          Unary   "F3 0F B8"      [WIDENS WRITES_FLAGS];
    Bswap           Modify  "0F C8 +r"      [WIDENS REGISTER_ONLY];

    Xchg            Binary  "87"            [SIZED];
    Xadd            Binary  "0F C1"         [SIZED WRITES_FLAGS];
    Cmpxchg         Pair    "0F B1"         [SIZED WRITES_FLAGS];
    Cmpxchg16b      Single  "0F C7 /1 W1"   [WRITES_FLAGS];
    Mfence          Bare    "0F AE F0"      [];
    Movsb           Bare    "F3 A4"         [];
    Stosb           Bare    "F3 AA"         [];
    Prefetchnta     Single  "0F 18 /0"      [];
    Prefetcht0      Single  "0F 18 /1"      [];
    Prefetcht1      Single  "0F 18 /2"      [];
    Prefetcht2      Single  "0F 18 /3"      [];
    Rdtsc           Bare    "0F 31"         [];
    CallIndirect    Single  "FF /2"         [WRITES_FLAGS];
    JmpIndirect     Single  "FF /4"         [];
    Ret             Bare    "C3"            [];
    Int3            Bare    "CC"            [];
    Ud2             Bare    "0F 0B"         [];
    Vzeroupper      Bare    "0F 77"         [VEX];

    Movaps          Unary   "0F 28"         [SSE];
    MovapsStore     Pair    "0F 29"         [SSE];
    Movups          Unary   "0F 10"         [SSE];
    MovupsStore     Pair    "0F 11"         [SSE];
    /// From memory only, as is `MovsdLoad`.
    MovssLoad       Unary   "F3 0F 10"      [SSE];
    MovssStore      Pair    "F3 0F 11"      [SSE];
    MovsdLoad       Unary   "F2 0F 10"      [SSE];
    MovsdStore      Pair    "F2 0F 11"      [SSE];
    /// `movq` at a size of 8, as is `MovdFromVector`.
    MovdToVector    Unary   "66 0F 6E"      [SSE WIDENS];
    MovdFromVector  Extract "66 0F 7E"      [SSE WIDENS TO_GENERAL];
    Pinsrw          Binary  "66 0F C4 ib"   [SSE];
    XorpsSelf       Nullary "0F 57"         [SSE];
    PcmpeqdSelf     Nullary "66 0F 76"      [SSE];
    Andps           Binary  "0F 54"         [SSE COMMUTES];
    Andnps          Binary  "0F 55"         [SSE];
    Orps            Binary  "0F 56"         [SSE COMMUTES];
    Xorps           Binary  "0F 57"         [SSE COMMUTES];
    Addss           Binary  "F3 0F 58"      [SSE COMMUTES];
    Addsd           Binary  "F2 0F 58"      [SSE COMMUTES];
    Mulss           Binary  "F3 0F 59"      [SSE COMMUTES];
    Mulsd           Binary  "F2 0F 59"      [SSE COMMUTES];
    Subss           Binary  "F3 0F 5C"      [SSE];
    Subsd           Binary  "F2 0F 5C"      [SSE];
    Minss           Binary  "F3 0F 5D"      [SSE];
    Minsd           Binary  "F2 0F 5D"      [SSE];
    Divss           Binary  "F3 0F 5E"      [SSE];
    Divsd           Binary  "F2 0F 5E"      [SSE];
    Maxss           Binary  "F3 0F 5F"      [SSE];
    Maxsd           Binary  "F2 0F 5F"      [SSE];
    Cmpss           Binary  "F3 0F C2 ib"   [SSE];
    Cmpsd           Binary  "F2 0F C2 ib"   [SSE];
    Sqrtss          Unary   "F3 0F 51"      [SSE MERGES];
    Sqrtsd          Unary   "F2 0F 51"      [SSE MERGES];
    Roundss         Unary   "66 0F 3A 0A ib" [SSE MERGES];
    Roundsd         Unary   "66 0F 3A 0B ib" [SSE MERGES];
    Ucomiss         Pair    "0F 2E"         [SSE WRITES_FLAGS];
    Ucomisd         Pair    "66 0F 2E"      [SSE WRITES_FLAGS];
    Cvtss2sd        Unary   "F3 0F 5A"      [SSE MERGES];
    Cvtsd2ss        Unary   "F2 0F 5A"      [SSE MERGES];
    Cvtsi2ss        Unary   "F3 0F 2A"      [SSE WIDENS MERGES];
    Cvtsi2sd        Unary   "F2 0F 2A"      [SSE WIDENS MERGES];
    Cvttss2si       Unary   "F3 0F 2C"      [SSE WIDENS TO_GENERAL];
    Cvttsd2si       Unary   "F2 0F 2C"      [SSE WIDENS TO_GENERAL];
    Cvtss2si        Unary   "F3 0F 2D"      [SSE WIDENS TO_GENERAL];
    Cvtsd2si        Unary   "F2 0F 2D"      [SSE WIDENS TO_GENERAL];
    Vfmadd213ss     Ternary "66 0F 38 A9"   [SSE VEX];
    Vfmadd213sd     Ternary "66 0F 38 A9 W1" [SSE VEX];

    FldExtended     Single  "DB /5"         [];
    FstpExtended    Single  "DB /7"         [];
}
