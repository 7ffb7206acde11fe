//! The `sheaf` command. It uses nothing but the library's public interface.

mod cli;

use std::io::Write;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() {
    let status = cli::main().unwrap_or_else(|error| {
        // There is nowhere left to report a closed standard error.
        _ = writeln!(std::io::BufWriter::new(std::io::stderr()), "{error}");
        cli::Status::of(&error)
    });
    _ = std::io::stdout().flush();
    // SAFETY: all output is written. This skips the allocator's exit handler, which would hand each
    // page back to the kernel.
    unsafe { libc::_exit(status as i32) }
}
