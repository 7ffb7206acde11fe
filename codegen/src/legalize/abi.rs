//! Values that pass between functions: parameters, arguments, results and `va_arg`.

use sheaf_core::ir::{
    AttributeKind, AttributeList, AttributeSet, Block, BundleView, Constant, Convention, Flags,
    Global, Inst, Intrinsic, Name, Opcode, Position, Predicate, Type, TypeData, Value,
};
use smallvec::SmallVec;

use super::legality::Shape;
use super::parts::{Form, Types};
use super::{Legalizer, Values};
use crate::Features;

/// The operands of a call, while they are changed.
pub struct Site {
    pub arguments: Values,
    pub bundles: SmallVec<(Name, Values), 2>,
    successors: SmallVec<Block, 2>,
}

impl Legalizer<'_> {
    pub(super) fn lower_parameters(&mut self) {
        let body = &mut *self.out.body;
        self.following = body.first_inst(body.entry());
        let function_type = self.module.globals[body.function()].value_type;
        let result = self.module.types.signature(function_type).result;
        if self.check_type(result) && self.result_types(result).is_none() {
            self.result_buffer = Some(self.out.body.create(Opcode::Parameter, Type::PTR, &[]));
        }
        for parameter in self.out.body.parameters() {
            let ty = self.out.body.ty(parameter);
            if self.target.shape(ty) != Shape::Legal && self.check_type(ty) {
                self.check_passing(ty, self.out.body.function().into());
                let types = self.register_types(ty, Form::Passed);
                self.out.body.set_type(parameter, self.carrier(ty, &types));
                let value = self.receive(parameter, ty);
                self.lowered.set(parameter, Some(value));
            }
        }
    }

    /// With AVX-512, other compilers pass long vectors in registers that Sheaf does not use. That
    /// is harmless only if they never meet `callee`.
    fn check_passing(&mut self, ty: Type, callee: Value) {
        let module = self.module;
        let is_private = |global: Global| {
            let info = &module.globals[global];
            info.linkage.is_local()
                && info.as_function().is_some_and(|it| {
                    it.convention == Convention::FAST
                        || module.function_has(global, AttributeKind::AlwaysInline)
                })
        };
        let is_long = self.target.packing(ty).is_some_and(|it| it.bytes() > 32);
        if is_long
            && self.target.has(Features::AVX512)
            && !callee.as_global().is_some_and(is_private)
        {
            self.refuse(ty, "passing a vector in AVX-512 registers");
        }
    }

    /// The type that stands for `ty` at the edge of a function, where it takes `registers`.
    fn carrier(&self, ty: Type, registers: &[Type]) -> Type {
        let types = &self.module.types;
        match registers {
            _ if ty == Type::I128 => types.array(Type::I64, 2),
            &[only] if !types.is_aggregate(ty) => only,
            _ if matches!(&types[ty], TypeData::Struct { fields, .. } if **fields == *registers) => {
                ty
            }
            _ => types.tuple(registers),
        }
    }

    /// The registers of a result, unless it needs more than there are.
    pub(super) fn result_types(&self, ty: Type) -> Option<Types> {
        let mut registers = self.register_types(ty, Form::Passed);
        let (mut general, mut vector, mut x87) = (0, 0, 0);
        for register in &mut registers {
            match *register {
                // LLVM has only two vector registers for scalars, and goes on with the x87 stack.
                Type::FLOAT | Type::DOUBLE if vector >= 2 => {
                    (*register, x87) = (Type::FP80, x87 + 1)
                }
                Type::FP128 if vector >= 2 => return None,
                Type::HALF | Type::BFLOAT if vector >= 3 => return None,
                Type::FP80 => x87 += 1,
                it if it.is_float() || self.is_vector(it) => vector += 1,
                _ => general += 1,
            }
        }
        (general <= 3 && vector <= 4 && x87 <= 2).then_some(registers)
    }

    pub(super) fn result_carrier(&self, ty: Type) -> Option<Type> {
        Some(self.carrier(ty, &self.result_types(ty)?))
    }

    /// The value of type `ty` that `inst` gives as a carrier.
    pub(super) fn receive(&mut self, inst: Inst, ty: Type) -> Value {
        let mut registers = match self.module.types.is_aggregate(self.out.body.ty(inst)) {
            true => self.untuple(inst.into()),
            false => SmallVec::inline([inst.into()]),
        };
        for (register, wanted) in registers
            .iter_mut()
            .zip(self.register_types(ty, Form::Passed))
        {
            *register = self.cast(Opcode::FPTrunc, *register, wanted);
        }
        self.assemble(ty, Form::Passed, &mut registers.into_iter())
    }

    /// The carrier of `value`, in registers of `types`.
    fn send(&mut self, value: Value, types: &[Type], attributes: &[AttributeSet]) -> Value {
        let (module, ty) = (self.module, self.type_of(value));
        let has = |kind| {
            attributes
                .iter()
                .any(|&set| module.attributes.has(set, kind))
        };
        let mut registers = match self.target.shape(ty) {
            Shape::Words if has(AttributeKind::SignExt) => self.extended_words(value, true),
            Shape::Words if has(AttributeKind::ZeroExt) => self.extended_words(value, false),
            _ => self.flatten(value, Form::Passed),
        };
        for (register, &wanted) in registers.iter_mut().zip(types) {
            *register = self.cast(Opcode::FPExt, *register, wanted);
        }
        let carrier = self.carrier(ty, types);
        if !module.types.is_aggregate(carrier) {
            return registers[0];
        }
        let insert = |tuple, (register, index)| self.out.insert_value(tuple, register, index);
        registers
            .into_iter()
            .zip(0..)
            .fold(module.poison(carrier), insert)
    }

    fn send_argument(&mut self, value: Value, attributes: &[AttributeSet]) -> Value {
        if self.shape_of(value) == Shape::Legal {
            return value;
        }
        let types = self.register_types(self.type_of(value), Form::Passed);
        self.send(value, &types, attributes)
    }

    pub(super) fn lower_return(&mut self, ret: Inst) -> Value {
        let value = self.out.body.operand(ret, 0);
        self.check_passing(self.type_of(value), self.out.body.function().into());
        let returned = match self.result_buffer {
            _ if self.forwarded == Some(value) => value,
            Some(buffer) => {
                self.store(value, buffer.into());
                buffer.into()
            }
            None => {
                let list = self.module.function(self.out.body.function()).attributes;
                let types = self
                    .result_types(self.type_of(value))
                    .expect("no buffer is needed");
                self.send(value, &types, &[self.module.attributes[list].result])
            }
        };
        self.out.body.set_operands(ret, &[returned]);
        self.keep(ret)
    }

    pub(super) fn lower_resume(&mut self, resume: Inst) -> Value {
        let exception = self.send_argument(self.out.body.operand(resume, 0), &[]);
        self.out.body.set_operands(resume, &[exception]);
        self.keep(resume)
    }

    /// Keeps an instruction that gives its result in any number of registers.
    pub(super) fn keep_receiving(&mut self, inst: Inst) -> Value {
        let ty = self.out.body.ty(inst);
        let carrier = self.carrier(ty, &self.register_types(ty, Form::Passed));
        self.keep_as(inst, carrier, |it| it.receive(inst, ty))
    }

    /// Keeps `inst` with the type `carrier`, and has `read` make its result.
    pub(super) fn keep_as(
        &mut self,
        inst: Inst,
        carrier: Type,
        read: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let ty = self.out.body.ty(inst);
        self.out.body.set_type(inst, carrier);
        self.keep(inst);
        let body = &mut *self.out.body;
        // A phi cannot take a tuple apart on the edge that leaves its definition.
        let feeds_phi = |&operand: &Value| {
            let mut phis = operand.as_block().into_iter().flat_map(|it| body.phis(it));
            phis.any(|phi| body.ty(phi) == ty)
        };
        let is_tuple = ty == carrier && self.module.types.is_aggregate(ty);
        if self.target.shape(ty) == Shape::Legal
            || is_tuple && !body.operands(inst).iter().any(feeds_phi)
        {
            return inst.into();
        }
        if !body.opcode(inst).is_terminator() {
            return read(self);
        }
        // The outputs of a `callbr` are valid on all its edges, but only the first gets a block.
        let position = body
            .operands(inst)
            .iter()
            .position(|it| it.as_block().is_some());
        let position = position.expect("a successor");
        let successor = body.operand(inst, position).as_block().expect("a block");
        if body.opcode(inst) == Opcode::CallBranch {
            return self.refuse(carrier, "an `asm goto` with outputs of this type");
        }
        let edge = body.add_block_after(body.block_at(self.out.position));
        body.operands_mut(inst)[position] = edge.into();
        self.result_edges.set(self.block, Some((edge, successor)));
        self.out.position = Position::End(edge);
        let result = read(self);
        self.out.jump(successor);
        result
    }

    pub(super) fn site(&self, call: Inst) -> Site {
        let body = &*self.out.body;
        Site {
            arguments: body.arguments(call).into(),
            bundles: body
                .bundles(call)
                .map(|it| (it.tag, it.operands.into()))
                .collect(),
            successors: body
                .operands(call)
                .iter()
                .filter_map(|it| it.as_block())
                .collect(),
        }
    }

    /// Lowers the arguments of `site` and the bundles that a stack map records, and gives them to
    /// `call`. Its `buffer` becomes argument `first`.
    pub(super) fn set_site(
        &mut self,
        call: Inst,
        mut site: Site,
        first: usize,
        buffer: Option<Value>,
    ) {
        let module = self.module;
        for (_, operands) in &mut site.bundles {
            *operands = self.recorded(operands);
        }
        for (index, argument) in site.arguments.iter_mut().enumerate() {
            let attributes = module.argument_attributes(self.out.body, call, index);
            self.check_passing(self.type_of(*argument), self.out.body.callee(call));
            *argument = self.send_argument(*argument, &attributes);
        }
        let (mut description, mut callee) = (*self.out.body.call(call), self.out.body.callee(call));
        if let Some(buffer) = buffer {
            // A statepoint has the function that it calls among its own arguments.
            let target = match first {
                0 => &mut callee,
                _ => &mut site.arguments[2],
            };
            let function = target
                .as_global()
                .and_then(|it| module.globals[it].as_function());
            let declared = function.map_or(AttributeList::EMPTY, |it| it.attributes);
            let [own, declared] =
                [description.attributes, declared].map(|it| &module.attributes[it]);
            // The attributes of its parameters will be one place off, so it is disguised.
            if !declared.parameters.is_empty() {
                *target = self.raw_like(Opcode::Freeze, &[*target]);
            }
            let merged = |index: usize| {
                let inherited = index.checked_sub(first).map(|it| declared.parameter(it));
                let sets = inherited.into_iter().chain([own.parameter(index)]);
                module
                    .attributes
                    .set(sets.flat_map(|it| module.attributes[it].to_vec()))
            };
            let mut sets: Vec<_> = (0..site.arguments.len()).map(merged).collect();
            sets.insert(first, AttributeSet::EMPTY);
            site.arguments.insert(first, buffer);
            description.attributes =
                module
                    .attributes
                    .list(own.function, AttributeSet::EMPTY, &sets);
        }
        let bundles: SmallVec<_, 2> = site
            .bundles
            .iter()
            .map(|(tag, operands)| BundleView {
                tag: *tag,
                operands,
            })
            .collect();
        self.out.body.set_call(
            call,
            description,
            callee,
            &site.arguments,
            &bundles,
            &site.successors,
        );
    }

    /// Lowers a call that stays a call. It is in no block.
    pub(super) fn lower_call(&mut self, call: Inst) -> Value {
        let (body, site) = (&*self.out.body, self.site(call));
        let ty = body.ty(call);
        let is_inline = self
            .module
            .interned(body.callee(call))
            .is_some_and(|it| matches!(it, Constant::Assembly(_)))
            || self
                .module
                .intrinsic(body, call)
                .is_some_and(|it| it != Intrinsic::Deoptimize);
        let is_returned =
            |next| body.opcode(next) == Opcode::Return && body.operands(next) == [call.into()];
        let is_forwarded = self.source == Some(call)
            && self.following.is_some_and(is_returned)
            && (body.flags(call).contains(Flags::MUSTTAIL)
                || body.flags(call).contains(Flags::TAIL) && self.width_exceeds_word(ty));
        let never_returns = self.module.intrinsic(body, call) == Some(Intrinsic::Deoptimize);
        self.check_passing(ty, self.out.body.callee(call));

        if is_inline {
            self.set_site(call, site, 0, None);
            return self.keep_receiving(call);
        }
        let carrier = self.result_carrier(ty);
        let buffer = match carrier {
            Some(_) => None,
            None if never_returns => None,
            None if is_forwarded => self.result_buffer.map(Value::from),
            None => {
                self.out.body.flags_mut(call).remove(Flags::TAIL);
                Some(self.out.stack_object(ty, self.module.types.align(ty)))
            }
        };
        self.set_site(call, site, 0, buffer);
        if is_forwarded || never_returns {
            self.forwarded = Some(call.into());
        }
        self.keep_as(call, carrier.unwrap_or(Type::PTR), |it| match buffer {
            _ if is_forwarded || never_returns => call.into(),
            Some(buffer) => it.load(ty, buffer),
            None => it.receive(call, ty),
        })
    }

    /// A narrower integer may have to be extended before it is returned.
    fn width_exceeds_word(&self, ty: Type) -> bool {
        self.module
            .types
            .int_bits(ty)
            .is_none_or(|bits| bits % 64 == 0)
    }

    /// System V's `va_list` is the offsets of the next general and the next vector register, the
    /// address of the next stack argument, and the address of the saved registers.
    pub(super) fn lower_variadic_argument(&mut self, list: Value, ty: Type) -> Value {
        let types = &self.module.types;
        let (size, align) = (types.size(ty) as i64, types.align(ty).bytes() as i64);
        if types.is_aggregate(ty) {
            return self.refuse(ty, "`va_arg` of an aggregate");
        }
        if self.module.function(self.out.body.function()).convention == Convention::WIN64 {
            let slot = self.load(Type::PTR, list);
            let next = self.out.offset(slot, 8);
            self.store(next, list);
            let address = if size > 8 {
                self.load(Type::PTR, slot)
            } else {
                slot
            };
            return self.load(ty, address);
        }
        let stack_field = self.out.offset(list, 8);
        let stack = self.load(Type::I64, stack_field);
        let mut address = stack;
        if align > 8 {
            address = self.binary_with(Opcode::Add, address, align - 1);
            address = self.binary_with(Opcode::And, address, -align);
        }
        let mut next_stack = self.binary_with(Opcode::Add, address, (size + 7) & -8);
        if size <= 16 && ty != Type::FP80 {
            let (field, step, end) = match ty.is_float() || self.is_vector(ty) {
                true => (4, 16, 176),
                false => (0, size.max(8), 48),
            };
            let (offset_field, saved_field) =
                (self.out.offset(list, field), self.out.offset(list, 16));
            let (offset, saved) = (
                self.load(Type::I32, offset_field),
                self.load(Type::I64, saved_field),
            );
            let fits = self.compare_with(Predicate::Ule, offset, end - step);
            let wide_offset = self.cast(Opcode::ZExt, offset, Type::I64);
            let in_registers = self.binary(Opcode::Add, saved, wide_offset);
            address = self.select(fits, in_registers, address);
            next_stack = self.select(fits, stack, next_stack);
            let advanced = self.binary_with(Opcode::Add, offset, step);
            let next_offset = self.select(fits, advanced, offset);
            self.store(next_offset, offset_field);
        }
        self.store(next_stack, stack_field);
        let address = self.cast(Opcode::IntToPtr, address, Type::PTR);
        self.load(ty, address)
    }
}
