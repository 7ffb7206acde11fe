//! What a body says besides its instructions: attachments and debug records.

use smallvec::SmallVec;

use super::body::BodyParser;
use crate::Result;
use crate::ir::{Attachment, DebugRecord, DebugRecordKind, Inst, Name, Value};

impl BodyParser<'_, '_> {
    pub fn attachments(&mut self, inst: Inst) -> Result<()> {
        let mut kept: SmallVec<Attachment, 4> = SmallVec::new();
        while self.cursor.eat(b',') {
            // By far the commonest, and of no use without the optimizer.
            if !self.source.options.keeps(Name::TBAA) && self.cursor.starts_with("!tbaa !") {
                let start = self.cursor;
                self.cursor.at += "!tbaa ".len();
                if self.eat_node_number()?.is_some() {
                    continue;
                }
                self.cursor = start;
            }
            match self.attachment(false)? {
                Some(it) if it.kind == Name::DBG => self.body.set_location(inst, Some(it.node)),
                Some(attachment) => kept.push(attachment),
                None => {}
            }
        }
        if !kept.is_empty() {
            self.body.set_attachments(inst, &kept);
        }
        Ok(())
    }

    pub fn debug_record(&mut self) -> Result<()> {
        self.cursor.advance(1);
        let kind = self.cursor.eat_keyword(DebugRecordKind::from_keyword);
        let kind = kind.ok_or_else(|| self.cursor.expected("a kind of debug record"))?;
        let mut record = DebugRecord {
            before: Inst::at(0),
            kind,
            values: SmallVec::new(),
            is_list: false,
            nodes: SmallVec::new(),
        };
        // For each argument, whether it is a value.
        let shape: &[bool] = match kind {
            DebugRecordKind::Label => &[false; 2],
            DebugRecordKind::Assign => &[true, false, false, false, true, false, false],
            _ => &[true, false, false, false],
        };
        for (index, &is_value) in shape.iter().enumerate() {
            self.cursor.expect(if index == 0 { b'(' } else { b',' })?;
            if !is_value {
                record.nodes.push(self.node()?);
            } else if self.cursor.peek() != b'!' {
                record.values.push(Some(self.typed_value()?));
            } else if index == 0
                && let Some(values) = self.eat_value_list()?
            {
                record.is_list = true;
                record.values.extend(values.into_iter().map(Some));
            } else {
                self.metadata()?;
                record.values.push(None);
            }
        }
        self.cursor.expect(b')')?;
        self.body.debug_records_mut().push(record);
        Ok(())
    }

    /// The values of a `!DIArgList`, if one comes next.
    pub fn eat_value_list(&mut self) -> Result<Option<Vec<Value>>> {
        if !self.cursor.eat_word("!DIArgList") {
            return Ok(None);
        }
        self.cursor.expect(b'(')?;
        let (mut values, mut more) = (Vec::new(), !self.cursor.eat(b')'));
        while more {
            values.push(self.typed_value()?);
            more = self.cursor.more(b')')?;
        }
        Ok(Some(values))
    }
}
