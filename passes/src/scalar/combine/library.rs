//! Rules for calls to the C library.

use sheaf_core::ir::{
    Access, Align, Builder, Constant, Detail, Flags, Inst, Intrinsic, Opcode, Predicate, Type,
    Value,
};

use super::Combiner;
use crate::fold;
use crate::memory::Bulk;
use crate::scalar::library_function;

impl Combiner<'_> {
    pub(super) fn library_call(&mut self, call: Inst) -> Option<Value> {
        let name = library_function(self.module, self.body, call)?;
        let ty = self.body.ty(call);
        let types = self.body.arguments(call).iter().map(|&it| self.type_of(it));
        let types: smallvec::SmallVec<Type, 4> = types.collect();
        let argument = |index| self.body.arguments(call)[index];
        let as_intrinsic = match (name, ty, &types[..]) {
            (b"strlen", Type::I64, [Type::PTR]) => {
                return Some(self.module.int(ty, self.string(argument(0))?.len() as i64));
            }
            (b"strcmp", Type::I32, [Type::PTR, Type::PTR]) => {
                return Some(self.module.int(
                    ty,
                    self.string(argument(0))?.cmp(self.string(argument(1))?) as i64,
                ));
            }
            (b"memcmp" | b"bcmp", Type::I32, [Type::PTR, Type::PTR, Type::I64]) => {
                return (self.unsigned(argument(2))? == 0).then(|| self.module.zero(ty));
            }
            (b"free", Type::VOID, [Type::PTR]) if self.module.is_zero(argument(0)) => {
                return self.erase(call);
            }
            (b"memcpy", Type::PTR, [Type::PTR, Type::PTR, Type::I64]) => {
                return self.library_bulk(call, Intrinsic::Memcpy);
            }
            (b"memmove", Type::PTR, [Type::PTR, Type::PTR, Type::I64]) => {
                return self.library_bulk(call, Intrinsic::Memmove);
            }
            (b"memset", Type::PTR, [Type::PTR, Type::I32, Type::I64]) => {
                return self.library_bulk(call, Intrinsic::Memset);
            }
            (b"abs", Type::I32, [Type::I32]) | (b"labs" | b"llabs", Type::I64, [Type::I64]) => {
                return Some(self.call_intrinsic(
                    Intrinsic::Abs,
                    &[ty],
                    ty,
                    &[argument(0), Value::TRUE],
                ));
            }
            (b"fabs", Type::DOUBLE, [Type::DOUBLE]) | (b"fabsf", Type::FLOAT, [Type::FLOAT]) => {
                Intrinsic::Fabs
            }
            // A root that may set `errno` stays a call.
            (b"sqrt", Type::DOUBLE, [Type::DOUBLE]) | (b"sqrtf", Type::FLOAT, [Type::FLOAT])
                if !self.module.memory_effects(self.body, call).writes() =>
            {
                Intrinsic::Sqrt
            }
            _ => return None,
        };
        Some(self.call_intrinsic(as_intrinsic, &[ty], ty, &[argument(0)]))
    }

    fn library_bulk(&mut self, call: Inst, intrinsic: Intrinsic) -> Option<Value> {
        let [_, target, mut source, len] = self.body.leading(call);
        if intrinsic == Intrinsic::Memset {
            source = self.cast(Opcode::Trunc, source, Type::I8);
        }
        let bulk = Bulk {
            intrinsic,
            target,
            source,
            len,
        };
        let new = bulk.emit(&mut Builder::before(self.module, self.body, call));
        self.insert(new);
        Some(target)
    }

    /// The bytes of a constant C string.
    fn string(&self, address: Value) -> Option<&[u8]> {
        let (global, offset) = fold::constant_address(self.module, address)?;
        if fold::load_from_global(self.module, global?, offset, Type::I8)?
            == self.module.zero(Type::I8)
        {
            return Some(&[]);
        }
        let initializer = self.module.globals[global?].as_variable()?.initializer?;
        let Constant::Data { bytes, .. } = self.module.interned(initializer)? else {
            return None;
        };
        Some(
            std::ffi::CStr::from_bytes_until_nul(&bytes[offset as usize..])
                .ok()?
                .to_bytes(),
        )
    }

    /// A test whether a few bytes are equal compares them as one integer.
    pub(super) fn compare_memory(
        &mut self,
        predicate: Predicate,
        call: Inst,
        constant: i64,
    ) -> Option<Value> {
        let (b"memcmp" | b"bcmp", &[left, right, len]) = (
            library_function(self.module, self.body, call)?,
            self.body.arguments(call),
        ) else {
            return None;
        };
        let len = self
            .unsigned(len)
            .filter(|it| matches!(it, 1 | 2 | 4 | 8))?;
        // The loads go where the test is, so nothing may come between.
        let is_next = self.body.next_inst(call) == Some(self.current);
        let are_pointers = [left, right]
            .iter()
            .all(|&it| self.type_of(it) == Type::PTR);
        (predicate.is_equality() && constant == 0 && is_next && are_pointers).then(|| {
            let (ty, detail) = (
                self.module.types.int(8 * len as u32),
                Detail::Access(Access::aligned(Align::ONE)),
            );
            let [left, right] =
                [left, right].map(|it| self.build(Opcode::Load, ty, &[it], detail, Flags::empty()));
            self.compare(predicate, left, right)
        })
    }
}
