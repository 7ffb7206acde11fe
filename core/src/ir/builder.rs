//! Adds instructions to a body, one call each. It neither folds nor checks.

use super::{
    Access, Align, Block, Body, BundleView, Call, Detail, Flags, Global, Inst, Intrinsic, Metadata,
    Module, Opcode, Position, Predicate, Type, Value,
};
use crate::Origin;

/// A place in a body where instructions are added.
pub struct Builder<'a> {
    pub module: &'a Module,
    pub body: &'a mut Body,
    pub position: Position,
    origin: Origin,
    location: Option<Metadata>,
}

impl<'a> Builder<'a> {
    /// New instructions take their source place from the one that they are put before.
    pub fn new(module: &'a Module, body: &'a mut Body, position: Position) -> Self {
        let mut builder = Self {
            module,
            body,
            position,
            origin: Origin::UNKNOWN,
            location: None,
        };
        if let Position::Before(inst) = position {
            builder.attribute_to(inst);
        }
        builder
    }

    pub fn before(module: &'a Module, body: &'a mut Body, inst: Inst) -> Self {
        Self::new(module, body, Position::Before(inst))
    }

    pub fn at_end(module: &'a Module, body: &'a mut Body, block: Block) -> Self {
        Self::new(module, body, Position::End(block))
    }

    /// Gives the following instructions the source place of `model`.
    pub fn attribute_to(&mut self, model: Inst) {
        (self.origin, self.location) = (self.body.origin(model), self.body.location(model));
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    #[inline]
    pub fn emit(&mut self, opcode: Opcode, ty: Type, operands: &[Value], detail: Detail) -> Inst {
        let inst = self.body.create(opcode, ty, operands);
        self.body.set_detail(inst, detail);
        self.body.set_origin(inst, self.origin);
        self.body.set_location(inst, self.location);
        self.body.place(inst, self.position);
        inst
    }

    /// An instruction that has no detail.
    #[inline]
    pub fn operation(&mut self, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
        self.emit(opcode, ty, operands, Detail::None).into()
    }

    pub fn binary(&mut self, opcode: Opcode, left: Value, right: Value) -> Value {
        self.operation(opcode, self.type_of(left), &[left, right])
    }

    /// A binary operation whose right operand is a constant, in every lane of a vector.
    pub fn binary_with(&mut self, opcode: Opcode, left: Value, right: i64) -> Value {
        let (module, ty) = (self.module, self.type_of(left));
        self.binary(
            opcode,
            left,
            module.splat(ty, module.int(module.types.scalar_of(ty), right)),
        )
    }

    pub fn compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let opcode = if predicate.is_float() {
            Opcode::FCmp
        } else {
            Opcode::ICmp
        };
        let ty = self.module.types.shaped_like(self.type_of(left), Type::I1);
        self.emit(opcode, ty, &[left, right], Detail::Compare(predicate))
            .into()
    }

