//! Runs the oracles without libFuzzer.

use std::fs;
use std::path::Path;

use sheaf_fuzz::targets::TARGETS;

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
