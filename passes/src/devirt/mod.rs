//! Virtual calls and type tests: `wholeprogramdevirt`, `lowertypetests` and `resolve-type-tests`.
//!
//! `!type` metadata makes an address within a global a *member* of a type id, and `llvm.type.test`
//! asks whether a pointer is one. A front end states that a virtual table is a member before it
//! calls through it. Where all members are known, so is every function that such a call may reach.

mod calls;
mod constants;
mod funnel;
mod jump_table;
mod layout;
mod lower;
mod members;
mod sites;
mod whole_program;

use sheaf_core::ir::{
    Attachment, Body, Constant, Global, GlobalInfo, GlobalKind, Inst, Intrinsic, Linkage, Module,
    Name, Node, Program, Type, TypeData, Value, VariableInfo,
};
use sheaf_core::{Error, ErrorKind, Result};

use self::members::{TypeId, World};
use crate::{Options, fold};

/// The settings of these passes. Each stands for an option of `opt`.
#[derive(Clone, Debug)]
pub struct DevirtOptions {
    /// Nothing outside the module derives from its classes, or calls through their tables.
    pub whole_program: bool,
    /// The most tables that a branch funnel chooses among.
    pub funnel_threshold: usize,
    pub check: DevirtCheck,
    /// Whether a function that never gets past its first block still counts as a target.
    pub keep_unreachable: bool,
    /// Calls that may reach a function whose name matches one of these stay as they are.
    pub skip: Vec<glob::Pattern>,
    /// Has `lowertypetests` remove type tests instead of lowering them.
    pub drop_tests: DroppedTests,
}

impl Default for DevirtOptions {
    fn default() -> Self {
        Self {
            whole_program: false,
            funnel_threshold: 10,
            check: DevirtCheck::None,
            keep_unreachable: true,
            skip: Vec::new(),
            drop_tests: DroppedTests::None,
        }
    }
}

sheaf_core::keywords! {
    /// What a call that was made direct does when the table holds another function after all.
    pub enum DevirtCheck {
        None "none",
        Trap "trap",
        Fallback "fallback",
    }
}

sheaf_core::keywords! {
    pub enum DroppedTests {
        None "none",
        /// Those that are only assumed.
        Assumed "assume",
        All "all",
    }
}

/// `wholeprogramdevirt`.
pub fn devirtualize(program: &mut Program, options: &Options) -> Result<()> {
    let world = match options.devirt.whole_program {
        true => World::Whole,
        false => World::LinkageUnit,
    };
    whole_program::run(program, &options.devirt, world);
    Ok(())
}

/// `lowertypetests`.
pub fn lower_type_tests(program: &mut Program, options: &Options) -> Result<()> {
    let dropped = options.devirt.drop_tests;
    lower::drop_tests(program, dropped == DroppedTests::All);
    match dropped {
        DroppedTests::None => lower::run(program),
        _ => Ok(()),
    }
}

/// `resolve-type-tests`: leaves no type intrinsic for the back end. Unless it is told otherwise,
/// it takes the module to be one of several, so that only its unnamed type ids are closed.
pub fn resolve(program: &mut Program, options: &Options) -> Result<()> {
    let world = match options.devirt.whole_program {
        true => World::Whole,
        false => World::Local,
    };
    whole_program::run(program, &options.devirt, world);
    lower::drop_tests(program, false);
    if world == World::Local {
        let module = &program.module;
        (program.bodies.iter()).try_for_each(|body| refuse_open_tests(module, body))?;
    }
    lower::run(program)
}

/// Whether [`resolve`] may have anything to do.
pub fn needs_resolving(module: &Module) -> bool {
    has_type_intrinsics(module) || module.globals.declares(Intrinsic::BranchFunnel)
}

fn has_type_intrinsics(module: &Module) -> bool {
    use Intrinsic::*;
    [
        TypeTest,
        PublicTypeTest,
        TypeCheckedLoad,
        TypeCheckedLoadRelative,
    ]
    .into_iter()
    .any(|it| module.globals.declares(it))
}

fn refuse_open_tests(module: &Module, body: &Body) -> Result<()> {
    let is_open = |&inst: &Inst| {
        module.intrinsic(body, inst) == Some(Intrinsic::TypeTest)
            && !TypeId::of_argument(module, body.arguments(inst)[1]).is_local()
    };
    let Some(test) = body.all_insts().find(is_open) else {
        return Ok(());
    };
    let message = "the outcome of this `llvm.type.test` depends on the whole program; if this \
                   module is all of it, pass `--whole-program-visibility` or run `lowertypetests`";
    Err(Error::in_body(
        ErrorKind::Unsupported,
        module,
        body,
        Some(test),
        message,
    ))
}

/// `stem`, or else a name that starts with it, which no global has.
fn free_name(module: &Module, stem: &[u8]) -> Name {
    let numbered =
        (module.globals.bound()..).map(|it| [stem, format!(".{it}").as_bytes()].concat());
    let mut names = std::iter::once(stem.to_vec()).chain(numbered);
    let free = names.find(|name| module.find_global(name).is_none());
    module.names.intern(free.expect("the names are endless"))
}

pub(crate) fn add_global(module: &mut Module, stem: &[u8], info: GlobalInfo) -> Global {
    let name = Some(free_name(module, stem));
    let added = module
        .globals
        .add(&module.names, GlobalInfo { name, ..info });
    added.expect("the name is free")
}

/// A private constant, still without a name.
pub(crate) fn private_constant(module: &Module, initializer: Value) -> GlobalInfo {
    let variable = VariableInfo {
        initializer: Some(initializer),
        is_constant: true,
        ..VariableInfo::default()
    };
    let ty = module.constant_type(initializer);
    GlobalInfo {
        linkage: Linkage::Private,
        ..GlobalInfo::new(None, ty, GlobalKind::Variable(variable))
    }
}

/// A struct of constants, without padding.
fn packed(module: &Module, members: &[Value]) -> Value {
    let ty = module.types.intern(TypeData::Struct {
        name: None,
        packed: true,
        fields: members.iter().map(|&it| module.constant_type(it)).collect(),
    });
    module.aggregate(ty, members)
}

fn byte_array(module: &Module, bytes: &[u8]) -> Value {
    let ty = module.types.array(Type::I8, bytes.len() as u64);
    let bytes = bytes.into();
    module.intern(Constant::Data { ty, bytes })
}

/// `offset` bytes past a global that is not thread-local.
fn address(module: &Module, global: Global, offset: u64) -> Value {
    fold::offset_address(module, global.into(), offset as i64).expect("a constant address")
}

/// Turns a variable into an alias of the place in `host` to which its contents were copied. Its
/// uses need no change, and `host` takes over its memberships.
fn move_into(module: &mut Module, variable: Global, host: Global, offset: u64) {
    let target = address(module, host, offset);
    let info = &mut module.globals[variable];
    info.kind = GlobalKind::Alias { target };
    (info.align, info.section, info.comdat) = (None, None, None);
    if info.linkage == Linkage::Common {
        info.linkage = Linkage::Weak;
    }
    for attachment in std::mem::take(&mut *info.attachments) {
        if let Some((id, start)) = members::parse(module, attachment) {
            let start = module.int(Type::I64, start.wrapping_add(offset) as i64);
            let start = module.metadata.add(Node::Constant(start));
            module.globals[host].attachments.push(Attachment {
                kind: Name::TYPE,
                node: module.metadata.tuple([start, id]),
            });
        }
    }
}
