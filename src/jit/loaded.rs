//! A module in executable memory.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use sheaf_runtime::Format;

use super::announce::{DebugObject, UnwindTable};
use super::link::{BRANCH_SIZE, Image, SLOT_SIZE, jump_slot};
use super::memory::{pointer, slice};
use crate::Error;

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;

/// A module that is ready to run. Dropping it frees its code and data, so by then no thread may be
/// running it or hold an address in it.
pub struct Loaded {
    // Dropped in this order: nothing may refer to the image once it is unmapped.
    pub(super) _unwind_table: Option<UnwindTable>,
    pub(super) _debug_object: Option<DebugObject>,
    pub(super) image: Image,
    pub(super) name: String,
    /// The spare slot of each branch that was patched to a far target. The lock orders patches.
    pub(super) far_branches: Mutex<FxHashMap<usize, usize>>,
}

impl Loaded {
    /// The address of a function or variable that the module defines.
    pub fn symbol(&self, name: &str) -> Option<*const u8> {
        let symbol = self.image.symbols.get(name)?;
        Some(pointer(symbol.addresses.start))
    }

    /// All the addresses that the module occupies.
    pub fn addresses(&self) -> Range<u64> {
        let Range { start, end } = self.image.pages.addresses();
        start as u64..end as u64
    }

    /// A function as a pointer of type `F`, such as `extern "C" fn(i64) -> i64`.
    ///
    /// # Safety
    /// `F` is a function pointer type that matches the function, and is not called once `self` has
    /// been dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*const u8>()) };
        let address = pointer(self.code_of(name)?.start);
        // SAFETY: the caller's promise.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }

    /// The module's stack maps in `format`, for [`StackMaps::add`](crate::runtime::StackMaps::add).
    /// Empty if it has none.
    pub fn stack_maps(&self, format: Format) -> &[u8] {
        self.table(format.section())
    }

    /// The loaded bytes of `.llvm_faultmaps`. Empty if there is none.
    pub fn fault_maps(&self) -> &[u8] {
        self.table(".llvm_faultmaps")
    }

    fn table(&self, name: &str) -> &[u8] {
        // SAFETY: the image lives as long as `self`, and nothing writes to its tables.
        let bytes = |addresses| unsafe { slice(addresses) };
        self.image.section(name).map_or(&[], bytes)
    }

    /// Runs the functions of `@llvm.global_ctors`, in order.
    ///
    /// # Safety
    /// They are the module's code, which can do anything.
    pub unsafe fn run_constructors(&self) {
        // SAFETY: the caller's promise.
        self.hooks(".init_array").for_each(|it| unsafe { it() });
    }

    /// Runs the functions of `@llvm.global_dtors`, and those that C++ code registered for the
    /// module's static objects.
    ///
    /// # Safety
    /// They are the module's code, which can do anything.
    pub unsafe fn run_destructors(&self) {
        unsafe extern "C" {
            fn __cxa_finalize(module: *mut u8);
        }
        // SAFETY: the caller's promise. This address is the module's `__dso_handle`.
        unsafe {
            __cxa_finalize(pointer(self.image.code.start));
            self.hooks(".fini_array").rev().for_each(|it| it());
        }
    }

    /// The entries of the sections `PREFIX.PRIORITY` and `PREFIX`, lowest priority first.
    fn hooks(&self, prefix: &str) -> impl DoubleEndedIterator<Item = unsafe extern "C" fn()> {
        let priority = |suffix: &str| suffix.trim_start_matches('.').parse().unwrap_or(u32::MAX);
        let sections = self.image.sections.iter();
        let mut arrays: Vec<_> = sections
            .filter_map(|(name, range)| Some((priority(name.strip_prefix(prefix)?), range.clone())))
            .collect();
        arrays.sort_by_key(|&(priority, _)| priority);
        let entries = arrays.into_iter().flat_map(|(_, range)| range.step_by(8));
        // SAFETY: these sections are arrays of nullable function pointers.
        entries.filter_map(|entry| unsafe { pointer(entry).cast::<Option<_>>().read() })
    }

