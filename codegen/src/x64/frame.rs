//! Lays out a frame, once allocation has said which slots and registers are used.
//!
//! ```text
//! incoming arguments      <- the frame address; depths count down from here
//! return address
//! room for tail calls
//! rbp, if it points here
//! pushed registers
//! canary, objects (largest first), saved vector registers, spill slots
//! outgoing arguments      <- rsp
//! ```
//!
//! Arguments are stored and never pushed, so `rsp` is fixed between prologue and epilogue. In a dynamic
//! frame it is not, and all but the outgoing arguments are found from `rbp`.

use sheaf_core::store::Column;

use super::builder::ObjectInfo;
use super::instruction::FrameObject;
use super::plan::FrameNeeds;
use super::registers::{RBP, RSP};
use crate::machine::{Allocation, Bank, Register, RegisterSet, Slot};

/// The bytes below `rsp` that a signal handler leaves alone.
const RED_ZONE: u32 = 128;
/// Frames stay within the reach of a 32-bit displacement, with room for offsets into objects.
pub const MAX_FRAME_BYTES: u64 = 1 << 30;

pub struct Frame {
    pub has_frame_pointer: bool,
    pub is_dynamic: bool,
    /// The general registers that are pushed, besides the frame pointer.
    pub pushed: RegisterSet,
    /// The vector registers that are saved, from `vectors_depth` up.
    pub saved_vectors: RegisterSet,
    pub vectors_depth: u32,
    /// The depth before the first push, after the last, and after the prologue.
    pub entry_depth: u32,
    pub pushed_depth: u32,
    pub depth: u32,
    /// What `rsp` is aligned to at a call.
    pub alignment: u32,
    /// A multiple of `alignment`.
    pub outgoing_bytes: u32,
    objects: Column<FrameObject, u32>,
    slots: Column<Slot, u32>,
}

impl Frame {
    /// The selector has checked that the objects fit [`MAX_FRAME_BYTES`].
    pub fn new(
        needs: &FrameNeeds,
        objects: &Column<FrameObject, ObjectInfo>,
        allocation: &Allocation,
    ) -> Self {
        let has_frame_pointer = needs.keeps_frame_pointer || needs.is_dynamic;
        let mut saved = (allocation.used | needs.clobbered) & needs.callee_saved;
        if has_frame_pointer {
            saved -= RBP;
        }
        let pushed = saved & Bank::General.registers();
        let entry_depth = 8 + needs.tail_call_bytes;
        let pushed_depth = entry_depth + 8 * (pushed.len() + u32::from(has_frame_pointer));

        let mut depth = pushed_depth;
        let mut claim = |bytes: u32, alignment: u8| {
            depth = (depth + bytes).next_multiple_of(alignment.into());
            depth
        };
        // Small things go last, where a one-byte displacement reaches them from `rsp`.
        let mut by_size: Vec<FrameObject> = objects.keys().collect();
        by_size.sort_by_key(|&it| (Some(it) != needs.canary, !objects[it].bytes));
        let mut object_depths = Column::filled(objects.len(), 0);
        for object in by_size {
            object_depths[object] = claim(objects[object].bytes, objects[object].alignment);
        }
        let saved_vectors = saved - pushed;
        let vectors_depth = claim(u32::from(needs.saved_vector_bytes) * saved_vectors.len(), 1);
        let mut slots = Column::filled(allocation.slot_bytes.len(), 0);
        for class in [16..=u8::MAX, 8..=8, 0..=4] {
            for (slot, &bytes) in allocation.slot_bytes.iter().rev() {
                if class.contains(&bytes) {
                    slots[slot] = claim(bytes.into(), bytes.min(16));
                }
            }
        }

        let alignment = needs.outgoing_alignment.max(16);
        let outgoing_bytes = match needs.is_dynamic {
            true => needs.outgoing_bytes.next_multiple_of(alignment),
            false => needs.outgoing_bytes,
        };
        depth = if needs.is_naked {
            8
        } else if needs.is_dynamic {
            depth.next_multiple_of(16) + outgoing_bytes
        } else if needs.makes_calls {
            (depth + outgoing_bytes).next_multiple_of(16)
        } else if needs.may_use_red_zone && depth - pushed_depth <= RED_ZONE {
            pushed_depth
        } else {
            depth.next_multiple_of(8)
        };
        Self {
            has_frame_pointer,
            is_dynamic: needs.is_dynamic,
            pushed,
            saved_vectors,
            vectors_depth,
            entry_depth,
            pushed_depth,
            depth,
            alignment,
            outgoing_bytes,
            objects: object_depths,
            slots,
        }
    }

    /// Whether there is no prologue.
    pub fn is_empty(&self) -> bool {
        self.depth == 8 && self.saved_vectors.is_empty()
    }

    /// The depth that `rbp` points at.
    pub fn frame_pointer_depth(&self) -> u32 {
        self.entry_depth + 8
    }

    /// The base register and displacement of the byte at `depth`.
    #[inline]
    pub fn locate(&self, depth: u32) -> (Register, i32) {
        match self.is_dynamic {
            true => (RBP, self.frame_pointer_depth() as i32 - depth as i32),
            false => (RSP, self.depth as i32 - depth as i32),
        }
    }

    /// The same place from `rbp`, if that points at the frame and makes the operand shorter.
    #[inline]
    pub fn shortest(&self, base: Register, offset: i32) -> (Register, i32) {
        let other = offset + self.frame_pointer_depth() as i32 - self.depth as i32;
        let is_short = |offset| i8::try_from(offset).is_ok();
        match self.has_frame_pointer && base == RSP && (is_short(other) || !is_short(offset)) {
            true => (RBP, other),
            false => (base, offset),
        }
    }

    #[inline]
    pub fn object(&self, object: FrameObject) -> (Register, i32) {
        self.locate(self.objects[object])
    }

    #[inline]
    pub fn slot(&self, slot: Slot) -> (Register, i32) {
        self.locate(self.slots[slot])
    }
}
