//! The bounds that an integer's own definition gives it.

use sheaf_core::ir::{
    Attribute, AttributeKind, AttributeSet, Body, Flags, Inst, Module, Name, Opcode, Value,
};
use sheaf_core::store::Handle;

use super::split_offset;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub low: i128,
    pub high: i128,
}

/// How many instructions deep a definition is followed.
const MAX_DEPTH: u32 = 4;

impl Interval {
    pub(crate) fn exactly(value: i128) -> Self {
        Self::new(value, value)
    }

    pub(crate) fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// Every value of a type of at most 64 bits.
    pub(crate) fn whole(bits: u32, is_signed: bool) -> Self {
        match is_signed {
            true => Self::new(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            false => Self::new(0, (1 << bits) - 1),
        }
    }

    /// The signed values of an integer.
    pub(crate) fn of(module: &Module, body: &Body, value: Value) -> Self {
        bounds(module, body, value, MAX_DEPTH)
    }

    /// The same bit patterns as signed values, which they are already, or as unsigned ones.
    pub(crate) fn read_as(self, bits: u32, is_signed: bool) -> Self {
        match (is_signed || self.low >= 0, self.high < 0) {
            (true, _) => self,
            (false, true) => self.shifted(1 << bits),
            (false, false) => Self::whole(bits, false),
        }
    }

    pub(crate) fn shifted(self, amount: i128) -> Self {
        Self::new(self.low + amount, self.high + amount)
    }

    /// What is left of exact bounds in a type that holds only `whole`.
    pub(crate) fn within(self, whole: Self, never_wraps: bool) -> Option<Self> {
        let part = Self::new(self.low.max(whole.low), self.high.min(whole.high));
        (part == self || never_wraps && part.low <= part.high).then_some(part)
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }
}

fn bounds(module: &Module, body: &Body, value: Value, depth: u32) -> Interval {
    let value = body.resolve(value);
    if let Some(constant) = module.as_int(value) {
        return Interval::exactly(constant.into());
    }
    let Some(bits @ ..=64) = module.types.int_bits(module.type_of(body, value)) else {
        return Interval::new(i128::MIN / 4, i128::MAX / 4);
    };
    let whole = Interval::whole(bits, true);
    let inst = value.as_inst().filter(|_| depth > 0);
    let found = inst.and_then(|inst| derive(module, body, inst, bits, depth - 1));
    let never_wraps = inst.is_some_and(|inst| body.flags(inst).contains(Flags::NSW));
    let found = found.and_then(|it| it.within(whole, never_wraps));
    found.unwrap_or(whole)
}

/// Bounds as if nothing wrapped.
fn derive(module: &Module, body: &Body, inst: Inst, bits: u32, depth: u32) -> Option<Interval> {
    let operand = |index| bounds(module, body, body.operand(inst, index), depth);
    let natural = |index| Some(operand(index)).filter(|it| it.low >= 0);
    let count = || {
        let count = module.as_unsigned(body.operand(inst, 1));
        count.filter(|&it| it < bits.into())
    };
    let stated = |set: AttributeSet| match module.attributes.get(set, AttributeKind::Range)? {
        &Attribute::Range(low, end) => half_open(module, low, end),
        _ => None,
    };
    Some(match body.opcode(inst) {
        Opcode::Parameter => {
            let list = module.function(body.function()).attributes;
            stated(module.attributes[list].parameter(inst.index()))?
        }
        Opcode::Load => from_metadata(module, body, inst)?,
        Opcode::Call | Opcode::Invoke => {
            let mut lists = module.call_attributes(body, inst).into_iter();
            let attribute = lists.find_map(|list| stated(module.attributes[list].result));
            attribute.or_else(|| from_metadata(module, body, inst))?
        }
        Opcode::SExt | Opcode::Trunc => operand(0),
        Opcode::ZExt => {
            let source = module.type_of(body, body.operand(inst, 0));
            operand(0).read_as(module.types.int_bits(source)?, false)
        }
        Opcode::Add => {
            let (left, right) = (operand(0), operand(1));
            Interval::new(left.low + right.low, left.high + right.high)
        }
        Opcode::Sub => {
            let (left, right) = (operand(0), operand(1));
            Interval::new(left.low - right.high, left.high - right.low)
        }
        Opcode::Mul => {
            let (left, right) = (natural(0)?, natural(1)?);
            Interval::new(left.low * right.low, left.high * right.high)
        }
        Opcode::Shl => {
            let (count, value) = (count()?, operand(0));
            Interval::new(value.low << count, value.high << count)
        }
        Opcode::And => {
            let masks = [natural(0), natural(1)].into_iter().flatten();
            Interval::new(0, masks.map(|it| it.high).min()?)
        }
        Opcode::LShr | Opcode::AShr => {
            let count = count()?;
            let value = operand(0).read_as(bits, body.opcode(inst) == Opcode::AShr);
            Interval::new(value.low >> count, value.high >> count)
        }
        Opcode::UDiv => Interval::new(0, natural(0)?.high),
        Opcode::SDiv => natural(1).and(natural(0).map(|it| Interval::new(0, it.high)))?,
        Opcode::URem => Interval::new(0, (natural(1)?.high - 1).max(0)),
        Opcode::SRem => {
            let largest = (natural(1)?.high - 1).max(0);
            Interval::new(natural(0).map_or(-largest, |_| 0), largest)
        }
        Opcode::Phi => {
            let &[first, _, second, _] = body.operands(inst) else {
                return None;
            };
            let step_of = |value: Value| {
                let (source, step) = split_offset(module, body, value);
                let never_wraps = body.flags(value.as_inst()?).contains(Flags::NSW);
                (source == inst.into() && never_wraps).then_some(step)
            };
            let counter =
                [(2, first), (0, second)].map(|(start, next)| Some((start, step_of(next)?)));
            let ((start, step), whole) = (counter[0].or(counter[1])?, Interval::whole(bits, true));
            match step > 0 {
                true => Interval::new(operand(start).low, whole.high),
                false => Interval::new(whole.low, operand(start).high),
            }
        }
        Opcode::Select => {
            let (first, second) = (operand(1), operand(2));
            Interval::new(first.low.min(second.low), first.high.max(second.high))
        }
        _ => return None,
    })
}

fn from_metadata(module: &Module, body: &Body, inst: Inst) -> Option<Interval> {
    let metadata = &module.metadata;
    let &[low, end] = metadata.members(body.attachment(inst, Name::RANGE)?) else {
        return None;
    };
    half_open(
        module,
        metadata.as_constant(low?)?,
        metadata.as_constant(end?)?,
    )
}

fn half_open(module: &Module, low: Value, end: Value) -> Option<Interval> {
    let last = module.int(
        module.constant_type(end),
        module.as_int(end)?.wrapping_sub(1),
    );
    let (low, high) = (module.as_int(low)?, module.as_int(last)?);
    (low <= high).then(|| Interval::new(low.into(), high.into()))
}
