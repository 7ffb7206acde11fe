//! Rewrites a body into the part of the IR that the selector takes.
//!
//! Requires: verified IR.
//!
//! Ensures:
//! - Each value fits a register: a scalar of at most 64 bits, a float, or a vector of 16 bytes (or
//!   with AVX, 32) whose lanes are `i8` to `i64`, `float` or `double`.
//! - Aggregates are flat tuples of such values, and stand only where a function or an instruction
//!   takes or gives several at once. `extractvalue` reads them and a fresh `insertvalue` chain builds
//!   them. A `[2 x i64]` is an `i128`, which the ABI keeps together.
//! - What the IR cannot say of such values, a [`Primitive`] says.
//! - The only constant expressions are fixed offsets from a global or an integer.
//!
//! Each rule is written as simpler IR over any types, which is lowered in turn as it is built. A
//! value of an illegal type is an unplaced row whose operands are its parts.
//!
//! Cost: a scan of the columns if there is nothing to do, and otherwise linear in the output.

mod abi;
mod atomic;
mod build;
mod control;
mod float;
mod integer;
mod intrinsics;
mod legality;
mod memory;
mod parts;
mod primitive;
mod statepoint;
mod vector;

use rustc_hash::FxHashMap;
use std::sync::Arc;

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    Block, Body, Builder, Inst, Module, Opcode, OpcodeTraits, Position, Type, Value,
};
use sheaf_core::store::Sparse;
use sheaf_core::{Error, ErrorKind, Result};
use smallvec::SmallVec;

use self::build::Operation;
use self::legality::{Shape, Target};
use self::parts::Form;
pub use self::primitive::Primitive;
use crate::Features;

/// A function may grow by this many instructions, and by [`GROWTH_FACTOR`] for each that it had.
const MAX_GROWTH: usize = 1 << 21;
const GROWTH_FACTOR: usize = 32;

type Values = SmallVec<Value, 4>;

/// `features` are those of the function itself. Gives the control flow graph of the result.
pub fn run(module: &Module, body: &mut Body, features: Features) -> Result<Arc<Cfg>> {
    let target = Target { module, features };
    if !target.has_work(body) {
        return Ok(Cfg::of(body));
    }
    control::merge_indirect_branches(module, body);
    let cfg = Cfg::of(body);
    let lost_edges = control::empty_unreachable_blocks(body, &cfg);

    let mut legalizer = Legalizer::new(target, body);
    legalizer.lower_parameters();
    for &block in cfg.order() {
        legalizer.lower_block(block);
    }
    let has_new_blocks = !legalizer.tails.is_empty() || !legalizer.result_edges.is_empty();
    legalizer.finish()?;
    Ok(if lost_edges || has_new_blocks {
        Cfg::of(body)
    } else {
        cfg
    })
}

struct Legalizer<'a> {
    module: &'a Module,
    target: Target<'a>,
    /// Adds instructions as they are. The legalizer's own methods lower what they add.
    out: Builder<'a>,
    /// What stands for each original instruction or parameter that was lowered.
    lowered: Sparse<Inst, Option<Value>>,
    /// The original instruction in hand, and the one that follows it.
    source: Option<Inst>,
    following: Option<Inst>,
    /// The original block in hand.
    block: Block,
    /// The block in which each original block now ends, if it was split.
    tails: Sparse<Block, Option<Block>>,
    /// The block that takes apart the result of an original block's `invoke` or `callbr`, and its
    /// successor.
    result_edges: Sparse<Block, Option<(Block, Block)>>,
    /// Each original phi, its block, and the phis of its parts if it was replaced.
    phis: Vec<(Inst, Block, Option<Values>)>,
    /// The hidden parameter of a function whose result does not fit the registers.
    result_buffer: Option<Inst>,
    /// A tail call whose result the next instruction returns as it is.
    forwarded: Option<Value>,
    statepoints: statepoint::Statepoints,
    /// Whether each `atomicrmw` has a user.
    used_updates: Sparse<Inst, bool>,
    expanded_constants: FxHashMap<Value, Value>,
    /// How many instructions the body may come to have.
    budget: usize,
    error: Option<Error>,
}

