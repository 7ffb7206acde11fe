//! The verifier. What it accepts, every pass and the back end may trust.
//!
//! Ensures: every faulty global and instruction is reported, though not each fault of one.
//! Cost: one walk over the instructions, and the dominator tree.

mod attributes;
mod calls;
mod constants;
mod constraints;
mod flow;
mod globals;
mod instructions;
mod intrinsics;
mod metadata;
mod properties;
mod restricted;
pub mod rules;
mod safepoints;

use std::fmt::Display;

use rustc_hash::FxHashSet;

pub use self::attributes::admits;
use self::constants::Constants;
use self::flow::Flow;
pub(crate) use self::properties::check_data_layout;
use self::rules::Rule;
use crate::ir::{Block, Body, Flags, Global, Inst, Metadata, Module, Type, Value};
use crate::store::BitSet;
use crate::{Error, ErrorKind, Origin};

/// The faults of everything but the bodies.
pub fn module(module: &Module) -> Vec<Error> {
    let mut globals = globals::Globals::new(module);
    let mut faults = Vec::new();
    for global in module.globals.in_order(&module.names) {
        if let Err(message) = globals.check(global) {
            let message = format!("in {}: {message}", module.display_global(global));
            faults.push(Error::malformed(module.globals[global].origin, message));
        }
    }
    let unplaced = |message| Error::malformed(Origin::UNKNOWN, message);
    faults.extend(
        properties::check_named_metadata(module)
            .into_iter()
            .map(unplaced),
    );
    faults
}

/// The faults of one body.
pub fn body(module: &Module, body: &Body) -> Vec<Error> {
    let mut verifier = Verifier::new(module, body);
    if !verifier.check_skeleton() {
        return verifier.faults;
    }
    let flow = Flow::new(body);
    verifier.flow = Some(&flow);
    verifier.check_blocks(&flow);
    verifier.check_restricted_values();
    if let Err(message) =
        metadata::check_global_attachments(module, &module.globals[body.function()])
    {
        verifier.report(None, message);
    }
    for record in body.debug_records() {
        let checked = verifier.check_debug_record(record);
        verifier.note(record.before, checked);
    }
    verifier.faults
}

/// The first fault of type in a body that a reader could not finish.
pub(crate) fn first_type_fault(module: &Module, body: &Body) -> Option<Error> {
    body.all_insts().find_map(|inst| {
        let message = instructions::check_types(module, body, inst).err()?;
        Some(Error::in_body(
            ErrorKind::Malformed,
            module,
            body,
            Some(inst),
            message,
        ))
    })
}

/// The state of one body's check. Each file of this module adds the methods for some rules.
struct Verifier<'a> {
    module: &'a Module,
    body: &'a Body,
    /// Present once the blocks are known to form a graph.
    flow: Option<&'a Flow>,
    faults: Vec<Error>,
    constants: Constants,
    exception_type: Option<Type>,
    landing_pads: BitSet<Block>,
    sound_intrinsics: FxHashSet<Global>,
    used_setups: BitSet<Inst>,
    has_escape: bool,
    has_swift_error_slot: bool,
    last_location: Option<Metadata>,
    sound_scopes: FxHashSet<Metadata>,
    sound_tags: FxHashSet<Metadata>,
    sound_nodes: metadata::SoundNodes,
    walk_count: u32,
}

impl<'a> Verifier<'a> {
    fn new(module: &'a Module, body: &'a Body) -> Self {
        Self {
            module,
            body,
            flow: None,
            faults: Vec::new(),
            constants: Constants::default(),
            exception_type: None,
            landing_pads: BitSet::default(),
            sound_intrinsics: FxHashSet::default(),
            used_setups: BitSet::default(),
            has_escape: false,
            has_swift_error_slot: false,
            last_location: None,
            sound_tags: FxHashSet::default(),
            sound_scopes: FxHashSet::default(),
            sound_nodes: Default::default(),
            walk_count: 0,
        }
    }

    #[cold]
    fn report(&mut self, inst: Option<Inst>, message: impl Display) {
        let kind = ErrorKind::Malformed;
        (self.faults).push(Error::in_body(kind, self.module, self.body, inst, message));
    }

    /// Reports a rule if it is broken, and says whether it holds.
    #[inline(always)]
    fn note(&mut self, inst: Inst, rule: Rule) -> bool {
        rule.map_err(|message| self.report(Some(inst), message))
            .is_ok()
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

    /// All that does not depend on where the instruction stands. Says whether its types are right.
    #[inline(always)]
    fn check_instruction(&mut self, inst: Inst) -> bool {
        let body = self.body;
        if !self.note(inst, instructions::check_types(self.module, body, inst)) {
            return false;
        }
        if body.opcode(inst).is_call() {
            self.check_call(inst);
        }
        self.has_swift_error_slot |= body.flags(inst).contains(Flags::SWIFTERROR);
        for &attachment in body.attachments(inst) {
            let checked = self.check_attachment(inst, attachment);
            self.note(inst, checked);
        }
        if let Some(location) = body.location(inst) {
            let checked = self.check_location(location);
            self.note(inst, checked);
        }
        true
    }
}
