//! Turns constants into bytes and references to symbols.
//!
//! Cost: linear in the bytes up to the last that is not zero. Recursion follows the nesting of the
//! constant, which the readers limit.

use sheaf_core::ir::{Constant, Detail, Expression, Global, Module, Name, Opcode, TypeData, Value};

/// The most bytes of one constant that are spelled out, as opposed to zeros at its end.
pub const MAX_BYTES: u64 = 1 << 31;

/// An address that only the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Global(Global),
    /// A `dso_local_equivalent`: any address at which the function can be called.
    Callable(Global),
    /// A `blockaddress`.
    Label(Global, Name),
}

/// The value `plus - minus + addend`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Symbolic {
    pub plus: Option<Anchor>,
    pub minus: Option<Anchor>,
    /// Sign-extended from the width of the value's type.
    pub addend: i128,
}

impl Symbolic {
    fn number(addend: i128) -> Self {
        Self {
            addend,
            ..Self::default()
        }
    }

    fn at(anchor: Anchor) -> Self {
        Self {
            plus: Some(anchor),
            ..Self::default()
        }
    }

    /// The value, if it needs no address.
    pub fn as_number(self) -> Option<i128> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.addend)
    }

    fn negated(self) -> Self {
        Self {
            plus: self.minus,
            minus: self.plus,
            addend: self.addend.wrapping_neg(),
        }
    }

    fn sum(self, other: Self) -> Option<Self> {
        let (mut pluses, mut minuses) = ([self.plus, other.plus], [self.minus, other.minus]);
        for plus in &mut pluses {
            if let Some(minus) = minuses.iter_mut().find(|minus| *minus == plus) {
                (*plus, *minus) = (None, None);
            }
        }
        let only = |[a, b]: [Option<Anchor>; 2]| a.and(b).is_none().then_some(a.or(b));
        Some(Self {
            plus: only(pluses)?,
            minus: only(minuses)?,
            addend: self.addend.wrapping_add(other.addend),
        })
    }
}

/// An integer or pointer constant of up to 128 bits, unless it does something to an address that no
/// relocation can.
pub fn evaluate(module: &Module, value: Value) -> Option<Symbolic> {
    evaluate_lane(module, value, 0)
}

/// As `evaluate`, but of element `lane` if the value is a vector.
fn evaluate_lane(module: &Module, value: Value, lane: u64) -> Option<Symbolic> {
    Some(match *module.constant(value)? {
        Constant::Int { value, .. } => Symbolic::number(value.into()),
        Constant::WideInt { ref words, .. } => {
            let &[low, high] = &words[..] else {
                return None;
            };
            let number = i128::from(high) << 64 | i128::from(low);
            Symbolic::number(sign_extend(number, scalar_bits(module, value)?))
        }
        Constant::Float { bits, .. } => Symbolic::number(bits as i128),
        Constant::Zero(_) | Constant::Undef(_) | Constant::Poison(_) => Symbolic::default(),
        Constant::Global(global) | Constant::NoCfi(global) => Symbolic::at(Anchor::Global(global)),
        Constant::DsoLocalEquivalent(global) => Symbolic::at(Anchor::Callable(global)),
        Constant::BlockAddress { function, label } => Symbolic::at(Anchor::Label(function, label)),
        Constant::Aggregate { .. } => evaluate(module, module.constant_member(value, lane)?)?,
        Constant::Expression(ref expression) => {
            let bits = scalar_bits(module, value)?;
            let result = evaluate_expression(module, expression, lane, bits)?;
            Symbolic {
                addend: sign_extend(result.addend, bits),
                ..result
            }
        }
        Constant::Data { .. } | Constant::Assembly(_) => return None,
    })
}

fn scalar_bits(module: &Module, value: Value) -> Option<u32> {
    let ty = module.types.scalar_of(module.constant_type(value));
    let bits = module.types.bits(ty)?;
    (bits <= 128).then_some(bits as u32)
}

