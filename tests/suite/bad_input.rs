//! Files that are damaged, oddly saved or past a limit, and runs that cannot finish.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::folder::Folder;
use crate::harness::{Outcome, sheaf};

const MAIN: &str = "define i32 @main() {\n\tret i32 0 ; done\n}";

/// `sheaf ARGUMENTS` under a limit of the shell's.
fn limited(limit: &str, arguments: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit}; exec \"$@\""), "sh"]);
    shell.arg(env!("CARGO_BIN_EXE_sheaf"));
    shell.args(arguments.split(' '));
    shell
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn file_names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(&folder.0).unwrap();
    let mut names = Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
    names.sort();
    names
}

#[test]
fn every_command_names_what_is_wrong_with_a_file() {
    let wide =
        |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
    let folder = Folder::with(&[("a.ll", MAIN)]);
    let bitcode = folder.accepts("opt a.ll").stdout;
    let files: [(Vec<u8>, &str); _] = [
        (wide(&format!("\u{feff}{MAIN}"), u16::to_le_bytes), "UTF-16"),
        (wide(MAIN, u16::to_le_bytes), "UTF-16"),
        (wide(MAIN, u16::to_be_bytes), "UTF-16"),
        (folder.accepts("compile a.ll -o -").stdout, "an ELF file"),
        (b"\x1f\x8b\x08\0".into(), "gzip"),
        ("int main() {}".into(), "found `int`"),
        (MAIN.replace(' ', "\u{a0}").into(), "a no-break space"),
        (format!("{MAIN}\n\u{feff}").into(), "a byte order mark"),
        ("source_filename = \u{201c}a\u{201d}".into(), "U+201C"),
        (MAIN[..MAIN.len() - 1].into(), "bad:"),
        (bitcode[..bitcode.len() / 2].into(), "in the bitcode"),
    ];
    for (bytes, words) in files {
        fs::write(folder.path("bad"), bytes).unwrap();
        for command in [
            "verify",
            "opt",
            "llc",
            "compile",
            "run",
            "reduce --test true",
        ] {
            folder.refuses(&format!("{command} bad"), words);
        }
    }
    assert_eq!(file_names(&folder), ["a.ll", "bad"]);
}

#[test]
fn the_object_does_not_depend_on_how_the_file_was_saved() {
    let object = |text: &str| {
        let folder = Folder::with(&[("d é/a b.ll", text)]);
        folder.run(sheaf("compile").arg("d é/a b.ll"), 0);
        folder.read("d é/a b.o")
    };
    for newline in ["\r\n", "\r", " \t\n\n"] {
        let saved = format!("\u{feff}{}", MAIN.replace('\n', newline));
        assert_eq!(object(&saved), object(MAIN), "{newline:?}");
    }
    assert_eq!(object(""), object("\u{feff}; Nothing."));
}

#[test]
fn names_stay_names_in_assembly_and_json() {
    let text = r#"
        @"a\22\0A.err" = global i32 0, section "s\22\0A.err"
        define i32 @"f\22\5C\0A.err"() {
          call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)
          %status = load i32, ptr @"a\22\0A.err"
          ret i32 %status
        }
        @main = alias i32 (), ptr @"f\22\5C\0A.err""#;
    let clash = "@s = global i8 1, section \"s\"";
    let folder = Folder::with(&[("a.ll", text), ("clash.ll", clash)]);
    folder.accepts("llc a.ll");
    folder.link_and_run("a.s");
    folder.accepts("compile a.ll");
    let maps = folder.accepts("stackmaps a.o --json").stdout;
    let maps: serde_json::Value = serde_json::from_slice(&maps).unwrap();
    assert_eq!(maps["llvm"]["functions"][0]["name"], "f\"\\\n.err");
    folder.refuses("llc clash.ll", "the symbol \"s\" from the section");
    folder.accepts("compile clash.ll");
}

