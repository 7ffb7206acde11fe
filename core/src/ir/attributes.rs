//! Attributes, and the interned sets and lists that functions and calls carry.

use std::ops::Index;
use std::sync::Arc;

use super::{Name, Type, Value};
use crate::store::Interner;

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
    ($($name:ident $keyword:literal $shape:ident,)+) => {
        crate::keywords! {
            pub enum AttributeKind { $($name $keyword,)+ }
        }

        impl AttributeKind {
            pub fn shape(self) -> AttributeShape {
                match self { $(Self::$name => AttributeShape::$shape),+ }
            }
        }
    };
}

attributes! {
    Align "align" Int,
    AlignStack "alignstack" Int,
    AllocAlign "allocalign" Flag,
    AllocKind "allockind" Int,
    AllocPtr "allocptr" Flag,
    AllocSize "allocsize" Int,
    AlwaysInline "alwaysinline" Flag,
    Builtin "builtin" Flag,
    ByRef "byref" Type,
    ByVal "byval" Type,
    Captures "captures" Int,
    Cold "cold" Flag,
    Convergent "convergent" Flag,
    CoroElideSafe "coro_elide_safe" Flag,
    CoroOnlyDestroyWhenComplete "coro_only_destroy_when_complete" Flag,
    DeadOnReturn "dead_on_return" Flag,
    DeadOnUnwind "dead_on_unwind" Flag,
    Dereferenceable "dereferenceable" Int,
    DereferenceableOrNull "dereferenceable_or_null" Int,
    DisableSanitizerInstrumentation "disable_sanitizer_instrumentation" Flag,
    ElementType "elementtype" Type,
    FnRetThunkExtern "fn_ret_thunk_extern" Flag,
    Hot "hot" Flag,
    HybridPatchable "hybrid_patchable" Flag,
    ImmArg "immarg" Flag,
    InAlloca "inalloca" Type,
    Initializes "initializes" Ranges,
    InlineHint "inlinehint" Flag,
    InReg "inreg" Flag,
    JumpTable "jumptable" Flag,
    Memory "memory" Int,
    MinSize "minsize" Flag,
    MustProgress "mustprogress" Flag,
    Naked "naked" Flag,
    Nest "nest" Flag,
    NoAlias "noalias" Flag,
    NoBuiltin "nobuiltin" Flag,
    NoCallback "nocallback" Flag,
    NoCfCheck "nocf_check" Flag,
    NoCreateUndefOrPoison "nocreateundeforpoison" Flag,
    NoDivergenceSource "nodivergencesource" Flag,
    NoDuplicate "noduplicate" Flag,
    NoExt "noext" Flag,
    NoFpClass "nofpclass" Int,
    NoFree "nofree" Flag,
    NoImplicitFloat "noimplicitfloat" Flag,
    NoInline "noinline" Flag,
    NoMerge "nomerge" Flag,
    NonLazyBind "nonlazybind" Flag,
    NonNull "nonnull" Flag,
    NoProfile "noprofile" Flag,
    NoRecurse "norecurse" Flag,
    NoRedZone "noredzone" Flag,
    NoReturn "noreturn" Flag,
    NoSanitizeBounds "nosanitize_bounds" Flag,
    NoSanitizeCoverage "nosanitize_coverage" Flag,
    NoSync "nosync" Flag,
    NoUndef "noundef" Flag,
    NoUnwind "nounwind" Flag,
    NullPointerIsValid "null_pointer_is_valid" Flag,
    OptDebug "optdebug" Flag,
    OptForFuzzing "optforfuzzing" Flag,
    OptNone "optnone" Flag,
    OptSize "optsize" Flag,
    Preallocated "preallocated" Type,
    PresplitCoroutine "presplitcoroutine" Flag,
    Range "range" Range,
    ReadNone "readnone" Flag,
    ReadOnly "readonly" Flag,
    Returned "returned" Flag,
    ReturnsTwice "returns_twice" Flag,
    SafeStack "safestack" Flag,
    SanitizeAddress "sanitize_address" Flag,
    SanitizeAllocToken "sanitize_alloc_token" Flag,
    SanitizeHwAddress "sanitize_hwaddress" Flag,
    SanitizeMemory "sanitize_memory" Flag,
    SanitizeMemTag "sanitize_memtag" Flag,
    SanitizeNumericalStability "sanitize_numerical_stability" Flag,
    SanitizeRealtime "sanitize_realtime" Flag,
    SanitizeRealtimeBlocking "sanitize_realtime_blocking" Flag,
    SanitizeThread "sanitize_thread" Flag,
    SanitizeType "sanitize_type" Flag,
    ShadowCallStack "shadowcallstack" Flag,
    SignExt "signext" Flag,
    SkipProfile "skipprofile" Flag,
    Speculatable "speculatable" Flag,
    SpeculativeLoadHardening "speculative_load_hardening" Flag,
    StructRet "sret" Type,
    Ssp "ssp" Flag,
    SspReq "sspreq" Flag,
    SspStrong "sspstrong" Flag,
    StrictFp "strictfp" Flag,
    SwiftAsync "swiftasync" Flag,
    SwiftError "swifterror" Flag,
    SwiftSelf "swiftself" Flag,
    UwTable "uwtable" Int,
    VScaleRange "vscale_range" Int,
    WillReturn "willreturn" Flag,
    Writable "writable" Flag,
    WriteOnly "writeonly" Flag,
    ZeroExt "zeroext" Flag,
}

const _: () = assert!(AttributeKind::ALL.len() <= u128::BITS as usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Flag(AttributeKind),
    /// The number is encoded as LLVM 22's bitcode encodes it. An alignment is in bytes.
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

#[derive(Clone, PartialEq, Eq, Hash)]
struct SetData {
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
    sets: Interner<AttributeSet, SetData>,
    lists: Interner<AttributeList, AttributeListData>,
}

impl Default for Attributes {
    fn default() -> Self {
        let attributes = Self {
            sets: Interner::default(),
            lists: Interner::default(),
        };
        let empty = attributes.set([]);
        attributes.list(empty, empty, &[]);
        attributes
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
        })
    }

    #[inline]
    pub fn has(&self, set: AttributeSet, kind: AttributeKind) -> bool {
        set != AttributeSet::EMPTY && self.sets[set].kinds >> kind as u32 & 1 != 0
    }

    /// Whether the function attributes of `list` have `kind`.
    #[inline]
    pub fn function_has(&self, list: AttributeList, kind: AttributeKind) -> bool {
        list != AttributeList::EMPTY && self.has(self[list].function, kind)
    }

    #[inline]
    pub fn get(&self, set: AttributeSet, kind: AttributeKind) -> Option<&Attribute> {
        self.has(set, kind).then(|| {
            let data = &self.sets[set];
            &data.attributes[(data.kinds & ((1 << kind as u32) - 1)).count_ones() as usize]
        })
    }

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
    pub fn string(&self, set: AttributeSet, wanted: Name) -> Option<Name> {
        let data = &self.sets[set];
        data.attributes[data.kinds.count_ones() as usize..]
            .iter()
            .find_map(|it| match *it {
                Attribute::String { key, value } if key == wanted => Some(value),
                _ => None,
            })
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
        self.lists.intern(AttributeListData {
            function,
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
