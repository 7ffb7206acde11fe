//! Arithmetic, memory and control flow. Each means what LLVM's instruction of that name means.

use sheaf_core::ir::{
    self, Access, Align, Detail, Flags, Intrinsic, Name, Node, Opcode, Ordering, Predicate,
    RmwOperation,
};
use sheaf_core::limits;

use super::function::{Checked, State};
use super::{Block, FunctionBuilder, Type, Value};

macro_rules! operations {
    (
        binary { $($binary:ident $binary_opcode:ident $binary_doc:literal,)+ }
        cast { $($cast:ident $cast_opcode:ident $cast_doc:literal,)+ }
        checked { $($checked:ident $intrinsic:ident $checked_doc:literal,)+ }
    ) => {
        $(#[doc = $binary_doc]
        #[track_caller]
        pub fn $binary(&self, left: Value, right: Value) -> Value {
            self.binary(Opcode::$binary_opcode, left, right)
        })+

        $(#[doc = $cast_doc]
        #[track_caller]
        pub fn $cast(&self, value: Value, ty: Type) -> Value {
            self.cast(Opcode::$cast_opcode, value, ty)
        })+

        $(#[doc = concat!("The wrapped ", $checked_doc, ", and whether it overflowed as signed.")]
        #[track_caller]
        pub fn $checked(&self, left: Value, right: Value) -> (Value, Value) {
            self.checked(Intrinsic::$intrinsic, left, right)
        })+
    };
}

