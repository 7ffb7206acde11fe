//! Reads each block backwards, for all that can be known without looking at other blocks.
//!
//! Instructions are named by their index, which grows along a block.

use bumpalo::Bump;
use sheaf_core::store::{Handle, Scratch, Span};

use crate::machine::{
    Bank, Block, Constraint, Flow, Function, MachineInst, Operand, Register, RegisterSet, Role,
    Traits, VReg,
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
    fn note_read(&mut self, frequency: f32) {
        self.reads += 1;
        self.read_frequency += frequency;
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
}

impl Claim {
    /// Whether it takes so many registers that it is treated as a call.
    pub fn is_call(self) -> bool {
        (self.lost & Bank::General.registers()).len() >= 6
    }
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
    /// Where it starts when all blocks are laid end to end in the order of the walk.
    pub position: u32,
}

pub struct Scan<'a> {
    pub values: Scratch<'a, VReg, Facts>,
    pub blocks: Scratch<'a, Block, BlockFacts>,
    /// For each operand in the pool, the uses of its value after its instruction.
    pub ahead: &'a mut [Ahead],
    /// What some call overwrites.
    pub call_clobbers: RegisterSet,
    pub has_safepoints: bool,
    exposed: Vec<Exposed>,
    claims: Vec<Claim>,
    ghosts: Vec<VReg>,
    crossers: Vec<(VReg, u32)>,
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
    used: Vec<VReg>,
    /// The derived references that were used since the last safepoint.
    derived: Vec<VReg>,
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
        exposed: Vec::with_capacity(3 * blocks),
        claims: Vec::with_capacity(blocks),
        ghosts: Vec::new(),
        crossers: Vec::new(),
    };
    let mut scanner = Scanner {
        function,
        scan,
        seen: Scratch::filled_in(arena, values, UNSEEN),
        used: Vec::with_capacity(64),
        derived: Vec::new(),
        block: flow.cfg.entry(),
        frequency: 1.0,
        next_call: NEVER,
    };
    let mut position = function.effects.len() as u32;
    for &block in flow.order().iter().rev() {
        position -= function.blocks[block].insts.len;
        (scanner.block, scanner.frequency) = (block, flow.frequency(block));
        scanner.edges(flow);
        scanner.body(position);
        scanner.look_for_calls(flow);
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
        for edge in function.edges(self.block) {
            let target = function.edges[edge].target;
            let closes_loop = flow.loops.rank(target) <= flow.loops.rank(self.block);
            // A move on a back edge may cost a jump too, so it outweighs all else in its block.
            let frequency = flow.edge_frequency(self.block, edge);
            let weight = frequency * if closes_loop { 4.0 } else { 1.0 };
            for (&argument, &goal) in function
                .arguments(edge)
                .iter()
                .zip(function.parameters(target))
            {
                let fixed = self.scan.values[goal].fixed;
                if argument != goal {
                    self.scan.values[argument].note_read(0.5 * frequency);
                }
                if argument != goal && self.link(argument, Some(goal), fixed, weight) {
                    self.scan.values[argument].closes_loop = closes_loop;
                }
                if function.values[argument]
                    .base
                    .is_some_and(|base| base != argument)
                {
                    self.derived.push(argument);
                }
            }
        }
    }

    /// A loop is taken to lead to a call, as its header is not scanned yet.
    fn look_for_calls(&mut self, flow: &Flow) {
        let (block, blocks) = (self.block, &mut self.scan.blocks);
        let successors = flow.cfg.successors(block).iter();
        let is_quick =
            |&it: &Block| flow.loops.rank(it) > flow.loops.rank(block) && !blocks[it].leads_to_call;
        let quick = successors.clone().filter(|it| is_quick(it)).count();
        let facts = &mut blocks[block];
        facts.leads_to_call = facts.calls > 0 || quick < successors.len();
        facts.has_quick_exit = facts.calls == 0 && quick > 0;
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

    fn body(&mut self, position: u32) {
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
        for value in self.used.drain(..) {
            let Seen {
                ahead,
                first_read,
                reads,
            } = std::mem::replace(&mut self.seen[value], UNSEEN);
            if self.scan.values[value].definition.is_none() {
                self.scan.exposed.push(Exposed {
                    value,
                    ahead,
                    first_read,
                    reads,
                });
            }
        }
        self.derived.clear();

        let mut facts = BlockFacts {
            exposed: Span::new(first_exposed..self.scan.exposed.len()),
            claims: Span::new(first_claim..self.scan.claims.len()),
            ghosts: Span::new(first_ghost..self.scan.ghosts.len()),
            crossers: Span::new(first_crosser..self.scan.crossers.len()),
            first_call: self.next_call,
            position,
            ..BlockFacts::default()
        };
        for claim in &self.scan.claims[first_claim..] {
            if claim.is_call() {
                facts.calls += 1;
                self.scan.call_clobbers |= claim.lost;
            } else {
                facts.claimed |= claim.before | claim.lost;
            }
        }
        self.scan.blocks[block] = facts;
    }

    #[inline]
    fn instruction(&mut self, inst: MachineInst) {
        let function = self.function;
        let (index, effects) = (inst.index() as u32, function.effects[inst]);
        let (range, operands) = (
            function.operand_spans[inst].range(),
            function.operands(inst),
        );
        let mut claim = Claim {
            inst: index,
            before: RegisterSet::EMPTY,
            lost: effects.clobbers,
        };
        let mut is_plain = !effects
            .traits
            .intersects(Traits::SAFEPOINT | Traits::REPORTS_LIVE_REGISTERS);
        // The definition that would like the register of the first use.
        let mut heir = None;

        for (ahead, operand) in self.scan.ahead[range].iter_mut().zip(operands) {
            *ahead = self.seen[operand.value].ahead;
            if !operand.is_use() {
                if ahead.last > self.next_call {
                    self.scan.crossers.push((operand.value, ahead.last));
                }
                let facts = &mut self.scan.values[operand.value];
                (facts.block, facts.definition) = (Some(self.block), Some(inst));
                if operand.constraint == Constraint::Reuse || effects.traits.contains(Traits::COPY)
                {
                    heir = Some((facts.goal, facts.fixed, facts.link_frequency));
                }
            }
            is_plain &= matches!(operand.role, Role::Use | Role::Def);
            match (operand.constraint, operand.role) {
                (Constraint::Fixed(register), Role::Def) => claim.lost |= register,
                (Constraint::Fixed(register), Role::EarlyDef) => {
                    claim.before |= register;
                    claim.lost |= register;
                }
                (Constraint::Fixed(register), _) => claim.before |= register,
                (Constraint::Slot | Constraint::Root, _) => is_plain = false,
                _ => {}
            }
        }

        for &operand in operands.iter().filter(|operand| operand.is_use()) {
            if let Some((goal, fixed, weight)) = heir.take()
                && self.seen[operand.value].ahead.next == NEVER
            {
                self.link(operand.value, goal, fixed, weight.min(self.frequency));
            }
            self.note_use(operand, index);
        }

        if !is_plain || !(claim.before | claim.lost).is_empty() {
            self.scan.claims.push(claim);
            if claim.is_call() {
                self.next_call = index;
            }
        }
        if effects.traits.contains(Traits::SAFEPOINT) {
            self.scan.has_safepoints = true;
            let undefined = |value: &VReg| self.scan.values[*value].definition.is_none();
            let bases = self.derived.drain(..).filter(undefined);
            self.scan
                .ghosts
                .extend(bases.filter_map(|value| function.values[value].base));
        }
    }

    #[inline]
    fn note_use(&mut self, operand: Operand, index: u32) {
        let value = operand.value;
        let seen = &mut self.seen[value];
        if seen.ahead.next == NEVER {
            seen.ahead.last = index;
            self.used.push(value);
            if self.function.values[value]
                .base
                .is_some_and(|base| base != value)
            {
                self.derived.push(value);
            }
        }
        seen.ahead.next = index;
        if let Constraint::Slot | Constraint::Root = operand.constraint {
            let facts = &mut self.scan.values[value];
            facts.slot_frequency += self.frequency;
            facts.is_root |= operand.constraint == Constraint::Root;
            return;
        }
        seen.first_read = index;
        seen.reads += 1;
        self.scan.values[value].note_read(self.frequency);
        if let Constraint::Fixed(register) = operand.constraint {
            self.link(value, None, Some(register), self.frequency);
        }
    }
}
