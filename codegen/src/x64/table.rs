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
    /// The immediate is an index into `SEQUENCES`.
    Sequence        Pseudo  ""  [WRITES_FLAGS];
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
    /// Reads its input. Its edges lead to where that succeeds and to where it faults.
    Probe           Pseudo  ""  [TERMINATOR];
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
    PushInput       Single  "FF /6"         [];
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
    FldSingle       Single  "D9 /0"         [];
    FldDouble       Single  "DD /0"         [];
    FstpSingle      Single  "D9 /3"         [];
    FstpDouble      Single  "DD /3"         [];
    Fild            Single  "DF /5"         [];
    Fistp           Single  "DF /7"         [];
    Fisttp          Single  "DD /1"         [];
    Fnstcw          Single  "D9 /7"         [];
    Fldcw           Single  "D9 /5"         [];
    FstpTop         Bare    "DD D8"         [];
    Faddp           Bare    "DE C1"         [];
    Fmulp           Bare    "DE C9"         [];
    Fsubp           Bare    "DE E9"         [];
    Fdivp           Bare    "DE F9"         [];
    Fchs            Bare    "D9 E0"         [];
    Fabs            Bare    "D9 E1"         [];
    Fsqrt           Bare    "D9 FA"         [];
    Frndint         Bare    "D9 FC"         [];
    Fucomip         Bare    "DF E9"         [WRITES_FLAGS];

    Paddb           Binary  "66 0F FC"      [SSE COMMUTES];
    Paddw           Binary  "66 0F FD"      [SSE COMMUTES];
    Paddd           Binary  "66 0F FE"      [SSE COMMUTES];
    Paddq           Binary  "66 0F D4"      [SSE COMMUTES];
    Psubb           Binary  "66 0F F8"      [SSE];
    Psubw           Binary  "66 0F F9"      [SSE];
    Psubd           Binary  "66 0F FA"      [SSE];
    Psubq           Binary  "66 0F FB"      [SSE];
    Paddsb          Binary  "66 0F EC"      [SSE COMMUTES];
    Paddsw          Binary  "66 0F ED"      [SSE COMMUTES];
    Paddusb         Binary  "66 0F DC"      [SSE COMMUTES];
    Paddusw         Binary  "66 0F DD"      [SSE COMMUTES];
    Psubsb          Binary  "66 0F E8"      [SSE];
    Psubsw          Binary  "66 0F E9"      [SSE];
    Psubusb         Binary  "66 0F D8"      [SSE];
    Psubusw         Binary  "66 0F D9"      [SSE];
    Pmullw          Binary  "66 0F D5"      [SSE COMMUTES];
    Pmulhw          Binary  "66 0F E5"      [SSE COMMUTES];
    Pmulhuw         Binary  "66 0F E4"      [SSE COMMUTES];
    Pmuludq         Binary  "66 0F F4"      [SSE COMMUTES];
    Pmaddwd         Binary  "66 0F F5"      [SSE COMMUTES];
    Psadbw          Binary  "66 0F F6"      [SSE COMMUTES];
    Pavgb           Binary  "66 0F E0"      [SSE COMMUTES];
    Pavgw           Binary  "66 0F E3"      [SSE COMMUTES];
    Pminub          Binary  "66 0F DA"      [SSE COMMUTES];
    Pmaxub          Binary  "66 0F DE"      [SSE COMMUTES];
    Pminsw          Binary  "66 0F EA"      [SSE COMMUTES];
    Pmaxsw          Binary  "66 0F EE"      [SSE COMMUTES];
    Pcmpeqb         Binary  "66 0F 74"      [SSE COMMUTES];
    Pcmpeqw         Binary  "66 0F 75"      [SSE COMMUTES];
    Pcmpeqd         Binary  "66 0F 76"      [SSE COMMUTES];
    Pcmpgtb         Binary  "66 0F 64"      [SSE];
    Pcmpgtw         Binary  "66 0F 65"      [SSE];
    Pcmpgtd         Binary  "66 0F 66"      [SSE];
    Psllw           Binary  "66 0F F1"      [SSE];
    Pslld           Binary  "66 0F F2"      [SSE];
    Psllq           Binary  "66 0F F3"      [SSE];
    Psrlw           Binary  "66 0F D1"      [SSE];
    Psrld           Binary  "66 0F D2"      [SSE];
    Psrlq           Binary  "66 0F D3"      [SSE];
    Psraw           Binary  "66 0F E1"      [SSE];
    Psrad           Binary  "66 0F E2"      [SSE];
    Packsswb        Binary  "66 0F 63"      [SSE];
    Packssdw        Binary  "66 0F 6B"      [SSE];
    Packuswb        Binary  "66 0F 67"      [SSE];
    Punpcklbw       Binary  "66 0F 60"      [SSE];
    Punpcklwd       Binary  "66 0F 61"      [SSE];
    Punpckldq       Binary  "66 0F 62"      [SSE];
    Punpcklqdq      Binary  "66 0F 6C"      [SSE];
    Punpckhbw       Binary  "66 0F 68"      [SSE];
    Punpckhwd       Binary  "66 0F 69"      [SSE];
    Punpckhdq       Binary  "66 0F 6A"      [SSE];
    Punpckhqdq      Binary  "66 0F 6D"      [SSE];
    PsllwImmediate  Modify  "66 0F 71 /6 ib" [SSE REGISTER_ONLY];
    PslldImmediate  Modify  "66 0F 72 /6 ib" [SSE REGISTER_ONLY];
    PsllqImmediate  Modify  "66 0F 73 /6 ib" [SSE REGISTER_ONLY];
    PsrlwImmediate  Modify  "66 0F 71 /2 ib" [SSE REGISTER_ONLY];
    PsrldImmediate  Modify  "66 0F 72 /2 ib" [SSE REGISTER_ONLY];
    PsrlqImmediate  Modify  "66 0F 73 /2 ib" [SSE REGISTER_ONLY];
    PsrawImmediate  Modify  "66 0F 71 /4 ib" [SSE REGISTER_ONLY];
    PsradImmediate  Modify  "66 0F 72 /4 ib" [SSE REGISTER_ONLY];
    Pslldq          Modify  "66 0F 73 /7 ib" [SSE REGISTER_ONLY];
    Psrldq          Modify  "66 0F 73 /3 ib" [SSE REGISTER_ONLY];
    Pshufd          Unary   "66 0F 70 ib"   [SSE];
    Pshuflw         Unary   "F2 0F 70 ib"   [SSE];
    Pshufhw         Unary   "F3 0F 70 ib"   [SSE];
    Pextrw          Unary   "66 0F C5 ib"   [SSE TO_GENERAL REGISTER_ONLY];
    Pmovmskb        Unary   "66 0F D7"      [SSE TO_GENERAL REGISTER_ONLY];
    Movmskps        Unary   "0F 50"         [SSE TO_GENERAL REGISTER_ONLY];
    Movmskpd        Unary   "66 0F 50"      [SSE TO_GENERAL REGISTER_ONLY];
    Maskmovdqu      Pair    "66 0F F7"      [SSE REGISTER_ONLY];
    /// Replaces the first lane.
    MovssMerge      Binary  "F3 0F 10"      [SSE REGISTER_ONLY];

    Addps           Binary  "0F 58"         [SSE COMMUTES];
    Addpd           Binary  "66 0F 58"      [SSE COMMUTES];
    Mulps           Binary  "0F 59"         [SSE COMMUTES];
    Mulpd           Binary  "66 0F 59"      [SSE COMMUTES];
    Subps           Binary  "0F 5C"         [SSE];
    Subpd           Binary  "66 0F 5C"      [SSE];
    Minps           Binary  "0F 5D"         [SSE];
    Minpd           Binary  "66 0F 5D"      [SSE];
    Divps           Binary  "0F 5E"         [SSE];
    Divpd           Binary  "66 0F 5E"      [SSE];
    Maxps           Binary  "0F 5F"         [SSE];
    Maxpd           Binary  "66 0F 5F"      [SSE];
    Cmpps           Binary  "0F C2 ib"      [SSE];
    Cmppd           Binary  "66 0F C2 ib"   [SSE];
    Shufps          Binary  "0F C6 ib"      [SSE];
    Shufpd          Binary  "66 0F C6 ib"   [SSE];
    Sqrtps          Unary   "0F 51"         [SSE];
    Sqrtpd          Unary   "66 0F 51"      [SSE];
    Rcpps           Unary   "0F 53"         [SSE];
    Rsqrtps         Unary   "0F 52"         [SSE];
    Cvtdq2ps        Unary   "0F 5B"         [SSE];
    Cvtps2dq        Unary   "66 0F 5B"      [SSE];
    Cvttps2dq       Unary   "F3 0F 5B"      [SSE];
    Cvtdq2pd        Unary   "F3 0F E6"      [SSE];
    Cvtpd2dq        Unary   "F2 0F E6"      [SSE];
    Cvttpd2dq       Unary   "66 0F E6"      [SSE];
    Cvtps2pd        Unary   "0F 5A"         [SSE];
    Cvtpd2ps        Unary   "66 0F 5A"      [SSE];
    /// This and the next four keep the upper lanes of their first source.
    Rcpss           Binary  "F3 0F 53"      [SSE];
    Rsqrtss         Binary  "F3 0F 52"      [SSE];
    Cvtsd2ssMerge   Binary  "F2 0F 5A"      [SSE];
    RoundssMerge    Binary  "66 0F 3A 0A ib" [SSE];
    RoundsdMerge    Binary  "66 0F 3A 0B ib" [SSE];
    Comiss          Pair    "0F 2F"         [SSE WRITES_FLAGS];
    Comisd          Pair    "66 0F 2F"      [SSE WRITES_FLAGS];
    Ldmxcsr         Single  "0F AE /2"      [SSE];
    Stmxcsr         Single  "0F AE /3"      [SSE];
    Clflush         Single  "0F AE /7"      [];
    Lfence          Bare    "0F AE E8"      [];
    Sfence          Bare    "0F AE F8"      [];
    Pause           Bare    "F3 90"         [];
    Rdtscp          Bare    "0F 01 F9"      [];
    Xgetbv          Bare    "0F 01 D0"      [];

    Addsubps        Binary  "F2 0F D0"      [SSE];
    Addsubpd        Binary  "66 0F D0"      [SSE];
    Haddps          Binary  "F2 0F 7C"      [SSE];
    Haddpd          Binary  "66 0F 7C"      [SSE];
    Hsubps          Binary  "F2 0F 7D"      [SSE];
    Hsubpd          Binary  "66 0F 7D"      [SSE];
    Pshufb          Binary  "66 0F 38 00"   [SSE];
    Phaddw          Binary  "66 0F 38 01"   [SSE];
    Phaddd          Binary  "66 0F 38 02"   [SSE];
    Phaddsw         Binary  "66 0F 38 03"   [SSE];
    Pmaddubsw       Binary  "66 0F 38 04"   [SSE];
    Phsubw          Binary  "66 0F 38 05"   [SSE];
    Phsubd          Binary  "66 0F 38 06"   [SSE];
    Phsubsw         Binary  "66 0F 38 07"   [SSE];
    Psignb          Binary  "66 0F 38 08"   [SSE];
    Psignw          Binary  "66 0F 38 09"   [SSE];
    Psignd          Binary  "66 0F 38 0A"   [SSE];
    Pmulhrsw        Binary  "66 0F 38 0B"   [SSE COMMUTES];
    Pmuldq          Binary  "66 0F 38 28"   [SSE COMMUTES];
    Pcmpeqq         Binary  "66 0F 38 29"   [SSE COMMUTES];
    Packusdw        Binary  "66 0F 38 2B"   [SSE];
    Pcmpgtq         Binary  "66 0F 38 37"   [SSE];
    Pminsb          Binary  "66 0F 38 38"   [SSE COMMUTES];
    Pminsd          Binary  "66 0F 38 39"   [SSE COMMUTES];
    Pminuw          Binary  "66 0F 38 3A"   [SSE COMMUTES];
    Pminud          Binary  "66 0F 38 3B"   [SSE COMMUTES];
    Pmaxsb          Binary  "66 0F 38 3C"   [SSE COMMUTES];
    Pmaxsd          Binary  "66 0F 38 3D"   [SSE COMMUTES];
    Pmaxuw          Binary  "66 0F 38 3E"   [SSE COMMUTES];
    Pmaxud          Binary  "66 0F 38 3F"   [SSE COMMUTES];
    Pmulld          Binary  "66 0F 38 40"   [SSE COMMUTES];
    Aesenc          Binary  "66 0F 38 DC"   [SSE];
    Aesenclast      Binary  "66 0F 38 DD"   [SSE];
    Aesdec          Binary  "66 0F 38 DE"   [SSE];
    Aesdeclast      Binary  "66 0F 38 DF"   [SSE];
    Pabsb           Unary   "66 0F 38 1C"   [SSE];
    Pabsw           Unary   "66 0F 38 1D"   [SSE];
    Pabsd           Unary   "66 0F 38 1E"   [SSE];
    Pmovsxbw        Unary   "66 0F 38 20"   [SSE];
    Pmovsxbd        Unary   "66 0F 38 21"   [SSE];
    Pmovsxbq        Unary   "66 0F 38 22"   [SSE];
    Pmovsxwd        Unary   "66 0F 38 23"   [SSE];
    Pmovsxwq        Unary   "66 0F 38 24"   [SSE];
    Pmovsxdq        Unary   "66 0F 38 25"   [SSE];
    Pmovzxbw        Unary   "66 0F 38 30"   [SSE];
    Pmovzxbd        Unary   "66 0F 38 31"   [SSE];
    Pmovzxbq        Unary   "66 0F 38 32"   [SSE];
    Pmovzxwd        Unary   "66 0F 38 33"   [SSE];
    Pmovzxwq        Unary   "66 0F 38 34"   [SSE];
    Pmovzxdq        Unary   "66 0F 38 35"   [SSE];
    Phminposuw      Unary   "66 0F 38 41"   [SSE];
    Aesimc          Unary   "66 0F 38 DB"   [SSE];
    Pblendvb        Blend   "66 0F 38 10"   [SSE];
    Blendvps        Blend   "66 0F 38 14"   [SSE];
    Blendvpd        Blend   "66 0F 38 15"   [SSE];
    Ptest           Pair    "66 0F 38 17"   [SSE WRITES_FLAGS];
    Blendps         Binary  "66 0F 3A 0C ib" [SSE];
    Pblendw         Binary  "66 0F 3A 0E ib" [SSE];
    Palignr         Binary  "66 0F 3A 0F ib" [SSE];
    Pinsrb          Binary  "66 0F 3A 20 ib" [SSE];
    Pinsrd          Binary  "66 0F 3A 22 ib" [SSE];
    Pinsrq          Binary  "66 0F 3A 22 W1 ib" [SSE];
    Dpps            Binary  "66 0F 3A 40 ib" [SSE];
    Dppd            Binary  "66 0F 3A 41 ib" [SSE];
    Mpsadbw         Binary  "66 0F 3A 42 ib" [SSE];
    Pclmulqdq       Binary  "66 0F 3A 44 ib" [SSE];
    Insertps        Binary  "66 0F 3A 21 ib" [SSE REGISTER_ONLY];
    Roundps         Unary   "66 0F 3A 08 ib" [SSE];
    Roundpd         Unary   "66 0F 3A 09 ib" [SSE];
    Aeskeygenassist Unary   "66 0F 3A DF ib" [SSE];
    Pextrb          Extract "66 0F 3A 14 ib" [SSE TO_GENERAL];
    Pextrd          Extract "66 0F 3A 16 ib" [SSE TO_GENERAL];
    Pextrq          Extract "66 0F 3A 16 W1 ib" [SSE TO_GENERAL];
    Pcmpestrm       Pair    "66 0F 3A 60 ib" [SSE WRITES_FLAGS];
    Pcmpestri       Pair    "66 0F 3A 61 ib" [SSE WRITES_FLAGS];
    Pcmpistrm       Pair    "66 0F 3A 62 ib" [SSE WRITES_FLAGS];
    Pcmpistri       Pair    "66 0F 3A 63 ib" [SSE WRITES_FLAGS];
    /// The SHA instructions have no VEX form.
    Sha1nexte       Binary  "0F 38 C8"      [];
    Sha1msg1        Binary  "0F 38 C9"      [];
    Sha1msg2        Binary  "0F 38 CA"      [];
    Sha256rnds2     Binary  "0F 38 CB"      [];
    Sha256msg1      Binary  "0F 38 CC"      [];
    Sha256msg2      Binary  "0F 38 CD"      [];
    Sha1rnds4       Binary  "0F 3A CC ib"   [];
    Crc32           Binary  "F2 0F 38 F1"   [SIZED];
    Pdep            Binary  "F2 0F 38 F5"   [VEX WIDENS];
    Pext            Binary  "F3 0F 38 F5"   [VEX WIDENS];
    /// `result, control, input`, as is `Bextr`.
    Bzhi            Binary  "0F 38 F5"      [VEX WIDENS WRITES_FLAGS];
    Bextr           Binary  "0F 38 F7"      [VEX WIDENS WRITES_FLAGS];
    Rdrand          Single  "0F C7 /6"      [SIZED WRITES_FLAGS REGISTER_ONLY];
    Rdseed          Single  "0F C7 /7"      [SIZED WRITES_FLAGS REGISTER_ONLY];

    Vblendvps       Blend   "66 0F 3A 4A ib" [SSE VEX];
    Vblendvpd       Blend   "66 0F 3A 4B ib" [SSE VEX];
    Vpblendvb       Blend   "66 0F 3A 4C ib" [SSE VEX];
    Vpermilps       Binary  "66 0F 38 0C"   [SSE VEX];
    Vpermilpd       Binary  "66 0F 38 0D"   [SSE VEX];
    Vpermd          Binary  "66 0F 38 36"   [SSE VEX];
    Vpsrlvd         Binary  "66 0F 38 45"   [SSE VEX];
    Vpsrlvq         Binary  "66 0F 38 45 W1" [SSE VEX];
    Vpsravd         Binary  "66 0F 38 46"   [SSE VEX];
    Vpsllvd         Binary  "66 0F 38 47"   [SSE VEX];
    Vpsllvq         Binary  "66 0F 38 47 W1" [SSE VEX];
    Vmaskmovps      Binary  "66 0F 38 2C"   [SSE VEX];
    Vmaskmovpd      Binary  "66 0F 38 2D"   [SSE VEX];
    VmaskmovpsStore Binary  "66 0F 38 2E"   [SSE VEX];
    VmaskmovpdStore Binary  "66 0F 38 2F"   [SSE VEX];
    Vtestps         Pair    "66 0F 38 0E"   [SSE VEX WRITES_FLAGS];
    Vtestpd         Pair    "66 0F 38 0F"   [SSE VEX WRITES_FLAGS];
    Vpbroadcastb    Unary   "66 0F 38 78"   [SSE VEX];
    Vpbroadcastw    Unary   "66 0F 38 79"   [SSE VEX];
    Vpbroadcastd    Unary   "66 0F 38 58"   [SSE VEX];
    Vpbroadcastq    Unary   "66 0F 38 59"   [SSE VEX];
    Vpermq          Unary   "66 0F 3A 00 W1 ib" [SSE VEX];
    Vcvtph2ps       Unary   "66 0F 38 13"   [SSE VEX];
    Vinsertf128     Binary  "66 0F 3A 18 ib" [SSE VEX];
    Vperm2f128      Binary  "66 0F 3A 06 ib" [SSE VEX];
    Vextractf128    Extract "66 0F 3A 19 ib" [SSE VEX];
    Vcvtps2ph       Extract "66 0F 3A 1D ib" [SSE VEX];
    Vfmadd213ps     Ternary "66 0F 38 A8"   [SSE VEX];
    Vfmadd213pd     Ternary "66 0F 38 A8 W1" [SSE VEX];
    Vfmaddsub213ps  Ternary "66 0F 38 A6"   [SSE VEX];
    Vfmaddsub213pd  Ternary "66 0F 38 A6 W1" [SSE VEX];
}
