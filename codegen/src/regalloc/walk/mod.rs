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

use super::liveness::Liveness;
use super::scan::{Ahead, Claim, NEVER, Scan};
use crate::machine::{
    Block, Edge, Flow, Function, MachineInst, Register, RegisterFile, RegisterSet, VReg,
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

/// How long a value lives, and where it starts.
#[derive(Clone, Copy, Default)]
pub struct Life {
    /// A parameter may start in its slot.
    pub first_home: Option<Register>,
    /// The position of the last instruction at which it is live.
    pub end: u32,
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
    pub transfers: Vec<Transfer>,
    pub shuffles: Vec<Shuffle>,
    pub lives: Scratch<'a, VReg, Life>,
    /// Each safepoint with its part of `roots`.
    pub safepoints: Vec<(MachineInst, Span)>,
    pub roots: Vec<LiveReference>,
    pub live_registers: Sparse<MachineInst, RegisterSet>,
    pub used: RegisterSet,
}

/// A value at the point that the walk has reached.
#[derive(Clone, Copy)]
struct State {
    home: Option<Register>,
    /// Meaningful while it has a home or an `origin`.
    is_dirty: bool,
    /// Where it was when instruction `moved_at` was reached.
    origin: Option<Register>,
    moved_at: u32,
    /// The last instruction at which it was made a root.
    rooted_at: u32,
    ahead: Ahead,
    /// The last block that it was live out of. Heat and urgency are as at the end of that.
    live_out_of: Option<Block>,
    heat: f32,
    urgency: f32,
    /// Where other paths expect it, and whether a loop's back edge is among them.
    expected: Option<Register>,
    is_pinned: bool,
}

/// A value in a register, at the start or end of a block.
#[derive(Clone, Copy)]
struct Resident {
    value: VReg,
    register: Register,
    is_dirty: bool,
}

struct Walk<'a, 'w> {
    function: &'w mut Function,
    flow: &'w Flow,
    scan: &'w Scan<'w>,
    liveness: &'w Liveness<'w>,
    file: RegisterFile,
    plan: Plan<'a>,

    states: Scratch<'a, VReg, State>,
    holders: [Option<VReg>; Register::COUNT],
    occupied: RegisterSet,
    /// The registers that the instruction in hand reads, writes early, or has a transfer to.
    locked: RegisterSet,
    /// The references that may be live, if the block has a safepoint.
    references: Vec<VReg>,

    block: Block,
    frequency: f32,
    /// The instruction in hand, and the one past the block's last.
    index: u32,
    end: u32,
    /// The claims of this and later instructions in the block, the last first.
    claims: &'w [Claim],
    /// The registers that the back edge of the innermost loop will fill.
    reserved: RegisterSet,
    /// Whether a value may be outside its shelter, and is to be moved there.
    is_unsettled: bool,
    /// The blocks from which a return can be reached before any call. They leave shelters alone, so
    /// that the prologue can wait.
    is_early: Scratch<'a, Block, bool>,

    residents: Vec<Resident>,
    /// The blocks with transfers before their terminator, or with those of an edge moved there.
    has_moves_at_end: Scratch<'a, Block, bool>,
    entries: Scratch<'a, Block, Span>,
    exits: Scratch<'a, Block, Span>,
    loop_registers: Scratch<'a, Loop, RegisterSet>,
    /// Where each value is in the live-in list of the block in hand, if it is there at all.
    places: Scratch<'a, VReg, u32>,
    candidates: Vec<entry::Candidate>,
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
    let state = State {
        home: None,
        is_dirty: false,
        origin: None,
        moved_at: NEVER,
        rooted_at: NEVER,
        ahead: Ahead::NONE,
        live_out_of: None,
        heat: 0.0,
        urgency: 0.0,
        expected: None,
        is_pinned: false,
    };
    let plan = Plan {
        transfers: Vec::with_capacity(function.effects.len()),
        shuffles: Vec::with_capacity(function.effects.len() / 2),
        lives: Scratch::filled_in(arena, values, Life::default()),
        safepoints: Vec::new(),
        roots: Vec::new(),
        live_registers: Sparse::default(),
        used: RegisterSet::EMPTY,
    };
    let mut walk = Walk {
        function,
        flow,
        scan,
        liveness,
        file,
        plan,
        states: Scratch::filled_in(arena, values, state),
        holders: [None; Register::COUNT],
        occupied: RegisterSet::EMPTY,
        locked: RegisterSet::EMPTY,
        references: Vec::new(),
        block: flow.cfg.entry(),
        frequency: 1.0,
        index: 0,
        end: 0,
        claims: &[],
        reserved: RegisterSet::EMPTY,
        is_unsettled: false,
        is_early: Scratch::filled_in(arena, blocks, false),
        residents: Vec::with_capacity(8 * blocks),
        has_moves_at_end: Scratch::filled_in(arena, blocks, false),
        entries: Scratch::filled_in(arena, blocks, Span::default()),
        exits: Scratch::filled_in(arena, blocks, Span::default()),
        loop_registers: Scratch::filled_in(arena, flow.loops.all().len(), RegisterSet::EMPTY),
        places: Scratch::filled_in(arena, values, NEVER),
        candidates: Vec::new(),
    };
    for &block in flow.order() {
        walk.block(block);
    }
    walk.connect_edges();
    walk.plan
}

impl Walk<'_, '_> {
    fn block(&mut self, block: Block) {
        let insts = self.function.blocks[block].insts;
        (self.block, self.frequency) = (block, self.flow.frequency(block));
        (self.index, self.end) = (insts.start, insts.start + insts.len);
        self.claims = self.scan.claims(block);
        self.look_ahead();

        let around = self.flow.loops.loop_of(block);
        self.reserved = around.map_or(RegisterSet::EMPTY, |it| self.loop_registers[it]);
        let mut sources = self.flow.incoming(block).iter().map(|&(from, _)| from);
        self.is_unsettled = sources.clone().any(|from| self.is_early[from]);
        self.is_early[block] =
            self.scan.blocks[block].has_quick_exit && sources.all(|from| self.is_early[from]);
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
        }

        let last_site = self.plan.shuffles.last().map(|shuffle| shuffle.site);
        self.has_moves_at_end[block] = last_site == Some(Site::Before(self.current()));
        self.exits[block] = self.save_residents();
        for register in self.occupied.iter() {
            self.vacate(register);
        }
    }

    /// The predecessor whose registers the block goes on with, if it needs none of its own.
    fn sole_predecessor(&self, block: Block) -> Option<Block> {
        match self.flow.incoming(block) {
            &[(from, _)] if self.function.blocks[block].parameters.is_empty() => Some(from),
            _ => None,
        }
    }

    /// Notes what the block and its successors want.
    fn look_ahead(&mut self) {
        let (block, last) = (self.block, self.position(self.end - 1));
        self.liveness
            .visit_live_out(self.function, self.flow, self.scan, block, |live| {
                let state = &mut self.states[live.value];
                if state.live_out_of.replace(block) != Some(block) {
                    (state.heat, state.urgency) = (0.0, 0.0);
                    self.plan.lives[live.value].end = last;
                }
                state.heat += live.heat;
                state.urgency += live.urgency;
            });
        for exposed in self.scan.exposed(block) {
            self.states[exposed.value].ahead = exposed.ahead;
        }
    }

    fn inherit_registers(&mut self, from: Block) {
        for index in self.exits[from].range() {
            let Resident {
                value,
                register,
                is_dirty,
            } = self.residents[index];
            if self.is_live(value) {
                self.occupy(register, value);
                self.states[value].is_dirty = is_dirty;
            }
        }
    }

    fn save_residents(&mut self) -> Span {
        let residents = self.occupied.iter().map(|register| {
            let value = self.holders[register.index()].expect("an occupied register");
            Resident {
                value,
                register,
                is_dirty: self.states[value].is_dirty,
            }
        });
        Span::append(&mut self.residents, residents)
    }

    /// The position of an instruction of the block in hand.
    #[inline]
    fn position(&self, index: u32) -> u32 {
        self.scan.blocks[self.block].position + index - self.function.blocks[self.block].insts.start
    }

    #[inline]
    fn is_live_out(&self, value: VReg) -> bool {
        self.states[value].live_out_of == Some(self.block)
    }

    /// Whether the value is needed after the instruction in hand.
    #[inline]
    fn is_live(&self, value: VReg) -> bool {
        self.states[value].ahead.next != NEVER || self.is_live_out(value)
    }

    #[inline]
    fn is_floating(&self, value: VReg) -> bool {
        self.function.values[value].recipe.is_some()
    }

    #[inline]
    fn holder(&self, register: Register) -> VReg {
        self.holders[register.index()].expect("an occupied register")
    }

    #[inline]
    fn occupy(&mut self, register: Register, value: VReg) {
        debug_assert!(!self.occupied.contains(register) && self.states[value].home.is_none());
        self.holders[register.index()] = Some(value);
        self.states[value].home = Some(register);
        self.occupied |= register;
        self.plan.used |= register;
    }

    /// Forgets what a register holds.
    #[inline]
    fn vacate(&mut self, register: Register) {
        if let Some(value) = self.holders[register.index()].take() {
            self.states[value].home = None;
            self.occupied -= register;
        }
    }

    /// Where a value can be read by the transfers before the instruction in hand.
    #[inline]
    fn origin(&mut self, value: VReg) -> Option<Register> {
        let state = &mut self.states[value];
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
            let is_dirty = self.states[value].is_dirty;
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
        if self.origin(value).is_some() && self.states[value].is_dirty {
            self.transfer(value, None);
            self.states[value].is_dirty = false;
        }
    }

    /// Makes a free register the value's home.
    #[inline]
    fn move_home(&mut self, value: VReg, register: Register) {
        self.transfer(value, Some(register));
        if let Some(old) = self.states[value].home {
            self.vacate(old);
        }
        self.occupy(register, value);
    }

    /// Frees a register, keeping its value in its slot.
    fn evict(&mut self, register: Register) {
        self.spill(self.holder(register));
        self.vacate(register);
    }

    fn current(&self) -> MachineInst {
        MachineInst::new(self.index as usize)
    }
}
