//! Lowers the coroutines of C++20, which a front end writes as one function with `llvm.coro.*` calls.
//!
//! A handle points to a frame that starts with two function pointers, to resume and to destroy.
//! The first is null once the coroutine is done. The promise follows them. Other compilers' code
//! relies on that much; the rest of the frame is private.
//!
//! Ensures: no call to an intrinsic of the switched-resume kind is left.
//! Cost: linear in the program.

mod frame;
mod split;

use sheaf_core::Result;
use sheaf_core::ir::{
    Align, AttributeList, Body, Builder, Call, Convention, FunctionInfo, Global, GlobalInfo,
    GlobalKind, Inst, Intrinsic, Linkage, Module, Predicate, Program, Type, Value,
};

use crate::Options;
use crate::devirt::{add_global, private_constant};

const WORD: Align = Align::of(8);
const RESUME_OFFSET: i64 = 0;
const DESTROY_OFFSET: i64 = 8;
const HEADER_BYTES: u64 = 16;

pub fn applies(module: &Module) -> bool {
    const ENTRY_POINTS: [&str; 7] = [
        "llvm.coro.id",
        "llvm.coro.resume",
        "llvm.coro.destroy",
        "llvm.coro.subfn.addr",
        "llvm.coro.done",
        "llvm.coro.promise",
        "llvm.coro.noop",
    ];
    module.globals.declares(Intrinsic::Other)
        && ENTRY_POINTS
            .iter()
            .any(|it| module.find_global(it).is_some())
}

pub fn run(program: &mut Program, _: &Options) -> Result<()> {
    let mut idle_frame = None;
    for function in Vec::from_iter(program.module.globals.defined_functions()) {
        let Some(mut body) = program.bodies.take(function) else {
            continue;
        };
        if idle_frame.is_none() && !calls(&program.module, &body, "noop").is_empty() {
            idle_frame = Some(define_idle_frame(program));
        }
        lower_handles(&program.module, &mut body, idle_frame);
        if !calls(&program.module, &body, "id").is_empty() {
            split::run(program, &mut body)?;
        }
        program.bodies.insert(body);
    }
    Ok(())
}

/// What follows `llvm.coro.` in the name of the intrinsic that `inst` calls.
fn operation<'a>(module: &'a Module, body: &Body, inst: Inst) -> Option<&'a str> {
    if module.intrinsic(body, inst)? != Intrinsic::Other {
        return None;
    }
    let symbol = module.symbol(module.direct_callee(body, inst)?);
    str::from_utf8(symbol.strip_prefix(b"llvm.coro.")?).ok()
}

fn calls(module: &Module, body: &Body, name: &str) -> Vec<Inst> {
    let is_wanted = |&inst: &Inst| operation(module, body, inst) == Some(name);
    body.all_insts().filter(is_wanted).collect()
}

/// A call of either function in a frame's header.
fn continuation(module: &Module) -> Call {
    let ty = module.types.function(Type::VOID, &[Type::PTR], false);
    Call::new(ty, Convention::C, AttributeList::EMPTY)
}

/// Adds a function that fits a frame's header.
fn add_continuation(module: &mut Module, name: &[u8], mut function: FunctionInfo) -> Global {
    function.has_body = true;
    let ty = continuation(module).function_type;
    let mut info = GlobalInfo::new(None, ty, GlobalKind::Function(function));
    info.linkage = Linkage::Internal;
    add_global(module, name, info)
}

/// The frame of the coroutine that does nothing.
fn define_idle_frame(Program { module, bodies }: &mut Program) -> Global {
    let function = add_continuation(module, b"coroutine.idle", FunctionInfo::default());
    let mut body = Body::new(function, &[Type::PTR]);
    let entry = body.append_block();
    Builder::at_end(module, &mut body, entry).ret(None);
    bodies.insert(body);
    let ty = module.types.tuple(&[Type::PTR; 2]);
    let info = private_constant(module, module.aggregate(ty, &[function.into(); 2]));
    add_global(module, b"coroutine.idle.frame", info)
}

/// Lowers what any function may do with a handle.
fn lower_handles(module: &Module, body: &mut Body, idle_frame: Option<Global>) {
    let found = |inst| Some((inst, operation(module, body, inst)?));
    for (call, name) in Vec::from_iter(body.all_insts().filter_map(found)) {
        let arguments = body.arguments(call).to_vec();
        let mut out = Builder::before(module, body, call);
        let result = match (name, &arguments[..], idle_frame) {
            ("resume" | "destroy", &[handle], _) => {
                let offset = match name {
                    "resume" => RESUME_OFFSET,
                    _ => DESTROY_OFFSET,
                };
                let address = out.offset(handle, offset);
                let callee = out.load(Type::PTR, address, WORD);
                body.redirect_call(call, continuation(module), callee, &[handle]);
                continue;
            }
            ("subfn.addr", &[handle, index], _) => {
                let address = match module.as_unsigned(index) {
                    Some(0) => out.offset(handle, RESUME_OFFSET),
                    Some(1) => out.offset(handle, DESTROY_OFFSET),
                    _ => continue,
                };
                out.load(Type::PTR, address, WORD)
            }
            ("done", &[handle], _) => {
                let resume = out.load(Type::PTR, handle, WORD);
                out.compare(Predicate::Eq, resume, module.zero(Type::PTR))
            }
            ("promise", &[pointer, align, is_from_promise], _) => {
                let Some(align) = module.as_unsigned(align) else {
                    continue;
                };
                let offset = HEADER_BYTES.max(align) as i64;
                let is_backwards = is_from_promise == Value::TRUE;
                out.offset(pointer, if is_backwards { -offset } else { offset })
            }
            ("noop", [], Some(frame)) => frame.into(),
            _ => continue,
        };
        body.replace(call, result);
    }
    body.sweep();
}
