//! Options.

use std::ffi::c_char;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use sheaf::{Emit, Error, GcStrategy, Level, Options, Pipeline, StackMapFormats};

use crate::{SheafError, array, attempt, contain, free, required, text};

/// How to compile. Many threads may use one set of options, as long as none changes it.
pub struct SheafOptions(pub(crate) Options);

/// A relocatable ELF object.
pub const SHEAF_EMIT_OBJECT: u32 = 0;
/// Text for `as`.
pub const SHEAF_EMIT_ASSEMBLY: u32 = 1;
/// LLVM text.
pub const SHEAF_EMIT_TEXT: u32 = 2;
/// LLVM bitcode.
pub const SHEAF_EMIT_BITCODE: u32 = 3;

/// `.llvm_stackmaps`, version 3.
pub const SHEAF_MAPS_LLVM: u32 = 1;
/// `.sheaf_stackmaps`.
pub const SHEAF_MAPS_COMPACT: u32 = 2;

/// What a function's `gc "name"` means. A null or empty field keeps LLVM's convention.
#[repr(C)]
pub struct SheafStrategy {
    /// What functions write after `gc`.
    pub name: *const c_char,
    /// A pointer into one of these is a reference.
    pub address_spaces: *const u32,
    /// How many there are.
    pub address_space_count: usize,
    /// The function whose body is a safepoint poll.
    pub poll_function: *const c_char,
    /// What a deoptimization calls.
    pub deopt_symbol: *const c_char,
    /// Registers that compiled code never touches, by their DWARF numbers.
    pub reserved_registers: *const u16,
    /// How many there are.
    pub reserved_register_count: usize,
    /// Whether a reference may stay in a callee-saved register across a safepoint.
    pub references_in_registers: bool,
}

/// The options of `sheaf compile -O<level>`.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_options_new(level: u32) -> Option<Box<SheafOptions>> {
    contain(|| {
        let mut options = Options::new(match level {
            0 => Level::Quick,
            _ => Level::Optimize,
        });
        options.cancel = Some(Arc::default());
        Box::new(SheafOptions(options))
    })
}

/// Frees options.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_options_free(options: Option<Box<SheafOptions>>) {
    free(options);
}

fn change(
    options: Option<&mut SheafOptions>,
    edit: impl FnOnce(&mut Options) -> Result<(), Error>,
) -> Option<Box<SheafError>> {
    attempt(|| edit(&mut required(options, "options")?.0))
}

/// Chooses the output: one of `SHEAF_EMIT_*`.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_options_set_emit(
    options: Option<&mut SheafOptions>,
    emit: u32,
) -> Option<Box<SheafError>> {
    change(options, |options| {
        options.emit = match emit {
            SHEAF_EMIT_OBJECT => Emit::Object,
            SHEAF_EMIT_ASSEMBLY => Emit::Assembly,
            SHEAF_EMIT_TEXT => Emit::Text,
            SHEAF_EMIT_BITCODE => Emit::Bitcode,
            _ => return Err(Error::new(format_args!("{emit} is no kind of output"))),
        };
        Ok(())
    })
}

/// Chooses the stack map sections: `SHEAF_MAPS_LLVM`, `SHEAF_MAPS_COMPACT`, or both joined by `|`.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_options_set_stack_maps(
    options: Option<&mut SheafOptions>,
    formats: u32,
) -> Option<Box<SheafError>> {
    change(options, |options| {
        options.code.stack_maps = match formats {
            SHEAF_MAPS_LLVM => StackMapFormats::Llvm,
            SHEAF_MAPS_COMPACT => StackMapFormats::Compact,
            _ if formats == SHEAF_MAPS_LLVM | SHEAF_MAPS_COMPACT => StackMapFormats::Both,
            _ => return Err(Error::new(format_args!("{formats} is no set of formats"))),
        };
        Ok(())
    })
}

/// Replaces the pipeline by one written as for `opt -passes=`. The empty one is that of `llc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_options_set_passes(
    options: Option<&mut SheafOptions>,
    passes: *const c_char,
) -> Option<Box<SheafError>> {
    change(options, |options| {
        // SAFETY: the header's rule.
        options.pipeline = Pipeline::parse(&unsafe { text(passes, "passes") }?)?;
        Ok(())
    })
}

/// Lets code use the extensions of a processor, named as for `-mcpu`, or of this one for "native".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_options_set_cpu(
    options: Option<&mut SheafOptions>,
    cpu: *const c_char,
) -> Option<Box<SheafError>> {
    change(options, |options| {
        // SAFETY: the header's rule.
        options.code.features = sheaf::features_of(&unsafe { text(cpu, "cpu") }?)?;
        Ok(())
    })
}

/// Starts a pool of `count` threads for these options. Without one, all share a thread per core.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_options_set_threads(
    options: Option<&mut SheafOptions>,
    count: usize,
) -> Option<Box<SheafError>> {
    change(options, |options| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build();
        options.pool = Some(Arc::new(pool.map_err(Error::new)?));
        Ok(())
    })
}

/// Adds a copy of a strategy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sheaf_options_add_strategy(
    options: Option<&mut SheafOptions>,
    strategy: Option<&SheafStrategy>,
) -> Option<Box<SheafError>> {
    // SAFETY: the header's rule.
    change(options, |options| unsafe {
        let given = required(strategy, "strategy")?;
        let usual = GcStrategy::new(text(given.name, "name")?);
        let spaces = array(
            given.address_spaces,
            given.address_space_count,
            "address_spaces",
        )?;
        let (reserved, count) = (given.reserved_registers, given.reserved_register_count);
        let or_usual = |given, usual| text(given, "").map_or(usual, Into::into);
        options.strategies.push(GcStrategy {
            name: usual.name,
            address_spaces: if spaces.is_empty() {
                usual.address_spaces
            } else {
                spaces.into()
            },
            poll_function: or_usual(given.poll_function, usual.poll_function),
            deopt_symbol: or_usual(given.deopt_symbol, usual.deopt_symbol),
            reserved_registers: array(reserved, count, "reserved_registers")?.into(),
            references_in_registers: given.references_in_registers,
        });
        Ok(())
    })
}

/// Makes all work with these options fail, now and later. Any thread or callback may call it.
#[unsafe(no_mangle)]
pub extern "C" fn sheaf_options_cancel(options: Option<&SheafOptions>) {
    if let Some(flag) = options.and_then(|options| options.0.cancel.as_ref()) {
        flag.store(true, Ordering::Relaxed);
    }
}
