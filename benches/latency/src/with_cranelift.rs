use cranelift::codegen::Context;
use cranelift::codegen::isa::OwnedTargetIsa;
use cranelift::jit::{JITBuilder, JITModule};
use cranelift::module::{Linkage, Module, default_libcall_names};
use cranelift::prelude::types::I64;
use cranelift::prelude::*;

use crate::{Code, Compiler, Operator, Step, VARIABLES};

/// Keeps what Cranelift lets its users reuse from one function to the next.
pub struct Cranelift {
    isa: OwnedTargetIsa,
    context: Context,
    builder_context: FunctionBuilderContext,
}

impl Cranelift {
    pub fn new() -> Self {
        let mut flags = settings::builder();
        flags.set("opt_level", "speed").unwrap();
        flags.set("enable_verifier", "false").unwrap();
        let isa = cranelift::native::builder().unwrap();
        Self {
            isa: isa.finish(settings::Flags::new(flags)).unwrap(),
            context: Context::new(),
            builder_context: FunctionBuilderContext::new(),
        }
    }
}

impl Compiler for Cranelift {
    fn with_code<T>(&mut self, steps: &[Step], run: impl FnOnce(Code) -> T) -> T {
        let builder = JITBuilder::with_isa(self.isa.clone(), default_libcall_names());
        let mut module = JITModule::new(builder);
        module.clear_context(&mut self.context);
        let signature = &mut self.context.func.signature;
        signature.params.extend([AbiParam::new(I64); 2]);
        signature.returns.push(AbiParam::new(I64));
        let function = module
            .declare_function("mix", Linkage::Export, signature)
            .unwrap();
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        build(&mut builder, steps);
        builder.finalize(self.isa.frontend_config());
        module.define_function(function, &mut self.context).unwrap();
        module.finalize_definitions().unwrap();
        let address = module.get_finalized_function(function);
        // SAFETY: this is its signature, and the code is not used once it is freed.
        unsafe {
            let result = run(std::mem::transmute::<*const u8, Code>(address));
            module.free_memory();
            result
        }
    }
}

fn build(b: &mut FunctionBuilder, steps: &[Step]) {
    let [entry, top, done] = [(); 3].map(|()| b.create_block());
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.seal_block(entry);
    let (memory, rounds) = (b.block_params(entry)[0], b.block_params(entry)[1]);
    let flags = MemFlagsData::trusted();
    let load =
        |b: &mut FunctionBuilder, word: usize| b.ins().load(I64, flags, memory, 8 * word as i32);
    let v: [_; VARIABLES] = std::array::from_fn(|index| {
        let (variable, initial) = (b.declare_var(I64), b.ins().iconst(I64, index as i64));
        b.def_var(variable, initial);
        variable
    });
    let count = b.declare_var(I64);
    b.def_var(count, rounds);
    b.ins().jump(top, &[]);
    b.switch_to_block(top);
    for &step in steps {
        match step {
            Step::Combine(operator, to, from) => {
                let (left, right) = (b.use_var(v[to]), b.use_var(v[from]));
                let result = match operator {
                    Operator::Add => b.ins().iadd(left, right),
                    Operator::Sub => b.ins().isub(left, right),
                    Operator::Xor => b.ins().bxor(left, right),
                };
                b.def_var(v[to], result);
            }
            Step::Load(to, word) => {
                let old = b.use_var(v[to]);
                let (scaled, loaded) = (b.ins().imul_imm_s(old, 0x9e37_79b1), load(b, word));
                let sum = b.ins().iadd(scaled, loaded);
                b.def_var(v[to], sum);
            }
            Step::Store(from, word) => {
                let value = b.use_var(v[from]);
                let shifted = b.ins().ushr_imm_s(value, 7);
                b.ins().store(flags, shifted, memory, 8 * word as i32);
            }
            Step::Sometimes(test, to, word) => {
                let (then, join, tested) = (b.create_block(), b.create_block(), b.use_var(v[test]));
                let low = b.ins().band_imm_s(tested, 255);
                b.ins().brif(low, join, &[], then, &[]);
                b.switch_to_block(then);
                b.seal_block(then);
                let (old, loaded) = (b.use_var(v[to]), load(b, word));
                let sum = b.ins().iadd(old, loaded);
                b.def_var(v[to], sum);
                b.ins().jump(join, &[]);
                b.switch_to_block(join);
                b.seal_block(join);
            }
        }
    }
    let old = b.use_var(count);
    let left = b.ins().iadd_imm_s(old, -1);
    b.def_var(count, left);
    b.ins().brif(left, top, &[], done, &[]);
    b.seal_block(top);
    b.seal_block(done);
    b.switch_to_block(done);
    let values = v.map(|it| b.use_var(it));
    let sum = values.into_iter().reduce(|sum, it| b.ins().iadd(sum, it));
    b.ins().return_(sum.as_slice());
}
