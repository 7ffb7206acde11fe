//! The function's own side of its calling convention: parameters, variadic arguments and returns.
//!
//! The entry is selected last, so it knows by then what the rest of the code has asked of it.

use sheaf_core::Result;
use sheaf_core::ir::{AttributeList, AttributeSet, Inst, Opcode, Type, Value};
use sheaf_core::store::Handle;

use super::arguments::{Mode, Passed, Passing};
use super::calls::Operands;
use super::{Parts, Selector};
use crate::machine::{Bank, Block, Operand, Register, VReg};
use crate::x64::builder::{defined_in, used_in};
use crate::x64::convention::{Assigner, Home, SYSTEM_V, result_registers};
use crate::x64::instruction::{Address, Anchor};
use crate::x64::registers::RAX;
use crate::x64::table::Op;

/// The System V register save area: six general registers, then eight vector registers.
const SAVED_GENERAL_BYTES: i32 = 48;
const SAVE_AREA_BYTES: u32 = 176;

/// What the caller hands over and expects back.
pub struct Incoming {
    /// Its state after the named parameters.
    pub assigner: Assigner,
    /// `Passed::index` is the parameter's row.
    passing: Passing,
    pub attributes: AttributeList,
    pub result_type: Type,
    /// The `sret` parameter, which is also returned.
    pub result_address: Option<Inst>,
    /// Whether a tail call writes over the arguments on the stack.
    pub is_overwritten: bool,
    /// The registers that may hold variadic arguments, once something wants them.
    unnamed: Vec<(Register, VReg)>,
    /// Where the entry stores them for `va_arg`.
    save_area: Option<Address>,
    /// The addresses of the caller's copies that a tail call reuses, and where each arrives.
    copies: Vec<(Home, VReg)>,
    /// The block that reports a smashed stack.
    pub canary_failure: Option<Block>,
}

impl Default for Incoming {
    fn default() -> Self {
        Self {
            assigner: Assigner::new(&SYSTEM_V),
            passing: Passing::new(),
            attributes: AttributeList::EMPTY,
            result_type: Type::VOID,
            result_address: None,
            is_overwritten: false,
            unnamed: Vec::new(),
            save_area: None,
            copies: Vec::new(),
            canary_failure: None,
        }
    }
}

