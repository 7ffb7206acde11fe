//! Virtual calls whose result depends on the table alone, once their constant arguments are given.
//!
//! Each target is run here. If all give one value, that is the result. If one table alone gives
//! `true`, or `false`, the result is a comparison with it. Otherwise each value is stored beside
//! its table, at one distance from the member, and the result is a load.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    Align, Block, Body, Builder, Global, GlobalInfo, Module, Opcode, Predicate, Program, Type,
    Value,
};
use sheaf_core::store::{BitSet, Sparse};

use super::members::{self, Member};
use super::whole_program::{Target, VirtualCall};
use super::{add_global, address, byte_array, calls, move_into, packed, private_constant};
use crate::fold;

/// The most bytes that storing one set of values may waste, over all its tables.
const MAX_PADDING: u64 = 128;

/// Larger functions are not run.
const MAX_INSTRUCTIONS: usize = 1000;

/// How a call's result is had without the call.
#[derive(Clone, Copy)]
enum Outcome {
    Uniform(u64),
    Unique(Predicate, Member),
    /// This many bytes from the member.
    Stored(i64),
}

/// Replaces the calls that it can, and leaves the others in `calls`.
pub fn propagate(
    program: &mut Program,
    targets: &[Target],
    calls: &mut Vec<VirtualCall>,
    extensions: &mut Extensions,
) {
    let Some(ty) = common_result(program, targets) else {
        return;
    };
    let mut outcomes: FxHashMap<Vec<u64>, Option<Outcome>> = FxHashMap::default();
    calls.retain(|&call| {
        let Some(arguments) =
            constant_arguments(&program.module, call.body(&mut program.bodies), call)
        else {
            return true;
        };
        let decide = |arguments: &Vec<u64>| {
            let run = |target: &Target| evaluate(program, target.function, arguments);
            let values: Vec<u64> = targets.iter().map(run).collect::<Option<_>>()?;
            choose(&program.module, ty, targets, &values, extensions)
        };
        let Some(outcome) = *outcomes.entry(arguments).or_insert_with_key(decide) else {
            return true;
        };
        let body = call.body(&mut program.bodies);
        let result = build(
            Builder::before(&program.module, body, call.inst),
            call,
            ty,
            outcome,
        );
        calls::replace_with(body, call.inst, result);
        false
    });
}

/// The integer type that the targets return, if none of them looks at memory or at its object.
fn common_result(program: &Program, targets: &[Target]) -> Option<Type> {
    let module = &program.module;
    let result_of = |target: &Target| {
        let body = program.bodies.get(target.function)?;
        let (info, object) = (&module.globals[target.function], body.parameters().next()?);
        let is_pure = |inst| {
            module.memory_effects(body, inst).is_empty()
                && !body.operands(inst).contains(&object.into())
        };
        let ty = module.types.signature(info.value_type).result;
        let table_align = alignment(module, &module.globals[target.member.global]);
        (module.types.int_bits(ty)? <= 64
            && module.types.align(ty) <= table_align
            && !info.linkage.is_interposable()
            && body.inst_bound() <= MAX_INSTRUCTIONS
            && body.all_insts().all(is_pure))
        .then_some(ty)
    };
    let ty = result_of(&targets[0])?;
    targets
        .iter()
        .all(|it| result_of(it) == Some(ty))
        .then_some(ty)
}

pub fn alignment(module: &Module, variable: &GlobalInfo) -> Align {
    (variable.align).unwrap_or_else(|| module.types.align(variable.value_type))
}

/// The arguments after the object, if they are all integers and so is the result.
fn constant_arguments(module: &Module, body: &Body, call: VirtualCall) -> Option<Vec<u64>> {
    module
        .types
        .int_bits(body.ty(call.inst))
        .filter(|&bits| bits <= 64)?;
    (body.opcode(call.inst) != Opcode::CallBranch).then_some(())?;
    let (_, rest) = body.arguments(call.inst).split_first()?;
    rest.iter().map(|&it| module.as_unsigned(it)).collect()
}

/// Runs a function whose first parameter is unused, unless it loops or calls.
fn evaluate(program: &Program, function: Global, arguments: &[u64]) -> Option<u64> {
    let (module, body) = (&program.module, program.bodies.get(function)?);
    (body.parameters().len() == 1 + arguments.len()).then_some(())?;
    let mut values = Sparse::default();
    for (parameter, &argument) in body.parameters().skip(1).zip(arguments) {
        module
            .types
            .int_bits(body.ty(parameter))
            .filter(|&bits| bits <= 64)?;
        values.set(
            parameter,
            Some(module.int(body.ty(parameter), argument as i64)),
        );
    }
    let mut visited = BitSet::default();
    let (mut previous, mut block): (Option<Block>, _) = (None, body.entry());
    while visited.insert(block) {
        let mut next = None;
        for inst in body.insts(block) {
            let known = |value: Value| value.as_inst().map_or(Some(value), |it| values.get(it));
            if body.opcode(inst) == Opcode::Phi {
                // No block is entered twice, so one phi never feeds another of its block.
                values.set(inst, known(body.incoming_from(inst, previous?)?));
                continue;
            }
            let operands: Vec<Value> = body
                .operands(inst)
                .iter()
                .map(|&it| known(it))
                .collect::<Option<_>>()?;
            match (body.opcode(inst), &operands[..]) {
                (Opcode::Return, &[result]) => return module.as_unsigned(result),
                (Opcode::Jump, &[target])
                | (Opcode::Branch, &[Value::TRUE, target, _] | &[Value::FALSE, _, target]) => {
                    next = target.as_block();
                }
                (Opcode::Switch, &[value, default, ..]) => {
                    module.as_int(value)?;
                    let case = body.cases(inst).find(|case| case.0 == value);
                    next = case.map(|case| case.1).or(default.as_block());
                }
                _ => values.set(
                    inst,
                    Some(fold::instruction(module, body, inst, &operands)?),
                ),
            }
        }
        (previous, block) = (Some(block), next?);
    }
    None
}

