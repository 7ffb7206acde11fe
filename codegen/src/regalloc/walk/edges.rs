//! Notes the transfers that take each edge from its block's last registers to its target's first.

use sheaf_core::store::Span;

use super::{Resident, Shuffle, Site, Transfer, Walk};
use crate::machine::{Block, Edge, RegisterSet};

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
            self.plan.shuffles.push(Shuffle {
                site: Site::Edge(edge),
                transfers: Span::new(first_transfer..self.plan.transfers.len()),
                frequency: self.flow.edge_frequency(from, edge),
                busy,
            });
        }
    }
}
