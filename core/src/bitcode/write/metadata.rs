//! The module's block of metadata. It holds every node, those that one function uses included.

use super::Context;
use super::constants::push_words;
use super::numbering::{Ids, Key, Numbering, Table};
use crate::bitcode::codes::metadata as code;
use crate::bitcode::debug_layout::{
    Coding, LANGUAGE_IS_NAME, Layout, POINTER_AUTHENTICATION, Place,
};
use crate::bitcode::stream::Encoding::{Blob, Literal, Vbr};
use crate::bitcode::stream::Writer;
use crate::debug_info::{DebugKind, DebugNode, Field, Format, Operand, operation};
use crate::ir::{Attachment, Metadata, Name, Node, Type, Value};

impl Context<'_> {
    pub fn metadata_table(&self, out: &mut Writer, ids: &mut &Numbering) {
        if let strings @ [_, ..] = ids.keys(Table::Strings) {
            let texts = strings.iter().map(|key| &self.module.names[key.name()]);
            let mut lengths = Writer::default();
            texts
                .clone()
                .for_each(|text| lengths.vbr(text.len() as u64, 6));
            let mut blob = lengths.finish();
            let header = [strings.len() as u64, blob.len() as u64];
            texts.for_each(|text| blob.extend_from_slice(text));
            let abbreviation = out.define(&[Literal(code::STRINGS.into()), Vbr(6), Vbr(6), Blob]);
            out.blob(&abbreviation, &header, &blob);
        }
        let mut fields = Vec::new();
        for &key in ids
            .keys(Table::Wrapped)
            .iter()
            .chain(ids.keys(Table::Nodes))
        {
            let code = self.describe(key, ids, &mut fields);
            out.record(code, &fields);
        }
        self.listed_metadata(ids, |code, fields| out.record(code, fields));
    }

    /// The records of named metadata, and of the attachments of all but defined functions.
    pub fn listed_metadata(&self, ids: &mut impl Ids, mut emit: impl FnMut(u32, &[u64])) {
        let mut fields = Vec::new();
        for (name, nodes) in &self.module.named_metadata {
            fields.clear();
            self.push_text(*name, &mut fields);
            emit(code::NAME, &fields);
            fields.clear();
            fields.extend(nodes.iter().map(|&node| self.node_id(node, ids)));
            emit(code::NAMED, &fields);
        }
        for &global in self.globals {
            let attachments = &self.module.globals[global].attachments;
            if !attachments.is_empty() && self.program.bodies.get(global).is_none() {
                fields.clear();
                fields.push(ids.id(Key::Constant(global.into())));
                self.push_attachments(attachments, ids, &mut fields);
                emit(code::GLOBAL_ATTACHMENT, &fields);
            }
        }
    }

    pub fn push_attachments(&self, list: &[Attachment], ids: &mut impl Ids, fields: &mut Vec<u64>) {
        for &Attachment { kind, node } in list {
            fields.extend([
                ids.id(Key::Named(Table::Kinds, kind)),
                self.node_id(node, ids),
            ]);
        }
    }

    pub fn node_id(&self, node: Metadata, ids: &mut impl Ids) -> u64 {
        ids.id(Key::metadata(self.module, node))
    }

    pub fn optional_node(&self, node: Option<Metadata>, ids: &mut impl Ids) -> u64 {
        node.map_or(0, |node| self.node_id(node, ids) + 1)
    }

    pub fn metadata_record(&self, key: Key, ids: &mut impl Ids, fields: &mut Vec<u64>) -> u32 {
        match key {
            Key::Wrapped(value) => {
                let ty = ids.ty(self.module.constant_type(value));
                fields.extend([ty, ids.id(Key::Constant(value))]);
                code::VALUE
            }
            Key::Bound(number) => {
                let layout = Layout::of(DebugKind::Expression);
                fields.extend([layout.version, operation::PUSH_SIGNED, number as u64]);
                layout.code
            }
            Key::Node(handle) => match &self.module.metadata[handle] {
                Node::Debug(node) => self.debug_record(node, ids, fields),
                Node::Tuple { distinct, members } => {
                    fields.extend(members.iter().map(|&it| self.optional_node(it, ids)));
                    if *distinct {
                        code::DISTINCT_TUPLE
                    } else {
                        code::TUPLE
                    }
                }
                _ => unreachable!("strings and constants have keys of their own"),
            },
            _ => code::TUPLE,
        }
    }

    fn debug_record(&self, node: &DebugNode, ids: &mut impl Ids, fields: &mut Vec<u64>) -> u32 {
        let layout = Layout::of(node.kind);
        if node.kind == DebugKind::ArgList {
            fields.extend(node.nodes().map(|member| self.node_id(member, ids)));
            return layout.code;
        }
        let flag = layout.flag.is_some_and(|field| node.is_true(field));
        fields.push(layout.version | u64::from(flag) << 1 | u64::from(node.distinct));
        if node.kind == DebugKind::Expression {
            fields.extend(node.numbers());
        }
        for place in &layout.places {
            self.push_place(node, place, ids, fields);
        }
        layout.code
    }

    fn push_place(
        &self,
        node: &DebugNode,
        place: &Place,
        ids: &mut impl Ids,
        fields: &mut Vec<u64>,
    ) {
        let operand = node.operands[place.position];
        let number = || node.number(place.spec.field);
        let wide = match operand {
            Operand::Wide(value) => value,
            _ => Value::FALSE,
        };
        let field = match (place.coding, operand) {
            (Coding::Required, _) => self.plain(node, place, ids).saturating_sub(1),
            (Coding::Biased, _) => number().map_or(0, |number| number + 1),
            (Coding::Unless(none), _) => number().unwrap_or(none),
            (Coding::Trailing, Operand::String(text)) => {
                ids.optional(Some(Key::Named(Table::Strings, text)))
            }
            (Coding::Members, Operand::Node(tuple)) => {
                let members = self.module.metadata.members(tuple);
                return fields.extend(members.iter().map(|&it| self.optional_node(it, ids)));
            }
            (Coding::Trailing | Coding::Members, _) => return,
            (Coding::AfterZero, _) => {
                fields.push(0);
                self.plain(node, place, ids)
            }
            (Coding::Language, _) => (node.number(Field::SourceLanguageName))
                .map_or(number().unwrap_or(0), |name| name | LANGUAGE_IS_NAME),
            (Coding::PointerAuthentication, _) => (POINTER_AUTHENTICATION.iter())
                .fold(0, |all, &(part, shift, _)| {
                    all | node.number(part).unwrap_or(0) << shift
                }),
            (Coding::Width, _) => self.width_of(wide),
            (Coding::Words, _) => return push_words(self.module, wide, fields),
            (Coding::CountedWords, _) => {
                let width = self.width_of(wide);
                fields.push(width.div_ceil(64) << 32 | width);
                return push_words(self.module, wide, fields);
            }
            (Coding::Plain, _) => self.plain(node, place, ids),
        };
        fields.push(field);
    }

    fn plain(&self, node: &DebugNode, place: &Place, ids: &mut impl Ids) -> u64 {
        let key = match (node.operands[place.position], place.spec.format) {
            (Operand::Node(child), _) => Key::metadata(self.module, child),
            (Operand::String(text), _) if text != Name::EMPTY => Key::Named(Table::Strings, text),
            (Operand::Number(number), Format::Bound) if node.kind == DebugKind::GenericSubrange => {
                Key::Bound(number as i64)
            }
            (Operand::Number(number), Format::Size | Format::Bound) => {
                Key::Wrapped(self.module.int(Type::I64, number as i64))
            }
            _ => return node.number(place.spec.field).unwrap_or(0),
        };
        ids.optional(Some(key))
    }
}
