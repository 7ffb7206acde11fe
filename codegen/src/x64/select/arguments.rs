//! How each parameter or argument crosses a call, by its type and attributes.

use sheaf_core::Result;
use sheaf_core::ir::{AttributeKind, AttributeList, AttributeSet, Convention, Type, TypeData};
use smallvec::SmallVec;

use super::Selector;
use crate::machine::Bank;
use crate::x64::convention::{Assigner, Home, Rules};
use crate::x64::frame::MAX_FRAME_BYTES;
use crate::x64::registers::{R10, R13, R14};

/// What travels in an argument's home.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Value,
    /// A narrow integer, widened to 32 bits.
    Extended {
        is_signed: bool,
    },
    /// A copy of the bytes that the pointer points at.
    Copied {
        bytes: u32,
    },
    /// As `Copied`, but they were built in place.
    Preallocated {
        bytes: u32,
    },
    /// The address of a copy of those bytes.
    CopyAddress {
        bytes: u32,
        alignment: u32,
    },
    /// The address of a copy of the value.
    ValueAddress,
}

/// One part of a parameter or argument.
#[derive(Clone, Copy, Debug)]
pub struct Passed {
    /// Which argument, and which of its parts.
    pub index: u32,
    pub part: u32,
    pub ty: Type,
    pub mode: Mode,
    pub home: Home,
    pub is_result_address: bool,
}

pub type Passing = SmallVec<Passed, 8>;

impl Selector<'_> {
    pub(super) fn rules(&self, convention: Convention) -> Result<&'static Rules> {
        Rules::of(convention).ok_or_else(|| match convention.keyword() {
            Some(keyword) => self.unsupported(format_args!("the calling convention `{keyword}`")),
            None => self.unsupported(format_args!("calling convention number {}", convention.0)),
        })
    }

    /// How a narrow integer with the attributes `sets` is widened, if it is.
    #[inline]
    pub(super) fn extension(&self, ty: Type, sets: [AttributeSet; 2]) -> Mode {
        let has = |kind| {
            sets.iter()
                .any(|&set| self.module.attributes.has(set, kind))
        };
        match ty < Type::I32 {
            true if has(AttributeKind::ZeroExt) => Mode::Extended { is_signed: false },
            true if has(AttributeKind::SignExt) => Mode::Extended { is_signed: true },
            _ => Mode::Value,
        }
    }

    pub(super) fn result_extension(&self, ty: Type, lists: [AttributeList; 2]) -> Mode {
        match ty < Type::I32 {
            true => self.extension(ty, lists.map(|list| self.module.attributes[list].result)),
            false => Mode::Value,
        }
    }

    /// Finds homes for the parts of argument `index`. `is_named` is false past a variadic's `...`.
    pub(super) fn assign(
        &self,
        assigner: &mut Assigner,
        passing: &mut Passing,
        (index, ty, sets): (usize, Type, [AttributeSet; 2]),
        is_named: bool,
    ) -> Result<()> {
        let first = passing.len();
        let mut push = |ty, mode, home, is_result_address| {
            let (index, part) = (index as u32, (passing.len() - first) as u32);
            passing.push(Passed {
                index,
                part,
                ty,
                mode,
                home,
                is_result_address,
            });
        };
        if ty.is_common_scalar() && !matches!(ty, Type::PTR | Type::PTR1) {
            let (bank, bytes) = self.class(ty);
            push(
                ty,
                self.extension(ty, sets),
                assigner.scalar(bank, bytes),
                false,
            );
        } else if self.module.types.is_pointer(ty) {
            let (mode, home, is_result_address) = self.assign_pointer(assigner, sets)?;
            push(ty, mode, home, is_result_address);
        } else if let TypeData::Array {
            element: Type::I64,
            len: 2,
        } = self.module.types[ty]
        {
            for home in assigner.double_word() {
                push(Type::I64, Mode::Value, home, false);
            }
        } else {
            for ty in self.part_types(ty) {
                let (mode, home) = match self.class(ty) {
                    (_, 16..) if assigner.rules.is_positional => {
                        (Mode::ValueAddress, assigner.scalar(Bank::General, 8))
                    }
                    (_, bytes) if ty == Type::FP80 || bytes == 32 && !is_named => {
                        (Mode::Value, assigner.memory(bytes.into(), bytes.into()))
                    }
                    (bank, bytes) => (Mode::Value, assigner.scalar(bank, bytes)),
                };
                push(ty, mode, home, false);
            }
        }
        match u64::from(assigner.stack_bytes) < MAX_FRAME_BYTES / 4 {
            true => Ok(()),
            false => Err(self.unsupported("more than 256 MiB of arguments")),
        }
    }

    fn assign_pointer(
        &self,
        assigner: &mut Assigner,
        sets: [AttributeSet; 2],
    ) -> Result<(Mode, Home, bool)> {
        use AttributeKind::*;
        let (attributes, types) = (&self.module.attributes, &self.module.types);
        let special = [
            ByVal,
            Preallocated,
            InAlloca,
            StructRet,
            Nest,
            SwiftSelf,
            SwiftAsync,
            SwiftError,
        ];
        let found = sets
            .into_iter()
            .find_map(|set| Some((set, attributes.first_of(set, special)?)));
        let home = match found {
            Some((set, kind @ (ByVal | Preallocated))) => {
                let ty = attributes.ty(set, kind).expect("a type attribute");
                let alignment = sets.iter().find_map(|&set| attributes.int(set, Align));
                let alignment = alignment.unwrap_or(types.align(ty).bytes()).min(1 << 20) as u32;
                let bytes = types.size(ty).try_into().unwrap_or(u32::MAX);
                return Ok(match kind {
                    Preallocated => (
                        Mode::Preallocated { bytes },
                        assigner.memory(bytes, alignment),
                        false,
                    ),
                    _ if assigner.rules.is_positional => (
                        Mode::CopyAddress { bytes, alignment },
                        assigner.scalar(Bank::General, 8),
                        false,
                    ),
                    _ => (
                        Mode::Copied { bytes },
                        assigner.memory(bytes.max(8), alignment),
                        false,
                    ),
                });
            }
            Some((_, kind @ (InAlloca | SwiftError))) => {
                return Err(
                    self.unsupported(format_args!("an argument that is `{}`", kind.keyword()))
                );
            }
            Some((_, StructRet)) => assigner.rules.result_address,
            Some((_, Nest)) => Some(R10),
            Some((_, SwiftSelf)) => Some(R13),
            Some((_, SwiftAsync)) => Some(R14),
            _ => None,
        };
        let is_result_address = matches!(found, Some((_, StructRet))) && home.is_none();
        let home = home.map_or_else(|| assigner.scalar(Bank::General, 8), Home::Register);
        Ok((Mode::Value, home, is_result_address))
    }
}
