//! Functions, variables, aliases and ifuncs, as the rest of the module sees them.

use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::{
    Align, Attachment, AttributeList, AttributeSet, Convention, Intrinsic, Name, Names, Type, Value,
};
use crate::Origin;
use crate::store::{Handle, reserve_shared, shared_map};

crate::handle! {
    /// A function, variable, alias or ifunc.
    pub struct Global;
    pub struct Comdat;
}

crate::keywords! {
    #[derive(Default)]
    pub enum Linkage {
        #[default]
        External "external" = 0,
        Private "private" = 9,
        Internal "internal" = 3,
        AvailableExternally "available_externally" = 12,
        LinkOnce "linkonce" = 18,
        LinkOnceOdr "linkonce_odr" = 19,
        Weak "weak" = 16,
        WeakOdr "weak_odr" = 17,
        Common "common" = 8,
        Appending "appending" = 2,
        ExternWeak "extern_weak" = 7,
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether the linker may choose a definition that behaves differently.
    pub fn is_interposable(self) -> bool {
        matches!(
            self,
            Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak
        )
    }

    /// Whether a definition may be dropped when its module does not use it.
    pub fn is_discardable(self) -> bool {
        self.is_local()
            || matches!(
                self,
                Self::LinkOnce | Self::LinkOnceOdr | Self::AvailableExternally
            )
    }
}

crate::keywords! {
    #[derive(Default)]
    pub enum Visibility {
        #[default]
        Default "default" = 0,
        Hidden "hidden" = 1,
        Protected "protected" = 2,
    }
}

crate::keywords! {
    pub enum DllStorage {
        Import "dllimport" = 1,
        Export "dllexport" = 2,
    }
}

crate::keywords! {
    pub enum UnnamedAddress {
        Global "unnamed_addr" = 1,
        Local "local_unnamed_addr" = 2,
    }
}

crate::keywords! {
    /// From the most general model to the least.
    pub enum TlsModel {
        GeneralDynamic "generaldynamic" = 1,
        LocalDynamic "localdynamic" = 2,
        InitialExec "initialexec" = 3,
        LocalExec "localexec" = 4,
    }
}

crate::keywords! {
    pub enum ComdatSelection {
        Any "any" = 1,
        ExactMatch "exactmatch" = 2,
        Largest "largest" = 3,
        NoDeduplicate "nodeduplicate" = 4,
        SameSize "samesize" = 5,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ComdatInfo {
    pub name: Name,
    pub selection: ComdatSelection,
}

/// Everything about a global but a function's body.
#[derive(Clone, Debug)]
pub struct GlobalInfo {
    /// `None` for one that has only a number, as `@0` does. [`Globals::rename`] changes it.
    pub name: Option<Name>,
    pub kind: GlobalKind,
    /// A function's type, or the type of a variable's contents.
    pub value_type: Type,
    /// The type of its address.
    pub pointer_type: Type,
    pub linkage: Linkage,
    pub visibility: Visibility,
    /// As written. Local linkage and a visibility other than the default imply it.
    pub dso_local: bool,
    pub dll_storage: Option<DllStorage>,
    pub unnamed_address: Option<UnnamedAddress>,
    pub thread_local: Option<TlsModel>,
    pub align: Option<Align>,
    pub section: Option<Name>,
    pub partition: Option<Name>,
    pub comdat: Option<Comdat>,
    pub attachments: GlobalAttachments,
    pub origin: Origin,
}

/// The metadata on a global, which acts as a `Vec`. Bitcode keeps that of a defined function with
/// its body, so there it is empty until the body has been read.
#[derive(Clone, Debug, Default)]
pub struct GlobalAttachments(OnceLock<Vec<Attachment>>);

impl GlobalAttachments {
    /// Gives a global its attachments through `&`, unless it has some.
    pub fn supply(&self, attachments: Vec<Attachment>) {
        self.0.get_or_init(|| attachments);
    }
}

impl From<Vec<Attachment>> for GlobalAttachments {
    fn from(attachments: Vec<Attachment>) -> Self {
        Self(attachments.into())
    }
}

impl Deref for GlobalAttachments {
    type Target = Vec<Attachment>;

    fn deref(&self) -> &Self::Target {
        self.0.get().unwrap_or(const { &Vec::new() })
    }
}

impl DerefMut for GlobalAttachments {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0.get_or_init(Vec::new);
        self.0.get_mut().expect("just filled")
    }
}

impl<'a> IntoIterator for &'a GlobalAttachments {
    type Item = &'a Attachment;
    type IntoIter = std::slice::Iter<'a, Attachment>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[derive(Clone, Debug)]
pub enum GlobalKind {
    Function(FunctionInfo),
    Variable(VariableInfo),
    Alias { target: Value },
    Ifunc { resolver: Value },
}

#[derive(Clone, Debug)]
pub struct FunctionInfo {
    pub has_body: bool,
    pub convention: Convention,
    pub attributes: AttributeList,
    /// [`Globals`] sets this from the name.
    pub intrinsic: Option<Intrinsic>,
    pub gc: Option<Name>,
    pub personality: Option<Value>,
    pub prefix: Option<Value>,
    pub prologue: Option<Value>,
}

impl Default for FunctionInfo {
    fn default() -> Self {
        Self {
            has_body: false,
            convention: Convention::C,
            attributes: AttributeList::EMPTY,
            intrinsic: None,
            gc: None,
            personality: None,
            prefix: None,
            prologue: None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct VariableInfo {
    pub initializer: Option<Value>,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub attributes: AttributeSet,
    pub code_model: Option<Name>,
    /// One bit for each [`SanitizerMark`].
    pub sanitizer_marks: u8,
}

crate::keywords! {
    /// In the order of bitcode's bits.
    pub enum SanitizerMark {
        NoAddress "no_sanitize_address",
        NoHwAddress "no_sanitize_hwaddress",
        MemTag "sanitize_memtag",
        DynamicInit "sanitize_address_dyninit",
    }
}

impl Default for VariableInfo {
    fn default() -> Self {
        Self {
            initializer: None,
            is_constant: false,
            externally_initialized: false,
            attributes: AttributeSet::EMPTY,
            code_model: None,
            sanitizer_marks: 0,
        }
    }
}

impl GlobalInfo {
    /// An external global with nothing else said of it.
    pub fn new(name: Option<Name>, value_type: Type, kind: GlobalKind) -> Self {
        Self {
            name,
            kind,
            value_type,
            pointer_type: Type::PTR,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            dll_storage: None,
            unnamed_address: None,
            thread_local: None,
            align: None,
            section: None,
            partition: None,
            comdat: None,
            attachments: GlobalAttachments::default(),
            origin: Origin::UNKNOWN,
        }
    }

    #[inline]
    pub fn as_function(&self) -> Option<&FunctionInfo> {
        match &self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn as_function_mut(&mut self) -> Option<&mut FunctionInfo> {
        match &mut self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    #[inline]
    pub fn as_variable(&self) -> Option<&VariableInfo> {
        match &self.kind {
            GlobalKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(function) => !function.has_body,
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Alias { .. } | GlobalKind::Ifunc { .. } => false,
        }
    }

    /// Whether the symbol resolves inside the executable or library that this module joins.
    #[inline]
    pub fn is_dso_local(&self) -> bool {
        self.dso_local
            || self.linkage.is_local()
            || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    /// The constants that the global itself holds: an initializer, a personality and the like.
    pub fn operands(&self) -> impl Iterator<Item = Value> + use<> {
        let operands = match &self.kind {
            GlobalKind::Function(it) => [it.personality, it.prefix, it.prologue],
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            GlobalKind::Alias { target: value } | GlobalKind::Ifunc { resolver: value } => {
                [Some(*value), None, None]
            }
        };
        operands.into_iter().flatten()
    }
}

/// The globals of a module.
///
/// Workers may `declare` more through `&`. The handles of those depend on timing, so they are listed
/// after the others, by name.
pub struct Globals {
    settled: Vec<Settled>,
    /// Their handles continue those of `settled`.
    late: boxcar::Vec<GlobalInfo>,
    /// The settled globals that were not removed, in source order.
    order: Vec<Global>,
    by_name: DashMap<Name, Global, FxBuildHasher>,
    /// Whether any was ever amended. Asking each global would touch one more cache line.
    is_amended: AtomicBool,
    intrinsics: Intrinsics,
}

/// Which intrinsics have a declaration.
struct Intrinsics([AtomicBool; Intrinsic::Other as usize + 1]);

impl Default for Intrinsics {
    fn default() -> Self {
        Self([const { AtomicBool::new(false) }; _])
    }
}

impl Intrinsics {
    /// Tells a function which intrinsic its name makes it.
    fn recognize(&self, names: &Names, info: &mut GlobalInfo) {
        if let GlobalKind::Function(function) = &mut info.kind {
            function.intrinsic = info.name.and_then(|it| Intrinsic::from_symbol(&names[it]));
        }
        self.note(info);
    }

    fn note(&self, info: &GlobalInfo) {
        if let Some(intrinsic) = info.as_function().and_then(|it| it.intrinsic) {
            self.0[intrinsic as usize].store(true, Relaxed);
        }
    }
}

/// A global, and what [`Globals::amend`] has put in its place.
struct Settled {
    info: GlobalInfo,
    amended: OnceLock<Box<Settled>>,
}

impl Settled {
    fn new(info: GlobalInfo) -> Self {
        let amended = OnceLock::new();
        Self { info, amended }
    }

    #[inline]
    fn latest(&self) -> &Self {
        let mut latest = self;
        while let Some(next) = latest.amended.get() {
            latest = next;
        }
        latest
    }

    fn info_mut(&mut self) -> &mut GlobalInfo {
        while let Some(next) = self.amended.take() {
            *self = *next;
        }
        &mut self.info
    }
}

impl Default for Globals {
    fn default() -> Self {
        Self {
            settled: Vec::new(),
            late: boxcar::Vec::new(),
            order: Vec::new(),
            by_name: shared_map(),
            is_amended: false.into(),
            intrinsics: Intrinsics::default(),
        }
    }
}

impl Globals {
    /// Makes room for `count` more.
    pub fn reserve(&mut self, count: usize) {
        self.settled.reserve(count);
        self.order.reserve(count);
        reserve_shared(&mut self.by_name, count);
    }

    /// Adds a global at the end, or returns the one that has its name as the error.
    pub fn add(&mut self, names: &Names, mut info: GlobalInfo) -> Result<Global, Global> {
        self.settle(names);
        let global = Global::new(self.settled.len());
        if let Some(name) = info.name {
            let holder = *self.by_name.entry(name).or_insert(global);
            if holder != global {
                return Err(holder);
            }
        }
        self.intrinsics.recognize(names, &mut info);
        self.settled.push(Settled::new(info));
        self.order.push(global);
        Ok(global)
    }

    /// The global called `name`, which `make` describes if there is none yet. Every worker must
    /// describe one name in the same way.
    pub fn declare(&self, names: &Names, name: Name, make: impl FnOnce() -> GlobalInfo) -> Global {
        self.find(name).unwrap_or_else(|| {
            let mut info = GlobalInfo {
                name: Some(name),
                ..make()
            };
            self.intrinsics.recognize(names, &mut info);
            let push = || Global::new(self.settled.len() + self.late.push(info));
            *self.by_name.entry(name).or_insert_with(push)
        })
    }

    /// Lets the worker that owns a function's body change the function through `&`, as when it
    /// takes on an inlined callee's personality. Other workers may see either version until it is
    /// finished, so nothing that they ask of a callee may change.
    pub fn amend(&self, function: Global, change: impl FnOnce(&mut FunctionInfo)) {
        self.is_amended.store(true, Relaxed);
        let latest = self.settled[function.index()].latest();
        let mut info = latest.info.clone();
        change(info.as_function_mut().expect("a function"));
        let is_owner = latest.amended.set(Box::new(Settled::new(info))).is_ok();
        assert!(is_owner, "only one worker changes a function");
    }

    pub fn find(&self, name: Name) -> Option<Global> {
        self.by_name.get(&name).map(|entry| *entry)
    }

    /// False if no body can call `intrinsic`, which spares a pass its search. Another worker may
    /// make it true at any time.
    #[inline]
    pub fn declares(&self, intrinsic: Intrinsic) -> bool {
        self.intrinsics.0[intrinsic as usize].load(Relaxed)
    }

    /// Gives the late declarations their place in the order.
    pub fn settle(&mut self, names: &Names) {
        if !self.late.is_empty() {
            self.order = self.in_order(names);
            let late = std::mem::take(&mut self.late);
            self.settled.extend(late.into_iter().map(Settled::new));
        }
    }

    /// Every global, in an order that does not depend on timing.
    pub fn in_order(&self, names: &Names) -> Vec<Global> {
        let mut order = self.order.clone();
        order.extend((self.settled.len()..self.bound()).map(Global::new));
        order[self.order.len()..].sort_by_key(|&global| self[global].name.map(|it| &names[it]));
        order
    }

    /// The functions that have a body, in source order.
    pub fn defined_functions(&self) -> impl Iterator<Item = Global> {
        let has_body = |&it: &Global| self[it].as_function().is_some_and(|it| it.has_body);
        self.order.iter().copied().filter(has_body)
    }

    /// One more than the largest index in use, for sizing a column.
    pub fn bound(&self) -> usize {
        self.settled.len() + self.late.count()
    }

    /// Removes the globals that `keep` rejects. Nothing may refer to them any more.
    pub fn retain(&mut self, names: &Names, mut keep: impl FnMut(Global) -> bool) {
        self.settle(names);
        self.intrinsics = Intrinsics::default();
        self.order.retain(|&global| {
            let (kept, info) = (keep(global), self.settled[global.index()].info_mut());
            if kept {
                self.intrinsics.note(info);
            } else if let Some(name) = info.name {
                self.by_name.remove(&name);
            }
            kept
        });
    }

    /// `name` must be free.
    pub fn rename(&mut self, names: &Names, global: Global, name: Option<Name>) {
        if let Some(old) = std::mem::replace(&mut self[global].name, name) {
            self.by_name.remove(&old);
        }
        if let Some(name) = name {
            let holder = self.by_name.insert(name, global);
            assert!(holder.is_none(), "the name is taken");
        }
        self.settle(names);
        (self.intrinsics).recognize(names, self.settled[global.index()].info_mut());
    }
}

impl Index<Global> for Globals {
    type Output = GlobalInfo;

    #[inline]
    fn index(&self, global: Global) -> &GlobalInfo {
        match self.settled.get(global.index()) {
            Some(settled) if self.is_amended.load(Relaxed) => &settled.latest().info,
            Some(settled) => &settled.info,
            None => &self.late[global.index() - self.settled.len()],
        }
    }
}

impl IndexMut<Global> for Globals {
    fn index_mut(&mut self, global: Global) -> &mut GlobalInfo {
        match global.index().checked_sub(self.settled.len()) {
            Some(index) => self.late.get_mut(index).expect("a global of this module"),
            None => self.settled[global.index()].info_mut(),
        }
    }
}
