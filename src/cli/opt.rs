//! `sheaf opt`: passes from IR to IR.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use sheaf::{Emit, Error, Options, Pipeline};

use super::Status;
use super::flags::{LevelFlag, TOOL_VERSION, TargetFlags};
use super::pass_flags::PassFlags;
use super::session::SessionFlags;

#[derive(Args)]
#[command(version = TOOL_VERSION)]
pub struct Arguments {
    /// Text or bitcode
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// The pipeline, as in 'function(place-safepoints),rewrite-statepoints-for-gc'
    #[arg(short, long, value_name = "PIPELINE", conflicts_with = "level")]
    passes: Option<String>,
    /// -O2 is the same as -passes='default<O2>', and so on
    #[arg(short = 'O')]
    level: Option<LevelFlag>,
    /// Writes text, not bitcode
    #[arg(short = 'S')]
    text: bool,
    /// Writes bitcode even to a terminal
    #[arg(short)]
    force: bool,
    /// Writes nothing
    #[arg(long)]
    disable_output: bool,
    /// Lists the passes
    #[arg(long)]
    print_passes: bool,
    #[command(flatten)]
    pass_flags: PassFlags,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    if arguments.print_passes {
        let lines = Pipeline::known_passes().flat_map(|name| [name, "\n"]);
        sheaf::write_file("-", String::from_iter(lines).as_bytes())?;
        return Ok(Status::Success);
    }
    let mut options = Options::default();
    options.pipeline = Pipeline::parse(match arguments.level {
        Some(LevelFlag::Quick) => "default<O0>",
        Some(LevelFlag::Optimize) => "default<O2>",
        None => arguments.passes.as_deref().unwrap_or_default(),
    })?;
    options.emit = match (arguments.disable_output, arguments.text) {
        (true, _) => Emit::Nothing,
        (false, true) => Emit::Text,
        (false, false) => Emit::Bitcode,
    };
    arguments.pass_flags.apply(&mut options)?;
    arguments.target.apply(&mut options)?;

    let (input, output) = (&arguments.input, &arguments.output);
    let is_on_terminal = output.as_os_str() == "-" && std::io::stdout().is_terminal();
    if options.emit == Emit::Bitcode && is_on_terminal && !arguments.force {
        return Err(Error::new(
            "bitcode would garble the terminal; give -S for text, -o FILE, or -f to insist",
        ));
    }
    arguments.session.translate(options, input, output)
}
