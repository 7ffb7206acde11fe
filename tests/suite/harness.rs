//! Finds cases, runs programs on them and compares what they print.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rayon::prelude::*;

/// Why a case failed.
pub type Verdict<T = ()> = Result<T, String>;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The `sheaf` binary with the given arguments, which are split at spaces.
pub fn sheaf(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sheaf"));
    command.args(arguments.split_whitespace());
    command.stdin(Stdio::null());
    command
}

/// Checks every case under `tests/FOLDER` in parallel, and reports all that fail.
pub fn check_folder(folder: &str, check: impl Fn(&Case) -> Verdict + Sync) {
    let filter = std::env::var("ONLY").unwrap_or_default();
    let mut paths = Vec::new();
    find_cases(&root().join("tests").join(folder), &mut paths);
    assert!(!paths.is_empty(), "tests/{folder} has no case");
    paths.retain(|path| short(path).contains(&filter));
    paths.sort();
    let failures: Vec<_> = paths
        .par_iter()
        .with_max_len(1)
        .filter_map(|path| {
            let reason = check(&Case::open(path)).err()?;
            Some(format!("FAIL {}\n{reason}\n", short(path)))
        })
        .collect();
    let (failed, all) = (failures.len(), paths.len());
    assert!(
        failures.is_empty(),
        "\n{}\n{failed} of {all} cases failed",
        failures.join("\n")
    );
}

fn find_cases(folder: &Path, paths: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            find_cases(&path, paths);
        } else if path.extension().is_some_and(|it| it == "ll") {
            paths.push(path);
        }
    }
}

fn short(path: &Path) -> String {
    path.strip_prefix(root()).unwrap().display().to_string()
}

/// A file of IR with directives in its comments.
pub struct Case {
    pub path: PathBuf,
    text: String,
}

impl Case {
    fn open(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            text: String::from_utf8_lossy_owned(fs::read(path).unwrap()),
        }
    }

    /// What follows `; NAME:`.
    pub fn directive(&self, name: &str) -> Option<&str> {
        let prefix = format!("; {name}:");
        let mut lines = self.text.lines();
        lines.find_map(|line| Some(line.strip_prefix(&prefix)?.trim()))
    }

    pub fn words(&self, directive: &str) -> impl Iterator<Item = &str> {
        self.directive(directive).unwrap_or("").split_whitespace()
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap()
    }

    /// Runs `sheaf` on the case from its folder, so that messages hold no absolute path.
    pub fn sheaf(&self, arguments: &str) -> Command {
        let mut command = sheaf(arguments);
        command.current_dir(self.folder());
        command.arg(self.path.file_name().unwrap());
        command
    }

    /// Compares `actual` with the `.expected` file, or with `BLESS=1` writes it there.
    pub fn expect(&self, actual: &str) -> Verdict {
        let path = self.path.with_extension("expected");
        let expected = fs::read_to_string(&path).unwrap_or_default();
        if path.exists() && expected == actual {
            return Ok(());
        }
        if std::env::var_os("BLESS").is_some() {
            return fs::write(&path, actual).map_err(|error| error.to_string());
        }
        let difference = difference(&expected, actual);
        Err(format!("{difference}BLESS=1 rewrites {}", short(&path)))
    }
}

/// The lines between the common start and the common end.
fn difference(expected: &str, actual: &str) -> String {
    const MAX_LINES: usize = 30;
    let [old, new] = [expected, actual].map(|text| Vec::from_iter(text.lines()));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    let mut report = format!("the output differs from line {}:\n", start + 1);
    for (sign, lines) in [('-', old), ('+', new)] {
        for line in lines[start..lines.len() - end].iter().take(MAX_LINES) {
            report += &format!("{sign}{line}\n");
        }
    }
    report
}

/// How a program ended.
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
    command: String,
}

impl Outcome {
    /// Runs `command`, and kills it if it hangs.
    pub fn of(command: &mut Command) -> Self {
        const PATIENCE: Duration = Duration::from_secs(120);
        let streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(streams[0].try_clone().unwrap());
        command.stderr(streams[1].try_clone().unwrap());
        let spawned = command.spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let start = Instant::now();
        while child.try_wait().unwrap().is_none() {
            if start.elapsed() > PATIENCE {
                child.kill().unwrap();
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let [stdout, stderr] = streams.map(contents);
        Self {
            status: child.wait().unwrap(),
            stdout,
            stderr: String::from_utf8_lossy_owned(stderr),
            command: format!("{command:?}").replace('"', ""),
        }
    }

    /// Fails unless the exit status is `code`.
    pub fn with_status(self, code: i32) -> Verdict<Self> {
        if self.status.code() == Some(code) {
            return Ok(self);
        }
        let mut printed = self.text() + &self.stderr;
        printed.truncate(printed.floor_char_boundary(4000));
        Err(format!("{}\n{}\n{printed}", self.command, self.status))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

fn contents(mut file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Runs a command that must succeed.
pub fn succeed(command: &mut Command) -> Verdict<Outcome> {
    Outcome::of(command).with_status(0)
}
