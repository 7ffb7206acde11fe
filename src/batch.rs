//! Many modules through one pool.

use std::sync::{Mutex, PoisonError};

use crate::compile::{Job, compile_together};
use crate::{Error, Input, Options};

/// A thread takes small modules until it has this many or this much, and compiles them together, as
/// it does small functions.
const MAX_TOGETHER: usize = 32;
const ENOUGH_BYTES: usize = 128 << 10;

/// What became of one module of a batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// Its position among the inputs.
    pub index: usize,
    /// The name of its input.
    pub name: String,
    /// The bytes that [`Options::emit`] asks for, or why there are none.
    pub result: Result<Vec<u8>, Error>,
}

/// Compiles each input, and hands each result to `deliver` as it is finished.
///
/// A module that fails, even by a panic, fails alone. Inputs are taken only by a thread that is free;
/// threads that find no module help with the functions of those that are left. Once the batch is
/// cancelled it takes no more.
///
/// If [`Iterator::size_hint`] promises many inputs, a thread takes up to 32 small ones before it
/// delivers any. Otherwise, as from a channel, it takes one.
///
/// `deliver` runs on the pool's threads, several at a time. To have the results on one thread, send
/// them through a channel.
///
/// ```
/// use sheaf::{Input, Options};
///
/// let inputs = [Input::bytes("good", "@x = global i8 1"), Input::bytes("bad", "@x = ?")];
/// sheaf::compile_batch(inputs, &Options::default(), |module| {
///     assert_eq!(module.result.is_ok(), module.name == "good");
/// });
/// ```
pub fn compile_batch(
    inputs: impl IntoIterator<Item: Into<Input>, IntoIter: Send>,
    options: &Options,
    deliver: impl Fn(Compiled) + Sync,
) {
    let inputs = Mutex::new(inputs.into_iter().fuse().enumerate());
    // Also gives this thread's share of those that are sure to follow.
    let take = || {
        let mut inputs = inputs.lock().unwrap_or_else(PoisonError::into_inner);
        let (index, input) = (!options.is_cancelled()).then(|| inputs.next())??;
        let share = inputs.size_hint().0 / (2 * rayon::current_num_threads());
        Some((index, input, share))
    };
    let compile_next = || {
        let (mut jobs, mut labels, mut bytes, mut taken) = (Vec::new(), Vec::new(), 0, 0);
        while let Some((index, input, share)) = take() {
            let input: Input = input.into();
            let name = input.name.clone();
            match Job::load(input) {
                Ok(job) => {
                    bytes += job.size();
                    jobs.push(job);
                    labels.push((index, name));
                }
                Err(error) => deliver(Compiled {
                    index,
                    name,
                    result: Err(error),
                }),
            }
            taken += 1;
            if bytes >= ENOUGH_BYTES || taken >= share.min(MAX_TOGETHER) {
                break;
            }
        }
        // While the other threads have modules of their own, sharing would only break up the groups.
        let is_alone = jobs.len() > 1 && bytes < 4 * ENOUGH_BYTES;
        let compile = || compile_together(jobs, options, |_| {});
        let results = if is_alone {
            sheaf_scheduler::alone(compile)
        } else {
            compile()
        };
        for ((index, name), result) in labels.into_iter().zip(results) {
            deliver(Compiled {
                index,
                name,
                result,
            });
        }
        (taken > 0).then_some(())
    };
    let compile_next = &compile_next;
    options.in_pool(|| {
        rayon::scope(|scope| {
            for _ in 0..rayon::current_num_threads() {
                start_lane(scope, compile_next);
            }
        });
    });
}

/// Each turn is a job of its own. A thread that waits inside one module may take up another job,
/// and so is held up for one turn and not for the rest of the batch.
fn start_lane<'a>(scope: &rayon::Scope<'a>, compile_next: &'a (dyn Fn() -> Option<()> + Sync)) {
    scope.spawn(move |scope| {
        if compile_next().is_some() {
            start_lane(scope, compile_next);
        }
    });
}
