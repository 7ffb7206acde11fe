//! One module, from its input to its output.

use sheaf_codegen as codegen;
use sheaf_codegen::code::Code;
use sheaf_core::ir::{Bodies, Body, Global, Linkage, Module, Program};
use sheaf_core::read::{BodySource, ReadOptions};
use sheaf_core::{ErrorKind, bitcode, text};

use crate::input::Form;
use crate::pipeline::{Faults, Group, Run, Unit, Worker};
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
    Input { name, form }: Input,
    options: &Options,
    adjust: impl FnOnce(&mut Module),
) -> Result<Vec<u8>, Error> {
    let bytes = match form {
        Form::File(path) => {
            files::read(&path).map_err(|it| Error::about(&name, "cannot read", it))?
        }
        Form::Bytes(bytes) => files::Contents::Owned(bytes),
        Form::Built(mut program) => {
            adjust(&mut program.module);
            let result = translate(&mut program, None, options);
            dispose(program, options);
            return result.map_err(|it| Error::locate(&name, &[], it.0));
        }
    };
    let (is_code, has_passes) = (options.emit.is_code(), !options.pipeline.is_empty());
    let wanted = ReadOptions {
        local_names: !is_code && (has_passes || options.emit != Emit::Nothing),
        optimizer_metadata: !is_code || has_passes,
    };
    let result = read_and_translate(&bytes, &wanted, options, adjust).map_err(|mut faults| {
        if !wanted.local_names && faults.0.iter().all(|it| it.kind() == ErrorKind::Malformed) {
            faults = faults_with_names(&bytes, options).unwrap_or(faults);
        }
        let text: &[u8] = if bitcode::is_bitcode(&bytes) {
            &[]
        } else {
            &bytes
        };
        Error::locate(&name, text, faults.0)
    });
    dispose(bytes, options);
    result
}

/// Names cost time and serve only messages, so a faulty module is verified again with them.
fn faults_with_names(bytes: &[u8], options: &Options) -> Option<Faults> {
    let options = Options {
        emit: Emit::Nothing,
        pipeline: Pipeline::default(),
        ..options.clone()
    };
    read_and_translate(bytes, &ReadOptions::EVERYTHING, &options, |_| {}).err()
}

fn read_and_translate(
    bytes: &[u8],
    wanted: &ReadOptions,
    options: &Options,
    adjust: impl FnOnce(&mut Module),
) -> Result<Vec<u8>, Faults> {
    let (mut module, source) = Worker::new(options).on_module("open", || open(bytes, wanted))?;
    adjust(&mut module);
    let bodies = Bodies::default();
    let mut program = Program { module, bodies };
    let result = translate(&mut program, Some(&*source), options);
    dispose(source, options);
    dispose(program, options);
    result
}

fn open<'a>(
    bytes: &'a [u8],
    wanted: &ReadOptions,
) -> Result<(Module, Box<dyn BodySource + 'a>), Faults> {
    Ok(if bitcode::is_bitcode(bytes) {
        let (module, source) = bitcode::open(bytes, wanted)?;
        (module, Box::new(source))
    } else {
        let (module, source) = text::open(bytes, wanted)?;
        (module, Box::new(source))
    })
}

fn translate(
    program: &mut Program,
    unread: Option<&dyn BodySource>,
    options: &Options,
) -> Result<Vec<u8>, Faults> {
    let module = &mut program.module;
    target::settle(module, options)?;
    target::add_function_attributes(module, &options.function_attributes);
    target::add_strategies(module, options)?;
    if options.emit.is_code() {
        requests::check(module)?;
    }

    let run = Run::new(Unit { program, unread }, options);
    match options.emit {
        Emit::Nothing => run
            .through(|_, _, group| group.map(|_, _| Ok(())))
            .map(|_| Vec::new()),
        Emit::Text | Emit::Bitcode => {
            program.bodies = run.through(|_, _, group| group)?.into_iter().collect();
            Worker::new(options).on_module("write", || match options.emit {
                Emit::Text => Ok(text::print(program).into()),
                _ => Ok(bitcode::write(program)),
            })
        }
        Emit::Object | Emit::Assembly => {
            let functions = run.through(generate)?;
            let functions = functions.into_iter().flatten().collect();
            let write = || {
                let object = codegen::Object::new(&program.module, functions, &options.code)?;
                let output = match options.emit {
                    Emit::Object => object.elf(),
                    _ => object.assembly()?,
                };
                dispose(object, options);
                Ok(output)
            };
            Worker::new(options).on_module("write", write)
        }
    }
}

fn generate(
    worker: &mut Worker,
    module: &Module,
    group: Group<Box<Body>>,
) -> Group<Option<(Global, Box<Code>)>> {
    let options = &worker.options.code;
    let legalize = |_: &_, body: Box<Body>| {
        let is_wanted = module.globals[body.function()].linkage != Linkage::AvailableExternally;
        let legalized = is_wanted.then(|| codegen::Legalized::new(module, body, options));
        legalized.transpose()
    };
    group
        .step(worker, module, "legalize", legalize)
        .step(worker, module, "select", |arena, it| {
            it.map(|it| it.select(module, options, arena)).transpose()
        })
        .step(worker, module, "allocate", |arena, it| {
            Ok(it.map(|it| it.allocate(arena)))
        })
        .step(worker, module, "emit", |_, it| Ok(it.map(|it| it.emit())))
        .map(|function, code| Ok(code.map(|code| (function, code))))
}

fn dispose<T>(value: T, options: &Options) {
    if options.leaks_module {
        std::mem::forget(value);
    }
}