impl FunctionBuilder<'_> {
    operations! {
        binary {
            add Add "The sum, which wraps.",
            sub Sub "The difference, which wraps.",
            mul Mul "The product, which wraps.",
            udiv UDiv "The unsigned quotient. The divisor must not be zero.",
            sdiv SDiv "The signed quotient. The divisor must not be zero, nor the result overflow.",
            urem URem "The remainder of [`udiv`](Self::udiv).",
            srem SRem "The remainder of [`sdiv`](Self::sdiv).",
            shl Shl "Shifts left, by less than the width.",
            lshr LShr "Shifts zeros in from the left, by less than the width.",
            ashr AShr "Shifts the sign in from the left, by less than the width.",
            and And "Bitwise and.",
            or Or "Bitwise or.",
            xor Xor "Bitwise exclusive or.",
            fadd FAdd "The floating-point sum.",
            fsub FSub "The floating-point difference.",
            fmul FMul "The floating-point product.",
            fdiv FDiv "The floating-point quotient.",
            frem FRem "The floating-point remainder, as `fmod` gives it.",
        }
        cast {
            trunc Trunc "Drops the high bits of an integer.",
            zext ZExt "Widens an integer with zeros.",
            sext SExt "Widens an integer with its sign.",
            fptrunc FPTrunc "Rounds to a narrower floating-point type.",
            fpext FPExt "Widens to another floating-point type.",
            fptosi FPToSI "Rounds toward zero to a signed integer, in which it must fit.",
            fptoui FPToUI "Rounds toward zero to an unsigned integer, in which it must fit.",
            sitofp SIToFP "Converts a signed integer to floating point.",
            uitofp UIToFP "Converts an unsigned integer to floating point.",
            ptrtoint PtrToInt "The address in a pointer. That of a reference holds until a safepoint.",
            inttoptr IntToPtr "A pointer to an address.",
            bitcast BitCast "The same bits as an integer or floating-point type of the same size.",
        }
        checked {
            checked_add SAddOverflow "sum",
            checked_sub SSubOverflow "difference",
            checked_mul SMulOverflow "product",
        }
    }

    #[track_caller]
    fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.produce(|state| {
            let (left, right) = (state.value(left)?, state.value(right)?);
            Ok(state.here()?.binary(opcode, left, right))
        })
    }

    #[track_caller]
    fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        self.produce(|state| {
            let (value, ty) = (state.value(value)?, ty.lower(state.module)?);
            Ok(state.here()?.cast(opcode, value, ty))
        })
    }

    #[track_caller]
    fn checked(&self, intrinsic: Intrinsic, left: Value, right: Value) -> (Value, Value) {
        self.produce_pair(|state| {
            let operands = [state.value(left)?, state.value(right)?];
            let [ty, other] = operands.map(|it| state.type_of(it));
            if ty != other || !state.module.types.is_int(ty) {
                return Err("the operands must be integers of one type");
            }
            let pair = state.module.types.tuple(&[ty, ir::Type::I1]);
            Ok(state.here()?.intrinsic(intrinsic, &[ty], pair, &operands))
        })
    }

    /// As `produce`, for an operation that gives a struct of two.
    #[track_caller]
    pub(super) fn produce_pair(
        &self,
        work: impl FnOnce(&mut State<'_>) -> Checked<ir::Value>,
    ) -> (Value, Value) {
        let members = self.attempt(|state| {
            let (pair, mut here) = (work(state)?, state.here()?);
            Ok((here.extract_value(pair, 0), here.extract_value(pair, 1)))
        });
        let (first, second) = members.unzip();
        (self.wrap(first), self.wrap(second))
    }

    /// Flips the sign of a floating-point value.
    #[track_caller]
    pub fn fneg(&self, value: Value) -> Value {
        self.produce(|state| {
            let value = state.value(value)?;
            let ty = state.type_of(value);
            Ok(state.here()?.operation(Opcode::FNeg, ty, &[value]))
        })
    }

    /// Compares integers, pointers or floating-point values, and gives a [`Type::BOOL`].
    #[track_caller]
    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        self.produce(|state| {
            let (left, right) = (state.value(left)?, state.value(right)?);
            Ok(state.here()?.compare(predicate, left, right))
        })
    }

    /// One of two values, without a branch.
    #[track_caller]
    pub fn select(&self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.produce(|state| {
            let condition = state.value(condition)?;
            let (if_true, if_false) = (state.value(if_true)?, state.value(if_false)?);
            Ok(state.here()?.select(condition, if_true, if_false))
        })
    }

    /// `pointer` plus `bytes`. From a reference it gives a derived one, which moves with its object.
    #[track_caller]
    pub fn offset(&self, pointer: Value, bytes: i64) -> Value {
        self.index(pointer, self.int(Type::I64, bytes), 1)
    }

    /// `pointer` plus the signed `index` times `stride` bytes.
    #[track_caller]
    pub fn index(&self, pointer: Value, index: Value, stride: u32) -> Value {
        self.produce(|state| {
            let operands = [state.value(pointer)?, state.value(index)?];
            let element = match stride {
                1 => ir::Type::I8,
                _ => state.module.types.array(ir::Type::I8, stride.into()),
            };
            let (ty, detail) = (state.type_of(operands[0]), Detail::Element(element));
            Ok(state
                .here()?
                .emit(Opcode::GetElementPtr, ty, &operands, detail)
                .into())
        })
    }

    /// The address of `size` bytes in the frame. The collector does not look there.
    #[track_caller]
    pub fn stack_slot(&self, size: u32, alignment: u32) -> Value {
        self.produce(|state| {
            if !alignment.is_power_of_two() || u64::from(alignment) > limits::ALIGNMENT {
                return Err("an alignment is a power of two");
            }
            let ty = state.module.types.array(ir::Type::I8, size.into());
            Ok(state.here()?.stack_object(ty, Align::of(alignment.into())))
        })
    }

    /// Reads from `address`, which need not be aligned.
    #[track_caller]
    pub fn load(&self, ty: Type, address: Value) -> Value {
        self.atomic_load(ty, address, Ordering::NotAtomic)
    }

    /// Writes to `address`, which need not be aligned.
    #[track_caller]
    pub fn store(&self, value: Value, address: Value) {
        self.atomic_store(value, address, Ordering::NotAtomic);
    }

    /// Reads what another thread may write, from an aligned `address`.
    #[track_caller]
    pub fn atomic_load(&self, ty: Type, address: Value, ordering: Ordering) -> Value {
        self.produce(|state| {
            let (ty, address) = (ty.lower(state.module)?, state.value(address)?);
            let detail = Detail::Access(state.access(ty, ordering));
            Ok(state
                .here()?
                .emit(Opcode::Load, ty, &[address], detail)
                .into())
        })
    }

    /// Writes what another thread may read, to an aligned `address`.
    #[track_caller]
    pub fn atomic_store(&self, value: Value, address: Value, ordering: Ordering) {
        self.attempt(|state| {
            let operands = [state.value(value)?, state.value(address)?];
            let detail = Detail::Access(state.access(state.type_of(operands[0]), ordering));
            Ok(state
                .here()?
                .emit(Opcode::Store, ir::Type::VOID, &operands, detail))
        });
    }

    /// Applies `operation` to memory in one sequentially consistent step. Gives the old value.
    #[track_caller]
    pub fn atomic_update(&self, operation: RmwOperation, address: Value, value: Value) -> Value {
        self.produce(|state| {
            let operands = [state.value(address)?, state.value(value)?];
            let ty = state.type_of(operands[1]);
            let detail = Detail::Access(Access {
                operation,
                ..state.access(ty, Ordering::Sequential)
            });
            Ok(state
                .here()?
                .emit(Opcode::AtomicRmw, ty, &operands, detail)
                .into())
        })
    }

    /// Writes `new` if memory holds `expected`, in one sequentially consistent step. Gives the old
    /// value and whether it wrote.
    #[track_caller]
    pub fn compare_exchange(&self, address: Value, expected: Value, new: Value) -> (Value, Value) {
        self.produce_pair(|state| {
            let operands = state.values(&[address, expected, new])?;
            let ty = state.type_of(operands[1]);
            let detail = Detail::Access(Access {
                failure_ordering: Ordering::Sequential,
                ..state.access(ty, Ordering::Sequential)
            });
            let pair = state.module.types.tuple(&[ty, ir::Type::I1]);
            Ok(state
                .here()?
                .emit(Opcode::CmpXchg, pair, &operands, detail)
                .into())
        })
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&self, target: Block) {
        self.attempt(|state| {
            let target = state.block(target)?;
            Ok(state.here()?.jump(target))
        });
    }

    /// Ends the block with a branch on a [`Type::BOOL`].
    #[track_caller]
    pub fn branch(&self, condition: Value, if_true: Block, if_false: Block) {
        self.attempt(|state| state.branch(condition, if_true, if_false));
    }

    /// As [`branch`](Self::branch), for a condition that hardly ever holds.
    #[track_caller]
    pub fn branch_unlikely(&self, condition: Value, if_true: Block, if_false: Block) {
        self.attempt(|state| {
            let branch = state.branch(condition, if_true, if_false)?;
            let module = state.module;
            let weight = |weight| Node::Constant(module.int(ir::Type::I32, weight));
            let nodes = [
                Node::String(Name::BRANCH_WEIGHTS),
                weight(1),
                weight(1 << 20),
            ];
            let weights = module
                .metadata
                .tuple(nodes.map(|it| module.metadata.add(it)));
            state.body.attach(branch, Name::PROF, weights);
            Ok(())
        });
    }

    /// Ends the block with a jump to the case that equals the integer `value`, or to `default`.
    #[track_caller]
    pub fn switch(&self, value: Value, cases: &[(i64, Block)], default: Block) {
        self.attempt(|state| {
            let value = state.value(value)?;
            let ty = state.type_of(value);
            if !state.module.types.is_int(ty) {
                return Err("a switch needs an integer");
            }
            let mut operands = vec![value, state.block(default)?.into()];
            for &(case, target) in cases {
                operands.extend([state.module.int(ty, case), state.block(target)?.into()]);
            }
            Ok(state
                .here()?
                .operation(Opcode::Switch, ir::Type::VOID, &operands))
        });
    }

    /// Ends the block by returning a value, or `None`.
    #[track_caller]
    pub fn ret(&self, value: impl Into<Option<Value>>) {
        let value = value.into();
        self.attempt(|state| {
            let value = value.map(|it| state.value(it)).transpose()?;
            Ok(state.here()?.ret(value))
        });
    }

    /// Ends a block whose end is never reached, as after a call that does not return.
    #[track_caller]
    pub fn unreachable(&self) {
        self.attempt(|state| Ok(state.here()?.unreachable()));
    }

    /// Starts the block that an [`invoke`](Self::invoke) unwinds to. It catches every exception,
    /// and gives it with the personality routine's selector.
    #[track_caller]
    pub fn landing_pad(&self) -> (Value, Value) {
        self.produce_pair(|state| {
            let (ty, anything) = (state.exception_type(), state.module.zero(ir::Type::PTR));
            Ok(state.here()?.operation(Opcode::LandingPad, ty, &[anything]))
        })
    }

    /// As [`landing_pad`](Self::landing_pad), for a block that only cleans up and then resumes.
    #[track_caller]
    pub fn cleanup_pad(&self) -> (Value, Value) {
        self.produce_pair(|state| {
            let ty = state.exception_type();
            let pad = state
                .here()?
                .emit(Opcode::LandingPad, ty, &[], Detail::None);
            *state.body.flags_mut(pad) = Flags::CLEANUP;
            Ok(pad.into())
        })
    }

    /// Ends the block by unwinding further, with what a pad gave.
    #[track_caller]
    pub fn resume(&self, (exception, selector): (Value, Value)) {
        self.attempt(|state| {
            let (exception, selector) = (state.value(exception)?, state.value(selector)?);
            let empty = state.module.poison(state.exception_type());
            let mut here = state.here()?;
            let half = here.insert_value(empty, exception, 0);
            let whole = here.insert_value(half, selector, 1);
            Ok(here.operation(Opcode::Resume, ir::Type::VOID, &[whole]))
        });
    }
}

impl State<'_> {
    fn access(&self, ty: ir::Type, ordering: Ordering) -> Access {
        let align = match ordering {
            Ordering::NotAtomic => Align::ONE,
            _ => self.module.types.align(ty),
        };
        Access {
            ordering,
            ..Access::aligned(align)
        }
    }

    fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) -> Checked<ir::Inst> {
        let condition = self.value(condition)?;
        let (if_true, if_false) = (self.block(if_true)?, self.block(if_false)?);
        Ok(self.here()?.branch(condition, if_true, if_false))
    }

    fn exception_type(&self) -> ir::Type {
        self.module.types.tuple(&[ir::Type::PTR, ir::Type::I32])
    }
}
