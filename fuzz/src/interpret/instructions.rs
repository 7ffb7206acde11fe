//! The instructions that neither call nor branch.

use sheaf_core::ir::{Detail, Flags, Inst, Opcode, OpcodeTraits, Predicate, Type, TypeData};

use super::arithmetic::{self, Answer, Quality};
use super::datum::{Datum, Scalar, lanewise, mask, signed};
use super::{Flow, Frame, Machine, memory, unknown};

impl<'a> Machine<'a> {
    pub(super) fn instruction(&mut self, frame: &mut Frame<'a>, inst: Inst) -> Flow<Datum> {
        let (module, body) = (self.module, frame.body);
        let (opcode, ty) = (body.opcode(inst), body.ty(inst));
        let operands = self.values(frame, body.operands(inst))?;
        match opcode {
            Opcode::Alloca => {
                let (element, align) = body.allocated(inst);
                let count = self.defined(&operands[0]) as u64;
                let size = module.types.size(element).saturating_mul(count);
                if size > 1 << 16 {
                    return Err(unknown("so large an object"));
                }
                let align = align.unwrap_or(module.types.align(element));
                let address = self.memory.allocate(size, align.bytes());
                let is_in_entry = body.block_of(inst) == Some(body.entry());
                match is_in_entry && body.operand(inst, 0).is_constant() {
                    true => frame.fixed.push(address),
                    false => frame.dynamic.push(address),
                }
                Ok(Datum::of(address))
            }
            Opcode::LandingPad if ty == Type::TOKEN => Ok(frame.pad.clone()),
            Opcode::LandingPad => self.constant(module.zero(ty)),
            _ if opcode.is(OpcodeTraits::READS | OpcodeTraits::WRITES) => {
                let result = self.access(body, inst, &operands)?;
                Ok(self.without_signals(ty, result))
            }
            Opcode::PtrToInt if self.is_source => Ok(operands[0].tainted(Some(self.site))),
            // Of an address, only its distance from another in its object is certain.
            Opcode::Sub
                if self.is_source
                    && let [Some(left), Some(right)] = body
                        .leading(inst)
                        .map(|it| body.defined_by(it, Opcode::PtrToInt)) =>
            {
                let addresses = self.values(frame, &[left, right].map(|it| body.operand(it, 0)))?;
                Ok(lanewise(&addresses, |bits| {
                    let (left, right) = (bits[0] as u64, bits[1] as u64);
                    Scalar::new(left.wrapping_sub(right))
                        .poisoned_if(!memory::is_same_object(left, right), self.site)
                }))
            }
            _ => {
                let type_of = |index| module.type_of(body, body.operand(inst, index));
                let head = (opcode, body.flags(inst), body.detail(inst));
                self.compute(head, ty, &operands, &type_of)
            }
        }
    }

    /// What instructions and constant expressions have in common.
    pub(super) fn compute(
        &mut self,
        (opcode, flags, detail): (Opcode, Flags, Detail),
        ty: Type,
        operands: &[Datum],
        type_of: &dyn Fn(usize) -> Type,
    ) -> Flow<Datum> {
        let types = &self.module.types;
        let (from, to) = (self.width(type_of(0))?, self.width(ty)?);
        let path = |start| operands[start..].iter().map(|it| it.scalar().bits as usize);
        Ok(match (opcode, detail) {
            (_, Detail::Element(element)) => lanewise(operands, |bits| {
                let index = |at: usize| signed(bits[at], memory::lane_width(types, type_of(at)));
                let indices = (1..bits.len()).map(|at| index(at) as i64);
                let answer = self.offset(bits[0] as u64, element, indices, flags);
                self.settle(answer, to)
            }),
            (_, Detail::Compare(predicate)) => lanewise(operands, |bits| {
                let mut answer = arithmetic::compare(predicate, flags, bits[0], bits[1], from);
                let is_pointer = types.is_pointer(types.scalar_of(type_of(0)));
                if is_pointer && !self.are_comparable(predicate, bits[0] as u64, bits[1] as u64) {
                    answer.1 = Quality::Unspecified;
                }
                self.settle(answer, to)
            }),
            _ if opcode.is(OpcodeTraits::INT_BINARY) => {
                if opcode.is(OpcodeTraits::MAY_TRAP) {
                    for divisor in operands[1].members() {
                        self.defined(divisor);
                    }
                }
                lanewise(operands, |bits| {
                    self.settle(
                        arithmetic::int_binary(opcode, flags, bits[0], bits[1], to),
                        to,
                    )
                })
            }
            _ if opcode.is(OpcodeTraits::FLOAT_BINARY) => lanewise(operands, |bits| {
                self.settle(
                    arithmetic::float_binary(opcode, flags, bits[0], bits[1], to),
                    to,
                )
            }),
            (Opcode::FNeg, _) => lanewise(operands, |bits| Scalar::new(bits[0] ^ 1 << (to - 1))),
            (Opcode::BitCast, _) => {
                let mut bytes = vec![0; types.store_size(ty) as usize];
                memory::encode(types, type_of(0), &operands[0], &mut bytes);
                self.without_signals(ty, memory::decode(types, ty, &bytes))
                    .tainted(operands[0].poison())
            }
            _ if opcode.is_cast() => lanewise(operands, |bits| {
                self.settle(arithmetic::cast(opcode, flags, bits[0], from, to), to)
            }),
            // In a source, the choice that `freeze` makes must not matter.
            (Opcode::Freeze, _) if self.is_source => operands[0].clone(),
            (Opcode::Freeze, _) => operands[0].map(&mut |it| Scalar::new(it.bits)),
            (Opcode::Select, _) => {
                let arm = |condition: Scalar| &operands[2 - condition.bits as usize];
                match &operands[0] {
                    Datum::Scalar(condition) => arm(*condition).tainted(condition.poison),
                    Datum::List(lanes) => (lanes.iter().map(Datum::scalar).enumerate())
                        .map(|(lane, it)| Datum::from(arm(it).lane(lane).tainted(it.poison)))
                        .collect(),
                }
            }
            (Opcode::ExtractValue, _) => {
                (path(1).fold(&operands[0], |it, index| &it.members()[index])).clone()
            }
            (Opcode::InsertValue, _) => {
                operands[0].with(&Vec::from_iter(path(2)), operands[1].clone())
            }
            (Opcode::ExtractElement, _) => self.choose(operands[0].members(), &operands[1]),
            (Opcode::InsertElement, _) => {
                let index = operands[2].scalar();
                let last = operands[0].members().len() as u128 - 1;
                let index = index.poisoned_if(index.bits > last, self.site);
                let place = [index.bits.min(last) as usize];
                operands[0]
                    .with(&place, operands[1].clone())
                    .tainted(index.poison)
            }
            (Opcode::ShuffleVector, _) => {
                let lanes = [operands[0].members(), operands[1].members()].concat();
                (operands[2]
                    .members()
                    .iter()
                    .map(|it| self.choose(&lanes, it)))
                .collect()
            }
            _ => return Err(unknown(opcode)),
        })
    }