fn sign_extend(number: i128, bits: u32) -> i128 {
    number << (128 - bits) >> (128 - bits)
}

fn zero_extend(number: i128, bits: u32) -> i128 {
    (number as u128 & u128::MAX >> (128 - bits)) as i128
}

fn evaluate_expression(
    module: &Module,
    expression: &Expression,
    lane: u64,
    bits: u32,
) -> Option<Symbolic> {
    let operands = &expression.operands;
    let operand = |index: usize| evaluate_lane(module, *operands.get(index)?, lane);
    let number = |index: usize| operand(index)?.as_number();
    let lanes = |value| (module.types.as_vector(module.constant_type(value))).map_or(1, |it| it.1);
    let result = match expression.opcode {
        Opcode::Add => return operand(0)?.sum(operand(1)?),
        Opcode::Sub => return operand(0)?.sum(operand(1)?.negated()),
        Opcode::GetElementPtr => {
            let offset = element_offset(module, expression, lane)?;
            return operand(0)?.sum(Symbolic::number(offset.into()));
        }
        Opcode::ExtractElement => return evaluate_lane(module, operands[0], number(1)? as u64),
        Opcode::InsertElement => return operand(usize::from(number(2)? == lane.into())),
        Opcode::ShuffleVector => {
            let (chosen, width) = (number(2)? as u32, lanes(operands[0]));
            let source = operands[usize::from(chosen >= width)];
            return evaluate_lane(module, source, (chosen % width).into());
        }
        Opcode::Trunc
        | Opcode::ZExt
        | Opcode::PtrToInt
        | Opcode::PtrToAddr
        | Opcode::IntToPtr
        | Opcode::AddrSpaceCast => {
            let (source, source_bits) = (operand(0)?, scalar_bits(module, operands[0])?);
            match source.as_number() {
                Some(number) => zero_extend(number, source_bits),
                // An address that has lost bits cannot get them back.
                None => return (source_bits >= bits.min(64)).then_some(source),
            }
        }
        Opcode::BitCast if scalar_bits(module, operands[0]) == Some(bits) => return operand(0),
        Opcode::SExt => number(0)?,
        Opcode::Mul => number(0)?.wrapping_mul(number(1)?),
        Opcode::And => number(0)? & number(1)?,
        Opcode::Or => number(0)? | number(1)?,
        Opcode::Xor => number(0)? ^ number(1)?,
        Opcode::Shl => number(0)?.wrapping_shl(number(1)? as u32),
        _ => return None,
    };
    Some(Symbolic::number(result))
}

fn element_offset(module: &Module, expression: &Expression, lane: u64) -> Option<i64> {
    let Detail::Element(mut ty) = expression.detail else {
        return None;
    };
    let mut offset = 0u64;
    for (position, &index) in expression.operands[1..].iter().enumerate() {
        let index = evaluate_lane(module, index, lane)?.as_number()? as u64;
        let step = if position == 0 {
            module.types.layout(ty)?.size.wrapping_mul(index)
        } else {
            let outer = ty;
            ty = module.types.member(outer, index)?;
            module.types.member_offset(outer, index)
        };
        offset = offset.wrapping_add(step);
    }
    Some(offset as i64)
}

/// A field of a constant whose value needs addresses.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub offset: u32,
    /// 1, 2, 4 or 8.
    pub bytes: u8,
    pub value: Symbolic,
}

/// A constant as it lies in memory.
#[derive(Clone, Debug, Default)]
pub struct Data {
    /// Any bytes after these are zero, and so are those under a reference.
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
}

/// Why a constant cannot be encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// An expression with this opcode does something that no relocation can.
    Expression(Opcode),
    /// See [`MAX_BYTES`].
    TooLarge,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Expression(opcode) => write!(
                out,
                "no relocation can compute its constant `{}` expression",
                opcode.keyword()
            ),
            Self::TooLarge => out.write_str("its data is larger than the limit of 2 GiB"),
        }
    }
}

