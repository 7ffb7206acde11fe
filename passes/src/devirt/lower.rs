//! Lowers type tests to arithmetic on addresses, and lays out the tables of branch funnels.
//!
//! The members of a type id end up in one object, at multiples of some power of two from the first.
//! Rotating a pointer's distance from that first member right by as many bits gives a small index
//! only if it is such a multiple, and a bit set says which indices are members. No branch is needed.

use rustc_hash::{FxHashMap, FxHashSet};
use sheaf_core::ir::{
    Align, Body, Builder, Global, Inst, Intrinsic, Linkage, Module, Opcode, Predicate, Program,
    Type, Value,
};
use sheaf_core::store::BitSet;
use sheaf_core::{Error, ErrorKind, Result};

use super::layout::Layout;
use super::members::{self, Member, Members, TypeId};
use super::{add_global, address, byte_array, private_constant, sites};

/// The most bits in the set of one type id.
const MAX_BITS: u64 = 1 << 30;

/// Makes `true` of the type tests that are only assumed, or of `all`. A public test is one of a
/// class that anyone may derive from, so it always holds.
pub fn drop_tests(program: &mut Program, all: bool) {
    let module = &program.module;
    if !super::has_type_intrinsics(module) {
        return;
    }
    for body in program.bodies.iter_mut() {
        sites::expand_checked_loads(module, body);
        let calls_of = |body: &Body, wanted| -> Vec<Inst> {
            (body
                .all_insts()
                .filter(|&it| module.intrinsic(body, it) == Some(wanted)))
            .collect()
        };
        let mut dropped = calls_of(body, Intrinsic::TypeTest);
        if !all && !dropped.is_empty() {
            let observed = observed_conditions(module, body);
            dropped.retain(|&test| !observed.contains(test));
        }
        dropped.extend(calls_of(body, Intrinsic::PublicTypeTest));
        if dropped.is_empty() {
            continue;
        }
        dropped
            .into_iter()
            .for_each(|test| body.replace(test, Value::TRUE));
        for assume in calls_of(body, Intrinsic::Assume) {
            if body.resolve(body.arguments(assume)[0]) == Value::TRUE
                && !body.call(assume).has_bundles()
            {
                body.remove(assume);
            }
        }
        body.sweep();
    }
    program.module.globals.settle(&program.module.names);
}

/// The values that matter to something other than an assumption, which `true` would only weaken.
fn observed_conditions(module: &Module, body: &Body) -> BitSet<Inst> {
    let passes_on = |inst| matches!(body.opcode(inst), Opcode::Phi | Opcode::And | Opcode::Or);
    let observes =
        |&it: &Inst| !passes_on(it) && module.intrinsic(body, it) != Some(Intrinsic::Assume);
    let mut pending: Vec<Inst> = body.all_insts().filter(observes).collect();
    let mut observed = BitSet::default();
    while let Some(user) = pending.pop() {
        let operands = body.operands(user).iter().filter_map(|it| it.as_inst());
        pending.extend(operands.filter(|&it| observed.insert(it) && passes_on(it)));
    }
    observed
}

pub fn run(program: &mut Program) -> Result<()> {
    let Program { module, bodies } = &*program;
    let (mut tests, mut funnels) = (Vec::new(), Vec::new());
    for body in bodies.iter() {
        for inst in body.all_insts() {
            match module.intrinsic(body, inst) {
                Some(Intrinsic::TypeTest) => {
                    let id = TypeId::of_argument(module, body.arguments(inst)[1]);
                    tests.push((body.function(), inst, id));
                }
                Some(Intrinsic::BranchFunnel) => {
                    funnels.push((body.function(), inst, tables_of(module, body, inst)?));
                }
                _ => {}
            }
        }
    }

    let all = Members::of(module);
    let mut seen = FxHashSet::default();
    let ids = tests
        .iter()
        .map(|test| test.2)
        .filter(|&id| seen.insert(id));
    let defined = |id| Vec::from_iter(all.get(id).iter().copied().filter(|it| is_here(module, it)));
    let tested: Vec<(TypeId, Vec<Member>)> = ids.map(|id| (id, defined(id))).collect();
    let sets = (tested.iter().map(|it| &it.1)).chain(funnels.iter().map(|it| &it.2));
    let sets = sets
        .map(|set| set.iter().map(|it| it.global).collect())
        .collect();
    let layout = Layout::new(program, sets)?;

    let Program { module, bodies } = program;
    let mut sets = FxHashMap::default();
    for (id, members) in tested {
        let places: Vec<Member> = members.into_iter().map(|it| layout.place(it)).collect();
        sets.insert(id, AddressSet::new(module, &places)?);
    }
    for (function, test, id) in tests {
        let body = bodies.get_mut(function).expect("it holds a test");
        let pointer = body.arguments(test)[0];
        let outcome = (sets[&id].as_ref()).map_or(Value::FALSE, |set| {
            set.test(Builder::before(module, body, test), pointer)
        });
        body.replace(test, outcome);
    }
    for (function, funnel, tables) in funnels {
        let body = bodies.get_mut(function).expect("it holds a funnel");
        let mut cases: Vec<(Member, Value)> = (tables.into_iter().map(|it| layout.place(it)))
            .zip(body.arguments(funnel).iter().copied().skip(2).step_by(2))
            .collect();
        cases.sort_by_key(|(table, _)| table.offset as i64);
        let (operands, _) = body.operands_mut(funnel)[2..].as_chunks_mut();
        for (operands, (table, target)) in operands.iter_mut().zip(cases) {
            *operands = [address(module, table.global, table.offset), target];
        }
    }
    bodies.iter_mut().for_each(Body::sweep);
    module.globals.settle(&module.names);
    Ok(())
}

