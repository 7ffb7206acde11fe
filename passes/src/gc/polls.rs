//! Places safepoint polls, so that a thread never runs for long without one.
//!
//! There are two contracts. Under `place-safepoints` every function polls on entry, so a call
//! stands in for the poll of a loop. Under `place-polls` every long loop polls, and so does every
//! path to a call; a short function without calls then needs neither a poll nor a frame.
//!
//! Polls go only where a front end must expect one: at the entry, around a back edge, or before a call.

use std::sync::Arc;

use sheaf_core::analysis::{Cfg, Loop};
use sheaf_core::ir::{
    AttributeKind, Block, Body, Builder, Global, Inst, Intrinsic, Module, Name, Opcode, Position,
    Type,
};
use sheaf_core::store::{BitSet, Column};
use sheaf_core::{Error, ErrorKind, Result};

use super::{is_call_of, is_poll_function, may_collect, poll_function, trips};
use crate::inline::{Site, splice};
use crate::{Context, Options, deopt};

/// With more first calls than this, one poll at the entry serves them all.
const MAX_SUNK_POLLS: usize = 2;

/// `place-safepoints`.
pub(crate) fn place_safepoints(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let (module, options) = (context.module, context.options);
    let Some(strategy) = module.strategy_of(body.function()) else {
        return Ok(());
    };
    if is_poll_function(module, body.function()) {
        return Ok(());
    }
    let mut places = Vec::new();
    if options.polls_at_entries {
        places.push(entry_position(body));
    }
    if options.polls_at_back_edges {
        let shape = Shape::new(context, body);
        let edges = shape.unpolled_back_edges(context, body);
        places.extend(back_edge_positions(body, options, edges));
    }
    match poll_function(module, body).filter(|&it| !module.globals[it].is_declaration()) {
        Some(poll) => insert(context, body, poll, &places),
        None if places.is_empty() => Ok(()),
        None => Err(fault(
            module,
            body,
            format_args!(
                "polls are needed, but the module does not define @{}",
                strategy.poll_function
            ),
        )),
    }
}

/// `place-polls`. A runtime whose module has no poll function gets no polls.
pub(crate) fn place_polls(context: &Context<'_>, body: &mut Body) -> Result<()> {
    let (module, function) = (context.module, body.function());
    let Some(poll) = poll_function(module, body).filter(|&it| it != function) else {
        return Ok(());
    };
    let attributes = module.function_attributes(function);
    if (module.attributes.string(attributes, Name::GC_LEAF_FUNCTION)).is_some() {
        return Ok(());
    }
    let shape = Shape::new(context, body);
    let mut headers = BitSet::default();
    if context.options.polls_at_back_edges {
        shape.find_polling_headers(context, body, poll, &mut headers);
    }
    let mut places = Vec::from_iter(headers.iter().map(|header| body.after_phis(header)));
    if context.options.polls_at_entries {
        let mut polled = headers;
        let calls = shape.unpolled_calls(module, body, poll, &mut polled);
        // Sinking pays only if it lets a path return without a poll. At the entry, fewer values
        // have to outlive the slow path.
        let is_way_out = |&block: &Block| {
            body.opcode(body.terminator(block)) == Opcode::Return
                && !polled.contains(block)
                && deopt::exit_of(module, body, block).is_none()
        };
        let is_inevitable = || {
            !calls.is_empty() && !shape.cfg.has_cycle() && !shape.cfg.order().iter().any(is_way_out)
        };
        // Callers count on a cold function to poll.
        if calls.len() > MAX_SUNK_POLLS
            || is_inevitable()
            || context.options.polls_at_all_entries
            || module.function_has(function, AttributeKind::Cold)
        {
            places.push(entry_position(body));
        } else {
            places.extend(calls.into_iter().map(Position::Before));
        }
    }
    insert(context, body, poll, &places)
}

/// The control flow of a function, and which of its loops end soon.
pub(super) struct Shape {
    pub cfg: Arc<Cfg>,
    /// The loops that, together with the short ones inside them, take few enough back edges.
    pub short: BitSet<Loop>,
}

