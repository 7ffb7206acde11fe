//! Simplifies a function in one walk down its dominator tree.
//!
//! Each instruction is folded, rewritten, and matched against those above it, after all its operands
//! were. So one step feeds the next with no worklist: a forwarded load settles a comparison, which
//! kills an edge, which leaves a phi one value. What a rewrite builds goes through the same steps.
//!
//! Ensures: no block is unreachable, and no unused instruction is left.
//! Cost: linear. Each search through memory has a budget, and rewrites nest to a fixed depth.

mod address;
mod arithmetic;
mod bits;
mod calls;
mod casts;
mod compare;
mod control;
mod facts;
mod library;
mod loads;
mod merges;
mod numbering;

use sheaf_core::analysis::{Cfg, Dominators, use_counts};
use sheaf_core::ir::{
    Block, Body, Detail, Flags, Inst, Module, Opcode, OpcodeTraits, Position, Predicate, Type,
    Value,
};
use sheaf_core::store::Column;
use smallvec::SmallVec;

use self::control::Edges;
use self::facts::Facts;
use self::numbering::Numbering;
use super::dead_code;
use super::known::low_mask;
use crate::memory::History;
use crate::{Context, edit, fold};

/// How deeply a rewrite may build instructions that are rewritten in turn.
const MAX_DEPTH: u32 = 8;

/// What a walk does besides applying rules and numbering values.
#[derive(Clone, Copy)]
struct Extras {
    follows_memory: bool,
    /// Whether it works out the bits and range of each result, and rewrites integer arithmetic beyond
    /// its identities.
    infers: bool,
}

/// Simplifies values, and takes every load to be new.
pub fn values(context: &Context<'_>, body: &mut Body) {
    run(
        context,
        body,
        Extras {
            follows_memory: false,
            infers: true,
        },
    );
}

/// Also replaces a load by the value that memory is known to hold.
pub fn values_and_memory(context: &Context<'_>, body: &mut Body) {
    run(
        context,
        body,
        Extras {
            follows_memory: true,
            infers: true,
        },
    );
}

/// As `values_and_memory`, but knows of a value only what branches and guards have tested.
pub fn repetitions(context: &Context<'_>, body: &mut Body) {
    run(
        context,
        body,
        Extras {
            follows_memory: true,
            infers: false,
        },
    );
}

fn run(context: &Context<'_>, body: &mut Body, extras: Extras) {
    let module = context.module;
    body.edits = 0;
    let cfg = edit::reachable_cfg(body);
    let dominators = cfg.dominators();
    // Rewrites add rows.
    let mut uses = Vec::with_capacity(2 * body.inst_bound());
    uses.extend_from_slice(use_counts(body, context.arena).values());
    let uses = uses.into();
    let mut combiner = Combiner {
        module,
        cfg: &cfg,
        dominators,
        uses,
        facts: Facts::new(body),
        numbering: Numbering::new(body),
        edges: Edges::new(&cfg),
        history: extras.follows_memory.then(|| History::new(module, &cfg)),
        infers: extras.infers,
        is_managed: module.function(body.function()).gc.is_some(),
        block: cfg.entry(),
        current: body.terminator(cfg.entry()),
        depth: 0,
        body,
    };
    combiner.learn_parameters();
    for &block in dominators.preorder() {
        combiner.visit_block(block);
    }
    if combiner.edges.is_changed {
        edit::remove_unreachable(body);
    }
    dead_code::run(context, body);
}

struct Combiner<'a> {
    module: &'a Module,
    body: &'a mut Body,
    /// Of the body as it was. The walk only drops edges, so what dominated still does.
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    /// Estimates, which decide only whether a rewrite pays.
    uses: Column<Inst, u32>,
    facts: Facts,
    numbering: Numbering,
    edges: Edges,
    history: Option<History<'a>>,
    infers: bool,
    /// Whether the function names a collector.
    is_managed: bool,
    block: Block,
    /// New instructions go before this one.
    current: Inst,
    depth: u32,
}

