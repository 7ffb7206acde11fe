//! The builder: what it makes runs, and misuse is an error.

use rayon::prelude::*;
use sheaf::builder::{
    Callee, FunctionBuilder, ModuleBuilder, Ordering, Predicate, Properties, RmwOperation,
    Signature, Type,
};
use sheaf::{Emit, Error, Jit, Level, Options};

fn unary() -> Signature {
    Signature::new([Type::I64], Type::I64)
}

/// Builds a function of one integer, and checks its results at both levels.
fn check(build: impl Fn(&ModuleBuilder, &FunctionBuilder), cases: &[(i64, i64)]) {
    for level in [Level::Quick, Level::Optimize] {
        let module = ModuleBuilder::new("test");
        let function = module.declare("f", &unary()).unwrap();
        module.define(function, |b| build(&module, b)).unwrap();
        let loaded = Jit::new(Options::new(level)).compile(module).unwrap();
        // SAFETY: this is its type.
        let function: extern "C" fn(i64) -> i64 = unsafe { loaded.function("f") }.unwrap();
        for &(argument, result) in cases {
            assert_eq!(function(argument), result, "of {argument} at {level:?}");
        }
    }
}

#[test]
fn variables_flow_through_loops_and_branches() {
    let collatz = |_: &ModuleBuilder, b: &FunctionBuilder| {
        let int = |value| b.int(Type::I64, value);
        let (n, steps) = (b.variable(b.parameter(0)), b.variable(int(0)));
        let [test, step, even, odd, done] = [(); 5].map(|()| b.block());
        b.jump(test);
        b.enter(test);
        b.branch_unlikely(b.compare(Predicate::Eq, b.get(n), int(1)), done, step);
        b.enter(step);
        b.set(steps, b.add(b.get(steps), int(1)));
        b.switch(b.and(b.get(n), int(1)), &[(0, even)], odd);
        b.enter(even);
        b.set(n, b.udiv(b.get(n), int(2)));
        b.jump(test);
        b.enter(odd);
        b.set(n, b.add(b.mul(b.get(n), int(3)), int(1)));
        b.jump(test);
        b.enter(done);
        b.ret(b.get(steps));
    };
    check(collatz, &[(1, 0), (6, 8), (27, 111)]);
}

#[test]
fn memory_data_and_atomics() {
    let build = |module: &ModuleBuilder, b: &FunctionBuilder| {
        let primes = module.constant_data("primes", &[2, 3, 5, 7]).unwrap();
        let total = b.address(module.data("total", &[0; 8]).unwrap());
        let prime = b.load(Type::I8, b.index(b.address(primes), b.parameter(0), 1));
        let slot = b.offset(b.stack_slot(16, 8), 8);
        b.store(b.zext(prime, Type::I64), slot);
        b.atomic_update(RmwOperation::Add, total, b.load(Type::I64, slot));
        b.compare_exchange(total, b.int(Type::I64, 9), b.int(Type::I64, 100));
        b.ret(b.atomic_load(Type::I64, total, Ordering::Acquire));
    };
    check(build, &[(0, 2), (3, 100), (2, 105)]);
}

#[test]
fn calls_floats_and_overflow() {
    let build = |module: &ModuleBuilder, b: &FunctionBuilder| {
        let labs = b.address(module.declare("labs", &unary()).unwrap());
        let size = b.call(Callee::Indirect(labs, &unary()), &[b.parameter(0)]);
        let (square, overflows) = b.checked_mul(size, size);
        let root = b.intrinsic("llvm.sqrt.f64", Type::F64, &[b.sitofp(square, Type::F64)]);
        let scaled = b.fptosi(b.fmul(b.fneg(root), b.float(Type::F64, -2.5)), Type::I64);
        b.ret(b.select(overflows, b.int(Type::I64, -1), scaled));
    };
    check(build, &[(-4, 10), (1 << 40, -1)]);
}

