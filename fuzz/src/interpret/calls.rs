//! Calls: of the program's functions, of the runtime and of intrinsics.

use sheaf_core::ir::{
    Attribute, AttributeKind, Body, Flags, Global, Inst, Intrinsic, Name, Opcode, Type,
};

use super::arithmetic::{self, Quality};
use super::datum::{Datum, Scalar, lanewise};
use super::{Flow, Frame, MAX_DEPTH, Machine, Stop, memory, unknown};
use crate::behaviour::{self, Checkpoint, DATA_BYTES, Event, Exit, OBJECTS};

pub(super) fn is_musttail(body: &Body, call: Inst) -> bool {
    body.flags(call).contains(Flags::MUSTTAIL)
}

impl<'a> Machine<'a> {
    pub(super) fn call(&mut self, frame: &mut Frame<'a>, inst: Inst) -> Flow<Datum> {
        let (module, body) = (self.module, frame.body);
        let arguments = self.values(frame, body.arguments(inst))?;
        match module.intrinsic(body, inst) {
            Some(Intrinsic::Statepoint) => self.statepoint(frame, inst, &arguments),
            Some(which) => self.intrinsic(frame, inst, which, &arguments),
            None => {
                let callee = self.value(frame, body.callee(inst))?;
                let result = self.transfer(frame, inst, &callee, arguments);
                self.site = (body.function(), inst);
                self.check_attributes(body, inst, result)
            }
        }
    }

    /// Holds a call to what its attributes promise, since `function-attrs` writes them.
    fn check_attributes(&mut self, body: &Body, inst: Inst, result: Flow<Datum>) -> Flow<Datum> {
        let (attributes, list) = (&self.module.attributes, body.call(inst).attributes);
        let promise = match result {
            Ok(_) => AttributeKind::NoReturn,
            Err(Stop::Throw) => AttributeKind::NoUnwind,
            Err(_) => return result,
        };
        if attributes.function_has(list, promise) {
            self.fault("a call ends in a way that its attributes rule out");
        }
        let (result, set) = (result?, attributes[list].result);
        if let Some(&Attribute::Range(low, end)) = attributes.get(set, AttributeKind::Range) {
            return self.within(result, low, end);
        }
        let is_nonnull = attributes.has(set, AttributeKind::NonNull);
        Ok(result.map(&mut |it| it.poisoned_if(is_nonnull && it.bits == 0, self.site)))
    }

    /// Calls the function at `callee`, with the bundles and flags of `inst`.
    fn transfer(
        &mut self,
        frame: &mut Frame<'a>,
        inst: Inst,
        callee: &Datum,
        mut arguments: Vec<Datum>,
    ) -> Flow<Datum> {
        let (module, body) = (self.module, frame.body);
        let address = self.defined(callee) as u64;
        let Some(function) = self.memory.object(address).function else {
            return Err(Stop::Fail("the callee is no function".into()));
        };
        let (call, callee_type) = (body.call(inst), module.globals[function].value_type);
        let has_own_type =
            module.intrinsic(body, inst).is_some() || module.types.signature(callee_type).variadic;
        if !has_own_type && call.function_type != callee_type
            || call.convention != module.function(function).convention
        {
            return Err(Stop::Fail("a call does not suit its callee".into()));
        }
        let mut temporaries = Vec::new();
        let attributes = &module.attributes[module.function(function).attributes];
        for (argument, &set) in arguments.iter_mut().zip(&*attributes.parameters) {
            if let Some(size) = module.attributes.int(set, AttributeKind::Dereferenceable) {
                let address = self.defined(argument) as u64;
                if !self.memory.holds(address, size) || self.memory.object(address).is_dead {
                    self.fault("an argument is not dereferenceable");
                }
            }
            if let Some(ty) = module.attributes.ty(set, AttributeKind::ByVal) {
                let (original, size) = (self.defined(argument) as u64, module.types.size(ty));
                let copy = self.memory.allocate(size, 16);
                self.copy(copy, original, size);
                temporaries.push(copy);
                *argument = Datum::of(copy);
            }
        }
        if let Some(&[token]) = body.bundle(inst, Name::PREALLOCATED) {
            temporaries.push(self.defined_value(frame, token)? as u64);
        }
        // A tail call may not reach the caller's stack.
        let mut hidden = Vec::new();
        if body.flags(inst).intersects(Flags::TAIL | Flags::MUSTTAIL) {
            hidden.extend(frame.fixed.iter().chain(&frame.dynamic));
            hidden.retain(|&it| !self.memory.object(it).is_dead);
        }
        let (outer, own) = (self.state.len(), self.own_state(frame, inst)?);
        self.state.extend(own);
        self.set_dead(&hidden, true);
        let result = self.enter(function, arguments);
        self.set_dead(&hidden, false);
        self.set_dead(&temporaries, true);
        self.state.truncate(outer);
        result
    }

