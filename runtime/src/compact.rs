//! Reads `.sheaf_stackmaps` in place. `docs/stack-maps.md` specifies the format.
//!
//! Cost: a lookup is two binary searches and a scan of at most [`GROUP`] records.
//! A list of roots is read directly; a value of a state takes
//! a step for each record that the state builds on, at most [`MAX_CHAIN`].

use crate::bits::Bits;
use crate::record::{self, FRAME_POINTER, LiveOut, Location, Record, Root, STACK_POINTER};

pub(crate) const VERSION: u8 = 1;
const HEADER_BYTES: usize = 16;
const DEFAULT_ID: u64 = 0xabcd_ef00;
/// How many records share a row of a function's index.
const GROUP: usize = 16;
/// How many records one state may be spread over.
const MAX_CHAIN: usize = 8;

/// Rows of two fixed-width fields, sorted by the first.
#[derive(Clone, Copy, Debug)]
struct Index<'a> {
    rows: Bits<'a>,
    count: usize,
    key_width: u32,
    value_width: u32,
}

impl<'a> Index<'a> {
    fn at(self, row: usize) -> Bits<'a> {
        let width = (self.key_width + self.value_width) as usize;
        self.rows.skipping(row * width)
    }

    fn row(self, row: usize) -> Option<(u64, usize)> {
        let mut bits = self.at(row);
        let key = bits.fixed(self.key_width)?;
        Some((key, bits.fixed(self.value_width)? as usize))
    }

    /// How many rows have a key below `key`.
    fn rank(self, key: u64) -> Option<usize> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            if self.at(middle).fixed(self.key_width)? < key {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Some(low)
    }

    /// Whether the rows fit the stream and are too wide to be counted without end.
    fn checked(self) -> Option<Self> {
        (self.count > 0 && self.value_width > 0 && self.at(self.count).is_in_bounds())
            .then_some(self)
    }
}

/// The maps of one section of code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Table<'a> {
    bytes: &'a [u8],
    code: u64,
    functions: Index<'a>,
    /// The address of the first record.
    pub first: u64,
}

impl<'a> Table<'a> {
    /// The table at the start of `bytes`, which lie at `address` in the program.
    pub fn new(bytes: &'a [u8], address: u64) -> Option<Self> {
        let &[[_, key_width, value_width, _], code, size, count] =
            bytes.get(..HEADER_BYTES)?.as_chunks().0
        else {
            return None;
        };
        let bytes = bytes.get(..u32::from_le_bytes(size) as usize)?;
        let functions = Index {
            rows: Bits::new(bytes.get(HEADER_BYTES..)?),
            count: u32::from_le_bytes(count) as usize,
            key_width: key_width.into(),
            value_width: value_width.into(),
        };
        let code = address.wrapping_add_signed(4 + i64::from(i32::from_le_bytes(code)));
        Some(Self {
            bytes,
            code,
            functions: functions.checked()?,
            first: code.wrapping_add(functions.row(0)?.0),
        })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    fn function(&self, row: usize) -> Option<Function<'a>> {
        let (first, position) = self.functions.row(row)?;
        let bits = self.functions.at(self.functions.count);
        Function::new(bits.skipping(position), self.code.wrapping_add(first))
    }

    pub fn find(&self, address: u64) -> Option<Record<'a>> {
        let offset = address.wrapping_sub(self.code);
        let row = self
            .functions
            .rank(offset.checked_add(1)?)?
            .checked_sub(1)?;
        let function = self.function(row)?;
        let wanted = address.wrapping_sub(function.entry);
        let mut group = function.group(function.groups.rank(wanted)?)?.take(GROUP);
        let place = group.find(|place| place.offset >= wanted)?;
        function.record(place).filter(|_| place.offset == wanted)
    }

    /// Every record, with `None` for one that cannot be read.
    pub fn records(self) -> impl Iterator<Item = Option<Record<'a>>> {
        (0..self.functions.count).flat_map(move |row| {
            let function = self.function(row);
            let count = function.map_or(1, |function| function.count);
            (0..count).map(move |row| function?.record(function?.place(row)?))
        })
    }
}

/// How a function's locations are spelled.
#[derive(Clone, Copy, Debug, Default)]
struct Slots {
    base: u16,
    /// The offset of slot 0.
    first: i32,
    width: u32,
}

