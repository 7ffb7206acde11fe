//! Indirect calls and jumps that leave nothing for the processor to guess, as `-mretpoline` asks.
//!
//! A `ret` makes the jump, after its address has been overwritten. Speculation follows the old address,
//! into a loop.

use super::Emitter;
use crate::machine::MachineInst;
use crate::x64::instruction::Instruction;
use crate::x64::table::Op;

/// `call over; again: pause; lfence; jmp again; over: lea rsp, [rsp + 8]; ret`
const RETURN_TO_TOP: &[u8] = b"\xe8\x07\0\0\0\xf3\x90\x0f\xae\xe8\xeb\xf9\x48\x8d\x64\x24\x08\xc3";
/// `push r11`
const PUSH_R11: &[u8] = b"\x41\x53";

impl Emitter<'_> {
    /// Jumps to the input of `inst`.
    pub(super) fn jump_indirectly(&mut self, inst: MachineInst) {
        let op = if self.plan.uses_retpolines {
            Op::PushInput
        } else {
            Op::JmpIndirect
        };
        self.encode_single(
            inst,
            &Instruction {
                op,
                ..self.instructions[inst]
            },
        );
        if self.plan.uses_retpolines {
            self.code.text.extend_from_slice(RETURN_TO_TOP);
        }
    }

    /// Calls the input of `inst`.
    pub(super) fn call_indirectly(&mut self, inst: MachineInst) {
        if !self.plan.uses_retpolines {
            return self.encode_single(
                inst,
                &Instruction {
                    op: Op::CallIndirect,
                    ..self.instructions[inst]
                },
            );
        }
        // The selector has put the address in `r11`. The real call comes last, so it returns to what follows.
        let thunk = (PUSH_R11.len() + RETURN_TO_TOP.len()) as u8;
        let back = (-5 - i32::from(thunk)).to_le_bytes();
        self.code
            .text
            .extend([&[0xeb, thunk], PUSH_R11, RETURN_TO_TOP, &[0xe8], &back].concat());
    }
}
