//! Gives out registers in one walk over the blocks, dominators first.
//!
//! A block with one way in goes on from its predecessor's registers. Any other chooses its own
//! ([`entry`]), and when all are done, [`edges`] makes up the differences.

mod choice;
mod edges;
mod entry;
mod instruction;
mod safepoints;

use bumpalo::Bump;
use sheaf_core::analysis::Loop;
use sheaf_core::store::{Handle, Scratch, Span, Sparse};

use super::liveness::{Live, Liveness};
use super::scan::{Ahead, Claim, Facts, NEVER, Scan};
use super::{List, Moment};
use crate::machine::{
    Bank, Block, Edge, Flow, Function, MachineInst, Register, RegisterFile, RegisterSet, VReg,
    ValueInfo,
};

/// One part of a parallel copy. `None` stands for a value's slot, or for its recipe.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub source: VReg,
    pub from: Option<Register>,
    /// The same as `source`, unless that is passed to a block parameter.
    pub target: VReg,
    pub to: Option<Register>,
    /// Whether the slot of `source` is out of date.
    pub is_dirty: bool,
}

impl Transfer {
    /// Whether it only brings a value's own slot up to date.
    pub fn is_spill(self) -> bool {
        self.source == self.target && self.to.is_none()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// After any earlier shuffle at the same instruction.
    Before(MachineInst),
    Edge(Edge),
}

/// Transfers that happen at once.
#[derive(Clone, Copy)]
pub struct Shuffle {
    pub site: Site,
    pub transfers: Span,
    pub frequency: f32,
    /// The registers that hold something before or after.
    pub busy: RegisterSet,
}

/// A tracked reference at a safepoint.
#[derive(Clone, Copy)]
pub struct LiveReference {
    pub value: VReg,
    pub home: Option<Register>,
    pub base_home: Option<Register>,
    /// Whether it is in its home alone.
    pub is_dirty: bool,
}

/// What the walk decided, besides the registers of operands.
pub struct Plan<'a> {
    pub transfers: List<'a, Transfer>,
    pub shuffles: List<'a, Shuffle>,
    pub states: Scratch<'a, VReg, State>,
    /// Each safepoint with its part of `roots`.
    pub safepoints: List<'a, (MachineInst, Span)>,
    pub roots: List<'a, LiveReference>,
    pub live_registers: Sparse<MachineInst, RegisterSet>,
    pub used: RegisterSet,
}

/// A value at the point that the walk has reached.
#[derive(Clone, Copy)]
pub struct State {
    /// Where it starts. A parameter may start in its slot.
    pub first_home: Option<Register>,
    /// The last moment at which it is known to be live.
    pub end: Moment,
    home: Option<Register>,
    /// Meaningful while it has a home or an `origin`.
    is_dirty: bool,
    /// Where it was when instruction `moved_at` was reached.
    origin: Option<Register>,
    moved_at: u32,
    /// The last instruction at which it was made a root.
    rooted_at: u32,
    ahead: Ahead,
    /// As at the end of the block in hand, if it is live there and [`Walk::gauge`] has run.
    heat: f32,
    urgency: f32,
    /// Where other paths expect it, and whether a loop's back edge is among them.
    expected: Option<Register>,
    is_pinned: bool,
    bank: Bank,
    is_floating: bool,
    /// Whether it has a goal or a shelter. Most values have neither.
    has_plans: bool,
}

impl State {
    #[inline(always)]
    fn is_live(&self, end_of_block: Moment) -> bool {
        (self.ahead.next != NEVER) | (self.end >= end_of_block)
    }
}

/// What the registers hold at the start or end of a block.
#[derive(Clone, Copy)]
struct Snapshot {
    /// Stale for a register that is not occupied.
    holders: [VReg; Register::COUNT],
    occupied: RegisterSet,
    dirty: RegisterSet,
}

impl Snapshot {
    #[inline]
    fn holder(&self, register: Register) -> VReg {
        self.holders[register.index()]
    }

    #[inline]
    fn home(&self, value: VReg) -> Option<Register> {
        (RegisterSet::by_index(|index| self.holders[index] == value) & self.occupied).first()
    }
}