impl Shape {
    pub(super) fn new(context: &Context<'_>, body: &Body) -> Self {
        let cfg = Cfg::of(body);
        let mut short = BitSet::default();
        if cfg.has_cycle() && !context.options.polls_at_all_back_edges {
            let loops = cfg.loops();
            let trips = trips::max_trips(context.module, body, &cfg, cfg.dominators(), loops);
            let mut inner_work = Column::<Loop, u128>::filled(trips.len(), 1);
            for it in loops.all() {
                let work = trips[it].map(|trips| trips.max(1).saturating_mul(inner_work[it]));
                let width = context.options.counted_loop_trip_width;
                if let Some(work) = work.filter(|work| work.bit_width() <= width) {
                    short.insert(it);
                    if let Some(parent) = loops.parent(it) {
                        inner_work[parent] = inner_work[parent].max(work);
                    }
                }
            }
        }
        Self { cfg, short }
    }

    /// Every cycle holds one of these edges. Each comes with its loop, unless that has several entries.
    pub(super) fn back_edges(&self) -> impl Iterator<Item = (Block, Block, Option<Loop>)> {
        self.cfg.order().iter().flat_map(move |&from| {
            let targets = self.cfg.successors(from).iter();
            let retreating = targets.filter(move |&&to| self.cfg.rank(to) <= self.cfg.rank(from));
            retreating.map(move |&to| {
                let it = self.cfg.loops().headed_by(to);
                (
                    from,
                    to,
                    it.filter(|&it| self.cfg.loops().contains(it, from)),
                )
            })
        })
    }

    /// For each block, the nearest of its dominators that holds an instruction that `is_wanted`.
    pub(super) fn nearest(
        &self,
        body: &Body,
        is_wanted: impl Fn(Inst) -> bool,
    ) -> Column<Block, Option<Block>> {
        let mut nearest = Column::filled(self.cfg.bound(), None);
        for &block in self.cfg.order() {
            nearest[block] = match body.insts(block).any(&is_wanted) {
                true => Some(block),
                false => self
                    .cfg
                    .dominators()
                    .parent(block)
                    .and_then(|it| nearest[it]),
            };
        }
        nearest
    }

    /// Whether each trip that ends at `latch` passes one of the blocks that `nearest` was made from.
    pub(super) fn passes(
        &self,
        nearest: &Column<Block, Option<Block>>,
        it: Loop,
        latch: Block,
    ) -> bool {
        nearest[latch].is_some_and(|block| self.cfg.loops().contains(it, block))
    }

    fn unpolled_back_edges(&self, context: &Context<'_>, body: &Body) -> Vec<(Block, Block)> {
        let options = context.options;
        let calls_poll = options.calls_poll && !options.polls_at_all_back_edges;
        let calls = self.nearest(body, |inst| {
            calls_poll && may_collect(context.module, body, inst)
        });
        let is_covered = |it, latch| self.short.contains(it) || self.passes(&calls, it, latch);
        let edges = self.back_edges();
        edges
            .filter(|&(from, _, it)| !it.is_some_and(|it| is_covered(it, from)))
            .map(|(from, to, _)| (from, to))
            .collect()
    }

    fn find_polling_headers(
        &self,
        context: &Context<'_>,
        body: &Body,
        poll: Global,
        headers: &mut BitSet<Block>,
    ) {
        if !self.cfg.has_cycle() {
            return;
        }
        // A callee may run for as long as a short loop, so a loop that calls is not short.
        let mut calling = BitSet::default();
        for &block in self.cfg.loops().order() {
            if let Some(it) = self.cfg.loops().loop_of(block)
                && (body.insts(block)).any(|it| is_open_call(context.module, body, poll, it))
            {
                calling.insert(it);
            }
        }
        let polls = self.nearest(body, |inst| is_call_of(body, inst, poll));
        for (from, to, it) in self.back_edges() {
            let is_short = |it| self.short.contains(it) && !calling.contains(it);
            if !it.is_some_and(|it| is_short(it) || self.passes(&polls, it, from)) {
                headers.insert(to);
            }
        }
    }

