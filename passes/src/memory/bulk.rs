//! A view of the calls that copy or fill memory.

use sheaf_core::ir::{Body, Builder, Inst, Intrinsic, Module, Type, Value};

/// A `memcpy`, `memmove` or `memset` that is not volatile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bulk {
    pub intrinsic: Intrinsic,
    pub target: Value,
    /// An address, or the byte of a `memset`.
    pub source: Value,
    pub len: Value,
}

impl Bulk {
    pub fn of(module: &Module, body: &Body, inst: Inst) -> Option<Self> {
        use Intrinsic::{Memcpy, Memmove, Memset};
        let intrinsic = module.intrinsic(body, inst)?;
        match (intrinsic, body.operands(inst)) {
            (Memcpy | Memmove | Memset, &[_, target, source, len, Value::FALSE]) => {
                let [target, source, len] = [target, source, len].map(|it| body.resolve(it));
                Some(Self {
                    intrinsic,
                    target,
                    source,
                    len,
                })
            }
            _ => None,
        }
    }

    pub fn is_copy(&self) -> bool {
        self.intrinsic != Intrinsic::Memset
    }

    pub fn emit(&self, builder: &mut Builder<'_>) -> Inst {
        let [target, source, len] =
            [self.target, self.source, self.len].map(|it| builder.type_of(it));
        let overloads: &[Type] = if self.is_copy() {
            &[target, source, len]
        } else {
            &[target, len]
        };
        let arguments = [self.target, self.source, self.len, Value::FALSE];
        let call = builder.intrinsic(self.intrinsic, overloads, Type::VOID, &arguments);
        call.as_inst().expect("just built")
    }

    /// What a load of `ty` gives from memory that is filled with the constant `byte`.
    pub fn filling(module: &Module, byte: Value, ty: Type) -> Option<Value> {
        let byte = module.as_unsigned(byte)? as u8;
        if byte == 0 {
            return Some(module.zero(ty));
        }
        let len = Some(module.types.store_size(ty)).filter(|&it| it <= 32)?;
        let bytes = sheaf_core::ir::Constant::Data {
            ty: module.types.array(Type::I8, len),
            bytes: vec![byte; len as usize].into(),
        };
        crate::fold::load(module, module.intern(bytes), 0, ty)
    }
}