struct Walk<'a, 'w> {
    function: &'w mut Function,
    flow: &'w Flow,
    scan: &'w Scan<'w>,
    liveness: &'w Liveness<'w>,
    file: RegisterFile,
    plan: Plan<'a>,

    /// Stale for a register that is not occupied.
    holders: [VReg; Register::COUNT],
    occupied: RegisterSet,
    /// The registers that the instruction in hand reads, writes early, or has a transfer to.
    locked: RegisterSet,
    /// The references that may be live, if the block has a safepoint.
    references: List<'a, VReg>,

    block: Block,
    frequency: f32,
    /// The instruction in hand, and the one past the block's last.
    index: u32,
    end: u32,
    /// When the instruction in hand reads, and when the block ends.
    now: Moment,
    last_moment: Moment,
    /// Whether heat and urgency are up to date.
    is_gauged: bool,
    /// Whether values are to be in their shelters in this block.
    uses_shelters: bool,
    /// The claims of this and later instructions in the block, the last first.
    claims: &'w [Claim],
    /// The registers that the back edge of the innermost loop will fill.
    reserved: RegisterSet,
    /// Whether a value may be outside its shelter, and is to be moved there.
    is_unsettled: bool,
    /// The blocks from which a return can be reached before any call. They leave shelters alone, so
    /// that the prologue can wait.
    is_early: Scratch<'a, Block, bool>,

    /// By the rank of the block.
    exits: List<'a, Snapshot>,
    /// The blocks that have chosen their own registers.
    entries: List<'a, (Block, Snapshot)>,
    /// The blocks with transfers before their terminator, or with those of an edge moved there.
    has_moves_at_end: Scratch<'a, Block, bool>,
    loop_registers: Scratch<'a, Loop, RegisterSet>,
    /// Where each value is among [`Liveness::places`] of the block in hand, if it is there at all.
    places: Scratch<'a, VReg, u32>,
    candidates: Vec<entry::Candidate>,
    /// For each entry of that block's live-in list, its candidate or [`NEVER`].
    candidate_of: Vec<u32>,
}

pub fn run<'a>(
    function: &mut Function,
    flow: &Flow,
    scan: &Scan<'_>,
    liveness: &Liveness<'_>,
    file: RegisterFile,
    arena: &'a Bump,
) -> Plan<'a> {
    let (values, blocks) = (function.values.len(), function.blocks.len());
    let horizons = liveness.horizons.as_ref().map_or(&[][..], |it| it.values());
    let state = |(index, (info, facts)): (usize, (&ValueInfo, &Facts))| State {
        first_home: None,
        end: horizons.get(index).copied().unwrap_or(0),
        home: None,
        is_dirty: false,
        origin: None,
        moved_at: NEVER,
        rooted_at: NEVER,
        ahead: Ahead::NONE,
        heat: 0.0,
        urgency: 0.0,
        expected: None,
        is_pinned: false,
        bank: info.bank,
        is_floating: info.recipe.is_some(),
        has_plans: facts.goal.is_some() | facts.shelter.is_some(),
    };
    let states = function
        .values
        .values()
        .iter()
        .zip(scan.values.values())
        .enumerate()
        .map(state);
    let plan = Plan {
        transfers: List::with_capacity_in(function.effects.len(), arena),
        shuffles: List::with_capacity_in(function.effects.len() / 2, arena),
        states: Scratch::collected_in(arena, states),
        safepoints: List::new_in(arena),
        roots: List::new_in(arena),
        live_registers: Sparse::default(),
        used: RegisterSet::EMPTY,
    };
    let joins = flow
        .order()
        .iter()
        .filter(|&&it| flow.incoming(it).len() != 1);
    let mut walk = Walk {
        function,
        flow,
        scan,
        liveness,
        file,
        plan,
        holders: [VReg::at(0); Register::COUNT],
        occupied: RegisterSet::EMPTY,
        locked: RegisterSet::EMPTY,
        references: List::new_in(arena),
        block: flow.order()[0],
        frequency: 1.0,
        index: 0,
        end: 0,
        now: 0,
        last_moment: 0,
        is_gauged: false,
        uses_shelters: false,
        claims: &[],
        reserved: RegisterSet::EMPTY,
        is_unsettled: false,
        is_early: Scratch::filled_in(arena, blocks, false),
        exits: List::with_capacity_in(blocks, arena),
        entries: List::with_capacity_in(joins.count() * 9 / 8, arena),
        has_moves_at_end: Scratch::filled_in(arena, blocks, false),
        loop_registers: Scratch::filled_in(arena, flow.loops.all().len(), RegisterSet::EMPTY),
        places: Scratch::filled_in(arena, values, NEVER),
        candidates: Vec::new(),
        candidate_of: Vec::new(),
    };
    for &block in flow.order() {
        walk.block(block);
    }
    walk.connect_edges();
    walk.plan
}

