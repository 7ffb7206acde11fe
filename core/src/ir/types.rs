//! Interned types, and their layout on x86-64.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Align, Name};
use crate::store::{Handle, Interner, Preset};

crate::handle! {
    /// An interned type. Equal types have equal handles.
    pub struct Type;
}

/// What a [`Type`] is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeData {
    Void,
    Int {
        bits: u32,
    },
    Pointer {
        address_space: u32,
    },
    Half,
    BFloat,
    Float,
    Double,
    Fp80,
    Fp128,
    PpcFp128,
    Label,
    Token,
    Metadata,
    Amx,
    Array {
        element: Type,
        len: u64,
    },
    Vector {
        element: Type,
        len: u32,
        scalable: bool,
    },
    Struct {
        name: Option<StructName>,
        packed: bool,
        fields: Arc<[Type]>,
    },
    /// A struct whose fields are not given.
    Opaque(StructName),
    Function(FunctionType),
    /// `target("name", types..., integers...)`.
    Target {
        name: Name,
        types: Arc<[Type]>,
        integers: Arc<[u32]>,
    },
}

/// What tells an identified struct from others with the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StructName {
    Named(Name),
    Numbered(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Type,
    pub parameters: Arc<[Type]>,
    pub variadic: bool,
}

/// How a sized type lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The distance between array elements. It saturates at `u64::MAX`.
    pub size: u64,
    /// The bytes that a store may write.
    pub store_size: u64,
    pub align: Align,
}

impl Layout {
    fn of_scalar(data: &TypeData) -> Option<Self> {
        Some(match data {
            TypeData::Int { bits } => Self::natural(u64::from(bits.div_ceil(8)), 16),
            TypeData::Pointer { address_space } => Self::natural(pointer_bytes(*address_space), 8),
            TypeData::Half | TypeData::BFloat => Self::natural(2, 2),
            TypeData::Float => Self::natural(4, 4),
            TypeData::Double => Self::natural(8, 8),
            TypeData::Fp80 => Self::natural(10, 16),
            TypeData::Fp128 | TypeData::PpcFp128 => Self::natural(16, 16),
            TypeData::Amx => Self::natural(1024, 64),
            _ => return None,
        })
    }

    /// Aligned to its own size, as far as `max_align`.
    fn natural(store_size: u64, max_align: u64) -> Self {
        let align = Align::of(store_size.max(1).next_power_of_two().min(max_align));
        Self {
            size: align.round_up(store_size),
            store_size,
            align,
        }
    }
}

