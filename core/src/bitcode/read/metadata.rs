//! Blocks of metadata, and the table of its kinds.

use std::ops::Range;

use super::values::ValueTable;
use super::{File, Source, debug_nodes, locate, undefined};
use crate::Result;
use crate::bitcode::codes::metadata as code;
use crate::bitcode::stream::{Bits, BlockRef, Fields};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{Attachment, Global, Metadata, Module, Name, Node, Value};
use crate::read::ReadOptions;

/// The name of each kind of attachment, and whether the run wants it on instructions.
#[derive(Default)]
pub struct Kinds(Vec<Option<(Name, bool)>>);

impl Kinds {
    pub fn read(
        &mut self,
        file: &File<'_>,
        block: BlockRef,
        module: &Module,
        options: &ReadOptions,
    ) -> Result<()> {
        file.each_record(block, |_, mut fields, _| {
            let id =
                usize::from(u16::try_from(fields.take()?).map_err(|_| corrupt("invalid kind"))?);
            let name = module.names.intern(fields.text());
            self.0.resize(self.0.len().max(id + 1), None);
            self.0[id] = Some((name, options.keeps(name)));
            Ok(())
        })
    }

    #[inline(always)]
    pub fn get(&self, id: u64) -> Result<(Name, bool)> {
        (self.0.get(id as usize).copied().flatten()).ok_or_else(|| undefined("metadata kind", id))
    }
}

/// What a metadata number stands for.
#[derive(Clone, Copy)]
pub enum Slot {
    /// Neither defined nor referred to yet.
    Unseen,
    Node(Metadata),
    /// A parameter or an instruction, by the number of its value.
    Local(u32),
    /// A `!DIArgList`, by its index among the table's lists.
    List(u32),
}

impl Slot {
    #[inline]
    pub fn node(self) -> Result<Metadata> {
        match self {
            Self::Node(node) => Ok(node),
            _ => Err(corrupt(
                "metadata of a function's own values is used out of place",
            )),
        }
    }
}

/// What a block says of the module besides its nodes.
#[derive(Default)]
pub struct Listed {
    pub named: Vec<(Name, Vec<Metadata>)>,
    pub attachments: Vec<(Global, Attachment)>,
}

/// Metadata that is being added to a finished table.
#[derive(Default)]
pub struct MetadataTable<'a> {
    outer: &'a [Slot],
    inner: Vec<Slot>,
    /// How many of `inner` are defined. The nodes of the others are only reserved.
    defined: usize,
    /// The block in hand cannot make `inner` longer than this.
    capacity: usize,
    lists: Vec<Range<usize>>,
    list_pool: Vec<u64>,
}

impl<'a> MetadataTable<'a> {
    pub fn within(outer: &'a [Slot]) -> Self {
        Self {
            outer,
            ..Self::default()
        }
    }

    pub fn extending(inner: Vec<Slot>) -> Self {
        Self {
            defined: inner.len(),
            inner,
            ..Self::default()
        }
    }

    pub fn into_inner(self) -> Vec<Slot> {
        self.inner
    }

    /// A slot that is defined.
    #[inline]
    pub fn get(&self, id: u64) -> Result<Slot> {
        let own = (id as usize).wrapping_sub(self.outer.len());
        (self.outer.get(id as usize))
            .or_else(|| self.inner[..self.defined].get(own))
            .copied()
            .ok_or_else(|| undefined("metadata", id))
    }

    /// The numbers of the metadata in a `!DIArgList`.
    pub fn list(&self, index: u32) -> Result<&[u64]> {
        let range = self.lists.get(index as usize);
        Ok(&self.list_pool[range
            .ok_or_else(|| undefined("list", index.into()))?
            .clone()])
    }

    /// The node that a field names, counting from 1. It may be defined later in the block.
    #[inline]
    pub fn refer(&mut self, module: &Module, field: u64) -> Result<Option<Metadata>> {
        let Some(id) = field.checked_sub(1) else {
            return Ok(None);
        };
        let Some(own) = (id as usize).checked_sub(self.outer.len()) else {
            return self.outer[id as usize].node().map(Some);
        };
        if own >= self.inner.len() {
            if own >= self.capacity {
                return Err(undefined("metadata", id));
            }
            self.inner.resize(own + 1, Slot::Unseen);
        }
        if let Slot::Unseen = self.inner[own] {
            self.inner[own] = Slot::Node(module.metadata.reserve());
        }
        self.inner[own].node().map(Some)
    }

