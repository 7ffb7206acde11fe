//! Shrinks a module for as long as a test of it holds.
//!
//! Each edit is tried on all its sites at once, then on halves, quarters and so on.
//! Ensures: the test sees only valid modules. Threads try the next few candidates ahead of their
//! turn, and the first in order wins, so the result is that of a single thread.
//! Cost: each candidate is read, verified and printed anew, which is about what a test costs.

mod edits;

use std::ops::Range;

use rayon::prelude::*;
use sheaf_core::ir::Program;
use sheaf_core::{text, verify};

use self::edits::{EDITS, Edit, Sites};
use crate::{Emit, Error, Input, Options, Pipeline};

/// Returns the text of a small valid module for which `test` holds, as it must for `input`.
///
/// `test` is called from many threads. `progress` sees each smaller module that is adopted.
pub fn reduce(
    input: impl Into<Input>,
    test: impl Fn(&str) -> Result<bool, Error> + Sync,
    mut progress: impl FnMut(&str) -> Result<(), Error>,
) -> Result<String, Error> {
    let input = input.into();
    let name = input.name().to_owned();
    let options = Options {
        emit: Emit::Text,
        pipeline: Pipeline::default(),
        ..Options::default()
    };
    let mut best = String::from_utf8(crate::compile(input, &options)?).map_err(Error::new)?;
    if !test(&best)? {
        let reason = "the test must succeed on the whole module";
        return Err(Error::about(name, "cannot reduce", reason));
    }
    loop {
        let before = best.clone();
        for &edit in EDITS {
            let mut size = count_sites(&best, edit);
            while size > 0 {
                sweep(&mut best, edit, size, &test, &mut progress)?;
                size = size.min(count_sites(&best, edit) + 1) / 2;
            }
        }
        if best == before {
            return Ok(best);
        }
    }
}

/// Tries `edit` on each run of `size` sites. It goes backwards, since users come after what they
/// use, and since a success then leaves the numbers of the untried sites as they were.
fn sweep(
    best: &mut String,
    edit: Edit,
    size: usize,
    test: &(impl Fn(&str) -> Result<bool, Error> + Sync),
    progress: &mut impl FnMut(&str) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut end = count_sites(best, edit);
    while end > 0 {
        let ends = (1..=end).rev().step_by(size);
        let runs = ends.map(|end| end.saturating_sub(size)..end);
        let runs: Vec<_> = runs.take(rayon::current_num_threads()).collect();
        let attempt = |run: &Range<usize>| {
            let candidate = candidate(best, edit, run.clone())?;
            let verdict = test(&candidate).map(|holds| holds.then_some((run.start, candidate)));
            verdict.transpose()
        };
        match runs.par_iter().find_map_first(attempt).transpose()? {
            Some((start, smaller)) => {
                *best = smaller;
                progress(best)?;
                end = start.min(count_sites(best, edit));
            }
            None => end = runs.last().map_or(0, |run| run.start),
        }
    }
    Ok(())
}

fn count_sites(source: &str, edit: Edit) -> usize {
    let mut sites = Sites::new(0..0);
    if let Ok(mut program) = text::parse(source) {
        edit(&mut program, &mut sites);
    }
    sites.count()
}

/// `source` with `edit` made at the `chosen` sites, if that gives another valid module.
fn candidate(source: &str, edit: Edit, chosen: Range<usize>) -> Option<String> {
    let mut program = text::parse(source).ok()?;
    edit(&mut program, &mut Sites::new(chosen));
    let Program { module, bodies } = &mut program;
    for body in bodies.iter_mut() {
        body.sweep();
        body.sweep_debug_records();
    }
    let is_valid = verify::module(module).is_empty()
        && (bodies.iter()).all(|body| verify::body(module, body).is_empty());
    let edited = is_valid.then(|| text::print(&program))?;
    // The reader has rules of its own, and may put back a default that the edit took away.
    let result = text::print(&text::parse(edited).ok()?);
    (result != source).then_some(result)
}
