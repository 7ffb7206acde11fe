//! The command's heap: mimalloc, on huge pages.
//!
//! Faults on small pages would take a tenth of a short run, much of it on one thread. But a huge page
//! is paid for whole, and mimalloc sets 512 KiB aside in each thread for each class of middling
//! sizes. So these are rounded up to a few classes, which keeps the heap dense.

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

pub struct Allocator;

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
        unsafe { MiMalloc.alloc(padded(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(padded(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, padded(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, padded(layout), rounded(size)) }
    }
}
