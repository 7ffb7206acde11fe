//! Pieces of text to put into a module. The entries of a list are separated by `|`.

pub const SCALARS: &str = "i1|i8|i16|i32|i64|i128|i2|i7|i24|i33|i48|i65|i100|i129|i256|half|bfloat|\
    float|double|x86_fp80|fp128|ptr|ptr addrspace(1)|ptr addrspace(1)|ptr addrspace(2)|\
    ptr addrspace(256)|ptr addrspace(270)";

/// `T` is a scalar.
pub const COMPOUNDS: &str = "<1 x T>|<2 x T>|<3 x T>|<4 x T>|<5 x T>|<8 x T>|<16 x T>|<32 x T>|\
    <33 x T>|{ T }|{ T, T }|{ T, i1 }|<{ i8, T }>|{ {}, T, [0 x T] }|[0 x T]|[1 x T]|[3 x T]|\
    [2 x { T, float }]|{ <2 x T>, T }";

pub const ODD_TYPES: &str = "{}|void|token|label|metadata|ppc_fp128|x86_amx|<vscale x 2 x i32>|\
    <vscale x 2 x ptr addrspace(1)>|target(\"t\")";

pub const NUMBERS: &str = "0|0|1|1|-1|2|3|4|7|8|15|16|31|32|33|63|64|65|127|128|-128|255|256|4096|\
    65535|65536|2147483647|2147483648|-2147483648|4294967295|4294967296|9223372036854775807|\
    -9223372036854775808|18446744073709551616";

/// `@G` is a global of the module.
pub const CONSTANTS: &str = "poison|poison|undef|undef|zeroinitializer|zeroinitializer|null|true|\
    false|none|0.0|-0.0|1.5|0x7FF8000000000000|0xFFF0000000000000|@G|ptrtoint (ptr @G to i64)|\
    ptrtoint (ptr @G to i32)|ptrtoint (ptr @G to i1)|add (i64 ptrtoint (ptr @G to i64), i64 1)|\
    getelementptr (i8, ptr @G, i64 -5000000000)|getelementptr inbounds (i32, ptr @G, i32 1)|\
    inttoptr (i64 8 to ptr)|inttoptr (i64 -8 to ptr addrspace(1))|dso_local_equivalent @G|\
    addrspacecast (ptr @G to ptr addrspace(1))|bitcast (i64 ptrtoint (ptr @G to i64) to double)|\
    bitcast (i64 ptrtoint (ptr @G to i64) to <2 x i32>)|splat (ptr @G)|\
    getelementptr (i8, ptr addrspace(1) null, i64 8)";

pub const CASTS: &str = "trunc|zext|sext|fptrunc|fpext|fptoui|fptosi|uitofp|sitofp|ptrtoint|inttoptr|\
    bitcast|addrspacecast|ptrtoaddr";
const LINKAGES: &str = "private|internal|available_externally|linkonce|linkonce_odr|weak|weak_odr|\
    common|appending|extern_weak|external|hidden|dso_local|thread_local|unnamed_addr";
const CONVENTIONS: &str = "ccc|fastcc|coldcc|tailcc|swiftcc|swifttailcc|ghccc|anyregcc|win64cc|\
    preserve_mostcc|preserve_allcc|preserve_nonecc|x86_64_sysvcc|cxx_fast_tlscc|x86_regcallcc";
const FLAGS: &str = "nsw|nuw|exact|disjoint|nneg|samesign|inbounds|nusw|fast|nnan|nsz|volatile";
const OF_VALUES: &str = "zeroext|signext|inreg|noalias|nonnull|noundef|returned|nest|swiftself|\
    swifterror|swiftasync|readonly|readnone|writeonly|captures(none)|dereferenceable(16)|align 64|\
    byval(i64)|byval({})|byval([9 x i64]) align 32|sret(i64)|inalloca(i64)|preallocated(i64)|\
    byref(i64)|elementtype(i64)|range(i32 1, 5)|immarg";
