//! The instructions and blocks of one function, in columns.
//!
//! There are no use lists. [`Body::replace`] only notes that one value stands for another; a pass
//! calls [`Body::resolve_operands`] as it reaches an instruction, and [`Body::sweep`] settles the rest.
//! Handles stay valid until a sweep, which may give those of removed rows to new ones.

mod annotations;
mod calls;
mod control;
mod layout;

pub use annotations::{DebugRecord, DebugRecordKind};
pub use calls::{BundleView, Call};
pub use layout::Position;

use soa_rs::{Soa, SoaClone, Soars};

use self::annotations::Annotations;
use self::calls::Bundles;
use self::layout::{Chain, Links};
use super::{Access, Align, Detail, Flags, Global, Name, Opcode, Predicate, Type, Value};
use crate::Origin;
use crate::analysis::LatestCfg;
use crate::store::{Column, Handle, Mint, Span, Sparse};

crate::handle! {
    /// An instruction or a parameter, and the value that it gives.
    pub struct Inst;
    /// A basic block.
    pub struct Block;
    /// An operand bundle.
    pub struct Bundle;
    /// The [`Call`] of one instruction.
    pub struct CallSite;
}

/// All of a new instruction but its operands and its place.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub opcode: Opcode,
    pub ty: Type,
    pub flags: Flags,
    pub detail: Detail,
    pub origin: Origin,
}

/// One instruction. Each field lies in a column of its own.
#[derive(Clone, Debug, Soars, SoaClone)]
#[soa_derive(Debug)]
struct Row {
    opcode: Opcode,
    ty: Type,
    operands: Span,
    flags: Flags,
    detail: Detail,
    block: Option<Block>,
    links: Links<Inst>,
    origin: Origin,
}

/// The columns share one allocation and one length, so one bounds check serves them all.
#[derive(Clone, Debug)]
struct Insts {
    mint: Mint<Inst>,
    rows: Soa<Row>,
}

#[derive(Clone, Debug, Default)]
struct Blocks {
    mint: Mint<Block>,
    contents: Column<Block, Chain<Inst>>,
    links: Column<Block, Links<Block>>,
    order: Chain<Block>,
}

/// The code of one function. Its first rows are the parameters.
#[derive(Clone, Debug)]
pub struct Body {
    function: Global,
    parameter_count: usize,
    insts: Insts,
    blocks: Blocks,
    operand_pool: Vec<Value>,
    calls: Column<CallSite, Call>,
    bundles: Bundles,
    replacements: Sparse<Inst, Option<Value>>,
    bases: Sparse<Inst, Option<Value>>,
    annotations: Annotations,
    pub(crate) latest_cfg: LatestCfg,
    /// The blocks whose address is taken, under the labels that `blockaddress` constants use.
    pub labels: Vec<(Name, Block)>,
    /// Whether the back end is to find the references that live across calls marked
    /// [`Flags::SAFEPOINT`]. Every derived phi and select then has a [`Body::base`].
    pub tracks_references: bool,
    /// How deeply the calls that were inlined into it nested.
    pub inlining_depth: u32,
    /// How many instructions were replaced or copied since value numbering last began. It tells
    /// whether another round of the optimizer is worth its time.
    pub edits: u32,
}

impl Body {
    /// A body with no blocks.
    pub fn new(function: Global, parameters: &[Type]) -> Self {
        Self::with_capacity(function, parameters, 0)
    }

    /// As `new`, with room for about `insts` instructions.
    pub fn with_capacity(function: Global, parameters: &[Type], insts: usize) -> Self {
        let rows = insts + parameters.len();
        let mut body = Self {
            function,
            parameter_count: parameters.len(),
            insts: Insts {
                mint: Mint::default(),
                rows: Soa::with_capacity(rows),
            },
            blocks: Blocks {
                contents: Column::with_capacity(rows / 4),
                links: Column::with_capacity(rows / 4),
                ..Blocks::default()
            },
            operand_pool: Vec::with_capacity(rows * 5 / 2),
            calls: Column::with_capacity(rows / 8),
            bundles: Bundles::default(),
            replacements: Sparse::default(),
            bases: Sparse::default(),
            annotations: Annotations::default(),
            latest_cfg: LatestCfg::default(),
            labels: Vec::new(),
            tracks_references: false,
            inlining_depth: 0,
            edits: 0,
        };
        for &ty in parameters {
            body.create(Opcode::Parameter, ty, &[]);
        }
        body
    }

