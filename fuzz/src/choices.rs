//! Decisions, read from the fuzzer's bytes. Past their end each is the first or plainest one.

use arbitrary::Unstructured;

pub struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self(Unstructured::new(data))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes one of `parts` equal parts of the bytes, so that a change in it leaves the rest alone.
    pub fn share(&mut self, parts: usize) -> Self {
        Self::new(self.0.bytes(self.0.len() / parts).unwrap_or_default())
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.choose_index(end).unwrap_or(0)
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(256) * 100 >= (100 - percent) * 256
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// An index, as likely as its weight says.
    pub fn weighted(&mut self, weights: &[usize]) -> usize {
        let mut rest = self.below(weights.iter().sum());
        let holds = |&weight: &usize| rest.checked_sub(weight).map(|it| rest = it).is_none();
        weights.iter().position(holds).unwrap_or(0)
    }

    pub fn word(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }
}
