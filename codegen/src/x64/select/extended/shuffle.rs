//! Shuffles. Each is seen at the widest lanes that it keeps whole, and tried against the
//! instructions from the cheapest on.

use sheaf_core::ir::{Inst, Opcode};

use super::simd::{Simd, UNPACK_HIGH, UNPACK_LOW, Width};
use crate::Features;
use crate::machine::VReg;
use crate::x64::table::Op;

/// For each lane of the result, which lane of the sources it takes, if that matters.
type Lanes = [Option<u8>];

/// Whether each lane that matters is the one that `expected` gives for its place.
fn follows(lanes: &Lanes, expected: impl Fn(u8) -> u8) -> bool {
    lanes
        .iter()
        .zip(0..)
        .all(|(lane, place)| lane.is_none_or(|it| it == expected(place)))
}

/// The same shuffle of lanes that are twice as wide.
fn widened(lanes: &Lanes) -> Option<Vec<Option<u8>>> {
    let widen = |pair: &[Option<u8>]| {
        let whole = pair[0].or(pair[1]).map(|it| it / 2);
        whole
            .is_none_or(|whole| follows(pair, |place| 2 * whole + place))
            .then_some(whole)
    };
    lanes.chunks(2).map(widen).collect()
}

/// The same shuffle of lanes that are `factor` times narrower.
fn narrowed(lanes: &Lanes, factor: usize) -> Vec<Option<u8>> {
    lanes
        .iter()
        .flat_map(|lane| (0..factor as u8).map(move |part| lane.map(|it| it * factor as u8 + part)))
        .collect()
}

/// The immediate that picks four of four lanes.
fn selector(lanes: &Lanes) -> u32 {
    lanes
        .iter()
        .zip(0..)
        .map(|(lane, place)| u32::from(lane.unwrap_or(place) % 4) << (2 * place))
        .sum()
}

/// The lanes that come from source `index`, out of sources of `count` lanes.
fn from_source(lanes: &Lanes, index: u8, count: u8) -> Vec<Option<u8>> {
    lanes
        .iter()
        .map(|lane| lane.filter(|it| it / count == index).map(|it| it % count))
        .collect()
}

impl Simd<'_, '_> {
    pub fn shuffle_instruction(&mut self, inst: Inst) -> VReg {
        let [first, second, mask] = self.body.leading(inst);
        let lanes: Vec<_> = self
            .numbers(mask)
            .expect("a constant")
            .iter()
            .map(|lane| lane.map(|it| it as u8))
            .collect();
        let sources = [first, second].map(|it| self.register(it));
        self.shuffle(self.width_of(first), sources, &lanes)
    }

    pub fn broadcast(&mut self, width: Width, source: VReg) -> VReg {
        if self.has(Features::AVX2) {
            return self.map(
                width.of([
                    Op::Vpbroadcastb,
                    Op::Vpbroadcastw,
                    Op::Vpbroadcastd,
                    Op::Vpbroadcastq,
                ]),
                source,
                0,
            );
        }
        self.permute(width, source, &vec![Some(0); 16 / width.bytes()])
    }

    pub fn shuffle(&mut self, width: Width, sources: [VReg; 2], lanes: &Lanes) -> VReg {
        if let Some(wider) = widened(lanes).filter(|_| width != Width::Quad) {
            return self.shuffle(Width::ALL[width as usize + 1], sources, &wider);
        }
        if lanes.len() * width.bytes() == 32 {
            return self.shuffle_long(width, sources, lanes);
        }
        let count = lanes.len() as u8;
        let apart = [0, 1].map(|index| from_source(lanes, index, count));
        if let Some(unused) = apart.iter().position(|it| it.iter().all(Option::is_none)) {
            return self.permute(width, sources[1 - unused], &apart[1 - unused]);
        }
        let swapped: Vec<_> = lanes.iter().map(|lane| lane.map(|it| it ^ count)).collect();
        let direct = self.shuffle_directly(width, sources, lanes);
        direct
            .or_else(|| self.shuffle_directly(width, [sources[1], sources[0]], &swapped))
            .unwrap_or_else(|| {
                let placed = [0, 1].map(|index| self.permute(width, sources[index], &apart[index]));
                self.merge(
                    width,
                    placed[0],
                    placed[1],
                    &apart[1].iter().map(Option::is_some).collect::<Vec<_>>(),
                )
            })
    }

