//! Takes the undefined behaviour out of a program, and nothing more.
//!
//! The generator need not prove that an index is in bounds or that `nsw` holds: it guesses, and
//! the guesses that a run refutes are taken back here. So programs keep flags that are true for no
//! reason that a compiler can see, poison that is never used, and faults on paths not taken.

use sheaf_core::ir::{Body, Flags, Inst, Module, Opcode, Program, Type};

use crate::behaviour::Expected;
use crate::interpret;

/// One repair may uncover the next fault.
const MAX_ROUNDS: usize = 12;

pub fn repair(program: &mut Program) -> Expected {
    for _ in 0..MAX_ROUNDS {
        let (expected, faults) = interpret::source(program);
        if faults.is_empty() {
            return expected;
        }
        let mut seen = std::collections::HashSet::new();
        for (function, inst) in faults.iter().map(|it| it.culprit) {
            if seen.insert((function, inst)) {
                let body = program.bodies.get_mut(function).expect("it ran");
                take_back(&program.module, body, inst);
            }
        }
        program.bodies.iter_mut().for_each(Body::sweep);
    }
    interpret::source(program).0
}

fn take_back(module: &Module, body: &mut Body, inst: Inst) {
    let (opcode, ty) = (body.opcode(inst), body.ty(inst));
    if body.flags(inst).intersects(Flags::PROMISES) {
        body.flags_mut(inst).remove(Flags::PROMISES);
    } else if !body.attachments(inst).is_empty() {
        body.set_attachments(inst, &[]);
    } else if opcode == Opcode::Unreachable {
        let function_type = module.globals[body.function()].value_type;
        let result = module.types.signature(function_type).result;
        let value = (result != Type::VOID).then(|| module.zero(result));
        body.rewrite(inst, Opcode::Return, Type::VOID, value.as_slice());
    } else if opcode.is_call() && body.call(inst).has_bundles() {
        // It cannot be done without, but the references in its state can.
        let start = 1 + body.arguments(inst).len();
        for index in start..body.operands(inst).len() {
            if module.type_of(body, body.operand(inst, index)) == Type::PTR1 {
                body.operands_mut(inst)[index] = module.zero(Type::PTR1);
            }
        }
    } else if opcode.is_terminator() || body.flags(inst).contains(Flags::MUSTTAIL) {
        // Nothing simple can be done, so the run is not compared.
    } else if ty == Type::VOID {
        body.remove(inst);
    } else {
        body.replace(inst, module.zero(ty));
    }
}
