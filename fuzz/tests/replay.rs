//! Runs the oracles without libFuzzer.

use std::fs;
use std::path::Path;

use sheaf_fuzz::behaviour::ARGUMENTS;
use sheaf_fuzz::seeded_input;
use sheaf_fuzz::targets::{TARGETS, compile, inliner, safepoints};

/// Each file in `regressions/TARGET` once made that target fail.
#[test]
fn regressions() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions");
    for folder in fs::read_dir(root).unwrap() {
        let folder = folder.unwrap();
        let target = TARGETS.iter().find(|it| folder.file_name() == it.0);
        let (_, check) = target.expect("a folder is named after its target");
        for file in fs::read_dir(folder.path()).unwrap() {
            let path = file.unwrap().path();
            println!("{}", path.display());
            check(&fs::read(path).unwrap());
        }
    }
}

/// A small campaign with no guidance, for each target that generates its modules.
#[test]
fn seeds() {
    const SEEDS: u64 = 40;
    for case in [inliner::case, safepoints::case, compile::case] {
        let mut runs = 0;
        for seed in 0..SEEDS {
            let case = case(&seeded_input(seed));
            case.check();
            runs += case.expected.runs.len();
        }
        let possible = SEEDS as usize * ARGUMENTS.len();
        assert!(runs > possible * 3 / 4, "only {runs} runs were defined");
    }
}