    /// The calls that no poll dominates, were there one before each of them. `polled` starts as
    /// the blocks that begin with a poll.
    fn unpolled_calls(
        &self,
        module: &Module,
        body: &Body,
        poll: Global,
        polled: &mut BitSet<Block>,
    ) -> Vec<Inst> {
        let mut calls = Vec::new();
        for &block in self.cfg.order() {
            let parent = self.cfg.dominators().parent(block);
            if polled.contains(block) || parent.is_some_and(|it| polled.contains(it)) {
                polled.insert(block);
                continue;
            }
            let ends_search =
                |&it: &Inst| is_call_of(body, it, poll) || is_open_call(module, body, poll, it);
            if let Some(first) = body.insts(block).find(ends_search) {
                polled.insert(block);
                calls.extend(Some(first).filter(|&it| !is_call_of(body, it, poll)));
            }
        }
        calls
    }
}

/// Whether a call might lead back here, or take long, without a poll on the way.
fn is_open_call(module: &Module, body: &Body, poll: Global, inst: Inst) -> bool {
    if !body.opcode(inst).is_call() {
        return false;
    }
    match module.intrinsic(body, inst) {
        Some(intrinsic) => intrinsic == Intrinsic::Statepoint,
        None => {
            let polls = |callee| callee == poll || module.function_has(callee, AttributeKind::Cold);
            may_collect(module, body, inst) && !module.direct_callee(body, inst).is_some_and(polls)
        }
    }
}

fn entry_position(body: &Body) -> Position {
    let mut insts = body.insts(body.entry());
    let first = insts.find(|&inst| body.opcode(inst) != Opcode::Alloca);
    Position::Before(first.expect("a block has a terminator"))
}

/// A poll goes before the latch's branch, or on request on the edge itself.
fn back_edge_positions(
    body: &mut Body,
    options: &Options,
    mut edges: Vec<(Block, Block)>,
) -> Vec<Position> {
    edges.sort_unstable();
    edges.dedup();
    let mut places = Vec::from_iter(edges.into_iter().map(|(from, to)| {
        let may_split = matches!(
            body.opcode(body.terminator(from)),
            Opcode::Branch | Opcode::Switch
        );
        let block = match options.splits_back_edges && may_split {
            true => body.split_edge(from, to),
            false => from,
        };
        Position::Before(body.terminator(block))
    }));
    places.dedup();
    places
}

/// Calls the poll function at each place, and inlines these calls and those of the front end.
fn insert(context: &Context<'_>, body: &mut Body, poll: Global, places: &[Position]) -> Result<()> {
    let module = context.module;
    let global = &module.globals[poll];
    let is_procedure = global.as_function().is_some() && {
        let signature = module.types.signature(global.value_type);
        signature.result == Type::VOID && signature.parameters.is_empty()
    };
    if !is_procedure {
        let name = module.display_global(poll);
        let message = format_args!("{name} must be a function with no parameters and no result");
        return Err(fault(module, body, message));
    }
    for &place in places {
        Builder::new(module, body, place).call(poll, &[]);
    }
    let summary = context.callees.summary(poll);
    let inlinable = summary.and_then(|it| it.inlinable());
    if let Some(inlinable) = inlinable.filter(|it| it.fits_anywhere()) {
        let is_plain = |call| {
            body.call(call).function_type == global.value_type
                && body.bundles(call).all(|it| it.tag == Name::DEOPT)
        };
        let calls = body.all_insts();
        let calls = calls.filter(|&it| is_call_of(body, it, poll) && is_plain(it));
        let sites = Vec::from_iter(calls.map(|call| Site {
            call,
            callee: &inlinable.body,
            lends_state: true,
        }));
        splice(module, body, &sites);
    }
    Ok(())
}

fn fault(module: &Module, body: &Body, message: std::fmt::Arguments<'_>) -> Error {
    Error::in_body(ErrorKind::Malformed, module, body, None, message)
}
