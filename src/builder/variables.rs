//! Variables. A read that its own block cannot answer gives a placeholder, and once the control flow
//! is complete each placeholder is replaced by the value that reaches it.

use sheaf_core::Origin;
use sheaf_core::ir::{self, Block, Inst, Opcode};
use sheaf_passes::edit::{SsaBuilder, reachable_cfg};
use smallvec::SmallVec;

use super::function::{Checked, Draft, State};
use super::{FunctionBuilder, Owner, Value};

/// A local that can be assigned many times. It becomes SSA values, and takes no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    owner: Owner,
    /// `None` if it came from a misuse.
    index: Option<usize>,
}

/// What has been done with one variable.
pub(super) struct History {
    ty: ir::Type,
    /// In order, so the first is where it was made.
    assignments: SmallVec<(Block, ir::Value), 4>,
    /// The placeholders for its value at the start of blocks.
    reads: SmallVec<(Block, Inst), 4>,
    /// Its value in the block that last touched it. No block is entered twice.
    latest: (Block, ir::Value),
}

impl FunctionBuilder<'_> {
    /// A variable of the type of `initial`. It can be read wherever every path has passed here.
    #[track_caller]
    pub fn variable(&self, initial: Value) -> Variable {
        let index = self.attempt(|state| {
            state.here()?;
            let latest = (state.current, state.value(initial)?);
            let history = History {
                ty: state.type_of(latest.1),
                assignments: SmallVec::inline([latest]),
                reads: SmallVec::new(),
                latest,
            };
            state.variables.push(history);
            Ok(state.variables.len() - 1)
        });
        let owner = self.owner;
        Variable { owner, index }
    }

    /// The value that `variable` has here.
    #[track_caller]
    pub fn get(&self, variable: Variable) -> Value {
        self.produce(|state| {
            let (index, block) = (state.index_of(variable)?, state.current);
            let Draft {
                body, variables, ..
            } = &mut **state;
            let history = &mut variables[index];
            if history.latest.0 != block {
                let placeholder = body.create(Opcode::Placeholder, history.ty, &[]);
                history.reads.push((block, placeholder));
                history.latest = (block, placeholder.into());
            }
            Ok(history.latest.1)
        })
    }

    /// Assigns `value` to `variable`.
    #[track_caller]
    pub fn set(&self, variable: Variable, value: Value) {
        self.attempt(|state| {
            let (index, latest) = (
                state.index_of(variable)?,
                (state.current, state.value(value)?),
            );
            if state.type_of(latest.1) != state.variables[index].ty {
                return Err("the value's type is not the variable's");
            }
            let history = &mut state.variables[index];
            history.assignments.push(latest);
            history.latest = latest;
            Ok(())
        });
    }
}

impl State<'_> {
    fn index_of(&mut self, variable: Variable) -> Checked<usize> {
        self.here()?;
        self.check_owner(variable.owner)?;
        variable.index.ok_or("the variable came from a misuse")
    }

    /// Requires: every block is finished.
    pub fn resolve_variables(&mut self) -> Result<(), (Origin, &'static str)> {
        let module = self.module;
        let Draft {
            body, variables, ..
        } = &mut **self;
        if variables.iter().all(|history| history.reads.is_empty()) {
            return Ok(());
        }
        let cfg = reachable_cfg(body);
        let (dominators, mut ssa) = (cfg.dominators(), SsaBuilder::new(module, &cfg));
        for history in variables {
            let home = history.assignments[0].0;
            let assignments = history.assignments.iter().copied();
            ssa.begin(history.ty, assignments.filter(|it| cfg.is_reachable(it.0)));
            for &(block, read) in history.reads.iter().filter(|it| cfg.is_reachable(it.0)) {
                let has_value = cfg.is_reachable(home) && dominators.dominates(home, block);
                let value = has_value.then(|| ssa.at_start(body, block));
                let Some(value) = value.filter(|&it| body.resolve(it) != read.into()) else {
                    return Err((body.origin(read), "the variable may have no value here"));
                };
                body.replace(read, value);
            }
        }
        body.sweep();
        Ok(())
    }
}
