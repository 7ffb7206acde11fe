//! The record of each instruction but the calls.

use super::function::FunctionReader;
use super::values::Typed;
use super::{entry, known, types, unknown};
use crate::bitcode::codes::{self, FlagBits, inst as code};
use crate::bitcode::stream::Fields;
use crate::bitcode::{corrupt, unsupported};
use crate::ir::{
    Access, Align, Detail, Flags, Head, Name, Opcode, Ordering, RmwOperation, Type, TypeData, Value,
};
use crate::{Origin, Result};

/// Shorthands for the heads of instructions from bitcode, which have no place in a text.
impl Head {
    #[inline(always)]
    pub(super) fn plain(opcode: Opcode, ty: Type) -> Self {
        Self {
            opcode,
            ty,
            flags: Flags::empty(),
            detail: Detail::None,
            origin: Origin::UNKNOWN,
        }
    }

    #[inline(always)]
    fn void(opcode: Opcode) -> Self {
        Self::plain(opcode, Type::VOID)
    }

    /// With the flags that the record may end in.
    #[inline(always)]
    fn flagged(mut self, mut fields: Fields<'_>) -> Self {
        if let Some(field) = fields.optional() {
            self.flags = FlagBits::of(self.opcode).decode(field);
        }
        self
    }

    #[inline(always)]
    fn with(self, flags: Flags, detail: Detail) -> Self {
        Self {
            flags,
            detail,
            ..self
        }
    }
}

