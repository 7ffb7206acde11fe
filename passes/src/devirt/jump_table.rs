//! Gives functions addresses in a known order: entries of a table of jumps stand for them wherever
//! their address is taken. Direct calls, `no_cfi` and `llvm.used` still mean the function itself.
//!
//! The table is a constant in a text section, so no assembler is needed for it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sheaf_core::ir::{
    Align, Constant, Detail, Expression, Flags, Global, GlobalInfo, GlobalKind, Linkage, Module,
    Opcode, Program, Type, Value, Visibility,
};
use sheaf_core::{Error, Result};

use super::members::Member;
use super::{add_global, address, byte_array, free_name, packed, private_constant};

const END_BRANCH: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const JUMP: u8 = 0xe9;
const TRAP: u8 = 0xcc;

/// Makes a table for each group, and returns the entry of each function.
pub fn build(program: &mut Program, groups: &[Vec<Global>]) -> Result<Vec<(Global, Member)>> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let module = &mut program.module;
    let mut entries = Vec::new();
    for group in groups {
        entries.extend(define_table(module, group)?);
    }
    let as_value = |&(function, entry): &(Global, Member)| {
        (function.into(), address(module, entry.global, entry.offset))
    };
    let mut substitution = Substitution(entries.iter().map(as_value).collect());
    substitution.apply(program);
    for &(function, entry) in &entries {
        export_entry(&mut program.module, function, entry);
    }
    Ok(entries)
}

fn define_table(module: &mut Module, functions: &[Global]) -> Result<Vec<(Global, Member)>> {
    let is_weak = |&&it: &&Global| module.globals[it].linkage == Linkage::ExternWeak;
    if let Some(&weak) = functions.iter().find(is_weak) {
        let name = module.display_global(weak);
        let message = format!("{name} may be null, so it cannot have an entry in a jump table");
        return Err(Error::unsupported(module.globals[weak].origin, message));
    }
    let is_guarded = module
        .flag("cf-protection-branch")
        .is_some_and(|it| it != 0);
    let head = [if is_guarded { END_BRANCH } else { &[] }, &[JUMP]].concat();
    let jump_end = head.len() + size_of::<i32>();
    let size = jump_end.next_power_of_two();

    let info = GlobalInfo {
        align: Some(Align::of(size as u64)),
        section: Some(module.names.intern(".text.jump_table")),
        ..private_constant(module, Value::FALSE)
    };
    let global = add_global(module, b"jump_table", info);
    let entries = (0..).step_by(size).map(|offset| Member { global, offset });
    let entries: Vec<_> = functions.iter().copied().zip(entries).collect();

    let [head, tail] = [head, vec![TRAP; size - jump_end]].map(|it| byte_array(module, &it));
    let code = |&(function, entry): &(Global, Member)| {
        let target = module.intern(Constant::DsoLocalEquivalent(function));
        let next = address(module, global, entry.offset + jump_end as u64);
        let ends = [target, next].map(|it| expression(module, Opcode::PtrToInt, Type::I64, &[it]));
        let distance = expression(module, Opcode::Sub, Type::I64, &ends);
        [
            head,
            expression(module, Opcode::Trunc, Type::I32, &[distance]),
            tail,
        ]
    };
    let contents = packed(module, &Vec::from_iter(entries.iter().flat_map(code)));
    let GlobalInfo {
        kind, value_type, ..
    } = private_constant(module, contents);
    let table = &mut module.globals[global];
    (table.kind, table.value_type) = (kind, value_type);
    Ok(entries)
}

fn expression(module: &Module, opcode: Opcode, ty: Type, operands: &[Value]) -> Value {
    module.intern(Constant::Expression(Arc::new(Expression {
        opcode,
        ty,
        detail: Detail::None,
        flags: Flags::empty(),
        operands: operands.into(),
        in_range: None,
    })))
}

/// Hands a function's symbol to its entry, so that other objects take the same address for it.
fn export_entry(module: &mut Module, function: Global, entry: Member) {
    let info = &module.globals[function];
    let asked = module.names.find("cfi-canonical-jump-table");
    let is_canonical = module.flag("CFI Canonical Jump Tables") != Some(0)
        || asked.is_some_and(|key| {
            module
                .attributes
                .string(module.function_attributes(function), key)
                .is_some()
        });
    let is_exported = !info.is_declaration()
        && !info.linkage.is_local()
        && info.linkage != Linkage::AvailableExternally;
    let Some(name) = info.name.filter(|_| is_exported && is_canonical) else {
        return;
    };
    let target = address(module, entry.global, entry.offset);
    let alias = GlobalInfo {
        linkage: info.linkage,
        visibility: info.visibility,
        dso_local: info.dso_local,
        ..GlobalInfo::new(Some(name), info.value_type, GlobalKind::Alias { target })
    };
    let renamed = free_name(module, &[&module.names[name], b".cfi".as_slice()].concat());
    module
        .globals
        .rename(&module.names, function, Some(renamed));
    let info = &mut module.globals[function];
    (info.visibility, info.dll_storage, info.comdat) = (Visibility::Hidden, None, None);
    (module.globals.add(&module.names, alias)).expect("the name was just freed");
}

/// What each constant becomes. It starts with the functions, and remembers the constants around them.
struct Substitution(FxHashMap<Value, Value>);

impl Substitution {
    fn apply(&mut self, program: &mut Program) {
        let Program { module, bodies } = program;
        for global in module.globals.in_order(&module.names) {
            let is_list = matches!(module.symbol(global), b"llvm.used" | b"llvm.compiler.used");
            let mut kind = module.globals[global].kind.clone();
            let value = match &mut kind {
                GlobalKind::Variable(variable) if !is_list => variable.initializer.as_mut(),
                GlobalKind::Alias { target } => Some(target),
                _ => None,
            };
            if let Some(value) = value {
                *value = self.map(module, *value);
                module.globals[global].kind = kind;
            }
        }
        for body in bodies.iter_mut() {
            for inst in Vec::from_iter(body.all_insts()) {
                let callees = usize::from(body.opcode(inst).is_call());
                for operand in &mut body.operands_mut(inst)[callees..] {
                    *operand = self.map(module, *operand);
                }
            }
        }
    }

    fn map(&mut self, module: &Module, value: Value) -> Value {
        if let Some(&mapped) = self.0.get(&value) {
            return mapped;
        }
        let mut map_all =
            |parts: &[Value]| Vec::from_iter(parts.iter().map(|&it| self.map(module, it)));
        let mapped = match module.interned(value) {
            Some(Constant::Aggregate { ty, members }) => module.aggregate(*ty, &map_all(members)),
            Some(Constant::Expression(it)) => {
                module.intern(Constant::Expression(Arc::new(Expression {
                    operands: map_all(&it.operands).into(),
                    ..(**it).clone()
                })))
            }
            _ => return value,
        };
        *self.0.entry(value).or_insert(mapped)
    }
}
