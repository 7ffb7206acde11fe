//! Deoptimization, statepoints, stack maps and preallocated calls.

use super::Verifier;
use super::rules::{Rule, require};
use crate::ir::{
    AttributeKind, FunctionType, Inst, Intrinsic, MemoryEffects, Name, Opcode, Type, Value,
};

/// The arguments of a statepoint before those of its callee.
const STATEPOINT_HEADER: usize = 5;

impl<'a> Verifier<'a> {
    /// `llvm.experimental.deoptimize` and `llvm.experimental.guard`.
    pub(super) fn check_deoptimization(&self, inst: Inst, intrinsic: Intrinsic) -> Rule {
        let (module, body, stem) = (self.module, self.body, intrinsic.stem());
        let has_state = body.bundle(inst, Name::DEOPT).is_some();
        require!(has_state, "`llvm.{stem}` needs a `\"deopt\"` bundle");
        if intrinsic == Intrinsic::Guard {
            return Ok(());
        }
        let own = module
            .types
            .signature(module.globals[body.function()].value_type);
        require!(
            body.ty(inst) == own.result,
            "`llvm.{stem}` must have its caller's result type"
        );
        let next = body
            .next_inst(inst)
            .filter(|&it| body.opcode(it) == Opcode::Return);
        let next = next.ok_or_else(|| format!("a `ret` must follow `llvm.{stem}`"))?;
        require!(
            body.operands(next).iter().all(|&it| it == inst.into()),
            "the `ret` after `llvm.{stem}` must return its result"
        );
        Ok(())
    }

    pub(super) fn require_collector(&self, intrinsic: Intrinsic) -> Rule {
        let has_strategy = self.module.function(self.body.function()).gc.is_some();
        require!(
            has_strategy,
            "`llvm.{}` needs a function that has a `gc`",
            intrinsic.stem()
        );
        Ok(())
    }

