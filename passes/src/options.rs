//! The settings of the passes.

/// What the command line or an embedder may set. Most fields stand for an option of `opt`.
#[derive(Clone, Debug)]
pub struct Options {
    /// The highest cost of a callee that is inlined. A plain instruction costs five.
    pub inline_threshold: i32,
    /// The same for a callee marked `inlinehint`.
    pub inline_hint_threshold: i32,
    /// The same for a call that seldom runs.
    pub inline_cold_threshold: i32,
    /// How many times a guard is taken to pass for each time that it fails.
    pub guard_pass_weight: u32,
    /// Whether `guard-widening` also widens branches on a widenable condition.
    pub widens_branches: bool,
    pub polls_at_entries: bool,
    /// Whether `place-polls` polls even a function that makes no call, as LLVM's code expects.
    pub polls_at_all_entries: bool,
    pub polls_at_back_edges: bool,
    /// Whether even a short loop, or one with a call, is polled.
    pub polls_at_all_back_edges: bool,
    /// Whether a call that is not a leaf can stand in for a poll.
    pub calls_poll: bool,
    /// Whether `place-safepoints` polls on a back edge itself, so not on the way out of the loop.
    pub splits_back_edges: bool,
    /// A loop is short if the number of its trips fits in this many bits.
    pub counted_loop_trip_width: u32,
    /// Whether a safepoint with no `"deopt"` bundle is an error.
    pub requires_deopt_state: bool,
    /// The highest cost of an address that is computed again rather than kept across a safepoint.
    pub rematerialization_threshold: u32,
    /// Whether `rewrite-statepoints-for-gc` prints what lives across each call.
    pub prints_live_sets: bool,
    /// Whether it prints that with the bases.
    pub prints_bases: bool,
    /// Whether `verify<safepoint-ir>` prints every fault and goes on, rather than fail at the first.
    pub verifier_only_prints: bool,
    pub devirt: crate::DevirtOptions,
    /// Takes each line that a pass is asked to print, in an order that does not depend on timing.
    pub print: fn(&str),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            inline_threshold: 225,
            inline_hint_threshold: 325,
            inline_cold_threshold: 15,
            guard_pass_weight: 1 << 20,
            widens_branches: true,
            polls_at_entries: true,
            polls_at_all_entries: false,
            polls_at_back_edges: true,
            polls_at_all_back_edges: false,
            calls_poll: true,
            splits_back_edges: false,
            counted_loop_trip_width: 32,
            requires_deopt_state: false,
            rematerialization_threshold: 6,
            prints_live_sets: false,
            prints_bases: false,
            verifier_only_prints: false,
            devirt: crate::DevirtOptions::default(),
            print: |_| {},
        }
    }
}
