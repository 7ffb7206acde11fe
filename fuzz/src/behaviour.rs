//! What can be seen of a generated program, in the interpreter and in machine code alike.
//!
//! `i64 @main(i64, i64)` is called once for each pair of [`ARGUMENTS`], and memory lasts from one
//! run to the next. The program may call these:
//!
//! | Function | Effect |
//! |---|---|
//! | `void @emit(i64)` | Records a number. It is no safepoint. |
//! | `void @inspect()` | Records the state of every frame, and all memory. Then collects. |
//! | `void @collect()` | Moves every object. |
//! | `ptr addrspace(1) @object(i64)` | Collects, and gives one of the objects. |
//! | `void @raise()` | Collects, and throws. |
//! | `__llvm_deoptimize(i64)` | Ends the run with its argument and the state of every frame. |

use std::collections::HashSet;

pub const ARGUMENTS: [[u64; 2]; 4] = [
    [3, 10],
    [0, u64::MAX],
    [0x9e37_79b9_7f4a_7c15, 7],
    [-130_i64 as u64, 0x8000_0000],
];

/// The variables whose contents are compared.
pub const VARIABLES: [&str; 2] = ["first", "second"];
/// The plain bytes in each variable, stack object and heap object.
pub const DATA_BYTES: usize = 64;
pub const DATA_WORDS: usize = DATA_BYTES / 8;
/// A heap object ends with this many references.
pub const FIELDS: usize = 2;
pub const OBJECT_WORDS: usize = DATA_WORDS + FIELDS;
pub const OBJECTS: usize = 8;

/// A state is pairs of a tag and a value. The tag's low byte is the value's width, or this.
pub const REFERENCE_TAG: u32 = 0xff;

/// One call of `@main`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub events: Vec<Event>,
    pub end: End,
    /// The [`digest`] of memory at the end.
    pub memory: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Emitted(u64),
    Inspected { state: Vec<u64>, memory: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Returned(u64),
    Threw,
    Deoptimized(Exit),
    /// Undefined behaviour, a crash or an endless loop.
    Failed(String),
}

/// What a deoptimization hands to the runtime. Inlining moves state between frames, so that of all
/// frames is joined, the outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exit {
    pub reason: u64,
    pub state: Vec<u64>,
}

/// A guard that passed. It is allowed to fail, which is what widening relies on.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Checkpoint {
    pub run: usize,
    pub events: usize,
    pub exit: Exit,
    pub memory: u64,
}

/// What a program must do.
#[derive(Debug)]
pub struct Expected {
    /// Those before the first that is undefined or too long.
    pub runs: Vec<Run>,
    pub checkpoints: HashSet<Checkpoint>,
}

impl Expected {
    /// Describes the first way in which `runs` are wrong.
    pub fn compare(&self, runs: &[Run]) -> Result<(), String> {
        for (index, (wanted, found)) in self.runs.iter().zip(runs).enumerate() {
            if self.allows_early_exit(index, found) {
                // The rest of the run is left undone, so later runs start from other memory.
                return Ok(());
            }
            if wanted == found {
                continue;
            }
            let pairs = wanted.events.iter().zip(&found.events);
            let same = pairs.take_while(|(left, right)| left == right).count();
            let next = |run: &Run| match run.events.get(same) {
                Some(event) => format!("{event:x?}"),
                None => format!("{:x?}, with memory {:x}", run.end, run.memory),
            };
            return Err(format!(
                "main{:x?} differs after {same} events\n  wanted {}\n  found  {}",
                ARGUMENTS[index],
                next(wanted),
                next(found)
            ));
        }
        Ok(())
    }

    fn allows_early_exit(&self, run: usize, found: &Run) -> bool {
        let End::Deoptimized(exit) = &found.end else {
            return false;
        };
        let checkpoint = Checkpoint {
            run,
            events: found.events.len(),
            exit: exit.clone(),
            memory: found.memory,
        };
        *found != self.runs[run]
            && self.runs[run].events.starts_with(&found.events)
            && self.checkpoints.contains(&checkpoint)
    }
}

/// A word of the heap before the first run. A field is given as the index of an object.
pub fn initial_word(object: usize, word: usize) -> u64 {
    match word < DATA_WORDS {
        true => ((object * DATA_WORDS + word) as u64).pow(word as u32 + 2) ^ 5,
        false => ((object * 3 + word) % OBJECTS) as u64,
    }
}

/// A reference in a form that does not depend on where its object lies. Null is 0.
pub fn portable_reference(object: usize, offset: u64) -> u64 {
    (object as u64 + 1) << 32 | offset
}

/// Clears the bits of one frame's state that mean nothing, and makes its references portable.
pub fn normalize_state(words: &mut [u64], mut portable: impl FnMut(u64) -> u64) {
    for [tag, value] in words.as_chunks_mut().0 {
        *value = match *tag as u32 & 0xff {
            REFERENCE_TAG => portable(*value),
            bits => *value & !u64::MAX.unbounded_shl(bits),
        };
    }
}

/// Sums up the words of [`VARIABLES`] and then of the heap, whose references are made portable.
pub fn digest(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0, |sum, word| {
        (sum.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