    /// The type of the function that a statepoint calls.
    fn wrapped_type(&self, statepoint: Inst) -> Option<&'a FunctionType> {
        let module = self.module;
        let list = &module.attributes[self.body.call(statepoint).attributes];
        let ty = module
            .attributes
            .ty(list.parameter(2), AttributeKind::ElementType)?;
        module.types.as_function(ty)
    }

    pub(super) fn check_statepoint(&self, inst: Inst) -> Rule {
        let (module, body) = (self.module, self.body);
        self.require_collector(Intrinsic::Statepoint)?;
        let (header, rest) = body.arguments(inst).split_at(STATEPOINT_HEADER);
        let list = &module.attributes[body.call(inst).attributes];
        let effects = module.attributes.int(list.function, AttributeKind::Memory);
        require!(
            effects
                .map(MemoryEffects::from_attribute)
                .is_none_or(|it| it.contains(MemoryEffects::WRITES_OTHER)),
            "a statepoint may write any memory, so it cannot promise otherwise"
        );
        let number = |index: usize| module.as_int(header[index]).unwrap_or(-1);
        require!(
            number(1) >= 0,
            "a statepoint cannot reserve a negative number of bytes"
        );
        require!(
            (0..=3).contains(&number(4)),
            "a statepoint has no flags above 3"
        );
        let callee = self.wrapped_type(inst);
        let callee =
            callee.ok_or("a statepoint's callee needs `elementtype` with its function type")?;

        let (count, wanted) = (number(3), callee.parameters.len());
        require!(
            count == wanted as i64 || callee.variadic && count > wanted as i64,
            "this statepoint passes {count} arguments to a function that takes {wanted}"
        );
        let parts = rest.split_at_checked(count as usize);
        let is_end =
            |end: &[Value]| end.len() == 2 && end.iter().all(|&it| module.as_int(it) == Some(0));
        let Some((arguments, _)) = parts.filter(|(_, end)| is_end(end)) else {
            return Err("a statepoint must end with its callee's arguments and two zeros".into());
        };
        for (index, &argument) in arguments.iter().enumerate() {
            let set = list.parameter(STATEPOINT_HEADER + index);
            let fits = match callee.parameters.get(index) {
                Some(&ty) => ty == self.type_of(argument),
                None => !module.attributes.has(set, AttributeKind::StructRet),
            };
            require!(
                fits,
                "argument {index} does not suit the statepoint's callee"
            );
        }
        Ok(())
    }

    /// The statepoint that `token` stands for, or `None` in code that is dead.
    fn statepoint_of(&self, token: Value, intrinsic: Intrinsic) -> Rule<Option<Inst>> {
        let body = self.body;
        if self.module.is_undefined(token) {
            return Ok(None);
        }
        let pad = (body.defined_by(token, Opcode::LandingPad))
            .filter(|_| intrinsic == Intrinsic::GcRelocate);
        let source = match pad.and_then(|pad| Some(self.flow?.predecessors(body.block_of(pad)?))) {
            Some(&[from]) => body.terminator(from).into(),
            Some(_) => {
                return Err("a `landingpad` with relocations must have one predecessor".into());
            }
            None => token,
        };
        let statepoint = self.calls(source, Intrinsic::Statepoint);
        require!(
            statepoint.is_some(),
            "`llvm.{}` needs a statepoint's token",
            intrinsic.stem()
        );
        Ok(statepoint)
    }

    pub(super) fn check_gc_result(&self, inst: Inst) -> Rule {
        self.require_collector(Intrinsic::GcResult)?;
        let statepoint = self.statepoint_of(self.body.arguments(inst)[0], Intrinsic::GcResult)?;
        let callee = statepoint.and_then(|it| self.wrapped_type(it));
        require!(
            callee.is_none_or(|it| it.result == self.body.ty(inst)),
            "a `gc.result` must have the result type of the statepoint's callee"
        );
        Ok(())
    }

    pub(super) fn check_relocation(&self, inst: Inst) -> Rule {
        let (module, body, types) = (self.module, self.body, &self.module.types);
        let (ty, arguments) = (body.ty(inst), body.arguments(inst));
        let is_pointer = |ty| types.is_pointer(types.scalar_of(ty));
        require!(
            is_pointer(ty),
            "a `gc.relocate` must give a pointer or a vector of them"
        );
        let Some(statepoint) = self.statepoint_of(arguments[0], Intrinsic::GcRelocate)? else {
            return Ok(());
        };
        let live = body.bundle(statepoint, Name::GC_LIVE).unwrap_or_default();
        let type_at = |index| {
            let value = module
                .as_unsigned(index)
                .and_then(|it| live.get(it as usize));
            let value = value.ok_or("a `gc.relocate` points past the end of `\"gc-live\"`")?;
            Rule::Ok(self.type_of(*value))
        };
        let (base, derived) = (type_at(arguments[1])?, type_at(arguments[2])?);
        require!(
            is_pointer(base) && is_pointer(derived),
            "only pointers can be relocated"
        );
        require!(
            derived == ty,
            "a `gc.relocate` cannot change its value's shape or address space"
        );
        Ok(())
    }

    /// Whether `user` relocates on the unwind edge of `invoke` with the invoke's own token. That
    /// is the only way to say it when the landing pad gives an exception and not a token.
    pub(super) fn relocates_while_unwinding(&self, user: Inst, invoke: Inst) -> bool {
        let body = self.body;
        self.calls(user.into(), Intrinsic::GcRelocate).is_some()
            && body.opcode(invoke) == Opcode::Invoke
            && body.ty(invoke) == Type::TOKEN
            && body.block_of(user).is_some_and(|block| {
                block == body.invoke_targets(invoke)[1]
                    && self
                        .flow
                        .is_some_and(|flow| flow.predecessors(block).len() == 1)
            })
    }

    pub(super) fn check_patchpoint(&self, inst: Inst) -> Rule {
        let (header, rest) = self.body.arguments(inst).split_at(4);
        let count = self.module.as_unsigned(header[3]).unwrap_or(u64::MAX);
        require!(
            count <= rest.len() as u64,
            "this patchpoint has fewer than {count} arguments"
        );
        require!(
            self.body.call(inst).convention != crate::ir::Convention::ANY_REGISTER
                || !self.module.types.is_aggregate(self.body.ty(inst)),
            "an `anyregcc` patchpoint cannot give an aggregate"
        );
        Ok(())
    }

    /// The set-up that gives `token`, and how many arguments it makes room for.
    fn setup_of(&self, token: Value) -> Rule<(Inst, u64)> {
        let setup = self.calls(token, Intrinsic::PreallocatedSetup);
        let setup = setup.ok_or("this token must come from `llvm.call.preallocated.setup`")?;
        let count = self
            .body
            .arguments(setup)
            .first()
            .and_then(|&it| self.module.as_unsigned(it));
        Ok((
            setup,
            count.ok_or("the set-up of this token has no constant count")?,
        ))
    }

    /// `llvm.call.preallocated.arg` and `llvm.call.preallocated.teardown`.
    pub(super) fn check_preallocated_use(&self, inst: Inst) -> Rule {
        let (module, body) = (self.module, self.body);
        let (_, count) = self.setup_of(body.arguments(inst)[0])?;
        if let [_, index] = *body.arguments(inst) {
            require!(
                module.as_unsigned(index) < Some(count),
                "the set-up has only {count} arguments"
            );
            require!(
                module
                    .attributes
                    .function_has(body.call(inst).attributes, AttributeKind::Preallocated),
                "`llvm.call.preallocated.arg` needs a `preallocated` attribute with the type"
            );
        }
        Ok(())
    }

    /// A call whose `"preallocated"` bundle holds `token`.
    pub(super) fn check_preallocated_call(&mut self, inst: Inst, token: Value) -> Rule {
        let (module, body) = (self.module, self.body);
        let (setup, count) = self.setup_of(token)?;
        require!(
            self.used_setups.insert(setup),
            "only one call may use each preallocated set-up"
        );
        let is_preallocated = |&index: &usize| {
            let sets = module.argument_attributes(body, inst, index);
            sets.into_iter()
                .any(|set| module.attributes.has(set, AttributeKind::Preallocated))
        };
        let found = (0..body.arguments(inst).len())
            .filter(is_preallocated)
            .count() as u64;
        require!(
            found > 0,
            "a call with a `\"preallocated\"` bundle needs such an argument"
        );
        require!(
            found == count,
            "the set-up is for {count} arguments, but this call has {found}"
        );
        Ok(())
    }
}
