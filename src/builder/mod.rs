//! Makes IR in memory, with no text.
//!
//! A [`ModuleBuilder`] is shared by reference, so several threads can declare and define at once,
//! and the result does not depend on their timing. Operations return values and not results: the
//! first misuse is remembered, and [`ModuleBuilder::define`] returns it with the place in your
//! source that caused it.
//!
//! ```
//! use sheaf::builder::{ModuleBuilder, Predicate, Signature, Type};
//!
//! let module = ModuleBuilder::new("triangle");
//! let triangle = module.declare("triangle", &Signature::new([Type::I64], Type::I64))?;
//! module.define(triangle, |b| {
//!     let (zero, one) = (b.int(Type::I64, 0), b.int(Type::I64, 1));
//!     let (count, total) = (b.variable(b.parameter(0)), b.variable(zero));
//!     let [test, step, done] = [b.block(), b.block(), b.block()];
//!     b.jump(test);
//!
//!     b.enter(test);
//!     b.branch(b.compare(Predicate::Sgt, b.get(count), zero), step, done);
//!
//!     b.enter(step);
//!     b.set(total, b.add(b.get(total), b.get(count)));
//!     b.set(count, b.sub(b.get(count), one));
//!     b.jump(test);
//!
//!     b.enter(done);
//!     b.ret(b.get(total));
//! })?;
//!
//! let loaded = sheaf::Jit::default().compile(module)?;
//! // SAFETY: this is the function's type, and `loaded` outlives the call.
//! let triangle: extern "C" fn(i64) -> i64 = unsafe { loaded.function("triangle") }.unwrap();
//! assert_eq!(triangle(100), 5050);
//! # Ok::<(), sheaf::Error>(())
//! ```

mod calls;
mod function;
mod operations;
mod types;
mod variables;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use calls::Callee;
pub use function::{Block, FunctionBuilder, Value};
use sheaf_core::ir::{
    self, Align, Attribute, AttributeKind, Bodies, Constant, FunctionInfo, GlobalInfo, GlobalKind,
    Linkage, Name, Program, VariableInfo,
};
pub use sheaf_core::ir::{Convention, Ordering, Predicate, RmwOperation};
pub use types::{Signature, Type};
pub use variables::Variable;

use crate::input::Form;
use crate::{Error, Input};

/// A module under construction. Pass it wherever an [`Input`] is wanted.
pub struct ModuleBuilder {
    name: String,
    owner: Owner,
    /// A module is too large to move. The bodies join it at the end.
    program: Box<Program>,
    bodies: Mutex<Bodies>,
}

/// A function or variable of one module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    owner: Owner,
    global: ir::Global,
}

/// Marks the handles of one builder, so that no other takes them for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Owner(u64);

impl Owner {
    fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// What can be said of a function besides its signature.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties<'a> {
    /// The name of its [`GcStrategy`](crate::GcStrategy). It then gets polls and stack maps.
    pub gc: Option<&'a str>,
    /// Only this module calls it, so it may vanish once it is inlined.
    pub is_internal: bool,
    /// `Some` overrides the inliner's judgement.
    pub is_inlined: Option<bool>,
    /// It is seldom called, so the paths to it are laid out of the way.
    pub is_cold: bool,
    /// It never collects or deoptimizes, so a call of it is no safepoint.
    pub is_gc_leaf: bool,
    /// The routine that the unwinder asks about its landing pads.
    pub personality: Option<Symbol>,
}

