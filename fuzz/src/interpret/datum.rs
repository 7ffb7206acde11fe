//! The values that the interpreter computes with.

use std::rc::Rc;

use sheaf_core::ir::{Global, Inst};

/// An instruction of a function.
pub type Site = (Global, Inst);

/// An integer of up to 128 bits, a float or an address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scalar {
    pub bits: u128,
    /// The instruction that made it poison. The bits are still those that it would have without
    /// that instruction's flags, so that a run can go on to find more faults.
    pub poison: Option<Site>,
}

impl Scalar {
    pub fn new(bits: impl Into<u128>) -> Self {
        Self {
            bits: bits.into(),
            poison: None,
        }
    }

    pub fn poisoned_if(self, condition: bool, site: Site) -> Self {
        self.tainted(condition.then_some(site))
    }

    pub fn tainted(self, poison: Option<Site>) -> Self {
        Self {
            bits: self.bits,
            poison: poison.or(self.poison),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Datum {
    Scalar(Scalar),
    /// A vector, an aggregate or the token of a statepoint.
    List(Rc<[Datum]>),
}

impl Default for Datum {
    fn default() -> Self {
        Self::Scalar(Scalar::default())
    }
}

impl From<Scalar> for Datum {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl FromIterator<Datum> for Datum {
    fn from_iter<I: IntoIterator<Item = Datum>>(members: I) -> Self {
        Self::List(members.into_iter().collect())
    }
}

impl Datum {
    pub fn of(bits: impl Into<u128>) -> Self {
        Scalar::new(bits).into()
    }

    pub fn scalar(&self) -> Scalar {
        match self {
            Self::Scalar(scalar) => *scalar,
            Self::List(_) => unreachable!("the module is verified"),
        }
    }

    /// A scalar is its own only member.
    pub fn members(&self) -> &[Datum] {
        match self {
            Self::Scalar(_) => std::slice::from_ref(self),
            Self::List(members) => members,
        }
    }

    /// A scalar stands for all lanes.
    pub fn lane(&self, index: usize) -> Scalar {
        match self {
            Self::Scalar(scalar) => *scalar,
            Self::List(members) => members[index].scalar(),
        }
    }

    pub fn poison(&self) -> Option<Site> {
        match self {
            Self::Scalar(scalar) => scalar.poison,
            Self::List(members) => members.iter().find_map(Self::poison),
        }
    }

    pub fn map(&self, change: &mut impl FnMut(Scalar) -> Scalar) -> Self {
        match self {
            Self::Scalar(scalar) => change(*scalar).into(),
            Self::List(members) => members.iter().map(|it| it.map(change)).collect(),
        }
    }

    pub fn tainted(&self, poison: Option<Site>) -> Self {
        self.map(&mut |it| it.tainted(poison))
    }

    /// With the member at the end of `path` changed.
    pub fn with(&self, path: &[usize], member: Self) -> Self {
        let Some((&index, rest)) = path.split_first() else {
            return member;
        };
        let mut members = self.members().to_vec();
        members[index] = members[index].with(rest, member);
        Self::List(members.into())
    }
}

/// Applies `operation` to each lane of `operands`. A lane with a poison operand is poison.
pub fn lanewise(operands: &[Datum], mut operation: impl FnMut(&[u128]) -> Scalar) -> Datum {
    let mut lane = |index| {
        let scalars = operands.iter().map(|it| it.lane(index));
        let bits = Vec::from_iter(scalars.clone().map(|it| it.bits));
        let poison = scalars.clone().find_map(|it| it.poison);
        Datum::from(operation(&bits).tainted(poison))
    };
    match operands.iter().find(|it| matches!(it, Datum::List(_))) {
        Some(vector) => (0..vector.members().len()).map(lane).collect(),
        None => lane(0),
    }
}

pub fn mask(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

pub fn signed(bits: u128, width: u32) -> i128 {
    (bits as i128) << (128 - width) >> (128 - width)
}