impl Combiner<'_> {
    fn visit_block(&mut self, block: Block) {
        self.block = block;
        if !self.enter_block() {
            return;
        }
        let mut next = self.body.first_inst(block);
        while let Some(inst) = next {
            next = self.body.next_inst(inst);
            self.body.resolve_operands(inst);
            self.reduce(inst);
        }
        self.leave_block();
    }

    /// Simplifies a placed instruction, and returns what stands for it.
    fn reduce(&mut self, inst: Inst) -> Value {
        const MAX_ROUNDS: usize = 4;
        let outer = std::mem::replace(&mut self.current, inst);
        self.depth += 1;
        self.substitute_constants(inst);
        // A rule that changes the instruction in place returns it, and the rules are tried again.
        let mut result = Some(inst.into());
        for _ in 0..if self.depth < MAX_DEPTH {
            MAX_ROUNDS
        } else {
            0
        } {
            result = self.rewrite(inst);
            if result != Some(inst.into()) {
                break;
            }
        }
        let mut result = result.filter(|&it| it != inst.into());
        if result.is_none() && self.body.is_placed(inst) {
            result = self.settle(inst);
        }
        self.depth -= 1;
        self.current = outer;
        result.map_or(inst.into(), |value| {
            self.forward(inst, value);
            value
        })
    }

    fn rewrite(&mut self, inst: Inst) -> Option<Value> {
        let (opcode, operands) = (self.body.opcode(inst), self.body.operands(inst));
        if opcode.is(OpcodeTraits::PURE.union(OpcodeTraits::MAY_TRAP)) {
            if operands.iter().all(|it| it.is_constant()) {
                if let Some(value) = fold::instruction(self.module, self.body, inst, operands) {
                    return Some(value);
                }
            } else if opcode.is(OpcodeTraits::COMMUTES) && operands[0].is_constant() {
                self.body.operands_mut(inst).swap(0, 1);
            }
        }
        let result = match opcode {
            Opcode::Load => return self.load(inst),
            Opcode::Store => return self.store(inst),
            Opcode::GetElementPtr => return self.address(inst),
            Opcode::Phi => return self.phi(inst),
            Opcode::Select => return self.select(inst),
            Opcode::Branch => return self.branch(inst),
            Opcode::Switch => return self.switch(inst),
            Opcode::Call => return self.call(inst),
            Opcode::InsertValue => return self.insert_value(inst),
            Opcode::InsertElement => return self.insert_element(inst),
            Opcode::ExtractElement => return self.extract_element(inst),
            Opcode::Freeze => return self.freeze(inst),
            Opcode::ExtractValue => self.extract_value(inst),
            Opcode::ICmp => self.comparison(inst),
            _ if opcode.is(OpcodeTraits::INT_BINARY) => self.int_operation(inst),
            _ if opcode.is(OpcodeTraits::FLOAT_BINARY) => return self.float_operation(inst),
            _ if opcode.is_cast() => self.conversion(inst),
            _ => return None,
        };
        result.or_else(|| self.infers.then(|| self.push_into_merge(inst))?)
    }

    /// The last steps for an instruction that no rule replaces.
    fn settle(&mut self, inst: Inst) -> Option<Value> {
        let same = match self.body.ty(inst) {
            Type::VOID => None,
            _ if self.infers => self.infer(inst).or_else(|| self.number(inst)),
            _ => self.number(inst),
        };
        if let (None, Some(history)) = (same, &mut self.history) {
            history.record(self.body, inst);
        }
        same
    }

    fn forward(&mut self, inst: Inst, value: Value) {
        if let Some(heir) = value.as_inst() {
            let moved = self.use_count(inst);
            self.adjust_uses(heir, moved as i32);
            if self.body.name(heir).is_none() && self.body.is_placed(heir) {
                self.body.set_name(heir, self.body.name(inst));
            }
        }
        self.release_operands(inst, 2);
        self.body.replace(inst, value);
    }

    /// Removes an instruction that gives no value.
    fn erase(&mut self, inst: Inst) -> Option<Value> {
        self.release_operands(inst, 2);
        self.body.remove(inst);
        None
    }

    fn release_operands(&mut self, inst: Inst, levels: u32) {
        for index in 0..self.body.operands(inst).len().min(4) {
            if let Some(used) = self.body.operand(inst, index).as_inst()
                && self.adjust_uses(used, -1) == 0
                && levels > 0
                && self.body.opcode(used).is_pure()
            {
                self.release_operands(used, levels - 1);
            }
        }
    }

    fn adjust_uses(&mut self, inst: Inst, change: i32) -> u32 {
        if self.uses.get(inst).is_none() {
            self.uses
                .resize(self.body.inst_bound().next_multiple_of(32), 0);
        }
        self.uses[inst] = self.uses[inst].saturating_add_signed(change);
        self.uses[inst]
    }

    fn use_count(&self, inst: Inst) -> u32 {
        self.uses.get(inst).copied().unwrap_or(0)
    }

    fn has_one_use(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|it| self.use_count(it) <= 1)
    }

    /// Changes an operand in place, for a rule to return.
    fn set_operand(&mut self, inst: Inst, index: usize, value: Value) -> Option<Value> {
        let old = std::mem::replace(&mut self.body.operands_mut(inst)[index], value);
        for (value, change) in [(old, -1), (value, 1)] {
            value.as_inst().map(|it| self.adjust_uses(it, change));
        }
        Some(inst.into())
    }
}

