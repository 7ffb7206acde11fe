//! Stack maps and the frames that they describe.

use std::ffi::c_void;
use std::ops::ControlFlow;

use sheaf::Error;
use sheaf::runtime::{Format, Frame, StackMaps};

use crate::jit::SheafModule;
use crate::options::{SHEAF_MAPS_COMPACT, SHEAF_MAPS_LLVM};
use crate::{SheafError, array, attempt, contain, free, required};

/// The stack maps of any number of modules. Many threads may walk with it, while none changes it.
pub struct SheafMaps(StackMaps<'static>);

/// A frame that a walk has reached. It lives until the visitor returns.
pub struct SheafFrame<'a>(&'a Frame<'a>);

/// An empty set of maps.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_maps_new() -> Box<SheafMaps> {
    Box::new(SheafMaps(StackMaps::new()))
}

/// Reads the maps that are linked into the running executable, and on success sets `*maps`.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_maps_of_executable(
    maps: Option<&mut *mut SheafMaps>,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let (maps, found) = (required(maps, "maps")?, StackMaps::of_executable());
        *maps = Box::into_raw(Box::new(SheafMaps(found.map_err(Error::new)?)));
        Ok(())
    })
}

/// Frees a set of maps.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_maps_free(maps: Option<Box<SheafMaps>>) {
    free(maps);
}

/// Adds a loaded section in one of `SHEAF_MAPS_*`. It is not copied, and must outlive `maps`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_maps_add_section(
    maps: Option<&mut SheafMaps>,
    format: u32,
    section: *const u8,
    size: usize,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let format = match format {
            SHEAF_MAPS_LLVM => Format::Llvm,
            SHEAF_MAPS_COMPACT => Format::Compact,
            _ => return Err(Error::new(format_args!("{format} is no format"))),
        };
        // SAFETY: the header's rule, and the promise above.
        let section = unsafe { array(section, size, "section") }?;
        (required(maps, "maps")?.0)
            .add(format, section)
            .map_err(Error::new)
    })
}

/// Adds the maps of a module. Remove them before the module is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_maps_add_module(
    maps: Option<&mut SheafMaps>,
    module: Option<&'static SheafModule>,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let (maps, module) = (required(maps, "maps")?, &required(module, "module")?.0);
        let format = match module.stack_maps(Format::Compact) {
            [] => Format::Llvm,
            _ => Format::Compact,
        };
        (maps.0)
            .add(format, module.stack_maps(format))
            .map_err(Error::new)
    })
}

/// Forgets the maps of a module.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_maps_remove_module(
    maps: Option<&mut SheafMaps>,
    module: Option<&SheafModule>,
) {
    if let (Some(maps), Some(module)) = (maps, module) {
        contain(|| maps.0.remove(module.0.addresses()));
    }
}

/// Whether there is a record at `return_address`. If so, and `id` is not null, it gets the id.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_maps_find(
    maps: Option<&SheafMaps>,
    return_address: *const c_void,
    id: Option<&mut u64>,
) -> bool {
    let record = contain(|| maps?.0.find(return_address.addr() as u64)).flatten();
    if let (Some(record), Some(id)) = (record, id) {
        *id = record.id;
    }
    record.is_some()
}

/// Takes one frame, and says whether the walk should go on.
pub type SheafVisitor =
    Option<unsafe extern "C" fn(context: *mut c_void, frame: &SheafFrame) -> bool>;

/// Visits each frame of the calling thread that has a record, innermost first. It allocates nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_maps_walk(
    maps: Option<&SheafMaps>,
    visit: SheafVisitor,
    context: *mut c_void,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let visit = adapt(visit, context)?;
        required(maps, "maps")?.0.walk(visit);
        Ok(())
    })
}

/// As `sheaf_maps_walk`, from the address of a return address on any suspended stack, up to the
/// first frame without a record. It is faster, but fails on a frame that varies in size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_maps_walk_from(
    maps: Option<&SheafMaps>,
    return_slot: Option<&usize>,
    visit: SheafVisitor,
    context: *mut c_void,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let (maps, slot) = (
            required(maps, "maps")?,
            required(return_slot, "return_slot")?,
        );
        // SAFETY: the promise above.
        let walked = unsafe { maps.0.walk_from(slot, adapt(visit, context)?) };
        walked.map(drop).map_err(Error::new)
    })
}

fn adapt(
    visit: SheafVisitor,
    context: *mut c_void,
) -> Result<impl FnMut(&Frame) -> ControlFlow<()>, Error> {
    let visit = required(visit, "visit")?;
    // SAFETY: the header's rule.
    Ok(
        move |frame: &Frame| match unsafe { visit(context, &SheafFrame(frame)) } {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        },
    )
}

/// The id in the record of the call that the frame waits in.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_frame_id(frame: Option<&SheafFrame>) -> u64 {
    frame.map_or(0, |frame| frame.0.record().id)
}

/// The address that the frame's call returns to.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_frame_return_address(frame: Option<&SheafFrame>) -> *const c_void {
    frame.map_or(0, |frame| frame.0.record().address) as *const c_void
}

/// The frame's `rsp` once its call has returned.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_frame_stack_pointer(frame: Option<&SheafFrame>) -> *mut c_void {
    frame.map_or(0, |frame| frame.0.stack_pointer()) as *mut c_void
}

/// Gives the address that an object has from now on.
pub type SheafRelocator =
    Option<unsafe extern "C" fn(context: *mut c_void, object: *mut c_void) -> *mut c_void>;

/// Replaces each reference in the frame by what `relocate` returns for it, and moves derived
/// pointers along. Null is skipped. An object comes once for each place that holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_frame_update_roots(
    frame: Option<&SheafFrame>,
    relocate: SheafRelocator,
    context: *mut c_void,
) -> Option<Box<SheafError>> {
    // SAFETY: the promise above.
    attempt(|| unsafe {
        let (frame, relocate) = (required(frame, "frame")?, required(relocate, "relocate")?);
        (frame.0).update_roots(|object| relocate(context, object as *mut c_void) as usize);
        Ok(())
    })
}

/// Copies up to `capacity` values of the frame's deoptimization state, the low eight bytes of each,
/// and sets `*count` to how many there are. After inlining, the outermost caller's come first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_frame_state(
    frame: Option<&SheafFrame>,
    values: *mut u64,
    capacity: usize,
    count: Option<&mut usize>,
) -> Option<Box<SheafError>> {
    attempt(|| {
        let state = required(frame, "frame")?.0.state();
        *required(count, "count")? = state.len();
        required((capacity == 0 || !values.is_null()).then_some(()), "values")?;
        for (index, value) in state.take(capacity).enumerate() {
            // SAFETY: there is room for `capacity` values.
            unsafe { values.add(index).write(value.word()) };
        }
        Ok(())
    })
}
