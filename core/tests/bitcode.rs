//! Bitcode that Sheaf writes is read back as the same module, and damage to it is refused calmly.

use sheaf_core::ir::{Name, Program};
use sheaf_core::read::{ReadOptions, read_all};
use sheaf_core::{Result, bitcode, text, verify};

const CASES: [&str; 3] = [
    include_str!("bitcode/instructions.ll"),
    include_str!("bitcode/globals.ll"),
    include_str!("bitcode/debug-info.ll"),
];

fn read(bytes: &[u8], options: &ReadOptions) -> Result<Program> {
    let (module, source) = bitcode::open(bytes, options)?;
    read_all(module, &source)
}

fn read_whole(bytes: &[u8]) -> Result<Program> {
    read(bytes, &ReadOptions::EVERYTHING)
}

fn encode(case: &str) -> Vec<u8> {
    bitcode::write(&text::parse(case).unwrap())
}

fn is_valid(program: &Program) -> bool {
    let module = &program.module;
    verify::module(module).is_empty()
        && (program.bodies.iter()).all(|body| verify::body(module, body).is_empty())
}

#[test]
fn a_round_trip_keeps_the_module() {
    for case in CASES {
        let original = text::parse(case).unwrap();
        let copy = read_whole(&bitcode::write(&original)).unwrap();
        assert!(is_valid(&copy));
        let [original, copy] = [original, copy].map(|program| text::print(&program));
        for (expected, found) in original.lines().zip(copy.lines()) {
            assert_eq!(found, expected);
        }
        assert_eq!(copy.len(), original.len());
    }
}

#[test]
fn the_bytes_are_the_same_at_any_thread_count() {
    for case in CASES {
        let [one, many] = [1, 8].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            pool.unwrap().install(|| encode(case))
        });
        assert_eq!(one, many);
    }
}

#[test]
fn a_wrapper_and_padding_are_accepted() {
    let bytes = encode(CASES[0]);
    let header = [0x0B17_C0DE, 0, 20, bytes.len() as u32, 0].map(u32::to_le_bytes);
    let expected = text::print(&read_whole(&bytes).unwrap());
    for file in [
        [header.as_flattened(), &bytes, b"trailer of the wrapper"].concat(),
        [&bytes[..], &[0; 16]].concat(),
    ] {
        assert!(bitcode::is_bitcode(&file));
        assert_eq!(text::print(&read_whole(&file).unwrap()), expected);
    }
}

#[test]
fn code_generation_skips_names_and_most_attachments() {
    let options = ReadOptions {
        local_names: false,
        optimizer_metadata: false,
    };
    let program = read(&encode(CASES[0]), &options).unwrap();
    assert!(is_valid(&program));
    assert!(!text::print(&program).contains("call void @llvm.experimental.noalias"));
    let mut kinds = Vec::new();
    for body in program.bodies.iter() {
        for inst in body.all_insts() {
            assert_eq!(body.name(inst), None);
            kinds.extend(body.attachments(inst).iter().map(|it| it.kind));
        }
    }
    assert_eq!(kinds, [Name::NONTEMPORAL, Name::PROF]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bytes = encode(CASES[0]);
    for len in 0..bytes.len() {
        assert!(read_whole(&bytes[..len]).is_err(), "cut at {len}");
    }
}

/// Whatever is read and verifies must also print, and survive being written again.
#[test]
fn damage_gives_a_module_or_an_error() {
    let rounds = std::env::var("BITCODE_ROUNDS").map_or(400, |it| it.parse().unwrap());
    let mut state = 0x5eaf_u64;
    let mut random = |bound: usize| {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let (mut accepted, mut refused) = (0, 0);
    for original in CASES.map(encode) {
        for _ in 0..rounds {
            let mut bytes = original.clone();
            for _ in 0..=random(2) {
                bytes[random(original.len())] ^= 1 << random(8);
            }
            let Some(program) = read_whole(&bytes).ok().filter(is_valid) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            text::print(&program);
            read_whole(&bitcode::write(&program)).unwrap();
        }
    }
    assert!(accepted > 0 && refused > 0);
}