    /// The shuffles of two sources, in this order, that have an instruction or two.
    fn shuffle_directly(
        &mut self,
        width: Width,
        [first, second]: [VReg; 2],
        lanes: &Lanes,
    ) -> Option<VReg> {
        let count = lanes.len() as u8;
        for (start, ops) in [(0, UNPACK_LOW), (count / 2, UNPACK_HIGH)] {
            if follows(lanes, |place| start + place / 2 + place % 2 * count) {
                return Some(self.op(width.of(ops), first, second));
            }
        }
        if width >= Width::Double {
            let doubles = narrowed(lanes, width.bytes() / 4);
            if doubles
                .iter()
                .zip(0..)
                .all(|(lane, place)| lane.is_none_or(|it| it / 4 == place / 2))
            {
                return Some(self.op_with(Op::Shufps, first, second, selector(&doubles)));
            }
        } else if let Some(parity) =
            (0..2).find(|parity| follows(lanes, |place| 2 * place + parity))
        {
            let wider = Width::ALL[width as usize + 1];
            let [low, high] = [first, second].map(|it| {
                self.shift_all(Opcode::LShr, wider, it, u32::from(parity) * width.bits())
            });
            return Some(self.pack(width, low, high, false));
        }
        let skipped = u32::from((1..count).find(|start| follows(lanes, |place| start + place))?)
            * width.bytes() as u32;
        if self.has(Features::SSSE3) {
            return Some(self.op_with(Op::Palignr, second, first, skipped));
        }
        let (low, high) = (
            self.map(Op::Psrldq, first, skipped),
            self.map(Op::Pslldq, second, 16 - skipped),
        );
        Some(self.op(Op::Orps, low, high))
    }

    /// The lanes of `second` that are `chosen`, and the others of `first`. A short list repeats.
    pub fn merge(&mut self, width: Width, first: VReg, second: VReg, chosen: &[bool]) -> VReg {
        let bytes: Vec<u8> = chosen
            .iter()
            .flat_map(|&it| vec![if it { 0xff } else { 0 }; width.bytes()])
            .collect();
        let bits = |step: usize| {
            (0..8)
                .map(|place| u32::from(bytes[place * step % bytes.len()] & 1) << place)
                .sum()
        };
        match width {
            Width::Double | Width::Quad if self.has(Features::SSE41) => {
                self.op_with(Op::Blendps, first, second, bits(4))
            }
            Width::Word if self.has(Features::SSE41) && bytes.len() == 16 => {
                self.op_with(Op::Pblendw, first, second, bits(2))
            }
            Width::Double if chosen == [true, false, false, false] => {
                self.op(Op::MovssMerge, first, second)
            }
            Width::Double if chosen == [false, true, true, true] => {
                self.op(Op::MovssMerge, second, first)
            }
            _ => {
                let mask = self.constant_of(&bytes);
                self.blend_by(mask.into(), width, second, first)
            }
        }
    }