const OF_FUNCTIONS: &str = "alwaysinline|noinline|noinline optnone|cold|noreturn|nounwind|naked|\
    willreturn|returns_twice|noduplicate|convergent|speculatable|optsize|minsize|sspreq|sspstrong|\
    noredzone|uwtable|strictfp|null_pointer_is_valid|alignstack(64)|memory(none)|memory(read)|\
    memory(argmem: readwrite)|\"gc-leaf-function\"|\"frame-pointer\"=\"all\"|\"stackrealign\"|\
    \"probe-stack\"=\"inline-asm\"|\"statepoint-id\"=\"7\"|\"statepoint-num-patch-bytes\"=\"3\"|\
    \"deopt-lowering\"=\"live-in\"|\"target-cpu\"=\"x86-64-v3\"|\"thunk\"|\
    \"no_caller_saved_registers\"|\"patchable-function-entry\"=\"2\"";

/// Words that can stand for each other.
pub const FAMILIES: &[&str] = &[
    "add|sub|mul|udiv|sdiv|urem|srem|shl|lshr|ashr|and|or|xor",
    "fadd|fsub|fmul|fdiv|frem",
    "eq|ne|ugt|uge|ult|ule|sgt|sge|slt|sle",
    "oeq|one|ogt|oge|olt|ole|ord|uno|ueq|une|ult|uge|true|false",
    "xchg|add|nand|max|min|umax|umin|fadd|fmax|fminimum|uinc_wrap|udec_wrap|usub_cond|usub_sat",
    "unordered|monotonic|acquire|release|acq_rel|seq_cst",
    "tail|musttail|notail",
    "global|constant",
    CASTS,
    LINKAGES,
    CONVENTIONS,
    FLAGS,
    OF_VALUES,
    OF_FUNCTIONS,
];

/// Each row has some tokens, and what may follow any of them.
pub const SEQUELS: &[(&str, &str)] = &[
    ("define|declare|=", LINKAGES),
    ("define|declare|call|invoke", CONVENTIONS),
    ("define|declare|call|invoke", OF_VALUES),
    ("=", "tail|musttail|notail"),
    (
        "add|sub|mul|shl|or|lshr|sdiv|zext|trunc|icmp|getelementptr|fadd|load|store|call",
        FLAGS,
    ),
    ("ptr|i1|i8|i32|i64|)", OF_VALUES),
    (")", OF_FUNCTIONS),
    (")", OF_FUNCTIONS),
    (
        ")",
        "gc \"statepoint-example\"|personality ptr @G|section \"s\"|prefix i32 7|prologue ptr @G",
    ),
    (")", BUNDLES),
];

/// `T V` is a value of the module with its type.
const BUNDLES: &str = "[ \"deopt\"() ]|[ \"deopt\"(T V) ]|[ \"deopt\"(T V, T V, i64 -1) ]|\
    [ \"gc-live\"(T V) ]|[ \"gc-transition\"(T V) ]|[ \"other\"(T V) ]|[ \"funclet\"(token none) ]|\
    [ \"deopt\"(U poison) ]|[ \"align\"(T V, i64 8) ]";

/// What may end a line.
pub const ENDINGS: &str = ", align 1|, align 64|, align 4096|, !invariant.load !{}|, !nonnull !{}|\
    , !nontemporal !{i32 1}|, !make.implicit !{}|, !unpredictable !{}|, !range !{T 1, T 5}|\
    , !prof !{!\"branch_weights\", i32 0, i32 0}|, !prof !{!\"branch_weights\", i32 -1, i32 1}|\
    , !prof !{!\"branch_weights\", i32 1}|, !prof !{!\"VP\", i32 0, i64 9, i64 1, i64 9}|\
    , !tbaa !{}|, !alias.scope !{!{}}|, !noalias !{}|, !llvm.loop !{}|, !callees !{ptr @G}|\
    , section \".text\"|, section \".tbss\"|, comdat|, !type !{i64 8, !\"t\"}|\
    , !associated !{ptr @G}| seq_cst, align 8";

