//! Turns what the operands of a statement allow into constraints that the allocator knows.

use crate::machine::{Bank, Constraint, Operand, RegisterSet, Role};
use crate::x64::registers::{R12, R13, R14, R15, RBP, RBX, RSP};

/// The registers that are taken last, since they must be saved.
const COSTLY: RegisterSet = RegisterSet::of(&[RBX, RBP, R12, R13, R14, R15]);

/// An operand that wants a register.
pub struct Wish {
    pub operand: Operand,
    pub allowed: RegisterSet,
    /// For an output, the input that starts in its register.
    pub tied: Option<usize>,
}

/// The operands for `wishes`, none of them in a clobbered register unless it names that one.
/// `None` if the registers do not suffice.
pub fn choose(mut wishes: Vec<Wish>, clobbers: RegisterSet) -> Option<Vec<Operand>> {
    if clobbers.is_empty() && suits_allocator(&wishes) {
        for wish in wishes.iter_mut().filter(|wish| wish.tied.is_some()) {
            (wish.operand.role, wish.operand.constraint) = (Role::Def, Constraint::Reuse);
        }
    } else {
        assign(&mut wishes, clobbers)?;
    }
    Some(wishes.into_iter().map(|wish| wish.operand).collect())
}

fn suits_allocator(wishes: &[Wish]) -> bool {
    /// More than this could exhaust a bank, which is an error in the input and no fault of the allocator.
    const MAX_OPERANDS: usize = 10;
    let is_free = |wish: &Wish| wish.allowed.len() == Bank::SIZE.into();
    let uses = wishes.iter().filter(|wish| wish.operand.is_use()).count();
    let mut tied = wishes.iter().filter(|wish| wish.tied.is_some());
    // A reused register may hold other inputs too, if they are the same value.
    let first_suits = tied
        .next()
        .is_none_or(|wish| wish.operand.role == Role::Def || uses == 1);
    first_suits
        && tied.next().is_none()
        && wishes.len() <= MAX_OPERANDS
        && wishes.iter().all(is_free)
}

fn assign(wishes: &mut [Wish], clobbers: RegisterSet) -> Option<()> {
    let followers: Vec<_> = wishes.iter().filter_map(|wish| wish.tied).collect();
    let mut order: Vec<_> = (0..wishes.len())
        .filter(|it| !followers.contains(it))
        .collect();
    let is_exclusive = |wish: &Wish| wish.tied.is_some() || wish.operand.role == Role::EarlyDef;
    order.sort_by_key(|&index| (wishes[index].allowed.len(), !is_exclusive(&wishes[index])));
    let (mut read, mut written) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
    for index in order {
        let wish = &wishes[index];
        let is_read = wish.operand.is_use() || is_exclusive(wish);
        let mut free = wish.allowed - RSP;
        if wish.allowed.len() > 1 {
            free -= clobbers;
        }
        if is_read {
            free -= read;
        }
        if !wish.operand.is_use() {
            free -= written;
        }
        let register = (free - COSTLY)
            .first()
            .or((free - RBP).first())
            .or(free.first())?;
        if is_read {
            read |= register;
        }
        if !wish.operand.is_use() {
            written |= register;
            wishes[index].operand.role = Role::Def;
        }
        for sharer in wishes[index].tied.into_iter().chain([index]) {
            wishes[sharer].operand.constraint = Constraint::Fixed(register);
        }
    }
    Some(())
}
