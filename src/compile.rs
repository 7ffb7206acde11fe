//! Modules, from their input to their output.

use sheaf_codegen as codegen;
use sheaf_codegen::code::Code;
use sheaf_core::ir::{Bodies, Body, Global, Linkage, Module, Program};
use sheaf_core::read::{BodySource, ReadOptions};
use sheaf_core::{ErrorKind, bitcode, text};

use crate::input::Form;
use crate::pipeline::{self, Faults, Group, Unit, Worker};
use crate::{Emit, Error, Input, Options, Pipeline, files, requests, target};

/// Compiles one module and returns the bytes that [`Options::emit`] asks for.
///
/// ```
/// let input = sheaf::Input::bytes("answer.ll", "define i32 @answer() { ret i32 42 }");
/// let object = sheaf::compile(input, &sheaf::Options::default())?;
/// assert!(object.starts_with(b"\x7fELF"));
/// # Ok::<(), sheaf::Error>(())
/// ```
pub fn compile(input: impl Into<Input>, options: &Options) -> Result<Vec<u8>, Error> {
    let input = input.into();
    options.in_pool(|| compile_with(input, options, |_| {}))
}

/// As [`compile`], with a change to the module's top level before anything runs on it.
pub(crate) fn compile_with(
    input: Input,
    options: &Options,
    adjust: fn(&mut Module),
) -> Result<Vec<u8>, Error> {
    let mut results = compile_together(vec![Job::load(input)?], options, adjust);
    results.pop().expect("each job has a result")
}

/// An input that is in memory: as bytes, or else as a program.
pub(crate) struct Job {
    name: String,
    bytes: files::Contents,
    built: Option<Box<Program>>,
}

impl Job {
    pub fn load(Input { name, form }: Input) -> Result<Self, Error> {
        let unreadable = |error| Error::about(&name, "cannot read", error);
        let (bytes, built) = match form {
            Form::File(path) => (files::read(&path).map_err(unreadable)?, None),
            Form::Bytes(bytes) => (files::Contents::Owned(bytes), None),
            Form::Built(program) => (files::Contents::Owned(Vec::new()), Some(program)),
        };
        Ok(Self { name, bytes, built })
    }

    /// About as many bytes as it takes in a file.
    pub fn size(&self) -> usize {
        const BYTES_PER_INSTRUCTION: usize = 16;
        let bodies = self.built.iter().flat_map(|it| it.bodies.iter());
        self.bytes.len() + BYTES_PER_INSTRUCTION * bodies.map(Body::inst_bound).sum::<usize>()
    }

    fn explain(&self, mut faults: Faults, wanted: &ReadOptions, options: &Options) -> Error {
        let is_malformed = faults.0.iter().all(|it| it.kind() == ErrorKind::Malformed);
        if is_malformed && !wanted.local_names && !self.bytes.is_empty() {
            faults = faults_with_names(&self.bytes, options).unwrap_or(faults);
        }
        let is_text = !bitcode::is_bitcode(&self.bytes);
        Error::locate(
            &self.name,
            if is_text { &self.bytes } else { &[] },
            faults.0,
        )
    }
}

/// Takes all the jobs through each step before the next. Each result is as it would be alone.
pub(crate) fn compile_together(
    mut jobs: Vec<Job>,
    options: &Options,
    adjust: fn(&mut Module),
) -> Vec<Result<Vec<u8>, Error>> {
    let (is_code, has_passes) = (options.emit.is_code(), !options.pipeline.is_empty());
    let wanted = ReadOptions {
        local_names: !is_code && (has_passes || options.emit != Emit::Nothing),
        optimizer_metadata: !is_code || has_passes,
    };
    let units = jobs.iter_mut().map(|job| {
        let mut unit = match job.built.take() {
            Some(program) => Unit::new(program, None),
            None => open(&job.bytes, &wanted, options)?,
        };
        adjust(&mut unit.program.module);
        prepare(unit, options)
    });
    let outputs = translate(units.collect(), options).into_iter().zip(&jobs);
    let explained =
        outputs.map(|(output, job)| output.map_err(|it| job.explain(it, &wanted, options)));
    let results = explained.collect();
    dispose(jobs, options);
    results
}

