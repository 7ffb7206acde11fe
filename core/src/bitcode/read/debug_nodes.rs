//! Debug-info nodes, read as their layout directs.

use super::metadata::{MetadataTable, Slot};
use super::{constants, types, unknown};
use crate::Result;
use crate::bitcode::corrupt;
use crate::bitcode::debug_layout::{
    Coding, LANGUAGE_IS_NAME, Layout, POINTER_AUTHENTICATION, Place,
};
use crate::bitcode::stream::Fields;
use crate::debug_info::{Absent, DebugKind, DebugNode, Field, Format, Operand};
use crate::ir::{Metadata, Module, Name, Node, Value};

pub fn read(
    table: &mut MetadataTable<'_>,
    module: &Module,
    code: u32,
    mut fields: Fields<'_>,
) -> Result<Node> {
    let layout = Layout::with_code(code).ok_or_else(|| unknown("kind of metadata", code.into()))?;
    let header = fields.take()?;
    let mut node = DebugNode::new(layout.kind, header & 1 != 0);
    if layout.kind == DebugKind::Expression {
        node.operands = fields.0.iter().copied().map(Operand::Number).collect();
    }
    if let Some(field) = layout.flag.filter(|_| header & 2 != 0) {
        node.set(field, Operand::Number(1));
    }
    let mut reader = Reader {
        table,
        module,
        kind: layout.kind,
        fields,
        sizes_are_metadata: header & layout.sizes_are_metadata != 0,
        width: 0,
    };
    for place in &layout.places {
        node.operands[place.position] = match reader.fields.is_empty() {
            false => reader.operand(place, &mut node)?,
            true if place.spec.absent != Absent::Forbidden => break,
            true => return Err(corrupt("a debug-info record has too few fields")),
        };
    }
    let specs = layout.kind.fields().iter();
    for (spec, operand) in specs.zip(&node.operands) {
        let fits = match (spec.format, *operand) {
            (Format::Unsigned(bits), Operand::Number(number)) => number >> (bits - 1) <= 1,
            (Format::Keyword(words), Operand::Number(number)) => number <= words.largest(),
            _ => true,
        };
        if !fits {
            let (kind, field) = (layout.kind.name(), spec.field.name());
            return Err(corrupt(&format!(
                "the `{field}` of a `{kind}` is too large"
            )));
        }
    }
    node.check().map_err(|message| corrupt(&message))?;
    Ok(Node::Debug(node))
}

/// A `!DILocation`. `rest` holds the fields after the one that says where it was inlined.
pub fn location(
    line: u64,
    column: u64,
    scope: Metadata,
    inlined_at: Option<Metadata>,
    mut rest: Fields<'_>,
) -> Node {
    let number = |number| match number {
        0 => Operand::Absent,
        _ => Operand::Number(number),
    };
    Node::Debug(DebugNode {
        kind: DebugKind::Location,
        distinct: false,
        operands: Box::new([
            number(line & 0xffff_ffff),
            number(column & 0xffff),
            Operand::Node(scope),
            inlined_at.map_or(Operand::Absent, Operand::Node),
            number(rest.or_zero()),
            number(rest.or_zero()),
            number(rest.or_zero() & 0xff),
        ]),
    })
}

/// The `!DIArgList` of a call to `llvm.dbg.value`, which the upgrade takes apart again.
pub fn argument_list(module: &Module, values: impl Iterator<Item = Value>) -> Node {
    let wrap = |value| Operand::Node(module.metadata.add(Node::Constant(value)));
    Node::Debug(DebugNode {
        kind: DebugKind::ArgList,
        distinct: false,
        operands: values.map(wrap).collect(),
    })
}

struct Reader<'a, 't> {
    table: &'a mut MetadataTable<'t>,
    module: &'a Module,
    kind: DebugKind,
    fields: Fields<'a>,
    sizes_are_metadata: bool,
    /// Of an enumerator's value.
    width: u64,
}

impl Reader<'_, '_> {
    /// Gives the operand of `place`, and sets any others that share its field.
    fn operand(&mut self, place: &Place, node: &mut DebugNode) -> Result<Operand> {
        match place.coding {
            Coding::Words => return self.wide(self.width, self.fields.0.len() as u64),
            Coding::Members => {
                let tuple = self.table.tuple(self.module, false, self.fields)?;
                return Ok(Operand::Node(self.module.metadata.add(tuple)));
            }
            Coding::AfterZero => _ = self.fields.take()?,
            _ => {}
        }
        let field = self.fields.take()?;
        Ok(match place.coding {
            Coding::Required => self.node(field.saturating_add(1))?,
            Coding::Biased => field
                .checked_sub(1)
                .map_or(Operand::Absent, Operand::Number),
            Coding::Unless(none) if field == none => Operand::Absent,
            Coding::Language if field & LANGUAGE_IS_NAME != 0 => {
                node.set(
                    Field::SourceLanguageName,
                    Operand::Number(field ^ LANGUAGE_IS_NAME),
                );
                Operand::Absent
            }
            Coding::PointerAuthentication if field != 0 => {
                for (part, shift, width) in POINTER_AUTHENTICATION {
                    node.set(part, Operand::Number(field >> shift & ((1 << width) - 1)));
                }
                node.operands[place.position]
            }
            Coding::Width => {
                self.width = field;
                Operand::Absent
            }
            Coding::CountedWords => match self.wide(field & u64::from(u32::MAX), field >> 32)? {
                Operand::Wide(value) if self.module.is_zero(value) => Operand::Absent,
                operand => operand,
            },
            _ => self.plain(place, field)?,
        })
    }

    fn plain(&mut self, place: &Place, field: u64) -> Result<Operand> {
        let number = match place.spec.format {
            Format::Metadata => return self.node(field),
            Format::String => return self.string(field, place.spec.absent),
            Format::Bool => u64::from(field != 0),
            Format::Size if !self.sizes_are_metadata => field,
            Format::Size | Format::Bound => match self.wrapped_number(field) {
                Some(number) => number as u64,
                None => return self.node(field),
            },
            _ => field,
        };
        Ok(match place.spec.absent {
            Absent::Means(default) if number == default => Operand::Absent,
            _ => Operand::Number(number),
        })
    }

    fn node(&mut self, field: u64) -> Result<Operand> {
        let node = self.table.refer(self.module, field)?;
        Ok(node.map_or(Operand::Absent, Operand::Node))
    }

    /// Strings and constants precede the nodes that hold them.
    fn earlier(&self, field: u64) -> Option<Metadata> {
        match self.table.get(field.checked_sub(1)?) {
            Ok(Slot::Node(node)) => Some(node),
            _ => None,
        }
    }

    fn string(&self, field: u64, absent: Absent) -> Result<Operand> {
        match (field, absent) {
            (0, Absent::Forbidden) => Ok(Operand::String(Name::EMPTY)),
            (0, _) => Ok(Operand::Absent),
            _ => (self.earlier(field))
                .and_then(|node| self.module.metadata.as_string(node))
                .map(Operand::String)
                .ok_or_else(|| corrupt("a debug-info field must be a string")),
        }
    }

    fn wrapped_number(&self, field: u64) -> Option<i64> {
        self.kind.unwrap_number(self.module, self.earlier(field)?)
    }

    fn wide(&mut self, width: u64, words: u64) -> Result<Operand> {
        let ty = types::int(self.module, width)?;
        let words = self.fields.take_many(words)?;
        Ok(Operand::Wide(constants::wide_int(self.module, ty, words)))
    }
}
