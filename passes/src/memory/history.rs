//! The accesses to memory on the paths to the instruction in hand, kept while a walk goes down the
//! dominator tree, and the search back through them for the value that a location holds.
//!
//! Cost: a search takes at most `BUDGET` steps, and none if nothing was seen at that address.

use std::cell::OnceCell;

use rustc_hash::{FxBuildHasher, FxHashSet};
use sheaf_core::analysis::{Cfg, Dominators, Loops};
use sheaf_core::ir::{
    Block, Body, Inst, Intrinsic, Module, Opcode, OpcodeTraits, Type, Value, is_plain_access,
};
use sheaf_core::store::{Column, Span};
use smallvec::SmallVec;

use super::{Aliases, Footprint, Location, accessed};
use crate::scalar::promises_no_more;

const BUDGET: u32 = 160;

sheaf_core::handle! {
    pub(crate) struct Event;
    pub(crate) struct Merge;
}

enum EventData {
    Access {
        inst: Inst,
        footprint: Footprint,
        previous: Option<Event>,
    },
    /// The start of a block, with its predecessors in `History::sources`.
    Join { block: Block, sources: Span },
}

/// Where the contents of a location come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// From `offset` bytes into what one instruction read or wrote.
    Access {
        event: Event,
        inst: Inst,
        offset: u64,
    },
    /// From another place on each edge into a block.
    Merge(Merge),
}

pub(crate) struct MergeData {
    pub block: Block,
    /// At most one edge has no source, and only into the block in hand.
    pub edges: SmallVec<(Block, Option<Source>), 2>,
    /// For the caller, which may meet a merge on several paths.
    pub phi: Option<Value>,
}

/// The instructions that may write, in an order in which those of each loop are consecutive.
struct Writers {
    insts: Vec<Inst>,
    /// Where those of each block in that order start.
    starts: Vec<usize>,
}

pub(crate) struct History<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    pub aliases: Aliases<'a>,
    events: Column<Event, EventData>,
    sources: Vec<Block>,
    latest: Option<Event>,
    /// The latest event at the end of each block that was visited.
    exits: Column<Block, Option<Option<Event>>>,
    /// The block in hand, unless something in it may keep control from getting this far.
    sure_since: Option<Block>,
    /// The base and the word of each narrow access, and the base of each wide one.
    seen: FxHashSet<(Value, Option<i64>)>,
    writers: OnceCell<Writers>,
    pub merges: Column<Merge, MergeData>,
    /// The answers of the search in hand, by join and address.
    answers: Vec<((Event, Value, i64), Option<Source>)>,
    budget: u32,
    /// The load in hand with its address, and its location, which each rule would work out anew.
    load: Option<((Inst, Value), Location)>,
}

/// What a search looks for.
#[derive(Clone, Copy)]
enum Goal {
    /// What this load would give.
    Load(Inst),
    /// The one write that covers the location.
    Writer,
    /// That nothing wrote the location since.
    Reach(Event),
}

impl<'a> History<'a> {
    pub fn new(module: &'a Module, cfg: &'a Cfg) -> Self {
        Self {
            module,
            cfg,
            dominators: cfg.dominators(),
            aliases: Aliases::new(module),
            events: Vec::with_capacity(2 * cfg.bound()).into(),
            sources: Vec::new(),
            latest: None,
            exits: Column::filled(cfg.bound(), None),
            sure_since: None,
            seen: FxHashSet::with_capacity_and_hasher(2 * cfg.bound(), FxBuildHasher),
            writers: OnceCell::new(),
            merges: Column::default(),
            answers: Vec::new(),
            budget: 0,
            load: None,
        }
    }

    pub fn enter(&mut self, block: Block, predecessors: &[Block]) {
        self.sure_since = Some(block);
        self.latest = match *predecessors {
            [] => None,
            [only] if self.exits[only].is_some() => self.exits[only].flatten(),
            _ => {
                let sources = Span::append(&mut self.sources, predecessors.iter().copied());
                Some(self.events.push(EventData::Join { block, sources }))
            }
        };
    }

    pub fn leave(&mut self, block: Block) {
        self.exits[block] = Some(self.latest);
    }

    /// The location of a load, which is remembered for [`Self::accessed`].
    pub fn note_load(&mut self, body: &Body, load: Inst) -> Location {
        let location = self.aliases.accessed(body, load);
        self.load = Some(((load, body.operand(load, 0)), location));
        location
    }

    pub fn accessed(&self, body: &Body, load: Inst) -> Location {
        match self.load {
            Some((noted, location)) if noted == (load, body.operand(load, 0)) => location,
            _ => self.aliases.accessed(body, load),
        }
    }

