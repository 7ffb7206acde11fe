//! The flags that set the passes' options. Those that `opt` has too carry its names.

use std::io::Write;

use clap::Args;
use sheaf::{Error, Options};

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
        Ok(())
    }
}

fn set<T>(option: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *option = value;
    }
}
