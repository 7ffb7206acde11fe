//! Text is read, verified and printed without loss, and faulty text is refused at the right line.

use std::path::{Path, PathBuf};

use sheaf_core::ir::Program;
use sheaf_core::read::{ReadOptions, read_all};
use sheaf_core::{Error, ErrorKind, limits, text, verify};

/// The `.ll` files of one folder, with their text.
fn cases(folder: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/text")
        .join(folder);
    let mut paths: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "ll"));
    paths.sort();
    assert!(!paths.is_empty());
    let with_text = |path| (std::fs::read_to_string(&path).unwrap(), path);
    paths
        .into_iter()
        .map(with_text)
        .map(|(text, path)| (path, text))
        .collect()
}

fn load(source: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Program, Vec<Error>> {
    let read =
        text::open(source.as_ref(), options).and_then(|(module, rest)| read_all(module, &rest));
    let program = read.map_err(|error| vec![error])?;
    let mut faults = verify::module(&program.module);
    faults.extend(
        program
            .bodies
            .iter()
            .flat_map(|body| verify::body(&program.module, body)),
    );
    if faults.is_empty() {
        Ok(program)
    } else {
        Err(faults)
    }
}

fn reprint(source: impl AsRef<[u8]>) -> Result<String, Vec<Error>> {
    load(source, &ReadOptions::EVERYTHING).map(|program| text::print(&program))
}

/// A large text is cut from guesses at where items start, which strings and comments must not mislead.
#[test]
fn a_large_text_is_cut_like_a_small_one() {
    let decoys = "\ndefine void @decoy() {\n@decoy = global i8 0".repeat(50);
    let item = |index: usize| match index % 3 {
        0 => format!("/*{decoys}*/ @g{index} = global i8 0\n"),
        1 => format!("@g{index} = global i8 0, section \"{decoys}\"\n"),
        _ => format!("define ptr @g{index}() {{\nret ptr\n@g0\n}}\n"),
    };
    let source: String = (0..900).map(item).collect();
    let program = load(&source, &ReadOptions::EVERYTHING).unwrap();
    assert_eq!(program.module.globals.bound(), 900);
    assert!(program.module.find_global("decoy").is_none());

    let faults = load(format!("{source}stray\n{source}"), &ReadOptions::EVERYTHING);
    assert_eq!(
        faults.err().unwrap()[0].origin().offset(),
        Some(source.len())
    );
}

/// A case prints as its `.expected` file, which `BLESS=1` rewrites, or else as itself.
#[test]
fn text_of_each_version_prints_as_expected() {
    for (path, source) in [cases("valid"), cases("versions")].concat() {
        let (printed, expected) = (reprint(&source).unwrap(), path.with_extension("expected"));
        if std::env::var_os("BLESS").is_some() && printed != source {
            std::fs::write(&expected, &printed).unwrap();
        }
        assert_eq!(
            printed,
            std::fs::read_to_string(expected).unwrap_or(source),
            "{path:?}"
        );
        assert_eq!(reprint(&printed).unwrap(), printed, "{path:?}");
    }
}

/// `; ---` separates modules, and `; error: WORDS` ends each line that must be blamed.
#[test]
fn each_fault_is_reported_at_its_line() {
    for (path, file) in cases("faulty") {
        for source in file.split("; ---\n") {
            let faults = reprint(source).expect_err(source);
            let line_of = |fault: &Error| {
                let before = &source[..fault.origin().offset().unwrap()];
                source
                    .lines()
                    .nth(before.matches('\n').count())
                    .unwrap_or_default()
            };
            for fault in &faults {
                let wanted = line_of(fault).split_once("; error: ").map(|it| it.1);
                let is_wanted = wanted.is_some_and(|words| fault.message().contains(words));
                assert!(is_wanted, "{path:?}: `{}` gave: {fault}", line_of(fault));
            }
            for line in source.lines().filter(|line| line.contains("; error: ")) {
                assert!(
                    faults.iter().any(|it| line_of(it) == line),
                    "{path:?}: `{line}` passed"
                );
            }
        }
    }
}

/// Applies `edit` to all that is outside strings.
fn outside_strings(source: &str, edit: impl Fn(&str) -> String) -> String {
    let edit_part = |(index, part)| {
        if index % 2 == 0 {
            edit(part)
        } else {
            str::to_owned(part)
        }
    };
    Vec::from_iter(source.split('"').enumerate().map(edit_part)).join("\"")
}

#[test]
fn layout_and_comments_change_nothing() {
    let layouts: [fn(&str) -> String; 8] = [
        |part| part.replace('\n', "\r\n"),
        |part| part.replace('\n', " "),
        |part| part.replace(' ', "\t"),
        |part| part.replace("nonnull noundef", "noundef \n nonnull"),
        |part| part.replace(' ', "\n"),
        |part| part.replace(", ", ",").replace(" = ", "="),
        |part| part.replace('\n', " ; } \" { ) /* blockaddress(@f, %0) define\n"),
        |part| part.replace(',', " /* } \" ; ( */ , "),
    ];
    for (path, source) in cases("valid") {
        let expected = reprint(&source).unwrap();
        for (index, layout) in layouts.iter().enumerate() {
            let printed = reprint(outside_strings(&source, layout));
            assert_eq!(
                printed.as_ref(),
                Ok(&expected),
                "layout {index} of {path:?}"
            );
        }
        assert_eq!(
            reprint(format!("\u{feff}{}", source.trim_end())).unwrap(),
            expected
        );
    }
}

#[test]
fn code_generation_reads_only_what_it_needs() {
    let source = "define i8 @f(ptr %p, i1 %c) {\n  %x = load i8, ptr %p, !range !0\n  \
        %y = select i1 %c, i8 %x, i8 0, !prof !1\n  ret i8 %y\n}\n\
        !0 = !{i8 0, i8 2}\n!1 = !{!\"branch_weights\", i32 1, i32 9}";
    let options = ReadOptions {
        local_names: false,
        optimizer_metadata: false,
    };
    let expected = "define i8 @f(ptr %0, i1 %1) {\n  %3 = load i8, ptr %0\n  \
        %4 = select i1 %1, i8 %3, i8 0, !prof !0\n  ret i8 %4\n}\n\n\
        !0 = !{!\"branch_weights\", i32 1, i32 9}\n";
    assert_eq!(text::print(&load(source, &options).unwrap()), expected);
}

#[test]
fn output_is_the_same_at_any_thread_count() {
    let item = |index: usize| {
        format!(
            "define i{index} @f{index}(i{index} %x) \"n\"=\"{index}\" {{\n\
             %y = call i{index} @llvm.ctpop(i{index} %x), !note !{index}\n ret i{index} %y\n}}\n\
             !{index} = !{{i{index} 1, !{}}}\n",
            index / 2 + 1
        )
    };
    let source: String = (1..600).map(item).collect();
    let [one, many] = [1, 8].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| reprint(&source).unwrap())
    });
    assert_eq!(one, many);
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let shapes: [fn(usize) -> String; 4] = [
        |depth| {
            format!(
                "@g = external global {}i8{}",
                "[1 x ".repeat(depth),
                "]".repeat(depth)
            )
        },
        |depth| format!("!a = !{{{}{}}}", "!{".repeat(depth), "}".repeat(depth)),
        |depth| {
            let open = "getelementptr (i8, ptr ".repeat(depth);
            format!("@g = global ptr {open}@g{}", ", i8 1)".repeat(depth))
        },
        |depth| {
            let link = |index| format!("%{index} = type {{ %{} }}\n", index + 1);
            (0..depth).map(link).collect::<String>() + &format!("%{depth} = type i8")
        },
    ];
    for shape in shapes {
        reprint(shape(limits::NESTING - 1)).unwrap();
        let faults = reprint(shape(8 * limits::TYPE_DEPTH)).unwrap_err();
        assert_eq!(faults[0].kind(), ErrorKind::Unsupported, "{}", faults[0]);
    }
}

