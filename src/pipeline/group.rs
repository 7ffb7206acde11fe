//! The functions that a worker takes through their steps together.

use bumpalo::Bump;
use sheaf_core::ir::{Global, Module};

use super::worker::{Faults, Worker};

/// What has become of each function so far. One that has failed skips the later steps.
pub(crate) struct Group<T>(Vec<(Global, Result<T, Faults>)>);

impl<T> FromIterator<(Global, T)> for Group<T> {
    fn from_iter<I: IntoIterator<Item = (Global, T)>>(members: I) -> Self {
        let start = |(function, state)| (function, Ok(state));
        Self(members.into_iter().map(start).collect())
    }
}

impl<T> Group<T> {
    pub fn map<U>(self, mut work: impl FnMut(Global, T) -> Result<U, Faults>) -> Group<U> {
        let advance = |(function, state): (Global, Result<T, Faults>)| {
            (function, state.and_then(|it| work(function, it)))
        };
        Group(self.0.into_iter().map(advance).collect())
    }

    /// As `map`, with each piece of work timed and guarded under the name `step`.
    pub fn step<U>(
        self,
        worker: &mut Worker,
        module: &Module,
        step: &'static str,
        work: impl Fn(&Bump, T) -> sheaf_core::Result<U>,
    ) -> Group<U> {
        self.map(|function, state| {
            worker.on_function(step, module, function, |arena| Ok(work(arena, state)?))
        })
    }

    /// As `map`, in place. `work` is also given the member's index.
    pub fn edit(&mut self, mut work: impl FnMut(usize, &mut T) -> Result<(), Faults>) {
        for (index, (_, state)) in self.0.iter_mut().enumerate() {
            if let Ok(value) = state
                && let Err(faults) = work(index, value)
            {
                *state = Err(faults);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn into_results(self) -> Vec<Result<T, Faults>> {
        self.0.into_iter().map(|member| member.1).collect()
    }
}
