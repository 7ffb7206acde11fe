//! The command line: one file for each command.

mod compile;
mod dialect;
mod flags;
mod llc;
mod opt;
mod pass_flags;
mod progress;
mod run;
mod session;
mod stackmaps;
mod verify;

use std::ffi::OsString;
use std::path::Path;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser};
use sheaf::Error;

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

/// Compiles LLVM IR to x86-64, with deoptimization, safepoints and stack maps.
#[derive(Parser)]
#[command(name = "sheaf", version)]
enum Command {
    /// Inlines, optimizes, places safepoints and generates code
    Compile(compile::Arguments),
    /// Compiles a module into memory and runs its `main`
    Run(run::Arguments),
    /// Checks modules and reports every fault
    Verify(verify::Arguments),
    /// Runs passes from IR to IR, as LLVM's opt does
    Opt(opt::Arguments),
    /// Generates code, as LLVM's llc does
    Llc(llc::Arguments),
    /// Prints the stack maps of an object, executable or shared library
    Stackmaps(stackmaps::Arguments),
}

pub fn main() -> Result<Status, Error> {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    let mut words = Vec::from_iter(words);
    // The words after `run FILE` belong to the program.
    if words.first().is_none_or(|it| it != "run") {
        words = dialect::expand_response_files(words.into_iter())?;
    }
    if let Some(tool) = tool_named_by(Path::new(&program)) {
        words.insert(0, tool.into());
    }
    let command = Command::command()
        .mut_subcommands(|it| it.args_override_self(true).mut_args(give_switch_a_value));
    if let Some(tool) = words.first().filter(|&it| it == "opt" || it == "llc") {
        let tool = command.find_subcommand(tool).expect("a command");
        let flags = dialect::translate(tool, words.split_off(1));
        words.extend(flags);
    }
    let words = [OsString::from("sheaf")].into_iter().chain(words);
    let matches = command.try_get_matches_from(words);
    match matches.and_then(|mut it| Command::from_arg_matches_mut(&mut it)) {
        Ok(Command::Compile(arguments)) => compile::run(arguments),
        Ok(Command::Run(arguments)) => run::run(arguments),
        Ok(Command::Verify(arguments)) => verify::run(arguments),
        Ok(Command::Opt(arguments)) => opt::run(arguments),
        Ok(Command::Llc(arguments)) => llc::run(arguments),
        Ok(Command::Stackmaps(arguments)) => stackmaps::run(arguments),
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
