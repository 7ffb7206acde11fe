//! Makes a valid module, as text, from any bytes.
//!
//! A [`Plan`] first settles which types and statements the module favours and which it lacks, since
//! a program with a little of everything seldom has enough of anything to set off a rare case.
//! Each function then reads its own share of the bytes, and ends when they do.
//!
//! Programs end, and they talk to the runtime that [`crate::behaviour`] describes. They may have
//! undefined behaviour, which [`crate::repair`] takes out.

mod calls;
mod checks;
mod control;
mod function;
mod memory;
mod operands;
mod operations;
mod records;
mod types;
mod vectors;

use std::collections::BTreeSet;

use self::calls::Signature;
use self::function::Function;
use self::types::{Lane, OBJECT, POINTER, REFERENCE, Ty, Value, list};
use crate::behaviour::{DATA_WORDS, VARIABLES};
use crate::choices::Choices;

/// What a module has besides ordinary code.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// Every function has a collector, and references among its values.
    pub references: bool,
    /// Every call has a `"deopt"` bundle, and there are guards and deoptimizations.
    pub states: bool,
    /// The fewest functions besides `@main`.
    pub callees: usize,
}

/// A module of any dialect.
pub fn module(data: &[u8]) -> String {
    let mut choices = Choices::new(data);
    let dialect = Dialect {
        references: choices.chance(30),
        states: choices.chance(30),
        callees: 0,
    };
    module_in(dialect, choices)
}

pub fn module_in(dialect: Dialect, mut choices: Choices) -> String {
    let plan = Plan::new(dialect, &mut choices);
    let mut text = plan.prelude(&mut choices);
    let mut shared = Shared::default();
    for index in 0..plan.signatures.len() {
        let choices = choices.share(plan.signatures.len() - index);
        text += &Function::generate(&plan, &mut shared, index, choices);
    }
    text.extend(shared.definitions);
    text
}

type Statement = fn(&mut Function);

/// What a statement needs of the dialect.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    References,
    States,
}

/// Each with its usual weight.
#[rustfmt::skip]
const STATEMENTS: &[(usize, Needs, Statement)] = &[
    (14, Needs::Nothing, |it| it.arithmetic()),
    (4, Needs::Nothing, |it| it.idiom()),
    (3, Needs::Nothing, |it| it.int_intrinsic()),
    (2, Needs::Nothing, |it| it.checked_arithmetic()),
    (4, Needs::Nothing, |it| it.conversion()),
    (5, Needs::Nothing, |it| it.selection()),
    (3, Needs::Nothing, |it| it.float_operation()),
    (4, Needs::Nothing, |it| it.member_operation()),
    (6, Needs::Nothing, |it| it.read()),
    (6, Needs::Nothing, |it| it.write()),
    (2, Needs::Nothing, |it| it.update()),
    (3, Needs::Nothing, |it| it.variable()),
    (6, Needs::Nothing, |it| it.record_operation()),
    (2, Needs::Nothing, |it| it.bulk()),
    (1, Needs::Nothing, |it| it.atomic()),
    (2, Needs::Nothing, |it| it.stack_object()),
    (1, Needs::Nothing, |it| it.address_operation()),
    (1, Needs::Nothing, |it| it.pressure()),
    (5, Needs::Nothing, |it| it.branch()),
    (2, Needs::Nothing, |it| it.switch()),
    (4, Needs::Nothing, |it| it.counted_loop(false)),
    (1, Needs::Nothing, |it| it.irreducible_loop()),
    (2, Needs::Nothing, |it| it.leave()),
    (1, Needs::Nothing, |it| it.assumption()),
    (2, Needs::Nothing, |it| it.catch()),
    (1, Needs::Nothing, |it| it.throw()),
    (5, Needs::Nothing, |it| it.call()),
    (2, Needs::Nothing, |it| it.output()),
    (5, Needs::States, |it| it.check()),
    (3, Needs::States, |it| it.counted_loop(true)),
    (2, Needs::States, |it| it.inspect()),
    (5, Needs::References, |it| it.safepoint()),
    (6, Needs::References, |it| it.reference_operation()),
];

/// What holds for a whole module.
struct Plan {
    dialect: Dialect,
    /// The types that values have, the scalar integers first.
    types: Vec<Ty>,
    ints: usize,
    /// For each of [`STATEMENTS`].
    weights: Vec<usize>,
    /// How many in a hundred operations have flags.
    flag_rate: usize,
    /// Whether addresses are stored in `@escaped`. Otherwise there may be `noalias` and `tail`.
    addresses_escape: bool,
    /// They keep a function from being inlined, so few modules have them.
    has_indirect_branches: bool,
    /// Callees come before their callers, but for recursion. The last is that of `@main`.
    signatures: Vec<Signature>,
}

