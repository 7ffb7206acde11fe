//! Moves what every iteration computes alike into the preheader, and keeps a location that a loop
//! loads and stores in a value. Its stores stay, so other threads and exits see what they did.
//!
//! Cost: linear. Only the innermost few levels of a nest are looked at, and only loops with few
//! writes are asked about aliases.

use sheaf_core::analysis::Loop;
use sheaf_core::ir::{
    Block, Body, Builder, Inst, Module, Name, Opcode, OpcodeTraits, Position, is_plain_access,
};
use sheaf_core::store::Column;

use super::Nest;
use crate::Context;
use crate::edit::ensure_preheaders;
use crate::memory::{Aliases, Footprint, Location, accessed, is_loadable, prepare_to_load, split};
use crate::scalar::{depends_only_on_operands, may_speculate, prepare_to_speculate};

const MAX_LEVELS: u32 = 6;
const MAX_WRITES: usize = 64;
/// In a loop with more blocks, what only some iterations need is not worth a register.
const MAX_SMALL_BLOCKS: usize = 24;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let Some(cfg) = ensure_preheaders(body) else {
        return;
    };
    let nest = Nest::new(&cfg);
    let mut hoister = Hoister {
        module: context.module,
        aliases: Aliases::new(context.module),
        nest: &nest,
        has_slots: false,
    };
    let mut levels = Column::<Loop, u32>::filled(nest.loops.all().len(), 0);
    for it in nest.loops.all() {
        if let Some(parent) = nest.loops.parent(it) {
            levels[parent] = levels[parent].max(levels[it] + 1);
        }
        if levels[it] < MAX_LEVELS
            && let Some(preheader) = nest.preheader(body, it)
        {
            hoister.hoist(body, it, preheader);
        }
    }
    if hoister.has_slots {
        split::replace(context.module, body, false);
        body.ask_for_cleanup();
    }
}

struct Hoister<'a> {
    module: &'a Module,
    aliases: Aliases<'a>,
    nest: &'a Nest<'a>,
    /// Whether a stack object was made to stand for a location.
    has_slots: bool,
}

type Writes = Vec<(Inst, Footprint)>;

