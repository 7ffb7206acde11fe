//! Thread-local variables of loaded modules, which the dynamic linker knows nothing about.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::sync::{Arc, LazyLock, Weak};

use super::memory::pointer;

/// The initial value of one module's variables.
pub(super) struct Template {
    pub start: usize,
    pub layout: Layout,
}

/// What compiled code passes to [`address_of`].
#[repr(C)]
pub(super) struct Variable {
    /// Points into an `Arc`.
    template: *const Template,
    offset: usize,
}

/// One thread's copy of a template.
struct Block {
    template: Weak<Template>,
    start: *mut u8,
    layout: Layout,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `Block::new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) }
    }
}

impl Block {
    fn new(template: &Arc<Template>) -> Self {
        let layout = template.layout;
        // SAFETY: a template is never empty.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            alloc::handle_alloc_error(layout);
        }
        // SAFETY: the template's bytes live as long as it does.
        unsafe { start.copy_from_nonoverlapping(pointer(template.start), layout.size()) };
        Self {
            template: Arc::downgrade(template),
            start,
            layout,
        }
    }
}

/// Holds each thread's `Vec<Block>`. Unlike a `thread_local!`, it outlives C++'s thread-local
/// destructors and `atexit` handlers, which may still use variables.
static BLOCKS: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
    unsafe extern "C" fn free(blocks: *mut c_void) {
        // SAFETY: `address_of` stored a box.
        drop(unsafe { Box::from_raw(blocks.cast::<Vec<Block>>()) });
    }
    let mut key = 0;
    // SAFETY: `key` is writable.
    assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(free)) }, 0);
    key
});

/// Stands for `__tls_get_addr` in loaded code.
///
/// # Safety
/// The variable's module is still loaded.
pub(super) unsafe extern "C" fn address_of(variable: &Variable) -> *mut u8 {
    // SAFETY: the key holds null or this thread's own vector.
    let blocks = unsafe {
        if libc::pthread_getspecific(*BLOCKS).is_null() {
            libc::pthread_setspecific(*BLOCKS, Box::into_raw(Box::<Vec<Block>>::default()).cast());
        }
        &mut *libc::pthread_getspecific(*BLOCKS).cast::<Vec<Block>>()
    };
    let is_wanted = |block: &Block| block.template.as_ptr() == variable.template;
    let index = blocks.iter().position(is_wanted).unwrap_or_else(|| {
        blocks.retain(|block| block.template.strong_count() > 0);
        // SAFETY: the loaded module holds the `Arc`.
        let template = unsafe {
            Arc::increment_strong_count(variable.template);
            Arc::from_raw(variable.template)
        };
        blocks.push(Block::new(&template));
        blocks.len() - 1
    });
    blocks[index].start.wrapping_add(variable.offset)
}
