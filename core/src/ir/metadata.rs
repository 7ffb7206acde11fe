//! Metadata nodes. They are not made unique, and their handles say nothing of their order.

use std::ops::Index;
use std::sync::OnceLock;

use super::{Name, Value};
use crate::debug_info::DebugNode;
use crate::store::Handle;

crate::handle! {
    /// A metadata node, string or wrapped constant.
    pub struct Metadata;
}

/// A node on an instruction or a global, as in `!prof !3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attachment {
    pub kind: Name,
    pub node: Metadata,
}

/// What a [`Metadata`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    String(Name),
    Constant(Value),
    Tuple {
        distinct: bool,
        members: Box<[Option<Metadata>]>,
    },
    Debug(DebugNode),
}

impl Node {
    /// The metadata that this node names, in order.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = Metadata> {
        let (members, debug) = match self {
            Self::Tuple { members, .. } => (&members[..], None),
            Self::Debug(node) => (&[][..], Some(node)),
            _ => (&[][..], None),
        };
        let fields = debug.into_iter().flat_map(DebugNode::nodes);
        members.iter().flatten().copied().chain(fields)
    }
}

/// The nodes of a module. Any thread may add to it.
#[derive(Default)]
pub struct MetadataStore {
    nodes: boxcar::Vec<Entry>,
}

/// Most nodes are known when they are added, and those are spared the cost of a `OnceLock`.
enum Entry {
    Defined(Node),
    Reserved(OnceLock<Node>),
}

impl MetadataStore {
    pub fn add(&self, node: Node) -> Metadata {
        Metadata::new(self.nodes.push(Entry::Defined(node)))
    }

    /// A handle to `define` later, so that nodes can form cycles.
    pub fn reserve(&self) -> Metadata {
        Metadata::new(self.nodes.push(Entry::Reserved(OnceLock::new())))
    }

    /// Returns false, and changes nothing, if the handle has its node already.
    pub fn define(&self, handle: Metadata, node: Node) -> bool {
        matches!(&self.nodes[handle.index()], Entry::Reserved(place) if place.set(node).is_ok())
    }

    /// `None` for a handle that is only reserved.
    #[inline]
    pub fn get(&self, handle: Metadata) -> Option<&Node> {
        match &self.nodes[handle.index()] {
            Entry::Defined(node) => Some(node),
            Entry::Reserved(place) => place.get(),
        }
    }

    /// One more than the largest index in use.
    pub fn bound(&self) -> usize {
        self.nodes.count()
    }

    pub fn tuple(&self, members: impl IntoIterator<Item = Metadata>) -> Metadata {
        self.add(Node::Tuple {
            distinct: false,
            members: members.into_iter().map(Some).collect(),
        })
    }

    /// The members of a tuple. Any other node has none.
    pub fn members(&self, handle: Metadata) -> &[Option<Metadata>] {
        match &self[handle] {
            Node::Tuple { members, .. } => members,
            _ => &[],
        }
    }

    /// Whether it is neither a string nor a constant, which cannot be attached or listed.
    #[inline]
    pub fn is_node(&self, handle: Metadata) -> bool {
        !matches!(self[handle], Node::String(_) | Node::Constant(_))
    }

    pub fn as_string(&self, handle: Metadata) -> Option<Name> {
        match self[handle] {
            Node::String(name) => Some(name),
            _ => None,
        }
    }

    #[inline]
    pub fn as_debug(&self, handle: Metadata) -> Option<&DebugNode> {
        match &self[handle] {
            Node::Debug(node) => Some(node),
            _ => None,
        }
    }

    pub fn as_constant(&self, handle: Metadata) -> Option<Value> {
        match self[handle] {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }
}

impl Index<Metadata> for MetadataStore {
    type Output = Node;

    fn index(&self, handle: Metadata) -> &Node {
        self.get(handle)
            .expect("a reader defines every node that it keeps")
    }
}
