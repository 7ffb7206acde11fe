//! Reads each block backwards, for all that can be known without looking at other blocks.
//!
//! Instructions are named by their index, which grows along a block.

use bumpalo::Bump;
use sheaf_core::store::{Handle, Scratch, Span};

use super::{List, Moment, push_if};
use crate::machine::{
    Bank, Block, Constraint, Flow, Function, MachineInst, Register, RegisterSet, Role, Traits, VReg,
};

/// The index of no instruction. It is later than all of them.
pub const NEVER: u32 = u32::MAX;

/// The next and the last use of a value in the rest of a block.
#[derive(Clone, Copy)]
pub struct Ahead {
    pub next: u32,
    pub last: u32,
}

impl Ahead {
    pub const NONE: Self = Self {
        next: NEVER,
        last: 0,
    };
}

/// What holds for a value everywhere.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Where it is defined. A floating value has no block.
    pub block: Option<Block>,
    /// The instruction that defines it. A parameter has none.
    pub definition: Option<MachineInst>,
    /// The block parameter that it becomes, perhaps by way of two-address instructions.
    pub goal: Option<VReg>,
    /// The fixed register that it is wanted in, likewise.
    pub fixed: Option<Register>,
    /// Whether it is itself passed to `goal` along a back edge.
    pub closes_loop: bool,
    /// Whether a collector may move it, so that no register keeps it across a safepoint.
    pub is_root: bool,
    /// The frequency of the use that gave `goal` or `fixed`.
    link_frequency: f32,
    /// How often it must be in its slot, as state for a runtime to read.
    pub slot_frequency: f32,
    /// How many operands want it in a register, and how often.
    pub reads: u32,
    pub read_frequency: f32,
    /// How often it lives across a call. [`shelters`](super::shelters) fills this in, and the rest.
    pub call_frequency: f32,
    /// The callee-saved register that it spends calls in.
    pub shelter: Option<Register>,
    /// Its shelter, or that of a value that becomes it.
    pub kin: Option<Register>,
}

impl Facts {
    #[inline]
    fn note_reads(&mut self, count: u32, frequency: f32) {
        self.reads += count;
        self.read_frequency += count as f32 * frequency;
    }
}

/// A value that a block uses but no instruction of it defines.
#[derive(Clone, Copy)]
pub struct Exposed {
    pub value: VReg,
    pub ahead: Ahead,
    /// The first use that wants a register, and how many do.
    pub first_read: u32,
    pub reads: u32,
}

/// An instruction that lays claim to particular registers, or is a safepoint.
#[derive(Clone, Copy)]
pub struct Claim {
    pub inst: u32,
    /// Taken before the instruction has read its operands.
    pub before: RegisterSet,
    /// Overwritten by it.
    pub lost: RegisterSet,
    /// Whether it takes so many registers that it is treated as a call.
    pub is_call: bool,
}

#[derive(Clone, Copy, Default)]
pub struct BlockFacts {
    exposed: Span,
    claims: Span,
    ghosts: Span,
    crossers: Span,
    /// The index of the first call, or [`NEVER`].
    pub first_call: u32,
    pub calls: u32,
    /// Whether it or a block after it has a call, and whether a successor has no call ahead.
    pub leads_to_call: bool,
    pub has_quick_exit: bool,
    /// What its claims take, calls aside.
    pub claimed: RegisterSet,
    /// Its first and last moment, when all blocks are laid end to end in the order of the walk.
    pub start: Moment,
    pub end: Moment,
}

pub struct Scan<'a> {
    pub values: Scratch<'a, VReg, Facts>,
    pub blocks: Scratch<'a, Block, BlockFacts>,
    /// For each operand in the pool, the uses of its value after its instruction.
    pub ahead: &'a mut [Ahead],
    /// What some call overwrites.
    pub call_clobbers: RegisterSet,
    pub has_safepoints: bool,
    exposed: List<'a, Exposed>,
    claims: List<'a, Claim>,
    ghosts: List<'a, VReg>,
    crossers: List<'a, (VReg, u32)>,
}

impl Scan<'_> {
    #[inline]
    pub fn exposed(&self, block: Block) -> &[Exposed] {
        &self.exposed[self.blocks[block].exposed.range()]
    }

    /// The values that the block defines before a call and uses after it, each with its last use.
    #[inline]
    pub fn local_crossers(&self, block: Block) -> &[(VReg, u32)] {
        &self.crossers[self.blocks[block].crossers.range()]
    }

    /// The last comes first.
    #[inline]
    pub fn claims(&self, block: Block) -> &[Claim] {
        &self.claims[self.blocks[block].claims.range()]
    }

    /// The bases of the derived references that live across one of the block's safepoints. They are
    /// kept to the block's end, though nothing may use them.
    #[inline]
    pub fn ghosts(&self, block: Block) -> &[VReg] {
        &self.ghosts[self.blocks[block].ghosts.range()]
    }
}

/// The uses of a value that were seen so far in the block in hand.
#[derive(Clone, Copy)]
struct Seen {
    ahead: Ahead,
    first_read: u32,
    reads: u32,
}