    pub fn record(&mut self, body: &Body, inst: Inst) {
        const TOUCHES: OpcodeTraits = OpcodeTraits::READS
            .union(OpcodeTraits::WRITES)
            .union(OpcodeTraits::CALL);
        if !body.opcode(inst).is(TOUCHES) {
            return;
        }
        self.sure_since = self
            .sure_since
            .filter(|_| self.module.always_continues(body, inst));
        let footprint = match body.opcode(inst) {
            Opcode::Load if is_plain_access(body, inst) => {
                Some(Footprint::Reads(self.accessed(body, inst)))
            }
            _ => self.aliases.footprint(body, inst),
        };
        let Some(footprint) = footprint else {
            return;
        };
        if let Footprint::Reads(location) | Footprint::Writes(location) = footprint {
            let word = location
                .size
                .filter(|&it| it <= 8)
                .map(|_| location.offset >> 3);
            self.seen.insert((location.base, word));
        }
        let previous = self.latest;
        self.latest = Some(self.events.push(EventData::Access {
            inst,
            footprint,
            previous,
        }));
    }

    /// Where the value of a load that is not recorded yet comes from.
    pub fn source_of_load(
        &mut self,
        body: &Body,
        load: Inst,
        location: Location,
    ) -> Option<Source> {
        let was_seen = |word| self.seen.contains(&(location.base, word));
        let is_promising = was_seen(Some(location.offset >> 3))
            || was_seen(None)
            || body.defined_by(location.base, Opcode::Phi).is_some();
        is_promising.then(|| self.start(body, location, Goal::Load(load)))?
    }

    /// The last write to all of a location.
    pub fn writer_of(&mut self, body: &Body, location: Location) -> Option<Source> {
        let is_promising = self.seen.contains(&(location.base, None));
        is_promising.then(|| self.start(body, location, Goal::Writer))?
    }

    /// Whether the location holds what it held at an event that is on every path.
    pub fn is_unchanged(&mut self, body: &Body, location: Location, since: Event) -> bool {
        self.start(body, location, Goal::Reach(since)).is_some()
    }

    /// Whether the location still holds what an earlier load of it gave.
    pub fn holds_result_of(&mut self, body: &Body, load: Inst, location: Location) -> bool {
        let source = self.start(body, location, Goal::Load(load));
        matches!(source, Some(Source::Access { inst, .. }) if inst == load)
    }

    fn start(&mut self, body: &Body, location: Location, goal: Goal) -> Option<Source> {
        self.merges.clear();
        self.answers.clear();
        self.budget = BUDGET;
        self.search(body, self.latest, location, goal, true)
    }

    fn search(
        &mut self,
        body: &Body,
        mut next: Option<Event>,
        location: Location,
        goal: Goal,
        is_first: bool,
    ) -> Option<Source> {
        loop {
            let event = next?;
            self.budget = self.budget.checked_sub(1)?;
            let (inst, footprint) = match &self.events[event] {
                EventData::Access {
                    inst,
                    footprint,
                    previous,
                } => {
                    next = *previous;
                    (*inst, footprint)
                }
                &EventData::Join { block, sources } => {
                    let key = (event, location.base, location.offset);
                    if let Some(&(_, answer)) = self.answers.iter().find(|it| it.0 == key) {
                        return answer;
                    }
                    let answer = self.cross(body, block, sources, location, goal, is_first);
                    self.answers.push((key, answer));
                    return answer;
                }
            };
            let found = |offset| {
                Some(Source::Access {
                    event,
                    inst,
                    offset,
                })
            };
            match (goal, footprint) {
                (Goal::Reach(since), _) if since == event => return found(0),
                (Goal::Load(load), Footprint::Reads(other) | Footprint::Writes(other)) => {
                    if let Some(offset) = other
                        .covers(&location)
                        .filter(|_| self.may_forward(body, inst, load))
                    {
                        return found(offset);
                    }
                }
                (Goal::Writer, Footprint::Writes(other)) if other.covers(&location).is_some() => {
                    return found(other.covers(&location)?);
                }
                _ => {}
            }
            if self.aliases.may_write(body, inst, footprint, &location) {
                return None;
            }
        }
    }