    fn set_dead(&mut self, objects: &[u64], is_dead: bool) {
        for &address in objects {
            self.memory.object(address).is_dead = is_dead;
        }
    }

    pub(super) fn enter(&mut self, function: Global, mut values: Vec<Datum>) -> Flow<Datum> {
        let Some(body) = self.program.bodies.get(function) else {
            return self.runtime(function, &values);
        };
        if self.depth == MAX_DEPTH || values.len() < body.parameters().len() {
            return Err(unknown("a call so deep, or with so few arguments"));
        }
        let rest = values.split_off(body.parameters().len());
        values.resize(body.inst_bound(), Datum::default());
        let mut frame = Frame {
            body,
            values,
            rest,
            fixed: Vec::new(),
            dynamic: Vec::new(),
            pad: Datum::default(),
        };
        self.depth += 1;
        let result = self.run_body(&mut frame);
        self.depth -= 1;
        self.set_dead(&frame.fixed, true);
        self.set_dead(&frame.dynamic, true);
        result
    }

    /// The functions that [`behaviour`] lists. Objects move at the statepoint around the call.
    fn runtime(&mut self, function: Global, arguments: &[Datum]) -> Flow<Datum> {
        let argument = arguments.first().map_or(0, |it| self.defined(it) as u64);
        match self.module.symbol(function) {
            b"emit" => self.events.push(Event::Emitted(argument)),
            b"inspect" => self.events.push(Event::Inspected {
                state: self.state.clone(),
                memory: self.memory.digest(&self.variables),
            }),
            b"collect" => {}
            b"object" => {
                return Ok(Datum::of(
                    self.memory.reference(argument as usize % OBJECTS),
                ));
            }
            b"raise" => return Err(Stop::Throw),
            b"__llvm_deoptimize" => {
                let (reason, state) = (argument, self.state.clone());
                return Err(Stop::Deoptimize(Exit { reason, state }));
            }
            _ => return Err(unknown(self.module.display_global(function))),
        }
        Ok(Datum::default())
    }

    fn own_state(&mut self, frame: &Frame, inst: Inst) -> Flow<Vec<u64>> {
        let bundle = frame.body.bundle(inst, Name::DEOPT).unwrap_or_default();
        let word = |&value| Ok(self.defined_value(frame, value)? as u64);
        let mut words = bundle.iter().map(word).collect::<Flow<Vec<_>>>()?;
        behaviour::normalize_state(&mut words, |reference| {
            self.memory.portable(reference).unwrap_or_else(|| {
                self.fault("a reference in a state is stale, or outside its object");
                0
            })
        });
        Ok(words)
    }

    /// What a guard or a deoptimization hands over. Its reason is its last argument.
    fn exit(&mut self, frame: &Frame, inst: Inst) -> Flow<Exit> {
        let reason = frame.body.arguments(inst).last();
        let reason = reason.ok_or_else(|| unknown("an exit with no reason"))?;
        let own = self.own_state(frame, inst)?;
        Ok(Exit {
            reason: self.defined_value(frame, *reason)? as u64,
            state: [&self.state[..], &own].concat(),
        })
    }

    fn pass_guard(&mut self, frame: &Frame, inst: Inst) -> Flow<()> {
        if self.is_source {
            let checkpoint = Checkpoint {
                run: self.run,
                events: self.events.len(),
                exit: self.exit(frame, inst)?,
                memory: self.memory.digest(&self.variables),
            };
            self.checkpoints.insert(checkpoint);
        }
        Ok(())
    }

