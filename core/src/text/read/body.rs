//! The blocks of a function, and its local names.
//!
//! A value that is used before it is defined gets a placeholder row, and its definition later
//! fills that same row, so no operand is ever patched.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::constants::label_name;
use super::cursor::{Ident, error_at};
use super::split::skip_group;
use super::{Definition, Parser, redefined, undefined};
use crate::ir::{
    Attachment, Block, Body, DebugRecord, DebugRecordKind, Global, Inst, Name, Opcode, Type, Value,
};
use crate::read::BodySource;
use crate::{Error, Origin, Result, verify};

/// Tables that are reused from one body to the next.
#[derive(Default)]
pub struct BodyScratch<'a> {
    numbered: Vec<Option<Value>>,
    /// Numbers too large for `numbered` are here too.
    named: FxHashMap<Ident<'a>, Value>,
    /// The blocks that were used before they were defined, and where.
    forward_blocks: Vec<(Block, usize)>,
    pub operands: Vec<Value>,
    /// The index and target type of each argument that is written as a typed pointer.
    pub pointees: Vec<(usize, Type)>,
}

pub(super) struct BodyParser<'a, 'r, 'p> {
    parser: &'p mut Parser<'a, 'r>,
    pub body: Body,
    pub scratch: BodyScratch<'a>,
    /// Numbers below this go in the vector, which so grows no faster than the text.
    dense_numbers: usize,
    /// The lowest number that the next unnamed value may have.
    next_number: u32,
    placeholders: usize,
    /// The name before `=` of the instruction being read, and where that instruction starts.
    result_name: Option<Ident<'a>>,
    pub inst_start: usize,
}

impl<'a, 'r> Deref for BodyParser<'a, 'r, '_> {
    type Target = Parser<'a, 'r>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.parser
    }
}

impl DerefMut for BodyParser<'_, '_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.parser
    }
}

impl<'a> Parser<'a, '_> {
    pub(super) fn body(&mut self, function: Global, definition: &Definition<'a>) -> Result<Body> {
        let (module, estimate) = (self.module, self.source.estimate(function));
        let signature = module.types.signature(module.globals[function].value_type);
        let mut scratch = std::mem::take(&mut self.caches.body);
        scratch.numbered.clear();
        scratch.forward_blocks.clear();
        scratch.named.clear();
        // Clearing takes as long as the table is large, so it must not stay large.
        scratch.named.shrink_to(4 * estimate + 64);
        let mut parser = BodyParser {
            parser: self,
            body: Body::with_capacity(function, &signature.parameters, estimate),
            scratch,
            dense_numbers: 16 * estimate + 256,
            next_number: 0,
            placeholders: 0,
            result_name: None,
            inst_start: 0,
        };
        if let Err(error) = parser.read(definition) {
            // A fault of syntax often follows from an earlier one of type, which says more.
            return Err(verify::first_type_fault(module, &parser.body).unwrap_or(error));
        }
        let BodyParser { body, scratch, .. } = parser;
        self.caches.body = scratch;
        Ok(body)
    }
}

impl<'a> BodyParser<'a, '_, '_> {
    fn read(&mut self, definition: &Definition<'a>) -> Result<()> {
        for (inst, (name, at)) in self.body.parameters().zip(&definition.parameters) {
            let name = self.claim(name.clone(), *at)?;
            if self.find(&name).is_some() {
                return Err(redefined(*at, '%', &name));
            }
            self.bind(name.clone(), inst.into());
            let kept = self.kept_name(name);
            self.body.set_name(inst, kept);
        }
        self.cursor.expect(b'{')?;
        loop {
            self.block()?;
            while self.cursor.peek() == b'u' && self.cursor.eat_word("uselistorder") {
                self.skip_use_list_order()?;
            }
            if self.cursor.eat(b'}') {
                break;
            }
        }
        self.finish_item(definition.extent)?;
        if let Some(at) = self.first_undefined_use() {
            self.cursor.at = at;
            return Err(undefined(at, '%', &self.cursor.ident()?));
        }
        for (label, at) in &definition.labels {
            let block = self.find(label).and_then(Value::as_block);
            let block = block.ok_or_else(|| undefined(*at, '%', label))?;
            (self.body.labels).push((label_name(&self.parser.module.names, label), block));
        }
        self.body.labels.sort_by_key(|&(_, block)| block);
        self.body.labels.dedup();
        Ok(())
    }

    fn skip_use_list_order(&mut self) -> Result<()> {
        self.typed_value()?;
        self.cursor.expect(b',')?;
        if self.cursor.peek() != b'{' {
            return Err(self.cursor.expected("`{`"));
        }
        skip_group(&mut self.cursor)
    }

