//! Instructions.

use super::Printer;
use crate::ir::{Access, Align, Body, Flags, Inst, Opcode, Type, TypeData, Value};

impl Printer<'_> {
    /// What follows `%name =`, up to the attachments.
    pub(super) fn instruction(&mut self, body: &Body, inst: Inst) -> &mut Self {
        let (opcode, flags, ty) = (body.opcode(inst), body.flags(inst), body.ty(inst));
        let operands = body.operands(inst);
        let marks = [
            (Flags::TAIL, "tail "),
            (Flags::MUSTTAIL, "musttail "),
            (Flags::NOTAIL, "notail "),
        ];
        if opcode == Opcode::Call {
            self.list(
                marks.iter().rfind(|it| flags.contains(it.0)),
                "",
                |it, mark| it.put(mark.1),
            );
        }
        self.put(opcode.keyword()).flags(opcode, flags);
        match opcode {
            _ if opcode.is_call() => self.call(body, inst),
            _ if opcode.is_binary() => self.pair(operands),
            Opcode::ICmp | Opcode::FCmp => self
                .put(" ")
                .put(body.predicate(inst).keyword())
                .pair(operands),
            _ if opcode.is_cast() => self.put(" ").typed_list(operands).put(" to ").ty(ty),
            Opcode::VaArg => self.put(" ").typed_list(operands).put(", ").ty(ty),
            Opcode::GetElementPtr => self
                .put(" ")
                .ty(body.element_type(inst))
                .put(", ")
                .typed_list(operands),
            Opcode::Load | Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::Fence => {
                self.access(body, inst, body.access(inst))
            }
            Opcode::Alloca => {
                let (element, align) = body.allocated(inst);
                self.put(" ")
                    .word(flags.contains(Flags::INALLOCA).then_some("inalloca"));
                self.word(flags.contains(Flags::SWIFTERROR).then_some("swifterror"))
                    .ty(element);
                if Some(operands[0]) != Value::small_int(Type::I32, 1) {
                    self.put(", ").typed(operands[0]);
                }
                self.alignment(align).address_space(", ", ty, "")
            }
            Opcode::Phi => {
                self.put(" ")
                    .ty(ty)
                    .list(body.incoming(inst), ",", |it, (value, from)| {
                        it.put(" [ ")
                            .value(value)
                            .put(", ")
                            .value(from.into())
                            .put(" ]")
                    })
            }
            Opcode::ExtractValue | Opcode::InsertValue => {
                let (values, indices) =
                    operands.split_at(1 + usize::from(opcode == Opcode::InsertValue));
                self.put(" ").typed_list(values);
                self.list(indices, "", |it, &index| it.put(", ").integer(index, false))
            }
            Opcode::Switch => {
                self.put(" ").typed_list(&operands[..2]).put(" [\n");
                self.list(operands[2..].chunks(2), "", |it, case| {
                    it.put("    ").typed_list(case).put("\n")
                });
                self.put("  ]")
            }
            Opcode::IndirectBranch => self
                .put(" ")
                .typed(operands[0])
                .put(", [")
                .typed_list(&operands[1..])
                .put("]"),
            Opcode::LandingPad => {
                self.put(" ").ty(ty);
                self.put(if flags.contains(Flags::CLEANUP) {
                    "\n          cleanup"
                } else {
                    ""
                });
                self.list(operands, "", |it, &clause| {
                    let is_filter =
                        matches!(it.module.types[it.type_of(clause)], TypeData::Array { .. });
                    it.put("\n          ")
                        .put(if is_filter { "filter " } else { "catch " })
                        .typed(clause)
                })
            }
            Opcode::Return if operands.is_empty() => self.put(" void"),
            _ if operands.is_empty() => self,
            _ => self.put(" ").typed_list(operands),
        }
    }

    fn pair(&mut self, operands: &[Value]) -> &mut Self {
        self.put(" ")
            .typed(operands[0])
            .put(", ")
            .value(operands[1])
    }

    fn alignment(&mut self, align: Option<Align>) -> &mut Self {
        self.list(align, "", |it, align| {
            it.put(", align ").show(align.bytes())
        })
    }

    fn access(&mut self, body: &Body, inst: Inst, access: Access) -> &mut Self {
        let (opcode, flags) = (body.opcode(inst), body.flags(inst));
        let is_plain = matches!(opcode, Opcode::Load | Opcode::Store);
        self.put(" ")
            .word((is_plain && access.is_atomic()).then_some("atomic"))
            .word(flags.contains(Flags::WEAK).then_some("weak"))
            .word(flags.contains(Flags::VOLATILE).then_some("volatile"))
            .word((opcode == Opcode::AtomicRmw).then(|| access.operation.keyword()));
        if opcode == Opcode::Load {
            self.ty(body.ty(inst)).put(", ");
        }
        self.typed_list(body.operands(inst));
        if access.is_atomic() {
            self.put(if opcode == Opcode::Fence { "" } else { " " });
            self.list(access.scope, "", |it, scope| {
                it.put("syncscope(").string(scope).put(") ")
            });
            self.put(access.ordering.keyword());
        }
        if opcode == Opcode::CmpXchg {
            self.put(" ").put(access.failure_ordering.keyword());
        }
        self.alignment(access.align)
    }

    fn call(&mut self, body: &Body, inst: Inst) -> &mut Self {
        let (module, call, callee) = (self.module, body.call(inst), body.callee(inst));
        let signature = module.types.signature(call.function_type);
        let (attributes, arguments) = (&module.attributes[call.attributes], body.arguments(inst));
        self.convention(call.convention)
            .attributes(attributes.result);
        self.address_space(" ", self.type_of(callee), "").put(" ");
        self.ty(if signature.variadic {
            call.function_type
        } else {
            signature.result
        });
        self.put(" ").value(callee).put("(");
        self.list(
            arguments.iter().enumerate(),
            ", ",
            |it, (index, &argument)| {
                let ty = it.type_of(argument);
                if ty != Type::METADATA && signature.parameters.get(index) == Some(&Type::METADATA)
                {
                    it.put("metadata ");
                }
                it.ty(ty)
                    .attributes(attributes.parameter(index))
                    .put(" ")
                    .value(argument)
            },
        );
        let caller = module
            .types
            .signature(module.globals[body.function()].value_type);
        self.ellipsis(caller.variadic && body.flags(inst).contains(Flags::MUSTTAIL));
        self.put(")").group(attributes.function);
        if call.has_bundles() {
            self.put(" [ ")
                .list(body.bundles(inst), ", ", |it, bundle| {
                    it.string(bundle.tag)
                        .put("(")
                        .typed_list(bundle.operands)
                        .put(")")
                });
            self.put(" ]");
        }
        let bundled: usize = body.bundles(inst).map(|it| it.operands.len()).sum();
        let Some((&first, others)) =
            body.operands(inst)[1 + arguments.len() + bundled..].split_first()
        else {
            return self;
        };
        self.put("\n          to ").typed(first);
        match body.opcode(inst) {
            Opcode::Invoke => self.put(" unwind ").typed_list(others),
            _ => self.put(" [").typed_list(others).put("]"),
        }
    }
}
