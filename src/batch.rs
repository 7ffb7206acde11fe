//! Many modules through one pool.

use std::sync::{Mutex, PoisonError};

use crate::{Error, Input, Options, compile};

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
/// A module that fails, even by a panic, fails alone. An input is taken only when a thread is free
/// for it, so no more modules are in memory than the pool has threads; threads that find no module
/// help with the functions of those that are left. Once the batch is cancelled it takes no more.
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
    let compile_next = || {
        if options.is_cancelled() {
            return None;
        }
        let (index, input) = inputs
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()?;
        let input: Input = input.into();
        deliver(Compiled {
            index,
            name: input.name.clone(),
            result: compile(input, options),
        });
        Some(())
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

/// Each module is a job of its own. A thread that waits inside one module may take up another job,
/// and so is held up for one module and not for the rest of the batch.
fn start_lane<'a>(scope: &rayon::Scope<'a>, compile_next: &'a (dyn Fn() -> Option<()> + Sync)) {
    scope.spawn(move |scope| {
        if compile_next().is_some() {
            start_lane(scope, compile_next);
        }
    });
}
