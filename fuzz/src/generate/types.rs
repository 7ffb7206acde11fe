//! The types of generated values.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Int(u32),
    Float,
    Double,
    /// The start of a variable or a stack object, which is aligned to 16 bytes.
    Object,
    /// Any address that is no reference.
    Pointer,
    /// The start of a heap object, or null.
    Reference,
    /// Any address in the heap.
    Derived,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    One(Lane),
    Vector(Lane, u32),
    Array(Lane, u32),
    Pair(Lane, Lane),
}

pub const I1: Ty = Ty::int(1);
pub const I8: Ty = Ty::int(8);
pub const I32: Ty = Ty::int(32);
pub const I64: Ty = Ty::int(64);
pub const OBJECT: Ty = Ty::One(Lane::Object);
pub const POINTER: Ty = Ty::One(Lane::Pointer);
pub const REFERENCE: Ty = Ty::One(Lane::Reference);
pub const DERIVED: Ty = Ty::One(Lane::Derived);

impl Ty {
    pub const fn int(bits: u32) -> Self {
        Self::One(Lane::Int(bits))
    }

    /// The first lane or member.
    pub fn lane(self) -> Lane {
        self.member(0)
    }

    pub fn member(self, index: u32) -> Lane {
        match self {
            Self::Pair(_, lane) if index == 1 => lane,
            Self::One(lane)
            | Self::Vector(lane, _)
            | Self::Array(lane, _)
            | Self::Pair(lane, _) => lane,
        }
    }

    pub fn count(self) -> u32 {
        match self {
            Self::One(_) => 1,
            Self::Pair(..) => 2,
            Self::Vector(_, count) | Self::Array(_, count) => count,
        }
    }

    /// The bits in a lane.
    pub fn width(self) -> u32 {
        match self.lane() {
            Lane::Int(bits) => bits,
            Lane::Float => 32,
            _ => 64,
        }
    }

    /// A scalar or a vector of the same shape.
    pub fn with(self, lane: Lane) -> Self {
        match self {
            Self::Vector(_, count) => Self::Vector(lane, count),
            _ => Self::One(lane),
        }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Self::One(_))
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Array(..) | Self::Pair(..))
    }

    /// Vectors count too, here and in `is_float`.
    pub fn is_int(self) -> bool {
        !self.is_aggregate() && matches!(self.lane(), Lane::Int(_))
    }

    pub fn is_float(self) -> bool {
        !self.is_aggregate() && matches!(self.lane(), Lane::Float | Lane::Double)
    }

    pub fn is_address(self) -> bool {
        matches!(self, OBJECT | POINTER | REFERENCE | DERIVED)
    }

    pub fn holds_references(self) -> bool {
        (0..2).any(|it| matches!(self.member(it), Lane::Reference | Lane::Derived))
    }

    /// The bytes of a value, if every bit of them is its own and none is an address.
    pub fn plain_size(self) -> Option<u32> {
        let (width, lane) = (self.width(), Self::One(self.lane()));
        let is_dense = match self {
            Self::One(_) => true,
            Self::Pair(first, second) => first == second && width.is_power_of_two(),
            _ => width.is_power_of_two(),
        };
        (is_dense && width.is_multiple_of(8) && !lane.is_address())
            .then(|| width / 8 * self.count())
    }

    pub fn accepts(self, other: Self) -> bool {
        self == other || matches!((self, other), (POINTER, OBJECT) | (DERIVED, REFERENCE))
    }

    /// As it is written in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let suffix = |lane| Self::One(lane).suffix();
        match self {
            Self::One(Lane::Int(bits)) => format!("i{bits}"),
            Self::One(Lane::Float | Lane::Double) => format!("f{}", self.width()),
            Self::One(_) => format!("p{}", u8::from(self.holds_references())),
            Self::Vector(lane, count) => format!("v{count}{}", suffix(lane)),
            Self::Array(lane, count) => format!("a{count}{}", suffix(lane)),
            Self::Pair(first, second) => format!("sl_{}{}s", suffix(first), suffix(second)),
        }
    }
}

impl Display for Lane {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(out, "i{bits}"),
            Self::Float => out.write_str("float"),
            Self::Double => out.write_str("double"),
            Self::Object | Self::Pointer => out.write_str("ptr"),
            Self::Reference | Self::Derived => out.write_str("ptr addrspace(1)"),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::One(lane) => lane.fmt(out),
            Self::Vector(lane, count) => write!(out, "<{count} x {lane}>"),
            Self::Array(lane, count) => write!(out, "[{count} x {lane}]"),
            Self::Pair(first, second) => write!(out, "{{ {first}, {second} }}"),
        }
    }
}

/// An operand. It displays with its type.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Ty,
    pub name: std::rc::Rc<str>,
}

impl Value {
    pub fn new(ty: Ty, name: impl Display) -> Self {
        let name = name.to_string().into();
        Self { ty, name }
    }

    /// `value`, cut to the width of the integer type `ty`, in every lane.
    pub fn int(ty: Ty, value: i128) -> Self {
        let value = value << (128 - ty.width()) >> (128 - ty.width());
        match ty {
            Ty::Vector(lane, _) => Self::new(ty, format_args!("splat ({lane} {value})")),
            _ => Self::new(ty, value),
        }
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.name)
    }
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(", ")
}
