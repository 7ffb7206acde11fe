//! The record of each instruction.

use super::function::FunctionWriter;
use super::numbering::{Ids, Key, Table};
use crate::bitcode::codes::{self, FlagBits, call, inst as code};
use crate::ir::{Access, Flags, Inst, Name, Opcode, Type, TypeData, Value};

impl<I: Ids> FunctionWriter<'_, I> {
    /// Puts the fields of the instruction's record in hand, and returns its code.
    pub fn instruction(&mut self, inst: Inst) -> u32 {
        let (module, body) = (self.context.module, self.body);
        let (opcode, operands) = (body.opcode(inst), body.operands(inst));
        let (ty, flags) = (body.ty(inst), body.flags(inst));
        let has = |flag| u64::from(flags.contains(flag));
        let code = match (opcode, operands) {
            (Opcode::Load, &[address]) => {
                self.push_typed(address);
                self.push_type(ty);
                self.plain_access(inst, [code::LOAD, code::ATOMIC_LOAD])
            }
            (Opcode::Store, &[value, address]) => {
                self.push_all_typed(&[address, value]);
                self.plain_access(inst, [code::STORE, code::ATOMIC_STORE])
            }
            (Opcode::GetElementPtr, _) => {
                self.fields.push(codes::encode_gep_flags(flags));
                self.push_type(body.element_type(inst));
                self.push_all_typed(operands);
                code::GEP
            }
            (Opcode::Jump, _) => {
                self.push_blocks(operands);
                code::BRANCH
            }
            (Opcode::Branch, [condition, targets @ ..]) => {
                self.push_blocks(targets);
                self.push_value(*condition);
                code::BRANCH
            }
            (Opcode::ICmp | Opcode::FCmp, &[left, right]) => {
                self.push_pair(left, right);
                self.fields
                    .push(codes::encode_predicate(body.predicate(inst)));
                code::COMPARE
            }
            (_, &[left, right]) if opcode.is_binary() => {
                self.push_pair(left, right);
                self.fields.push(codes::encode_binary(opcode));
                code::BINARY
            }
            (_, &[value]) if opcode.is_cast() => {
                self.push_typed(value);
                self.push_type(ty);
                self.fields.push(codes::encode_cast(opcode));
                code::CAST
            }
            (Opcode::Call | Opcode::Invoke | Opcode::CallBranch, _) => self.call(inst),
            (Opcode::Phi, _) => {
                self.push_type(ty);
                for (value, block) in body.incoming(inst) {
                    let distance = self.next_id as i64 - self.value_id(value) as i64;
                    (self.fields)
                        .extend([codes::encode_signed(distance), self.block_ids[block].into()]);
                }
                code::PHI
            }
            (Opcode::Select, &[condition, if_true, if_false]) => {
                self.push_pair(if_true, if_false);
                self.push_typed(condition);
                code::SELECT
            }
            (Opcode::FNeg, &[value]) => {
                self.push_typed(value);
                self.fields.push(0);
                code::UNARY
            }
            (Opcode::ExtractValue | Opcode::InsertValue, _) => {
                let inserts = opcode == Opcode::InsertValue;
                let (values, indices) = operands.split_at(1 + usize::from(inserts));
                self.push_all_typed(values);
                (self.fields).extend(
                    indices
                        .iter()
                        .filter_map(|&index| module.as_unsigned(index)),
                );
                if inserts {
                    code::INSERT_VALUE
                } else {
                    code::EXTRACT_VALUE
                }
            }
            (Opcode::InsertElement | Opcode::ShuffleVector, &[first, second, third]) => {
                self.push_pair(first, second);
                self.push_typed(third);
                if opcode == Opcode::ShuffleVector {
                    code::SHUFFLE
                } else {
                    code::INSERT_ELEMENT
                }
            }
            (Opcode::Alloca, &[count]) => self.alloca(inst, count),
            (Opcode::CmpXchg, &[address, expected, new]) => {
                let access = body.access(inst);
                self.push_typed(address);
                self.push_pair(expected, new);
                self.fields.push(has(Flags::VOLATILE));
                self.push_ordering(access);
                let align = codes::encode_align(access.align);
                (self.fields).extend([access.failure_ordering as u64, has(Flags::WEAK), align]);
                code::CMPXCHG
            }
            (Opcode::AtomicRmw, _) => {
                let access = body.access(inst);
                self.push_all_typed(operands);
                self.fields
                    .extend([access.operation as u64, has(Flags::VOLATILE)]);
                self.push_ordering(access);
                self.fields.push(codes::encode_align(access.align));
                code::ATOMIC_RMW
            }
            (Opcode::Fence, _) => {
                self.push_ordering(body.access(inst));
                code::FENCE
            }
            (Opcode::VaArg, &[list]) => {
                self.push_after_type(list);
                self.push_type(ty);
                code::VA_ARG
            }
            (Opcode::Switch, &[value, default, ..]) => {
                self.push_after_type(value);
                self.push_blocks(&[default]);
                for (case, target) in body.cases(inst) {
                    let case = self.value_id(case);
                    self.fields.extend([case, self.block_ids[target].into()]);
                }
                code::SWITCH
            }
            (Opcode::IndirectBranch, [address, targets @ ..]) => {
                self.push_after_type(*address);
                self.push_blocks(targets);
                code::INDIRECT_BRANCH
            }
            (Opcode::LandingPad, _) => {
                self.push_type(ty);
                self.fields
                    .extend([has(Flags::CLEANUP), operands.len() as u64]);
                for &clause in operands {
                    let clause_type = &module.types[module.type_of(body, clause)];
                    self.fields
                        .push(matches!(clause_type, TypeData::Array { .. }).into());
                    self.push_typed(clause);
                }
                code::LANDING_PAD
            }
            _ => {
                self.push_all_typed(operands);
                match opcode {
                    Opcode::Return => code::RETURN,
                    Opcode::Resume => code::RESUME,
                    Opcode::Unreachable => code::UNREACHABLE,
                    Opcode::Freeze => code::FREEZE,
                    Opcode::ExtractElement => code::EXTRACT_ELEMENT,
                    _ => unreachable!("a verified body has no such {opcode:?}"),
                }
            }
        };
        (self.fields).extend(Some(FlagBits::of(opcode).encode(flags)).filter(|&bits| bits != 0));
        code
    }

    fn call(&mut self, inst: Inst) -> u32 {
        let (module, body) = (self.context.module, self.body);
        for bundle in body.bundles(inst) {
            self.fields
                .push(self.ids.id(Key::Named(Table::Tags, bundle.tag)));
            for &operand in bundle.operands {
                if operand.as_metadata().is_some() {
                    self.fields.push(codes::BUNDLE_METADATA);
                    self.push_metadata(operand);
                } else {
                    self.push_typed(operand);
                }
            }
            self.emit(code::BUNDLE);
        }

        let (site, flags) = (body.call(inst), body.flags(inst));
        let convention = u64::from(site.convention.0);
        let operands = body.operands(inst);
        let successors = &operands[operands.partition_point(|it| it.as_block().is_none())..];
        self.fields.push(self.ids.attributes(site.attributes));
        let code = match body.opcode(inst) {
            Opcode::Call => {
                let packed = convention << 1 | call::EXPLICIT_TYPE | FlagBits::CALL.encode(flags);
                match FlagBits::FAST_MATH.encode(flags) {
                    0 => self.fields.push(packed),
                    fast_math => self
                        .fields
                        .extend([packed | call::HAS_FAST_MATH, fast_math]),
                }
                code::CALL
            }
            Opcode::Invoke => {
                self.fields.push(convention | call::INVOKE_EXPLICIT_TYPE);
                self.push_blocks(successors);
                code::INVOKE
            }
            _ => {
                self.fields.push(convention << 1 | call::EXPLICIT_TYPE);
                self.push_blocks(&successors[..1]);
                self.fields.push(successors.len() as u64 - 1);
                self.push_blocks(&successors[1..]);
                code::CALL_BRANCH
            }
        };
        self.push_type(site.function_type);
        self.push_typed(body.callee(inst));
        let parameters = &module.types.signature(site.function_type).parameters;
        for (index, &argument) in body.arguments(inst).iter().enumerate() {
            match parameters.get(index) {
                Some(&Type::METADATA) => self.push_metadata(argument),
                Some(_) => self.push_value(argument),
                None => self.push_typed(argument),
            }
        }
        code
    }

    fn alloca(&mut self, inst: Inst, count: Value) -> u32 {
        let (module, body) = (self.context.module, self.body);
        let (ty, align) = body.allocated(inst);
        self.push_type(ty);
        self.push_type(module.type_of(body, count));
        let (count, align) = (self.value_id(count), codes::encode_align(align));
        let flags = FlagBits::ALLOCA.encode(body.flags(inst)) | codes::ALLOCA_EXPLICIT_TYPE;
        self.fields
            .extend([count, align & 0x1f | align >> 5 << 8 | flags]);
        let space = module.types.address_space(body.ty(inst));
        self.fields
            .extend(space.filter(|&it| it != 0).map(u64::from));
        code::ALLOCA
    }

    /// The last fields of a load or store. Returns the second code if it is atomic.
    fn plain_access(&mut self, inst: Inst, codes: [u32; 2]) -> u32 {
        let access = self.body.access(inst);
        let is_volatile = self.body.flags(inst).contains(Flags::VOLATILE);
        self.fields
            .extend([codes::encode_align(access.align), is_volatile.into()]);
        if access.is_atomic() {
            self.push_ordering(access);
        }
        codes[usize::from(access.is_atomic())]
    }

    fn push_ordering(&mut self, access: Access) {
        let scope = Key::Named(Table::Scopes, access.scope.unwrap_or(Name::EMPTY));
        self.fields
            .extend([access.ordering as u64, self.ids.id(scope)]);
    }

    fn push_type(&mut self, ty: Type) {
        self.fields.push(self.ids.ty(ty));
    }

    /// The distance back to `id`, which wraps at 32 bits.
    fn push_distance(&mut self, id: u64) {
        self.fields
            .push((self.next_id.wrapping_sub(id) as u32).into());
    }

    pub fn push_value(&mut self, value: Value) {
        let id = self.value_id(value);
        self.push_distance(id);
    }

    fn push_metadata(&mut self, value: Value) {
        let id = self.metadata_id(value);
        self.push_distance(id);
    }

    /// A value, and its type if it is not yet defined.
    fn push_typed(&mut self, value: Value) {
        let id = self.value_id(value);
        self.push_distance(id);
        if let Some(inst) = value.as_inst().filter(|_| id >= self.next_id) {
            self.push_type(self.body.ty(inst));
        }
    }

    fn push_all_typed(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.push_typed(value));
    }

    fn push_pair(&mut self, first: Value, second: Value) {
        self.push_typed(first);
        self.push_value(second);
    }

    fn push_after_type(&mut self, value: Value) {
        self.push_type(self.context.module.type_of(self.body, value));
        self.push_value(value);
    }

    fn push_blocks(&mut self, blocks: &[Value]) {
        let blocks = blocks.iter().filter_map(|block| block.as_block());
        self.fields
            .extend(blocks.map(|block| u64::from(self.block_ids[block])));
    }
}
