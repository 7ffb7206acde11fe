//! Address modes, and plain loads and stores.

use sheaf_core::ir::{Flags, Inst, Opcode, Ordering, Type, Value, is_plain_access};
use smallvec::SmallVec;

use super::Selector;
use super::integer::Arithmetic;
use crate::machine::{Bank, VReg};
use crate::x64::instruction::{Address, Anchor, Segment};
use crate::x64::table::Op;

/// How many `getelementptr`s one address looks through.
const MAX_DEPTH: usize = 4;
/// Displacements stay below this, so that offsets into frames and objects can be added to them.
pub const MAX_DISPLACEMENT: u64 = 1 << 29;

/// `constant + Σ value × scale`.
#[derive(Default)]
struct Offset {
    constant: i64,
    terms: SmallVec<(Value, u64), 2>,
}

impl Selector<'_> {
    /// The memory operand for an access through `pointer`.
    #[inline]
    pub fn address(&mut self, pointer: Value) -> Address {
        let address = self.sum(pointer, Offset::default());
        match self.type_of(pointer) {
            Type::PTR | Type::PTR1 => address,
            ty => address.in_segment(match self.module.types.address_space(ty) {
                Some(256) => Segment::Gs,
                Some(257) => Segment::Fs,
                _ => Segment::None,
            }),
        }
    }

    pub(super) fn element_address(&mut self, gep: Inst) -> VReg {
        let mut offset = Offset::default();
        self.add_offset(gep, &mut offset);
        let pointer = self.body.operand(gep, 0);
        if let (0, &[(index, scale)]) = (offset.constant, &offset.terms[..])
            && (scale == 1 || scale > 8 && scale.is_power_of_two())
            && self.foldable_load(pointer).is_some()
        {
            let index = self.extended(index, true, 8);
            let (distance, start) = (
                self.multiply_by(8, index, scale as i64),
                self.input(pointer),
            );
            return self.binary(Op::Add.of(8), distance, start);
        }
        let address = self.sum(pointer, offset);
        self.materialize(address)
    }

    /// How far `pointer` is from `base`, if that is plain to see.
    pub(super) fn offset_from(&self, pointer: Value, base: Value) -> Option<i32> {
        if pointer == base {
            return Some(0);
        }
        let (gep, mut offset) = (
            self.body.defined_by(pointer, Opcode::GetElementPtr)?,
            Offset::default(),
        );
        self.add_offset(gep, &mut offset);
        let is_plain = self.body.operand(gep, 0) == base && offset.terms.is_empty();
        offset.constant.try_into().ok().filter(|_| is_plain)
    }

    /// The address in a register, without touching the flags.
    pub fn locate(&mut self, address: Address) -> VReg {
        match (address.base, address.index, address.memory.anchor) {
            (None, None, Anchor::None) => self.constant(address.memory.displacement.into()),
            (None, None, _) => self.floating(Op::Lea.of(8), Some(address)),
            (Some(base), None, Anchor::None) if address.memory.displacement == 0 => base,
            _ => self.unary(Op::Lea.of(8), address),
        }
    }

    /// As `locate`, but with additions where they are shorter.
    fn materialize(&mut self, address: Address) -> VReg {
        let memory = address.memory;
        match (address.base, address.index, memory.displacement) {
            _ if memory.anchor != Anchor::None => self.locate(address),
            (Some(base), None, addend) => self.add_immediate(8, base, addend),
            (Some(base), Some(index), 0) if memory.scale == 1 => {
                self.binary(Op::Add.of(8), base, index)
            }
            _ => self.locate(address),
        }
    }

    /// `pointer + offset`, with as much of the pointer's computation as fits.
    fn sum(&mut self, mut pointer: Value, mut offset: Offset) -> Address {
        let body = self.body;
        let mut is_sole_use = true;
        for _ in 0..MAX_DEPTH {
            // A pointer that a loop steps is wanted anyway, and its old value should die.
            let gep = body.defined_by(pointer, Opcode::GetElementPtr);
            let Some(gep) = gep.filter(|&gep| !self.notes[gep].feeds_phi) else {
                break;
            };
            let (constant, term_count) = (offset.constant, offset.terms.len());
            self.add_offset(gep, &mut offset);
            is_sole_use &= self.notes[gep].uses == 1;
            let is_free = match offset.terms[term_count..] {
                [] => true,
                [(index, scale)] if term_count == 0 && self.is_local(gep) => {
                    is_sole_use
                        || matches!(scale, 1 | 2 | 4 | 8)
                            && self.size_of(index) == 8
                            && self.notes[gep].name.is_none()
                }
                _ => false,
            };
            if !is_free || offset.constant.unsigned_abs() >= MAX_DISPLACEMENT {
                offset.constant = constant;
                offset.terms.truncate(term_count);
                break;
            }
            pointer = body.operand(gep, 0);
        }

        if offset.constant.unsigned_abs() >= MAX_DISPLACEMENT {
            let far = self
                .module
                .int(Type::I64, std::mem::take(&mut offset.constant));
            offset.terms.push((far, 1));
        }
        let (displacement, is_indexed) = (offset.constant as i32, !offset.terms.is_empty());
        let mut address = match pointer.as_inst() {
            Some(inst) => match self.frame_address(inst) {
                Some(object) => object.offset(displacement),
                None => Address::of(self.name(inst)).offset(displacement),
            },
            None => self.constant_address(pointer, displacement, is_indexed),
        };
        for (index, scale) in offset.terms {
            if address.index.is_some() {
                address = Address::of(self.materialize(address));
            }
            let index = self.extended(index, true, 8);
            // Where a shift or a multiplication is needed anyway, it does all the scaling.
            let shift = scale.trailing_zeros().min(3);
            let shift = if matches!(scale >> shift, 1 | 3 | 5 | 9) {
                shift
            } else {
                0
            };
            let index = self.multiply_by(8, index, (scale as i64) >> shift);
            address = address.indexed(index, 1 << shift);
        }
        address
    }

    /// Adds what `gep` adds to its pointer.
    #[inline]
    fn add_offset(&self, gep: Inst, offset: &mut Offset) {
        let types = &self.module.types;
        let mut ty = self.body.element_type(gep);
        for (position, &index) in self.body.operands(gep)[1..].iter().enumerate() {
            let (outer, number) = (ty, self.module.as_int(index));
            if position > 0 {
                ty = types
                    .member(outer, number.unwrap_or(0) as u64)
                    .expect("a verified index");
            }
            let stride = |ty| if ty == Type::I8 { 1 } else { types.size(ty) };
            let step = match number {
                Some(number) if position > 0 => types.member_offset(outer, number as u64) as i64,
                Some(number) => number.wrapping_mul(stride(ty) as i64),
                None => self.add_term(index, stride(ty), offset),
            };
            offset.constant = offset.constant.wrapping_add(step);
        }
    }

    /// Adds `index × scale`, but for a constant part of that, which it returns.
    fn add_term(&self, mut index: Value, mut scale: u64, offset: &mut Offset) -> i64 {
        let mut constant = 0i64;
        for _ in 0..2 {
            let inst = index.as_inst().filter(|&it| self.body.ty(it) == Type::I64);
            let Some(inst) = inst.filter(|&it| self.is_local(it) && !self.notes[it].feeds_phi)
            else {
                break;
            };
            let &[left, right] = self.body.operands(inst) else {
                break;
            };
            let is_disjoint = self.body.flags(inst).contains(Flags::DISJOINT);
            match (self.body.opcode(inst), self.immediate(right)) {
                (opcode, Some(addend @ -0xffff..=0xffff))
                    if opcode == Opcode::Add || is_disjoint =>
                {
                    constant = constant.wrapping_add(i64::from(addend).wrapping_mul(scale as i64));
                }
                (Opcode::Shl, Some(amount @ 1..=3)) if matches!(scale << amount, 2 | 4 | 8) => {
                    scale <<= amount;
                }
                (Opcode::Mul, Some(factor @ 1..)) if self.notes[inst].uses == 1 => {
                    scale = scale.wrapping_mul(factor as u64);
                }
                _ => break,
            }
            index = left;
        }
        if scale != 0 {
            offset.terms.push((index, scale));
        }
        constant
    }

    pub(super) fn load_instruction(&mut self, load: Inst) -> VReg {
        let (bank, bytes) = self.class(self.body.ty(load));
        let address = self.address(self.body.operand(load, 0));
        let result = self.load(bank, bytes, address);
        // The byte may never have been written, and every `i1` must be 0 or 1 even then.
        match self.body.ty(load) {
            Type::I1 => self.modify(Op::AndImmediate.of(4).with(1), result),
            _ => result,
        }
    }

    pub(super) fn store_instruction(&mut self, store: Inst) -> Option<VReg> {
        let [value, pointer] = self.body.leading(store);
        if self.optimizes() && self.join_stores(store) {
            return None;
        }
        let address = self.address(pointer);
        if self.body.access(store).ordering == Ordering::Sequential {
            let bits = self.bits_of(value);
            self.builder
                .binary(Op::Xchg.of(self.size_of(value)), bits, address);
        } else if !is_plain_access(self.body, store)
            || !self.update_in_place(value, pointer, address)
        {
            self.store_value(value, address);
        }
        None
    }

    pub(super) fn store_value(&mut self, value: Value, address: Address) {
        let ty = self.type_of(value);
        let (bank, bytes) = self.class(ty);
        let immediate = match bank {
            Bank::General => self.immediate(value),
            Bank::Vector if ty == Type::FLOAT => self.float_bits(value).map(|bits| bits as i32),
            Bank::Vector => (bytes <= 8 && self.module.is_zero(value)).then_some(0),
        };
        match immediate {
            Some(immediate) => self.single(Op::MovImmediate.of(bytes).with(immediate), address),
            None => {
                let value = self.register(value);
                self.store(bytes, address, value);
            }
        }
    }

    /// Selects `*pointer = *pointer op x` as one instruction, if that is what `value` is.
    fn update_in_place(&mut self, value: Value, pointer: Value, address: Address) -> bool {
        let body = self.body;
        let Some(inst) = value.as_inst().filter(|&inst| self.notes[inst].uses == 1) else {
            return false;
        };
        let Some(ops) = Arithmetic::of(body.opcode(inst)).filter(|_| body.ty(inst) != Type::I1)
        else {
            return false;
        };
        let is_old = |value| {
            self.foldable_load(value)
                .is_some_and(|it| body.operand(it, 0) == pointer)
        };
        let other = match body.leading(inst) {
            [left, right] if is_old(left) => right,
            [left, right] if is_old(right) && body.opcode(inst) != Opcode::Sub => left,
            _ => return false,
        };
        self.apply_to_memory(ops, address, other);
        true
    }

    pub(super) fn apply_to_memory(&mut self, ops: Arithmetic, address: Address, operand: Value) {
        let size = self.size_of(operand);
        match (self.immediate(operand), ops.register) {
            (Some(1), Op::Add) => self.single(Op::Inc.of(size), address),
            (Some(-1), Op::Add) => self.single(Op::Dec.of(size), address),
            (Some(immediate), _) => self.single(ops.immediate.of(size).with(immediate), address),
            (None, _) => {
                let operand = self.register(operand);
                self.pair(ops.memory.of(size), operand, address);
            }
        }
    }
}
