//! The command's heap: mimalloc, on huge pages.
//!
//! Faults on small pages would take a tenth of a short run, much of it on one thread. But a huge page
//! is paid for whole, and mimalloc sets 512 KiB aside in each thread for each class of middling
//! sizes. So these are rounded up to a few classes, which keeps the heap dense.

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::{mi_malloc, mi_zalloc};
use mimalloc::MiMalloc;

use super::Status;

pub struct Allocator;

/// Every block is aligned to this, so the quicker calls that take no alignment will do.
const WORD: usize = size_of::<usize>();

#[inline(always)]
fn rounded(size: usize) -> usize {
    match size {
        0x2001..=0x1_0000 => size.next_power_of_two(),
        _ => size,
    }
}

#[inline(always)]
fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(rounded(layout.size()), layout.align()).unwrap_or(layout)
}

// SAFETY: each call is passed on, with a size that is no smaller and is the same for one block.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(match layout.align() <= WORD {
            true => unsafe { mi_malloc(rounded(layout.size())).cast() },
            false => unsafe { MiMalloc.alloc(padded(layout)) },
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(match layout.align() <= WORD {
            true => unsafe { mi_zalloc(rounded(layout.size())).cast() },
            false => unsafe { MiMalloc.alloc_zeroed(padded(layout)) },
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, padded(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { MiMalloc.realloc(block, padded(layout), rounded(size)) })
    }
}

/// A lack of memory is an error with status 1, where Rust would abort.
#[inline]
fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        run_out_of_memory();
    }
    memory
}

#[cold]
fn run_out_of_memory() -> ! {
    const MESSAGE: &[u8] = b"error: out of memory\n";
    // SAFETY: the pointer and the length are those of the message. Neither call allocates.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(Status::Refused as i32)
    }
}
