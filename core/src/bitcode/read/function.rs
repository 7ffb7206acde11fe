//! Reads one function block straight into a [`Body`].
//!
//! Each instruction takes exactly one row, in order, so its number in the file gives its handle.

use smallvec::SmallVec;

use super::constants::{self, BlockAddresses};
use super::metadata::{MetadataTable, Slot};
use super::values::{Typed, ValueTable};
use super::{Source, debug_nodes, locate, undefined};
use crate::bitcode::codes::{self, block, inst as code, name};
use crate::bitcode::stream::{BlockRef, Buffer, Entry, Fields, Records};
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{
    Attachment, Block, Body, DebugRecord, DebugRecordKind, Global, Head, Inst, Metadata, Module,
    Name, Type, Value,
};
use crate::store::Handle;
use crate::{Result, upgrade};

/// An operand that is used before it is defined holds its number as the handle of an instruction
/// past this one, until the body is complete.
const FORWARD: usize = Value::MAX_HANDLES / 2;

pub fn read(source: &Source<'_>, module: &Module, function: Global) -> Result<Body> {
    let block = source.stored_body(function)?.block;
    let mut records = source.file.records(block);
    let mut buffer = Buffer::default();
    let mut reader =
        FunctionReader::new(source, module, function, block, &mut records, &mut buffer)?;
    let result = reader.read_all(&mut records, &mut buffer);
    result.map_err(|error| locate(error, records.byte_offset()))?;
    source.upgrades.body(module, &mut reader.body);
    if reader.values.has_retired_expression() {
        upgrade::expand_expressions(module, &mut reader.body);
    }
    Ok(reader.body)
}

pub struct FunctionReader<'a> {
    pub source: &'a Source<'a>,
    pub module: &'a Module,
    pub body: Body,
    pub values: ValueTable<'a>,
    /// Those of the instruction in hand.
    pub operands: Vec<Value>,
    /// The tag and the length of each bundle of the next call.
    pub bundles: Vec<(Name, usize)>,
    pub bundle_operands: Vec<Value>,
    metadata: MetadataTable<'a>,
    /// The function's own metadata is read when something first needs it.
    unread_metadata: Option<BlockRef>,
    /// The number of the block being filled.
    current: usize,
    location: Option<Metadata>,
    /// The instructions that may have an operand which was not yet defined.
    unfinished: Vec<Inst>,
    /// Each `!DIArgList` that is an argument. Its node is made when its values are all defined.
    argument_lists: Vec<(Metadata, SmallVec<Option<Value>, 2>)>,
    /// The calls that are removed when the body is complete.
    pub unwanted: Vec<Inst>,
    block_addresses: BlockAddresses,
    /// The other functions that take addresses of this one's blocks.
    address_users: Vec<Global>,
}

impl<'a> FunctionReader<'a> {
    /// Reads the first record, which counts the blocks.
    fn new(
        source: &'a Source<'a>,
        module: &'a Module,
        function: Global,
        block: BlockRef,
        records: &mut Records<'_>,
        buffer: &mut Buffer,
    ) -> Result<Self> {
        // Each block ends in a record, which takes two bits at the least.
        let most = (block.bits() / 2).min(FORWARD) as u64;
        let block_count = match (records.next_record(buffer)?, buffer.fields().0) {
            (Some(code::BLOCK_COUNT), &[count]) if (1..=most).contains(&count) => count as usize,
            _ => return Err(corrupt("the count of blocks is wrong")),
        };
        // The size in bits is a poor guide alone, since it includes names and metadata.
        let estimate = (block.bits() / 32).min(24 + 7 * block_count);
        let parameters = &(module.types.signature(module.globals[function].value_type)).parameters;
        let mut body = Body::with_capacity(function, parameters, estimate);
        for _ in 0..block_count {
            body.append_block();
        }
        let mut values = ValueTable::within(&source.values);
        values.reserve(parameters.len() + estimate);
        for (parameter, &ty) in body.parameters().zip(parameters.iter()) {
            values.push(parameter.into(), ty);
        }
        Ok(Self {
            source,
            module,
            body,
            values,
            operands: Vec::with_capacity(16),
            bundles: Vec::new(),
            bundle_operands: Vec::new(),
            metadata: MetadataTable::within(&source.metadata),
            unread_metadata: None,
            current: 0,
            location: None,
            unfinished: Vec::new(),
            unwanted: Vec::new(),
            argument_lists: Vec::new(),
            block_addresses: BlockAddresses::default(),
            address_users: Vec::new(),
        })
    }

