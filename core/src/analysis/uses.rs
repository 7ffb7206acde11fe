//! Who uses each value. Replacements must be settled first.

use bumpalo::Bump;

use crate::ir::{Body, Inst, Value};
use crate::store::{Groups, Handle, Scratch};

/// How many operands of placed instructions name each instruction or parameter.
pub fn use_counts<'a>(body: &Body, arena: &'a Bump) -> Scratch<'a, Inst, u32> {
    // Whatever is no instruction is counted in a spare row, so that nothing has to branch.
    let spare = body.inst_bound();
    let counts = arena.alloc_slice_fill_copy(spare + 1, 0u32);
    for_each_operand(body, |used, _| {
        let count = &mut counts[used.as_inst_or_past_all().index().min(spare)];
        *count = count.wrapping_add(1);
    });
    Scratch::from(&mut counts[..spare])
}

/// The users of each instruction or parameter, once for each operand that names it.
#[derive(Debug)]
pub struct Users(Groups<Inst, Inst>);

impl Users {
    pub fn new(body: &Body) -> Self {
        let mut pairs = Vec::with_capacity(2 * body.inst_bound());
        for_each_operand(body, |used, user| {
            pairs.extend(used.as_inst().map(|it| (it, user)))
        });
        Self(Groups::from_pairs(body.inst_bound(), &pairs))
    }

    #[inline]
    pub fn of(&self, inst: Inst) -> &[Inst] {
        &self.0[inst]
    }
}

#[inline]
fn for_each_operand(body: &Body, mut visit: impl FnMut(Value, Inst)) {
    for user in body.placed_insts() {
        body.operands(user)
            .iter()
            .for_each(|&used| visit(used, user));
        if let Some(base) = body.base(user) {
            visit(base, user);
        }
    }
}