impl<'a> Legalizer<'a> {
    fn new(target: Target<'a>, body: &'a mut Body) -> Self {
        let (module, block) = (target.module, body.entry());
        let (used_updates, start) = (atomic::used_updates(body), body.start_of(block));
        Self {
            module,
            target,
            budget: MAX_GROWTH + GROWTH_FACTOR * body.inst_bound(),
            out: Builder::new(module, body, start),
            lowered: Sparse::default(),
            source: None,
            following: None,
            block,
            tails: Sparse::default(),
            result_edges: Sparse::default(),
            phis: Vec::new(),
            result_buffer: None,
            forwarded: None,
            statepoints: statepoint::Statepoints::default(),
            used_updates,
            expanded_constants: FxHashMap::default(),
            error: None,
        }
    }

    fn lower_block(&mut self, block: Block) {
        self.block = block;
        if block != self.out.body.entry() {
            self.following = self.out.body.first_inst(block);
        }
        while let Some(inst) = self.following.filter(|_| self.may_go_on()) {
            let body = &mut *self.out.body;
            self.following = body.next_inst(inst);
            if body.opcode(inst) == Opcode::Phi {
                self.start_phi(inst);
                continue;
            }
            if !self.lowered.is_empty() {
                for operand in body.operands_mut(inst) {
                    *operand = resolve(&self.lowered, *operand);
                }
            }
            if !self.target.takes(body, inst) {
                self.start(inst);
                let result = self.lower_original(inst);
                self.lowered
                    .set(inst, Some(result).filter(|&it| it != inst.into()));
            } else if let Some(tail) = self.tails.get(block) {
                body.place(inst, Position::End(tail));
            }
        }
    }

    /// Takes `inst` out of its block, and has new instructions go where it was.
    fn start(&mut self, inst: Inst) {
        self.out.position = match self.tails.get(self.block) {
            Some(tail) => Position::End(tail),
            None => self.out.body.after(inst),
        };
        self.out.body.remove(inst);
        self.out.attribute_to(inst);
        self.source = Some(inst);
        self.expanded_constants.clear();
    }

    fn lower_original(&mut self, inst: Inst) -> Value {
        let (opcode, ty) = (self.out.body.opcode(inst), self.out.body.ty(inst));
        let mut operands = Values::from(self.out.body.operands(inst));
        if !self.check_type(ty) {
            return self.module.poison(ty);
        }
        if opcode == Opcode::LandingPad {
            if self.register_types(ty, Form::Passed).len() > 2 {
                return self.refuse(ty, "a `landingpad` that gives more than two registers");
            }
            return self.keep_receiving(inst);
        }
        for operand in &mut operands {
            if operand.is_constant() && !self.check_type(self.type_of(*operand)) {
                return self.module.poison(ty);
            }
            *operand = self.expand_constant(*operand);
        }
        self.out.body.set_operands(inst, &operands);
        let reaches_memory =
            opcode.is(OpcodeTraits::READS | OpcodeTraits::WRITES | OpcodeTraits::CALL);
        let address = operands
            .get(usize::from(opcode == Opcode::Store))
            .filter(|_| reaches_memory);
        if address.is_some_and(|&it| self.is_short_pointer(self.type_of(it))) {
            return self.refuse(ty, "an access through a 32-bit pointer");
        }
        match opcode {
            _ if self.target.takes(self.out.body, inst) => self.keep(inst),
            Opcode::Return => self.lower_return(inst),
            Opcode::Resume => self.lower_resume(inst),
            Opcode::Switch => self.lower_switch(inst),
            Opcode::AtomicRmw => self.lower_update(inst),
            _ if opcode.is_call() => self.lower_any_call(inst),
            _ => self.lower(Operation {
                opcode,
                ty,
                operands: &operands,
                detail: self.out.body.detail(inst),
                flags: self.out.body.flags(inst),
            }),
        }
    }

    /// Puts an original instruction back.
    fn keep(&mut self, inst: Inst) -> Value {
        self.out.body.place(inst, self.out.position);
        inst.into()
    }

