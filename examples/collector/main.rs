//! Compiles a managed program, links it with a small runtime and runs it. The runtime's collector
//! moves every object, and a failed guard continues in its interpreter.

use std::error::Error;
use std::path::Path;
use std::process::Command;

use sheaf::{Input, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/collector");
    let scratch = tempfile::tempdir()?;
    let [object, program] = ["program.o", "program"].map(|name| scratch.path().join(name));

    let input = Input::file(sources.join("program.ll"));
    sheaf::write_file(&object, &sheaf::compile(input, &Options::default())?)?;

    let mut link = Command::new("cc");
    link.arg(sources.join("runtime.c")).arg(&object);
    link.arg("-Wl,--defsym=stack_maps=ADDR(.llvm_stackmaps)");
    run(link.arg("-o").arg(&program))?;
    run(&mut Command::new(program))
}

fn run(command: &mut Command) -> Result<(), Box<dyn Error>> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} failed with {status}").into()),
        Err(error) => Err(format!("{command:?} did not start: {error}").into()),
    }
}

#[test]
fn collects_and_deoptimizes() {
    main().unwrap();
}
