//! Turns a variable that is assigned in several blocks into SSA values.
//!
//! Phis may be needed on the iterated dominance frontier of the assignments, but one is made only
//! when a read arrives at it. So no liveness is computed, and no phi is dead.
//!
//! Requires: no edge comes from an unreachable block.
//! Cost: for each variable, linear in its assignments and in that part of their frontier which can
//! lead to a read. A read is a binary search.

use sheaf_core::analysis::{Cfg, Dominators};
use sheaf_core::ir::{Block, Body, Inst, Module, Opcode, Type, Value};
use sheaf_core::store::{Column, Groups};

/// What the variable in hand does in one block.
#[derive(Clone, Copy, Default)]
struct Site {
    assigned: Option<Value>,
    is_join: bool,
    phi: Option<Inst>,
}

/// The blocks whose reads the joins found so far can answer. The whole frontier of each variable
/// would make a loop nest, or a long chain of joins, quadratic.
#[derive(Clone, Copy)]
struct Scope {
    /// They are strictly below this block, which assigns the variable and is above all that do.
    top: Option<Block>,
    /// Of the first read, and of the last that it holds.
    first_rank: u32,
    last_rank: u32,
}

/// Builds the SSA form of one variable after another.
pub struct SsaBuilder<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    frontiers: Groups<Block, Block>,
    /// Each block's place in the dominator tree's preorder.
    places: Column<Block, u32>,
    /// By rank, a bound on the lowest rank that control can go on to.
    floors: Vec<u32>,
    ty: Type,
    /// Where the joins are known, once a read has needed them.
    scope: Option<Scope>,
    sites: Column<Block, Site>,
    /// The blocks whose site is in use.
    active: Vec<Block>,
    /// From each place on, the nearest active dominator.
    regions: Vec<(u32, Option<Block>)>,
    unfilled: Vec<Inst>,
}

impl<'a> SsaBuilder<'a> {
    pub fn new(module: &'a Module, cfg: &'a Cfg) -> Self {
        let dominators = cfg.dominators();
        let mut places = Column::filled(cfg.bound(), 0);
        for (place, &block) in (0..).zip(dominators.preorder()) {
            places[block] = place;
        }
        Self {
            module,
            cfg,
            dominators,
            frontiers: frontiers(cfg, dominators),
            places,
            floors: floors(cfg),
            ty: Type::VOID,
            scope: None,
            sites: Column::filled(cfg.bound(), Site::default()),
            active: Vec::new(),
            regions: Vec::new(),
            unfilled: Vec::new(),
        }
    }

    /// Starts on a variable, given its value at the end of each block that assigns it.
    /// Of two values for one block, the later counts. Where none reaches, it is `undef`.
    pub fn begin(&mut self, ty: Type, assignments: impl IntoIterator<Item = (Block, Value)>) {
        for block in self.active.drain(..) {
            self.sites[block] = Site::default();
        }
        self.scope = None;
        self.ty = ty;
        for (block, value) in assignments {
            if self.sites[block].assigned.replace(value).is_none() {
                self.active.push(block);
            }
        }
    }

    /// The variable's value before anything in `block` assigns it.
    pub fn at_start(&mut self, body: &mut Body, block: Block) -> Value {
        match self.only_assignment(block) {
            Some((assigner, value)) if assigner != block => value,
            _ => {
                self.find_joins(block);
                let value = match self.dominators.parent(block) {
                    _ if self.sites[block].is_join => self.phi(body, block),
                    Some(parent) => self.reaching(body, parent),
                    None => self.module.undef(self.ty),
                };
                self.fill_phis(body);
                value
            }
        }
    }

    /// The variable's value on the edges out of `block`.
    pub fn at_end(&mut self, body: &mut Body, block: Block) -> Value {
        let assigned = self.sites[block].assigned;
        assigned.unwrap_or_else(|| self.at_start(body, block))
    }

    /// Most variables are assigned once, above all their reads.
    fn only_assignment(&self, reader: Block) -> Option<(Block, Value)> {
        let &[block] = &self.active[..] else {
            return None;
        };
        let value = self.sites[block].assigned?;
        self.dominators
            .dominates(block, reader)
            .then_some((block, value))
    }

    fn is_below(&self, top: Option<Block>, block: Block) -> bool {
        top.is_none_or(|top| top != block && self.dominators.dominates(top, block))
    }

