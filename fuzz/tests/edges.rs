//! Puts values at the edges of their ranges into every field of a debug node, and into every string
//! of the reader's samples, which a campaign takes hours to reach.

use fastrand::Rng;
use sheaf_core::debug_info::{Absent, DebugKind, Field, FieldSpec, Format};
use sheaf_fuzz::{mutate, targets};

#[rustfmt::skip]
const EDGES: &[&str] = &[
    "0", "1", "2", "7", "15", "16", "255", "256", "65535", "65536", "2147483648", "4294967295",
    "4294967296", "9223372036854775807", "18446744073709551615", "18446744073709551616", "-1",
    "-2147483649", "-9223372036854775808", "true", "false", "null", "!0", "!1", "!{}", "{}", "{!1}",
    "\"\"", "\"x\"", "\"\\00\"", "!\"\"", "!\"x\"", "i64 -1", "i32 5", "i128 1", "!DIExpression()",
    "!DIExpression(DW_OP_consts, 5)",
];

fn module(kind: DebugKind, changed: Field, value: &str) -> String {
    let written = |spec: &FieldSpec| {
        let is_needed = spec.absent == Absent::Forbidden
            || (kind, spec.field) == (DebugKind::CompileUnit, Field::Language);
        let value = match spec.format {
            _ if spec.field == changed => value,
            _ if !is_needed => return None,
            Format::Metadata => "!1",
            Format::String => "\"a\"",
            _ => "1",
        };
        Some(format!("{}: {value}", spec.field.name()))
    };
    let fields = Vec::from_iter(kind.fields().iter().filter_map(written)).join(", ");
    let name = kind.name();
    format!("!n = !{{!0}}\n!0 = distinct !{name}({fields})\n!1 = !{{}}\n")
}

#[test]
fn every_field_survives_both_trips() {
    let mut random = Rng::with_seed(1);
    for &kind in DebugKind::ALL.iter().filter(|it| !it.fields().is_empty()) {
        let mut accepted = 0;
        for spec in kind.fields() {
            for value in EDGES {
                let text = module(kind, spec.field, value);
                // This names the case that fails.
                println!("{text}");
                targets::text::check(text.as_bytes());
                let Ok(program) = sheaf_core::text::parse(&text) else {
                    continue;
                };
                accepted += 1;
                let bitcode = sheaf_core::bitcode::write(&program);
                for mutant in (0..2).filter_map(|_| mutate::bitcode(&bitcode, &mut random)) {
                    targets::bitcode::check(&mutant);
                }
            }
        }
        assert!(accepted > 0, "no {kind:?} was valid");
    }
}

#[test]
fn every_string_survives_both_trips() {
    let samples = [
        include_str!("../../core/tests/text/valid/globals.ll"),
        include_str!("../../core/tests/text/valid/instructions.ll"),
        include_str!("../../core/tests/text/valid/debug-info.ll"),
    ];
    for sample in samples {
        let pieces = Vec::from_iter(sample.split('"'));
        assert!(pieces.len() > 2);
        for index in (1..pieces.len()).step_by(2) {
            for string in ["", r"a\00", r"\FF\0A\22", "0", "llvm.x"] {
                let mut changed = pieces.clone();
                changed[index] = string;
                targets::text::check(changed.join("\"").as_bytes());
            }
        }
    }
}
