//! Floating-point literals, in the forms of LLVM 22 and of LLVM 23.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::ppc::DoubleDouble;
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::Parser;
use crate::ir::Type;
use crate::{Result, limits};

impl Parser<'_, '_> {
    pub(super) fn float_literal(&mut self, ty: Type) -> Result<u128> {
        let rest = self.cursor.rest();
        let part = |from: usize| {
            let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b".+-".contains(byte);
            from + rest[from..].iter().take_while(is_part).count()
        };
        let mut len = part(0);
        if rest[..len].ends_with(b"nan") && rest.get(len) == Some(&b'(') {
            len = part(len + 1);
            len += usize::from(rest.get(len) == Some(&b')'));
        }
        let token = str::from_utf8(&rest[..len]).ok();
        let token = token.filter(|_| len <= limits::LITERAL_DIGITS);
        let Some(bits) = token.and_then(|token| parse(token, ty)) else {
            let wanted = format!("a number that a `{}` can hold", self.type_name(ty));
            return Err(self.cursor.expected(&wanted));
        };
        self.cursor.advance(len);
        Ok(bits)
    }
}

fn parse(token: &str, ty: Type) -> Option<u128> {
    if let Some(digits) = token.strip_prefix("f0x") {
        let is_whole = 4 * digits.len() == ty.float_bits()? as usize;
        return hexadecimal(digits).filter(|_| is_whole);
    }
    if let Some(hex) = token.strip_prefix("0x").filter(|it| !it.contains('.')) {
        return lettered_bits(hex, ty);
    }
    // The library's conversion is many times faster than the general one.
    if let Ok(double) = token.parse::<f64>()
        && token.contains('.')
        && let Some(bits) = from_double(double.to_bits().into(), ty)
    {
        return Some(bits);
    }
    match ty {
        Type::HALF => by_value::<Half>(token),
        Type::BFLOAT => by_value::<BFloat>(token),
        Type::FLOAT => by_value::<Single>(token),
        Type::DOUBLE => by_value::<Double>(token),
        Type::FP80 => by_value::<X87DoubleExtended>(token),
        Type::FP128 => by_value::<Quad>(token),
        _ => by_value::<DoubleDouble>(token),
    }
}

fn hexadecimal(digits: &str) -> Option<u128> {
    (u128::from_str_radix(digits, 16).ok()).filter(|_| !digits.starts_with('+'))
}

/// What follows `0x`: a letter for the type and its bits, or else the bits of a `double`.
fn lettered_bits(hex: &str, ty: Type) -> Option<u128> {
    let (written, digits) = match hex.split_at_checked(1)? {
        ("K", digits) => (Type::FP80, digits),
        ("L", digits) => (Type::FP128, digits),
        ("M", digits) => (Type::PPC_FP128, digits),
        ("H", digits) => (Type::HALF, digits),
        ("R", digits) => (Type::BFLOAT, digits),
        _ => return from_double(hexadecimal(hex).filter(|bits| bits >> 64 == 0)?, ty),
    };
    let bits = hexadecimal(digits).filter(|_| written == ty)?;
    match ty.float_bits()? {
        // The low word is written first.
        128 => Some(bits.rotate_left(64)),
        width => (bits >> width == 0).then_some(bits),
    }
}

/// A number, which is rounded once, an infinity or a NaN.
fn by_value<Format: Float>(token: &str) -> Option<u128> {
    let (sign, magnitude) = token.split_at(usize::from(token.starts_with(['+', '-'])));
    let payload = |prefix| hexadecimal(magnitude.strip_circumfix(prefix, ')')?);
    let value = if magnitude.starts_with(|it: char| it.is_ascii_digit()) && token.contains('.') {
        let parsed = Format::from_str_r(magnitude, Round::NearestTiesToEven).ok()?;
        let is_lost = parsed.status.contains(Status::OVERFLOW)
            || parsed.status.contains(Status::UNDERFLOW) && parsed.value.is_zero();
        (!is_lost).then_some(parsed.value)?
    } else if sign.is_empty() {
        return None;
    } else if magnitude == "inf" {
        Format::INFINITY
    } else if magnitude == "qnan" {
        Format::NAN
    } else if let Some(payload) = payload("nan(0x") {
        Format::qnan(Some(payload))
    } else {
        Format::snan(Some(payload("snan(0x")?))
    };
    Some(if sign == "-" { -value } else { value }.to_bits())
}

/// The bits of a `double` as a `ty` that is no wider, if nothing is lost.
fn from_double(bits: u128, ty: Type) -> Option<u128> {
    match ty {
        Type::DOUBLE => Some(bits),
        Type::FLOAT => narrow::<Single>(bits),
        Type::HALF => narrow::<Half>(bits),
        Type::BFLOAT => narrow::<BFloat>(bits),
        _ => None,
    }
}

fn narrow<Narrow: Float>(bits: u128) -> Option<u128>
where
    Double: FloatConvert<Narrow>,
{
    let double = Double::from_bits(bits);
    if double.is_nan() {
        // A conversion would make a signalling NaN quiet.
        let dropped = Double::PRECISION - Narrow::PRECISION;
        let payload = bits & ((1 << (Double::PRECISION - 1)) - 1);
        let sign = bits >> 63 << (Narrow::BITS - 1);
        return (payload.trailing_zeros() as usize >= dropped)
            .then(|| sign | Narrow::INFINITY.to_bits() | payload >> dropped);
    }
    let mut loses_info = false;
    let narrow: Narrow = double.convert(&mut loses_info).value;
    (!loses_info).then(|| narrow.to_bits())
}
