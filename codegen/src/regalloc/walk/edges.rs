//! Notes the transfers that take each edge from its block's last registers to its target's first.

use sheaf_core::store::{Handle, Span};

use super::{Resident, Shuffle, Site, Transfer, Walk};
use crate::machine::{Block, Edge, MachineInst, RegisterSet};

/// What a jump costs each time, and by being there, counted in moves.
const JUMP_TIME: f32 = 2.0;
const JUMP_SIZE: f32 = 1.0;

impl Walk<'_, '_> {
    pub(super) fn connect_edges(&mut self) {
        for &block in &self.flow.order()[1..] {
            if self.sole_predecessor(block).is_none() {
                self.block = block;
                self.index_live_in();
                for &(from, edge) in self.flow.incoming(block) {
                    self.connect(from, edge);
                }
            }
        }
    }

    fn connect(&mut self, from: Block, edge: Edge) {
        let first_transfer = self.plan.transfers.len();
        let mut busy = RegisterSet::EMPTY;
        for &Resident {
            value,
            register,
            is_dirty,
        } in &self.residents[self.exits[from].range()]
        {
            (self.states[value].home, self.states[value].is_dirty) = (Some(register), is_dirty);
        }
        // The registers whose values may stay dirty, as they have a home in the target too.
        let mut housed = RegisterSet::EMPTY;
        for wanted in &self.residents[self.entries[self.block].range()] {
            busy |= wanted.register;
            if self.place_in_live_in(wanted.value).is_some() {
                let (value, to) = (wanted.value, Some(wanted.register));
                let from = self.states[value].home;
                if from != to {
                    let transfer = Transfer {
                        source: value,
                        from,
                        target: value,
                        to,
                        is_dirty: true,
                    };
                    self.plan.transfers.push(transfer);
                }
                if let (true, Some(from)) = (wanted.is_dirty, from) {
                    housed |= from;
                }
            }
        }

        for (parameter, &source) in self
            .liveness
            .live_in(self.block)
            .iter()
            .zip(self.function.arguments(edge))
        {
            let (target, state) = (parameter.value, self.states[source]);
            let (from, to) = (state.home, self.plan.lives[target].first_home);
            if parameter.heat > 0.0 && (from != to || to.is_none()) {
                let is_dirty = from.is_some() && state.is_dirty;
                self.plan.transfers.push(Transfer {
                    source,
                    from,
                    target,
                    to,
                    is_dirty,
                });
            }
        }

        for &Resident {
            value,
            register,
            is_dirty,
        } in &self.residents[self.exits[from].range()]
        {
            self.states[value].home = None;
            busy |= register;
            if is_dirty && !housed.contains(register) && self.place_in_live_in(value).is_some() {
                let from = Some(register);
                self.plan.transfers.push(Transfer {
                    source: value,
                    from,
                    target: value,
                    to: None,
                    is_dirty,
                });
            }
        }

        if self.plan.transfers.len() > first_transfer {
            let transfers = Span::new(first_transfer..self.plan.transfers.len());
            let early = self.place_before_branch(from, edge, transfers, &mut busy);
            self.plan.shuffles.push(Shuffle {
                site: early.map_or(Site::Edge(edge), Site::Before),
                transfers,
                frequency: self.flow.edge_frequency(from, edge),
                busy,
            });
        }
    }

    /// The instruction before which an edge's transfers may run on both ways out of a branch, if that
    /// is harmless and costs less than the jump that they would need. Adds its registers to `busy`.
    fn place_before_branch(
        &mut self,
        from: Block,
        edge: Edge,
        transfers: Span,
        busy: &mut RegisterSet,
    ) -> Option<MachineInst> {
        let info = self.function.blocks[from];
        let (taken, count) = (self.flow.probability(edge), transfers.len as f32);
        let leaves_loop = self.flow.loops.depth(self.block) < self.flow.loops.depth(from);
        let is_rare = leaves_loop || taken < 0.01;
        let saving = JUMP_TIME * taken + if is_rare { 0.0 } else { JUMP_SIZE };
        if info.edges.len != 2 || count * (1.0 - taken) > saving || self.has_moves_at_end[from] {
            return None;
        }

        // Going before the comparison too leaves it next to its branch, where the two can fuse.
        let last_two = self.function.insts(from).rev().take(2);
        let mut protected = self.residents[self.exits[from].range()]
            .iter()
            .fold(RegisterSet::EMPTY, |all, it| all | it.register);
        let mut site = None;
        for inst in last_two {
            if self
                .scan
                .claims(from)
                .first()
                .is_some_and(|claim| claim.inst == inst.index() as u32)
            {
                return None;
            }
            let registers = self
                .function
                .operands(inst)
                .iter()
                .filter_map(|it| it.register);
            protected = registers.fold(protected, RegisterSet::with);
            site = Some(inst);
        }
        if self.is_early[from] {
            protected |= self.file.callee_saved;
        }
        let is_harmless = |transfer: &Transfer| {
            self.scan.values[transfer.source].definition != site
                && transfer
                    .to
                    .map_or(transfer.is_spill() && !self.is_early[from], |it| {
                        !protected.contains(it)
                    })
        };
        if !self.plan.transfers[transfers.range()]
            .iter()
            .all(is_harmless)
        {
            return None;
        }
        self.has_moves_at_end[from] = true;
        *busy |= protected;
        site
    }
}
