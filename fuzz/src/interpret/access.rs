//! Reads and writes.

use std::ops::Range;

use sheaf_core::ir::{Body, Flags, Inst, Intrinsic, Name, Opcode, RmwOperation, Type, Value};

use super::datum::{Datum, Scalar, lanewise, mask};
use super::memory::{self, JUNK};
use super::{Flow, Machine, arithmetic, unknown};
use crate::behaviour::DATA_BYTES;

impl Machine<'_> {
    pub(super) fn access(&mut self, body: &Body, inst: Inst, operands: &[Datum]) -> Flow<Datum> {
        let (module, opcode, access) = (self.module, body.opcode(inst), body.access(inst));
        let (address, ty) = match opcode {
            Opcode::Fence => return Ok(Datum::default()),
            Opcode::Load => (&operands[0], body.ty(inst)),
            Opcode::Store => (&operands[1], module.type_of(body, body.operand(inst, 0))),
            _ => (&operands[0], module.type_of(body, body.operand(inst, 1))),
        };
        let (address, width) = (self.defined(address) as u64, self.width(ty)?);
        let align = access.align.unwrap_or(module.types.align(ty)).bytes();
        if opcode == Opcode::Store {
            self.store(address, ty, &operands[0], align);
            return Ok(Datum::default());
        }
        let old = self.load(address, ty, align);
        match opcode {
            Opcode::Load => {
                let Some(range) = body.attachment(inst, Name::RANGE) else {
                    return Ok(old);
                };
                let bound = |index: usize| {
                    let node = module.metadata.members(range)[index].expect("a bound");
                    module.metadata.as_constant(node).expect("a constant")
                };
                self.within(old, bound(0), bound(1))
            }
            Opcode::CmpXchg => {
                let is_equal = self.defined(&old) == self.defined(&operands[1]);
                self.store(
                    address,
                    ty,
                    if is_equal { &operands[2] } else { &old },
                    align,
                );
                Ok([old, Datum::of(is_equal)].into_iter().collect())
            }
            _ => {
                let modify = |bits: &[u128]| {
                    Scalar::new(modified(access.operation, bits, width) & mask(width))
                };
                let new = lanewise(&[old.clone(), operands[1].clone()], modify);
                self.store(address, ty, &new, align);
                Ok(old)
            }
        }
    }

    /// Makes `datum` poison outside a range.
    pub(super) fn within(&mut self, datum: Datum, low: Value, end: Value) -> Flow<Datum> {
        let (low, end) = (self.constant(low)?.scalar(), self.constant(end)?.scalar());
        let is_outside = |bits| !arithmetic::in_range(bits, low.bits, end.bits);
        Ok(datum.map(&mut |it| it.poisoned_if(is_outside(it.bits), self.site)))
    }

    /// The bytes that an access of `ty` touches in its object, unless that is a fault.
    fn place(&mut self, address: u64, size: u64, ty: Type, align: u64) -> Option<Range<usize>> {
        if let Err(what) = self.memory.check(address, size, align) {
            self.fault(what);
            return None;
        }
        let start = memory::offset(address) as usize;
        let is_in_fields = start + size as usize > DATA_BYTES;
        if memory::is_reference(address) && is_in_fields != (ty == Type::PTR1) {
            self.fault("a reference is taken for data, or data for a reference");
            return None;
        }
        Some(start..start + size as usize)
    }

    fn load(&mut self, address: u64, ty: Type, align: u64) -> Datum {
        let types = &self.module.types;
        let size = types.store_size(ty);
        let Some(place) = self.place(address, size, ty, align) else {
            return memory::decode(types, ty, &vec![0; size as usize]);
        };
        let object = self.memory.object(address);
        let is_open = object.is_dead || object.is_written[place.clone()].contains(&false);
        let datum = match object.is_dead {
            true => memory::decode(types, ty, &vec![JUNK; size as usize]),
            false => memory::decode(types, ty, &object.bytes[place]),
        };
        datum.tainted((is_open && self.is_source).then_some(self.site))
    }

    fn writable(&mut self, address: u64) -> Option<&mut memory::Object> {
        let object = self.memory.object(address);
        if object.is_dead || object.is_constant {
            self.fault("a dead or constant object is written");
            return None;
        }
        Some(self.memory.object(address))
    }

    /// Memory holds no poison. A source may store none, and in a result it becomes wrong bits.
    pub(super) fn store(&mut self, address: u64, ty: Type, datum: &Datum, align: u64) {
        let (types, is_source) = (&self.module.types, self.is_source);
        let datum = datum.map(&mut |it| match it.poison {
            Some(_) if is_source => Scalar::new(self.defined(&it.into())),
            Some(_) => Scalar::new(it.bits ^ 1),
            None => it,
        });
        if ty == Type::PTR1 && self.memory.is_stale(datum.scalar().bits as u64) {
            self.fault("a reference that was not relocated is stored");
        }
        if let Some(place) = self.place(address, types.store_size(ty), ty, align)
            && let Some(object) = self.writable(address)
        {
            memory::encode(types, ty, &datum, &mut object.bytes[place.clone()]);
            object.is_written[place].fill(true);
        }
    }

    pub(super) fn copy(&mut self, target: u64, source: u64, size: u64) {
        let Some(place) = self.place(source, size, Type::I8, 1) else {
            return;
        };
        let object = self.memory.object(source);
        let is_open = object.is_dead || object.is_written[place.clone()].contains(&false);
        if is_open && self.is_source {
            // The copy might end up in memory that is compared.
            return self.fault("undefined bytes are copied");
        }
        let bytes = self.memory.object(source).bytes[place].to_vec();
        self.fill(target, size, |index| bytes[index]);
    }

    fn fill(&mut self, target: u64, size: u64, byte: impl Fn(usize) -> u8) {
        if let Some(place) = self.place(target, size, Type::I8, 1)
            && let Some(object) = self.writable(target)
        {
            object.is_written[place.clone()].fill(true);
            let bytes = object.bytes[place].iter_mut().enumerate();
            bytes.for_each(|(index, it)| *it = byte(index));
        }
    }

    /// `memset`, `memcpy` or `memmove`.
    pub(super) fn bulk(&mut self, which: Intrinsic, arguments: &[Datum]) -> Flow<Datum> {
        let size = self.defined(&arguments[2]) as u64;
        if size == 0 {
            return Ok(Datum::default());
        }
        let [target, source] = [0, 1].map(|index| self.defined(&arguments[index]) as u64);
        match which {
            Intrinsic::Memset => self.fill(target, size, |_| source as u8),
            Intrinsic::Memcpy if (1..size).contains(&target.abs_diff(source)) => {
                self.fault("the two sides of a `memcpy` overlap");
            }
            Intrinsic::Memcpy | Intrinsic::Memmove => self.copy(target, source, size),
            _ => return Err(unknown(which)),
        }
        Ok(Datum::default())
    }
}

/// What an `atomicrmw` stores.
fn modified(operation: RmwOperation, bits: &[u128], width: u32) -> u128 {
    let binary = |opcode| arithmetic::int_binary(opcode, Flags::empty(), bits[0], bits[1], width).0;
    let extreme = |which| arithmetic::intrinsic(which, bits, width, width).map_or(0, |it| it.0);
    match operation {
        RmwOperation::Add => binary(Opcode::Add),
        RmwOperation::Sub => binary(Opcode::Sub),
        RmwOperation::And => binary(Opcode::And),
        RmwOperation::Nand => !binary(Opcode::And),
        RmwOperation::Or => binary(Opcode::Or),
        RmwOperation::Xor => binary(Opcode::Xor),
        RmwOperation::Max => extreme(Intrinsic::SMax),
        RmwOperation::Min => extreme(Intrinsic::SMin),
        RmwOperation::UMax => extreme(Intrinsic::UMax),
        RmwOperation::UMin => extreme(Intrinsic::UMin),
        RmwOperation::Exchange => bits[1],
        other => unreachable!("nothing generates {other:?}"),
    }
}
