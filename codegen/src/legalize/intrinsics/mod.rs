//! Calls to intrinsics. One that computes a value goes to the selector if that has it, and otherwise
//! becomes a formula, or a call to libm for each element.

mod avx512;
mod float;
mod integer;
mod rare;
mod vector;

use sheaf_core::ir::{Body, Constant, Inst, Intrinsic, Opcode, Type, Value};

use super::float::is_short;
use super::legality::{Shape, Target};
use super::statepoint::callee_signature;
use super::{Legalizer, Values};

/// Whether the selector takes this call, provided that its types are legal.
pub fn is_selected(target: Target<'_>, body: &Body, call: Inst, intrinsic: Intrinsic) -> bool {
    let module = target.module;
    match intrinsic {
        Intrinsic::Statepoint => callee_signature(module, body, call)
            .is_none_or(|it| target.shape(it.result) == Shape::Legal),
        Intrinsic::Other => {
            let symbol = body.callee(call).as_global().map(|it| module.symbol(it));
            let name = symbol.and_then(|it| it.strip_prefix(b"llvm.x86."));
            name.is_some_and(|it| !it.starts_with(b"avx2.gather.") && !avx512::is_avx512(it))
        }
        _ if stays_a_call(intrinsic) => true,
        _ => body.arguments(call).first().is_some_and(|&first| {
            let ty = module.type_of(body, first);
            module.types.as_vector(ty).is_none() && target.selects(intrinsic, ty)
        }),
    }
}

/// Those that say something about frames, memory or the runtime, whatever their types.
#[rustfmt::skip]
fn stays_a_call(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    is_hint(intrinsic) || matches!(
        intrinsic,
        Deoptimize | Guard | GcResult | GcRelocate | GcPointerBase | GcPointerOffset | GcRoot
            | StackMap | Patchpoint | PreallocatedSetup | PreallocatedArg | PreallocatedTeardown
            | BranchFunnel | TypeTest | PublicTypeTest | TypeCheckedLoad | TypeCheckedLoadRelative
            | Memcpy | MemcpyInline | Memmove | Memset | MemsetInline | Prefetch
            | ThreadLocalAddress | ThreadPointer | VaStart | VaEnd | VaCopy | StackSave | StackRestore
            | ReturnAddress | AddressOfReturnAddress | FrameAddress | LocalEscape | LocalRecover
            | StackProtector | StackGuard | EhTypeIdFor | Trap | DebugTrap | UbsanTrap
            | ReadCycleCounter | GetRounding | UnwindInit | SetJump | LongJump
    )
}

#[rustfmt::skip]
fn is_hint(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(
        intrinsic,
        LifetimeStart | LifetimeEnd | Assume | NoAliasScopeDecl | DoNothing | SideEffect | FakeUse
            | DbgDeclare | DbgValue | DbgAssign | DbgLabel
    )
}

