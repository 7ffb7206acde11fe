//! The verifier. What it accepts, every pass and the back end may trust.
//!
//! Ensures: each fault is reported, though at most one for an instruction's own types.
//! Cost: one walk over the instructions, and the dominator tree.

mod flow;
mod instructions;
pub mod rules;

use std::fmt::Display;

use self::flow::Flow;
use crate::ir::{Block, Body, Inst, Module, Opcode, Type, Value};
use crate::store::BitSet;
use crate::{Error, ErrorKind};

/// The faults of everything but the bodies.
pub fn module(_module: &Module) -> Vec<Error> {
    Vec::new()
}

/// The faults of one body.
pub fn body(module: &Module, body: &Body) -> Vec<Error> {
    let mut verifier = Verifier::new(module, body);
    if verifier.check_skeleton() {
        verifier.check_blocks(&Flow::new(body));
    }
    verifier.faults
}

/// The first fault of type in a body that a reader could not finish.
pub(crate) fn first_type_fault(module: &Module, body: &Body) -> Option<Error> {
    let mut verifier = Verifier::new(module, body);
    let is_faulty = |&inst: &Inst| {
        body.opcode(inst) != Opcode::Placeholder && !verifier.check_instruction(inst)
    };
    body.all_insts().find(is_faulty)?;
    verifier.faults.pop()
}

struct Verifier<'a> {
    module: &'a Module,
    body: &'a Body,
    faults: Vec<Error>,
    exception_type: Option<Type>,
    landing_pads: BitSet<Block>,
}

impl<'a> Verifier<'a> {
    fn new(module: &'a Module, body: &'a Body) -> Self {
        Self {
            module,
            body,
            faults: Vec::new(),
            exception_type: None,
            landing_pads: BitSet::default(),
        }
    }

    #[cold]
    fn report(&mut self, inst: Option<Inst>, message: impl Display) {
        let kind = ErrorKind::Malformed;
        (self.faults).push(Error::in_body(kind, self.module, self.body, inst, message));
    }

    /// Naming a value takes a walk over the body, so only the first few faults have names.
    fn value_name(&self, value: Value) -> String {
        const NAMED_FAULTS: usize = 20;
        match self.faults.len() {
            ..NAMED_FAULTS => format!(
                "`{}`",
                crate::text::value_name(self.module, self.body, value)
            ),
            _ => "an operand".into(),
        }
    }

    #[inline(always)]
    fn check_instruction(&mut self, inst: Inst) -> bool {
        let checked = instructions::check_types(self.module, self.body, inst);
        checked
            .map_err(|message| self.report(Some(inst), message))
            .is_ok()
    }

    fn check_constant(&mut self, _inst: Inst, _value: Value) {}
}
