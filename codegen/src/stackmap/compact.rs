//! Encodes `.sheaf_stackmaps`. `docs/stack-maps.md` specifies the format.
//!
//! Cost: linear in the locations, with lists of roots that the emitter shared counted once. Each
//! state is compared with at most [`CANDIDATES`] earlier ones.

use rustc_hash::FxHashMap;

use super::bits::Bits;
use crate::code::{DwarfRegister, Place, Record, RootPair, StackMaps};

const VERSION: u8 = 1;
/// Where a table holds the distance to its code.
pub(crate) const CODE_FIELD: u32 = 4;
/// How many records one state may be spread over.
const MAX_CHAIN: u8 = 8;
/// How many records share a row of a function's index.
const GROUP: usize = 16;
/// How far back a state looks for one to build on.
const CANDIDATES: usize = 12;

/// The maps of one function.
#[derive(Debug)]
pub(crate) struct Encoded {
    bits: Bits,
    first_record: u32,
}

/// A table of `functions`, each with its offset in their section of code, in that order.
pub(crate) fn table(functions: &[(u64, &Encoded)]) -> Vec<u8> {
    let mut position = 0;
    let rows: Vec<_> = (functions.iter())
        .map(|(entry, function)| {
            let row = (entry + u64::from(function.first_record), position);
            position += function.bits.len() as u64;
            row
        })
        .collect();
    let mut bits = Bits::default();
    let (key_width, value_width) = widths(&rows);
    write_rows(&mut bits, &rows);
    for (_, function) in functions {
        bits.append(&function.bits);
    }
    let mut bytes = vec![VERSION, key_width as u8, value_width as u8, 0];
    bytes.resize(12, 0);
    bytes.extend((functions.len() as u32).to_le_bytes());
    bits.write_to(&mut bytes);
    let size = bytes.len() as u32;
    bytes[8..12].copy_from_slice(&size.to_le_bytes());
    bytes
}

/// Both columns of an index rise, so the last row is the widest.
fn widths(rows: &[(u64, u64)]) -> (u32, u32) {
    let (key, value) = rows.last().copied().unwrap_or_default();
    (key.bit_width().max(1), value.bit_width().max(1))
}

fn write_rows(bits: &mut Bits, rows: &[(u64, u64)]) {
    let (key_width, value_width) = widths(rows);
    for &(key, value) in rows {
        bits.fixed(key, key_width);
        bits.fixed(value, value_width);
    }
}

/// Encodes the records of a function, which has at least one.
pub(crate) fn encode(maps: &StackMaps) -> Encoded {
    let slots = Slots::of(maps);
    let mut encoder = Encoder {
        maps,
        slots,
        bits: Bits::default(),
        root_owners: FxHashMap::default(),
        last_roots: None,
        chains: Vec::with_capacity(maps.records.len()),
        words: Vec::new(),
    };
    let (mut rows, mut records, mut reached) = (Vec::new(), Bits::default(), 0);
    for (row, record) in maps.records.iter().enumerate() {
        if row > 0 && row % GROUP == 0 {
            rows.push((u64::from(reached), records.len() as u64));
        }
        encoder.bits.clear();
        encoder.head(record);
        encoder.roots(row, record);
        encoder.values(row, record);
        records.number(record.offset - reached, 5);
        records.number(encoder.bits.len() as u32, 5);
        records.append(&encoder.bits);
        reached = record.offset;
    }

    let mut bits = Bits::default();
    bits.number(maps.records.len() as u32 - 1, 2);
    bits.number(maps.frame_size.map_or(0, |size| size + 1), 6);
    let registers = match slots.base {
        DwarfRegister::FRAME_POINTER => 2,
        _ => places(maps).any(needs_register).into(),
    };
    bits.unary(registers, 2);
    bits.number(slots.first.unsigned_abs() / 8, 0);
    bits.number(slots.width, 1);
    if !rows.is_empty() {
        let (key_width, value_width) = widths(&rows);
        bits.fixed(u64::from(key_width) - 1, 5);
        bits.fixed(u64::from(value_width) - 1, 5);
        write_rows(&mut bits, &rows);
    }
    bits.append(&records);
    Encoded {
        bits,
        first_record: maps.records[0].offset,
    }
}

fn places(maps: &StackMaps) -> impl Iterator<Item = Place> {
    let roots = maps.roots.iter().flat_map(|it| [it.base, it.derived]);
    maps.places.iter().copied().chain(roots)
}

fn needs_register(place: Place) -> bool {
    match place {
        Place::Register { .. } => true,
        Place::Address { base, .. } | Place::Memory { base, .. } => {
            base != DwarfRegister::STACK_POINTER
        }
        Place::Constant(_) | Place::Wide(_) => false,
    }
}

/// The part of the frame that locations can name briefly, as slots of eight bytes.
#[derive(Clone, Copy)]
struct Slots {
    base: DwarfRegister,
    /// The offset of slot 0.
    first: i32,
    /// The bits of a slot's number.
    width: u32,
}

