//! `sheaf llc`: code generation alone.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sheaf::{Emit, Error, Options, Pipeline, RelocationModel};

use super::Status;
use super::flags::{LevelFlag, TOOL_VERSION, TargetFlags};
use super::session::{SessionFlags, output_beside};

#[derive(Args)]
#[command(version = TOOL_VERSION)]
pub struct Arguments {
    /// Text or bitcode
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write [default: beside the input, as .s or .o]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// 0 compiles fastest; 1, 2 and 3 give the same, better code
    #[arg(short = 'O', default_value = "2")]
    level: LevelFlag,
    /// What to write
    #[arg(long, default_value = "asm")]
    filetype: FileType,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    session: SessionFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileType {
    Asm,
    Obj,
    Null,
}

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let mut options = Options::new(arguments.level.into());
    options.pipeline = Pipeline::default();
    options.code.relocation_model = RelocationModel::Static;
    arguments.target.apply(&mut options)?;
    let (input, output) = (&arguments.input, arguments.output);
    let output_or = |extension| output.unwrap_or_else(|| output_beside(input, extension));
    let output;
    (options.emit, output) = match arguments.filetype {
        FileType::Asm => (Emit::Assembly, output_or("s")),
        FileType::Obj => (Emit::Object, output_or("o")),
        FileType::Null => (Emit::Object, "/dev/null".into()),
    };
    arguments.session.translate(options, input, &output)
}
