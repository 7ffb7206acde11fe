//! Turns a `switch` that only chooses integer constants into arithmetic or a load from a table.
//!
//! Cost: linear in the switch and in the phis that it feeds.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    Block, Body, Builder, Detail, Flags, GlobalInfo, GlobalKind, Inst, Linkage, Module, Name,
    Opcode, Position, Predicate, Type, UnnamedAddress, Value, VariableInfo,
};

use super::jump_target;
use crate::{Context, edit};

const MIN_CASES: usize = 3;
/// The most entries for each case.
const MAX_SPARSENESS: u64 = 4;
const MAX_PHIS: usize = 4;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let is_switch = |&inst: &Inst| body.opcode(inst) == Opcode::Switch;
    let switches: Vec<Inst> = body
        .blocks()
        .map(|it| body.terminator(it))
        .filter(is_switch)
        .collect();
    let converted = switches
        .into_iter()
        .filter_map(|it| convert(context.module, body, it));
    if converted.count() > 0 {
        edit::remove_unreachable(body);
    }
}

fn convert(module: &Module, body: &mut Body, switch: Inst) -> Option<()> {
    let (head, [value, default]) = (body.block_of(switch)?, body.leading(switch));
    let default = default.as_block()?;
    // The join that an edge leads to, and the block from which it enters that.
    let entry = |target: Block| match jump_target(body, target) {
        Some(join) if body.first_inst(target) == body.last_inst(target) => (join, target),
        _ => (target, head),
    };
    let join = entry(body.cases(switch).next()?.1).0;
    let source = |target| Some(entry(target)).filter(|it| it.0 == join).map(|it| it.1);
    let cases = body
        .cases(switch)
        .map(|(case, target)| Some((module.as_int(case)?, source(target)?)));
    let cases: Vec<(i64, Block)> = cases.collect::<Option<_>>()?;
    let low = cases.iter().map(|it| it.0).min()?;
    let len = cases
        .iter()
        .map(|it| it.0.abs_diff(low))
        .max()?
        .checked_add(1)?;
    let phis: Vec<Inst> = body.phis(join).take(MAX_PHIS + 1).collect();
    let is_small =
        phis.len() <= MAX_PHIS && body.incoming(*phis.first()?).len() <= 16 * cases.len();
    if cases.len() < MIN_CASES || len > MAX_SPARSENESS * cases.len() as u64 || !is_small {
        return None;
    }
    let is_total = edit::is_dead_end(body, default.into());
    let hole = if is_total {
        Some(cases[0].1)
    } else {
        source(default)
    };
    let mut sources = vec![hole; len as usize];
    cases
        .iter()
        .for_each(|&(case, from)| sources[case.abs_diff(low) as usize] = Some(from));
    let column = |&phi: &Inst| {
        body.ty(phi).machine_int_bits()?;
        let values: FxHashMap<Block, Value> = body.incoming(phi).map(|it| (it.1, it.0)).collect();
        let number = |value| {
            if module.is_undefined(value) {
                Some(0)
            } else {
                module.as_int(value)
            }
        };
        sources
            .iter()
            .map(|&from| number(values[&from?]))
            .collect::<Option<Vec<i64>>>()
    };
    let columns: Vec<Vec<i64>> = phis.iter().map(column).collect::<Option<_>>()?;

    let lookup = body.add_block_after(head);
    let mut builder = Builder::before(module, body, switch);
    let index = if low == 0 {
        value
    } else {
        builder.binary_with(Opcode::Sub, value, low)
    };
    let is_inside = builder.compare(
        Predicate::Ule,
        index,
        module.int(builder.type_of(index), len as i64 - 1),
    );
    builder.position = Position::End(lookup);
    for (phi, column) in phis.into_iter().zip(columns) {
        let ty = builder.body.ty(phi);
        let result = look_up(&mut builder, index, ty, &column);
        builder.body.add_incoming(phi, result, lookup);
    }
    builder.jump(join);
    body.rewrite(
        switch,
        Opcode::Branch,
        Type::VOID,
        &[is_inside, lookup.into(), default.into()],
    );
    body.retain_attachments(switch, |it| it.kind != Name::PROF);
    if is_total {
        body.remove(is_inside.as_inst()?);
        edit::make_jump(body, switch, lookup);
    }
    Some(())
}

/// `column[index]`, in the cheapest way.
fn look_up(builder: &mut Builder<'_>, index: Value, ty: Type, column: &[i64]) -> Value {
    let (module, bits) = (builder.module, ty.machine_int_bits().expect("an integer"));
    let step = column[1].wrapping_sub(column[0]);
    if column
        .array_windows()
        .all(|&[this, next]| next.wrapping_sub(this) == step)
        && bits > 1
    {
        let mut result = builder.resize(Opcode::ZExt, index, ty);
        for (opcode, number, neutral) in [(Opcode::Mul, step, 1), (Opcode::Add, column[0], 0)] {
            if number != neutral {
                result = builder.binary_with(opcode, result, number);
            }
        }
        return result;
    }
    let index = builder.resize(Opcode::ZExt, index, Type::I64);
    if column.len() as u64 * u64::from(bits) <= 64 {
        let mask = crate::scalar::known::low_mask(bits);
        let packed = column
            .iter()
            .rfold(0u64, |all, &it| all.unbounded_shl(bits) | it as u64 & mask);
        let amount = builder.binary_with(Opcode::Shl, index, bits.ilog2().into());
        let shifted = builder.binary(Opcode::LShr, module.int(Type::I64, packed as i64), amount);
        return builder.cast(Opcode::Trunc, shifted, ty);
    }
    let element = if bits == 1 { Type::I8 } else { ty };
    let address = builder.emit(
        Opcode::GetElementPtr,
        Type::PTR,
        &[table(module, element, column), index],
        Detail::Element(element),
    );
    *builder.body.flags_mut(address) = Flags::INBOUNDS;
    let loaded = builder.load(element, address.into(), module.types.align(element));
    builder.cast(Opcode::Trunc, loaded, ty)
}

/// A constant array. It is named after its contents, so any worker that needs it declares the same.
fn table(module: &Module, element: Type, column: &[i64]) -> Value {
    let digest = |seed: u8| {
        let mut hasher = DefaultHasher::new();
        (seed, element.machine_int_bits(), column).hash(&mut hasher);
        hasher.finish()
    };
    let name = module
        .names
        .intern(format!("switch.table.{:016x}{:016x}", digest(0), digest(1)));
    let make = || {
        let ty = module.types.array(element, column.len() as u64);
        let members: Vec<Value> = column.iter().map(|&it| module.int(element, it)).collect();
        let variable = VariableInfo {
            initializer: Some(module.aggregate(ty, &members)),
            is_constant: true,
            ..VariableInfo::default()
        };
        GlobalInfo {
            linkage: Linkage::Private,
            unnamed_address: Some(UnnamedAddress::Global),
            ..GlobalInfo::new(None, ty, GlobalKind::Variable(variable))
        }
    };
    module.globals.declare(&module.names, name, make).into()
}
