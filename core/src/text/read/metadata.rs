//! Metadata. A numbered node has its handle from the start, and may be read on first mention.

use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashSet;

use super::cursor::error_at;
use super::split::{Extent, skip_group};
use super::{Parser, redefined, undefined};
use crate::Result;
use crate::ir::{Attachment, Metadata, MetadataStore, Node, Type};

/// The nodes that the top level defines, by ascending number.
#[derive(Default)]
pub struct NumberedNodes(Vec<Numbered>);

pub struct Numbered {
    number: u32,
    handle: Metadata,
    extent: Extent,
    /// Whether the node and all that it reaches have been read, or will be before any body is.
    is_settled: AtomicBool,
}

impl NumberedNodes {
    pub fn new(
        store: &MetadataStore,
        mut nodes: Vec<(u32, Extent)>,
        is_eager: bool,
    ) -> Result<Self> {
        nodes.sort_by_key(|node| node.0);
        if let Some([_, (number, extent)]) = nodes.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(redefined(extent.start, '!', number));
        }
        let numbered = nodes.into_iter().map(|(number, extent)| Numbered {
            number,
            handle: store.reserve(),
            extent,
            is_settled: is_eager.into(),
        });
        Ok(Self(numbered.collect()))
    }

    pub fn all(&self) -> &[Numbered] {
        &self.0
    }

    #[inline]
    fn index_of(&self, number: u32) -> Option<usize> {
        match self.0.get(number as usize) {
            Some(node) if node.number == number => Some(number as usize),
            _ => self.0.binary_search_by_key(&number, |it| it.number).ok(),
        }
    }
}

impl Parser<'_, '_> {
    pub(super) fn read_numbered(&mut self, numbered: &Numbered) -> Result<()> {
        self.cursor.at = numbered.extent.start;
        self.cursor.advance(1);
        self.cursor.number::<u32>()?;
        self.cursor.advance(1);
        let distinct = self.cursor.eat_word("distinct");
        let node = self.node_in_place(distinct)?;
        self.finish_item(numbered.extent)?;
        self.module.metadata.define(numbered.handle, node);
        Ok(())
    }

    /// Reads the mentioned nodes and all that they reach. Two workers may read the same node, which
    /// is harmless, and spares either from waiting for the other.
    #[inline]
    pub(super) fn read_wanted_nodes(&mut self) -> Result<()> {
        if self.caches.wanted_nodes.is_empty() {
            return Ok(());
        }
        let nodes = self.source.nodes.all();
        let mut read = FxHashSet::default();
        while let Some(index) = self.caches.wanted_nodes.pop() {
            if read.insert(index) {
                self.read_numbered(&nodes[index as usize])?;
            }
        }
        for index in read {
            nodes[index as usize]
                .is_settled
                .store(true, Ordering::Release);
        }
        Ok(())
    }

    /// The index of the node that `!N` names, if that comes next. A stand-in has no valid one.
    #[inline(always)]
    pub(super) fn eat_node_number(&mut self) -> Result<Option<usize>> {
        let at = self.cursor.at;
        if self.cursor.peek() != b'!' {
            return Ok(None);
        }
        let number = match self.cursor.eat_numbered() {
            Some(number) => number,
            None => {
                self.cursor.advance(1);
                if !self.cursor.peek().is_ascii_digit() {
                    self.cursor.at = at;
                    return Ok(None);
                }
                self.cursor.number()?
            }
        };
        match self.source.nodes.index_of(number) {
            Some(index) => Ok(Some(index)),
            None if self.source.is_lenient => Ok(Some(usize::MAX)),
            None => Err(undefined(at, '!', &number)),
        }
    }

    /// A tuple or a debug-info node, by number or in place.
    #[inline]
    pub(super) fn node(&mut self) -> Result<Metadata> {
        let Some(index) = self.eat_node_number()? else {
            let node = self.nested(|parser| parser.node_in_place(false))?;
            return Ok(self.module.metadata.add(node));
        };
        let Some(numbered) = self.source.nodes.all().get(index) else {
            return Ok(self.module.metadata.tuple([]));
        };
        if !numbered.is_settled.load(Ordering::Acquire) {
            self.caches.wanted_nodes.push(index as u32);
        }
        Ok(numbered.handle)
    }

    fn node_in_place(&mut self, distinct: bool) -> Result<Node> {
        if self.cursor.is_at_metadata_name() {
            return self.debug_node(distinct).map(Node::Debug);
        }
        if !self.cursor.eat(b'!') {
            return Err(self.cursor.expected("a metadata node"));
        }
        self.tuple(distinct)
    }

    pub(super) fn tuple(&mut self, distinct: bool) -> Result<Node> {
        let mut members = smallvec::SmallVec::<_, 16>::new();
        self.cursor.expect(b'{')?;
        self.list(b'}', |parser| {
            members.push(parser.optional_metadata()?);
            Ok(())
        })?;
        let members = members[..].into();
        Ok(Node::Tuple { distinct, members })
    }

    #[inline]
    pub(super) fn optional_metadata(&mut self) -> Result<Option<Metadata>> {
        if self.cursor.eat_word("null") {
            return Ok(None);
        }
        self.metadata().map(Some)
    }

    /// A node, a string or a constant.
    #[inline]
    pub(super) fn metadata(&mut self) -> Result<Metadata> {
        let mut after_mark = self.cursor;
        let node = if !after_mark.eat(b'!') {
            let (at, ty) = (self.cursor.at, self.ty()?);
            if ty == Type::METADATA || self.cursor.peek() == b'%' {
                return Err(error_at(at, "a metadata node can only hold constants"));
            }
            Node::Constant(self.constant(ty)?)
        } else if after_mark.peek() == b'"' {
            self.cursor = after_mark;
            Node::String(self.module.names.intern(self.cursor.string()?))
        } else {
            return self.node();
        };
        Ok(self.module.metadata.add(node))
    }

    /// `!kind !node`, or `None` if the run has no use for that kind.
    #[inline]
    pub(super) fn attachment(&mut self, always_keep: bool) -> Result<Option<Attachment>> {
        if !self.cursor.is_at_metadata_name() {
            return Err(self.cursor.expected("an attachment such as `!dbg !0`"));
        }
        let kind = match self.cursor.peek_short_name(1) {
            Some((name, len)) if self.cursor.peek_at(1 + len) == b' ' => {
                let kind = self.intern_short(name, 1, len);
                self.cursor.advance(1 + len);
                kind
            }
            _ => {
                let kind = self.cursor.metadata_name();
                self.intern(kind)
            }
        };
        if always_keep || self.source.options.keeps(kind) {
            return self.node().map(|node| Some(Attachment { kind, node }));
        }
        if self.eat_node_number()?.is_none() {
            let has_mark = self.cursor.peek() == b'!';
            if has_mark {
                self.cursor.metadata_name();
            }
            if !has_mark || !matches!(self.cursor.peek(), b'{' | b'(') {
                return Err(self.cursor.expected("a metadata node"));
            }
            skip_group(&mut self.cursor)?;
        }
        Ok(None)
    }
}