    /// A source may not depend on a signalling NaN, which is made quiet if it is returned on the
    /// x87 stack.
    fn without_signals(&self, ty: Type, datum: Datum) -> Datum {
        if let Datum::List(members) = datum {
            let member = |index| self.module.types.member(ty, index).expect("a member");
            let members = (0..).zip(members.iter().cloned());
            return members
                .map(|(index, it)| self.without_signals(member(index), it))
                .collect();
        }
        let bits = datum.scalar().bits;
        let signals = match ty {
            Type::FLOAT => f32::from_bits(bits as u32).is_nan() && bits >> 22 & 1 == 0,
            Type::DOUBLE => f64::from_bits(bits as u64).is_nan() && bits >> 51 & 1 == 0,
            _ => false,
        };
        datum.tainted((signals && self.is_source).then_some(self.site))
    }

    fn choose(&self, lanes: &[Datum], index: &Datum) -> Datum {
        let index = index.scalar();
        match usize::try_from(index.bits)
            .ok()
            .and_then(|it| lanes.get(it))
        {
            Some(lane) => lane.tainted(index.poison),
            None => Scalar::default()
                .tainted(index.poison.or(Some(self.site)))
                .into(),
        }
    }

    pub(super) fn settle(&mut self, (bits, quality): Answer, width: u32) -> Scalar {
        if quality == Quality::Undefined {
            self.fault("a division is undefined");
        }
        let is_open = quality == Quality::Unspecified && self.is_source;
        Scalar::new(bits & mask(width))
            .poisoned_if(quality == Quality::Poison || is_open, self.site)
    }

    /// The bits in a scalar or in a lane.
    pub(super) fn width(&self, ty: Type) -> Flow<u32> {
        let width = memory::lane_width(&self.module.types, ty);
        (width <= 128)
            .then_some(width)
            .ok_or_else(|| unknown("so wide an integer"))
    }

    /// A `getelementptr`.
    fn offset(
        &self,
        base: u64,
        mut ty: Type,
        indices: impl Iterator<Item = i64>,
        flags: Flags,
    ) -> Answer {
        let types = &self.module.types;
        let (mut address, mut is_poison) = (base, false);
        for (position, index) in indices.enumerate() {
            let outer = ty;
            if position > 0 {
                ty = types.member(outer, index as u64).expect("a member");
            }
            let distance = match types[outer] {
                TypeData::Struct { .. } if position > 0 => {
                    types.member_offset(outer, index as u64).into()
                }
                _ => i128::from(index) * i128::from(types.size(ty)),
            };
            let exact = i128::from(address) + distance;
            let wraps = u64::try_from(exact).is_err() || i64::try_from(distance).is_err();
            let stays = memory::is_same_object(address, exact as u64)
                && self.memory.holds(address, 0)
                && self.memory.holds(exact as u64, 0);
            is_poison |= flags.contains(Flags::NUW) && (wraps || distance < 0)
                || flags.intersects(Flags::NUSW | Flags::INBOUNDS) && wraps
                || flags.contains(Flags::INBOUNDS) && distance != 0 && !stays;
            address = exact as u64;
        }
        let quality = match is_poison {
            true => Quality::Poison,
            false if memory::is_same_object(base, address) => Quality::Exact,
            false => Quality::Unspecified,
        };
        (address.into(), quality)
    }

    /// Whether the outcome is the same wherever the objects lie.
    fn are_comparable(&mut self, predicate: Predicate, left: u64, right: u64) -> bool {
        let mut is_distinct =
            |it| it == 0 || self.memory.holds(it, 1) && !self.memory.object(it).is_dead;
        memory::is_same_object(left, right)
            || predicate.is_equality() && is_distinct(left) && is_distinct(right)
    }
}