    fn first_undefined_use(&self) -> Option<usize> {
        if self.placeholders == 0 {
            return None;
        }
        let values = (self.body.opcode_column().iter())
            .filter(|(_, opcode)| **opcode == Opcode::Placeholder)
            .filter_map(|(inst, _)| self.body.origin(inst).offset());
        let blocks = (self.scratch.forward_blocks.iter())
            .filter_map(|&(block, at)| (!self.body.has_block(block)).then_some(at));
        values.chain(blocks).min()
    }

    fn block(&mut self) -> Result<()> {
        let at = self.cursor.at;
        let label = self.cursor.eat_label()?;
        let label = self.claim(label, at)?;
        let block = match self.find(&label).map(Value::as_block) {
            None => {
                let block = self.body.create_block();
                self.bind(label.clone(), block.into());
                block
            }
            Some(Some(block)) if !self.body.has_block(block) => {
                self.placeholders -= 1;
                block
            }
            Some(_) => {
                let message = format!("`%{label}` is already defined, or is used as a value");
                return Err(error_at(at, message));
            }
        };
        self.body.place_block(block, None);
        if let Some(name) = self.kept_name(label) {
            self.body.set_block_name(block, Some(name));
        }
        while !self.statement(block)? {}
        Ok(())
    }

    /// Reads an instruction with the records before it, and says whether it ends the block.
    #[inline(always)]
    fn statement(&mut self, block: Block) -> Result<bool> {
        let first_record = self.body.debug_records().len();
        while self.cursor.peek() == b'#' {
            self.debug_record()?;
        }
        self.inst_start = self.cursor.at;
        if self.cursor.peek() == b'%' {
            self.result_name = Some(self.local_name()?);
            self.cursor.expect(b'=')?;
        }
        let inst = self.instruction()?;
        self.body.append(block, inst);
        if self.cursor.peek() == b',' {
            self.attachments(inst)?;
        }
        for record in &mut self.body.debug_records_mut()[first_record..] {
            record.before = inst;
        }
        Ok(self.body.opcode(inst).is_terminator())
    }

    fn attachments(&mut self, inst: Inst) -> Result<()> {
        let mut kept: SmallVec<[Attachment; 4]> = SmallVec::new();
        while self.cursor.eat(b',') {
            match self.attachment(false)? {
                Some(it) if it.kind == Name::DBG => self.body.set_location(inst, Some(it.node)),
                Some(attachment) => kept.push(attachment),
                None => {}
            }
        }
        if !kept.is_empty() {
            self.body.set_attachments(inst, &kept);
        }
        Ok(())
    }

    fn debug_record(&mut self) -> Result<()> {
        self.cursor.advance(1);
        let kind = self.cursor.eat_keyword(DebugRecordKind::from_keyword);
        let kind = kind.ok_or_else(|| self.cursor.expected("a kind of debug record"))?;
        let mut record = DebugRecord {
            before: Inst::at(0),
            kind,
            values: SmallVec::new(),
            is_list: false,
            nodes: SmallVec::new(),
        };
        // For each argument, whether it is a value.
        let shape: &[bool] = match kind {
            DebugRecordKind::Label => &[false; 2],
            DebugRecordKind::Assign => &[true, false, false, false, true, false, false],
            _ => &[true, false, false, false],
        };
        for (index, &is_value) in shape.iter().enumerate() {
            self.cursor.expect(if index == 0 { b'(' } else { b',' })?;
            if !is_value {
                record.nodes.push(self.node()?);
            } else if self.cursor.peek() != b'!' {
                record.values.push(Some(self.typed_value()?));
            } else if index == 0
                && let Some(values) = self.eat_value_list()?
            {
                record.is_list = true;
                record.values.extend(values.into_iter().map(Some));
            } else {
                self.metadata()?;
                record.values.push(None);
            }
        }
        self.cursor.expect(b')')?;
        self.body.debug_records_mut().push(record);
        Ok(())
    }

    /// The values of a `!DIArgList`, if one comes next.
    pub fn eat_value_list(&mut self) -> Result<Option<Vec<Value>>> {
        if !self.cursor.eat_word("!DIArgList") {
            return Ok(None);
        }
        self.cursor.expect(b'(')?;
        let (mut values, mut more) = (Vec::new(), !self.cursor.eat(b')'));
        while more {
            values.push(self.typed_value()?);
            more = self.cursor.more(b')')?;
        }
        Ok(Some(values))
    }

