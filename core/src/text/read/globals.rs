//! Variables, aliases, ifuncs and the headers of functions.
//!
//! Each has a head, which mentions no other global and no metadata, and a tail, which may.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::cursor::{Ident, error_at};
use super::split::{Extent, Named, skip_group};
use super::{Definition, Parser, undefined};
use crate::ir::{
    Align, AttributeKind, AttributeSet, DllStorage, FunctionInfo, Global, GlobalInfo, GlobalKind,
    Linkage, SanitizerMark, TlsModel, Type, UnnamedAddress, Value, VariableInfo, Visibility,
};
use crate::{Origin, Result};

impl<'a> Parser<'a, '_> {
    /// Gives where the tail starts, too.
    pub(super) fn global_head(
        &mut self,
        item: &Named<'a>,
    ) -> Result<(GlobalInfo, usize, Option<Definition<'a>>)> {
        self.cursor.at = item.extent.start;
        let name = match &item.name {
            Ident::Name(name) if !name.is_empty() => Some(self.module.names.intern(name)),
            _ => None,
        };
        let kind = GlobalKind::Variable(VariableInfo::default());
        let mut info = GlobalInfo::new(name, Type::VOID, kind);
        info.origin = Origin::at(item.extent.start);
        let definition = match self.cursor.peek() {
            b'@' => self.variable_head(&mut info).map(|()| None)?,
            _ => self.function_head(&mut info, item.extent)?,
        };
        Ok((info, self.cursor.at, definition))
    }

    /// Says whether a linkage was written.
    fn linkage(&mut self, info: &mut GlobalInfo) -> bool {
        let linkage = self.cursor.eat_keyword(Linkage::from_keyword);
        info.linkage = linkage.unwrap_or_default();
        info.dso_local = self.cursor.eat_word("dso_local");
        if !info.dso_local {
            self.cursor.eat_word("dso_preemptable");
        }
        info.visibility = (self.cursor.eat_keyword(Visibility::from_keyword)).unwrap_or_default();
        info.dll_storage = self.cursor.eat_keyword(DllStorage::from_keyword);
        linkage.is_some()
    }

    fn variable_head(&mut self, info: &mut GlobalInfo) -> Result<()> {
        self.cursor.ident()?;
        self.cursor.advance(1);
        let is_declaration =
            self.linkage(info) && matches!(info.linkage, Linkage::External | Linkage::ExternWeak);
        if self.cursor.eat_word("thread_local") {
            info.thread_local = Some(match self.cursor.peek() {
                b'(' => self.parenthesized(|parser| {
                    let model = parser.cursor.eat_keyword(TlsModel::from_keyword);
                    model.ok_or_else(|| parser.cursor.expected("a thread-local model"))
                })?,
                _ => TlsModel::GeneralDynamic,
            });
        }
        info.unnamed_address = self.cursor.eat_keyword(UnnamedAddress::from_keyword);

        let is_alias = self.cursor.eat_word("alias");
        if is_alias || self.cursor.eat_word("ifunc") {
            info.value_type = self.ty()?;
            self.cursor.expect(b',')?;
            // Globals read as poison for now, which is enough to learn the address space.
            let tail = self.cursor;
            let target = self.aliasee()?;
            self.cursor = tail;
            info.pointer_type = self.module.constant_type(target);
            if !self.module.types.is_pointer(info.pointer_type) {
                return Err(self
                    .cursor
                    .error("an alias or ifunc must stand for a pointer"));
            }
            if !is_alias {
                // These mean nothing for an ifunc, and bitcode has no place for them.
                (info.dll_storage, info.thread_local, info.unnamed_address) = (None, None, None);
            }
            info.kind = match is_alias {
                true => GlobalKind::Alias { target },
                false => GlobalKind::Ifunc { resolver: target },
            };
            return Ok(());
        }

        info.pointer_type = self.module.types.pointer(self.address_space()?);
        let externally_initialized = self.cursor.eat_word("externally_initialized");
        let is_constant = self.cursor.eat_word("constant");
        if !is_constant && !self.cursor.eat_word("global") {
            return Err(self
                .cursor
                .expected("`global`, `constant`, `alias` or `ifunc`"));
        }
        info.value_type = self.ty()?;
        info.kind = GlobalKind::Variable(VariableInfo {
            // The tail has the real value.
            initializer: (!is_declaration).then_some(Value::FALSE),
            is_constant,
            externally_initialized,
            ..VariableInfo::default()
        });
        Ok(())
    }

    fn aliasee(&mut self) -> Result<Value> {
        match self.eat_expression()? {
            Some(expression) => Ok(expression),
            None => self.typed_constant(),
        }
    }

    fn function_head(
        &mut self,
        info: &mut GlobalInfo,
        extent: Extent,
    ) -> Result<Option<Definition<'a>>> {
        let has_body = self.cursor.eat_word("define");
        if !has_body {
            self.cursor.expect_word("declare")?;
            // A declaration's attachments come first. They are read with the tail.
            while self.cursor.peek() == b'!' {
                self.cursor.metadata_name();
                if matches!(self.cursor.peek(), b'{' | b'(') {
                    skip_group(&mut self.cursor)?;
                }
            }
        }
        self.linkage(info);
        let convention = self.convention()?;
        self.pointee = None;
        let mut sets: SmallVec<_, 12> =
            SmallVec::inline([AttributeSet::EMPTY, self.value_attributes()?]);
        let result = self.any_type()?;
        if self.cursor.peek() != b'@' {
            return Err(self.cursor.expected("the name of the function"));
        }
        self.cursor.ident()?;

        let start = self.caches.type_stack.len();
        let (mut parameters, mut variadic) = (Vec::new(), false);
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            variadic = parser.eat_ellipsis()?;
            if !variadic {
                parser.pointee = None;
                let ty = parser.ty()?;
                parser.caches.type_stack.push(ty);
                sets.push(parser.value_attributes()?);
                let at = parser.cursor.at;
                let name = (parser.cursor.peek() == b'%').then(|| parser.cursor.ident());
                parameters.push((name.transpose()?, at));
            }
            Ok(())
        })?;
        // The verifier judges this type, so that faults in earlier bodies are found too.
        let types = &self.caches.type_stack[start..];
        info.value_type = self.module.types.function(result, types, variadic);
        self.caches.type_stack.truncate(start);
        info.unnamed_address = self.cursor.eat_keyword(UnnamedAddress::from_keyword);
        info.pointer_type = self.module.types.pointer(self.address_space()?);

        let attributes = &self.module.attributes;
        sets[0] = self.function_attributes(false)?;
        if let Some(bytes) = attributes.int(sets[0], AttributeKind::Align) {
            info.align = Some(Align::of(bytes));
            sets[0] = attributes.filter(sets[0], |it| it.kind() != Some(AttributeKind::Align));
        }
        info.kind = GlobalKind::Function(FunctionInfo {
            has_body,
            convention,
            attributes: self.attribute_list(&sets),
            ..FunctionInfo::default()
        });
        Ok(has_body.then(|| Definition {
            extent,
            parameters,
            labels: Vec::new(),
        }))
    }

    /// Gives the finished global, and where its body starts.
    pub(super) fn global_tail(
        &mut self,
        global: Global,
        extent: Extent,
        tail: usize,
    ) -> Result<(GlobalInfo, usize)> {
        let mut info = self.module.globals[global].clone();
        let mut kind = info.kind.clone();
        self.cursor.at = tail;
        match &mut kind {
            GlobalKind::Function(function) => self.function_tail(&mut info, function, extent)?,
            GlobalKind::Variable(variable) => self.variable_tail(&mut info, variable)?,
            GlobalKind::Alias { target: value } | GlobalKind::Ifunc { resolver: value } => {
                *value = self.aliasee()?;
                while self.cursor.eat(b',') {
                    if !self.eat_property(&mut info)? {
                        return Err(self.cursor.expected("`partition`"));
                    }
                }
            }
        }
        info.kind = kind;
        if !info.as_function().is_some_and(|it| it.has_body) {
            self.finish_item(extent)?;
        } else if self.cursor.peek() != b'{' {
            return Err(self.cursor.expected("`{` to start the body"));
        }
        Ok((info, self.cursor.at))
    }

    fn variable_tail(&mut self, info: &mut GlobalInfo, variable: &mut VariableInfo) -> Result<()> {
        if let Some(initializer) = &mut variable.initializer {
            *initializer = self.constant(info.value_type)?;
        }
        while self.cursor.eat(b',') {
            if self.eat_property(info)? {
            } else if self.cursor.eat_word("code_model") {
                variable.code_model = Some(self.string_name()?);
            } else if let Some(mark) = self.cursor.eat_keyword(SanitizerMark::from_keyword) {
                variable.sanitizer_marks |= 1 << mark as u8;
            } else {
                return Err(self.cursor.expected("a property of a variable"));
            }
        }
        if !self.cursor.is_at("attributes") {
            variable.attributes = self.function_attributes(false)?;
        }
        Ok(())
    }

    fn function_tail(
        &mut self,
        info: &mut GlobalInfo,
        function: &mut FunctionInfo,
        extent: Extent,
    ) -> Result<()> {
        if !function.has_body {
            let tail = self.cursor;
            self.cursor.seek(extent.start + "declare".len());
            while self.cursor.peek() == b'!' {
                info.attachments.extend(self.attachment(true)?);
            }
            self.cursor = tail;
        }
        while self.cursor.at < extent.end {
            if self.eat_property(info)? {
            } else if self.cursor.eat_word("prefalign") {
                // A mere wish, which LLVM 22 cannot express.
                self.alignment()?;
            } else if self.cursor.eat_word("gc") {
                function.gc = Some(self.string_name()?);
            } else if self.cursor.eat_word("personality") {
                function.personality = Some(self.typed_constant()?);
            } else if self.cursor.eat_word("prefix") {
                function.prefix = Some(self.typed_constant()?);
            } else if self.cursor.eat_word("prologue") {
                function.prologue = Some(self.typed_constant()?);
            } else {
                break;
            }
        }
        Ok(())
    }

    /// A property that both variables and functions may have.
    fn eat_property(&mut self, info: &mut GlobalInfo) -> Result<bool> {
        let at = self.cursor.at;
        if self.cursor.eat_word("align") {
            info.align = Some(self.alignment()?);
        } else if self.cursor.peek() == b'!' {
            info.attachments.extend(self.attachment(true)?);
        } else if self.cursor.eat_word("section") {
            info.section = Some(self.string_name()?).filter(|&it| it != crate::ir::Name::EMPTY);
        } else if self.cursor.eat_word("partition") {
            let (at, name) = (self.cursor.at, self.string_name()?);
            if self.module.names[name].contains(&0) {
                return Err(error_at(at, "a name cannot hold a zero byte"));
            }
            info.partition = Some(name).filter(|&it| it != crate::ir::Name::EMPTY);
        } else if self.cursor.eat_word("comdat") {
            let names = &self.module.names;
            let name = match (self.cursor.peek(), info.name) {
                (b'(', _) => self.parenthesized(|parser| {
                    parser.cursor.expect(b'$')?;
                    Ok(names.intern(parser.cursor.name()?))
                })?,
                (_, Some(own)) => own,
                _ => return Err(error_at(at, "a global with no name must name its comdat")),
            };
            let comdat = self.source.comdats.get(&name).copied();
            if comdat.is_none() && !self.source.is_lenient {
                return Err(undefined(at, '$', &names.text(name)));
            }
            info.comdat = comdat;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The blocks whose address is taken between two places. A body must know of these before it
    /// is read, whichever item mentions them. Faults are left for that item's own reading.
    pub(super) fn block_addresses(
        &mut self,
        start: usize,
        end: usize,
    ) -> Vec<(Global, Ident<'a>, usize)> {
        static KEYWORD: LazyLock<Finder> = LazyLock::new(|| Finder::new("blockaddress"));
        let mut found = Vec::new();
        if KEYWORD.find(&self.source.text[start..end]).is_none() {
            return found;
        }
        self.cursor.at = start;
        while self.cursor.at < end {
            let at = self.cursor.at;
            if self.cursor.eat_word("blockaddress") {
                found.extend(
                    self.block_address()
                        .map(|(owner, label)| (owner, label, at)),
                );
            } else if self.cursor.peek() != b'"' || self.cursor.raw_string().is_err() {
                self.cursor.advance(self.cursor.peek_name().len().max(1));
            }
        }
        found
    }
}