/// Lines that make `%N` of type `T` from `T V`. `U` is any type, `C` a cast, `I` an intrinsic, `K` a
/// number and `L` a block of the function. `;` separates lines.
pub const DETOURS: &str = "%N = freeze T V|%N = add T V, K|%N = mul T V, V|%N = fneg T V|\
    %N = sdiv T V, splat (E K)|%N = shl T V, V|%N = frem T V, V|\
    %N.c = icmp ult T V, zeroinitializer;%N = select i1 %N.c, T V, T undef|\
    %N.c = load i1, ptr null;%N = select i1 %N.c, T V, T zeroinitializer|\
    %N.c = fcmp uno T V, V;%N = select B %N.c, T V, T zeroinitializer|\
    %N.c = icmp sgt T V, zeroinitializer;%N = sext B %N.c to T|\
    %N.u = C T V to U;%N = C U %N.u to T|%N.u = bitcast T V to U;%N = bitcast U %N.u to T|\
    %N.u = zext T V to W;%N = trunc W %N.u to T|%N.u = trunc T V to W;%N = sext W %N.u to T|\
    %N.u = sitofp T V to W;%N = fptoui W %N.u to T|%N.u = fptosi T V to W;%N = uitofp W %N.u to T|\
    %N.u = ptrtoint T V to W;%N = inttoptr W %N.u to T|\
    %N.u = fpext T V to W;%N = fptrunc W %N.u to T|\
    %N = getelementptr U, T V, i64 K|%N = getelementptr U, T V, i32 K, i32 1|\
    %N.a = alloca U;store T V, ptr %N.a;%N = load T, ptr %N.a|\
    %N.a = alloca T, i32 K;store U zeroinitializer, ptr %N.a;%N = load T, ptr %N.a|\
    %N.a = alloca T;store T V, ptr %N.a;%N.u = load U, ptr %N.a;store U %N.u, ptr @G;%N = freeze T V|\
    store T V, ptr @G;%N = load T, ptr @G|%N = load atomic T, ptr @G seq_cst, align 16|\
    %N = atomicrmw xchg ptr @G, T V seq_cst|%N = va_arg ptr @G, T|\
    %N.x = cmpxchg ptr @G, T V, T V acquire monotonic;%N = extractvalue { T, i1 } %N.x, 0|\
    %N.s = insertvalue { U, T } undef, T V, 1;call void @G();%N = extractvalue { U, T } %N.s, 1|\
    %N.v = insertelement <3 x T> poison, T V, i8 K;%N = extractelement <3 x T> %N.v, i64 K|\
    %N.e = extractelement T V, i32 K;%N = insertelement T V, E %N.e, E %N.e|\
    %N = call T @G(T V)|%N = call T (...) @G(U zeroinitializer, T V) [ \"deopt\"(T V) ]|\
    %N = call T @I(T V)|%N = call T @I(T V, T V)|%N = call T @I(T V, T V, T V)|\
    %N = call T @I(T V, i1 false)|%N = call T @I(T V, W K)|%N = call T @I()|%N = call T @I(i32 K)|\
    %N.u = call W @I(T V);store W %N.u, ptr @G;%N = freeze T V|\
    %N.u = call W @I(T V, T V);store W %N.u, ptr @G;%N = freeze T V|\
    %N.e = call E @I(T V);%N = insertelement T V, E %N.e, i32 0|\
    %N.o = call { T, B } @I(T V, T V);%N = extractvalue { T, B } %N.o, 0|\
    br label %N.b;N.b:;%N = freeze T V|\
    %N.c = load volatile i1, ptr @G;br i1 %N.c, label L, label %N.b;N.b:;%N = freeze T V|\
    br label %N.p;N.p:;br label %N.b;N.b:;%N = phi T [ V, %N.p ], [ %N, %N.b ];call void @G();\
    %N.c = load i1, ptr @G;br i1 %N.c, label %N.b, label %N.e;N.e:|\
    switch T V, label %N.b [ T K, label L T 9, label L ];N.b:;%N = freeze T V";

/// Lines that give no value, in the notation of [`DETOURS`].
pub const STATEMENTS: &str = "call void @G()|call void @G(T V) [ \"deopt\"(T V) ]|store T V, ptr @G|\
    store U zeroinitializer, T V|fence seq_cst|call void @I()|call void @I(T V)|\
    call void (...) @I(T V)|call void @I(T V, T V, W K, i1 false)|\
    call void @llvm.memset(T V, i8 K, W K, i1 false)|\
    call void @llvm.memcpy(ptr @G, T V, i64 K, i1 false)|\
    call void (i1, ...) @llvm.experimental.guard(i1 V) [ \"deopt\"(T V) ]|\
    call void (i64, i32, ...) @llvm.experimental.stackmap(i64 K, i32 8, T V)|\
    call void asm sideeffect \"\", \"r\"(T V)|unreachable;N.b:|br label L;N.b:|ret T V;N.b:|\
    indirectbr ptr @G, [ label L, label %N.b ];N.b:";
