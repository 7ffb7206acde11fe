//! Constants.

use std::sync::Arc;

use super::cursor::{Ident, error_at};
use super::split::skip_group;
use super::{Parser, undefined, unsupported};
use crate::ir::{
    Constant, Detail, Expression, Flags, Global, Name, Names, Opcode, Predicate, Type, TypeData,
    Value,
};
use crate::text::spelling;
use crate::verify::rules;
use crate::{Error, Result, upgrade};

impl<'a> Parser<'a, '_> {
    pub(super) fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    #[inline(always)]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Value> {
        match self.cursor.peek() {
            b'0'..=b'9' | b'-' | b'+' => self.literal(ty),
            _ => self.worded_constant(ty),
        }
    }

    #[inline(never)]
    fn worded_constant(&mut self, ty: Type) -> Result<Value> {
        let at = self.cursor.at;
        let types = &self.module.types;
        let value = match self.cursor.peek() {
            b'@' => {
                let name = self.cursor.ident()?;
                match self.find_global(&name) {
                    Some(global) => global.into(),
                    None => self.missing_global(at, &name, ty)?,
                }
            }
            b'n' if types.is_pointer(ty) && self.cursor.eat_word("null") => {
                return self.blank(at, ty, b'z');
            }
            b't' if self.cursor.eat_word("true") => Value::TRUE,
            b'f' if self.cursor.eat_word("false") => Value::FALSE,
            b'f' if ty.is_float() && self.cursor.peek_at(1) == b'0' => {
                return self.rare_literal(ty);
            }
            b'p' if self.cursor.eat_word("poison") => return self.blank(at, ty, b'p'),
            b'u' if self.cursor.eat_word("undef") => return self.blank(at, ty, b'u'),
            b'z' if self.cursor.eat_word("zeroinitializer") => return self.blank(at, ty, b'z'),
            _ => self.nested(|parser| parser.compound_constant(ty))?,
        };
        match self.module.constant_type(value) {
            found if found == ty => Ok(value),
            found => Err(self.mismatch(at, found, ty)),
        }
    }

    #[cold]
    pub(super) fn mismatch(&self, at: usize, found: Type, expected: Type) -> Error {
        let (found, expected) = (self.type_name(found), self.type_name(expected));
        error_at(at, format!("this value is a `{found}`, not a `{expected}`"))
    }

    #[inline]
    pub(super) fn find_global(&self, name: &Ident<'a>) -> Option<Global> {
        self.source.globals.as_ref()?.get(name).copied()
    }

    /// A stand-in while globals are not known, or need not be.
    #[cold]
    pub(super) fn missing_global(&self, at: usize, name: &Ident, ty: Type) -> Result<Value> {
        if self.source.globals.is_some() && !self.source.is_lenient {
            return Err(undefined(at, '@', name));
        }
        match self.module.types.is_pointer(ty) {
            true => Ok(self.module.poison(ty)),
            false => Err(self.mismatch(at, Type::PTR, ty)),
        }
    }

    fn global(&mut self) -> Result<Global> {
        let at = self.cursor.at;
        if self.cursor.peek() != b'@' {
            return Err(self.cursor.expected("the name of a global"));
        }
        let name = self.cursor.ident()?;
        self.find_global(&name)
            .ok_or_else(|| undefined(at, '@', &name))
    }

    /// Zero, `undef` or `poison`, as told by its first letter.
    #[inline]
    fn blank(&mut self, at: usize, ty: Type, letter: u8) -> Result<Value> {
        if let Some(&value) = self.caches.blanks.get(&(ty, letter)) {
            return Ok(value);
        }
        if matches!(ty, Type::LABEL | Type::METADATA) || !rules::is_first_class(self.module, ty) {
            let name = self.type_name(ty);
            return Err(error_at(at, format!("no constant is a `{name}`")));
        }
        self.make_room(self.module.types.int_bits(ty).unwrap_or(0) as usize / 8)?;
        let value = match letter {
            b'p' => self.module.poison(ty),
            b'u' => self.module.undef(ty),
            _ => self.module.zero(ty),
        };
        self.caches.blanks.insert((ty, letter), value);
        Ok(value)
    }

    fn compound_constant(&mut self, ty: Type) -> Result<Value> {
        let (at, module) = (self.cursor.at, self.module);
        let data = &module.types[ty];
        if let Some(is_packed) = self.eat_struct_opening() {
            let fits = matches!(data, TypeData::Struct { packed, .. } if *packed == is_packed);
            let value = self.aggregate(at, ty, fits, b'}')?;
            if is_packed {
                self.cursor.expect(b'>')?;
            }
            return Ok(value);
        }
        if self.cursor.eat(b'[') {
            return self.aggregate(at, ty, matches!(data, TypeData::Array { .. }), b']');
        }
        if self.cursor.eat(b'<') {
            let fits = matches!(
                data,
                TypeData::Vector {
                    scalable: false,
                    ..
                }
            );
            return self.aggregate(at, ty, fits, b'>');
        }
        if self.cursor.eat_word("c") {
            let bytes: Arc<[u8]> = self.cursor.string()?.into();
            let (element, len) = (Type::I8, bytes.len() as u64);
            if *data != (TypeData::Array { element, len }) {
                return Err(self.mismatch(at, module.types.array(element, len), ty));
            }
            return Ok(module.intern(Constant::Data { ty, bytes }));
        }
        if matches!(self.cursor.rest(), [b'u' | b's', b'0', b'x', ..]) {
            return self.rare_literal(ty);
        }
        if ty == Type::TOKEN && self.cursor.eat_word("none") {
            return self.blank(at, ty, b'z');
        }
        if let Some(value) = self.eat_expression()? {
            return Ok(value);
        }
        if self.cursor.eat_word("splat") {
            let scalar = self.parenthesized(Self::typed_constant)?;
            return self.splat(at, ty, scalar);
        }
        if self.source.is_lenient && self.eat_mention_of_global()? {
            return Ok(self.module.poison(ty));
        }
        if self.cursor.eat_word("blockaddress") {
            let (function, label) = self.block_address()?;
            let label = label_name(&module.names, &label);
            return Ok(module.intern(Constant::BlockAddress { function, label }));
        }
        if self.cursor.eat_word("dso_local_equivalent") {
            return Ok(module.intern(Constant::DsoLocalEquivalent(self.global()?)));
        }
        if self.cursor.eat_word("no_cfi") {
            return Ok(module.intern(Constant::NoCfi(self.global()?)));
        }
        if self.cursor.is_at("ptrauth") {
            return Err(unsupported(at, "x86-64 has no `ptrauth` constants"));
        }
        Err(self
            .cursor
            .expected(&format!("a constant of type `{}`", self.type_name(ty))))
    }

    /// Skips a constant that needs a global, which may lie past the part being searched for faults.
    fn eat_mention_of_global(&mut self) -> Result<bool> {
        if self.cursor.eat_word("dso_local_equivalent") || self.cursor.eat_word("no_cfi") {
            return self.cursor.ident().map(|_| true);
        }
        let found = self.cursor.eat_word("blockaddress") && self.cursor.peek() == b'(';
        if found {
            skip_group(&mut self.cursor)?;
        }
        Ok(found)
    }

    fn splat(&self, at: usize, ty: Type, scalar: Value) -> Result<Value> {
        let found = self.module.constant_type(scalar);
        match self.module.types.as_vector(ty) {
            Some((element, len)) if element == found => {
                self.make_room(len as usize * size_of::<Value>())?;
                Ok(self.module.splat(ty, scalar))
            }
            Some((element, _)) => Err(self.mismatch(at, found, element)),
            None => Err(error_at(at, "a `splat` must have a vector type")),
        }
    }

    /// The members after an opening bracket, which `fits` if it is the right one for `ty`.
    fn aggregate(&mut self, at: usize, ty: Type, fits: bool, close: u8) -> Result<Value> {
        let types = &self.module.types;
        let Some(count) = types.member_count(ty).filter(|_| fits) else {
            let message = format!("these brackets do not suit a `{}`", self.type_name(ty));
            return Err(error_at(at, message));
        };
        let start = self.caches.value_stack.len();
        let mut found = 0;
        self.list(close, |parser| {
            let (at, member) = (parser.cursor.at, parser.ty()?);
            if let Some(expected) = types.member(ty, found).filter(|&it| it != member) {
                return Err(parser.mismatch(at, member, expected));
            }
            let value = parser.constant(member)?;
            parser.caches.value_stack.push(value);
            found += 1;
            Ok(())
        })?;
        if found != count {
            let name = self.type_name(ty);
            return Err(error_at(
                at,
                format!("`{name}` has {count} members, not {found}"),
            ));
        }
        let value = match &self.caches.value_stack[start..] {
            // LLVM gives `[]` no element type, and so no value.
            [] if close == b']' => self.module.poison(ty),
            members => self.module.aggregate(ty, members),
        };
        self.caches.value_stack.truncate(start);
        Ok(value)
    }

    /// What follows `blockaddress`.
    pub(super) fn block_address(&mut self) -> Result<(Global, Ident<'a>)> {
        self.parenthesized(|parser| {
            let (at, function) = (parser.cursor.at, parser.global()?);
            if parser
                .source
                .definitions
                .get(function)
                .is_none_or(Option::is_none)
            {
                return Err(error_at(
                    at,
                    "a `blockaddress` needs a function with a body",
                ));
            }
            parser.cursor.expect(b',')?;
            if parser.cursor.peek() != b'%' {
                return Err(parser.cursor.expected("the name of a block"));
            }
            Ok((function, parser.cursor.ident()?))
        })
    }

    /// A constant expression, of any opcode that some version of LLVM has allowed in one.
    pub(super) fn eat_expression(&mut self) -> Result<Option<Value>> {
        let at = self.cursor.at;
        let Some(mut expression) = self.eat_expression_head()? else {
            return Ok(None);
        };
        let mut operands = Vec::new();
        self.list(b')', |parser| {
            // Before LLVM 19, `inrange` marked an index. Dropping it only loses a promise.
            parser.cursor.eat_word("inrange");
            operands.push(match parser.cursor.peek() {
                b'0'..=b'9'
                    if matches!(
                        expression.opcode,
                        Opcode::ExtractValue | Opcode::InsertValue
                    ) =>
                {
                    parser.rare_literal(Type::I32)?
                }
                _ => parser.typed_constant()?,
            });
            if expression.opcode.is_cast() {
                expression.ty = parser.cast_target()?;
            }
            Ok(())
        })?;
        expression.operands = operands.into();
        self.finish_expression(at, expression).map(Some)
    }

    /// All up to the first operand. It stands apart to keep the frames of the recursion small.
    fn eat_expression_head(&mut self) -> Result<Option<Expression>> {
        let is_allowed = |opcode: &Opcode| opcode.is_pure() || opcode.is_binary();
        let lookup = |word: &[u8]| Opcode::from_keyword(word).filter(is_allowed);
        let Some(opcode) = self.cursor.eat_keyword(lookup) else {
            return Ok(None);
        };
        self.has_retired_expression |= upgrade::is_retired_expression(opcode);
        let (flags, mut detail) = match opcode {
            Opcode::ICmp | Opcode::FCmp => self.condition(opcode)?,
            _ if opcode.is_cast() => (Flags::empty(), Detail::None),
            _ => (self.flags(opcode), Detail::None),
        };
        let mut in_range = None;
        if opcode == Opcode::GetElementPtr && self.cursor.eat_word("inrange") {
            in_range = Some(self.parenthesized(Self::signed_pair)?);
        }
        self.cursor.expect(b'(')?;
        if opcode == Opcode::GetElementPtr {
            detail = Detail::Element(self.ty()?);
            self.cursor.expect(b',')?;
        }
        Ok(Some(Expression {
            opcode,
            ty: Type::VOID,
            detail,
            flags,
            operands: Box::default(),
            in_range,
        }))
    }

    /// `to type`.
    pub(super) fn cast_target(&mut self) -> Result<Type> {
        self.cursor.expect_word("to")?;
        self.ty()
    }

    fn finish_expression(&self, at: usize, mut expression: Expression) -> Result<Value> {
        let Expression {
            opcode,
            ty,
            detail,
            ref operands,
            ..
        } = expression;
        let type_of = |value| self.module.constant_type(value);
        expression.ty =
            rules::result_type(self.module, opcode, detail, Some(ty), operands, type_of)
                .map_err(|message| error_at(at, message))?;
        if let Some(operand) = self.module.without_effect(&expression) {
            return Ok(operand);
        }
        Ok(self.module.intern(Constant::Expression(expression.into())))
    }

    pub(super) fn signed_pair(&mut self) -> Result<(i64, i64)> {
        let first = self.cursor.signed()?;
        self.cursor.expect(b',')?;
        Ok((first, self.cursor.signed()?))
    }

    /// The flags that follow `opcode`.
    #[inline(always)]
    pub(super) fn flags(&mut self, opcode: Opcode) -> Flags {
        let (allowed, mut flags) = (spelling::flags_of(opcode), Flags::empty());
        while !self.cursor.is_at_common_type() {
            let flag = match self.cursor.peek() {
                b'i' if allowed.contains(Flags::INBOUNDS) && self.cursor.eat_word("inbounds") => {
                    Flags::INBOUNDS
                }
                b'n' if allowed.contains(Flags::NUW) && self.cursor.eat_word("nuw") => Flags::NUW,
                b'n' if allowed.contains(Flags::NSW) && self.cursor.eat_word("nsw") => Flags::NSW,
                b'a'..=b's' => match self.eat_flag(allowed) {
                    Some(flag) => flag,
                    None => break,
                },
                _ => break,
            };
            flags |= flag;
        }
        // `inbounds` implies `nusw`.
        match flags.contains(Flags::INBOUNDS) {
            true => flags - Flags::NUSW,
            false => flags,
        }
    }

    #[inline(never)]
    fn eat_flag(&mut self, allowed: Flags) -> Option<Flags> {
        let start = [self.cursor.peek(), self.cursor.peek_at(1)];
        let mut rows = spelling::FLAGS
            .iter()
            .filter(|(word, flag)| word.as_bytes()[..2] == start && allowed.contains(*flag));
        rows.find(|(word, _)| self.cursor.eat_word(word))
            .map(|row| row.1)
    }

    /// The flags and the predicate of a comparison.
    #[inline(always)]
    pub(super) fn condition(&mut self, opcode: Opcode) -> Result<(Flags, Detail)> {
        let mut flags = Flags::empty();
        if opcode == Opcode::FCmp || self.cursor.peek_at(1) == b'a' {
            flags = self.flags(opcode);
        }
        let choices = match opcode {
            Opcode::ICmp => Predicate::INT,
            _ => Predicate::FLOAT,
        };
        let start = [self.cursor.peek(), self.cursor.peek_at(1)];
        let mut choices = choices
            .iter()
            .filter(|it| it.keyword().as_bytes()[..2] == start);
        match choices.find(|it| self.cursor.eat_word(it.keyword())) {
            Some(&predicate) => Ok((flags, Detail::Compare(predicate))),
            None => Err(self
                .cursor
                .expected(&format!("a predicate of `{}`", opcode.keyword()))),
        }
    }
}

/// The key of a block in `Body::labels`. No name holds a zero byte, so that marks a number.
pub fn label_name(names: &Names, label: &Ident) -> Name {
    match label {
        Ident::Name(name) => names.intern(name),
        Ident::Number(number) => names.intern(format!("\0{number}")),
    }
}