const UNSEEN: Seen = Seen {
    ahead: Ahead::NONE,
    first_read: NEVER,
    reads: 0,
};

struct Scanner<'a, 'f> {
    function: &'f Function,
    scan: Scan<'a>,
    seen: Scratch<'a, VReg, Seen>,
    used: List<'a, VReg>,
    /// The derived references that were used since the last safepoint.
    derived: List<'a, VReg>,
    has_references: bool,
    block: Block,
    frequency: f32,
    /// The next call in the block, or [`NEVER`].
    next_call: u32,
}

pub fn run<'a>(function: &Function, flow: &Flow, arena: &'a Bump) -> Scan<'a> {
    let (values, blocks) = (function.values.len(), function.blocks.len());
    let scan = Scan {
        values: Scratch::filled_in(arena, values, Facts::default()),
        blocks: Scratch::filled_in(arena, blocks, BlockFacts::default()),
        ahead: arena.alloc_slice_fill_copy(function.operand_pool.len(), Ahead::NONE),
        call_clobbers: RegisterSet::EMPTY,
        has_safepoints: false,
        exposed: List::with_capacity_in(function.effects.len(), arena),
        claims: List::with_capacity_in(blocks, arena),
        ghosts: List::new_in(arena),
        crossers: List::with_capacity_in(blocks / 4, arena),
    };
    let mut scanner = Scanner {
        function,
        scan,
        seen: Scratch::filled_in(arena, values, UNSEEN),
        used: List::with_capacity_in(64, arena),
        derived: List::new_in(arena),
        has_references: function.values.values().iter().any(|it| it.base.is_some()),
        block: flow.order()[0],
        frequency: 1.0,
        next_call: NEVER,
    };
    let mut start = 2 * function.effects.len() as Moment;
    for &block in flow.order().iter().rev() {
        start -= 2 * function.blocks[block].insts.len;
        (scanner.block, scanner.frequency) = (block, flow.frequency(block));
        scanner.edges(flow);
        scanner.body(start);
    }
    let mut scan = scanner.scan;
    if scan.has_safepoints && function.root_registers.is_empty() {
        for (value, info) in function.values.iter() {
            scan.values[value].is_root |= info.base.is_some();
        }
    }
    scan
}

impl Scanner<'_, '_> {
    fn edges(&mut self, flow: &Flow) {
        let function = self.function;
        let (rank, edges) = (flow.loops.rank(self.block), function.edges(self.block));
        let (mut leads_to_call, mut has_quick_exit) = (false, false);
        for edge in edges {
            let target = function.edges[edge].target;
            let closes_loop = flow.loops.rank(target) <= rank;
            // A loop is taken to lead to a call, as its header is not scanned yet.
            let has_call_ahead = closes_loop | self.scan.blocks[target].leads_to_call;
            leads_to_call |= has_call_ahead;
            has_quick_exit |= !has_call_ahead;
            if function.edges[edge].arguments.is_empty() {
                continue;
            }
            // A move on a back edge may cost a jump too, so it outweighs all else in its block.
            let frequency = flow.edge_frequency(self.block, edge);
            let weight = frequency * if closes_loop { 4.0 } else { 1.0 };
            let arguments = function.arguments(edge).iter();
            for (&argument, &goal) in arguments.zip(function.parameters(target)) {
                if argument != goal {
                    let fixed = self.scan.values[goal].fixed;
                    self.scan.values[argument].note_reads(1, 0.5 * frequency);
                    if self.link(argument, Some(goal), fixed, weight) {
                        self.scan.values[argument].closes_loop = closes_loop;
                    }
                }
                self.note_if_derived(argument);
            }
        }
        let facts = &mut self.scan.blocks[self.block];
        (facts.leads_to_call, facts.has_quick_exit) = (leads_to_call, has_quick_exit);
    }

    #[inline]
    fn note_if_derived(&mut self, value: VReg) {
        if self.has_references
            && self.function.values[value]
                .base
                .is_some_and(|it| it != value)
        {
            self.derived.push(value);
        }
    }

    /// Notes where a value is wanted, unless it is wanted elsewhere more often.
    #[inline]
    fn link(
        &mut self,
        value: VReg,
        goal: Option<VReg>,
        fixed: Option<Register>,
        weight: f32,
    ) -> bool {
        let facts = &mut self.scan.values[value];
        let wins = weight > facts.link_frequency;
        if wins {
            (facts.goal, facts.fixed, facts.link_frequency) = (goal, fixed, weight);
            facts.closes_loop = false;
        }
        wins
    }