/// Names cost time and serve only messages, so a faulty module is verified again with them.
fn faults_with_names(bytes: &[u8], options: &Options) -> Option<Faults> {
    let options = &Options {
        emit: Emit::Nothing,
        pipeline: Pipeline::default(),
        ..options.clone()
    };
    let unit = open(bytes, &ReadOptions::EVERYTHING, options).and_then(|it| prepare(it, options));
    translate(vec![unit], options).pop()?.err()
}

fn open<'a>(bytes: &'a [u8], wanted: &ReadOptions, options: &Options) -> Result<Unit<'a>, Faults> {
    fn unit<'a>((module, source): (Module, impl BodySource + 'a)) -> Unit<'a> {
        let bodies = Bodies::default();
        Unit::new(Box::new(Program { module, bodies }), Some(Box::new(source)))
    }
    Worker::new(options).on_module("open", || match bitcode::is_bitcode(bytes) {
        true => Ok(unit(bitcode::open(bytes, wanted)?)),
        false => Ok(unit(text::open(bytes, wanted)?)),
    })
}

fn prepare<'a>(mut unit: Unit<'a>, options: &Options) -> Result<Unit<'a>, Faults> {
    let module = &mut unit.program.module;
    target::settle(module, options)?;
    target::add_function_attributes(module, &options.function_attributes);
    target::add_strategies(module, options)?;
    if options.emit.is_code() {
        requests::check(module)?;
    }
    Ok(unit)
}

fn translate(units: Vec<Result<Unit, Faults>>, options: &Options) -> Vec<Result<Vec<u8>, Faults>> {
    let write_ir = |program: &mut Program, bodies: Vec<Box<Body>>| {
        program.bodies = bodies.into_iter().collect();
        match options.emit {
            Emit::Text => Ok(text::print(program).into()),
            _ => Ok(bitcode::write(program)),
        }
    };
    let write_code = |program: &mut Program, functions: Vec<Option<_>>| {
        let functions = functions.into_iter().flatten().collect();
        let object = codegen::Object::new(&program.module, functions, &options.code)?;
        let output = match options.emit {
            Emit::Object => object.elf(),
            _ => object.assembly()?,
        };
        dispose(object, options);
        Ok(output)
    };
    match options.emit {
        Emit::Nothing => run(
            units,
            options,
            |_, group| group.map(|_, _| Ok(())),
            |_, _| Ok(Vec::new()),
        ),
        Emit::Text | Emit::Bitcode => run(units, options, |_, group| group, write_ir),
        Emit::Object | Emit::Assembly => run(units, options, generate, write_code),
    }
}

/// Runs the pipeline and `finish` on the functions of each unit that was opened, and then `write`.
fn run<T: Send>(
    mut units: Vec<Result<Unit, Faults>>,
    options: &Options,
    finish: impl for<'m> Fn(&mut Worker, Group<'m, Box<Body>>) -> Group<'m, T> + Sync,
    write: impl Fn(&mut Program, Vec<T>) -> Result<Vec<u8>, Faults>,
) -> Vec<Result<Vec<u8>, Faults>> {
    let mut results =
        pipeline::run(units.iter_mut().flatten().collect(), options, finish).into_iter();
    let worker = &mut Worker::new(options);
    let write = |unit: Result<Unit, Faults>| {
        let mut unit = unit?;
        let functions = results.next().expect("each unit has a result")?;
        let output = worker.on_module("write", || write(&mut unit.program, functions));
        dispose(unit, options);
        output
    };
    units.into_iter().map(write).collect()
}

fn generate<'m>(
    worker: &mut Worker,
    group: Group<'m, Box<Body>>,
) -> Group<'m, Option<(Global, Box<Code>)>> {
    let options = &worker.options.code;
    let legalize = |module: &Module, _: &_, body: Box<Body>| {
        let is_wanted = module.globals[body.function()].linkage != Linkage::AvailableExternally;
        let legalized = is_wanted.then(|| codegen::Legalized::new(module, body, options));
        legalized.transpose()
    };
    group
        .step(worker, "legalize", legalize)
        .step(worker, "select", |module, arena, it| {
            it.map(|it| it.select(module, options, arena)).transpose()
        })
        .step(worker, "allocate", |_, arena, it| {
            Ok(it.map(|it| it.allocate(arena)))
        })
        .step(worker, "emit", |_, _, it| Ok(it.map(|it| it.emit())))
        .map(|subject, code| Ok(code.map(|code| (subject.function, code))))
}

fn dispose<T>(value: T, options: &Options) {
    if options.leaks_module {
        std::mem::forget(value);
    }
}
