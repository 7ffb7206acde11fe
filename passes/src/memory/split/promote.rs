//! Turns one piece of a stack object into SSA values.

use sheaf_core::ir::{Builder, Intrinsic, Opcode, Type, Value};
use smallvec::SmallVec;

use super::pieces::Piece;
use super::{Role, Splitter, Use};
use crate::edit::SsaBuilder;
use crate::scalar::known::low_mask;

impl Splitter<'_> {
    /// Removes the loads and stores among `uses`, which lie within the piece.
    pub(super) fn promote(&mut self, piece: &Piece, uses: &mut [Use], ssa: &mut SsaBuilder<'_>) {
        let (module, ty) = (self.module, piece.ty.expect("it can be a value"));
        uses.sort_by_key(|it| it.order);
        let (mut assignments, mut reads) = (SmallVec::<_, 8>::new(), SmallVec::<_, 8>::new());
        let (mut block, mut held) = (None, None);
        for access in uses {
            let inst = access.inst;
            if self.body.block_of(inst) != block {
                (block, held) = (self.body.block_of(inst), None);
            }
            let block = block.expect("a placed access");
            let (part, offset) = (
                access.ty().unwrap_or(ty),
                access.start.wrapping_sub(piece.start),
            );
            let is_whole = (access.start, access.end) == (piece.start, piece.end);
            let opcode = self.body.opcode(inst);
            if access.role == Role::Marker {
                // A fresh object holds nothing, which keeps its old value from living around a loop.
                if module.intrinsic(self.body, inst) == Some(Intrinsic::LifetimeStart) {
                    held = Some(module.undef(ty));
                    assignments.extend(held.map(|it| (block, it)));
                }
                continue;
            } else if held.is_none() && opcode == Opcode::Load && part == ty {
                reads.push((block, inst));
                held = Some(inst.into());
                continue;
            } else if held.is_none() && (opcode == Opcode::Load || !is_whole) {
                let incoming = self.body.create(Opcode::Placeholder, ty, &[]);
                reads.push((block, incoming));
                held = Some(incoming.into());
            }
            let mut builder = Builder::before(module, self.body, inst);
            if opcode == Opcode::Load {
                let value = extract(&mut builder, held.expect("it was just read"), part, offset);
                self.body.replace(inst, value);
                continue;
            }
            let mut value = builder.body.operand(inst, 0);
            value = deposit(&mut builder, value, ty, offset);
            if !is_whole {
                let written = low_mask(8 * (access.end - access.start) as u32) << (8 * offset);
                let rest = builder.binary_with(
                    Opcode::And,
                    held.expect("it was just read"),
                    !written as i64,
                );
                value = builder.binary(Opcode::Or, rest, value);
            }
            held = Some(value);
            assignments.push((block, value));
            self.body.remove(inst);
        }
        ssa.begin(ty, assignments);
        for (block, read) in reads {
            let value = ssa.at_start(self.body, block);
            self.body.replace(read, value);
        }
    }
}

/// The `ty` that lies `offset` bytes into `whole`.
pub(super) fn extract(builder: &mut Builder<'_>, mut whole: Value, ty: Type, offset: u64) -> Value {
    if offset > 0 {
        whole = builder.binary_with(Opcode::LShr, whole, 8 * offset as i64);
    }
    convert(builder, whole, ty)
}

/// A `ty` that has `part` at `offset`, and is zero elsewhere.
pub(super) fn deposit(builder: &mut Builder<'_>, part: Value, ty: Type, offset: u64) -> Value {
    let wide = convert(builder, part, ty);
    match offset {
        0 => wide,
        _ => builder.binary_with(Opcode::Shl, wide, 8 * offset as i64),
    }
}

/// The low bits of `value` as a `ty`.
fn convert(builder: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    let (types, from) = (&builder.module.types, builder.type_of(value));
    if from == ty {
        return value;
    }
    let [source, target] =
        [from, ty].map(|it| types.int(types.bits(it).expect("a plain type") as u32));
    let number = builder.cast(
        if from == Type::PTR {
            Opcode::PtrToInt
        } else {
            Opcode::BitCast
        },
        value,
        source,
    );
    let number = builder.resize(Opcode::ZExt, number, target);
    builder.cast(
        if ty == Type::PTR {
            Opcode::IntToPtr
        } else {
            Opcode::BitCast
        },
        number,
        ty,
    )
}
