//! Turns bytecode into IR with Sheaf's builder.
//!
//! The state of a frame is `function, pc, depth`, and then a kind and a value for each stack slot.

use std::collections::HashMap;
use std::mem::offset_of;

use sheaf::builder::{
    Block, FunctionBuilder, ModuleBuilder, Predicate, Properties, Signature, Symbol, Type, Value,
    Variable,
};
use sheaf::{Error, GcStrategy};

use crate::bytecode::{Function, Kind, Op};
use crate::heap::Cell;

/// All that Sheaf needs to know of this runtime.
pub fn strategy() -> GcStrategy {
    GcStrategy {
        poll_function: "runtime.poll".into(),
        deopt_symbol: "runtime.deoptimize".into(),
        ..GcStrategy::new("lists")
    }
}

pub fn compile(functions: &[Function]) -> Result<ModuleBuilder, Error> {
    let (module, strategy) = (ModuleBuilder::new("program"), strategy());
    // No other thread ever asks this one to stop, so a poll has nothing to do.
    let poll = module.declare(&strategy.poll_function, &Signature::new([], Type::Void))?;
    module.define(poll, |b| b.ret(None))?;
    let allocate = module.declare(
        "runtime.allocate",
        &Signature::new([Type::I64], Type::REFERENCE),
    )?;

    let managed = Properties {
        gc: Some(&strategy.name),
        ..Properties::default()
    };
    let mut symbols = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let parameters = Vec::from_iter(function.parameters.iter().map(|&it| type_of(it)));
        let signature = Signature::new(parameters, type_of(function.result));
        symbols.push(module.declare_with(&function.name, &signature, &managed)?);
        module.define(symbols[index], |b| {
            let parameters = function.parameters.iter().enumerate();
            let translator = Translator {
                b,
                functions,
                symbols: &symbols,
                allocate,
                index,
                stack: parameters
                    .map(|(i, &kind)| (kind, b.parameter(i)))
                    .collect(),
            };
            translator.translate();
        })?;
    }
    Ok(module)
}

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Number => Type::I32,
        Kind::List => Type::REFERENCE,
    }
}

struct Translator<'a> {
    b: &'a FunctionBuilder<'a>,
    functions: &'a [Function],
    symbols: &'a [Symbol],
    allocate: Symbol,
    index: usize,
    stack: Vec<(Kind, Value)>,
}

impl Translator<'_> {
    fn translate(mut self) {
        let b = self.b;
        // The two arms of an `if` leave their result in one of these.
        let results = [Kind::Number, Kind::List].map(|kind| b.variable(b.zero(type_of(kind))));
        let mut joins: HashMap<usize, Block> = HashMap::new();
        let mut alternatives = Vec::new();
        for (pc, &op) in self.functions[self.index].code.iter().enumerate() {
            if let Some(join) = joins.remove(&pc) {
                let kind = self.leave_arm(results, join);
                b.enter(join);
                self.stack.push((kind, b.get(results[kind as usize])));
            }
            match op {
                Op::JumpUnless(_) => {
                    let (kind, value) = self.pop();
                    let (then, otherwise) = (b.block(), b.block());
                    b.branch(
                        b.compare(Predicate::Ne, value, b.zero(type_of(kind))),
                        then,
                        otherwise,
                    );
                    b.enter(then);
                    alternatives.push(otherwise);
                }
                Op::Jump(target) => {
                    self.leave_arm(results, *joins.entry(target).or_insert_with(|| b.block()));
                    b.enter(alternatives.pop().expect("a jump ends the first arm"));
                }
                Op::Return => b.ret(self.pop().1),
                _ => {
                    let result = self.operation(pc, op);
                    self.stack.push(result);
                }
            }
        }
    }

    fn leave_arm(&mut self, results: [Variable; 2], join: Block) -> Kind {
        let (kind, value) = self.pop();
        self.b.set(results[kind as usize], value);
        self.b.jump(join);
        kind
    }

    fn operation(&mut self, pc: usize, op: Op) -> (Kind, Value) {
        let b = self.b;
        let [head, tail] = [offset_of!(Cell, head), offset_of!(Cell, tail)].map(|it| it as i64);
        match op {
            Op::Number(number) => (Kind::Number, b.int(Type::I32, number.into())),
            Op::Nil => (Kind::List, b.zero(Type::REFERENCE)),
            Op::Argument(index) => self.stack[index],
            Op::Add | Op::Sub | Op::Mul => {
                // If the guard fails, the interpreter does the operation again.
                let state = self.state(pc);
                let (right, left) = (self.pop().1, self.pop().1);
                let (result, overflows) = match op {
                    Op::Add => b.checked_add(left, right),
                    Op::Sub => b.checked_sub(left, right),
                    _ => b.checked_mul(left, right),
                };
                b.guard(b.xor(overflows, b.int(Type::BOOL, 1)), &state);
                (Kind::Number, result)
            }
            Op::Head => (Kind::Number, b.load(Type::I32, self.field(pc, head))),
            Op::Tail => (Kind::List, b.load(Type::REFERENCE, self.field(pc, tail))),
            Op::Cons => {
                let (rest, number) = (self.pop().1, self.pop().1);
                // `rest` may move during this call. Sheaf sees to that.
                let cell = b.call(self.allocate, &[b.sext(number, Type::I64)]);
                b.store(rest, b.offset(cell, tail));
                (Kind::List, cell)
            }
            Op::Call(callee) => {
                let Function {
                    parameters, result, ..
                } = &self.functions[callee];
                let arguments = self.stack.drain(self.stack.len() - parameters.len()..);
                let arguments = Vec::from_iter(arguments.map(|it| it.1));
                (
                    *result,
                    b.call_with_state(self.symbols[callee], &arguments, &self.state(pc + 1)),
                )
            }
            Op::JumpUnless(_) | Op::Jump(_) | Op::Return => unreachable!("these give no value"),
        }
    }

    /// Pops a list that must not be empty, and gives the address of a field of its first cell.
    fn field(&mut self, pc: usize, offset: i64) -> Value {
        let (b, state, list) = (self.b, self.state(pc), self.pop().1);
        b.guard(
            b.compare(Predicate::Ne, list, b.zero(Type::REFERENCE)),
            &state,
        );
        b.offset(list, offset)
    }

    fn pop(&mut self) -> (Kind, Value) {
        self.stack.pop().expect("the parser counts operands")
    }

    /// What the interpreter needs to go on from `pc`.
    fn state(&self, pc: usize) -> Vec<Value> {
        let constant = |number: usize| self.b.int(Type::I32, number as i64);
        let slots = self
            .stack
            .iter()
            .flat_map(|&(kind, value)| [constant(kind as usize), value]);
        let header = [self.index, pc, self.stack.len()].map(constant);
        header.into_iter().chain(slots).collect()
    }
}
