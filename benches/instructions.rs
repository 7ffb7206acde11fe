//! Counts the instructions that each stage takes. `benches/check` compares them with the baseline.
//!
//! Callgrind counts one thread, so the pool has only the calling one. What a benchmark is given is
//! made outside the count, and leaked so that freeing it is not counted either. A closure inside a
//! benchmark function would switch the count off while it runs.

use std::hint::black_box;
use std::sync::LazyLock;

use bumpalo::Bump;
use iai_callgrind::{library_benchmark, library_benchmark_group, main};
use sheaf::{Emit, Input, Level, Options, PassOptions, Pipeline};
use sheaf_benches as inputs;
use sheaf_codegen::{Legalized, Selected};
use sheaf_core::ir::{Global, Module, Program};
use sheaf_core::read::{ReadOptions, read_all};
use sheaf_core::store::Column;
use sheaf_core::{bitcode, text};
use sheaf_passes::{Callees, Context, PASSES, Pass, Summary};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FUNCTIONS: usize = 200;

const FOR_CODE: ReadOptions = ReadOptions {
    local_names: false,
    optimizer_metadata: false,
};

static PASS_OPTIONS: LazyLock<PassOptions> = LazyLock::new(PassOptions::default);

fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

/// The module in the form `emit`, after `passes`.
fn prepare(generate: fn(usize) -> String, passes: &str, emit: Emit) -> &'static [u8] {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global().unwrap();
    let mut options = Options::default();
    (options.pipeline, options.emit) = (Pipeline::parse(passes).unwrap(), emit);
    let input = Input::bytes("input", generate(FUNCTIONS));
    sheaf::compile(input, &options).unwrap().leak()
}

fn parse(bytes: &[u8]) -> &'static mut Program {
    let program = if bitcode::is_bitcode(bytes) {
        let (module, source) = bitcode::open(bytes, &FOR_CODE).unwrap();
        read_all(module, &source)
    } else {
        let (module, source) = text::open(bytes, &FOR_CODE).unwrap();
        read_all(module, &source)
    };
    leak(program.unwrap())
}

fn program(generate: fn(usize) -> String, passes: &str) -> &'static mut Program {
    parse(prepare(generate, passes, Emit::Text))
}

#[library_benchmark]
#[bench::text(prepare(inputs::native, "", Emit::Text))]
#[bench::bitcode(prepare(inputs::native, "", Emit::Bitcode))]
fn read(bytes: &[u8]) {
    black_box(parse(bytes));
}

#[library_benchmark]
#[bench::native(program(inputs::native, ""))]
#[bench::managed(program(inputs::managed, ""))]
fn verify(program: &mut Program) {
    assert!(sheaf_core::verify::module(&program.module).is_empty());
    for body in program.bodies.iter() {
        assert!(sheaf_core::verify::body(&program.module, body).is_empty());
    }
}

/// Every function as it was before the passes.
#[derive(Default)]
struct Summaries(Column<Global, Option<Summary>>);

impl Callees for Summaries {
    fn summary(&self, function: Global) -> Option<&Summary> {
        self.0.get(function)?.as_ref()
    }
}

fn context<'a>(module: &'a Module, callees: &'a Summaries, arena: &'a Bump) -> Context<'a> {
    Context {
        module,
        options: &PASS_OPTIONS,
        callees,
        arena,
    }
}

fn with_summaries(program: &'static mut Program) -> (&'static mut Program, &'static Summaries) {
    let (nobody, arena) = (Summaries::default(), Bump::new());
    let context = context(&program.module, &nobody, &arena);
    let summarize = |index| {
        Some(Summary::of(
            &context,
            program.bodies.get(Global::at(index))?.clone().into(),
        ))
    };
    let summaries = (0..program.module.globals.bound()).map(summarize).collect();
    (program, leak(Summaries(summaries)))
}

fn run_passes((program, summaries): (&mut Program, &Summaries), names: &[&str]) {
    let mut arena = Bump::new();
    for name in names {
        let Some(Pass::Function(pass)) = PASSES.iter().find(|it| it.name() == *name) else {
            panic!("{name} is no function pass")
        };
        for body in program.bodies.iter_mut() {
            arena.reset();
            let context = context(&program.module, summaries, &arena);
            pass.apply(&context, body).unwrap();
        }
    }
}

#[library_benchmark]
#[bench::managed(with_summaries(program(inputs::managed, "")))]
fn inline(input: (&mut Program, &Summaries)) {
    run_passes(input, &["inline"]);
}

#[library_benchmark]
#[bench::managed(with_summaries(program(inputs::managed, "inline,lower-guard-intrinsic")))]
fn safepoints(input: (&mut Program, &Summaries)) {
    run_passes(input, &["place-polls", "mark-safepoints"]);
}

fn legalize_all(program: &mut Program) -> (&Module, Vec<Legalized>) {
    let (Program { module, bodies }, options) = (program, Default::default());
    let bodies = module
        .globals
        .defined_functions()
        .filter_map(|it| bodies.take_boxed(it));
    let legalized = bodies.map(|body| Legalized::new(module, body, &options).unwrap());
    (module, legalized.collect())
}

fn select_all((module, functions): (&Module, Vec<Legalized>)) -> Vec<Selected> {
    let (options, mut arena) = (Default::default(), Bump::new());
    let select = |function: Legalized| {
        arena.reset();
        function.select(module, &options, &arena).unwrap()
    };
    functions.into_iter().map(select).collect()
}

#[library_benchmark]
#[bench::native(legalize_all(program(inputs::native, "")))]
fn select(input: (&Module, Vec<Legalized>)) {
    black_box(leak(select_all(input)));
}

#[library_benchmark]
#[bench::native(select_all(legalize_all(program(inputs::native, ""))))]
fn allocate(functions: Vec<Selected>) {
    let mut arena = Bump::new();
    for function in functions {
        arena.reset();
        black_box(function.allocate(&arena));
    }
}

fn without_passes(level: Level) -> Options {
    let mut options = Options::new(level);
    options.pipeline = Pipeline::default();
    options
}

#[library_benchmark]
#[bench::llc_o0(
    prepare(inputs::native, "", Emit::Bitcode),
    without_passes(Level::Quick)
)]
#[bench::llc_o2(
    prepare(inputs::native, "", Emit::Bitcode),
    without_passes(Level::Optimize)
)]
#[bench::compile_native(prepare(inputs::native, "", Emit::Text), Options::default())]
#[bench::compile_managed(prepare(inputs::managed, "", Emit::Text), Options::default())]
fn pipeline(bytes: &[u8], options: Options) {
    black_box(sheaf::compile(Input::bytes("input", bytes), &options).unwrap());
}

library_benchmark_group!(
    name = stages;
    benchmarks = read, verify, inline, safepoints, select, allocate, pipeline
);

main!(library_benchmark_groups = stages);
