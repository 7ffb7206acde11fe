//! Constants. Each has one canonical form, so equal constants are equal [`Value`]s.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Flags, Global, Module, Name, Opcode, Type, TypeData, Value, ValueKind};

crate::handle! {
    /// An interned constant.
    pub struct ConstantId;
}

/// What a constant [`Value`] is. [`Module::intern`] makes any of these canonical.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer of up to 64 bits, sign-extended: `true` is -1.
    Int {
        ty: Type,
        value: i64,
    },
    /// A wider integer, as just enough words, the lowest first. Bits past the width are zero.
    WideInt {
        ty: Type,
        words: Arc<[u64]>,
    },
    /// The bits as they lie in memory.
    Float {
        ty: Type,
        bits: u128,
    },
    /// `null`, `none` or `zeroinitializer`. Never of an integer or floating-point type.
    Zero(Type),
    Undef(Type),
    Poison(Type),
    /// A struct, vector or array that is not all zero, all `undef` or all `poison`.
    Aggregate {
        ty: Type,
        members: Arc<[Value]>,
    },
    /// An array of plain `i8` to `i64`, `float` or `double`, not all zero, as it lies in memory.
    Data {
        ty: Type,
        bytes: Arc<[u8]>,
    },
    Global(Global),
    Expression(Arc<Expression>),
    /// `label` is a key of the function's [`Body::labels`](super::Body::labels).
    BlockAddress {
        function: Global,
        label: Name,
    },
    DsoLocalEquivalent(Global),
    NoCfi(Global),
    /// The callee of a call to inline assembly.
    Assembly(Arc<InlineAssembly>),
}