impl Selector<'_> {
    /// Finds the homes of the parameters, and what the function must preserve.
    pub(super) fn plan_entry(&mut self) -> Result<()> {
        let (module, body) = (self.module, self.body);
        let function = module.function(body.function());
        let (mut assigner, mut passing) = (
            Assigner::new(self.rules(function.convention)?),
            Passing::new(),
        );
        let attributes = &module.attributes[function.attributes];
        let hidden = self
            .survey
            .hidden_parameter
            .map(|inst| (inst, AttributeSet::EMPTY));
        let named = body
            .parameters()
            .map(|inst| (inst, attributes.parameter(inst.index())));
        for (inst, set) in hidden.into_iter().chain(named) {
            let described = (inst.index(), body.ty(inst), [set, AttributeSet::EMPTY]);
            self.assign(&mut assigner, &mut passing, described, true)?;
        }
        let result_address = passing.iter().find(|passed| passed.is_result_address);
        let result_address = result_address.map(|passed| Inst::new(passed.index as usize));
        let mut terminators = self
            .cfg
            .order()
            .iter()
            .rev()
            .map(|&block| body.terminator(block));
        let ret = terminators.find(|&inst| body.opcode(inst) == Opcode::Return);
        let result_type = ret
            .and_then(|ret| body.operands(ret).first())
            .map_or(Type::VOID, |&it| self.type_of(it));

        let results = result_registers(&self.part_types(result_type), |ty| self.class(ty).0);
        let results = results
            .into_iter()
            .flatten()
            .chain(result_address.map(|_| RAX));
        self.plan.frame.callee_saved =
            results.fold(assigner.rules.preserved, |saved, it| saved - it);
        self.plan.frame.saved_vector_bytes = if self.has_avx && !assigner.rules.is_positional {
            32
        } else {
            16
        };
        self.incoming = Incoming {
            assigner,
            passing,
            attributes: function.attributes,
            result_type,
            result_address,
            ..Incoming::default()
        };
        self.plan_frame();
        Ok(())
    }

    /// Defines the parameters, at the start of the entry block.
    pub(super) fn arrive(&mut self) {
        let passing = std::mem::take(&mut self.incoming.passing);
        let is_wanted = |passed: &Passed| {
            let inst = Inst::new(passed.index as usize);
            self.notes[inst].name.is_some()
                || self.keeps_parameter(inst)
                || self.reused_copy(passed.home).is_some()
        };
        let wanted: Passing = passing.iter().copied().filter(is_wanted).collect();
        let mut operands = Operands::new();
        for passed in &wanted {
            if let Home::Register(register) = passed.home {
                let value = self.builder.value(register.bank(), self.class(passed.ty).1);
                operands.push(defined_in(value, register));
            }
        }
        operands.extend(
            self.incoming
                .unnamed
                .iter()
                .map(|&(register, value)| defined_in(value, register)),
        );
        self.emit(Op::Arrive.of(0), &operands, None, &[]);
        self.save_unnamed();
        self.plant_canary();

        let mut arrived = operands.iter().map(|operand| operand.value);
        for passed in wanted {
            let inst = Inst::new(passed.index as usize);
            let mut value = match passed.home {
                Home::Register(_) => arrived.next().expect("one for each register"),
                Home::Stack(offset) => self.stack_parameter(inst, passed, offset),
            };
            if let Some(address) = self.reused_copy(passed.home) {
                self.alias(address, value);
            }
            if passed.mode == Mode::ValueAddress {
                let (bank, bytes) = self.class(passed.ty);
                value = self.load(bank, bytes, Address::of(value));
            }
            let (value, first) = (
                self.received(value, passed.ty, passed.mode),
                self.name(inst),
            );
            if self.keeps_parameter(inst) && passed.ty == Type::PTR {
                self.keep_address(inst, value);
            }
            self.alias(VReg::new(first.index() + passed.part as usize), value);
        }
    }

    fn stack_parameter(&mut self, inst: Inst, passed: Passed, offset: u32) -> VReg {
        let slot = Address::at(Anchor::Incoming).offset(offset as i32);
        let (bank, bytes) = match passed.mode {
            Mode::Copied { .. } | Mode::Preallocated { .. } => return self.locate(slot),
            Mode::ValueAddress => (Bank::General, 8),
            _ => self.class(passed.ty),
        };
        // A value that nothing changes needs no other slot than the one that it came in.
        let is_managed = self.strategy.is_some() || self.survey.has_statepoints;
        let may_move = is_managed && self.type_of(inst.into()) > Type::I64;
        let is_stable = !self.incoming.is_overwritten && !may_move;
        match bank == Bank::General && is_stable {
            true => self.floating(Op::Mov.of(bytes.max(4)), Some(slot)),
            false => self.load(bank, bytes, slot),
        }
    }

    /// Where the bytes of a `byval` parameter lie among the incoming arguments.
    pub(super) fn own_copy_offset(&self, value: Value) -> Option<i32> {
        let index = value.as_inst()?.index() as u32;
        match self
            .incoming
            .passing
            .iter()
            .find(|passed| passed.index == index)?
        {
            Passed {
                mode: Mode::Copied { .. } | Mode::Preallocated { .. },
                home: Home::Stack(offset),
                ..
            } => Some(*offset as i32),
            _ => None,
        }
    }

    /// The address that arrives in `home`, of a copy that the caller made for this function.
    pub(super) fn own_copy_address(&mut self, home: Home) -> VReg {
        self.reused_copy(home).unwrap_or_else(|| {
            let address = self.value(Bank::General, 8);
            self.incoming.copies.push((home, address));
            address
        })
    }

    fn reused_copy(&self, home: Home) -> Option<VReg> {
        let mut copies = self.incoming.copies.iter();
        copies.find(|it| it.0 == home).map(|it| it.1)
    }

    /// The parameters that came in registers, each as a use of that register.
    pub(super) fn own_register_arguments(&mut self) -> Operands {
        let mut operands = Operands::new();
        for passed in self.incoming.passing.clone() {
            if let Home::Register(register) = passed.home {
                let first = self.name(Inst::new(passed.index as usize));
                operands.push(used_in(
                    VReg::new(first.index() + passed.part as usize),
                    register,
                ));
            }
        }
        operands
    }

    /// The registers that may hold variadic arguments, each as a use of its value on entry.
    pub(super) fn forwarded_registers(&mut self) -> impl Iterator<Item = Operand> {
        if self.incoming.unnamed.is_empty() {
            let vector_bytes = if self.has_avx { 32 } else { 16 };
            for register in self.incoming.assigner.rest().chain([RAX]) {
                let value = self.value(register.bank(), vector_bytes);
                self.incoming.unnamed.push((register, value));
            }
        }
        self.incoming
            .unnamed
            .iter()
            .map(|&(register, value)| used_in(value, register))
    }

    pub(super) fn start_variadic(&mut self, list: Value) {
        let (list, assigner) = (self.address(list), self.incoming.assigner);
        drop(self.forwarded_registers());
        let incoming = Address::at(Anchor::Incoming);
        if assigner.rules.is_positional {
            // The registers go to their homes, which makes one array of all the arguments.
            self.incoming.save_area = Some(incoming);
            let next = 8 * assigner.general as u32 + assigner.stack_bytes - 32;
            let next = self.locate(incoming.offset(next as i32));
            return self.store(8, list, next);
        }
        let area = self
            .incoming
            .save_area
            .unwrap_or_else(|| self.frame_object(SAVE_AREA_BYTES, 16));
        self.incoming.save_area = Some(area);
        let cursors = [
            8 * assigner.general as i32,
            SAVED_GENERAL_BYTES + 16 * assigner.vector as i32,
        ];
        for (offset, cursor) in [0, 4].into_iter().zip(cursors) {
            self.single(Op::MovImmediate.of(4).with(cursor), list.offset(offset));
        }
        for (offset, address) in [
            (8, incoming.offset(assigner.stack_bytes as i32)),
            (16, area),
        ] {
            let address = self.locate(address);
            self.store(8, list.offset(offset), address);
        }
    }

    fn save_unnamed(&mut self) {
        let Some(area) = self.incoming.save_area else {
            return;
        };
        let rules = self.incoming.assigner.rules;
        for (register, value) in self.incoming.unnamed.clone() {
            if let Some(position) = rules.general.iter().take(6).position(|&it| it == register) {
                self.store(8, area.offset(8 * position as i32), value);
            } else if register.bank() == Bank::Vector && !rules.is_positional {
                let offset = SAVED_GENERAL_BYTES + 16 * i32::from(register.number());
                self.store(16, area.offset(offset), value);
            }
        }
    }

    fn returned(&mut self, result: Value) -> Parts {
        let ty = self.incoming.result_type;
        match self.result_extension(ty, [self.incoming.attributes; 2]) {
            Mode::Extended { is_signed } if is_signed || ty != Type::I1 => {
                smallvec::from_elem(self.extended(result, is_signed, 4), 1)
            }
            _ if self.module.types.is_aggregate(ty)
                && self.body.defined_by(result, Opcode::Call).is_some() =>
            {
                (0..self.part_types(ty).len())
                    .map(|index| self.part(result, index))
                    .collect()
            }
            _ => self
                .members(result)
                .into_iter()
                .map(|member| self.passed(member))
                .collect(),
        }
    }

    pub(super) fn leave_function(&mut self, ret: Inst) -> Result<()> {
        let popped = self.incoming.assigner.popped_bytes();
        if popped > u16::MAX.into() {
            return Err(self.unsupported("a function that pops more than 64 KiB of arguments"));
        }
        if self
            .body
            .previous_inst(ret)
            .is_some_and(|inst| self.is_deoptimization(inst))
        {
            self.bare(Op::Unreachable.of(0));
            return Ok(());
        }
        self.check_canary();
        let types = self.part_types(self.incoming.result_type);
        let registers = result_registers(&types, |ty| self.class(ty).0);
        let values = self
            .body
            .operands(ret)
            .first()
            .map(|&it| self.returned(it))
            .unwrap_or_default();
        let mut operands = Operands::new();
        // Backwards, so that the first `x86_fp80` ends on top of the x87 stack.
        for (value, register) in values.into_iter().zip(registers).rev() {
            match register {
                Some(register) => operands.push(used_in(value, register)),
                None => self.push_extended(value),
            }
        }
        if let Some(address) = self.incoming.result_address.filter(|_| types.is_empty()) {
            operands.push(used_in(self.name(address), RAX));
        }
        self.emit(Op::Return.of(0).with(popped as i32), &operands, None, &[]);
        Ok(())
    }
}
