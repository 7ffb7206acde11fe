//! Adds operations on values of any type. Each is folded, or placed, or else lowered at once.

use sheaf_core::ir::{
    Access, Align, Attribute, AttributeKind, AttributeList, AttributeSet, Block, Call, Constant,
    Convention, Detail, Flags, Opcode, OpcodeTraits, Position, Predicate, Type, Value,
};
use smallvec::SmallVec;

use super::legality::Shape;
use super::parts::Form;
use super::{Legalizer, Values};

/// An instruction that is no call, before it has a row.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub opcode: Opcode,
    pub ty: Type,
    pub operands: &'a [Value],
    pub detail: Detail,
    pub flags: Flags,
}

impl<'a> Operation<'a> {
    pub fn new(opcode: Opcode, ty: Type, operands: &'a [Value]) -> Self {
        Self {
            opcode,
            ty,
            operands,
            detail: Detail::None,
            flags: Flags::empty(),
        }
    }

    pub fn leading<const N: usize>(&self) -> [Value; N] {
        *self
            .operands
            .first_chunk()
            .expect("the opcode has these operands")
    }

    pub fn predicate(&self) -> Predicate {
        let Detail::Compare(predicate) = self.detail else {
            unreachable!("no comparison")
        };
        predicate
    }

    pub fn access(&self) -> Access {
        let Detail::Access(access) = self.detail else {
            unreachable!("no memory access")
        };
        access
    }
}