/// Matching.
impl Combiner<'_> {
    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    /// The width of an integer type of up to 64 bits. Only those have most rules.
    fn width(&self, ty: Type) -> Option<u32> {
        self.module.types.int_bits(ty).filter(|&bits| bits <= 64)
    }

    fn signed(&self, value: Value) -> Option<i64> {
        self.module.as_int(value)
    }

    fn unsigned(&self, value: Value) -> Option<u64> {
        self.module.as_unsigned(value)
    }

    /// The operands of `value`, if it is an `opcode`.
    fn parts<const N: usize>(&self, value: Value, opcode: Opcode) -> Option<[Value; N]> {
        let inst = self.body.defined_by(value, opcode)?;
        self.body.operands(inst).try_into().ok()
    }

    /// As `parts`, where the right operand is a constant. It comes sign-extended.
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, i64)> {
        let [left, right] = self.parts(value, opcode)?;
        Some((left, self.signed(right)?))
    }

    /// A shift by a constant that is less than the width.
    fn shifted(&self, value: Value, opcode: Opcode) -> Option<(Value, u32)> {
        let [left, right] = self.parts(value, opcode)?;
        let bits = self.width(self.type_of(left))?;
        let amount = self.unsigned(right).filter(|&it| it < bits.into())?;
        Some((left, amount as u32))
    }

    /// The other operand of `value`, if it is an `opcode` with the operand `one`.
    fn partner(&self, value: Value, opcode: Opcode, one: Value) -> Option<Value> {
        let [left, right] = self.parts(value, opcode)?;
        (left == one)
            .then_some(right)
            .or((right == one).then_some(left))
    }

    /// The operand of a bitwise `not`.
    fn inverted(&self, value: Value) -> Option<Value> {
        let (inner, constant) = self.with_constant(value, Opcode::Xor)?;
        (constant == -1).then_some(inner)
    }

    fn compared(&self, value: Value) -> Option<(Predicate, Value, Value)> {
        let inst = self.body.defined_by(value, Opcode::ICmp)?;
        let [left, right] = self.body.leading(inst);
        Some((self.body.predicate(inst), left, right))
    }

    fn flags_of(&self, value: Value) -> Flags {
        value
            .as_inst()
            .map_or(Flags::empty(), |it| self.body.flags(it))
    }

    /// The bits of an integer that may be set.
    fn possible(&self, value: Value) -> u64 {
        self.known(value).map_or(u64::MAX, |it| it.possible())
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.known(value).is_some_and(|it| it.is_non_negative())
    }

    /// All bits of the type of an integer of up to 64 bits.
    fn full_mask(&self, value: Value) -> u64 {
        low_mask(self.width(self.type_of(value)).expect("a narrow integer"))
    }
}

/// Building. Each result is simplified, so it may be any value.
impl Combiner<'_> {
    fn build(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: Detail,
        flags: Flags,
    ) -> Value {
        let inst = self.body.create(opcode, ty, operands);
        self.body.set_detail(inst, detail);
        *self.body.flags_mut(inst) = flags;
        self.insert(inst)
    }

    /// Builds `model` anew with other operands.
    fn rebuild(&mut self, model: Inst, operands: &[Value]) -> Value {
        let inst = self.body.duplicate(model);
        self.body.set_operands(inst, operands);
        self.insert(inst)
    }

    fn insert(&mut self, inst: Inst) -> Value {
        self.body.copy_place(inst, self.current);
        self.body.place(inst, Position::Before(self.current));
        let operands = SmallVec::<Value, 4>::from(self.body.operands(inst));
        for used in operands.iter().filter_map(|it| it.as_inst()) {
            self.adjust_uses(used, 1);
        }
        self.reduce(inst)
    }

    fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.flagged(opcode, Flags::empty(), left, right)
    }

    fn flagged(&mut self, opcode: Opcode, flags: Flags, left: Value, right: Value) -> Value {
        self.build(
            opcode,
            self.type_of(left),
            &[left, right],
            Detail::None,
            flags,
        )
    }

    fn binary_with(&mut self, opcode: Opcode, left: Value, right: i64) -> Value {
        self.binary(opcode, left, self.like(left, right))
    }

    /// A constant of the integer type of `model`.
    fn like(&self, model: Value, value: i64) -> Value {
        self.module.int(self.type_of(model), value)
    }

    fn not(&mut self, value: Value) -> Value {
        self.binary_with(Opcode::Xor, value, -1)
    }

    /// Of scalars.
    fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let detail = Detail::Compare(predicate);
        self.build(
            Opcode::ICmp,
            Type::I1,
            &[left, right],
            detail,
            Flags::empty(),
        )
    }

    fn compare_with(&mut self, predicate: Predicate, left: Value, right: i64) -> Value {
        self.compare(predicate, left, self.like(left, right))
    }

    fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.build(opcode, ty, &[value], Detail::None, Flags::empty())
    }

    /// Truncates an integer, or widens it with `extension`.
    fn resize(&mut self, extension: Opcode, value: Value, ty: Type) -> Value {
        let types = &self.module.types;
        let narrows = types.int_bits(ty) < types.int_bits(self.type_of(value));
        self.cast(if narrows { Opcode::Trunc } else { extension }, value, ty)
    }

    fn choose(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let (ty, operands) = (self.type_of(if_true), [condition, if_true, if_false]);
        self.build(Opcode::Select, ty, &operands, Detail::None, Flags::empty())
    }
}
