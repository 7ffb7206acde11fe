//! What memory an instruction touches, and the passes that take values out of memory.

mod alias;
mod bulk;
pub(crate) mod dead_stores;
mod history;
pub(crate) mod split;
mod tbaa;

pub(crate) use alias::{
    Aliases, Footprint, Location, accessed, escaped_objects, is_loadable, object_of,
    prepare_to_load, split_offset, stack_object_size,
};
pub(crate) use bulk::Bulk;
pub(crate) use history::{Event, History, Source};