macro_rules! fixed_types {
    ($($(#[$meta:meta])* $constant:ident = $data:expr,)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Fixed { $($constant),+ }

        impl Type {
            $($(#[$meta])* pub const $constant: Self = Self::at(Fixed::$constant as usize);)+
        }

        const FIXED: &[TypeData] = &[$($data),+];
    };
}

// The integers that fit a register come first: `Value` packs their index into three bits.
fixed_types! {
    I1 = TypeData::Int { bits: 1 },
    I8 = TypeData::Int { bits: 8 },
    I16 = TypeData::Int { bits: 16 },
    I32 = TypeData::Int { bits: 32 },
    I64 = TypeData::Int { bits: 64 },
    PTR = TypeData::Pointer { address_space: 0 },
    /// `ptr addrspace(1)`, which is a reference under the built-in strategies.
    PTR1 = TypeData::Pointer { address_space: 1 },
    FLOAT = TypeData::Float,
    DOUBLE = TypeData::Double,
    VOID = TypeData::Void,
    I128 = TypeData::Int { bits: 128 },
    HALF = TypeData::Half,
    BFLOAT = TypeData::BFloat,
    FP80 = TypeData::Fp80,
    FP128 = TypeData::Fp128,
    PPC_FP128 = TypeData::PpcFp128,
    LABEL = TypeData::Label,
    TOKEN = TypeData::Token,
    METADATA = TypeData::Metadata,
    AMX = TypeData::Amx,
}

impl Type {
    /// The width of `i1`, `i8`, `i16`, `i32` or `i64`, without a look at the store.
    #[inline]
    pub fn machine_int_bits(self) -> Option<u32> {
        [1, 8, 16, 32, 64].get(self.index()).copied()
    }

    /// Whether this is one of the common scalars: a machine integer, `PTR`, `PTR1`, `FLOAT` or
    /// `DOUBLE`.
    #[inline]
    pub fn is_common_scalar(self) -> bool {
        self <= Self::DOUBLE
    }

    /// The width of a floating-point type.
    #[inline]
    pub fn float_bits(self) -> Option<u32> {
        match self {
            Self::HALF | Self::BFLOAT => Some(16),
            Self::FLOAT => Some(32),
            Self::DOUBLE => Some(64),
            Self::FP80 => Some(80),
            Self::FP128 | Self::PPC_FP128 => Some(128),
            _ => None,
        }
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.float_bits().is_some()
    }
}

/// A type with what was derived from it when it was interned.
#[derive(Clone)]
pub(super) struct Entry {
    data: TypeData,
    layout: Option<Layout>,
    field_offsets: Option<Arc<[u64]>>,
    depth: u32,
}

impl Entry {
    /// For a type that holds no other.
    fn scalar(data: TypeData) -> Self {
        Self {
            layout: Layout::of_scalar(&data),
            data,
            field_offsets: None,
            depth: 1,
        }
    }
}

impl Borrow<TypeData> for Entry {
    fn borrow(&self) -> &TypeData {
        &self.data
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.data.hash(state);
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.data == other.data
    }
}

impl Eq for Entry {}

/// The types of a module.
pub struct Types(pub(super) Interner<Type, Entry>);

impl Default for Types {
    fn default() -> Self {
        static PRESET: LazyLock<Preset<Type, Entry>> =
            LazyLock::new(|| FIXED.iter().cloned().map(Entry::scalar).collect());
        Self(Interner::new(&PRESET))
    }
}

impl Index<Type> for Types {
    type Output = TypeData;

    #[inline]
    fn index(&self, ty: Type) -> &TypeData {
        &self.0[ty].data
    }
}

impl Types {
    pub fn intern(&self, data: TypeData) -> Type {
        self.0.intern_with(data, |data| self.lay_out(data))
    }

    #[inline]
    pub fn int(&self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            128 => Type::I128,
            _ => self.intern(TypeData::Int { bits }),
        }
    }

    #[inline]
    pub fn pointer(&self, address_space: u32) -> Type {
        match address_space {
            0 => Type::PTR,
            1 => Type::PTR1,
            _ => self.intern(TypeData::Pointer { address_space }),
        }
    }

    pub fn array(&self, element: Type, len: u64) -> Type {
        self.intern(TypeData::Array { element, len })
    }

    pub fn vector(&self, element: Type, len: u32) -> Type {
        self.intern(TypeData::Vector {
            element,
            len,
            scalable: false,
        })
    }

    /// A literal struct that is not packed.
    pub fn tuple(&self, fields: &[Type]) -> Type {
        self.intern(TypeData::Struct {
            name: None,
            packed: false,
            fields: fields.into(),
        })
    }

    pub fn function(&self, result: Type, parameters: &[Type], variadic: bool) -> Type {
        let parameters = parameters.into();
        self.intern(TypeData::Function(FunctionType {
            result,
            parameters,
            variadic,
        }))
    }

    /// `scalar`, or a vector of it if `shape` is a vector: the type of a comparison, say.
    #[inline]
    pub fn shaped_like(&self, shape: Type, scalar: Type) -> Type {
        if shape.is_common_scalar() {
            return scalar;
        }
        match self[shape] {
            TypeData::Vector { len, scalable, .. } => self.intern(TypeData::Vector {
                element: scalar,
                len,
                scalable,
            }),
            _ => scalar,
        }
    }

    #[inline]
    pub fn int_bits(&self, ty: Type) -> Option<u32> {
        if ty.is_common_scalar() {
            return ty.machine_int_bits();
        }
        match self[ty] {
            TypeData::Int { bits } => Some(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        match ty {
            Type::PTR => Some(0),
            Type::PTR1 => Some(1),
            _ if ty.is_common_scalar() => None,
            _ => match self[ty] {
                TypeData::Pointer { address_space } => Some(address_space),
                _ => None,
            },
        }
    }

    #[inline]
    pub fn is_int(&self, ty: Type) -> bool {
        self.int_bits(ty).is_some()
    }

    #[inline]
    pub fn is_pointer(&self, ty: Type) -> bool {
        self.address_space(ty).is_some()
    }

    #[inline]
    pub fn is_aggregate(&self, ty: Type) -> bool {
        !ty.is_common_scalar()
            && matches!(self[ty], TypeData::Array { .. } | TypeData::Struct { .. })
    }

    /// The element type and length of a vector.
    #[inline]
    pub fn as_vector(&self, ty: Type) -> Option<(Type, u32)> {
        if ty.is_common_scalar() {
            return None;
        }
        match self[ty] {
            TypeData::Vector { element, len, .. } => Some((element, len)),
            _ => None,
        }
    }

    pub fn is_scalable(&self, ty: Type) -> bool {
        matches!(self[ty], TypeData::Vector { scalable: true, .. })
    }

    /// The element type of a vector, or else the type itself.
    #[inline]
    pub fn scalar_of(&self, ty: Type) -> Type {
        self.as_vector(ty).map_or(ty, |(element, _)| element)
    }

    #[inline]
    pub fn as_function(&self, ty: Type) -> Option<&FunctionType> {
        match &self[ty] {
            TypeData::Function(function) => Some(function),
            _ => None,
        }
    }

    /// For a type that the verifier or a reader has shown to be a function type.
    #[inline]
    pub fn signature(&self, ty: Type) -> &FunctionType {
        self.as_function(ty).expect("a function type")
    }

    /// How many members a struct, array or vector has.
    pub fn member_count(&self, ty: Type) -> Option<u64> {
        match &self[ty] {
            TypeData::Struct { fields, .. } => Some(fields.len() as u64),
            TypeData::Array { len, .. } => Some(*len),
            TypeData::Vector { len, .. } => Some(u64::from(*len)),
            _ => None,
        }
    }

    /// The type of a struct's field, or of any element of an array or vector.
    #[inline]
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        match &self[ty] {
            TypeData::Struct { fields, .. } => fields.get(index as usize).copied(),
            TypeData::Array { element, .. } | TypeData::Vector { element, .. } => Some(*element),
            _ => None,
        }
    }

    /// Whether a value of type `ty` is, or has at any depth, one whose type is wanted.
    pub fn holds(&self, ty: Type, is_wanted: impl Fn(Type) -> bool) -> bool {
        // Structs may name each other so often that a plain walk would never end.
        let (mut pending, mut seen) = (SmallVec::<Type, 8>::from(&[ty]), FxHashSet::default());
        while let Some(part) = pending.pop() {
            match &self[part] {
                _ if is_wanted(part) => return true,
                TypeData::Array { element, len: 1.. } | TypeData::Vector { element, .. } => {
                    pending.push(*element);
                }
                TypeData::Struct { fields, .. } if part == ty || seen.insert(part) => {
                    pending.extend_from_slice_copy(fields);
                }
                _ => {}
            }
        }
        false
    }

    /// Where `member` starts, in a sized type.
    #[inline]
    pub fn member_offset(&self, ty: Type, index: u64) -> u64 {
        match &self.0[ty].field_offsets {
            Some(offsets) => offsets[index as usize],
            None => self
                .size(self.member(ty, 0).expect("a sequence"))
                .wrapping_mul(index),
        }
    }

    /// The bits in a scalar or a vector: what a `bitcast` must preserve.
    pub fn bits(&self, ty: Type) -> Option<u64> {
        match self[ty] {
            TypeData::Int { bits } => Some(bits.into()),
            TypeData::Pointer { address_space } => Some(8 * pointer_bytes(address_space)),
            TypeData::Vector { element, len, .. } => Some(self.bits(element)? * u64::from(len)),
            TypeData::Amx => Some(8192),
            _ => ty.float_bits().map(u64::from),
        }
    }

    /// `None` for a type with no size. A scalable vector has its least size.
    #[inline]
    pub fn layout(&self, ty: Type) -> Option<Layout> {
        self.0[ty].layout
    }

    /// [`Layout::size`] of a sized type.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.sized(ty).size
    }

    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        self.sized(ty).store_size
    }

    #[inline]
    pub fn align(&self, ty: Type) -> Align {
        self.sized(ty).align
    }

    /// How deeply the type nests. Readers bound it, so walks over types may recurse.
    pub fn depth(&self, ty: Type) -> u32 {
        self.0[ty].depth
    }

    #[inline]
    fn sized(&self, ty: Type) -> Layout {
        self.layout(ty)
            .expect("the verifier requires a sized type here")
    }

    fn lay_out(&self, data: TypeData) -> Entry {
        let mut field_offsets = None;
        let layout = match &data {
            TypeData::Vector { element, len, .. } => self.bits(*element).map(|bits| {
                Layout::natural(bits.saturating_mul((*len).into()).div_ceil(8), 1 << 32)
            }),
            TypeData::Array { element, len } => self.layout(*element).map(|element| {
                let size = element.size.saturating_mul(*len);
                Layout {
                    size,
                    store_size: size,
                    align: element.align,
                }
            }),
            TypeData::Struct { packed, fields, .. } => {
                self.lay_out_fields(fields, *packed)
                    .map(|(layout, offsets)| {
                        field_offsets = Some(offsets.into());
                        layout
                    })
            }
            _ => Layout::of_scalar(&data),
        };
        let deepest = |types: &[Type]| types.iter().map(|&ty| self.depth(ty)).max().unwrap_or(0);
        let inner_depth = match &data {
            TypeData::Array { element, .. } | TypeData::Vector { element, .. } => {
                self.depth(*element)
            }
            TypeData::Struct { fields: types, .. } | TypeData::Target { types, .. } => {
                deepest(types)
            }
            TypeData::Function(it) => deepest(&it.parameters).max(self.depth(it.result)),
            _ => 0,
        };
        Entry {
            data,
            layout,
            field_offsets,
            depth: inner_depth + 1,
        }
    }

    fn lay_out_fields(&self, fields: &[Type], packed: bool) -> Option<(Layout, Vec<u64>)> {
        let (mut end, mut align) = (0, Align::ONE);
        let mut offsets = Vec::with_capacity(fields.len());
        for &field in fields {
            let field = self.layout(field)?;
            if !packed {
                end = field.align.round_up(end);
                align = align.max(field.align);
            }
            offsets.push(end);
            end = end.saturating_add(field.size);
        }
        let size = align.round_up(end);
        Some((
            Layout {
                size,
                store_size: size,
                align,
            },
            offsets,
        ))
    }
}

/// Spaces 270 and 271 hold the 32-bit pointers of Microsoft's `__ptr32`.
fn pointer_bytes(address_space: u32) -> u64 {
    if matches!(address_space, 270 | 271) {
        4
    } else {
        8
    }
}