    /// Makes the row of the instruction being read, and binds its name.
    #[inline(always)]
    pub fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Result<Inst> {
        let (name, at) = (self.result_name.take(), self.inst_start);
        let inst = if ty == Type::VOID {
            if name.is_some() {
                return Err(error_at(at, "this instruction gives no value to name"));
            }
            self.body.create(opcode, ty, operands)
        } else {
            let name = self.claim(name, at)?;
            let inst = match self.find(&name) {
                None => {
                    let inst = self.body.create(opcode, ty, operands);
                    self.bind(name.clone(), inst.into());
                    inst
                }
                Some(used) => self.fill_placeholder(&name, used, opcode, ty, operands)?,
            };
            if let Some(name) = self.kept_name(name) {
                self.body.set_name(inst, Some(name));
            }
            inst
        };
        self.body.set_origin(inst, Origin::at(at));
        Ok(inst)
    }

    #[inline(never)]
    fn fill_placeholder(
        &mut self,
        name: &Ident,
        used: Value,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
    ) -> Result<Inst> {
        let Some(inst) = self.body.defined_by(used, Opcode::Placeholder) else {
            return Err(redefined(self.inst_start, '%', name));
        };
        if self.body.ty(inst) != ty {
            let (used, found) = (self.type_name(self.body.ty(inst)), self.type_name(ty));
            let message = format!("`%{name}` is a `{found}`, but was used above as a `{used}`");
            return Err(error_at(self.inst_start, message));
        }
        self.body.rewrite(inst, opcode, ty, operands);
        self.placeholders -= 1;
        Ok(inst)
    }

    /// The name that a definition binds, which is the next number if it has none.
    #[inline(always)]
    fn claim(&mut self, name: Option<Ident<'a>>, at: usize) -> Result<Ident<'a>> {
        let number = match name {
            Some(Ident::Name(name)) if !name.is_empty() => return Ok(Ident::Name(name)),
            Some(Ident::Number(number)) => number,
            _ => self.next_number,
        };
        if number < self.next_number || number == u32::MAX {
            return Err(self.out_of_order(at));
        }
        self.next_number = number + 1;
        Ok(Ident::Number(number))
    }

    #[cold]
    fn out_of_order(&self, at: usize) -> Error {
        let next = self.next_number;
        error_at(
            at,
            format!("numbers must rise, so this must be `%{next}` or more"),
        )
    }

    #[inline(always)]
    fn kept_name(&mut self, name: Ident<'a>) -> Option<Name> {
        match name {
            Ident::Name(name) if self.source.options.local_names => Some(self.intern(name)),
            _ => None,
        }
    }

    #[inline(always)]
    fn local_name(&mut self) -> Result<Ident<'a>> {
        match self.cursor.eat_numbered() {
            Some(number) => Ok(Ident::Number(number)),
            None => self.cursor.ident(),
        }
    }

    #[inline(always)]
    fn find(&self, name: &Ident<'a>) -> Option<Value> {
        match *name {
            Ident::Number(number) if (number as usize) < self.dense_numbers => {
                *self.scratch.numbered.get(number as usize)?
            }
            _ => self.scratch.named.get(name).copied(),
        }
    }

    #[inline(always)]
    fn bind(&mut self, name: Ident<'a>, value: Value) {
        match name {
            Ident::Number(number) if (number as usize) < self.dense_numbers => {
                let (numbered, index) = (&mut self.scratch.numbered, number as usize);
                if index >= numbered.len() {
                    numbered.resize(index + 64, None);
                }
                numbered[index] = Some(value);
            }
            _ => drop(self.scratch.named.insert(name, value)),
        }
    }

    #[inline(always)]
    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value(ty)
    }

    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.cursor.peek() != b'%' {
            return self.constant(ty);
        }
        let (at, name) = (self.cursor.at, self.local_name()?);
        let Some(value) = self.find(&name) else {
            return self.placeholder(at, name, ty);
        };
        match value.as_inst().map_or(Type::LABEL, |it| self.body.ty(it)) {
            found if found == ty => Ok(value),
            found => Err(self.mismatch(at, found, ty)),
        }
    }

    #[inline(never)]
    fn placeholder(&mut self, at: usize, name: Ident<'a>, ty: Type) -> Result<Value> {
        let value = if ty == Type::LABEL {
            let block = self.body.create_block();
            self.scratch.forward_blocks.push((block, at));
            block.into()
        } else {
            let inst = self.body.create(Opcode::Placeholder, ty, &[]);
            self.body.set_origin(inst, Origin::at(at));
            inst.into()
        };
        self.placeholders += 1;
        self.bind(name, value);
        Ok(value)
    }

    /// `label %name`.
    #[inline]
    pub fn label(&mut self) -> Result<Value> {
        self.cursor.expect_word("label")?;
        self.value(Type::LABEL)
    }
}
