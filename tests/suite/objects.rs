//! What objects promise to assemblers, linkers, debuggers and runtimes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gimli::{EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol};
use tempfile::TempDir;

use crate::cases::{compile_companion, execute};
use crate::harness::{Outcome, check_folder, root, sheaf, succeed};

/// A folder in which commands run.
struct Bench(TempDir);

impl Bench {
    fn new(files: &[(&str, &str)]) -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::write(bench.path(name), text).unwrap();
        }
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs a line, split at spaces, and returns what it prints.
    fn run(&self, line: &str) -> String {
        let mut command = match line.split_once(' ').unwrap_or((line, "")) {
            ("sheaf", arguments) => sheaf(arguments),
            (program, arguments) => {
                let mut command = Command::new(program);
                command.args(arguments.split_whitespace());
                command
            }
        };
        let outcome = succeed(command.current_dir(self.0.path()));
        outcome.unwrap_or_else(|reason| panic!("{reason}")).text()
    }

    fn stack_maps(&self, file: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("sheaf stackmaps --json {file}"))).unwrap()
    }
}

#[test]
fn assembly_text_behaves_like_the_object() {
    for folder in ["run/object", "run/assembly"] {
        check_folder(folder, |case| {
            let bench = Bench::new(&[]);
            let [text, program] = ["case.s", "case"].map(|name| bench.path(name));
            let mut print = case.sheaf("llc -relocation-model=pic -filetype=asm");
            succeed(print.args(case.words("flags")).arg("-o").arg(&text))?;
            let mut link = Command::new("cc");
            link.arg(text)
                .args(compile_companion(case, bench.0.path())?);
            succeed(link.args(case.words("link")).arg("-o").arg(&program))?;
            execute(case, &program)
        });
    }
}

#[test]
fn more_sections_than_a_symbol_can_count() {
    const COUNT: usize = 66_000;
    let variables = (0..COUNT).map(|index| format!("@v{index} = global i32 {}\n", index + 1));
    let main = "extern int v0, v65999; int main(void) { return v0 != 1 || v65999 != 66000; }";
    let bench = Bench::new(&[
        ("many.ll", &variables.collect::<String>()),
        ("main.c", main),
    ]);
    bench.run("sheaf llc -filetype=obj -data-sections many.ll");
    assert!(
        object::File::parse(&*bench.read("many.o"))
            .unwrap()
            .sections()
            .count()
            > COUNT
    );
    bench.run("cc main.c many.o -Wl,--gc-sections -o many");
    bench.run("./many");
}

#[test]
fn only_what_is_used_or_defined_has_a_symbol() {
    let module = "
        @llvm.used = appending global [1 x ptr] [ptr @kept], section \"llvm.metadata\"
        @kept = internal global i32 1
        @dropped = global i32 2
        @unused = external global i32
        declare void @uncalled()
        define i32 @main() { ret i32 0 }";
    let bench = Bench::new(&[("used.ll", module)]);
    let names = |file| {
        let bytes = bench.read(file);
        let file = object::File::parse(&*bytes).unwrap();
        let names = file.symbols().map(|it| it.name().unwrap().to_owned());
        let ours = ["kept", "dropped", "unused", "uncalled", "llvm.used"];
        Vec::from_iter(names.filter(|name| ours.contains(&name.as_str())))
    };
    bench.run("sheaf llc -filetype=obj -data-sections used.ll");
    assert_eq!(names("used.o"), ["kept", "dropped"]);
    bench.run("cc used.o -Wl,--gc-sections -o used");
    assert_eq!(names("used"), ["kept"]);
}

/// Another thread may write between two reads, and the two selects would then disagree.
#[test]
fn an_atomic_load_is_read_once() {
    let text = "@flag = external dso_local global i32
        define i32 @f(i32 %a, i32 %b) {
          %flag = load atomic i32, ptr @flag unordered, align 4
          %is.set = icmp eq i32 %flag, 5
          %first = select i1 %is.set, i32 %a, i32 %b
          %scaled = mul i32 %first, %b
          %second = select i1 %is.set, i32 %scaled, i32 7
          ret i32 %second
        }";
    let bench = Bench::new(&[("a.ll", text)]);
    bench.run("sheaf llc -filetype=obj a.ll");
    let bytes = bench.read("a.o");
    let file = object::File::parse(&*bytes).unwrap();
    assert_eq!(
        file.section_by_name(".text").unwrap().relocations().count(),
        1
    );
}