impl Legalizer<'_> {
    pub(super) fn lower_any_call(&mut self, call: Inst) -> Value {
        use Intrinsic::*;
        let Some(intrinsic) = self.module.intrinsic(self.out.body, call) else {
            return self.lower_call(call);
        };
        let (ty, arguments) = (
            self.out.body.ty(call),
            Values::from(self.out.body.arguments(call)),
        );
        match intrinsic {
            Statepoint => self.lower_statepoint(call),
            GcResult => self.lower_statepoint_result(call),
            GcRelocate => self.lower_relocation(call),
            StackMap | Patchpoint => self.lower_stack_map(call, intrinsic),
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                if (arguments.iter()).any(|&it| self.is_short_pointer(self.type_of(it))) {
                    return self.refuse(ty, "an access through a 32-bit pointer");
                }
                self.out.body.operands_mut(call)[3] =
                    self.resize(Opcode::ZExt, arguments[2], Type::I64);
                self.keep(call)
            }
            _ if self.out.body.opcode(call) != Opcode::Call => self.lower_call(call),
            _ if is_hint(intrinsic) => call.into(),
            _ if is_selected(self.target, self.out.body, call, intrinsic) => self.lower_call(call),
            Other => self.lower_by_name(call, &arguments),
            ReduceFAdd | ReduceFMul => {
                self.reduce_floats(intrinsic, &arguments, self.out.body.flags(call))
            }
            _ => match self.lower_marker(intrinsic, ty, &arguments) {
                Some(value) => value,
                None => self.intrinsic_of(intrinsic, ty, &arguments),
            },
        }
    }

    /// Those that only the optimizer cares for, and those that are plain accesses.
    fn lower_marker(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        use Intrinsic::*;
        Some(match intrinsic {
            Expect | ExpectWithProbability | Annotation | PtrAnnotation | ArithmeticFence => {
                arguments[0]
            }
            LaunderInvariantGroup | StripInvariantGroup => arguments[0],
            InvariantStart | InvariantEnd | VarAnnotation | ClearCache => self.module.poison(ty),
            WidenableCondition => Value::TRUE,
            IsConstant => {
                let mut is_known = arguments[0].is_constant();
                self.module
                    .visit_globals(arguments[0], &mut |_| is_known = false);
                Value::from_bool(
                    is_known
                        && !matches!(
                            self.module.interned(arguments[0]),
                            Some(Constant::Expression(_))
                        ),
                )
            }
            ObjectSize => self.int(ty, if arguments[1] == Value::TRUE { 0 } else { -1 }),
            GcRead => self.load(ty, arguments[1]),
            GcWrite => self.store(arguments[0], arguments[2]),
            LoadRelative => {
                let offset = self.resize(Opcode::SExt, arguments[1], Type::I64);
                let entry = self.element_address(Type::I8, arguments[0], offset);
                let distance = self.load(Type::I32, entry);
                let distance = self.cast(Opcode::SExt, distance, Type::I64);
                self.element_address(Type::I8, arguments[0], distance)
            }
            AtomicMemcpy | AtomicMemmove | AtomicMemset => {
                let name = intrinsic.stem().replace('.', "_");
                let symbol = format!("__llvm_{name}_{}", self.module.as_int(arguments[3])?);
                let length = self.resize(Opcode::ZExt, arguments[2], Type::I64);
                self.call_library(&symbol, ty, &[arguments[0], arguments[1], length])
            }
            MaskedLoad | MaskedStore | MaskedGather | MaskedScatter => {
                self.lower_masked(intrinsic, arguments)
            }
            _ => return None,
        })
    }

    /// An intrinsic whose result has the type of its first argument.
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Value]) -> Value {
        self.intrinsic_of(intrinsic, self.type_of(arguments[0]), arguments)
    }

    fn intrinsic_of(&mut self, intrinsic: Intrinsic, ty: Type, arguments: &[Value]) -> Value {
        let types = &self.module.types;
        let source = arguments.first().map_or(ty, |&it| self.type_of(it));
        if let Some(value) = self.selected_intrinsic(intrinsic, ty, arguments) {
            return value;
        }
        let is_apart = self.is_vector(source) && self.target.packing(source).is_none();
        let formula = match types.scalar_of(source) {
            _ if intrinsic.stem().starts_with("vector.reduce") => {
                Some(self.reduce(intrinsic, arguments[0]))
            }
            _ if is_apart => None,
            scalar if scalar.is_float() => self.float_formula(intrinsic, ty, arguments),
            _ => self.integer_formula(intrinsic, ty, arguments),
        };
        if let Some(value) = formula {
            return value;
        }
        if self.is_vector(source) {
            return self.elementwise(ty, arguments, |it, ty, scalars| {
                it.intrinsic_of(intrinsic, ty, scalars)
            });
        }
        if is_short(source) {
            return self.through_wider_float(intrinsic, ty, arguments);
        }
        let call = if source.is_float() {
            self.math_function(intrinsic, ty, arguments)
        } else {
            None
        };
        call.unwrap_or_else(|| self.refuse(ty, format_args!("`llvm.{}`", intrinsic.stem())))
    }

    fn selected_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Value> {
        let source = self.type_of(*arguments.first()?);
        let element = self.module.types.scalar_of(source);
        if element == source {
            if !self.target.selects(intrinsic, source) {
                return None;
            }
            let result = self.out.intrinsic(intrinsic, &[source], ty, arguments);
            let members = self
                .module
                .types
                .is_aggregate(ty)
                .then(|| self.untuple(result));
            return Some(members.map_or(result, |members| self.join(ty, &members)));
        }
        self.target
            .packing(source)
            .filter(|it| it.lane == element && self.target.selects(intrinsic, source))?;
        let (vectors, options) = arguments.split_at(if intrinsic == Intrinsic::Abs {
            1
        } else {
            arguments.len()
        });
        Some(
            self.lanewise(ty, vectors, !element.is_float(), |it, registers| {
                let register = it.type_of(registers[0]);
                it.out.intrinsic(
                    intrinsic,
                    &[register],
                    register,
                    &[registers, options].concat(),
                )
            }),
        )
    }
}
