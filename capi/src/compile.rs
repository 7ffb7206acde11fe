//! Compiling to bytes, one module or many.

use std::ffi::{c_char, c_void};

use sheaf::{Error, Input};

use crate::options::SheafOptions;
use crate::{Context, SheafError, array, attempt, free, required, text};

/// A module of LLVM text or bitcode.
#[repr(C)]
pub struct SheafInput {
    /// What messages call it.
    pub name: *const c_char,
    /// Its contents, or null to read the file `name`.
    pub bytes: *const u8,
    /// The number of bytes.
    pub size: usize,
}

// SAFETY: an input is only read.
unsafe impl Sync for SheafInput {}

impl SheafInput {
    /// # Safety
    /// The header's rule.
    pub(crate) unsafe fn to_input(&self) -> Result<Input, Error> {
        // SAFETY: the caller's promise.
        let name = unsafe { text(self.name, "name") }?;
        Ok(match self.bytes.is_null() {
            true => Input::file(&*name),
            // SAFETY: the caller's promise.
            false => Input::bytes(name, unsafe { array(self.bytes, self.size, "bytes") }?),
        })
    }
}

/// The result of a compilation.
pub struct SheafOutput(Vec<u8>);

/// The bytes of an output, which live as long as it does.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_output_bytes(output: Option<&SheafOutput>) -> *const u8 {
    output.map_or(std::ptr::null(), |output| output.0.as_ptr())
}

/// The number of bytes in an output.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_output_size(output: Option<&SheafOutput>) -> usize {
    output.map_or(0, |output| output.0.len())
}

/// Frees an output.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_output_free(output: Option<Box<SheafOutput>>) {
    free(output);
}

/// Compiles one module, and on success sets `*output`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_compile(
    options: Option<&SheafOptions>,
    input: SheafInput,
    output: Option<&mut *mut SheafOutput>,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let (options, output) = (required(options, "options")?, required(output, "output")?);
        // SAFETY: the header's rule.
        let bytes = sheaf::compile(unsafe { input.to_input() }?, &options.0)?;
        *output = Box::into_raw(Box::new(SheafOutput(bytes)));
        Ok(())
    })
}

/// Takes the result for input number `index`: one of `output` and `error` is null, and the other
/// lives until the callback returns. It runs on Sheaf's threads, several at a time.
pub type SheafDelivery = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        index: usize,
        output: Option<&SheafOutput>,
        error: Option<&SheafError>,
    ),
>;

/// Compiles many modules, and calls `deliver` as each is done. One that is bad fails alone, and
/// does not make this call fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_compile_batch(
    options: Option<&SheafOptions>,
    inputs: *const SheafInput,
    count: usize,
    deliver: SheafDelivery,
    context: *mut c_void,
) -> Option<Box<SheafError>> {
    // SAFETY: the header's rule.
    attempt(|| unsafe {
        let (options, deliver) = (required(options, "options")?, required(deliver, "deliver")?);
        let (inputs, context) = (array(inputs, count, "inputs")?, Context(context));
        inputs
            .iter()
            .try_for_each(|it| text(it.name, "name").map(drop))?;
        let inputs = inputs
            .iter()
            .map(|it| it.to_input().expect("it has a name"));
        sheaf::compile_batch(inputs, &options.0, |module| {
            let result = module.result.map(SheafOutput).map_err(SheafError::from);
            let (output, error) = (result.as_ref().ok(), result.as_ref().err());
            deliver(context.get(), module.index, output, error);
        });
        Ok(())
    })
}
