//! `sheaf compile`: the whole pipeline, on one module or many.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use sheaf::{Emit, Error, Input, Options};

use super::Status;
use super::flags::{LevelFlag, TargetFlags};
use super::pass_flags::PassFlags;
use super::process::write_output;
use super::progress::{MessageFormat, Progress};
use super::session::{SessionFlags, has_ir_extension, output_beside};

#[derive(Args)]
pub struct Arguments {
    /// Files of text or bitcode, folders to search for .ll and .bc files, or - for standard input
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write one module [default: code beside the input, IR to standard output]
    #[arg(short, value_name = "FILE", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// Where to write many modules, each under the name of its input
    #[arg(long, value_name = "FOLDER")]
    out_dir: Option<PathBuf>,
    /// 0 compiles fastest; 1, 2 and 3 give the same, better code
    #[arg(short = 'O', default_value = "2")]
    level: LevelFlag,
    /// What to write
    #[arg(long, default_value = "obj")]
    emit: EmitFlag,
    /// How to report
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    message_format: MessageFormat,
    #[command(flatten)]
    pass_flags: PassFlags,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    session: SessionFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum EmitFlag {
    Obj,
    Asm,
    Ir,
    Bc,
}

/// An input file and its output file.
type Job = (PathBuf, PathBuf);

pub fn run(arguments: Arguments) -> Result<Status, Error> {
    let mut options = Options::new(arguments.level.into());
    let extension;
    (options.emit, extension) = match arguments.emit {
        EmitFlag::Obj => (Emit::Object, "o"),
        EmitFlag::Asm => (Emit::Assembly, "s"),
        EmitFlag::Ir => (Emit::Text, "ll"),
        EmitFlag::Bc => (Emit::Bitcode, "bc"),
    };
    arguments.pass_flags.apply(&mut options)?;
    arguments.target.apply(&mut options)?;

    let jobs = match (&arguments.out_dir, &arguments.inputs[..]) {
        (Some(folder), inputs) => plan_jobs(inputs, folder, extension)?,
        (None, [input]) if !input.is_dir() => {
            let output = arguments.output.unwrap_or_else(|| match options.emit {
                Emit::Object | Emit::Assembly => output_beside(input, extension),
                _ => "-".into(),
            });
            vec![(input.clone(), output)]
        }
        (None, _) => return Err(Error::new("a folder or several inputs need --out-dir")),
    };
    let format = arguments.message_format;
    if format == MessageFormat::Json && jobs.iter().any(|job| job.1.as_os_str() == "-") {
        return Err(Error::new(
            "JSON messages take standard output, so give -o FILE",
        ));
    }

    let (inputs, outputs): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    arguments.session.run(options, &inputs, |options| {
        let progress = Progress::new(format, inputs.len());
        sheaf::compile_batch(inputs.iter().map(Input::file), options, |module| {
            let output = &outputs[module.index];
            let written = module.result.and_then(|it| write_output(output, &it));
            progress.report(
                module.index,
                &module.name,
                written.map(|()| Some(&**output)),
            );
        });
        Ok(progress.finish())
    })
}

/// Finds the modules, gives each an output under `out_dir`, and makes the folders for those.
fn plan_jobs(inputs: &[PathBuf], out_dir: &Path, extension: &str) -> Result<Vec<Job>, Error> {
    let mut jobs = Vec::new();
    let mut add = |input: &Path, name: &Path| {
        jobs.push((input.into(), out_dir.join(output_beside(name, extension))));
    };
    for input in inputs {
        if input.is_dir() {
            for file in find_modules(input)? {
                add(&file, file.strip_prefix(input).expect("it was found there"));
            }
        } else if let Some(name) = input.file_name().filter(|&it| it != "-") {
            add(input, name.as_ref());
        } else {
            return Err(Error::about(
                input.display(),
                "cannot use --out-dir",
                "it has no name",
            ));
        }
    }
    check_outputs(&jobs)?;
    let mut folders: Vec<_> = jobs.iter().filter_map(|job| job.1.parent()).collect();
    folders.dedup();
    for folder in folders {
        let made = fs::create_dir_all(folder);
        made.map_err(|error| Error::about(folder.display(), "cannot make the folder", error))?;
    }
    Ok(jobs)
}

/// The `.ll` and `.bc` files at any depth of `root`, sorted. Links to folders are not followed.
fn find_modules(root: &Path) -> Result<Vec<PathBuf>, Error> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let unreadable = |error| Error::about(folder.display(), "cannot read", error);
        for entry in fs::read_dir(&folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            if entry.file_type().map_err(unreadable)?.is_dir() {
                folders.push(entry.path());
            } else if has_ir_extension(&entry.path()) {
                files.push(entry.path());
            }
        }
    }
    if files.is_empty() {
        let reason = "it holds no .ll or .bc file";
        return Err(Error::about(root.display(), "nothing to compile", reason));
    }
    files.sort();
    Ok(files)
}

/// Refuses, before anything is written, to lose one output under another or an input under one.
fn check_outputs(jobs: &[Job]) -> Result<(), Error> {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let inputs = jobs.iter().filter_map(|(it, _)| Some((identity(it)?, it)));
    let (inputs, mut writers) = (HashMap::<_, _>::from_iter(inputs), HashMap::new());
    for (input, output) in jobs {
        let reason = if let Some(other) = writers.insert(output, input) {
            format!(
                "both {} and {} would go there",
                other.display(),
                input.display()
            )
        } else if let Some(lost) = identity(output).and_then(|it| inputs.get(&it)) {
            format!("that would replace the input {}", lost.display())
        } else {
            continue;
        };
        return Err(Error::about(output.display(), "cannot write", reason));
    }
    Ok(())
}
