//! Runs a program as machine code, under a runtime that is built on `sheaf::runtime`.

mod escape;
mod heap;

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;
use std::ptr::null_mut;

use sheaf::runtime::{Format, StackMaps};
use sheaf::{Error, Input, Jit, Options};

use self::heap::Heap;
use crate::behaviour::{self, ARGUMENTS, DATA_WORDS, End, Event, Exit, OBJECTS, Run, VARIABLES};

/// Far more than the interpreter has the fuel for.
const MAX_EVENTS: usize = 100_000;

/// Compiles a module, and makes its first `count` runs.
pub fn run(text: &str, options: Options, count: usize) -> Result<Vec<Run>, Error> {
    let format = match options.code.stack_maps.has_llvm() {
        true => Format::Llvm,
        false => Format::Compact,
    };
    let jit = Jit::new(options).with_resolver(|name| match name {
        "emit" => Some(emit as *const u8),
        "inspect" => Some(inspect as *const u8),
        "collect" => Some(collect as *const u8),
        "object" => Some(object as *const u8),
        "raise" => Some(raise as *const u8),
        "__llvm_deoptimize" => Some(deoptimize as *const u8),
        _ => None,
    });
    let loaded = jit.compile(Input::bytes("module", text))?;
    let mut maps = StackMaps::new();
    (maps.add(format, loaded.stack_maps(format))).expect("Sheaf's stack maps can be read");
    let mut runtime = Runtime {
        maps,
        heap: Heap::new(),
        variables: Vec::from_iter(VARIABLES.iter().filter_map(|it| loaded.symbol(it))),
        events: Vec::new(),
        end: None,
    };
    let mut runs = Vec::new();
    for &arguments in &ARGUMENTS[..count] {
        let main = loaded.symbol("main").expect("the interpreter ran it");
        RUNTIME.set((&raw mut runtime).cast());
        // SAFETY: this is the type of `@main`.
        let result = unsafe { escape::call(main, arguments) };
        let end = runtime.end.take();
        runs.push(Run {
            events: std::mem::take(&mut runtime.events),
            end: match result {
                Ok(result) => end.unwrap_or(End::Returned(result)),
                Err(fault) => End::Failed(fault),
            },
            memory: runtime.digest(),
        });
    }
    Ok(runs)
}

struct Runtime<'a> {
    maps: StackMaps<'a>,
    heap: Heap,
    variables: Vec<*const u8>,
    events: Vec<Event>,
    /// How the run ends, if not by returning.
    end: Option<End>,
}

thread_local! {
    static RUNTIME: Cell<*mut Runtime<'static>> = const { Cell::new(null_mut()) };
}

/// Does the runtime's part of a call, and leaves compiled code if that ends the run.
fn serve<T>(work: impl FnOnce(&mut Runtime) -> T) -> T {
    // SAFETY: `run` set it, and does not touch the runtime while compiled code runs.
    let runtime = unsafe { &mut *RUNTIME.get() };
    let result = work(runtime);
    if runtime.events.len() > MAX_EVENTS {
        runtime.end = Some(End::Failed("it does not end".into()));
    }
    if runtime.end.is_some() {
        // SAFETY: the callers below own nothing.
        unsafe { escape::escape() }
    }
    result
}

impl Runtime<'_> {
    fn digest(&self) -> u64 {
        // SAFETY: each variable is this large.
        let read = |it: &*const u8| unsafe { it.cast::<[u64; DATA_WORDS]>().read_unaligned() };
        behaviour::digest(
            self.variables
                .iter()
                .flat_map(read)
                .chain(self.heap.words()),
        )
    }

    fn state(&self) -> Vec<u64> {
        let mut frames = Vec::new();
        self.maps.walk(|frame| {
            let mut words = Vec::from_iter(frame.state().map(|it| it.word()));
            behaviour::normalize_state(&mut words, |it| self.heap.portable(it));
            frames.push(words);
            ControlFlow::<()>::Continue(())
        });
        frames.into_iter().rev().flatten().collect()
    }

    fn collect(&mut self) {
        self.maps.walk(|frame| {
            let relocate = |root: usize| {
                self.heap.destination(root as u64).unwrap_or_else(|| {
                    self.end = Some(End::Failed(format!("the root {root:#x} is no object")));
                    0
                }) as usize
            };
            // SAFETY: the object is about to be copied to where `relocate` says.
            unsafe { frame.update_roots(relocate) };
            ControlFlow::<()>::Continue(())
        });
        self.heap.collect();
    }
}

extern "C" fn emit(number: u64) {
    serve(|runtime| runtime.events.push(Event::Emitted(number)));
}

extern "C" fn inspect() {
    serve(|runtime| {
        let (state, memory) = (runtime.state(), runtime.digest());
        runtime.events.push(Event::Inspected { state, memory });
        runtime.collect();
    });
}

extern "C" fn collect() {
    serve(|runtime| runtime.collect());
}

extern "C" fn object(index: u64) -> u64 {
    collect();
    serve(|runtime| runtime.heap.reference(index as usize % OBJECTS))
}

extern "C" fn deoptimize(reason: u64) {
    // The references in the state must survive a collection.
    collect();
    serve(|runtime| {
        let state = runtime.state();
        runtime.end = Some(End::Deoptimized(Exit { reason, state }));
    });
}

/// Enters each landing pad in turn, until one does not resume.
extern "C-unwind" fn raise() {
    const END_OF_STACK: c_int = 16;
    #[repr(C, align(16))]
    struct Exception([u64; 4]);
    thread_local! {
        static EXCEPTION: Cell<Exception> = const { Cell::new(Exception([0; 4])) };
    }
    type Stop = extern "C" fn(c_int, c_int) -> c_int;
    unsafe extern "C-unwind" {
        fn _Unwind_ForcedUnwind(exception: *mut Exception, stop: Stop, data: *mut c_void) -> c_int;
    }
    extern "C" fn stop(_version: c_int, actions: c_int) -> c_int {
        if actions & END_OF_STACK != 0 {
            serve(|runtime| runtime.end = Some(End::Threw));
        }
        0
    }

    collect();
    // SAFETY: the exception outlives the unwinding, and this frame owns nothing.
    unsafe { _Unwind_ForcedUnwind(EXCEPTION.with(Cell::as_ptr), stop, null_mut()) };
    serve(|runtime| runtime.end = Some(End::Failed("the unwinder is lost".into())));
}
