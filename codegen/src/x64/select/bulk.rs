//! `memcpy`, `memmove` and `memset`: a few moves if they are short, or else a call.

use sheaf_core::ir::{AttributeKind, Flags, Inst, Intrinsic, Opcode, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use crate::machine::{Bank, RegisterSet, VReg};
use crate::x64::builder::used_in;
use crate::x64::instruction::{Address, Condition, Input};
use crate::x64::registers::{RAX, RCX, RDI, RSI};
use crate::x64::table::Op;

const MAX_COPIED: u64 = 128;
const MAX_MOVED: u64 = 96;
const MAX_COMPARED: u64 = 32;
const MAX_SET: u64 = 256;

/// The offsets and sizes of the accesses that cover `length` bytes. The last may overlap.
fn chunks(length: u64, widest: u64) -> impl Iterator<Item = (i32, u8)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let rest = length.checked_sub(done).filter(|&rest| rest > 0)?;
        let size = rest
            .next_power_of_two()
            .min(widest)
            .min(1 << length.ilog2());
        done = length.min(done + size);
        Some(((done - size) as i32, size as u8))
    })
}

fn bank_for(size: u8) -> Bank {
    if size > 8 {
        Bank::Vector
    } else {
        Bank::General
    }
}

impl Selector<'_> {
    pub(super) fn bulk_memory(&mut self, call: Inst, intrinsic: Intrinsic) {
        let [destination, source, length] = [0, 1, 2].map(|it| self.body.arguments(call)[it]);
        let (name, limit) = match intrinsic {
            Intrinsic::Memcpy | Intrinsic::MemcpyInline => ("memcpy", MAX_COPIED),
            Intrinsic::Memmove => ("memmove", MAX_MOVED),
            _ => ("memset", MAX_SET),
        };
        if let Some(length) = self.module.as_unsigned(length).filter(|&it| it <= limit) {
            let destination = self.address(destination);
            if name == "memset" {
                return self.fill(destination, source, length);
            }
            let source = self.address(source);
            return self.copy_inline(destination, source, length, name == "memmove");
        }
        let (destination, length) = (self.register(destination), self.extended(length, false, 8));
        let source = self.extended(source, false, 4);
        let (op, holder) = match intrinsic {
            Intrinsic::MemcpyInline => (Op::Movsb, RSI),
            Intrinsic::MemsetInline => (Op::Stosb, RAX),
            _ => return self.call_library(name, &[destination, source, length]),
        };
        let operands = [
            used_in(destination, RDI),
            used_in(source, holder),
            used_in(length, RCX),
        ];
        self.emit(op.of(4), &operands, None, &[]);
        self.last_effects().clobbers = RegisterSet::of(&[RDI, RSI, RCX]);
        self.plan.frame.clobbered |= RegisterSet::of(&[RDI, RSI, RCX]);
    }

    /// Compares a few bytes in line, if `call` is to `bcmp` or `memcmp` and only a comparison with zero
    /// uses it. The result is zero if they are equal.
    pub(super) fn compare_bytes(&mut self, call: Inst) -> Option<VReg> {
        let (module, body) = (self.module, self.body);
        let &[left, right, length] = body.arguments(call) else {
            return None;
        };
        let length = module
            .as_unsigned(length)
            .filter(|it| (1..=MAX_COMPARED).contains(it))?;
        let callee = module.direct_callee(body, call)?;
        let user = body
            .next_inst(call)
            .filter(|&it| body.opcode(it) == Opcode::ICmp)?;
        let is_plain = matches!(module.symbol(callee), b"bcmp" | b"memcmp")
            && module.globals[callee].is_declaration()
            && body.leading(user) == [call.into(), module.int(Type::I32, 0)]
            && body.predicate(user).is_equality()
            && [left, right]
                .iter()
                .all(|&it| self.type_of(it) == Type::PTR)
            && self.notes[call].uses == 1
            && self.optimizes()
            && !body.flags(call).contains(Flags::SAFEPOINT)
            && !body.call(call).has_bundles()
            && !module.call_has(body, call, AttributeKind::NoBuiltin);
        if !is_plain {
            return None;
        }
        let (left, right) = (self.address(left), self.address(right));
        let differences: SmallVec<VReg, 4> = chunks(length, 8)
            .map(|(offset, size)| {
                let own = self.zero_extend(left.offset(offset), size);
                let other = match size {
                    ..4 => self.zero_extend(right.offset(offset), size).into(),
                    _ => Input::Memory(right.offset(offset)),
                };
                let difference = self.binary(Op::Xor.of(size.max(4)), own, other);
                self.zero_extend(difference, size.max(4))
            })
            .collect();
        let size = if length < 8 { 4 } else { 8 };
        let any = differences
            .into_iter()
            .reduce(|all, next| self.binary(Op::Or.of(size), all, next))?;
        if size == 4 {
            return Some(any);
        }
        let differs = self.test(8, any, Condition::NotEqual);
        let differs = self.set(differs);
        Some(self.zero_extend(differs, 1))
    }

    /// Copies between places that do not overlap.
    pub(super) fn copy_memory(&mut self, destination: Address, source: Address, length: u64) {
        if length <= MAX_COPIED {
            return self.copy_inline(destination, source, length, false);
        }
        let arguments = [
            self.locate(destination),
            self.locate(source),
            self.constant(length as i64),
        ];
        self.call_library("memcpy", &arguments);
    }

    fn copy_inline(
        &mut self,
        destination: Address,
        source: Address,
        length: u64,
        may_overlap: bool,
    ) {
        let mut loaded: SmallVec<(i32, u8, VReg), 8> = SmallVec::new();
        for (offset, size) in chunks(length, 16) {
            let value = self.load(bank_for(size), size, source.offset(offset));
            match may_overlap {
                true => loaded.push((offset, size, value)),
                false => self.store(size, destination.offset(offset), value),
            }
        }
        for (offset, size, value) in loaded {
            self.store(size, destination.offset(offset), value);
        }
    }

    fn fill(&mut self, destination: Address, byte: Value, length: u64) {
        const EVERY_BYTE: i64 = 0x0101_0101_0101_0101;
        let known = self
            .integer(byte)
            .map(|byte| EVERY_BYTE.wrapping_mul(byte & 0xff));
        let word = match known {
            Some(word) => self.constant(word),
            None => {
                let byte = self.extended(byte, false, 8);
                self.multiply_by(8, byte, EVERY_BYTE)
            }
        };
        let vector = match known.filter(|_| length >= 16) {
            None => None,
            Some(0) => Some(self.floating(Op::XorpsSelf.of(16), None)),
            Some(word) => {
                let literal = self.literal(&[word as u8; 16]);
                Some(self.floating(Op::Movaps.of(16), Some(literal)))
            }
        };
        for (offset, size) in chunks(length, if vector.is_some() { 16 } else { 8 }) {
            let address = destination.offset(offset);
            match known.filter(|&word| size < 8 || size == 8 && matches!(word, 0 | -1)) {
                Some(word) => self.single(Op::MovImmediate.of(size).with(word as i32), address),
                None => self.store(size, address, vector.filter(|_| size > 8).unwrap_or(word)),
            }
        }
    }
}
