//! Moves between scalars and lanes, and changes of the lanes' width.

use sheaf_core::ir::{Opcode, Value};

use super::simd::{Simd, UNPACK_HIGH, UNPACK_LOW, Width};
use crate::Features;
use crate::legalize::Primitive;
use crate::machine::{Bank, VReg};
use crate::x64::instruction::Input;
use crate::x64::table::Op;

const INSERT: [Op; 4] = [Op::Pinsrb, Op::Pinsrw, Op::Pinsrd, Op::Pinsrq];

impl Simd<'_, '_> {
    /// A register whose first lane is `scalar`.
    fn first_lane(&mut self, scalar: Value) -> VReg {
        let (bank, bytes) = self.class(self.type_of(scalar));
        if bank == Bank::Vector {
            return self.register(scalar);
        }
        let source = if bytes < 4 {
            self.register(scalar).into()
        } else {
            self.input(scalar)
        };
        self.unary(Op::MovdToVector.of(bytes.max(4)), source)
    }

    pub fn build(&mut self, width: Width, lanes: &[Value]) -> VReg {
        let module = self.module;
        let is_integer = !self.type_of(lanes[0]).is_float();
        if lanes.iter().all(|&it| it == lanes[0]) {
            let first = self.first_lane(lanes[0]);
            return self.broadcast(width, first);
        }
        let is_free = |&lane: &Value| module.is_undefined(lane);
        let is_cleared = |lane: &Value| {
            is_free(lane) || is_integer && width >= Width::Double && module.is_zero(*lane)
        };
        if lanes[1..].iter().all(is_cleared) {
            return self.first_lane(lanes[0]);
        }
        if width >= Width::Double && !(is_integer && self.has(Features::SSE41)) {
            return self.interleave(width, lanes).expect("a lane is defined");
        }
        let has_constants = lanes.iter().any(|&it| module.as_int(it).is_some());
        let bytes = |&lane: &Value| {
            module
                .as_int(lane)
                .unwrap_or(0)
                .to_le_bytes()
                .into_iter()
                .take(width.bytes())
        };
        let mut vector = has_constants
            .then(|| self.constant_of(&lanes.iter().flat_map(bytes).collect::<Vec<u8>>()));
        let step = if width == Width::Byte && !self.has(Features::SSE41) {
            2
        } else {
            1
        };
        for (index, group) in lanes.chunks(step).enumerate() {
            if group
                .iter()
                .all(|lane| is_free(lane) || module.as_int(*lane).is_some())
            {
                continue;
            }
            let (width, source): (_, Input) = match *group {
                [low, high] => (Width::Word, self.join_bytes(low, high).into()),
                _ if vector.is_none() && index == 0 => {
                    vector = Some(self.first_lane(group[0]));
                    continue;
                }
                _ => (width, self.input(group[0])),
            };
            let so_far = vector.unwrap_or_else(|| self.zero());
            vector = Some(self.op_with(width.of(INSERT), so_far, source, index as u32));
        }
        vector.expect("a lane is defined")
    }

    fn join_bytes(&mut self, low: Value, high: Value) -> VReg {
        let (low, high) = (self.extended(low, false, 4), self.register(high));
        let raised = self.shift_by(Op::ShlImmediate, 4, high, 8);
        self.binary(Op::Or.of(4), raised, low)
    }

    /// `None` if no lane is defined.
    fn interleave(&mut self, width: Width, lanes: &[Value]) -> Option<VReg> {
        if let &[lane] = lanes {
            return (!self.module.is_undefined(lane)).then(|| self.first_lane(lane));
        }
        let (low, high) = lanes.split_at(lanes.len() / 2);
        let op = UNPACK_LOW[width as usize + low.len().ilog2() as usize];
        match (self.interleave(width, low), self.interleave(width, high)) {
            (low, Some(high)) => Some(self.op(op, low.unwrap_or(high), high)),
            (low, None) => low,
        }
    }

    pub fn insert(&mut self, vector: Value, scalar: Value, index: Value) -> VReg {
        let (width, index) = (
            self.width_of(vector),
            self.integer(index).expect("a constant") as u32,
        );
        let (is_integer, old) = (!self.type_of(scalar).is_float(), self.register(vector));
        if is_integer && (width == Width::Word || self.has(Features::SSE41)) {
            let source = self.input(scalar);
            return self.op_with(width.of(INSERT), old, source, index);
        }
        if width == Width::Byte {
            let (word, byte) = (
                self.map(Op::Pextrw, old, index / 2),
                self.extended(scalar, false, 4),
            );
            let kept = self.modify(Op::AndImmediate.of(4).with(0xff00 >> (index % 2 * 8)), word);
            let placed = self.shift_by(Op::ShlImmediate, 4, byte, index % 2 * 8);
            let word = self.binary(Op::Or.of(4), kept, placed);
            return self.op_with(Op::Pinsrw, old, word, index / 2);
        }
        let new = self.first_lane(scalar);
        if width == Width::Double && self.has(Features::SSE41) {
            return self.op_with(Op::Insertps, old, new, index << 4);
        }
        let count = 16 / width.bytes() as u8;
        let lanes: Vec<_> = (0..count)
            .map(|lane| {
                Some(if u32::from(lane) == index {
                    count
                } else {
                    lane
                })
            })
            .collect();
        self.shuffle(width, [old, new], &lanes)
    }

