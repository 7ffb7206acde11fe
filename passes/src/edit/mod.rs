//! Edits that several passes share: of control flow, of SSA form, and by copying code.

mod control;
mod duplicate;
mod expand;
mod ssa;

pub use control::{
    end_with_unreachable, ensure_preheaders, invoke_to_call, is_dead_end, labelled_blocks,
    make_case_default, make_jump, may_loop, preheader, reachable_cfg, remove_unreachable,
    retain_cases, set_branch_weights, split_predecessors, weights_node,
};
pub use duplicate::{Duplicator, may_duplicate, may_redirect};
pub use expand::{expand, is_fixed_alloca, rename_predecessors};
pub use ssa::SsaBuilder;
