//! Attributes, alignments and calling conventions.

use memchr::memchr3;

use super::Parser;
use super::cursor::error_at;
use crate::ir::{
    Align, Attribute, AttributeKind, AttributeList, AttributeSet, AttributeShape, Convention, Name,
};
use crate::text::spelling::{self, Bits};
use crate::upgrade::{self, memory};
use crate::{Result, limits};

impl Parser<'_, '_> {
    /// The attributes of a result or a parameter.
    #[inline(always)]
    pub(super) fn value_attributes(&mut self) -> Result<AttributeSet> {
        let first = self.cursor.peek();
        if first != b'"' && !first.is_ascii_lowercase() || self.cursor.is_at_common_type() {
            return Ok(AttributeSet::EMPTY);
        }
        self.some_value_attributes()
    }

    #[inline(never)]
    fn some_value_attributes(&mut self) -> Result<AttributeSet> {
        // Most lists come right before a name, and few are different, so they are known by their
        // text. That can hold no named type, and nothing else that depends on the context.
        const LONGEST: usize = 128;
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        let spelling = match rest {
            _ if self.pointee.is_some() => None,
            _ if rest.starts_with(b"noundef %") => Some(&rest[.."noundef ".len()]),
            _ => memchr3(b'%', b'@', b'\n', &rest[..rest.len().min(LONGEST)])
                .filter(|&len| rest[len] != b'\n')
                .map(|len| &rest[..len]),
        };
        if let Some(text) = spelling
            && let Some(&set) = self.caches.spelled_sets.get(text)
        {
            self.cursor.seek(start + text.len());
            return Ok(set);
        }
        self.caches.attributes.clear();
        while let Some(attribute) = self.eat_attribute(false)? {
            self.caches.attributes.push(attribute);
        }
        let set = self.intern_attributes();
        if let Some(text) = spelling.filter(|text| start + text.len() == self.cursor.at) {
            self.caches.spelled_sets.insert(text, set);
        }
        Ok(set)
    }

    /// The attributes of a function or a call, with groups such as `#0` among them.
    #[inline]
    pub(super) fn function_attributes(&mut self, in_group: bool) -> Result<AttributeSet> {
        self.caches.attributes.clear();
        // Groups are upgraded and interned already, and mostly stand alone.
        let mut group = AttributeSet::EMPTY;
        loop {
            if !in_group && self.cursor.peek() == b'#' && self.cursor.peek_at(1).is_ascii_digit() {
                self.cursor.at += 1;
                let next = self.source.attribute_groups.get(&self.cursor.number()?);
                // LLVM takes a group that is never defined to be empty.
                let next = next.copied().unwrap_or(AttributeSet::EMPTY);
                let before = std::mem::replace(&mut group, next);
                if before != AttributeSet::EMPTY {
                    (self.caches.attributes).extend_from_slice(&self.module.attributes[before]);
                }
            } else if let Some(attribute) = self.eat_attribute(true)? {
                self.caches.attributes.push(attribute);
            } else if self.caches.attributes.is_empty() {
                return Ok(group);
            } else {
                (self.caches.attributes).extend_from_slice(&self.module.attributes[group]);
                upgrade::function_attributes(&self.module.names, &mut self.caches.attributes);
                return Ok(self.intern_attributes());
            }
        }
    }

    #[inline]
    fn intern_attributes(&mut self) -> AttributeSet {
        let attributes = &self.caches.attributes[..];
        if attributes.is_empty() {
            return AttributeSet::EMPTY;
        }
        if let Some(&set) = self.caches.attribute_sets.get(attributes) {
            return set;
        }
        let set = self.module.attributes.set(attributes.iter().cloned());
        self.caches.attribute_sets.insert(attributes.into(), set);
        set
    }

    /// `sets` are those of the function, of its result, and of each parameter.
    #[inline]
    pub(super) fn attribute_list(&mut self, sets: &[AttributeSet]) -> AttributeList {
        if sets.iter().all(|&set| set == AttributeSet::EMPTY) {
            return AttributeList::EMPTY;
        }
        if let Some(&list) = self.caches.attribute_lists.get(sets) {
            return list;
        }
        let list = self.module.attributes.list(sets[0], sets[1], &sets[2..]);
        self.caches.attribute_lists.insert(sets.into(), list);
        list
    }

    #[inline]
    fn eat_attribute(&mut self, of_function: bool) -> Result<Option<Attribute>> {
        match self.cursor.peek() {
            b'n' if self.cursor.eat_word("noundef") => {
                Ok(Some(Attribute::Flag(AttributeKind::NoUndef)))
            }
            // What follows a call is mostly the next instruction.
            b'b' | b's' | b't'
                if matches!(
                    self.cursor.rest(),
                    [b'b', b'r', ..] | [b's', b't', b'o', ..] | [b't', ..]
                ) =>
            {
                Ok(None)
            }
            b'a'..=b'z' => self.eat_keyword_attribute(of_function),
            b'"' => self.eat_string_attribute(),
            _ => Ok(None),
        }
    }