    /// Makes room for about `count` more instructions, with their operands and blocks.
    pub fn reserve(&mut self, count: usize) {
        self.insts.rows.reserve(count);
        self.operand_pool.reserve(count * 5 / 2);
        self.blocks.contents.reserve(count / 4);
        self.blocks.links.reserve(count / 4);
    }

    /// Marks an edit that pays only once values and control flow are simplified again.
    pub fn ask_for_cleanup(&mut self) {
        self.edits = u32::MAX;
    }

    /// Frees what [`Cfg::of`](crate::analysis::Cfg::of) keeps, in a body that is put aside.
    pub fn forget_cfg(&mut self) {
        self.latest_cfg = LatestCfg::default();
    }

    #[inline]
    pub fn function(&self) -> Global {
        self.function
    }

    #[inline]
    pub fn parameters(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + use<> {
        (0..self.parameter_count).map(Inst::new)
    }

    /// One more than the largest instruction index, for sizing a column.
    #[inline]
    pub fn inst_bound(&self) -> usize {
        self.insts.rows.len()
    }

    #[inline]
    pub fn block_bound(&self) -> usize {
        self.blocks.contents.len()
    }

    /// The handle of every row, removed ones included.
    #[inline]
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + use<> {
        (0..self.inst_bound()).map(Inst::new)
    }

    /// The opcode of every row, removed ones included: a quick way to rule an opcode out.
    #[inline]
    pub fn opcode_column(&self) -> &[Opcode] {
        self.insts.rows.opcode()
    }

    /// The type of every row, removed ones included.
    #[inline]
    pub fn type_column(&self) -> &[Type] {
        self.insts.rows.ty()
    }

    /// The detail of every row, removed ones included.
    #[inline]
    pub fn detail_column(&self) -> &[Detail] {
        self.insts.rows.detail()
    }

    /// Every operand, stale ones included.
    #[inline]
    pub fn operand_pool(&self) -> &[Value] {
        &self.operand_pool
    }

    /// Makes an instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Inst {
        let head = Head {
            opcode,
            ty,
            flags: Flags::empty(),
            detail: Detail::None,
            origin: Origin::UNKNOWN,
        };
        self.add_row(head, operands, None, Links::default())
    }

    /// Makes an instruction and places it last in `block`, writing each column once.
    #[inline(always)]
    pub fn push(&mut self, block: Block, head: Head, operands: &[Value]) -> Inst {
        let links = self.blocks.contents[block].links_of_next();
        let inst = self.add_row(head, operands, Some(block), links);
        self.blocks.contents[block].adopt_last(self.insts.rows.links_mut(), inst);
        inst
    }

    #[inline(always)]
    fn add_row(
        &mut self,
        head: Head,
        operands: &[Value],
        block: Option<Block>,
        links: Links<Inst>,
    ) -> Inst {
        let insts = &mut self.insts;
        let inst = insts.mint.mint();
        let span = Span::new(self.operand_pool.len()..self.operand_pool.len() + operands.len());
        // Lists are too short to be worth a call that copies them.
        operands.iter().for_each(|&it| self.operand_pool.push(it));
        let row = Row {
            opcode: head.opcode,
            ty: head.ty,
            operands: span,
            flags: head.flags,
            detail: head.detail,
            block,
            links,
            origin: head.origin,
        };
        if inst.index() == insts.rows.len() {
            insts.rows.push(row);
        } else {
            let old = insts.rows.idx_mut(inst.index());
            (*old.opcode, *old.ty, *old.operands) = (row.opcode, row.ty, row.operands);
            (*old.flags, *old.detail, *old.block) = (row.flags, row.detail, row.block);
            (*old.links, *old.origin) = (row.links, row.origin);
        }
        inst
    }

    /// Makes a copy of an instruction of `source`, in no block yet, with each operand mapped.
    pub fn import(&mut self, source: &Body, inst: Inst, map: impl FnMut(Value) -> Value) -> Inst {
        let copy = self.create(source.opcode(inst), source.ty(inst), &[]);
        let operands = source.operands(inst).iter().copied().map(map);
        self.insts.rows.operands_mut()[copy.index()] =
            Span::append(&mut self.operand_pool, operands);
        self.insts.rows.flags_mut()[copy.index()] = source.flags(inst);
        self.insts.rows.detail_mut()[copy.index()] = match source.detail(inst) {
            Detail::Call(_) => self.import_call(source, inst),
            detail => detail,
        };
        self.import_annotations(copy, source, inst);
        copy
    }

