//! Reduction through the library. `commands.rs` has the command.

use sheaf::{Emit, Input, Options, Pipeline};

use crate::harness::root;

const MODULE: &str = r#"
@counter = internal global i32 5, align 4
@table = global [2 x ptr] [ptr @counter, ptr @helper]
declare void @sink(i32)
declare i32 @personality(...)

define internal i32 @helper(i32 %x) noinline {
  %y = mul i32 %x, %x
  ret i32 %y
}

define i32 @culprit(i32 noundef %x, i1 %c) nounwind "key"="value" personality ptr @personality {
entry:
  %loaded = load i32, ptr @counter, !range !0
  switch i32 %x, label %done [i32 1, label %loop  i32 2, label %other]
other:
  invoke void @sink(i32 %x) to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %caught
loop:
  %i = phi i32 [%loaded, %entry], [%next, %loop]
  %called = call i32 @helper(i32 %i) [ "deopt"(i32 %x) ]
  %next = sdiv i32 %called, 77
  br i1 %c, label %loop, label %done
done:
  %result = phi i32 [0, %entry], [1, %other], [%next, %loop]
  ret i32 %result
}
!named = !{!0}
!0 = !{i32 0, i32 10}
"#;

/// Reduces to what contains `words`, and checks each candidate on the way.
fn reduce(input: Input, words: &str, threads: usize) -> String {
    let mut options = Options::default();
    (options.pipeline, options.emit) = (Pipeline::default(), Emit::Nothing);
    let test = |text: &str| {
        sheaf::compile(Input::bytes("candidate.ll", text), &options)?;
        Ok(text.contains(words))
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    let reduce = || sheaf::reduce(input, test, |_| Ok(()));
    pool.build().unwrap().install(reduce).unwrap()
}

#[test]
fn only_what_the_test_needs_is_left_at_any_thread_count() {
    let expected =
        "define i32 @culprit(i32 %x, i1 %c) {\nentry:\n  %next = sdiv i32 0, 77\n  ret i32 0\n}\n";
    for threads in [1, 2, 5] {
        let input = Input::bytes("a.ll", MODULE);
        assert_eq!(reduce(input, "sdiv", threads), expected);
    }
}

#[test]
fn debug_information_goes() {
    let input = Input::file(root().join("core/tests/text/valid/debug-info.ll"));
    let reduced = reduce(input, "alloca i32", 2);
    assert!(!reduced.contains('!'), "{reduced}");
}
