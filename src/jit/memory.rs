//! Memory for loaded code. No page is ever writable and executable at once.

use std::io;
use std::ops::Range;
use std::ptr;
use std::sync::{Mutex, PoisonError};

pub(super) const PAGE: usize = 4096;

/// Zeroed pages that start out writable, and are unmapped when this is dropped.
pub(super) struct Pages {
    start: usize,
    len: usize,
}

impl Pages {
    pub fn new(len: usize) -> io::Result<Self> {
        Self::map(len, 0)
    }

    fn map(len: usize, flags: i32) -> io::Result<Self> {
        let len = len.next_multiple_of(PAGE).max(PAGE);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | flags;
        // SAFETY: the kernel chooses an address that is not in use.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, -1, 0) };
        check(start != libc::MAP_FAILED)?;
        let start = start.expose_provenance();
        Ok(Self { start, len })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Copies `bytes` to `address`, in a part that has not been made executable.
    pub fn write(&mut self, address: usize, bytes: &[u8]) {
        assert!(self.start <= address && address + bytes.len() <= self.addresses().end);
        // SAFETY: the place is within the pages, which `self` owns.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), pointer(address), bytes.len()) }
    }

    /// Takes write access away from whole pages and lets them run.
    pub fn make_executable(&mut self, part: Range<usize>) -> io::Result<()> {
        assert!(self.start <= part.start && part.end <= self.addresses().end);
        let protection = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: the part is within the pages, which `self` owns.
        check(unsafe { libc::mprotect(pointer(part.start).cast(), part.len(), protection) } == 0)
    }

    /// Changes executable bytes while other threads may run them.
    ///
    /// The change is made in a copy of the pages, which then takes their place in one system call.
    /// A thread that fetches an instruction meanwhile waits in a page fault, so it sees all the old
    /// bytes or all the new, and the fault serializes its processor.
    ///
    /// # Safety
    /// The bytes are in the executable part, and no other patch of these pages is under way.
    pub unsafe fn patch(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        let first = address - address % PAGE;
        let mut copy = Self::new(address + bytes.len() - first)?;
        let (from, len) = (copy.start, copy.len);
        assert!(self.start <= first && first + len <= self.addresses().end);
        // SAFETY: executable pages are readable, and nobody is changing them.
        copy.write(from, unsafe { slice(first..first + len) });
        copy.write(from + (address - first), bytes);
        copy.make_executable(copy.addresses())?;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: both ranges are ours.
        let moved = unsafe { libc::mremap(pointer(from).cast(), len, len, flags, pointer(first)) };
        check(moved != libc::MAP_FAILED)?;
        std::mem::forget(copy);
        Ok(())
    }
}

/// Pages that were mapped and faulted in together, since for a small module to do either alone
/// takes a good part of its time.
#[derive(Default)]
pub(super) struct Stock(Mutex<Option<Pages>>);

impl Stock {
    pub fn take(&self, len: usize) -> io::Result<Pages> {
        const BATCH: usize = 32 * PAGE;
        let len = len.next_multiple_of(PAGE).max(PAGE);
        if len > BATCH / 4 {
            return Pages::new(len);
        }
        let mut stock = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut rest = match stock.take().filter(|it| it.len >= len) {
            Some(rest) => rest,
            None => Pages::map(BATCH, libc::MAP_POPULATE)?,
        };
        if rest.len == len {
            return Ok(rest);
        }
        let start = rest.start;
        (rest.start, rest.len) = (start + len, rest.len - len);
        *stock = Some(rest);
        Ok(Pages { start, len })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `self` owns the pages.
        unsafe { libc::munmap(pointer(self.start).cast(), self.len) };
    }
}

pub(super) fn pointer(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address)
}

/// # Safety
/// The addresses stay mapped and unchanged for `'a`.
pub(super) unsafe fn slice<'a>(addresses: Range<usize>) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(pointer(addresses.start), addresses.len()) }
}

fn check(succeeded: bool) -> io::Result<()> {
    succeeded.ok_or_else(io::Error::last_os_error)
}
