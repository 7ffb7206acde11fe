//! Who uses each value. Replacements must be settled first.

use bumpalo::Bump;

use crate::ir::{Body, Inst};
use crate::store::{Groups, Scratch};

/// How many operands of placed instructions name each instruction or parameter.
pub fn use_counts<'a>(body: &Body, arena: &'a Bump) -> Scratch<'a, Inst, u32> {
    let mut counts = Scratch::filled_in(arena, body.inst_bound(), 0);
    for_each_use(body, |used, _| counts[used] += 1);
    counts
}

/// The users of each instruction or parameter, once for each operand that names it.
#[derive(Debug)]
pub struct Users(Groups<Inst, Inst>);

impl Users {
    pub fn new(body: &Body) -> Self {
        let mut pairs = Vec::with_capacity(2 * body.inst_bound());
        for_each_use(body, |used, user| pairs.push((used, user)));
        Self(Groups::from_pairs(body.inst_bound(), &pairs))
    }

    #[inline]
    pub fn of(&self, inst: Inst) -> &[Inst] {
        &self.0[inst]
    }
}

#[inline]
fn for_each_use(body: &Body, mut visit: impl FnMut(Inst, Inst)) {
    for user in body.placed_insts() {
        for used in body.operands(user).iter().filter_map(|it| it.as_inst()) {
            visit(used, user);
        }
        if let Some(base) = body.base(user).and_then(|base| base.as_inst()) {
            visit(base, user);
        }
    }
}
