//! Finds the stack maps of the running program.

use std::fs::File;
use std::io;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ReadCache};

use crate::{Error, Format, StackMaps};

unsafe extern "C" {
    /// The auxiliary vector's value for `key`.
    safe fn getauxval(key: u64) -> u64;
}

/// The address of the executable's entry point.
const AT_ENTRY: u64 = 9;

impl StackMaps<'static> {
    /// The maps that are linked into the running executable: the compact ones, and LLVM's for code
    /// that has no others. Section headers are not loaded, so this reads them from the file.
    pub fn of_executable() -> Result<Self, Error> {
        let cache = ReadCache::new(File::open("/proc/self/exe")?);
        let file = ElfFile64::<LittleEndian, _>::parse(&cache).map_err(io::Error::other)?;
        let bias = getauxval(AT_ENTRY).wrapping_sub(file.entry());
        let mut maps = Self::new();
        for format in [Format::Compact, Format::Llvm] {
            for section in file
                .sections()
                .filter(|it| it.name() == Ok(format.section()))
            {
                let (start, size) = (section.address(), section.size());
                let is_loaded = file.segments().any(|segment| {
                    segment.address() <= start && start + size <= segment.address() + segment.size()
                });
                if is_loaded && start != 0 {
                    let start = start.wrapping_add(bias) as *const u8;
                    // SAFETY: the section lies in a segment of the executable, which stays mapped,
                    // and nothing writes to it once the program has been relocated.
                    let bytes = unsafe { std::slice::from_raw_parts(start, size as usize) };
                    maps.add(format, bytes)?;
                }
            }
        }
        Ok(maps)
    }
}
