//! Calls: arguments, attributes, bundles, `musttail` and inline assembly.

use super::Verifier;
use super::attributes::{self, keyword, kinds};
use super::instructions::check_fast_math;
use super::rules::{Rule, require};
use crate::debug_info::DebugKind;
use crate::ir::AttributeKind::{self, *};
use crate::ir::{
    AttributeList, AttributeSet, Constant, Convention, Flags, FunctionInfo, FunctionType,
    InlineAssembly, Inst, Intrinsic, Name, Opcode, Type, TypeData, Value,
};
use crate::store::Handle;
use crate::text::type_name;

/// The attributes that decide where an argument is passed.
const PLACING: u128 = kinds(&[
    AlignStack,
    ByRef,
    ByVal,
    InAlloca,
    InReg,
    Preallocated,
    StructRet,
    SwiftAsync,
    SwiftError,
    SwiftSelf,
]);

impl Verifier<'_> {
    #[inline(never)]
    pub(super) fn check_call(&mut self, inst: Inst) {
        let (module, body) = (self.module, self.body);
        let (call, callee) = (body.call(inst), body.callee(inst));
        let function = callee
            .as_global()
            .and_then(|it| module.globals[it].as_function());
        let intrinsic = function.and_then(|it| it.intrinsic);
        let Some(signature) = module.types.as_function(call.function_type) else {
            return self.report(Some(inst), "a call needs a function type");
        };
        if !self.note(inst, self.check_arguments(inst, signature, intrinsic)) {
            return;
        }
        if call.attributes != AttributeList::EMPTY {
            self.note(inst, self.check_call_attributes(inst, signature, function));
        }
        if call.has_bundles() {
            let checked = self.check_bundles(inst);
            self.note(inst, checked);
        }
        if body.flags(inst).contains(Flags::MUSTTAIL) {
            self.note(inst, self.check_must_tail(inst, signature, intrinsic));
        }
        if let Some(intrinsic) = intrinsic {
            let checked = self.check_intrinsic(inst, intrinsic);
            self.note(inst, checked);
        } else if let Some(Constant::Assembly(assembly)) = module.interned(callee) {
            self.note(inst, self.check_assembly(inst, assembly, signature));
        } else if body.opcode(inst) == Opcode::CallBranch {
            self.report(Some(inst), "a `callbr` must call inline assembly");
        }
    }

    #[inline(always)]
    fn check_arguments(
        &self,
        inst: Inst,
        signature: &FunctionType,
        intrinsic: Option<Intrinsic>,
    ) -> Rule {
        let (module, body) = (self.module, self.body);
        let name = |ty| type_name(module, ty);
        let (callee, arguments) = (body.callee(inst), body.arguments(inst));
        require!(
            module.types.is_pointer(self.type_of(callee)),
            "a callee must be a pointer"
        );
        require!(
            body.ty(inst) == signature.result,
            "a call must have its callee's result type"
        );
        let (count, wanted) = (arguments.len(), signature.parameters.len());
        require!(
            count == wanted || signature.variadic && count > wanted,
            "this passes {count} arguments to a function that takes {wanted}"
        );
        require!(
            intrinsic.is_some() || signature.result != Type::TOKEN,
            "only an intrinsic can give a `token`"
        );
        for (index, &argument) in arguments.iter().enumerate() {
            let ty = self.type_of(argument);
            let wanted = signature.parameters.get(index).copied().unwrap_or(ty);
            if ty == wanted && ty.is_common_scalar() {
                continue;
            }
            require!(
                ty == wanted && ty != Type::LABEL
                    || wanted == Type::METADATA && argument.as_inst().is_some(),
                "argument {index} is a `{}`, but the parameter is a `{}`",
                name(ty),
                name(wanted)
            );
            require!(
                intrinsic.is_some() || !matches!(wanted, Type::TOKEN | Type::METADATA),
                "only an intrinsic can take a `{}`",
                name(wanted)
            );
            let node = argument
                .as_metadata()
                .and_then(|it| module.metadata.as_debug(it));
            require!(
                node.is_none_or(|it| it.kind != DebugKind::ArgList),
                "a `!DIArgList` is only for debug records"
            );
            if ty == Type::TOKEN && self.calls(argument, Intrinsic::Statepoint).is_some() {
                let is_projection =
                    matches!(intrinsic, Some(Intrinsic::GcResult | Intrinsic::GcRelocate));
                require!(
                    is_projection,
                    "a statepoint's token is only for `gc.result` and `gc.relocate`"
                );
            }
        }
        check_fast_math(module, body, inst)
    }

    /// The call to `intrinsic` that gives `value`.
    pub(super) fn calls(&self, value: Value, intrinsic: Intrinsic) -> Option<Inst> {
        (value.as_inst()).filter(|&inst| self.module.intrinsic(self.body, inst) == Some(intrinsic))
    }

    fn check_call_attributes(
        &self,
        inst: Inst,
        signature: &FunctionType,
        function: Option<&FunctionInfo>,
    ) -> Rule {
        let (module, body) = (self.module, self.body);
        let (list, arguments) = (
            &module.attributes[body.call(inst).attributes],
            body.arguments(inst),
        );
        let own = attributes::check_function_set(module, list.function, &signature.parameters)?;
        let types = arguments.iter().map(|&argument| self.type_of(argument));
        let passed = attributes::check_list(module, list, signature, types)?;
        let special = kinds(&[
            ElementType,
            ImmArg,
            InAlloca,
            Preallocated,
            StructRet,
            SwiftError,
        ]);
        if own & kinds(&[Preallocated, Speculatable]) == 0 && passed & special == 0 {
            return Ok(());
        }

        let intrinsic = function.and_then(|it| it.intrinsic);
        let declared =
            &module.attributes[function.map_or(AttributeList::EMPTY, |it| it.attributes)];
        require!(
            own & kinds(&[Preallocated]) == 0 || intrinsic == Some(Intrinsic::PreallocatedArg),
            "only a call to `llvm.call.preallocated.arg` can itself be `preallocated`"
        );
        let is_speculatable = || match intrinsic {
            Some(intrinsic) => intrinsic.may_be_speculatable(),
            None => module.attributes.has(declared.function, Speculatable),
        };
        require!(
            own & kinds(&[Speculatable]) == 0 || is_speculatable(),
            "a call can only be `speculatable` if its callee is"
        );
        for (index, (&set, &argument)) in list.parameters.iter().zip(arguments).enumerate() {
            let has = |kind| module.attributes.has(set, kind);
            let is_assembly = matches!(
                module.interned(body.callee(inst)),
                Some(Constant::Assembly(_))
            );
            require!(
                !has(ElementType) || intrinsic.is_some() || is_assembly,
                "`elementtype` is only for intrinsics and inline assembly"
            );
            require!(
                !has(ImmArg)
                    || intrinsic.is_some_and(|it| it != Intrinsic::Other)
                    || module.attributes.has(declared.parameter(index), ImmArg),
                "`immarg` is only for the parameters of intrinsics that have it"
            );
            require!(
                !has(StructRet)
                    || index < signature.parameters.len()
                    || intrinsic == Some(Intrinsic::Statepoint),
                "a variadic argument cannot be `sret`"
            );
            let slot = body.defined_by(argument, Opcode::Alloca);
            let is_marked = |flag| slot.is_none_or(|it| body.flags(it).contains(flag));
            require!(
                !has(InAlloca) || is_marked(Flags::INALLOCA),
                "the slot of an `inalloca` argument must be `inalloca` too"
            );
            let is_error_slot = || match body.defined_by(argument, Opcode::Parameter) {
                Some(parameter) => {
                    let list = &module.attributes[module.function(body.function()).attributes];
                    module
                        .attributes
                        .has(list.parameter(parameter.index()), SwiftError)
                }
                None => slot.is_some() && is_marked(Flags::SWIFTERROR),
            };
            require!(
                !has(SwiftError) || is_error_slot(),
                "a `swifterror` argument must be a `swifterror` slot or parameter"
            );
            let has_bundle = || body.bundle(inst, Name::PREALLOCATED).is_some();
            require!(
                !has(Preallocated) || has_bundle() != body.flags(inst).contains(Flags::MUSTTAIL),
                "a `preallocated` argument needs either a `\"preallocated\"` bundle or `musttail`"
            );
        }
        Ok(())
    }

    fn check_bundles(&mut self, inst: Inst) -> Rule {
        const SINGLE: [&str; 10] = [
            "deopt",
            "gc-live",
            "gc-transition",
            "preallocated",
            "funclet",
            "kcfi",
            "ptrauth",
            "cfguardtarget",
            "convergencectrl",
            "clang.arc.attachedcall",
        ];
        let (module, body) = (self.module, self.body);
        let (mut seen, mut setup) = (0u32, None);
        for bundle in body.bundles(inst) {
            let tag = &module.names[bundle.tag];
            if let Some(index) = SINGLE.iter().position(|it| it.as_bytes() == tag) {
                require!(
                    seen >> index & 1 == 0,
                    "a call can have only one `\"{}\"` bundle",
                    SINGLE[index]
                );
                seen |= 1 << index;
            }
            require!(
                bundle.operands.iter().all(|it| it.as_block().is_none()),
                "a bundle cannot hold a block"
            );
            match (tag, bundle.operands) {
                (b"preallocated", &[token]) => setup = Some(token),
                (b"kcfi", &[hash]) if module.as_int(hash).is_some() => {
                    require!(
                        self.type_of(hash) == Type::I32,
                        "a `\"kcfi\"` hash must be an `i32`"
                    );
                }
                (b"cfguardtarget" | b"convergencectrl" | b"clang.arc.attachedcall", [_]) => {}
                (b"funclet", _) => {
                    return Err("a `\"funclet\"` bundle needs a funclet's pad".into());
                }
                (b"preallocated" | b"kcfi" | b"cfguardtarget" | b"clang.arc.attachedcall", _) => {
                    return Err(format!(
                        "a `\"{}\"` bundle takes one operand",
                        module.names.text(bundle.tag)
                    ));
                }
                _ => {}
            }
        }
        setup.map_or(Ok(()), |token| self.check_preallocated_call(inst, token))
    }

    fn check_must_tail(
        &self,
        inst: Inst,
        callee: &FunctionType,
        intrinsic: Option<Intrinsic>,
    ) -> Rule {
        let (module, body) = (self.module, self.body);
        let (call, own) = (body.call(inst), module.function(body.function()));
        let caller = module
            .types
            .signature(module.globals[body.function()].value_type);
        let same = |holds: bool, what: &str| {
            require!(
                holds,
                "a `musttail` callee must have the same {what} as its caller"
            );
            Ok(())
        };
        let is_assembly = matches!(
            module.interned(body.callee(inst)),
            Some(Constant::Assembly(_))
        );
        require!(!is_assembly, "inline assembly cannot be `musttail`");
        same(caller.variadic == callee.variadic, "`...`")?;
        same(caller.result == callee.result, "result type")?;
        same(own.convention == call.convention, "calling convention")?;

        let is_cast_of_call =
            |&it: &Inst| body.opcode(it) == Opcode::BitCast && body.operands(it) == [inst.into()];
        let last = body.next_inst(inst).filter(is_cast_of_call).unwrap_or(inst);
        let next = body
            .next_inst(last)
            .filter(|&it| body.opcode(it) == Opcode::Return);
        let is_result = |&value: &Value| value == last.into() || module.is_undefined(value);
        require!(
            next.is_some_and(|it| body.operands(it).iter().all(is_result)),
            "a `musttail` call must be followed by a `ret` of its result"
        );

        let lists = [own.attributes, call.attributes].map(|it| &module.attributes[it]);
        if matches!(call.convention, Convention::TAIL | Convention::SWIFT_TAIL) {
            let convention = call.convention.keyword().unwrap_or_default();
            for (list, role) in lists.into_iter().zip(["caller", "callee"]) {
                let all = list
                    .parameters
                    .iter()
                    .fold(0, |all, &it| all | module.attributes.kinds(it));
                let bad = all & kinds(&[ByRef, InAlloca, InReg, Preallocated, SwiftError]);
                require!(
                    bad == 0,
                    "the {role} of a `musttail {convention}` call cannot take `{}`",
                    keyword(bad)
                );
            }
            require!(
                !caller.variadic,
                "a `musttail {convention}` call cannot be variadic"
            );
            return Ok(());
        }
        if intrinsic.is_none() {
            same(
                caller.parameters.len() == callee.parameters.len(),
                "number of parameters",
            )?;
            same(caller.parameters == callee.parameters, "parameter types")?;
        }
        let placed_alike = |index| {
            let [ours, theirs] = lists.map(|list| self.placing(list.parameter(index)));
            ours == theirs
        };
        same(
            (0..caller.parameters.len()).all(placed_alike),
            "attributes that place arguments",
        )
    }

    /// The part of `set` that decides where an argument is passed.
    fn placing(&self, set: AttributeSet) -> AttributeSet {
        let attributes = &self.module.attributes;
        let is_copied = attributes.kinds(set) & kinds(&[ByRef, ByVal]) != 0;
        let places =
            |kind: AttributeKind| PLACING & kinds(&[kind]) != 0 || is_copied && kind == Align;
        attributes.filter(set, |it| it.kind().is_some_and(places))
    }

    /// The constraints must list the outputs, the inputs, the labels and the clobbers of the call.
    fn check_assembly(
        &self,
        inst: Inst,
        assembly: &InlineAssembly,
        signature: &FunctionType,
    ) -> Rule {
        let (module, body) = (self.module, self.body);
        let call = body.call(inst);
        require!(
            assembly.function_type == call.function_type && !signature.variadic,
            "inline assembly must be called with its own type, which cannot be variadic"
        );
        require!(
            !assembly.may_unwind || body.opcode(inst) != Opcode::CallBranch,
            "a `callbr` cannot unwind"
        );
        let (mut results, mut arguments, mut labels, mut stage) = (0, 0, 0, 0);
        let mut tied: Vec<bool> = Vec::new();
        for operand in assembly.operands() {
            let order = match operand.first() {
                Some(b'=') => 0,
                Some(b'~') => 2,
                Some(_) => 1,
                None => return Err("a constraint cannot be empty".into()),
            };
            require!(
                order >= stage,
                "constraints must list outputs, then inputs, then clobbers"
            );
            stage = order;
            let ties = super::constraints::ties(operand).ok_or_else(|| {
                format!(
                    "`{}` is not a well-formed constraint",
                    operand.escape_ascii()
                )
            })?;
            for output in ties {
                let is_tied = tied
                    .get_mut(output)
                    .ok_or("a constraint is tied to no output")?;
                // Of several alternatives, only one will hold.
                if !operand.contains(&b'|') {
                    require!(!*is_tied, "two constraints are tied to output {output}");
                    *is_tied = true;
                }
            }
            if order == 0 {
                tied.push(false);
            }
            if operand[0] == b'!' {
                labels += 1;
            } else if order == 0 && !InlineAssembly::is_indirect(operand) {
                results += 1;
            } else if order < 2 {
                let set = module.attributes[call.attributes].parameter(arguments);
                require!(
                    InlineAssembly::is_indirect(operand) == module.attributes.has(set, ElementType),
                    "argument {arguments} must have `elementtype` exactly if its constraint has `*`"
                );
                arguments += 1;
            }
        }
        let given = match &module.types[signature.result] {
            TypeData::Void => 0,
            TypeData::Struct { fields, .. } if fields.len() > 1 => fields.len(),
            TypeData::Struct { .. } => usize::MAX,
            _ => 1,
        };
        require!(
            results == given,
            "the constraints have {results} outputs, unlike the result"
        );
        let passed = signature.parameters.len();
        require!(
            arguments == passed,
            "the constraints take {arguments} arguments, not {passed}"
        );
        let targets = match body.opcode(inst) {
            Opcode::CallBranch => body
                .operands(inst)
                .iter()
                .filter_map(|it| it.as_block())
                .count(),
            _ => 1,
        };
        require!(
            labels + 1 == targets,
            "each `!` constraint needs one indirect label of a `callbr`"
        );
        Ok(())
    }
}
