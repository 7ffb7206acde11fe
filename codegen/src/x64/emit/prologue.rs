//! Sets up, grows and tears down the frame, and tells the unwinder of each step.

use super::Emitter;
use crate::code::{DwarfRegister, FrameChange, UnwindRow};
use crate::machine::{Register, RegisterSet};
use crate::x64::encode::Place;
use crate::x64::instruction::Condition;
use crate::x64::registers::{R11, RAX, RBP, RSP};
use crate::x64::table::Op;

const PAGE: u32 = 4096;

/// What the unwind rows so far say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Described {
    Entry,
    Framed,
    /// After an epilogue: the frame is gone, but its saved registers are still listed.
    Left,
}

impl Emitter<'_> {
    pub(super) fn prologue(&mut self) {
        self.is_framed = true;
        if self.frame.is_empty() {
            return;
        }
        self.described = Described::Framed;
        let mut depth = self.frame.entry_depth;
        if depth > 8 {
            self.adjust_stack(8 - depth as i32);
            self.describe(FrameChange::AddressOffset(depth));
        }
        if self.frame.has_frame_pointer {
            depth += 8;
            self.single(Op::Push.of(8), RBP);
            self.describe(FrameChange::AddressOffset(depth));
            self.describe(FrameChange::Saved(RBP.into(), depth));
            self.copy(8, RBP, RSP);
            self.describe(FrameChange::Address(RBP.into(), depth));
        }
        for register in self.frame.pushed.iter() {
            depth += 8;
            self.single(Op::Push.of(8), register);
            self.describe_depth(depth);
        }
        self.allocate_frame(self.frame.depth - depth);
        self.describe_pushed();
        if self.frame.alignment > 16 || self.plan.frame.realigns {
            self.single(
                Op::AndImmediate.of(8).with(-(self.frame.alignment as i32)),
                RSP,
            );
        }
        self.transfer_vectors(Op::MovupsStore);
        self.tails.cut();
        if self.code.debug.prologue_end == 0 {
            self.code.debug.prologue_end = self.offset();
        }
    }

    fn allocate_frame(&mut self, mut bytes: u32) {
        if bytes > PAGE && self.plan.frame.probes {
            // After an early exit, or in some conventions, `r11` holds a value.
            self.single(Op::Push.of(8), R11);
            self.describe_depth(self.frame.pushed_depth + 8);
            bytes -= 8;
            let paged = bytes - bytes % PAGE;
            let depth = self.frame.pushed_depth + 8 + paged;
            self.pair(Op::Lea.of(8), R11, Place::at(RSP, -(paged as i32)));
            self.describe_base(R11, depth);
            let again = self.offset();
            self.probe_next_page();
            self.pair(Op::Cmp.of(8), RSP, R11);
            self.jump_back(Some(Condition::NotEqual), again);
            self.describe_base(RSP, depth);
            self.pair(Op::Mov.of(8), R11, Place::at(RSP, paged as i32));
            bytes -= paged;
        }
        match bytes {
            0 => return,
            8 => self.single(Op::Push.of(8), RAX),
            _ => self.adjust_stack(-(bytes as i32)),
        }
        self.describe_depth(self.frame.depth);
    }

    fn probe_next_page(&mut self) {
        self.adjust_stack(-(PAGE as i32));
        self.single(Op::OrImmediate.of(4), Place::at(RSP, 0));
    }

    /// Leaves the stack pointer `shift` bytes above where it was on entry.
    pub(super) fn epilogue(&mut self, shift: i32) {
        let mut depth = 8;
        if self.is_framed && !self.frame.is_empty() {
            self.described = Described::Left;
            self.transfer_vectors(Op::Movups);
            depth = self.frame.pushed_depth;
            if self.frame.is_dynamic {
                match self.frame.locate(depth) {
                    (base, 0) => self.copy(8, RSP, base),
                    (base, offset) => self.pair(Op::Lea.of(8), RSP, Place::at(base, offset)),
                }
            } else if self.frame.depth > depth {
                self.adjust_stack((self.frame.depth - depth) as i32);
                self.describe_depth(depth);
            }
            let mut rest = self.frame.pushed;
            while let Some(register) = rest.iter().last() {
                rest -= register;
                depth -= 8;
                self.single(Op::Pop.of(8), register);
                self.describe_depth(depth);
            }
            if self.frame.has_frame_pointer {
                depth -= 8;
                self.single(Op::Pop.of(8), RBP);
                self.describe(FrameChange::Address(RSP.into(), depth));
            }
        }
        if depth as i32 - 8 + shift != 0 {
            self.described = Described::Left;
            self.adjust_stack(depth as i32 - 8 + shift);
            self.describe(FrameChange::AddressOffset(8));
        }
    }

    /// Goes on writing at a label where the frame is, or is not, set up.
    #[inline]
    pub(super) fn resume(&mut self, is_framed: bool) {
        self.is_framed = is_framed;
        let wanted = match is_framed && !self.frame.is_empty() {
            true => Described::Framed,
            false => Described::Entry,
        };
        if self.described != wanted {
            self.redescribe(wanted);
        }
    }

    fn redescribe(&mut self, wanted: Described) {
        let frame_pointer = self.frame.has_frame_pointer.then_some(RBP);
        let before = std::mem::replace(&mut self.described, wanted);
        if wanted == Described::Entry {
            self.describe(FrameChange::Address(RSP.into(), 8));
            for register in self.frame.pushed.iter().chain(frame_pointer) {
                self.describe(FrameChange::Restored(register.into()));
            }
            return;
        }
        let depth = self.frame.frame_pointer_depth();
        self.describe(match frame_pointer {
            Some(register) => FrameChange::Address(register.into(), depth),
            None => FrameChange::AddressOffset(self.frame.depth),
        });
        if before == Described::Entry {
            if let Some(register) = frame_pointer {
                self.describe(FrameChange::Saved(register.into(), depth));
            }
            self.describe_pushed();
        }
    }

    /// `result = alloca(bytes)`, above the outgoing arguments.
    pub(super) fn allocate_stack(&mut self, result: Register, bytes: Register, alignment: u32) {
        let outgoing = self.frame.outgoing_bytes as i32;
        self.pair(Op::Lea.of(8), result, Place::at(RSP, outgoing));
        self.pair(Op::Sub.of(8), result, bytes);
        let mask = -(alignment.max(self.frame.alignment) as i32);
        self.single(Op::AndImmediate.of(8).with(mask), result);
        if self.plan.frame.probes {
            let again = self.offset();
            self.single(Op::OrImmediate.of(4), Place::at(RSP, 0));
            self.adjust_stack(-(PAGE as i32));
            self.pair(Op::Cmp.of(8), RSP, result);
            self.jump_back(Some(Condition::Above), again);
        }
        match outgoing {
            0 => self.copy(8, RSP, result),
            _ => self.pair(Op::Lea.of(8), RSP, Place::at(result, -outgoing)),
        }
    }

    pub(super) fn adjust_stack(&mut self, bytes: i32) {
        match bytes {
            0 => {}
            ..0 => self.single(Op::SubImmediate.of(8).with(-bytes), RSP),
            _ => self.single(Op::AddImmediate.of(8).with(bytes), RSP),
        }
    }

    fn transfer_vectors(&mut self, op: Op) {
        let ((base, offset), bytes) = (
            self.frame.locate(self.frame.vectors_depth),
            self.plan.frame.saved_vector_bytes,
        );
        for (register, offset) in self
            .frame
            .saved_vectors
            .iter()
            .zip((offset..).step_by(bytes.into()))
        {
            self.pair(op.of(bytes), register, Place::at(base, offset));
        }
    }

    fn describe_pushed(&mut self) {
        let pushed: RegisterSet = self.frame.pushed;
        let first = self.frame.pushed_depth + 8 - 8 * pushed.len();
        for (register, depth) in pushed.iter().zip((first..).step_by(8)) {
            self.describe(FrameChange::Saved(DwarfRegister::from(register), depth));
        }
    }

    fn describe_depth(&mut self, depth: u32) {
        if !self.frame.has_frame_pointer {
            self.describe(FrameChange::AddressOffset(depth));
        }
    }

    fn describe_base(&mut self, base: Register, depth: u32) {
        if !self.frame.has_frame_pointer {
            self.describe(FrameChange::Address(base.into(), depth));
        }
    }

    fn describe(&mut self, change: FrameChange) {
        let offset = self.offset();
        self.tails.cut();
        self.code.unwind.push(UnwindRow { offset, change });
    }
}
