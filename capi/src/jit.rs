//! Compiling into memory.

use std::ffi::{CString, c_char, c_void};

use sheaf::{Jit, Loaded};

use crate::compile::SheafInput;
use crate::options::SheafOptions;
use crate::{Context, SheafError, array, attempt, contain, free, required, text};

/// Compiles modules into memory. Many threads may use it at once.
pub struct SheafJit(Jit);

/// A module that is ready to run.
pub struct SheafModule(pub(crate) Loaded);

/// Lists each function in `/tmp/perf-PID.map`.
pub const SHEAF_JIT_PERF_MAP: u32 = 1;
/// Lets gdb see the symbols and lines of each module.
pub const SHEAF_JIT_DEBUGGER: u32 = 2;

/// Gives the address of a symbol that a module does not define, or null to have the process's
/// dynamic symbols searched. It runs on the thread that called `sheaf_jit_compile`.
pub type SheafResolver =
    Option<unsafe extern "C" fn(context: *mut c_void, name: *const c_char) -> *const c_void>;

/// Makes a JIT with a copy of `options`, and sets `*jit`. `flags` joins any of `SHEAF_JIT_*` by `|`.
/// `resolver` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_jit_new(
    options: Option<&SheafOptions>,
    flags: u32,
    resolver: SheafResolver,
    context: *mut c_void,
    jit: Option<&mut *mut SheafJit>,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let (result, context) = (required(jit, "jit")?, Context(context));
        let resolve = move |name: &str| {
            // SAFETY: the header's rule.
            let address = unsafe { resolver?(context.get(), CString::new(name).ok()?.as_ptr()) };
            (!address.is_null()).then_some(address.cast())
        };
        let jit = Jit::new(required(options, "options")?.0.clone())
            .with_resolver(resolve)
            .with_perf_map(flags & SHEAF_JIT_PERF_MAP != 0)
            .with_debugger(flags & SHEAF_JIT_DEBUGGER != 0);
        *result = Box::into_raw(Box::new(SheafJit(jit)));
        Ok(())
    })
}

/// Frees a JIT. Its modules stay.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_jit_free(jit: Option<Box<SheafJit>>) {
    free(jit);
}

/// Compiles and loads a module, and on success sets `*module`. None of its code runs yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_jit_compile(
    jit: Option<&SheafJit>,
    input: SheafInput,
    module: Option<&mut *mut SheafModule>,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let (jit, module) = (required(jit, "jit")?, required(module, "module")?);
        // SAFETY: the header's rule.
        let loaded = jit.0.compile(unsafe { input.to_input() }?)?;
        *module = Box::into_raw(Box::new(SheafModule(loaded)));
        Ok(())
    })
}

/// Frees a module's code and data. No thread may be running it.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_module_free(module: Option<Box<SheafModule>>) {
    free(module);
}

/// The address of a function or variable that the module defines, or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_module_symbol(
    module: Option<&SheafModule>,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: the header's rule.
    let find = || module?.0.symbol(&unsafe { text(name, "name") }.ok()?);
    contain(find)
        .flatten()
        .unwrap_or_default()
        .cast_mut()
        .cast()
}

/// Runs the functions of `@llvm.global_ctors`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_module_run_constructors(module: Option<&SheafModule>) {
    // SAFETY: the caller asks for it.
    contain(|| module.map(|module| unsafe { module.0.run_constructors() }));
}

/// Runs the functions of `@llvm.global_dtors`, and the destructors of static C++ objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_module_run_destructors(module: Option<&SheafModule>) {
    // SAFETY: the caller asks for it.
    contain(|| module.map(|module| unsafe { module.0.run_destructors() }));
}

/// Sends every later call of the function `name` to `target`, which has the same type. Other threads
/// may be running it, and carry on there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_module_redirect(
    module: Option<&SheafModule>,
    name: *const c_char,
    target: *const c_void,
) -> Option<Box<SheafError>> {
    // SAFETY: the header's rule, and the promise above.
    attempt(|| unsafe {
        (required(module, "module")?.0).redirect(&text(name, "name")?, target.cast())
    })
}

/// Makes the direct call that returns to `return_address` go to `target`, which has the callee's
/// type. Other threads may be running it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_module_patch_call(
    module: Option<&SheafModule>,
    return_address: *const c_void,
    target: *const c_void,
) -> Option<Box<SheafError>> {
    // SAFETY: the promise above.
    attempt(|| unsafe {
        (required(module, "module")?.0).patch_call(return_address.cast(), target.cast())
    })
}

/// Replaces code in one step. No thread may be stopped in the middle of the new instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_module_patch(
    module: Option<&SheafModule>,
    address: *const c_void,
    bytes: *const u8,
    size: usize,
) -> Option<Box<SheafError>> {
    // SAFETY: the header's rule, and the promise above.
    attempt(|| unsafe {
        (required(module, "module")?.0).patch(address.cast(), array(bytes, size, "bytes")?)
    })
}
