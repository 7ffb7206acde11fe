//! The command's heap: mimalloc, behind a stack of free blocks for each class of size.
//!
//! mimalloc hands out the rest of a page before it returns to a block that was freed, and by then
//! that block has left the processor's cache. A stack gives the block that was freed last, which
//! saves a twentieth of a run. Stacks are never emptied, since the command's threads last to its end.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Once;

use libmimalloc_sys as sys;
use mimalloc::MiMalloc;

use super::Status;

pub struct Allocator;

// SAFETY: a block has the size and alignment of its class, and is on a stack only while it is free.
// Those of no class are mimalloc's alone.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Class::of(layout.size(), layout.align()) {
            Some(class) => class.take(),
            None => granted(unsafe { MiMalloc.alloc(layout) }),
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(class) = Class::of(layout.size(), layout.align()) else {
            return granted(unsafe { MiMalloc.alloc_zeroed(layout) });
        };
        let block = class.take();
        unsafe { block.write_bytes(0, layout.size()) };
        block
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = Class::of(layout.size(), layout.align());
        if !class.is_some_and(|class| unsafe { class.keep(block) }) {
            unsafe { sys::mi_free(block.cast()) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match [layout.size(), size].map(|size| Class::of(size, layout.align())) {
            [None, None] => granted(unsafe { MiMalloc.realloc(block, layout, size) }),
            [old, new] if old == new => block,
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
                moved
            },
        }
    }
}

/// The sizes that share a stack: four classes to each doubling, as in mimalloc.
#[derive(Clone, Copy, PartialEq)]
struct Class {
    index: usize,
    size: usize,
}

/// The free blocks of one class. Each begins with the address of the next.
struct Stack {
    top: Cell<Link>,
    bytes: Cell<usize>,
}

type Link = Option<NonNull<u8>>;

thread_local! {
    static STACKS: [Stack; Class::COUNT] = const { [const { Stack::new() }; Class::COUNT] };
}

impl Stack {
    /// Deeper stacks gain nothing more.
    const MAX_BYTES: usize = 128 << 10;

    const fn new() -> Self {
        Self {
            top: Cell::new(None),
            bytes: Cell::new(0),
        }
    }
}

impl Class {
    const ALIGNMENT: usize = 16;
    /// A huge page is paid for whole, and mimalloc sets 512 KiB aside in each thread for each size
    /// above this. So those are rounded up to a power of two, which keeps the heap dense.
    const LARGEST_FINE: usize = 8 << 10;
    const LARGEST: usize = 64 << 10;
    const COUNT: usize = Self::of(Self::LARGEST, 1).expect("a class").index + 1;

    /// `size` is not zero.
    #[inline(always)]
    const fn of(size: usize, alignment: usize) -> Option<Self> {
        if size > Self::LARGEST || alignment > Self::ALIGNMENT {
            return None;
        }
        let last = match size > Self::LARGEST_FINE {
            true => size.next_power_of_two() - 1,
            false => size - 1,
        };
        let doublings = ((last / Self::ALIGNMENT) | 4).ilog2() - 2;
        let steps = (last / Self::ALIGNMENT) >> doublings;
        Some(Self {
            index: 4 * doublings as usize + steps,
            size: ((steps + 1) * Self::ALIGNMENT) << doublings,
        })
    }

    #[inline(never)]
    fn take(self) -> *mut u8 {
        STACKS.with(|stacks| {
            let stack = &stacks[self.index];
            let Some(block) = stack.top.get() else {
                return self.make();
            };
            // SAFETY: `keep` wrote the link.
            stack.top.set(unsafe { block.cast().read() });
            stack.bytes.update(|bytes| bytes - self.size);
            block.as_ptr()
        })
    }

    #[inline(never)]
    fn make(self) -> *mut u8 {
        // Rust allocates before `main`.
        static START: Once = Once::new();
        START.call_once(begin_on_small_pages);
        // SAFETY: the alignment is a power of two.
        granted(unsafe { sys::mi_malloc_aligned(self.size, Self::ALIGNMENT).cast() })
    }

    /// Puts a block on its stack, unless that is full.
    ///
    /// # Safety
    ///
    /// The block is of this class, and nothing uses it any more.
    #[inline(always)]
    unsafe fn keep(self, block: *mut u8) -> bool {
        STACKS.with(|stacks| {
            let stack = &stacks[self.index];
            let has_room = stack.bytes.get() < Stack::MAX_BYTES;
            if has_room {
                let below = stack.top.replace(NonNull::new(block));
                // SAFETY: the smallest class holds a link, and is aligned for one.
                unsafe { block.cast::<Link>().write(below) };
                stack.bytes.update(|bytes| bytes + self.size);
            }
            has_room
        })
    }
}

// Each size fits its class, and two classes with one stack have one size.
const _: () = {
    let (mut size, mut below) = (1, Class::of(1, 1).unwrap());
    while size <= Class::LARGEST {
        let class = Class::of(size, 1).unwrap();
        assert!(class.size >= size && class.index >= below.index);
        assert!((class.index == below.index) == (class.size == below.size));
        (size, below) = (size + 1, class);
    }
};

/// Keeps huge pages for a heap that grows large.
///
/// They spare a run some 6% in faults. But a virtual machine may give its free ones back to its host,
/// and each then takes milliseconds to fetch, which can double a short run.
fn begin_on_small_pages() {
    const BYTES: usize = 64 << 20;
    // SAFETY: these calls take no pointer. If the memory is refused, mimalloc finds its own.
    unsafe {
        let allowed = sys::mi_option_get(sys::mi_option_allow_thp);
        sys::mi_option_disable(sys::mi_option_allow_thp);
        sys::mi_reserve_os_memory(BYTES, true, false);
        sys::mi_option_set(sys::mi_option_allow_thp, allowed);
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
