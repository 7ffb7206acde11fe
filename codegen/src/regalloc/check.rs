//! Proves an allocation right by running it on symbols.
//!
//! Each place holds a set of values, and where paths meet only what holds on all of them remains. Every
//! use must then find its value. At a safepoint, references vanish from all places but those that
//! the stack map lists together with their bases, so a live reference that the map lacks is caught at
//! its next use.
//!
//! It shares nothing with the allocator, and is meant for tests and debugging: it is not fast.

use std::collections::BTreeMap;

use sheaf_core::store::{Column, Handle};
use smallvec::SmallVec;

use crate::machine::{
    Allocation, Block, Constraint, Edge, Flow, Function, Location, MachineInst, Move, Operand,
    Register, RegisterFile, Role, Source, Traits, VReg,
};

/// A way in which an allocation is wrong.
#[derive(Debug)]
pub struct Violation {
    pub block: Block,
    pub inst: MachineInst,
    pub problem: String,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:?} of {:?}: {}", self.inst, self.block, self.problem)
    }
}

type Values = SmallVec<VReg, 4>;

/// What each register, and then each slot, surely holds.
#[derive(Clone, Default, PartialEq)]
struct Places(BTreeMap<usize, Values>);

impl Places {
    fn key(location: Location) -> usize {
        match location {
            Location::Register(register) => register.index(),
            Location::Slot(slot) => Register::COUNT + slot.index(),
        }
    }

    fn get(&self, location: Location) -> &[VReg] {
        self.0
            .get(&Self::key(location))
            .map_or(&[], |values| values)
    }

    fn set(&mut self, location: Location, values: &[VReg]) {
        self.0.insert(Self::key(location), values.into());
    }

    fn retain(&mut self, mut keep: impl FnMut(usize, VReg) -> bool) {
        self.0.retain(|&key, values| {
            values.retain(|value| keep(key, *value));
            !values.is_empty()
        });
    }
}

struct Checker<'a> {
    function: &'a Function,
    allocation: &'a Allocation,
    file: RegisterFile,
    /// The floating value of each recipe.
    floating: BTreeMap<MachineInst, VReg>,
}

