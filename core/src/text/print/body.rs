//! Blocks and debug records.

use super::Printer;
use super::numbering::{LocalName, records_before, records_by_inst};
use crate::ir::{Body, DebugRecord, DebugRecordKind, Type, Value};

impl Printer<'_> {
    pub(super) fn blocks(&mut self, body: &Body) -> &mut Self {
        let records = records_by_inst(body);
        for (index, block) in body.blocks().enumerate() {
            let name = self
                .locals
                .as_ref()
                .map_or(LocalName::Missing, |it| it.1.blocks[block]);
            self.put(if index == 0 { "" } else { "\n" });
            if index > 0 || matches!(name, LocalName::Named(_)) {
                self.local_name(name).put(":\n");
            }
            for inst in body.insts(block) {
                for &(_, record) in records_before(&records, inst) {
                    self.debug_record(body, &body.debug_records()[record]);
                }
                self.put("  ");
                if body.ty(inst) != Type::VOID {
                    self.value(inst.into()).put(" = ");
                }
                self.instruction(body, inst);
                if let Some(location) = body.location(inst) {
                    self.put(", !dbg ").metadata(location);
                }
                self.attachments(", ", body.attachments(inst)).put("\n");
            }
        }
        self
    }

    fn debug_record(&mut self, body: &Body, record: &DebugRecord) {
        let is_there = |value: &Value| value.as_inst().is_none_or(|inst| body.is_live(inst));
        let resolve = |value: &Option<Value>| value.map(|it| body.resolve(it)).filter(is_there);
        let values: Vec<_> = record.values.iter().map(resolve).collect();
        let is_assignment = record.kind == DebugRecordKind::Assign;
        let (values, address) = values.split_at(values.len() - usize::from(is_assignment));

        self.put("    #").put(record.kind.keyword()).put("(");
        if record.is_list {
            self.put("!DIArgList(")
                .list(values, ", ", |it, value| match value {
                    Some(value) => it.typed(*value),
                    None => it.put("i1 poison"),
                });
            self.put("), ");
        } else {
            self.list(values, "", Self::record_value);
        }
        self.list(
            record.nodes.iter().enumerate(),
            ", ",
            |it, (index, &node)| {
                // The address follows the variable, the expression and the identifier.
                it.list(
                    address.iter().filter(|_| index == 3),
                    "",
                    Self::record_value,
                );
                it.metadata(node)
            },
        );
        self.put(")\n");
    }

    fn record_value(&mut self, value: &Option<Value>) -> &mut Self {
        match value {
            Some(value) => self.typed(*value).put(", "),
            None => self.put("!{}, "),
        }
    }
}
