//! What both ways of describing safepoints need first: the calls as they will be made, plain
//! references only, and their bases.

use std::sync::Arc;

use bumpalo::Bump;
use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    AttributeList, Body, Builder, Flags, GcStrategy, Inst, Intrinsic, Module, Name, Opcode, Type,
    Value,
};
use sheaf_core::{Error, ErrorKind, Result};

use super::bases::Bases;
use super::{edges, is_safepoint, rematerialize, scalarize};
use crate::{Options, deopt, edit};

/// What one walk over a function finds.
#[derive(Default)]
pub(super) struct Survey {
    pub safepoints: Vec<Inst>,
    deoptimizations: Vec<Inst>,
    /// The calls that are rewritten in terms of a base.
    base_users: Vec<Inst>,
    has_compounds: bool,
    has_merged_bases: bool,
}

/// One function of a strategy.
#[derive(Clone, Copy)]
pub(super) struct Managed<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub strategy: &'a GcStrategy,
    pub arena: &'a Bump,
}

impl Survey {
    pub(super) fn has_work(&self) -> bool {
        !self.safepoints.is_empty() || !self.base_users.is_empty()
    }

    /// Whether it takes [`Managed::find_bases`] to describe the safepoints.
    pub(super) fn needs_bases(&self) -> bool {
        self.has_compounds || self.has_merged_bases || !self.base_users.is_empty()
    }
}