    pub fn read(
        &mut self,
        source: &Source<'_>,
        module: &Module,
        block: BlockRef,
        values: &ValueTable<'_>,
    ) -> Result<Listed> {
        self.capacity = self.defined + block.bits() / 2;
        let mut listed = Listed::default();
        let mut name = Name::EMPTY;
        source.file.each_record(block, |code, mut fields, blob| {
            match code {
                code::STRINGS => self.read_strings(module, fields, blob)?,
                code::VALUE => {
                    let (_type, id) = (fields.take()?, fields.take()?);
                    match values.find(id).filter(|it| it.value.is_constant()) {
                        Some(constant) => self.define(module, Node::Constant(constant.value))?,
                        None => self.define_local(Slot::Local(id.min(u32::MAX.into()) as u32))?,
                    }
                }
                code::TUPLE | code::DISTINCT_TUPLE => {
                    let node = self.tuple(module, code == code::DISTINCT_TUPLE, fields)?;
                    self.define(module, node)?;
                }
                code::ARGUMENT_LIST => {
                    let start = self.list_pool.len();
                    self.list_pool.extend_from_slice(fields.0);
                    self.define_local(Slot::List(self.lists.len() as u32))?;
                    self.lists.push(start..self.list_pool.len());
                }
                code::NAME => name = module.names.intern(fields.text()),
                code::NAMED => {
                    let nodes = fields.0.iter().map(|&id| self.get(id)?.node());
                    listed.named.push((name, nodes.collect::<Result<_>>()?));
                }
                code::GLOBAL_ATTACHMENT => {
                    let global = values.global(fields.take()?)?;
                    for &[kind, id] in fields.0.as_chunks().0 {
                        let (kind, node) = (source.kinds.get(kind)?.0, self.get(id)?.node()?);
                        listed.attachments.push((global, Attachment { kind, node }));
                    }
                }
                code::INDEX | code::INDEX_OFFSET => {}
                _ => {
                    let node = debug_nodes::read(self, module, code, fields)?;
                    self.define(module, node)?;
                }
            }
            Ok(())
        })?;
        if self.defined != self.inner.len() {
            let last = self.outer.len() + self.inner.len() - 1;
            return Err(locate(
                undefined("metadata", last as u64),
                block.byte_offset(),
            ));
        }
        Ok(listed)
    }

    pub fn tuple(&mut self, module: &Module, distinct: bool, fields: Fields<'_>) -> Result<Node> {
        let mut members = Vec::with_capacity(fields.0.len());
        for &field in fields.0 {
            members.push(self.refer(module, field)?);
        }
        Ok(Node::Tuple {
            distinct,
            members: members.into(),
        })
    }

    /// The blob holds the length of each string as a bitstream, and then their characters.
    fn read_strings(&mut self, module: &Module, mut fields: Fields<'_>, blob: &[u8]) -> Result<()> {
        let invalid = || corrupt("the table of metadata strings is invalid");
        let (count, offset) = (fields.take()?, fields.take()?);
        let (lengths, mut text) = blob.split_at_checked(offset as usize).ok_or_else(invalid)?;
        if count > 8 * offset / 6 {
            return Err(invalid());
        }
        let mut lengths = Bits::new(lengths, 0);
        for _ in 0..count {
            let string = text
                .split_off(..lengths.vbr(6) as usize)
                .ok_or_else(invalid)?;
            self.define(module, Node::String(module.names.intern(string)))?;
        }
        Ok(())
    }

    /// The slot of the next number.
    fn next_slot(&mut self) -> &mut Slot {
        if self.defined == self.inner.len() {
            self.inner.push(Slot::Unseen);
        }
        self.defined += 1;
        &mut self.inner[self.defined - 1]
    }

    fn define(&mut self, module: &Module, node: Node) -> Result<()> {
        if module.metadata.bound() >= Value::MAX_HANDLES / 2 {
            return Err(unsupported("a module of 2^27 metadata nodes"));
        }
        match self.next_slot() {
            Slot::Node(reserved) => _ = module.metadata.define(*reserved, node),
            slot => *slot = Slot::Node(module.metadata.add(node)),
        }
        Ok(())
    }

    /// Defines what only an argument or a debug record may refer to.
    fn define_local(&mut self, local: Slot) -> Result<()> {
        match std::mem::replace(self.next_slot(), local) {
            Slot::Unseen => Ok(()),
            _ => local.node().map(drop),
        }
    }
}