    /// Gives `value` itself if it has the type already.
    pub fn cast(&mut self, opcode: Opcode, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            value
        } else {
            self.operation(opcode, ty, &[value])
        }
    }

    /// Truncates an integer, or widens it with `extension`.
    pub fn resize(&mut self, extension: Opcode, value: Value, ty: Type) -> Value {
        let narrows = self.module.types.bits(ty) < self.module.types.bits(self.type_of(value));
        self.cast(if narrows { Opcode::Trunc } else { extension }, value, ty)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.operation(
            Opcode::Select,
            self.type_of(if_true),
            &[condition, if_true, if_false],
        )
    }

    /// `pointer` plus `bytes`.
    pub fn offset_by(&mut self, pointer: Value, bytes: Value) -> Value {
        let (ty, detail) = (self.type_of(pointer), Detail::Element(Type::I8));
        self.emit(Opcode::GetElementPtr, ty, &[pointer, bytes], detail)
            .into()
    }

    /// The address of a part of the object that `pointer` points into.
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let address = self.offset_by(pointer, self.module.int(Type::I64, bytes));
        *self.body.flags_mut(address.as_inst().expect("just built")) = Flags::INBOUNDS;
        address
    }

    pub fn load(&mut self, ty: Type, address: Value, align: Align) -> Value {
        self.emit(
            Opcode::Load,
            ty,
            &[address],
            Detail::Access(Access::aligned(align)),
        )
        .into()
    }

    pub fn store(&mut self, value: Value, address: Value, align: Align) -> Inst {
        let detail = Detail::Access(Access::aligned(align));
        self.emit(Opcode::Store, Type::VOID, &[value, address], detail)
    }

    /// A fixed stack object. It goes at the start of the entry block, wherever the builder is.
    pub fn stack_object(&mut self, ty: Type, align: Align) -> Value {
        let inst = self
            .body
            .create(Opcode::Alloca, Type::PTR, &[self.module.int(Type::I32, 1)]);
        self.body.set_detail(
            inst,
            Detail::Alloca {
                ty,
                align: Some(align),
            },
        );
        self.body.place(inst, self.body.start_of(self.body.entry()));
        inst.into()
    }

    pub fn extract_value(&mut self, aggregate: Value, index: u32) -> Value {
        let ty = self
            .module
            .types
            .member(self.type_of(aggregate), index.into())
            .expect("a member");
        self.operation(Opcode::ExtractValue, ty, &[aggregate, self.index(index)])
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, index: u32) -> Value {
        let operands = [aggregate, member, self.index(index)];
        self.operation(Opcode::InsertValue, self.type_of(aggregate), &operands)
    }

    pub fn extract_element(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.module.types.scalar_of(self.type_of(vector));
        self.operation(Opcode::ExtractElement, ty, &[vector, self.index(lane)])
    }

    pub fn insert_element(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        let operands = [vector, element, self.index(lane)];
        self.operation(Opcode::InsertElement, self.type_of(vector), &operands)
    }

    fn index(&self, index: u32) -> Value {
        self.module.int(Type::I32, index.into())
    }

    /// A phi with no entries yet, at the start of `block`.
    pub fn phi(&mut self, block: Block, ty: Type) -> Inst {
        let phi = self.body.create(Opcode::Phi, ty, &[]);
        self.body.set_origin(phi, self.origin);
        self.body.place(phi, self.body.start_of(block));
        phi
    }

    pub fn call_with(
        &mut self,
        call: Call,
        callee: Value,
        arguments: &[Value],
        bundles: &[BundleView<'_>],
    ) -> Inst {
        let result = self.module.types.signature(call.function_type).result;
        let inst = self.emit(Opcode::Call, result, &[], Detail::None);
        self.body
            .set_call(inst, call, callee, arguments, bundles, &[]);
        inst
    }

    pub fn call(&mut self, function: Global, arguments: &[Value]) -> Inst {
        self.call_with(
            Call::to(self.module, function),
            function.into(),
            arguments,
            &[],
        )
    }

    /// Declares and calls an intrinsic that is not variadic.
    pub fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        overloads: &[Type],
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let parameters: smallvec::SmallVec<Type, 4> = arguments
            .iter()
            .map(|&argument| self.type_of(argument))
            .collect();
        let ty = self.module.types.function(result, &parameters, false);
        self.call(
            self.module.declare_intrinsic(intrinsic, overloads, ty),
            arguments,
        )
        .into()
    }

    pub fn jump(&mut self, target: Block) -> Inst {
        self.terminate(Opcode::Jump, &[target.into()])
    }

    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) -> Inst {
        self.terminate(
            Opcode::Branch,
            &[condition, if_true.into(), if_false.into()],
        )
    }

    pub fn ret(&mut self, value: Option<Value>) -> Inst {
        self.terminate(Opcode::Return, value.as_slice())
    }

    pub fn unreachable(&mut self) -> Inst {
        self.terminate(Opcode::Unreachable, &[])
    }

    fn terminate(&mut self, opcode: Opcode, operands: &[Value]) -> Inst {
        self.emit(opcode, Type::VOID, operands, Detail::None)
    }
}
