//! Calls to `llvm.dbg.*`, which debug records have replaced.

use smallvec::SmallVec;

use crate::debug_info::DebugKind;
use crate::ir::{
    Body, DebugRecord, DebugRecordKind, Inst, Intrinsic, Module, Node, Opcode, Type, Value,
};

/// Removes the call, and adds its record if it has a location and sound arguments.
pub fn to_record(module: &Module, body: &mut Body, call: Inst, intrinsic: Intrinsic) {
    if body.opcode(call) == Opcode::Call && body.ty(call) == Type::VOID {
        let record = record_of(module, body, call, intrinsic);
        body.debug_records_mut().extend(record);
        body.remove(call);
    }
}

fn record_of(
    module: &Module,
    body: &Body,
    call: Inst,
    intrinsic: Intrinsic,
) -> Option<DebugRecord> {
    let arguments = body.arguments(call);
    let (kind, values, nodes): (_, &[Value], &[Value]) = match (intrinsic, arguments) {
        (Intrinsic::DbgLabel, [_]) => (DebugRecordKind::Label, &[], arguments),
        (Intrinsic::DbgDeclare, [_, rest @ ..]) => {
            (DebugRecordKind::Declare, &arguments[..1], rest)
        }
        // Before LLVM 6 an offset came second.
        (Intrinsic::DbgValue, &[value, .., variable, expression]) => {
            (DebugRecordKind::Value, &[value], &[variable, expression])
        }
        (Intrinsic::DbgAssign, &[value, variable, expression, id, address, path]) => (
            DebugRecordKind::Assign,
            &[value, address],
            &[variable, expression, id, path],
        ),
        _ => return None,
    };
    let nodes = nodes.iter().map(|node| node.as_metadata());
    let mut record = DebugRecord {
        before: body.next_inst(call)?,
        kind,
        values: SmallVec::new(),
        is_list: false,
        nodes: nodes.chain([body.location(call)]).collect::<Option<_>>()?,
    };
    for &value in values {
        match value.as_metadata().map(|it| &module.metadata[it]) {
            None => record.values.push(Some(value)),
            Some(Node::Constant(constant)) => record.values.push(Some(*constant)),
            Some(Node::Debug(list)) if list.kind == DebugKind::ArgList => {
                record.is_list = true;
                (record.values).extend(list.nodes().map(|it| module.metadata.as_constant(it)));
            }
            Some(_) => record.values.push(None),
        }
    }
    Some(record)
}
