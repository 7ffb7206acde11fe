//! Assembly statements: gives each operand a place that its constraint allows.
//!
//! Where every operand may be in any register of its bank, the allocator chooses. Other statements
//! want more than its constraints can say, so their registers are chosen here.

use std::fmt::Write;

use sheaf_core::ir::{AttributeKind, Constant, InlineAssembly, Inst, Type, Value};
use sheaf_core::{Error, ErrorKind, Result};

use super::control::Unwind;
use super::{Parts, Selector};
use crate::assembly::text::normalize;
use crate::code::RelocationKind;
use crate::machine::{Bank, Constraint, Operand, RegisterSet, Role, VReg};
use crate::x64::assembly::constraints::{Choice, Constraints, Direction, FIRST_FOUR, OperandRule};
use crate::x64::assembly::registers::{self, Wish};
use crate::x64::assembly::{Argument, Statement};
use crate::x64::builder::defined_in;
use crate::x64::convention::SYSTEM_V;
use crate::x64::instruction::{Address, Anchor, Condition};
use crate::x64::registers::{RBP, RSP};
use crate::x64::table::Op;

/// An operand of the statement, with the choice that was made for it.
struct Item<'r> {
    rule: &'r OperandRule,
    choice: Choice,
    /// What the call passes for it: its value, or its address.
    passed: Option<Value>,
    ty: Type,
}

/// Where an output is once the statement has run.
#[derive(Clone, Copy)]
enum Outcome {
    Register(VReg),
    Flag(VReg),
    Memory(Address),
}

/// The machine instruction while it is put together.
#[derive(Default)]
struct Draft {
    wishes: Vec<Wish>,
    statement: Statement,
    /// Templates of Sheaf's own, which go before and after the user's.
    before: String,
    after: String,
}

impl Draft {
    fn add(&mut self, value: VReg, role: Role, allowed: RegisterSet) -> usize {
        self.wishes.push(Wish {
            operand: Operand::new(value, role, Constraint::Register),
            allowed,
            tied: None,
        });
        self.wishes.len() - 1
    }

    fn memory(&mut self, address: Address) -> Argument {
        let first = self.wishes.len();
        for value in address.base.into_iter().chain(address.index) {
            self.add(value, Role::Use, Bank::General.registers());
        }
        Argument::Memory {
            memory: address.memory,
            first,
        }
    }

    /// Adds an argument for Sheaf's own templates, and returns its number.
    fn extra(&mut self, argument: Argument) -> usize {
        self.statement.arguments.push(argument);
        self.statement.arguments.len() - 1
    }
}