    /// The operands wait for `finish_phi`, since some are defined further on.
    fn start_phi(&mut self, phi: Inst) {
        let ty = self.out.body.ty(phi);
        let mut parts = None;
        if self.target.shape(ty) != Shape::Legal {
            self.start(phi);
            if !self.check_type(ty) {
                return;
            }
            let types = self.register_types(ty, Form::Local);
            let phis: Values = types
                .iter()
                .map(|&ty| self.raw(Opcode::Phi, ty, &[]))
                .collect();
            let whole = self.assemble(ty, Form::Local, &mut phis.iter().copied());
            self.lowered.set(phi, Some(whole));
            parts = Some(phis);
        }
        self.phis.push((phi, self.block, parts));
    }

    fn finish_phi(&mut self, phi: Inst, block: Block, parts: Option<&[Value]>) {
        let mut entries = vec![Values::new(); parts.map_or(0, <[Value]>::len)];
        for index in (0..self.out.body.operands(phi).len()).step_by(2) {
            let mut value = resolve(&self.lowered, self.out.body.operand(phi, index));
            let from = self
                .out
                .body
                .operand(phi, index + 1)
                .as_block()
                .expect("a block");
            let from = match self.result_edges.get(from) {
                Some((edge, target)) if target == block => edge,
                _ => self.tails.get(from).unwrap_or(from),
            };
            if parts.is_some() || !self.target.takes_operand(value) {
                let terminator = self.out.body.terminator(from);
                self.out.position = Position::Before(terminator);
                self.out.attribute_to(terminator);
                self.expanded_constants.clear();
                value = self.expand_constant(value);
            }
            if parts.is_some() {
                for (list, part) in entries.iter_mut().zip(self.flatten(value, Form::Local)) {
                    list.extend([part, from.into()]);
                }
            } else {
                self.out.body.operands_mut(phi)[index..][..2]
                    .copy_from_slice(&[value, from.into()]);
            }
        }
        for (part, list) in parts.unwrap_or_default().iter().zip(&entries) {
            self.out
                .body
                .set_operands(part.as_inst().expect("a phi"), list);
        }
    }

    fn finish(mut self) -> Result<()> {
        for (phi, block, parts) in std::mem::take(&mut self.phis) {
            if self.may_go_on() {
                self.source = Some(phi);
                self.finish_phi(phi, block, parts.as_deref());
            }
        }
        if let Some(error) = self.error {
            return Err(error);
        }
        let body = self.out.body;
        if let Some(buffer) = self.result_buffer {
            body.place(buffer, body.start_of(body.entry()));
        }
        if body.tracks_references {
            for inst in body.rows() {
                body.set_base(inst, body.base(inst).map(|it| resolve(&self.lowered, it)));
            }
        }
        for record in body.debug_records_mut() {
            for value in record.values.iter_mut().flatten() {
                *value = resolve(&self.lowered, *value);
            }
        }
        body.sweep_debug_records();
        Ok(())
    }

    /// Notes that `what` cannot be compiled, and gives a stand-in for the result.
    #[cold]
    fn refuse(&mut self, ty: Type, what: impl std::fmt::Display) -> Value {
        if self.error.is_none() {
            let message = format!("{what} is not supported");
            let (kind, body) = (ErrorKind::Unsupported, &*self.out.body);
            self.error = Some(Error::in_body(
                kind,
                self.module,
                body,
                self.source,
                message,
            ));
        }
        self.module.poison(ty)
    }

    #[inline]
    fn may_go_on(&mut self) -> bool {
        if self.out.body.inst_bound() > self.budget {
            self.refuse(
                Type::I1,
                "splitting wide values into over two million instructions",
            );
        }
        self.error.is_none()
    }

    fn check_type(&mut self, ty: Type) -> bool {
        let objection = self.target.objection(ty);
        objection.map(|what| self.refuse(ty, what)).is_none()
    }
}

#[inline]
fn resolve(lowered: &Sparse<Inst, Option<Value>>, value: Value) -> Value {
    value
        .as_inst()
        .and_then(|inst| lowered.get(inst))
        .unwrap_or(value)
}
