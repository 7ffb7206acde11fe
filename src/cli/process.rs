//! How the process ends when it is interrupted.

use std::ffi::c_int;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

/// How many threads have a temporary file.
static BUSY: AtomicUsize = AtomicUsize::new(0);
/// The signal that waits for them, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// As [`sheaf::write_file`], but an interrupt leaves no draft behind.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<(), sheaf::Error> {
    let write = || sheaf::write_file(path, bytes);
    // A stream has no draft, and may block for ever.
    let is_stream = path.as_os_str() == "-" || path.metadata().is_ok_and(|it| !it.is_file());
    if is_stream {
        write()
    } else {
        uninterrupted(write)
    }
}

/// Runs `work`, which has a temporary file. An interrupt ends the process only after it, unless it
/// is repeated.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(install_handlers);
    BUSY.fetch_add(1, SeqCst);
    let result = (PENDING.load(SeqCst) == 0).then(work);
    BUSY.fetch_sub(1, SeqCst);
    while PENDING.load(SeqCst) != 0 {
        end_if_idle();
        std::thread::park();
    }
    result.expect("the work is only skipped for a signal")
}

fn install_handlers() {
    extern "C" fn on_interrupt(signal: c_int) {
        // SAFETY: `signal` may be called in a handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
        PENDING.store(signal, SeqCst);
        end_if_idle();
    }
    // With a handler, a write past `ulimit -f` fails as on a full disk.
    extern "C" fn on_large_file(_: c_int) {}

    let install = |signal, handler: extern "C" fn(c_int)| {
        // SAFETY: the handlers use only atomics and calls that are safe in a handler.
        unsafe {
            // What `nohup` has had ignored stays so.
            if libc::signal(signal, handler as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    };
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        install(signal, on_interrupt);
    }
    install(libc::SIGXFSZ, on_large_file);
}

/// Dies of the pending signal, so that a shell or make sees the interrupt.
fn end_if_idle() {
    if BUSY.load(SeqCst) == 0 {
        // SAFETY: `raise` may be called anywhere.
        unsafe { libc::raise(PENDING.load(SeqCst)) };
    }
}
