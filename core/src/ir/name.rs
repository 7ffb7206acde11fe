//! Interned byte strings: symbols, sections, metadata kinds, bundle tags and the like.

use std::ops::Index;
use std::sync::{Arc, LazyLock};

use crate::store::{Interner, Preset};

crate::handle! {
    /// An interned string. It need not be UTF-8.
    pub struct Name;
}

macro_rules! known_names {
    ($($constant:ident $text:literal,)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($constant),+ }

        /// The names that the compiler itself looks for.
        impl Name {
            $(pub const $constant: Self = Self::at(Known::$constant as usize);)+
        }

        const KNOWN: &[&str] = &[$($text),+];
    };
}

known_names! {
    EMPTY "",
    // Operand bundles.
    DEOPT "deopt",
    GC_LIVE "gc-live",
    GC_TRANSITION "gc-transition",
    PREALLOCATED "preallocated",
    FUNCLET "funclet",
    // Metadata kinds.
    DBG "dbg",
    PROF "prof",
    TBAA "tbaa",
    RANGE "range",
    NONNULL "nonnull",
    NOUNDEF "noundef",
    NOALIAS "noalias",
    ALIAS_SCOPE "alias.scope",
    INVARIANT_LOAD "invariant.load",
    MAKE_IMPLICIT "make.implicit",
    UNPREDICTABLE "unpredictable",
    NONTEMPORAL "nontemporal",
    LOOP "llvm.loop",
    TYPE "type",
    ASSOCIATED "associated",
    EXCLUDE "exclude",
    BRANCH_WEIGHTS "branch_weights",
    // String attributes.
    GC_LEAF_FUNCTION "gc-leaf-function",
    STATEPOINT_ID "statepoint-id",
    STATEPOINT_PATCH_BYTES "statepoint-num-patch-bytes",
    DEOPT_LOWERING "deopt-lowering",
    FRAME_POINTER "frame-pointer",
    DISABLE_TAIL_CALLS "disable-tail-calls",
    NO_JUMP_TABLES "no-jump-tables",
    PATCHABLE_ENTRY "patchable-function-entry",
    PATCHABLE_PREFIX "patchable-function-prefix",
    PROBE_STACK "probe-stack",
    STACK_REALIGN "stackrealign",
    TARGET_CPU "target-cpu",
    TARGET_FEATURES "target-features",
    // Synchronization scopes.
    SINGLE_THREAD "singlethread",
}

/// Other names that nearly every bitcode file or C function has, so that a small module need not
/// enter them: kinds of metadata, tags of bundles, and string attributes.
const COMMON: &str = "\
    fpmath tbaa.struct llvm.mem.parallel_loop_access dereferenceable dereferenceable_or_null \
    invariant.group align section_prefix absolute_symbol callees irr_loop llvm.access.group callback \
    llvm.preserve.access.index vcall_visibility annotation nosanitize func_sanitize memprof callsite \
    kcfi_type pcsections DIAssignID coro.outside.frame mmra noalias.addrspace callee_type nofree \
    captures alloc_token implicit.ref heapallocsite \
    cfguardtarget clang.arc.attachedcall ptrauth kcfi convergencectrl deactivation-symbol \
    min-legal-vector-width no-trapping-math stack-protector-buffer-size tune-cpu";

/// The strings of a module.
pub struct Names(pub(super) Interner<Name, Arc<[u8]>>);

impl Default for Names {
    fn default() -> Self {
        static PRESET: LazyLock<Preset<Name, Arc<[u8]>>> = LazyLock::new(|| {
            let names = KNOWN.iter().copied().chain(COMMON.split(' '));
            names.map(|it| it.as_bytes().into()).collect()
        });
        Self(Interner::new(&PRESET))
    }
}

impl Names {
    pub fn intern(&self, text: impl AsRef<[u8]>) -> Name {
        self.0.intern_borrowed(text.as_ref())
    }

    pub fn find(&self, text: impl AsRef<[u8]>) -> Option<Name> {
        self.0.find(text.as_ref())
    }

    /// The name for a message, or to parse as a number or keyword.
    pub fn text(&self, name: Name) -> std::borrow::Cow<'_, str> {
        // The strict check is several times quicker.
        let lossy = |_| String::from_utf8_lossy(&self[name]);
        str::from_utf8(&self[name]).map_or_else(lossy, Into::into)
    }
}

impl Index<Name> for Names {
    type Output = [u8];

    #[inline]
    fn index(&self, name: Name) -> &[u8] {
        &self.0[name]
    }
}