    fn body(&mut self, start: Moment) {
        let (function, block) = (self.function, self.block);
        let (first_claim, first_ghost) = (self.scan.claims.len(), self.scan.ghosts.len());
        let first_crosser = self.scan.crossers.len();
        self.next_call = NEVER;
        for inst in function.insts(block).rev() {
            self.instruction(inst);
        }
        for &parameter in function.parameters(block) {
            self.scan.values[parameter].block = Some(block);
        }

        let first_exposed = self.scan.exposed.len();
        for &value in &self.used {
            let seen = std::mem::replace(&mut self.seen[value], UNSEEN);
            let facts = &mut self.scan.values[value];
            facts.note_reads(seen.reads, self.frequency);
            let exposed = Exposed {
                value,
                ahead: seen.ahead,
                first_read: seen.first_read,
                reads: seen.reads,
            };
            push_if(&mut self.scan.exposed, facts.definition.is_none(), exposed);
        }
        self.used.clear();
        self.derived.clear();

        let facts = &mut self.scan.blocks[block];
        facts.exposed = Span::new(first_exposed..self.scan.exposed.len());
        facts.claims = Span::new(first_claim..self.scan.claims.len());
        facts.ghosts = Span::new(first_ghost..self.scan.ghosts.len());
        facts.crossers = Span::new(first_crosser..self.scan.crossers.len());
        facts.first_call = self.next_call;
        (facts.start, facts.end) = (start, start + 2 * function.blocks[block].insts.len - 1);
        facts.leads_to_call |= facts.calls > 0;
        facts.has_quick_exit &= facts.calls == 0;
    }

    /// Operands are read from the last, so that of two with one value, the later sees past both.
    #[inline]
    fn instruction(&mut self, inst: MachineInst) {
        let function = self.function;
        let (index, effects) = (inst.index() as u32, function.effects[inst]);
        let range = function.operand_spans[inst].range();
        let operands = &function.operand_pool[range.clone()];
        let mut is_plain = effects.clobbers.is_empty()
            & !(effects.traits).intersects(Traits::SAFEPOINT | Traits::REPORTS_LIVE_REGISTERS);
        // The definition that would like the register of the first use, and that use.
        let (mut heir, mut first_use) = (None, None);

        for (ahead, operand) in self.scan.ahead[range].iter_mut().zip(operands).rev() {
            let (value, seen) = (operand.value, &mut self.seen[operand.value]);
            *ahead = seen.ahead;
            is_plain &= operand.is_plain();
            if operand.is_use() {
                let is_read = !matches!(operand.constraint, Constraint::Slot | Constraint::Root);
                push_if(&mut self.used, seen.ahead.next == NEVER, value);
                seen.ahead.next = index;
                seen.ahead.last = seen.ahead.last.max(index);
                seen.first_read = if is_read { index } else { seen.first_read };
                seen.reads += u32::from(is_read);
                first_use = Some(value);
            } else {
                if ahead.last > self.next_call {
                    self.scan.crossers.push((value, ahead.last));
                }
                let facts = &mut self.scan.values[value];
                (facts.block, facts.definition) = (Some(self.block), Some(inst));
                if operand.constraint == Constraint::Reuse || effects.traits.contains(Traits::COPY)
                {
                    heir = Some((facts.goal, facts.fixed, facts.link_frequency));
                }
            }
        }

        if let (Some((goal, fixed, weight)), Some(value)) = (heir, first_use)
            && self.seen[value].ahead.last == index
        {
            self.link(value, goal, fixed, weight.min(self.frequency));
        }
        if self.has_references {
            for operand in operands.iter().filter(|it| it.is_use()) {
                if self.seen[operand.value].ahead.last == index {
                    self.note_if_derived(operand.value);
                }
            }
        }
        if !is_plain {
            self.note_claim(inst);
        }
    }

    #[inline(never)]
    fn note_claim(&mut self, inst: MachineInst) {
        let (function, effects) = (self.function, self.function.effects[inst]);
        let mut claim = Claim {
            inst: inst.index() as u32,
            before: RegisterSet::EMPTY,
            lost: effects.clobbers,
            is_call: false,
        };
        for operand in function.operands(inst) {
            match (operand.constraint, operand.role) {
                (Constraint::Fixed(register), Role::Def) => claim.lost |= register,
                (Constraint::Fixed(register), Role::EarlyDef) => {
                    claim.before |= register;
                    claim.lost |= register;
                }
                (Constraint::Fixed(register), _) => {
                    claim.before |= register;
                    self.link(operand.value, None, Some(register), self.frequency);
                }
                (Constraint::Slot | Constraint::Root, _) => {
                    let facts = &mut self.scan.values[operand.value];
                    facts.slot_frequency += self.frequency;
                    facts.is_root |= operand.constraint == Constraint::Root;
                }
                _ => {}
            }
        }
        claim.is_call = (claim.lost & Bank::General.registers()).len() >= 6;
        self.scan.claims.push(claim);
        let facts = &mut self.scan.blocks[self.block];
        if claim.is_call {
            self.next_call = claim.inst;
            facts.calls += 1;
            self.scan.call_clobbers |= claim.lost;
        } else {
            facts.claimed |= claim.before | claim.lost;
        }
        if effects.traits.contains(Traits::SAFEPOINT) {
            self.scan.has_safepoints = true;
            for value in self.derived.drain(..) {
                if self.scan.values[value].definition.is_none() {
                    self.scan.ghosts.extend(function.values[value].base);
                }
            }
        }
    }
}