impl Walk<'_, '_> {
    fn block(&mut self, block: Block) {
        let (insts, facts) = (self.function.blocks[block].insts, &self.scan.blocks[block]);
        (self.block, self.frequency) = (block, self.flow.frequency(block));
        (self.index, self.end) = (insts.start, insts.start + insts.len);
        (self.now, self.last_moment) = (facts.start, facts.end);
        self.claims = self.scan.claims(block);
        self.look_ahead();

        let around = self.flow.loops.loop_of(block);
        self.reserved = around.map_or(RegisterSet::EMPTY, |it| self.loop_registers[it]);
        let (mut is_any_early, mut is_early) = (false, facts.has_quick_exit);
        for &(from, _) in self.flow.incoming(block) {
            is_any_early |= self.is_early[from];
            is_early &= self.is_early[from];
        }
        (self.is_unsettled, self.is_early[block]) = (is_any_early, is_early);
        self.uses_shelters = !is_early & facts.leads_to_call;
        match self.sole_predecessor(block) {
            Some(from) => self.inherit_registers(from),
            None => self.choose_entry_registers(),
        }
        if self.scan.has_safepoints {
            self.references.clear();
            let live = self.liveness.live_in(block).iter().map(|live| live.value);
            self.references
                .extend(live.filter(|&value| self.function.values[value].base.is_some()));
        }

        for inst in insts.keys() {
            self.instruction(inst);
            self.now += 2;
        }

        let last_site = self.plan.shuffles.last().map(|shuffle| shuffle.site);
        self.has_moves_at_end[block] = last_site == Some(Site::Before(self.current()));
        let exit = self.snapshot(|state| state.home = None);
        self.exits.push(exit);
        self.occupied = RegisterSet::EMPTY;
    }

    /// The predecessor whose registers the block goes on with, if it needs none of its own.
    fn sole_predecessor(&self, block: Block) -> Option<Block> {
        match self.flow.incoming(block) {
            &[(from, _)] if self.function.blocks[block].parameters.is_empty() => Some(from),
            _ => None,
        }
    }

    /// Notes what is live out of the block, and what the block itself uses.
    fn look_ahead(&mut self) {
        let (states, end) = (&mut self.plan.states, self.last_moment);
        self.is_gauged = self.liveness.horizons.is_some();
        if !self.is_gauged {
            let mark = |live: Live| {
                let state = &mut states[live.value];
                (state.end, state.heat, state.urgency) = (end, 0.0, 0.0);
            };
            (self.liveness).visit_live_out(self.function, self.flow, self.scan, self.block, mark);
        }
        for exposed in self.scan.exposed(self.block) {
            states[exposed.value].ahead = exposed.ahead;
        }
    }

    /// Notes how much the successors want each value. Most blocks never ask.
    #[inline]
    fn gauge(&mut self) {
        if !std::mem::replace(&mut self.is_gauged, true) {
            self.add_up_heat();
        }
    }

    #[inline(never)]
    fn add_up_heat(&mut self) {
        let add = |live: Live| {
            let state = &mut self.plan.states[live.value];
            state.heat += live.heat;
            state.urgency += live.urgency;
        };
        (self.liveness).visit_live_out(self.function, self.flow, self.scan, self.block, add);
    }

