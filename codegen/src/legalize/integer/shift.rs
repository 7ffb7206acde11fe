//! Shifts of lists of words.

use sheaf_core::ir::{Intrinsic, Opcode, Predicate, Type, Value};
use smallvec::SmallVec;

use crate::legalize::{Legalizer, Values};

impl Legalizer<'_> {
    pub(super) fn shift(&mut self, opcode: Opcode, value: Value, amount: Value) -> Values {
        let words = match opcode {
            Opcode::Shl => self.parts(value),
            _ => self.extended_words(value, opcode == Opcode::AShr),
        };
        let amount = self.extended_words(amount, false)[0];
        if let Some(known) = self.module.as_unsigned(amount) {
            let bits = u64::from(self.width_of(value));
            return self.shift_by_constant(opcode, &words, (known % bits) as u32);
        }
        match words[..] {
            [word] => SmallVec::inline([self.binary(opcode, word, amount)]),
            [low, high] => self.shift_pair(opcode, low, high, amount),
            _ => self.shift_through_memory(opcode, &words, amount),
        }
    }

    /// What a shift brings in.
    fn fill(&mut self, opcode: Opcode, words: &[Value]) -> Value {
        match opcode {
            Opcode::AShr => self.sign_of(words[words.len() - 1]),
            _ => self.int(Type::I64, 0),
        }
    }

    pub(super) fn shift_by_constant(
        &mut self,
        opcode: Opcode,
        words: &[Value],
        amount: u32,
    ) -> Values {
        if let &[word] = words {
            return SmallVec::inline([self.binary_with(opcode, word, amount)]);
        }
        let (skipped, bits) = (amount as usize / 64, amount % 64);
        let fill = self.fill(opcode, words);
        let word = |index: usize| words.get(index).copied().unwrap_or(fill);
        (0..words.len())
            .map(|index| match opcode {
                Opcode::Shl => {
                    let index = index.wrapping_sub(skipped);
                    self.window(word(index), word(index.wrapping_sub(1)), 64 - bits)
                }
                _ if index + skipped + 1 == words.len() => {
                    self.binary_with(opcode, word(index + skipped), bits)
                }
                _ if index + skipped >= words.len() => fill,
                _ => self.window(word(index + skipped + 1), word(index + skipped), bits),
            })
            .collect()
    }

    /// The word that starts at bit `start` of `low` and goes on in `high`.
    fn window(&mut self, high: Value, low: Value, start: u32) -> Value {
        match start {
            0 => low,
            64 => high,
            _ if high.is_constant() || self.significant_bits(low) <= start || low.is_constant() => {
                let high = self.binary_with(Opcode::Shl, high, 64 - start);
                if self.significant_bits(low) <= start {
                    return high;
                }
                let low = self.binary_with(Opcode::LShr, low, start);
                self.binary(Opcode::Or, high, low)
            }
            _ => self.intrinsic(
                Intrinsic::Fshr,
                &[high, low, self.int(Type::I64, start.into())],
            ),
        }
    }

    fn shift_pair(&mut self, opcode: Opcode, low: Value, high: Value, amount: Value) -> Values {
        let is_left = opcode == Opcode::Shl;
        let funnel = if is_left {
            Intrinsic::Fshl
        } else {
            Intrinsic::Fshr
        };
        let within = self.binary_with(Opcode::And, amount, 63);
        let mixed = self.intrinsic(funnel, &[high, low, amount]);
        let alone = self.binary(opcode, if is_left { low } else { high }, within);
        let (mut receiver, mut giver) = (mixed, alone);
        if self.significant_bits(amount) > 6 {
            let fill = self.fill(opcode, &[high]);
            let far = self.binary_with(Opcode::And, amount, 64);
            let is_far = self.compare_with(Predicate::Ne, far, 0);
            (receiver, giver) = (
                self.select(is_far, alone, mixed),
                self.select(is_far, fill, alone),
            );
        }
        if is_left {
            SmallVec::inline([giver, receiver])
        } else {
            SmallVec::inline([receiver, giver])
        }
    }

    /// Lays the words beside their fill, and reads them back from further along.
    fn shift_through_memory(&mut self, opcode: Opcode, words: &[Value], amount: Value) -> Values {
        let (count, is_left) = (words.len() as i64, opcode == Opcode::Shl);
        let mut padded: Values = smallvec::from_elem(self.fill(opcode, words), words.len());
        padded.insert_from_slice_copy(if is_left { words.len() } else { 0 }, words);
        let padded = self.join(
            self.module.types.array(Type::I64, 2 * count as u64),
            &padded,
        );
        let buffer = self.spill(padded);

        // Too large an amount gives poison, but must not read outside the buffer.
        let last = self.int(Type::I64, count - 1);
        let skipped = self.binary_with(Opcode::LShr, amount, 6);
        let mut first = self.intrinsic(Intrinsic::UMin, &[skipped, last]);
        if is_left {
            first = self.binary(Opcode::Sub, last, first);
        }
        let start = self.element_address(Type::I64, buffer, first);
        let read = self.load(self.module.types.array(Type::I64, count as u64 + 1), start);
        let funnel = if is_left {
            Intrinsic::Fshl
        } else {
            Intrinsic::Fshr
        };
        self.parts(read)
            .array_windows()
            .map(|&[low, high]| self.intrinsic(funnel, &[high, low, amount]))
            .collect()
    }
}