impl<'a> Selector<'a> {
    pub(super) fn assembly_of(&self, call: Inst) -> Option<&'a InlineAssembly> {
        match self.module.interned(self.body.callee(call))? {
            Constant::Assembly(assembly) => Some(assembly),
            _ => None,
        }
    }

    /// A `callbr`. Its labels lead to the end of the statement, each with its number in a register,
    /// so that the outputs reach every successor through ordinary branches.
    pub(super) fn assembly_branch(&mut self, inst: Inst) -> Result<()> {
        let assembly = self
            .assembly_of(inst)
            .ok_or_else(|| self.unsupported("this `callbr`"))?;
        let successors = self.body.successors(self.current);
        let edges: Vec<_> = successors
            .map(|it| self.weighed_edge_to(it.into()))
            .collect();
        if let Some(taken) = self.assembly(inst, assembly, None)? {
            for (label, &edge) in (0..).zip(&edges[1..]) {
                let next = self.block();
                let onward = self.edge(next, &[], None);
                self.single(Op::CmpImmediate.of(4).with(label), taken);
                self.branch(Condition::Equal, edge, onward);
                self.enter(next);
            }
        }
        self.jump(edges[0]);
        Ok(())
    }

    /// Writes a statement. If it may jump to a label, the result is the number of that label, or
    /// else the count of labels.
    pub(super) fn assembly(
        &mut self,
        call: Inst,
        assembly: &InlineAssembly,
        unwind: Option<&Unwind>,
    ) -> Result<Option<VReg>> {
        let text = String::from_utf8_lossy(&assembly.constraints);
        let alternatives: Vec<_> = Constraints::alternatives(&text).collect();
        let suitable = alternatives.iter().find(|it| self.items(call, it).is_ok());
        let constraints = suitable.unwrap_or(&alternatives[0]);
        let items = self.items(call, constraints)?;
        let is_blank = normalize(&assembly.template).is_empty();
        let mut draft = Draft::default();
        draft.statement.arguments = vec![Argument::Number(0); items.len()];
        let taken = self.add_labels(&mut draft, &items, is_blank);
        let mut outcomes = self.add_outputs(&mut draft, &items);
        self.add_inputs(&mut draft, &items)?;
        self.add_floats(
            &mut draft,
            &items,
            constraints.float_clobbers,
            &mut outcomes,
        )?;
        for (index, &argument) in draft.statement.arguments.iter().enumerate() {
            if let Argument::Register { operand, .. } = argument
                && Statement::wants_high_byte(&assembly.template, index)
            {
                draft.wishes[operand].allowed &= FIRST_FOUR;
            }
        }

        let parts = [
            (draft.before.as_bytes(), false),
            (&assembly.template, assembly.is_intel_dialect),
            (draft.after.as_bytes(), false),
        ];
        let has_text = !is_blank || !draft.before.is_empty() || !draft.after.is_empty();
        for (template, is_intel) in parts.into_iter().filter(|_| has_text) {
            let appended = draft.statement.append(template, is_intel);
            appended.map_err(|why| self.error(ErrorKind::Malformed, why))?;
        }
        let mut clobbers = constraints.clobbers - RSP;
        let mut operands = registers::choose(draft.wishes, clobbers).ok_or_else(|| {
            self.unsupported("an assembly statement that needs more registers than there are")
        })?;
        if clobbers.contains(RBP) {
            // A temporary, so that the frame gets to object if it needs the register.
            operands.push(defined_in(self.value(Bank::General, 8), RBP));
        }
        if unwind.is_some() {
            clobbers |= RegisterSet::ALL - SYSTEM_V.preserved - RSP;
        }
        let number = self.plan.statements.len() as i32;
        self.emit(Op::Assembly.of(0).with(number), &operands, None, &[]);
        self.last_effects().clobbers = clobbers;
        self.plan.statements.push(draft.statement);
        let frame = &mut self.plan.frame;
        frame.clobbered |= clobbers;
        // The text may push or call.
        frame.may_use_red_zone &= is_blank;
        frame.makes_calls |= !is_blank && (assembly.aligns_stack || assembly.may_unwind);
        if let Some(unwind) = unwind {
            self.split_after_call(unwind, |_| {});
        }
        self.take_outputs(call, &items, outcomes);
        Ok(taken)
    }

    fn refuse_operand(&self, rule: &OperandRule) -> Error {
        let constraint = rule.text.escape_debug();
        self.unsupported(format_args!(
            "this operand for the assembly constraint `{constraint}`"
        ))
    }

    fn items<'r>(&self, call: Inst, constraints: &'r Constraints) -> Result<Vec<Item<'r>>> {
        let (module, body) = (self.module, self.body);
        let rules = &constraints.operands;
        let mut arguments = body.arguments(call).iter().copied().enumerate();
        let mut results = self.part_types(body.ty(call)).into_iter();
        let mut items = Vec::with_capacity(rules.len());
        for (index, rule) in rules.iter().enumerate() {
            let (passed, ty) = match rule.direction {
                Direction::Label => (None, Some(Type::PTR)),
                _ if rule.is_output() && !rule.is_indirect => (None, results.next()),
                _ => {
                    let (position, value) =
                        arguments.next().ok_or_else(|| self.refuse_operand(rule))?;
                    let sets = module.argument_attributes(body, call, position);
                    let pointee = module.attributes.ty(sets[0], AttributeKind::ElementType);
                    let ty = pointee
                        .filter(|_| rule.is_indirect)
                        .unwrap_or(self.type_of(value));
                    (Some(value), Some(ty))
                }
            };
            let is_tied = rules
                .iter()
                .any(|it| it.choices.contains(&Choice::Tied(index)));
            let choice = ty.and_then(|ty| self.choose_place(rule, passed, ty, is_tied));
            let (choice, ty) = choice.zip(ty).ok_or_else(|| self.refuse_operand(rule))?;
            items.push(Item {
                rule,
                choice,
                passed,
                ty,
            });
        }
        for index in 0..items.len() {
            // An input that is tied to an output in memory is that memory.
            if let Choice::Tied(output) = items[index].choice
                && items.get(output).is_some_and(|it| {
                    it.choice == Choice::Memory && it.passed == items[index].passed
                })
            {
                items[index].choice = Choice::Memory;
            }
        }
        match results.next() {
            Some(_) => Err(self.unsupported("an assembly output that takes several registers")),
            None => Ok(items),
        }
    }

    /// The cheapest of the choices that suit the operand.
    fn choose_place(
        &self,
        rule: &OperandRule,
        passed: Option<Value>,
        ty: Type,
        is_tied: bool,
    ) -> Option<Choice> {
        let types = &self.module.types;
        let size = types.layout(ty).map_or(0, |layout| layout.size);
        let is_scalar = !types.is_aggregate(ty) && size.is_power_of_two() && size <= 32;
        let constant = passed.filter(|it| it.is_constant() && !rule.is_indirect);
        let address = constant.and_then(|it| crate::constants::evaluate(self.module, it));
        let cost = |choice: &Choice| match choice {
            _ if rule.direction == Direction::Label => Some(0),
            Choice::Number(range) => {
                let signed = i64::try_from(address?.as_number()?).ok()?;
                let unsigned = self
                    .module
                    .as_unsigned(constant?)
                    .map_or(signed, |it| it as i64);
                (range.contains(&signed) || range.contains(&unsigned)).then_some(0)
            }
            Choice::Symbol => address
                .filter(|it| it.plus.is_some() && it.minus.is_none())
                .map(|_| {
                    // Position-independent code has no use for an address as an immediate.
                    if self.settings.relocation_model == crate::RelocationModel::Static {
                        0
                    } else {
                        5
                    }
                }),
            Choice::Registers(registers) => {
                let bank = registers.first()?.bank();
                let fits = is_scalar && (bank == Bank::Vector || size <= 8);
                fits.then(|| if bank == self.class(ty).0 { 2 } else { 3 })
            }
            Choice::Memory if rule.is_indirect => Some(if is_tied { 4 } else { 1 }),
            Choice::Memory => is_scalar.then_some(4),
            Choice::Float(_) => matches!(ty, Type::FLOAT | Type::DOUBLE | Type::FP80).then_some(2),
            Choice::Flag(_) => (rule.is_output() && is_scalar && size <= 8).then_some(0),
            Choice::Address => (!rule.is_output() && is_scalar && size <= 8).then_some(2),
            Choice::Tied(_) => (!rule.is_output() && (is_scalar || rule.is_indirect)).then_some(0),
        };
        let suitable = rule
            .choices
            .iter()
            .filter_map(|choice| Some((cost(choice)?, choice)));
        suitable
            .min_by_key(|&(cost, _)| cost)
            .map(|(_, choice)| choice.clone())
    }

    fn add_labels(&mut self, draft: &mut Draft, items: &[Item], is_blank: bool) -> Option<VReg> {
        let is_label = |&index: &usize| items[index].rule.direction == Direction::Label;
        let labels: Vec<_> = (0..items.len()).filter(is_label).collect();
        if labels.is_empty() || is_blank {
            return None;
        }
        let taken = self.value(Bank::General, 4);
        let operand = draft.add(taken, Role::EarlyDef, Bank::General.registers());
        let counter = draft.extra(Argument::Register { operand, bytes: 4 });
        draft.before = format!("mov $$0, ${counter}\n");
        for &label in labels.iter().rev() {
            draft.statement.arguments[label] = Argument::Label(label);
            // Unlike an addition, this leaves the flags for the outputs that want them.
            _ = writeln!(
                draft.after,
                "lea 1(${{{counter}:q}}), ${counter}\n${label}:"
            );
        }
        Some(taken)
    }

    fn add_outputs(&mut self, draft: &mut Draft, items: &[Item]) -> Vec<Option<Outcome>> {
        let mut outcomes = vec![None; items.len()];
        for (index, item) in items
            .iter()
            .enumerate()
            .filter(|(_, it)| it.rule.is_output())
        {
            let bytes = self.class(item.ty).1;
            match &item.choice {
                Choice::Registers(allowed) => {
                    let bank = allowed.first().map_or(Bank::General, |it| it.bank());
                    let value = self.value(bank, bytes);
                    let is_early = item.rule.direction == Direction::EarlyOutput;
                    let operand = draft.add(
                        value,
                        if is_early { Role::EarlyDef } else { Role::Def },
                        *allowed,
                    );
                    draft.statement.arguments[index] = Argument::Register { operand, bytes };
                    outcomes[index] = Some(Outcome::Register(value));
                }
                Choice::Flag(condition) => {
                    let value = self.value(Bank::General, 4);
                    let operand = draft.add(value, Role::Def, Bank::General.registers());
                    draft.statement.arguments[index] = Argument::Register { operand, bytes: 1 };
                    _ = writeln!(draft.after, "set{condition} ${index}");
                    outcomes[index] = Some(Outcome::Flag(value));
                }
                _ => {}
            }
        }
        outcomes
    }

    /// Adds all that the statement reads outside of the x87 stack, addresses of outputs included.
    fn add_inputs(&mut self, draft: &mut Draft, items: &[Item]) -> Result<()> {
        // The allocator can tie an output to the first use only.
        let mut order: Vec<_> = items.iter().enumerate().collect();
        order.sort_by_key(|(_, item)| !matches!(item.choice, Choice::Tied(_)));
        for (index, item) in order {
            let bytes = self.class(item.ty).1;
            let is_input = item.rule.direction == Direction::Input;
            draft.statement.arguments[index] = match (&item.choice, item.passed) {
                (&Choice::Tied(output), _) => match (
                    items.get(output).map(|it| &it.choice),
                    draft.statement.arguments.get(output),
                ) {
                    (Some(Choice::Float(_)), _) => continue,
                    (
                        Some(&Choice::Registers(allowed)),
                        Some(&Argument::Register { operand: tied, .. }),
                    ) if items[output].rule.is_output() => {
                        let value = self.item_register(item, allowed);
                        let operand = draft.add(value, Role::Use, allowed);
                        draft.wishes[tied].tied = Some(operand);
                        Argument::Register {
                            operand: tied,
                            bytes,
                        }
                    }
                    _ => return Err(self.refuse_operand(item.rule)),
                },
                (&Choice::Registers(allowed), _) if is_input => {
                    let value = self.item_register(item, allowed);
                    let operand = draft.add(value, Role::Use, allowed);
                    Argument::Register { operand, bytes }
                }
                (Choice::Memory, Some(pointer)) if item.rule.is_indirect => {
                    draft.memory(self.plain_address(pointer))
                }
                (Choice::Memory, Some(_)) => draft.memory(self.spill(item)),
                (Choice::Memory, None) => return Err(self.refuse_operand(item.rule)),
                (Choice::Address, Some(pointer)) => draft.memory(self.plain_address(pointer)),
                (Choice::Number(range), Some(value)) => {
                    let number = if value == Value::TRUE {
                        1
                    } else {
                        self.symbol_and_offset(value).1
                    };
                    let unsigned = self
                        .module
                        .as_unsigned(value)
                        .filter(|_| !range.contains(&number));
                    Argument::Number(unsigned.map_or(number, |it| it as i64))
                }
                (Choice::Symbol, Some(value)) => match self.symbol_and_offset(value) {
                    (Some(target), offset) => Argument::Symbol(target, offset),
                    (None, number) => Argument::Number(number),
                },
                _ => continue,
            };
        }
        Ok(())
    }

    /// An address that a template can spell without knowing how symbols are reached.
    fn plain_address(&mut self, pointer: Value) -> Address {
        let address = self.address(pointer);
        match address.memory.anchor {
            Anchor::Symbol(symbol) if self.symbol_kind(symbol) != RelocationKind::Relative32 => {
                Address::of(self.locate(address)).in_segment(address.memory.segment)
            }
            _ => address,
        }
    }

    fn item_value(&mut self, item: &Item) -> VReg {
        let passed = item.passed.expect("an input has an argument");
        if !item.rule.is_indirect {
            return self.register(passed);
        }
        let ((bank, bytes), address) = (self.class(item.ty), self.address(passed));
        self.load(bank, bytes, address)
    }

    fn item_register(&mut self, item: &Item, allowed: RegisterSet) -> VReg {
        let value = self.item_value(item);
        let bank = allowed.first().map_or(Bank::General, |it| it.bank());
        self.move_to_bank(value, bank, self.class(item.ty).1)
    }

    fn move_to_bank(&mut self, value: VReg, bank: Bank, bytes: u8) -> VReg {
        match bank {
            _ if self.bank(value) == bank => value,
            Bank::General => self.unary(Op::MovdFromVector.of(bytes.clamp(4, 8)), value),
            Bank::Vector => self.unary(Op::MovdToVector.of(bytes.clamp(4, 8)), value),
        }
    }

    /// Puts an input in the frame.
    fn spill(&mut self, item: &Item) -> Address {
        let (value, bytes) = (self.item_value(item), self.class(item.ty).1);
        let address = self.frame_object(bytes.into(), bytes.min(16));
        self.store(bytes, address, value);
        address
    }

    /// Values are on the x87 stack only during the statement, and pass through the frame.
    fn add_floats(
        &mut self,
        draft: &mut Draft,
        items: &[Item],
        clobbered: u8,
        outcomes: &mut [Option<Outcome>],
    ) -> Result<()> {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (index, item) in items.iter().enumerate() {
            match item.choice {
                Choice::Float(place) if item.rule.is_output() => outputs.push((place, index)),
                Choice::Float(place) => inputs.push((place, index)),
                Choice::Tied(output) => {
                    if let Choice::Float(place) = items[output].choice {
                        inputs.push((place.or(Some(0)), index));
                    }
                }
                _ => {}
            }
        }
        let mut left_behind = 0;
        for (list, is_input) in [(&mut inputs, true), (&mut outputs, false)] {
            list.sort_by_key(|&(place, _)| place.unwrap_or(u8::MAX));
            for (depth, &(place, index)) in (0..).zip(&*list) {
                let item = &items[index];
                let suffix = match item.ty {
                    _ if depth >= 8 || place.is_some_and(|place| place != depth) => None,
                    Type::FLOAT => Some('s'),
                    Type::DOUBLE => Some('l'),
                    Type::FP80 => Some('t'),
                    _ => None,
                };
                let suffix = suffix.ok_or_else(|| self.refuse_operand(item.rule))?;
                draft.statement.arguments[index] = Argument::Float(depth);
                let address = if is_input {
                    self.spill(item)
                } else {
                    self.frame_object(16, 16)
                };
                let memory = draft.memory(address);
                let memory = draft.extra(memory);
                if is_input {
                    draft
                        .before
                        .insert_str(0, &format!("fld{suffix} ${memory}\n"));
                    // The statement pops an input that it overwrites or clobbers.
                    let is_popped =
                        matches!(item.choice, Choice::Tied(_)) || clobbered >> depth & 1 != 0;
                    left_behind += usize::from(!is_popped);
                } else {
                    _ = writeln!(draft.after, "fstp{suffix} ${memory}");
                    outcomes[index] = Some(Outcome::Memory(address));
                }
            }
        }
        draft.after += &"fstp %st(0)\n".repeat(left_behind);
        Ok(())
    }

    fn take_outputs(&mut self, call: Inst, items: &[Item], outcomes: Vec<Option<Outcome>>) {
        let mut results = Parts::new();
        for (item, outcome) in items.iter().zip(outcomes) {
            let (bank, bytes) = self.class(item.ty);
            let value = match outcome {
                Some(Outcome::Register(value)) => value,
                Some(Outcome::Flag(value)) => self.zero_extend(value, 1),
                Some(Outcome::Memory(address)) => self.load(bank, bytes, address),
                None => continue,
            };
            let mut value = self.move_to_bank(value, bank, bytes);
            if item.ty == Type::I1 {
                value = self.modify(Op::AndImmediate.of(4).with(1), value);
            }
            match item.passed {
                Some(pointer) => {
                    let address = self.address(pointer);
                    self.store(bytes, address, value);
                }
                None => results.push(value),
            }
        }
        self.define_parts(call, &results);
    }
}
