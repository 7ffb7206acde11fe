//! Allocates random functions, with few registers and every kind of constraint, under the checker.

use bumpalo::Bump;
use sheaf_core::analysis::{Cfg, Dominators};
use sheaf_core::store::{Column, Handle, Span};

use super::{allocate, check};
use crate::Level;
use crate::machine::{
    Allocation, Bank, Block, BlockInfo, Constraint, EdgeInfo, Effects, Flow, Function, Operand,
    Register, RegisterFile, RegisterSet, Role, Traits, VReg,
};

/// The last kind of instruction.
const CALL: usize = 8;

struct Generator {
    state: u64,
    function: Function,
    file: RegisterFile,
    has_safepoints: bool,
    floating: Vec<VReg>,
    /// The values that dominate the next instruction.
    scope: Vec<VReg>,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self
            .state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn bank(&mut self) -> Bank {
        if self.below(4) == 0 {
            Bank::Vector
        } else {
            Bank::General
        }
    }

    fn new_value(&mut self, bank: Bank) -> VReg {
        self.function
            .new_value(bank, if bank == Bank::General { 8 } else { 16 })
    }

    /// A value in scope that passes `test`, more often a recent one.
    fn pick(&mut self, test: impl Fn(&Function, VReg) -> bool) -> Option<VReg> {
        let fitting: Vec<_> = self
            .scope
            .iter()
            .copied()
            .filter(|&it| test(&self.function, it))
            .collect();
        let reach = if self.below(2) == 0 { 4 } else { 1000 }.min(fitting.len());
        (reach > 0).then(|| fitting[fitting.len() - 1 - self.below(reach)])
    }

    fn input(&mut self, bank: Bank) -> VReg {
        let value = self.pick(|function, it| function.values[it].bank == bank);
        value
            .filter(|_| self.below(8) > 0)
            .unwrap_or(self.floating[bank as usize])
    }

    fn use_of(&mut self, bank: Bank, constraint: Constraint) -> Operand {
        Operand::new(self.input(bank), Role::Use, constraint)
    }

    fn instruction(&mut self, kind: usize) {
        let bank = self.bank();
        let fixed = |number| Constraint::Fixed(Register::new(bank, number));
        let result = self.new_value(bank);
        let define = |constraint| Operand::new(result, Role::Def, constraint);
        let mut effects = Effects::default();
        let operands = match kind {
            0 => vec![define(Constraint::Register)],
            1 => {
                effects.traits = Traits::COPY;
                vec![
                    define(Constraint::Register),
                    self.use_of(bank, Constraint::Register),
                ]
            }
            2 | 3 => {
                effects.traits.set(Traits::COMMUTES, self.below(2) == 0);
                let uses = [Constraint::Register, Constraint::Any].map(|it| self.use_of(bank, it));
                vec![define(Constraint::Reuse), uses[0], uses[1]]
            }
            4 => {
                let uses = [Constraint::Register, fixed(1)].map(|it| self.use_of(bank, it));
                vec![define(Constraint::Reuse), uses[0], uses[1]]
            }
            5 => {
                let temporary = Operand::new(self.new_value(bank), Role::EarlyDef, fixed(2));
                let uses = [fixed(0), Constraint::Any].map(|it| self.use_of(bank, it));
                vec![define(fixed(0)), temporary, uses[0], uses[1]]
            }
            6 => {
                let late = Operand::new(self.input(bank), Role::LateUse, Constraint::Register);
                let early = Operand::new(result, Role::EarlyDef, Constraint::Register);
                vec![early, late, self.use_of(bank, Constraint::Register)]
            }
            7 if bank == Bank::General => {
                let source = self.pick(|function, it| function.values[it].base.is_some());
                let base = source
                    .filter(|_| self.below(2) == 0)
                    .and_then(|it| self.function.values[it].base);
                self.function.values[result].base = base.or(Some(result));
                let read = source.map(|it| Operand::new(it, Role::Use, Constraint::Register));
                [define(Constraint::Register)]
                    .into_iter()
                    .chain(read)
                    .collect()
            }
            _ => {
                effects.clobbers = RegisterSet::ALL - self.file.callee_saved;
                let is_safepoint = self.below(2) == 0 && self.has_safepoints;
                effects.traits.set(Traits::SAFEPOINT, is_safepoint);
                let mut operands = vec![define(fixed(0)), self.use_of(bank, Constraint::Any)];
                for number in 0..self.below(4) as u8 {
                    operands.push(self.use_of(bank, fixed(number)));
                    let constraint = [Constraint::Slot, Constraint::Root][self.below(2)];
                    let state = self.pick(|_, _| true);
                    operands.extend(state.map(|it| Operand::new(it, Role::Use, constraint)));
                }
                operands
            }
        };
        self.function.push(&operands, effects);
        self.scope.push(result);
    }

    /// Only the first edge passes on the result.
    fn invoke(&mut self) {
        self.instruction(CALL);
        let effects = Effects {
            traits: Traits::UNWINDS,
            ..Effects::default()
        };
        self.function.push(&[], effects);
    }

    fn edge(&mut self, target: Block) {
        let banks: Vec<_> = self
            .function
            .parameters(target)
            .iter()
            .map(|&it| self.function.values[it].bank)
            .collect();
        let arguments: Vec<_> = banks.into_iter().map(|bank| self.input(bank)).collect();
        let arguments = Span::append(&mut self.function.value_lists, arguments);
        let weight = [None, None, Some(0.0001), Some(9.0)][self.below(4)];
        self.function.edges.push(EdgeInfo {
            is_unlikely: false,
            target,
            arguments,
            weight,
        });
    }

