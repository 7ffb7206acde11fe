//! The parts that have not arrived yet. Each goes when its real one is there.

use sheaf_core::ir::{Body, Module};
use sheaf_core::{Error, Origin, Result};

fn missing<T>(what: &str) -> Result<T> {
    Err(Error::unsupported(
        Origin::UNKNOWN,
        format!("{what} is not there yet"),
    ))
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
