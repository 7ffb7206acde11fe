//! Finds the virtual calls of a function, and expands its checked loads.
//!
//! A virtual call takes its callee from a constant offset past a pointer that is known to be a
//! member of a type id: it was assumed to be one, or the callee came from a checked load.

use rustc_hash::FxHashMap;
use sheaf_core::analysis::{Cfg, Dominators, Users};
use sheaf_core::ir::{Align, Block, Body, Builder, Inst, Intrinsic, Module, Opcode, Type, Value};
use sheaf_core::store::Sparse;

use super::members::TypeId;
use crate::fold;

/// How many of the latest assumptions about a pointer a call looks at, which keeps the search linear.
const MAX_FACTS: usize = 16;

/// How many casts and constant offsets may lie between a table and the address of a slot.
const MAX_STEPS: usize = 16;

/// One entry of all the tables of a type id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub id: TypeId,
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub struct Site {
    pub slot: Slot,
    pub call: Inst,
    /// The pointer that is a member.
    pub table: Value,
}

/// What a checked load was expanded to. The test is needless if nothing uses the callee any more.
#[derive(Clone, Copy)]
pub struct CheckedLoad {
    pub callee: Inst,
    pub test: Inst,
}

#[derive(Default)]
pub struct Findings {
    /// A call is listed once for each type id that its table is known to have.
    pub sites: Vec<Site>,
    pub checked_loads: Vec<CheckedLoad>,
}

/// That `table`, which is `offset` bytes past some root, is a member from `block` on.
struct Fact {
    id: TypeId,
    table: Value,
    offset: i64,
    block: Block,
}

/// `trusts_public` says whether `llvm.public.type.test` counts as a type test.
pub fn scan(module: &Module, body: &mut Body, trusts_public: bool) -> Findings {
    let is_test = |body: &Body, inst| match module.intrinsic(body, inst) {
        Some(Intrinsic::PublicTypeTest) => trusts_public,
        intrinsic => intrinsic == Some(Intrinsic::TypeTest),
    };
    let checked_loads = expand_checked_loads(module, body);
    if !body.all_insts().any(|inst| is_test(body, inst)) {
        return Findings::default();
    }
    let mut tests = Sparse::default();
    (checked_loads.iter()).for_each(|it| tests.set(it.callee, Some(it.test)));
    let fact_of = |test: Inst, block| {
        let (table, id) = (body.arguments(test)[0], body.arguments(test)[1]);
        let (root, offset) = split_offset(module, body, table);
        let id = TypeId::of_argument(module, id);
        (
            root,
            Fact {
                id,
                table,
                offset,
                block,
            },
        )
    };

    let dominators = Dominators::new(&Cfg::new(body));
    let mut facts: FxHashMap<Value, Vec<Fact>> = FxHashMap::default();
    let mut sites = Vec::new();
    for &block in dominators.preorder() {
        for call in body
            .insts(block)
            .filter(|&inst| body.opcode(inst).is_call())
        {
            if module.intrinsic(body, call) == Some(Intrinsic::Assume) {
                if let Some(test) = body.arguments(call)[0]
                    .as_inst()
                    .filter(|&it| is_test(body, it))
                {
                    let (root, fact) = fact_of(test, block);
                    facts.entry(root).or_default().push(fact);
                }
                continue;
            }
            let Some((load, root, offset)) = source_of_callee(module, body, call) else {
                continue;
            };
            let checked = tests.get(load).map(|test| fact_of(test, block));
            let checked = checked.filter(|it| it.0 == root).map(|it| it.1);
            let assumed = facts.get(&root).into_iter().flatten().rev().take(MAX_FACTS);
            let holding = assumed.filter(|it| dominators.dominates(it.block, block));
            for fact in checked.iter().chain(holding) {
                if let Ok(offset) = offset.wrapping_sub(fact.offset).try_into() {
                    let (slot, table) = (
                        Slot {
                            id: fact.id,
                            offset,
                        },
                        fact.table,
                    );
                    sites.push(Site { slot, call, table });
                }
            }
        }
    }
    Findings {
        sites,
        checked_loads,
    }
}

