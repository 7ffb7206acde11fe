//! Atomic operations that are not one instruction on a general register.

use sheaf_core::ir::{
    Access, Body, Detail, Flags, Inst, Intrinsic, Opcode, Ordering, Predicate, RmwOperation, Type,
    Value,
};
use sheaf_core::store::Sparse;

use super::Legalizer;
use super::build::Operation;

/// `(address, expected low, expected high, new low, new high) -> (low, high, whether it stored)`.
pub const WIDE_EXCHANGE: &str = "llvm.x86.cmpxchg16b";

/// `__ATOMIC_SEQ_CST`, which serves for any ordering.
const SEQUENTIAL: i64 = 5;

pub fn used_updates(body: &Body) -> Sparse<Inst, bool> {
    let mut used = Sparse::default();
    if body.opcode_column().contains(&Opcode::AtomicRmw) {
        for &operand in body.operand_pool() {
            if let Some(update) = body.defined_by(operand, Opcode::AtomicRmw) {
                used.set(update, true);
            }
        }
    }
    used
}

impl Legalizer<'_> {
    /// Whether the processor can do the access. Any other goes through libatomic's locks.
    fn is_lock_free(&self, ty: Type, access: Access) -> bool {
        let size = self.module.types.store_size(ty);
        size.is_power_of_two() && size <= 16 && access.align.is_none_or(|it| it.bytes() >= size)
    }

    fn is_full_pointer(&self, ty: Type) -> bool {
        self.module.types.is_pointer(ty) && !self.is_short_pointer(ty)
    }

    /// The integers that are as wide as the pointers of `ty`.
    fn addresses_like(&self, ty: Type) -> Type {
        let types = &self.module.types;
        self.integers_like(ty, 8 * types.size(types.scalar_of(ty)) as u32)
    }

    /// The integer or pointer that an atomic instruction takes for `value`.
    fn atomic_form(&mut self, value: Value) -> Value {
        let (types, ty) = (&self.module.types, self.type_of(value));
        if self.is_full_pointer(ty) {
            return value;
        }
        let bits = match types.is_pointer(types.scalar_of(ty)) {
            true => self.cast(Opcode::PtrToInt, value, self.addresses_like(ty)),
            false => value,
        };
        let bits = self.bitcast(
            bits,
            types.int(types.bits(ty).expect("no aggregate") as u32),
        );
        self.cast(Opcode::ZExt, bits, self.atomic_type(ty))
    }

    fn atomic_type(&self, ty: Type) -> Type {
        let types = &self.module.types;
        if self.is_full_pointer(ty) {
            ty
        } else {
            types.int(8 * types.store_size(ty) as u32)
        }
    }

    /// Undoes `atomic_form`.
    fn source_form(&mut self, value: Value, ty: Type) -> Value {
        let types = &self.module.types;
        if self.is_full_pointer(ty) {
            return value;
        }
        let bits = self.cast(
            Opcode::Trunc,
            value,
            types.int(types.bits(ty).expect("no aggregate") as u32),
        );
        if !types.is_pointer(types.scalar_of(ty)) {
            return self.bitcast(bits, ty);
        }
        let addresses = self.bitcast(bits, self.addresses_like(ty));
        self.cast(Opcode::IntToPtr, addresses, ty)
    }

    /// Calls one of libatomic's functions for any size.
    fn call_atomic(
        &mut self,
        symbol: &str,
        result: Type,
        ty: Type,
        pointers: &[Value],
        orderings: usize,
    ) -> Value {
        let mut arguments = vec![self.int(Type::I64, self.module.types.store_size(ty) as i64)];
        arguments.extend_from_slice(pointers);
        arguments.extend(std::iter::repeat_n(
            self.int(Type::I32, SEQUENTIAL),
            orderings,
        ));
        self.call_library(symbol, result, &arguments)
    }

    pub(super) fn lower_atomic_access(&mut self, operation: Operation<'_>) -> Value {
        let (access, is_load) = (operation.access(), operation.opcode == Opcode::Load);
        let address = *operation.operands.last().expect("an address");
        let stored = (!is_load).then(|| self.atomic_form(operation.operands[0]));
        let ty = stored.map_or_else(|| self.atomic_type(operation.ty), |it| self.type_of(it));
        let loaded = match stored {
            Some(value) if !self.is_lock_free(ty, access) => {
                let buffer = self.spill(value);
                return self.call_atomic("__atomic_store", Type::VOID, ty, &[address, buffer], 1);
            }
            Some(value) if ty == Type::I128 => {
                return self.update_in_loop(address, ty, access, |_, _| value);
            }
            Some(value) => {
                return self.place(Operation {
                    operands: &[value, address],
                    ..operation
                });
            }
            None if !self.is_lock_free(ty, access) => {
                let buffer = self.temporary(ty);
                self.call_atomic("__atomic_load", Type::VOID, ty, &[address, buffer], 1);
                self.load(ty, buffer)
            }
            None if ty == Type::I128 => {
                self.exchange(address, self.int(ty, 0), self.int(ty, 0), access)[0]
            }
            None => self.place(Operation { ty, ..operation }),
        };
        self.source_form(loaded, operation.ty)
    }

    pub(super) fn lower_exchange(&mut self, operation: Operation<'_>) -> Value {
        let [address, expected, new] = operation.leading();
        let ty = self.type_of(new);
        let [expected, new] = [expected, new].map(|it| self.atomic_form(it));
        let [old, stored] = self.exchange(address, expected, new, operation.access());
        let old = self.source_form(old, ty);
        self.join(operation.ty, &[old, stored])
    }

    /// Gives the old value, and whether it was the expected one.
    fn exchange(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        access: Access,
    ) -> [Value; 2] {
        let (types, ty) = (&self.module.types, self.type_of(new));
        if !self.is_lock_free(ty, access) {
            let pointers = [address, self.spill(expected), self.spill(new)];
            let stored = self.call_atomic("__atomic_compare_exchange", Type::I1, ty, &pointers, 2);
            return [self.load(ty, pointers[1]), stored];
        }
        if ty == Type::I128 {
            let (expected, new) = (self.parts(expected), self.parts(new));
            let result = types.tuple(&[Type::I64, Type::I64, Type::I1]);
            let tuple = self.call_library(
                WIDE_EXCHANGE,
                result,
                &[address, expected[0], expected[1], new[0], new[1]],
            );
            let members = self.parts(tuple);
            return [self.join(ty, &members[..2]), members[2]];
        }
        let access = Access {
            ordering: Ordering::Sequential,
            failure_ordering: Ordering::Sequential,
            ..access
        };
        let tuple = self.place(Operation {
            detail: Detail::Access(access),
            flags: Flags::VOLATILE,
            ..Operation::new(
                Opcode::CmpXchg,
                types.tuple(&[ty, Type::I1]),
                &[address, expected, new],
            )
        });
        let members = self.untuple(tuple);
        [members[0], members[1]]
    }

    /// Replaces the integer at `address` with what `update` makes of it, and gives the old one.
    fn update_in_loop(
        &mut self,
        address: Value,
        ty: Type,
        access: Access,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        // A torn guess only costs a turn.
        let guess = self.load(ty, address);
        let [old] = self.repeat([guess], |it, [expected]| {
            let new = update(it, expected);
            let [found, stored] = it.exchange(address, expected, new, access);
            ([found], it.not(stored))
        });
        old
    }

    pub(super) fn lower_update(&mut self, inst: Inst) -> Value {
        use RmwOperation::*;
        let body = &*self.out.body;
        let ([address, operand], ty, access) =
            (body.leading(inst), body.ty(inst), body.access(inst));
        let bits = self.atomic_type(ty);
        let has_instruction = match access.operation {
            Exchange | Add | Sub => true,
            And | Or | Xor => !self.used_updates.get(inst),
            _ => false,
        };
        let old = if has_instruction && self.target.takes_atomic(bits, Detail::Access(access)) {
            let operand = self.atomic_form(operand);
            self.out.body.set_operands(inst, &[address, operand]);
            self.out.body.set_type(inst, bits);
            self.keep(inst)
        } else {
            self.update_in_loop(address, bits, access, |it, old| {
                let old = it.source_form(old, ty);
                let new = it.updated(access.operation, old, operand);
                it.atomic_form(new)
            })
        };
        self.source_form(old, ty)
    }

    fn updated(&mut self, operation: RmwOperation, old: Value, operand: Value) -> Value {
        use RmwOperation::*;
        let ty = self.type_of(old);
        let mut call = |intrinsic| self.intrinsic(intrinsic, &[old, operand]);
        match operation {
            Max => call(Intrinsic::SMax),
            Min => call(Intrinsic::SMin),
            UMax => call(Intrinsic::UMax),
            UMin => call(Intrinsic::UMin),
            FMax => call(Intrinsic::Maxnum),
            FMin => call(Intrinsic::Minnum),
            FMaximum => call(Intrinsic::Maximum),
            FMinimum => call(Intrinsic::Minimum),
            USubSat => call(Intrinsic::USubSat),
            Exchange => operand,
            Add => self.binary(Opcode::Add, old, operand),
            Sub => self.binary(Opcode::Sub, old, operand),
            And => self.binary(Opcode::And, old, operand),
            Or => self.binary(Opcode::Or, old, operand),
            Xor => self.binary(Opcode::Xor, old, operand),
            FAdd => self.binary(Opcode::FAdd, old, operand),
            FSub => self.binary(Opcode::FSub, old, operand),
            Nand => {
                let both = self.binary(Opcode::And, old, operand);
                self.not(both)
            }
            UIncWrap => {
                let (wraps, next) = (
                    self.compare(Predicate::Uge, old, operand),
                    self.binary_with(Opcode::Add, old, 1),
                );
                self.select(wraps, self.int(ty, 0), next)
            }
            // Zero wraps to the largest number, so one minimum serves both ways to wrap.
            UDecWrap => {
                let next = self.binary_with(Opcode::Sub, old, 1);
                self.intrinsic(Intrinsic::UMin, &[next, operand])
            }
            USubCond => {
                let (fits, next) = (
                    self.compare(Predicate::Uge, old, operand),
                    self.binary(Opcode::Sub, old, operand),
                );
                self.select(fits, next, old)
            }
        }
    }
}
