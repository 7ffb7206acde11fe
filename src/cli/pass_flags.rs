//! The flags that set the passes' options. Those that `opt` has too carry its names.

use std::io::Write;

use clap::Args;
use sheaf::{DevirtCheck, DroppedTests, Error, Options};

#[derive(Args)]
#[command(next_help_heading = "Passes")]
pub struct PassFlags {
    /// Switches passes off by name
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    disable_pass: Vec<String>,
    /// The highest cost of an inlined callee, at five for an instruction
    #[arg(long, value_name = "COST", allow_hyphen_values = true)]
    inline_threshold: Option<i32>,
    /// The same for a callee marked inlinehint
    #[arg(long, value_name = "COST", allow_hyphen_values = true)]
    inlinehint_threshold: Option<i32>,
    /// The same for a call that seldom runs
    #[arg(long, value_name = "COST", allow_hyphen_values = true)]
    inlinecold_threshold: Option<i32>,
    /// How often a guard is taken to pass for each failure
    #[arg(long, value_name = "COUNT")]
    guards_predicate_pass_branch_weight: Option<u32>,
    /// The most tables that a branch funnel chooses among
    #[arg(long, value_name = "COUNT")]
    wholeprogramdevirt_branch_funnel_threshold: Option<usize>,
    /// What a devirtualized call does on meeting another function: none, trap or fallback
    #[arg(long, value_name = "MODE", value_parser = keyword(DevirtCheck::from_keyword))]
    wholeprogramdevirt_check: Option<DevirtCheck>,
    /// Leaves the virtual calls that may reach these functions; * and ? are wildcards
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    wholeprogramdevirt_skip: Vec<sheaf_passes::SymbolPattern>,
    /// Which type tests lowertypetests removes instead of lowering any: none, assume or all
    #[arg(long, value_name = "WHICH", value_parser = keyword(DroppedTests::from_keyword))]
    lowertypetests_drop_type_tests: Option<DroppedTests>,
    #[command(flatten)]
    switches: Switches,
    /// Polls no loop whose count of trips fits in this many bits
    #[arg(long, value_name = "BITS")]
    spp_counted_loop_trip_width: Option<u32>,
    /// The highest cost of an address that is computed again after a safepoint
    #[arg(long, value_name = "COST")]
    spp_rematerialization_threshold: Option<u32>,
}

/// Each takes `=true`, `=false`, `=1` or `=0`, and alone means true.
macro_rules! switches {
    ($($(#[$help:meta])* $name:ident,)+) => {
        #[derive(Args)]
        struct Switches {$(
            $(#[$help])*
            #[arg(
                long,
                value_name = "BOOL",
                num_args = 0..=1,
                require_equals = true,
                default_missing_value = "true",
                value_parser = clap::builder::BoolishValueParser::new(),
                hide_possible_values = true
            )]
            $name: Option<bool>,
        )+}
    };
}

switches! {
    /// Lets guard-widening widen branches on a widenable condition
    guard_widening_widen_branch_guards,
    /// Places no polls at function entries
    spp_no_entry,
    /// Polls on entry to every function, for callers that LLVM compiled
    spp_all_entries,
    /// Places no polls in loops
    spp_no_backedge,
    /// Polls every loop, however short
    spp_all_backedges,
    /// Lets no call stand in for a poll
    spp_no_call,
    /// Puts polls on back edges, not before their branches
    spp_split_backedge,
    /// Prints the references that live across each statepoint
    spp_print_liveset,
    /// The same as -spp-print-liveset
    spp_print_liveset_size,
    /// Prints them with their bases
    spp_print_base_pointers,
    /// If false, a safepoint without deopt state is an error
    rs4gc_allow_statepoint_with_no_deopt_info,
    /// Has verify<safepoint-ir> print every fault and succeed
    safepoint_ir_verifier_print_only,
    /// Takes the module to be the whole program, with every class that derives from its own
    whole_program_visibility,
    /// Overrides -whole-program-visibility
    disable_whole_program_visibility,
    /// If false, a function that cannot get past its first block is no target of a virtual call
    wholeprogramdevirt_keep_unreachable_function,
}

impl PassFlags {
    pub fn apply(self, options: &mut Options) -> Result<(), Error> {
        for name in &self.disable_pass {
            options.pipeline.disable(name)?;
        }
        let (to, on) = (&mut options.passes, self.switches);
        let not = |switch: Option<bool>| switch.map(|it| !it);
        to.print = |line| _ = writeln!(std::io::stderr(), "{line}");
        set(&mut to.inline_threshold, self.inline_threshold);
        set(&mut to.inline_hint_threshold, self.inlinehint_threshold);
        set(&mut to.inline_cold_threshold, self.inlinecold_threshold);
        set(
            &mut to.guard_pass_weight,
            self.guards_predicate_pass_branch_weight,
        );
        set(
            &mut to.widens_branches,
            on.guard_widening_widen_branch_guards,
        );
        set(&mut to.polls_at_entries, not(on.spp_no_entry));
        set(&mut to.polls_at_all_entries, on.spp_all_entries);
        set(&mut to.polls_at_back_edges, not(on.spp_no_backedge));
        set(&mut to.polls_at_all_back_edges, on.spp_all_backedges);
        set(&mut to.calls_poll, not(on.spp_no_call));
        set(&mut to.splits_back_edges, on.spp_split_backedge);
        set(
            &mut to.counted_loop_trip_width,
            self.spp_counted_loop_trip_width,
        );
        set(
            &mut to.requires_deopt_state,
            not(on.rs4gc_allow_statepoint_with_no_deopt_info),
        );
        set(
            &mut to.rematerialization_threshold,
            self.spp_rematerialization_threshold,
        );
        set(
            &mut to.prints_live_sets,
            on.spp_print_liveset.max(on.spp_print_liveset_size),
        );
        set(&mut to.prints_bases, on.spp_print_base_pointers);
        set(
            &mut to.verifier_only_prints,
            on.safepoint_ir_verifier_print_only,
        );
        let to = &mut to.devirt;
        set(&mut to.whole_program, on.whole_program_visibility);
        to.whole_program &= on.disable_whole_program_visibility != Some(true);
        set(
            &mut to.keep_unreachable,
            on.wholeprogramdevirt_keep_unreachable_function,
        );
        set(
            &mut to.funnel_threshold,
            self.wholeprogramdevirt_branch_funnel_threshold,
        );
        set(&mut to.check, self.wholeprogramdevirt_check);
        set(&mut to.drop_tests, self.lowertypetests_drop_type_tests);
        to.skip = self.wholeprogramdevirt_skip;
        Ok(())
    }
}

fn keyword<T>(parse: fn(&[u8]) -> Option<T>) -> impl Fn(&str) -> Result<T, &'static str> + Clone {
    move |word| parse(word.as_bytes()).ok_or("it is none of the choices that --help lists")
}

fn set<T>(option: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *option = value;
    }
}
