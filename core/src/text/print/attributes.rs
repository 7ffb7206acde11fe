//! Attributes and calling conventions.

use super::Printer;
use crate::ir::{Attribute, AttributeKind, AttributeSet, Convention, Name};
use crate::text::spelling::{self, Bits};
use crate::upgrade::memory;

impl Printer<'_> {
    pub(super) fn attribute_groups(&mut self) {
        for (number, &set) in self.numbering.groups.iter().enumerate() {
            self.put(if number == 0 { "\n" } else { "" });
            self.put("attributes #").show(number).put(" = {");
            self.attributes_in(set, true).put(" }\n");
        }
    }

    /// A space and `#N`, unless the set is empty.
    pub(super) fn group(&mut self, set: AttributeSet) -> &mut Self {
        match self.numbering.group_numbers.get(&set) {
            Some(number) => self.put(" #").show(number),
            None => self,
        }
    }

    /// Each after a space.
    pub(super) fn attributes(&mut self, set: AttributeSet) -> &mut Self {
        self.attributes_in(set, false)
    }

    fn attributes_in(&mut self, set: AttributeSet, in_group: bool) -> &mut Self {
        let attributes = &self.module.attributes[set];
        self.list(attributes, "", |it, one| {
            it.put(" ").attribute(one, in_group)
        })
    }

    fn attribute(&mut self, attribute: &Attribute, in_group: bool) -> &mut Self {
        self.put(attribute.kind().map_or("", AttributeKind::keyword));
        match *attribute {
            Attribute::Flag(_) | Attribute::Int(AttributeKind::UwTable, 2) => self,
            Attribute::Int(AttributeKind::Align | AttributeKind::AlignStack, bytes) if in_group => {
                self.put("=").show(bytes)
            }
            Attribute::Int(AttributeKind::Align, bytes) => self.put(" ").show(bytes),
            Attribute::Int(kind, number) => self.put("(").attribute_number(kind, number).put(")"),
            Attribute::Type(_, ty) => self.put("(").ty(ty).put(")"),
            Attribute::Range(low, high) => {
                let ty = self.type_of(low);
                self.put("(").ty(ty).put(" ");
                self.integer(low, true)
                    .put(", ")
                    .integer(high, true)
                    .put(")")
            }
            Attribute::Ranges(ref ranges) => {
                self.put("(").list(&**ranges, ", ", |it, (start, end)| {
                    it.show(format_args!("({start}, {end})"))
                });
                self.put(")")
            }
            Attribute::String { key, value } => match value {
                Name::EMPTY => self.string(key),
                _ => self.string(key).put("=").string(value),
            },
        }
    }

    fn attribute_number(&mut self, kind: AttributeKind, number: u64) -> &mut Self {
        let (high, low) = (number >> 32, number as u32);
        match kind {
            AttributeKind::UwTable => self.put("sync"),
            AttributeKind::AllocSize if low == u32::MAX => self.show(high),
            AttributeKind::AllocSize | AttributeKind::VScaleRange => {
                self.show(high).put(",").show(low)
            }
            AttributeKind::AllocKind => self
                .put("\"")
                .bits(spelling::ALLOCATION_KINDS, number, ",")
                .put("\""),
            AttributeKind::NoFpClass => self.bits(spelling::FLOAT_CLASSES, number, " "),
            AttributeKind::Captures => self.captures(number >> 4, number & 15),
            AttributeKind::Memory => self.memory(number),
            _ => self.show(number),
        }
    }

    fn bits(&mut self, table: Bits, bits: u64, separator: &str) -> &mut Self {
        self.put(if bits == 0 { "none" } else { "" });
        self.list(spelling::names_of(table, bits), separator, Self::put)
    }

    fn captures(&mut self, other: u64, returned: u64) -> &mut Self {
        if other != 0 || returned == 0 {
            self.bits(spelling::CAPTURES, other, ", ");
        }
        if returned != other {
            self.put(if other == 0 { "ret: " } else { ", ret: " });
            self.bits(spelling::CAPTURES, returned, ", ");
        }
        self
    }

    fn memory(&mut self, allowed: u64) -> &mut Self {
        let access = |index: usize| memory::ACCESSES[(allowed >> (2 * index) & 3) as usize];
        let locations = || memory::LOCATIONS.into_iter().enumerate();
        let default = locations()
            .find(|it| it.1.is_empty())
            .map_or("", |it| access(it.0));
        let mut parts: Vec<_> = (locations().filter(|it| access(it.0) != default))
            .map(|(index, location)| format!("{location}: {}", access(index)))
            .collect();
        if default != "none" || parts.is_empty() {
            parts.insert(0, default.into());
        }
        self.put(&parts.join(", "))
    }

    /// After a space, unless it is the default.
    pub(super) fn convention(&mut self, convention: Convention) -> &mut Self {
        match convention.keyword() {
            _ if convention == Convention::C => self,
            Some(keyword) => self.put(" ").put(keyword),
            None => self.put(" cc ").show(convention.0),
        }
    }
}
