//! Changes one record of a bitcode file, and writes the file again without abbreviations.

use std::collections::BTreeMap;

use fastrand::Rng;
use sheaf_core::bitcode::stream::{BlockInfo, Buffer, Encoding, Entry, Records, Writer};

const MAGIC_BYTES: usize = 4;
const BLOCK_INFO: u32 = 0;
const MAX_DEPTH: usize = 8;

/// A file is a flat list of these, so that a record at any depth is easy to choose.
#[derive(Clone)]
enum Item {
    Enter(u32),
    Leave,
    Record(u32, Vec<u64>, Vec<u8>),
}

pub fn bitcode(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let magic = u32::from_le_bytes(*bytes.first_chunk()?);
    let (mut items, mut top) = (Vec::new(), Records::top_level(bytes, MAGIC_BYTES));
    while top.byte_offset() + 8 < bytes.len() {
        let entry = top.next(&mut Buffer::default()).ok()?;
        decode(bytes, entry, &BlockInfo::default(), 0, &mut items)?;
    }
    change(&mut items, random)?;
    let mut writer = Writer::default();
    writer.fixed(magic.into(), 32);
    encode(&mut items.into_iter(), &mut writer);
    Some(writer.finish())
}

fn decode(
    bytes: &[u8],
    entry: Entry,
    info: &BlockInfo,
    depth: usize,
    items: &mut Vec<Item>,
) -> Option<()> {
    let (Entry::Block(block), ..MAX_DEPTH) = (entry, depth) else {
        return None;
    };
    let (mut records, mut buffer) = (
        Records::new(bytes, block, info.of(block)),
        Buffer::default(),
    );
    let (mut own_info, mut last_blob) = (None, records.blob());
    items.push(Item::Enter(block.id));
    loop {
        match records.next(&mut buffer).ok()? {
            Entry::Block(inner) if inner.id == BLOCK_INFO => {
                own_info = Some(BlockInfo::read(bytes, inner).ok()?);
            }
            inner @ Entry::Block(_) => {
                let info = own_info.as_ref().unwrap_or(info);
                decode(bytes, inner, info, depth + 1, items)?;
            }
            Entry::Record(code) => {
                let earlier = std::mem::replace(&mut last_blob, records.blob());
                let is_new = !std::ptr::eq(earlier, last_blob);
                let blob = if is_new { last_blob } else { &[] };
                items.push(Item::Record(code, buffer.fields().0.to_vec(), blob.into()));
            }
            _ => break,
        }
    }
    items.push(Item::Leave);
    Some(())
}

fn encode(items: &mut impl Iterator<Item = Item>, writer: &mut Writer) {
    const ENTRY_WIDTH: u32 = 8;
    while let Some(item) = items.next() {
        match item {
            Item::Enter(id) => writer.block(id, ENTRY_WIDTH, |writer| encode(items, writer)),
            Item::Leave => return,
            Item::Record(code, fields, blob) if blob.is_empty() => writer.record(code, &fields),
            Item::Record(code, fields, blob) => {
                let mut steps = vec![Encoding::Literal(code.into())];
                steps.extend(fields.iter().map(|_| Encoding::Vbr(6)));
                steps.push(Encoding::Blob);
                let abbreviation = writer.define(&steps);
                writer.blob(&abbreviation, &fields, &blob);
            }
        }
    }
}

fn change(items: &mut Vec<Item>, random: &mut Rng) -> Option<()> {
    // Every file spells out the same names of metadata kinds, bundle tags and scopes.
    const DULL_BLOCKS: [u32; 5] = [13, 21, 22, 25, 26];
    // A rare kind of record is chosen as often as a common one.
    let (mut kinds, mut blocks) = (BTreeMap::<_, Vec<usize>>::new(), Vec::new());
    for (place, item) in items.iter().enumerate() {
        match *item {
            Item::Enter(id) => blocks.push(id),
            Item::Leave => _ = blocks.pop(),
            Item::Record(code, ..) => kinds
                .entry((*blocks.last()?, code))
                .or_default()
                .push(place),
        }
    }
    kinds.retain(|(block, _), _| !DULL_BLOCKS.contains(block) || random.u8(..10) == 0);
    let mut choose = || {
        let places = random.choice(kinds.values())?;
        random.choice(places).copied()
    };
    let (place, other) = (choose()?, choose()?);
    let Item::Record(code, fields, _) = &mut items[place] else {
        return None;
    };
    let index = random.usize(..fields.len().max(1));
    match random.u8(..20) {
        0 => drop(items.remove(place)),
        1 => items.insert(place, items[place].clone()),
        2 => items.insert(place, items[other].clone()),
        3 => items.swap(place, other),
        4 => *code = random.u32(..70),
        5 => fields.truncate(index),
        6 => fields.insert(index, random.u64(..8)),
        7 => fields.push(random.u64(..8)),
        kind => {
            let field = fields.get_mut(index)?;
            *field = match kind {
                8..12 => field.wrapping_add_signed(random.i64(-3..=3)),
                12..16 => random.u64(..16),
                16 => random.u64(..128),
                17 => *field ^ 1 << random.u32(..8),
                18 => *field ^ 1 << random.u32(..64),
                _ => (u64::MAX >> [0, 1, 32, 33, 48][random.usize(..5)]) - random.u64(..3),
            }
        }
    }
    Some(())
}
