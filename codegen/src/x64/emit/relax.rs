//! Gives each jump its shortest encoding, and pads before loops.
//!
//! The emitter writes two placeholder bytes for each jump and each padding. All jumps start short, and
//! those that cannot reach grow, in rounds.
//!
//! Cost: linear, because the rounds are few: after `MAX_ROUNDS`, every jump that is left grows.

use sheaf_core::store::Column;

use super::Label;
use crate::code::{Code, Relocation, RelocationKind, Target};
use crate::x64::encode::pad;
use crate::x64::instruction::Condition;

const MAX_ROUNDS: usize = 12;
const PLACEHOLDER: u32 = 2;
pub const LOOP_ALIGNMENT: u32 = 16;

#[derive(Clone, Copy)]
pub enum Kind {
    Jump(Option<Condition>, Label),
    Padding,
}

/// A piece of code whose length depends on where things end up.
#[derive(Clone, Copy)]
struct Gap {
    kind: Kind,
    /// In the draft.
    offset: u32,
    len: u8,
    /// How far the code after it moves.
    shift: i32,
}

/// Where a label is in the draft.
#[derive(Clone, Copy, Default)]
struct Mark {
    offset: u32,
    gaps_before: u32,
}

/// The gaps and labels of a function's draft text.
pub struct Relaxer {
    gaps: Vec<Gap>,
    marks: Column<Label, Mark>,
}

impl Relaxer {
    pub fn new(labels: usize) -> Self {
        Self {
            gaps: Vec::with_capacity(labels / 2),
            marks: Column::filled(labels, Mark::default()),
        }
    }

    pub fn bind(&mut self, label: Label, draft: &[u8]) {
        self.marks[label] = Mark {
            offset: draft.len() as u32,
            gaps_before: self.gaps.len() as u32,
        };
    }

    pub fn add_label(&mut self) -> Label {
        self.marks.push(Mark::default())
    }

    /// Puts `label` at an instruction that was written before.
    pub fn bind_earlier(&mut self, label: Label, offset: u32) {
        let gaps_before = self.gaps.partition_point(|gap| gap.offset < offset) as u32;
        self.marks[label] = Mark {
            offset,
            gaps_before,
        };
    }

    pub fn add(&mut self, kind: Kind, draft: &mut Vec<u8>) {
        self.gaps.push(Gap {
            kind,
            offset: draft.len() as u32,
            len: PLACEHOLDER as u8,
            shift: 0,
        });
        draft.extend_from_slice(&[0; PLACEHOLDER as usize]);
    }

    /// Replaces the draft in `code` by the final text, and moves every offset that points into it.
    pub fn finish(&mut self, code: &mut Code) {
        if self.gaps.is_empty() {
            return;
        }
        // An assembly statement has no length yet, so only the object writer can aim jumps.
        let is_open = !code.assembly.is_empty();
        for round in 0.. {
            self.measure();
            if !self.grow(is_open || round == MAX_ROUNDS) {
                break;
            }
        }
        self.shift_tables(code);
        self.write(code, is_open);
    }

    /// The final offset of `label`.
    pub fn offset(&self, label: Label) -> u32 {
        let mark = self.marks[label];
        self.shifted(mark.offset, mark.gaps_before as usize)
    }

    #[inline]
    fn shifted(&self, offset: u32, gaps_before: usize) -> u32 {
        let last = self.gaps.get(gaps_before.wrapping_sub(1));
        offset.wrapping_add_signed(last.map_or(0, |gap| gap.shift))
    }

    fn measure(&mut self) {
        let mut shift = 0;
        for gap in &mut self.gaps {
            if let Kind::Padding = gap.kind {
                let start = gap.offset.wrapping_add_signed(shift);
                gap.len = (start.wrapping_neg() % LOOP_ALIGNMENT) as u8;
            }
            shift += i32::from(gap.len) - PLACEHOLDER as i32;
            gap.shift = shift;
        }
    }

    /// Returns whether any jump grew.
    fn grow(&mut self, grows_all: bool) -> bool {
        let mut has_grown = false;
        for index in 0..self.gaps.len() {
            let gap = self.gaps[index];
            if let Kind::Jump(condition, label) = gap.kind
                && gap.len == 2
                && (grows_all || i8::try_from(self.distance(gap, label)).is_err())
            {
                self.gaps[index].len = 5 + u8::from(condition.is_some());
                has_grown = true;
            }
        }
        has_grown
    }

    #[inline]
    fn distance(&self, jump: Gap, label: Label) -> i32 {
        self.offset(label) as i32 - ((jump.offset + PLACEHOLDER) as i32 + jump.shift)
    }

    fn shift_tables(&self, code: &mut Code) {
        self.shift(code.relocations.iter_mut().map(|it| &mut it.offset));
        self.shift(code.unwind.iter_mut().map(|it| &mut it.offset));
        let sites = code.exceptions.call_sites.iter_mut();
        self.shift(sites.flat_map(|it| [&mut it.offset, &mut it.end]));
        self.shift(code.stack_maps.records.iter_mut().map(|it| &mut it.offset));
        self.shift(code.faults.iter_mut().map(|it| &mut it.offset));
        self.shift(code.debug.lines.iter_mut().map(|it| &mut it.offset));
        self.shift(code.assembly.iter_mut().map(|it| &mut it.offset));
        self.shift(std::iter::once(&mut code.debug.prologue_end));
    }

    /// Turns ascending offsets in the draft into final ones.
    fn shift<'a>(&self, offsets: impl Iterator<Item = &'a mut u32>) {
        let mut passed = 0;
        for offset in offsets {
            while self
                .gaps
                .get(passed)
                .is_some_and(|gap| gap.offset < *offset)
            {
                passed += 1;
            }
            *offset = self.shifted(*offset, passed);
        }
    }

    fn write(&self, code: &mut Code, is_open: bool) {
        let draft = &code.text;
        let mut text =
            Vec::with_capacity(self.shifted(draft.len() as u32, self.gaps.len()) as usize);
        let mut copied = 0;
        for &gap in &self.gaps {
            text.extend_from_slice(&draft[copied..gap.offset as usize]);
            copied = (gap.offset + PLACEHOLDER) as usize;
            let Kind::Jump(condition, label) = gap.kind else {
                pad(&mut text, gap.len.into());
                continue;
            };
            let mut distance = self.distance(gap, label);
            if gap.len == 2 {
                let opcode = condition.map_or(0xeb, |condition| 0x70 + condition as u8);
                text.extend_from_slice(&[opcode, distance as u8]);
                continue;
            }
            match condition {
                Some(condition) => text.extend_from_slice(&[0x0f, 0x80 + condition as u8]),
                None => text.push(0xe9),
            }
            if is_open {
                distance = 0;
                code.relocations.push(Relocation {
                    offset: text.len() as u32,
                    kind: RelocationKind::Relative32,
                    target: Target::Text(self.offset(label)),
                    addend: -4,
                });
            }
            text.extend_from_slice(&distance.to_le_bytes());
        }
        text.extend_from_slice(&draft[copied..]);
        code.text = text;
    }
}