/// An operation on constants. Its operands are laid out as the instruction's are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub opcode: Opcode,
    pub ty: Type,
    pub detail: super::Detail,
    pub flags: Flags,
    pub operands: Box<[Value]>,
    /// The `inrange` of a `getelementptr`.
    pub in_range: Option<(i64, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAssembly {
    pub function_type: Type,
    pub template: Box<[u8]>,
    pub constraints: Box<[u8]>,
    pub has_side_effects: bool,
    pub aligns_stack: bool,
    pub is_intel_dialect: bool,
    pub may_unwind: bool,
}

impl Module {
    pub fn intern(&self, constant: Constant) -> Value {
        let canonical = match constant {
            Constant::Int { ty, value } => return self.int(ty, value),
            Constant::WideInt { ty, words } => return self.wide_int(ty, &words),
            Constant::Global(global) => return global.into(),
            Constant::Zero(ty) => return self.zero(ty),
            Constant::Data { ty, bytes } if bytes.iter().all(|&byte| byte == 0) => {
                Constant::Zero(ty)
            }
            Constant::Aggregate { ty, members } => return self.aggregate(ty, &members),
            other => other,
        };
        self.store(canonical)
    }

    fn store(&self, constant: Constant) -> Value {
        self.constants.intern(constant).into()
    }

    /// `None` if the value is not a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<Cow<'_, Constant>> {
        match value.kind() {
            ValueKind::SmallInt(ty, value) => Some(Cow::Owned(Constant::Int { ty, value })),
            ValueKind::Global(global) => Some(Cow::Owned(Constant::Global(global))),
            ValueKind::Constant(id) => Some(Cow::Borrowed(&self.constants[id])),
            _ => None,
        }
    }

    /// As `constant` but cheaper, for a caller that looks for neither an `Int` nor a `Global`.
    #[inline]
    pub fn interned(&self, value: Value) -> Option<&Constant> {
        value.as_interned().map(|id| &self.constants[id])
    }

    /// `value`, truncated or sign-extended to the integer type `ty`.
    #[inline]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        let bits = self.types.int_bits(ty).expect("an integer type");
        if bits > 64 {
            let mut words = vec![(value >> 63) as u64; bits.div_ceil(64) as usize];
            words[0] = value as u64;
            return self.wide_int(ty, &words);
        }
        let value = value << (64 - bits) >> (64 - bits);
        Value::small_int(ty, value).unwrap_or_else(|| self.store(Constant::Int { ty, value }))
    }

    /// `words`, lowest first, truncated or zero-extended to the integer type `ty`.
    pub fn wide_int(&self, ty: Type, words: &[u64]) -> Value {
        let bits = self.types.int_bits(ty).expect("an integer type");
        if bits <= 64 {
            return self.int(ty, words.first().map_or(0, |&word| word as i64));
        }
        let count = bits.div_ceil(64) as usize;
        let mut words = words.to_vec();
        words.resize(count, 0);
        words[count - 1] &= u64::MAX >> (bits.wrapping_neg() % 64);
        self.store(Constant::WideInt {
            ty,
            words: words.into(),
        })
    }

    pub fn float(&self, ty: Type, bits: u128) -> Value {
        self.store(Constant::Float { ty, bits })
    }

    /// The value of `ty` whose bits are all zero.
    pub fn zero(&self, ty: Type) -> Value {
        if self.types.is_int(ty) {
            self.int(ty, 0)
        } else if ty.is_float() {
            self.float(ty, 0)
        } else {
            self.store(Constant::Zero(ty))
        }
    }

    pub fn undef(&self, ty: Type) -> Value {
        self.store(Constant::Undef(ty))
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.store(Constant::Poison(ty))
    }

    /// The operand, if `expression` is a cast or an address that changes nothing. Those are all that
    /// is left of most uses of typed pointers.
    pub(crate) fn without_effect(&self, expression: &Expression) -> Option<Value> {
        let (&first, rest) = expression.operands.split_first()?;
        let is_idle = matches!(expression.opcode, Opcode::BitCast | Opcode::GetElementPtr)
            && expression.in_range.is_none()
            && rest.iter().all(|&it| self.is_zero(it));
        (is_idle && self.constant_type(first) == expression.ty).then_some(first)
    }

    /// A vector of `scalar`, or `scalar` itself if `ty` is not a vector type.
    pub fn splat(&self, ty: Type, scalar: Value) -> Value {
        match self.types.as_vector(ty) {
            Some((_, len)) => self.aggregate(ty, &vec![scalar; len as usize]),
            None => scalar,
        }
    }

    /// A struct, array or vector of constants of the right types.
    pub fn aggregate(&self, ty: Type, members: &[Value]) -> Value {
        let all = |test: fn(&Constant) -> bool| {
            members
                .iter()
                .all(|&member| self.interned(member).is_some_and(test))
        };
        self.store(if members.iter().all(|&member| self.is_zero(member)) {
            Constant::Zero(ty)
        } else if all(|it| matches!(it, Constant::Poison(_))) {
            Constant::Poison(ty)
        } else if all(|it| matches!(it, Constant::Undef(_))) {
            Constant::Undef(ty)
        } else if let Some(bytes) = self.pack_array(ty, members) {
            Constant::Data {
                ty,
                bytes: bytes.into(),
            }
        } else {
            Constant::Aggregate {
                ty,
                members: members.into(),
            }
        })
    }

    /// The size of an element, if an array of type `ty` can be [`Constant::Data`].
    pub fn data_element_size(&self, ty: Type) -> Option<usize> {
        match self.types[ty] {
            TypeData::Array {
                element: Type::I8, ..
            } => Some(1),
            TypeData::Array {
                element: Type::I16, ..
            } => Some(2),
            TypeData::Array {
                element: Type::I32 | Type::FLOAT,
                ..
            } => Some(4),
            TypeData::Array {
                element: Type::I64 | Type::DOUBLE,
                ..
            } => Some(8),
            _ => None,
        }
    }

    fn pack_array(&self, ty: Type, members: &[Value]) -> Option<Vec<u8>> {
        let size = self.data_element_size(ty)?;
        let mut bytes = Vec::with_capacity(size * members.len());
        for &member in members {
            let bits = match self.interned(member) {
                Some(Constant::Float { bits, .. }) => *bits as i64,
                _ => self.as_int(member)?,
            };
            bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        }
        Some(bytes)
    }

    /// A member of a constant struct, array or vector, unless it is an expression or too short.
    pub fn constant_member(&self, aggregate: Value, index: u64) -> Option<Value> {
        let member_type = |ty| {
            self.types
                .member(ty, index)
                .filter(|_| Some(index) < self.types.member_count(ty))
        };
        match self.interned(aggregate)? {
            Constant::Zero(ty) => Some(self.zero(member_type(*ty)?)),
            Constant::Undef(ty) => Some(self.undef(member_type(*ty)?)),
            Constant::Poison(ty) => Some(self.poison(member_type(*ty)?)),
            Constant::Aggregate { members, .. } => members.get(index as usize).copied(),
            Constant::Data { ty, bytes } => {
                let (element, size) = (member_type(*ty)?, self.data_element_size(*ty)?);
                let mut word = [0; 8];
                word[..size].copy_from_slice(&bytes[index as usize * size..][..size]);
                let bits = u64::from_le_bytes(word);
                Some(if element.is_float() {
                    self.float(element, bits.into())
                } else {
                    self.int(element, bits as i64)
                })
            }
            _ => None,
        }
    }

    /// An integer constant of up to 64 bits, sign-extended.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<i64> {
        match value.kind() {
            ValueKind::SmallInt(_, value) => Some(value),
            ValueKind::Constant(id) => match self.constants[id] {
                Constant::Int { value, .. } => Some(value),
                _ => None,
            },
            _ => None,
        }
    }

    /// An integer constant of up to 64 bits, zero-extended.
    #[inline]
    pub fn as_unsigned(&self, value: Value) -> Option<u64> {
        let signed = self.as_int(value)?;
        if signed >= 0 {
            return Some(signed as u64);
        }
        let bits = self.types.int_bits(self.constant_type(value))?;
        Some(signed as u64 & u64::MAX >> (64 - bits))
    }

    /// Whether the value is a constant whose bits are all zero.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        match self.interned(value) {
            Some(Constant::Zero(_) | Constant::Float { bits: 0, .. }) => true,
            Some(Constant::WideInt { words, .. }) => words.iter().all(|&word| word == 0),
            _ => self.as_int(value) == Some(0),
        }
    }

    /// Whether the value is `undef` or `poison`.
    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(
            self.interned(value),
            Some(Constant::Undef(_) | Constant::Poison(_))
        )
    }

    /// The type of any value but an instruction.
    #[inline]
    pub fn constant_type(&self, value: Value) -> Type {
        match value.kind() {
            ValueKind::SmallInt(ty, _) => ty,
            ValueKind::Global(global) => self.globals[global].pointer_type,
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Metadata(_) => Type::METADATA,
            ValueKind::Inst(_) => unreachable!("an instruction's type is in its body"),
            ValueKind::Constant(id) => match &self.constants[id] {
                Constant::Int { ty, .. }
                | Constant::WideInt { ty, .. }
                | Constant::Float { ty, .. }
                | Constant::Zero(ty)
                | Constant::Undef(ty)
                | Constant::Poison(ty)
                | Constant::Aggregate { ty, .. }
                | Constant::Data { ty, .. } => *ty,
                Constant::Expression(expression) => expression.ty,
                Constant::Global(global)
                | Constant::BlockAddress {
                    function: global, ..
                }
                | Constant::DsoLocalEquivalent(global)
                | Constant::NoCfi(global) => self.globals[*global].pointer_type,
                Constant::Assembly(_) => Type::PTR,
            },
        }
    }

    /// Calls `visit` for each global that a value mentions, perhaps more than once.
    pub fn visit_globals(&self, value: Value, visit: &mut impl FnMut(Global)) {
        if let Some(global) = value.as_global() {
            return visit(global);
        }
        let parts = match self.interned(value) {
            Some(Constant::Aggregate { members, .. }) => &members[..],
            Some(Constant::Expression(expression)) => &expression.operands,
            Some(
                Constant::BlockAddress {
                    function: global, ..
                }
                | Constant::DsoLocalEquivalent(global)
                | Constant::NoCfi(global),
            ) => return visit(*global),
            _ => return,
        };
        for &part in parts {
            self.visit_globals(part, visit);
        }
    }
}

impl InlineAssembly {
    /// Each operand's constraint.
    pub fn operands(&self) -> impl Iterator<Item = &[u8]> {
        let is_listed = |_: &&[u8]| !self.constraints.is_empty();
        self.constraints
            .split(|&byte| byte == b',')
            .filter(is_listed)
    }

    /// Whether an operand with this constraint is passed by its address.
    pub fn is_indirect(constraint: &[u8]) -> bool {
        matches!(constraint, [b'*', ..] | [b'=', b'*', ..])
    }
}