#[test]
fn a_library_may_bind_to_its_own_exports() {
    let module = "
        @count = dso_local global i32 41
        define dso_local i32 @next() {
          %count = load i32, ptr @count
          %next = add i32 %count, 1
          ret i32 %next
        }";
    let main = "int next(void); int main(void) { return next() != 42; }";
    let bench = Bench::new(&[("count.ll", module), ("main.c", main)]);
    bench.run("sheaf llc -filetype=obj -relocation-model=pic count.ll");
    bench.run("cc -shared -Wl,-z,text count.o -o libcount.so");
    bench.run("cc main.c ./libcount.so -o main");
    bench.run("./main");
}

/// A module whose function `name` calls a comdat function, beside one that nothing calls.
fn managed_module(name: &str) -> String {
    let function = |head: &str, callee: &str| {
        format!(
            "define {head} gc \"statepoint-example\" {{
               %field = getelementptr i8, ptr addrspace(1) %object, i64 %offset
               call i64 @{callee}(ptr addrspace(1) %object, i64 0) [\"deopt\"(i32 7, i64 %offset, i64 -5000000000)]
               %value = load i64, ptr addrspace(1) %field
               ret i64 %value
             }}\n"
        )
    };
    let head = |name: &str| format!("i64 @{name}(ptr addrspace(1) %object, i64 %offset) noinline");
    [
        format!("$common = comdat any\ndeclare {}\n", head("collect")),
        "define private void @gc.safepoint_poll() { ret void }\n".into(),
        function(&head(&format!("unused_{name}")), "collect"),
        function(
            &format!("linkonce_odr {} comdat", head("common")),
            "collect",
        ),
        function(&head(name), "common"),
    ]
    .concat()
}

#[test]
fn both_stack_map_formats_survive_linking() {
    let main = "long one(long *, long), two(long *, long);
        long collect(void) { return 0; }
        int main(void) { long cell = 0; return one(&cell, 0) + two(&cell, 0); }";
    let [one, two] = ["one", "two"].map(managed_module);
    let bench = Bench::new(&[("one.ll", &one), ("two.ll", &two), ("main.c", main)]);
    for (flag, expected) in [
        (
            "",
            &["common", "one", "two", "unused_one", "unused_two"][..],
        ),
        ("--function-sections", &["common", "one", "two"]),
    ] {
        for name in ["one", "two"] {
            bench.run(&format!(
                "sheaf compile --stackmaps=both {flag} {name}.ll -o {name}.o"
            ));
        }
        bench.run("cc -pie -Wl,-z,text,--gc-sections main.c one.o two.o -o main");
        bench.run("./main");
        let [object, program] = ["one.o", "main"].map(|file| bench.stack_maps(file));
        for maps in [&object, &program] {
            assert_eq!(maps["llvm"]["functions"], maps["compact"]["functions"]);
        }
        let functions = program["compact"]["functions"].as_array().unwrap();
        let mut names = Vec::from_iter(functions.iter().map(|it| it["name"].as_str().unwrap()));
        names.sort_unstable();
        assert_eq!(names, expected);
        let state = &functions[0]["records"][0]["state"];
        assert_eq!(
            (&state[0]["value"], &state[2]["value"]),
            (&7.into(), &(-5_000_000_000i64).into())
        );
    }
    let refusal = Outcome::of(sheaf("stackmaps").arg(bench.path("main.c")));
    assert!(
        refusal
            .with_status(1)
            .unwrap()
            .stderr
            .contains("not a 64-bit ELF file")
    );
}

