//! Turns the walk's parallel copies into moves that run one after another.
//!
//! Cost: linear in the transfers.

use sheaf_core::store::{Column, Handle, Span, Sparse};

use super::scan::Scan;
use super::spills::Spills;
use super::walk::{Plan, Shuffle, Site, Transfer};
use crate::machine::{
    Allocation, Bank, Function, Location, MachineInst, Move, Register, RegisterFile, RegisterSet,
    Root, Slot, Source, VReg,
};

/// A transfer between known places.
#[derive(Clone, Copy)]
struct Pending {
    source: VReg,
    from: Source,
    target: VReg,
    to: Location,
    is_done: bool,
}

/// How the pending transfers use one place.
#[derive(Clone, Copy, Default)]
struct Traffic {
    readers: u32,
    writer: Option<u32>,
}

struct Resolver<'a> {
    function: &'a mut Function,
    allocation: Allocation,
    is_stored_at_definition: Column<VReg, bool>,
    file: RegisterFile,
    pending: Vec<Pending>,
    /// For each register, and then each slot.
    traffic: Vec<Traffic>,
    /// The registers that the shuffle in hand may overwrite.
    free: RegisterSet,
    /// For each bank: a slot that breaks cycles, and one that keeps a borrowed register, each with a
    /// value as wide as the bank's widest.
    spares: [[Option<(Slot, VReg)>; 2]; 2],
}

pub fn run(
    function: &mut Function,
    scan: &Scan<'_>,
    plan: &Plan<'_>,
    spills: Spills,
    file: RegisterFile,
) -> Allocation {
    let Spills {
        slots,
        slot_bytes,
        is_stored_at_definition,
    } = spills;
    let traffic = vec![Traffic::default(); Register::COUNT + slot_bytes.len()];
    let allocation = Allocation {
        slot_bytes,
        slots,
        used: plan.used,
        moves: Vec::with_capacity(plan.transfers.len()),
        inst_moves: Column::filled(function.effects.len(), Span::default()),
        edge_moves: Column::filled(function.edges.len(), Span::default()),
        roots: Vec::with_capacity(plan.roots.len()),
        inst_roots: Sparse::default(),
        live_registers: plan.live_registers.clone(),
    };
    let mut resolver = Resolver {
        function,
        allocation,
        is_stored_at_definition,
        file,
        pending: Vec::new(),
        traffic,
        free: RegisterSet::EMPTY,
        spares: [[None; 2]; 2],
    };
    for shuffle in &plan.shuffles {
        resolver.shuffle(shuffle, &plan.transfers[shuffle.transfers.range()]);
    }
    resolver.store_at_definitions(scan, plan);
    resolver.list_roots(plan);
    resolver.allocation
}

