//! Shares the last instructions of blocks that end alike and go on to the same place.
//!
//! This looks at the bytes just written, so it sees registers, spills and edge moves as they are. The
//! later copy is taken back, and becomes a jump into the earlier one. That can cost a jump at run time,
//! so code in loops is left alone.
//!
//! Cost: linear, as each block is compared with at most `MAX_CANDIDATES` others.

use std::ops::Range;

use super::{Emitter, Label};
use crate::machine::Block;

const MAX_CANDIDATES: usize = 12;
/// The least that must be saved when a jump is written anyway, and when none would be.
const MIN_BYTES: [u32; 2] = [7, 12];

/// The start of an instruction, or the end of the last.
#[derive(Clone, Copy)]
struct Step {
    offset: u32,
    relocations: u32,
}

/// Straight-line code that has been written.
struct Tail {
    steps: Range<usize>,
    /// The tail before it with the same destination.
    previous: Option<u32>,
}

#[derive(Default)]
pub struct Tails {
    /// Whether the code that is being written may take part.
    pub is_open: bool,
    /// The label at the start of that code, if nothing falls into it.
    pub label: Option<Label>,
    steps: Vec<Step>,
    /// Where the steps of the code that is being written start.
    first_step: usize,
    tails: Vec<Tail>,
    /// The last tail that ends in `unreachable`.
    last_dead_end: Option<u32>,
}

impl Tails {
    /// Keeps all code so far out of any later tail, because some table describes it.
    #[inline]
    pub fn cut(&mut self) {
        self.steps.truncate(self.first_step);
        self.label = None;
    }
}

impl Emitter<'_> {
    /// Notes that an instruction starts here.
    #[inline]
    pub(super) fn step(&mut self) {
        let offset = self.offset();
        let tails = &mut self.tails;
        if tails.is_open
            && tails.steps[tails.first_step..]
                .last()
                .is_none_or(|last| last.offset != offset)
        {
            let relocations = self.code.relocations.len() as u32;
            tails.steps.push(Step {
                offset,
                relocations,
            });
        }
    }

    /// Ends the code that leads to `target`, or nowhere. Returns true if it has become a jump to an
    /// earlier tail, which is only tried if it `may_jump`.
    pub(super) fn end_tail(&mut self, target: Option<Block>, may_jump: bool) -> bool {
        if !self.tails.is_open {
            return false;
        }
        self.step();
        let own = self.tails.first_step..self.tails.steps.len();
        let last = target.map_or(self.tails.last_dead_end, |block| {
            self.blocks[block].last_tail
        });
        let saved = |count: usize| self.offset() - self.tails.steps[own.end - 1 - count].offset;
        if saved(own.len() - 1) < MIN_BYTES[0] {
            self.tails.cut();
            return false;
        }
        let tails = &self.tails.tails;
        let candidates =
            std::iter::successors(last, |&it| tails[it as usize].previous).take(MAX_CANDIDATES);
        let shared = candidates
            .map(|it| &tails[it as usize].steps)
            .map(|other| (self.shared_steps(&own, other), other.end));
        let best = shared.filter(|_| may_jump).max_by_key(|&(count, _)| count);
        let Some((count, other_end)) =
            best.filter(|&(count, _)| saved(count) >= MIN_BYTES[usize::from(target.is_none())])
        else {
            let last = Some(self.tails.tails.len() as u32);
            let head = target.map_or(&mut self.tails.last_dead_end, |block| {
                &mut self.blocks[block].last_tail
            });
            let previous = std::mem::replace(head, last);
            self.tails.first_step = own.end;
            self.tails.tails.push(Tail {
                steps: own,
                previous,
            });
            self.tails.label = None;
            return false;
        };

        let (start, entry) = (
            self.tails.steps[own.end - 1 - count],
            self.tails.steps[other_end - 1 - count],
        );
        self.code.text.truncate(start.offset as usize);
        self.code.relocations.truncate(start.relocations as usize);
        while self
            .code
            .debug
            .lines
            .pop_if(|line| line.offset > start.offset)
            .is_some()
        {}
        self.location = self.code.debug.lines.last().map(|line| line.location);
        match self.tails.label.filter(|_| count == own.len() - 1) {
            Some(label) => self.relaxer.bind_earlier(label, entry.offset),
            None => {
                let label = self.relaxer.add_label();
                self.relaxer.bind_earlier(label, entry.offset);
                self.jump(None, label);
            }
        }
        self.tails.cut();
        true
    }

    /// How many instructions two tails have in common at their ends.
    fn shared_steps(&self, own: &Range<usize>, other: &Range<usize>) -> usize {
        let instructions = |steps: &Range<usize>| self.tails.steps[steps.clone()].windows(2).rev();
        let bytes =
            |step: &[Step]| &self.code.text[step[0].offset as usize..step[1].offset as usize];
        let relocations = |step: &[Step]| {
            let relocations =
                &self.code.relocations[step[0].relocations as usize..step[1].relocations as usize];
            relocations.iter().map(|it| (it.kind, it.target, it.addend))
        };
        let pairs = instructions(own).zip(instructions(other));
        pairs
            .take_while(|(own, other)| {
                bytes(own) == bytes(other) && relocations(own).eq(relocations(other))
            })
            .count()
    }
}
