//! `speculate-calls`: gives the inliner the likely targets of virtual calls in managed code.
//!
//! ```text
//! r = method(x)   =>   r = method == @Circle.area ? @Circle.area(x) : method(x)
//! ```
//!
//! A class is a constant whose address the module stores somewhere. If all its classes have only a
//! few small functions in the slot that a call reads, the call tests for those first. Among more
//! functions it tests for the few that are leaves, as constants and variables are in an interpreter's
//! tree: half of a tree's nodes are leaves, and the call is most of their cost. Any other class takes
//! the old path, so no guess can be wrong, only slow.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use sheaf_core::Result;
use sheaf_core::ir::{
    AttributeKind, Block, Bodies, Body, Builder, Flags, Global, Inst, Module, Name, Opcode,
    Predicate, Program, Type, Value,
};

use crate::checks::split_offset;
use crate::{Options, edit, fold};

const MAX_TARGETS: usize = 2;
/// A larger target would not be inlined, and a direct call is no faster than a predicted one.
const MAX_TARGET_SIZE: usize = 64;
/// With more functions in a slot, a guess is too seldom right.
const MAX_CANDIDATES: usize = 16;
/// With its callees.
const MAX_LEAF_SIZE: usize = 32;
const MAX_TABLE_BYTES: i64 = 4096;
/// How much likelier each target is taken to be than one from elsewhere.
const TARGET_WEIGHT: u64 = 2000;

/// What a call through one slot may reach.
#[derive(Default)]
struct Targets {
    functions: SmallVec<Global, { MAX_TARGETS + 1 }>,
    /// The weight of all other targets together.
    other_weight: u64,
}

/// The functions of each type at each offset from the address of a class.
type Slots = FxHashMap<(i64, Type), Targets>;

pub(crate) fn applies(module: &Module) -> bool {
    let mut functions = module.globals.defined_functions();
    functions.any(|function| module.function(function).gc.is_some())
}

pub(crate) fn run(program: &mut Program, _: &Options) -> Result<()> {
    let Program { module, bodies } = program;
    let module = &*module;
    let is_managed = |body: &Body| module.strategy_of(body.function()).is_some();
    let managed = Vec::from_iter(bodies.iter().filter(|body| is_managed(body)));
    let stored = managed
        .par_iter()
        .flat_map_iter(|it| stored_addresses(module, it));
    let mut slots = find_slots(module, stored.collect());
    let is_small = |&function: &Global| {
        !module.function_has(function, AttributeKind::NoInline)
            && !module.is_interposable(function)
            && (bodies.get(function))
                .is_some_and(|it| it.all_insts().nth(MAX_TARGET_SIZE).is_none())
    };
    slots.retain(|_, targets| {
        let (count, functions) = (targets.functions.len(), &mut targets.functions);
        targets.other_weight = 1;
        if (MAX_TARGETS + 1..=MAX_CANDIDATES).contains(&count) {
            functions.retain(|it| is_leaf(module, bodies, *it, &mut { MAX_LEAF_SIZE }));
            targets.other_weight = functions.len() as u64 * TARGET_WEIGHT;
        }
        (1..=MAX_TARGETS).contains(&functions.len()) && functions.iter().all(is_small)
    });
    if !slots.is_empty() {
        let managed = Vec::from_iter(bodies.iter_mut().filter(|body| is_managed(body)));
        (managed.into_par_iter()).for_each(|body| speculate(module, body, &slots));
    }
    Ok(())
}

/// Whether the function and all that it calls fit in `room`, from which their size is taken.
fn is_leaf(module: &Module, bodies: &Bodies, function: Global, room: &mut usize) -> bool {
    let Some(body) = bodies.get(function) else {
        return false;
    };
    body.all_insts().all(|inst| {
        let Some(left) = room.checked_sub(1) else {
            return false;
        };
        *room = left;
        !body.opcode(inst).is_call()
            || module.intrinsic(body, inst).is_some()
            || (module.direct_callee(body, inst))
                .is_some_and(|it| is_leaf(module, bodies, it, room))
    })
}