impl Resolver<'_> {
    fn slot(&self, value: VReg) -> Slot {
        self.allocation.slots[value].expect("a value with no register has a slot")
    }

    fn location(&self, value: VReg, home: Option<Register>) -> Location {
        home.map_or_else(|| Location::Slot(self.slot(value)), Location::Register)
    }

    fn shuffle(&mut self, shuffle: &Shuffle, transfers: &[Transfer]) {
        self.pending.clear();
        for &transfer in transfers {
            let Transfer { source, target, .. } = transfer;
            let is_in_slot = !transfer.is_dirty || self.is_stored_at_definition[source];
            let to = self.location(target, transfer.to);
            if is_in_slot && self.allocation.slots[source].map(Location::Slot) == Some(to) {
                continue;
            }
            let from = match (transfer.from, self.function.values[source].recipe) {
                (Some(register), _) => Source::Location(Location::Register(register)),
                (None, Some(recipe)) => Source::Recipe(recipe),
                (None, None) => Source::Location(Location::Slot(self.slot(source))),
            };
            self.pending.push(Pending {
                source,
                from,
                target,
                to,
                is_done: false,
            });
        }

        let unsaved = self.file.callee_saved - self.allocation.used;
        self.free = self.file.allocatable - unsaved - shuffle.busy;
        let start = self.allocation.moves.len();
        if let Site::Before(inst) = shuffle.site {
            let earlier = self.allocation.inst_moves[inst];
            self.allocation.moves.extend_from_within(earlier.range());
        }
        match self.pending[..] {
            [only] => self.emit(only),
            _ => self.sequence(),
        }
        let moves = Span::new(start..self.allocation.moves.len());
        match shuffle.site {
            Site::Before(inst) => self.allocation.inst_moves[inst] = moves,
            Site::Edge(edge) => self.allocation.edge_moves[edge] = moves,
        }
    }

    fn traffic(&mut self, location: Location) -> &mut Traffic {
        &mut self.traffic[match location {
            Location::Register(register) => register.index(),
            Location::Slot(slot) => Register::COUNT + slot.index(),
        }]
    }

    /// Emits each transfer once nothing is left to read from its destination.
    fn sequence(&mut self) {
        for index in 0..self.pending.len() {
            let Pending { from, to, .. } = self.pending[index];
            self.traffic(to).writer = Some(index as u32);
            if let Source::Location(from) = from {
                self.traffic(from).readers += 1;
            }
        }
        for index in 0..self.pending.len() {
            self.unravel(index);
        }
        // What is left is cycles. One value of each waits aside while the others move.
        for index in 0..self.pending.len() {
            let first = self.pending[index];
            if let (false, Source::Location(from)) = (first.is_done, first.from) {
                let bank = self.function.values[first.source].bank;
                let register = (self.free & bank.registers()).first();
                let aside = register
                    .map_or_else(|| Location::Slot(self.spare(bank, 0).0), Location::Register);
                let free = self.free;
                self.free -= register;
                self.emit(Pending {
                    target: first.source,
                    to: aside,
                    ..first
                });
                self.pending[index].is_done = true;
                self.traffic(first.to).writer = None;
                if let Some(next) = self.release(from) {
                    self.unravel(next);
                }
                self.emit(Pending {
                    from: Source::Location(aside),
                    ..first
                });
                self.free = free;
            }
        }
    }

    /// Emits a transfer if it is ready, and then those that this makes ready.
    fn unravel(&mut self, index: usize) {
        let mut next = Some(index);
        while let Some(index) = next {
            let transfer = self.pending[index];
            if transfer.is_done || self.traffic(transfer.to).readers > 0 {
                return;
            }
            self.emit(transfer);
            self.pending[index].is_done = true;
            self.traffic(transfer.to).writer = None;
            next = match transfer.from {
                Source::Location(from) => self.release(from),
                Source::Recipe(_) => None,
            };
        }
    }

    /// Counts one read of a place, and returns the transfer that waits to write it.
    fn release(&mut self, location: Location) -> Option<usize> {
        let traffic = self.traffic(location);
        traffic.readers -= 1;
        traffic.writer.map(|index| index as usize)
    }

    fn emit(
        &mut self,
        Pending {
            source,
            from,
            target,
            to,
            ..
        }: Pending,
    ) {
        match (from, to) {
            (Source::Location(Location::Register(_)), _) => self.push(target, from, to),
            (_, Location::Register(_)) => self.push(source, from, to),
            (_, Location::Slot(_)) => {
                let bank = self.function.values[source].bank;
                let free = (self.free & bank.registers()).first();
                let any = (self.file.allocatable & bank.registers()).first();
                let by = free.or(any).expect("a bank has a register");

                let by = Location::Register(by);
                let keep = free.is_none().then(|| self.spare(bank, 1));
                if let Some((slot, widest)) = keep {
                    self.push(widest, Source::Location(by), Location::Slot(slot));
                }
                self.push(source, from, by);
                self.push(target, Source::Location(by), to);
                if let Some((slot, widest)) = keep {
                    self.push(widest, Source::Location(Location::Slot(slot)), by);
                }
            }
        }
    }

    fn push(&mut self, value: VReg, from: Source, to: Location) {
        if let Location::Register(register) = to {
            self.allocation.used |= register;
        }
        self.allocation.moves.push(Move { value, from, to });
    }

    fn spare(&mut self, bank: Bank, purpose: usize) -> (Slot, VReg) {
        *self.spares[bank as usize][purpose].get_or_insert_with(|| {
            let values = self
                .function
                .values
                .iter()
                .filter(|(_, info)| info.bank == bank);
            let (widest, info) = values
                .max_by_key(|(_, info)| info.bytes)
                .expect("a value is moved");
            (self.allocation.slot_bytes.push(info.bytes), widest)
        })
    }

    /// Puts each such store first among the moves that follow its definition.
    fn store_at_definitions(&mut self, scan: &Scan<'_>, plan: &Plan<'_>) {
        let stored = self
            .is_stored_at_definition
            .iter()
            .filter(|&(_, &is_stored)| is_stored);
        let next_inst = |(value, _)| {
            let facts = scan.values[value];
            let first = self.function.blocks[facts.block.expect("not floating")]
                .insts
                .start as usize;
            (
                MachineInst::new(facts.definition.map_or(first, |inst| inst.index() + 1)),
                value,
            )
        };
        let mut stores: Vec<(MachineInst, VReg)> = stored.map(next_inst).collect();
        stores.sort_unstable();
        for stores in stores.chunk_by(|a, b| a.0 == b.0) {
            let (inst, start) = (stores[0].0, self.allocation.moves.len());
            for &(_, value) in stores {
                let home = plan.states[value]
                    .first_home
                    .expect("defined in a register");
                let to = Location::Slot(self.slot(value));
                self.push(value, Source::Location(Location::Register(home)), to);
            }
            let Allocation {
                moves, inst_moves, ..
            } = &mut self.allocation;
            moves.extend_from_within(inst_moves[inst].range());
            inst_moves[inst] = Span::new(start..moves.len());
        }
    }

    fn list_roots(&mut self, plan: &Plan<'_>) {
        for &(inst, roots) in &plan.safepoints {
            let start = self.allocation.roots.len();
            for root in &plan.roots[roots.range()] {
                let base = self.function.values[root.value]
                    .base
                    .expect("a root is tracked");
                let base = self.location(base, root.base_home);
                let is_in_slot = !root.is_dirty || self.is_stored_at_definition[root.value];
                let slot = is_in_slot.then(|| Location::Slot(self.slot(root.value)));
                for derived in root.home.map(Location::Register).into_iter().chain(slot) {
                    self.allocation.roots.push(Root { base, derived });
                }
            }
            self.allocation
                .inst_roots
                .set(inst, Span::new(start..self.allocation.roots.len()));
        }
    }
}
