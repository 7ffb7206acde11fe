//! What all functions share, and a whole program.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::{
    AttributeKind, AttributeSet, Attributes, Body, Comdat, ComdatInfo, Constant, ConstantId,
    FunctionInfo, GcStrategy, Global, GlobalInfo, GlobalKind, Globals, Inst, Intrinsic, Linkage,
    Metadata, MetadataStore, Name, Names, Type, Types, Value,
};
use crate::store::{Column, Handle, Interner, Preset};

/// A module without its function bodies.
pub struct Module {
    pub names: Names,
    pub types: Types,
    pub(super) constants: Interner<ConstantId, Constant>,
    pub attributes: Attributes,
    pub metadata: MetadataStore,
    pub globals: Globals,
    pub comdats: Column<Comdat, ComdatInfo>,
    /// The identified structs, in source order.
    pub named_types: Vec<Type>,
    pub named_metadata: Vec<(Name, Vec<Metadata>)>,
    pub source_filename: Option<Name>,
    pub data_layout: Option<Name>,
    pub triple: Option<Name>,
    /// `module asm`, each line ended by a newline.
    pub assembly: Vec<u8>,
    pub strategies: Cow<'static, [GcStrategy]>,
}

impl Default for Module {
    fn default() -> Self {
        static CONSTANTS: LazyLock<Preset<ConstantId, Constant>> = LazyLock::new(|| {
            let nulls = [Type::PTR, Type::PTR1].map(Constant::Zero);
            let scalars = (0..=Type::DOUBLE.index()).map(Type::new);
            let undefined = scalars.flat_map(|ty| [Constant::Undef(ty), Constant::Poison(ty)]);
            undefined.chain(nulls).collect()
        });
        Self {
            names: Names::default(),
            types: Types::default(),
            constants: Interner::new(&CONSTANTS),
            attributes: Attributes::default(),
            metadata: MetadataStore::default(),
            globals: Globals::default(),
            comdats: Column::default(),
            named_types: Vec::new(),
            named_metadata: Vec::new(),
            source_filename: None,
            data_layout: None,
            triple: None,
            assembly: Vec::new(),
            strategies: GcStrategy::built_in().into(),
        }
    }
}

impl Module {
    /// A reader calls this once it has read the top level.
    pub(crate) fn settle_tables(&mut self) {
        self.types.0.settle();
        self.constants.settle();
        self.attributes.sets.settle();
        self.attributes.lists.settle();
    }

    /// Makes room for the names, constants, types and attributes that come with `count` globals.
    pub(crate) fn expect_globals(&mut self, count: usize) {
        self.names.0.reserve(count);
        self.constants.reserve(count);
        self.types.0.reserve(count / 4);
        self.attributes.lists.reserve(count / 4);
    }

    #[inline]
    pub fn type_of(&self, body: &Body, value: Value) -> Type {
        match value.as_inst() {
            Some(inst) => body.ty(inst),
            None => self.constant_type(value),
        }
    }

    /// For a global that is known to be a function.
    #[inline]
    pub fn function(&self, global: Global) -> &FunctionInfo {
        self.globals[global].as_function().expect("a function")
    }

    /// The attributes of a function itself, as opposed to its result and parameters.
    #[inline]
    pub fn function_attributes(&self, function: Global) -> AttributeSet {
        self.attributes[self.function(function).attributes].function
    }

    #[inline]
    pub fn function_has(&self, function: Global, kind: AttributeKind) -> bool {
        self.attributes
            .function_has(self.function(function).attributes, kind)
    }

    /// The value of a function's string attribute that is a number.
    pub fn function_number(&self, function: Global, key: Name) -> Option<u32> {
        let value = (self.attributes).string(self.function_attributes(function), key)?;
        self.names.text(value).parse().ok()
    }

    /// The function's strategy, if it names one that is known.
    pub fn strategy_of(&self, function: Global) -> Option<&GcStrategy> {
        let name = &self.names[self.function(function).gc?];
        self.strategies
            .iter()
            .find(|strategy| strategy.name.as_bytes() == name)
    }

    /// The keys and values of `!llvm.module.flags`.
    pub fn flags(&self) -> impl Iterator<Item = (Name, Metadata)> {
        let is_list = |it: &&(Name, _)| &self.names[it.0] == b"llvm.module.flags";
        let list = self.named_metadata.iter().find(is_list);
        let entries = list.into_iter().flat_map(|(_, entries)| entries);
        entries.filter_map(|&entry| match *self.metadata.members(entry) {
            [_, Some(key), Some(value)] => Some((self.metadata.as_string(key)?, value)),
            _ => None,
        })
    }

    /// The value of a module flag, if it is an integer.
    pub fn flag(&self, key: &str) -> Option<u64> {
        let (_, value) = self
            .flags()
            .find(|it| &self.names[it.0] == key.as_bytes())?;
        self.as_unsigned(self.metadata.as_constant(value)?)
    }

    /// Whether a definition that behaves differently may take the place of this one.
    pub fn is_interposable(&self, global: Global) -> bool {
        let info = &self.globals[global];
        info.linkage.is_interposable()
            || info.linkage == Linkage::External
                && !info.is_dso_local()
                && self.flag("SemanticInterposition").is_some_and(|it| it != 0)
    }

