//! The numbers and names that things have in the output, given in order of first appearance.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::debug_info::{DebugKind, Field};
use crate::ir::{
    AttributeSet, Block, Body, Global, Inst, Metadata, Module, Name, Node, Program, Type,
};
use crate::store::{Column, Sparse};

#[derive(Default)]
pub struct Numbering {
    pub unnamed_globals: FxHashMap<Global, usize>,
    pub groups: Vec<AttributeSet>,
    pub group_numbers: FxHashMap<AttributeSet, usize>,
    pub nodes: Vec<Metadata>,
    pub node_numbers: Sparse<Metadata, Option<u32>>,
    /// The blocks whose address is taken.
    pub labels: FxHashMap<(Global, Name), LocalName>,
}

/// What a body mentions, in order.
#[derive(Default)]
struct Survey {
    groups: Vec<AttributeSet>,
    nodes: Vec<Metadata>,
    labels: Vec<((Global, Name), LocalName)>,
}

impl Survey {
    fn new(module: &Module, body: &Body) -> Self {
        let mut survey = Self::default();
        let records = records_by_inst(body);
        for inst in body.all_insts() {
            for &index in records_before(&records, inst) {
                survey.nodes.extend(&body.debug_records()[index.1].nodes);
            }
            if body.opcode(inst).is_call() {
                (survey.groups).push(module.attributes[body.call(inst).attributes].function);
                (survey.nodes).extend(body.operands(inst).iter().filter_map(|it| it.as_metadata()));
            }
            survey.nodes.extend(body.location(inst));
            (survey.nodes).extend(body.attachments(inst).iter().map(|it| it.node));
        }
        if !body.labels.is_empty() {
            let names = LocalNames::new(module, body);
            let placed = body.labels.iter().filter(|it| body.has_block(it.1));
            let entry = |&(label, block)| ((body.function(), label), names.blocks[block]);
            survey.labels = placed.map(entry).collect();
        }
        survey
    }
}

/// Each debug record's instruction and index, sorted.
pub fn records_by_inst(body: &Body) -> Vec<(Inst, usize)> {
    let records = body.debug_records().iter().map(|record| record.before);
    let mut records: Vec<_> = records.zip(0..).collect();
    records.sort_unstable();
    records
}

pub fn records_before(records: &[(Inst, usize)], inst: Inst) -> &[(Inst, usize)] {
    let rest = &records[records.partition_point(|it| it.0 < inst)..];
    &rest[..rest.partition_point(|it| it.0 == inst)]
}

impl Numbering {
    pub fn new(program: &Program, order: &[Global]) -> Self {
        let Program { module, bodies } = program;
        let survey = |&global: &Global| bodies.get(global).map(|body| Survey::new(module, body));
        let surveys: Vec<_> = order.par_iter().map(survey).collect();
        let mut numbering = Self::default();
        for &node in module.named_metadata.iter().flat_map(|it| &it.1) {
            numbering.add_node(module, node);
        }
        for &global in order {
            numbering.add_global(module, global);
        }
        for survey in surveys.into_iter().flatten() {
            numbering.add_survey(module, survey);
        }
        numbering
    }

    pub fn of_body(module: &Module, body: &Body) -> Self {
        let mut numbering = Self::default();
        numbering.add_global(module, body.function());
        numbering.add_survey(module, Survey::new(module, body));
        numbering
    }

    fn add_global(&mut self, module: &Module, global: Global) {
        let info = &module.globals[global];
        if info.name.is_none() {
            self.unnamed_globals
                .insert(global, self.unnamed_globals.len());
        }
        if let Some(function) = info.as_function() {
            self.add_group(module.attributes[function.attributes].function);
        } else if let Some(variable) = info.as_variable() {
            self.add_group(variable.attributes);
        }
        for attachment in &info.attachments {
            self.add_node(module, attachment.node);
        }
    }

    fn add_survey(&mut self, module: &Module, survey: Survey) {
        survey.groups.into_iter().for_each(|it| self.add_group(it));
        (survey.nodes.into_iter()).for_each(|it| self.add_node(module, it));
        self.labels.extend(survey.labels);
    }

    fn add_group(&mut self, set: AttributeSet) {
        if set != AttributeSet::EMPTY {
            self.group_numbers.entry(set).or_insert_with(|| {
                self.groups.push(set);
                self.groups.len() - 1
            });
        }
    }

    /// Numbers a node and those that it reaches, depth first.
    fn add_node(&mut self, module: &Module, root: Metadata) {
        let mut stack: smallvec::SmallVec<_, 16> = smallvec::SmallVec::inline([root]);
        while let Some(handle) = stack.pop() {
            let node = &module.metadata[handle];
            if is_written_in_place(node) || self.node_numbers.get(handle).is_some() {
                continue;
            }
            self.node_numbers.set(handle, Some(self.nodes.len() as u32));
            self.nodes.push(handle);
            let node = match node {
                Node::Debug(generic) if generic.kind == DebugKind::Generic => {
                    (generic.node(Field::Operands)).map(|tuple| &module.metadata[tuple])
                }
                _ => Some(node),
            };
            stack.extend(node.into_iter().flat_map(Node::children).rev());
        }
    }
}

pub fn is_written_in_place(node: &Node) -> bool {
    match node {
        Node::String(_) | Node::Constant(_) => true,
        Node::Tuple { .. } => false,
        Node::Debug(node) => matches!(node.kind, DebugKind::Expression | DebugKind::ArgList),
    }
}

#[derive(Clone, Copy)]
pub enum LocalName {
    Number(u32),
    Named(Name),
    /// It is in no block, which only a faulty pass leaves visible.
    Missing,
}

/// A distinct name for each value and block of a body.
pub struct LocalNames {
    pub insts: Column<Inst, LocalName>,
    pub blocks: Column<Block, LocalName>,
}

impl LocalNames {
    pub fn new(module: &Module, body: &Body) -> Self {
        let mut names = Self {
            insts: Column::filled(body.inst_bound(), LocalName::Missing),
            blocks: Column::filled(body.block_bound(), LocalName::Missing),
        };
        let (mut taken, mut numbers, mut suffixes) = (FxHashSet::default(), 0.., 1u32..);
        let mut give = |wanted: Option<Name>| {
            let Some(wanted) = wanted.filter(|&name| name != Name::EMPTY) else {
                return LocalName::Number(numbers.next().unwrap_or_default());
            };
            let mut name = wanted;
            while !taken.insert(name) {
                let suffix = format!(".{}", suffixes.next().unwrap_or_default());
                name = (module.names).intern([&module.names[wanted], suffix.as_bytes()].concat());
            }
            LocalName::Named(name)
        };
        for parameter in body.parameters() {
            names.insts[parameter] = give(body.name(parameter));
        }
        for block in body.blocks() {
            names.blocks[block] = give(body.block_name(block));
            for inst in body.insts(block).filter(|&it| body.ty(it) != Type::VOID) {
                names.insts[inst] = give(body.name(inst));
            }
        }
        names
    }
}