#[test]
fn threads_build_the_same_module_whatever_their_timing() {
    let build = |threads| {
        let module = ModuleBuilder::new("test");
        let declare = |index: i64| module.declare(&format!("f{index}"), &unary()).unwrap();
        let define = |index| {
            module.define(declare(index), |b| {
                let argument = b.xor(b.parameter(0), b.int(Type::I64, index << 40));
                b.ret(b.call(declare(index + 1), &[argument]));
            })
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let defined = pool
            .unwrap()
            .install(|| (0..200).into_par_iter().try_for_each(define));
        defined.and_then(|()| sheaf::compile(module, &Options::default()))
    };
    assert!(build(1).unwrap() == build(8).unwrap());
}

#[test]
fn managed_operations_become_safepoints() {
    let module = ModuleBuilder::new("test");
    let plain = |name| {
        module
            .declare(name, &Signature::new([], Type::Void))
            .unwrap()
    };
    module
        .define(plain("gc.safepoint_poll"), |b| b.ret(None))
        .unwrap();
    let managed = Properties {
        gc: Some("statepoint-example"),
        personality: Some(plain("personality")),
        ..Properties::default()
    };
    let signature = Signature::new([Type::REFERENCE, Type::BOOL], Type::REFERENCE);
    let function = module.declare_with("f", &signature, &managed).unwrap();
    let build = |b: &FunctionBuilder| {
        let (object, [returned, thrown]) = (b.parameter(0), [b.block(), b.block()]);
        b.guard(b.parameter(1), &[b.int(Type::I32, 11)]);
        b.invoke(
            plain("work"),
            &[],
            Some(&[b.int(Type::I32, 22)]),
            returned,
            thrown,
        );
        b.enter(returned);
        b.ret(object);
        b.enter(thrown);
        b.landing_pad();
        b.deoptimize(&[b.int(Type::I32, 33), object]);
    };
    module.define(function, build).unwrap();
    let mut options = Options::default();
    options.emit = Emit::Text;
    let text = String::from_utf8(sheaf::compile(module, &options).unwrap()).unwrap();
    for state in ["11", "22", "33"] {
        let has_it = |line: &str| line.contains(&format!("\"deopt\"(i32 {state}"));
        let line = text.lines().find(|it| has_it(it)).expect(&text);
        assert!(line.contains("gc.statepoint"), "{text}");
    }
}

fn misuse(build: impl FnOnce(&FunctionBuilder)) -> Error {
    let module = ModuleBuilder::new("test");
    let function = module.declare("f", &unary()).unwrap();
    module.define(function, build).unwrap_err()
}

#[test]
fn misuse_is_an_error_that_names_its_line() {
    type Build = fn(&FunctionBuilder);
    let cases: [(u32, Build); 9] = [
        (line!(), |b| b.ret(b.parameter(1))),
        (line!(), |b| b.ret(b.int(Type::F64, 1))),
        (line!(), |b| b.ret(b.int(Type::Int(0), 1))),
        (line!(), |b| b.ret(b.int(Type::I32, 1))),
        (line!(), |b| b.ret(b.add(b.parameter(0), b.zero(Type::I8)))),
        (line!(), |b| b.ret(b.load(Type::I64, b.parameter(0)))),
        (line!(), |b| b.jump(b.block())),
        (line!(), |b| [(); 2].iter().for_each(|()| b.unreachable())),
        (line!(), |b| _ = b.stack_slot(8, 3)),
    ];
    for (line, build) in cases {
        let message = misuse(build).to_string();
        assert!(
            message.contains(&format!("builder.rs:{line}:")),
            "{message}"
        );
    }
    assert!(misuse(|_| {}).to_string().contains("a block ends without"));
}

#[test]
fn a_variable_cannot_be_read_where_it_may_have_no_value() {
    let error = misuse(|b| {
        let [skipped, join] = [b.block(), b.block()];
        b.branch(b.trunc(b.parameter(0), Type::BOOL), skipped, join);
        b.enter(skipped);
        let variable = b.variable(b.parameter(0));
        b.jump(join);
        b.enter(join);
        b.ret(b.get(variable));
    });
    assert!(error.to_string().contains("builder.rs:"), "{error}");
}

#[test]
fn handles_from_elsewhere_are_refused() {
    let (mut value, mut block) = (None, None);
    misuse(|b| (value, block) = (Some(b.parameter(0)), Some(b.block())));
    let foreign = ModuleBuilder::new("other").declare("g", &unary()).unwrap();
    let errors = [
        misuse(|b| b.ret(value)),
        misuse(|b| b.enter(block.unwrap())),
        misuse(|b| b.ret(b.call(foreign, &[b.parameter(0)]))),
    ];
    assert!(errors.iter().all(|it| it.to_string().contains("another")));
}

#[test]
fn declarations_must_agree() {
    let module = ModuleBuilder::new("test");
    let function = module.declare("f", &unary()).unwrap();
    assert_eq!(module.declare("f", &unary()).unwrap(), function);
    assert!(module.declare("f", &Signature::new([], Type::I64)).is_err());
    assert!(module.data("f", &[1]).is_err());
    assert!(
        module
            .declare("g", &Signature::new([Type::I8], Type::Void))
            .is_err()
    );
    let define = || module.define(function, |b| b.unreachable());
    assert!(define().is_ok() && define().is_err());
}
