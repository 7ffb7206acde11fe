//! What a module says about itself: its flags, its producers and its data layout.

use rustc_hash::FxHashSet;

use super::metadata::constant;
use super::rules::{Rule, require};
use crate::ir::{Metadata, Module, Name, Node};

/// The faults in the named metadata.
pub fn check_named_metadata(module: &Module) -> Vec<String> {
    let (mut faults, mut keys) = (Vec::new(), FxHashSet::default());
    let mut names = FxHashSet::from_iter([Name::EMPTY]);
    for (name, nodes) in &module.named_metadata {
        if !names.insert(*name) || !nodes.iter().all(|&it| module.metadata.is_node(it)) {
            let name = module.names.text(*name);
            faults.push(format!("`!{name}` must be one list of nodes, with a name"));
            continue;
        }
        for &node in nodes {
            let checked = match &module.names[*name] {
                b"llvm.module.flags" => check_flag(module, node, &mut keys),
                b"llvm.ident" | b"llvm.commandline" => check_line(module, *name, node),
                _ => break,
            };
            faults.extend(checked.err());
        }
    }
    faults
}

fn check_line(module: &Module, list: Name, node: Metadata) -> Rule {
    let is_string = |it| module.metadata.as_string(it).is_some();
    require!(
        matches!(*module.metadata.members(node), [Some(only)] if is_string(only)),
        "each entry of `!{}` must hold one string",
        module.names.text(list)
    );
    Ok(())
}

/// `keys` holds those of the flags before this one.
fn check_flag(module: &Module, flag: Metadata, keys: &mut FxHashSet<Name>) -> Rule {
    const REQUIRE: u64 = 3;
    let store = &module.metadata;
    let [behavior, Some(key), value] = *store.members(flag) else {
        return Err("a module flag has a behaviour, a key and a value".into());
    };
    let key = store
        .as_string(key)
        .ok_or("the key of a module flag must be a string")?;
    let name = || module.names.text(key);
    let behavior = constant(module, behavior).and_then(|it| module.as_unsigned(it));
    let is_number = constant(module, value)
        .and_then(|it| module.as_int(it))
        .is_some();
    let fits = match behavior {
        Some(1 | 2 | 4) => is_number || name() != "wchar_size",
        Some(REQUIRE) => value.is_some_and(|it| store.members(it).len() == 2),
        Some(5 | 6) => value.is_some_and(|it| matches!(store[it], Node::Tuple { .. })),
        Some(7 | 8) => is_number,
        _ => {
            return Err(format!(
                "the module flag {:?} needs a behaviour from 1 to 8",
                name()
            ));
        }
    };
    require!(
        fits,
        "the value of the module flag {:?} does not suit it",
        name()
    );
    require!(
        behavior == Some(REQUIRE) || keys.insert(key),
        "the module flag {:?} is given twice",
        name()
    );
    Ok(())
}

/// Only the form of the string. Whether it is x86-64's matters once code is generated.
pub fn check_data_layout(layout: &[u8]) -> Rule {
    let layout = String::from_utf8_lossy(layout);
    for part in layout.split('-').filter(|_| !layout.is_empty()) {
        require!(
            is_layout_part(part).unwrap_or(false),
            "{part:?} is no part of a data layout"
        );
    }
    Ok(())
}

fn is_layout_part(part: &str) -> Option<bool> {
    let rest = part.trim_start_matches(|it: char| it.is_ascii_alphabetic());
    let kind = &part[..part.len() - rest.len()];
    if kind == "m" {
        return Some([":e", ":l", ":o", ":m", ":x", ":w", ":a"].contains(&rest));
    }
    let number = |text: &str| match text {
        "" => Some(0),
        _ => text.parse().ok().filter(|&it: &u32| it < 1 << 24),
    };
    let numbers: Vec<u32> = rest.split(':').map(number).collect::<Option<_>>()?;
    let is_alignment = |bits: u32| bits.is_power_of_two() && (8..1 << 16).contains(&bits);
    let are_alignments = |bits: &[u32]| bits.iter().all(|&it| is_alignment(it)) && bits.is_sorted();
    Some(match (kind, &numbers[..]) {
        ("e" | "E", _) => rest.is_empty(),
        ("s", _) | ("A" | "G" | "P", [_]) => true,
        ("S" | "Fi" | "Fn", &[bits]) => is_alignment(bits) || (kind, rest) == ("S", "0"),
        ("n", widths) | ("ni", [0, widths @ ..]) => !widths.is_empty() && !widths.contains(&0),
        ("i" | "f" | "v", [1..=u32::MAX, bits @ ..]) => {
            matches!(bits.len(), 1 | 2) && are_alignments(bits)
        }
        ("a", [0, 0, bits @ ..] | [0, bits @ ..]) => numbers.len() <= 3 && are_alignments(bits),
        ("p" | "pe" | "pu" | "peu" | "pue", [_, size @ 1..=u32::MAX, bits @ ..]) => match bits {
            [_] | [_, _] => are_alignments(bits),
            [_, _, index] => are_alignments(&bits[..2]) && (1..=*size).contains(index),
            _ => false,
        },
        _ => false,
    })
}
