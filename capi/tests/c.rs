//! The header matches the code, and a C program runs against the library.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const PREAMBLE: &str = "\
// Sheaf's C API. Generated from capi/src by `BLESS=1 cargo test -p sheaf-c`.
//
// A function that can fail returns null or an error, which the caller frees. Every pointer that you
// pass is null or valid for its type, and text ends in a NUL. A callback must return: it may not
// throw or longjmp.";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_header_is_up_to_date() {
    let config = cbindgen::Config {
        language: cbindgen::Language::C,
        documentation_style: cbindgen::DocumentationStyle::C99,
        header: Some(PREAMBLE.into()),
        include_guard: Some("SHEAF_H".into()),
        cpp_compat: true,
        usize_is_size_t: true,
        ..Default::default()
    };
    let generator = cbindgen::Builder::new().with_config(config);
    let bindings = generator.with_src(root().join("src/lib.rs")).generate();
    let mut header = Vec::new();
    bindings.unwrap().write(&mut header);

    let path = root().join("include/sheaf.h");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == header,
        "BLESS=1 rewrites it"
    );
}

/// Builds the shared library as a user does. Only Cargo knows where it lands.
fn build_library() -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "-q", "-p", "sheaf-c", "--message-format=json"]);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut messages = messages.map(Result::unwrap);
    let artifact = messages.find(|it| it["target"]["kind"][0] == "cdylib");
    artifact.unwrap()["filenames"][0].as_str().unwrap().into()
}

#[test]
fn the_example_runs() {
    let scratch = tempfile::tempdir().unwrap();
    let program = scratch.path().join("embed");
    let mut build = Command::new("cc");
    build.current_dir(root()).arg("-o").arg(&program);
    build.args([
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Iinclude",
        "examples/embed.c",
    ]);
    let status = build.arg(build_library()).status();
    assert!(status.unwrap().success());

    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let expected = "\
compiled to ELF
good.ll passed
bad.ll failed
a frame with 1 value of state: 7
after the move: 42
after the redirection: 1
error: `output` is null
";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
}
