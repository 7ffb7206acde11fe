//! The `sheaf` command. It uses nothing but the library's public interface.

mod cli;

use std::io::Write;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let status = cli::main().unwrap_or_else(|error| {
        // There is nowhere left to report a closed standard error.
        _ = writeln!(std::io::BufWriter::new(std::io::stderr()), "{error}");
        cli::Status::of(&error)
    });
    ExitCode::from(status as u8)
}
