//! The command line, as users and build tools call it.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;

use crate::folder::Folder;
use crate::harness::{sheaf, succeed};

const MAIN: &str = "define i32 @main() {\n  ret i32 0\n}\n";
const BAD: &str = "define i32 @f() {\n  ret i32 %missing\n}\n";

#[test]
fn llc_names_its_output_after_its_input() {
    let folder = Folder::with(&[("a.ll", MAIN), ("b.txt", MAIN)]);
    folder.accepts("llc a.ll");
    folder.link_and_run("a.s");
    folder.accepts("llc -filetype=obj b.txt");
    folder.link_and_run("b.txt.o");
}

#[test]
fn opt_pipes_bitcode_into_llc() {
    let folder = Folder::with(&[("a.ll", MAIN)]);
    let bitcode = folder.accepts("opt -O2 a.ll").stdout;
    assert!(bitcode.starts_with(b"BC\xc0\xde"));
    fs::write(folder.path("named-as-text.ll"), bitcode).unwrap();
    let piped = File::open(folder.path("named-as-text.ll")).unwrap();
    let object = folder.run(sheaf("llc -filetype=obj").stdin(piped), 0);
    fs::write(folder.path("a.o"), object.stdout).unwrap();
    folder.link_and_run("a.o");
    folder.accepts("verify named-as-text.ll");
}

#[test]
fn the_binary_is_the_tool_that_it_is_named_after() {
    let folder = Folder::with(&[("a.ll", MAIN)]);
    for name in ["opt", "llc-22"] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_sheaf"), folder.path(name)).unwrap();
    }
    let printed = folder.run(Command::new(folder.path("opt")).args(["-S", "a.ll"]), 0);
    assert!(printed.text().contains("define i32 @main()"));
    let version = folder.run(Command::new(folder.path("llc-22")).arg("-version"), 0);
    assert!(version.text().contains("LLVM version 22."));
}

#[test]
fn every_spelling_of_the_flags_gives_the_same_object() {
    let flags = "\u{feff}-O2 -function-sections\r\n'a b.ll' @more\r\n";
    let folder = Folder::with(&[
        ("a b.ll", MAIN),
        ("flags", flags),
        ("more", "-filetype obj"),
    ]);
    let object = |flags: &str| {
        folder
            .run(sheaf(flags).args(["a b.ll", "-o", "-"]), 0)
            .stdout
    };
    let expected = object("llc -O2 -filetype=obj -function-sections");
    assert_ne!(
        object("llc -filetype=obj -function-sections=false"),
        expected
    );
    for flags in [
        "llc --O=2 --filetype obj --function-sections=1 -data-sections=false",
        "llc -O0 -O 3 -filetype=asm -filetype=obj -function-sections -mattr -avx",
        "llc -filetype=obj -function-sections -fast-isel=false -regalloc greedy -march=x86-64",
    ] {
        assert_eq!(object(flags), expected, "{flags}");
    }
    assert_eq!(folder.accepts("llc @flags -o -").stdout, expected);
}

#[test]
fn what_could_change_the_result_is_refused_by_name() {
    let arm = format!("target triple = \"aarch64-linux-gnu\"\n{MAIN}");
    let folder = Folder::with(&[("a.ll", MAIN), ("arm.ll", &arm), ("loop", "@loop")]);
    folder.refuses("llc a.ll -emulated-tls", "-emulated-tls");
    folder.refuses("llc a.ll -march=arm", "-march");
    folder.refuses("llc a.ll -mcpu=cortex-a53", "cortex-a53");
    folder.refuses("llc a.ll -mattr=+avx,-sse2", "-sse2");
    folder.refuses(
        "llc a.ll -mtriple=x86_64-apple-darwin",
        "x86_64-apple-darwin",
    );
    folder.refuses("llc @loop", "in a circle");
    folder.refuses("llc arm.ll", "aarch64-linux-gnu");
    folder.refuses("opt -O2 arm.ll", "aarch64-linux-gnu");
    folder.accepts("opt -S arm.ll");
    folder.accepts("llc arm.ll -mtriple=x86_64-linux-gnu");
}

#[test]
fn pipelines_nest_and_their_faults_are_named() {
    let folder = Folder::with(&[("a.ll", MAIN)]);
    let nested = "module(default<O1>,cgscc(inline,function<eager-inv>(simplifycfg<a=1;b>))),verify";
    folder.accepts(&format!("opt a.ll -passes={nested}"));
    folder.refuses("opt a.ll -passes=place-safepoint", "`place-safepoints`");
    folder.refuses("opt a.ll -passes=functon(sroa)", "`function`");
    folder.refuses("opt a.ll -passes=default<O7>", "default<O7>");
    folder.refuses("opt a.ll -passes=function(sroa", "`(` has no `)`");
    folder.refuses("opt a.ll -passes=sroa)", "`)` has no `(`");
    folder.refuses("opt a.ll -passes=sroa,,gvn", "a name is missing");
    folder.refuses("compile a.ll --disable-pass=inlin", "`inline`");
}

