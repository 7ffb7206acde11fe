//! The records of `call`, `invoke` and `callbr`, and of the operand bundles that precede them.

use smallvec::SmallVec;

use super::entry;
use super::function::FunctionReader;
use crate::Result;
use crate::bitcode::codes::{self, FlagBits, call, inst as code};
use crate::bitcode::corrupt;
use crate::bitcode::stream::Fields;
use crate::ir::{Call, Convention, Flags, Head, Inst, Intrinsic, Name, Opcode, Type, Value};

impl FunctionReader<'_> {
    pub fn bundle(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let tag = entry(&self.source.bundle_tags, fields.take()?, "bundle tag")?;
        let start = self.bundle_operands.len();
        while let Some(&first) = fields.0.first() {
            let operand = if first == codes::BUNDLE_METADATA {
                fields.take()?;
                self.metadata_argument(fields.take()?, false)?
            } else {
                self.typed(&mut fields)?.value
            };
            self.bundle_operands.push(operand);
        }
        self.bundles.push((tag, self.bundle_operands.len() - start));
        Ok(())
    }

    /// An argument of type `metadata`. A call that gives nothing may name its callee as `plain`.
    fn metadata_parameter(&mut self, distance: u64, plain: Option<Value>) -> Result<Value> {
        let function = plain.and_then(|it| self.module.globals[it.as_global()?].as_function());
        match function.and_then(|it| it.intrinsic) {
            // Nothing names the scope if `!noalias` is skipped, and reading it means reading them all.
            Some(Intrinsic::NoAliasScopeDecl) if !self.source.options.keeps(Name::NOALIAS) => {
                self.unwanted.push(Inst::at(self.body.inst_bound()));
                Ok(Value::FALSE)
            }
            Some(Intrinsic::DbgValue | Intrinsic::DbgAssign | Intrinsic::DbgDeclare) => {
                self.metadata_argument(distance, true)
            }
            _ => self.metadata_argument(distance, false),
        }
    }

    pub fn call(&mut self, code: u32, mut fields: Fields<'_>) -> Result<()> {
        let attributes = self.source.attributes.list(fields.take()?)?;
        let packed = fields.take()?;
        let mut successors = SmallVec::<u64, 2>::new();
        let mut flags = Flags::empty();
        let (opcode, convention) = match code {
            code::CALL => {
                // A call has one mark, and the one with the highest bit overrules the others.
                let marks = FlagBits::CALL.encode(Flags::all()) & packed;
                flags = FlagBits::CALL.decode(marks.isolate_highest_one());
                if packed & call::HAS_FAST_MATH != 0 {
                    flags |= FlagBits::FAST_MATH.decode(fields.take()?);
                }
                (Opcode::Call, packed >> 1)
            }
            code::INVOKE => {
                successors.extend_from_slice_copy(fields.take_many(2)?);
                (Opcode::Invoke, packed)
            }
            _ => {
                successors.push(fields.take()?);
                let count = fields.take()?;
                successors.extend_from_slice_copy(fields.take_many(count)?);
                (Opcode::CallBranch, packed >> 1)
            }
        };
        let convention = Convention((convention & call::CONVENTION_MASK) as u16);

        let function_type = self.ty(&mut fields)?;
        let signature = (self.module.types.as_function(function_type))
            .ok_or_else(|| corrupt("a call does not have a function type"))?;
        let callee = self.typed(&mut fields)?;
        self.operands.push(callee.value);
        for &parameter in signature.parameters.iter() {
            let argument = match parameter {
                Type::METADATA => {
                    let is_plain = (opcode, signature.result) == (Opcode::Call, Type::VOID);
                    self.metadata_parameter(fields.take()?, is_plain.then_some(callee.value))?
                }
                _ => self.value(&mut fields)?,
            };
            self.operands.push(argument);
        }
        while !fields.is_empty() {
            let argument = self.typed(&mut fields)?;
            self.operands.push(argument.value);
        }
        let argument_count = self.operands.len() - 1;
        self.operands.append(&mut self.bundle_operands);
        self.push_blocks(&successors)?;

        let head = Head::plain(opcode, signature.result);
        let inst = self.append(Head { flags, ..head })?;
        let call = Call::new(function_type, convention, attributes);
        (self.body).make_call(inst, call, argument_count, self.bundles.drain(..));
        Ok(())
    }
}
