//! The functions that a worker takes through their steps together.

use bumpalo::Bump;
use sheaf_core::ir::{Global, Module};
use sheaf_passes::Callees;

use super::worker::{Faults, Worker};

/// A function, and what it can see. The members of a group may be of different modules.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'m> {
    pub module: &'m Module,
    pub function: Global,
    pub callees: &'m dyn Callees,
}

/// What has become of each function so far. One that has failed skips the later steps.
pub(crate) struct Group<'m, T>(Vec<(Subject<'m>, Result<T, Faults>)>);

impl<'m, T> FromIterator<(Subject<'m>, T)> for Group<'m, T> {
    fn from_iter<I: IntoIterator<Item = (Subject<'m>, T)>>(members: I) -> Self {
        let start = |(subject, state)| (subject, Ok(state));
        Self(members.into_iter().map(start).collect())
    }
}

impl<'m, T> Group<'m, T> {
    pub fn map<U>(self, mut work: impl FnMut(Subject, T) -> Result<U, Faults>) -> Group<'m, U> {
        let advance = |(subject, state): (_, Result<T, Faults>)| {
            (subject, state.and_then(|it| work(subject, it)))
        };
        Group(self.0.into_iter().map(advance).collect())
    }

    /// As `map`, with each piece of work timed and guarded under the name `step`.
    pub fn step<U>(
        self,
        worker: &mut Worker,
        step: &'static str,
        work: impl Fn(&Module, &Bump, T) -> sheaf_core::Result<U>,
    ) -> Group<'m, U> {
        self.map(
            |Subject {
                 module, function, ..
             },
             state| {
                worker.on_function(step, module, function, |arena| {
                    Ok(work(module, arena, state)?)
                })
            },
        )
    }

    /// As `map`, in place. `work` is also given the member's index.
    pub fn edit(&mut self, mut work: impl FnMut(usize, Subject, &mut T) -> Result<(), Faults>) {
        for (index, (subject, state)) in self.0.iter_mut().enumerate() {
            if let Ok(value) = state
                && let Err(faults) = work(index, *subject, value)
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