    pub fn extract(&mut self, vector: Value, index: Value) -> VReg {
        let (width, index) = (
            self.width_of(vector),
            self.integer(index).expect("a constant") as u32,
        );
        let (is_integer, mut source) = (!self.lane_type(vector).is_float(), self.register(vector));
        if is_integer && index > 0 {
            if width == Width::Word || self.has(Features::SSE41) {
                return self.map(
                    width.of([Op::Pextrb, Op::Pextrw, Op::Pextrd, Op::Pextrq]),
                    source,
                    index,
                );
            }
            if width == Width::Byte {
                let word = self.map(Op::Pextrw, source, index / 2);
                return self.shift_by(Op::ShrImmediate, 4, word, index % 2 * 8);
            }
        }
        if index > 0 {
            source = self.map(
                Op::Pshufd,
                source,
                if width == Width::Quad {
                    0xee
                } else {
                    index * 0x55
                },
            );
        }
        if is_integer {
            self.unary(Op::MovdFromVector.of(width.bytes().max(4) as u8), source)
        } else {
            source
        }
    }

    /// Extends the lanes of `value` from `first` on.
    pub fn extend(&mut self, value: Value, mut first: usize, to: Width, is_signed: bool) -> VReg {
        let (from, is_mask) = (self.width_of(value), is_signed && self.is_mask(value, 2));
        let mut source = self.register(value);
        let is_one_unpack =
            self.size == 16 && first > 0 && to as u8 == from as u8 + 1 && (is_mask || !is_signed);
        if self.has(Features::SSE41) && !is_one_unpack {
            let ops = match (from, to) {
                (Width::Byte, Width::Word) => [Op::Pmovzxbw, Op::Pmovsxbw],
                (Width::Byte, Width::Double) => [Op::Pmovzxbd, Op::Pmovsxbd],
                (Width::Byte, _) => [Op::Pmovzxbq, Op::Pmovsxbq],
                (Width::Word, Width::Double) => [Op::Pmovzxwd, Op::Pmovsxwd],
                (Width::Word, _) => [Op::Pmovzxwq, Op::Pmovsxwq],
                _ => [Op::Pmovzxdq, Op::Pmovsxdq],
            };
            if first > 0 {
                source = self.modify(
                    Op::Psrldq.of(16).with((first * from.bytes()) as i32),
                    source,
                );
            }
            return self.map(ops[usize::from(is_signed)], source, 0);
        }
        // A signed lane is doubled up to 32 bits, and one shift then leaves its sign above it.
        for &width in &Width::ALL[from as usize..to as usize] {
            let half = 8 / width.bytes();
            let upper = match width {
                _ if !is_signed => self.zero(),
                Width::Double if !is_mask => self.sign_masks(width, source),
                _ => source,
            };
            source = self.op(
                width.of(if first < half {
                    UNPACK_LOW
                } else {
                    UNPACK_HIGH
                }),
                source,
                upper,
            );
            first %= half;
            let reached = Width::ALL[width as usize + 1];
            if is_signed && !is_mask && reached == to.min(Width::Double) {
                source =
                    self.shift_all(Opcode::AShr, reached, source, reached.bits() - from.bits());
            }
        }
        source
    }

    pub fn is_mask(&self, value: Value, depth: u32) -> bool {
        let Some(inst) = value.as_inst() else {
            return self.is_all_ones(value);
        };
        match self.body.opcode(inst) {
            Opcode::And | Opcode::Or | Opcode::Xor => {
                depth > 0
                    && self
                        .body
                        .operands(inst)
                        .iter()
                        .all(|&it| self.is_mask(it, depth - 1))
            }
            _ => matches!(
                Primitive::of(self.body, inst),
                Some((Primitive::Compare | Primitive::PackMasks, _))
            ),
        }
    }

    /// Truncates the lanes of both to `width`. The instructions saturate, which only masks survive.
    pub fn pack(&mut self, width: Width, low: VReg, high: VReg, are_masks: bool) -> VReg {
        let mut prepare = |source| match width {
            Width::Byte if !are_masks => self.op_splat(Op::Andps, source, Width::Word, 0xff),
            Width::Word if !are_masks => {
                let raised = self.map(Op::PslldImmediate, source, 16);
                self.map(Op::PsradImmediate, raised, 16)
            }
            _ => source,
        };
        let first = prepare(low);
        let second = if high == low { first } else { prepare(high) };
        match width {
            Width::Byte => self.op(
                if are_masks {
                    Op::Packsswb
                } else {
                    Op::Packuswb
                },
                first,
                second,
            ),
            Width::Word => self.op(Op::Packssdw, first, second),
            _ if high == low => self.map(Op::Pshufd, first, 0x88),
            _ => self.op_with(Op::Shufps, first, second, 0x88),
        }
    }
}
