//! Batches, users' passes and cancellation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use sheaf::pass::ir::{Opcode, Type};
use sheaf::{Error, ErrorKind, Input, Jit, Options, compile, compile_batch};

fn module(function: &str) -> Input {
    let text = format!("define i32 @{function}() {{\n  ret i32 1\n}}");
    Input::bytes(format!("{function}.ll"), text)
}

fn on_threads(count: usize) -> Options {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count);
    let mut options = Options::default();
    options.pool = Some(Arc::new(
        pool.thread_name(|_| "ours".into()).build().unwrap(),
    ));
    options
}

fn errors_of(functions: &[&str], options: &Options) -> Vec<Option<Error>> {
    let errors = Mutex::new(vec![None; functions.len()]);
    compile_batch(functions.iter().map(|it| module(it)), options, |module| {
        errors.lock().unwrap()[module.index] = module.result.err();
    });
    errors.into_inner().unwrap()
}

#[test]
fn a_pass_of_the_user_changes_the_code() {
    let mut options = Options::default();
    options.pipeline.add("answer", |context, body| {
        let exit = body.terminator(body.entry());
        body.set_operands(exit, &[context.module.int(Type::I32, 42)]);
        Ok(())
    });
    let loaded = Jit::new(options).compile(module("f")).unwrap();
    // SAFETY: this is its type.
    let function: extern "C" fn() -> i32 = unsafe { loaded.function("f") }.unwrap();
    assert_eq!(function(), 42);
}

#[test]
fn each_function_of_a_group_fails_alone() {
    let mut options = on_threads(1);
    options.pipeline.add("fragile", |context, body| {
        assert!(!context.module.symbol(body.function()).starts_with(b"bad"));
        Ok(())
    });
    let define = |name| format!("define void @{name}() {{ ret void }}\n");
    let text = ["bad1", "good", "bad2"].map(define).concat();
    let error = compile(Input::bytes("three.ll", text), &options).unwrap_err();
    let is_named = |name| error.to_string().contains(name);
    assert_eq!(
        ["@bad1", "@good", "@bad2"].map(is_named),
        [true, false, true]
    );
}

#[test]
fn a_faulty_pass_fails_one_module_and_is_named() {
    let mut options = on_threads(2);
    options.pipeline.add("fragile", |context, body| {
        let exit = body.terminator(body.entry());
        match context.module.symbol(body.function()) {
            b"panics" => panic!("on purpose"),
            b"spoils" => body.rewrite(exit, Opcode::Return, Type::VOID, &[]),
            _ => {}
        }
        Ok(())
    });
    let errors = errors_of(&["panics", "fine", "spoils"], &options);
    let [Some(panicked), None, Some(spoiled)] = &errors[..] else {
        panic!("{errors:?}")
    };
    assert!(panicked.is_internal() && spoiled.is_internal());
    assert!(panicked.to_string().contains("sheaf reduce --test"));
    assert!(
        panicked
            .to_string()
            .contains("`fragile` panicked in @panics: on purpose")
    );
    assert!(
        spoiled
            .to_string()
            .contains("`fragile` left invalid IR: in @spoils")
    );
}

#[test]
fn a_batch_keeps_to_its_pool_and_takes_inputs_as_threads_come_free() {
    let (options, in_flight, done) = (on_threads(3), AtomicUsize::new(0), AtomicUsize::new(0));
    // A filter, like a channel, promises no length.
    let inputs = (0..50).filter(|_| true).map(|_| {
        assert!(in_flight.fetch_add(1, SeqCst) < 3);
        module("f")
    });
    compile_batch(inputs, &options, |module| {
        assert_eq!(std::thread::current().name(), Some("ours"));
        module.result.unwrap();
        done.fetch_add(1, SeqCst);
        in_flight.fetch_sub(1, SeqCst);
    });
    assert_eq!(done.into_inner(), 50);
}

#[test]
fn modules_that_are_compiled_together_give_what_they_give_alone() {
    let root = env!("CARGO_MANIFEST_DIR");
    let pattern = format!("{root}/tests/*/[cdgim]*/*.ll");
    let mut files = Vec::from_iter(glob::glob(&pattern).unwrap().flatten());
    files.push("missing.ll".into());
    let (options, failures) = (on_threads(2), AtomicUsize::new(0));
    compile_batch(files.iter().map(Input::file), &options, |module| {
        let alone = compile(Input::file(&files[module.index]), &options);
        failures.fetch_add(usize::from(alone.is_err()), SeqCst);
        let [together, alone] = [module.result, alone].map(|it| it.map_err(|it| it.to_string()));
        assert!(together == alone, "{}", module.name);
    });
    assert!((2..files.len() / 2).contains(&failures.into_inner()));
}

#[test]
fn cancellation_stops_an_endless_batch_and_the_module_in_hand() {
    let (mut options, cancel) = (on_threads(2), Arc::new(AtomicBool::new(false)));
    options.cancel = Some(Arc::clone(&cancel));
    options.pipeline.add_first("cancel", move |_, _| {
        cancel.store(true, SeqCst);
        Ok(())
    });
    let delivered = AtomicUsize::new(0);
    compile_batch(std::iter::repeat_with(|| module("f")), &options, |module| {
        assert_eq!(
            module.result.unwrap_err().to_string(),
            "f.ll: error: cancelled"
        );
        delivered.fetch_add(1, SeqCst);
    });
    assert!(matches!(delivered.into_inner(), 1..=64));
}

#[test]
fn an_error_has_its_parts() {
    let input = Input::bytes("a.ll", "\n\n@x = global i8 @y");
    let error = compile(input, &Options::default()).unwrap_err();
    let [fault] = error.diagnostics() else {
        panic!("{error}")
    };
    assert_eq!(
        (fault.kind, fault.file.as_deref()),
        (ErrorKind::Malformed, Some("a.ll"))
    );
    let place = fault.place.as_ref().unwrap();
    assert_eq!((place.line, place.column), (3, 16));
}
