//! Walks real frames, whose code and stack map are written out here in assembly.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::ControlFlow::{self, Continue};

use sheaf_runtime::{Error, Format, Frame, StackMaps};

// `outer(callback)` holds references in slots, and calls `callback` through `inner`, which holds one
// too. `pinned(callback)` holds one in `rbx`. Each returns the sum of its references afterwards.
std::arch::global_asm!(
    r#"
    .macro slot offset, bytes=8
    .short 3, \bytes, 7, 0
    .long \offset
    .endm
    .macro constants values:vararg
    .irp value, \values
    .short 4, 8, 0, 0
    .long \value
    .endr
    .endm
    .macro record function, return, count
    .quad 0xabcdef00
    .long \return - \function
    .short 0, \count
    .endm
    .macro end_record
    .balign 8
    .quad 0
    .endm

    .text
    .globl outer, pinned, TABLE, TABLE_SIZE
outer:
    .cfi_startproc
    sub $56, %rsp
    .cfi_def_cfa_offset 64
    movq $0x1000, (%rsp)
    movq $0x1018, 8(%rsp)
    movq $0x2000, 16(%rsp)
    movq $0, 24(%rsp)
    movq $-5, 32(%rsp)
    call inner
1:  add (%rsp), %rax
    add 8(%rsp), %rax
    add 16(%rsp), %rax
    add 24(%rsp), %rax
    add $56, %rsp
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
inner:
    .cfi_startproc
    push $0x3000
    .cfi_def_cfa_offset 16
    mov %rdi, %rax
    lea -8(%rsp), %rdi
    call *%rax
2:  pop %rax
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
pinned:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov $0x4000, %ebx
    mov %rdi, %rax
    lea -8(%rsp), %rdi
    call *%rax
3:  mov %rbx, %rax
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc

    .data
    .balign 8
TABLE:
    .long 3, 3, 0, 3
    .quad outer, 56, 1, inner, 8, 1, pinned, 8, 1
    record outer, 1b, 19
    constants 0, 0, 6
    constants 2, 77
    slot 32, 4
    constants 1
    slot 0
    constants 0
    // A derived pointer twice, its base, a vector of two references, and a constant.
    slot 0; slot 8; slot 0; slot 8; slot 0; slot 0; slot 16, 16; slot 16, 16
    constants 0, 0
    end_record
    record inner, 2b, 5
    constants 0, 0, 0
    slot 0; slot 0
    end_record
    record pinned, 3b, 5
    constants 0, 0, 0
    .rept 2
    .short 1, 8, 3, 0, 0, 0
    .endr
    end_record
TABLE_SIZE:
    .quad . - TABLE

    // The record of `inner` again, spelled as the manual says: a header, an index of one row, and
    // the function: its frame size plus one, the record's offset and length, and one run of roots.
    .section .sheaf_stackmaps,"aR"
    .balign 4
    .byte 1, 8, 8, 0
    .long inner - ., 28, 1
    .byte 2b - inner, 0
    .quad (9 << 4) + ((2b - inner) << 15) + (12 << 21) + (1 << 28)
    .short 0
    .text
    "#,
    options(att_syntax)
);

type Callback = extern "C" fn(return_slot: *const usize);

unsafe extern "C" {
    safe fn outer(callback: Callback) -> usize;
    safe fn pinned(callback: Callback) -> usize;
    safe static TABLE: u8;
    safe static TABLE_SIZE: usize;
}

fn maps() -> StackMaps<'static> {
    // SAFETY: the table is that long, and nothing writes to it.
    let table = unsafe { std::slice::from_raw_parts(&raw const TABLE, TABLE_SIZE) };
    let mut maps = StackMaps::new();
    maps.add(Format::Llvm, table).unwrap();
    maps
}

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it only counts, and leaves the rest to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const DISTANCE: usize = 0x10_0000;
/// Three objects and one derived pointer, all moved once.
const MOVED_SUM: usize = 0x1000 + 0x1018 + 0x2000 + 0x3000 + 4 * DISTANCE;

fn move_objects(frame: &Frame) -> ControlFlow<()> {
    // SAFETY: the code above only adds its references up.
    unsafe { frame.update_roots(|object| object + DISTANCE) };
    Continue(())
}

#[test]
fn the_unwinder_moves_each_root_once_without_allocating() {
    extern "C" fn collect(_: *const usize) {
        let maps = maps();
        let before = ALLOCATIONS.get();
        maps.walk(move_objects);
        assert_eq!(ALLOCATIONS.get(), before);
    }
    assert_eq!(outer(collect), MOVED_SUM);
    assert_eq!(pinned(collect), 0x4000 + DISTANCE);
}

#[test]
fn frame_sizes_lead_to_the_same_roots() {
    extern "C" fn collect(return_slot: *const usize) {
        let maps = maps();
        // SAFETY: the caller passes the slot of this very call.
        unsafe { maps.walk_from(return_slot, move_objects) }.unwrap();
    }
    assert_eq!(outer(collect), MOVED_SUM);
}

#[test]
fn a_root_in_a_register_needs_the_unwinder() {
    extern "C" fn collect(return_slot: *const usize) {
        let maps = maps();
        // SAFETY: the caller passes the slot of this very call.
        let walked = unsafe { maps.walk_from(return_slot, move_objects) };
        assert!(matches!(walked, Err(Error::NeedsUnwinder(_))));
    }
    assert_eq!(pinned(collect), 0x4000);
}

#[test]
fn state_is_cut_into_inlined_frames() {
    extern "C" fn inspect(_: *const usize) {
        let (mut frames, mut objects) = (Vec::new(), Vec::new());
        maps().walk(|frame| {
            // Here each frame starts with the number of its values.
            let inlined = frame.inlined_frames(|mut rest| 1 + rest.next().unwrap().word() as usize);
            frames.extend(inlined.map(|values| Vec::from_iter(values.map(|it| it.word()))));
            frame.visit_roots(|object| objects.push(object));
            ControlFlow::<()>::Continue(())
        });
        assert_eq!(frames, [&[2, 77, 0xffff_fffb][..], &[1, 0x1000], &[0]]);
        assert_eq!(objects, [0x3000, 0x1000, 0x2000]);
    }
    assert_eq!(outer(inspect), MOVED_SUM - 4 * DISTANCE);
}

#[test]
fn the_executable_has_compact_maps_in_place() {
    extern "C" fn collect(_: *const usize) {
        let maps = StackMaps::of_executable().unwrap();
        assert!(maps.is_sound());
        let before = ALLOCATIONS.get();
        maps.walk(move_objects);
        assert_eq!(ALLOCATIONS.get(), before);
    }
    assert_eq!(outer(collect), MOVED_SUM - 3 * DISTANCE);
}