fn stored_addresses(module: &Module, body: &Body) -> Vec<(Global, i64)> {
    let stores = body.insts_with(Opcode::Store);
    let addresses = stores.filter_map(|it| fold::constant_address(module, body.operand(it, 0)));
    addresses
        .filter_map(|(global, offset)| Some((global?, offset)))
        .collect()
}

fn find_slots(module: &Module, mut classes: Vec<(Global, i64)>) -> Slots {
    classes.retain(|it| {
        module.globals[it.0]
            .as_variable()
            .is_some_and(|it| it.is_constant)
    });
    classes.sort_unstable();
    classes.dedup();
    let mut slots = Slots::default();
    for (class, start) in classes {
        let size = module.types.layout(module.globals[class].value_type);
        let size = size.map_or(0, |it| it.size as i64).saturating_sub(start);
        for offset in (0..size.min(MAX_TABLE_BYTES)).step_by(8) {
            let entry = fold::load_from_global(module, class, start + offset, Type::PTR);
            if let Some(function) = entry.and_then(Value::as_global)
                && module.globals[function].as_function().is_some()
            {
                let ty = module.globals[function].value_type;
                let targets = &mut slots.entry((offset, ty)).or_default().functions;
                if targets.len() <= MAX_CANDIDATES && !targets.contains(&function) {
                    targets.push(function);
                }
            }
        }
    }
    slots
}

fn speculate(module: &Module, body: &mut Body, slots: &Slots) {
    let with_targets = |call| Some((call, targets_of(module, body, slots, call)?));
    let (calls, targets): (Vec<_>, Vec<_>) = body.all_insts().filter_map(with_targets).unzip();
    edit::expand(module, body, &calls, |body, index, open| {
        test_targets(module, body, calls[index], targets[index], open)
    });
    body.sweep_debug_records();
}

fn targets_of<'a>(
    module: &Module,
    body: &Body,
    slots: &'a Slots,
    call: Inst,
) -> Option<&'a Targets> {
    (body.opcode(call) == Opcode::Call).then_some(())?;
    let load = body.defined_by(body.callee(call), Opcode::Load)?;
    body.attachment(load, Name::INVARIANT_LOAD)?;
    let (class, offset) = split_offset(module, body, body.operand(load, 0));
    body.defined_by(class, Opcode::Load)?;
    let may_copy = !body.flags(call).contains(Flags::MUSTTAIL)
        && edit::may_duplicate(module, body, call)
        && body.bundles(call).all(|bundle| bundle.tag == Name::DEOPT)
        && module
            .call_string(body, call, Name::STATEPOINT_ID)
            .is_none();
    let targets = slots.get(&(offset, body.call(call).function_type))?;
    may_copy.then_some(targets)
}

/// Makes the copies of `call`, and returns the block where they meet. `call` becomes their phi.
fn test_targets(
    module: &Module,
    body: &mut Body,
    call: Inst,
    targets: &Targets,
    mut open: Block,
) -> Block {
    let (rest, callee) = (body.add_block_after(open), body.callee(call));
    let mut incoming = SmallVec::<Value, 6>::new();
    let mut make_call = |body: &mut Body, block, callee| {
        let copy = body.duplicate(call);
        body.operands_mut(copy)[0] = callee;
        body.append(block, copy);
        body.append_jump(block, rest);
        incoming.extend([Value::from(copy), block.into()]);
    };
    for (index, &target) in targets.functions.iter().enumerate() {
        let (other, same) = (body.add_block_after(open), body.add_block_after(open));
        let mut builder = Builder::at_end(module, body, open);
        builder.attribute_to(call);
        let is_same = builder.compare(Predicate::Eq, callee, target.into());
        let branch = builder.branch(is_same, same, other);
        let others =
            (targets.functions.len() - index - 1) as u64 * TARGET_WEIGHT + targets.other_weight;
        edit::set_branch_weights(module, body, branch, &[TARGET_WEIGHT, others]);
        make_call(body, same, target.into());
        open = other;
    }
    make_call(body, open, callee);
    if body.ty(call) != Type::VOID {
        body.rewrite(call, Opcode::Phi, body.ty(call), &incoming);
        body.set_attachments(call, &[]);
        body.append(rest, call);
    }
    rest
}