#[test]
fn long_chains_need_no_recursion() {
    const LENGTH: usize = 20_000;
    let link = |index: usize| {
        let next = index + 1;
        format!("!{index} = !{{!{next}}}\n@a{index} = alias i8, ptr @a{next}\n")
    };
    let links: String = (0..LENGTH).map(link).collect();
    let source = format!("{links}!{LENGTH} = !{{}}\n@a{LENGTH} = global i8 0\n!root = !{{!0}}");
    assert!(
        reprint(source)
            .unwrap()
            .ends_with(&format!("!{LENGTH} = !{{}}\n"))
    );
}

/// Damaged text gives an error or a module, and a module survives being printed and read again.
#[test]
fn damage_never_panics() {
    let rounds = std::env::var("ROUNDS").map_or(100, |it| it.parse().unwrap());
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let files = [cases("valid"), cases("versions"), cases("faulty")].concat();
    let all = files
        .iter()
        .flat_map(|(_, text)| text.split([' ', ',', '(', ')', '\n']));
    let words: Vec<_> = all.filter(|word| !word.is_empty()).collect();
    for source in files
        .iter()
        .flat_map(|(_, text)| text.rsplit("; ---\n").take(3))
    {
        for _ in 0..rounds {
            let mut bytes = source.as_bytes().to_vec();
            for _ in 0..1 + below(2) {
                let at = below(bytes.len() + 1);
                let is_break = |byte: &u8| b" ,()\n".contains(byte);
                let start = bytes[..at]
                    .iter()
                    .rposition(is_break)
                    .map_or(0, |it| it + 1);
                let end = bytes[at..]
                    .iter()
                    .position(is_break)
                    .map_or(bytes.len(), |it| at + it);
                match below(8) {
                    0 => bytes.truncate(at),
                    1 => bytes.insert(at, below(256) as u8),
                    2 => drop(bytes.drain(at..(at + below(40)).min(bytes.len()))),
                    _ => drop(bytes.splice(start..end, words[below(words.len())].bytes())),
                }
            }
            if let Ok(printed) = reprint(&bytes) {
                let source = String::from_utf8_lossy(&bytes);
                assert_eq!(reprint(&printed).as_ref(), Ok(&printed), "from:\n{source}");
            }
        }
    }
}
