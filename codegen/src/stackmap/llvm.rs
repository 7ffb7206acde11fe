//! Encodes `.llvm_stackmaps`, version 3: a head that lists functions and constants, then the records.

use crate::code::{DwarfRegister, Place, Record, StackMaps};

const VERSION: u32 = 3;
/// The most locations that a record can count.
pub(crate) const MAX_LOCATIONS: usize = u16::MAX as usize;

/// Where the head holds the address of function number `index`.
pub(crate) fn address_field(index: usize) -> u32 {
    16 + 24 * index as u32
}

/// The head of a table for `functions`.
pub(crate) fn head(functions: &[&StackMaps]) -> Vec<u8> {
    let total = |count: fn(&StackMaps) -> usize| functions.iter().map(|it| count(it) as u32).sum();
    let counts = [
        VERSION,
        functions.len() as u32,
        total(|maps| maps.constants.len()),
        total(|maps| maps.records.len()),
    ];
    let mut bytes = counts.map(u32::to_le_bytes).concat();
    for maps in functions {
        let frame_size = maps.frame_size.map_or(u64::MAX, u64::from);
        let fields = [0, frame_size, maps.records.len() as u64];
        bytes.extend(fields.map(u64::to_le_bytes).as_flattened());
    }
    let constants = functions.iter().flat_map(|maps| &maps.constants);
    bytes.extend(constants.flat_map(|value| value.to_le_bytes()));
    bytes
}

pub(crate) fn location_count(record: &Record) -> usize {
    let rest = (record.safepoint).map_or(0, |it| 3 + 2 * it.roots.len + it.objects.len);
    (record.values.len + rest) as usize
}

fn record_size(record: &Record) -> usize {
    let locations = 16 + 12 * location_count(record);
    let live_outs = 4 + 4 * record.live_outs.len as usize;
    locations.next_multiple_of(8) + live_outs.next_multiple_of(8)
}

/// The size of a function's records.
pub(crate) fn size(maps: &StackMaps) -> usize {
    maps.records.iter().map(record_size).sum()
}

/// Writes a function's records over the zeros in `out`. Its constants start at number
/// `first_constant` of the table's.
pub(crate) fn write_records(maps: &StackMaps, first_constant: u32, mut out: &mut [u8]) {
    for record in &maps.records {
        let (bytes, rest) = out.split_at_mut(record_size(record));
        out = rest;
        let count = location_count(record);
        bytes[..8].copy_from_slice(&record.id.to_le_bytes());
        bytes[8..12].copy_from_slice(&record.offset.to_le_bytes());
        bytes[14..16].copy_from_slice(&(count as u16).to_le_bytes());
        let (locations, tail) = bytes[16..].split_at_mut((12 * count).next_multiple_of(8));

        let mut slots = locations.as_chunks_mut().0.iter_mut();
        let mut put = |place: &Place| {
            if let Some(slot) = slots.next() {
                *slot = location(*place, first_constant);
            }
        };
        let values = &maps.places[record.values.range()];
        if let Some(safepoint) = record.safepoint {
            let length = values.len() as i32;
            let header = [safepoint.convention.into(), safepoint.flags.into(), length];
            header.map(Place::Constant).iter().for_each(&mut put);
            values.iter().for_each(&mut put);
            for root in &maps.roots[safepoint.roots.range()] {
                put(&root.base);
                put(&root.derived);
            }
            maps.places[safepoint.objects.range()].iter().for_each(put);
        } else {
            values.iter().for_each(put);
        }

        let live_outs = &maps.live_outs[record.live_outs.range()];
        tail[2..4].copy_from_slice(&(live_outs.len() as u16).to_le_bytes());
        for (slot, live_out) in tail[4..].as_chunks_mut().0.iter_mut().zip(live_outs) {
            *slot = [live_out.register.0, 0, 0, live_out.bytes];
        }
    }
}

#[inline]
fn location(place: Place, first_constant: u32) -> [u8; 12] {
    let none = DwarfRegister(0);
    let (kind, bytes, register, offset) = match place {
        Place::Register { register, bytes } => (1, bytes, register, 0),
        Place::Address { base, offset } => (2, 8, base, offset),
        Place::Memory {
            base,
            offset,
            bytes,
        } => (3, bytes, base, offset),
        Place::Constant(value) => (4, 8, none, value),
        Place::Wide(index) => (5, 8, none, (first_constant + index) as i32),
    };
    let head = kind | u64::from(bytes) << 16 | u64::from(register.0) << 32;
    let mut location = [0; 12];
    location[..8].copy_from_slice(&head.to_le_bytes());
    location[8..].copy_from_slice(&offset.to_le_bytes());
    location
}
