//! Literals, and the forms that integers take.

use num_bigint::{BigInt, Sign};

use super::{Parser, unsupported};
use crate::ir::{Type, Value};
use crate::{Result, limits};

impl Parser<'_, '_> {
    /// A literal that starts with a digit or a sign.
    #[inline(always)]
    pub(super) fn literal(&mut self, ty: Type) -> Result<Value> {
        // A number that is its own sign extension, as most are, needs no table.
        let (value, len) = self.cursor.peek_digits(0);
        if let Some(bits) = ty.machine_int_bits()
            && (1..=7).contains(&len)
            && value >> (bits - 1) == 0
            && matches!(self.cursor.peek_at(len), b',' | b'\n' | b')' | b' ')
            && let Some(value) = Value::small_int(ty, value as i64)
        {
            self.cursor.advance(len);
            return Ok(value);
        }
        self.other_literal(ty)
    }

    #[inline(never)]
    fn other_literal(&mut self, ty: Type) -> Result<Value> {
        let sign = usize::from(self.cursor.peek() == b'-');
        let (magnitude, len) = self.cursor.peek_digits(sign);
        let fits_a_word = self
            .module
            .types
            .int_bits(ty)
            .is_some_and(|bits| bits <= 64 || bits <= 128 && len < 19);
        if !fits_a_word
            || !(1..=19).contains(&len)
            || matches!(self.cursor.peek_at(sign + len), b'.' | b'x')
        {
            return self.rare_literal(ty);
        }
        self.cursor.advance(sign + len);
        let value = magnitude as i64;
        Ok(self.module.int(
            ty,
            if sign == 1 {
                value.wrapping_neg()
            } else {
                value
            },
        ))
    }

    #[inline(never)]
    pub(super) fn rare_literal(&mut self, ty: Type) -> Result<Value> {
        if ty.is_float() {
            return Ok(self.module.float(ty, self.float_literal(ty)?));
        }
        if !self.module.types.is_int(ty) {
            let name = self.type_name(ty);
            return Err(self.cursor.error(format!("a number cannot be a `{name}`")));
        }
        let value = self.big_integer()?;
        self.integer_constant(ty, &value)
    }

    /// `value`, truncated or sign-extended to `ty`.
    pub(super) fn integer_constant(&self, ty: Type, value: &BigInt) -> Result<Value> {
        let bits = self.module.types.int_bits(ty).expect("an integer type");
        self.make_room(bits as usize / 8)?;
        let mut bytes = value.to_signed_bytes_le();
        let extension = if value.sign() == Sign::Minus { 0xff } else { 0 };
        bytes.resize(bits.div_ceil(64) as usize * 8, extension);
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        Ok(self.module.wide_int(ty, &Vec::from_iter(words)))
    }

    pub(super) fn big_integer(&mut self) -> Result<BigInt> {
        let token = self.cursor.peek_name();
        if token.len() > limits::LITERAL_DIGITS && token[2] != b'x' {
            let message = format!("a number may have {} digits", limits::LITERAL_DIGITS);
            return Err(unsupported(self.cursor.at, message));
        }
        let value = match token {
            [b'u', b'0', b'x', digits @ ..] => BigInt::parse_bytes(digits, 16),
            // Its highest set bit is the sign.
            [b's', b'0', b'x', digits @ ..] => BigInt::parse_bytes(digits, 16)
                .map(|value| &value - (BigInt::from(value.bits().min(1)) << value.bits())),
            _ => BigInt::parse_bytes(token, 10),
        };
        let value = value
            .filter(|_| !token.contains(&b'_'))
            .ok_or_else(|| self.cursor.expected("an integer"))?;
        self.cursor.advance(token.len());
        Ok(value)
    }
}
