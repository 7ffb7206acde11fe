//! What the verifier accepts, every pass and the back end can handle: nothing panics, each pass
//! leaves valid IR, the allocation checker passes, and any refusal is a clean one.
//!
//! The input is text. `; passes: LIST` replaces the standard pipeline, and the words of
//! `; settings: WORDS` are those of [`SETTINGS`].

use bumpalo::Bump;
use sheaf::{
    CodeModel, Emit, ErrorKind, FramePointer, Input, Level, Options, Pipeline, RelocationModel,
    StackMapFormats, features_of,
};
use sheaf_core::ir::Program;
use sheaf_core::read::ReadOptions;

use crate::round_trip::load_text;

type Setting = (&'static str, fn(&mut Options));

/// The options that a module can ask for.
#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    ("quick", |it| it.code.level = Level::Quick),
    ("quick-pipeline", |it| it.pipeline = Pipeline::standard(Level::Quick)),
    ("light-pipeline", |it| it.pipeline = Pipeline::light()),
    ("no-pipeline", |it| it.pipeline = Pipeline::default()),
    ("assembly", |it| it.emit = Emit::Assembly),
    ("text", |it| it.emit = Emit::Text),
    ("v2", |it| it.code.features = features_of("x86-64-v2").unwrap()),
    ("v3", |it| it.code.features = features_of("x86-64-v3").unwrap()),
    ("static", |it| it.code.relocation_model = RelocationModel::Static),
    ("large", |it| it.code.code_model = Some(CodeModel::Large)),
    ("frame-pointer", |it| it.code.frame_pointer = FramePointer::All),
    ("sections", |it| (it.code.function_sections, it.code.data_sections) = (true, true)),
    ("null-checks", |it| it.code.implicit_null_checks = true),
    ("both-maps", |it| it.code.stack_maps = StackMapFormats::Both),
    ("all-polls", |it| it.passes.polls_at_all_back_edges = true),
    ("references-in-registers", |it| {
        let mut strategy = sheaf::GcStrategy::new("statepoint-example");
        strategy.references_in_registers = true;
        it.strategies.push(strategy);
    }),
];

pub fn check(data: &[u8]) {
    accepts(data);
}

/// As [`check`], and says whether the module was valid.
pub fn accepts(data: &[u8]) -> bool {
    let Ok(program) = load_text(data, &ReadOptions::EVERYTHING) else {
        return false;
    };
    let mut options = options_of(&String::from_utf8_lossy(data));
    // Writing an object would give the fuzzer's assembly text to the system's assembler.
    if sheaf_core::text::print(&program).contains("asm ") {
        options.emit = Emit::Text;
        generate_without_writing(program, &options);
    }
    match sheaf::compile(Input::bytes("input", data), &options) {
        Ok(output) if options.emit == Emit::Text => {
            if let Err(fault) = load_text(&output, &ReadOptions::EVERYTHING) {
                panic!("the pipeline's text is refused: {fault}");
            }
        }
        Ok(_) => {}
        Err(error) => assert!(!error.is_internal(), "{error}"),
    }
    true
}

fn options_of(text: &str) -> Options {
    let directive = |name| text.lines().find_map(|line| line.strip_prefix(name));
    let mut options = Options::default();
    (options.verify_each, options.code.check_allocation) = (true, true);
    for word in directive("; settings:").unwrap_or("").split(' ') {
        if let Some((_, apply)) = SETTINGS.iter().find(|it| it.0 == word) {
            apply(&mut options);
        }
    }
    if let Some(Ok(pipeline)) = directive("; passes:").map(|it| Pipeline::parse(it.trim())) {
        options.pipeline = pipeline;
    }
    options
}

fn generate_without_writing(mut program: Program, options: &Options) {
    let module = &program.module;
    for function in module.globals.defined_functions() {
        let body = *program.bodies.take_boxed(function).expect("it is defined");
        let code = sheaf_codegen::compile_function(module, body, &options.code, &Bump::new());
        if let Err(error) = code {
            assert!(error.kind() != ErrorKind::Internal, "{error}");
        }
    }
}
