//! The parts that have not arrived yet. Each goes when its real one is there.

use sheaf_core::ir::{Body, Global, Module, Program};
use sheaf_core::read::{BodySource, ReadOptions};
use sheaf_core::{Error, Origin, Result};

fn missing<T>(what: &str) -> Result<T> {
    Err(Error::unsupported(
        Origin::UNKNOWN,
        format!("{what} is not there yet"),
    ))
}

pub struct Source;

impl BodySource for Source {
    fn read(&self, _: &Module, _: Global, _: &bumpalo::Bump) -> Result<Body> {
        missing("a reader")
    }

    fn estimate(&self, _: Global) -> usize {
        0
    }
}

pub mod text {
    use super::*;
    pub fn open(_: &[u8], _: &ReadOptions) -> Result<(Module, Source)> {
        missing("the text reader")
    }
    pub fn print(_: &Program) -> String {
        unreachable!()
    }
}

pub mod bitcode {
    use super::*;
    pub fn is_bitcode(bytes: &[u8]) -> bool {
        bytes.starts_with(b"BC")
    }
    pub fn open(_: &[u8], _: &ReadOptions) -> Result<(Module, Source)> {
        missing("the bitcode reader")
    }
    pub fn write(_: &Program) -> Result<Vec<u8>> {
        missing("the bitcode writer")
    }
}

pub mod verify {
    use super::*;
    pub fn module(_: &Module) -> Vec<Error> {
        Vec::new()
    }
    pub fn body(_: &Module, _: &Body) -> Vec<Error> {
        Vec::new()
    }
}

pub mod codegen {
    use super::*;
    use sheaf_codegen::{Options, code::Code};
    pub struct Stage;
    impl Stage {
        pub fn name(&self) -> &'static str {
            ""
        }
    }
    pub fn compile_function_with(
        _: &Module,
        _: Body,
        _: &Options,
        _: &bumpalo::Bump,
        lap: &mut impl FnMut(Stage),
    ) -> Result<Code> {
        lap(Stage);
        missing("the back end")
    }
}