#[test]
fn a_pass_can_be_switched_off() {
    let text =
        "define internal void @g() { ret void }\ndefine void @f() { call void @g() ret void }";
    let folder = Folder::with(&[("a.ll", text)]);
    let calls = |flags| folder.accepts(flags).text().contains("call ");
    assert!(!calls("compile a.ll --emit ir"));
    assert!(calls(
        "compile a.ll --emit ir --disable-pass inline,function-attrs"
    ));
}

#[test]
fn a_strategy_must_be_described() {
    let text = r#"declare void @yield()
        define void @vm.poll() { call void @yield() ret void }
        define ptr addrspace(2) @f(ptr addrspace(2) %object) gc "vm" {
          call void @yield()
          ret ptr addrspace(2) %object
        }"#;
    let folder = Folder::with(&[("a.ll", text)]);
    folder.refuses("compile a.ll", "in @f: the strategy `gc \"vm\"`");
    folder.refuses("compile a.ll --gc-strategy vm,reserved=r16", "`r16`");
    let flags = "--emit ir --gc-strategy vm,spaces=2+3,poll=vm.poll,reserved=r15";
    let printed = folder.accepts(&format!("compile a.ll {flags}")).text();
    assert!(printed.contains("gc.relocate.p2"), "{printed}");
}

#[test]
fn a_failure_leaves_the_old_output_whole() {
    let folder = Folder::with(&[("bad.ll", BAD), ("a.ll", MAIN), ("out.o", "old")]);
    folder.refuses("compile bad.ll -o out.o", "bad.ll:2:11: error: ");
    folder.refuses(
        "compile absent.ll -o out.o",
        "absent.ll: error: cannot read",
    );
    folder.refuses(
        "compile a.ll -o absent/out.o",
        "absent/out.o: error: cannot write",
    );
    folder.refuses("compile a.ll -o /dev/full", "No space left");
    assert_eq!(folder.read("out.o"), b"old");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[test]
fn a_closed_pipe_is_an_error_and_no_panic() {
    let folder = Folder::with(&[("a.ll", MAIN)]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sheaf("opt -S a.ll");
    let output = command.current_dir(&folder.0).stdout(writer).output();
    assert_eq!(output.unwrap().status.code(), Some(1));
}

#[test]
fn output_goes_through_a_link() {
    let folder = Folder::with(&[("a.ll", MAIN), ("real.o", "old")]);
    std::os::unix::fs::symlink("real.o", folder.path("link.o")).unwrap();
    folder.accepts("compile a.ll -o link.o");
    assert!(folder.path("link.o").is_symlink());
    folder.link_and_run("real.o");
}

#[test]
fn places_do_not_depend_on_how_the_file_was_saved() {
    let saved = format!("\u{feff}{}", BAD.replace('\n', "\r\n"));
    let said = [BAD, &saved].map(|text| {
        let folder = Folder::with(&[("bad.ll", text)]);
        folder.run(&mut sheaf("verify bad.ll"), 1).stderr
    });
    assert_eq!(said[0], said[1]);
    assert!(said[0].contains("ret i32 %missing"));
}

/// Functions that call each other in cycles, so that what is inlined depends on the schedule.
fn tangle(count: usize) -> String {
    let function = |index: usize| {
        let [a, b] = [7, 11].map(|factor| (index * factor + 1) % count);
        format!(
            "define i64 @f{index}(i64 %n) {{
               %stop = icmp slt i64 %n, {index}
               br i1 %stop, label %done, label %more
             more:
               %half = sdiv i64 %n, 3
               %a = call i64 @f{a}(i64 %half)
               %b = call i64 @f{b}(i64 %a)
               ret i64 %b
             done:
               ret i64 %n
             }}\n"
        )
    };
    (0..count).map(function).collect()
}

#[test]
fn output_and_errors_are_the_same_on_any_number_of_threads() {
    let bad = tangle(300).replace("sdiv i64 %n", "sdiv i64 %b");
    let folder = Folder::with(&[("a.ll", &tangle(300)), ("bad.ll", &bad)]);
    let results = [1, 2, 16].map(|threads| {
        let object = folder
            .accepts(&format!("compile a.ll -j {threads} -o -"))
            .stdout;
        let errors = folder.run(&mut sheaf(&format!("compile bad.ll -j {threads}")), 1);
        (object, errors.stderr)
    });
    assert!(results.iter().all(|it| *it == results[0]));
    assert_eq!(results[0].1.matches("error:").count(), 300);
}

#[test]
fn a_batch_reports_each_module_in_order() {
    let files = [
        ("in/a.ll", MAIN),
        ("in/b\"ad.ll", BAD),
        ("in/deep/ç.bc", MAIN),
        ("in/notes", ""),
    ];
    let folder = Folder::with(&files);
    let mut command = sheaf("compile in --out-dir out --message-format json -j 3");
    let printed = folder.run(&mut command, 1).text();
    let lines = printed.lines().map(|it| serde_json::from_str(it).unwrap());
    let [a, bad, deep]: [Value; 3] = Vec::from_iter(lines).try_into().unwrap();
    assert_eq!([&a["output"], &deep["output"]], ["out/a.o", "out/deep/ç.o"]);
    assert_eq!(
        (&bad["input"], &bad["success"]),
        (&"in/b\"ad.ll".into(), &false.into())
    );
    assert_eq!(bad["errors"][0]["line"], 2);
    folder.link_and_run("out/deep/ç.o");
}

