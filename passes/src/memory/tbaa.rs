//! Type-based alias analysis, from `!tbaa` access tags.
//!
//! A tag is `(outer type, accessed type, offset)`. A type is a name, then pairs of a member and its
//! offset; a scalar has its parent as its one member. Any other shape may alias everything.

use sheaf_core::ir::{Metadata, Module};

/// Bounds a walk over types, which may be cyclic in bad input.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
struct Tag {
    outer: Metadata,
    accessed: Metadata,
    offset: u64,
}

/// Where a walk from one tag towards the root of the types ends.
enum Walk {
    /// At the other tag's outer type: whether they meet there.
    Met(bool),
    Root(Metadata),
}

pub(super) fn may_alias(module: &Module, first: Metadata, second: Metadata) -> bool {
    let are_apart = || {
        let (first, second) = (tag(module, first)?, tag(module, second)?);
        Some(
            match (walk(module, first, second)?, walk(module, second, first)?) {
                (Walk::Met(meet), _) | (_, Walk::Met(meet)) => !meet,
                (Walk::Root(one), Walk::Root(other)) => one == other,
            },
        )
    };
    are_apart() != Some(true)
}

fn number(module: &Module, node: Option<Metadata>) -> Option<u64> {
    module.as_unsigned(module.metadata.as_constant(node?)?)
}

fn tag(module: &Module, node: Metadata) -> Option<Tag> {
    let &[outer, accessed, offset] = module.metadata.members(node).first_chunk()?;
    Some(Tag {
        outer: outer?,
        accessed: accessed?,
        offset: number(module, offset)?,
    })
}

fn walk(module: &Module, from: Tag, to: Tag) -> Option<Walk> {
    let metadata = &module.metadata;
    let name = |ty| metadata.as_string((*metadata.members(ty).first()?)?);
    let (mut ty, mut offset, wanted) = (from.outer, from.offset, name(to.outer)?);
    for _ in 0..MAX_DEPTH {
        if ty == to.outer {
            return Some(Walk::Met(
                offset == to.offset || ty == from.accessed || ty == to.accessed,
            ));
        } else if name(ty)? == wanted
            && metadata.members(ty).len() == metadata.members(to.outer).len()
        {
            // Nodes are not made unique, so this may be the same type written twice.
            return None;
        }
        if metadata.members(ty).len() == 1 {
            return Some(Walk::Root(ty));
        }
        (ty, offset) = module.tbaa_member(ty, offset)?;
    }
    None
}
