//! A debug-info node, and access to its fields by name.

use super::{Absent, DebugKind, Field, operation, subprogram_flag};
use crate::ir::{Metadata, Module, Name, Node, Type, Value};

/// The content of one field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Left out, or `null`.
    #[default]
    Absent,
    /// A number, truth value, keyword or set of flags. A signed one is in two's complement.
    Number(u64),
    String(Name),
    Node(Metadata),
    /// An integer constant. It is signed unless the node's `isUnsigned` is true.
    Wide(Value),
}

/// A node such as `!DILocation(...)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugNode {
    pub kind: DebugKind,
    pub distinct: bool,
    /// One for each of [`DebugKind::fields`], or any number for an expression or argument list.
    pub operands: Box<[Operand]>,
}

impl DebugKind {
    /// The size or bound that `node` stands for: it is an `i64`, or in a generic subrange an expression.
    pub(crate) fn unwrap_number(self, module: &Module, node: Metadata) -> Option<i64> {
        match (self, module.metadata.get(node)?) {
            (Self::GenericSubrange, Node::Debug(node)) => match (node.kind, &*node.operands) {
                (
                    Self::Expression,
                    &[
                        Operand::Number(operation::PUSH_SIGNED),
                        Operand::Number(number),
                    ],
                ) => Some(number as i64),
                _ => None,
            },
            (Self::GenericSubrange, _) => None,
            (_, &Node::Constant(value)) => module
                .as_int(value)
                .filter(|_| module.constant_type(value) == Type::I64),
            _ => None,
        }
    }
}

impl DebugNode {
    /// A node whose fields are all absent.
    pub fn new(kind: DebugKind, distinct: bool) -> Self {
        Self {
            kind,
            distinct,
            operands: vec![Operand::Absent; kind.fields().len()].into(),
        }
    }

    /// Absent too if this kind of node has no such field.
    #[inline]
    pub fn get(&self, field: Field) -> Operand {
        let position = self.kind.position(field);
        position.map_or(Operand::Absent, |index| self.operands[index])
    }

    /// For a field that this kind of node has.
    pub fn set(&mut self, field: Field, operand: Operand) {
        self.operands[self.kind.position(field).expect("a field of this kind")] = operand;
    }

    /// The field's number or its default, and `None` if it has neither.
    #[inline]
    pub fn number(&self, field: Field) -> Option<u64> {
        let index = self.kind.position(field)?;
        match (self.operands[index], self.kind.fields()[index].absent) {
            (Operand::Number(number), _) | (Operand::Absent, Absent::Means(number)) => Some(number),
            _ => None,
        }
    }

    pub fn is_true(&self, field: Field) -> bool {
        self.number(field).is_some_and(|number| number != 0)
    }

    /// `None` for the empty string too.
    pub fn string(&self, field: Field) -> Option<Name> {
        match self.get(field) {
            Operand::String(name) if name != Name::EMPTY => Some(name),
            _ => None,
        }
    }

    #[inline]
    pub fn node(&self, field: Field) -> Option<Metadata> {
        match self.get(field) {
            Operand::Node(node) => Some(node),
            _ => None,
        }
    }

    /// The rules that belong to the grammar of a node, in text and in bitcode.
    pub fn check(&self) -> Result<(), String> {
        let has = |field| self.get(field) != Operand::Absent;
        let must_be_distinct = match self.kind {
            DebugKind::CompileUnit | DebugKind::AssignId => true,
            DebugKind::Subprogram => {
                self.number(Field::SpFlags).unwrap_or(0) & subprogram_flag::DEFINITION != 0
            }
            _ => false,
        };
        let fault = match self.kind {
            _ if must_be_distinct && !self.distinct => "must be `distinct`",
            DebugKind::Location
            | DebugKind::LocalVariable
            | DebugKind::LexicalBlock
            | DebugKind::LexicalBlockFile
            | DebugKind::Label
                if !has(Field::Scope) =>
            {
                "needs a scope that is not `null`"
            }
            DebugKind::CompileUnit if !has(Field::File) => "needs a file that is not `null`",
            DebugKind::CompileUnit if has(Field::Language) == has(Field::SourceLanguageName) => {
                "needs either `language` or `sourceLanguageName`"
            }
            DebugKind::File
                if self.string(Field::Checksum).is_some() != has(Field::ChecksumKind) =>
            {
                "needs `checksum` and `checksumkind` together"
            }
            _ => return Ok(()),
        };
        Err(format!("this `{}` {fault}", self.kind.name()))
    }

    /// The numbers of a `!DIExpression`.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Number(number) => Some(*number),
            _ => None,
        })
    }

    /// The metadata that any field names.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Metadata> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Node(node) => Some(*node),
            _ => None,
        })
    }
}
