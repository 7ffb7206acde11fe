//! The blocks of a function, and the definitions and uses of its values.
//!
//! A value that is used before it is defined gets a placeholder row, and its definition later
//! fills that same row, so no operand is ever patched.

use std::ops::{Deref, DerefMut};

use super::constants::label_name;
use super::cursor::{Cursor, Ident, error_at};
use super::locals::{Local, Locals};
use super::split::skip_group;
use super::{Definition, Parser, redefined, undefined};
use crate::ir::{Block, Body, Detail, Flags, Global, Head, Inst, Name, Opcode, Type, Value};
use crate::read::BodySource;
use crate::{Error, Origin, Result, verify};

/// Tables that are reused from one body to the next.
#[derive(Default)]
pub struct BodyScratch<'a> {
    locals: Locals<'a>,
    /// The blocks that were used before they were defined, and where.
    forward_blocks: Vec<(Block, usize)>,
    pub operands: Vec<Value>,
    /// The index and target type of each argument that is written as a typed pointer.
    pub pointees: Vec<(usize, Type)>,
}

pub(super) struct BodyParser<'a, 'r> {
    parser: Parser<'a, 'r>,
    pub body: Body,
    pub scratch: BodyScratch<'a>,
    block: Block,
    /// The lowest number that the next unnamed value may have.
    next_number: u32,
    placeholders: usize,
    /// The name before `=` of the instruction being read, and where that instruction starts.
    result: Option<Local>,
    pub inst_start: usize,
}

impl<'a, 'r> Deref for BodyParser<'a, 'r> {
    type Target = Parser<'a, 'r>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.parser
    }
}

impl DerefMut for BodyParser<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.parser
    }
}

impl<'a> Parser<'a, '_> {
    pub(super) fn body(&mut self, function: Global, definition: &Definition<'a>) -> Result<Body> {
        let (module, estimate) = (self.module, self.source.estimate(function));
        let signature = module.types.signature(module.globals[function].value_type);
        let mut scratch = std::mem::take(&mut self.caches.body);
        scratch.locals.reset(estimate);
        scratch.forward_blocks.clear();
        let mut inner = BodyParser {
            parser: Parser {
                caches: self.caches,
                ..*self
            },
            body: Body::with_capacity(function, &signature.parameters, estimate),
            scratch,
            block: Block::at(0),
            next_number: 0,
            placeholders: 0,
            result: None,
            inst_start: 0,
        };
        if let Err(error) = inner.read(definition) {
            // A fault of syntax often follows from an earlier one of type, which says more.
            return Err(verify::first_type_fault(module, &inner.body).unwrap_or(error));
        }
        self.has_retired_expression = inner.has_retired_expression;
        inner.parser.caches.body = inner.scratch;
        Ok(inner.body)
    }
}

