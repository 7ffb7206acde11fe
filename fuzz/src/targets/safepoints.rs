//! A collector that moves every object at every safepoint changes no result.
//!
//! Explicit statepoints are interpreted and also compiled. In `sheaf compile` the back end finds
//! the live references itself, so there only machine code can tell.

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
        references: true,
        states: choices.chance(40),
        callees: 0,
    };
    let some = some_optimizations(&mut choices);
    let before = choices.pick(&["", &some, "default<O2>,"]);
    let polls = choices.pick(&["place-safepoints", "place-polls"]);
    let explicit = Passes::List(format!(
        "{before}{LOWER_GUARDS},{polls},rewrite-statepoints-for-gc,verify<safepoint-ir>"
    ));
    let [first, second] = [(); 2].map(|()| choices.pick(&[Level::Optimize, Level::Quick]));
    let ways = [
        (explicit.clone(), None),
        (explicit, Some(first)),
        (Passes::Standard(Level::Quick), Some(second)),
        (Passes::Standard(Level::Optimize), Some(Level::Optimize)),
    ];
    let trials = ways.map(|(passes, code)| Trial {
        passes,
        code,
        settings: Settings::new(&mut choices),
    });
    Case::new(dialect, trials.into(), choices)
}