impl Legalizer<'_> {
    pub(super) fn lower(&mut self, operation: Operation<'_>) -> Value {
        use Opcode::*;
        let Operation {
            opcode,
            ty,
            operands,
            detail,
            ..
        } = operation;
        if let Some(value) = self.fold(operation) {
            return value;
        }
        let is_taken = self.target.takes_types(self.out.body, opcode, ty, operands)
            && match opcode {
                Store => self.target.takes_atomic(self.type_of(operands[0]), detail),
                _ => self.target.takes_operation(opcode, ty, detail),
            };
        let types = &self.module.types;
        let source = operands.first().map_or(ty, |&it| self.type_of(it));
        match opcode {
            _ if is_taken => self.place(operation),
            Load | Store if operation.access().is_atomic() => self.lower_atomic_access(operation),
            Load => self.lower_load(operation),
            Store => self.lower_store(operation),
            CmpXchg => self.lower_exchange(operation),
            VaArg => self.lower_variadic_argument(operands[0], ty),
            ExtractValue => self.extract_member(operands[0], &operands[1..]),
            InsertValue => self.insert_member(ty, operands),
            BitCast => self.lower_bitcast(operands[0], ty),
            Freeze if self.target.shape(ty) == Shape::Mask => operands[0],
            Freeze => self.per_register_of(operands, |it, parts| it.raw_like(Freeze, parts)),
            Select if source == Type::I1 => self.lower_select(operation),
            _ if opcode.is(OpcodeTraits::INT_BINARY)
                && types.scalar_of(ty) == Type::I1
                && !matches!(opcode, And | Or | Xor) =>
            {
                self.lower_bit_arithmetic(operation)
            }
            _ if self.is_vector(ty) || self.is_vector(source) => self.lower_vector(operation),
            _ if ty.is_float() || source.is_float() => self.lower_float(operation),
            _ => self.lower_integer(operation),
        }
    }

    fn lower_select(&mut self, operation: Operation<'_>) -> Value {
        let [condition, if_true, if_false] = operation.leading();
        self.per_register_of(&[if_true, if_false], |it, parts| {
            it.select(condition, parts[0], parts[1])
        })
    }

    /// Applies `combine` to the corresponding registers of values of one type.
    fn per_register_of(
        &mut self,
        values: &[Value],
        mut combine: impl FnMut(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let lists: SmallVec<Values, 2> = values
            .iter()
            .map(|&it| self.flatten(it, Form::Local))
            .collect();
        let results: Values = (0..lists[0].len())
            .map(|index| combine(self, &lists.iter().map(|it| it[index]).collect::<Values>()))
            .collect();
        self.assemble(
            self.type_of(values[0]),
            Form::Local,
            &mut results.into_iter(),
        )
    }

    /// A division or shift of one bit is defined only where it changes nothing.
    fn lower_bit_arithmetic(&mut self, operation: Operation<'_>) -> Value {
        let [left, right] = operation.leading();
        match operation.opcode {
            Opcode::Add | Opcode::Sub => self.binary(Opcode::Xor, left, right),
            Opcode::Mul => self.binary(Opcode::And, left, right),
            Opcode::URem | Opcode::SRem => self.module.zero(operation.ty),
            _ => left,
        }
    }

    /// Drops the work that constant parts make needless, such as the upper word of a `zext`.
    fn fold(&self, operation: Operation<'_>) -> Option<Value> {
        use Opcode::*;
        let (module, body) = (self.module, &*self.out.body);
        let Operation {
            opcode,
            ty,
            operands,
            ..
        } = operation;
        if opcode == Select {
            let [condition, if_true, if_false] = operation.leading();
            return match module.as_int(condition) {
                Some(0) => Some(if_false),
                Some(_) => Some(if_true),
                None => (if_true == if_false).then_some(if_true),
            };
        }
        let bits = ty.machine_int_bits()?;
        if opcode == ICmp {
            let [left, right] = operation.leading().map(|it| module.as_int(it));
            let is_equal = left? == right?;
            let predicate = Some(operation.predicate()).filter(|it| it.is_equality())?;
            return Some(Value::from_bool(is_equal == (predicate == Predicate::Eq)));
        }
        if matches!(opcode, Trunc | ZExt | SExt) {
            let source = operands[0];
            let extension = body
                .defined_by(source, ZExt)
                .or(body.defined_by(source, SExt));
            return match opcode {
                ZExt => Some(module.int(ty, module.as_unsigned(source)? as i64)),
                _ if source.is_constant() => Some(module.int(ty, module.as_int(source)?)),
                Trunc => Some(body.operand(extension?, 0)).filter(|&it| self.type_of(it) == ty),
                _ => None,
            };
        }
        if !opcode.is(OpcodeTraits::INT_BINARY) {
            return None;
        }
        let [left, right] = operation.leading();
        let number = match (opcode, module.as_int(left), module.as_int(right)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) => return Some(left),
            (And, _, Some(-1)) | (Mul, _, Some(1)) => return Some(left),
            (Add | Or | Xor, Some(0), _) | (And, Some(-1), _) => return Some(right),
            (And | Mul | Shl | LShr | AShr, Some(0), _) | (And | Mul, _, Some(0)) => 0,
            (Add, Some(left), Some(right)) => left.wrapping_add(right),
            (Sub, Some(left), Some(right)) => left.wrapping_sub(right),
            (Mul, Some(left), Some(right)) => left.wrapping_mul(right),
            (And, Some(left), Some(right)) => left & right,
            (Or, Some(left), Some(right)) => left | right,
            (Xor, Some(left), Some(right)) => left ^ right,
            (Shl, Some(left), Some(right)) => left << (right as u32 % bits),
            (AShr, Some(left), Some(right)) => left >> (right as u32 % bits),
            (LShr, Some(_), Some(right)) => {
                (module.as_unsigned(left)? >> (right as u32 % bits)) as i64
            }
            _ => return None,
        };
        Some(module.int(ty, number))
    }

    /// Adds an operation that is known to be legal.
    pub(super) fn place(&mut self, operation: Operation<'_>) -> Value {
        let Operation {
            opcode,
            ty,
            operands,
            detail,
            flags,
        } = operation;
        let inst = self.out.emit(opcode, ty, operands, detail);
        *self.out.body.flags_mut(inst) = flags;
        inst.into()
    }

    pub(super) fn raw(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.out.operation(opcode, ty, operands)
    }

    /// As `raw`, with the type of the first operand.
    pub(super) fn raw_like(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.raw(opcode, self.type_of(operands[0]), operands)
    }

    #[inline]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.out.type_of(value)
    }

    pub(super) fn shape_of(&self, value: Value) -> Shape {
        self.target.shape(self.type_of(value))
    }

    pub(super) fn is_vector(&self, ty: Type) -> bool {
        self.module.types.as_vector(ty).is_some()
    }

    /// The width of a scalar, or of each element of a vector.
    pub(super) fn width(&self, ty: Type) -> u32 {
        let types = &self.module.types;
        types.bits(types.scalar_of(ty)).expect("a scalar") as u32
    }

    pub(super) fn width_of(&self, value: Value) -> u32 {
        self.width(self.type_of(value))
    }

    /// The integer type of `bits`, or a vector of it if `shape` is a vector.
    pub(super) fn integers_like(&self, shape: Type, bits: u32) -> Type {
        self.module
            .types
            .shaped_like(shape, self.module.types.int(bits))
    }
}

