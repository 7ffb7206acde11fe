//! Metadata.

use super::Printer;
use crate::debug_info::{
    Absent, DebugKind, DebugNode, Field, FieldSpec, Format, Operand, Vocabulary, operation,
};
use crate::ir::{Attachment, Metadata, Name, Node};
use crate::text::read::is_name_byte;

impl Printer<'_> {
    pub(super) fn named_metadata(&mut self) {
        for (index, (name, nodes)) in self.module.named_metadata.iter().enumerate() {
            self.put(if index == 0 { "\n" } else { "" });
            self.metadata_name(*name).put(" = !{");
            self.list(nodes, ", ", |it, &node| it.metadata(node))
                .put("}\n");
        }
    }

    pub(super) fn node_definition(&mut self, handle: Metadata) {
        self.metadata(handle).put(" = ").node(handle).put("\n");
    }

    fn metadata_name(&mut self, name: Name) -> &mut Self {
        let is_plain =
            |index, byte: u8| is_name_byte(byte) && (index > 0 || !byte.is_ascii_digit());
        let name = &self.module.names[name];
        self.put("!").escaped(name, is_plain)
    }

    /// Each after `separator`.
    pub(super) fn attachments(&mut self, separator: &str, attachments: &[Attachment]) -> &mut Self {
        self.list(attachments, "", |it, one| {
            it.put(separator)
                .metadata_name(one.kind)
                .put(" ")
                .metadata(one.node)
        })
    }

    /// A mention of any metadata.
    pub(super) fn metadata(&mut self, handle: Metadata) -> &mut Self {
        match self.numbering.node_numbers.get(handle) {
            Some(number) => self.put("!").show(number),
            None if super::numbering::is_written_in_place(&self.module.metadata[handle]) => {
                self.node(handle)
            }
            None => self.put("!{...}"),
        }
    }

    fn node(&mut self, handle: Metadata) -> &mut Self {
        match &self.module.metadata[handle] {
            Node::String(name) => self.put("!").string(*name),
            Node::Constant(value) => self.typed(*value),
            Node::Tuple { distinct, members } => self
                .word(distinct.then_some("distinct"))
                .put("!")
                .members(members),
            Node::Debug(node) => self.debug_node(node),
        }
    }

    fn members(&mut self, members: &[Option<Metadata>]) -> &mut Self {
        self.put("{")
            .list(members, ", ", |it, member| match member {
                Some(member) => it.metadata(*member),
                None => it.put("null"),
            });
        self.put("}")
    }

    fn debug_node(&mut self, node: &DebugNode) -> &mut Self {
        let is_numbered = !matches!(node.kind, DebugKind::Expression | DebugKind::ArgList);
        self.word((node.distinct && is_numbered).then_some("distinct"));
        self.put("!").put(node.kind.name()).put("(");
        if !is_numbered {
            self.list(node.nodes(), ", ", Self::metadata);
            return self.operations(node).put(")");
        }
        let module = self.module;
        let is_said = |(spec, operand): &(&FieldSpec, &Operand)| match (spec.absent, **operand) {
            (Absent::Forbidden, _) => true,
            (_, Operand::Absent) | (Absent::Means(_), Operand::String(Name::EMPTY)) => false,
            (Absent::Means(default), Operand::Number(number)) => number != default,
            (Absent::Means(_), Operand::Wide(value)) => !module.is_zero(value),
            (_, Operand::Node(tuple)) if spec.field == Field::Operands => {
                !module.metadata.members(tuple).is_empty()
            }
            _ => true,
        };
        let fields = node
            .kind
            .fields()
            .iter()
            .zip(&node.operands)
            .filter(is_said);
        self.list(fields, ", ", |it, (spec, &operand)| {
            it.put(spec.field.name())
                .put(": ")
                .field(node, spec, operand)
        });
        self.put(")")
    }

    fn field(&mut self, node: &DebugNode, spec: &FieldSpec, operand: Operand) -> &mut Self {
        match (operand, spec.format) {
            (Operand::Absent, Format::Metadata) => self.put("null"),
            (Operand::Absent, Format::String) => self.put("\"\""),
            (Operand::Absent, _) => self.field(node, spec, Operand::Number(0)),
            (Operand::String(name), Format::String) => self.string(name),
            (Operand::String(name), _) => self.put("!").string(name),
            (Operand::Node(tuple), _) if spec.field == Field::Operands => {
                self.members(self.module.metadata.members(tuple))
            }
            (Operand::Node(handle), Format::Size | Format::Bound)
                if let Some(number) = node.kind.unwrap_number(self.module, handle) =>
            {
                self.field(node, spec, Operand::Number(number as u64))
            }
            (Operand::Node(handle), _) => self.metadata(handle),
            (Operand::Wide(value), _) => self.integer(value, !node.is_true(Field::IsUnsigned)),
            (Operand::Number(number), Format::Bool) => self.show(number != 0),
            (Operand::Number(number), Format::Signed | Format::Bound) => self.show(number as i64),
            (Operand::Number(number), Format::Keyword(words)) => self.keyword(words, number),
            (Operand::Number(bits), Format::Bits(words)) => {
                let (names, rest) = words.split_flags(bits);
                self.list(names, " | ", |it, [prefix, name]| it.put(prefix).put(name));
                match rest {
                    _ if rest == bits => self.show(rest),
                    0 => self,
                    _ => self.put(" | ").show(rest),
                }
            }
            (Operand::Number(number), _) => self.show(number),
        }
    }

    fn keyword(&mut self, vocabulary: Vocabulary, number: u64) -> &mut Self {
        match vocabulary.name(number) {
            Some([prefix, name]) => self.put(prefix).put(name),
            None => self.show(number),
        }
    }

    fn operations(&mut self, expression: &DebugNode) -> &mut Self {
        let mut arguments = 0;
        self.list(expression.numbers(), ", ", |it, number| {
            if arguments > 0 {
                arguments -= 1;
                return it.show(number);
            }
            arguments = operation::argument_count(number);
            it.keyword(Vocabulary::Operation, number)
        })
    }
}