    /// Notes the exit that a branch did not take, if it is a guard that is written out.
    pub(super) fn pass_branch(&mut self, frame: &Frame, branch: Inst) -> Flow<()> {
        let (module, body) = (self.module, frame.body);
        let [condition, _, failure] = body.leading(branch);
        let calls = |inst: Option<Inst>, which| {
            inst.filter(|&inst| module.intrinsic(body, inst) == Some(which))
        };
        if let Some(and) = body.defined_by(condition, Opcode::And)
            && calls(
                body.operand(and, 1).as_inst(),
                Intrinsic::WidenableCondition,
            )
            .is_some()
            && let Some(block) = failure.as_block()
            && let Some(exit) = calls(body.first_inst(block), Intrinsic::Deoptimize)
        {
            self.site = (body.function(), exit);
            self.pass_guard(frame, exit)?;
        }
        Ok(())
    }

    /// The token is the result, how far objects had moved before and after, and the live values.
    fn statepoint(&mut self, frame: &mut Frame<'a>, inst: Inst, operands: &[Datum]) -> Flow<Datum> {
        let live = frame.body.bundle(inst, Name::GC_LIVE).unwrap_or_default();
        let live = Datum::from_iter(self.values(frame, live)?);
        let arguments = operands[5..][..operands[3].scalar().bits as usize].to_vec();
        let before = Datum::of(self.memory.moved);
        let outcome = self.transfer(frame, inst, &operands[2], arguments);
        let result = outcome.as_ref().ok().cloned().unwrap_or_default();
        let result = result.map(&mut |mut it| {
            // No number that a program computes is likely to be the address of an object.
            if self
                .memory
                .portable(it.bits as u64)
                .is_some_and(|it| it != 0)
            {
                it.bits += u128::from(memory::EPOCH);
            }
            it
        });
        self.memory.collect();
        let token = [result, before, Datum::of(self.memory.moved), live];
        frame.pad = token.into_iter().collect();
        outcome.map(|_| frame.pad.clone())
    }

    fn relocate(&mut self, arguments: &[Datum]) -> Datum {
        let [_, before, after, live] = arguments[0].members() else {
            // The token is undefined, so this cannot be reached.
            self.fault("a relocation has no statepoint");
            return Datum::default();
        };
        let distance = (after.scalar().bits - before.scalar().bits) as u64;
        let [base, derived] =
            [1, 2].map(|at| &live.members()[arguments[at].scalar().bits as usize]);
        // A collector reads the bits of a base, poison or not.
        let base = base.map(&mut |it| Scalar::new(it.bits));
        lanewise(&[base, derived.clone()], |bits| {
            let (base, derived) = (bits[0] as u64, bits[1] as u64);
            if base == 0 {
                return Scalar::new(derived);
            }
            let then = before.scalar().bits as u64;
            if !(0..OBJECTS).any(|it| self.memory.reference(it) - self.memory.moved + then == base)
            {
                self.fault("a base is stale, or not the start of an object");
            }
            Scalar::new(derived.wrapping_add(distance))
        })
    }

