//! Measures where the time goes: totals for each step, and a timeline of the workers.

use std::fmt::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Collects the times of every compilation whose [`Options`](crate::Options) name it.
#[derive(Debug)]
pub struct Profile {
    origin: Instant,
    has_timeline: bool,
    samples: Mutex<Samples>,
}

#[derive(Debug, Default)]
struct Samples {
    /// The time and the number of runs of each step.
    totals: Vec<(&'static str, Duration, u64)>,
    spans: Vec<Span>,
}

#[derive(Debug)]
struct Span {
    step: &'static str,
    subject: String,
    thread: usize,
    start: Duration,
    length: Duration,
}

impl Samples {
    fn add(&mut self, step: &'static str, time: Duration, runs: u64) {
        match self.totals.iter_mut().find(|total| total.0 == step) {
            Some(total) => *total = (step, total.1 + time, total.2 + runs),
            None => self.totals.push((step, time, runs)),
        }
    }
}

impl Profile {
    /// A profile that keeps totals. With a timeline it also keeps each run of each step.
    pub fn new(has_timeline: bool) -> Self {
        Self {
            origin: Instant::now(),
            has_timeline,
            samples: Mutex::default(),
        }
    }

    /// A table of the steps, slowest first. Times are summed over the threads.
    pub fn table(&self) -> String {
        let mut totals = self.samples().totals.clone();
        totals.sort_by_key(|&(_, time, _)| std::cmp::Reverse(time));
        let sum: Duration = totals.iter().map(|total| total.1).sum();
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        let mut table = format!("{:>10} {:>6} {:>8}  step\n", "ms", "share", "runs");
        for (step, time, runs) in totals {
            let (share, time) = (100.0 * time.div_duration_f64(sum), milliseconds(time));
            table += &format!("{time:10.3} {share:5.1}% {runs:8}  {step}\n");
        }
        for (time, name) in [(sum, "all steps"), (self.origin.elapsed(), "wall time")] {
            table += &format!("{:10.3} {:15}  {name}\n", milliseconds(time), "");
        }
        table
    }

    /// The timeline in the JSON trace format that Perfetto opens: one track for each thread.
    pub fn trace(&self) -> String {
        let mut trace = String::from(r#"{"traceEvents":["#);
        for (index, span) in self.samples().spans.iter().enumerate() {
            let [start, length] = [span.start, span.length].map(|it| it.as_secs_f64() * 1e6);
            let [step, subject] = [span.step, &span.subject].map(Value::from);
            let (separator, thread) = (if index == 0 { "\n" } else { ",\n" }, span.thread);
            write!(
                trace,
                r#"{separator}{{"ph":"X","pid":1,"tid":{thread},"ts":{start:.3},"dur":{length:.3},"name":{step},"args":{{"of":{subject}}}}}"#
            )
            .expect("a string has room");
        }
        trace + "\n]}\n"
    }

    fn samples(&self) -> MutexGuard<'_, Samples> {
        self.samples.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One worker's samples, which join the profile when it is dropped. Free if there is no profile.
pub(crate) struct Stopwatch<'a> {
    profile: Option<&'a Profile>,
    start: Duration,
    samples: Samples,
}

impl<'a> Stopwatch<'a> {
    pub fn new(profile: Option<&'a Profile>) -> Self {
        Self {
            profile,
            start: Duration::ZERO,
            samples: Samples::default(),
        }
    }

    pub fn start(&mut self) {
        if let Some(profile) = self.profile {
            self.start = profile.origin.elapsed();
        }
    }

    /// Gives the time since the last `start` or `lap` to `step`.
    pub fn lap(&mut self, step: &'static str, subject: impl FnOnce() -> String) {
        let Some(profile) = self.profile else { return };
        let start = std::mem::replace(&mut self.start, profile.origin.elapsed());
        let length = self.start - start;
        self.samples.add(step, length, 1);
        if profile.has_timeline {
            self.samples.spans.push(Span {
                step,
                subject: subject(),
                thread: rayon::current_thread_index().map_or(0, |index| index + 1),
                start,
                length,
            });
        }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let Some(profile) = self.profile else { return };
        let mut samples = profile.samples();
        samples.spans.append(&mut self.samples.spans);
        for &(step, time, runs) in &self.samples.totals {
            samples.add(step, time, runs);
        }
    }
}