impl Slots {
    fn memory(self, distance: u64, bytes: u16) -> Option<Location> {
        Some(Location::Memory {
            base: self.base,
            offset: self.first.checked_add_unsigned(distance.try_into().ok()?)?,
            bytes,
        })
    }

    #[inline]
    fn location(self, bits: &mut Bits) -> Option<Location> {
        match bits.unary(4)? {
            0 => self.memory(bits.fixed(self.width)? * 8, 8),
            1 if bits.flag()? => Some(Location::Constant(i64::from(bits.number(4)?) + 1)),
            1 => Some(Location::Constant(0)),
            2 => {
                let halvings = bits.unary(2)? + 1;
                let bytes = 8 >> halvings;
                self.memory(bits.fixed(self.width + halvings)? * u64::from(bytes), bytes)
            }
            3 => Some(Location::Constant(bits.wide()?)),
            _ => Self::spelled_out(bits),
        }
    }

    fn spelled_out(bits: &mut Bits) -> Option<Location> {
        let kind = bits.unary(2)?;
        let base = bits.number(3)?.try_into().ok()?;
        Some(match kind {
            0 => Location::Register {
                register: base,
                bytes: bits.number(3)?.try_into().ok()?,
            },
            1 => Location::Address {
                base,
                offset: bits.wide()?.try_into().ok()?,
            },
            _ => Location::Memory {
                base,
                offset: bits.wide()?.try_into().ok()?,
                bytes: bits.number(3)?.try_into().ok()?,
            },
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Function<'a> {
    entry: u64,
    frame_size: Option<u64>,
    needs_registers: bool,
    slots: Slots,
    count: usize,
    /// For each group but the first, the offset of the record before it, and where it starts.
    groups: Index<'a>,
}

/// Where a record is, in its function's list, code and bits.
#[derive(Clone, Copy)]
struct Place<'a> {
    row: usize,
    offset: u64,
    bits: Bits<'a>,
}

impl<'a> Function<'a> {
    fn new(mut bits: Bits<'a>, first_record: u64) -> Option<Self> {
        let count = bits.number(2)? as usize + 1;
        let frame_size = bits.number(6)?.checked_sub(1).map(u64::from);
        let registers = bits.unary(2)?;
        let is_frame_based = registers == 2;
        let first = i32::try_from(bits.number(0)?).ok()?.checked_mul(8)?;
        let slots = Slots {
            base: [STACK_POINTER, FRAME_POINTER][usize::from(is_frame_based)],
            first: if is_frame_based { -first } else { first },
            width: bits.number(1).filter(|&width| width < 30)?,
        };
        let mut width = || match count > GROUP {
            true => Some(bits.fixed(5)? as u32 + 1),
            false => Some(0),
        };
        let groups = Index {
            key_width: width()?,
            value_width: width()?,
            rows: bits,
            count: (count - 1) / GROUP,
        };
        let first_offset = groups.at(groups.count).number(5)?;
        Some(Self {
            entry: first_record.wrapping_sub(first_offset.into()),
            frame_size,
            needs_registers: registers > 0,
            slots,
            count,
            groups,
        })
    }

    /// The records from the start of a group on.
    fn group(self, number: usize) -> Option<impl Iterator<Item = Place<'a>>> {
        let (mut offset, position) = match number {
            0 => (0, 0),
            _ => self.groups.row(number - 1)?,
        };
        let mut next = self.groups.at(self.groups.count).skipping(position);
        Some((number * GROUP..self.count).map_while(move |row| {
            offset += u64::from(next.number(5)?);
            let (length, bits) = (next.number(5)?, next);
            next = next.skipping(length as usize);
            Some(Place { row, offset, bits })
        }))
    }

    fn place(self, row: usize) -> Option<Place<'a>> {
        self.group(row / GROUP)?.nth(row % GROUP)
    }

