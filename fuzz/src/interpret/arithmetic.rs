//! Operations on one lane. None of this is shared with Sheaf's constant folder, which it judges.
//!
//! Each gives the bits of its result, which the caller cuts to width, and their [`Quality`].

use std::cmp::Ordering;

use sheaf_core::ir::{Flags, Intrinsic, Opcode, Predicate};

use super::datum::{mask, signed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    Exact,
    /// One of several right answers, such as a NaN's payload. Nothing may depend on it.
    Unspecified,
    Poison,
    Undefined,
}

pub type Answer = (u128, Quality);

fn poison_if(bits: u128, condition: bool) -> Answer {
    match condition {
        true => (bits, Quality::Poison),
        false => (bits, Quality::Exact),
    }
}

/// The wrapped result of `add`, `sub`, `mul` or `shl`, and whether it overflows as unsigned and
/// as signed.
pub fn overflowing(opcode: Opcode, left: u128, right: u128, width: u32) -> (u128, [bool; 2]) {
    let (x, y) = (signed(left, width), signed(right, width));
    let (wrapped, unsigned, exact) = match opcode {
        Opcode::Add => (
            left.wrapping_add(right),
            left.checked_add(right),
            x.checked_add(y),
        ),
        Opcode::Sub => (
            left.wrapping_sub(right),
            left.checked_sub(right),
            x.checked_sub(y),
        ),
        Opcode::Mul => (
            left.wrapping_mul(right),
            left.checked_mul(right),
            x.checked_mul(y),
        ),
        _ => {
            let bits = (left << right) & mask(width);
            return (
                bits,
                [bits >> right != left, signed(bits, width) >> right != x],
            );
        }
    };
    let bits = wrapped & mask(width);
    (
        bits,
        [unsigned != Some(bits), exact != Some(signed(bits, width))],
    )
}

pub fn int_binary(opcode: Opcode, flags: Flags, left: u128, right: u128, width: u32) -> Answer {
    use Opcode::*;
    let (x, y) = (signed(left, width), signed(right, width));
    let exact = flags.contains(Flags::EXACT);
    match opcode {
        Shl | LShr | AShr if right >= width.into() => (0, Quality::Poison),
        UDiv | URem | SDiv | SRem if right == 0 => (0, Quality::Undefined),
        SDiv | SRem if y == -1 && left == 1 << (width - 1) => (0, Quality::Undefined),
        Add | Sub | Mul | Shl => {
            let (bits, [unsigned, signed]) = overflowing(opcode, left, right, width);
            let (nuw, nsw) = (flags.contains(Flags::NUW), flags.contains(Flags::NSW));
            poison_if(bits, nuw && unsigned || nsw && signed)
        }
        UDiv => poison_if(left / right, exact && !left.is_multiple_of(right)),
        SDiv => poison_if((x / y) as u128, exact && x % y != 0),
        URem => (left % right, Quality::Exact),
        SRem => ((x % y) as u128, Quality::Exact),
        LShr => poison_if(left >> right, exact && left >> right << right != left),
        AShr => poison_if(
            (x >> right) as u128,
            exact && left >> right << right != left,
        ),
        And => (left & right, Quality::Exact),
        Or => poison_if(
            left | right,
            flags.contains(Flags::DISJOINT) && left & right != 0,
        ),
        _ => (left ^ right, Quality::Exact),
    }
}

pub fn compare(predicate: Predicate, flags: Flags, left: u128, right: u128, width: u32) -> Answer {
    use Predicate::*;
    let (x, y) = (signed(left, width), signed(right, width));
    if predicate.is_float() {
        // The four bits of its number say what it gives for each outcome.
        let (x, y) = (float(left, width), float(right, width));
        let bit = match x.partial_cmp(&y) {
            Some(Ordering::Equal) => 0,
            Some(Ordering::Greater) => 1,
            Some(Ordering::Less) => 2,
            None => 3,
        };
        return poison_if(predicate as u128 >> bit & 1, breaks(flags, &[x, y]));
    }
    let order = match predicate.is_signed() {
        true => x.cmp(&y),
        false => left.cmp(&right),
    };
    let holds = match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        _ => order.is_le(),
    };
    poison_if(
        holds.into(),
        flags.contains(Flags::SAMESIGN) && (x < 0) != (y < 0),
    )
}