impl Managed<'_> {
    pub(super) fn is_reference(&self, ty: Type) -> bool {
        self.strategy.is_reference(&self.module.types, ty)
    }

    pub(super) fn survey(&self, body: &Body) -> Result<Survey> {
        let (module, strategy) = (self.module, self.strategy);
        let is_compound = |inst| scalarize::is_compound(module, strategy, body.ty(inst));
        let mut survey = Survey {
            has_compounds: body.parameters().any(is_compound),
            ..Survey::default()
        };
        for inst in body.all_insts() {
            let opcode = body.opcode(inst);
            survey.has_compounds |= is_compound(inst);
            if self.is_reference(body.ty(inst)) {
                survey.has_merged_bases |= Bases::are_merged(module, body, strategy, inst);
            }
            if matches!(opcode, Opcode::ExtractValue | Opcode::ExtractElement) {
                let source = module.type_of(body, body.operand(inst, 0));
                survey.has_compounds |= scalarize::is_compound(module, strategy, source);
            } else if opcode.is_call() {
                self.survey_call(body, inst, &mut survey)?;
            }
        }
        Ok(survey)
    }

    fn survey_call(&self, body: &Body, call: Inst, survey: &mut Survey) -> Result<()> {
        let intrinsic = self.module.intrinsic(body, call);
        if let Some(Intrinsic::GcPointerBase | Intrinsic::GcPointerOffset) = intrinsic {
            survey.base_users.push(call);
        }
        if !is_safepoint(self.module, body, call) {
            return Ok(());
        }
        let lacks_state =
            self.options.requires_deopt_state && body.bundle(call, Name::DEOPT).is_none();
        match intrinsic {
            Some(Intrinsic::Deoptimize) => survey.deoptimizations.push(call),
            // An optimizer may have made this copy, and could not give it state. It stays a leaf.
            Some(_) if lacks_state => return Ok(()),
            Some(_) => survey.base_users.push(call),
            None if lacks_state => return Err(self.missing_state(body, call)),
            None => {}
        }
        survey.safepoints.push(call);
        Ok(())
    }

    fn missing_state(&self, body: &Body, call: Inst) -> Error {
        let module = self.module;
        let what = match body.callee(call).as_global() {
            Some(callee) => format!("the call of {}", module.display_global(callee)),
            None => "an indirect call".into(),
        };
        let message = format!(
            "{what} is a safepoint with no deopt state; \
             give it a \"deopt\" bundle or mark it \"gc-leaf-function\""
        );
        Error::in_body(ErrorKind::Malformed, module, body, Some(call), message)
    }

    pub(super) fn lower_deoptimizations(&self, body: &mut Body, survey: &Survey) {
        deopt::lower::call_runtime(self.module, body, &survey.deoptimizations);
    }

    pub(super) fn rematerialize(&self, body: &mut Body) {
        let threshold = self.options.rematerialization_threshold;
        rematerialize::run(self.module, body, self.strategy, threshold, self.arena);
    }

    /// Removes unreachable code, and its calls from the survey. If `isolates_invokes`, the edges
    /// of every `invoke` get blocks of their own.
    pub(super) fn find_bases(
        &self,
        body: &mut Body,
        survey: &mut Survey,
        isolates_invokes: bool,
    ) -> Result<(Arc<Cfg>, Bases)> {
        let module = self.module;
        let mut cfg = edit::remove_unreachable(body);
        survey.safepoints.retain(|&it| body.is_placed(it));
        survey.base_users.retain(|&it| body.is_placed(it));
        if (isolates_invokes || survey.has_compounds) && edges::isolate_invokes(module, body, &cfg)
        {
            cfg = Cfg::of(body);
        }
        if survey.has_compounds {
            scalarize::run(module, body, self.strategy, &cfg)?;
        }
        self.rematerialize(body);
        let mut bases = Bases::infer(module, body, self.strategy, &cfg);
        for &call in &survey.base_users {
            self.use_base(body, &bases, call);
        }
        bases.resolve(body);
        body.sweep();
        Ok((cfg, bases))
    }

    fn use_base(&self, body: &mut Body, bases: &Bases, call: Inst) {
        let module = self.module;
        let intrinsic = module.intrinsic(body, call);
        let arguments = Vec::from(body.arguments(call));
        let builder = &mut Builder::before(module, body, call);
        let base_of =
            |builder: &Builder<'_>, pointer| match self.is_reference(builder.type_of(pointer)) {
                true => bases.of(module, pointer),
                false => module.zero(builder.type_of(pointer)),
            };
        let base = base_of(builder, arguments[0]);
        let name = match intrinsic {
            Some(Intrinsic::GcPointerBase) => {
                let base = builder.cast(Opcode::AddrSpaceCast, base, builder.body.ty(call));
                return body.replace(call, base);
            }
            Some(Intrinsic::GcPointerOffset) => {
                let offset = offset_from(builder, base, arguments[0]);
                return body.replace(call, offset);
            }
            Some(Intrinsic::AtomicMemcpy) => "memcpy",
            _ => "memmove",
        };

        // A long copy may stop for the collector, so it is given what it needs to go on.
        let source_base = base_of(builder, arguments[1]);
        let parts = [
            base,
            offset_from(builder, base, arguments[0]),
            source_base,
            offset_from(builder, source_base, arguments[1]),
            arguments[2],
        ];
        let element = module.as_int(arguments[3]).expect("a constant size");
        let symbol = format!("__llvm_{name}_element_unordered_atomic_safepoint_{element}");
        let parameters = parts.map(|it| builder.type_of(it));
        let mut details = *body.call(call);
        details.function_type = module.types.function(Type::VOID, &parameters, false);
        let function = module.attributes[details.attributes].function;
        details.attributes = (module.attributes).with_function(AttributeList::EMPTY, function);
        // Calls differ in their types, so the declaration has none of them.
        let runtime =
            module.declare_function(symbol, module.types.function(Type::VOID, &[], false));
        body.redirect_call(call, details, runtime.into(), &parts);
        *body.flags_mut(call) -= Flags::TAIL;
    }
}

fn offset_from(builder: &mut Builder<'_>, base: Value, derived: Value) -> Value {
    let [base, derived] = [base, derived].map(|it| builder.cast(Opcode::PtrToInt, it, Type::I64));
    builder.binary(Opcode::Sub, derived, base)
}
