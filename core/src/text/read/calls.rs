//! `call`, `invoke` and `callbr`.

use smallvec::SmallVec;

use super::body::BodyParser;
use super::cursor::{Ident, error_at};

use crate::debug_info::{DebugKind, DebugNode, Operand};
use crate::ir::{
    AttributeSet, Call, Constant, Detail, Flags, InlineAssembly, Inst, Name, Node, Opcode, Type,
    Value,
};
use crate::{Result, upgrade};

/// A callee is written before the arguments, from which its type may follow.
enum Callee<'a> {
    Known(Value),
    Assembly(Box<InlineAssembly>),
    Undeclared(Ident<'a>),
}

impl<'a> BodyParser<'a, '_> {
    pub fn call(&mut self, opcode: Opcode, mark: Flags) -> Result<Inst> {
        let flags = match opcode {
            Opcode::Call => mark | self.flags(Opcode::Call),
            _ => mark,
        };
        let convention = self.convention()?;
        let mut sets: SmallVec<_, 12> =
            SmallVec::inline([AttributeSet::EMPTY, self.value_attributes()?]);
        let space = self.address_space()?;
        let (type_at, written) = (self.cursor.at, self.any_type()?);
        let (callee_at, callee) = (self.cursor.at, self.callee(space)?);

        let start = self.caches.type_stack.len();
        self.scratch.operands.push(Value::FALSE);
        self.arguments(flags, &mut sets)?;
        let argument_count = sets.len() - 2;
        // The type is either the callee's own, or only that of its result.
        let (function_type, result) = match self.module.types.as_function(written) {
            Some(signature) => (written, signature.result),
            None => match self.declared_type(&callee, written, start) {
                Some(declared) => (declared, written),
                None => (
                    self.finish_function_type(type_at, start, written, false)?,
                    written,
                ),
            },
        };
        self.caches.type_stack.truncate(start);
        self.scratch.operands[0] = match callee {
            Callee::Known(value) => value,
            other => self.late_callee(callee_at, other, function_type)?,
        };

        if !self.scratch.pointees.is_empty() {
            let (callee, pointees) = (self.scratch.operands[0], &self.scratch.pointees);
            upgrade::element_types(self.module, callee, pointees, &mut sets[2..]);
            self.scratch.pointees.clear();
        }
        sets[0] = self.function_attributes(false)?;
        let mut bundles = SmallVec::new();
        if self.cursor.eat(b'[') {
            self.bundles(&mut bundles)?;
        }
        if opcode != Opcode::Call {
            self.cursor.expect_word("to")?;
            self.push(Self::label)?;
            if opcode == Opcode::Invoke {
                self.cursor.expect_word("unwind")?;
                self.push(Self::label)?;
            } else {
                self.labels()?;
            }
        }
        let call = Call::new(function_type, convention, self.attribute_list(&sets));
        let inst = self.finish_list(opcode, result, flags, Detail::None)?;
        self.body.make_call(inst, call, argument_count, bundles);
        Ok(inst)
    }

    /// The callee's own type, if that has `result` and the parameters on the type stack from `start`.
    /// This spares most calls a look-up.
    #[inline]
    fn declared_type(&self, callee: &Callee<'a>, result: Type, start: usize) -> Option<Type> {
        let Callee::Known(callee) = callee else {
            return None;
        };
        let ty = self.module.globals[callee.as_global()?].value_type;
        let signature = self.module.types.as_function(ty)?;
        let is_same = signature
            .parameters
            .iter()
            .eq(&self.caches.type_stack[start..]);
        (is_same && signature.result == result && !signature.variadic).then_some(ty)
    }

    #[inline(always)]
    fn callee(&mut self, space: u32) -> Result<Callee<'a>> {
        let (at, ty) = (self.cursor.at, self.module.types.pointer(space));
        if self.cursor.peek() == b'@' {
            let name = self.cursor.ident()?;
            let Some(global) = self.find_global(&name) else {
                return Ok(Callee::Undeclared(name));
            };
            return match self.module.globals[global].pointer_type {
                found if found == ty => Ok(Callee::Known(global.into())),
                found => Err(self.mismatch(at, found, ty)),
            };
        }
        if self.cursor.eat_word("asm") {
            return self.assembly().map(Callee::Assembly);
        }
        self.value(ty).map(Callee::Known)
    }

    fn assembly(&mut self) -> Result<Box<InlineAssembly>> {
        let cursor = &mut self.cursor;
        Ok(Box::new(InlineAssembly {
            function_type: Type::VOID,
            has_side_effects: cursor.eat_word("sideeffect"),
            aligns_stack: cursor.eat_word("alignstack"),
            is_intel_dialect: cursor.eat_word("inteldialect"),
            may_unwind: cursor.eat_word("unwind"),
            template: cursor.string()?.into(),
            constraints: cursor.expect(b',').and_then(|()| cursor.string())?.into(),
        }))
    }

    #[cold]
    fn late_callee(&self, at: usize, callee: Callee<'a>, function_type: Type) -> Result<Value> {
        match callee {
            Callee::Known(value) => Ok(value),
            Callee::Assembly(mut assembly) => {
                assembly.function_type = function_type;
                Ok(self.module.intern(Constant::Assembly(assembly.into())))
            }
            Callee::Undeclared(Ident::Name(name))
                if name.starts_with(b"llvm.") && !self.source.is_lenient =>
            {
                let declared = upgrade::declare_implicitly(self.module, &name, function_type);
                let message =
                    "this intrinsic is not declared, and has no present form of this type";
                declared
                    .map(Value::from)
                    .ok_or_else(|| error_at(at, message))
            }
            Callee::Undeclared(name) => self.missing_global(at, &name, Type::PTR),
        }
    }

    /// Pushes each argument, its type and its attributes on their lists.
    #[inline(always)]
    fn arguments(&mut self, flags: Flags, sets: &mut SmallVec<AttributeSet, 12>) -> Result<()> {
        self.cursor.expect(b'(')?;
        let mut more = !self.cursor.eat(b')');
        let mut forwards = false;
        while more {
            let at = self.cursor.at;
            forwards = self.eat_ellipsis()?;
            if forwards && !self.must_forward(flags) {
                let message = "only a `musttail` call in a variadic function passes on `...`";
                return Err(error_at(at, message));
            }
            if !forwards {
                self.pointee = None;
                let ty = self.ty()?;
                self.caches.type_stack.push(ty);
                if let Some(pointee) = self.pointee {
                    self.scratch.pointees.push((sets.len() - 2, pointee));
                }
                sets.push(self.value_attributes()?);
                self.push(|parser| parser.argument(ty))?;
            }
            more = self.cursor.more(b')')?;
        }
        if !forwards && self.must_forward(flags) {
            let message = "a `musttail` call in a variadic function must pass on `...`";
            return Err(error_at(self.inst_start, message));
        }
        Ok(())
    }

    #[inline]
    fn must_forward(&self, flags: Flags) -> bool {
        let own_type = || self.module.globals[self.body.function()].value_type;
        flags.contains(Flags::MUSTTAIL) && self.module.types.signature(own_type()).variadic
    }

    #[inline(always)]
    fn argument(&mut self, ty: Type) -> Result<Value> {
        match ty {
            Type::METADATA => self.metadata_argument(),
            _ => self.value(ty),
        }
    }

    #[inline(never)]
    fn metadata_argument(&mut self) -> Result<Value> {
        if let Some(values) = self.eat_value_list()? {
            // It may hold local values, but only until its call becomes a debug record.
            let store = &self.module.metadata;
            let wrap = |value| Operand::Node(store.add(Node::Constant(value)));
            let mut list = DebugNode::new(DebugKind::ArgList, false);
            list.operands = values.into_iter().map(wrap).collect();
            return Ok(store.add(Node::Debug(list)).into());
        }
        let start = self.cursor;
        if self.cursor.peek() != b'!' {
            let ty = self.ty()?;
            if self.cursor.peek() == b'%' {
                return self.value(ty);
            }
            self.cursor = start;
        }
        self.metadata().map(Value::from)
    }

    fn bundles(&mut self, bundles: &mut SmallVec<(Name, usize), 2>) -> Result<()> {
        loop {
            let (tag, start) = (self.string_name()?, self.scratch.operands.len());
            self.cursor.expect(b'(')?;
            let mut more = !self.cursor.eat(b')');
            while more {
                let ty = self.ty()?;
                self.push(|parser| parser.argument(ty))?;
                more = self.cursor.more(b')')?;
            }
            bundles.push((tag, self.scratch.operands.len() - start));
            if !self.cursor.more(b']')? {
                return Ok(());
            }
        }
    }
}
