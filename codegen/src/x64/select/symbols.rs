//! The addresses of globals, under each relocation, code and thread-local storage model.

use sheaf_core::ir::{Global, GlobalKind, Linkage, TlsModel, Value};

use super::Selector;
use super::address::MAX_DISPLACEMENT;
use crate::code::{RelocationKind, Target};
use crate::constants::{self, Symbolic};
use crate::machine::{Bank, RegisterSet, VReg};
use crate::x64::builder::defined_in;
use crate::x64::convention::SYSTEM_V;
use crate::x64::instruction::{Address, Input, Segment};
use crate::x64::plan::Callee;
use crate::x64::registers::RAX;
use crate::x64::table::Op;
use crate::{CodeModel, RelocationModel};

/// The largest variable that the medium code model keeps near the code.
const MAX_NEAR_BYTES: u64 = 1 << 16;
/// The largest offset from a near symbol that surely stays near.
const MAX_SYMBOL_OFFSET: u64 = 1 << 24;

/// How code finds a symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Near,
    /// By its 64-bit address.
    Far,
    /// Through the global offset table.
    Table(RelocationKind),
    ThreadLocal(Global),
}

impl Selector<'_> {
    fn reach(&self, target: Target) -> Reach {
        let (is_static, model) = (self.is_static(), self.settings.code_model);
        let (mut is_local, mut is_far) = (
            !matches!(target, Target::Library(_)),
            model == CodeModel::Large,
        );
        if let Target::Global(global) = target {
            let info = &self.module.globals[global];
            if info.thread_local.is_some() {
                return Reach::ThreadLocal(global);
            }
            let may_be_null = info.linkage == Linkage::ExternWeak && !is_static;
            is_local = info.is_dso_local()
                && !may_be_null
                && !matches!(info.kind, GlobalKind::Ifunc { .. });
            if let Some(variable) = info.as_variable() {
                let size = self
                    .module
                    .types
                    .layout(info.value_type)
                    .map_or(0, |it| it.size);
                is_far |= model == CodeModel::Medium && !(1..=MAX_NEAR_BYTES).contains(&size)
                    || variable
                        .code_model
                        .is_some_and(|it| &self.module.names[it] == b"large");
            }
        }
        match (is_far, is_local) {
            (true, _) if is_static => Reach::Far,
            (true, _) if !matches!(target, Target::Label(..)) => {
                Reach::Table(RelocationKind::GotSlot)
            }
            (_, false) => Reach::Table(RelocationKind::GotSlotRelaxableRex),
            (_, true) => Reach::Near,
        }
    }

    pub(super) fn is_static(&self) -> bool {
        self.settings.relocation_model == RelocationModel::Static
    }

    /// Whether near symbols have addresses that fit 31 bits.
    fn has_low_addresses(&self) -> bool {
        self.is_static() && self.settings.code_model != CodeModel::Kernel
    }

    /// A pointer constant as a symbol, if it has one, and an offset.
    pub(super) fn symbol_and_offset(&mut self, pointer: Value) -> (Option<Target>, i64) {
        if let Some(global) = pointer.as_global() {
            return (Some(Target::Global(global)), 0);
        }
        let Some(Symbolic {
            plus,
            minus: None,
            addend,
        }) = constants::evaluate(self.module, pointer)
        else {
            self.refuse("a constant expression that no relocation can compute");
            return (None, 0);
        };
        let target = plus.map(|anchor| match anchor {
            constants::Anchor::Global(global) | constants::Anchor::Callable(global) => {
                Target::Global(global)
            }
            constants::Anchor::Label(function, label) => Target::Label(function, label),
        });
        (target, addend as i64)
    }

    /// The memory operand for `pointer + displacement`, with room for an index if `is_indexed`.
    pub(super) fn constant_address(
        &mut self,
        pointer: Value,
        displacement: i32,
        is_indexed: bool,
    ) -> Address {
        let (target, offset) = self.symbol_and_offset(pointer);
        let total = offset.wrapping_add(displacement.into());
        let is_near = total.unsigned_abs() < MAX_SYMBOL_OFFSET;
        let kind = match target.map(|target| (target, self.reach(target))) {
            None if total.unsigned_abs() < MAX_DISPLACEMENT => {
                return Address::absolute(total as i32);
            }
            Some((_, Reach::Near)) if is_near && !is_indexed => RelocationKind::Relative32,
            Some((_, Reach::Near)) if is_near && self.has_low_addresses() => {
                RelocationKind::Absolute32Signed
            }
            Some((Target::Global(global), _)) if is_near => {
                return Address::of(self.register(global.into())).offset(total as i32);
            }
            _ => return Address::of(self.register(pointer)).offset(displacement),
        };
        let target = target.expect("a near symbol");
        self.symbol(target, kind).offset(total as i32)
    }

    /// A constant of the general bank that is not a plain number.
    pub(super) fn symbolic_register(&mut self, pointer: Value) -> VReg {
        let (target, offset) = self.symbol_and_offset(pointer);
        let Some(target) = target else {
            return self.constant(offset);
        };
        if offset == 0
            || self.reach(target) == Reach::Near && offset.unsigned_abs() < MAX_SYMBOL_OFFSET
        {
            return self.symbol_register(target, offset as i32);
        }
        let (start, offset) = (self.symbol_register(target, 0), self.constant(offset));
        self.locate(Address::of(start).indexed(offset, 1))
    }

    pub(super) fn symbol_register(&mut self, target: Target, offset: i32) -> VReg {
        let (op, kind) = match self.reach(target) {
            Reach::Near if self.has_low_addresses() && offset >= 0 => {
                (Op::SymbolValue, RelocationKind::Absolute32)
            }
            Reach::Near => (Op::Lea, RelocationKind::Relative32),
            Reach::Far => (Op::SymbolValue, RelocationKind::Absolute64),
            Reach::Table(kind) => (Op::Mov, kind),
            Reach::ThreadLocal(global) => return self.thread_local(global),
        };
        let address = self.symbol(target, kind).offset(offset);
        self.floating(op.of(8), Some(address))
    }

    /// How to call the function `target`.
    pub(super) fn direct_callee(
        &mut self,
        target: Target,
        binds_now: bool,
    ) -> (Callee, Option<Input>) {
        let input = match self.reach(target) {
            Reach::Table(RelocationKind::GotSlotRelaxableRex) if binds_now => {
                // A linker may only rewrite a plain call or jump.
                let kind = match self.plan.uses_retpolines {
                    true => RelocationKind::GotSlot,
                    false => RelocationKind::GotSlotRelaxable,
                };
                self.symbol(target, kind).into()
            }
            Reach::Near | Reach::Table(RelocationKind::GotSlotRelaxableRex) => {
                return (
                    Callee::Direct(self.add_symbol(target, RelocationKind::Call32)),
                    None,
                );
            }
            _ => self.symbol_register(target, 0).into(),
        };
        (Callee::Indirect, Some(input))
    }

    pub(super) fn thread_pointer(&mut self) -> VReg {
        self.load(
            Bank::General,
            8,
            Address::absolute(0).in_segment(Segment::Fs),
        )
    }

    fn thread_local(&mut self, global: Global) -> VReg {
        let (info, target) = (&self.module.globals[global], Target::Global(global));
        let is_executable =
            self.is_static() || self.module.flag("PIE Level").is_some_and(|it| it > 0);
        let possible = match (is_executable, info.is_dso_local()) {
            (false, false) => TlsModel::GeneralDynamic,
            (false, true) => TlsModel::LocalDynamic,
            (true, false) => TlsModel::InitialExec,
            (true, true) => TlsModel::LocalExec,
        };
        let (start, kind) = match info.thread_local.map_or(possible, |it| it.max(possible)) {
            TlsModel::GeneralDynamic => {
                return self.ask_loader(target, RelocationKind::TlsGeneralDynamic);
            }
            TlsModel::LocalDynamic => (
                self.ask_loader(target, RelocationKind::TlsLocalDynamic),
                RelocationKind::TlsModuleOffset,
            ),
            TlsModel::InitialExec => {
                let slot = self.symbol(target, RelocationKind::TlsInitialExec);
                let (start, offset) = (self.thread_pointer(), self.load(Bank::General, 8, slot));
                return self.locate(Address::of(start).indexed(offset, 1));
            }
            TlsModel::LocalExec => (self.thread_pointer(), RelocationKind::TlsLocalExec),
        };
        let address = self.symbol(target, kind).based(start);
        self.locate(address)
    }

    fn ask_loader(&mut self, target: Target, kind: RelocationKind) -> VReg {
        let (symbol, result) = (self.symbol(target, kind), self.value(Bank::General, 8));
        self.emit(
            Op::ThreadLocal.of(8),
            &[],
            Some(symbol.into()),
            &[defined_in(result, RAX)],
        );
        self.clobber(RegisterSet::ALL - SYSTEM_V.preserved);
        result
    }
}
