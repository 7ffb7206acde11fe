//! Builds the same functions with Sheaf and with Cranelift, and times how long each takes to give
//! callable code, and how long that code runs. Both optimize, for this processor, on one thread.
//!
//!     cargo run --release --manifest-path benches/latency/Cargo.toml

mod with_cranelift;
mod with_sheaf;

use std::time::{Duration, Instant};

use sheaf::{Jit, Options};

/// Mixes `WORDS` words of memory, the given number of times.
type Code = unsafe extern "C" fn(*mut i64, i64) -> i64;

const WORDS: usize = 64;
const VARIABLES: usize = 12;

/// A function is a loop over steps, with variables that start at their own index. It returns their
/// sum.
#[derive(Clone, Copy)]
enum Step {
    /// `v[to] = v[to] OPERATOR v[from]`.
    Combine(Operator, usize, usize),
    /// `v[to] = v[to] * 0x9e37_79b1 + memory[word]`.
    Load(usize, usize),
    /// `memory[word] = v[from] >> 7`.
    Store(usize, usize),
    /// `if v[test] & 255 == 0 { v[to] = v[to] + memory[word] }`.
    Sometimes(usize, usize, usize),
}

#[derive(Clone, Copy)]
enum Operator {
    Add,
    Sub,
    Xor,
}

trait Compiler {
    /// Calls `run` as soon as there is code, and frees the code afterwards.
    fn with_code<T>(&mut self, steps: &[Step], run: impl FnOnce(Code) -> T) -> T;
}

fn steps(count: usize) -> Vec<Step> {
    let mut state = count as u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let step = |_| {
        let (to, word) = (below(VARIABLES), below(WORDS));
        let from = (to + 1 + below(VARIABLES - 1)) % VARIABLES;
        match below(7) {
            0 => Step::Combine(Operator::Add, to, from),
            1 => Step::Combine(Operator::Sub, to, from),
            2 => Step::Combine(Operator::Xor, to, from),
            3 | 4 => Step::Load(to, word),
            5 => Step::Store(from, word),
            _ => Step::Sometimes(from, to, word),
        }
    };
    (0..count).map(step).collect()
}

/// The latency, the run time and the result.
fn measure(compiler: &mut impl Compiler, steps: &[Step]) -> (Duration, Duration, i64) {
    let mut memory: [i64; WORDS] = std::array::from_fn(|word| word as i64);
    let start = Instant::now();
    compiler.with_code(steps, |code| {
        let latency = start.elapsed();
        // SAFETY: the code touches only `memory`.
        let result = unsafe { code(memory.as_mut_ptr(), 1 + 1_000_000 / steps.len() as i64) };
        (latency, start.elapsed() - latency, result)
    })
}

fn median(times: impl Iterator<Item = Duration>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn main() {
    let mut options = Options::default();
    options.code.features = sheaf::features_of("native").unwrap();
    compare("The JIT's default pipeline", Jit::default());
    compare("The whole optimizer", Jit::new(options));
}

fn compare(title: &str, mut sheaf: Jit) {
    let mut cranelift = with_cranelift::Cranelift::new();
    println!("\n{title}");
    println!("         latency in µs                 run time in µs");
    println!("steps    sheaf cranelift  ratio       sheaf cranelift  ratio");
    for (count, rounds) in [(5, 301), (50, 301), (500, 51), (5000, 11)] {
        let steps = steps(count);
        let round = |_| [measure(&mut sheaf, &steps), measure(&mut cranelift, &steps)];
        let rounds = Vec::from_iter((0..rounds).map(round));
        assert!(rounds.iter().all(|[ours, theirs]| ours.2 == theirs.2));
        let latencies = [0, 1].map(|side| median(rounds.iter().map(|it| it[side].0)));
        let run_times = [0, 1].map(|side| median(rounds.iter().map(|it| it[side].1)));
        let [latencies, run_times] = [latencies, run_times]
            .map(|[ours, theirs]| format!("{ours:8.0} {theirs:9.0} {:6.2}", ours / theirs));
        println!("{count:5} {latencies}    {run_times}");
    }
}