impl Slots {
    fn of(maps: &StackMaps) -> Self {
        let spanning = |wanted, is_inside: fn(i32) -> bool| {
            let offsets = places(maps).filter_map(|place| match place {
                Place::Memory { base, offset, .. } if base == wanted && is_inside(offset) => {
                    Some((offset & !7, offset))
                }
                _ => None,
            });
            let (first, last) = offsets.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
            Some(Self {
                base: wanted,
                first,
                width: ((last - first) as u64 / 8).bit_width(),
            })
        };
        spanning(DwarfRegister::STACK_POINTER, |offset| offset >= 0)
            .or_else(|| {
                spanning(DwarfRegister::FRAME_POINTER, |at| {
                    (-(1 << 30)..0).contains(&at)
                })
            })
            .unwrap_or(Self {
                base: DwarfRegister::STACK_POINTER,
                first: 0,
                width: 0,
            })
    }

    /// The size of `place` and its number among the aligned parts of that size, if it is one.
    #[inline]
    fn part(self, place: Place) -> Option<(u16, u64)> {
        let Place::Memory {
            base,
            offset,
            bytes: bytes @ (1 | 2 | 4 | 8),
        } = place
        else {
            return None;
        };
        let distance = u64::try_from(i64::from(offset) - i64::from(self.first)).ok()?;
        let fits = distance & u64::from(bytes - 1) == 0 && distance < 8 << self.width;
        (base == self.base && fits).then_some((bytes, distance >> bytes.trailing_zeros()))
    }

    /// The slot of a root that is its own base.
    fn word(self, root: RootPair) -> Option<u32> {
        match self.part(root.base)? {
            (8, slot) if root.base == root.derived => Some(slot as u32),
            _ => None,
        }
    }

    fn write(self, maps: &StackMaps, place: Place, bits: &mut Bits) {
        if let Some((bytes, number)) = self.part(place) {
            let halvings = 3 - bytes.trailing_zeros();
            bits.unary(if halvings == 0 { 0 } else { 2 }, 4);
            if halvings > 0 {
                bits.unary(halvings - 1, 2);
            }
            return bits.fixed(number, self.width + halvings);
        }
        let mut spell_out = |kind, register: DwarfRegister, offset: Option<i32>, bytes| {
            bits.unary(4, 4);
            bits.unary(kind, 2);
            bits.number(register.0.into(), 3);
            if let Some(offset) = offset {
                bits.wide(offset.into());
            }
            if let Some(bytes) = bytes {
                bits.number(u32::from(bytes), 3);
            }
        };
        match place {
            Place::Register { register, bytes } => spell_out(0, register, None, Some(bytes)),
            Place::Address { base, offset } => spell_out(1, base, Some(offset), None),
            Place::Memory {
                base,
                offset,
                bytes,
            } => spell_out(2, base, Some(offset), Some(bytes)),
            Place::Constant(value) => write_constant(value.into(), bits),
            Place::Wide(index) => write_constant(maps.constants[index as usize], bits),
        }
    }
}

fn write_constant(value: i64, bits: &mut Bits) {
    if (0..1 << 16).contains(&value) {
        bits.unary(1, 4);
        if bits.flag(value > 0) {
            bits.number(value as u32 - 1, 4);
        }
    } else {
        bits.unary(3, 4);
        bits.wide(value);
    }
}

struct Encoder<'a> {
    maps: &'a StackMaps,
    slots: Slots,
    bits: Bits,
    /// The record that last spelled out each list of roots, and how many bits that took.
    root_owners: FxHashMap<&'a [RootPair], (usize, usize)>,
    /// The previous record's entry, which spares hashing a list that the emitter shared.
    last_roots: Option<(&'a [RootPair], (usize, usize))>,
    /// How many records each record's state is spread over.
    chains: Vec<u8>,
    words: Vec<u32>,
}