/// What the functions of a module add to.
#[derive(Default)]
struct Shared {
    /// Declarations of intrinsics, and funnels.
    definitions: BTreeSet<String>,
    called: BTreeSet<usize>,
    /// How many tags and reasons have been given out.
    serial: usize,
}

impl Plan {
    fn new(dialect: Dialect, choices: &mut Choices) -> Self {
        let ints = 1 + choices.below(4);
        let mut types = Vec::from_iter((0..ints).map(|_| Ty::One(int_lane(choices))));
        for _ in 0..choices.pick(&[0, 0, 1, 1, 2, 3]) {
            let lane = |choices: &mut Choices| match choices.below(8) {
                0 => Lane::Double,
                1 => Lane::Float,
                2 | 3 if dialect.references => Lane::Reference,
                4 => types[choices.below(ints)].lane(),
                _ => Lane::Int(choices.pick(&[32, 8, 16, 64])),
            };
            let (first, second) = (lane(choices), lane(choices));
            let fitting =
                (choices.pick(&[128, 128, 64, 256]) / Ty::One(first).width()).clamp(2, 16);
            types.push(match choices.below(8) {
                0 | 1 => Ty::One(choices.pick(&[Lane::Double, Lane::Float])),
                2 => Ty::Pair(first, second),
                3 => Ty::Array(first, 1 + choices.below(3) as u32),
                4 => Ty::Vector(first, 1 + choices.below(4) as u32),
                _ => Ty::Vector(first, fitting),
            });
        }
        let weight = |&(weight, needs, _): &(usize, Needs, Statement)| match needs {
            Needs::Nothing => weight * choices.pick(&[1, 0, 0, 1, 1, 3]),
            Needs::References => weight * choices.pick(&[1, 2]) * usize::from(dialect.references),
            Needs::States => weight * choices.pick(&[1, 0, 1, 3]) * usize::from(dialect.states),
        };
        let weights = STATEMENTS.iter().map(weight).collect();
        let mut plan = Self {
            dialect,
            types,
            ints,
            weights,
            flag_rate: choices.pick(&[20, 0, 60]),
            addresses_escape: choices.chance(30),
            has_indirect_branches: choices.chance(8),
            signatures: Vec::new(),
        };
        for _ in 0..dialect.callees + choices.below(4) {
            // Tail calls, funnels and indirect calls need functions of one type.
            let signature = match !plan.signatures.is_empty() && choices.chance(35) {
                true => choices.pick(&plan.signatures),
                false => Signature::new(&plan, choices),
            };
            plan.signatures.push(signature);
        }
        plan.signatures.push(Signature::of_main());
        plan
    }

    /// A type that can be passed and merged.
    fn any_type(&self, choices: &mut Choices) -> Ty {
        match choices.below(16) {
            15 => OBJECT,
            14 => POINTER,
            13 => types::I1,
            8..=12 if self.dialect.references => REFERENCE,
            _ => choices.pick(&self.types),
        }
    }

    fn prelude(&self, choices: &mut Choices) -> String {
        let mut contents = || {
            let seed = choices.below(256) as i64;
            let word = |index: i64| (seed + index).wrapping_pow((seed + index * 5) as u32 % 13) ^ 9;
            let words = (0..DATA_WORDS as i64).map(|it| Value::int(types::I64, word(it).into()));
            format!("[{DATA_WORDS} x i64] [{}], align 16", list(words))
        };
        let mut text = format!(
            "@{} = dso_local global {}\n@{} = global {}\n@table = internal constant {}\n",
            VARIABLES[0],
            contents(),
            VARIABLES[1],
            contents(),
            contents()
        );
        text += r#"@escaped = internal global ptr @first
@budget = internal global i32 0
@requested = global i8 1
declare void @emit(i64) nounwind willreturn memory(inaccessiblemem: readwrite) "gc-leaf-function"
declare void @inspect()
declare void @collect()
declare ptr addrspace(1) @object(i64)
declare void @raise()
declare i32 @__gcc_personality_v0(...)
"#;
        if self.dialect.references {
            text += "define void @gc.safepoint_poll() {
  %requested = load volatile i8, ptr @requested
  %stop = icmp ne i8 %requested, 0
  br i1 %stop, label %slow, label %done
slow:
  call void @collect()
  br label %done
done:
  ret void
}
";
        }
        text
    }
}

fn int_lane(choices: &mut Choices) -> Lane {
    Lane::Int(match choices.below(10) {
        9 => 1 + choices.below(128) as u32,
        8 => choices.pick(&[128, 1, 24, 48, 96, 128, 33, 7]),
        _ => choices.pick(&[32, 64, 8, 16, 32, 64]),
    })
}
