//! Every pass, by name.

use sheaf_core::Result;
use sheaf_core::ir::{Body, Program};

use crate::{Context, FunctionPass, ModulePass, Options, Pass};
use crate::{
    checks, coroutines, dead_globals, deopt, devirt, gc, inline, instrument, loops, memory, scalar,
};

/// A pass that only makes code better, and so leaves some functions alone.
macro_rules! optimization {
    ($name:literal, $run:path) => {
        function($name, |context, body| {
            if scalar::may_optimize(context.module, body) {
                $run(context, body);
            }
            Ok(())
        })
    };
}

/// The passes that a pipeline can name. Those that LLVM has too carry LLVM's name.
#[rustfmt::skip]
pub const PASSES: &[Pass] = &[
    // Inlining.
    bottom_up("inline", inline::inline_profitable),
    bottom_up("inline-marked", inline::inline_marked),
    bottom_up("always-inline", inline::inline_always),
    Pass::Module(ModulePass { name: "speculate-calls", run: inline::speculate::run, applies: inline::speculate::applies }),
    // Deoptimization.
    function("lower-guard-intrinsic", deopt::lower::lower_guards),
    function("make-guards-explicit", deopt::lower::make_guards_explicit),
    function("lower-widenable-condition", deopt::lower::lower_widenable_conditions),
    function("lower-deoptimize", deopt::lower::lower_deoptimizations),
    function("guard-widening", checks::widening::run),
    function("loop-predication", checks::hoisting::run),
    // Safepoints.
    function("place-polls", gc::polls::place_polls),
    function("place-safepoints", gc::polls::place_safepoints),
    function("remove-redundant-polls", gc::redundant_polls::run),
    function("mark-safepoints", gc::mark::run),
    module("rewrite-statepoints-for-gc", gc::statepoints::run),
    module("verify<safepoint-ir>", gc::statepoints::verify::run),
    // Values and control flow.
    optimization!("instcombine", scalar::combine::values),
    optimization!("instsimplify", scalar::combine::values),
    optimization!("sccp", scalar::combine::values),
    optimization!("correlated-propagation", scalar::combine::values),
    optimization!("early-cse", scalar::combine::repetitions),
    optimization!("gvn", scalar::combine::values_and_memory),
    optimization!("dce", scalar::dead_code::run),
    optimization!("adce", scalar::dead_code::run),
    optimization!("simplifycfg", scalar::flow::run),
    optimization!("jump-threading", scalar::flow::threading::run),
    optimization!("switch-to-lookup", scalar::flow::tables::run),
    optimization!("tailcallelim", scalar::tail_calls::run),
    optimization!("sink", scalar::sink::run),
    optimization!("lower-expect", scalar::expect::run),
    bottom_up("function-attrs", scalar::behaviour::annotate_calls),
    // Loops.
    optimization!("loop-rotate", loops::rotate::run),
    optimization!("licm", loops::hoist::run),
    optimization!("loop-idiom", loops::idioms::run),
    optimization!("loop-deletion", loops::idioms::run),
    optimization!("indvars", loops::widen::run),
    optimization!("loop-unroll", loops::unroll::run),
    // Memory.
    optimization!("dse", memory::dead_stores::run),
    optimization!("memcpyopt", scalar::combine::values_and_memory),
    optimization!("sroa", memory::split::run),
    optimization!("mem2reg", memory::split::promote_whole),
    // The whole program.
    Pass::Module(ModulePass { name: "globaldce", run: dead_globals::run, applies: dead_globals::applies }),
    Pass::Module(ModulePass { name: "coro-split", run: coroutines::run, applies: coroutines::applies }),
    Pass::Module(ModulePass { name: "ee-instrument", run: instrument::before_inlining, applies: instrument::applies }),
    Pass::Module(ModulePass { name: "ee-instrument<post-inline>", run: instrument::after_inlining, applies: instrument::applies }),
    module("globalopt", crate::global_opt::run),
    module("wholeprogramdevirt", devirt::devirtualize),
    module("lowertypetests", devirt::lower_type_tests),
    Pass::Module(ModulePass { name: "resolve-type-tests", run: devirt::resolve, applies: devirt::needs_resolving }),
];

const fn function(name: &'static str, run: fn(&Context<'_>, &mut Body) -> Result<()>) -> Pass {
    Pass::Function(FunctionPass {
        name,
        run,
        reads_callees: false,
    })
}

const fn bottom_up(name: &'static str, run: fn(&Context<'_>, &mut Body) -> Result<()>) -> Pass {
    Pass::Function(FunctionPass {
        name,
        run,
        reads_callees: true,
    })
}

const fn module(name: &'static str, run: fn(&mut Program, &Options) -> Result<()>) -> Pass {
    Pass::Module(ModulePass {
        name,
        run,
        applies: |_| true,
    })
}