    fn intrinsic(
        &mut self,
        frame: &mut Frame<'a>,
        inst: Inst,
        which: Intrinsic,
        arguments: &[Datum],
    ) -> Flow<Datum> {
        use Intrinsic::*;
        match which {
            Guard if self.defined(&arguments[0]) != 0 => self.pass_guard(frame, inst)?,
            Guard | Deoptimize => return Err(Stop::Deoptimize(self.exit(frame, inst)?)),
            WidenableCondition => return Ok(Datum::of(true)),
            GcResult => return Ok(arguments[0].members()[0].clone()),
            GcRelocate => return Ok(self.relocate(arguments)),
            GcPointerBase | GcPointerOffset => {
                let address = self.defined(&arguments[0]) as u64;
                if self.memory.portable(address).is_none() {
                    self.fault("a derived pointer is outside its object");
                    return Ok(Datum::default());
                }
                let offset = if address == 0 {
                    0
                } else {
                    memory::offset(address)
                };
                return Ok(Datum::of(if which == GcPointerBase {
                    address - offset
                } else {
                    offset
                }));
            }
            // The token is the address of the one argument.
            PreallocatedSetup => return Ok(Datum::of(self.memory.allocate(DATA_BYTES as u64, 16))),
            PreallocatedArg => return Ok(arguments[0].clone()),
            BranchFunnel => {
                let selector = self.defined(&arguments[0]);
                let mut pairs = arguments[1..].as_chunks().0.iter();
                let Some([_, target]) = pairs.find(|[it, _]| it.scalar().bits == selector) else {
                    return Err(Stop::Fail("a funnel has no such table".into()));
                };
                let arguments = std::mem::take(&mut frame.rest);
                return self.transfer(frame, inst, target, arguments);
            }
            Memset | Memcpy | Memmove => return self.bulk(which, arguments),
            LifetimeStart | LifetimeEnd => {
                let object = self.memory.object(arguments[0].scalar().bits as u64);
                object.forget();
                object.is_dead = which == LifetimeEnd;
            }
            StackSave => return Ok(Datum::of(frame.dynamic.len() as u64)),
            StackRestore => {
                let kept = frame
                    .dynamic
                    .len()
                    .min(self.defined(&arguments[0]) as usize);
                self.set_dead(&frame.dynamic.split_off(kept), true);
            }
            Assume if self.defined(&arguments[0]) == 0 => self.fault("an assumption is false"),
            Assume => {}
            _ => {
                let Some(&first) = frame.body.arguments(inst).first() else {
                    return Err(unknown(which));
                };
                let from = self.module.type_of(frame.body, first);
                return self.arithmetic(which, arguments, from, frame.body.ty(inst));
            }
        }
        Ok(Datum::default())
    }

    fn arithmetic(&mut self, which: Intrinsic, all: &[Datum], from: Type, to: Type) -> Flow<Datum> {
        use Intrinsic::*;
        let (from, to) = (self.width(from)?, self.width(to)?);
        let checked = |opcode, is_signed: bool| {
            let outcome = |it: &[u128]| arithmetic::overflowing(opcode, it[0], it[1], from);
            let result = lanewise(all, |it| Scalar::new(outcome(it).0));
            let flag = lanewise(all, |it| Scalar::new(outcome(it).1[usize::from(is_signed)]));
            Ok([result, flag].into_iter().collect())
        };
        let binary = |opcode, it: &[u128]| {
            Some(arithmetic::int_binary(
                opcode,
                Flags::empty(),
                it[0],
                it[1],
                from,
            ))
        };
        let other = |which, it: &[u128]| arithmetic::intrinsic(which, it, from, to);
        let step = |it: &[u128]| match which {
            ReduceAdd => binary(Opcode::Add, it),
            ReduceMul => binary(Opcode::Mul, it),
            ReduceAnd => binary(Opcode::And, it),
            ReduceOr => binary(Opcode::Or, it),
            ReduceXor => binary(Opcode::Xor, it),
            ReduceSMax => other(SMax, it),
            ReduceSMin => other(SMin, it),
            ReduceUMax => other(UMax, it),
            ReduceUMin => other(UMin, it),
            _ => other(which, it),
        };
        match which {
            SAddOverflow | UAddOverflow => return checked(Opcode::Add, which == SAddOverflow),
            SSubOverflow | USubOverflow => return checked(Opcode::Sub, which == SSubOverflow),
            SMulOverflow | UMulOverflow => return checked(Opcode::Mul, which == SMulOverflow),
            _ if step(&[0, 0]).is_none() => return Err(unknown(which)),
            _ => {}
        }
        let mut apply = |operands: &[Datum]| {
            lanewise(operands, |it| {
                self.settle(step(it).unwrap_or((0, Quality::Poison)), to)
            })
        };
        Ok(match which.stem().starts_with("vector.reduce") {
            true => (all[0].members().iter().cloned())
                .reduce(|sum, lane| apply(&[sum, lane]))
                .expect("a vector has lanes"),
            false => apply(all),
        })
    }
}