impl ModuleBuilder {
    /// An empty module. Messages call it `name`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            owner: Owner::unique(),
            program: Box::default(),
            bodies: Mutex::default(),
        }
    }

    /// Declares a function, which comes from outside unless it is also defined. Declaring it again
    /// in the same way gives the same symbol.
    pub fn declare(&self, name: &str, signature: &Signature) -> Result<Symbol, Error> {
        self.declare_with(name, signature, &Properties::default())
    }

    /// As [`ModuleBuilder::declare`], with more to say about the function.
    pub fn declare_with(
        &self,
        name: &str,
        signature: &Signature,
        properties: &Properties<'_>,
    ) -> Result<Symbol, Error> {
        let ir::Module {
            names, attributes, ..
        } = self.module();
        let call = signature.lower(self.module());
        let call = call.map_err(|reason| self.refusal(name, reason))?;
        let flags = [
            (
                properties.is_inlined == Some(true),
                AttributeKind::AlwaysInline,
            ),
            (
                properties.is_inlined == Some(false),
                AttributeKind::NoInline,
            ),
            (properties.is_cold, AttributeKind::Cold),
        ];
        let flags = flags
            .into_iter()
            .filter(|it| it.0)
            .map(|it| Attribute::Flag(it.1));
        let leaf = properties.is_gc_leaf.then_some(Attribute::String {
            key: Name::GC_LEAF_FUNCTION,
            value: Name::EMPTY,
        });
        let personality = properties.personality.map(|it| self.global(it)).transpose();
        let function = FunctionInfo {
            convention: call.convention,
            attributes: attributes
                .with_function(call.attributes, attributes.set(flags.chain(leaf))),
            gc: properties.gc.map(|gc| names.intern(gc)),
            personality: personality
                .map_err(|it| self.refusal(name, it))?
                .map(Into::into),
            ..FunctionInfo::default()
        };
        let mut info = GlobalInfo::new(None, call.function_type, GlobalKind::Function(function));
        if properties.is_internal {
            info.linkage = Linkage::Internal;
        }
        self.add(name, info)
    }

    /// Declares a variable that comes from outside.
    pub fn import_data(&self, name: &str) -> Result<Symbol, Error> {
        let kind = GlobalKind::Variable(VariableInfo::default());
        self.add(name, GlobalInfo::new(None, ir::Type::I8, kind))
    }

    /// Defines a variable that starts out as `bytes`, aligned for any [`Type`].
    pub fn data(&self, name: &str, bytes: &[u8]) -> Result<Symbol, Error> {
        self.add(name, self.variable(bytes, false))
    }

    /// As [`ModuleBuilder::data`], for bytes that never change.
    pub fn constant_data(&self, name: &str, bytes: &[u8]) -> Result<Symbol, Error> {
        self.add(name, self.variable(bytes, true))
    }

    /// Gives `function` the body that `build` makes, starting in its entry block.
    ///
    /// After an error the function is still undefined, and may be defined again.
    pub fn define(
        &self,
        function: Symbol,
        build: impl FnOnce(&FunctionBuilder<'_>),
    ) -> Result<(), Error> {
        let refuse = |reason: &str| Error::about(&self.name, "cannot define", reason);
        let global = self.global(function).map_err(refuse)?;
        let name = || self.module().display_global(global);
        if self.module().globals[global].as_function().is_none() {
            return Err(refuse(&format!("{} is no function", name())));
        }
        let builder = FunctionBuilder::new(self, global);
        build(&builder);
        let body = builder
            .finish()
            .map_err(|it| Error::locate(&self.name, &[], it))?;
        let mut bodies = self.bodies();
        if bodies.get(global).is_some() {
            return Err(refuse(&format!("{} has a body already", name())));
        }
        bodies.insert(body);
        Ok(())
    }

    fn variable(&self, bytes: &[u8], is_constant: bool) -> GlobalInfo {
        let ty = self.module().types.array(ir::Type::I8, bytes.len() as u64);
        let bytes = bytes.into();
        let variable = VariableInfo {
            initializer: Some(self.module().intern(Constant::Data { ty, bytes })),
            is_constant,
            ..VariableInfo::default()
        };
        GlobalInfo {
            align: Some(Align::of(16)),
            ..GlobalInfo::new(None, ty, GlobalKind::Variable(variable))
        }
    }

    fn add(&self, name: &str, info: GlobalInfo) -> Result<Symbol, Error> {
        if name.is_empty() || name.contains('\0') {
            return Err(self.refusal(name, "a symbol needs a name without NUL"));
        }
        let (module, wanted) = (self.module(), essence(&info));
        let global = (module.globals).declare(&module.names, module.names.intern(name), || info);
        if essence(&module.globals[global]) != wanted {
            return Err(self.refusal(name, "it was declared in another way before"));
        }
        let owner = self.owner;
        Ok(Symbol { owner, global })
    }

    fn global(&self, symbol: Symbol) -> Result<ir::Global, &'static str> {
        let is_ours = symbol.owner == self.owner;
        is_ours
            .then_some(symbol.global)
            .ok_or("the symbol belongs to another module")
    }

    fn module(&self) -> &ir::Module {
        &self.program.module
    }

    fn bodies(&self) -> MutexGuard<'_, Bodies> {
        self.bodies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refusal(&self, symbol: &str, reason: &str) -> Error {
        let action = format!("cannot declare @{}", symbol.escape_debug());
        Error::about(&self.name, &action, reason)
    }
}

/// All that the builder can say of a global.
fn essence(info: &GlobalInfo) -> impl Eq + use<> {
    let function = info.as_function();
    let function = function.map(|it| (it.convention, it.attributes, it.gc, it.personality));
    let variable = info
        .as_variable()
        .map(|it| (it.initializer, it.is_constant));
    (info.value_type, info.linkage, function, variable)
}

impl From<ModuleBuilder> for Input {
    fn from(builder: ModuleBuilder) -> Self {
        let (mut program, defined) = (builder.program, builder.bodies.into_inner());
        let Program { module, bodies } = &mut *program;
        *bodies = defined.unwrap_or_else(PoisonError::into_inner);
        module.globals.settle(&module.names);
        for body in bodies.iter() {
            let function = module.globals[body.function()].as_function_mut();
            function.expect("`define` checks it").has_body = true;
        }
        Self {
            name: builder.name,
            form: Form::Built(program),
        }
    }
}
