//! Machine code agrees with the reference, and its allocation passes the checker.

use sheaf::Level;

use crate::choices::Choices;
use crate::generate::Dialect;
use crate::trial::{Case, LOWER_GUARDS, Passes, Settings, Trial, some_optimizations};

pub fn check(data: &[u8]) {
    case(data).check();
}

pub fn case(data: &[u8]) -> Case {
    let mut choices = Choices::new(data);
    let dialect = Dialect {
        references: false,
        states: choices.chance(15),
        callees: 0,
    };
    let some = Passes::List(some_optimizations(&mut choices) + LOWER_GUARDS);
    let level = choices.pick(&[Level::Optimize, Level::Quick]);
    let ways = [
        (Passes::List(LOWER_GUARDS.into()), Level::Quick),
        (Passes::List(LOWER_GUARDS.into()), Level::Optimize),
        (Passes::Standard(Level::Optimize), Level::Optimize),
        (choices.pick(&[some, Passes::Light]), level),
    ];
    let trials = ways.map(|(passes, level)| Trial {
        passes,
        code: Some(level),
        settings: Settings::new(&mut choices),
    });
    Case::new(dialect, trials.into(), choices)
}
