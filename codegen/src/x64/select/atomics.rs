//! Atomic updates and fences. The hardware orders everything but a store before a load.

use sheaf_core::Result;
use sheaf_core::ir::{Inst, Name, Opcode, Ordering, RmwOperation};

use super::Selector;
use super::integer::Arithmetic;
use crate::machine::{Bank, VReg};
use crate::x64::builder::{defined_in, used, used_in};
use crate::x64::instruction::Condition;
use crate::x64::registers::RAX;
use crate::x64::table::Op;

impl Selector<'_> {
    pub(super) fn fence(&mut self, fence: Inst) -> Option<VReg> {
        let access = self.body.access(fence);
        if access.ordering == Ordering::Sequential && access.scope != Some(Name::SINGLE_THREAD) {
            self.bare(Op::Mfence.of(4));
        }
        None
    }

    pub(super) fn compare_and_exchange(&mut self, inst: Inst) -> Option<VReg> {
        let [pointer, expected, new] = self.body.leading(inst);
        let (size, address) = (self.size_of(new), self.address(pointer).locked());
        let (expected, new) = (self.register(expected), self.register(new));
        let found = self.value(Bank::General, size);
        let implicit = [used_in(expected, RAX), defined_in(found, RAX)];
        self.emit(
            Op::Cmpxchg.of(size),
            &[used(new)],
            Some(address.into()),
            &implicit,
        );
        self.define_flagged(inst, found, Condition::Equal);
        None
    }

    pub(super) fn read_modify_write(&mut self, inst: Inst) -> Result<Option<VReg>> {
        let [pointer, operand] = self.body.leading(inst);
        let (operation, is_used) = (
            self.body.access(inst).operation,
            self.notes[inst].name.is_some(),
        );
        let (size, address) = (self.size_of(operand), self.address(pointer));
        let opcode = match operation {
            RmwOperation::Exchange => {
                let new = self.register(operand);
                return Ok(Some(self.binary(Op::Xchg.of(size), new, address)));
            }
            RmwOperation::Add | RmwOperation::Sub if is_used => {
                let sign = if operation == RmwOperation::Sub {
                    -1
                } else {
                    1
                };
                let addend = self.register(operand);
                let addend = self.multiply_by(size.max(4), addend, sign);
                return Ok(Some(self.binary(
                    Op::Xadd.of(size),
                    addend,
                    address.locked(),
                )));
            }
            RmwOperation::Add => Opcode::Add,
            RmwOperation::Sub => Opcode::Sub,
            RmwOperation::And if !is_used => Opcode::And,
            RmwOperation::Or if !is_used => Opcode::Or,
            RmwOperation::Xor if !is_used => Opcode::Xor,
            _ => {
                return Err(
                    self.unsupported(format_args!("this `atomicrmw {}`", operation.keyword()))
                );
            }
        };
        self.apply_to_memory(
            Arithmetic::of(opcode).expect("arithmetic"),
            address.locked(),
            operand,
        );
        Ok(None)
    }
}