    fn blocks(&mut self) {
        let count = 2 + self.below(14);
        let mut targets = Column::<Block, Vec<Block>>::default();
        for index in 0..count {
            let mut list: Vec<_> = (0..self.below(3))
                .map(|_| 1 + self.below(count - 1))
                .collect();
            list.extend(Some(index + 1).filter(|&next| next < count && self.below(5) > 0));
            targets.push(list.into_iter().map(Block::new).collect());
            let parameter_count = if index == 0 {
                0
            } else {
                self.below(3) * self.below(6)
            };
            let banks: Vec<_> = (0..parameter_count).map(|_| self.bank()).collect();
            let parameters: Vec<_> = banks.into_iter().map(|bank| self.new_value(bank)).collect();
            let parameters = Span::append(&mut self.function.value_lists, parameters);
            self.function.blocks.push(BlockInfo {
                parameters,
                ..BlockInfo::default()
            });
        }
        let cfg = Cfg::from_successors(count, Block::at(0), |block| targets[block].iter().copied());
        let dominators = Dominators::new(&cfg);
        let mut scopes = Column::<Block, Vec<VReg>>::filled(count, Vec::new());
        for &block in cfg.order() {
            self.scope = dominators
                .parent(block)
                .map_or_default(|it| scopes[it].clone());
            self.scope
                .extend_from_slice(self.function.parameters(block));
            let (first_inst, first_edge) = (self.function.effects.len(), self.function.edges.len());
            for _ in 0..self.below(9) {
                let kind = self.below(CALL + 1);
                self.instruction(kind);
            }
            let is_pad =
                |it| cfg.predecessors(it).len() == 1 && self.function.parameters(it).is_empty();
            if matches!(targets[block][..], [_, pad] if is_pad(pad)) {
                self.invoke();
            } else {
                let condition = self.use_of(Bank::General, Constraint::Register);
                self.function.push(&[condition], Effects::default());
            }
            targets[block].iter().for_each(|&target| self.edge(target));
            self.function.blocks[block].insts = Span::new(first_inst..self.function.effects.len());
            self.function.blocks[block].edges = Span::new(first_edge..self.function.edges.len());
            if self
                .function
                .effects
                .values()
                .last()
                .is_some_and(|it| it.traits.contains(Traits::UNWINDS))
            {
                self.scope.pop();
            }
            scopes[block] = self.scope.clone();
        }
    }
}

fn allocate_random(seed: u64, level: Level) -> (Function, Flow, RegisterFile, Allocation) {
    let size = 6 + (seed % 10) as u8;
    let registers = |numbers: std::ops::Range<u8>| {
        let both = numbers
            .flat_map(|it| [Bank::General, Bank::Vector].map(|bank| Register::new(bank, it)));
        both.fold(RegisterSet::EMPTY, RegisterSet::with)
    };
    let file = RegisterFile {
        allocatable: registers(0..size),
        callee_saved: registers(size.max(9) - 4..size),
    };
    let root_registers = if seed.is_multiple_of(3) {
        file.callee_saved
    } else {
        RegisterSet::EMPTY
    };
    let function = Function {
        root_registers,
        ..Function::default()
    };
    let mut generator = Generator {
        state: seed,
        function,
        file,
        // With these, the quick level needs exact liveness too.
        has_safepoints: level == Level::Optimize || seed.is_multiple_of(4),
        floating: Vec::new(),
        scope: Vec::new(),
    };
    for bank in [Bank::General, Bank::Vector] {
        let value = generator.new_value(bank);
        let definition = Operand::new(value, Role::Def, Constraint::Register);
        generator.function.values[value].recipe =
            Some(generator.function.push(&[definition], Effects::default()));
        generator.floating.push(value);
    }
    generator.blocks();
    let mut function = generator.function;
    let flow = Flow::new(&function, level);
    let allocation = allocate(&mut function, &flow, file, level, &Bump::new());
    (function, flow, file, allocation)
}

#[test]
fn random_functions_pass_the_checker() {
    for level in [Level::Quick, Level::Optimize] {
        // The last has a value outside its shelter when a call unwinds.
        for seed in (0..1500).chain([5402]) {
            let (function, flow, file, allocation) = allocate_random(seed, level);
            if let Err(violation) = check(&function, &flow, file, &allocation) {
                panic!("seed {seed} at {level:?}: {violation}");
            }
        }
    }
}

/// How many of a hundred allocations the checker rejects after `damage`.
fn rejected_after(damage: fn(&mut Allocation)) -> usize {
    let is_rejected = |&seed: &u64| {
        let (function, flow, file, mut allocation) = allocate_random(seed, Level::Optimize);
        damage(&mut allocation);
        check(&function, &flow, file, &allocation).is_err()
    };
    (0..100).filter(is_rejected).count()
}

#[test]
fn the_checker_notices_missing_moves_and_roots() {
    assert!(rejected_after(|it| it.edge_moves.values_mut().fill(Span::default())) > 50);
    assert!(rejected_after(|it| it.inst_moves.values_mut().fill(Span::default())) > 50);
    assert!(rejected_after(|it| it.inst_roots.clear()) > 10);
}
