//! Calls machine code in such a way that it can be left from any depth: to deoptimize, or because
//! it crashed or hangs.

use std::arch::{asm, naked_asm};
use std::cell::Cell;
use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::Mutex;

/// No run that the interpreter finished takes nearly as long.
const CPU_SECONDS: i64 = 3;
/// In the x87 status word, the position of the top of the stack.
const X87_TOP: u16 = 7 << 11;
const SIGNALS: [c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGVTALRM,
];

thread_local! {
    /// The stack pointer that [`escape`] goes back to.
    static STACK: Cell<usize> = const { Cell::new(0) };
    static SIGNAL: Cell<Option<c_int>> = const { Cell::new(None) };
}

/// Gives the result of `function`, or 0 after an [`escape`], or else what went wrong.
///
/// # Safety
/// `function` takes two words and gives one.
pub unsafe fn call(function: *const u8, [first, second]: [u64; 2]) -> Result<u64, String> {
    // Handlers belong to the process, and libFuzzer wants its own back.
    static HANDLERS: Mutex<()> = Mutex::new(());
    let _handlers = HANDLERS.lock();
    // SAFETY: zero is valid for all these C structs, and every pointer is to a live one.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_NODEFER | libc::SA_ONSTACK;
        let mut previous = SIGNALS.map(|signal| (signal, zeroed()));
        for (signal, old) in &mut previous {
            libc::sigaction(*signal, &action, old);
        }
        let (mut event, mut timer): (libc::sigevent, _) = (zeroed(), null_mut());
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_notify_thread_id = libc::gettid();
        event.sigev_signo = libc::SIGVTALRM;
        libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer);
        let mut limit: libc::itimerspec = zeroed();
        limit.it_value.tv_sec = CPU_SECONDS;
        libc::timer_settime(timer, 0, &limit, null_mut());

        let result = enter(first, second, function, STACK.with(Cell::as_ptr));

        STACK.set(0);
        libc::timer_delete(timer);
        for (signal, old) in &previous {
            libc::sigaction(*signal, old, null_mut());
        }
        let status: u16;
        asm!("fnstsw ax", "fninit", out("ax") status);
        match SIGNAL.take() {
            Some(signal) => Err(format!("signal {signal}")),
            None if status & X87_TOP != 0 => Err("a value is left on the x87 stack".into()),
            None => Ok(result),
        }
    }
}

/// Makes the [`call`] of this thread return.
///
/// # Safety
/// No frame since then owns anything that must be dropped.
pub unsafe fn escape() -> ! {
    match STACK.get() {
        0 => std::process::abort(),
        // SAFETY: `enter` stored this, and has not returned.
        stack => unsafe { leave(stack) },
    }
}

extern "C" fn on_signal(signal: c_int) {
    SIGNAL.set(Some(signal));
    // SAFETY: at worst this leaks what the runtime held, just before the finding is reported.
    unsafe { escape() }
}

/// It has no unwind table, so walks and exceptions end here.
#[unsafe(naked)]
unsafe extern "C" fn enter(first: u64, second: u64, function: *const u8, stack: *mut usize) -> u64 {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rcx",
        "mov [rcx], rsp",
        "call rdx",
        "pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
        "ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave(stack: usize) -> ! {
    naked_asm!(
        "mov rsp, rdi",
        "xor eax, eax",
        "pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
        "ret",
    )
}
