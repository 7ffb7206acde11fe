//! Values of illegal types in stack maps and statepoints.

use rustc_hash::FxHashMap;
use sheaf_core::ir::{Attribute, AttributeKind, Flags, Inst, Intrinsic, Name, Opcode, Type, Value};

use super::legality::Shape;
use super::parts::Form;
use super::{Legalizer, Values};

/// The arguments of a statepoint before those of its callee.
const HEADER: usize = 5;

/// What the users of a statepoint's token must know, by that token or by its landing pad's.
#[derive(Default)]
pub struct Statepoints {
    buffers: FxHashMap<Value, Value>,
    /// Where the elements of each vector in `"gc-live"` went, but for the first, which kept its place.
    later_elements: FxHashMap<(Value, u64), u64>,
}

impl Legalizer<'_> {
    /// The values that a stack map records for `values`: one for each that fits a register.
    pub(super) fn recorded(&mut self, values: &[Value]) -> Values {
        let mut recorded = Values::new();
        for &value in values {
            let (is_words, ty) = (self.shape_of(value) == Shape::Words, self.type_of(value));
            let is_small = self.uniform_number(value).is_some_and(|it| it >> 63 == 0);
            if !is_words || self.width(ty) > 128 && !is_small {
                recorded.extend(self.recorded_parts(value));
            } else if self.width(ty) < 64 || is_small {
                recorded.push(self.extended_words(value, false)[0]);
            } else {
                let whole = self.cast(Opcode::ZExt, value, Type::I128);
                recorded.push(self.bitcast(whole, self.register_type(Type::I64, 16)));
            }
        }
        recorded
    }

    /// A vector is one location however long it is, unless a collector must find its elements.
    fn recorded_parts(&mut self, value: Value) -> Values {
        let (parts, ty) = (self.flatten(value, Form::Local), self.type_of(value));
        let (types, strategy) = (
            &self.module.types,
            self.module.strategy_of(self.out.body.function()),
        );
        if parts.len() == 1
            || !self.is_vector(ty)
            || types.size(ty) > u16::MAX.into()
            || strategy.is_some_and(|it| it.holds_references(types, ty))
        {
            return parts;
        }
        let object = self.spill(value);
        *self
            .out
            .body
            .flags_mut(object.as_inst().expect("an alloca")) |= Flags::CONTENTS;
        Values::inline([object])
    }

    /// A stack map has two arguments of its own. A patch point has four, then those of its callee.
    pub(super) fn lower_stack_map(&mut self, call: Inst, intrinsic: Intrinsic) -> Value {
        let mut site = self.site(call);
        let start = match intrinsic {
            Intrinsic::StackMap => 2,
            _ => 4 + self.module.as_unsigned(site.arguments[3]).unwrap_or(0) as usize,
        };
        let live: Values = site
            .arguments
            .drain(start.min(site.arguments.len())..)
            .collect();
        site.arguments.extend(self.recorded(&live));
        self.set_site(call, site, 0, None);
        self.keep_receiving(call)
    }

    pub(super) fn lower_statepoint(&mut self, call: Inst) -> Value {
        let (module, mut site) = (self.module, self.site(call));
        let mut tokens = Values::from(&[call.into()]);
        if self.out.body.opcode(call) == Opcode::Invoke {
            let [_, unwind] = self.out.body.invoke_targets(call);
            tokens.extend(self.out.body.landing_pad(unwind).map(Value::from));
        }
        for (_, live) in site.bundles.iter_mut().filter(|it| it.0 == Name::GC_LIVE) {
            for index in 0..live.len() {
                if self.is_vector(self.type_of(live[index])) {
                    for &token in &tokens {
                        self.statepoints
                            .later_elements
                            .insert((token, index as u64), live.len() as u64);
                    }
                    let elements = self.elements(live[index]);
                    live[index] = elements[0];
                    live.extend_from_slice_copy(&elements[1..]);
                }
            }
        }

        let list = self.out.body.call(call).attributes;
        let signature = callee_signature(module, self.out.body, call);
        let mut buffer = None;
        if let Some(signature) = signature.filter(|it| self.check_type(it.result)) {
            let carrier = self.result_carrier(signature.result);
            if carrier.is_none() {
                let address = *buffer.insert(
                    self.out
                        .stack_object(signature.result, module.types.align(signature.result)),
                );
                self.statepoints.buffers.insert(call.into(), address);
                site.arguments[3] = self.binary_with(Opcode::Add, site.arguments[3], 1);
            }
            let ty = module.types.function(
                carrier.unwrap_or(Type::VOID),
                &signature.parameters,
                signature.variadic,
            );
            let old = &module.attributes[list];
            let mut sets = old.parameters.to_vec();
            sets[2] = module
                .attributes
                .with(sets[2], Attribute::Type(AttributeKind::ElementType, ty));
            self.out.body.call_mut(call).attributes =
                module.attributes.list(old.function, old.result, &sets);
        }
        self.set_site(call, site, HEADER, buffer);
        self.keep(call)
    }

    pub(super) fn lower_statepoint_result(&mut self, call: Inst) -> Value {
        let (token, ty) = (self.out.body.arguments(call)[0], self.out.body.ty(call));
        match (
            self.statepoints.buffers.get(&token),
            self.result_carrier(ty),
        ) {
            (Some(&buffer), _) => self.load(ty, buffer),
            (None, Some(carrier)) => self.keep_as(call, carrier, |it| it.receive(call, ty)),
            (None, None) => self.module.poison(ty),
        }
    }

    /// Relocates each element of a vector of references.
    pub(super) fn lower_relocation(&mut self, call: Inst) -> Value {
        let (module, ty) = (self.module, self.out.body.ty(call));
        let [_, token, base, derived] = self.out.body.leading(call);
        let Some((element, len)) = module.types.as_vector(ty) else {
            return self.keep(call);
        };
        let mut elements = Values::new();
        for lane in 0..u64::from(len) {
            let [base, derived] = [base, derived].map(|index| {
                let key = module.as_unsigned(index).map(|index| (token, index));
                match key.and_then(|key| self.statepoints.later_elements.get(&key)) {
                    Some(later) if lane > 0 => module.int(Type::I32, (later + lane - 1) as i64),
                    _ => index,
                }
            });
            elements.push(self.out.intrinsic(
                Intrinsic::GcRelocate,
                &[element],
                element,
                &[token, base, derived],
            ));
        }
        self.vector_of(ty, &elements)
    }
}

pub fn callee_signature<'a>(
    module: &'a sheaf_core::ir::Module,
    body: &sheaf_core::ir::Body,
    statepoint: Inst,
) -> Option<&'a sheaf_core::ir::FunctionType> {
    let set = module.attributes[body.call(statepoint).attributes].parameter(2);
    module
        .types
        .as_function(module.attributes.ty(set, AttributeKind::ElementType)?)
}
