//! Visits the frames of compiled code on a stack, innermost first.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;

use crate::{Error, Frame, StackMaps};

/// The system unwinder's view of a frame.
#[repr(C)]
pub(crate) struct Context([u8; 0]);

type Step = unsafe extern "C" fn(*mut Context, *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: Step, argument: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut Context) -> usize;
    fn _Unwind_GetCFA(context: *mut Context) -> usize;
    pub(crate) fn _Unwind_GetGR(context: *mut Context, register: c_int) -> usize;
    pub(crate) fn _Unwind_SetGR(context: *mut Context, register: c_int, value: usize);
}

const KEEP_UNWINDING: c_int = 0;
const STOP_UNWINDING: c_int = 4;

impl StackMaps<'_> {
    /// Visits each frame of the calling thread that has a record, until `visit` breaks.
    ///
    /// It uses the unwind tables, so it passes through native frames, frames that vary in size, and
    /// finds values in callee-saved registers. A panic in `visit` aborts the process.
    pub fn walk<T>(&self, mut visit: impl FnMut(&Frame) -> ControlFlow<T>) -> Option<T> {
        type Visitor<'v> = &'v mut dyn FnMut(*mut Context) -> c_int;

        unsafe extern "C" fn step(context: *mut Context, visitor: *mut c_void) -> c_int {
            // SAFETY: this is the pointer that `walk` passes below, and nothing else uses it.
            unsafe { (*visitor.cast::<Visitor>())(context) }
        }

        let mut result = None;
        let mut visitor: Visitor = &mut |context| {
            // SAFETY: the unwinder passed this context. While it shows a frame, its frame address
            // is still the callee's, which is this frame's stack pointer at the call.
            let (address, stack_pointer) =
                unsafe { (_Unwind_GetIP(context), _Unwind_GetCFA(context)) };
            if let Some(record) = self.find(address as u64) {
                result = visit(&Frame::new(record, stack_pointer, Some(context))).break_value();
            }
            result.as_ref().map_or(KEEP_UNWINDING, |_| STOP_UNWINDING)
        };
        // SAFETY: `step` reads the argument as what it is, and it outlives the call.
        unsafe { _Unwind_Backtrace(step, (&raw mut visitor).cast()) };
        result
    }

    /// Visits consecutive frames that have records, from the one that `return_slot` returns to,
    /// until `visit` breaks or a caller has no record.
    ///
    /// It steps by the recorded frame sizes, which is much faster than [`walk`](Self::walk) and works
    /// on the stack of another thread, but fails on a frame that needs a register besides `rsp`.
    ///
    /// # Safety
    /// `return_slot` must point at the return address of a call that stays suspended meanwhile.
    pub unsafe fn walk_from<T>(
        &self,
        mut return_slot: *const usize,
        mut visit: impl FnMut(&Frame) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        // SAFETY: the caller vouches for the first slot, and each record for the next.
        while let Some(record) = self.find(unsafe { *return_slot } as u64) {
            let frame_size = (record.frame_size)
                .filter(|_| !record.needs_registers())
                .ok_or(Error::NeedsUnwinder(record.address))?;
            let stack_pointer = return_slot as usize + 8;
            if let ControlFlow::Break(result) = visit(&Frame::new(record, stack_pointer, None)) {
                return Ok(Some(result));
            }
            return_slot = (stack_pointer + frame_size as usize) as *const usize;
        }
        Ok(None)
    }
}
