//! Types and signatures. They are plain data, so they serve any module.

use sheaf_core::ir::{self, Attribute, AttributeKind, AttributeSet, Call, Convention};
use sheaf_core::limits;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// No value: the result of a function that gives none.
    Void,
    /// An integer of this many bits, neither signed nor unsigned.
    Int(u32),
    /// `float`.
    F32,
    /// `double`.
    F64,
    /// A pointer into this address space. The function's strategy says which hold references.
    Pointer(u32),
}

impl Type {
    /// The result of a comparison.
    pub const BOOL: Self = Self::Int(1);
    /// An 8-bit integer.
    pub const I8: Self = Self::Int(8);
    /// A 16-bit integer.
    pub const I16: Self = Self::Int(16);
    /// A 32-bit integer.
    pub const I32: Self = Self::Int(32);
    /// A 64-bit integer.
    pub const I64: Self = Self::Int(64);
    /// A pointer that the collector does not know of.
    pub const POINTER: Self = Self::Pointer(0);
    /// A pointer to an object that the collector may move, under the built-in strategies.
    pub const REFERENCE: Self = Self::Pointer(1);

    /// For the type of a value, which cannot be `Void`.
    pub(super) fn lower(self, module: &ir::Module) -> Result<ir::Type, &'static str> {
        match self {
            Self::Int(bits @ 1..=limits::INTEGER_BITS) => Ok(module.types.int(bits)),
            Self::Pointer(space @ ..=limits::ADDRESS_SPACE) => Ok(module.types.pointer(space)),
            Self::F32 => Ok(ir::Type::FLOAT),
            Self::F64 => Ok(ir::Type::DOUBLE),
            Self::Void => Err("no value has the type `Void`"),
            Self::Int(_) | Self::Pointer(_) => Err("the width or address space is out of range"),
        }
    }

    pub(super) fn lower_result(self, module: &ir::Module) -> Result<ir::Type, &'static str> {
        match self {
            Self::Void => Ok(ir::Type::VOID),
            _ => self.lower(module),
        }
    }
}

/// How a function is called.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// An integer is a [`Type::BOOL`] or at least 32 bits wide, because C extends a narrower one in
    /// a way that depends on its sign.
    pub parameters: Vec<Type>,
    /// As for a parameter, or [`Type::Void`].
    pub result: Type,
    /// Whether more arguments may follow, as for `printf`.
    pub is_variadic: bool,
    /// [`Convention::C`] at first.
    pub convention: Convention,
}

impl Signature {
    /// The signature of a plain C function.
    pub fn new(parameters: impl Into<Vec<Type>>, result: Type) -> Self {
        Self {
            parameters: parameters.into(),
            result,
            is_variadic: false,
            convention: Convention::C,
        }
    }

    pub(super) fn lower(&self, module: &ir::Module) -> Result<Call, &'static str> {
        let extension = |&ty: &Type| match ty {
            Type::BOOL => Ok(module
                .attributes
                .set([Attribute::Flag(AttributeKind::ZeroExt)])),
            Type::Int(..32) => Err("an integer narrower than 32 bits must be widened for a call"),
            _ => Ok(AttributeSet::EMPTY),
        };
        let types = self.parameters.iter().map(|ty| ty.lower(module));
        let types: Vec<_> = types.collect::<Result<_, _>>()?;
        let sets: Vec<_> = self
            .parameters
            .iter()
            .map(extension)
            .collect::<Result<_, _>>()?;
        let result = self.result.lower_result(module)?;
        Ok(Call::new(
            module.types.function(result, &types, self.is_variadic),
            self.convention,
            (module.attributes).list(AttributeSet::EMPTY, extension(&self.result)?, &sets),
        ))
    }
}
