//! Calls: arguments in, results out.

use sheaf_core::Result;
use sheaf_core::ir::{
    AttributeKind, AttributeList, Constant, Flags, Inst, Intrinsic, Name, Opcode, Type, Value,
};
use smallvec::SmallVec;

use super::arguments::{Mode, Passed, Passing};
use super::control::Unwind;
use super::{Parts, Selector};
use crate::code::Target;
use crate::machine::{Bank, Constraint, Operand, Register, RegisterSet, VReg};
use crate::x64::builder::{defined_in, used_in};
use crate::x64::convention::{Assigner, Home, RESULTS, SYSTEM_V, result_registers};
use crate::x64::instruction::{Address, Anchor, Input};
use crate::x64::plan::{CallSite, Callee};
use crate::x64::registers::{R10, R11, RAX, RSP};
use crate::x64::table::Op;

pub type Operands = SmallVec<Operand, 16>;

/// A call, whether it is written as one or wrapped in an intrinsic.
pub struct Request<'a> {
    pub inst: Inst,
    pub intrinsic: Option<Intrinsic>,
    pub callee: Value,
    pub arguments: &'a [Value],
    /// The parts of the arguments. `Passed::index` is where those of one argument start.
    members: SmallVec<Value, 8>,
    pub passing: Passing,
    pub assigner: Assigner,
    pub is_variadic: bool,
    /// The attributes at the call and at the callee's declaration.
    pub attributes: [AttributeList; 2],
    pub result_type: Type,
    /// The instruction whose value the result is, if anything wants it.
    pub receiver: Option<Inst>,
}

impl Request<'_> {
    #[inline]
    pub fn value(&self, passed: Passed) -> Value {
        self.members[(passed.index + passed.part) as usize]
    }
}

impl<'a> Selector<'a> {
    pub(super) fn call_instruction(&mut self, call: Inst) -> Result<Option<VReg>> {
        use Intrinsic::{Deoptimize, Patchpoint, Statepoint};
        if self.body.flags(call).contains(Flags::MUSTTAIL) {
            return Err(self.unsupported("this `musttail` call as a jump"));
        }
        if let Some(difference) = self.compare_bytes(call) {
            return Ok(Some(difference));
        }
        match self.module.intrinsic(self.body, call) {
            None | Some(Statepoint | Patchpoint | Deoptimize) => self.call(call, None)?,
            Some(intrinsic) => return self.intrinsic(call, intrinsic),
        }
        Ok(None)
    }

    pub(super) fn invoke(&mut self, invoke: Inst) -> Result<()> {
        use Intrinsic::{Patchpoint, Statepoint};
        let [returned, unwound] = self.body.invoke_targets(invoke);
        let edge = self.edge_to(returned.into());
        match self.module.intrinsic(self.body, invoke) {
            None | Some(Statepoint | Patchpoint) => {
                let unwind = self.unwind_to(unwound);
                let returning = self.next_edge();
                self.call(invoke, Some(&unwind))?;
                self.jump_or_bypass(returning, edge);
            }
            Some(intrinsic) => {
                if let Some(result) = self.intrinsic(invoke, intrinsic)? {
                    self.define(invoke, result);
                }
                self.jump(edge);
            }
        }
        Ok(())
    }

