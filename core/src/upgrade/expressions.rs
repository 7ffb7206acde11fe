//! Constant expressions whose opcodes LLVM no longer allows in one.

use rustc_hash::FxHashMap;

use crate::ir::{Body, Builder, Constant, Inst, Module, Opcode, TypeData, Value};

pub fn is_retired_expression(opcode: Opcode) -> bool {
    use Opcode::*;
    !matches!(
        opcode,
        GetElementPtr
            | Add
            | Sub
            | Xor
            | Trunc
            | PtrToInt
            | PtrToAddr
            | IntToPtr
            | BitCast
            | AddrSpaceCast
            | ExtractElement
            | InsertElement
            | ShuffleVector
    )
}

/// Computes each constant that has a retired expression in it with instructions, before its use.
/// A reader calls this only for a body in which it has met one.
pub fn expand_expressions(module: &Module, body: &mut Body) {
    let mut retired = FxHashMap::default();
    // Entries of a phi for one block must stay equal, so values are shared at each place.
    let mut computed = FxHashMap::default();
    for inst in body.all_insts().collect::<Vec<_>>() {
        for index in 0..body.operands(inst).len() {
            let operand = body.operand(inst, index);
            if body.opcode(inst) == Opcode::LandingPad
                || !holds_retired(module, operand, &mut retired)
            {
                continue;
            }
            let edge = body
                .operands(inst)
                .get(index + 1)
                .filter(|_| body.opcode(inst) == Opcode::Phi);
            let place = edge
                .and_then(|it| body.last_inst(it.as_block()?))
                .unwrap_or(inst);
            let mut expander = Expander {
                module,
                builder: Builder::before(module, body, place),
                place,
                retired: &retired,
                computed: &mut computed,
            };
            let value = expander.expand(operand);
            body.operands_mut(inst)[index] = value;
        }
    }
}

fn parts(module: &Module, value: Value) -> &[Value] {
    match module.interned(value) {
        Some(Constant::Expression(expression)) => &expression.operands,
        Some(Constant::Aggregate { members, .. }) => members,
        _ => &[],
    }
}

fn holds_retired(module: &Module, value: Value, known: &mut FxHashMap<Value, bool>) -> bool {
    let parts = parts(module, value);
    if parts.is_empty() {
        return false;
    }
    if let Some(&answer) = known.get(&value) {
        return answer;
    }
    let mut answer = match module.interned(value) {
        Some(Constant::Expression(expression)) => is_retired_expression(expression.opcode),
        _ => false,
    };
    for &part in parts {
        answer |= holds_retired(module, part, known);
    }
    known.insert(value, answer);
    answer
}

struct Expander<'a> {
    module: &'a Module,
    builder: Builder<'a>,
    place: Inst,
    retired: &'a FxHashMap<Value, bool>,
    computed: &'a mut FxHashMap<(Inst, Value), Value>,
}

impl Expander<'_> {
    fn expand(&mut self, value: Value) -> Value {
        let module = self.module;
        if self.retired.get(&value) != Some(&true) {
            return value;
        }
        if let Some(&done) = self.computed.get(&(self.place, value)) {
            return done;
        }
        let operands: Vec<_> = parts(module, value)
            .iter()
            .map(|&it| self.expand(it))
            .collect();
        let ty = module.constant_type(value);
        let result = match module.interned(value) {
            Some(Constant::Expression(it)) => self
                .builder
                .emit(it.opcode, ty, &operands, it.detail)
                .into(),
            _ => (operands.iter().zip(0..)).fold(module.poison(ty), |whole, (&member, index)| {
                match module.types[ty] {
                    TypeData::Vector { .. } => self.builder.insert_element(whole, member, index),
                    _ => self.builder.insert_value(whole, member, index),
                }
            }),
        };
        self.computed.insert((self.place, value), result);
        result
    }
}
