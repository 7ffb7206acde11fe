//! A module's compiled functions and its data, laid out and ready to be written.

use sheaf_core::Result;
use sheaf_core::ir::{Global, Module};

use crate::code::Code;
use crate::image::{Function, Image};
use crate::{Options, assembly, elf};

/// Large ones are made and written on the current rayon pool.
pub struct Object<'m> {
    image: Image<'m>,
    /// Freeing these takes a while on one thread, and a process that is about to end need not.
    _spent: Vec<Function>,
}

impl<'m> Object<'m> {
    /// Holds the globals of `module`, and `functions` in this order. A function with a body that is
    /// not among them is left out.
    pub fn new(
        module: &'m Module,
        functions: Vec<(Global, Box<Code>)>,
        options: &'m Options,
    ) -> Result<Self> {
        let (image, _spent) = Image::new(module, functions, options)?;
        Ok(Self { image, _spent })
    }

    /// A relocatable ELF file.
    pub fn elf(&self) -> Vec<u8> {
        elf::write(&self.image)
    }

    /// Text from which an assembler makes that file.
    pub fn assembly(&self) -> Result<Vec<u8>> {
        assembly::print(&self.image)
    }
}