    fn eat_string_attribute(&mut self) -> Result<Option<Attribute>> {
        let before = self.cursor;
        let key = self.string_name()?;
        if self.cursor.peek() == b':' {
            self.cursor = before;
            return Ok(None);
        }
        let value = match self.cursor.eat(b'=') {
            true => self.string_name()?,
            false => Name::EMPTY,
        };
        // Bitcode ends the strings of an attribute at the first zero.
        if self.module.names[key].contains(&0) || self.module.names[value].contains(&0) {
            return Err(error_at(before.at, "an attribute cannot hold a zero byte"));
        }
        Ok(Some(Attribute::String { key, value }))
    }

    fn eat_keyword_attribute(&mut self, of_function: bool) -> Result<Option<Attribute>> {
        let Some(kind) = self.cursor.eat_keyword(AttributeKind::from_keyword) else {
            let limit = |allowed| Some(Attribute::Int(AttributeKind::Memory, allowed));
            return Ok(self.cursor.eat_keyword(|word| match word {
                b"nocapture" => Some(Attribute::Int(AttributeKind::Captures, 0)),
                _ if !of_function => None,
                b"argmemonly" => limit(memory::ARGUMENTS),
                b"inaccessiblememonly" => limit(memory::INACCESSIBLE),
                b"inaccessiblemem_or_argmemonly" => limit(memory::ARGUMENTS | memory::INACCESSIBLE),
                _ => None,
            }));
        };
        // LLVM 23 may say that only some bytes are dead. That promise is of no use here.
        if kind == AttributeKind::DeadOnReturn && self.cursor.peek() == b'(' {
            self.parenthesized(|parser| parser.cursor.number::<u64>())?;
            return self.nested(|parser| parser.eat_attribute(of_function));
        }
        Ok(Some(match kind.shape() {
            AttributeShape::Flag => Attribute::Flag(kind),
            AttributeShape::Int => Attribute::Int(kind, self.attribute_number(kind)?),
            AttributeShape::Type => match self.pointee {
                // Before LLVM 12 the type was that of the pointer's target.
                Some(ty) if self.cursor.peek() != b'(' => Attribute::Type(kind, ty),
                _ => Attribute::Type(kind, self.parenthesized(Self::ty)?),
            },
            AttributeShape::Range => self.parenthesized(Self::range)?,
            AttributeShape::Ranges => {
                let mut ranges = Vec::new();
                self.cursor.expect(b'(')?;
                self.list(b')', |parser| {
                    ranges.push(parser.parenthesized(Self::signed_pair)?);
                    Ok(())
                })?;
                Attribute::Ranges(ranges.into())
            }
        }))
    }

    fn range(&mut self) -> Result<Attribute> {
        let (at, ty) = (self.cursor.at, self.ty()?);
        let Some(bits) = self.module.types.int_bits(ty) else {
            return Err(error_at(at, "a `range` needs an integer type"));
        };
        let bound = |parser: &mut Self| {
            let (at, sign) = (parser.cursor.at, usize::from(parser.cursor.peek() == b'-'));
            let (magnitude, len) = parser.cursor.peek_digits(sign);
            if (1..=19).contains(&len) && magnitude.checked_shr(bits).unwrap_or(0) == 0 {
                return parser.literal(ty);
            }
            let value = parser.big_integer()?;
            if value.bits() > u64::from(bits) {
                return Err(error_at(at, "this bound is too large for its type"));
            }
            parser.integer_constant(ty, &value)
        };
        let low = bound(self)?;
        self.cursor.expect(b',')?;
        Ok(Attribute::Range(low, bound(self)?))
    }

    fn attribute_number(&mut self, kind: AttributeKind) -> Result<u64> {
        const ASYNCHRONOUS: u64 = 2;
        match kind {
            AttributeKind::Align | AttributeKind::AlignStack => {
                self.cursor.eat(b'=');
                return self.alignment().map(Align::bytes);
            }
            AttributeKind::UwTable if self.cursor.peek() != b'(' => return Ok(ASYNCHRONOUS),
            _ => self.cursor.expect(b'(')?,
        }
        let at = self.cursor.at;
        let number = match kind {
            AttributeKind::UwTable => self.bits(&[("sync", 1), ("async", ASYNCHRONOUS)])?,
            AttributeKind::Captures => self.captures()?,
            AttributeKind::Memory => self.memory()?,
            AttributeKind::AllocKind => {
                let words = self.cursor.raw_string()?.split(|&byte| byte == b',');
                let mut kinds =
                    words.map(|it| spelling::bits_named(spelling::ALLOCATION_KINDS, it));
                let all = kinds.try_fold(0, |all, kind| Some(all | kind?));
                all.ok_or_else(|| error_at(at, "this is not a list of allocation kinds"))?
            }
            AttributeKind::AllocSize | AttributeKind::VScaleRange => {
                let first: u32 = self.cursor.number()?;
                let second = match (self.cursor.eat(b','), kind) {
                    (true, _) => self.cursor.number()?,
                    (false, AttributeKind::AllocSize) => u32::MAX,
                    (false, _) => first,
                };
                u64::from(first) << 32 | u64::from(second)
            }
            AttributeKind::NoFpClass if !self.cursor.peek().is_ascii_digit() => {
                let mut classes = self.bits(spelling::FLOAT_CLASSES)?;
                while self.cursor.peek() != b')' {
                    classes |= self.bits(spelling::FLOAT_CLASSES)?;
                }
                classes
            }
            _ => self.cursor.number()?,
        };
        self.cursor.expect(b')')?;
        Ok(number)
    }

