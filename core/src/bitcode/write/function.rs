//! The block of one function: its constants, instructions, debug records, names and attachments.

use rustc_hash::FxHashMap;

use super::numbering::{Ids, Key, Numbering, Uses};
use super::{Context, constants, list_of};
use crate::bitcode::codes::{self, block, inst as code, metadata, name};
use crate::bitcode::stream::Encoding::{Array, Fixed, Literal, Vbr};
use crate::bitcode::stream::{Abbreviated, Encoding, Writer};
use crate::debug_info::Field;
use crate::ir::{Block, Body, Constant, DebugRecord, DebugRecordKind, Inst, Metadata, Type, Value};
use crate::store::Column;

const WIDTH: u32 = 5;

/// Those that the block-info block gives to each function.
#[derive(Default)]
pub struct Abbreviations {
    pub constants: Vec<Abbreviated>,
    instructions: Vec<Abbreviated>,
    names: Vec<Abbreviated>,
}

impl Abbreviations {
    pub fn define(out: &mut Writer, type_count: usize) -> Self {
        const VALUE: Encoding = Vbr(6);
        const ZERO: Encoding = Literal(0);
        let type_width = (type_count + 1).ilog2() + 1;
        let ty = Fixed(type_width);
        let shapes: [(u32, &[Encoding]); _] = [
            (code::LOAD, &[VALUE, ty, Vbr(4), Fixed(1)]),
            (code::STORE, &[VALUE, VALUE, Vbr(4), Fixed(1)]),
            (code::GEP, &[Fixed(3), ty, VALUE, VALUE]),
            (code::GEP, &[Fixed(3), ty, Array, VALUE]),
            (code::BRANCH, &[Vbr(8)]),
            (code::BRANCH, &[Vbr(8), Vbr(8), VALUE]),
            (code::COMPARE, &[VALUE, VALUE, Fixed(6)]),
            (code::BINARY, &[VALUE, VALUE, Fixed(4)]),
            (code::BINARY, &[VALUE, VALUE, Fixed(4), Vbr(3)]),
            (code::CAST, &[VALUE, ty, Fixed(4)]),
            (code::CALL, &[Vbr(8), Fixed(18), ty, Vbr(12), Array, VALUE]),
            (code::PHI, &[ty, Array, Vbr(8)]),
            (code::SAME_LOCATION, &[]),
            (
                code::LOCATION,
                &[Vbr(10), Vbr(6), Vbr(12), Vbr(12), ZERO, ZERO, ZERO],
            ),
        ];
        out.describe_block(block::FUNCTION);
        let define = |(code, steps): (u32, &[Encoding])| {
            out.define(&[&[Literal(code.into())], steps].concat())
        };
        let mut instructions = Vec::from(shapes.map(define));
        instructions.push(out.define(&list_of(code::DEBUG_LOCAL_VALUE, 10)));
        out.describe_block(block::NAMES);
        let names = [name::VALUE, name::BLOCK]
            .map(|code| out.define(&[Literal(code.into()), Vbr(8), Array, Fixed(8)]));
        Self {
            instructions,
            names: names.into(),
            constants: constants::define_abbreviations(out, type_width),
        }
    }
}

/// What the function needs of the module's tables.
pub fn uses(context: &Context<'_>, body: &Body) -> Uses {
    let none = Abbreviations::default();
    let mut writer = FunctionWriter::new(context, &none, body, Uses::default(), [0, 0]);
    writer.block();
    writer.ids.outer
}

pub fn write(
    context: &Context<'_>,
    numbering: &Numbering,
    abbreviations: &Abbreviations,
    body: &Body,
) -> Writer {
    let starts = [numbering.value_count, numbering.metadata_count];
    FunctionWriter::new(context, abbreviations, body, numbering, starts).block()
}

/// The module's numbers, and before them those of the function's own constants.
pub struct LocalIds<I> {
    outer: I,
    constants: FxHashMap<Value, u64>,
}

impl<I: Ids> Ids for LocalIds<I> {
    const IS_FINAL: bool = I::IS_FINAL;

    fn id(&mut self, key: Key) -> u64 {
        match key {
            Key::Constant(value) if let Some(&id) = self.constants.get(&value) => id,
            _ => self.outer.id(key),
        }
    }
}

pub struct FunctionWriter<'a, I> {
    pub context: &'a Context<'a>,
    pub body: &'a Body,
    pub ids: LocalIds<I>,
    /// Those of the record in hand.
    pub fields: Vec<u64>,
    /// The number of the next value.
    pub next_id: u64,
    pub block_ids: Column<Block, u32>,
    abbreviations: &'a Abbreviations,
    out: Writer,
    inst_ids: Column<Inst, u32>,
    /// The function's own constants, each after its parts.
    constants: Vec<Value>,
    /// The records of metadata that wraps local values, whose numbers count from `first_metadata`.
    local_metadata: Vec<(u32, Vec<u64>)>,
    wrappers: FxHashMap<Inst, u64>,
    first_metadata: u64,
}

