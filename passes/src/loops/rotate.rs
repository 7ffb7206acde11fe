//! Turns `while (test) body` into `if (test) do body while (test)`, by copying the header for the
//! way in. An iteration then takes one branch, and the body surely runs once the loop is entered.
//!
//! Cost: the headers that are copied are small, and SSA form is repaired once.

use sheaf_core::analysis::Loop;
use sheaf_core::ir::{Block, Body, Module, Opcode};

use super::Nest;
use crate::edit::{Duplicator, ensure_preheaders};
use crate::{Context, deopt};

const MAX_HEADER_COST: usize = 16;

pub fn run(context: &Context<'_>, body: &mut Body) {
    let Some(cfg) = ensure_preheaders(body) else {
        return;
    };
    let nest = Nest::new(&cfg);
    let plans: Vec<_> = nest
        .loops
        .all()
        .filter_map(|it| plan(context.module, body, &nest, it))
        .collect();
    let mut duplicator = Duplicator::default();
    for (preheader, header) in plans {
        duplicator.peel(body, &[header], &[preheader]);
    }
    if duplicator.finish(context.module, body) {
        body.ask_for_cleanup();
    }
}

/// The preheader and the header, if the loop is to be rotated.
fn plan(module: &Module, body: &Body, nest: &Nest, it: Loop) -> Option<(Block, Block)> {
    // A failed check is not the test that ends the loop.
    let is_failure = |block| {
        body.opcode(body.terminator(block)) == Opcode::Unreachable
            || deopt::exit_of(module, body, block).is_some()
    };
    let ends_loop = |block| {
        body.opcode(body.terminator(block)) == Opcode::Branch
            && nest.exits(it, block).any(|to| !is_failure(to))
    };
    let header = nest.loops.header(it);
    if !ends_loop(header) || nest.latches(it).any(ends_loop) {
        return None;
    }
    nest.copy_cost(module, body, &[header], MAX_HEADER_COST)?;
    Some((nest.preheader(body, it)?, header))
}
