//! Joins narrow stores to neighbouring bytes into one: constants, or the bytes of one value in either
//! order.

use sheaf_core::ir::{Inst, Opcode, Type, Value, is_plain_access};
use smallvec::SmallVec;

use super::Selector;
use crate::x64::instruction::Address;
use crate::x64::table::Op;

/// How far back from a store the others may be.
const MAX_DISTANCE: usize = 40;

/// What one store writes.
#[derive(Clone, Copy)]
struct Piece {
    store: Inst,
    /// From the base that all pieces share.
    offset: i64,
    bytes: i64,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Constant(u64),
    /// The bytes of a wider value, from the one with this index on.
    Slice(Value, i64),
}

impl Selector<'_> {
    /// Writes `store` together with some that come just before it, and returns true, if that pays.
    pub(super) fn join_stores(&mut self, store: Inst) -> bool {
        let body = self.body;
        let Some((base, last)) = self.piece(store) else {
            return false;
        };
        let mut pieces: SmallVec<Piece, 8> = SmallVec::inline([last]);
        for inst in std::iter::successors(body.previous_inst(store), |&it| body.previous_inst(it))
            .take(MAX_DISTANCE)
        {
            match body.opcode(inst) {
                Opcode::Store => match self.piece(inst) {
                    Some((other, piece)) if other == base && pieces.len() < 8 => pieces.push(piece),
                    _ => break,
                },
                opcode if opcode.is_pure() => {}
                _ => break,
            }
        }
        (2..=pieces.len())
            .rev()
            .any(|count| self.store_joined(base, &pieces[..count]))
    }

    /// The base of a narrow store's address, and the rest of what it does.
    fn piece(&self, store: Inst) -> Option<(Value, Piece)> {
        let body = self.body;
        let [value, pointer] = body.leading(store);
        let source = match body.defined_by(value, Opcode::Trunc) {
            Some(trunc) => {
                let whole = body.operand(trunc, 0);
                let shift = body
                    .defined_by(whole, Opcode::LShr)
                    .map(|shift| body.leading(shift));
                match shift.and_then(|[source, amount]| Some((source, self.integer(amount)?))) {
                    Some((source, amount @ 0..64)) if amount % 8 == 0 => {
                        Source::Slice(source, amount / 8)
                    }
                    _ => Source::Slice(whole, 0),
                }
            }
            None => Source::Constant(self.module.as_unsigned(value)?),
        };
        let ty = self.type_of(value);
        if !matches!(ty, Type::I8 | Type::I16 | Type::I32)
            || !is_plain_access(body, store)
            || body.access(store).is_atomic()
        {
            return None;
        }
        let start = body
            .defined_by(pointer, Opcode::GetElementPtr)
            .map(|gep| body.operand(gep, 0));
        let apart = start.and_then(|start| Some((start, self.offset_from(pointer, start)?)));
        let (base, offset) = apart
            .filter(|(_, offset)| offset.unsigned_abs() < 1 << 20)
            .unwrap_or((pointer, 0));
        Some((
            base,
            Piece {
                store,
                offset: offset.into(),
                bytes: self.class(ty).1.into(),
                source,
            },
        ))
    }

    /// Writes `pieces` as one store, if they fill one.
    fn store_joined(&mut self, base: Value, pieces: &[Piece]) -> bool {
        let start = pieces.iter().map(|piece| piece.offset).min().unwrap_or(0);
        let size: i64 = pieces.iter().map(|piece| piece.bytes).sum();
        let covered = |piece: &Piece| ((1u32 << piece.bytes) - 1) << (piece.offset - start).min(8);
        if !matches!(size, 2 | 4 | 8)
            || pieces.iter().map(covered).fold(0, |all, it| all | it) != (1 << size) - 1
        {
            return false;
        }
        let constant = pieces.iter().try_fold(0, |all, piece| match piece.source {
            Source::Constant(bits) => Some(all | bits << (8 * (piece.offset - start))),
            Source::Slice(..) => None,
        });
        let slices = |whole: Value, index: &dyn Fn(&Piece) -> i64| {
            i64::from(self.size_of(whole)) >= size
                && pieces.iter().all(|it| matches!(it.source, Source::Slice(source, at) if source == whole && at == index(it)))
        };
        let (size, reversed_index) = (size as u8, |piece: &Piece| match piece.bytes {
            1 => size - 1 - (piece.offset - start),
            _ => -1,
        });
        let value = match (constant, pieces[0].source) {
            (Some(bits), _) if size < 8 || i32::try_from(bits as i64).is_ok() => {
                let address = self.joined_address(base, pieces, start);
                self.single(Op::MovImmediate.of(size).with(bits as i32), address);
                return true;
            }
            (Some(bits), _) => self.constant(bits as i64),
            (_, Source::Slice(whole, _)) if slices(whole, &|piece| piece.offset - start) => {
                self.register(whole)
            }
            (_, Source::Slice(whole, _)) if slices(whole, &reversed_index) => {
                let whole = self.register(whole);
                self.swap_bytes(size, whole)
            }
            _ => return false,
        };
        let address = self.joined_address(base, pieces, start);
        self.store(size, address, value);
        true
    }

    /// The address for the store that takes the place of `pieces`.
    fn joined_address(&mut self, base: Value, pieces: &[Piece], start: i64) -> Address {
        pieces
            .iter()
            .for_each(|piece| self.notes[piece.store].is_required = false);
        self.address(base).offset(start as i32)
    }
}