/// Constants. Those of a vector type have the number in every lane.
impl Legalizer<'_> {
    pub(super) fn int(&self, ty: Type, number: i64) -> Value {
        self.module
            .splat(ty, self.module.int(self.module.types.scalar_of(ty), number))
    }

    fn int_from_words(&self, ty: Type, word: impl Fn(u32) -> u64) -> Value {
        let words: SmallVec<u64, 2> = (0..self.width(ty).div_ceil(64)).map(word).collect();
        self.module.splat(
            ty,
            self.module
                .wide_int(self.module.types.scalar_of(ty), &words),
        )
    }

    pub(super) fn long_int(&self, ty: Type, number: u128) -> Value {
        self.int_from_words(ty, |index| number.unbounded_shr(64 * index) as u64)
    }

    /// The integer whose bits in `range` are set.
    pub(super) fn ones(&self, ty: Type, range: std::ops::Range<u32>) -> Value {
        let below =
            |end: u32, index: u32| ((1u128 << end.saturating_sub(64 * index).min(64)) - 1) as u64;
        self.int_from_words(ty, |index| {
            below(range.end, index) & !below(range.start, index)
        })
    }

    /// The integer whose every byte is `byte`.
    pub(super) fn bytes_of(&self, ty: Type, byte: u8) -> Value {
        self.int_from_words(ty, |_| u64::from_ne_bytes([byte; 8]))
    }

    pub(super) fn signed_min(&self, ty: Type) -> Value {
        self.ones(ty, self.width(ty) - 1..self.width(ty))
    }

    pub(super) fn signed_max(&self, ty: Type) -> Value {
        self.ones(ty, 0..self.width(ty) - 1)
    }

    /// The number in a constant integer, or in every lane of a constant vector, if it fits 64 bits.
    pub(super) fn uniform_number(&self, value: Value) -> Option<u64> {
        match self.module.interned(value) {
            Some(Constant::Zero(_)) => Some(0),
            Some(Constant::WideInt { words, .. }) => {
                words[1..].iter().all(|&it| it == 0).then(|| words[0])
            }
            Some(Constant::Aggregate { members, .. }) => {
                let is_uniform = members.iter().all(|&it| it == members[0]);
                self.uniform_number(members[0]).filter(|_| is_uniform)
            }
            _ => self.module.as_unsigned(value),
        }
    }
}

/// Operations.
impl Legalizer<'_> {
    pub(super) fn operation(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.lower(Operation::new(opcode, ty, operands))
    }

    pub(super) fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.operation(opcode, self.type_of(left), &[left, right])
    }

    pub(super) fn binary_with(
        &mut self,
        opcode: Opcode,
        left: Value,
        right: impl Into<i64>,
    ) -> Value {
        self.binary(opcode, left, self.int(self.type_of(left), right.into()))
    }

    pub(super) fn not(&mut self, value: Value) -> Value {
        self.binary_with(Opcode::Xor, value, -1)
    }

    /// -1 where the integer is negative, and 0 elsewhere.
    pub(super) fn sign_of(&mut self, value: Value) -> Value {
        self.binary_with(Opcode::AShr, value, self.width_of(value) - 1)
    }

    /// `value`, negated if `sign` is -1 and not if it is 0.
    pub(super) fn with_sign(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.binary(Opcode::Xor, value, sign);
        self.binary(Opcode::Sub, flipped, sign)
    }

    pub(super) fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let opcode = if predicate.is_float() {
            Opcode::FCmp
        } else {
            Opcode::ICmp
        };
        let ty = self.integers_like(self.type_of(left), 1);
        self.lower(Operation {
            detail: Detail::Compare(predicate),
            ..Operation::new(opcode, ty, &[left, right])
        })
    }

    pub(super) fn compare_with(
        &mut self,
        predicate: Predicate,
        left: Value,
        right: impl Into<i64>,
    ) -> Value {
        self.compare(predicate, left, self.int(self.type_of(left), right.into()))
    }

    pub(super) fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.operation(
            Opcode::Select,
            self.type_of(if_true),
            &[condition, if_true, if_false],
        )
    }

    /// Gives `value` itself if it has the type already.
    pub(super) fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            value
        } else {
            self.operation(opcode, ty, &[value])
        }
    }

    pub(super) fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.cast(Opcode::BitCast, value, ty)
    }

    /// The bits of a float, or of each one in a vector.
    pub(super) fn as_integers(&mut self, value: Value) -> Value {
        self.bitcast(
            value,
            self.integers_like(self.type_of(value), self.width_of(value)),
        )
    }

    /// Truncates integers, or widens them with `extension`.
    pub(super) fn resize(&mut self, extension: Opcode, value: Value, ty: Type) -> Value {
        let narrows = self.width(ty) < self.width_of(value);
        self.cast(if narrows { Opcode::Trunc } else { extension }, value, ty)
    }

    pub(super) fn resize_to(&mut self, extension: Opcode, value: Value, bits: u32) -> Value {
        self.resize(
            extension,
            value,
            self.integers_like(self.type_of(value), bits),
        )
    }

    pub(super) fn load(&mut self, ty: Type, address: Value) -> Value {
        let detail = Detail::Access(Access::aligned(Align::ONE));
        self.lower(Operation {
            detail,
            ..Operation::new(Opcode::Load, ty, &[address])
        })
    }

    pub(super) fn store(&mut self, value: Value, address: Value) -> Value {
        let detail = Detail::Access(Access::aligned(Align::ONE));
        self.lower(Operation {
            detail,
            ..Operation::new(Opcode::Store, Type::VOID, &[value, address])
        })
    }

    /// The address of element `index`, an `i64`, in an array of `element`.
    pub(super) fn element_address(&mut self, element: Type, base: Value, index: Value) -> Value {
        let (ty, detail) = (self.type_of(base), Detail::Element(element));
        self.out
            .emit(Opcode::GetElementPtr, ty, &[base, index], detail)
            .into()
    }

    pub(super) fn temporary(&mut self, ty: Type) -> Value {
        let align = self.module.types.align(ty).min(Align::of(16));
        self.out.stack_object(ty, align)
    }

    /// A new stack object that holds `value`.
    pub(super) fn spill(&mut self, value: Value) -> Value {
        let address = self.temporary(self.type_of(value));
        self.store(value, address);
        address
    }

    /// Calls a function of libgcc, libc or libm.
    pub(super) fn call_library(
        &mut self,
        symbol: &str,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let module = self.module;
        let parameters: SmallVec<Type, 4> = arguments.iter().map(|&it| self.type_of(it)).collect();
        let ty = module.types.function(result, &parameters, false);
        let never_unwinds = module
            .attributes
            .set([Attribute::Flag(AttributeKind::NoUnwind)]);
        let attributes: AttributeList =
            module
                .attributes
                .list(never_unwinds, AttributeSet::EMPTY, &[]);
        let (call, callee) = (
            Call::new(ty, Convention::C, attributes),
            module.declare_function(symbol, ty),
        );
        let inst = self.out.call_with(call, callee.into(), arguments, &[]);
        self.out.body.remove(inst);
        self.lower_call(inst)
    }
}

