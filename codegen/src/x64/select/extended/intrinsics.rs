//! Calls to x86's own intrinsics. As with assembly, the program answers for the processor having them.

use sheaf_core::Result;
use sheaf_core::ir::{Inst, Type, Value};
use smallvec::SmallVec;

use super::intrinsic_table::{self, Usage};
use super::simd::Simd;
use crate::machine::{Bank, Constraint, Operand, Register, Role, VReg};
use crate::x64::builder::{defined_in, used, used_in};
use crate::x64::encoding::{Form, Immediate, Properties};
use crate::x64::instruction::{Condition, Instruction};
use crate::x64::registers::{RAX, RBX, RCX, RDI, RDX, xmm};
use crate::x64::select::condition::float_condition;
use crate::x64::select::{Parts, Selector};
use crate::x64::sequences::{self, Reach, SEQUENCES};
use crate::x64::table::Op;

pub fn select(selector: &mut Selector, call: Inst) -> Result<Option<VReg>> {
    let (module, body) = (selector.module, selector.body);
    let callee = module.direct_callee(body, call).expect("an intrinsic");
    let row = module
        .symbol(callee)
        .strip_prefix(b"llvm.x86.")
        .and_then(intrinsic_table::find);
    let results = match row {
        Some((op, usage)) => selector.target_intrinsic(call, op, usage),
        None => selector.sequence(call, &module.symbol(callee)["llvm.".len()..]),
    };
    let types = selector.part_types(body.ty(call));
    let fits = |results: &Parts| {
        results
            .iter()
            .map(|&it| selector.bank(it))
            .eq(types.iter().map(|&it| selector.class(it).0))
    };
    let Some(results) = results.filter(fits) else {
        return Err(selector.unsupported(format_args!(
            "this call to {}",
            module.display_global(callee)
        )));
    };
    selector.define_parts(call, &results);
    Ok(None)
}

