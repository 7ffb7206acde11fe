//! Types, values and constants.

use num_bigint::{BigInt, BigUint};

use super::Printer;
use super::numbering::LocalName;
use crate::ir::{
    Constant, Detail, Expression, Flags, Global, InlineAssembly, Name, Opcode, StructName, Type,
    TypeData, Value, ValueKind,
};
use crate::limits;
use crate::text::spelling;

impl Printer<'_> {
    pub(super) fn ty(&mut self, ty: Type) -> &mut Self {
        if self.out.len() > self.room {
            return self.put(if self.out.ends_with("...") { "" } else { "..." });
        }
        match &self.module.types[ty] {
            TypeData::Void => self.put("void"),
            TypeData::Int { bits } => self.put("i").show(bits),
            TypeData::Pointer { .. } => self.put("ptr").address_space(" ", ty, ""),
            TypeData::Half => self.put("half"),
            TypeData::BFloat => self.put("bfloat"),
            TypeData::Float => self.put("float"),
            TypeData::Double => self.put("double"),
            TypeData::Fp80 => self.put("x86_fp80"),
            TypeData::Fp128 => self.put("fp128"),
            TypeData::PpcFp128 => self.put("ppc_fp128"),
            TypeData::Label => self.put("label"),
            TypeData::Token => self.put("token"),
            TypeData::Metadata => self.put("metadata"),
            TypeData::Amx => self.put("x86_amx"),
            TypeData::Array { element, len } => {
                self.put("[").show(len).put(" x ").ty(*element).put("]")
            }
            TypeData::Vector {
                element,
                len,
                scalable,
            } => {
                self.put("<").word(scalable.then_some("vscale x"));
                self.show(len).put(" x ").ty(*element).put(">")
            }
            TypeData::Struct { name: None, .. } => self.struct_body(ty),
            TypeData::Struct {
                name: Some(name), ..
            }
            | TypeData::Opaque(name) => match *name {
                StructName::Named(name) => self.put("%").name(name),
                StructName::Numbered(number) => self.put("%").show(number),
            },
            TypeData::Function(function) => {
                self.ty(function.result).put(" (");
                self.list(&*function.parameters, ", ", |it, &ty| it.ty(ty));
                self.ellipsis(function.variadic).put(")")
            }
            TypeData::Target {
                name,
                types,
                integers,
            } => {
                self.put("target(").string(*name);
                self.list(&**types, "", |it, &ty| it.put(", ").ty(ty));
                self.list(&**integers, "", |it, number| it.put(", ").show(number));
                self.put(")")
            }
        }
    }

    /// Ends a list of parameters or arguments with `...`, if it `is_variadic`.
    pub(super) fn ellipsis(&mut self, is_variadic: bool) -> &mut Self {
        match (is_variadic, self.out.ends_with('(')) {
            (false, _) => self,
            (true, true) => self.put("..."),
            (true, false) => self.put(", ..."),
        }
    }

    /// The address space of `pointer`, unless it is the default.
    pub(super) fn address_space(&mut self, before: &str, pointer: Type, after: &str) -> &mut Self {
        match self.module.types.address_space(pointer) {
            None | Some(0) => self,
            Some(space) => self
                .put(before)
                .put("addrspace(")
                .show(space)
                .put(")")
                .put(after),
        }
    }

    pub(super) fn struct_body(&mut self, ty: Type) -> &mut Self {
        match &self.module.types[ty] {
            TypeData::Struct { packed, fields, .. } => {
                self.braced(*packed, fields, |it, &field| it.ty(field))
            }
            _ => self.put("opaque"),
        }
    }

    fn braced<T>(
        &mut self,
        packed: bool,
        items: &[T],
        write: impl for<'p> FnMut(&'p mut Self, &T) -> &'p mut Self,
    ) -> &mut Self {
        let padding = if items.is_empty() { "" } else { " " };
        self.put(if packed { "<{" } else { "{" }).put(padding);
        self.list(items, ", ", write);
        self.put(padding).put(if packed { "}>" } else { "}" })
    }

    pub(super) fn type_of(&self, value: Value) -> Type {
        match &self.locals {
            Some((body, _)) => self.module.type_of(body, body.resolve(value)),
            None => self.module.constant_type(value),
        }
    }

    pub(super) fn typed(&mut self, value: Value) -> &mut Self {
        self.ty(self.type_of(value)).put(" ").value(value)
    }

    pub(super) fn typed_list(&mut self, values: &[Value]) -> &mut Self {
        self.list(values, ", ", |it, &value| it.typed(value))
    }

    pub(super) fn value(&mut self, value: Value) -> &mut Self {
        let locals = self.locals.as_ref();
        let local = match locals.map_or(value, |it| it.0.resolve(value)).kind() {
            ValueKind::Inst(inst) => locals.map(|it| it.1.insts[inst]),
            ValueKind::Block(block) => locals.map(|it| it.1.blocks[block]),
            ValueKind::Global(global) => return self.global_name(global),
            ValueKind::SmallInt(Type::I1, value) => return self.show(value != 0),
            ValueKind::SmallInt(_, value) => return self.show(value),
            ValueKind::Metadata(node) => return self.metadata(node),
            ValueKind::Constant(id) => {
                let constant = self.module.interned(id.into());
                return self.constant(constant.expect("an interned constant"), id.into());
            }
        };
        self.put("%")
            .local_name(local.unwrap_or(LocalName::Missing))
    }

    pub(super) fn local_name(&mut self, name: LocalName) -> &mut Self {
        match name {
            LocalName::Number(number) => self.show(number),
            LocalName::Named(name) => self.name(name),
            LocalName::Missing => self.put("<removed>"),
        }
    }

    pub(super) fn global_name(&mut self, global: Global) -> &mut Self {
        let name = self.module.globals[global].name;
        match self.numbering.unnamed_globals.get(&global) {
            Some(number) => self.put("@").show(number),
            None => self.put("@").name(name.unwrap_or(Name::EMPTY)),
        }
    }

    fn constant(&mut self, constant: &Constant, value: Value) -> &mut Self {
        let types = &self.module.types;
        match constant {
            Constant::Int { .. } | Constant::WideInt { .. } => self.integer(value, true),
            Constant::Float { ty, bits } => self.float(*ty, *bits),
            Constant::Zero(Type::TOKEN) => self.put("none"),
            Constant::Zero(ty) if types.is_pointer(*ty) => self.put("null"),
            Constant::Zero(_) => self.put("zeroinitializer"),
            Constant::Undef(_) => self.put("undef"),
            Constant::Poison(_) => self.put("poison"),
            Constant::Aggregate { ty, members } => match types[*ty] {
                TypeData::Struct { packed, .. } => {
                    self.braced(packed, members, |it, &member| it.typed(member))
                }
                TypeData::Array { .. } => self.put("[").typed_list(members).put("]"),
                _ if members.iter().all(|&it| it == members[0]) => {
                    self.put("splat (").typed(members[0]).put(")")
                }
                _ => self.put("<").typed_list(members).put(">"),
            },
            Constant::Data { ty, bytes } if types.member(*ty, 0) == Some(Type::I8) => {
                self.put("c").quoted(bytes)
            }
            Constant::Data { .. } => {
                let module = self.module;
                let members = (0..).map_while(|index| module.constant_member(value, index));
                self.put("[").list(members, ", ", Self::typed).put("]")
            }
            Constant::Global(global) => self.global_name(*global),
            Constant::Expression(expression) => self.expression(expression),
            Constant::BlockAddress { function, label } => {
                match self.numbering.labels.get(&(*function, *label)) {
                    Some(&block) => {
                        self.put("blockaddress(").global_name(*function);
                        self.put(", %").local_name(block).put(")")
                    }
                    // The block is gone, so all that is left of its address is that it is not null.
                    None => {
                        let ty = self.type_of(value);
                        self.put("inttoptr (i32 1 to ").ty(ty).put(")")
                    }
                }
            }
            Constant::DsoLocalEquivalent(global) => {
                self.put("dso_local_equivalent ").global_name(*global)
            }
            Constant::NoCfi(global) => self.put("no_cfi ").global_name(*global),
            Constant::Assembly(assembly) => self.assembly(assembly),
        }
    }

    /// An integer constant as a number, even if it has one bit.
    pub(super) fn integer(&mut self, value: Value, is_signed: bool) -> &mut Self {
        let module = self.module;
        let Some(Constant::WideInt { ty, words }) = module.interned(value) else {
            return match is_signed {
                true => self.show(module.as_int(value).unwrap_or_default()),
                false => self.show(module.as_unsigned(value).unwrap_or_default()),
            };
        };
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let unsigned = BigInt::from(BigUint::from_bytes_le(&bytes));
        let bits = module.types.int_bits(*ty).map_or(0, u64::from);
        let number = match is_signed && unsigned.bits() == bits {
            true => &unsigned - (BigInt::from(1) << bits),
            false => unsigned.clone(),
        };
        // Decimal takes quadratic time.
        match number.bits() > limits::LITERAL_DIGITS as u64 {
            true => self.show(format_args!("u0x{unsigned:X}")),
            false => self.show(number),
        }
    }

    fn float(&mut self, ty: Type, bits: u128) -> &mut Self {
        let double = match ty {
            Type::HALF => return self.show(format_args!("0xH{bits:04X}")),
            Type::BFLOAT => return self.show(format_args!("0xR{bits:04X}")),
            Type::FP80 => return self.show(format_args!("0xK{bits:020X}")),
            Type::FP128 => return self.show(format_args!("0xL{:032X}", bits.rotate_left(64))),
            Type::PPC_FP128 => return self.show(format_args!("0xM{:032X}", bits.rotate_left(64))),
            Type::FLOAT => widen(bits as u32),
            _ => f64::from_bits(bits as u64),
        };
        let decimal = format!("{double:.6e}");
        match decimal.split_once('e') {
            Some((digits, exponent)) if decimal.parse() == Ok(double) => {
                let exponent: i32 = exponent.parse().unwrap_or_default();
                self.show(format_args!("{digits}e{exponent:+03}"))
            }
            _ => self.show(format_args!("0x{:016X}", double.to_bits())),
        }
    }

    fn expression(&mut self, expression: &Expression) -> &mut Self {
        let opcode = expression.opcode;
        self.put(opcode.keyword()).flags(opcode, expression.flags);
        if let Some((start, end)) = expression.in_range {
            self.show(format_args!(" inrange({start}, {end})"));
        }
        match expression.detail {
            Detail::Element(ty) => self.put(" (").ty(ty).put(", "),
            Detail::Compare(predicate) => self.put(" ").put(predicate.keyword()).put(" ("),
            _ => self.put(" ("),
        };
        self.typed_list(&expression.operands);
        if opcode.is_cast() {
            self.put(" to ").ty(expression.ty);
        }
        self.put(")")
    }

    /// Each after a space.
    pub(super) fn flags(&mut self, opcode: Opcode, flags: Flags) -> &mut Self {
        let mut rest = flags & spelling::flags_of(opcode);
        if rest.contains(Flags::INBOUNDS) {
            rest -= Flags::NUSW;
        }
        for &(word, flag) in spelling::FLAGS {
            if rest.contains(flag) {
                rest -= flag;
                self.put(" ").put(word);
            }
        }
        self
    }

    fn assembly(&mut self, assembly: &InlineAssembly) -> &mut Self {
        self.put("asm ")
            .word(assembly.has_side_effects.then_some("sideeffect"))
            .word(assembly.aligns_stack.then_some("alignstack"))
            .word(assembly.is_intel_dialect.then_some("inteldialect"))
            .word(assembly.may_unwind.then_some("unwind"));
        self.quoted(&assembly.template).put(", ");
        self.quoted(&assembly.constraints)
    }
}

/// A `float` as a `double`. A conversion would make a signalling NaN quiet.
fn widen(bits: u32) -> f64 {
    let (single, wide) = (f32::from_bits(bits), u64::from(bits));
    match single.is_nan() {
        true => f64::from_bits(wide >> 31 << 63 | 0x7ff << 52 | (wide & 0x7f_ffff) << 29),
        false => single.into(),
    }
}
