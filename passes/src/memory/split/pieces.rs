//! Chooses where to cut an object, and the type of each piece.

use sheaf_core::ir::{Module, Type};

use super::{Role, Use};

/// A longer run of bytes that are only copied stays in memory.
const MAX_CHUNKED: u64 = 32;

/// A run of bytes that no load or store of a known type crosses.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub start: u64,
    pub end: u64,
    /// `None` if it has to stay in memory.
    pub ty: Option<Type>,
    /// Whether its type was made up.
    pub is_chunk: bool,
}

/// The pieces that `start..end` overlaps, as indices.
pub(super) fn overlapping(pieces: &[Piece], start: u64, end: u64) -> std::ops::Range<usize> {
    let first = pieces.partition_point(|it| it.end <= start);
    first..first + pieces[first..].partition_point(|it| it.start < end)
}

/// Sorted pieces that cover every access.
pub(super) fn choose(module: &Module, uses: &[Use], size: u64) -> Vec<Piece> {
    // A calling convention or an earlier cut has several fields move as one integer.
    let is_soft = |it: &Use| match it.role {
        Role::Typed(ty) => {
            let len = it.end - it.start;
            module.types.int_bits(ty).map(u64::from) == Some(8 * len) && (len == size || len > 8)
        }
        _ => true,
    };
    let mut pieces = merged(uses.iter().filter(|it| !is_soft(it)));
    let is_firm = |it: &&Use| {
        it.ty().is_some() && (!is_soft(it) || overlapping(&pieces, it.start, it.end).is_empty())
    };
    pieces = merged(uses.iter().filter(is_firm));

    let accesses = || uses.iter().filter(|it| it.role != Role::Marker);
    let mut cuts: Vec<u64> = accesses().flat_map(|it| [it.start, it.end]).collect();
    cuts.sort_unstable();
    let mut gaps = Vec::new();
    for run in merged(accesses()) {
        let mut start = run.start;
        for piece in &pieces[overlapping(&pieces, run.start, run.end)] {
            fill_gap(module, start, piece.start, &cuts, &mut gaps);
            start = piece.end;
        }
        fill_gap(module, start, run.end, &cuts, &mut gaps);
    }
    choose_types(module, &mut pieces, uses);
    pieces.extend(gaps);
    pieces.sort_unstable_by_key(|it| it.start);
    pieces
}

/// The unions of the accesses that overlap.
fn merged<'a>(uses: impl Iterator<Item = &'a Use>) -> Vec<Piece> {
    let piece = |it: &Use| Piece {
        start: it.start,
        end: it.end,
        ty: None,
        is_chunk: false,
    };
    let mut pieces: Vec<Piece> = uses.filter(|it| it.start < it.end).map(piece).collect();
    pieces.sort_unstable_by_key(|it| it.start);
    pieces.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    pieces
}

/// Covers bytes that are only copied, with aligned integers if they are few.
fn fill_gap(module: &Module, mut start: u64, end: u64, cuts: &[u64], pieces: &mut Vec<Piece>) {
    if end - start > MAX_CHUNKED {
        return pieces.push(Piece {
            start,
            end,
            ty: None,
            is_chunk: true,
        });
    }
    while start < end {
        let limit = cuts[cuts.partition_point(|&it| it <= start)].min(end);
        let len = 1 << (limit - start).ilog2().min((start | 8).trailing_zeros());
        let ty = Some(module.types.int(8 * len as u32));
        pieces.push(Piece {
            start,
            end: start + len,
            ty,
            is_chunk: true,
        });
        start += len;
    }
}

/// Whether a value can be taken for an integer of its size, and be made of one.
fn is_plain(module: &Module, ty: Type) -> bool {
    let types = &module.types;
    let scalar = types.scalar_of(ty);
    let is_number = types.is_int(scalar) && types.size(scalar) <= 16 || scalar.is_float();
    let is_dense = types.is_int(ty) || types.bits(ty) == Some(8 * types.store_size(ty));
    ty == Type::PTR || is_number && is_dense && !types.is_scalable(ty) && types.size(ty) <= 32
}

fn choose_types(module: &Module, pieces: &mut [Piece], uses: &[Use]) {
    #[derive(Clone, Copy, Default)]
    struct Votes {
        whole: Option<Type>,
        is_mixed: bool,
        is_partial: bool,
        is_opaque: bool,
    }
    let mut votes = vec![Votes::default(); pieces.len()];
    for access in uses.iter().filter(|it| it.role != Role::Marker) {
        for index in overlapping(pieces, access.start, access.end) {
            let (piece, votes) = (&pieces[index], &mut votes[index]);
            votes.is_partial |= access.start > piece.start || access.end < piece.end;
            votes.is_opaque |= access.ty().is_some_and(|ty| !is_plain(module, ty));
            let Some(ty) = access
                .ty()
                .filter(|_| (access.start, access.end) == (piece.start, piece.end))
            else {
                votes.is_mixed = true;
                continue;
            };
            votes.is_mixed |= votes.whole.is_some_and(|it| it != ty);
            // Integers yield, so that a pointer stays one and a number stays in its register bank.
            if votes.whole.is_none_or(|it| module.types.is_int(it)) {
                votes.whole = Some(ty);
            }
        }
    }
    for (piece, votes) in pieces.iter_mut().zip(votes) {
        let len = piece.end - piece.start;
        let integer = |most| (len <= most).then(|| module.types.int(8 * len as u32));
        piece.ty = match votes.whole {
            whole if !votes.is_mixed => whole,
            _ if votes.is_opaque => None,
            _ if votes.is_partial => integer(8),
            Some(whole) if !module.types.is_int(whole) => Some(whole),
            _ => integer(16),
        };
    }
}