/// Control flow. The rest of the original block follows whatever block was entered last.
impl Legalizer<'_> {
    pub(super) fn current_block(&self) -> Block {
        self.out.body.block_at(self.out.position)
    }

    fn enter(&mut self, block: Block) {
        self.tails.set(self.block, Some(block));
        self.out.position = Position::End(block);
    }

    fn two_blocks(&mut self) -> [Block; 2] {
        let first = self.out.body.add_block_after(self.current_block());
        [first, self.out.body.add_block_after(first)]
    }

    /// Runs `step` on `initial`, and again on the values that it gives for as long as the condition
    /// that it gives holds. Returns the last values.
    pub(super) fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        step: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let initial_parts = initial.map(|it| self.flatten(it, Form::Local));
        let (before, [head, after]) = (self.current_block(), self.two_blocks());
        self.out.jump(head);
        self.enter(head);
        let phis: Values = initial_parts
            .iter()
            .flatten()
            .map(|&it| self.raw_like(Opcode::Phi, &[it, before.into()]))
            .collect();
        let mut registers = phis.iter().copied();
        let state = initial.map(|it| self.assemble(self.type_of(it), Form::Local, &mut registers));

        let (next, goes_on) = step(self, state);
        let next_parts = next.map(|it| self.flatten(it, Form::Local));
        let latch = self.current_block();
        for (phi, &part) in phis.iter().zip(next_parts.iter().flatten()) {
            self.out
                .body
                .add_incoming(phi.as_inst().expect("a phi"), part, latch);
        }
        self.out.branch(goes_on, head, after);
        self.enter(after);
        next
    }

    /// Runs `action` if `condition` holds. Gives its result, a scalar, or else `otherwise`.
    pub(super) fn when(
        &mut self,
        condition: Value,
        otherwise: Value,
        action: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if let Some(known) = self.module.as_int(condition) {
            return if known == 0 { otherwise } else { action(self) };
        }
        let skipped = self.flatten(otherwise, Form::Local);
        let (before, [taken, after]) = (self.current_block(), self.two_blocks());
        self.out.branch(condition, taken, after);
        self.enter(taken);
        let result = action(self);
        let (results, end) = (self.flatten(result, Form::Local), self.current_block());
        self.out.jump(after);
        self.enter(after);
        let merged: Values = std::iter::zip(skipped, results)
            .map(|(old, new)| match old == new {
                true => old,
                false => self.raw_like(Opcode::Phi, &[old, before.into(), new, end.into()]),
            })
            .collect();
        self.assemble(
            self.type_of(otherwise),
            Form::Local,
            &mut merged.into_iter(),
        )
    }
}

pub fn extension(is_signed: bool) -> Opcode {
    if is_signed {
        Opcode::SExt
    } else {
        Opcode::ZExt
    }
}