impl Selector<'_> {
    fn sequence(&mut self, call: Inst, name: &[u8]) -> Option<Parts> {
        let index = SEQUENCES.iter().position(|it| it.name.as_bytes() == name)?;
        let sequence = &SEQUENCES[index];
        let mut operands = SmallVec::<Operand, 2>::new();
        match (self.body.arguments(call), sequence.has_argument) {
            ([], false) => {}
            (&[argument], true) if self.type_of(argument) <= Type::PTR => {
                operands.push(used_in(self.register(argument), sequences::ARGUMENT));
            }
            _ => return None,
        }
        let result = sequence.has_result.then(|| self.value(Bank::General, 8));
        operands.extend(result.map(|it| defined_in(it, sequences::RESULT)));
        self.emit(Op::Sequence.of(0).with(index as i32), &[], None, &operands);
        let clobbers = sequence.reach.registers();
        self.last_effects().clobbers = clobbers;
        let frame = &mut self.plan.frame;
        frame.clobbered |= clobbers;
        frame.keeps_frame_pointer |= sequence.reach != Reach::Nothing;
        // It may push, or come back after calls.
        frame.may_use_red_zone = false;
        Some(result.into_iter().collect())
    }

    /// `None` if the arguments do not suit the instruction, which no verifier rule checks.
    fn target_intrinsic(&mut self, call: Inst, op: Op, usage: Usage) -> Option<Parts> {
        let (mut arguments, row) = (self.body.arguments(call), op.encoding());
        let mut immediate = 0;
        if row.immediate == Immediate::Byte && !matches!(usage, Usage::Shift(_)) {
            let last;
            (last, arguments) = arguments.split_last()?;
            immediate = self.module.as_int(*last)? as i32;
        }
        let kind = |&argument: &Value| match self.type_of(argument) {
            ty if self.module.types.is_pointer(ty) => Some(b'p'),
            ty if self.module.types.is_int(ty) => Some(b'i'),
            ty => self.module.types.as_vector(ty).map(|_| b'v'),
        };
        let kinds: SmallVec<u8, 8> = arguments.iter().map(kind).collect::<Option<_>>()?;
        let sizes = arguments
            .iter()
            .map(|&it| self.type_of(it))
            .chain(self.part_types(self.body.ty(call)));
        let mut size = sizes.map(|it| self.class(it).1).max().unwrap_or(4);
        if row.has(Properties::TO_GENERAL) && row.has(Properties::WIDENS) {
            size = self.class(self.body.ty(call)).1;
        }
        let is_vex_only = row.has(Properties::VEX) && row.has(Properties::SSE);
        if (size == 32
            || is_vex_only
            || matches!(op, Op::Cmpps | Op::Cmppd | Op::Cmpss | Op::Cmpsd) && immediate > 7)
            && !self.has_avx
        {
            return None;
        }
        let instruction = op.of(size).with(immediate);
        if kinds.contains(&b'p') {
            return self.access_intrinsic(instruction, usage, arguments, &kinds);
        }
        if kinds.contains(&b'v') {
            return Some(SmallVec::inline([self.vector_operation(
                instruction,
                usage,
                arguments,
                &kinds,
            )?]));
        }
        self.general_intrinsic(instruction, usage, arguments)
    }

    fn vector_operation(
        &mut self,
        instruction: Instruction,
        usage: Usage,
        arguments: &[Value],
        kinds: &[u8],
    ) -> Option<VReg> {
        let (op, size) = (instruction.op, instruction.size);
        if let (Usage::Shift(by_register), b"vi") = (usage, kinds) {
            let source = self.register(arguments[0]);
            if let Some(amount) = self.module.as_unsigned(arguments[1]) {
                return Some(self.modify(instruction.with(amount.min(255) as i32), source));
            }
            let amount = self.register(arguments[1]);
            let count = self.unary(Op::MovdToVector.of(4), amount);
            return Some(self.binary(by_register.of(size), source, count));
        }
        let sources: Parts = arguments.iter().map(|&it| self.register(it)).collect();
        Some(match (usage, op.encoding().form, kinds) {
            (Usage::Plain, Form::Unary | Form::Extract, b"v") => {
                self.unary(instruction, sources[0])
            }
            (Usage::Plain, Form::Binary, b"vv") => self.binary(instruction, sources[0], sources[1]),
            (Usage::Plain, Form::Ternary, b"vvv") => {
                self.ternary(instruction, sources[0], sources[1], sources[2])
            }
            (Usage::Plain, Form::Blend, b"vvv") => {
                Simd::new(self, size).variable_blend(op, sources[0], sources[1], sources[2])
            }
            (Usage::Swapped, _, b"vv") => self.binary(instruction, sources[1], sources[0]),
            (Usage::OnItself, _, b"v") => self.binary(instruction, sources[0], sources[0]),
            (Usage::Compare(predicate), _, b"vv") => {
                let (condition, swaps) = float_condition(predicate)?;
                self.pair(
                    instruction,
                    sources[usize::from(swaps)],
                    sources[usize::from(!swaps)],
                );
                self.flag(condition)
            }
            (Usage::Test(condition), _, b"vv") => {
                self.pair(instruction, sources[0], sources[1]);
                self.flag(condition)
            }
            (Usage::Strings(flag), _, b"vv" | b"vivi") => {
                let place = if matches!(op, Op::Pcmpestrm | Op::Pcmpistrm) {
                    xmm(0)
                } else {
                    RCX
                };
                let result = self.value(place.bank(), 4);
                let mut after: SmallVec<_, 3> = SmallVec::inline([defined_in(result, place)]);
                if let [_, first_length, _, second_length] = sources[..] {
                    after.extend([used_in(first_length, RAX), used_in(second_length, RDX)]);
                }
                self.emit(
                    instruction,
                    &[used(sources[0])],
                    Some(sources[sources.len() / 2].into()),
                    &after,
                );
                flag.map_or(result, |condition| self.flag(condition))
            }
            (Usage::Sha, _, b"vv" | b"vvv") => {
                let result = self.value(Bank::Vector, 16);
                let before = [
                    Operand::new(result, Role::Def, Constraint::Reuse),
                    used(sources[0]),
                    used(sources[1]),
                ];
                let constants = sources.get(2).map(|&it| used_in(it, xmm(0)));
                self.emit(instruction, &before, None, constants.as_slice());
                result
            }
            _ => return None,
        })
    }

    /// 1 or 0, as an `i32`.
    fn flag(&mut self, condition: Condition) -> VReg {
        let byte = self.set(condition);
        self.zero_extend(byte, 1)
    }

    fn access_intrinsic(
        &mut self,
        instruction: Instruction,
        usage: Usage,
        arguments: &[Value],
        kinds: &[u8],
    ) -> Option<Parts> {
        if let (Usage::MaskedBytes, b"vvp") = (usage, kinds) {
            let [bytes, mask, pointer] = [0, 1, 2].map(|index| self.register(arguments[index]));
            self.emit(
                instruction,
                &[used(bytes)],
                Some(mask.into()),
                &[used_in(pointer, RDI)],
            );
            return Some(Parts::new());
        }
        let address = (kinds[0] == b'p').then(|| self.address(arguments[0]))?;
        let sources: Parts = arguments[1..].iter().map(|&it| self.register(it)).collect();
        match (usage, kinds) {
            (Usage::Load, b"p") => {
                return Some(SmallVec::inline([self.unary(instruction, address)]));
            }
            (Usage::MaskedLoad, b"pv") => {
                return Some(SmallVec::inline([self.binary(
                    instruction,
                    sources[0],
                    address,
                )]));
            }
            (Usage::MaskedStore, b"pvv") => self.emit(
                instruction,
                &[used(sources[1]), used(sources[0])],
                Some(address.into()),
                &[],
            ),
            (Usage::Plain, b"p") if instruction.op.encoding().form == Form::Single => {
                self.single(instruction, address)
            }
            (Usage::WideExchange, b"piiii") => {
                let [low, high] = [(); 2].map(|()| self.value(Bank::General, 8));
                let uses = sources
                    .iter()
                    .zip([RAX, RDX, RBX, RCX])
                    .map(|(&it, home)| used_in(it, home));
                let operands: Vec<_> = uses
                    .chain([defined_in(low, RAX), defined_in(high, RDX)])
                    .collect();
                self.emit(instruction, &[], Some(address.locked().into()), &operands);
                return Some(SmallVec::inline([low, high, self.set(Condition::Equal)]));
            }
            _ => return None,
        }
        Some(Parts::new())
    }

    fn general_intrinsic(
        &mut self,
        instruction: Instruction,
        usage: Usage,
        arguments: &[Value],
    ) -> Option<Parts> {
        let op = instruction.op;
        let sources: Parts = arguments.iter().map(|&it| self.register(it)).collect();
        Some(match (usage, &sources[..]) {
            (Usage::Ignored, []) => Parts::new(),
            (Usage::Plain, []) if op.encoding().form == Form::Bare => {
                self.bare(instruction);
                Parts::new()
            }
            (Usage::General, &[source, control]) if matches!(op, Op::Bzhi | Op::Bextr) => {
                SmallVec::inline([self.binary(instruction, control, source)])
            }
            (Usage::General, &[left, right]) => {
                let size = self.size_of(arguments[1]);
                SmallVec::inline([self.binary(op.of(size), left, right)])
            }
            (Usage::Carrying, &[carry, left, right]) => {
                self.modify(Op::AddImmediate.of(1).with(-1), carry);
                let sum = self.binary(instruction, left, right);
                SmallVec::inline([self.set(Condition::Below), sum])
            }
            (Usage::Random, []) => {
                let ty = *self.part_types(self.body.ty(self.root)).first()?;
                let size = self.class(ty).1;
                let number = self.nullary(op.of(size));
                SmallVec::inline([number, self.flag(Condition::Below)])
            }
            (Usage::Counter, [] | [_]) => self.read_counter(op, sources.first().copied()),
            _ => return None,
        })
    }

    /// The number that `op` leaves in `edx` and `eax`, then any that it leaves in `ecx`.
    pub(super) fn read_counter(&mut self, op: Op, index: Option<VReg>) -> Parts {
        let homes: &[Register] = if op == Op::Rdtscp {
            &[RAX, RDX, RCX]
        } else {
            &[RAX, RDX]
        };
        let mut results: Parts = homes.iter().map(|_| self.value(Bank::General, 8)).collect();
        let definitions = results
            .iter()
            .zip(homes)
            .map(|(&it, &home)| defined_in(it, home));
        let operands: Vec<_> = definitions
            .chain(index.map(|it| used_in(it, RCX)))
            .collect();
        self.emit(op.of(4), &operands, None, &[]);
        let high = self.shift_by(Op::ShlImmediate, 8, results.remove(1), 32);
        results[0] = self.binary(Op::Or.of(8), results[0], high);
        results
    }
}