    /// Makes a copy of one of this body's instructions, in no block yet.
    pub fn duplicate(&mut self, inst: Inst) -> Inst {
        let copy = self.create(self.opcode(inst), self.ty(inst), &[]);
        let start = self.operand_pool.len();
        self.operand_pool
            .extend_from_within(self.insts.rows.operands()[inst.index()].range());
        self.insts.rows.operands_mut()[copy.index()] = Span::new(start..self.operand_pool.len());
        self.insts.rows.flags_mut()[copy.index()] = self.flags(inst);
        self.insts.rows.detail_mut()[copy.index()] = match self.detail(inst) {
            Detail::Call(site) => Detail::Call(self.calls.push(self.calls[site])),
            detail => detail,
        };
        self.copy_annotations(copy, inst);
        self.edits = self.edits.saturating_add(1);
        copy
    }

    /// Turns `inst` into another instruction in the same place, without flags or detail.
    #[inline]
    pub fn rewrite(&mut self, inst: Inst, opcode: Opcode, ty: Type, operands: &[Value]) {
        self.insts.rows.opcode_mut()[inst.index()] = opcode;
        self.insts.rows.ty_mut()[inst.index()] = ty;
        self.insts.rows.flags_mut()[inst.index()] = Flags::empty();
        self.insts.rows.detail_mut()[inst.index()] = Detail::None;
        self.set_operands(inst, operands);
    }