fn choose(
    module: &Module,
    ty: Type,
    targets: &[Target],
    values: &[u64],
    extensions: &mut Extensions,
) -> Option<Outcome> {
    if values.iter().all(|&value| value == values[0]) {
        return Some(Outcome::Uniform(values[0]));
    }
    for (wanted, predicate) in [(1, Predicate::Eq), (0, Predicate::Ne)] {
        let mut givers = targets.iter().zip(values).filter(|it| *it.1 == wanted);
        if let (Type::I1, Some((only, _)), None) = (ty, givers.next(), givers.next()) {
            return Some(Outcome::Unique(predicate, only.member));
        }
    }
    let stored = extensions.store(module, targets, values, module.types.size(ty));
    stored.map(Outcome::Stored)
}

fn build(mut builder: Builder<'_>, call: VirtualCall, ty: Type, outcome: Outcome) -> Value {
    // The call's type differs from the targets' only where the call is undefined.
    let (module, wanted) = (builder.module, builder.body.ty(call.inst));
    let result = match outcome {
        Outcome::Uniform(value) => return module.int(wanted, value as i64),
        Outcome::Unique(predicate, member) => builder.compare(
            predicate,
            call.table,
            address(module, member.global, member.offset),
        ),
        Outcome::Stored(distance) => {
            let place = builder.offset_by(call.table, module.int(Type::I64, distance));
            let stored = module.types.int(8 * module.types.size(ty) as u32);
            builder.load(stored, place, Align::ONE)
        }
    };
    builder.resize(Opcode::ZExt, result, wanted)
}

const BEFORE: usize = 0;
const AFTER: usize = 1;

/// The bytes that are to be put on each side of some tables. Each list starts at the table.
#[derive(Default)]
pub struct Extensions(BTreeMap<Global, [Vec<u8>; 2]>);

impl Extensions {
    /// Stores a value of `size` bytes for each target. Returns their distance from the members.
    fn store(
        &mut self,
        module: &Module,
        targets: &[Target],
        values: &[u64],
        size: u64,
    ) -> Option<i64> {
        let can_grow = |it: &Target| members::is_movable(&module.globals[it.member.global]);
        // The members of one table are next to each other in the list.
        let overlap = |[first, second]: &[Target; 2]| {
            let (first, second) = (first.member, second.member);
            first.global == second.global && second.offset < first.offset + size
        };
        if !targets.iter().all(can_grow) || targets.array_windows().any(overlap) {
            return None;
        }
        let to_edge = |member: Member, side| match side {
            BEFORE => member.offset,
            _ => module.types.size(module.globals[member.global].value_type) - member.offset,
        };
        let plan = |side: usize| {
            let ends = targets.iter().map(|&Target { member, .. }| {
                let used = self.0.get(&member.global).map_or(0, |it| it[side].len());
                to_edge(member, side) + used as u64
            });
            let start = ends.clone().max().unwrap_or(0).next_multiple_of(size);
            (
                ends.map(|end| start - end).fold(0, u64::saturating_add),
                side,
                start,
            )
        };
        let (padding, side, start) = plan(BEFORE).min(plan(AFTER));
        if padding > MAX_PADDING {
            return None;
        }
        for (target, value) in targets.iter().zip(values) {
            let bytes = &mut self.0.entry(target.member.global).or_default()[side];
            let at = (start - to_edge(target.member, side)) as usize;
            bytes.resize(bytes.len().max(at + size as usize), 0);
            let place = &mut bytes[at..][..size as usize];
            place.copy_from_slice(&value.to_le_bytes()[..size as usize]);
            if side == BEFORE {
                place.reverse();
            }
        }
        Some(if side == BEFORE {
            -((start + size) as i64)
        } else {
            start as i64
        })
    }

    /// Moves each table into a global that holds its extensions too.
    pub fn apply(self, module: &mut Module) {
        for (table, [mut before, after]) in self.0 {
            let info = &module.globals[table];
            let align = alignment(module, info);
            before.resize(align.round_up(before.len() as u64) as usize, 0);
            before.reverse();
            let contents = info.operands().next().expect("a defined table");
            let whole = [
                byte_array(module, &before),
                contents,
                byte_array(module, &after),
            ];
            let host = GlobalInfo {
                align: Some(align),
                comdat: info.comdat,
                ..private_constant(module, packed(module, &whole))
            };
            let host = add_global(module, &[module.symbol(table), b".extended"].concat(), host);
            move_into(module, table, host, before.len() as u64);
        }
    }
}
