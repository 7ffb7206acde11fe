//! Tells the unwinder, gdb and perf about loaded code.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write as _};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use super::memory::pointer;

unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

/// An `.eh_frame` that the unwinder searches until this is dropped.
pub(super) struct UnwindTable(usize);

impl UnwindTable {
    /// # Safety
    /// The table ends in a zero length and outlives the result.
    pub unsafe fn register(address: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { __register_frame(pointer(address)) };
        Self(address)
    }
}

impl Drop for UnwindTable {
    fn drop(&mut self) {
        // SAFETY: it was registered.
        unsafe { __deregister_frame(pointer(self.0)) }
    }
}

/// Appends functions to the file in which perf looks for this process's generated code.
pub(super) fn write_perf_map<'a>(
    functions: impl Iterator<Item = (&'a str, Range<usize>)>,
) -> io::Result<()> {
    let mut lines = String::new();
    for (name, code) in functions {
        let name = name.escape_debug();
        writeln!(lines, "{:x} {:x} {name}", code.start, code.len()).expect("a string has room");
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let mut options = File::options();
    options.append(true).create(true);
    let mut map = options.custom_flags(libc::O_NOFOLLOW).open(path)?;
    map.write_all(lines.as_bytes())
}

// gdb sets a breakpoint in this function and reads this variable. Both are weak, so that they are
// shared with any other JIT in the program.
std::arch::global_asm!(
    ".weak __jit_debug_register_code, __jit_debug_descriptor",
    ".pushsection .text.__jit_debug_register_code,\"ax\"",
    ".type __jit_debug_register_code, @function",
    "__jit_debug_register_code: ret",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor,\"aw\"",
    ".balign 8",
    ".type __jit_debug_descriptor, @object",
    "__jit_debug_descriptor: .quad 1, 0, 0",
    ".size __jit_debug_descriptor, 24",
    ".popsection",
);

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    subject: *mut Entry,
    first: *mut Entry,
}

#[repr(u32)]
enum Action {
    Register = 1,
    Unregister = 2,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: usize,
}

static DESCRIPTOR_LOCK: Mutex<()> = Mutex::new(());

/// An object file that gdb reads symbols and lines from until this is dropped.
pub(super) struct DebugObject {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for DebugObject {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for DebugObject {}

impl DebugObject {
    /// The object's section headers must hold their load addresses.
    pub fn register(object: Vec<u8>) -> Self {
        let _lock = DESCRIPTOR_LOCK
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock guards the list, whose entries are all alive.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry = Box::into_raw(Box::new(Entry {
                next,
                previous: ptr::null_mut(),
                object: object.as_ptr(),
                size: object.len(),
            }));
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
            __jit_debug_descriptor.first = entry;
            notify(Action::Register, entry);
            Self {
                entry,
                _object: object,
            }
        }
    }
}

impl Drop for DebugObject {
    fn drop(&mut self) {
        let _lock = DESCRIPTOR_LOCK
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock guards the list, and the entry is a box of ours within it.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            notify(Action::Unregister, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// # Safety
/// The caller holds the lock.
unsafe fn notify(action: Action, subject: *mut Entry) {
    // SAFETY: the caller's promise.
    unsafe {
        (&raw mut __jit_debug_descriptor.action).write(action);
        __jit_debug_descriptor.subject = subject;
        __jit_debug_register_code();
    }
}
