//! The top level.

use super::Printer;
use super::numbering::LocalNames;
use crate::ir::{
    Body, DllStorage, FunctionInfo, Global, GlobalInfo, GlobalKind, Linkage, Name, SanitizerMark,
    TlsModel, UnnamedAddress, VariableInfo, Visibility,
};
use crate::store::BitSet;

impl<'a> Printer<'a> {
    /// All that comes before the globals.
    pub(super) fn preamble(&mut self, globals: &[Global]) {
        let module = self.module;
        self.string_property("source_filename = ", module.source_filename, "\n");
        self.string_property("target datalayout = ", module.data_layout, "\n");
        self.string_property("target triple = ", module.triple, "\n");
        let lines = module.assembly.split_inclusive(|&byte| byte == b'\n');
        // A reader would drop an empty line.
        self.paragraph(lines.filter(|&line| line != b"\n"), |it, line| {
            it.put("module asm ")
                .quoted(line.strip_suffix(b"\n").unwrap_or(line))
        });
        self.paragraph(&module.named_types, |it, &ty| {
            it.ty(ty).put(" = type ").struct_body(ty)
        });
        let mut listed = BitSet::default();
        let comdats = globals.iter().filter_map(|&it| module.globals[it].comdat);
        self.paragraph(comdats.filter(|&it| listed.insert(it)), |it, comdat| {
            let info = module.comdats[comdat];
            it.put("$").name(info.name);
            it.put(" = comdat ").put(info.selection.keyword())
        });
    }

    /// A line for each item, and an empty one before them.
    fn paragraph<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) {
        for (index, item) in items.into_iter().enumerate() {
            self.put(if index == 0 && !self.out.is_empty() {
                "\n"
            } else {
                ""
            });
            write(self, item).put("\n");
        }
    }

    fn string_property(&mut self, before: &str, value: Option<Name>, after: &str) -> &mut Self {
        match value {
            Some(value) => self.put(before).string(value).put(after),
            None => self,
        }
    }

    pub(super) fn global(&mut self, global: Global, body: Option<&'a Body>) {
        let info = &self.module.globals[global];
        if let Some(function) = info.as_function() {
            return self.function(global, info, function, body.filter(|_| function.has_body));
        }
        self.global_name(global).put(" =");
        if info.is_declaration() && info.linkage == Linkage::External {
            self.put(" external");
        }
        self.linkage(info).put(" ");
        match info.thread_local {
            Some(TlsModel::GeneralDynamic) => self.put("thread_local "),
            Some(model) => self.put("thread_local(").put(model.keyword()).put(") "),
            None => self,
        };
        self.word(info.unnamed_address.map(UnnamedAddress::keyword));
        let (keyword, target) = match &info.kind {
            GlobalKind::Variable(variable) => return self.variable(info, variable),
            GlobalKind::Alias { target } => ("alias ", *target),
            _ => ("ifunc ", info.operands().next().expect("a resolver")),
        };
        self.put(keyword).ty(info.value_type).put(", ");
        // LLVM takes no type before an expression here.
        match self.module.interned(target) {
            Some(crate::ir::Constant::Expression(_)) => self.value(target),
            _ => self.typed(target),
        };
        self.string_property(", partition ", info.partition, "");
        self.attachments(", ", &info.attachments).put("\n");
    }

    /// Each word after a space.
    fn linkage(&mut self, info: &GlobalInfo) -> &mut Self {
        let is_implied = info.linkage.is_local()
            || info.visibility != Visibility::Default && info.linkage != Linkage::ExternWeak;
        let words = [
            (info.linkage != Linkage::External).then(|| info.linkage.keyword()),
            (info.dso_local && !is_implied).then_some("dso_local"),
            (info.visibility != Visibility::Default).then(|| info.visibility.keyword()),
            info.dll_storage.map(DllStorage::keyword),
        ];
        self.list(words.into_iter().flatten(), "", |it, word| {
            it.put(" ").put(word)
        })
    }

    fn variable(&mut self, info: &GlobalInfo, variable: &VariableInfo) {
        self.address_space("", info.pointer_type, " ");
        self.word(
            variable
                .externally_initialized
                .then_some("externally_initialized"),
        );
        self.put(if variable.is_constant {
            "constant "
        } else {
            "global "
        });
        match variable.initializer {
            Some(initializer) => self.typed(initializer),
            None => self.ty(info.value_type),
        };
        self.string_property(", code_model ", variable.code_model, "");
        for &mark in SanitizerMark::ALL {
            if variable.sanitizer_marks >> mark as u8 & 1 != 0 {
                self.put(", ").put(mark.keyword());
            }
        }
        self.placement(", ", info)
            .attachments(", ", &info.attachments);
        self.group(variable.attributes).put("\n");
    }

    /// The section, partition, comdat and alignment, each after `separator`.
    fn placement(&mut self, separator: &str, info: &GlobalInfo) -> &mut Self {
        for (keyword, name) in [("section ", info.section), ("partition ", info.partition)] {
            if name.is_some() {
                self.put(separator).string_property(keyword, name, "");
            }
        }
        if let Some(comdat) = info.comdat {
            let name = self.module.comdats[comdat].name;
            self.put(separator).put("comdat");
            if Some(name) != info.name {
                self.put("($").name(name).put(")");
            }
        }
        if let Some(align) = info.align {
            self.put(separator).put("align ").show(align.bytes());
        }
        self
    }

    fn function(
        &mut self,
        global: Global,
        info: &GlobalInfo,
        function: &FunctionInfo,
        body: Option<&'a Body>,
    ) {
        let module = self.module;
        let signature = module.types.signature(info.value_type);
        let attributes = &module.attributes[function.attributes];
        self.locals = body.map(|body| (body, LocalNames::new(module, body)));
        match body {
            Some(_) => self.put("define"),
            None => self.put("declare").attachments(" ", &info.attachments),
        };
        self.linkage(info).convention(function.convention);
        self.attributes(attributes.result).put(" ");
        self.ty(signature.result)
            .put(" ")
            .global_name(global)
            .put("(");
        let mut parameters = body.into_iter().flat_map(Body::parameters);
        self.list(
            signature.parameters.iter().enumerate(),
            ", ",
            |it, (index, &ty)| {
                it.ty(ty).attributes(attributes.parameter(index));
                match parameters.next() {
                    Some(parameter) => it.put(" ").value(parameter.into()),
                    None => it,
                }
            },
        );
        self.ellipsis(signature.variadic).put(")");
        if let Some(unnamed) = info.unnamed_address {
            self.put(" ").put(unnamed.keyword());
        }
        self.address_space(" ", info.pointer_type, "");
        self.group(attributes.function).placement(" ", info);
        self.string_property(" gc ", function.gc, "");
        for (keyword, value) in [
            (" prefix ", function.prefix),
            (" prologue ", function.prologue),
            (" personality ", function.personality),
        ] {
            self.list(value, "", |it, value| it.put(keyword).typed(value));
        }
        if let Some(body) = body {
            self.attachments(" ", &info.attachments).put(" {\n");
            self.blocks(body).put("}");
        }
        self.put("\n");
    }
}
