//! The runtime: it enters compiled code, and is called by it to allocate and to deoptimize.

use std::cell::RefCell;
use std::error::Error;
use std::ops::ControlFlow;
use std::panic::{catch_unwind, resume_unwind};

use sheaf::runtime::{Format, StackMaps, Values};
use sheaf::{Jit, Loaded, Options, StackMapFormats};

use crate::bytecode::{self, Function, Kind};
use crate::compiler;
use crate::heap::{Cell, Heap};
use crate::interpreter::{self, Frame, Value};

thread_local! {
    static MAPS: RefCell<StackMaps<'static>> = RefCell::default();
    static HEAP: RefCell<Heap> = RefCell::default();
    /// The frames that `deoptimize` took off the stack.
    static ABANDONED: RefCell<Vec<Frame>> = RefCell::default();
}

pub struct Machine {
    functions: Vec<Function>,
    main: extern "C-unwind" fn(i32) -> i32,
}

pub struct Run {
    pub result: i64,
    pub collections: usize,
    pub deoptimized_frames: usize,
}

impl Machine {
    /// Compiles a program, which then stays loaded for good.
    pub fn new(source: &str) -> Result<Self, Box<dyn Error>> {
        let functions = bytecode::parse(source)?;
        let is_main = |it: &Function| it.name == "main" && it.parameters == [Kind::Number];
        if !functions.iter().any(is_main) {
            return Err("a program needs `(define (main n) ...)`".into());
        }

        let mut options = Options::default();
        options.strategies.push(compiler::strategy());
        options.code.stack_maps = StackMapFormats::Compact;
        let jit = Jit::new(options).with_resolver(|name| match name {
            "runtime.allocate" => Some(allocate as *const u8),
            "runtime.deoptimize" => Some(deoptimize as *const u8),
            _ => None,
        });
        let loaded: &Loaded = Box::leak(jit.compile(compiler::compile(&functions)?)?.into());
        MAPS.with_borrow_mut(|maps| maps.add(Format::Compact, loaded.stack_maps(Format::Compact)))?;
        // SAFETY: `main` takes and gives a number.
        let main = unsafe { loaded.function("main") }.expect("it is there");
        Ok(Self { functions, main })
    }

    pub fn run(&self, argument: i32) -> Result<Run, &'static str> {
        let main = self.main;
        let outcome = catch_unwind(|| main(argument));
        let (mut heap, frames) = (HEAP.take(), ABANDONED.take());
        let deoptimized_frames = frames.len();
        let result = match outcome {
            Ok(result) => result.into(),
            Err(_) => interpreter::finish(&self.functions, &mut heap, frames)?,
        };
        Ok(Run {
            result,
            collections: heap.collections,
            deoptimized_frames,
        })
    }
}

fn for_each_compiled_frame(mut visit: impl FnMut(&sheaf::runtime::Frame)) {
    MAPS.with_borrow(|maps| {
        maps.walk(|frame| {
            visit(frame);
            ControlFlow::<()>::Continue(())
        })
    });
}

extern "C" fn allocate(head: i64) -> *mut Cell {
    HEAP.with_borrow_mut(|heap| {
        heap.allocate(head, |relocate| {
            // SAFETY: every reference is a list, and `relocate` gives the same list's new address.
            for_each_compiled_frame(|frame| unsafe {
                frame.update_roots(|list| relocate(list as *mut Cell) as usize);
            });
        })
    })
}

/// Copies every compiled frame for the interpreter, and unwinds to [`Machine::run`].
extern "C-unwind" fn deoptimize() {
    let mut frames = Vec::new();
    for_each_compiled_frame(|frame| {
        let length = |mut values: Values| 3 + 2 * values.nth(2).expect("a depth").word() as usize;
        let inlined = Vec::from_iter(frame.inlined_frames(length).map(decode));
        frames.extend(inlined.into_iter().rev());
    });
    frames.reverse();
    ABANDONED.set(frames);
    resume_unwind(Box::new(()));
}

fn decode(state: std::iter::Take<Values>) -> Frame {
    let words = Vec::from_iter(state.map(|value| value.word()));
    let slot = |&[kind, bits]: &[u64; 2]| match kind == Kind::Number as u64 {
        true => Value::Number((bits as i32).into()),
        false => Value::List(bits as *mut Cell),
    };
    Frame {
        function: words[0] as usize,
        pc: words[1] as usize,
        stack: words[3..].as_chunks().0.iter().map(slot).collect(),
    }
}