impl FunctionReader<'_> {
    /// Reads the operands of an instruction into `self.operands`, and returns the rest.
    #[inline(always)]
    pub fn instruction(&mut self, code: u32, mut record: Fields<'_>) -> Result<Head> {
        let fields = &mut record;
        let types = &self.module.types;
        Ok(match code {
            code::LOAD | code::ATOMIC_LOAD => {
                self.push_typed(fields)?;
                let head = Head::plain(Opcode::Load, self.ty(fields)?);
                self.plain_access(head, code == code::ATOMIC_LOAD, record)?
            }
            code::STORE | code::ATOMIC_STORE => {
                let (address, value) = (self.typed(fields)?, self.typed(fields)?);
                self.operands.extend([value.value, address.value]);
                self.plain_access(
                    Head::void(Opcode::Store),
                    code == code::ATOMIC_STORE,
                    record,
                )?
            }
            code::GEP => {
                let flags = codes::decode_gep_flags(fields.take()?);
                let element = self.ty(fields)?;
                let mut ty = self.push_typed(fields)?;
                while !fields.is_empty() {
                    let index = self.push_typed(fields)?;
                    if !index.is_common_scalar() && types.is_pointer(ty) {
                        ty = types.shaped_like(index, ty);
                    }
                }
                Head::plain(Opcode::GetElementPtr, ty).with(flags, Detail::Element(element))
            }
            code::BRANCH => {
                let first = self.block(fields.take()?)?.into();
                match fields.optional() {
                    Some(second) => {
                        let operands = [self.value(fields)?, first, self.block(second)?.into()];
                        self.operands.extend(operands);
                        Head::void(Opcode::Branch)
                    }
                    None => {
                        self.operands.push(first);
                        Head::void(Opcode::Jump)
                    }
                }
            }
            code::COMPARE => {
                let ty = types.shaped_like(self.push_pair(fields)?, Type::I1);
                let (opcode, predicate) =
                    known(fields.take()?, codes::decode_predicate, "predicate")?;
                let head = Head::plain(opcode, ty).with(Flags::empty(), Detail::Compare(predicate));
                head.flagged(record)
            }
            code::BINARY => {
                let ty = self.push_pair(fields)?;
                let decode = |field| codes::decode_binary(field, types.scalar_of(ty).is_float());
                Head::plain(known(fields.take()?, decode, "operation")?, ty).flagged(record)
            }
            code::CAST => {
                self.push_typed(fields)?;
                let ty = self.ty(fields)?;
                Head::plain(known(fields.take()?, codes::decode_cast, "cast")?, ty).flagged(record)
            }
            code::PHI => {
                let ty = self.ty(fields)?;
                let (edges, flags) = fields.0.as_chunks();
                for &[distance, block] in edges {
                    let value = self.relative(codes::decode_signed(distance) as u64)?;
                    self.operands.extend([value, self.block(block)?.into()]);
                }
                Head::plain(Opcode::Phi, ty).flagged(Fields(flags))
            }
            _ => return self.rare_instruction(code, record),
        })
    }

    #[inline(never)]
    fn rare_instruction(&mut self, code: u32, mut record: Fields<'_>) -> Result<Head> {
        let fields = &mut record;
        let types = &self.module.types;
        Ok(match code {
            code::RETURN => {
                if !fields.is_empty() {
                    self.push_typed(fields)?;
                }
                Head::void(Opcode::Return)
            }
            code::UNREACHABLE => Head::void(Opcode::Unreachable),
            code::RESUME => {
                self.push_typed(fields)?;
                Head::void(Opcode::Resume)
            }
            code::SWITCH => {
                let _type = fields.take()?;
                let operands = [self.value(fields)?, self.block(fields.take()?)?.into()];
                self.operands.extend(operands);
                while let Some(case) = fields.optional() {
                    let target = self.block(fields.take()?)?.into();
                    self.operands
                        .extend([self.values.constant(case)?.value, target]);
                }
                Head::void(Opcode::Switch)
            }
            code::INDIRECT_BRANCH => {
                let _type = fields.take()?;
                self.push_value(fields)?;
                self.push_blocks(fields.0)?;
                Head::void(Opcode::IndirectBranch)
            }
            code::SELECT => {
                let ty = self.push_pair(fields)?;
                self.push_typed(fields)?;
                self.operands.rotate_right(1);
                Head::plain(Opcode::Select, ty).flagged(record)
            }
            code::UNARY => {
                let ty = self.push_typed(fields)?;
                let opcode = known(
                    fields.take()?,
                    |it| (it == 0).then_some(Opcode::FNeg),
                    "operation",
                )?;
                Head::plain(opcode, ty).flagged(record)
            }
            code::FREEZE => Head::plain(Opcode::Freeze, self.push_typed(fields)?),
            code::EXTRACT_VALUE => {
                let aggregate = self.push_typed(fields)?;
                Head::plain(Opcode::ExtractValue, self.push_path(aggregate, record)?)
            }
            code::INSERT_VALUE => {
                let aggregate = self.push_typed(fields)?;
                self.push_typed(fields)?;
                self.push_path(aggregate, record)?;
                Head::plain(Opcode::InsertValue, aggregate)
            }
            code::EXTRACT_ELEMENT => {
                let vector = self.push_typed(fields)?;
                self.push_typed(fields)?;
                Head::plain(Opcode::ExtractElement, types.scalar_of(vector))
            }
            code::INSERT_ELEMENT => {
                let vector = self.push_pair(fields)?;
                self.push_typed(fields)?;
                Head::plain(Opcode::InsertElement, vector)
            }
            code::SHUFFLE => {
                let element = types.scalar_of(self.push_pair(fields)?);
                let mask = self.push_typed(fields)?;
                Head::plain(Opcode::ShuffleVector, types.shaped_like(mask, element))
            }
            code::ALLOCA => self.alloca(record)?,
            code::VA_ARG => {
                let _type = fields.take()?;
                self.push_value(fields)?;
                Head::plain(Opcode::VaArg, self.ty(fields)?)
            }
            code::LANDING_PAD => {
                let ty = self.ty(fields)?;
                let flags = flag_if(fields.take()?, Flags::CLEANUP);
                for _ in 0..fields.take()? {
                    let _is_filter = fields.take()?;
                    self.push_typed(fields)?;
                }
                Head::plain(Opcode::LandingPad, ty).with(flags, Detail::None)
            }
            code::FENCE => {
                let access = Detail::Access(self.atomic(fields)?);
                Head::void(Opcode::Fence).with(Flags::empty(), access)
            }
            code::CMPXCHG => {
                self.push_typed(fields)?;
                let ty = types.tuple(&[self.push_pair(fields)?, Type::I1]);
                let mut flags = flag_if(fields.take()?, Flags::VOLATILE);
                let mut access = self.atomic(fields)?;
                access.failure_ordering = ordering(fields.take()?)?;
                flags |= flag_if(fields.take()?, Flags::WEAK);
                access.align = align(fields.or_zero())?;
                Head::plain(Opcode::CmpXchg, ty).with(flags, Detail::Access(access))
            }
            code::ATOMIC_RMW => {
                self.push_typed(fields)?;
                let ty = self.push_typed(fields)?;
                let operation = entry(RmwOperation::ALL, fields.take()?, "atomic operation")?;
                let flags = flag_if(fields.take()?, Flags::VOLATILE);
                let mut access = self.atomic(fields)?;
                (access.operation, access.align) = (operation, align(fields.or_zero())?);
                Head::plain(Opcode::AtomicRmw, ty).with(flags, Detail::Access(access))
            }
            code::FIRST_FUNCLET..=code::LAST_FUNCLET => {
                return Err(unsupported("Windows exception handling"));
            }
            _ => return Err(unknown("instruction", code.into())),
        })
    }

    #[inline(always)]
    fn push_typed(&mut self, fields: &mut Fields<'_>) -> Result<Type> {
        let Typed { value, ty } = self.typed(fields)?;
        self.operands.push(value);
        Ok(ty)
    }

    #[inline(always)]
    fn push_value(&mut self, fields: &mut Fields<'_>) -> Result<()> {
        let value = self.value(fields)?;
        self.operands.push(value);
        Ok(())
    }

    /// Two operands, of which the first has the type that is returned.
    #[inline(always)]
    fn push_pair(&mut self, fields: &mut Fields<'_>) -> Result<Type> {
        let ty = self.push_typed(fields)?;
        self.push_value(fields)?;
        Ok(ty)
    }

    pub fn push_blocks(&mut self, blocks: &[u64]) -> Result<()> {
        for &block in blocks {
            self.operands.push(self.block(block)?.into());
        }
        Ok(())
    }

    /// The indices of `extractvalue` or `insertvalue`. Returns the type that they lead to.
    fn push_path(&mut self, mut ty: Type, indices: Fields<'_>) -> Result<Type> {
        for &index in indices.0 {
            ty = (self.module.types.member(ty, index))
                .filter(|_| index <= u32::MAX.into())
                .filter(|_| !matches!(self.module.types[ty], TypeData::Vector { .. }))
                .ok_or_else(|| corrupt("an index leads outside its aggregate"))?;
            self.operands.push(self.module.int(Type::I32, index as i64));
        }
        Ok(ty)
    }

    fn alloca(&mut self, mut fields: Fields<'_>) -> Result<Head> {
        let ty = self.ty(&mut fields)?;
        let _count_type = fields.take()?;
        let count: Value = self.absolute(fields.take()?)?;
        self.operands.push(count);
        let packed = fields.take()?;
        if packed & codes::ALLOCA_EXPLICIT_TYPE == 0 {
            return Err(corrupt("an alloca does not state its type"));
        }
        let align = align(packed & 0x1f | packed >> 8 << 5)?;
        let pointer = types::pointer(self.module, fields.or_zero())?;
        let flags = FlagBits::ALLOCA.decode(packed);
        Ok(Head::plain(Opcode::Alloca, pointer).with(flags, Detail::Alloca { ty, align }))
    }

    /// The last fields of a load or a store.
    #[inline(always)]
    fn plain_access(&self, head: Head, is_atomic: bool, mut fields: Fields<'_>) -> Result<Head> {
        let align = align(fields.take()?)?;
        let flags = flag_if(fields.take()?, Flags::VOLATILE);
        let access = match is_atomic {
            true if align.is_none() => return Err(corrupt("an atomic access has no alignment")),
            true => self.atomic(&mut fields)?,
            false => Access::default(),
        };
        Ok(head.with(flags, Detail::Access(Access { align, ..access })))
    }

    /// An ordering and a scope.
    fn atomic(&self, fields: &mut Fields<'_>) -> Result<Access> {
        let ordering = ordering(fields.take()?)?;
        let scope = entry(&self.source.scopes, fields.take()?, "synchronization scope")?;
        Ok(Access {
            ordering,
            scope: (scope != Name::EMPTY).then_some(scope),
            ..Access::default()
        })
    }
}

#[inline(always)]
fn flag_if(field: u64, flag: Flags) -> Flags {
    if field == 0 { Flags::empty() } else { flag }
}

#[inline(always)]
fn align(field: u64) -> Result<Option<Align>> {
    known(field, codes::decode_align, "alignment")
}

fn ordering(field: u64) -> Result<Ordering> {
    entry(Ordering::ALL, field, "ordering")
}
