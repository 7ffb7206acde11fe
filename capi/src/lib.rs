//! Sheaf's C API. `include/sheaf.h` is generated from these files, and their comments with it.
//!
//! A function that can fail returns null or a [`SheafError`]. No panic leaves any function.

// The one safety rule stands at the top of the header: a pointer is null or valid for its type.
#![allow(clippy::missing_safety_doc)]
#![warn(missing_docs)]

pub mod compile;
pub mod jit;
pub mod maps;
pub mod options;

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use sheaf::Error;

/// Why a call failed.
pub struct SheafError(CString);

impl From<Error> for SheafError {
    fn from(error: Error) -> Self {
        let message = error.to_string().replace('\0', "\\0");
        Self(CString::new(message).expect("it holds no NUL"))
    }
}

/// Every fault, with its place and source line. The text lives as long as the error.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_error_message(error: Option<&SheafError>) -> *const c_char {
    error.map_or(c"", |error| &error.0).as_ptr()
}

/// Frees an error.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_error_free(error: Option<Box<SheafError>>) {
    free(error);
}

/// Runs the body of a function that can fail.
fn attempt(work: impl FnOnce() -> Result<(), Error>) -> Option<Box<SheafError>> {
    let result = contain(work).unwrap_or_else(|| Err(Error::new("internal error: a panic")));
    result.err().map(|error| Box::new(error.into()))
}

/// `None` after a panic.
fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

fn free<T>(object: Option<Box<T>>) {
    contain(|| drop(object));
}

fn required<T>(argument: Option<T>, name: &str) -> Result<T, Error> {
    argument.ok_or_else(|| Error::new(format_args!("`{name}` is null")))
}

/// # Safety
/// `text` is null or ends in a NUL.
unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<Cow<'a, str>, Error> {
    required((!text.is_null()).then_some(()), name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

/// # Safety
/// `start` is null or points to `count` items.
unsafe fn array<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T], Error> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!start.is_null()).then_some(()), name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

/// What the caller wants passed to a callback.
#[derive(Clone, Copy)]
struct Context(*mut c_void);

// SAFETY: Sheaf only hands it back, and the header says which callbacks run on other threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    fn get(self) -> *mut c_void {
        self.0
    }
}
