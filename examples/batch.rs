//! A batch compiler: `cargo run --example batch -- OUT_DIR FILE...`.
//!
//! It runs on a pool of its own and adds a pass of its own, which counts the calls in each module.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sheaf::{Input, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let out_dir = paths.next().ok_or("usage: batch OUT_DIR FILE...")?;
    let Totals { failures, calls } = build(&Vec::from_iter(paths), &out_dir)?;
    println!("{calls} calls are left after inlining");
    match failures {
        0 => Ok(()),
        _ => Err(format!("{failures} modules failed").into()),
    }
}

#[derive(Debug, PartialEq)]
struct Totals {
    failures: usize,
    calls: usize,
}

fn build(files: &[PathBuf], out_dir: &Path) -> Result<Totals, Box<dyn Error>> {
    std::fs::create_dir_all(out_dir)?;
    let (failures, calls) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));

    let mut options = Options::default();
    options.pool = Some(Arc::new(rayon::ThreadPoolBuilder::new().build()?));
    let counter = Arc::clone(&calls);
    options.pipeline.add("count-calls", move |_, body| {
        let calls = body.all_insts().filter(|&it| body.opcode(it).is_call());
        counter.fetch_add(calls.count(), Relaxed);
        Ok(())
    });

    sheaf::compile_batch(files.iter().map(Input::file), &options, |module| {
        let name = files[module.index].file_name().unwrap_or_default();
        let output = out_dir.join(name).with_added_extension("o");
        if let Err(error) = module.result.and_then(|it| sheaf::write_file(output, &it)) {
            eprintln!("{error}");
            failures.fetch_add(1, Relaxed);
        }
    });
    Ok(Totals {
        failures: failures.into_inner(),
        calls: calls.load(Relaxed),
    })
}

#[test]
fn a_bad_module_fails_alone() {
    let folder = tempfile::tempdir().unwrap();
    let files = ["good.ll", "bad.ll"].map(|name| folder.path().join(name));
    let good = "declare void @g() \n define void @f() { call void @g() \n ret void }";
    std::fs::write(&files[0], good).unwrap();
    std::fs::write(&files[1], "define void @f() { ret i32 1 }").unwrap();
    let totals = build(&files, folder.path()).unwrap();
    assert_eq!((totals.failures, totals.calls), (1, 1));
    let written = ["good.ll.o", "bad.ll.o"].map(|name| folder.path().join(name).exists());
    assert_eq!(written, [true, false]);
}
