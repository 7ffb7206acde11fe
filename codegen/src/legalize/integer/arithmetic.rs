//! Sums and products of lists of words.

use sheaf_core::ir::{Opcode, Predicate, Type, Value};
use smallvec::SmallVec;

use crate::legalize::{Legalizer, Primitive, Values};

/// A longer product is a loop, since its code would grow with the square.
const MAX_UNROLLED_WORDS: usize = 8;

impl Legalizer<'_> {
    pub(super) fn add_words(&mut self, opcode: Opcode, left: &[Value], right: &[Value]) -> Values {
        // Nothing is carried out of a word to which zero is added.
        let is_zero = |word| self.module.is_zero(word);
        let is_trivial =
            |&index: &usize| is_zero(right[index]) || opcode == Opcode::Add && is_zero(left[index]);
        let start = (0..left.len() - 1).take_while(is_trivial).count();
        let mut words: Values = (0..start)
            .map(|it| self.binary(opcode, left[it], right[it]))
            .collect();
        words.extend(self.chain(opcode, &left[start..], &right[start..]));
        words
    }

    fn chain(&mut self, opcode: Opcode, left: &[Value], right: &[Value]) -> Values {
        if let (&[left], &[right]) = (left, right) {
            return SmallVec::inline([self.binary(opcode, left, right)]);
        }
        let which = if opcode == Opcode::Add {
            Primitive::AddWords
        } else {
            Primitive::SubWords
        };
        let ty = self.module.types.tuple(&vec![Type::I64; left.len()]);
        let tuple = self.primitive(which, ty, &[left, right].concat());
        self.untuple(tuple)
    }

    pub(super) fn multiply(&mut self, left: Value, right: Value) -> Values {
        let (left_words, right_words) = (self.parts(left), self.parts(right));
        let count = left_words.len();
        if count > MAX_UNROLLED_WORDS {
            return self.multiply_in_loop(&left_words, &right_words);
        }
        if self.is_sign_extended(&left_words) && self.is_sign_extended(&right_words) {
            return self.full_product(Primitive::MulSigned, left_words[0], right_words[0]);
        }
        let zero = self.int(self.type_of(left_words[0]), 0);
        let mut sum: Values = smallvec::from_elem(zero, count);
        for (row, &factor) in left_words.iter().enumerate() {
            // The products of every other word do not overlap, so they are added as one number.
            let mut terms: [Values; 2] = [
                smallvec::from_elem(zero, count),
                smallvec::from_elem(zero, count),
            ];
            for (place, &word) in (row..count).zip(&right_words) {
                let product = match place + 1 == count {
                    true => SmallVec::inline([self.binary(Opcode::Mul, factor, word)]),
                    false => self.full_product(Primitive::MulUnsigned, factor, word),
                };
                terms[place % 2][place..][..product.len()].copy_from_slice(&product);
            }
            for term in terms {
                sum = self.add_words(Opcode::Add, &sum, &term);
            }
        }
        sum
    }

    /// Whether there are two words, and the upper holds only the sign of the lower.
    fn is_sign_extended(&self, words: &[Value]) -> bool {
        let &[low, high] = words else { return false };
        let body = &*self.out.body;
        match (self.module.as_int(low), self.module.as_int(high)) {
            (Some(low), Some(high)) => high == low >> 63,
            _ => body
                .defined_by(high, Opcode::AShr)
                .is_some_and(|it| body.operands(it) == [low, self.int(Type::I64, 63)]),
        }
    }

    fn full_product(&mut self, which: Primitive, left: Value, right: Value) -> Values {
        let [left_bits, right_bits] = [left, right].map(|it| self.significant_bits(it));
        if left_bits + right_bits < 64 || left_bits.min(right_bits) == 0 {
            return SmallVec::inline([
                self.binary(Opcode::Mul, left, right),
                self.int(Type::I64, 0),
            ]);
        }
        let tuple = self.primitive(
            which,
            self.module.types.tuple(&[Type::I64; 2]),
            &[left, right],
        );
        self.untuple(tuple)
    }

    fn multiply_in_loop(&mut self, left: &[Value], right: &[Value]) -> Values {
        let (count, zero) = (left.len() as i64, self.int(Type::I64, 0));
        let ty = self.module.types.array(Type::I64, count as u64);
        let arrays = [
            self.join(ty, left),
            self.join(ty, right),
            self.module.zero(ty),
        ];
        let [left, right, sum] = arrays.map(|it| self.spill(it));
        let word = |it: &mut Self, array, index| {
            let address = it.element_address(Type::I64, array, index);
            let word = it.load(Type::I64, address);
            (address, it.cast(Opcode::ZExt, word, Type::I128))
        };
        self.repeat([zero], |it, [row]| {
            let (_, factor) = word(it, left, row);
            it.repeat([row, zero], |it, [place, carry]| {
                let column = it.binary(Opcode::Sub, place, row);
                let ((_, other), (address, old)) = (word(it, right, column), word(it, sum, place));
                let carry = it.cast(Opcode::ZExt, carry, Type::I128);
                let product = it.binary(Opcode::Mul, factor, other);
                let total = [old, carry]
                    .into_iter()
                    .fold(product, |all, term| it.binary(Opcode::Add, all, term));
                let total = it.parts(total);
                it.store(total[0], address);
                let next = it.binary_with(Opcode::Add, place, 1);
                (
                    [next, total[1]],
                    it.compare_with(Predicate::Ult, next, count),
                )
            });
            let next = it.binary_with(Opcode::Add, row, 1);
            ([next], it.compare_with(Predicate::Ult, next, count))
        });
        let sum = self.load(ty, sum);
        self.parts(sum)
    }
}