/// The tags and names of a program's debug entries, indented by depth, and the lines of its table.
fn debug_outline(program: &Path) -> (String, Vec<u64>) {
    let bytes = fs::read(program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let dwarf = gimli::Dwarf::load(|id| {
        let data = file
            .section_by_name(id.name())
            .map_or(Ok(&[][..]), |it| it.data());
        data.map(|data| EndianSlice::new(data, LittleEndian))
    });
    let dwarf = dwarf.unwrap();
    let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
    let (mut outline, mut entries) = (String::new(), unit.entries());
    while let Some(entry) = entries.next_dfs().unwrap() {
        outline += &" ".repeat(entry.depth() as usize);
        outline += &entry.tag().to_string()["DW_TAG_".len()..];
        if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
            outline += &format!(
                " {}",
                dwarf.attr_string(&unit, name).unwrap().to_string_lossy()
            );
        }
        if entry.attr(gimli::DW_AT_location).is_some() {
            outline += " located";
        }
        outline += "\n";
    }
    let (mut lines, mut rows) = (Vec::new(), unit.line_program.clone().unwrap().rows());
    while let Some((_, row)) = rows.next_row().unwrap() {
        lines.extend(row.line().map(u64::from));
    }
    lines.dedup();
    (outline, lines)
}

#[test]
fn debug_information_describes_the_code_and_leaves_it_alone() {
    let source = fs::read_to_string(root().join("tests/run/object/debug.ll")).unwrap();
    let is_debug = |line: &&str| line.starts_with('!') || line.contains("#dbg_");
    let lines = source.lines().filter(|line| !is_debug(line));
    let stripped = lines.map(|line| match line.split_once(" !dbg ") {
        Some((code, rest)) if rest.ends_with('{') => format!("{code} {{\n"),
        Some((code, _)) => format!("{}\n", code.trim_end_matches(',')),
        None => format!("{line}\n"),
    });
    let bench = Bench::new(&[
        ("debug.ll", &source),
        ("plain.ll", &stripped.collect::<String>()),
    ]);
    for command in [
        "compile -O2",
        "llc -O2 -filetype=obj",
        "llc -O0 -filetype=obj",
    ] {
        let [debug, plain] = ["debug", "plain"].map(|name| {
            bench.run(&format!(
                "sheaf {command} --relocation-model=pic {name}.ll -o {name}.o"
            ));
            let bytes = bench.read(&format!("{name}.o"));
            let file = object::File::parse(&*bytes).unwrap();
            file.section_by_name(".text")
                .unwrap()
                .data()
                .unwrap()
                .to_vec()
        });
        assert_eq!(debug, plain, "{command}");
    }
    bench.run("cc debug.o -o debug");
    let (outline, lines) = debug_outline(&bench.path("debug"));
    assert_eq!(lines, [10, 11, 13, 6, 14]);
    let expected = "\
compile_unit debug.c
 base_type int
 subprogram twice
 subprogram main
  formal_parameter count located
  lexical_block
   variable node located
   inlined_subroutine
 structure_type node
  member next
  member value
 variable total located
 pointer_type
";
    assert_eq!(outline, expected);
}

#[test]
fn only_real_text_needs_the_assembler() {
    let module = |template: &str| {
        format!(
            "define i32 @f(i32 %a) {{ %b = call i32 asm \"{template}\", \"=r,0\"(i32 %a) ret i32 %b }}"
        )
    };
    let [blank, text, wrong] = ["/* $0 */ # nothing", "inc $0", "frobnicate $0"].map(module);
    let bench = Bench::new(&[
        ("blank.ll", &blank),
        ("text.ll", &text),
        ("wrong.ll", &wrong),
    ]);
    let compile = |file: &str| {
        let mut command = sheaf("llc -filetype=obj");
        command.arg(bench.path(file));
        command
    };
    let refusal = |command: &mut Command| Outcome::of(command).with_status(1).unwrap().stderr;
    succeed(compile("blank.ll").env("PATH", bench.0.path())).unwrap();
    assert!(refusal(compile("text.ll").env("PATH", bench.0.path())).contains("`as` cannot be run"));
    assert!(
        refusal(&mut compile("wrong.ll")).contains("in @f: the assembler rejects \"frobnicate %e")
    );
}