    fn bits(&mut self, table: Bits) -> Result<u64> {
        let found = (self.cursor).eat_keyword(|word| spelling::bits_named(table, word));
        found.ok_or_else(|| {
            let words: Vec<_> = table.iter().map(|row| row.0).collect();
            (self.cursor).expected(&format!("one of `{}`", words.join("`, `")))
        })
    }

    fn captures(&mut self) -> Result<u64> {
        let (mut other, mut returned) = (None, None);
        loop {
            let at = self.cursor.at;
            let starts_returned = returned.is_none() && self.cursor.eat_bytes("ret:");
            let parts = match starts_returned || returned.is_some() {
                true => &mut returned,
                false => &mut other,
            };
            let part = self.bits(spelling::CAPTURES)?;
            if parts.is_some_and(|before| before == 0 || part == 0) {
                return Err(error_at(at, "`none` must stand alone"));
            }
            *parts = Some(parts.unwrap_or(0) | part);
            if !self.cursor.eat(b',') {
                let other = other.unwrap_or(0);
                return Ok(other << 4 | returned.unwrap_or(other));
            }
        }
    }

    fn memory(&mut self) -> Result<u64> {
        let position = |words: &[&str], word: &[u8]| {
            (words.iter()).position(|it| !it.is_empty() && it.as_bytes() == word)
        };
        let (mut allowed, mut has_location) = (0, false);
        loop {
            let word = self.cursor.peek_word();
            // The bits of a location, or of both that `target_mem` stands for.
            let location = position(&memory::LOCATIONS, word).map(|index| 3 << (2 * index));
            let location = location.or((word == b"target_mem").then_some(memory::TARGET));
            if location.is_some() {
                self.cursor.advance(word.len());
                self.cursor.expect(b':')?;
            } else if has_location {
                return Err(self
                    .cursor
                    .expected("a location, since the default comes first"));
            }
            let access = (self.cursor).eat_keyword(|word| position(&memory::ACCESSES, word));
            let access = access.ok_or_else(|| self.cursor.expected("a kind of access"))? as u64;
            has_location |= location.is_some();
            allowed = match location {
                Some(bits) => allowed & !bits | (access * memory::READ) & bits,
                None => access * memory::READ,
            };
            if !self.cursor.eat(b',') {
                return Ok(allowed);
            }
        }
    }

    /// What follows `align`.
    #[inline(always)]
    pub(super) fn alignment(&mut self) -> Result<Align> {
        let at = self.cursor.at;
        let bytes: u64 = match self.cursor.peek_bytes(0) {
            [digit @ b'1'..=b'8', b',' | b'\n'] => {
                self.cursor.advance(1);
                u64::from(digit - b'0')
            }
            [b'(', _] => self.parenthesized(|parser| parser.cursor.number())?,
            _ => self.cursor.number()?,
        };
        if !bytes.is_power_of_two() || bytes > limits::ALIGNMENT {
            return Err(error_at(at, "an alignment is a power of two up to 2^32"));
        }
        Ok(Align::of(bytes))
    }

    #[inline]
    pub(super) fn convention(&mut self) -> Result<Convention> {
        const LARGEST: u16 = 1023;
        // A type or `noundef` is next far more often than a convention.
        if self.cursor.is_at_common_type() || self.cursor.peek() == b'n' {
            return Ok(Convention::C);
        }
        if self.cursor.eat_word("fastcc") {
            return Ok(Convention::FAST);
        }
        if let [b'c', b'c', b'0'..=b'9' | ..=b' ', ..] = self.cursor.rest() {
            self.cursor.advance(2);
            let at = self.cursor.at;
            return match self.cursor.number()? {
                number @ ..=LARGEST => Ok(Convention(number)),
                _ => Err(error_at(
                    at,
                    "a calling convention's number is at most 1023",
                )),
            };
        }
        let keyword = self.cursor.eat_keyword(Convention::from_keyword);
        Ok(keyword.unwrap_or_default())
    }
}