impl Hoister<'_> {
    fn hoist(&mut self, body: &mut Body, it: Loop, preheader: Block) {
        let (module, nest) = (self.module, self.nest);
        let (blocks, writes) = (nest.loops.blocks(it), self.writes(body, it));
        let (last_common, end) = (nest.last_common_block(it), body.terminator(preheader));
        // Whether entering the loop surely leads to the instruction in hand, if its block is common.
        let mut is_reached = true;
        let mut carried = Vec::new();
        for &block in blocks {
            if nest.loops.loop_of(block) != Some(it) {
                is_reached = false;
                continue;
            }
            let is_common = nest.dominators.dominates(block, last_common);
            let mut next = body
                .first_inst(block)
                .filter(|_| is_common || blocks.len() <= MAX_SMALL_BLOCKS || is_reached);
            while let Some(inst) = next {
                next = body.next_inst(inst);
                let (opcode, is_sure) = (body.opcode(inst), is_reached && is_common);
                let is_candidate = opcode != Opcode::Phi
                    && (is_common || blocks.len() <= MAX_SMALL_BLOCKS)
                    && body
                        .operands(inst)
                        .iter()
                        .all(|&operand| nest.is_invariant(body, it, operand));
                let moves = match opcode {
                    _ if !is_candidate => false,
                    Opcode::Load => {
                        let is_safe = is_plain_access(body, inst)
                            && (is_sure || is_loadable(module, body, body.operand(inst, 0), inst));
                        let is_unchanged =
                            is_safe && self.is_unchanged(body, inst, writes.as_ref());
                        let is_carried = is_safe && !is_unchanged && is_common;
                        if is_carried {
                            carried.push(inst);
                        }
                        if !is_sure && (is_unchanged || is_carried) {
                            prepare_to_load(body, body.operand(inst, 0));
                        }
                        is_unchanged
                    }
                    _ if is_sure => depends_only_on_operands(module, body, inst),
                    _ => may_speculate(module, body, inst),
                };
                if moves {
                    if !is_sure {
                        prepare_to_speculate(body, inst);
                    }
                    body.place(inst, Position::Before(end));
                } else if is_reached && !opcode.is_pure() {
                    is_reached = module.always_continues(body, inst);
                }
            }
            is_reached &= nest.exits(it, block).next().is_none() && nest.loops.is_reducible();
        }
        if let Some(writes) = writes {
            self.carry_all(body, it, end, &carried, &writes);
        }
    }

    /// `None` if there are too many.
    fn writes(&self, body: &Body, it: Loop) -> Option<Writes> {
        let insts = self
            .nest
            .loops
            .blocks(it)
            .iter()
            .flat_map(|&block| body.insts(block));
        let may_write = |&inst: &Inst| match body.opcode(inst) {
            Opcode::Load => body.access(inst).is_atomic(),
            opcode => opcode.is(OpcodeTraits::WRITES | OpcodeTraits::CALL),
        };
        let footprints = insts
            .filter(may_write)
            .filter_map(|inst| Some((inst, self.aliases.footprint(body, inst)?)));
        let writes =
            footprints.filter(|it| !matches!(it.1, Footprint::Wide(effects) if !effects.writes()));
        let writes: Writes = writes.take(MAX_WRITES + 1).collect();
        (writes.len() <= MAX_WRITES).then_some(writes)
    }

    fn writers<'a>(
        &'a self,
        body: &'a Body,
        writes: &'a Writes,
        location: &'a Location,
    ) -> impl Iterator<Item = &'a (Inst, Footprint)> {
        writes.iter().filter(move |(inst, footprint)| {
            self.aliases.may_write(body, *inst, footprint, location)
        })
    }

    fn is_unchanged(&self, body: &Body, load: Inst, writes: Option<&Writes>) -> bool {
        let location = self.aliases.accessed(body, load);
        location.is_read_only()
            || body.attachment(load, Name::INVARIANT_LOAD).is_some()
            || writes.is_some_and(|writes| self.writers(body, writes, &location).next().is_none())
    }

    /// Has each load read a stack slot, if only stores to its very address change it. The slot is
    /// filled before `end`, follows those stores, and is promoted afterwards.
    fn carry_all(&mut self, body: &mut Body, it: Loop, end: Inst, loads: &[Inst], writes: &Writes) {
        const MAX_CARRIED: usize = 8;
        let module = self.module;
        let mut budget = MAX_CARRIED;
        for &load in loads {
            let (ty, address) = accessed(module, body, load);
            let location = self.aliases.accessed(body, load);
            let stores: Vec<Inst> = self
                .writers(body, writes, &location)
                .map(|it| it.0)
                .collect();
            let is_twin = |body: &Body, inst: Inst| {
                matches!(body.opcode(inst), Opcode::Load | Opcode::Store)
                    && accessed(module, body, inst) == (ty, address)
                    && is_plain_access(body, inst)
                    && !body.access(inst).is_atomic()
            };
            let is_direct = |&store: &Inst| {
                is_twin(body, store)
                    && self
                        .nest
                        .loops
                        .loop_of(body.block_of(store).expect("placed"))
                        == Some(it)
            };
            if budget == 0
                || stores.is_empty()
                || !ty.is_common_scalar()
                || !is_twin(body, load)
                || !stores.iter().all(is_direct)
            {
                continue;
            }
            budget -= 1;
            self.has_slots = true;
            let (first, align) = (body.duplicate(load), module.types.align(ty));
            prepare_to_speculate(body, first);
            body.place(first, Position::Before(end));
            let mut builder = Builder::before(module, body, end);
            let slot = builder.stack_object(ty, align);
            builder.store(first.into(), slot, align);
            for store in stores {
                let value = body.operand(store, 0);
                Builder::before(module, body, store).store(value, slot, align);
            }
            body.set_operands(load, &[slot]);
        }
    }
}