    /// An atomic load must not be made of an access that may tear.
    fn may_forward(&self, body: &Body, from: Inst, load: Inst) -> bool {
        let is_atomic = body.access(load).is_atomic();
        match body.opcode(from) {
            Opcode::Load | Opcode::Store => {
                let ty = accessed(self.module, body, from).0;
                is_plain_access(body, from)
                    && promises_no_more(self.module, body, from, load)
                    && (!is_atomic || body.access(from).is_atomic() && ty == body.ty(load))
                    && (ty == body.ty(load)
                        || body.opcode(from) == Opcode::Store
                        || self.module.types.is_int(ty))
            }
            _ => !is_atomic && self.module.intrinsic(body, from) != Some(Intrinsic::LifetimeEnd),
        }
    }

    /// Searches each edge into a block.
    fn cross(
        &mut self,
        body: &Body,
        block: Block,
        sources: Span,
        location: Location,
        goal: Goal,
        is_first: bool,
    ) -> Option<Source> {
        let base = location.base.as_inst().filter(|&it| body.is_placed(it));
        let home = base.and_then(|it| body.block_of(it));
        let is_above = home.is_none_or(|it| it != block && self.dominators.dominates(it, block));
        let phi = base.filter(|&it| {
            home == Some(block) && body.opcode(it) == Opcode::Phi && matches!(goal, Goal::Load(_))
        });
        if !is_above && phi.is_none() || sources.len > self.budget {
            return None;
        }
        let is_cyclic = self.sources[sources.range()]
            .iter()
            .any(|&it| self.cfg.rank(it) >= self.cfg.rank(block));
        if is_cyclic && (phi.is_some() || self.loop_may_write(body, block, &location)) {
            return None;
        }
        let mut may_load = is_first && !is_cyclic && self.sure_since == Some(block);
        let mut edges = SmallVec::<(Block, Option<Source>), 2>::new();
        for index in sources.range() {
            let from = self.sources[index];
            if self.dominators.dominates(block, from) {
                continue;
            }
            let location = match phi {
                Some(phi) => self.translate(body, location, body.incoming_from(phi, from)?),
                None => location,
            };
            let source = self.search(body, self.exits[from]?, location, goal, false);
            let is_jump = body.opcode(body.terminator(from)) == Opcode::Jump;
            if source.is_none() && !(is_jump && std::mem::take(&mut may_load)) {
                return None;
            }
            edges.push((from, source));
        }
        let first = edges.first()?.1;
        if edges.iter().all(|edge| edge.1 == first) {
            return first;
        }
        let Goal::Load(load) = goal else { return None };
        let is_whole = |source| match source {
            Some(Source::Access { inst, offset, .. }) => {
                offset == 0
                    && !body.opcode(inst).is_call()
                    && accessed(self.module, body, inst).0 == body.ty(load)
            }
            _ => true,
        };
        let is_usable =
            !is_cyclic && body.ty(load) != Type::TOKEN && edges.iter().all(|edge| is_whole(edge.1));
        is_usable.then(|| {
            Source::Merge(self.merges.push(MergeData {
                block,
                edges,
                phi: None,
            }))
        })
    }

    /// The same location, with `base` in place of its own.
    fn translate(&self, body: &Body, location: Location, base: Value) -> Location {
        let mut moved = self.aliases.location(body, base, location.size);
        moved.offset = moved.offset.wrapping_add(location.offset);
        moved.tag = location.tag;
        moved
    }

    fn loop_may_write(&mut self, body: &Body, header: Block, location: &Location) -> bool {
        let loops = self.cfg.loops();
        let writers = self.writers.get_or_init(|| Writers::new(body, loops));
        let Some(it) = loops.headed_by(header) else {
            return true;
        };
        let first = loops.rank(header) as usize;
        let insts =
            &writers.insts[writers.starts[first]..writers.starts[first + loops.blocks(it).len()]];
        if location.is_read_only() {
            return false;
        }
        // Each takes several times as long as a recorded event.
        let Some(budget) = self
            .budget
            .checked_sub(4 * insts.len().min(BUDGET as usize) as u32)
        else {
            return true;
        };
        self.budget = budget;
        insts.iter().any(|&inst| {
            let footprint = self.aliases.footprint(body, inst);
            footprint.is_some_and(|it| self.aliases.may_write(body, inst, &it, location))
        })
    }
}

impl Writers {
    fn new(body: &Body, loops: &Loops) -> Self {
        let (mut insts, mut starts) = (Vec::new(), vec![0]);
        for &block in loops.order() {
            let may_write = |&inst: &Inst| match body.opcode(inst) {
                Opcode::Load => body.access(inst).is_atomic(),
                opcode => opcode.is(OpcodeTraits::WRITES.union(OpcodeTraits::CALL)),
            };
            if loops.loop_of(block).is_some() {
                insts.extend(body.insts(block).filter(may_write));
            }
            starts.push(insts.len());
        }
        Self { insts, starts }
    }
}