    pub fn find_global(&self, symbol: impl AsRef<[u8]>) -> Option<Global> {
        self.globals.find(self.names.find(symbol)?)
    }

    /// The global's name, which is empty if it has none.
    pub fn symbol(&self, global: Global) -> &[u8] {
        &self.names[self.globals[global].name.unwrap_or(Name::EMPTY)]
    }

    /// The global as a message names it.
    pub fn display_global(&self, global: Global) -> String {
        match self.globals[global].name {
            Some(name) => format!("@{}", self.names.text(name).escape_debug()),
            None => "an unnamed global".into(),
        }
    }

    /// The global called `symbol`, declared as a plain C function of type `ty` if there is none.
    pub fn declare_function(&self, symbol: impl AsRef<[u8]>, ty: Type) -> Global {
        let make = || GlobalInfo::new(None, ty, GlobalKind::Function(FunctionInfo::default()));
        self.globals
            .declare(&self.names, self.names.intern(symbol), make)
    }

    /// Declares the overload of `intrinsic` whose function type is `ty`.
    pub fn declare_intrinsic(&self, intrinsic: Intrinsic, overloads: &[Type], ty: Type) -> Global {
        let mut symbol = self.intrinsic_symbol(intrinsic, overloads);
        loop {
            // Nothing checks a declaration that is never called, so the name may be misused.
            let global = self.declare_function(&symbol, ty);
            let info = &self.globals[global];
            if info.value_type == ty && info.as_function().is_some() {
                return global;
            }
            symbol.extend(b".0");
        }
    }

    /// The function that a call names directly. Its type may differ from the call's.
    #[inline]
    pub fn direct_callee(&self, body: &Body, call: Inst) -> Option<Global> {
        body.callee(call)
            .as_global()
            .filter(|&it| self.globals[it].as_function().is_some())
    }

    /// The intrinsic that any instruction calls.
    #[inline]
    pub fn intrinsic(&self, body: &Body, inst: Inst) -> Option<Intrinsic> {
        if !body.opcode(inst).is_call() {
            return None;
        }
        self.globals[body.callee(inst).as_global()?]
            .as_function()?
            .intrinsic
    }

    /// The member of a `!tbaa` type that holds `offset`, and the offset within that member.
    /// A type is a name, then pairs of a member and its offset. A scalar's one member is its parent.
    pub fn tbaa_member(&self, ty: Metadata, offset: u64) -> Option<(Metadata, u64)> {
        let number = |node: Option<Metadata>| self.as_unsigned(self.metadata.as_constant(node?)?);
        match self.metadata.members(ty).get(1..)? {
            &[parent] => Some((parent?, offset)),
            fields => {
                let (fields, _) = fields.as_chunks();
                let starts_before = |&[_, start]: &[_; 2]| number(start) <= Some(offset);
                let [member, start] =
                    fields[fields.partition_point(starts_before).checked_sub(1)?];
                Some((member?, offset.checked_sub(number(start)?)?))
            }
        }
    }

    /// The `!prof` weights of a terminator or `select`, in the order of its successors.
    pub fn branch_weights(&self, body: &Body, inst: Inst) -> Option<impl Iterator<Item = u64>> {
        let (&tag, weights) = self
            .metadata
            .members(body.attachment(inst, Name::PROF)?)
            .split_first()?;
        let weight =
            |node: &Option<Metadata>| self.as_unsigned(self.metadata.as_constant((*node)?)?);
        (self.metadata.as_string(tag?)? == Name::BRANCH_WEIGHTS)
            .then(|| weights.iter().filter_map(weight))
    }
}

/// A module with its bodies.
#[derive(Default)]
pub struct Program {
    pub module: Module,
    pub bodies: Bodies,
}

/// The body of each function that has one.
#[derive(Default)]
pub struct Bodies(Column<Global, Option<Box<Body>>>);

impl Bodies {
    pub fn insert(&mut self, body: impl Into<Box<Body>>) {
        let body = body.into();
        let function = body.function();
        if function.index() >= self.0.len() {
            self.0.resize(function.index() + 1, None);
        }
        self.0[function] = Some(body);
    }

    pub fn get(&self, function: Global) -> Option<&Body> {
        self.0.get(function)?.as_deref()
    }

    pub fn get_mut(&mut self, function: Global) -> Option<&mut Body> {
        self.0
            .values_mut()
            .get_mut(function.index())?
            .as_deref_mut()
    }

    pub fn take(&mut self, function: Global) -> Option<Body> {
        self.take_boxed(function).map(|body| *body)
    }

    /// As `take`, without moving the body.
    pub fn take_boxed(&mut self, function: Global) -> Option<Box<Body>> {
        self.0.values_mut().get_mut(function.index())?.take()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Body> {
        self.0.values().iter().filter_map(Option::as_deref)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        self.0
            .values_mut()
            .iter_mut()
            .filter_map(Option::as_deref_mut)
    }
}

impl<B: Into<Box<Body>>> FromIterator<B> for Bodies {
    fn from_iter<I: IntoIterator<Item = B>>(items: I) -> Self {
        let mut bodies = Self::default();
        items.into_iter().for_each(|body| bodies.insert(body));
        bodies
    }
}