pub fn check(
    function: &Function,
    flow: &Flow,
    file: RegisterFile,
    allocation: &Allocation,
) -> Result<(), Violation> {
    let recipes = function
        .values
        .iter()
        .filter_map(|(value, info)| Some((info.recipe?, value)));
    let checker = Checker {
        function,
        allocation,
        file,
        floating: recipes.collect(),
    };
    let mut entries: Column<Block, Option<Places>> = Column::filled(function.blocks.len(), None);
    let mut is_stale = Column::filled(function.blocks.len(), true);
    entries[flow.order()[0]] = Some(Places::default());

    // The sets only shrink, so a use that fails on the way would fail at the fixed point too.
    while flow.order().iter().any(|&block| is_stale[block]) {
        for &block in flow.order() {
            if !std::mem::take(&mut is_stale[block]) {
                continue;
            }
            let mut places = entries[block].clone().expect("a predecessor came first");
            let mut unwinding = None;
            for inst in function.insts(block) {
                if function.effects[inst].traits.contains(Traits::UNWINDS) {
                    unwinding = Some(places.clone());
                }
                checker
                    .step(&mut places, inst)
                    .map_err(|problem| Violation {
                        block,
                        inst,
                        problem,
                    })?;
            }
            let inst = function.insts(block).next_back().expect("a terminator");
            for (index, edge) in function.edges(block).enumerate() {
                let mut arriving = unwinding
                    .take_if(|_| index == 1)
                    .unwrap_or_else(|| places.clone());
                checker
                    .follow(&mut arriving, edge)
                    .map_err(|problem| Violation {
                        block,
                        inst,
                        problem,
                    })?;
                let target = function.edges[edge].target;
                if let Some(known) = &entries[target] {
                    let mut common = known.clone();
                    common.retain(|key, value| {
                        arriving.0.get(&key).is_some_and(|it| it.contains(&value))
                    });
                    arriving = common;
                }
                is_stale[target] |= entries[target].as_ref() != Some(&arriving);
                entries[target] = Some(arriving);
            }
        }
    }
    Ok(())
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

impl Checker<'_> {
    fn step(&self, places: &mut Places, inst: MachineInst) -> Result<(), String> {
        let (operands, effects) = (self.function.operands(inst), self.function.effects[inst]);
        self.run_moves(places, self.allocation.moves_before(inst))?;
        for &operand in operands {
            self.check_constraint(operand, operands, effects.traits)?;
        }
        let with_role = |role| operands.iter().filter(move |operand| operand.role == role);
        let define = |places: &mut Places, role| {
            with_role(role).for_each(|&it| places.set(self.allocation.location(it), &[it.value]));
        };
        let read = |places: &Places, role| {
            with_role(role).try_for_each(|&operand| {
                let location = self.allocation.location(operand);
                require(places.get(location).contains(&operand.value), || {
                    format!(
                        "{location:?} holds {:?}, not {:?}",
                        places.get(location),
                        operand.value
                    )
                })
            })
        };

        define(places, Role::EarlyDef);
        read(places, Role::Use)?;
        for register in effects.clobbers.iter() {
            places.0.remove(&register.index());
        }
        define(places, Role::EarlyDef);
        define(places, Role::Def);
        read(places, Role::LateUse)?;

        for &root in operands
            .iter()
            .filter(|operand| operand.constraint == Constraint::Root)
        {
            let slot = Places::key(self.allocation.location(root));
            places.retain(|key, value| (key == slot) == (value == root.value));
        }
        if effects.traits.contains(Traits::SAFEPOINT) {
            self.collect(places, inst)?;
        }
        let mut results = operands.iter().filter(|operand| !operand.is_use());
        results.try_for_each(|&result| {
            let holds = places.get(self.allocation.location(result)) == [result.value];
            require(holds, || {
                format!("{:?} shares its register with another result", result.value)
            })
        })
    }

    /// Does what a moving collector would.
    fn collect(&self, places: &mut Places, inst: MachineInst) -> Result<(), String> {
        let base_of = |value: VReg| self.function.values[value].base;
        let mut updated = BTreeMap::new();
        for root in self.allocation.roots(inst) {
            let bases = places.get(root.base);
            let is_allowed = !matches!(root.derived, Location::Register(it) if !self.function.root_registers.contains(it));
            require(is_allowed, || format!("{root:?} is in a register"))?;
            let has_base = |&value: &VReg| base_of(value).is_some_and(|base| bases.contains(&base));
            let survivors: Values = places
                .get(root.derived)
                .iter()
                .copied()
                .filter(has_base)
                .collect();
            require(!survivors.is_empty(), || {
                format!("{root:?} is no reference with its base")
            })?;
            let is_new = updated
                .insert(Places::key(root.derived), survivors)
                .is_none();
            require(is_new, || format!("{root:?} is listed twice"))?;
        }
        let operands = self.function.operands(inst);
        for &state in operands
            .iter()
            .filter(|operand| operand.constraint == Constraint::Slot)
        {
            let is_listed = updated.contains_key(&Places::key(self.allocation.location(state)));
            require(is_listed || base_of(state.value).is_none(), || {
                format!("{:?} is in the state but is no root", state.value)
            })?;
        }
        let is_result = |value| operands.iter().any(|it| !it.is_use() && it.value == value);
        places.retain(|_, value| base_of(value).is_none() || is_result(value));
        places.0.extend(updated);
        Ok(())
    }

    fn check_constraint(
        &self,
        operand: Operand,
        all: &[Operand],
        traits: Traits,
    ) -> Result<(), String> {
        let bank = self.function.values[operand.value].bank;
        let is_met = match (operand.constraint, operand.register) {
            (Constraint::Fixed(wanted), register) => register == Some(wanted),
            (Constraint::Any | Constraint::Slot | Constraint::Root, None) => {
                self.allocation.slots[operand.value].is_some()
            }
            (Constraint::Slot | Constraint::Root, Some(_)) | (_, None) => false,
            (_, Some(register))
                if !(self.file.allocatable & bank.registers()).contains(register) =>
            {
                false
            }
            (Constraint::Reuse, register) => {
                let sharing = all
                    .iter()
                    .filter(|it| it.is_use())
                    .position(|it| it.register == register);
                sharing.is_none_or(|index| {
                    index == 0 || index == 1 && traits.contains(Traits::COMMUTES)
                })
            }
            (Constraint::Register | Constraint::Any, Some(_)) => true,
        };
        let is_saved = operand
            .register
            .is_none_or(|it| self.allocation.used.contains(it));
        require(is_met && is_saved, || format!("{operand:?} is misplaced"))
    }

    fn run_moves(&self, places: &mut Places, moves: &[Move]) -> Result<(), String> {
        for &step in moves {
            let (values, from): (Values, _) = match step.from {
                Source::Location(from) => (places.get(from).into(), Some(from)),
                Source::Recipe(recipe) => ([self.floating[&recipe]][..].into(), None),
            };
            let is_possible = match (from, step.to) {
                (_, Location::Register(to)) => self.allocation.used.contains(to),
                (Some(Location::Register(_)), Location::Slot(slot)) => {
                    self.allocation.slot_bytes[slot] >= self.function.values[step.value].bytes
                }
                _ => false,
            };
            require(is_possible, || format!("{step:?} cannot be done"))?;
            places.set(step.to, &values);
        }
        Ok(())
    }

    /// Runs an edge's moves, and gives each argument the name of its parameter too.
    fn follow(&self, places: &mut Places, edge: Edge) -> Result<(), String> {
        self.run_moves(places, self.allocation.moves_on(edge))?;
        let parameters = self.function.parameters(self.function.edges[edge].target);
        let pairs = self.function.arguments(edge).iter().zip(parameters);
        for values in places.0.values_mut() {
            let named = pairs
                .clone()
                .filter(|(argument, _)| values.contains(argument));
            let names: Values = named.map(|(_, &parameter)| parameter).collect();
            values.retain(|value| !parameters.contains(value));
            values.extend(names);
        }
        Ok(())
    }
}
