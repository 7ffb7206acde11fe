//! Calls to intrinsics, beyond the types that their declarations were checked for.

use super::Verifier;
use super::rules::{Rule, require};
use crate::ir::Intrinsic::{self, *};
use crate::ir::{AttributeKind, Constant, Inst, Opcode, Type, Value};

impl Verifier<'_> {
    pub(super) fn check_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic) -> Rule {
        let (module, body) = (self.module, self.body);
        let callee = body.callee(inst).as_global().expect("an intrinsic");
        let (ty, name) = (module.globals[callee].value_type, || {
            module.display_global(callee)
        });
        require!(
            ty == body.call(inst).function_type,
            "this call does not have the type of {}",
            name()
        );
        require!(
            body.opcode(inst) == Opcode::Call
                || matches!(intrinsic, DoNothing | Patchpoint | Statepoint | Other),
            "{} cannot be invoked",
            name()
        );
        let Some(signature) = intrinsic.signature() else {
            let declared = &module.attributes[module.function(callee).attributes];
            let is_immediate = |index| {
                module
                    .attributes
                    .has(declared.parameter(index), AttributeKind::ImmArg)
            };
            return self.check_immediates(inst, is_immediate);
        };
        if !self.sound_intrinsics.contains(&callee) {
            let fits = signature.overloads(&module.types, ty).is_some();
            require!(fits, "{} is declared with the wrong type", name());
            self.sound_intrinsics.insert(callee);
        }
        if signature.immediates != 0 {
            self.check_immediates(inst, |index| {
                index < 8 && signature.immediates >> index & 1 != 0
            })?;
        }
        match intrinsic {
            Deoptimize | Guard => self.check_deoptimization(inst, intrinsic),
            Statepoint => self.check_statepoint(inst),
            GcResult => self.check_gc_result(inst),
            GcRelocate => self.check_relocation(inst),
            Patchpoint => self.check_patchpoint(inst),
            PreallocatedArg | PreallocatedTeardown => self.check_preallocated_use(inst),
            NoAliasScopeDecl => {
                let list = body.arguments(inst)[0]
                    .as_metadata()
                    .filter(|&it| module.metadata.members(it).len() == 1);
                self.check_alias_scopes(
                    list.ok_or("a scope declaration takes a list of one scope")?,
                )
            }
            GcRoot | GcRead | GcWrite => self.check_barrier(inst, intrinsic),
            LocalEscape => self.check_escape(inst),
            Assume => self.check_assumptions(inst),
            _ => self.check_operands_of(inst, intrinsic),
        }
    }

    fn check_immediates(&self, inst: Inst, is_immediate: impl Fn(usize) -> bool) -> Rule {
        for (index, &argument) in self.body.arguments(inst).iter().enumerate() {
            let is_number = || {
                self.module.as_int(argument).is_some()
                    || matches!(
                        self.module.interned(argument),
                        Some(Constant::Float { .. } | Constant::WideInt { .. })
                    )
            };
            require!(
                !is_immediate(index) || is_number(),
                "argument {index} of this intrinsic must be a number"
            );
        }
        Ok(())
    }

    fn check_operands_of(&self, inst: Inst, intrinsic: Intrinsic) -> Rule {
        let (module, body, types) = (self.module, self.body, &self.module.types);
        let arguments = body.arguments(inst);
        let number = |index: usize| module.as_unsigned(arguments[index]).unwrap_or(u64::MAX);
        let lanes = |ty| types.as_vector(ty).map(|it| it.1);
        let type_at = |index: usize| self.type_of(arguments[index]);
        let result_bits = || types.int_bits(types.scalar_of(body.ty(inst))).unwrap_or(0);
        let (holds, need) = match intrinsic {
            LifetimeStart | LifetimeEnd => (
                body.defined_by(arguments[0], Opcode::Alloca).is_some()
                    || module.is_undefined(arguments[0]),
                "an `alloca`",
            ),
            VaStart => {
                let own = types.signature(module.globals[body.function()].value_type);
                (own.variadic, "a variadic function")
            }
            AtomicMemcpy | AtomicMemmove | AtomicMemset => {
                let list = &module.attributes[body.call(inst).attributes];
                let is_aligned = |index| {
                    module
                        .attributes
                        .int(list.parameter(index), AttributeKind::Align)
                        >= Some(number(3))
                };
                let are_aligned = is_aligned(0) && (intrinsic == AtomicMemset || is_aligned(1));
                (
                    number(3).is_power_of_two() && are_aligned,
                    "pointers aligned to an element of 2^n bytes",
                )
            }
            Prefetch => (
                number(1) < 2 && number(2) < 4 && number(3) < 2,
                "an access below 2, a locality below 4 and a cache below 2",
            ),
            Bswap => (result_bits() % 16 == 0, "an even number of bytes"),
            SCmp | UCmp => (
                result_bits() >= 2 && lanes(body.ty(inst)) == lanes(type_at(0)),
                "a result of two bits or more, in the shape of its operands",
            ),
            Lround | Llround | Lrint | Llrint | FpToSiSat | FpToUiSat => (
                lanes(body.ty(inst)) == lanes(type_at(0)),
                "a result in the shape of its operand",
            ),
            Ldexp => (
                lanes(type_at(1)).is_none_or(|it| Some(it) == lanes(type_at(0))),
                "operands of one shape",
            ),
            Frexp => {
                let exponent = types.member(body.ty(inst), 1).unwrap_or(Type::VOID);
                (lanes(exponent) == lanes(type_at(0)), "results of one shape")
            }
            PtrMask => (
                lanes(type_at(0)) == lanes(type_at(1))
                    && types.bits(type_at(0)) == types.bits(type_at(1)),
                "a mask of its pointer's width and shape",
            ),
            MaskedGather => (
                lanes(type_at(0)) == lanes(body.ty(inst)),
                "a pointer for each element",
            ),
            MaskedScatter => (
                lanes(type_at(0)) == lanes(type_at(1)),
                "a pointer for each element",
            ),
            IsFpClass => (number(1) <= 0x3ff, "a mask of ten bits"),
            ThreadLocalAddress => {
                let global = arguments[0].as_global().map(|it| &module.globals[it]);
                (
                    global.is_some_and(|it| it.thread_local.is_some()),
                    "a thread-local variable",
                )
            }
            StackProtector => (
                body.defined_by(arguments[1], Opcode::Alloca).is_some(),
                "an `alloca`",
            ),
            LocalRecover => {
                let parent = arguments[0]
                    .as_global()
                    .and_then(|it| module.globals[it].as_function());
                (
                    parent.is_some_and(|it| it.has_body),
                    "a function that this module defines",
                )
            }
            TypeTest | PublicTypeTest | TypeCheckedLoad | TypeCheckedLoadRelative => (
                arguments
                    .last()
                    .is_some_and(|it| it.as_metadata().is_some()),
                "metadata that is no local value",
            ),
            _ => return Ok(()),
        };
        require!(holds, "`llvm.{}` needs {need}", intrinsic.stem());
        Ok(())
    }

    fn check_barrier(&self, inst: Inst, intrinsic: Intrinsic) -> Rule {
        if let (GcRoot, &[slot, description]) = (intrinsic, self.body.arguments(inst)) {
            let slot = self.body.defined_by(slot, Opcode::Alloca);
            let (ty, _) = self
                .body
                .allocated(slot.ok_or("a `llvm.gcroot` must be an `alloca`")?);
            require!(
                description.is_constant(),
                "the description of a root must be a constant"
            );
            require!(
                self.module.types.is_pointer(ty) || !self.module.is_zero(description),
                "a root that is no pointer needs a description"
            );
        }
        self.require_collector(intrinsic)
    }

    fn check_escape(&mut self, inst: Inst) -> Rule {
        let body = self.body;
        let in_entry = |inst| body.block_of(inst) == Some(body.entry());
        require!(
            in_entry(inst),
            "`llvm.localescape` must be in the entry block"
        );
        let is_first = !std::mem::replace(&mut self.has_escape, true);
        require!(is_first, "a function may call `llvm.localescape` only once");
        let is_fixed =
            |slot| in_entry(slot) && body.operands(slot).iter().all(|it| it.is_constant());
        let is_slot = |&value: &Value| {
            self.module.is_zero(value)
                || body.defined_by(value, Opcode::Alloca).is_some_and(is_fixed)
        };
        require!(
            body.arguments(inst).iter().all(is_slot),
            "only fixed stack slots can escape"
        );
        Ok(())
    }

    fn check_assumptions(&self, inst: Inst) -> Rule {
        let (module, types) = (self.module, &self.module.types);
        let is_pointer = |&value: &Value| types.is_pointer(self.type_of(value));
        let is_integer = |&value: &Value| types.is_int(self.type_of(value));
        for bundle in self.body.bundles(inst) {
            let (tag, name) = (&module.names[bundle.tag], || module.names.text(bundle.tag));
            let fits = match (tag, bundle.operands) {
                (b"ignore", _) => true,
                (b"separate_storage", both) => both.len() == 2 && both.iter().all(is_pointer),
                (b"align", [pointer, rest @ ..]) => {
                    is_pointer(pointer)
                        && matches!(rest.len(), 1 | 2)
                        && rest.iter().all(is_integer)
                }
                (b"dereferenceable", [pointer, size]) => is_pointer(pointer) && is_integer(size),
                (_, operands) => match AttributeKind::from_keyword(tag).map(AttributeKind::shape) {
                    None => return Err(format!("`\"{}\"` is no attribute to assume", name())),
                    Some(crate::ir::AttributeShape::Int) => {
                        matches!(*operands, [_, number] if module.as_int(number).is_some())
                    }
                    Some(_) => operands.len() <= 1,
                },
            };
            require!(
                fits,
                "the assumption `\"{}\"` has the wrong operands",
                name()
            );
        }
        Ok(())
    }
}
