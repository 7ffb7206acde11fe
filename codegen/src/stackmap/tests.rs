//! Both formats, read by the runtime, must give back the facts that were encoded.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sheaf_core::store::Span;
use sheaf_runtime::{self as runtime, Format, Location, Root};

use super::{compact, llvm};
use crate::code::{DwarfRegister, LiveOut, Place, Record, RootPair, Safepoint, StackMaps};

/// Where the code is said to lie. Functions are [`SPACING`] bytes apart.
const CODE: u64 = 0x40_0000;
const SPACING: u64 = 0x10_0000;

#[derive(Clone, Debug, PartialEq)]
struct Facts {
    id: u64,
    /// From the previous record while they are made up, and from [`CODE`] afterwards.
    offset: u64,
    call: Option<(u16, u8)>,
    values: Vec<Location>,
    roots: Vec<Root>,
    objects: Vec<Location>,
    live_outs: Vec<(u8, u8)>,
}

fn memory(base: u16) -> impl Strategy<Value = Location> + Clone {
    let sign = if base == 6 { -1 } else { 1 };
    let at = move |(offset, bytes): (i32, u16)| Location::Memory {
        base,
        offset: offset * sign,
        bytes,
    };
    prop_oneof![
        8 => (0..12).prop_map(move |slot| at((slot * 8, 8))),
        3 => (0..100, prop::sample::select(&[1, 2, 4, 8, 10, 16, 32])).prop_map(at),
        1 => (-i32::MAX..i32::MAX, Just(8)).prop_map(at),
    ]
}

fn address() -> impl Strategy<Value = Location> + Clone {
    (6..8u16, any::<i32>()).prop_map(|(base, offset)| Location::Address { base, offset })
}

fn value(base: u16) -> impl Strategy<Value = Location> + Clone {
    let edges = [-1, 65535, 65536, 1 << 31, 1 << 40, i64::MIN, i64::MAX];
    prop_oneof![
        6 => memory(base),
        2 => (40..70i64).prop_map(Location::Constant),
        4 => (0..3i64).prop_map(Location::Constant),
        1 => prop::sample::select(edges.to_vec()).prop_map(Location::Constant),
        1 => any::<i64>().prop_map(Location::Constant),
        1 => (0..33u16, 1..33u16).prop_map(|(register, bytes)| Location::Register { register, bytes }),
        1 => address(),
        1 => memory(3),
    ]
}

fn facts(base: u16) -> impl Strategy<Value = Facts> {
    let root = prop_oneof![
        4 => memory(base).prop_map(|base| Root { base, derived: base }),
        1 => (memory(base), memory(base)).prop_map(|(base, derived)| Root { base, derived }),
    ];
    (
        prop_oneof![3 => Just(StackMaps::DEFAULT_ID), 1 => any::<u64>()],
        1..3000u64,
        prop_oneof![4 => Just(Some((0, 0))), 1 => prop::option::of((0..1024u16, 0..4u8))],
        vec(value(base), 0..10),
        vec(root, 0..8),
        prop_oneof![4 => Just(Vec::new()), 1 => vec(address(), 0..4)],
        prop_oneof![4 => Just(Vec::new()), 1 => vec((0..33u8, 1..33u8), 0..4)],
    )
        .prop_map(
            |(id, offset, call, values, roots, objects, live_outs)| Facts {
                id,
                offset,
                call,
                values,
                roots,
                objects,
                live_outs,
            },
        )
}

/// A frame size and records, many of which repeat parts of earlier ones, as real ones do.
fn function() -> impl Strategy<Value = (Option<u32>, Vec<Facts>)> {
    let records = (6..8u16).prop_flat_map(|base| vec((facts(base), 0..4usize, 0..3usize), 1..50));
    let records = records.prop_map(|drafts| {
        let mut records: Vec<Facts> = Vec::new();
        for (mut facts, back, changed) in drafts {
            facts.offset += records.last().map_or(0, |last| last.offset);
            if let Some(model) = records.iter().rev().nth(back).filter(|_| back < 3) {
                let own = std::mem::replace(&mut facts.values, model.values.clone());
                facts.values.truncate(12 - 3 * changed);
                if let Some((old, new)) = facts.values.get_mut(changed).zip(own.first()) {
                    *old = *new;
                }
                facts.values.extend(own.iter().skip(6));
                facts.roots = model.roots.clone();
            }
            if facts.call.is_none() {
                // LLVM's format would take leading constants for the head of a safepoint.
                facts.values.insert(0, Location::Constant(-7));
                (facts.roots, facts.objects) = Default::default();
            }
            records.push(facts);
        }
        records
    });
    (prop::option::of(0..100_000u32), records)
}

fn place(maps: &mut StackMaps, location: Location) -> Place {
    let dwarf = |register: u16| DwarfRegister(register as u8);
    match location {
        Location::Constant(value) => maps.constant(value),
        Location::Register { register, bytes } => Place::Register {
            register: dwarf(register),
            bytes,
        },
        Location::Address { base, offset } => Place::Address {
            base: dwarf(base),
            offset,
        },
        Location::Memory {
            base,
            offset,
            bytes,
        } => Place::Memory {
            base: dwarf(base),
            offset,
            bytes,
        },
    }
}

