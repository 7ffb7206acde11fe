//! `globalopt`: improves the functions and variables whose every use is in the module.
//!
//! Cost: that of `globaldce` twice, and one parallel walk over the bodies.

mod functions;
mod preallocated;
mod usage;
mod variables;

use sheaf_core::Result;
use sheaf_core::ir::Program;

use crate::{Options, dead_globals};

pub fn run(program: &mut Program, options: &Options) -> Result<()> {
    // Dead code must not count as a use.
    dead_globals::run(program, options)?;
    for (global, accesses) in usage::confined_globals(program) {
        match program.module.globals[global].as_function() {
            Some(_) => functions::improve(program, global, &accesses),
            None => variables::improve(program, global, &accesses),
        }
    }
    for body in program.bodies.iter_mut() {
        body.sweep();
        body.sweep_debug_records();
    }
    dead_globals::run(program, options)
}