#[test]
fn what_is_past_a_limit_is_refused_in_little_memory() {
    let function = |body: &str| format!("define void @f(ptr %p) {{\n{body}\nret void }}");
    let doubled = |index| format!("%t{} = type {{ %t{index}, %t{index} }}", index + 1);
    let shadow = "call void (i64, i32, ...) @llvm.experimental.stackmap(i64 0, i32 16000000)\n";
    let sparse = "{ [2000000000 x i8], i8 } { [2000000000 x i8] zeroinitializer, i8 1 }";
    let cases = [
        ("@g = global i8388609 0".into(), "8388608 bits"),
        ("@g = external global <65537 x i8>".into(), "65536 elements"),
        (
            "@g = constant [5000000000 x i8] zeroinitializer".into(),
            "4 GiB",
        ),
        (
            "@g = global <65536 x i8388608> splat (i8388608 -1)".into(),
            "4 GiB",
        ),
        (lines(3, |it| format!("@g{it} = global {sparse}")), "4 GiB"),
        (
            function("%a = alloca i64, i64 -1\nstore ptr %a, ptr %p"),
            "512 MiB",
        ),
        (
            function("%a = load volatile [9999999999 x {}], ptr %p"),
            "131072 scalars",
        ),
        (function(&shadow.repeat(300)), "256 MiB"),
        (
            r#"define void @f() "patchable-function-entry"="4000000000" { ret void }"#.into(),
            "16 MiB",
        ),
        (
            lines(50, doubled)
                + "%t0 = type { ptr addrspace(1) }
                   define %t50 @f(%t50 %a, ptr %g) gc \"statepoint-example\" {
                     call void %g()
                     ret %t50 %a
                   }",
            "4096 parts",
        ),
        // Within the limits, but not within this memory.
        (
            "@g = constant [3000000000 x i8] zeroinitializer".into(),
            "out of memory",
        ),
    ];
    for (text, words) in cases {
        let folder = Folder::with(&[("a.ll", &text)]);
        let said = folder.run(&mut limited("-v 500000", "compile -j1 a.ll"), 1);
        assert!(said.stderr.contains(words), "{words}: {}", said.stderr);
        assert_eq!(file_names(&folder), ["a.ll"]);
    }
}

/// A stack of 512 KiB leaves about 50 bytes for each link of a chain.
#[test]
fn long_chains_need_no_stack() {
    const LENGTH: usize = 10_000;
    let link = |index: usize| {
        let next = index + 1;
        format!(
            "@a{index} = alias i8, getelementptr (i8, ptr @a{next}, i64 1)
             !{index} = !{{!{next}}}
             define void @f{index}() noinline {{ call void @f{next}() ret void }}"
        )
    };
    let step = |index: usize| {
        let next = index + 1;
        format!("%v{next} = getelementptr i8, ptr %v{index}, i64 %x br label %b{next} b{next}:")
    };
    let text = format!(
        "{} @a{LENGTH} = global i8 0 !{LENGTH} = !{{}} !all = !{{!0}} declare void @f{LENGTH}()
         define void @g(ptr %v0, i64 %x) {{ {} store ptr @a0, ptr %v{LENGTH} ret void }}",
        lines(LENGTH, link),
        lines(LENGTH, step)
    );
    let folder = Folder::with(&[("a.ll", &text)]);
    for command in ["opt -j1 a.ll -o a.bc", "compile -j1 a.bc"] {
        folder.run(&mut limited("-s 512", command), 0);
    }
}

#[test]
fn a_file_that_cannot_grow_leaves_the_old_one() {
    let large = "@g = constant [100000 x i8] zeroinitializer";
    let folder = Folder::with(&[("a.ll", large), ("a.o", "old")]);
    let said = folder.run(&mut limited("-f 8", "compile a.ll"), 1).stderr;
    assert!(said.contains("a.o: error: cannot write"), "{said}");
    assert_eq!(folder.read("a.o"), b"old");
    assert_eq!(file_names(&folder), ["a.ll", "a.o"]);
}

/// The test of a reduction runs while there is a temporary file, so it can time the signal.
#[test]
fn an_interrupt_leaves_no_temporary_file() {
    let folder = Folder::with(&[("a.ll", MAIN)]);
    let mut command = sheaf("reduce -j1 a.ll --test");
    command.arg("kill -TERM $PPID; test -f \"$1\"");
    let outcome = Outcome::of(
        command
            .current_dir(&folder.0)
            .env("TMPDIR", folder.path("")),
    );
    assert_eq!(outcome.status.signal(), Some(libc::SIGTERM));
    assert_eq!(file_names(&folder), ["a.ll"]);
}

/// So many values are live through so many blocks that the back end keeps them in memory.
#[test]
fn a_thousand_live_values_all_arrive() {
    const COUNT: usize = 1000;
    let define = |index| format!("%v{index} = mul i32 %count, {index}");
    let step = |index: usize| {
        let next = index + 1;
        format!(
            "%odd{index} = trunc i32 %v{index} to i1
             br i1 %odd{index}, label %b{next}, label %even{index}
             even{index}: br label %b{next}
             b{next}: %pick{index} = phi i32 [%v{index}, %b{index}], [%count, %even{index}]
             %sum{next} = add i32 %sum{index}, %pick{index}"
        )
    };
    let expected: usize = (0..COUNT).map(|it| if it % 2 == 1 { it } else { 1 }).sum();
    let text = format!(
        "define i32 @main(i32 %count) {{ b0: %sum0 = sub i32 %count, {expected} {} {}
           %wrong = icmp ne i32 %sum{COUNT}, 1
           %status = zext i1 %wrong to i32
           ret i32 %status
         }}",
        lines(COUNT, define),
        lines(COUNT, step)
    );
    let folder = Folder::with(&[("a.ll", &text)]);
    folder.accepts("llc -filetype=obj --check-allocation a.ll");
    folder.link_and_run("a.o");
}
