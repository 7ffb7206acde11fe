//! Runs commands on files of a test's own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Outcome, sheaf};

/// A folder that commands run in.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn run(&self, command: &mut Command, status: i32) -> Outcome {
        let outcome = Outcome::of(command.current_dir(&self.0)).with_status(status);
        outcome.unwrap_or_else(|reason| panic!("{reason}"))
    }

    pub fn accepts(&self, arguments: &str) -> Outcome {
        self.run(&mut sheaf(arguments), 0)
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, words: &str) {
        let said = self.run(&mut sheaf(arguments), 1).stderr;
        assert!(said.contains(words), "no `{words}` in: {said}");
    }

    pub fn link_and_run(&self, file: &str) {
        self.run(Command::new("cc").args([file, "-o", "program"]), 0);
        self.run(&mut Command::new(self.path("program")), 0);
    }
}