impl<'a, I: Ids> FunctionWriter<'a, I> {
    fn new(
        context: &'a Context<'a>,
        abbreviations: &'a Abbreviations,
        body: &'a Body,
        outer: I,
        [first_value, first_metadata]: [u64; 2],
    ) -> Self {
        let constants = FxHashMap::default();
        Self {
            context,
            body,
            ids: LocalIds { outer, constants },
            fields: Vec::new(),
            next_id: first_value,
            block_ids: Column::filled(body.block_bound(), 0),
            abbreviations,
            out: Writer::with_width(WIDTH),
            inst_ids: Column::filled(body.inst_bound(), 0),
            constants: Vec::new(),
            local_metadata: Vec::new(),
            wrappers: FxHashMap::default(),
            first_metadata,
        }
    }

    fn block(&mut self) -> Writer {
        let block_count = self.number_values();
        self.instructions();

        // Only now is it known which metadata the instructions need before them.
        let mut out = Writer::with_width(WIDTH);
        out.record(code::BLOCK_COUNT, &[block_count]);
        let (abbreviations, constants) = (&self.abbreviations.constants, self.constants.iter());
        (self.context).constant_block(&mut out, &mut self.ids, abbreviations, constants.copied());
        if !self.local_metadata.is_empty() {
            let records = self.local_metadata.iter();
            out.block(block::METADATA, 2, |out| {
                records.for_each(|it| out.record(it.0, &it.1))
            });
        }
        out.append(std::mem::take(&mut self.out));
        if I::IS_FINAL {
            self.names(&mut out);
        }
        self.attachments(&mut out);
        out
    }

    /// Numbers the parameters, constants, instructions and blocks. Returns the count of blocks.
    fn number_values(&mut self) -> u64 {
        let body = self.body;
        for parameter in body.parameters() {
            self.inst_ids[parameter] = self.next_id as u32;
            self.next_id += 1;
        }
        for inst in body.all_insts() {
            body.operands(inst)
                .iter()
                .for_each(|&it| self.add_constant(it));
        }
        let results = body.all_insts().filter(|&inst| body.ty(inst) != Type::VOID);
        for (inst, id) in results.zip(self.next_id as u32..) {
            self.inst_ids[inst] = id;
        }
        let mut count = 0;
        for block in body.blocks() {
            self.block_ids[block] = count;
            count += 1;
        }
        count.into()
    }

    fn add_constant(&mut self, value: Value) {
        let is_own = value.is_constant() && value.as_global().is_none();
        if !is_own || self.ids.constants.contains_key(&value) {
            return;
        }
        let parts = match self.context.module.interned(value) {
            // In the module's own table, it is known before the function that it names is read.
            Some(Constant::BlockAddress { .. }) => return,
            Some(Constant::Aggregate { members, .. }) => &members[..],
            Some(Constant::Expression(expression)) => &expression.operands,
            _ => &[],
        };
        parts.iter().for_each(|&part| self.add_constant(part));
        self.ids.constants.insert(value, self.next_id);
        self.constants.push(value);
        self.next_id += 1;
    }

    fn instructions(&mut self) {
        let body = self.body;
        let mut records: Vec<&DebugRecord> = body.debug_records().iter().collect();
        records.sort_by_key(|record| record.before);
        let mut last_location = None;
        for inst in body.all_insts() {
            let code = self.instruction(inst);
            self.emit(code);
            self.next_id += u64::from(body.ty(inst) != Type::VOID);
            if let Some(location) = body.location(inst) {
                self.location(location, last_location.replace(location));
            }
            let first = records.partition_point(|record| record.before < inst);
            for record in records[first..].iter().take_while(|it| it.before == inst) {
                let code = self.debug_record(record);
                self.emit(code);
            }
        }
    }

    /// Writes the record in hand.
    pub fn emit(&mut self, code: u32) {
        if I::IS_FINAL {
            (self.out).record_with_any(&self.abbreviations.instructions, code, &self.fields);
        }
        self.fields.clear();
    }

    pub fn value_id(&mut self, value: Value) -> u64 {
        match value.as_inst() {
            Some(inst) => self.inst_ids[inst].into(),
            None => self.ids.id(Key::Constant(value)),
        }
    }

    /// The number of the metadata that is, or else wraps, `value`.
    pub fn metadata_id(&mut self, value: Value) -> u64 {
        if let Some(node) = value.as_metadata() {
            return self.context.node_id(node, &mut self.ids);
        }
        let Some(inst) = value.as_inst() else {
            return self.ids.id(Key::Wrapped(value));
        };
        self.wrappers.get(&inst).copied().unwrap_or_else(|| {
            let fields = vec![self.ids.ty(self.body.ty(inst)), self.value_id(value)];
            let id = self.add_local_metadata(metadata::VALUE, fields);
            *self.wrappers.entry(inst).or_insert(id)
        })
    }