/// Encodes a constant of any sized type. `undef` and `poison` become zeros.
pub fn encode(module: &Module, value: Value) -> Result<Data, Refusal> {
    // Most constants are small, and growing them field by field would cost more than writing them.
    const RESERVED_BYTES: u64 = 4096;
    let mut data = Data::default();
    if !module.is_zero(value) {
        let size = module.types.size(module.constant_type(value));
        data.bytes.reserve_exact(size.min(RESERVED_BYTES) as usize);
    }
    data.write(module, value, 0)?;
    Ok(data)
}

impl Data {
    fn field(&mut self, offset: u64, size: usize) -> Result<&mut [u8], Refusal> {
        let end = offset.saturating_add(size as u64);
        if end > MAX_BYTES {
            return Err(Refusal::TooLarge);
        }
        if self.bytes.len() < end as usize {
            self.bytes.resize(end as usize, 0);
        }
        Ok(&mut self.bytes[offset as usize..end as usize])
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Refusal> {
        self.field(offset, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn write(&mut self, module: &Module, value: Value, offset: u64) -> Result<(), Refusal> {
        let types = &module.types;
        let ty = module.constant_type(value);
        let refusal = match module.interned(value) {
            Some(Constant::Zero(_) | Constant::Undef(_) | Constant::Poison(_)) => return Ok(()),
            Some(Constant::Data { bytes, .. }) => return self.put(offset, bytes),
            Some(Constant::WideInt { words, .. }) => {
                let field = self.field(offset, types.store_size(ty) as usize)?;
                let bytes = words.iter().flat_map(|word| word.to_le_bytes());
                field
                    .iter_mut()
                    .zip(bytes)
                    .for_each(|(out, byte)| *out = byte);
                return Ok(());
            }
            Some(Constant::Aggregate { members, .. }) => {
                let stride = match types[ty] {
                    TypeData::Vector { element, .. } => types.bits(element),
                    _ => None,
                };
                if stride.is_none_or(|bits| bits % 8 == 0) {
                    return (0..).zip(members.iter()).try_for_each(|(index, &member)| {
                        let start = stride.map_or_else(
                            || types.member_offset(ty, index),
                            |bits| index * bits / 8,
                        );
                        self.write(module, member, offset.saturating_add(start))
                    });
                }
                Refusal::Expression(Opcode::Trunc)
            }
            Some(Constant::Expression(it)) if it.opcode == Opcode::BitCast => {
                return self.write(module, it.operands[0], offset);
            }
            Some(Constant::Expression(expression)) => Refusal::Expression(expression.opcode),
            _ => Refusal::Expression(Opcode::BitCast),
        };
        let bits = scalar_bits(module, value).ok_or(refusal)?;
        for lane in 0..types.as_vector(ty).map_or(1, |(_, lanes)| u64::from(lanes)) {
            let scalar = evaluate_lane(module, value, lane).ok_or(refusal)?;
            let first_bit = lane * u64::from(bits);
            let (start, shift) = (offset.saturating_add(first_bit / 8), first_bit as u32 % 8);
            let field = self.field(start, (shift + bits).div_ceil(8) as usize)?;
            if let Some(number) = scalar.as_number() {
                // The elements of a vector are packed, so they may start inside a byte.
                let number = zero_extend(number, bits) as u128;
                field[0] |= (number << shift) as u8;
                let rest = (number >> (8 - shift)).to_le_bytes();
                let length = field.len() - 1;
                field[1..].copy_from_slice(&rest[..length]);
            } else if matches!(bits, 8 | 16 | 32 | 64) || bits > 64 && scalar.minus.is_none() {
                self.references.push(Reference {
                    offset: start as u32,
                    bytes: (bits / 8).min(8) as u8,
                    value: scalar,
                });
            } else {
                return Err(refusal);
            }
        }
        Ok(())
    }
}
