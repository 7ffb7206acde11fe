//! The manual's examples of IR are parts of cases that run.

use std::fs::read_to_string;

use crate::harness::root;

#[test]
fn examples_are_taken_from_cases() {
    for page in [
        "deoptimization",
        "preallocated",
        "safepoints",
        "statepoints",
    ] {
        let text = read_to_string(root().join(format!("docs/{page}.md"))).unwrap();
        let (_, rest) = text.split_once("From [`").expect(page);
        let (path, rest) = rest.split_once('`').expect(page);
        let (_, rest) = rest.split_once("```llvm\n").expect(page);
        let (example, _) = rest.split_once("```").expect(page);
        let case = read_to_string(root().join(path)).unwrap();
        assert!(case.contains(example), "{page}.md differs from {path}");
    }
}