fn float(bits: u128, width: u32) -> f64 {
    match width {
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

/// Rounding the basic operations first to `double` and then to `float` is as good as once.
fn rounded(value: f64, width: u32) -> Answer {
    let bits = match width {
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits().into(),
    };
    match value.is_nan() {
        true => (bits, Quality::Unspecified),
        false => (bits, Quality::Exact),
    }
}

fn breaks(flags: Flags, values: &[f64]) -> bool {
    flags.contains(Flags::NNAN) && values.iter().any(|it| it.is_nan())
        || flags.contains(Flags::NINF) && values.iter().any(|it| it.is_infinite())
}

pub fn float_binary(opcode: Opcode, flags: Flags, left: u128, right: u128, width: u32) -> Answer {
    let (x, y) = (float(left, width), float(right, width));
    let result = match opcode {
        Opcode::FAdd => x + y,
        Opcode::FSub => x - y,
        Opcode::FMul => x * y,
        Opcode::FDiv => x / y,
        _ => x % y,
    };
    let (bits, quality) = rounded(result, width);
    match breaks(flags, &[x, y, float(bits, width)]) {
        true => (bits, Quality::Poison),
        false => (bits, quality),
    }
}

pub fn cast(opcode: Opcode, flags: Flags, bits: u128, from: u32, to: u32) -> Answer {
    let value = signed(bits, from);
    let is_wrongly_negative = flags.contains(Flags::NNEG) && value < 0;
    match opcode {
        Opcode::Trunc => poison_if(
            bits,
            flags.contains(Flags::NUW) && bits > mask(to)
                || flags.contains(Flags::NSW) && signed(bits, to) != value,
        ),
        Opcode::SExt => (value as u128, Quality::Exact),
        Opcode::FPTrunc | Opcode::FPExt => rounded(float(bits, from), to),
        Opcode::UIToFP if to == 32 => {
            poison_if((bits as f32).to_bits().into(), is_wrongly_negative)
        }
        Opcode::UIToFP => poison_if((bits as f64).to_bits().into(), is_wrongly_negative),
        Opcode::SIToFP if to == 32 => rounded((value as f32).into(), to),
        Opcode::SIToFP => rounded(value as f64, to),
        Opcode::FPToUI | Opcode::FPToSI => {
            let (bits, fits) = to_int(float(bits, from), to, opcode == Opcode::FPToSI);
            poison_if(bits, !fits)
        }
        _ => poison_if(bits, is_wrongly_negative),
    }
}

/// The saturated conversion, and whether it needed no saturating.
fn to_int(value: f64, width: u32, is_signed: bool) -> (u128, bool) {
    let (whole, largest) = (value.trunc(), mask(width) >> u32::from(is_signed));
    let end = f64::from(width - u32::from(is_signed)).exp2();
    match is_signed {
        true => {
            let clamped = (whole as i128).clamp(!largest as i128, largest as i128);
            (clamped as u128, (-end..end).contains(&whole))
        }
        false => ((whole as u128).min(largest), (0.0..end).contains(&whole)),
    }
}

/// An intrinsic that works lane by lane, on operands of `width` bits for a result of `to` bits.
pub fn intrinsic(which: Intrinsic, operands: &[u128], width: u32, to: u32) -> Option<Answer> {
    use Intrinsic::*;
    let operand = |index| operands.get(index).copied().unwrap_or(0);
    let (left, right, sign) = (operand(0), operand(1), 1 << (width - 1));
    let (x, y) = (signed(left, width), signed(right, width));
    let saturated = |opcode, is_signed: bool, limit| {
        let (bits, overflows) = overflowing(opcode, left, right, width);
        if overflows[usize::from(is_signed)] {
            limit
        } else {
            bits
        }
    };
    let signed_limit = if x < 0 { sign } else { sign - 1 };
    let amount = (operand(2) % u128::from(width)) as u32;
    let bits = match which {
        Abs => return Some(poison_if(x.unsigned_abs(), right != 0 && left == sign)),
        Ctlz | Cttz if left == 0 => return Some(poison_if(width.into(), right != 0)),
        SShlSat | UShlSat if right >= width.into() => return Some((0, Quality::Poison)),
        SMax => x.max(y) as u128,
        SMin => x.min(y) as u128,
        UMax => left.max(right),
        UMin => left.min(right),
        SCmp => x.cmp(&y) as i128 as u128,
        UCmp => left.cmp(&right) as i128 as u128,
        Ctpop => left.count_ones().into(),
        Ctlz => (left.leading_zeros() - (128 - width)).into(),
        Cttz => left.trailing_zeros().into(),
        Bswap => left.swap_bytes() >> (128 - width),
        BitReverse => left.reverse_bits() >> (128 - width),
        Fshl => left << amount | right.unbounded_shr(width - amount),
        Fshr => right >> amount | left.unbounded_shl(width - amount),
        SAddSat => saturated(Opcode::Add, true, signed_limit),
        SSubSat => saturated(Opcode::Sub, true, signed_limit),
        SShlSat => saturated(Opcode::Shl, true, signed_limit),
        UAddSat => saturated(Opcode::Add, false, u128::MAX),
        USubSat => saturated(Opcode::Sub, false, 0),
        UShlSat => saturated(Opcode::Shl, false, u128::MAX),
        Expect => left,
        Fabs => left & !sign,
        Copysign => left & !sign | right & sign,
        FpToSiSat | FpToUiSat => to_int(float(left, width), to, which == FpToSiSat).0,
        _ => return float_intrinsic(which, float(left, width), float(right, width), width),
    };
    Some((bits, Quality::Exact))
}

fn float_intrinsic(which: Intrinsic, x: f64, y: f64, width: u32) -> Option<Answer> {
    use Intrinsic::*;
    let result = match which {
        Sqrt => x.sqrt(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Trunc => x.trunc(),
        Round => x.round(),
        Rint => x.round_ties_even(),
        Minimum | Maximum if x.is_nan() || y.is_nan() => f64::NAN,
        Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        Minnum | Maxnum => {
            let result = if which == Minnum { x.min(y) } else { x.max(y) };
            // Either zero may be chosen.
            let is_open = x == 0.0 && y == 0.0;
            let (bits, quality) = rounded(result, width);
            return Some((
                bits,
                if is_open {
                    Quality::Unspecified
                } else {
                    quality
                },
            ));
        }
        _ => return None,
    };
    Some(rounded(result, width))
}

/// Whether `bits` lies from `low` up to `end`, which may wrap around.
pub fn in_range(bits: u128, low: u128, end: u128) -> bool {
    bits.wrapping_sub(low) < end.wrapping_sub(low)
}