    fn read_all(&mut self, records: &mut Records<'_>, buffer: &mut Buffer) -> Result<()> {
        loop {
            match records.next(buffer)? {
                Entry::Record(code) => self.record(code, buffer.fields())?,
                Entry::Block(inner) => self.inner_block(inner)?,
                Entry::End => return self.finish(),
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, code: u32, fields: Fields<'_>) -> Result<()> {
        match code {
            code::CALL | code::INVOKE | code::CALL_BRANCH => self.call(code, fields),
            code::BUNDLE => self.bundle(fields),
            code::LOCATION | code::SAME_LOCATION => self.locate_last(code, fields),
            code::BLOCK_ADDRESS_USERS => fields.0.iter().try_for_each(|&id| {
                self.address_users.push(self.values.global(id)?);
                Ok(())
            }),
            code if code > code::BLOCK_ADDRESS_USERS => self.debug_record(code, fields),
            _ => {
                let head = self.instruction(code, fields)?;
                self.append(head).map(drop)
            }
        }
    }

    #[inline(never)]
    fn inner_block(&mut self, inner: BlockRef) -> Result<()> {
        let (source, module) = (self.source, self.module);
        match inner.id {
            block::CONSTANTS => {
                let compounds = constants::scan(source, module, inner, &mut self.values)?;
                compounds.make(source, module, &mut self.values, &mut self.block_addresses)
            }
            block::METADATA => {
                self.read_metadata()?;
                self.unread_metadata = Some(inner);
                Ok(())
            }
            block::ATTACHMENTS => self.read_attachments(inner),
            block::NAMES if source.options.local_names => self.read_names(inner),
            _ => Ok(()),
        }
    }

    /// Adds the instruction whose operands are in `self.operands`.
    #[inline(always)]
    pub fn append(&mut self, head: Head) -> Result<Inst> {
        let block = self.block(self.current as u64)?;
        let inst = self.body.push(block, head, &self.operands);
        self.operands.clear();
        self.current += usize::from(head.opcode.is_terminator());
        if inst.index() >= FORWARD {
            return Err(unsupported("a function of 2^27 instructions"));
        }
        if head.ty != Type::VOID {
            self.values.push(inst.into(), head.ty);
        }
        Ok(inst)
    }

    fn finish(&mut self) -> Result<()> {
        if self.current != self.body.block_bound() || !self.bundles.is_empty() {
            return Err(corrupt("the function ends too early"));
        }
        let values = &self.values;
        let settle = |operand: &mut Value| -> Result<()> {
            if let Some(id) = operand
                .as_inst()
                .and_then(|it| it.index().checked_sub(FORWARD))
            {
                *operand = values.get(id as u64)?.value;
            }
            Ok(())
        };
        // A debug record marks the instruction after it, which there may not be.
        let bound = self.body.inst_bound();
        for &inst in self.unfinished.iter().filter(|inst| inst.index() < bound) {
            self.body
                .operands_mut(inst)
                .iter_mut()
                .try_for_each(settle)?;
        }
        for record in self.body.debug_records_mut() {
            record.values.iter_mut().flatten().try_for_each(settle)?;
        }
        for (handle, mut values) in self.argument_lists.drain(..) {
            values.iter_mut().flatten().try_for_each(settle)?;
            let list = debug_nodes::argument_list(self.module, values.into_iter().flatten());
            self.module.metadata.define(handle, list);
        }
        if !self.unwanted.is_empty() {
            // From the end, so that each still links to one that stays, where its records go.
            self.unwanted
                .iter()
                .rev()
                .for_each(|&call| self.body.remove(call));
            self.body.sweep_debug_records();
        }
        self.label_blocks()
    }

    #[inline(always)]
    pub fn ty(&self, fields: &mut Fields<'_>) -> Result<Type> {
        self.source.types.get(fields.take()?)
    }

    #[inline(always)]
    pub fn block(&self, number: u64) -> Result<Block> {
        if number >= self.body.block_bound() as u64 {
            return Err(undefined("block", number));
        }
        Ok(Block::new(number as usize))
    }

    /// The number of the value that lies `distance` before the next one. It wraps at 32 bits.
    #[inline(always)]
    fn id_at(&self, distance: u64) -> u64 {
        (self.values.next_id().wrapping_sub(distance) as u32).into()
    }

    /// An operand whose type follows it if it is not yet defined.
    #[inline(always)]
    pub fn typed(&mut self, fields: &mut Fields<'_>) -> Result<Typed> {
        let id = self.id_at(fields.take()?);
        match self.values.find(id) {
            Some(found) => Ok(found),
            None => Ok(Typed {
                value: self.forward(id)?,
                ty: self.ty(fields)?,
            }),
        }
    }

    /// An operand whose type the rest of the record implies.
    #[inline(always)]
    pub fn value(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        self.relative(fields.take()?)
    }

    #[inline(always)]
    pub fn relative(&mut self, distance: u64) -> Result<Value> {
        self.absolute(self.id_at(distance))
    }

    #[inline(always)]
    pub fn absolute(&mut self, id: u64) -> Result<Value> {
        match self.values.find(id) {
            Some(found) => Ok(found.value),
            None => self.forward(id),
        }
    }

    #[inline(never)]
    fn forward(&mut self, id: u64) -> Result<Value> {
        if id >= FORWARD as u64 {
            return Err(undefined("value", id));
        }
        let user = Inst::new(self.body.inst_bound());
        if self.unfinished.last() != Some(&user) {
            self.unfinished.push(user);
        }
        Ok(Inst::new(FORWARD + id as usize).into())
    }

    /// The instruction with this number, counted from the first of the function.
    #[inline]
    fn inst(&self, number: u64) -> Result<Inst> {
        let index = (number as usize).saturating_add(self.body.parameters().len());
        if index >= self.body.inst_bound() {
            return Err(undefined("instruction", number));
        }
        Ok(Inst::new(index))
    }

    fn last_inst(&self) -> Result<Inst> {
        let count = self.body.inst_bound() - self.body.parameters().len();
        self.inst(count.saturating_sub(1) as u64)
    }

    fn read_names(&mut self, block: BlockRef) -> Result<()> {
        self.source.file.each_record(block, |code, mut fields, _| {
            let number = fields.take()?;
            let text = Some(super::identifier(self.module, &fields.text())?);
            match code {
                name::BLOCK => self.body.set_block_name(self.block(number)?, text),
                name::VALUE => {
                    let inst = self.values.get(number)?.value.as_inst();
                    (self.body).set_name(inst.ok_or_else(|| undefined("local", number))?, text);
                }
                _ => {}
            }
            Ok(())
        })
    }
}

/// Metadata, debug locations and debug records.
impl FunctionReader<'_> {
    fn read_metadata(&mut self) -> Result<()> {
        if let Some(block) = self.unread_metadata.take() {
            (self.metadata).read(self.source, self.module, block, &self.values)?;
        }
        Ok(())
    }

    #[inline]
    fn slot(&mut self, id: u64) -> Result<Slot> {
        if id >= self.source.metadata.len() as u64 {
            self.read_metadata()?;
        }
        self.metadata.get(id)
    }

    #[inline]
    fn node(&mut self, id: u64) -> Result<Metadata> {
        self.slot(id)?.node()
    }

    /// Only a call that is to become a debug record may be given a list of values.
    pub fn metadata_argument(&mut self, distance: u64, takes_list: bool) -> Result<Value> {
        match self.slot(self.id_at(distance))? {
            Slot::Local(id) => self.absolute(id.into()),
            Slot::List(list) if takes_list => {
                let values = self.listed_values(list)?;
                let node = self.module.metadata.reserve();
                self.argument_lists.push((node, values));
                Ok(node.into())
            }
            slot => Ok(slot.node()?.into()),
        }
    }

    fn listed_values(&mut self, list: u32) -> Result<SmallVec<Option<Value>, 2>> {
        let ids: SmallVec<u64, 4> = self.metadata.list(list)?.into();
        ids.into_iter().map(|id| self.wrapped_value(id)).collect()
    }

    /// The value that a piece of metadata wraps. Any other node stands for one that is gone.
    fn wrapped_value(&mut self, id: u64) -> Result<Option<Value>> {
        match self.slot(id)? {
            Slot::Local(id) => self.absolute(id.into()).map(Some),
            slot => Ok(self.module.metadata.as_constant(slot.node()?)),
        }
    }

    fn locate_last(&mut self, code: u32, mut fields: Fields<'_>) -> Result<()> {
        if code == code::LOCATION {
            let (line, column) = (fields.take()?, fields.take()?);
            let scope = self.node(fields.take()?.wrapping_sub(1))?;
            let inlined_at = fields.take()?.checked_sub(1).map(|id| self.node(id));
            let node = debug_nodes::location(line, column, scope, inlined_at.transpose()?, fields);
            self.location = Some(self.module.metadata.add(node));
        }
        self.body.set_location(self.last_inst()?, self.location);
        Ok(())
    }

    /// A record follows, in the file, the instruction that it stands before.
    fn debug_record(&mut self, code: u32, mut fields: Fields<'_>) -> Result<()> {
        let listed = codes::DEBUG_RECORDS.iter().find(|row| row.0 == code);
        let kind = match (code, listed) {
            (code::DEBUG_LOCAL_VALUE, _) => DebugRecordKind::Value,
            (_, Some(&(_, kind))) => kind,
            (_, None) => return Err(super::unknown("instruction", code.into())),
        };
        let mut record = DebugRecord {
            before: self.last_inst()?,
            kind,
            values: SmallVec::new(),
            is_list: false,
            nodes: SmallVec::new(),
        };
        let location = self.node(fields.take()?)?;
        record.nodes.push(self.node(fields.take()?)?);
        if kind != DebugRecordKind::Label {
            record.nodes.push(self.node(fields.take()?)?);
            if code == code::DEBUG_LOCAL_VALUE {
                record.values.push(Some(self.value(&mut fields)?));
            } else {
                let id = fields.take()?;
                match self.slot(id)? {
                    Slot::List(list) => {
                        (record.values, record.is_list) = (self.listed_values(list)?, true);
                    }
                    _ => record.values.push(self.wrapped_value(id)?),
                }
            }
        }
        if kind == DebugRecordKind::Assign {
            for &id in fields.take_many(2)? {
                record.nodes.push(self.node(id)?);
            }
            record.values.push(self.wrapped_value(fields.take()?)?);
        }
        record.nodes.push(location);
        self.body.debug_records_mut().push(record);
        Ok(())
    }

    fn read_attachments(&mut self, block: BlockRef) -> Result<()> {
        let source = self.source;
        let mut attachments = Vec::new();
        source.file.each_record(block, |_, fields, _| {
            // The record of the function itself has no instruction before its pairs.
            let (owner, pairs) = fields.0.as_rchunks();
            attachments.clear();
            for &[kind, id] in pairs {
                let (kind, is_wanted) = source.kinds.get(kind)?;
                if is_wanted || owner.is_empty() {
                    let node = self.node(id)?;
                    attachments.push(Attachment { kind, node });
                }
            }
            match *owner {
                _ if attachments.is_empty() => {}
                [number] => self.body.set_attachments(self.inst(number)?, &attachments),
                _ => (self.module.globals[self.body.function()].attachments)
                    .supply(attachments.clone()),
            }
            Ok(())
        })
    }
}

/// Blocks whose address is taken.
impl FunctionReader<'_> {
    fn label_blocks(&mut self) -> Result<()> {
        let function = self.body.function();
        let mut numbers = self.block_addresses.remove(&function).unwrap_or_default();
        let mut include = |addresses: &BlockAddresses| {
            numbers.extend(addresses.get(&function).into_iter().flatten());
        };
        include(&self.source.block_addresses);
        self.address_users.sort_unstable();
        self.address_users.dedup();
        for &user in &self.address_users {
            include(self.addresses_taken_by(user)?);
        }
        numbers.sort_unstable();
        numbers.dedup();
        for number in numbers {
            let label = (constants::label(self.module, number), self.block(number)?);
            self.body.labels.push(label);
        }
        Ok(())
    }

    /// Reads the constants of another function, which may not have been read itself.
    #[cold]
    fn addresses_taken_by(&self, user: Global) -> Result<&BlockAddresses> {
        let stored = self.source.stored_body(user)?;
        if let Some(addresses) = stored.block_addresses.get() {
            return Ok(addresses);
        }
        let (source, block) = (self.source, stored.block);
        let (mut records, mut buffer) = (source.file.records(block), Buffer::default());
        let mut reader =
            FunctionReader::new(source, self.module, user, block, &mut records, &mut buffer)?;
        if let Entry::Block(inner) = records.next(&mut buffer)?
            && inner.id == block::CONSTANTS
        {
            reader.inner_block(inner)?;
        }
        Ok(stored
            .block_addresses
            .get_or_init(|| Box::new(reader.block_addresses)))
    }
}