impl Encoder<'_> {
    fn head(&mut self, record: &Record) {
        let live_outs = &self.maps.live_outs[record.live_outs.range()];
        let objects =
            (record.safepoint).map_or(&[][..], |it| &self.maps.places[it.objects.range()]);
        let has_id = record.id != StackMaps::DEFAULT_ID;
        let has_extras = !live_outs.is_empty() || !objects.is_empty();
        let is_plain_call =
            (record.safepoint).is_some_and(|it| it.convention == 0 && it.flags == 0);
        if !self.bits.flag(has_id || has_extras || !is_plain_call) {
            return;
        }
        if self.bits.flag(has_id) {
            self.bits.wide(record.id as i64);
        }
        match record.safepoint {
            Some(safepoint) => {
                self.bits.number(u32::from(safepoint.convention) + 1, 0);
                self.bits.fixed(u64::from(safepoint.flags & 3), 2);
            }
            None => self.bits.number(0, 0),
        }
        if self.bits.flag(has_extras) {
            let mut extras = Bits::default();
            extras.number(live_outs.len() as u32, 0);
            for live_out in live_outs {
                extras.number(live_out.register.0.into(), 3);
                extras.number(live_out.bytes.into(), 3);
            }
            extras.number(objects.len() as u32, 0);
            for &object in objects {
                self.slots.write(self.maps, object, &mut extras);
            }
            self.bits.number(extras.len() as u32, 4);
            self.bits.append(&extras);
        }
    }

    fn roots(&mut self, row: usize, record: &Record) {
        let roots = (record.safepoint).map_or(&[][..], |it| &self.maps.roots[it.roots.range()]);
        let known = match self.last_roots {
            Some((last, owner)) if std::ptr::eq(last, roots) => Some(owner),
            _ => self.root_owners.get(roots).copied(),
        };
        let distance_bits = |owner| 2 * ((row - owner) as u64 + 1).bit_width() as usize - 1;
        let owner = match known {
            Some((owner, size)) if distance_bits(owner) < size => {
                self.bits.number((row - owner) as u32, 0);
                (owner, size)
            }
            _ => {
                let start = self.bits.len();
                self.bits.number(0, 0);
                self.spell_out_roots(roots);
                let owner = (row, self.bits.len() - start);
                self.root_owners.insert(roots, owner);
                owner
            }
        };
        self.last_roots = Some((roots, owner));
    }

    fn spell_out_roots(&mut self, roots: &[RootPair]) {
        let slots = self.slots;
        self.words.clear();
        self.words
            .extend(roots.iter().filter_map(|&root| slots.word(root)));
        let pair_count = roots.len() - self.words.len();
        self.words.sort_unstable();
        self.words.dedup();
        let runs = self.words.chunk_by(|slot, next| slot + 1 == *next);
        self.bits.number(runs.clone().count() as u32, 0);
        let mut end = 0;
        for run in runs {
            self.bits.number(run[0] - end, 0);
            self.bits.number(run.len() as u32 - 1, 0);
            end = run[0] + run.len() as u32;
        }
        self.bits.number(pair_count as u32, 0);
        let pairs = roots.iter().filter(|&&root| slots.word(root).is_none());
        for root in pairs.take(pair_count) {
            slots.write(self.maps, root.base, &mut self.bits);
            slots.write(self.maps, root.derived, &mut self.bits);
        }
    }

    fn values(&mut self, row: usize, record: &Record) {
        let maps = self.maps;
        let values_of = |row: usize| &maps.places[maps.records[row].values.range()];
        let values = &maps.places[record.values.range()];
        let is_same = |a: &Place, b: &Place| match (*a, *b) {
            (Place::Wide(a), Place::Wide(b)) => {
                maps.constants[a as usize] == maps.constants[b as usize]
            }
            (a, b) => a == b,
        };
        // Roughly the bits that building on a record saves. A long chain counts against it, so
        // that later records find room to build on this one.
        let saving = |&parent: &usize| {
            let (mut saved, mut is_prefix) = (0, true);
            for (value, theirs) in values.iter().zip(values_of(parent)) {
                let same = is_same(value, theirs);
                is_prefix &= same;
                saved += match (same, value) {
                    (false, _) if step(*theirs, *value).is_some() => 4,
                    (false, _) => -1,
                    (true, Place::Constant(0)) => 2,
                    (true, Place::Constant(_)) => 10,
                    (true, Place::Wide(_)) => 40,
                    (true, _) => 4,
                } + i64::from(is_prefix);
            }
            saved - 2 * i64::from((row - parent).bit_width()) - i64::from(self.chains[parent])
        };
        let parent = (row.saturating_sub(CANDIDATES)..row)
            .filter(|&parent| !values.is_empty() && self.chains[parent] < MAX_CHAIN)
            .map(|parent| (saving(&parent), parent))
            .max()
            .and_then(|(saved, parent)| (saved > 2).then_some(parent));
        self.chains
            .push(parent.map_or(1, |parent| self.chains[parent] + 1));
        let Some(parent) = parent else {
            self.bits.number(0, 1);
            self.bits.number(values.len() as u32, 1);
            for &value in values {
                self.slots.write(maps, value, &mut self.bits);
            }
            return;
        };
        let inherited = values_of(parent);
        let prefix = (values.iter().zip(inherited))
            .take_while(|(value, theirs)| is_same(value, theirs))
            .count();
        self.bits.number((row - parent) as u32, 1);
        self.bits
            .signed(values.len() as i32 - inherited.len() as i32, 1);
        self.bits.number(prefix as u32, 1);
        for (position, &value) in values.iter().enumerate().skip(prefix) {
            if let Some(&theirs) = inherited.get(position) {
                // The value after the prefix is known to differ.
                if position > prefix && self.bits.flag(is_same(&value, &theirs)) {
                    continue;
                }
                let step = step(theirs, value);
                if matches!(theirs, Place::Constant(_)) && self.bits.flag(step.is_some()) {
                    self.bits.signed(step.unwrap_or(0), 3);
                    continue;
                }
            }
            self.slots.write(maps, value, &mut self.bits);
        }
    }
}

/// The distance between two constants, if that is shorter to write than the second. Positions in
/// bytecode are usually close to those of the record before.
fn step(from: Place, to: Place) -> Option<i32> {
    let (Place::Constant(from), Place::Constant(to)) = (from, to) else {
        return None;
    };
    let step = to.checked_sub(from)?;
    (step.unsigned_abs() <= to.unsigned_abs().min(1 << 12) / 2 + 4 && to != 0).then_some(step)
}