    /// Invalidates a function: every later call of it, however its address was obtained, goes to
    /// `target` instead. Threads that are inside it carry on there, and copies that were inlined
    /// into other functions are not affected. It may be redirected again.
    ///
    /// # Safety
    /// `target` is a function of the same type and calling convention.
    pub unsafe fn redirect(&self, name: &str, target: *const u8) -> Result<(), Error> {
        let code = self.code_of(name).filter(|code| code.len() >= BRANCH_SIZE);
        let code = code.ok_or_else(|| self.refusal(format!("there is no function @{name}")))?;
        // SAFETY: each function starts with one instruction of this size, which does nothing.
        unsafe { self.patch_branch(code.start, JUMP, target) }
    }

    /// Makes one direct call go to `target`, while other threads may be running it.
    ///
    /// # Safety
    /// `return_address` is that of a direct call, and `target` is a function of the same type and
    /// calling convention as the callee.
    pub unsafe fn patch_call(
        &self,
        return_address: *const u8,
        target: *const u8,
    ) -> Result<(), Error> {
        let call = return_address.addr().wrapping_sub(BRANCH_SIZE);
        self.check_code(call, BRANCH_SIZE)?;
        // SAFETY: the address is in the image.
        if unsafe { pointer(call).read() } != CALL {
            return Err(self.refusal(format!("{return_address:?} follows no direct call")));
        }
        // SAFETY: one instruction takes the place of another of its size.
        unsafe { self.patch_branch(call, CALL, target) }
    }

    /// Replaces code, such as the bytes that a `patchpoint` reserved. Other threads see all of the
    /// change or none of it.
    ///
    /// # Safety
    /// The bytes are valid code, and no thread is stopped between the first and the last of the old
    /// ones, unless an instruction starts at that place in the new ones too.
    pub unsafe fn patch(&self, address: *const u8, bytes: &[u8]) -> Result<(), Error> {
        self.check_code(address.addr(), bytes.len())?;
        let _lock = self.far_branches.lock();
        // SAFETY: the lock is held.
        unsafe { self.overwrite(address.addr(), bytes) }
    }

    /// # Safety
    /// An instruction of [`BRANCH_SIZE`] bytes starts at `place`.
    unsafe fn patch_branch(
        &self,
        place: usize,
        opcode: u8,
        target: *const u8,
    ) -> Result<(), Error> {
        let lock = self.far_branches.lock();
        let mut far_branches = lock.unwrap_or_else(PoisonError::into_inner);
        let distance = |to: usize| i32::try_from(to as i64 - (place + BRANCH_SIZE) as i64);
        let target = target.expose_provenance();
        let distance = match distance(target) {
            Ok(distance) => distance,
            Err(_) => {
                let unused = self.image.spare_slots.start + far_branches.len() * SLOT_SIZE;
                let slot = *far_branches.entry(place).or_insert(unused);
                // SAFETY: the lock is held, and a slot is one instruction.
                unsafe { self.overwrite(slot, &jump_slot(target)) }?;
                distance(slot).expect("an image is under 2 GiB")
            }
        };
        let [a, b, c, d] = distance.to_le_bytes();
        // SAFETY: the lock is held.
        unsafe { self.overwrite(place, &[opcode, a, b, c, d]) }
    }

    /// # Safety
    /// The bytes are in the executable part, and `far_branches` is locked.
    unsafe fn overwrite(&self, address: usize, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.image.pages.patch(address, bytes) }.map_err(|error| self.refusal(error))
    }

    fn code_of(&self, name: &str) -> Option<Range<usize>> {
        let symbol = self.image.symbols.get(name)?;
        symbol.is_function.then(|| symbol.addresses.clone())
    }

    fn check_code(&self, address: usize, len: usize) -> Result<(), Error> {
        let code = &self.image.code;
        match code.contains(&address) && len <= code.end - address {
            true => Ok(()),
            false => Err(self.refusal(format!("{address:#x} is not in the module's code"))),
        }
    }

    fn refusal(&self, reason: impl std::fmt::Display) -> Error {
        Error::about(&self.name, "cannot patch", reason)
    }
}
