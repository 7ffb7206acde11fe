//! Attributes, and the interned sets and lists that functions and calls carry.

use std::ops::Index;
use std::sync::{Arc, LazyLock};

use super::{Name, Type, Value};
use crate::store::{Interner, Preset};

crate::handle! {
    /// The attributes of one function, result or parameter.
    pub struct AttributeSet;
    /// All the attributes of a function or a call.
    pub struct AttributeList;
}

impl AttributeSet {
    pub const EMPTY: Self = Self::at(0);
}

impl AttributeList {
    pub const EMPTY: Self = Self::at(0);
}

/// Which variant of [`Attribute`] a kind uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeShape {
    Flag,
    Int,
    Type,
    Range,
    Ranges,
}

macro_rules! attributes {
    ($($name:ident $keyword:literal $number:literal $shape:ident,)+) => {
        crate::keywords! {
            pub enum AttributeKind { $($name $keyword = $number,)+ }
        }

        impl AttributeKind {
            pub fn shape(self) -> AttributeShape {
                match self { $(Self::$name => AttributeShape::$shape),+ }
            }
        }
    };
}

attributes! {
    Align "align" 1 Int,
    AlignStack "alignstack" 25 Int,
    AllocAlign "allocalign" 80 Flag,
    AllocKind "allockind" 82 Int,
    AllocPtr "allocptr" 81 Flag,
    AllocSize "allocsize" 51 Int,
    AlwaysInline "alwaysinline" 2 Flag,
    Builtin "builtin" 35 Flag,
    ByRef "byref" 69 Type,
    ByVal "byval" 3 Type,
    Captures "captures" 102 Int,
    Cold "cold" 36 Flag,
    Convergent "convergent" 43 Flag,
    CoroElideSafe "coro_elide_safe" 98 Flag,
    CoroOnlyDestroyWhenComplete "coro_only_destroy_when_complete" 90 Flag,
    DeadOnReturn "dead_on_return" 103 Flag,
    DeadOnUnwind "dead_on_unwind" 91 Flag,
    Dereferenceable "dereferenceable" 41 Int,
    DereferenceableOrNull "dereferenceable_or_null" 42 Int,
    DisableSanitizerInstrumentation "disable_sanitizer_instrumentation" 78 Flag,
    ElementType "elementtype" 77 Type,
    FnRetThunkExtern "fn_ret_thunk_extern" 84 Flag,
    Hot "hot" 72 Flag,
    HybridPatchable "hybrid_patchable" 95 Flag,
    ImmArg "immarg" 60 Flag,
    InAlloca "inalloca" 38 Type,
    Initializes "initializes" 94 Ranges,
    InlineHint "inlinehint" 4 Flag,
    InReg "inreg" 5 Flag,
    JumpTable "jumptable" 40 Flag,
    Memory "memory" 86 Int,
    MinSize "minsize" 6 Flag,
    MustProgress "mustprogress" 70 Flag,
    Naked "naked" 7 Flag,
    Nest "nest" 8 Flag,
    NoAlias "noalias" 9 Flag,
    NoBuiltin "nobuiltin" 10 Flag,
    NoCallback "nocallback" 71 Flag,
    NoCfCheck "nocf_check" 56 Flag,
    NoCreateUndefOrPoison "nocreateundeforpoison" 105 Flag,
    NoDivergenceSource "nodivergencesource" 100 Flag,
    NoDuplicate "noduplicate" 12 Flag,
    NoExt "noext" 99 Flag,
    NoFpClass "nofpclass" 87 Int,
    NoFree "nofree" 62 Flag,
    NoImplicitFloat "noimplicitfloat" 13 Flag,
    NoInline "noinline" 14 Flag,
    NoMerge "nomerge" 66 Flag,
    NonLazyBind "nonlazybind" 15 Flag,
    NonNull "nonnull" 39 Flag,
    NoProfile "noprofile" 73 Flag,
    NoRecurse "norecurse" 48 Flag,
    NoRedZone "noredzone" 16 Flag,
    NoReturn "noreturn" 17 Flag,
    NoSanitizeBounds "nosanitize_bounds" 79 Flag,
    NoSanitizeCoverage "nosanitize_coverage" 76 Flag,
    NoSync "nosync" 63 Flag,
    NoUndef "noundef" 68 Flag,
    NoUnwind "nounwind" 18 Flag,
    NullPointerIsValid "null_pointer_is_valid" 67 Flag,
    OptDebug "optdebug" 88 Flag,
    OptForFuzzing "optforfuzzing" 57 Flag,
    OptNone "optnone" 37 Flag,
    OptSize "optsize" 19 Flag,
    Preallocated "preallocated" 65 Type,
    PresplitCoroutine "presplitcoroutine" 83 Flag,
    Range "range" 92 Range,
    ReadNone "readnone" 20 Flag,
    ReadOnly "readonly" 21 Flag,
    Returned "returned" 22 Flag,
    ReturnsTwice "returns_twice" 23 Flag,
    SafeStack "safestack" 44 Flag,
    SanitizeAddress "sanitize_address" 30 Flag,
    SanitizeAllocToken "sanitize_alloc_token" 104 Flag,
    SanitizeHwAddress "sanitize_hwaddress" 55 Flag,
    SanitizeMemory "sanitize_memory" 32 Flag,
    SanitizeMemTag "sanitize_memtag" 64 Flag,
    SanitizeNumericalStability "sanitize_numerical_stability" 93 Flag,
    SanitizeRealtime "sanitize_realtime" 96 Flag,
    SanitizeRealtimeBlocking "sanitize_realtime_blocking" 97 Flag,
    SanitizeThread "sanitize_thread" 31 Flag,
    SanitizeType "sanitize_type" 101 Flag,
    ShadowCallStack "shadowcallstack" 58 Flag,
    SignExt "signext" 24 Flag,
    SkipProfile "skipprofile" 85 Flag,
    Speculatable "speculatable" 53 Flag,
    SpeculativeLoadHardening "speculative_load_hardening" 59 Flag,
    StructRet "sret" 29 Type,
    Ssp "ssp" 26 Flag,
    SspReq "sspreq" 27 Flag,
    SspStrong "sspstrong" 28 Flag,
    StrictFp "strictfp" 54 Flag,
    SwiftAsync "swiftasync" 75 Flag,
    SwiftError "swifterror" 47 Flag,
    SwiftSelf "swiftself" 46 Flag,
    UwTable "uwtable" 33 Int,
    VScaleRange "vscale_range" 74 Int,
    WillReturn "willreturn" 61 Flag,
    Writable "writable" 89 Flag,
    WriteOnly "writeonly" 52 Flag,
    ZeroExt "zeroext" 34 Flag,
}