    fn inherit_registers(&mut self, from: Block) {
        let exit = &self.exits[self.flow.loops.rank(from) as usize];
        self.holders = exit.holders;
        for register in exit.occupied.iter() {
            let state = &mut self.plan.states[exit.holder(register)];
            let is_live = state.is_live(self.last_moment);
            state.home = is_live.then_some(register);
            state.is_dirty = exit.dirty.contains(register);
            self.occupied |= state.home;
        }
    }

    /// What the registers hold now. Each holder's state is passed to `visit`.
    #[inline]
    fn snapshot(&mut self, visit: impl Fn(&mut State)) -> Snapshot {
        let mut dirty = RegisterSet::EMPTY;
        for register in self.occupied.iter() {
            let state = &mut self.plan.states[self.holders[register.index()]];
            dirty |= RegisterSet::from(register).only_if(state.is_dirty);
            visit(state);
        }
        Snapshot {
            holders: self.holders,
            occupied: self.occupied,
            dirty,
        }
    }

    #[inline]
    fn exit(&self, block: Block) -> &Snapshot {
        &self.exits[self.flow.loops.rank(block) as usize]
    }

    #[inline]
    fn is_live_out(&self, value: VReg) -> bool {
        self.plan.states[value].end >= self.last_moment
    }

    /// Whether the value is needed after the instruction in hand.
    #[inline]
    fn is_live(&self, value: VReg) -> bool {
        self.plan.states[value].is_live(self.last_moment)
    }

    #[inline]
    fn is_floating(&self, value: VReg) -> bool {
        self.plan.states[value].is_floating
    }

    #[inline]
    fn holder(&self, register: Register) -> VReg {
        debug_assert!(self.occupied.contains(register));
        self.holders[register.index()]
    }

    #[inline]
    fn occupy(&mut self, register: Register, value: VReg) {
        debug_assert!(!self.occupied.contains(register) && self.plan.states[value].home.is_none());
        self.holders[register.index()] = value;
        self.plan.states[value].home = Some(register);
        self.occupied |= register;
        self.plan.used |= register;
    }

    /// Forgets what an occupied register holds.
    #[inline]
    fn vacate(&mut self, register: Register) {
        let value = self.holder(register);
        self.plan.states[value].home = None;
        self.occupied -= register;
    }

    /// Where a value can be read by the transfers before the instruction in hand.
    #[inline]
    fn origin(&mut self, value: VReg) -> Option<Register> {
        let state = &mut self.plan.states[value];
        if state.moved_at != self.index {
            (state.origin, state.moved_at) = (state.home, self.index);
            state.is_dirty &= state.home.is_some();
        }
        state.origin
    }

    /// Copies a value to a register or its slot before the instruction in hand.
    #[inline]
    fn transfer(&mut self, value: VReg, to: Option<Register>) {
        let from = self.origin(value);
        if from != to {
            let is_dirty = self.plan.states[value].is_dirty;
            self.plan.transfers.push(Transfer {
                source: value,
                from,
                target: value,
                to,
                is_dirty,
            });
        }
        if let Some(register) = to {
            self.locked |= register;
        }
    }

    /// Brings a value's slot up to date.
    #[inline]
    fn spill(&mut self, value: VReg) {
        if self.origin(value).is_some() && self.plan.states[value].is_dirty {
            self.transfer(value, None);
            self.plan.states[value].is_dirty = false;
        }
    }

    /// Makes a free register the value's home.
    #[inline]
    fn move_home(&mut self, value: VReg, register: Register) {
        self.transfer(value, Some(register));
        if let Some(old) = self.plan.states[value].home {
            self.vacate(old);
        }
        self.occupy(register, value);
    }

    /// Frees a register, keeping its value in its slot.
    fn evict(&mut self, register: Register) {
        // A base may be over without a last use to free its register. Its slot is then another's.
        let value = self.holder(register);
        let state = &self.plan.states[value];
        if self.is_live(value) || state.end >= self.now || state.rooted_at == self.index {
            self.spill(value);
        }
        self.vacate(register);
    }

    fn current(&self) -> MachineInst {
        MachineInst::new(self.index as usize)
    }
}