    /// A scope that holds `reader`, unless the one in hand does. Its length doubles each time.
    fn wider_scope(&self, reader: Block) -> Option<Scope> {
        let rank = self.cfg.rank(reader);
        if self
            .scope
            .is_some_and(|it| rank <= it.last_rank && self.is_below(it.top, reader))
        {
            return None;
        }
        let first = self
            .active
            .iter()
            .copied()
            .min_by_key(|&it| self.cfg.rank(it));
        let is_above_all = |&top: &Block| {
            self.active
                .iter()
                .all(|&it| self.dominators.dominates(top, it))
        };
        let old = self.scope.unwrap_or_else(|| Scope {
            top: first.filter(is_above_all),
            first_rank: rank,
            last_rank: 0,
        });
        let length = rank.saturating_sub(old.first_rank);
        Some(Scope {
            top: old.top.filter(|_| self.is_below(old.top, reader)),
            last_rank: old.last_rank.max(rank + length + 16),
            ..old
        })
    }

    fn find_joins(&mut self, reader: Block) {
        let Some(scope) = self.wider_scope(reader) else {
            return;
        };
        self.scope = Some(scope);
        let mut next = 0;
        while let Some(&block) = self.active.get(next) {
            next += 1;
            for &join in &self.frontiers[block] {
                if !self.is_below(scope.top, join)
                    || self.floors[self.cfg.rank(join) as usize] > scope.last_rank
                {
                    continue;
                }
                let site = &mut self.sites[join];
                if !std::mem::replace(&mut site.is_join, true) && site.assigned.is_none() {
                    self.active.push(join);
                }
            }
        }
        self.active.sort_unstable_by_key(|&it| self.places[it]);

        self.regions.clear();
        self.regions.push((0, None));
        let mut open = smallvec::SmallVec::<(Block, u32), 16>::new();
        for block in self.active.iter().copied().map(Some).chain([None]) {
            let place = block.map_or(u32::MAX, |block| self.places[block]);
            while let Some(&(_, end)) = open.last().filter(|it| it.1 <= place) {
                open.pop();
                self.regions.push((end, open.last().map(|it| it.0)));
            }
            if let Some(block) = block {
                open.push((block, place + self.dominators.subtree(block).len() as u32));
                self.regions.push((place, Some(block)));
            }
        }
    }

    /// The value at the end of `block`. It may be a phi that is not filled yet.
    fn reaching(&mut self, body: &mut Body, block: Block) -> Value {
        let place = self.places[block];
        let region = self.regions.partition_point(|it| it.0 <= place) - 1;
        match self.regions[region].1 {
            Some(above) => match self.sites[above].assigned {
                Some(value) => value,
                None => self.phi(body, above),
            },
            None => self.module.undef(self.ty),
        }
    }

    fn phi(&mut self, body: &mut Body, block: Block) -> Value {
        let make = || {
            let phi = body.create(Opcode::Phi, self.ty, &[]);
            body.place(phi, body.start_of(block));
            self.unfilled.push(phi);
            phi
        };
        (*self.sites[block].phi.get_or_insert_with(make)).into()
    }

    fn fill_phis(&mut self, body: &mut Body) {
        while let Some(phi) = self.unfilled.pop() {
            let block = body.block_of(phi).expect("just placed");
            for &from in self.cfg.predecessors(block) {
                let value = self.reaching(body, from);
                body.add_incoming(phi, value, from);
            }
        }
    }
}

/// For each rank, the start of the run of overlapping cycles that holds it.
fn floors(cfg: &Cfg) -> Vec<u32> {
    let (mut floors, mut start, mut end) = (Vec::with_capacity(cfg.order().len()), 0, 0);
    for (rank, &block) in (0..).zip(cfg.order()) {
        if rank > end {
            start = rank;
        }
        let sources = cfg.predecessors(block).iter().map(|&from| cfg.rank(from));
        end = sources.fold(end.max(rank), u32::max);
        floors.push(start);
    }
    floors
}

/// A graph with the same transitive closure as the dominance frontiers.
///
/// The frontiers themselves are quadratic in the depth of a loop nest. But a block that has its
/// loop's header in its frontier needs nothing that the header has.
fn frontiers(cfg: &Cfg, dominators: &Dominators) -> Groups<Block, Block> {
    let mut pairs = Vec::new();
    let mut latest = Column::<Block, Option<Block>>::filled(cfg.bound(), None);
    let mut headers = latest.clone();
    for &join in cfg.order().iter().rev() {
        let Some(top) = dominators.parent(join) else {
            continue;
        };
        for &from in cfg.predecessors(join) {
            let mut block = from;
            while block != top && latest[block].replace(join) != Some(join) {
                if let Some(header) = headers[block].filter(|&it| cfg.rank(it) > cfg.rank(top)) {
                    block = header;
                    continue;
                }
                pairs.push((block, join));
                if block != join && dominators.dominates(join, block) {
                    headers[block] = Some(join);
                }
                block = dominators.parent(block).expect("the top is above");
            }
        }
    }
    Groups::from_pairs(cfg.bound(), &pairs)
}
