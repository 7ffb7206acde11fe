//! Compiles into this process's memory.

mod announce;
mod link;
mod loaded;
mod memory;
mod thread_local;

use std::ffi::CString;
use std::sync::Mutex;

use announce::{DebugObject, UnwindTable};
pub use loaded::Loaded;
use memory::Stock;
use sheaf_core::ir::{Linkage, Module, TlsModel, Visibility};

use crate::compile::compile_with;
use crate::{CodeModel, Emit, Error, Input, Options, Pipeline, RelocationModel};

type Resolver = dyn Fn(&str) -> Option<*const u8> + Send + Sync;

/// Compiles modules into memory that is never writable and executable at once.
///
/// It may be used from several threads at a time. Each module stands alone: to let one call
/// another, return the address from the resolver.
///
/// ```
/// let input = sheaf::Input::bytes("answer", "define i32 @answer() { ret i32 42 }");
/// let loaded = sheaf::Jit::default().compile(input)?;
/// // SAFETY: this is the function's type, and `loaded` outlives the call.
/// let answer: extern "C" fn() -> i32 = unsafe { loaded.function("answer") }.unwrap();
/// assert_eq!(answer(), 42);
/// # Ok::<(), sheaf::Error>(())
/// ```
pub struct Jit {
    options: Options,
    resolver: Box<Resolver>,
    stock: Stock,
    writes_perf_map: bool,
    tells_debugger: bool,
}

/// Runs [`Pipeline::light`] and the optimizing back end, for the processor that this runs on.
impl Default for Jit {
    fn default() -> Self {
        let mut options = Options {
            pipeline: Pipeline::light(),
            ..Options::default()
        };
        options.code.features = crate::target::host_features();
        Self::new(options)
    }
}

impl Jit {
    /// What `options` say about the kind of output and where it may be loaded does not apply.
    pub fn new(mut options: Options) -> Self {
        options.emit = Emit::Object;
        options.code.relocation_model = RelocationModel::Pic;
        options.code.code_model = Some(CodeModel::Small);
        options.code.patchable_entries = true;
        Self {
            options,
            resolver: Box::new(|_| None),
            stock: Stock::default(),
            writes_perf_map: false,
            tells_debugger: false,
        }
    }

    /// Asks `resolver` for the address of each symbol that a module uses and does not define. Where
    /// it gives `None`, the process's dynamic symbols are searched, such as `memcpy`.
    pub fn with_resolver(
        mut self,
        resolver: impl Fn(&str) -> Option<*const u8> + Send + Sync + 'static,
    ) -> Self {
        self.resolver = Box::new(resolver);
        self
    }

    /// Lists each function in `/tmp/perf-PID.map`, where `perf report` looks for names.
    pub fn with_perf_map(mut self, is_on: bool) -> Self {
        self.writes_perf_map = is_on;
        self
    }

    /// Lets gdb see the symbols and the debug information of each module.
    pub fn with_debugger(mut self, is_on: bool) -> Self {
        self.tells_debugger = is_on;
        self
    }

    /// Compiles and loads a module, and registers its unwind tables. None of its code runs yet.
    pub fn compile(&self, input: impl Into<Input>) -> Result<Loaded, Error> {
        let (input, options) = (input.into(), &self.options);
        let name = input.name.clone();
        let object = options.in_pool(|| compile_with(input, options, assume_nothing_near))?;
        let loaded = self.load(&name, object);
        loaded.map_err(|reason| Error::about(&name, "cannot load", reason))
    }

    fn load(&self, name: &str, mut object: Vec<u8>) -> Result<Loaded, Box<dyn std::error::Error>> {
        let resolve = |name: &str| {
            let address = (self.resolver)(name).or_else(|| process_symbol(name));
            address.map(<*const u8>::expose_provenance)
        };
        let image = link::link(&object, &self.stock, &resolve)?;
        if self.writes_perf_map {
            let functions = image.symbols.iter().filter(|(_, it)| it.is_function);
            announce::write_perf_map(functions.map(|(name, it)| (&**name, it.addresses.clone())))?;
        }
        if self.tells_debugger {
            image.record_addresses(&mut object)?;
        }
        let unwind_table = image.section(".eh_frame").filter(|it| !it.is_empty());
        Ok(Loaded {
            // SAFETY: the linker ends the table, and `Loaded` drops this before the image.
            _unwind_table: unwind_table.map(|it| unsafe { UnwindTable::register(it.start) }),
            _debug_object: self.tells_debugger.then(|| DebugObject::register(object)),
            image,
            name: name.to_owned(),
            far_branches: Mutex::default(),
        })
    }
}

/// A module may have been written for an executable. Here, what it imports can lie anywhere, its
/// thread-local variables have no fixed place, and nothing can take the place of what it defines.
fn assume_nothing_near(module: &mut Module) {
    for global in module.globals.in_order(&module.names) {
        let info = &mut module.globals[global];
        info.thread_local = info.thread_local.map(|_| TlsModel::GeneralDynamic);
        info.dso_local = !info.is_declaration() && info.linkage != Linkage::AvailableExternally;
        if !info.dso_local {
            info.visibility = Visibility::Default;
        }
    }
    let (names, metadata) = (&module.names, &module.metadata);
    let key = |flag| metadata.as_string((*metadata.members(flag).get(1)?)?);
    for (name, flags) in &mut module.named_metadata {
        if &names[*name] == b"llvm.module.flags" {
            flags.retain(|&flag| key(flag).is_none_or(|key| &names[key] != b"PIE Level"));
        }
    }
}

fn process_symbol(name: &str) -> Option<*const u8> {
    unsafe extern "C" {
        fn at_quick_exit();
    }
    // glibc has these only in a static archive.
    let address = match name {
        "atexit" => libc::atexit as *const u8,
        "at_quick_exit" => at_quick_exit as *const u8,
        "pthread_atfork" => libc::pthread_atfork as *const u8,
        // SAFETY: the name ends in a NUL.
        _ => unsafe { libc::dlsym(libc::RTLD_DEFAULT, CString::new(name).ok()?.as_ptr()).cast() },
    };
    (!address.is_null()).then_some(address)
}
