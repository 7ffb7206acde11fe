//! Puts the globals that a type test or a funnel compares with into one object, so that the order
//! of their addresses is known.

use rustc_hash::FxHashMap;
use sheaf_core::ir::{Align, Global, GlobalInfo, GlobalKind, Module, Program, Type, VariableInfo};
use sheaf_core::{Error, Result};

use super::constants::alignment;
use super::members::{self, Member};
use super::{add_global, jump_table, move_into, packed, private_constant};

/// Tables are padded toward a power of two, up to this, so that fewer bits describe a set of them.
const MAX_SPACING: u64 = 32;

/// Where the globals that were moved are now.
#[derive(Default)]
pub struct Layout(FxHashMap<Global, Member>);

impl Layout {
    /// Afterwards the globals of each of the `sets` are in one object.
    pub fn new(program: &mut Program, sets: Vec<Vec<Global>>) -> Result<Self> {
        let mut layout = Self::default();
        let mut functions = Vec::new();
        for group in group(sets) {
            let module = &mut program.module;
            match &group[..] {
                [] | [_] => {}
                all if all
                    .iter()
                    .all(|&it| module.globals[it].as_function().is_some()) =>
                {
                    functions.push(group);
                }
                all => layout.0.extend(combine(module, all)?),
            }
        }
        layout.0.extend(jump_table::build(program, &functions)?);
        Ok(layout)
    }

    pub fn place(&self, member: Member) -> Member {
        self.0.get(&member.global).map_or(member, |start| Member {
            offset: start.offset.wrapping_add(member.offset),
            ..*start
        })
    }
}

/// Joins the sets that overlap. Small sets go first, so that each stays close together.
fn group(mut sets: Vec<Vec<Global>>) -> Vec<Vec<Global>> {
    sets.sort_by_key(Vec::len);
    let mut groups: Vec<Vec<Global>> = Vec::new();
    let mut homes: FxHashMap<Global, usize> = FxHashMap::default();
    for set in sets {
        // The others move to the largest group, so that no global moves often.
        let existing = set.iter().filter_map(|global| homes.get(global).copied());
        let home = existing
            .max_by_key(|&it| groups[it].len())
            .unwrap_or_else(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
        for global in set {
            let moved = match homes.get(&global) {
                Some(&other) if other == home => continue,
                Some(&other) => std::mem::take(&mut groups[other]),
                None => vec![global],
            };
            homes.extend(moved.iter().map(|&it| (it, home)));
            groups[home].extend(moved);
        }
    }
    groups
}

fn combine(module: &mut Module, variables: &[Global]) -> Result<Vec<(Global, Member)>> {
    let (mut parts, mut offsets) = (Vec::new(), Vec::new());
    let (mut end, mut next, mut align) = (0u64, 0, Align::ONE);
    let (mut is_constant, mut externally_initialized) = (true, false);
    for &global in variables {
        let info = &module.globals[global];
        let (true, Some(variable)) = (members::is_movable(info), info.as_variable()) else {
            return Err(cannot_move(module, global));
        };
        is_constant &= variable.is_constant;
        externally_initialized |= variable.externally_initialized;
        align = align.max(alignment(module, info));
        let offset = alignment(module, info).round_up(next);
        if offset > end {
            parts.push(module.zero(module.types.array(Type::I8, offset - end)));
        }
        parts.extend(variable.initializer);
        offsets.push(offset);
        let size = module.types.size(info.value_type);
        end = offset + size;
        if end > sheaf_core::limits::TYPE_BYTES {
            return Err(cannot_move(module, global));
        }
        next = offset
            + size
                .next_power_of_two()
                .min(size.max(1).next_multiple_of(MAX_SPACING));
    }
    let contents = packed(module, &parts);
    let host = GlobalInfo {
        align: Some(align),
        kind: GlobalKind::Variable(VariableInfo {
            initializer: Some(contents),
            is_constant,
            externally_initialized,
            ..VariableInfo::default()
        }),
        ..private_constant(module, contents)
    };
    let host = add_global(module, b"typed.globals", host);
    let place = |(&variable, offset)| {
        move_into(module, variable, host, offset);
        (
            variable,
            Member {
                global: host,
                offset,
            },
        )
    };
    Ok(variables.iter().zip(offsets).map(place).collect())
}

fn cannot_move(module: &Module, global: Global) -> Error {
    let message = format!(
        "{} cannot be laid out with the other globals of its type test or branch funnel: they must \
         all be functions, or all be variables that are defined here, are not thread-local, and \
         have no section or address space",
        module.display_global(global)
    );
    Error::unsupported(module.globals[global].origin, message)
}
