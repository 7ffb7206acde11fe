//! Calls and their operand bundles. A bundle's operands lie among those of its call.

use super::{Block, Body, Bundle, Inst};
use crate::ir::{AttributeList, Convention, Detail, Global, Module, Name, Type, Value};
use crate::store::{Column, Handle, Mint, Span};

/// What a call, `invoke` or `callbr` holds besides its operands.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub function_type: Type,
    pub attributes: AttributeList,
    pub convention: Convention,
    argument_count: u32,
    /// Rows are never changed, so copies of a call may share them.
    bundles: Span,
}

impl Call {
    pub fn new(function_type: Type, convention: Convention, attributes: AttributeList) -> Self {
        Self {
            function_type,
            attributes,
            convention,
            argument_count: 0,
            bundles: Span::default(),
        }
    }

    /// A call with the type and convention of `function`, and no attributes of its own.
    pub fn to(module: &Module, function: Global) -> Self {
        let convention = module.globals[function]
            .as_function()
            .map(|it| it.convention);
        let function_type = module.globals[function].value_type;
        Self::new(
            function_type,
            convention.unwrap_or_default(),
            AttributeList::EMPTY,
        )
    }

    #[inline]
    pub fn has_bundles(&self) -> bool {
        !self.bundles.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Bundles {
    /// Nothing is released, so the bundles of a call are consecutive.
    mint: Mint<Bundle>,
    tags: Column<Bundle, Name>,
    lengths: Column<Bundle, u32>,
}

impl Bundles {
    fn add(&mut self, bundles: impl Iterator<Item = (Name, usize)>) -> Span {
        let start = self.tags.len();
        for (tag, length) in bundles {
            let bundle = self.mint.mint();
            self.tags.put(bundle, tag);
            self.lengths.put(bundle, length as u32);
        }
        Span::new(start..self.tags.len())
    }
}

/// An operand bundle.
#[derive(Clone, Copy, Debug)]
pub struct BundleView<'a> {
    pub tag: Name,
    pub operands: &'a [Value],
}

impl Body {
    /// Makes a call of an instruction whose operands are in place: the callee, `argument_count`
    /// arguments, those of the `bundles` (each a tag and a length), and any successors.
    #[inline]
    pub fn make_call(
        &mut self,
        inst: Inst,
        call: Call,
        argument_count: usize,
        bundles: impl IntoIterator<Item = (Name, usize)>,
    ) {
        let bundles = self.bundles.add(bundles.into_iter());
        let site = self.calls.push(Call {
            argument_count: argument_count as u32,
            bundles,
            ..call
        });
        self.set_detail(inst, Detail::Call(site));
    }