    /// Reads a call, and finds a home for each argument.
    #[inline(always)]
    pub(super) fn request(&self, inst: Inst) -> Result<Request<'a>> {
        let (module, body) = (self.module, self.body);
        let (call, all) = (body.call(inst), body.arguments(inst));
        let intrinsic = module.intrinsic(body, inst);
        let mut request = Request {
            inst,
            intrinsic,
            callee: body.callee(inst),
            arguments: all,
            members: SmallVec::new(),
            passing: Passing::new(),
            assigner: Assigner::new(self.rules(call.convention)?),
            is_variadic: false,
            attributes: [call.attributes, AttributeList::EMPTY],
            result_type: body.ty(inst),
            receiver: Some(inst),
        };
        let (mut skipped, mut function_type) = (0, Some(call.function_type));
        match intrinsic {
            Some(Intrinsic::Statepoint | Intrinsic::Patchpoint) => {
                (skipped, function_type) = (4, None);
                if intrinsic == Some(Intrinsic::Statepoint) {
                    skipped = 5;
                    function_type = self.unwrap_statepoint(&mut request);
                }
                let count = self.integer(all[3]).and_then(|it| usize::try_from(it).ok());
                let arguments = count.and_then(|count| all[skipped..].get(..count));
                request.arguments = arguments
                    .ok_or_else(|| self.unsupported("a call that lacks the arguments it counts"))?;
                request.callee = all[2];
            }
            Some(Intrinsic::Deoptimize) => {
                (function_type, request.result_type) = (None, Type::VOID)
            }
            _ => {}
        }
        let declared = request
            .callee
            .as_global()
            .and_then(|it| module.globals[it].as_function());
        request.attributes[1] =
            declared.map_or(AttributeList::EMPTY, |function| function.attributes);
        let signature = function_type.and_then(|ty| module.types.as_function(ty));
        request.is_variadic = signature.is_some_and(|signature| signature.variadic);
        let named = signature
            .filter(|it| it.variadic)
            .map_or(usize::MAX, |it| it.parameters.len());
        let [site, declared] = request.attributes.map(|list| &module.attributes[list]);
        for (index, &argument) in request.arguments.iter().enumerate() {
            let sets = [site.parameter(skipped + index), declared.parameter(index)];
            let first_member = request.members.len();
            let described = (first_member, self.type_of(argument), sets);
            self.assign(
                &mut request.assigner,
                &mut request.passing,
                described,
                index < named,
            )?;
            match module.types.is_aggregate(described.1) {
                true => request.members.extend(self.members(argument)),
                false => request.members.push(argument),
            }
        }
        Ok(request)
    }

    fn call(&mut self, inst: Inst, unwind: Option<&Unwind>) -> Result<()> {
        let body = self.body;
        if let Some(assembly) = self.assembly_of(inst) {
            return self.assembly(inst, assembly, unwind).map(drop);
        }
        if self.is_any_register_patchpoint(inst) {
            self.any_register_patchpoint(inst, unwind);
            return Ok(());
        }
        let request = self.request(inst)?;
        let (assigner, popped) = (request.assigner, request.assigner.popped_bytes());
        let setup = body
            .call(inst)
            .has_bundles()
            .then(|| body.bundle(inst, Name::PREALLOCATED))
            .flatten();
        // Where the stack pointer belongs after the call, if the call moves it. A callee that pops may
        // have made tail calls, after which the unwinder no longer knows where that is.
        let restored = match setup {
            Some(&[setup]) => Some(self.enter_preallocated(setup)),
            _ => (popped > 0 && unwind.is_some()).then(|| self.save_stack()),
        };
        let frame = &mut self.plan.frame;
        frame.outgoing_bytes = frame.outgoing_bytes.max(assigner.stack_bytes.max(popped));
        frame.outgoing_alignment = frame.outgoing_alignment.max(assigner.stack_alignment);
        frame.is_dynamic |= assigner.stack_alignment > 16 || popped > 0;

        let mut operands = Operands::new();
        let outgoing = Address::at(Anchor::Outgoing);
        for &passed in &request.passing {
            self.pass(&request, passed, outgoing, &mut operands);
        }
        self.count_vector_arguments(&request, &mut operands);
        let types = self.part_types(request.result_type);
        let registers = result_registers(&types, |ty| self.class(ty).0);
        let mut results = Parts::new();
        for (&ty, &register) in types.iter().zip(&registers) {
            let result = self.value_of_type(ty);
            results.push(result);
            if let Some(register) = register {
                operands.push(defined_in(result, register));
            }
        }

        let mut site = CallSite::new(Callee::Nothing);
        site.stack_shift = popped as i32;
        let input = self.aim(&request, &mut site, &mut operands)?;
        let traits = self.record_call(&request, &mut site, input, &mut operands);
        self.emit_call(Op::Call, site, input, &operands);
        self.last_effects().traits = traits;
        self.clobber(RegisterSet::ALL - self.preserved_by(&request, unwind.is_some()));

        if let Some(unwind) = unwind {
            self.split_after_call(unwind, |selector| {
                restored
                    .into_iter()
                    .for_each(|it| selector.restore_stack(it))
            });
        }
        for (index, &ty) in types.iter().enumerate() {
            results[index] = match registers[index] {
                Some(_) => self.received(
                    results[index],
                    ty,
                    self.result_extension(request.result_type, request.attributes),
                ),
                None => self.pop_extended(),
            };
        }
        if let Some(restored) = restored {
            self.restore_stack(restored);
        }
        if request.intrinsic == Some(Intrinsic::Deoptimize) {
            // The runtime replaces the frame, so nothing sees this result.
            let classes: SmallVec<_, 4> = self
                .part_types(body.ty(inst))
                .iter()
                .map(|&ty| self.class(ty))
                .collect();
            results = classes
                .into_iter()
                .map(|(bank, bytes)| self.undefined(bank, bytes))
                .collect();
        }
        if let Some(receiver) = request.receiver {
            self.define_parts(receiver, &results);
        }
        Ok(())
    }

    /// A value that has arrived in a register or a stack slot, in the form that its type promises.
    pub(super) fn received(&mut self, value: VReg, ty: Type, mode: Mode) -> VReg {
        match ty == Type::I1 && mode != (Mode::Extended { is_signed: false }) {
            true => self.modify(Op::AndImmediate.of(4).with(1), value),
            false => value,
        }
    }

    /// The registers whose values outlast the call.
    pub(super) fn preserved_by(&self, request: &Request, may_unwind: bool) -> RegisterSet {
        let mut preserved = request.assigner.rules.preserved;
        if preserved == SYSTEM_V.preserved {
            return preserved;
        }
        // The dynamic linker's stubs use these two.
        preserved -= RegisterSet::of(&[R10, R11]);
        if request.result_type != Type::VOID || request.intrinsic.is_some() {
            preserved -= RESULTS;
        }
        if request.is_variadic || request.passing.iter().any(|it| it.is_result_address) {
            preserved -= RAX;
        }
        if self.has_avx {
            preserved -= Bank::Vector.registers();
        }
        // The unwinder restores no more than System V asks for.
        if may_unwind {
            preserved & SYSTEM_V.preserved
        } else {
            preserved
        }
    }

    /// Puts one argument in its register, or stores it relative to `stack`.
    pub(super) fn pass(
        &mut self,
        request: &Request,
        passed: Passed,
        stack: Address,
        operands: &mut Operands,
    ) {
        let value = request.value(passed);
        let (mut bytes, slot) = (self.class(passed.ty).1, |offset: u32| {
            stack.offset(offset as i32)
        });
        let register = match (passed.mode, passed.home) {
            (Mode::Preallocated { .. }, _) => return,
            (Mode::Copied { bytes }, Home::Stack(offset)) => {
                let source = self.address(value);
                return self.copy_memory(slot(offset), source, bytes.into());
            }
            (Mode::Value, Home::Stack(offset)) => return self.store_value(value, slot(offset)),
            (Mode::Extended { is_signed }, _) => {
                bytes = 4;
                self.extended(value, is_signed, 4)
            }
            (Mode::CopyAddress { bytes, alignment }, _) => {
                let (copy, source) = (
                    self.aligned_object(bytes.into(), alignment.into()),
                    self.address(value),
                );
                self.copy_memory(copy, source, bytes.into());
                self.locate(copy)
            }
            (Mode::ValueAddress, _) => {
                let copy = self.aligned_object(bytes.into(), bytes.into());
                self.store_value(value, copy);
                bytes = 8;
                self.locate(copy)
            }
            _ => self.passed(value),
        };
        match passed.home {
            Home::Stack(offset) => self.store(bytes, slot(offset), register),
            Home::Register(home) => {
                operands.push(used_in(register, home));
                let rules = request.assigner.rules;
                if rules.is_positional && request.is_variadic && home.bank() == Bank::Vector {
                    let bits = self.unary(Op::MovdFromVector.of(8), register);
                    operands.push(used_in(bits, rules.general[usize::from(home.number())]));
                }
            }
        }
    }

    /// A variadic callee learns from `al` how many vector registers to save.
    pub(super) fn count_vector_arguments(&mut self, request: &Request, operands: &mut Operands) {
        if request.is_variadic && !request.assigner.rules.is_positional {
            let count = self.constant(request.assigner.vector as i64);
            operands.push(used_in(count, RAX));
        }
    }

    /// Fills in whom `site` calls, and returns the input that holds the address, if one does.
    fn aim(
        &mut self,
        request: &Request,
        site: &mut CallSite,
        operands: &mut Operands,
    ) -> Result<Option<Input>> {
        site.padded_bytes = self.patch_bytes(request);
        let input;
        (site.callee, input) = match request.intrinsic {
            Some(Intrinsic::Patchpoint) => (self.patchpoint_callee(request.inst, operands), None),
            _ if site.padded_bytes > 0 => (Callee::Nothing, None),
            Some(Intrinsic::Deoptimize) => {
                let name = self
                    .strategy
                    .map_or("__llvm_deoptimize", |it| &it.deopt_symbol);
                let target = self.code.library(name.to_owned());
                self.direct_callee(target, false)
            }
            _ => self.callee(request.callee, true),
        };
        Ok(self.hardened(input, operands))
    }

    /// A retpoline takes its address in `r11`, instead of as the call's input.
    fn hardened(&mut self, input: Option<Input>, operands: &mut Operands) -> Option<Input> {
        let address = match input.filter(|_| self.plan.uses_retpolines) {
            None => return input,
            Some(Input::Register(address)) => address,
            Some(Input::Memory(slot)) => self.load(Bank::General, 8, slot),
        };
        match operands
            .iter()
            .any(|it| it.is_use() && it.constraint == Constraint::Fixed(R11))
        {
            true => drop(self.refuse("a retpoline for a call with an argument in `r11`")),
            false => operands.push(used_in(address, R11)),
        }
        None
    }

    pub(super) fn callee(&mut self, callee: Value, may_load: bool) -> (Callee, Option<Input>) {
        let global = match self.module.interned(callee) {
            Some(Constant::DsoLocalEquivalent(global) | Constant::NoCfi(global)) => Some(*global),
            _ => callee.as_global(),
        };
        let Some(global) = global else {
            let input = if may_load {
                self.input(callee)
            } else {
                self.register(callee).into()
            };
            return (Callee::Indirect, Some(input));
        };
        let info = &self.module.globals[global];
        let binds_now = !info.is_dso_local()
            && info.as_function().is_some_and(|function| {
                self.module
                    .attributes
                    .function_has(function.attributes, AttributeKind::NonLazyBind)
                    || crate::x64::convention::Rules::of(function.convention)
                        .is_some_and(|it| it.general != SYSTEM_V.general)
            });
        self.direct_callee(Target::Global(global), binds_now)
    }

    pub(super) fn emit_call(
        &mut self,
        op: Op,
        site: CallSite,
        input: Option<Input>,
        operands: &[Operand],
    ) {
        let call = op.of(4).with(self.plan.calls.len() as i32);
        self.plan.calls.push(site);
        self.emit(call, &[], input, operands);
    }

    /// Marks the last instruction as a call that changes `registers`.
    pub fn clobber(&mut self, registers: RegisterSet) {
        self.last_effects().clobbers = registers - RSP;
        self.plan.frame.clobbered |= registers - RSP;
        self.plan.frame.makes_calls = true;
    }

    /// Calls a C function of the runtime library that takes integers and whose result is not wanted.
    pub(super) fn call_library(&mut self, name: &'static str, arguments: &[VReg]) {
        let target = self.code.library(name);
        let (callee, input) = self.direct_callee(target, false);
        let homes = arguments.iter().zip(SYSTEM_V.general);
        let mut operands: Operands = homes
            .map(|(&value, &home): (_, &Register)| used_in(value, home))
            .collect();
        let input = self.hardened(input, &mut operands);
        self.emit_call(Op::Call, CallSite::new(callee), input, &operands);
        self.clobber(RegisterSet::ALL - SYSTEM_V.preserved);
    }

    /// Whether `inst` is a call that never returns into this frame.
    pub(super) fn is_deoptimization(&self, inst: Inst) -> bool {
        self.body.opcode(inst) == Opcode::Call
            && self.module.intrinsic(self.body, inst) == Some(Intrinsic::Deoptimize)
    }
}
