//! `sheaf run`: compiles a module into memory and calls its `main`.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;
use sheaf::{Error, Input, Jit, Loaded, Options};

use super::Status;
use super::flags::{LevelFlag, TargetFlags};
use super::pass_flags::PassFlags;
use super::session::SessionFlags;

#[derive(Args)]
pub struct Arguments {
    /// Text or bitcode, then the arguments for its `main`
    #[arg(
        required = true,
        trailing_var_arg = true,
        value_name = "FILE [ARGUMENTS]"
    )]
    command: Vec<OsString>,
    /// 0 compiles fastest; 1, 2 and 3 give the same, better code
    #[arg(short = 'O', default_value = "2")]
    level: LevelFlag,
    /// A shared library to take symbols from, such as libstdc++.so.6
    #[arg(long, value_name = "LIBRARY")]
    load: Vec<OsString>,
    /// Writes /tmp/perf-PID.map, from which perf takes the names of functions
    #[arg(long)]
    perf_map: bool,
    /// Lets gdb see the module's symbols and lines
    #[arg(long)]
    gdb: bool,
    #[command(flatten)]
    pass_flags: PassFlags,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    session: SessionFlags,
}

type Main = unsafe extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;

unsafe extern "C" {
    static environ: *mut *mut c_char;
    fn __cxa_atexit(run: unsafe extern "C" fn(*const u8), argument: *const u8, module: *const u8);
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let mut options = Options::new(arguments.level.into());
    arguments.pass_flags.apply(&mut options)?;
    arguments.target.apply(&mut options)?;
    let path = PathBuf::from(&arguments.command[0]);
    let loaded = arguments.session.run(options, &[&path], |options| {
        load_library("libm.so.6".as_ref())?;
        arguments.load.iter().try_for_each(|it| load_library(it))?;
        let jit = Jit::new(options.clone()).with_perf_map(arguments.perf_map);
        jit.with_debugger(arguments.gdb).compile(Input::file(&path))
    })?;
    // SAFETY: C allows `main` to ignore these arguments. The module is never dropped.
    let main = unsafe { loaded.function::<Main>("main") };
    let main =
        main.ok_or_else(|| Error::about(path.display(), "cannot run", "there is no @main"))?;

    let words = arguments
        .command
        .iter()
        .map(|word| c_string(word).into_raw());
    let words = Vec::from_iter(words.chain([std::ptr::null_mut()])).leak();
    let loaded = &*Box::leak(Box::new(loaded));
    // SAFETY: running the module's code is what the user asked for.
    unsafe {
        // Rust ignores this signal, and a C program expects to die of it.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        __cxa_atexit(finish, std::ptr::from_ref(loaded).cast(), std::ptr::null());
        loaded.run_constructors();
        libc::exit(main(words.len() as c_int - 1, words.as_mut_ptr(), environ))
    }
}

/// Runs at exit, whether `main` returns or the program calls `exit`.
unsafe extern "C" fn finish(loaded: *const u8) {
    // SAFETY: `run` passes its leaked module.
    unsafe { (*loaded.cast::<Loaded>()).run_destructors() }
}

fn load_library(name: &OsStr) -> Result<(), Error> {
    let flags = libc::RTLD_LAZY | libc::RTLD_GLOBAL;
    // SAFETY: the user chose the library. After a failure `dlerror` gives a string.
    unsafe {
        if libc::dlopen(c_string(name).as_ptr(), flags).is_null() {
            let reason = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            return Err(Error::new(format_args!("cannot load {reason}")));
        }
    }
    Ok(())
}

fn c_string(word: &OsStr) -> CString {
    CString::new(word.as_bytes()).expect("an argument holds no NUL")
}