    /// A shuffle of one source, within 16 bytes.
    fn permute(&mut self, width: Width, source: VReg, lanes: &Lanes) -> VReg {
        if follows(lanes, |place| place) {
            return source;
        }
        if width >= Width::Double {
            return self.map(
                Op::Pshufd,
                source,
                selector(&narrowed(lanes, width.bytes() / 4)),
            );
        }
        if let Some(wider) = widened(lanes) {
            return self.permute(Width::ALL[width as usize + 1], source, &wider);
        }
        let count = lanes.len() as u8;
        for distance in 1..count {
            let bytes = u32::from(distance) * width.bytes() as u32;
            if follows(lanes, |place| place + distance) {
                return self.map(Op::Psrldq, source, bytes);
            }
            if follows(lanes, |place| place.wrapping_sub(distance)) {
                return self.map(Op::Pslldq, source, bytes);
            }
        }
        if self.has(Features::SSSE3) {
            return self.look_up_bytes(source, &narrowed(lanes, width.bytes()));
        }
        if follows(lanes, |place| 2 * place) {
            return self.pack(width, source, source, false);
        }
        if width == Width::Word {
            self.permute_words(source, lanes)
        } else {
            self.permute_bytes(source, lanes)
        }
    }

    /// Clears the bytes that do not matter.
    fn look_up_bytes(&mut self, source: VReg, bytes: &Lanes) -> VReg {
        let table = self.tiled(
            &bytes
                .iter()
                .map(|it| it.map_or(0x80, |it| it % 16))
                .collect::<Vec<_>>(),
        );
        self.op(Op::Pshufb, source, table)
    }

    /// Words move only within a half, so pairs of them are first brought into the right one.
    fn permute_words(&mut self, source: VReg, lanes: &Lanes) -> VReg {
        if lanes.iter().all(|lane| lane.is_none_or(|it| it < 4)) && lanes[..4] == lanes[4..] {
            let low = self.map(Op::Pshuflw, source, selector(&lanes[..4]));
            return self.map(Op::Pshufd, low, 0x44);
        }
        let (mut pairs, mut within, mut rest) = ([None; 4], [None; 8], [None; 8]);
        for (place, &lane) in lanes.iter().enumerate() {
            let Some(lane) = lane else { continue };
            let slots = [usize::from(lane / 2 % 2), usize::from(1 - lane / 2 % 2)]
                .map(|it| place / 4 * 2 + it);
            let holding = slots.into_iter().find(|&it| pairs[it] == Some(lane / 2));
            match holding.or(slots.into_iter().find(|&it| pairs[it].is_none())) {
                Some(slot) => {
                    (pairs[slot], within[place]) = (Some(lane / 2), Some(2 * slot as u8 + lane % 2))
                }
                None => rest[place] = Some(lane),
            }
        }
        let mut result = self.permute(Width::Double, source, &pairs);
        for (half, op) in [Op::Pshuflw, Op::Pshufhw].into_iter().enumerate() {
            let order = selector(&within[4 * half..][..4]);
            if order != 0xe4 {
                result = self.map(op, result, order);
            }
        }
        if rest.iter().all(Option::is_none) {
            return result;
        }
        let others = self.permute(Width::Word, source, &rest);
        self.merge(Width::Word, result, others, &rest.map(|it| it.is_some()))
    }

