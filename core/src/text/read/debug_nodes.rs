//! Debug-info nodes, read as their schema directs.

use num_bigint::Sign;

use super::Parser;
use super::cursor::error_at;
use crate::debug_info::{
    Absent, DebugKind, DebugNode, Field, Format, Operand, Vocabulary, subprogram_flag,
};
use crate::{Result, limits};

impl Parser<'_, '_> {
    pub(super) fn debug_node(&mut self, distinct: bool) -> Result<DebugNode> {
        let at = self.cursor.at;
        let kind = DebugKind::from_name(&self.cursor.metadata_name())
            .ok_or_else(|| error_at(at, "there is no such kind of metadata node"))?;
        let mut node = DebugNode::new(kind, distinct);
        self.cursor.expect(b'(')?;
        if matches!(kind, DebugKind::Expression | DebugKind::ArgList) {
            let mut operands = Vec::new();
            self.list(b')', |parser| {
                operands.push(match parser.cursor.rest() {
                    _ if kind == DebugKind::ArgList => Operand::Node(parser.metadata()?),
                    [b'D', b'W', b'_', b'A', ..] => {
                        Operand::Number(parser.word(Vocabulary::Encoding)?)
                    }
                    _ => Operand::Number(parser.word(Vocabulary::Operation)?),
                });
                Ok(())
            })?;
            node.operands = operands.into();
        } else {
            self.fields_of(at, &mut node)?;
        }
        node.check().map_err(|message| error_at(at, message))?;
        Ok(node)
    }

    fn fields_of(&mut self, at: usize, node: &mut DebugNode) -> Result<()> {
        let (kind, specs) = (node.kind, node.kind.fields());
        let (mut written, mut next) = (0u64, 0);
        let mut old_flags = subprogram_flag::DEFINITION;
        let mut is_negative = false;
        self.list(b')', |parser| {
            let (at, name) = (parser.cursor.at, parser.cursor.peek_word());
            if name.is_empty() || parser.cursor.peek_at(name.len()) != b':' {
                return Err(parser.cursor.expected("the name of a field and `:`"));
            }
            parser.cursor.advance(name.len() + 1);
            // Fields are mostly written in the schema's order.
            let mut indices = (next..specs.len()).chain(0..next);
            let Some(index) = indices.find(|&it| specs[it].field.name().as_bytes() == name) else {
                if kind == DebugKind::Subprogram && parser.eat_old_flag(name, &mut old_flags)? {
                    return Ok(());
                }
                let name = String::from_utf8_lossy(name);
                return Err(error_at(
                    at,
                    format!("`{}` has no field `{name}`", kind.name()),
                ));
            };
            if written >> index & 1 != 0 {
                return Err(error_at(at, "this field is given twice"));
            }
            (written, next) = (written | 1 << index, index + 1);
            is_negative |= specs[index].field == Field::Value && parser.cursor.peek() == b'-';
            node.operands[index] = match specs[index].field {
                Field::Operands => {
                    let tuple = parser.tuple(false)?;
                    Operand::Node(parser.module.metadata.add(tuple))
                }
                _ => parser.operand_of(specs[index].format)?,
            };
            Ok(())
        })?;
        for (index, spec) in specs.iter().enumerate() {
            if written >> index & 1 != 0 || spec.absent != Absent::Forbidden {
                continue;
            }
            if spec.field != Field::SpFlags {
                let message = format!("`{}` needs a `{}`", kind.name(), spec.field.name());
                return Err(error_at(at, message));
            }
            node.operands[index] = Operand::Number(old_flags);
        }
        if is_negative && node.is_true(Field::IsUnsigned) {
            return Err(error_at(at, "an unsigned enumerator cannot be negative"));
        }
        Ok(())
    }

    /// Reads the value of one of the fields that `spFlags` has replaced.
    fn eat_old_flag(&mut self, name: &[u8], flags: &mut u64) -> Result<bool> {
        let bit = match name {
            b"isLocal" => subprogram_flag::LOCAL_TO_UNIT,
            b"isDefinition" => subprogram_flag::DEFINITION,
            b"isOptimized" => subprogram_flag::OPTIMIZED,
            b"virtuality" => {
                *flags |= self.word(Vocabulary::Virtuality)?;
                return Ok(true);
            }
            _ => return Ok(false),
        };
        *flags = (*flags & !bit) | (self.truth()? * bit);
        Ok(true)
    }

    fn operand_of(&mut self, format: Format) -> Result<Operand> {
        let at = self.cursor.at;
        let is_number = matches!(self.cursor.peek(), b'0'..=b'9' | b'-');
        Ok(Operand::Number(match format {
            Format::Size if is_number => self.cursor.number()?,
            Format::Bound if is_number => self.cursor.signed()? as u64,
            Format::Metadata | Format::Size | Format::Bound => {
                return Ok(self
                    .optional_metadata()?
                    .map_or(Operand::Absent, Operand::Node));
            }
            Format::String => {
                return Ok(Operand::String(
                    self.module.names.intern(self.cursor.string()?),
                ));
            }
            Format::Wide => return self.wide_operand(),
            Format::Unsigned(bits) => match self.cursor.number::<u64>()? {
                number if number >> (bits - 1) <= 1 => number,
                _ => return Err(error_at(at, format!("this field has only {bits} bits"))),
            },
            Format::Signed => self.cursor.signed()? as u64,
            Format::Bool => self.truth()?,
            Format::Keyword(vocabulary) => match self.word(vocabulary)? {
                number if number <= vocabulary.largest() => number,
                _ => return Err(error_at(at, "this number is too large for its field")),
            },
            Format::Bits(vocabulary) => {
                let mut bits = self.word(vocabulary)?;
                while self.cursor.eat(b'|') {
                    bits |= self.word(vocabulary)?;
                }
                bits
            }
        }))
    }

    /// An integer in a type just wide enough that its sign is right, and of at least 64 bits.
    fn wide_operand(&mut self) -> Result<Operand> {
        let value = self.big_integer()?;
        let needed = match value.sign() {
            Sign::Minus => (&value + 1u8).bits() + 1,
            _ => value.bits() + 1,
        };
        let bits = needed.next_multiple_of(64).min(limits::INTEGER_BITS.into());
        let ty = self.module.types.int(bits as u32);
        self.integer_constant(ty, &value).map(Operand::Wide)
    }

    fn truth(&mut self) -> Result<u64> {
        let truth = self.cursor.eat_keyword(|word| match word {
            b"true" => Some(1),
            b"false" => Some(0),
            _ => None,
        });
        truth.ok_or_else(|| self.cursor.expected("`true` or `false`"))
    }

    /// A number, or its name in `vocabulary`.
    fn word(&mut self, vocabulary: Vocabulary) -> Result<u64> {
        if self.cursor.peek().is_ascii_digit() {
            return self.cursor.number();
        }
        let value = self.cursor.eat_keyword(|word| vocabulary.value(word));
        value.ok_or_else(|| {
            self.cursor
                .expected("a number, or a name that this field allows")
        })
    }
}