    fn record(self, place: Place<'a>) -> Option<Record<'a>> {
        let lists = self.lists(place)?;
        Some(Record {
            id: lists.id,
            function: self.entry,
            address: self.entry.wrapping_add(place.offset),
            frame_size: self.frame_size,
            lists: record::Lists::Compact(lists),
        })
    }

    fn lists(self, Place { row, mut bits, .. }: Place<'a>) -> Option<Lists<'a>> {
        let mut lists = Lists {
            function: self,
            row,
            id: DEFAULT_ID,
            safepoint: Some((0, 0)),
            extras: None,
            rest: bits,
        };
        if bits.flag()? {
            if bits.flag()? {
                lists.id = bits.wide()? as u64;
            }
            lists.safepoint = match bits.number(0)?.checked_sub(1) {
                Some(convention) => Some((convention.try_into().ok()?, bits.fixed(2)? as u8)),
                None => None,
            };
            if bits.flag()? {
                let length = bits.number(4)?;
                lists.extras = Some(bits);
                bits = bits.skipping(length as usize);
            }
        }
        lists.rest = bits;
        Some(lists)
    }
}

/// A record whose head has been read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lists<'a> {
    function: Function<'a>,
    row: usize,
    id: u64,
    pub safepoint: Option<(u16, u8)>,
    /// The live-outs and then the frame objects.
    extras: Option<Bits<'a>>,
    /// The roots and then the values.
    rest: Bits<'a>,
}

/// A count and then that many items.
#[derive(Clone, Copy, Debug, Default)]
struct Counted<'a> {
    bits: Bits<'a>,
    left: u32,
}

impl<'a> Counted<'a> {
    fn new(mut bits: Bits<'a>) -> Option<Self> {
        let left = bits.number(0)?;
        Some(Self { bits, left })
    }

    fn next<T>(&mut self, read: impl FnOnce(&mut Bits<'a>) -> Option<T>) -> Option<T> {
        let left = self.left.checked_sub(1)?;
        let item = read(&mut self.bits)?;
        self.left = left;
        Some(item)
    }

    /// What follows the last item.
    fn end<T>(mut self, read: impl Fn(&mut Bits<'a>) -> Option<T>) -> Option<Bits<'a>> {
        while self.next(&read).is_some() {}
        (self.left == 0).then_some(self.bits)
    }
}

fn live_out(bits: &mut Bits) -> Option<LiveOut> {
    Some(LiveOut {
        register: bits.number(3)?.try_into().ok()?,
        bytes: bits.number(3)?.try_into().ok()?,
    })
}

/// The slots that are skipped, and then those that hold references.
fn run(bits: &mut Bits) -> Option<(u64, u64)> {
    Some((bits.number(0)?.into(), u64::from(bits.number(0)?) + 1))
}

fn pair(slots: Slots, bits: &mut Bits) -> Option<Root> {
    Some(Root {
        base: slots.location(bits)?,
        derived: slots.location(bits)?,
    })
}

impl<'a> Lists<'a> {
    pub fn needs_registers(self) -> bool {
        self.function.needs_registers
    }

    pub fn live_outs(self) -> impl Iterator<Item = LiveOut> + use<'a> {
        let mut list = self.extras.and_then(Counted::new).unwrap_or_default();
        std::iter::from_fn(move || list.next(live_out))
    }

    fn object_list(self) -> Option<Counted<'a>> {
        match self.extras {
            Some(extras) => Counted::new(Counted::new(extras)?.end(live_out)?),
            None => Some(Counted::default()),
        }
    }

    pub fn objects(self) -> impl Iterator<Item = Location> + Clone + use<'a> {
        let mut list = self.object_list().unwrap_or_default();
        let slots = self.function.slots;
        std::iter::from_fn(move || list.next(|bits| slots.location(bits)))
    }

    fn earlier(self, distance: usize) -> Option<Self> {
        let place = self.function.place(self.row.checked_sub(distance)?)?;
        self.function.lists(place)
    }

