//! What a body keeps off the hot path: names, source places, metadata and debug records.
//!
//! Debug records are not instructions and their values are not uses, so they cannot change the code.

use super::{Block, Body, Inst};
use crate::Origin;
use crate::ir::{Attachment, Metadata, Name, Value};
use crate::store::{Handle, Span, Sparse};

crate::keywords! {
    /// The word after `#`.
    pub enum DebugRecordKind {
        Value "dbg_value",
        Declare "dbg_declare",
        DeclareValue "dbg_declare_value",
        Assign "dbg_assign",
        Label "dbg_label",
    }
}

/// A fact about a source variable or label that holds from one instruction on.
#[derive(Clone, Debug)]
pub struct DebugRecord {
    pub before: Inst,
    pub kind: DebugRecordKind,
    /// The values of the first argument, then the address of a `dbg_assign`. `None` was optimized
    /// away.
    pub values: smallvec::SmallVec<Option<Value>, 2>,
    /// Whether the first argument is a `!DIArgList`.
    pub is_list: bool,
    /// The other arguments, in order. The last is the location.
    pub nodes: smallvec::SmallVec<Metadata, 4>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Annotations {
    inst_names: Sparse<Inst, Option<Name>>,
    block_names: Sparse<Block, Option<Name>>,
    locations: Sparse<Inst, Option<Metadata>>,
    /// Entries of the pool are never changed, so copies of an instruction may share them.
    attachments: Sparse<Inst, Span>,
    attachment_pool: Vec<Attachment>,
    debug_records: Vec<DebugRecord>,
}

impl Annotations {
    pub(super) fn forget_inst(&mut self, inst: Inst) {
        self.inst_names.set(inst, None);
        self.locations.set(inst, None);
        self.attachments.set(inst, Span::default());
    }
}

impl Body {
    /// Names need not be unique: the printer tells equal ones apart.
    pub fn name(&self, inst: Inst) -> Option<Name> {
        self.annotations.inst_names.get(inst)
    }

    #[inline]
    pub fn set_name(&mut self, inst: Inst, name: Option<Name>) {
        self.annotations.inst_names.set(inst, name);
    }

    pub fn block_name(&self, block: Block) -> Option<Name> {
        self.annotations.block_names.get(block)
    }

    #[inline]
    pub fn set_block_name(&mut self, block: Block, name: Option<Name>) {
        self.annotations.block_names.set(block, name);
    }

    /// Where the instruction stands in the IR's text.
    #[inline]
    pub fn origin(&self, inst: Inst) -> Origin {
        self.insts.rows.origin()[inst.index()]
    }

    #[inline]
    pub fn set_origin(&mut self, inst: Inst, origin: Origin) {
        self.insts.rows.origin_mut()[inst.index()] = origin;
    }

    /// The `!dbg` node, which is not among the attachments.
    #[inline]
    pub fn location(&self, inst: Inst) -> Option<Metadata> {
        self.annotations.locations.get(inst)
    }

    #[inline]
    pub fn set_location(&mut self, inst: Inst, location: Option<Metadata>) {
        self.annotations.locations.set(inst, location);
    }

    /// Gives `inst` the origin and location of `model`.
    #[inline]
    pub fn copy_place(&mut self, inst: Inst, model: Inst) {
        self.set_origin(inst, self.origin(model));
        self.set_location(inst, self.location(model));
    }

    #[inline]
    pub fn attachments(&self, inst: Inst) -> &[Attachment] {
        &self.annotations.attachment_pool[self.annotations.attachments.get(inst).range()]
    }

    #[inline]
    pub fn attachment(&self, inst: Inst, kind: Name) -> Option<Metadata> {
        self.attachments(inst)
            .iter()
            .find(|it| it.kind == kind)
            .map(|it| it.node)
    }

    #[inline]
    pub fn set_attachments(&mut self, inst: Inst, attachments: &[Attachment]) {
        let pool = &mut self.annotations.attachment_pool;
        let span = match attachments {
            [] => Span::default(),
            _ => Span::append(pool, attachments.iter().copied()),
        };
        self.annotations.attachments.set(inst, span);
    }

    /// Adds an attachment, in place of any of its kind.
    pub fn attach(&mut self, inst: Inst, kind: Name, node: Metadata) {
        let others = self
            .attachments(inst)
            .iter()
            .copied()
            .filter(|it| it.kind != kind);
        let all: smallvec::SmallVec<_, 4> = others.chain([Attachment { kind, node }]).collect();
        self.set_attachments(inst, &all);
    }

    pub fn retain_attachments(&mut self, inst: Inst, keep: impl Fn(&Attachment) -> bool) {
        if !self.attachments(inst).iter().all(&keep) {
            let kept: smallvec::SmallVec<_, 4> = self
                .attachments(inst)
                .iter()
                .copied()
                .filter(keep)
                .collect();
            self.set_attachments(inst, &kept);
        }
    }

    /// Gives `inst` the name, place and attachments of `model`.
    pub fn copy_annotations(&mut self, inst: Inst, model: Inst) {
        self.copy_place(inst, model);
        self.set_name(inst, self.name(model));
        self.annotations
            .attachments
            .set(inst, self.annotations.attachments.get(model));
    }

    pub(super) fn import_annotations(&mut self, inst: Inst, source: &Body, model: Inst) {
        self.set_origin(inst, source.origin(model));
        self.set_location(inst, source.location(model));
        self.set_name(inst, source.name(model));
        self.set_attachments(inst, source.attachments(model));
    }

    /// Those before one instruction are in order. Between sweeps, some may mention removed rows.
    pub fn debug_records(&self) -> &[DebugRecord] {
        &self.annotations.debug_records
    }

    pub fn debug_records_mut(&mut self) -> &mut Vec<DebugRecord> {
        &mut self.annotations.debug_records
    }

    /// Moves records off removed instructions, and drops the values that are gone.
    pub fn sweep_debug_records(&mut self) {
        let mut records = std::mem::take(&mut self.annotations.debug_records);
        records.retain_mut(|record| {
            for value in &mut record.values {
                *value = value
                    .map(|value| self.resolve(value))
                    .filter(|value| value.as_inst().is_none_or(|inst| self.is_live(inst)));
            }
            // The links of removed rows are stale, so the search is bounded.
            const MAX_STEPS: usize = 64;
            let following = std::iter::successors(Some(record.before), |&it| self.next_inst(it));
            let anchor = following.take(MAX_STEPS).find(|&inst| self.is_placed(inst));
            anchor.map(|anchor| record.before = anchor).is_some()
        });
        self.annotations.debug_records = records;
    }
}
