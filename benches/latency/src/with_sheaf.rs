use sheaf::Jit;
use sheaf::builder::{FunctionBuilder, ModuleBuilder, Predicate, Signature, Type};

use crate::{Code, Compiler, Operator, Step, VARIABLES};

impl Compiler for Jit {
    fn with_code<T>(&mut self, steps: &[Step], run: impl FnOnce(Code) -> T) -> T {
        let module = ModuleBuilder::new("latency");
        let signature = Signature::new([Type::POINTER, Type::I64], Type::I64);
        let function = module.declare("mix", &signature).unwrap();
        module.define(function, |b| build(b, steps)).unwrap();
        let loaded = self.compile(module).unwrap();
        // SAFETY: this is its signature.
        run(unsafe { loaded.function("mix") }.unwrap())
    }
}

fn build(b: &FunctionBuilder, steps: &[Step]) {
    let int = |value| b.int(Type::I64, value);
    let address = |word: usize| b.offset(b.parameter(0), 8 * word as i64);
    let load = |word| b.load(Type::I64, address(word));
    let v: [_; VARIABLES] = std::array::from_fn(|index| b.variable(int(index as i64)));
    let (count, top, done) = (b.variable(b.parameter(1)), b.block(), b.block());
    b.jump(top);
    b.enter(top);
    for &step in steps {
        match step {
            Step::Combine(operator, to, from) => {
                let (left, right) = (b.get(v[to]), b.get(v[from]));
                let result = match operator {
                    Operator::Add => b.add(left, right),
                    Operator::Sub => b.sub(left, right),
                    Operator::Xor => b.xor(left, right),
                };
                b.set(v[to], result);
            }
            Step::Load(to, word) => {
                b.set(
                    v[to],
                    b.add(b.mul(b.get(v[to]), int(0x9e37_79b1)), load(word)),
                );
            }
            Step::Store(from, word) => b.store(b.lshr(b.get(v[from]), int(7)), address(word)),
            Step::Sometimes(test, to, word) => {
                let (then, join) = (b.block(), b.block());
                let low = b.and(b.get(v[test]), int(255));
                b.branch(b.compare(Predicate::Eq, low, int(0)), then, join);
                b.enter(then);
                b.set(v[to], b.add(b.get(v[to]), load(word)));
                b.jump(join);
                b.enter(join);
            }
        }
    }
    b.set(count, b.sub(b.get(count), int(1)));
    b.branch(b.compare(Predicate::Ne, b.get(count), int(0)), top, done);
    b.enter(done);
    b.ret(v.iter().fold(int(0), |sum, &it| b.add(sum, b.get(it))));
}
