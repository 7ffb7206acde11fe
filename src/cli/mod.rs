//! The command line: one file for each command.

mod allocator;
mod compile;
mod dialect;
mod flags;
mod llc;
mod opt;
mod pass_flags;
mod process;
mod progress;
mod reduce;
mod run;
mod session;
mod stackmaps;
mod strategy;
mod threads;
mod verify;

use std::ffi::OsString;
use std::path::Path;

use clap::{ArgAction, ArgMatches, Args, FromArgMatches};
use sheaf::Error;

pub use self::allocator::Allocator;

/// The exit status, from best to worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Success = 0,
    /// Bad input, a bad flag, or a file that could not be read or written.
    Refused = 1,
    /// A bug in Sheaf.
    Internal = 70,
}

impl Status {
    pub fn of(error: &Error) -> Self {
        match error.is_internal() {
            true => Self::Internal,
            false => Self::Refused,
        }
    }
}

/// One row of [`COMMANDS`].
struct Command {
    name: &'static str,
    summary: &'static str,
    add_flags: fn(clap::Command) -> clap::Command,
    run: fn(&mut ArgMatches) -> Result<Status, Error>,
}

/// Each name is that of a module with an `Arguments` and a `run`.
macro_rules! commands {
    ($($name:ident $summary:literal,)+) => {
        const COMMANDS: &[Command] = &[$(Command {
            name: stringify!($name),
            summary: $summary,
            add_flags: $name::Arguments::augment_args,
            run: |it| $name::run(FromArgMatches::from_arg_matches_mut(it).map_err(Error::new)?),
        }),+];
    };
}

commands! {
    compile "Inlines, optimizes, places safepoints and generates code",
    run "Compiles a module into memory and runs its `main`",
    verify "Checks modules and reports every fault",
    opt "Runs passes from IR to IR, as LLVM's opt does",
    llc "Generates code, as LLVM's llc does",
    reduce "Shrinks a module for as long as a test of it succeeds",
    stackmaps "Prints the stack maps of an object, executable or shared library",
}

impl Command {
    fn parser(&self) -> clap::Command {
        let parser = (self.add_flags)(clap::Command::new(self.name)).about(self.summary);
        parser
            .args_override_self(true)
            .mut_args(give_switch_a_value)
    }
}

pub fn main() -> Result<Status, Error> {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    let tool = tool_named_by(Path::new(&program)).map(OsString::from);
    let mut words = Vec::from_iter(tool.into_iter().chain(words));
    // The words after `run FILE` belong to the program.
    if words.first().is_none_or(|it| it != "run") {
        words = dialect::expand_response_files(words.into_iter())?;
    }

    // Describing the flags of all commands would take longer than compiling a small module.
    let is_chosen = |it: &&Command| words.first().is_some_and(|word| word == it.name);
    let chosen = COMMANDS.iter().find(is_chosen);
    let commands = chosen.map_or(COMMANDS, std::slice::from_ref);
    let parser = clap::Command::new("sheaf")
        .about("Compiles LLVM IR to x86-64, with deoptimization, safepoints and stack maps")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(commands.iter().map(Command::parser))
        .subcommand_required(true)
        .arg_required_else_help(true);
    if let Some(name @ ("opt" | "llc")) = chosen.map(|it| it.name) {
        let tool = parser.find_subcommand(name).expect("it was added");
        let flags = dialect::translate(tool, words.split_off(1));
        words.extend(flags);
    }

    match parser.try_get_matches_from(["sheaf".into()].into_iter().chain(words)) {
        Ok(mut matches) => {
            let (name, mut matches) = matches.remove_subcommand().expect("one is required");
            let command = commands.iter().find(|it| it.name == name);
            (command.expect("it was added").run)(&mut matches)
        }
        Err(message) => Ok(match (message.print(), message.use_stderr()) {
            (Ok(()), false) => Status::Success,
            _ => Status::Refused,
        }),
    }
}

/// `opt` or `llc`, if the binary was linked or copied to such a name as `llc-22`.
fn tool_named_by(program: &Path) -> Option<&'static str> {
    let name = program.file_name()?.to_str()?;
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.' || it == '-');
    let last_word = stem.rsplit('-').next()?;
    ["opt", "llc"].into_iter().find(|&tool| tool == last_word)
}

/// Lets each switch be written `--switch=false` or `--switch=1` too, as in LLVM's tools.
fn give_switch_a_value(flag: clap::Arg) -> clap::Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) || flag.get_long().is_none() {
        return flag;
    }
    let flag = match flag.get_default_values() {
        [] => flag.default_value("false"),
        _ => flag,
    };
    flag.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_name("BOOL")
        .value_parser(clap::builder::BoolishValueParser::new())
        .hide_possible_values(true)
        .hide_default_value(true)
}
