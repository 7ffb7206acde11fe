//! What the selector takes as it is, and how every other type is cut up.

use sheaf_core::ir::{
    Body, Constant, Detail, Inst, Intrinsic, Module, Opcode, OpcodeTraits, Type, TypeData, Value,
};

use super::intrinsics;
use crate::Features;

/// The most scalars in one value. Each becomes a virtual register.
const MAX_LEAVES: u64 = 1 << 17;

/// How a value is held, and so what its parts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// In one register, as it is.
    Legal,
    /// An integer or a 32-bit pointer, as one `i32` or as `i64`s, the lowest first. Bits past its
    /// width hold anything.
    Words,
    /// A vector, as full registers. Lanes past its length hold anything.
    Packed,
    /// A vector of `i1`. Its one part is a vector of any wider integers, each 0 or -1.
    Mask,
    /// A struct, an array, or a vector that no register suits, as its members.
    Members,
}

/// How a vector lies in registers.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    /// The element type, or the integer that stands for a pointer or a 16-bit float.
    pub lane: Type,
    pub len: u32,
    pub register_bytes: u32,
}

impl Packing {
    pub fn per_register(self) -> u32 {
        self.register_bytes / lane_bytes(self.lane)
    }

    pub fn registers(self) -> u32 {
        self.len.div_ceil(self.per_register())
    }

    pub fn bytes(self) -> u32 {
        self.len * lane_bytes(self.lane)
    }
}

pub fn lane_bytes(lane: Type) -> u32 {
    lane.machine_int_bits()
        .or(lane.float_bits())
        .expect("a lane type")
        / 8
}

/// False for most rows, whose result type and operation are plainly legal. Opcodes come in no
/// order that could be foreseen, so this does not branch on them.
#[inline(always)]
fn may_be_odd(opcode: Opcode, ty: Type, detail: &Detail) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Call | Invoke | FRem | VaArg | AtomicRmw | IndirectBranch
    ) | (ty > Type::VOID)
        | (ty == Type::I1) & opcode.is(OpcodeTraits::INT_BINARY)
        | matches!(detail, Detail::Access(access) if access.is_atomic())
}

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub module: &'a Module,
    pub features: Features,
}