impl<'a> BodyParser<'a, '_> {
    fn read(&mut self, definition: &Definition<'a>) -> Result<()> {
        for (inst, (name, at)) in self.body.parameters().zip(&definition.parameters) {
            let written = name.clone().map(|name| self.scratch.locals.of(name));
            let local = self.claim(written, *at)?;
            if self.scratch.locals.get(local).is_some() {
                return Err(redefined(*at, '%', &self.name_at(*at)));
            }
            self.scratch.locals.bind(local, inst.into());
            let kept = self.kept_name(local, *at);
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
            return Err(undefined(at, '%', &self.name_at(at)));
        }
        for (label, at) in &definition.labels {
            let local = self.scratch.locals.of(label.clone());
            let block = self.scratch.locals.get(local).and_then(Value::as_block);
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
        let values = (self.body.rows())
            .filter(|&inst| self.body.opcode(inst) == Opcode::Placeholder)
            .filter_map(|inst| self.body.origin(inst).offset());
        let blocks = (self.scratch.forward_blocks.iter())
            .filter_map(|&(block, at)| (!self.body.has_block(block)).then_some(at));
        values.chain(blocks).min()
    }

    /// Takes `name:`, if that comes next.
    #[inline(always)]
    fn eat_label(&mut self) -> Result<Option<Local>> {
        let (number, len) = self.cursor.peek_digits(0);
        if (1..=9).contains(&len) && self.cursor.peek_at(len) == b':' {
            self.cursor.advance(len + 1);
            return Ok(Some(self.scratch.locals.numbered(number as u32)));
        }
        if len == 0
            && let Some((name, len)) = self.cursor.peek_short_name(0)
            && self.cursor.peek_at(len) == b':'
        {
            self.cursor.advance(len + 1);
            return Ok(Some(self.scratch.locals.short(name)));
        }
        let label = self.cursor.eat_label()?;
        Ok(label.map(|name| self.scratch.locals.of(name)))
    }

    fn block(&mut self) -> Result<()> {
        let at = self.cursor.at;
        let label = self.eat_label()?;
        let label = self.claim(label, at)?;
        let block = match self.scratch.locals.get(label).map(Value::as_block) {
            None => {
                let block = self.body.create_block();
                self.scratch.locals.bind(label, block.into());
                block
            }
            Some(Some(block)) if !self.body.has_block(block) => {
                self.placeholders -= 1;
                block
            }
            Some(_) => {
                let message = "this block's name is already defined, or is used as a value";
                return Err(error_at(at, message));
            }
        };
        self.body.place_block(block, None);
        if let Some(name) = self.kept_name(label, at) {
            self.body.set_block_name(block, Some(name));
        }
        self.block = block;
        loop {
            let inst = match self.cursor.peek() {
                b'#' => self.statement_with_records()?,
                _ => self.statement()?,
            };
            if self.body.opcode(inst).is_terminator() {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn statement(&mut self) -> Result<Inst> {
        self.inst_start = self.cursor.at;
        self.result = None;
        if self.cursor.peek() == b'%' {
            self.result = Some(self.local()?);
            self.cursor.expect(b'=')?;
        }
        let inst = self.instruction()?;
        if self.cursor.peek() == b',' {
            self.attachments(inst)?;
        }
        Ok(inst)
    }

    #[inline(never)]
    fn statement_with_records(&mut self) -> Result<Inst> {
        let first = self.body.debug_records().len();
        while self.cursor.peek() == b'#' {
            self.debug_record()?;
        }
        let inst = self.statement()?;
        for record in &mut self.body.debug_records_mut()[first..] {
            record.before = inst;
        }
        Ok(inst)
    }

    /// As `finish`, for an instruction with no flags or detail.
    #[inline(always)]
    pub fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Result<Inst> {
        self.finish(opcode, ty, operands, Flags::empty(), Detail::None)
    }

    /// Appends the instruction being read, and binds its name.
    #[inline(never)]
    pub fn finish(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        flags: Flags,
        detail: Detail,
    ) -> Result<Inst> {
        let at = self.inst_start;
        let head = Head {
            opcode,
            ty,
            flags,
            detail,
            origin: Origin::at(at),
        };
        if ty == Type::VOID {
            if self.result.is_some() {
                return Err(error_at(at, "this instruction gives no value to name"));
            }
            return Ok(self.body.push(self.block, head, operands));
        }
        let local = self.claim(self.result, at)?;
        let inst = match self.scratch.locals.get(local) {
            None => {
                let inst = self.body.push(self.block, head, operands);
                self.scratch.locals.bind(local, inst.into());
                inst
            }
            Some(used) => self.fill_placeholder(used, head, operands)?,
        };
        if let Some(name) = self.kept_name(local, at) {
            self.body.set_name(inst, Some(name));
        }
        Ok(inst)
    }

    #[inline(never)]
    fn fill_placeholder(&mut self, used: Value, head: Head, operands: &[Value]) -> Result<Inst> {
        let at = self.inst_start;
        let Some(inst) = self.body.defined_by(used, Opcode::Placeholder) else {
            return Err(error_at(at, "this value's name is already taken"));
        };
        if self.body.ty(inst) != head.ty {
            let (used, found) = (self.type_name(self.body.ty(inst)), self.type_name(head.ty));
            let message = format!("this is a `{found}`, but it was used above as a `{used}`");
            return Err(error_at(at, message));
        }
        self.body.rewrite(inst, head.opcode, head.ty, operands);
        *self.body.flags_mut(inst) = head.flags;
        self.body.set_detail(inst, head.detail);
        self.body.set_origin(inst, head.origin);
        self.body.append(self.block, inst);
        self.placeholders -= 1;
        Ok(inst)
    }

    /// The name that a definition binds, which is the next number if none is `written`.
    #[inline(always)]
    fn claim(&mut self, written: Option<Local>, at: usize) -> Result<Local> {
        let local = written.unwrap_or_else(|| self.scratch.locals.numbered(self.next_number));
        if let Some(number) = local.number() {
            if number < self.next_number {
                return Err(self.out_of_order(at));
            }
            self.next_number = number + 1;
        }
        Ok(local)
    }

    #[cold]
    fn out_of_order(&self, at: usize) -> Error {
        let next = self.next_number;
        error_at(
            at,
            format!("numbers must rise, so this must be `%{next}` or more"),
        )
    }

    /// The name or label that has been read at `at`.
    fn name_at(&self, at: usize) -> Ident<'a> {
        let mut cursor = Cursor::new(self.source.text, at);
        let name = match cursor.peek() {
            b'%' => cursor.ident().ok(),
            _ => cursor.eat_label().ok().flatten(),
        };
        name.unwrap_or(Ident::Number(self.next_number))
    }

    #[inline(always)]
    fn kept_name(&mut self, local: Local, at: usize) -> Option<Name> {
        if local.number().is_some() || !self.source.options.local_names {
            return None;
        }
        match self.name_at(at) {
            Ident::Name(name) => Some(self.intern(name)),
            Ident::Number(_) => None,
        }
    }

    /// Takes `%` and the name or number after it.
    #[inline(always)]
    fn local(&mut self) -> Result<Local> {
        if self.cursor.peek_at(1).is_ascii_digit() {
            if let Some(number) = self.cursor.eat_numbered() {
                return Ok(self.scratch.locals.numbered(number));
            }
        } else if let Some((name, len)) = self.cursor.peek_short_name(1) {
            self.cursor.advance(1 + len);
            return Ok(self.scratch.locals.short(name));
        }
        self.rare_local()
    }

    #[inline(never)]
    fn rare_local(&mut self) -> Result<Local> {
        let name = self.cursor.ident()?;
        Ok(self.scratch.locals.of(name))
    }

    #[inline(never)]
    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value_in_line(ty)
    }

    #[inline(never)]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        self.value_in_line(ty)
    }

    #[inline(always)]
    fn value_in_line(&mut self, ty: Type) -> Result<Value> {
        if self.cursor.peek() != b'%' {
            return self.constant(ty);
        }
        let (at, local) = (self.cursor.at, self.local()?);
        let Some(value) = self.scratch.locals.get(local) else {
            return Ok(self.placeholder(at, local, ty));
        };
        match value.as_inst().map_or(Type::LABEL, |it| self.body.ty(it)) {
            found if found == ty => Ok(value),
            found => Err(self.mismatch(at, found, ty)),
        }
    }

    #[inline(never)]
    fn placeholder(&mut self, at: usize, local: Local, ty: Type) -> Value {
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
        self.scratch.locals.bind(local, value);
        value
    }

    /// `label %name`.
    #[inline(always)]
    pub fn label(&mut self) -> Result<Value> {
        self.cursor.expect_word("label")?;
        self.value(Type::LABEL)
    }
}