    /// Bytes move as words: doubled, or else once for each way from one end of a word to another.
    fn permute_bytes(&mut self, source: VReg, lanes: &Lanes) -> VReg {
        let doubled = |pair: &[Option<u8>]| {
            (pair[0].zip(pair[1]).is_none_or(|(low, high)| low == high))
                .then(|| pair[0].or(pair[1]))
        };
        if let Some(words) = lanes.chunks(2).map(doubled).collect::<Option<Vec<_>>>() {
            for (half, op) in [(0, Op::Punpcklbw), (1, Op::Punpckhbw)] {
                if words.iter().flatten().all(|it| it / 8 == half) {
                    let unpacked = self.op(op, source, source);
                    return self.permute(Width::Word, unpacked, &from_source(&words, half, 8));
                }
            }
        }
        let (mut result, mut previous) = (None, None::<(Vec<Option<u8>>, VReg)>);
        for (from, to) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
            let word = |pair: &[Option<u8>]| {
                pair[usize::from(to)]
                    .filter(|it| it % 2 == from)
                    .map(|it| it / 2)
            };
            let words: Vec<_> = lanes.chunks(2).map(word).collect();
            if words.iter().all(Option::is_none) {
                continue;
            }
            let known = previous.filter(|it| it.0 == words).map(|it| it.1);
            let moved = known.unwrap_or_else(|| self.permute(Width::Word, source, &words));
            let opcode = if to == 1 { Opcode::Shl } else { Opcode::LShr };
            let mut part = self.shift_all(opcode, Width::Word, moved, 8 * u32::from(from != to));
            if from == to || words.contains(&None) {
                let kept = |it: &Option<u8>| {
                    (if it.is_some() { 0xffu16 << (8 * to) } else { 0 }).to_le_bytes()
                };
                let mask = self.tiled(&words.iter().flat_map(kept).collect::<Vec<_>>());
                part = self.op(Op::Andps, part, mask);
            }
            result = Some(result.map_or(part, |it| self.op(Op::Orps, it, part)));
            previous = Some((words, moved));
        }
        result.unwrap_or(source)
    }

    /// A shuffle of 32 bytes, with AVX2. Most instructions do the same in each half.
    fn shuffle_long(&mut self, width: Width, sources: [VReg; 2], lanes: &Lanes) -> VReg {
        let (count, half) = (lanes.len() as u8, lanes.len() as u8 / 2);
        let in_each_half = (0..half).map(|place| {
            let pair = [0, 1].map(|side| lanes[usize::from(side * half + place)]);
            let stays = pair
                .iter()
                .zip(0..)
                .all(|(lane, side)| lane.is_none_or(|it| it / half % 2 == side));
            let [low, high] = pair.map(|lane| lane.map(|it| it / count * half + it % half));
            (stays && low.zip(high).is_none_or(|(low, high)| low == high)).then_some(low.or(high))
        });
        if let Some(short) = in_each_half.collect::<Option<Vec<_>>>() {
            return self.shuffle(width, sources, &short);
        }
        if let Some(halves) = widened(lanes).filter(|_| width == Width::Quad) {
            let order = halves[0].unwrap_or(0) | halves[1].unwrap_or(0) << 4;
            return self.op_with(Op::Vperm2f128, sources[0], sources[1], order.into());
        }
        let apart = [0, 1].map(|index| from_source(lanes, index, count));
        let placed = [0, 1].map(|index| self.permute_long(width, sources[index], &apart[index]));
        match apart.iter().position(|it| it.iter().all(Option::is_none)) {
            Some(unused) => placed[1 - unused],
            None => self.merge(
                width,
                placed[0],
                placed[1],
                &apart[1].iter().map(Option::is_some).collect::<Vec<_>>(),
            ),
        }
    }

    fn permute_long(&mut self, width: Width, source: VReg, lanes: &Lanes) -> VReg {
        match width {
            _ if follows(lanes, |place| place) => source,
            _ if follows(lanes, |_| 0) => self.broadcast(width, source),
            Width::Quad => self.map(Op::Vpermq, source, selector(lanes)),
            Width::Double => {
                let order: Vec<u8> = lanes
                    .iter()
                    .flat_map(|it| [it.unwrap_or(0), 0, 0, 0])
                    .collect();
                let order = self.constant_of(&order);
                self.op(Op::Vpermd, order, source)
            }
            _ => {
                let bytes = narrowed(lanes, width.bytes());
                let [near, far] = [true, false].map(|stays| -> Vec<_> {
                    bytes
                        .iter()
                        .zip(0..)
                        .map(|(byte, place)| byte.filter(|it| (it / 16 == place / 16) == stays))
                        .collect()
                });
                let near = self.look_up_bytes(source, &near);
                if far.iter().all(Option::is_none) {
                    return near;
                }
                let swapped = self.map(Op::Vpermq, source, 0x4e);
                let far = self.look_up_bytes(swapped, &far);
                self.op(Op::Orps, near, far)
            }
        }
    }
}