impl Target<'_> {
    pub fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// May be true of a body that needs nothing, since it looks at removed rows too.
    pub fn has_work(self, body: &Body) -> bool {
        let mut indirect_branches = 0;
        let mut is_odd = |inst: Inst| {
            indirect_branches += usize::from(body.opcode(inst) == Opcode::IndirectBranch);
            !self.is_plain(body.ty(inst)) || !self.takes_opcode(body, inst) || indirect_branches > 1
        };
        let is_odd_constant = |&value: &Value| {
            value.as_interned().is_some()
                && !(self.is_plain(self.module.constant_type(value)) && self.takes_operand(value))
        };
        let rows = (body.opcode_column().iter())
            .zip(body.type_column())
            .zip(body.detail_column());
        (rows.enumerate()).any(|(index, ((&opcode, &ty), detail))| {
            may_be_odd(opcode, ty, detail) && is_odd(Inst::at(index))
        }) || body.operand_pool().iter().any(is_odd_constant)
    }

    /// Whether an instruction with lowered operands is legal.
    #[inline]
    pub fn takes(self, body: &Body, inst: Inst) -> bool {
        let operands = body.operands(inst);
        let is_common = |&operand: &Value| match operand.as_inst() {
            Some(source) => body.ty(source) <= Type::VOID,
            None => operand.as_interned().is_none(),
        };
        if body.ty(inst) <= Type::VOID && operands.iter().all(is_common) {
            return !may_be_odd(body.opcode(inst), body.ty(inst), &body.detail(inst))
                || self.takes_opcode(body, inst);
        }
        self.takes_uncommon(body, inst)
    }

    #[inline(never)]
    fn takes_uncommon(self, body: &Body, inst: Inst) -> bool {
        let operands = body.operands(inst);
        match body.opcode(inst) {
            Opcode::ExtractValue => return self.is_tuple(body, operands[0]),
            Opcode::LandingPad => {
                return self.is_pair(body.ty(inst)) || self.is_plain(body.ty(inst));
            }
            _ => {}
        }
        self.takes_types(body, body.opcode(inst), body.ty(inst), operands)
            && self.takes_opcode(body, inst)
            && operands.iter().all(|&operand| self.takes_operand(operand))
    }

    /// Whether the type is the usual tuple, of two plain scalars.
    fn is_pair(self, ty: Type) -> bool {
        matches!(&self.module.types[ty], TypeData::Struct { fields, .. }
            if fields.len() == 2 && fields.iter().all(|&it| it.is_common_scalar()))
    }

    /// Whether a lowered value is an aggregate that a legal instruction gives.
    pub fn is_tuple(self, body: &Body, value: Value) -> bool {
        value
            .as_inst()
            .is_some_and(|it| body.is_live(it) && self.module.types.is_aggregate(body.ty(it)))
    }

    #[inline]
    pub fn takes_types(self, body: &Body, opcode: Opcode, ty: Type, operands: &[Value]) -> bool {
        use Opcode::*;
        let only_moves =
            || opcode.is_call() || matches!(opcode, Load | Store | Return | Select | Freeze);
        let fits = |ty| self.is_plain(ty) || only_moves() && self.shape(ty) == Shape::Legal;
        fits(ty)
            && operands
                .iter()
                .all(|&it| fits(self.module.type_of(body, it)))
    }

    #[inline]
    fn takes_opcode(self, body: &Body, inst: Inst) -> bool {
        match body.opcode(inst) {
            Opcode::Call | Opcode::Invoke => match self.module.intrinsic(body, inst) {
                Some(intrinsic) => intrinsics::is_selected(self, body, inst, intrinsic),
                None => true,
            },
            Opcode::Store => {
                let ty = || self.module.type_of(body, body.operand(inst, 0));
                !body.access(inst).is_atomic() || self.takes_atomic(ty(), body.detail(inst))
            }
            opcode => self.takes_operation(opcode, body.ty(inst), body.detail(inst)),
        }
    }

    /// For an operation that is no call or store, on types that `takes_types` accepts.
    #[inline]
    pub fn takes_operation(self, opcode: Opcode, ty: Type, detail: Detail) -> bool {
        match opcode {
            Opcode::Load => self.takes_atomic(ty, detail),
            Opcode::FRem | Opcode::VaArg | Opcode::AtomicRmw => false,
            Opcode::And | Opcode::Or | Opcode::Xor => true,
            _ => ty != Type::I1 || !opcode.is(OpcodeTraits::INT_BINARY),
        }
    }

    /// Whether an access is not atomic, or else is an aligned one through a general register.
    #[inline]
    pub fn takes_atomic(self, ty: Type, detail: Detail) -> bool {
        let Detail::Access(access) = detail else {
            unreachable!("no memory access")
        };
        !access.is_atomic()
            || self.is_plain(ty)
                && !ty.is_float()
                && access
                    .align
                    .is_none_or(|it| it.bytes() >= self.module.types.size(ty))
    }

    /// Whether the value holds no constant that takes instructions to compute.
    #[inline]
    pub fn takes_operand(self, value: Value) -> bool {
        match self.module.interned(value) {
            Some(Constant::Expression(_)) => self.is_fixed_address(value),
            Some(Constant::Aggregate { ty, members }) if self.shape(*ty) == Shape::Legal => {
                members.iter().all(|&member| self.is_literal(member))
            }
            _ => true,
        }
    }

    /// Whether the value is a number or undefined.
    pub fn is_literal(self, value: Value) -> bool {
        self.module.as_int(value).is_some()
            || self.module.is_undefined(value)
            || matches!(self.module.interned(value), Some(Constant::Float { .. }))
    }

    fn is_fixed_address(self, value: Value) -> bool {
        let Some(Constant::Expression(expression)) = self.module.interned(value) else {
            return value.as_global().is_some() || self.module.is_zero(value);
        };
        let is_number = |&it: &Value| {
            self.module.as_int(it).is_some() && self.is_plain(self.module.constant_type(it))
        };
        let (first, rest) = (expression.operands[0], &expression.operands[1..]);
        self.is_plain(expression.ty)
            && match expression.opcode {
                Opcode::IntToPtr => {
                    is_number(&first) && self.module.constant_type(first) == Type::I64
                }
                Opcode::GetElementPtr => rest.iter().all(is_number) && self.is_fixed_address(first),
                _ => false,
            }
    }

    /// Whether every scalar operation on the type is the selector's.
    #[inline]
    pub fn is_plain(self, ty: Type) -> bool {
        ty <= Type::VOID
            || matches!(ty, Type::LABEL | Type::TOKEN | Type::METADATA)
            || self.module.types.is_pointer(ty) && self.module.types.size(ty) == 8
    }

    pub fn shape(self, ty: Type) -> Shape {
        if self.is_plain(ty) || ty.is_float() && ty != Type::PPC_FP128 {
            return Shape::Legal;
        }
        match (&self.module.types[ty], self.packing(ty)) {
            (TypeData::Int { .. } | TypeData::Pointer { .. }, _) => Shape::Words,
            (
                TypeData::Vector {
                    element: Type::I1,
                    len: 2..,
                    ..
                },
                _,
            ) => Shape::Mask,
            (&TypeData::Vector { element, .. }, Some(packing)) => {
                match element == packing.lane && packing.bytes() == packing.register_bytes {
                    true => Shape::Legal,
                    false => Shape::Packed,
                }
            }
            _ => Shape::Members,
        }
    }

    /// References stay out of vector registers, where a collector would not find them.
    pub fn packing(self, ty: Type) -> Option<Packing> {
        let TypeData::Vector {
            element,
            len: len @ 2..,
            scalable: false,
        } = self.module.types[ty]
        else {
            return None;
        };
        let lane = match element {
            Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::FLOAT | Type::DOUBLE => element,
            Type::HALF | Type::BFLOAT => Type::I16,
            Type::PTR => Type::I64,
            _ => return None,
        };
        let is_long = self.has(Features::AVX) && len * lane_bytes(lane) > 16;
        Some(Packing {
            lane,
            len,
            register_bytes: if is_long { 32 } else { 16 },
        })
    }

    /// Why values of the type cannot be compiled.
    pub fn objection(self, ty: Type) -> Option<&'static str> {
        self.count_leaves(ty, &mut 0).err()
    }

    fn count_leaves(self, ty: Type, count: &mut u64) -> Result<(), &'static str> {
        let mut repeat = |element, len: u64| -> Result<(), &'static str> {
            let mut each = 0;
            self.count_leaves(element, &mut each)?;
            *count = count.saturating_add(each.saturating_mul(len));
            Ok(())
        };
        match &self.module.types[ty] {
            _ if self.is_plain(ty) => *count += 1,
            TypeData::PpcFp128 => return Err("the type ppc_fp128"),
            TypeData::Amx => return Err("the type x86_amx"),
            TypeData::Target { .. } => return Err("a target extension type"),
            TypeData::Opaque(_) => return Err("a value of an opaque type"),

            TypeData::Vector { scalable: true, .. } => return Err("a scalable vector"),
            TypeData::Vector { element, len, .. } => repeat(*element, u64::from(*len))?,
            TypeData::Array { element, len } => repeat(*element, (*len).max(1))?,
            TypeData::Struct { fields, .. } if !fields.is_empty() => {
                fields
                    .iter()
                    .try_for_each(|&field| self.count_leaves(field, count))?;
            }
            TypeData::Int { bits } => *count += u64::from(bits.div_ceil(64)),
            _ => *count += 1,
        }
        match *count > MAX_LEAVES {
            true => Err("a value of more than 131072 scalars"),
            false => Ok(()),
        }
    }

    /// Whether the selector has `intrinsic` for operands of the legal type `ty`.
    pub fn selects(self, intrinsic: Intrinsic, ty: Type) -> bool {
        use Intrinsic::*;
        let lane = self.module.types.scalar_of(ty);
        let is_word = matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64);
        let is_sse = matches!(lane, Type::FLOAT | Type::DOUBLE);
        let is_vector = lane != ty;
        match intrinsic {
            SMax | SMin | UMax | UMin | Abs => is_word || is_vector,
            SAddSat | UAddSat | SSubSat | USubSat => {
                is_vector && matches!(lane, Type::I8 | Type::I16)
            }
            Ctlz | Cttz | Bswap | Fshl | Fshr => is_word,
            SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow => is_word,
            SMulOverflow | UMulOverflow => is_word,
            Ctpop => is_word && self.has(Features::POPCNT),
            Sqrt => is_sse || ty == Type::FP80,
            Fabs => is_sse && !is_vector || ty == Type::FP80,
            Copysign => is_sse && !is_vector,
            Floor | Ceil | Trunc | Rint | Nearbyint | Roundeven => {
                is_sse && self.has(Features::SSE41) || intrinsic == Rint && ty == Type::FP80
            }
            Fma => is_sse && self.has(Features::FMA),
            _ => false,
        }
    }
}
