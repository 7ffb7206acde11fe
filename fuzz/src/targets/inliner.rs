//! After inlining, alone or with other passes, a module verifies and behaves as before. That
//! includes the state that each deoptimization and each look at the stack finds.

use sheaf::Level;

use crate::choices::Choices;
use crate::generate::Dialect;
use crate::trial::{Case, Passes, Settings, Trial, some_optimizations};

pub fn check(data: &[u8]) {
    case(data).check();
}

pub fn case(data: &[u8]) -> Case {
    let mut choices = Choices::new(data);
    let dialect = Dialect {
        references: choices.chance(20),
        states: !choices.chance(35),
        callees: 1,
    };
    let inliner = choices.pick(&["inline", "inline-marked", "always-inline", "inline"]);
    let ways = [
        Passes::List(inliner.into()),
        Passes::List(some_optimizations(&mut choices) + "verify"),
        Passes::Standard(Level::Optimize),
    ];
    let trials = ways.map(|passes| Trial {
        passes,
        code: None,
        settings: Settings::new(&mut choices),
    });
    Case::new(dialect, trials.into(), choices)
}