fn stack_maps(frame_size: Option<u32>, records: &[Facts]) -> StackMaps {
    let mut maps = StackMaps {
        frame_size,
        ..StackMaps::default()
    };
    for facts in records {
        let [values, objects] = [&facts.values, &facts.objects].map(|list| {
            let places: Vec<_> = list.iter().map(|&it| place(&mut maps, it)).collect();
            maps.add_places(places)
        });
        let roots: Vec<_> = (facts.roots.iter())
            .map(|root| RootPair {
                base: place(&mut maps, root.base),
                derived: place(&mut maps, root.derived),
            })
            .collect();
        let roots = maps.add_roots(roots);
        let live_outs = facts.live_outs.iter().map(|&(register, bytes)| LiveOut {
            register: DwarfRegister(register),
            bytes,
        });
        let live_outs = Span::append(&mut maps.live_outs, live_outs);
        maps.records.push(Record {
            id: facts.id,
            offset: facts.offset as u32,
            values,
            live_outs,
            safepoint: facts.call.map(|(convention, flags)| Safepoint {
                convention,
                flags,
                roots,
                objects,
            }),
        });
    }
    maps
}

/// The section of `functions` as it is once linked, if it lies at [`CODE`] too.
fn section(format: Format, functions: &[StackMaps]) -> Vec<u8> {
    let entry = |index: usize| index as u64 * SPACING;
    if format == Format::Compact {
        let encoded: Vec<_> = functions.iter().map(compact::encode).collect();
        let placed: Vec<_> = (0..).map(entry).zip(&encoded).collect();
        let mut bytes = compact::table(&placed);
        let field = compact::CODE_FIELD as usize;
        bytes[field..][..4].copy_from_slice(&(-(field as i32)).to_le_bytes());
        return bytes;
    }
    let mut bytes = llvm::head(&functions.iter().collect::<Vec<_>>());
    let mut constants = 0;
    for (index, maps) in functions.iter().enumerate() {
        let field = llvm::address_field(index) as usize;
        bytes[field..][..8].copy_from_slice(&(CODE + entry(index)).to_le_bytes());
        let start = bytes.len();
        bytes.resize(start + llvm::size(maps), 0);
        llvm::write_records(maps, constants, &mut bytes[start..]);
        constants += maps.constants.len() as u32;
    }
    bytes
}

fn as_set(mut roots: Vec<Root>) -> Vec<Root> {
    roots.sort();
    roots.dedup();
    roots
}

fn decode(record: runtime::Record) -> Facts {
    let safepoint = record.safepoint();
    Facts {
        id: record.id,
        offset: record.address - record.function,
        call: safepoint.map(|it| (it.convention, it.flags)),
        values: safepoint.map_or_else(|| record.locations().collect(), |it| it.state().collect()),
        roots: as_set(safepoint.iter().flat_map(|it| it.roots()).collect()),
        objects: safepoint.iter().flat_map(|it| it.objects()).collect(),
        live_outs: (record.live_outs().map(|it| (it.register as u8, it.bytes))).collect(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_formats_decode_to_the_same_facts(functions in vec(function(), 1..4)) {
        let encoded: Vec<_> = functions.iter().map(|(size, records)| stack_maps(*size, records)).collect();
        for format in [Format::Llvm, Format::Compact] {
            let bytes = section(format, &encoded);
            let mut maps = runtime::StackMaps::new();
            maps.add_at(format, &bytes, CODE).unwrap();
            prop_assert!(maps.is_sound());
            let mut listed = maps.records(format);
            for (entry, (frame_size, records)) in (CODE..).step_by(SPACING as usize).zip(&functions) {
                prop_assert!(maps.find(entry).is_none());
                for facts in records {
                    let found = maps.find(entry + facts.offset).unwrap();
                    prop_assert_eq!((found.function, found.frame_size), (entry, frame_size.map(u64::from)));
                    let expected = Facts { roots: as_set(facts.roots.clone()), ..facts.clone() };
                    prop_assert_eq!(&decode(found), &expected);
                    prop_assert_eq!(&decode(listed.next().unwrap()), &expected);
                    let has_next = records.iter().any(|it| it.offset == facts.offset + 1);
                    prop_assert_eq!(maps.find(found.address + 1).is_some(), has_next);
                }
            }
            prop_assert!(listed.next().is_none());
        }
    }

    #[test]
    fn a_damaged_section_is_refused_or_decodes(
        (frame_size, records) in function(),
        flips in vec((any::<prop::sample::Index>(), 0..8u8), 12),
    ) {
        let encoded = [stack_maps(frame_size, &records)];
        for format in [Format::Llvm, Format::Compact] {
            let whole = section(format, &encoded);
            let mut maps = runtime::StackMaps::new();
            prop_assert!(maps.add_at(format, &whole[..whole.len() - 8], CODE).is_err());
            for (byte, bit) in &flips {
                let mut bytes = whole.clone();
                bytes[byte.index(whole.len())] ^= 1u8 << *bit;
                let mut maps = runtime::StackMaps::new();
                if maps.add_at(format, &bytes, CODE).is_ok() && maps.is_sound() {
                    for safepoint in maps.records(format).filter_map(|it| it.safepoint()) {
                        prop_assert_eq!(safepoint.state().len(), safepoint.state().count());
                    }
                }
            }
        }
    }
}

#[test]
fn roots_that_stay_live_are_stored_once() {
    let slot = |slot| Location::Memory {
        base: 7,
        offset: 8 * slot,
        bytes: 8,
    };
    let call = |index: u64| Facts {
        id: StackMaps::DEFAULT_ID,
        offset: 5 * index,
        call: Some((0, 0)),
        values: Vec::new(),
        roots: ((0..400).step_by(2).map(slot))
            .map(|base| Root {
                base,
                derived: base,
            })
            .collect(),
        objects: Vec::new(),
        live_outs: Vec::new(),
    };
    let maps = [stack_maps(
        Some(3208),
        &Vec::from_iter((1..=1000).map(call)),
    )];
    assert!(section(Format::Compact, &maps).len() < 7000);
    assert!(section(Format::Llvm, &maps).len() > 4_800_000);
}