/// A variable that another object defines is no member, though a function may be.
fn is_here(module: &Module, member: &Member) -> bool {
    let info = &module.globals[member.global];
    let is_elsewhere = info.is_declaration() || info.linkage == Linkage::AvailableExternally;
    info.as_function().is_some() || !is_elsewhere
}

fn tables_of(module: &Module, body: &Body, funnel: Inst) -> Result<Vec<Member>> {
    let (cases, _) = body
        .arguments(funnel)
        .get(1..)
        .unwrap_or_default()
        .as_chunks();
    let is_shared = |it: &Member| module.globals[it.global].thread_local.is_none();
    let place = |&[table, _]: &[Value; 2]| members::locate(module, table).filter(is_shared);
    let tables: Option<Vec<Member>> = cases.iter().map(place).collect();
    tables.filter(|it| !it.is_empty()).ok_or_else(|| {
        let message = "a branch funnel needs tables, each a constant address within a global";
        Error::in_body(ErrorKind::Unsupported, module, body, Some(funnel), message)
    })
}

/// Some addresses in one object.
struct AddressSet {
    first: Value,
    /// Each is a multiple of `1 << shift` bytes from the first, up to `last` times that.
    shift: u32,
    last: u64,
    bits: Bits,
}

/// Which of those multiples are in the set.
enum Bits {
    All,
    Word(u64),
    Table(Global),
}

impl AddressSet {
    /// `None` for the empty set.
    fn new(module: &mut Module, places: &[Member]) -> Result<Option<Self>> {
        let Some(&Member { global, offset }) = places.iter().min_by_key(|it| it.offset) else {
            return Ok(None);
        };
        let distances = places.iter().map(|it| it.offset - offset);
        let shift = distances
            .clone()
            .fold(0, |all, it| all | it)
            .trailing_zeros()
            % u64::BITS;
        let indices = distances.map(|distance| distance >> shift);
        let last = indices.clone().max().unwrap_or(0);
        let info = &module.globals[global];
        if last >= MAX_BITS || info.thread_local.is_some() || info.pointer_type != Type::PTR {
            let name = module.display_global(global);
            let message = format!(
                "the type test of {name} cannot be lowered: its members are thread-local, in an \
                 address space, or too far apart"
            );
            return Err(Error::unsupported(info.origin, message));
        }
        let mut bytes = vec![0u8; (last as usize / 8 + 1).max(size_of::<u64>())];
        indices.for_each(|index| bytes[index as usize / 8] |= 1 << (index % 8));
        let count: u64 = bytes.iter().map(|byte| u64::from(byte.count_ones())).sum();
        let bits = match <[u8; 8]>::try_from(&bytes[..]) {
            _ if count == last + 1 => Bits::All,
            Ok(word) => Bits::Word(u64::from_le_bytes(word)),
            Err(_) => {
                let table = private_constant(module, byte_array(module, &bytes));
                Bits::Table(add_global(module, b"type_bits", table))
            }
        };
        Ok(Some(Self {
            first: address(module, global, offset),
            shift,
            last,
            bits,
        }))
    }

    fn test(&self, mut builder: Builder<'_>, pointer: Value) -> Value {
        if self.last == 0 {
            return builder.compare(Predicate::Eq, pointer, self.first);
        }
        let module = builder.module;
        let number = |number: u64| module.int(Type::I64, number as i64);
        let [pointer, first] =
            [pointer, self.first].map(|it| builder.cast(Opcode::PtrToInt, it, Type::I64));
        let distance = builder.binary(Opcode::Sub, pointer, first);
        let rotation = [distance, distance, number(self.shift.into())];
        let index = builder.intrinsic(Intrinsic::Fshr, &[Type::I64], Type::I64, &rotation);
        let is_near = builder.compare(Predicate::Ule, index, number(self.last));
        let (word, bit) = match self.bits {
            Bits::All => return is_near,
            Bits::Word(word) => (number(word), builder.binary_with(Opcode::And, index, 63)),
            Bits::Table(table) => {
                let index = builder.select(is_near, index, number(0));
                let offset = builder.binary_with(Opcode::LShr, index, 3);
                let place = builder.offset_by(table.into(), offset);
                let byte = builder.load(Type::I8, place, Align::ONE);
                let byte = builder.cast(Opcode::ZExt, byte, Type::I64);
                (byte, builder.binary_with(Opcode::And, index, 7))
            }
        };
        let shifted = builder.binary(Opcode::LShr, word, bit);
        let is_set = builder.cast(Opcode::Trunc, shifted, Type::I1);
        builder.binary(Opcode::And, is_near, is_set)
    }
}
