//! Sends each intrinsic that survives legalization to its code.

use sheaf_core::Result;
use sheaf_core::ir::{Inst, Intrinsic, Type, Value};

use super::bits::overflow_condition;
use super::{Selector, extended};
use crate::machine::{Bank, VReg};
use crate::x64::instruction::{Address, Anchor};
use crate::x64::table::Op;

/// Whether the intrinsic only speaks to optimizers and debuggers.
pub fn has_no_code(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(
        intrinsic,
        LifetimeStart
            | LifetimeEnd
            | Assume
            | NoAliasScopeDecl
            | SideEffect
            | DoNothing
            | FakeUse
            | DbgDeclare
            | DbgValue
            | DbgAssign
            | DbgLabel
            | VaEnd
            | ClearCache
    )
}

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, call: Inst, intrinsic: Intrinsic) -> Result<Option<VReg>> {
        use Intrinsic::*;
        let arguments = self.body.arguments(call);
        let result = match intrinsic {
            WidenableCondition => self.constant(1),
            ThreadLocalAddress => self.register(arguments[0]),
            ThreadPointer => self.thread_pointer(),
            StackSave => self.save_stack(),
            PreallocatedArg => self.preallocated_argument(call)?,
            AddressOfReturnAddress => self.locate(Address::at(Anchor::Incoming).offset(-8)),
            FrameAddress => self.frame_pointer(arguments[0]),
            ReturnAddress => {
                let slot = match self.integer(arguments[0]) {
                    Some(0) => Address::at(Anchor::Incoming).offset(-8),
                    _ => Address::of(self.frame_pointer(arguments[0])).offset(8),
                };
                self.load(Bank::General, 8, slot)
            }
            StackGuard => self.load(Bank::General, 8, super::stack::GUARD),
            EhTypeIdFor => {
                let type_info = self.type_info(arguments[0]);
                let selector = self.code.exceptions.selector(type_info);
                self.constant(selector.into())
            }
            GcRelocate => self.relocated(call),
            _ => match self.operation(call, intrinsic) {
                Some(result) => result,
                None => return self.effect(call, intrinsic),
            },
        };
        Ok(Some(result))
    }

    fn operation(&mut self, call: Inst, intrinsic: Intrinsic) -> Option<VReg> {
        match self.body.ty(call) {
            Type::FLOAT | Type::DOUBLE => self.float_intrinsic(call, intrinsic),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => self.integer_intrinsic(call, intrinsic),
            _ => None,
        }
    }

    /// An intrinsic that has no result, or that defines it by itself.
    fn effect(&mut self, call: Inst, intrinsic: Intrinsic) -> Result<Option<VReg>> {
        use Intrinsic::*;
        let arguments = self.body.arguments(call);
        match intrinsic {
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                self.bulk_memory(call, intrinsic)
            }
            VaStart => self.start_variadic(arguments[0]),
            VaCopy => {
                let (destination, source) =
                    (self.address(arguments[0]), self.address(arguments[1]));
                let is_pointer = self.incoming.assigner.rules.is_positional;
                self.copy_memory(destination, source, if is_pointer { 8 } else { 24 });
            }
            Prefetch => {
                const BY_LOCALITY: [Op; 4] = [
                    Op::Prefetchnta,
                    Op::Prefetcht2,
                    Op::Prefetcht1,
                    Op::Prefetcht0,
                ];
                let op = BY_LOCALITY[self.integer(arguments[2]).unwrap_or(3) as usize % 4];
                let address = self.address(arguments[0]);
                self.single(op.of(4), address);
            }
            Trap | UbsanTrap => self.bare(Op::Ud2.of(4)),
            DebugTrap => self.bare(Op::Int3.of(4)),
            StackRestore => {
                let saved = self.register(arguments[0]);
                self.restore_stack(saved);
            }
            StackProtector => {
                let slot = self.address(arguments[1]);
                self.store_value(arguments[0], slot);
            }
            PreallocatedSetup => self.set_up_preallocated(call)?,
            PreallocatedTeardown => self.tear_down_preallocated(arguments[0]),
            GcResult => self.statepoint_result(call),
            StackMap => self.stack_map(call),
            _ if has_no_code(intrinsic) => {}
            _ => match overflow_condition(intrinsic)
                .filter(|_| self.is_scalar(self.type_of(arguments[0])))
            {
                Some(condition) => self.with_overflow(call, intrinsic, condition),
                None => return extended::instruction(self, call),
            },
        }
        Ok(None)
    }

    /// The frame pointer of the function `depth` calls up.
    fn frame_pointer(&mut self, depth: Value) -> VReg {
        const MAX_DEPTH: i64 = 1 << 12;
        self.plan.frame.keeps_frame_pointer = true;
        let own = self.locate(Address::at(Anchor::FramePointer));
        match self.integer(depth).unwrap_or(0) {
            depth @ ..=MAX_DEPTH => (0..depth).fold(own, |frame, _| {
                self.load(Bank::General, 8, Address::of(frame))
            }),
            _ => self.refuse(format_args!("a walk up more than {MAX_DEPTH} frames")),
        }
    }
}