    /// Gives an instruction with a call's opcode all its operands anew.
    pub fn set_call(
        &mut self,
        inst: Inst,
        call: Call,
        callee: Value,
        arguments: &[Value],
        bundles: &[BundleView<'_>],
        successors: &[Block],
    ) {
        let operands = std::iter::once(&callee)
            .chain(arguments)
            .chain(bundles.iter().flat_map(|bundle| bundle.operands))
            .copied()
            .chain(successors.iter().map(|&block| block.into()));
        self.insts.rows.operands_mut()[inst.index()] =
            Span::append(&mut self.operand_pool, operands);
        let shapes = bundles
            .iter()
            .map(|bundle| (bundle.tag, bundle.operands.len()));
        self.make_call(inst, call, arguments.len(), shapes);
    }

    /// Gives a call another callee and other arguments. Its bundles and successors stay.
    pub fn redirect_call(&mut self, inst: Inst, call: Call, callee: Value, arguments: &[Value]) {
        let old = *self.call(inst);
        let mut rest = self.insts.rows.operands()[inst.index()].range();
        rest.start += 1 + old.argument_count as usize;
        let start = self.operand_pool.len();
        self.operand_pool.push(callee);
        self.operand_pool.extend_from_slice(arguments);
        self.operand_pool.extend_from_within(rest);
        self.insts.rows.operands_mut()[inst.index()] = Span::new(start..self.operand_pool.len());
        *self.call_mut(inst) = Call {
            argument_count: arguments.len() as u32,
            bundles: old.bundles,
            ..call
        };
    }

    /// Gives a call `bundle`, in place of any with its tag.
    pub fn set_bundle(&mut self, inst: Inst, bundle: BundleView<'_>) {
        let mut shapes: smallvec::SmallVec<(Name, usize), 2> = self
            .bundles(inst)
            .map(|it| (it.tag, it.operands.len()))
            .collect();
        let after_arguments = 1 + self.call(inst).argument_count as usize;
        let gap = self.bundle_range(inst, bundle.tag);
        let gap = gap.unwrap_or(after_arguments..after_arguments);
        match shapes.iter_mut().find(|it| it.0 == bundle.tag) {
            Some(shape) => shape.1 = bundle.operands.len(),
            None => shapes.insert(0, (bundle.tag, bundle.operands.len())),
        }
        let (old, pool) = (
            self.insts.rows.operands()[inst.index()].range(),
            &mut self.operand_pool,
        );
        let mut start = old.start;
        // A call that was just made, as by the inliner, has its last bundle changed in place.
        if old.start + gap.end == pool.len() {
            pool.truncate(old.start + gap.start);
            pool.extend_from_slice(bundle.operands);
        } else {
            start = pool.len();
            pool.extend_from_within(old.start..old.start + gap.start);
            pool.extend_from_slice(bundle.operands);
            pool.extend_from_within(old.start + gap.end..old.end);
        }
        self.insts.rows.operands_mut()[inst.index()] = Span::new(start..pool.len());
        self.call_mut(inst).bundles = self.bundles.add(shapes.into_iter());
    }

    /// Takes from a call each bundle whose tag is `unwanted`.
    pub fn remove_bundles(&mut self, inst: Inst, unwanted: impl Fn(Name) -> bool) {
        let (mut operands, mut shapes) = (self.operands(inst).to_vec(), Vec::new());
        let mut next = 1 + self.call(inst).argument_count as usize;
        for BundleView { tag, operands: own } in self.bundles(inst) {
            if unwanted(tag) {
                operands.drain(next..next + own.len());
            } else {
                shapes.push((tag, own.len()));
                next += own.len();
            }
        }
        self.set_operands(inst, &operands);
        self.call_mut(inst).bundles = self.bundles.add(shapes.into_iter());
    }

    /// Where the first bundle with `tag` lies among a call's operands.
    pub fn bundle_range(&self, call: Inst, tag: Name) -> Option<std::ops::Range<usize>> {
        let mut end = 1 + self.call(call).argument_count as usize;
        self.bundles(call).find_map(|bundle| {
            end += bundle.operands.len();
            (bundle.tag == tag).then(|| end - bundle.operands.len()..end)
        })
    }

    pub(super) fn import_call(&mut self, source: &Body, inst: Inst) -> Detail {
        let bundles = self
            .bundles
            .add(source.bundles(inst).map(|it| (it.tag, it.operands.len())));
        Detail::Call(self.calls.push(Call {
            bundles,
            ..*source.call(inst)
        }))
    }

    #[inline]
    pub fn call(&self, inst: Inst) -> &Call {
        let Detail::Call(site) = self.detail(inst) else {
            unreachable!("no call")
        };
        &self.calls[site]
    }

    /// For changing the public fields.
    #[inline]
    pub fn call_mut(&mut self, inst: Inst) -> &mut Call {
        let Detail::Call(site) = self.detail(inst) else {
            unreachable!("no call")
        };
        &mut self.calls[site]
    }

    #[inline]
    pub fn callee(&self, call: Inst) -> Value {
        self.operand(call, 0)
    }

    #[inline]
    pub fn arguments(&self, call: Inst) -> &[Value] {
        &self.operands(call)[1..][..self.call(call).argument_count as usize]
    }

    #[inline]
    pub fn bundles(&self, inst: Inst) -> impl ExactSizeIterator<Item = BundleView<'_>> {
        let call = self.call(inst);
        let mut rest = &self.operands(inst)[1 + call.argument_count as usize..];
        call.bundles.keys().map(move |bundle: Bundle| {
            let operands;
            (operands, rest) = rest.split_at(self.bundles.lengths[bundle] as usize);
            BundleView {
                tag: self.bundles.tags[bundle],
                operands,
            }
        })
    }

    /// The operands of the first bundle with `tag`.
    #[inline]
    pub fn bundle(&self, call: Inst, tag: Name) -> Option<&[Value]> {
        self.bundles(call)
            .find(|bundle| bundle.tag == tag)
            .map(|bundle| bundle.operands)
    }

    /// The normal and the unwind successor of an `invoke`.
    #[inline]
    pub fn invoke_targets(&self, invoke: Inst) -> [Block; 2] {
        let targets = self
            .operands(invoke)
            .last_chunk()
            .expect("an invoke has two successors");
        targets.map(|target| target.as_block().expect("a block"))
    }
}
