//! Variables, aliases, ifuncs and the headers of functions.

use rustc_hash::FxHashMap;

use super::attributes::{self, kinds};
use super::constants::Constants;
use super::metadata;
use super::rules::{self, Rule, require};
use crate::ir::{
    AttributeKind, AttributeSet, Constant, Convention, DllStorage, FunctionInfo, Global,
    GlobalInfo, GlobalKind, Intrinsic, Linkage, Module, Type, TypeData, Value, VariableInfo,
    Visibility,
};
use crate::store::BitSet;
use crate::text::type_name;

pub struct Globals<'a> {
    module: &'a Module,
    constants: Constants,
    /// The object that each alias comes down to, or `None` if it is faulty or being followed.
    aliased: FxHashMap<Global, Option<Global>>,
    deoptimize_convention: Option<Convention>,
    /// The function attributes whose strings have been checked.
    sound_strings: BitSet<AttributeSet>,
}

impl<'a> Globals<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self {
            module,
            constants: Constants::default(),
            aliased: FxHashMap::default(),
            deoptimize_convention: None,
            sound_strings: BitSet::default(),
        }
    }

    pub fn check(&mut self, global: Global) -> Rule {
        let module = self.module;
        let info = &module.globals[global];
        check_linkage(info)?;
        require!(
            module.types.is_pointer(info.pointer_type),
            "its address must be a pointer"
        );
        require!(info.value_type != Type::VOID, "it cannot be a `void`");
        for operand in info.operands() {
            require!(operand.is_constant(), "it can only hold constants");
            self.constants.check(module, operand)?;
        }
        // Those of a function may arrive with its body, and are checked with that.
        if !info.as_function().is_some_and(|it| it.has_body) {
            metadata::check_global_attachments(module, info)?;
        }
        match &info.kind {
            GlobalKind::Function(function) => self.check_function(info, function),
            GlobalKind::Variable(variable) => self.check_variable(global, info, variable),
            GlobalKind::Alias { target } => self.check_alias(info, *target),
            GlobalKind::Ifunc { resolver } => {
                let resolver = self.object_of(*resolver).map(|it| &module.globals[it]);
                let signature =
                    resolver.filter(|it| it.as_function().is_some() && !it.is_declaration());
                let signature = signature.and_then(|it| module.types.as_function(it.value_type));
                require!(
                    signature.is_some_and(|it| module.types.is_pointer(it.result)),
                    "a resolver must be a defined function that returns a pointer"
                );
                Ok(())
            }
        }
    }

    fn check_function(&mut self, info: &GlobalInfo, function: &FunctionInfo) -> Rule {
        use AttributeKind::*;
        let module = self.module;
        let signature = module
            .types
            .as_function(info.value_type)
            .ok_or("it needs a function type")?;
        rules::check_type(module, &module.types[info.value_type])?;
        let list = &module.attributes[function.attributes];
        let own = attributes::check_function_set(module, list.function, &signature.parameters)?;
        if !self.sound_strings.contains(list.function) {
            attributes::check_strings(module, list.function)?;
            self.sound_strings.insert(list.function);
        }
        let parameters = signature.parameters.iter().copied();
        let passed = attributes::check_list(module, list, signature, parameters)?;
        require!(own & kinds(&[Builtin]) == 0, "only a call can be `builtin`");
        require!(
            passed & kinds(&[ElementType]) == 0,
            "only a call can have `elementtype`"
        );
        require!(
            passed & kinds(&[StructRet]) == 0 || signature.result == Type::VOID,
            "a function with an `sret` parameter must return `void`"
        );
        require!(
            own & kinds(&[JumpTable]) == 0 || info.unnamed_address.is_some(),
            "`jumptable` needs `unnamed_addr`"
        );
        require!(
            function.has_body || function.personality.is_none(),
            "a declaration cannot have a `personality`"
        );
        require!(
            function.convention != Convention::X86_INTERRUPT
                || signature.parameters.is_empty()
                || module.attributes.has(list.parameter(0), ByVal),
            "the first parameter of an interrupt handler must be `byval`"
        );
        let is_fixed = matches!(function.convention, Convention::FAST | Convention::COLD);
        require!(
            !(is_fixed && signature.variadic),
            "its calling convention cannot be variadic"
        );

        let Some(intrinsic) = function.intrinsic else {
            require!(
                passed & kinds(&[ImmArg]) == 0,
                "`immarg` is only for intrinsics"
            );
            let is_special = |ty: &&Type| matches!(**ty, Type::TOKEN | Type::METADATA | Type::AMX);
            let special = signature
                .parameters
                .iter()
                .chain([&signature.result])
                .find(is_special);
            return special.map_or(Ok(()), |&ty| {
                Err(format!(
                    "only an intrinsic can take or give a `{}`",
                    type_name(module, ty)
                ))
            });
        };
        require!(!function.has_body, "an intrinsic cannot have a body");
        if intrinsic == Intrinsic::Deoptimize {
            let first = *self
                .deoptimize_convention
                .get_or_insert(function.convention);
            require!(
                first == function.convention,
                "all its overloads must share a calling convention"
            );
        }
        Ok(())
    }

    fn check_variable(&self, global: Global, info: &GlobalInfo, variable: &VariableInfo) -> Rule {
        let (module, ty) = (self.module, info.value_type);
        let name = || type_name(module, ty);
        let is_storable = match module.types[ty] {
            _ if is_scalable(module, ty) => false,
            TypeData::Opaque(_) | TypeData::Array { .. } | TypeData::Struct { .. }
                if variable.initializer.is_none() =>
            {
                true
            }
            TypeData::Target { .. } => true,
            TypeData::Amx => false,
            _ => module.types.layout(ty).is_some(),
        };
        require!(is_storable, "a variable cannot be a `{}`", name());
        let fits = variable
            .initializer
            .is_none_or(|it| module.constant_type(it) == ty);
        require!(fits, "its initializer must be a `{}`", name());
        let is_model =
            |it| ["tiny", "small", "kernel", "medium", "large"].contains(&&*module.names.text(it));
        require!(
            variable.code_model.is_none_or(is_model),
            "there is no such code model"
        );
        if info.linkage == Linkage::Common {
            let is_zero = variable.initializer.is_some_and(|it| module.is_zero(it));
            require!(
                is_zero && !variable.is_constant && info.comdat.is_none(),
                "a `common` variable must be zero, writable and in no comdat"
            );
        }
        let element = match module.types[ty] {
            TypeData::Array { element, .. } => Some(element),
            _ => None,
        };
        let is_appending = info.linkage == Linkage::Appending;
        require!(
            !is_appending || element.is_some(),
            "only an array can be `appending`"
        );
        let is_list = is_appending || variable.initializer.is_none();
        match module.symbol(global) {
            b"llvm.global_ctors" | b"llvm.global_dtors" => {
                let is_entry = |entry| match &module.types[entry] {
                    TypeData::Struct { fields, .. } => {
                        fields.len() == 3
                            && fields[..2] == [Type::I32, Type::PTR]
                            && module.types.is_pointer(fields[2])
                    }
                    _ => false,
                };
                require!(
                    is_list && element.is_some_and(is_entry),
                    "it must be an `appending` array of `{{ i32, ptr, ptr }}`"
                );
            }
            b"llvm.used" | b"llvm.compiler.used" => {
                let is_named = |&it: &Value| {
                    base_of(module, it).is_some_and(|it| module.globals[it].name.is_some())
                };
                let has_globals = match variable.initializer.and_then(|it| module.interned(it)) {
                    Some(Constant::Aggregate { members, .. }) => members.iter().all(is_named),
                    Some(_) => module.types.member_count(ty) == Some(0),
                    None => true,
                };
                require!(
                    is_list && has_globals,
                    "it must be an `appending` array of named globals"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn check_alias(&mut self, info: &GlobalInfo, target: Value) -> Rule {
        let module = self.module;
        require!(
            module.constant_type(target) == info.pointer_type,
            "it must have its target's type"
        );
        let is_expression = matches!(module.interned(target), Some(Constant::Expression(_)));
        require!(
            is_expression || target.as_global().is_some(),
            "it must stand for a global"
        );
        let Some(base) = base_of(module, target).map(|it| &module.globals[it]) else {
            return Ok(());
        };
        let is_external = |it: &GlobalInfo| it.linkage == Linkage::AvailableExternally;
        require!(
            !base.is_declaration() && is_external(base) == is_external(info),
            "an alias must stand for a definition, `available_externally` exactly if it is"
        );
        require!(
            !matches!(base.kind, GlobalKind::Alias { .. }) || !base.linkage.is_interposable(),
            "an alias cannot stand for one that the linker may replace"
        );
        require!(
            self.object_of(target).is_some(),
            "it stands for itself, or for a faulty alias"
        );
        Ok(())
    }

    /// Follows aliases to their end. Each is followed once, however long the chain.
    fn object_of(&mut self, value: Value) -> Option<Global> {
        let (module, mut chain) = (self.module, Vec::new());
        let mut global = base_of(module, value)?;
        let end = loop {
            let GlobalKind::Alias { target } = module.globals[global].kind else {
                break Some(global);
            };
            if let Some(&known) = self.aliased.get(&global) {
                break known;
            }
            self.aliased.insert(global, None);
            chain.push(global);
            match base_of(module, target) {
                Some(next) => global = next,
                None => break Some(global),
            }
        };
        self.aliased
            .extend(chain.into_iter().map(|alias| (alias, end)));
        end
    }
}

/// Looks through first members only, since a struct may not mix scalable and fixed ones.
fn is_scalable(module: &Module, ty: Type) -> bool {
    let mut nested = std::iter::successors(Some(ty), |&ty| module.types.member(ty, 0));
    nested.any(|ty| module.types.is_scalable(ty))
}

/// The global that an address is computed from.
fn base_of(module: &Module, mut value: Value) -> Option<Global> {
    while let Some(Constant::Expression(expression)) = module.interned(value) {
        value = *expression.operands.first()?;
    }
    value.as_global()
}

fn check_linkage(info: &GlobalInfo) -> Rule {
    use Linkage::*;
    let linkage = info.linkage.keyword();
    if info.is_declaration() {
        require!(
            matches!(info.linkage, External | ExternWeak),
            "a declaration cannot be `{linkage}`"
        );
        require!(info.comdat.is_none(), "a declaration cannot be in a comdat");
    } else {
        let is_valid = match info.linkage {
            ExternWeak => false,
            Common | Appending => info.as_variable().is_some(),
            _ => true,
        };
        require!(is_valid, "this kind of definition cannot be `{linkage}`");
    }
    require!(
        !info.linkage.is_local()
            || info.visibility == Visibility::Default && info.dll_storage.is_none(),
        "a `{linkage}` symbol can have no visibility and no DLL storage"
    );
    match info.dll_storage {
        Some(DllStorage::Import) => {
            let is_elsewhere = info.is_declaration() || info.linkage == AvailableExternally;
            require!(
                is_elsewhere && !info.is_dso_local(),
                "`dllimport` is for a symbol of another library"
            );
        }
        Some(DllStorage::Export) => {
            require!(
                info.visibility != Visibility::Hidden,
                "`dllexport` cannot be `hidden`"
            );
        }
        None => {}
    }
    Ok(())
}
