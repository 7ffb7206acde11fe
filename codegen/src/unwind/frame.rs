//! Encodes the entries of `.eh_frame`. All pointers in them are 32-bit distances.

use gimli::constants::*;

use super::{push_uleb, push_word};
use crate::code::{DwarfRegister, FrameChange, UnwindRow};

/// The encoding of a pointer, as a distance from its field.
const DISTANCE: u8 = DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0;
/// The encoding of a pointer, as the distance to a slot that holds it.
pub(super) const DISTANCE_TO_SLOT: u8 = DW_EH_PE_indirect.0 | DISTANCE;

/// Where a common entry holds the distance to the slot with its personality routine.
pub(crate) const PERSONALITY_FIELD: u32 = 19;
/// Where a function's entry holds the distance to its code.
pub(crate) const CODE_FIELD: u32 = 8;
/// Where a function's entry holds the distance to its exception table.
pub(crate) const TABLE_FIELD: u32 = 17;

/// Appends a common information entry: the state of the frame as a function is entered.
pub(crate) fn common_entry(has_personality: bool, out: &mut Vec<u8>) {
    let (stack_pointer, return_address) = (
        DwarfRegister::STACK_POINTER.0,
        DwarfRegister::RETURN_ADDRESS.0,
    );
    with_length(out, |out| {
        out.extend([0, 0, 0, 0, 1]);
        out.extend(if has_personality {
            &b"zPLR\0"[..]
        } else {
            b"zR\0"
        });
        // Code is counted in bytes, and the stack in steps of -8.
        out.extend([1, 0x78, return_address]);
        match has_personality {
            true => out.extend([7, DISTANCE_TO_SLOT, 0, 0, 0, 0, DISTANCE, DISTANCE]),
            false => out.extend([1, DISTANCE]),
        }
        out.extend([DW_CFA_def_cfa.0, stack_pointer, 8]);
        out.extend([DW_CFA_offset.0 | return_address, 1]);
    });
}

/// Appends the entry of a function of `size` bytes, given where its common entry starts in `out`.
pub(crate) fn function_entry(
    common: usize,
    has_personality: bool,
    size: u32,
    program: &[u8],
    out: &mut Vec<u8>,
) {
    with_length(out, |out| {
        push_word(out, (out.len() - common) as u32);
        push_word(out, 0);
        push_word(out, size);
        match has_personality {
            true => out.extend([4, 0, 0, 0, 0]),
            false => out.push(0),
        }
        out.extend_from_slice(program);
    });
}

fn with_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    push_word(out, 0);
    write(out);
    // A gap before the next object's entries would read as the end of the section.
    out.resize(out.len().next_multiple_of(8), DW_CFA_nop.0);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// The call frame instructions for `rows`.
pub(crate) fn program(rows: &[UnwindRow]) -> Vec<u8> {
    let mut out = Vec::with_capacity(3 * rows.len());
    let mut reached = 0;
    for row in rows {
        advance(row.offset - reached, &mut out);
        reached = row.offset;
        match row.change {
            FrameChange::AddressOffset(offset) => {
                out.push(DW_CFA_def_cfa_offset.0);
                push_uleb(&mut out, offset);
            }
            FrameChange::Address(register, offset) => {
                out.extend([DW_CFA_def_cfa.0, register.0]);
                push_uleb(&mut out, offset);
            }
            FrameChange::Saved(register, below) => {
                out.push(DW_CFA_offset.0 | register.0);
                push_uleb(&mut out, below / 8);
            }
            FrameChange::Restored(register) => out.push(DW_CFA_restore.0 | register.0),
            FrameChange::Remember => out.push(DW_CFA_remember_state.0),
            FrameChange::Recall => out.push(DW_CFA_restore_state.0),
        }
    }
    out
}

fn advance(distance: u32, out: &mut Vec<u8>) {
    let (opcode, width) = match distance {
        0 => return,
        1..0x40 => (DW_CFA_advance_loc.0 | distance as u8, 0),
        0x40..0x100 => (DW_CFA_advance_loc1.0, 1),
        0x100..0x1_0000 => (DW_CFA_advance_loc2.0, 2),
        _ => (DW_CFA_advance_loc4.0, 4),
    };
    out.push(opcode);
    out.extend(&distance.to_le_bytes()[..width]);
}