#[test]
fn a_batch_never_writes_over_its_own_files() {
    let folder = Folder::with(&[("a.ll", MAIN), ("a.bc", MAIN)]);
    folder.refuses("compile a.ll a.bc --out-dir out", "both a.ll and a.bc");
    folder.refuses("compile a.ll --emit ir --out-dir .", "replace the input");
    folder.refuses("compile a.ll a.bc", "--out-dir");
    assert!(!folder.path("out").exists());
}

#[test]
fn steps_are_timed_and_traced() {
    let folder = Folder::with(&[("a.ll", MAIN)]);
    let table = folder
        .accepts("compile a.ll --time-passes --trace t.json")
        .stderr;
    assert!(table.lines().any(|line| line.ends_with(" inline")));
    let trace: Value = serde_json::from_slice(&folder.read("t.json")).unwrap();
    let mut events = trace["traceEvents"].as_array().unwrap().iter();
    assert!(events.any(|it| it["name"] == "inline" && it["args"]["of"] == "@main"));
}

#[test]
fn only_the_slots_that_make_has_spare_are_used() {
    let folder = Folder::with(&[("a.ll", &tangle(300))]);
    for spare in [0, 1] {
        let make = jobserver::Client::new(spare).unwrap();
        let mut command = sheaf("compile a.ll --trace t.json");
        make.configure_make(&mut command);
        folder.run(&mut command, 0);
        assert_eq!(make.available().unwrap(), spare);
        let trace: Value = serde_json::from_slice(&folder.read("t.json")).unwrap();
        let mut events = trace["traceEvents"].as_array().unwrap().iter();
        assert!(events.all(|it| it["tid"].as_u64().unwrap() <= 1 + spare as u64));
    }
}

#[test]
fn run_treats_a_module_as_a_program() {
    let text = r#"
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @hello, ptr null }]
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @hello, ptr null }]
        @greeting = private constant [6 x i8] c"hello\00"
        @stdout = external dso_local global ptr
        declare i32 @puts(ptr)
        declare i32 @fputs(ptr, ptr)
        declare double @cbrt(double)
        define internal void @hello() {
          call i32 @puts(ptr @greeting)
          ret void
        }
        define i32 @main(i32 %count, ptr %words) {
          %second = getelementptr ptr, ptr %words, i32 1
          %word = load ptr, ptr %second
          %stream = load ptr, ptr @stdout
          call i32 @fputs(ptr %word, ptr %stream)
          %wide = sitofp i32 %count to double
          %cube = fadd double %wide, 25.5
          %root = call double @cbrt(double %cube)
          %status = fptosi double %root to i32
          ret i32 %status
        }"#;
    let lonely = "declare void @nowhere() define void @main() { call void @nowhere() ret void }";
    let folder = Folder::with(&[("a.ll", text), ("empty.ll", ""), ("lonely.ll", lonely)]);
    let printed = folder.run(&mut sheaf("run a.ll -O0"), 3).text();
    assert_eq!(printed, "hello\n-O0hello\n");
    folder.refuses("run empty.ll", "there is no @main");
    folder.refuses("run lonely.ll", "no address for @nowhere");
}

#[test]
fn the_manual_names_every_flag() {
    let manual = fs::read_to_string(crate::harness::root().join("docs/commands.md")).unwrap();
    for command in ["compile", "run", "verify", "opt", "llc", "reduce"] {
        let help = succeed(sheaf(command).arg("-h")).unwrap().text();
        let words = help.split(|it: char| !it.is_alphanumeric() && it != '-');
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(manual.contains(&flag[1..]), "{flag} of {command}");
        }
    }
}

#[test]
fn reduce_keeps_what_a_command_looks_for() {
    let text = format!("{MAIN}@wanted = global i8 1\n");
    let folder = Folder::with(&[("it's $a.ll", &text)]);
    let reduce = |flags: &str, test: &str, status| {
        let mut command = sheaf(flags);
        folder.run(command.args(["it's $a.ll", "--test", test]), status)
    };
    let refusal = reduce("reduce", "false", 1).stderr;
    assert!(refusal.contains("must succeed on the whole module"));
    assert!(!folder.path("it's $a.reduced.ll").exists());

    let expected = "@wanted = external global i8\n";
    reduce("reduce", "grep -q wanted", 0);
    assert_eq!(folder.read("it's $a.reduced.ll"), expected.as_bytes());
    let piped = reduce("reduce -j3 -o -", "cat \"$1\" | grep wanted", 0);
    assert_eq!(piped.text(), expected);
    assert_eq!(folder.read("it's $a.ll"), text.as_bytes());
}
