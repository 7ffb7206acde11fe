//! Notes the transfers that take each edge from its block's last registers to its target's first.

use sheaf_core::store::{Handle, Span};

use super::{Shuffle, Site, Snapshot, Transfer, Walk};
use crate::machine::{Block, Edge, MachineInst, RegisterSet, VReg};
use crate::regalloc::liveness::Live;

/// What a jump costs each time, and by being there, counted in moves.
const JUMP_TIME: f32 = 2.0;
const JUMP_SIZE: f32 = 1.0;

impl Walk<'_, '_> {
    pub(super) fn connect_edges(&mut self) {
        for index in 1..self.entries.len() {
            let (block, entry) = self.entries[index];
            self.block = block;
            let mut is_indexed = false;
            for &(from, edge) in self.flow.incoming(block) {
                self.connect(from, edge, &entry, &mut is_indexed);
            }
        }
    }

    /// Whether a value other than a parameter may be live into the block in hand.
    #[inline]
    fn is_live_in(&self, value: VReg) -> bool {
        let Some(horizons) = &self.liveness.horizons else {
            return self.place_in_live_in(value).is_some();
        };
        let (start, home) = (
            self.scan.blocks[self.block].start,
            self.scan.values[value].block,
        );
        horizons[value] >= start && home.is_some_and(|it| self.scan.blocks[it].start < start)
    }

    fn connect(&mut self, from: Block, edge: Edge, entry: &Snapshot, is_indexed: &mut bool) {
        let first_transfer = self.plan.transfers.len();
        let exit = &self.exits[self.flow.loops.rank(from) as usize];
        let arguments = self.function.arguments(edge);
        let parameters = &self.liveness.live_in(self.block)[..arguments.len()];
        let first_home = |it: &Live| self.plan.states[it.value].first_home;
        let passed = (parameters.iter()).fold(RegisterSet::EMPTY, |all, it| all | first_home(it));
        let wanted = entry.occupied - passed;
        let is_alike = |index: usize| exit.holders[index] == entry.holders[index];
        let staying = RegisterSet::by_index(is_alike) & exit.occupied & wanted;

        // The registers whose values may stay dirty, as they have a home in the target too.
        let mut housed = staying & entry.dirty;
        for register in (wanted - staying).iter() {
            let value = entry.holder(register);
            let from = exit.home(value);
            housed |= RegisterSet::from(from).only_if(entry.dirty.contains(register));
            self.plan.transfers.push(Transfer {
                source: value,
                from,
                target: value,
                to: Some(register),
                is_dirty: true,
            });
        }

        for (parameter, &source) in parameters.iter().zip(arguments) {
            let (from, to) = (exit.home(source), first_home(parameter));
            if parameter.heat > 0.0 && (from != to || to.is_none()) {
                self.plan.transfers.push(Transfer {
                    source,
                    from,
                    target: parameter.value,
                    to,
                    is_dirty: !(exit.dirty & from).is_empty(),
                });
            }
        }

        let (mut busy, unsaved) = (entry.occupied | exit.occupied, exit.dirty - housed);
        if !unsaved.is_empty() && !std::mem::replace(is_indexed, true) {
            self.index_live_in();
        }
        for register in unsaved.iter() {
            let value = self.exit(from).holder(register);
            if self.is_live_in(value) {
                self.plan.transfers.push(Transfer {
                    source: value,
                    from: Some(register),
                    target: value,
                    to: None,
                    is_dirty: true,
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
        let mut protected = self.exit(from).occupied;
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
