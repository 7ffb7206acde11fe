//! Types.

use super::cursor::{Ident, error_at};
use super::{Parser, too_deep, undefined, unsupported};
use crate::ir::{StructName, Type, TypeData};
use crate::verify::rules;
use crate::{Result, limits};

/// The last entry of a key in `Caches::list_types`. Any four types would do.
const TUPLE: Type = Type::I1;
const PACKED_TUPLE: Type = Type::I8;
const FUNCTION: Type = Type::I16;
const VARIADIC_FUNCTION: Type = Type::I32;

const REFERENCE: &str = "ptr addrspace(1)";

impl<'a> Parser<'a, '_> {
    /// Any type, `void` included.
    #[inline(always)]
    pub(super) fn any_type(&mut self) -> Result<Type> {
        // Most types are a few letters and a space or comma, with no suffix after them.
        let bytes: [u8; 8] = self.cursor.peek_bytes(0);
        let (ty, len, end, next) = match bytes {
            [b'p', b't', b'r', b' ', b'a', ..] if self.cursor.starts_with(REFERENCE) => {
                let [end, next] = self.cursor.peek_bytes(REFERENCE.len());
                (Type::PTR1, REFERENCE.len(), end, next)
            }
            [b'p', b't', b'r', end, next, ..] => (Type::PTR, 3, end, next),
            [b'i', b'3', b'2', end, next, ..] => (Type::I32, 3, end, next),
            [b'i', b'6', b'4', end, next, ..] => (Type::I64, 3, end, next),
            [b'i', b'8', end, next, ..] => (Type::I8, 2, end, next),
            [b'i', b'1', b'6', end, next, ..] => (Type::I16, 3, end, next),
            [b'i', b'1', end, next, ..] => (Type::I1, 2, end, next),
            [b'v', b'o', b'i', b'd', end, next, ..] => (Type::VOID, 4, end, next),
            _ => return self.general_type(),
        };
        match end {
            b' ' if !may_extend_type(next) => self.cursor.at += len + 1,
            b',' => self.cursor.at += len,
            _ => return self.general_type(),
        }
        Ok(ty)
    }

    /// Any type but `void`.
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let at = self.cursor.at;
        match self.any_type()? {
            Type::VOID => Err(error_at(at, "only a function's result can be `void`")),
            ty => Ok(ty),
        }
    }

    #[inline(never)]
    fn general_type(&mut self) -> Result<Type> {
        let (first, unread) = (self.cursor.peek(), self.caches.unread_types.len());
        let mut ty = self.base_type()?;
        if self.cursor.peek() == b'*' && first == b'p' && self.module.types.is_pointer(ty) {
            return Err(self.cursor.error("`ptr` takes no `*`"));
        }
        loop {
            ty = match self.cursor.peek() {
                b'(' => self.nested(|parser| parser.function_type(ty))?,
                b'*' => self.typed_pointer(ty, 0)?,
                b'a' if self.cursor.is_at("addrspace") => {
                    let before = self.cursor;
                    let space = self.address_space()?;
                    if self.cursor.peek() != b'*' {
                        self.cursor = before;
                        return Ok(ty);
                    }
                    self.typed_pointer(ty, space)?
                }
                _ => return Ok(ty),
            };
            if self.module.types.is_pointer(ty) {
                self.caches.unread_types.truncate(unread);
            }
        }
    }

    fn typed_pointer(&mut self, pointee: Type, space: u32) -> Result<Type> {
        if matches!(
            pointee,
            Type::VOID | Type::LABEL | Type::TOKEN | Type::METADATA
        ) {
            let name = self.type_name(pointee);
            return Err(self.cursor.error(format!("nothing can point to `{name}`")));
        }
        self.cursor.advance(1);
        self.pointee = Some(pointee);
        Ok(self.module.types.pointer(space))
    }

    #[inline(always)]
    fn base_type(&mut self) -> Result<Type> {
        match self.cursor.peek() {
            b'i' => self.integer_type(),
            b'p' if self.cursor.eat_word("ptr") => {
                Ok(self.module.types.pointer(self.address_space()?))
            }
            b'v' if self.cursor.eat_word("void") => Ok(Type::VOID),
            b'%' => self.named_type(),
            _ => self.nested(Self::rare_type),
        }
    }

    #[inline(always)]
    fn integer_type(&mut self) -> Result<Type> {
        let (bits, len) = self.cursor.peek_digits(1);
        if len == 0 {
            return Err(self.cursor.expected("a type"));
        }
        if len > 9 || !(1..=u64::from(limits::INTEGER_BITS)).contains(&bits) {
            let message = format!("an integer has from 1 to {} bits", limits::INTEGER_BITS);
            return Err(self.cursor.error(message));
        }
        self.cursor.advance(1 + len);
        Ok(self.module.types.int(bits as u32))
    }

    fn named_type(&mut self) -> Result<Type> {
        let at = self.cursor.at;
        let name = self.cursor.ident()?;
        match self.source.types.get(&name) {
            Some(Some(ty)) => Ok(*ty),
            // This stand-in is harmless behind a `*`. Otherwise the type is read again later.
            Some(None) => {
                self.caches.unread_types.push(name);
                Ok(Type::I8)
            }
            None if self.source.is_lenient => Ok(self
                .module
                .types
                .intern(TypeData::Opaque(self.struct_name(&name)))),
            None => Err(undefined(at, '%', &name)),
        }
    }

    #[inline(never)]
    fn rare_type(&mut self) -> Result<Type> {
        let at = self.cursor.at;
        if let Some(packed) = self.eat_struct_opening() {
            let start = self.fields(packed)?;
            return self.list_type(at, start, if packed { PACKED_TUPLE } else { TUPLE });
        }
        if self.cursor.eat(b'[') {
            return self.sequence_type(at, b']');
        }
        if self.cursor.eat(b'<') {
            return self.sequence_type(at, b'>');
        }
        if self.cursor.eat_word("target") {
            return self.parenthesized(|parser| parser.target_type(at));
        }
        let types = &self.module.types;
        let keyword = self.cursor.eat_keyword(|word| match word {
            b"double" => Some(Type::DOUBLE),
            b"float" => Some(Type::FLOAT),
            b"label" => Some(Type::LABEL),
            b"token" => Some(Type::TOKEN),
            b"metadata" => Some(Type::METADATA),
            b"half" => Some(Type::HALF),
            b"bfloat" => Some(Type::BFLOAT),
            b"x86_fp80" => Some(Type::FP80),
            b"fp128" => Some(Type::FP128),
            b"ppc_fp128" => Some(Type::PPC_FP128),
            b"x86_amx" => Some(Type::AMX),
            b"x86_mmx" => Some(types.vector(Type::I64, 1)),
            _ => None,
        });
        keyword.ok_or_else(|| self.cursor.expected("a type"))
    }

    /// Takes `{` or `<{`, and says whether the struct is packed.
    pub(super) fn eat_struct_opening(&mut self) -> Option<bool> {
        let mut ahead = self.cursor;
        let packed = ahead.eat(b'<');
        ahead.eat(b'{').then(|| {
            self.cursor = ahead;
            packed
        })
    }

    /// Pushes a struct's fields on the type stack, and returns where they start.
    fn fields(&mut self, packed: bool) -> Result<usize> {
        let start = self.caches.type_stack.len();
        self.list(b'}', |parser| {
            let field = parser.ty()?;
            parser.caches.type_stack.push(field);
            Ok(())
        })?;
        if packed {
            self.cursor.expect(b'>')?;
        }
        Ok(start)
    }

    fn sequence_type(&mut self, at: usize, close: u8) -> Result<Type> {
        let scalable = close == b'>' && self.cursor.eat_word("vscale");
        if scalable {
            self.cursor.expect_word("x")?;
        }
        let len: u64 = self.cursor.number()?;
        self.cursor.expect_word("x")?;
        let element = self.ty()?;
        self.cursor.expect(close)?;

        let key = (element, len, close + u8::from(scalable));
        if let Some(&ty) = self.caches.sequence_types.get(&key) {
            return Ok(ty);
        }
        let data = match close {
            b']' => TypeData::Array { element, len },
            _ => TypeData::Vector {
                element,
                len: len.try_into().unwrap_or(u32::MAX),
                scalable,
            },
        };
        let ty = self.new_type(at, data)?;
        self.caches.sequence_types.insert(key, ty);
        Ok(ty)
    }

    fn function_type(&mut self, result: Type) -> Result<Type> {
        let (at, start) = (self.cursor.at, self.caches.type_stack.len());
        let mut variadic = false;
        self.cursor.advance(1);
        self.list(b')', |parser| {
            variadic = parser.eat_ellipsis()?;
            if !variadic {
                let parameter = parser.ty()?;
                parser.caches.type_stack.push(parameter);
            }
            Ok(())
        })?;
        self.finish_function_type(at, start, result, variadic)
    }

    /// Takes `...`, which must end its list.
    #[inline]
    pub(super) fn eat_ellipsis(&mut self) -> Result<bool> {
        let found = self.cursor.eat_bytes("...");
        if found && self.cursor.peek() != b')' {
            return Err(self.cursor.expected("`)` after `...`"));
        }
        Ok(found)
    }

    /// Pops the parameters that lie on the type stack from `start` on.
    #[inline]
    pub(super) fn finish_function_type(
        &mut self,
        at: usize,
        start: usize,
        result: Type,
        variadic: bool,
    ) -> Result<Type> {
        self.caches.type_stack.push(result);
        self.list_type(
            at,
            start,
            if variadic {
                VARIADIC_FUNCTION
            } else {
                FUNCTION
            },
        )
    }

    fn list_type(&mut self, at: usize, start: usize, mark: Type) -> Result<Type> {
        self.caches.type_stack.push(mark);
        let key = &self.caches.type_stack[start..];
        let ty = match self.caches.list_types.get(key) {
            Some(&ty) => ty,
            None => {
                let data = match key {
                    [parameters @ .., result, FUNCTION | VARIADIC_FUNCTION] => {
                        TypeData::Function(crate::ir::FunctionType {
                            result: *result,
                            parameters: parameters.into(),
                            variadic: mark == VARIADIC_FUNCTION,
                        })
                    }
                    _ => TypeData::Struct {
                        name: None,
                        packed: mark == PACKED_TUPLE,
                        fields: key[..key.len() - 1].into(),
                    },
                };
                let ty = self.new_type(at, data)?;
                self.caches.list_types.insert(key.into(), ty);
                ty
            }
        };
        self.caches.type_stack.truncate(start);
        Ok(ty)
    }

    fn target_type(&mut self, at: usize) -> Result<Type> {
        let name = self.string_name()?;
        let (mut types, mut integers) = (Vec::new(), Vec::new());
        while self.cursor.eat(b',') {
            if integers.is_empty() && !self.cursor.peek().is_ascii_digit() {
                types.push(self.any_type()?);
            } else {
                integers.push(self.cursor.number()?);
            }
        }
        let (types, integers) = (types.into(), integers.into());
        let data = TypeData::Target {
            name,
            types,
            integers,
        };
        self.new_type(at, data)
    }

    #[cold]
    fn new_type(&self, at: usize, data: TypeData) -> Result<Type> {
        rules::check_type(self.module, &data).map_err(|message| error_at(at, message))?;
        let types = &self.module.types;
        let ty = types.intern(data);
        if types.depth(ty) as usize > limits::TYPE_DEPTH {
            return Err(too_deep(at, limits::TYPE_DEPTH));
        }
        if types
            .layout(ty)
            .is_some_and(|it| it.size > limits::TYPE_BYTES)
        {
            let message = format!("a type may take at most {} bytes", limits::TYPE_BYTES);
            return Err(unsupported(at, message));
        }
        Ok(ty)
    }

    fn struct_name(&self, name: &Ident) -> StructName {
        match name {
            Ident::Number(number) => StructName::Numbered(*number),
            Ident::Name(name) => StructName::Named(self.module.names.intern(name)),
        }
    }

    /// What follows `%name =`.
    pub(super) fn type_definition(&mut self, name: &Ident<'a>) -> Result<Type> {
        self.cursor.expect_word("type")?;
        let at = self.cursor.at;
        let name = self.struct_name(name);
        if self.cursor.eat_word("opaque") {
            return self.new_type(at, TypeData::Opaque(name));
        }
        let Some(packed) = self.eat_struct_opening() else {
            return self.ty();
        };
        let start = self.fields(packed)?;
        let fields = self.caches.type_stack.drain(start..).collect();
        let name = Some(name);
        let data = TypeData::Struct {
            name,
            packed,
            fields,
        };
        self.new_type(at, data)
    }

    /// An optional `addrspace(N)`.
    #[inline(always)]
    pub(super) fn address_space(&mut self) -> Result<u32> {
        match self.cursor.eat_word("addrspace") {
            true => self.space_number(),
            false => Ok(0),
        }
    }

    fn space_number(&mut self) -> Result<u32> {
        self.parenthesized(|parser| {
            let at = parser.cursor.at;
            if parser.cursor.peek() == b'"' {
                // The spaces of allocas, globals and the program, which are all one on x86-64.
                return match parser.cursor.raw_string()? {
                    b"A" | b"G" | b"P" => Ok(0),
                    _ => Err(error_at(at, "a named address space is `A`, `G` or `P`")),
                };
            }
            match parser.cursor.number()? {
                space @ ..=limits::ADDRESS_SPACE => Ok(space),
                _ => Err(error_at(at, "an address space has at most 24 bits")),
            }
        })
    }
}

/// Whether `byte`, one space after a type, could start a suffix, more space or a comment.
#[inline(always)]
fn may_extend_type(byte: u8) -> bool {
    // Values start with these, and the test is one shift.
    const BELOW_LETTERS: u64 = 0x3ff << b'0' | 1 << b'%' | 1 << b'-';
    match byte {
        ..b'@' => BELOW_LETTERS >> byte & 1 == 0,
        _ => byte == b'a',
    }
}