    fn add_local_metadata(&mut self, code: u32, fields: Vec<u64>) -> u64 {
        self.local_metadata.push((code, fields));
        self.first_metadata + self.local_metadata.len() as u64 - 1
    }

    fn location(&mut self, location: Metadata, last: Option<Metadata>) {
        let store = &self.context.module.metadata;
        if last.is_some_and(|last| store[last] == store[location]) {
            return self.emit(code::SAME_LOCATION);
        }
        let node = store.as_debug(location).expect("a location");
        let number = |field| node.number(field).unwrap_or(0);
        self.fields.extend([Field::Line, Field::Column].map(number));
        for field in [Field::Scope, Field::InlinedAt] {
            (self.fields).push(self.context.optional_node(node.node(field), &mut self.ids));
        }
        (self.fields)
            .extend([Field::IsImplicitCode, Field::AtomGroup, Field::AtomRank].map(number));
        self.emit(code::LOCATION);
    }

    fn debug_record(&mut self, record: &DebugRecord) -> u32 {
        let (location, nodes) = record.nodes.split_last().expect("a record has a location");
        // The variable and its expression come before the value, and those of an assignment after.
        let (before, after) = nodes.split_at(nodes.len().min(2));
        let (values, address) = (record.values).split_at(record.values.len() - after.len() / 2);
        self.push_nodes(std::iter::once(location).chain(before));
        match (record.kind, values) {
            _ if record.is_list => {
                let gone = self.context.module.poison(Type::I1);
                let ids = values
                    .iter()
                    .map(|it| self.metadata_id(it.unwrap_or(gone)))
                    .collect();
                let list = self.add_local_metadata(metadata::ARGUMENT_LIST, ids);
                self.fields.push(list);
            }
            (DebugRecordKind::Value, &[Some(value)]) if self.is_earlier_inst(value) => {
                self.push_value(value);
                return code::DEBUG_LOCAL_VALUE;
            }
            _ => self.push_wrapped(values),
        }
        self.push_nodes(after.iter());
        self.push_wrapped(address);
        let row = codes::DEBUG_RECORDS.iter().find(|row| row.1 == record.kind);
        row.expect("every kind has a row").0
    }

    fn is_earlier_inst(&self, value: Value) -> bool {
        (value.as_inst()).is_some_and(|inst| u64::from(self.inst_ids[inst]) < self.next_id)
    }

    fn push_nodes<'n>(&mut self, nodes: impl Iterator<Item = &'n Metadata>) {
        (self.fields).extend(nodes.map(|&node| self.context.node_id(node, &mut self.ids)));
    }

    fn push_wrapped(&mut self, values: &[Option<Value>]) {
        for value in values {
            let id = match *value {
                Some(value) => self.metadata_id(value),
                None => self.ids.id(Key::EmptyTuple),
            };
            self.fields.push(id);
        }
    }

    fn names(&mut self, out: &mut Writer) {
        let body = self.body;
        let values = (body.parameters().chain(body.all_insts()))
            .filter(|&inst| body.ty(inst) != Type::VOID)
            .filter_map(|inst| Some((name::VALUE, self.inst_ids[inst], body.name(inst)?)));
        let blocks = (body.blocks()).filter_map(|block| {
            Some((name::BLOCK, self.block_ids[block], body.block_name(block)?))
        });
        let mut names = values.chain(blocks).peekable();
        if names.peek().is_none() {
            return;
        }
        out.block(block::NAMES, 3, |out| {
            for (code, id, text) in names {
                self.fields.push(id.into());
                self.context.push_text(text, &mut self.fields);
                out.record_with_any(&self.abbreviations.names, code, &self.fields);
                self.fields.clear();
            }
        });
    }

    fn attachments(&mut self, out: &mut Writer) {
        let body = self.body;
        let own = &self.context.module.globals[body.function()].attachments[..];
        let others = (0..)
            .zip(body.all_insts())
            .map(|(id, it)| (Some(id), body.attachments(it)));
        let owners = std::iter::once((None::<u64>, own)).chain(others);
        let mut owners = owners.filter(|(_, list)| !list.is_empty()).peekable();
        if owners.peek().is_none() {
            return;
        }
        out.block(block::ATTACHMENTS, 2, |out| {
            for (number, list) in owners {
                self.fields.extend(number);
                self.context
                    .push_attachments(list, &mut self.ids, &mut self.fields);
                out.record(metadata::ATTACHMENT, &self.fields);
                self.fields.clear();
            }
        });
    }
}