    #[inline(always)]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts.rows.opcode()[inst.index()]
    }

    /// Changes the opcode alone.
    #[inline]
    pub fn set_opcode(&mut self, inst: Inst, opcode: Opcode) {
        self.insts.rows.opcode_mut()[inst.index()] = opcode;
    }

    /// The instruction that gives `value`, if it has `opcode`.
    #[inline]
    pub fn defined_by(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        value.as_inst().filter(|&inst| self.opcode(inst) == opcode)
    }

    #[inline(always)]
    pub fn ty(&self, inst: Inst) -> Type {
        self.insts.rows.ty()[inst.index()]
    }

    #[inline]
    pub fn set_type(&mut self, inst: Inst, ty: Type) {
        self.insts.rows.ty_mut()[inst.index()] = ty;
    }

    #[inline(always)]
    pub fn operands(&self, inst: Inst) -> &[Value] {
        &self.operand_pool[self.insts.rows.operands()[inst.index()].range()]
    }

    #[inline(always)]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.operands(inst)[index]
    }

    /// The first `N` operands, as in `let [left, right] = body.leading(inst)`.
    #[inline(always)]
    pub fn leading<const N: usize>(&self, inst: Inst) -> [Value; N] {
        *self
            .operands(inst)
            .first_chunk()
            .expect("the opcode has these operands")
    }

    #[inline(always)]
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Value] {
        &mut self.operand_pool[self.insts.rows.operands()[inst.index()].range()]
    }

    #[inline]
    pub fn set_operands(&mut self, inst: Inst, operands: &[Value]) {
        let span = &mut self.insts.rows.operands_mut()[inst.index()];
        if operands.len() <= span.len as usize {
            span.len = operands.len() as u32;
            self.operand_pool[span.range()].copy_from_slice(operands);
        } else {
            *span = Span::append(&mut self.operand_pool, operands.iter().copied());
        }
    }

    /// Adds operands at the end. This copies the list, unless it was the last to be written.
    pub fn extend_operands(&mut self, inst: Inst, operands: &[Value]) {
        let span = &mut self.insts.rows.operands_mut()[inst.index()];
        if span.range().end != self.operand_pool.len() {
            let start = self.operand_pool.len();
            self.operand_pool.extend_from_within(span.range());
            span.start = start as u32;
        }
        self.operand_pool.extend_from_slice(operands);
        span.len += operands.len() as u32;
    }

    #[inline]
    pub fn truncate_operands(&mut self, inst: Inst, len: usize) {
        let span = &mut self.insts.rows.operands_mut()[inst.index()];
        span.len = span.len.min(len as u32);
    }

    #[inline(always)]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts.rows.flags()[inst.index()]
    }

    #[inline(always)]
    pub fn flags_mut(&mut self, inst: Inst) -> &mut Flags {
        &mut self.insts.rows.flags_mut()[inst.index()]
    }

    #[inline(always)]
    pub fn detail(&self, inst: Inst) -> Detail {
        self.insts.rows.detail()[inst.index()]
    }

    /// For a call, use [`Body::make_call`].
    #[inline(always)]
    pub fn set_detail(&mut self, inst: Inst, detail: Detail) {
        self.insts.rows.detail_mut()[inst.index()] = detail;
    }

    #[inline]
    pub fn predicate(&self, compare: Inst) -> Predicate {
        let Detail::Compare(predicate) = self.detail(compare) else {
            unreachable!("no comparison")
        };
        predicate
    }

    #[inline]
    pub fn access(&self, inst: Inst) -> Access {
        let Detail::Access(access) = self.detail(inst) else {
            unreachable!("no memory access")
        };
        access
    }

    /// The source element type of a `getelementptr`.
    #[inline]
    pub fn element_type(&self, inst: Inst) -> Type {
        let Detail::Element(ty) = self.detail(inst) else {
            unreachable!("no getelementptr")
        };
        ty
    }

    /// The element type and stated alignment of an `alloca`.
    #[inline]
    pub fn allocated(&self, inst: Inst) -> (Type, Option<Align>) {
        let Detail::Alloca { ty, align } = self.detail(inst) else {
            unreachable!("no alloca")
        };
        (ty, align)
    }

    /// The object that a derived reference points into. It counts as an operand for liveness.
    #[inline]
    pub fn base(&self, inst: Inst) -> Option<Value> {
        self.bases.get(inst)
    }

    pub fn set_base(&mut self, inst: Inst, base: Option<Value>) {
        self.bases.set(inst, base);
    }

    /// Removes `inst`, and has `value` stand for it. No use changes until it is resolved.
    #[inline]
    pub fn replace(&mut self, inst: Inst, value: Value) {
        let value = self.resolve(value);
        assert!(value != inst.into(), "a value cannot stand for itself");
        self.remove(inst);
        self.replacements.set(inst, Some(value));
        self.edits = self.edits.saturating_add(1);
    }

    /// What stands for `value` now.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        follow(&self.replacements, value)
    }

    #[inline]
    pub fn resolve_operands(&mut self, inst: Inst) {
        if !self.replacements.is_empty() {
            let operands = &mut self.operand_pool[self.insts.rows.operands()[inst.index()].range()];
            resolve_all(&mut self.replacements, operands);
        }
    }

    /// One run through the pool, stale lists and all, is quicker than a loop for each list.
    pub fn resolve_all_operands(&mut self) {
        if !self.replacements.is_empty() {
            resolve_all(&mut self.replacements, &mut self.operand_pool);
        }
    }

    /// Applies every replacement, and releases the instructions and blocks that are not placed.
    /// It does nothing, quickly, if there is no replacement to apply.
    pub fn sweep(&mut self) {
        if self.replacements.is_empty() {
            return;
        }
        self.sweep_debug_records();
        let bases: Vec<_> = self.bases.iter().collect();
        for (inst, base) in bases {
            self.bases.set(inst, base.map(|base| self.resolve(base)));
        }

        self.resolve_all_operands();

        let mut mint = std::mem::take(&mut self.insts.mint);
        mint.retain(|inst| {
            let is_live = self.is_live(inst);
            if !is_live {
                self.insts.rows.opcode_mut()[inst.index()] = Opcode::Placeholder;
                self.insts.rows.ty_mut()[inst.index()] = Type::VOID;
                self.insts.rows.operands_mut()[inst.index()].len = 0;
                self.bases.set(inst, None);
                self.annotations.forget_inst(inst);
            }
            is_live
        });
        self.insts.mint = mint;
        self.replacements.clear();

        let mut mint = std::mem::take(&mut self.blocks.mint);
        mint.retain(|block| {
            let is_placed = self.has_block(block);
            if !is_placed {
                self.set_block_name(block, None);
            }
            is_placed
        });
        self.blocks.mint = mint;
    }

    /// Whether the row is a parameter or an instruction in a block.
    #[inline]
    pub fn is_live(&self, inst: Inst) -> bool {
        self.is_placed(inst) || inst.index() < self.parameter_count
    }
}

#[inline]
fn follow(replacements: &Sparse<Inst, Option<Value>>, mut value: Value) -> Value {
    while let Some(next) = value.as_inst().and_then(|inst| replacements.get(inst)) {
        value = next;
    }
    value
}

#[inline]
fn resolve_all(replacements: &mut Sparse<Inst, Option<Value>>, values: &mut [Value]) {
    for value in values {
        if replacements.get(value.as_inst_or_past_all()).is_some() {
            *value = follow_and_shorten(replacements, *value);
        }
    }
}

/// Points each step of the way at its end, so that long chains are walked once.
fn follow_and_shorten(replacements: &mut Sparse<Inst, Option<Value>>, mut value: Value) -> Value {
    let end = follow(replacements, value);
    while value != end {
        let inst = value.as_inst().expect("only instructions are replaced");
        value = replacements
            .get(inst)
            .expect("the chain goes on to its end");
        replacements.set(inst, Some(end));
    }
    end
}
