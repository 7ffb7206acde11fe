//! Calls, and the operations that carry deoptimization state.

use sheaf_core::ir::{self, BundleView, Call, Detail, Inst, Intrinsic, Name, Opcode};

use super::function::{Checked, State};
use super::{Block, FunctionBuilder, Signature, Symbol, Type, Value};

/// What a call calls. A [`Symbol`] converts to it.
#[derive(Clone, Copy, Debug)]
pub enum Callee<'a> {
    /// A function of the module.
    Direct(Symbol),
    /// The function that a pointer points to.
    Indirect(Value, &'a Signature),
}

impl From<Symbol> for Callee<'_> {
    fn from(symbol: Symbol) -> Self {
        Self::Direct(symbol)
    }
}

impl FunctionBuilder<'_> {
    /// Calls a function. The result of one that gives none must not be used.
    #[track_caller]
    pub fn call<'c>(&self, callee: impl Into<Callee<'c>>, arguments: &[Value]) -> Value {
        self.any_call(callee.into(), arguments, None, &[])
    }

    /// A call during which the runtime may deoptimize this frame. It finds `state` in the call's
    /// stack map record, after the state of any caller that this function was inlined into.
    #[track_caller]
    pub fn call_with_state<'c>(
        &self,
        callee: impl Into<Callee<'c>>,
        arguments: &[Value],
        state: &[Value],
    ) -> Value {
        self.any_call(callee.into(), arguments, Some(state), &[])
    }

    /// Ends the block with a call that returns to `normal` and unwinds to `pad`.
    #[track_caller]
    pub fn invoke<'c>(
        &self,
        callee: impl Into<Callee<'c>>,
        arguments: &[Value],
        state: Option<&[Value]>,
        normal: Block,
        pad: Block,
    ) -> Value {
        self.any_call(callee.into(), arguments, state, &[normal, pad])
    }

    /// Calls one of LLVM's intrinsics by its full name, such as `llvm.sqrt.f64`.
    #[track_caller]
    pub fn intrinsic(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let call = self.attempt(|state| {
            let (module, arguments) = (state.module, state.values(arguments)?);
            Intrinsic::from_symbol(name.as_bytes()).ok_or("the name must start with `llvm.`")?;
            let types = Vec::from_iter(arguments.iter().map(|&it| state.type_of(it)));
            let ty = module
                .types
                .function(result.lower_result(module)?, &types, false);
            let function = module.declare_function(name, ty);
            if module.globals[function].value_type != ty {
                return Err("the intrinsic was called with other types before");
            }
            let call = state.here()?.call(function, &arguments);
            Ok(state.result_of(call))
        });
        self.wrap(call.flatten())
    }

    /// Goes on if `condition` holds, and otherwise does as [`deoptimize`](Self::deoptimize). The
    /// optimizer may let it fail early, to save later guards.
    #[track_caller]
    pub fn guard(&self, condition: Value, state: &[Value]) {
        self.attempt(|builder| {
            let module = builder.module;
            let ty = module.types.function(ir::Type::VOID, &[ir::Type::I1], true);
            let guard = module.declare_intrinsic(Intrinsic::Guard, &[], ty);
            builder.call(builder.direct(guard)?, &[condition], Some(state), &[])
        });
    }

    /// Ends the block by leaving the function for the strategy's deoptimization routine, which finds
    /// `state` in the stack map record.
    #[track_caller]
    pub fn deoptimize(&self, state: &[Value]) {
        self.attempt(|builder| {
            let module = builder.module;
            let own_type = module.globals[builder.body.function()].value_type;
            let result = module.types.signature(own_type).result;
            let ty = module.types.function(result, &[], true);
            let exit = module.declare_intrinsic(Intrinsic::Deoptimize, &[result], ty);
            let call = builder.call(builder.direct(exit)?, &[], Some(state), &[])?;
            let result = builder.result_of(call);
            Ok(builder.here()?.ret(result))
        });
    }

    #[track_caller]
    fn any_call(
        &self,
        callee: Callee<'_>,
        arguments: &[Value],
        state: Option<&[Value]>,
        successors: &[Block],
    ) -> Value {
        let result = self.attempt(|builder| {
            let target = match callee {
                Callee::Direct(symbol) => builder.direct(builder.global(symbol)?)?,
                Callee::Indirect(pointer, signature) => {
                    (builder.value(pointer)?, signature.lower(builder.module)?)
                }
            };
            let call = builder.call(target, arguments, state, successors)?;
            Ok(builder.result_of(call))
        });
        self.wrap(result.flatten())
    }
}

impl State<'_> {
    fn direct(&self, function: ir::Global) -> Checked<(ir::Value, Call)> {
        let info = self.module.globals[function].as_function();
        info.ok_or("the symbol is no function")?;
        Ok((function.into(), Call::to(self.module, function)))
    }

    fn call(
        &mut self,
        (callee, call): (ir::Value, Call),
        arguments: &[Value],
        state: Option<&[Value]>,
        successors: &[Block],
    ) -> Checked<Inst> {
        let arguments = self.values(arguments)?;
        let state = state.map(|state| self.values(state)).transpose()?;
        let bundle = state.as_deref().map(|operands| BundleView {
            tag: Name::DEOPT,
            operands,
        });
        let successors = successors.iter().map(|&block| self.block(block));
        let successors = successors.collect::<Checked<Vec<_>>>()?;
        let opcode = match successors.is_empty() {
            true => Opcode::Call,
            false => Opcode::Invoke,
        };
        let result = self.module.types.signature(call.function_type).result;
        let inst = self.here()?.emit(opcode, result, &[], Detail::None);
        let bundles = bundle.as_slice();
        (self.body).set_call(inst, call, callee, &arguments, bundles, &successors);
        Ok(inst)
    }

    fn result_of(&self, call: Inst) -> Option<ir::Value> {
        (self.body.ty(call) != ir::Type::VOID).then(|| call.into())
    }
}