const _: () = assert!(AttributeKind::ALL.len() <= u128::BITS as usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Flag(AttributeKind),
    /// The number is encoded as LLVM 22's bitcode encodes it, but for the version byte of `memory`.
    /// An alignment is in bytes.
    Int(AttributeKind, u64),
    Type(AttributeKind, Type),
    /// `range`: two integer constants, the second exclusive.
    Range(Value, Value),
    /// `initializes`.
    Ranges(Arc<[(i64, i64)]>),
    /// `"key"="value"`.
    String {
        key: Name,
        value: Name,
    },
}

impl Attribute {
    /// `None` for a string attribute.
    pub fn kind(&self) -> Option<AttributeKind> {
        match self {
            Self::Flag(kind) | Self::Int(kind, _) | Self::Type(kind, _) => Some(*kind),
            Self::Range(..) => Some(AttributeKind::Range),
            Self::Ranges(_) => Some(AttributeKind::Initializes),
            Self::String { .. } => None,
        }
    }

    pub fn key(&self) -> Option<Name> {
        match self {
            Self::String { key, .. } => Some(*key),
            _ => None,
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct SetData {
    /// One bit for each kind that is present.
    kinds: u128,
    attributes: Arc<[Attribute]>,
}

/// What an [`AttributeList`] holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AttributeListData {
    pub function: AttributeSet,
    pub result: AttributeSet,
    /// The last of these is not empty.
    pub parameters: Arc<[AttributeSet]>,
    /// Those of `function`, which passes ask about at every call.
    function_kinds: u128,
}

impl AttributeListData {
    #[inline]
    pub fn parameter(&self, index: usize) -> AttributeSet {
        self.parameters
            .get(index)
            .copied()
            .unwrap_or(AttributeSet::EMPTY)
    }
}

/// The attribute sets and lists of a module.
pub struct Attributes {
    pub(super) sets: Interner<AttributeSet, SetData>,
    pub(super) lists: Interner<AttributeList, AttributeListData>,
}

impl Default for Attributes {
    fn default() -> Self {
        static SETS: LazyLock<Preset<AttributeSet, SetData>> =
            LazyLock::new(|| Preset::from_iter([SetData::default()]));
        static LISTS: LazyLock<Preset<AttributeList, AttributeListData>> = LazyLock::new(|| {
            Preset::from_iter([AttributeListData {
                function: AttributeSet::EMPTY,
                result: AttributeSet::EMPTY,
                parameters: Arc::default(),
                function_kinds: 0,
            }])
        });
        Self {
            sets: Interner::new(&SETS),
            lists: Interner::new(&LISTS),
        }
    }
}

impl Attributes {
    /// Of two attributes with one kind or key, the later stays. Strings keep their order.
    pub fn set(&self, attributes: impl IntoIterator<Item = Attribute>) -> AttributeSet {
        let (mut kinds, mut keys) = (0, rustc_hash::FxHashSet::default());
        let mut attributes = Vec::from_iter(attributes);
        attributes.reverse();
        attributes.retain(|attribute| match attribute.kind() {
            Some(kind) => {
                let before = kinds;
                kinds |= 1u128 << kind as u32;
                kinds != before
            }
            None => keys.insert(attribute.key()),
        });
        attributes.reverse();
        attributes.sort_by_key(|it| it.kind().map_or(usize::MAX, |kind| kind as usize));
        self.sets.intern(SetData {
            kinds,
            attributes: attributes.into(),
        })
    }

    pub fn list(
        &self,
        function: AttributeSet,
        result: AttributeSet,
        parameters: &[AttributeSet],
    ) -> AttributeList {
        let last = parameters
            .iter()
            .rposition(|&set| set != AttributeSet::EMPTY);
        let parameters = parameters[..last.map_or(0, |last| last + 1)].into();
        self.lists.intern(AttributeListData {
            function,
            result,
            parameters,
            function_kinds: self.kinds(function),
        })
    }

    #[inline]
    pub fn has(&self, set: AttributeSet, kind: AttributeKind) -> bool {
        set != AttributeSet::EMPTY && self.sets[set].kinds >> kind as u32 & 1 != 0
    }

    /// The first of `kinds` that `set` has.
    #[inline]
    pub fn first_of<const N: usize>(
        &self,
        set: AttributeSet,
        kinds: [AttributeKind; N],
    ) -> Option<AttributeKind> {
        let wanted = kinds
            .iter()
            .fold(0, |all, &kind| all | 1u128 << kind as u32);
        let present = (set != AttributeSet::EMPTY).then(|| self.sets[set].kinds & wanted);
        let present = present.filter(|&present| present != 0)?;
        kinds
            .into_iter()
            .find(|&kind| present >> kind as u32 & 1 != 0)
    }

    /// The kinds in `set`, each as the bit with its number.
    #[inline]
    pub fn kinds(&self, set: AttributeSet) -> u128 {
        match set {
            AttributeSet::EMPTY => 0,
            _ => self.sets[set].kinds,
        }
    }

    /// Whether the function attributes of `list` have `kind`.
    #[inline]
    pub fn function_has(&self, list: AttributeList, kind: AttributeKind) -> bool {
        list != AttributeList::EMPTY && self[list].function_kinds >> kind as u32 & 1 != 0
    }

    #[inline]
    pub fn get(&self, set: AttributeSet, kind: AttributeKind) -> Option<&Attribute> {
        self.has(set, kind).then(|| {
            let data = &self.sets[set];
            &data.attributes[(data.kinds & ((1 << kind as u32) - 1)).count_ones() as usize]
        })
    }

    #[inline]
    pub fn int(&self, set: AttributeSet, kind: AttributeKind) -> Option<u64> {
        match self.get(set, kind)? {
            Attribute::Int(_, value) => Some(*value),
            _ => None,
        }
    }

    pub fn ty(&self, set: AttributeSet, kind: AttributeKind) -> Option<Type> {
        match self.get(set, kind)? {
            Attribute::Type(_, ty) => Some(*ty),
            _ => None,
        }
    }

    /// The value of a string attribute, which is [`Name::EMPTY`] if it has none.
    #[inline]
    pub fn string(&self, set: AttributeSet, wanted: Name) -> Option<Name> {
        // Strings come last.
        let mut strings = self[set].iter().rev().map_while(|it| match *it {
            Attribute::String { key, value } => Some((key, value)),
            _ => None,
        });
        strings.find_map(|(key, value)| (key == wanted).then_some(value))
    }

    pub fn with(&self, set: AttributeSet, attribute: Attribute) -> AttributeSet {
        self.set(self[set].iter().cloned().chain([attribute]))
    }

    pub fn filter(&self, set: AttributeSet, keep: impl Fn(&Attribute) -> bool) -> AttributeSet {
        if self[set].iter().all(&keep) {
            return set;
        }
        self.set(self[set].iter().filter(|it| keep(it)).cloned())
    }

    /// `list` with other function attributes.
    pub fn with_function(&self, list: AttributeList, function: AttributeSet) -> AttributeList {
        if self[list].function == function {
            return list;
        }
        self.lists.intern(AttributeListData {
            function,
            function_kinds: self.kinds(function),
            ..self[list].clone()
        })
    }
}

impl Index<AttributeSet> for Attributes {
    type Output = [Attribute];

    #[inline]
    fn index(&self, set: AttributeSet) -> &[Attribute] {
        &self.sets[set].attributes
    }
}

impl Index<AttributeList> for Attributes {
    type Output = AttributeListData;

    #[inline]
    fn index(&self, list: AttributeList) -> &AttributeListData {
        &self.lists[list]
    }
}
