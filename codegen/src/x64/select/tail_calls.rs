//! Calls that become jumps: `musttail`, the conventions that guarantee it, sibling calls and funnels.
//!
//! Arguments on the stack overwrite the caller's own. If the callee pops more or fewer bytes than the
//! caller would have, the return address moves by the difference.

use sheaf_core::ir::{Constant, Flags, Inst, Intrinsic, Name, Opcode, Type, Value};
use sheaf_core::{ErrorKind, Result};

use super::Selector;
use super::arguments::{Mode, Passed};
use super::calls::{Operands, Request};
use super::intrinsics::has_no_code;
use crate::code::Target;
use crate::machine::{Bank, Constraint, VReg};
use crate::x64::builder::used_in;
use crate::x64::convention::Home;
use crate::x64::instruction::{Address, Anchor, Condition, Input};
use crate::x64::plan::{CallSite, Callee};
use crate::x64::registers::{R10, R11, RAX};
use crate::x64::table::Op;

/// How many instructions without code may stand between a tail call and its `ret`.
const MAX_SKIPPED: usize = 24;

impl Selector<'_> {
    /// The call marked `tail` or `musttail` after which `terminator` does nothing but return its result.
    pub(super) fn call_in_tail_position(&self, terminator: Inst) -> Option<Inst> {
        let body = self.body;
        if !matches!(body.opcode(terminator), Opcode::Return | Opcode::Jump) {
            return None;
        }
        let before =
            std::iter::successors(body.previous_inst(terminator), |&it| body.previous_inst(it));
        let call = before
            .take(MAX_SKIPPED)
            .find(|&inst| !self.is_silent(inst))?;
        if !body.flags(call).intersects(Flags::TAIL | Flags::MUSTTAIL) {
            return None;
        }
        let ret = match body.opcode(terminator) {
            Opcode::Return => terminator,
            _ => {
                let mut insts = body
                    .insts(body.operand(terminator, 0).as_block()?)
                    .take(MAX_SKIPPED);
                let ret =
                    insts.find(|&it| body.opcode(it) != Opcode::Phi && !self.is_silent(it))?;
                Some(ret).filter(|&ret| body.opcode(ret) == Opcode::Return)?
            }
        };
        let returns_result = |&(mut value): &Value| {
            if let Some(phi) = body.defined_by(value, Opcode::Phi)
                && ret != terminator
                && body.block_of(phi) == body.block_of(ret)
                && body.operands(phi).len() <= 256
            {
                value = body.incoming_from(phi, self.current).unwrap_or(value);
            }
            value == call.into() || self.module.is_undefined(value) || self.rebuilds(value, call)
        };
        let is_forced = body.flags(call).contains(Flags::MUSTTAIL);
        (is_forced || body.operands(ret).iter().all(returns_result)).then_some(call)
    }

    fn is_silent(&self, inst: Inst) -> bool {
        matches!(
            self.body.opcode(inst),
            Opcode::ExtractValue | Opcode::InsertValue | Opcode::BitCast
        ) || self
            .module
            .intrinsic(self.body, inst)
            .is_some_and(has_no_code)
    }

    /// Whether `tuple` is the result of `call`, taken apart and put together again.
    fn rebuilds(&self, tuple: Value, call: Inst) -> bool {
        let is_part = |(index, member): (i64, Value)| {
            let extract = self
                .body
                .defined_by(member, Opcode::ExtractValue)
                .map(|it| self.body.leading(it));
            extract.is_some_and(|[source, at]| {
                source == call.into() && self.integer(at) == Some(index)
            })
        };
        self.type_of(tuple) == self.body.ty(call)
            && self.module.types.is_aggregate(self.body.ty(call))
            && (0..).zip(self.members(tuple)).all(is_part)
    }

    /// Writes `call` as a jump and returns true, unless it should stay a call.
    pub(super) fn tail_call(&mut self, call: Inst) -> Result<bool> {
        let (module, body) = (self.module, self.body);
        match module.intrinsic(body, call) {
            Some(Intrinsic::BranchFunnel) => return self.branch_funnel(call).map(|()| true),
            None if !matches!(
                module.interned(body.callee(call)),
                Some(Constant::Assembly(_))
            ) => {}
            _ => return Ok(false),
        }
        let is_forced = body.flags(call).contains(Flags::MUSTTAIL);
        let own = self.incoming.assigner;
        if !is_forced
            && (!self.optimizes() && !own.rules.pops
                || self.attribute(Name::DISABLE_TAIL_CALLS) == Some(b"true"))
        {
            return Ok(false);
        }
        let request = self.request(call)?;
        if !self.keeps_promises(&request) || !is_forced && !self.may_jump(&request) {
            return Ok(false);
        }
        self.start(call);
        self.check_canary();

        let shift = own.popped_bytes() as i32 - request.assigner.popped_bytes() as i32;
        let room = &mut self.plan.frame.tail_call_bytes;
        *room = (*room).max((-shift).max(0) as u32);
        let (incoming, mut operands) = (Address::at(Anchor::Incoming), Operands::new());
        let return_address = (shift != 0).then(|| self.load(Bank::General, 8, incoming.offset(-8)));
        let (callee, input) = self.callee(request.callee, false);
        self.pass_over_own(&request, shift, &mut operands);
        if let Some(return_address) = return_address {
            self.store(8, incoming.offset(shift - 8), return_address);
        }
        match is_forced && request.is_variadic {
            true => operands.extend(self.forwarded_registers()),
            false => self.count_vector_arguments(&request, &mut operands),
        }
        self.jump_to(callee, input, shift, operands)?;
        Ok(true)
    }

    /// Whether the callee restores all that this function has promised to.
    fn keeps_promises(&self, request: &Request) -> bool {
        let saved = self.plan.frame.callee_saved;
        let is_saved =
            |passed: &Passed| matches!(passed.home, Home::Register(it) if saved.contains(it));
        (saved - request.assigner.rules.preserved).is_empty()
            && request.assigner.rules.pops == self.incoming.assigner.rules.pops
            && !request.passing.iter().any(is_saved)
    }

    /// Whether a call that need not be a jump can be one.
    fn may_jump(&self, request: &Request) -> bool {
        let (body, own) = (self.body, &self.incoming);
        let own_extension = self.result_extension(own.result_type, [own.attributes; 2]);
        let returned_address = request
            .passing
            .iter()
            .find(|passed| passed.is_result_address);
        let returned_address = returned_address.map(|&passed| request.value(passed));

        let fits = request.assigner.rules.pops || request.assigner.stack_bytes == 0;
        fits && !self.survey.returns_twice
            && !body.call(request.inst).has_bundles()
            && !body.flags(request.inst).contains(Flags::SAFEPOINT)
            && !request.passing.iter().any(is_by_address)
            && (own_extension == Mode::Value
                || own_extension == self.result_extension(request.result_type, request.attributes))
            && own
                .result_address
                .is_none_or(|own| returned_address == Some(own.into()))
            && (request.result_type == own.result_type
                || !self.part_types(request.result_type).contains(&Type::FP80))
            && (self.plan.frame.callee_saved - self.preserved_by(request, false)).is_empty()
    }

    /// Passes the arguments, of which those on the stack lie `shift` bytes above this function's own.
    fn pass_over_own(&mut self, request: &Request, shift: i32, operands: &mut Operands) {
        let stack = Address::at(Anchor::Incoming).offset(shift);
        if request.assigner.stack_bytes > 0 {
            // No load may be put off until after the stores below.
            self.notes[self.root].epoch = u32::MAX;
        }
        // What is copied may itself lie among the incoming arguments, so it goes by way of the frame.
        let mut copies = Vec::new();
        for &passed in &request.passing {
            let value = request.value(passed);
            let (destination, bytes) = match (passed.mode, passed.home) {
                (Mode::Copied { bytes } | Mode::Preallocated { bytes }, Home::Stack(offset))
                    if self.own_copy_offset(value) != Some(offset as i32 + shift) =>
                {
                    (stack.offset(offset as i32), bytes)
                }
                (Mode::CopyAddress { bytes, .. }, home) => {
                    (Address::of(self.own_copy_address(home)), bytes)
                }
                _ => continue,
            };
            let (copy, source) = (self.aligned_object(bytes.into(), 16), self.address(value));
            self.copy_memory(copy, source, bytes.into());
            copies.push((destination, copy, bytes));
        }
        for &passed in request
            .passing
            .iter()
            .filter(|it| !matches!(it.mode, Mode::Copied { .. }))
        {
            if is_by_address(&passed) {
                // This frame is about to end, but the copies that its caller made are not.
                let address = self.own_copy_address(passed.home);
                if passed.mode == Mode::ValueAddress {
                    self.store_value(request.value(passed), Address::of(address));
                }
                if let Home::Register(home) = passed.home {
                    operands.push(used_in(address, home));
                }
                continue;
            }
            self.incoming.is_overwritten |= matches!(passed.home, Home::Stack(_));
            self.pass(request, passed, stack, operands);
        }
        for (destination, copy, bytes) in copies {
            self.copy_memory(destination, copy, bytes.into());
            self.incoming.is_overwritten = true;
        }
        self.incoming.is_overwritten |= shift != 0;
    }

    fn jump_to(
        &mut self,
        callee: Callee,
        mut input: Option<Input>,
        shift: i32,
        mut operands: Operands,
    ) -> Result<()> {
        if let Some(Input::Register(address)) = input {
            // The address must outlast the epilogue.
            let taken = operands
                .iter()
                .fold(
                    self.plan.frame.callee_saved,
                    |taken, operand| match operand.constraint {
                        Constraint::Fixed(register) => taken | register,
                        _ => taken,
                    },
                );
            let holder = [RAX, R11, R10].into_iter().find(|&it| !taken.contains(it));
            let holder = holder.ok_or_else(|| {
                self.unsupported("a tail call with no register left for its address")
            })?;
            operands.insert(0, used_in(address, holder));
            input = None;
        }
        let site = CallSite {
            stack_shift: shift,
            ..CallSite::new(callee)
        };
        self.emit_call(Op::TailCall, site, input, &operands);
        Ok(())
    }

    /// A binary search over the addresses of one table, which ends in jumps that forward every argument.
    fn branch_funnel(&mut self, call: Inst) -> Result<()> {
        self.start(call);
        let Some((&key, pairs)) = self.body.arguments(call).split_first() else {
            return Err(self.error(
                ErrorKind::Malformed,
                "a branch funnel needs an address to look up",
            ));
        };
        let (mut entries, mut table) = (Vec::new(), None);
        for pair in pairs.chunks(2) {
            let place = pair[0].is_constant().then(|| self.aliased_symbol(pair[0]));
            match (place, pair) {
                (Some((Some(symbol), offset)), &[address, target])
                    if *table.get_or_insert(symbol) == symbol =>
                {
                    entries.push((offset, address, target));
                }
                _ => {
                    let message = "the addresses of a branch funnel must lie in one global, each with a target";
                    return Err(self.error(ErrorKind::Malformed, message));
                }
            }
        }
        entries.sort_by_key(|entry| entry.0);
        let mut operands: Operands = self.forwarded_registers().collect();
        operands.extend(self.own_register_arguments());
        let key = self.register(key);
        self.funnel_search(key, &entries, &operands)
    }

    fn funnel_search(
        &mut self,
        key: VReg,
        entries: &[(i64, Value, Value)],
        operands: &Operands,
    ) -> Result<()> {
        let (below, rest) = entries.split_at(entries.len() / 2);
        let Some(&(_, address, target)) = rest.first() else {
            self.bare(Op::Unreachable.of(0));
            return Ok(());
        };
        if below.is_empty() {
            // The dynamic linker's stub keeps every argument but `nest`, which a target does not take.
            let (callee, input) = self.callee(target, false);
            return self.jump_to(callee, input, 0, operands.clone());
        }
        let address = self.register(address);
        self.pair(Op::Cmp.of(8), key, address);
        let blocks = [(); 2].map(|()| self.block());
        let [lower, upper] = blocks.map(|block| self.edge(block, &[], None));
        self.branch(Condition::Below, lower, upper);
        for (block, entries) in blocks.into_iter().zip([below, rest]) {
            self.enter(block);
            self.funnel_search(key, entries, operands)?;
        }
        Ok(())
    }

    /// As `symbol_and_offset`, but looking through aliases.
    fn aliased_symbol(&mut self, pointer: Value) -> (Option<Target>, i64) {
        const MAX_ALIASES: usize = 16;
        let (mut symbol, mut offset) = self.symbol_and_offset(pointer);
        for _ in 0..MAX_ALIASES {
            if let Some(Target::Global(global)) = symbol
                && let sheaf_core::ir::GlobalKind::Alias { target } =
                    self.module.globals[global].kind
            {
                let (inner, extra) = self.symbol_and_offset(target);
                (symbol, offset) = (inner, offset.wrapping_add(extra));
            }
        }
        (symbol, offset)
    }
}

/// Only a `musttail` call is a jump with such an argument, so the function has one in that home.
fn is_by_address(passed: &Passed) -> bool {
    matches!(passed.mode, Mode::CopyAddress { .. } | Mode::ValueAddress)
}