    /// The runs of this record, or of the earlier one that it shares its roots with.
    fn runs(self) -> Option<Counted<'a>> {
        let mut bits = self.rest;
        let distance = bits.number(0)? as usize;
        if distance > 0 {
            bits = self.earlier(distance)?.rest;
            bits.number(0).filter(|&distance| distance == 0)?;
        }
        Counted::new(bits)
    }

    pub fn roots(self) -> Roots<'a> {
        Roots {
            slots: self.function.slots,
            list: self.runs().unwrap_or_default(),
            run: Some(0..0),
        }
    }

    fn after_roots(self) -> Option<Bits<'a>> {
        let mut bits = self.rest;
        if bits.number(0)? > 0 {
            return Some(bits);
        }
        let pairs = Counted::new(Counted::new(bits)?.end(run)?)?;
        pairs.end(|bits| pair(self.function.slots, bits))
    }

    fn chain(mut self) -> Option<Values<'a>> {
        let mut values = Values {
            slots: self.function.slots,
            ..Values::default()
        };
        let mut growths = [0; MAX_CHAIN];
        let mut length = loop {
            let link = values.chain.get_mut(values.depth)?;
            link.bits = self.after_roots()?;
            let distance = link.bits.number(1)? as usize;
            values.depth += 1;
            if distance == 0 {
                break link.bits.number(1)?;
            }
            growths[values.depth - 1] = link.bits.signed(1)?;
            link.prefix = link.bits.number(1)?;
            self = self.earlier(distance)?;
        };
        for (link, growth) in values
            .chain
            .iter_mut()
            .zip(growths)
            .take(values.depth)
            .rev()
        {
            length = length.checked_add_signed(growth)?;
            link.length = length;
        }
        Some(values)
    }

    pub fn values(self) -> Values<'a> {
        self.chain().unwrap_or_default()
    }

    /// Reads every list to its end.
    pub fn check(self) -> Option<()> {
        let slots = self.function.slots;
        self.object_list()?.end(|bits| slots.location(bits))?;
        let (mut runs, mut end) = (self.runs()?, 0);
        while let Some((skipped, length)) = runs.next(run) {
            end += skipped + length;
        }
        Counted::new(runs.end(run)?)?.end(|bits| pair(slots, bits))?;
        let values = self.chain()?;
        (end <= 1 << slots.width && values.len() == values.count()).then_some(())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Roots<'a> {
    slots: Slots,
    list: Counted<'a>,
    /// The slots that are left of the current run, until `list` has moved on to the pairs.
    run: Option<std::ops::Range<u64>>,
}

impl Iterator for Roots<'_> {
    type Item = Root;

    #[inline]
    fn next(&mut self) -> Option<Root> {
        while let Some(current) = &mut self.run {
            if let Some(slot) = current.next() {
                let base = self.slots.memory(slot * 8, 8)?;
                return Some(Root {
                    base,
                    derived: base,
                });
            }
            let end = current.end;
            self.run = (self.list.next(run))
                .map(|(skipped, length)| end + skipped..end + skipped + length);
            if self.run.is_none() {
                self.list = Counted::new(self.list.bits).unwrap_or_default();
            }
        }
        self.list.next(|bits| pair(self.slots, bits))
    }
}

/// One record's part of a state.
#[derive(Clone, Copy, Debug, Default)]
struct Link<'a> {
    bits: Bits<'a>,
    length: u32,
    /// How many values are the next link's without saying so.
    prefix: u32,
}

impl Link<'_> {
    /// The value at `position`, given that of the next link if it is so long.
    fn next(&mut self, position: u32, theirs: Option<Location>, slots: Slots) -> Option<Location> {
        if position < self.prefix
            || theirs.is_some() && position > self.prefix && self.bits.flag()?
        {
            return theirs;
        }
        match theirs {
            Some(Location::Constant(near))
                if i32::try_from(near).is_ok() && self.bits.flag()? =>
            {
                Some(Location::Constant(near + i64::from(self.bits.signed(3)?)))
            }
            _ => slots.location(&mut self.bits),
        }
    }
}

/// A state, read in step with those that it builds on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values<'a> {
    slots: Slots,
    chain: [Link<'a>; MAX_CHAIN],
    depth: usize,
    position: u32,
}

impl Values<'_> {
    pub fn len(&self) -> usize {
        (self.chain[0].length - self.position) as usize
    }
}

impl Iterator for Values<'_> {
    type Item = Location;

    fn next(&mut self) -> Option<Location> {
        let position = self.position;
        // A link that has ended hides those behind it.
        let chain = &mut self.chain[..self.depth];
        let open = chain.iter().take_while(|it| position < it.length).count();
        let mut value = None;
        for link in chain[..open].iter_mut().rev() {
            value = Some(link.next(position, value, self.slots)?);
        }
        self.position += u32::from(value.is_some());
        value
    }
}