/// The load that gives the callee, and the address that it reads, as a root and an offset.
fn source_of_callee(module: &Module, body: &Body, call: Inst) -> Option<(Inst, Value, i64)> {
    let (callee, 0) = split_offset(module, body, body.callee(call)) else {
        return None;
    };
    let load = callee
        .as_inst()
        .filter(|_| module.type_of(body, callee) == Type::PTR)?;
    let (address, extra) = match module.intrinsic(body, load) {
        Some(Intrinsic::LoadRelative) => (
            body.arguments(load)[0],
            module.as_int(body.arguments(load)[1])?,
        ),
        _ if body.opcode(load) == Opcode::Load => (body.operand(load, 0), 0),
        _ => return None,
    };
    let (root, offset) = split_offset(module, body, address);
    (module.type_of(body, root) == Type::PTR).then_some((load, root, offset.wrapping_add(extra)))
}

/// A pointer as a root and a constant number of bytes.
fn split_offset(module: &Module, body: &Body, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..MAX_STEPS {
        let Some(inst) = pointer.as_inst() else {
            return match fold::constant_address(module, pointer) {
                Some((Some(global), step)) => (global.into(), offset.wrapping_add(step)),
                _ => (pointer, offset),
            };
        };
        let step = match body.opcode(inst) {
            Opcode::BitCast => Some(0),
            Opcode::GetElementPtr => {
                fold::offset(module, body.element_type(inst), &body.operands(inst)[1..])
            }
            _ => None,
        };
        let Some(step) = step else { break };
        (pointer, offset) = (body.operand(inst, 0), offset.wrapping_add(step));
    }
    (pointer, offset)
}

/// Turns each checked load into a load and a type test.
pub fn expand_checked_loads(module: &Module, body: &mut Body) -> Vec<CheckedLoad> {
    let is_relative = |body: &Body, inst| match module.intrinsic(body, inst)? {
        Intrinsic::TypeCheckedLoad => Some((inst, false)),
        Intrinsic::TypeCheckedLoadRelative => Some((inst, true)),
        _ => None,
    };
    let calls: Vec<_> = body
        .all_insts()
        .filter_map(|it| is_relative(body, it))
        .collect();
    if calls.is_empty() {
        return Vec::new();
    }
    let users = Users::new(body);
    let expand = |(call, is_relative): (Inst, bool)| {
        let [_, table, offset, id] = body.leading(call);
        let mut builder = Builder::before(module, body, call);
        let callee = if is_relative {
            builder.intrinsic(
                Intrinsic::LoadRelative,
                &[Type::I32],
                Type::PTR,
                &[table, offset],
            )
        } else {
            let slot = builder.offset_by(table, offset);
            builder.load(Type::PTR, slot, Align::of(8))
        };
        let test = builder.intrinsic(Intrinsic::TypeTest, &[], Type::I1, &[table, id]);

        let mut needs_pair = false;
        for &user in users.of(call) {
            match builder.body.opcode(user) {
                Opcode::ExtractValue if module.is_zero(builder.body.operand(user, 1)) => {
                    builder.body.replace(user, callee);
                }
                Opcode::ExtractValue => builder.body.replace(user, test),
                _ => needs_pair = true,
            }
        }
        let mut pair = module.poison(builder.body.ty(call));
        if needs_pair {
            pair = builder.insert_value(pair, callee, 0);
            pair = builder.insert_value(pair, test, 1);
        }
        body.replace(call, pair);
        let [callee, test] = [callee, test].map(|it| it.as_inst().expect("just built"));
        CheckedLoad { callee, test }
    };
    let expanded = calls.into_iter().map(expand).collect();
    body.sweep();
    expanded
}
